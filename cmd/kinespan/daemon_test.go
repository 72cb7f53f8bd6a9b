//go:build unix

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kinespan/kinespan/internal/fakekinesis"
	"github.com/kinespan/kinespan/internal/rig"
	"github.com/kinespan/kinespan/internal/spannerproxy"
)

func newOrders(t *testing.T, opts rig.Options) *rig.Rig {
	t.Parallel()
	opts.DDL = []string{"CREATE TABLE Orders (Id INT64 NOT NULL, Qty INT64, Note STRING(MAX)) PRIMARY KEY (Id)"}
	opts.Env = append(opts.Env, "SPANNER_TABLE=Orders")
	return rig.New(t, opts)
}

func writesOrders(c spannerproxy.Call) bool { return c.Writes("Orders") }

func TestExitCodes(t *testing.T) {
	r := newOrders(t, rig.Options{})
	r.Put("k", `{"id":1}`)
	assert.Zero(t, r.Spawn("KINESIS_STOP_WHEN_CAUGHT_UP=true").Wait().Code)

	wrong := r.Spawn("SPANNER_TABLE=", "LOG_LEVEL=loud").Wait()
	assert.Equal(t, exitUsage, wrong.Code)
	assert.Regexp(t, `(?s)LOG_LEVEL: .*SPANNER_TABLE: `, wrong.Stderr)
	for mapping, code := range map[string]int{
		"[{table: Orders": exitUsage, "[{when: 'data.id >'}]": exitUsage, "[{columns: {Nope: data.id}}]": exitUsage,
		"[{table: Missing}]": exitFailure,
	} {
		result := r.Spawn("RECORD_MAPPING=" + mapping).Wait()
		assert.Equal(t, code, result.Code, result.Stderr)
	}
	assert.Equal(t, exitUsage, r.Command("stauts").Code)
	assert.Equal(t, exitUsage, r.Command("run", "--fast").Code)

	r.Put("k", `{"id":"secret"}`)
	failed := r.Spawn("LOG_LEVEL=debug").Wait()
	assert.Equal(t, exitFailure, failed.Code)
	assert.Contains(t, failed.Stderr, "kinespan dead-letters skip")
	assert.NotContains(t, failed.Stderr, "secret")
	for line := range strings.Lines(failed.Stderr) {
		assert.True(t, json.Valid([]byte(line)), line)
	}
}

func TestEveryCommandHasHelpWithAnExample(t *testing.T) {
	for commands := root.Commands(); len(commands) > 0; commands = append(commands[1:], commands[0].Commands()...) {
		assert.NotEmpty(t, commands[0].Short, commands[0].CommandPath())
		assert.Contains(t, commands[0].Example, "kinespan", commands[0].CommandPath())
	}
}

func TestEndpoints(t *testing.T) {
	r := newOrders(t, rig.Options{})
	status := func(daemon *rig.Process, path string) int { code, _ := daemon.Get(path); return code }

	end := r.DB.Proxy.Outage()
	daemon := r.Spawn()
	assert.Equal(t, http.StatusOK, status(daemon, "/healthz"))
	assert.Equal(t, http.StatusServiceUnavailable, status(daemon, "/readyz"))
	assert.Equal(t, http.StatusNotFound, status(daemon, "/debug/pprof/"))
	end()
	rig.Until(t, "it is ready", func() bool { return status(daemon, "/readyz") == http.StatusOK })

	r.Put("k", `{"id":1}`)
	rig.Until(t, "the metrics show the order", func() bool {
		_, metrics := daemon.Get("/metrics")
		return strings.Contains(metrics, `kinespan_events_applied_total{pipeline="orders"} 1`)
	})
}

func TestProfilesAreServedWhenAskedFor(t *testing.T) {
	status, _ := newOrders(t, rig.Options{}).Spawn("HTTP_PPROF=true").Get("/debug/pprof/heap")
	assert.Equal(t, http.StatusOK, status)
}

func TestSIGTERMUnderLoadHandsOverAtOnce(t *testing.T) {
	r := newOrders(t, rig.Options{Shards: 4, Env: []string{"SPANNER_WRITE_MODE=insert", "SPANNER_MAX_NUMBER_ROWS=20"}})
	for id := range 3000 {
		r.Put(strconv.Itoa(id), `{"id":%d}`, id)
	}
	// Groups are short, so that even a starved emulator can close them in the time that a shutdown has.
	first := r.Spawn("KINESIS_REQUEST_RECORDS_LIMIT=100", "SPANNER_GROUPING_FACTOR=3")
	rig.Until(t, "orders flow", func() bool { return r.DB.Count("Orders") > 0 })
	require.Zero(t, first.Terminate().Code)
	assert.Zero(t, r.DB.Count("kinespan_shards WHERE owner IS NOT NULL OR applied IS NOT NULL"))

	successor := r.Spawn("WORKER_ID=successor", "KINESIS_STOP_WHEN_CAUGHT_UP=true").Wait()
	require.Zero(t, successor.Code)
	assert.NotContains(t, successor.Stderr, "fallen silent")
	assert.Equal(t, 3000, r.DB.Count("Orders"))
}

