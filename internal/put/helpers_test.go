package put

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/stretchr/testify/require"

	"github.com/kinespan/kinespan/internal/fakekinesis"
	"github.com/kinespan/kinespan/internal/kpl"
	"github.com/kinespan/kinespan/internal/progress"
	"github.com/kinespan/kinespan/internal/rig"
	"github.com/kinespan/kinespan/settings"
)

func TestMain(m *testing.M) { rig.Main(m) }

func startServer(t testing.TB) *fakekinesis.Server {
	server, err := fakekinesis.Start(fakekinesis.Options{NoWriteQuotas: true, NoReadQuotas: true})
	require.NoError(t, err)
	t.Cleanup(server.Close)
	return server
}

// fixture is a stream and the options of the next run.
type fixture struct {
	Options
	t      *testing.T
	server *fakekinesis.Server
	stream *fakekinesis.Stream
	said   strings.Builder
}

func newFixture(t *testing.T, shards int) *fixture {
	t.Parallel()
	server := startServer(t)
	f := &fixture{Options: Defaults(), t: t, server: server, stream: server.CreateStream("s", shards)}
	f.PartitionKey = "data.id"
	return f
}

func (f *fixture) run(ctx context.Context, in io.Reader) error {
	job, err := New(f.Options)
	require.NoError(f.t, err)
	k := settings.Default().Kinesis
	k.Stream = f.stream.ARN()
	return job.Run(ctx, f.server.Client(), k, in, progress.New(&f.said, "records"))
}

func (f *fixture) put(input string) error { return f.run(f.t.Context(), strings.NewReader(input)) }

// records returns the stream's user records, parents' before their children's.
func (f *fixture) records() (records []kpl.Record) {
	for _, shard := range f.stream.Shards() {
		for _, r := range f.stream.Records(shard.ID) {
			var aggregated bool
			if records, aggregated = kpl.Deaggregate(records, r.Data); !aggregated {
				records = append(records, kpl.Record{PartitionKey: r.PartitionKey, Data: r.Data})
			}
		}
	}
	return records
}

func (f *fixture) byKey() map[string][]string {
	lines := map[string][]string{}
	for _, r := range f.records() {
		lines[r.PartitionKey] = append(lines[r.PartitionKey], string(r.Data))
	}
	return lines
}

// events returns lines that go round so many keys, and the same by key.
func events(lines, keys int) (input string, byKey map[string][]string) {
	var text strings.Builder
	byKey = map[string][]string{}
	for i := range lines {
		key := fmt.Sprint("k", i%keys)
		line := fmt.Sprintf(`{"id":%q,"n":%d}`, key, i)
		byKey[key] = append(byKey[key], line)
		text.WriteString(line + "\n")
	}
	return text.String(), byKey
}

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text) // a buffer takes all
	_ = w.Close()
	return out.String()
}

func writeFile(t testing.TB, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}
