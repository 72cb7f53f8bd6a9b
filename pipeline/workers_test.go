package pipeline_test

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kinespan/kinespan/internal/fakekinesis"
	"github.com/kinespan/kinespan/internal/rig"
	"github.com/kinespan/kinespan/internal/spannerproxy"
)

func (o *orders) startWorkers(n int, env ...string) (runs []*rig.Run) {
	for i := range n {
		runs = append(runs, o.Start(append(slices.Clip(env), fmt.Sprint("WORKER_ID=w", i))...))
	}
	return runs
}

const ownership = "SELECT shard_id, owner, epoch FROM kinespan_shards ORDER BY 1"

func TestWorkersThatStartAtOnceShareTheShards(t *testing.T) {
	o := newOrders(t, rig.Options{Shards: 6})
	o.put(300)
	runs := o.startWorkers(3)
	for _, run := range runs {
		run.WaitForMetric(3, "kinespan_workers")
	}
	o.allArrive()
	o.DB.WaitForRows("SELECT owner, COUNT(*) FROM kinespan_shards GROUP BY 1 ORDER BY 1", [][]any{{"w0", "2"}, {"w1", "2"}, {"w2", "2"}})

	before := o.DB.Rows(ownership)
	o.put(300)
	runs[2].Stop()
	assert.Zero(t, o.DB.Count("kinespan_shards WHERE owner = 'w2'"))
	assert.Zero(t, o.DB.Count("kinespan_workers WHERE worker_id = 'w2'"))
	runs[0].WaitForMetric(3, "kinespan_shards_owned")
	runs[1].WaitForMetric(3, "kinespan_shards_owned")
	o.allArrive()
	assert.Subset(t, o.DB.Rows(ownership), slices.DeleteFunc(before, func(row []any) bool { return row[1] == "w2" }), "shards moved that need not")
}

func TestAnOutageEndsInNoTakeover(t *testing.T) {
	o := newOrders(t, rig.Options{Shards: 4})
	runs := o.startWorkers(2)
	for _, run := range runs {
		run.WaitForMetric(2, "kinespan_shards_owned")
	}
	before := o.DB.Rows(ownership)
	end := o.DB.Proxy.Outage()
	o.put(50)
	for _, run := range runs {
		rig.Until(t, "heartbeats are overdue", func() bool { return run.Health.Err() != nil })
	}
	end()
	o.allArrive()
	for _, run := range runs {
		rig.Until(t, "heartbeats are back", func() bool { return run.Health.Err() == nil })
	}
	o.put(50)
	o.allArrive()
	assert.Equal(t, before, o.DB.Rows(ownership))
}

func TestASlowReadOfTheWorkersMakesNoneLookDead(t *testing.T) {
	o := newOrders(t, rig.Options{Shards: 2})
	runs := o.startWorkers(2)
	for _, run := range runs {
		run.WaitForMetric(1, "kinespan_shards_owned")
	}
	before := o.DB.Rows(ownership)
	var beats, reads atomic.Int64
	o.DB.Proxy.OnCommit(func(c spannerproxy.Commit) {
		if c.Writes("kinespan_workers") {
			beats.Add(1)
		}
	})
	readsWorkers := func(c spannerproxy.Call) bool {
		read, _ := c.Request.(*spannerpb.ReadRequest)
		return read.GetTable() == "kinespan_workers" && reads.Add(1) > 0
	}
	hold := make(chan struct{})
	o.DB.Proxy.Intercept(spannerproxy.First(2, readsWorkers, spannerproxy.Fault{After: func() { <-hold }}))
	rig.Until(t, "the replies are older than the time-out", func() bool { return beats.Load() >= 14 })
	close(hold)
	rig.Until(t, "more rounds have passed", func() bool { return reads.Load() >= 8 })
	for _, run := range runs {
		assert.Zero(t, run.Logs.FilterMessageSnippet("fallen silent").Len())
	}
	assert.Equal(t, before, o.DB.Rows(ownership))
}

func TestBoundedRunsOfSeveralWorkers(t *testing.T) {
	o := newOrders(t, rig.Options{Shards: 4})
	runs := o.startWorkers(2, "KINESIS_MAX_NUM_RECORDS=123", tens)
	for _, run := range runs {
		run.WaitForMetric(2, "kinespan_shards_owned")
	}
	o.put(400)
	for _, run := range runs {
		require.NoError(t, run.Wait())
	}
	assert.Equal(t, 123, o.DB.Count("Orders"))

	o.Split(0)
	o.put(100)
	for _, run := range o.startWorkers(3, "KINESIS_STOP_WHEN_CAUGHT_UP=true", tens) {
		require.NoError(t, run.Wait())
		assert.Equal(t, 500, o.DB.Count("Orders"))
	}
}

func TestOfTwoProcessesWithOneIDTheOlderStops(t *testing.T) {
	o := newOrders(t, rig.Options{Shards: 2})
	older := o.Start()
	older.WaitForMetric(2, "kinespan_shards_owned")
	o.Start()
	require.ErrorContains(t, older.Wait(), "WORKER_ID")
	o.put(10)
	o.allArrive()
}

func TestAPipelineSwitchesBetweenPollingAndFanOut(t *testing.T) {
	o := newOrders(t, rig.Options{})
	o.put(50)
	o.drain()

	polls := o.Kinesis.Count(fakekinesis.GetRecords, "")
	run := o.Start("KINESIS_CONSUMER=kinespan")
	o.putAggregate(50)
	o.allArrive()
	o.Kinesis.Inject(fakekinesis.SubscriptionEvent, "", 1, fakekinesis.Fault{Body: fakekinesis.EndSubscription})
	o.put(50)
	o.Split(0)
	o.put(50)
	o.allArrive()
	run.Stop()
	assert.Equal(t, polls, o.Kinesis.Count(fakekinesis.GetRecords, ""))

	o.put(50)
	o.drain()
}
