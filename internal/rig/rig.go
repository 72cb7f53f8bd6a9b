// Package rig is the set-up that tests of the whole product share: a stream, a database, and kinespan
// between them, in this process or as the real binary. It is safe for parallel tests.
package rig

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/kinespan/kinespan/internal/fakekinesis"
	"github.com/kinespan/kinespan/internal/spannertest"
)

// Patience is how long a test waits for a condition. It bounds failures only.
const Patience = 90 * time.Second

// StreamName is the name of each rig's stream, and so of its pipeline.
const StreamName = "orders"

// Main runs a package's tests and cleans up after them. Call it from TestMain.
func Main(m *testing.M) {
	code := m.Run()
	spannertest.Stop()
	removeBinary()
	os.Exit(code)
}

// Options says what a rig starts with.
type Options struct {
	Shards   int // 1 if 0
	DDL      []string
	Postgres bool
	Kinesis  fakekinesis.Options
	// Env is NAME=value pairs for every run and command, such as SPANNER_TABLE=Orders.
	Env []string
}

// Rig is a Kinesis server with one stream, and a database.
type Rig struct {
	Kinesis *fakekinesis.Server
	Stream  *fakekinesis.Stream
	DB      *spannertest.DB

	t   testing.TB
	env []string
}

// New returns a rig that lasts as long as the test.
func New(t testing.TB, opts Options) *Rig {
	t.Helper()
	server, err := fakekinesis.Start(opts.Kinesis)
	require.NoError(t, err)
	t.Cleanup(server.Close)
	newDB := spannertest.New
	if opts.Postgres {
		newDB = spannertest.NewPostgres
	}
	return &Rig{
		Kinesis: server, Stream: server.CreateStream(StreamName, max(opts.Shards, 1)), DB: newDB(t, opts.DDL...),
		t: t, env: opts.Env,
	}
}

// Env returns the variables that point kinespan at the rig. Later pairs win.
func (r *Rig) Env(more ...string) []string {
	base := []string{"KINESIS_STREAM=" + StreamName, "HTTP_ADDR=127.0.0.1:0", "WORKER_ID=worker"}
	return slices.Concat(r.Kinesis.Env(), r.DB.Env(), base, r.env, more)
}

// Put puts a record on the shard that its key selects.
func (r *Rig) Put(key, format string, args ...any) fakekinesis.Record {
	return r.Stream.Put(key, fmt.Appendf(nil, format, args...))
}

// PutOn puts a record on the nth shard.
func (r *Rig) PutOn(shard int, format string, args ...any) fakekinesis.Record {
	r.t.Helper()
	record, err := r.Stream.PutOn(fakekinesis.ShardID(shard), "key", fmt.Appendf(nil, format, args...))
	require.NoError(r.t, err)
	return record
}

// Split splits the nth shard. Its children take the next two numbers.
func (r *Rig) Split(shard int) {
	r.t.Helper()
	_, _, err := r.Stream.Split(fakekinesis.ShardID(shard))
	require.NoError(r.t, err)
}

// Merge merges two shards. Their child takes the next number.
func (r *Rig) Merge(shard, adjacent int) {
	r.t.Helper()
	_, err := r.Stream.Merge(fakekinesis.ShardID(shard), fakekinesis.ShardID(adjacent))
	require.NoError(r.t, err)
}

// Until waits for a condition, which it checks in the caller's goroutine.
func Until(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(10 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "gave up waiting until %s", what)
	}
}

// Sample returns the path of a public sample file, or skips the test if there are none.
func Sample(t testing.TB, name string) string {
	t.Helper()
	folder := os.Getenv("KINESPAN_SAMPLES")
	if folder == "" {
		t.Skip("KINESPAN_SAMPLES names no folder of public samples")
	}
	return filepath.Join(folder, name)
}
