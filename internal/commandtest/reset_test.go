package commandtest

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kinespan/kinespan/checkpoint"
	"github.com/kinespan/kinespan/internal/fakekinesis"
	"github.com/kinespan/kinespan/internal/rig"
	"github.com/kinespan/kinespan/internal/spannerproxy"
)

func TestResetToEachKindOfStart(t *testing.T) {
	inBothDialects(t, 1, func(t *testing.T, w world) {
		for id, age := range []time.Duration{3 * time.Hour, 90 * time.Minute, 30 * time.Minute} {
			_, err := w.Stream.PutAt(fakekinesis.ShardID(0), "key", fmt.Appendf(nil, `{"id":%d}`, id), time.Now().Add(-age))
			require.NoError(t, err)
		}
		w.drain()
		for _, c := range []struct {
			to, warning string
			rows        int
		}{
			{"-1h", "applied AGAIN", 1},
			{time.Now().Add(-2 * time.Hour).Format(time.RFC3339), "applied AGAIN", 2},
			{"Trim-Horizon", "applied AGAIN", 3},
			{"LATEST", "SKIPPED", 0},
		} {
			w.DB.Exec("DELETE FROM orders WHERE TRUE")
			assert.Contains(t, w.run(0, "reset", "--to", c.to, "--yes"), c.warning, c.to)
			w.drain()
			assert.Equal(t, c.rows, w.DB.Count("orders"), c.to)
		}
	})
}

func TestResetRefusesAndChangesNothing(t *testing.T) {
	w := inGoogleSQL(t, 1)
	w.Kinesis.SetClockOffset(-72 * time.Hour)
	w.Kinesis.CreateStream("old", 1)
	w.Kinesis.SetClockOffset(0)
	w.drain()
	w.DB.Proxy.ResetStats()

	assert.Contains(t, w.run(2, "reset", "--to", "latest"), "--yes")
	assert.Contains(t, w.run(2, "reset", "--yes"), `"to"`)
	assert.Contains(t, w.run(2, "reset", "--yes", "--to", "1h"), "-1h")
	assert.Contains(t, w.run(2, "reset", "--yes", "--to", "2999-01-01T00:00:00Z"), "future")
	assert.Contains(t, w.run(1, "KINESIS_STREAM=old", "PIPELINE_NAME=orders", "reset", "--yes", "--to", "-2d"), "have expired")
	assert.Contains(t, w.run(1, "SPANNER_TABLE=odrers", "reset", "--yes", "--to", "latest"), "no table odrers")
	w.Kinesis.CreateStream(rig.StreamName, checkpoint.MaxShards+1)
	assert.Contains(t, w.run(1, "reset", "--yes", "--to", "latest"), "3,801 shards")
	assert.Zero(t, w.DB.Proxy.Stats().Commits)
}

func TestTheLargestResetFitsOneTransaction(t *testing.T) {
	w := inGoogleSQL(t, 1)
	w.drain()
	w.Kinesis.CreateStream(rig.StreamName, checkpoint.MaxShards)
	// The proxy still counts the rows against Spanner's limit, but spares the emulator.
	w.DB.Proxy.Absorb(func(spannerproxy.Commit) {}, "kinespan_shards")
	assert.Contains(t, w.run(0, "reset", "--yes", "--to", "latest"), "3,800 shards")
}

func TestResetBesideWorkersAndAcrossReshardsAppliesAllOnceMoreInOrder(t *testing.T) {
	w := inGoogleSQL(t, 2)
	w.DB.DDL("CREATE TABLE log (row_id STRING(36) DEFAULT (GENERATE_UUID()), id INT64, amount INT64) PRIMARY KEY (row_id)")
	const both = "RECORD_MAPPING=[{table: orders}, {table: log}]"
	amount := 0
	put := func(shard int) {
		for range 20 {
			amount++
			w.PutOn(shard, `{"id":1,"amount":%d}`, amount)
		}
	}
	workers := []*rig.Run{w.Start(both, "WORKER_ID=a"), w.Start(both, "WORKER_ID=b")}
	put(0)
	w.Split(0)
	put(3)
	w.Merge(3, 1)
	put(4)
	w.DB.WaitForCount("log", 60)

	assert.Contains(t, w.run(0, "reset", "--to", "trim_horizon", "--yes"), "on 5 shards")
	w.Split(4)
	put(5)
	w.DB.WaitForCount("log WHERE amount = 80", 1)
	for _, worker := range workers {
		worker.Stop()
	}
	assert.Equal(t, [][]any{{"1", "20"}, {"2", "60"}},
		w.DB.Rows("SELECT times, COUNT(*) FROM (SELECT COUNT(*) AS times FROM log GROUP BY amount) GROUP BY times ORDER BY times"))
	assert.Equal(t, [][]any{{"80"}}, w.DB.Rows("SELECT amount FROM orders"))
}

func TestResetFencesACommitInFlight(t *testing.T) {
	w := inGoogleSQL(t, 1)
	w.drain()
	var held atomic.Bool
	release := make(chan struct{})
	w.DB.Proxy.Intercept(func(c spannerproxy.Call) *spannerproxy.Fault {
		if c.Writes("orders") && !held.Swap(true) {
			return &spannerproxy.Fault{Hold: release}
		}
		return nil
	})
	w.Put("key", `{"id":1}`)
	w.Start("SPANNER_MAX_CONCURRENT_COMMITS=2")
	rig.Until(t, "a commit is in flight", held.Load)
	w.run(0, "reset", "--to", "latest", "--yes")
	close(release)
	w.Put("key", `{"id":2}`)
	w.DB.WaitForCount("orders WHERE id = 2", 1)
	assert.Equal(t, [][]any{{"2", nil}}, w.notes())
}

func TestResetRebindsOnceTheWorkersHaveStopped(t *testing.T) {
	w := inGoogleSQL(t, 1)
	w.DB.DDL("CREATE TABLE archive (id INT64) PRIMARY KEY (id)")
	worker := w.Start()
	w.Put("key", `{"id":1}`)
	w.DB.WaitForCount("orders", 1)
	rebind := []string{"SPANNER_TABLE=archive", "reset", "--to", "trim_horizon", "--yes"}
	assert.Contains(t, w.run(1, rebind...), "stop all of them first")

	worker.Stop()
	assert.Contains(t, w.run(0, rebind...), "archive, in place of orders")
	w.drain("SPANNER_TABLE=archive")
	assert.Equal(t, 1, w.DB.Count("archive"))

	w.Kinesis.Advance(time.Second)
	w.Kinesis.CreateStream(rig.StreamName, 2).Put("key", []byte(`{"id":2}`))
	require.ErrorContains(t, w.Drain("SPANNER_TABLE=archive"), "kinespan reset")
	assert.Contains(t, w.run(0, rebind...), "in place of the deleted stream")
	w.drain("SPANNER_TABLE=archive")
	assert.Equal(t, 2, w.DB.Count("archive"))
}
