package pipeline_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kinespan/kinespan/internal/fakekinesis"
	"github.com/kinespan/kinespan/internal/rig"
	"github.com/kinespan/kinespan/internal/spannerproxy"
)

func TestAParentThatClosedWhileStoppedIsReadToItsEnd(t *testing.T) {
	o := newOrders(t, rig.Options{})
	o.drain()
	o.put(1000)
	o.Split(0)
	o.put(1000)
	o.drain()
	assert.Equal(t, [][]any{{"finished", "1000"}}, o.DB.Rows("SELECT state, events FROM kinespan_shards ORDER BY shard_id LIMIT 1"))
}

func TestARowNeverGoesBackAcrossASplitAndAMerge(t *testing.T) {
	for _, slow := range []int{1, 2} {
		t.Run(fmt.Sprint("slow parent ", slow), func(t *testing.T) {
			o := newOrders(t, upserts(1))
			audit, version := o.audit(), 0
			write := func(shard int) {
				for range 10 {
					version++
					o.PutOn(shard, `{"id":1,"qty":%d}`, version)
				}
			}
			write(0)
			o.Split(0)
			write(slow)
			o.Merge(1, 2)
			write(3)

			hold := make(chan struct{})
			o.Kinesis.Inject(fakekinesis.GetRecords, shard(slow), 1, fakekinesis.Fault{Hold: hold})
			o.Start()
			o.DB.WaitForCount("Orders", 1)
			o.DB.WaitForCount("kinespan_shards WHERE state = 'finished'", 2)
			assert.Equal(t, 1, o.DB.Count("kinespan_shards WHERE state = 'waiting'"))
			close(hold)
			o.DB.WaitForRows("SELECT Qty FROM Orders", [][]any{{"30"}})
			assert.Equal(t, upTo(30), slices.Concat(audit.column("Qty")...))
		})
	}
}

func TestTheChildOfAnExpiredParentIsReadAtOnce(t *testing.T) {
	o := newOrders(t, rig.Options{})
	o.Split(0)
	o.Stream.Trim(time.Now().Add(time.Second))
	require.Len(t, o.Stream.Shards(), 2)
	o.put(10)
	o.drain()
}

func TestEmptyShardsFinishAndAreNotReadAgain(t *testing.T) {
	o := newOrders(t, rig.Options{})
	run := o.Start()
	run.WaitForMetric(1, "kinespan_shards_owned")
	for _, parent := range []int{0, 3} {
		o.Split(parent)
		o.Merge(parent+1, parent+2)
	}
	o.Split(6)
	o.put(1)
	o.allArrive()
	o.DB.WaitForCount("kinespan_shards WHERE state = 'finished'", 7)
	run.WaitForMetric(2, "kinespan_shards_owned")
	run.WaitForMetric(0, "kinespan_lag_seconds")
	_, found := run.Metric("kinespan_shard_lag_seconds", shard(0))
	assert.False(t, found, "a finished shard still has a series")
	run.Stop()

	before := len(o.Kinesis.Calls("", ""))
	o.drain()
	for _, call := range o.Kinesis.Calls("", "")[before:] {
		assert.Contains(t, []string{"", shard(7), shard(8)}, call.Shard)
	}
}

func TestAPositionOutlivesTheClosingOfItsShard(t *testing.T) {
	o := newOrders(t, rig.Options{Shards: 2})
	o.put(200)
	require.NoError(t, o.Start("KINESIS_MAX_NUM_RECORDS=70").Wait())
	o.Merge(0, 1)
	o.put(20)
	o.drain()
}

func TestACrashAtTheEndOfAParentLosesNoChild(t *testing.T) {
	for _, landed := range []bool{false, true} {
		t.Run(fmt.Sprint("the commit has landed: ", landed), func(t *testing.T) {
			o := newOrders(t, rig.Options{})
			o.drain()
			o.put(50)
			o.Split(0)
			o.put(50)

			started := make(chan *rig.Process, 1)
			kill := func() { (<-started).Kill() }
			fault := spannerproxy.Fault{Before: kill, Err: spannerproxy.ErrAborted}
			if landed {
				fault = spannerproxy.Fault{After: kill}
			}
			o.DB.Proxy.Intercept(spannerproxy.First(1, func(c spannerproxy.Call) bool {
				return c.IsCommit() && c.TransactionTag == "kinespan-finish"
			}, fault))
			daemon := o.Spawn()
			started <- daemon
			require.Equal(t, -1, daemon.Wait().Code)
			require.Equal(t, 50, o.DB.Count("Orders"))
			o.drain()
		})
	}
}

func TestMoreShardsThanAPageOfTheListing(t *testing.T) {
	o := newOrders(t, rig.Options{Shards: 1260})
	for n := range 3 {
		o.Split(n)
	}
	o.PutOn(1265, "%s", o.order())
	run := o.Start("KINESIS_RATE_LIMIT=1m", "SPANNER_MAX_CONCURRENT_COMMITS=4", "SPANNER_COMMIT_DEADLINE=1m")
	o.allArrive()
	assert.Equal(t, 1266, o.DB.Count("kinespan_shards"))
	run.Stop()
}
