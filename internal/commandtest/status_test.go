package commandtest

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kinespan/kinespan/internal/rig"
)

type report struct {
	CompleteThrough *time.Time `json:"complete_through"`
	Watermark       *time.Time
	Lag             *float64 `json:"lag_seconds"`
	UpToDate        bool     `json:"up_to_date"`
	DeadLetters     int      `json:"dead_letters"`
	Workers         []struct {
		State  string
		Shards int
	}
	Shards []struct {
		State   string
		Parents []string
		Events  int
	}
}

// asQueried spells a time as the emulator's queries do, which keep microseconds.
func asQueried(t *time.Time) string { return t.Truncate(time.Microsecond).Format(time.RFC3339Nano) }

func (w world) status(env ...string) report {
	w.t.Helper()
	return decode[report](w.t, w.run(0, append(env, "status", "--json")...))
}

func TestCommandsSayThatAPipelineHasNeverRunAndCreateNothing(t *testing.T) {
	inBothDialects(t, 1, func(t *testing.T, w world) {
		const never = "no pipeline of this name has run"
		for _, command := range []string{
			"status", "status --wait-until now", "reset --to latest --yes",
			"dead-letters list", "dead-letters replay", "dead-letters drop --yes", "dead-letters skip 0 1",
		} {
			assert.Contains(t, w.run(1, strings.Fields(command)...), never, command)
		}
		assert.False(t, w.hasState())
		w.drain()
		assert.Contains(t, w.run(1, "PIPELINE_NAME=other", "status"), "other: "+never)
		w.DB.DDL("DROP TABLE kinespan_workers")
		assert.Contains(t, w.run(1, "status"), "kinespan ddl")
	})
}

func TestStatusNeedsOnlySpannerAndAgreesWithTheView(t *testing.T) {
	inBothDialects(t, 2, func(t *testing.T, w world) {
		w.PutOn(0, `{"id":1} {"id":2} broken`)
		w.Split(0)
		w.drain(reportFailures)
		calls := w.Kinesis.Count("", "")

		r := w.status("KINESIS_STREAM=", "PIPELINE_NAME=orders")
		assert.Empty(t, r.Workers)
		assert.Equal(t, 1, r.DeadLetters)
		require.Len(t, r.Shards, 4)
		assert.Equal(t, []any{"finished", 3, "ready", []string{"shardId-000000000000"}},
			[]any{r.Shards[0].State, r.Shards[0].Events, r.Shards[2].State, r.Shards[2].Parents})
		require.NotNil(t, r.CompleteThrough)
		require.NotNil(t, r.Watermark)
		assert.Equal(t, [][]any{{asQueried(r.CompleteThrough), asQueried(r.Watermark)}},
			w.DB.Rows("SELECT complete_through, watermark FROM kinespan_progress WHERE pipeline = 'orders'"))
		assert.Contains(t, w.run(0, "status"), "3 ready, 0 waiting, 1 finished; 3 without a worker")
		assert.Equal(t, calls, w.Kinesis.Count("", ""))

		w.run(0, "reset", "--to", "trim_horizon", "--yes")
		r = w.status()
		assert.Nil(t, r.CompleteThrough)
		assert.Nil(t, r.Lag)
		assert.False(t, r.UpToDate)
		assert.Equal(t, [][]any{{nil, nil}}, w.DB.Rows("SELECT complete_through, watermark FROM kinespan_progress"))
	})
}

func TestStatusAgesTheLagAndAppliesTheThreshold(t *testing.T) {
	w := inGoogleSQL(t, 1)
	w.drain()
	w.DB.Exec("UPDATE kinespan_shards SET lag_millis = 3600000, updated_at = TIMESTAMP_SUB(CURRENT_TIMESTAMP(), INTERVAL 1 HOUR) WHERE TRUE")
	r := w.status()
	assert.InDelta(t, 7200, *r.Lag, rig.Patience.Seconds())
	assert.False(t, r.UpToDate)
	assert.True(t, w.status("KINESIS_UP_TO_DATE_THRESHOLD=3h").UpToDate)
}

func TestStatusShowsAKilledWorkerAsSilent(t *testing.T) {
	w := inGoogleSQL(t, 2)
	daemon := w.Spawn()
	w.Put("key", `{"id":1}`)
	w.DB.WaitForCount("orders", 1)
	rig.Until(t, "the worker runs", func() bool {
		workers := w.status().Workers
		return len(workers) == 1 && workers[0].State == "running" && workers[0].Shards == 2
	})
	daemon.Kill()
	w.DB.Exec("UPDATE kinespan_workers SET heartbeat_at = TIMESTAMP_SUB(heartbeat_at, INTERVAL 5 SECOND) WHERE TRUE")
	rig.Until(t, "it shows as silent", func() bool { return strings.Contains(w.run(0, "status"), "worker (silent)") })
}

func TestWaitUntilReturnsOnlyWhenAllIsCommitted(t *testing.T) {
	w := inGoogleSQL(t, 2)
	w.drain()
	w.run(0, "status", "--wait-until", "-1h")
	assert.Contains(t, w.run(1, "status", "--wait-until", "now", "--timeout", "50ms"), "gave up")
	assert.Contains(t, w.run(2, "status", "--wait-until", "2024-05-01 10:00"), "zone")

	w.PutOn(1, `{"id":1}`)
	waiting := w.launch("status", "--wait-until", "now")
	rig.Until(t, "it waits", func() bool { return strings.Contains(waiting.Stderr(), "with 0 workers running") })
	w.Start()
	require.Zero(t, waiting.Wait().Code)
	assert.Equal(t, 1, w.DB.Count("orders"))
}