func TestSIGTERMDuringAnOutageExitsZero(t *testing.T) {
	r := newOrders(t, rig.Options{})
	r.Put("k", `{"id":1}`)
	daemon := r.Spawn()
	r.DB.WaitForCount("Orders", 1)
	defer r.DB.Proxy.Outage()()
	r.Put("k", `{"id":2}`)
	assert.Zero(t, daemon.Terminate().Code)
}

func TestAWorkerThatWakesFromAPauseCommitsNothingStale(t *testing.T) {
	r := newOrders(t, rig.Options{})
	sleeper := r.Spawn("WORKER_ID=sleeper")
	r.Put("k", `{"id":1,"qty":1}`)
	r.DB.WaitForCount("Orders", 1)

	// It is frozen with a commit in hand, which it will try again.
	freeze := func() { sleeper.Signal(syscall.SIGSTOP) }
	r.DB.Proxy.Intercept(spannerproxy.First(1, writesOrders, spannerproxy.Fault{Before: freeze, Err: spannerproxy.ErrAborted}))
	r.Put("k", `{"id":1,"qty":2}`)
	successor := r.Spawn("WORKER_ID=successor")
	r.DB.WaitForRows("SELECT owner FROM kinespan_shards", [][]any{{"successor"}})
	r.Put("k", `{"id":1,"qty":3}`)
	r.DB.WaitForRows("SELECT Qty FROM Orders", [][]any{{"3"}})

	sleeper.Signal(syscall.SIGCONT)
	r.DB.WaitForCount("kinespan_workers", 2)
	require.Zero(t, sleeper.Terminate().Code)
	require.Zero(t, successor.Terminate().Code)
	assert.Equal(t, [][]any{{"3", "3"}}, r.DB.Rows("SELECT Qty, events FROM Orders, kinespan_shards"))
}

func TestMemoryIsBoundedWhileSpannerIsDown(t *testing.T) {
	const shards, records = 100, 100 // a page of 10 MB on each
	r := newOrders(t, rig.Options{Shards: shards, Kinesis: fakekinesis.Options{NoReadQuotas: true}})
	note := strings.Repeat("x", 100_000)
	for n := range shards {
		require.NoError(t, r.Stream.Generate(fakekinesis.ShardID(n), "k", records, func(dst []byte, i int) []byte {
			return fmt.Appendf(dst, `{"id":%d,"note":"%s"}`, n*records+i, note)
		}))
	}
	var arrived atomic.Int64
	r.DB.Proxy.Absorb(func(c spannerproxy.Commit) {
		for _, m := range c.Mutations {
			arrived.Add(int64(len(spannerproxy.WriteOf(m).Values)))
		}
	}, "Orders")
	end := r.DB.Proxy.Intercept(spannerproxy.First(1<<30, writesOrders, spannerproxy.Fault{Delay: time.Second, Err: spannerproxy.ErrUnavailable}))

	daemon := r.Spawn("SPANNER_MAX_CONCURRENT_COMMITS=16")
	rig.Until(t, "every shard has asked for its page", func() bool { return r.Kinesis.Count(fakekinesis.GetRecords, "") >= shards })
	beats := r.DB.Proxy.Stats().Commits
	rig.Until(t, "three heartbeats have passed", func() bool { return r.DB.Proxy.Stats().Commits >= beats+3 })
	end()
	rig.Until(t, "all has arrived", func() bool { return arrived.Load() == shards*records })

	peak := rig.PeakRSS(daemon.PID())
	if peak == 0 {
		t.Skip("all arrived, but only Linux tells the peak memory of a process")
	}
	assert.Less(t, peak>>20, int64(256))
}

func TestAFatalErrorIsTheTerminationMessage(t *testing.T) {
	path := filepath.Join(t.TempDir(), "termination-log")
	writeTerminationMessage(path, errors.New("outside a pod"))
	require.NoFileExists(t, path)

	require.NoError(t, os.WriteFile(path, nil, 0o600))
	writeTerminationMessage(path, errors.New("the stream does not exist"))
	message, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, "the stream does not exist", string(message))
}
