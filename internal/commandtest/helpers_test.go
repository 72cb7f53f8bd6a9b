package commandtest

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kinespan/kinespan/internal/fakekinesis"
	"github.com/kinespan/kinespan/internal/rig"
)

func TestMain(m *testing.M) {
	// Several tests do little but wait for the daemon's timers, and on two cores would keep the rest from running.
	_ = flag.Set("test.parallel", strconv.Itoa(max(4, runtime.GOMAXPROCS(0)))) // -parallel is parsed later, and wins
	rig.Main(m)
}

const (
	reportFailures = "SPANNER_FAILURE_MODE=REPORT_FAILURES"
	ignoreUnknown  = "RECORD_UNKNOWN_FIELDS=ignore"
)

// world is a rig with a table of orders.
type world struct {
	*rig.Rig
	t        *testing.T
	postgres bool
}

func newWorld(t *testing.T, postgres bool, shards int) world {
	ddl := "CREATE TABLE orders (id INT64 NOT NULL, note STRING(MAX), amount INT64) PRIMARY KEY (id)"
	if postgres {
		ddl = "CREATE TABLE orders (id bigint PRIMARY KEY, note text, amount bigint)"
	}
	return world{rig.New(t, rig.Options{
		Shards: shards, DDL: []string{ddl}, Postgres: postgres, Env: []string{"SPANNER_TABLE=orders"},
		Kinesis: fakekinesis.Options{NoReadQuotas: true},
	}), t, postgres}
}

func inBothDialects(t *testing.T, shards int, test func(*testing.T, world)) {
	t.Parallel()
	for name, postgres := range map[string]bool{"GoogleSQL": false, "PostgreSQL": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newWorld(t, postgres, shards))
		})
	}
}

func inGoogleSQL(t *testing.T, shards int) world {
	t.Parallel()
	return newWorld(t, false, shards)
}

// launch starts a command. Words before it that look like NAME=value are settings, as in a shell.
func (w world) launch(words ...string) *rig.Process {
	w.t.Helper()
	n := 0
	for n < len(words) && strings.Contains(words[n], "=") {
		n++
	}
	return rig.Launch(w.t, w.Env(words[:n]...), nil, words[n:]...)
}

// run runs a command that must end with the given code, and returns all that it printed.
func (w world) run(code int, words ...string) string {
	w.t.Helper()
	result := w.launch(words...).Wait()
	require.Equal(w.t, code, result.Code, "%s%s", result.Stdout, result.Stderr)
	return result.Stdout + result.Stderr
}

func (w world) drain(env ...string) {
	w.t.Helper()
	require.NoError(w.t, w.Drain(env...))
}

func (w world) addColumn(name string) {
	w.t.Helper()
	w.DB.DDL("ALTER TABLE orders ADD COLUMN " + name + map[bool]string{false: " STRING(MAX)", true: " text"}[w.postgres])
}

func (w world) notes() [][]any { return w.DB.Rows("SELECT id, note FROM orders ORDER BY id") }

func (w world) causes() [][]any {
	return w.DB.Rows("SELECT cause FROM kinespan_dead_letters ORDER BY shard_id, sequence_number, event_index")
}

func (w world) hasState() bool {
	return w.DB.Count("information_schema.tables WHERE table_name LIKE 'kinespan%'") > 0
}

func file(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "sample.jsonl")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func decode[T any](t *testing.T, text string) (v T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &v), text)
	return v
}
