package pipeline_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kinespan/kinespan/internal/fakekinesis"
	"github.com/kinespan/kinespan/internal/rig"
	"github.com/kinespan/kinespan/internal/spannerproxy"
	"github.com/kinespan/kinespan/watermark"
)

const streamWatermark = "kinespan_watermark_timestamp_seconds"

func watermarkOf(run *rig.Run) time.Time {
	seconds, _ := run.Metric(streamWatermark)
	return time.UnixMilli(int64(seconds*1000 + 0.5))
}

func TestTheWatermarkWaitsForCommits(t *testing.T) {
	o, putAged := newOld(t)
	putAged(2 * time.Hour)
	putAged(time.Hour)
	first := o.Stream.Records(shard(0))[0].Arrival
	hold := make(chan struct{})
	o.afterCommits(1, spannerproxy.Fault{Hold: hold})
	run := o.Start("KINESIS_REQUEST_RECORDS_LIMIT=1")
	run.WaitForMetric(1, "kinespan_events_applied_total")
	rig.Until(t, "the reader has caught up", func() bool { return o.Kinesis.Count(fakekinesis.GetRecords, "") > 3 })

	assert.WithinDuration(t, first.Add(-watermark.Margin), watermarkOf(run), 0)
	lag, _ := run.Metric("kinespan_lag_seconds")
	assert.GreaterOrEqual(t, lag, 3600.0)
	run.WaitForMetric(0, "kinespan_shard_up_to_date")

	close(hold)
	run.WaitForMetric(0, "kinespan_lag_seconds")
	run.WaitForMetric(1, "kinespan_shard_up_to_date")
	rig.Until(t, "the idle shard's watermark follows the clock", func() bool { return time.Since(watermarkOf(run)) < 10*time.Minute })
	assert.GreaterOrEqual(t, time.Since(watermarkOf(run)), 2*time.Minute)
}

func TestProcessingTimeAndTheUpToDateThreshold(t *testing.T) {
	o, putAged := newOld(t)
	putAged(2 * time.Hour)
	putAged(time.Hour)
	hold := make(chan struct{})
	defer close(hold)
	o.afterCommits(1, spannerproxy.Fault{Hold: hold})
	began := time.Now().Truncate(time.Millisecond)
	run := o.Start("KINESIS_REQUEST_RECORDS_LIMIT=1", "KINESIS_WATERMARK_POLICY=processing_time", "KINESIS_UP_TO_DATE_THRESHOLD=3h")
	run.WaitForMetric(1, "kinespan_events_applied_total")
	run.WaitForMetric(1, "kinespan_shard_up_to_date")
	assert.False(t, watermarkOf(run).Before(began))
}

func TestAParentsEndSaysNothingOfItsChildren(t *testing.T) {
	o, putAged := newOld(t)
	putAged(3 * time.Hour)
	o.Split(0)
	putAged(2 * time.Hour)
	for _, child := range []int{1, 2} {
		o.Kinesis.Inject(fakekinesis.GetRecords, shard(child), fakekinesis.Always, fakekinesis.Fault{Error: fakekinesis.ThroughputExceeded})
	}
	run := o.Start()
	run.WaitForMetric(2, "kinespan_shards_owned")
	assert.WithinDuration(t, o.Stream.Records(shard(0))[0].Arrival.Add(-watermark.Margin), watermarkOf(run), 0)
	assert.Equal(t, 1, o.DB.Count("kinespan_progress WHERE complete_through < TIMESTAMP_SUB(CURRENT_TIMESTAMP(), INTERVAL 3 HOUR)"))
}

func TestAnUnreadableStreamNeverLooksCaughtUp(t *testing.T) {
	o := newOrders(t, rig.Options{})
	run := o.Start("KINESIS_WATERMARK_IDLE_DURATION_THRESHOLD=0s")
	run.WaitForMetric(1, "kinespan_shard_up_to_date")
	allow := o.Kinesis.Inject(fakekinesis.GetRecords, "", fakekinesis.Always, fakekinesis.Fault{Error: fakekinesis.AccessDenied})
	denied := time.Now()
	rig.Until(t, "health shows it", func() bool { return run.Health.Err() != nil })
	o.put(10)
	run.WaitForMetric(0, "kinespan_shard_up_to_date")
	assert.True(t, watermarkOf(run).Before(denied))

	allow()
	o.allArrive()
	rig.Until(t, "health is back", func() bool { return run.Health.Err() == nil })
}

func TestIdleShardsShareOneRareWrite(t *testing.T) {
	o := newOrders(t, rig.Options{Shards: 20})
	var commits atomic.Int64
	o.DB.Proxy.OnCommit(func(c spannerproxy.Commit) {
		if c.TransactionTag == "kinespan-data" {
			commits.Add(1)
		}
	})
	run := o.Start()
	run.WaitForMetric(20, "kinespan_shard_up_to_date")
	o.DB.WaitForCount("kinespan_progress WHERE watermark IS NOT NULL", 1)
	assert.Less(t, commits.Load(), int64(5))
	assert.Zero(t, o.Kinesis.Throttled())
}

func TestReadingPausesAtTheLimitsAndOutlastsItsIterator(t *testing.T) {
	for env, most := range map[string]float64{"KINESIS_MAX_CAPACITY_PER_SHARD=150": 200, "PIPELINE_MAX_BUFFER_BYTES=1MiB": 1500} {
		t.Run(env, func(t *testing.T) {
			o := newOrders(t, rig.Options{DDL: longNotes, Kinesis: fakekinesis.Options{NoReadQuotas: true}})
			for range 2000 {
				o.Put("k", `{"note":"%1000s",%s`, "", o.order()[1:])
			}
			release := o.holdCommits()
			run := o.Start(env, "KINESIS_REQUEST_RECORDS_LIMIT=100", "KINESIS_RATE_LIMIT_POLICY=none", "SPANNER_MAX_CONCURRENT_COMMITS=2")
			beats := func() int { return o.DB.Proxy.Stats().Commits }
			rig.Until(t, "records are read", func() bool { n, _ := run.Metric("kinespan_records_read_total"); return n > 100 })
			before := beats()
			rig.Until(t, "two heartbeats have passed", func() bool { return beats() >= before+2 })

			read, _ := run.Metric("kinespan_records_read_total")
			require.LessOrEqual(t, read, most)
			o.Kinesis.ExpireIterators()
			release()
			o.allArrive()
			run.WaitForMetric(0, "kinespan_buffer_bytes")
		})
	}
}
