package pipeline_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kinespan/kinespan/internal/fakekinesis"
	"github.com/kinespan/kinespan/internal/rig"
	"github.com/kinespan/kinespan/pipeline"
)

// newOld returns a rig whose stream was created a week ago, and a way to put an order of some age on it.
func newOld(t *testing.T) (o *orders, putAged func(time.Duration)) {
	const week = 7 * 24 * time.Hour
	o = newOrders(t, rig.Options{Kinesis: fakekinesis.Options{Now: func() time.Time { return time.Now().Add(-week) }}})
	o.Kinesis.Advance(week)
	return o, func(age time.Duration) {
		_, err := o.Stream.PutAt("", "k", o.order(), time.Now().Add(-age))
		require.NoError(t, err)
	}
}

func TestLatestIsAnInstantThatOutlivesTheRun(t *testing.T) {
	o, putAged := newOld(t)
	putAged(time.Second)
	require.NoError(t, o.Drain("KINESIS_INITIAL_POSITION=latest"))
	o.put(5)
	o.Split(0)
	o.put(5)

	run := o.Start("KINESIS_INITIAL_POSITION=trim_horizon", "KINESIS_STOP_WHEN_CAUGHT_UP=true")
	require.NoError(t, run.Wait())
	assert.Equal(t, 10, o.DB.Count("Orders"))
	assert.Equal(t, 1, run.Logs.FilterMessageSnippet("win over KINESIS_INITIAL_POSITION").Len())
}

func TestAClockThatIsAheadOfKinesisSkipsNothing(t *testing.T) {
	o := newOrders(t, rig.Options{Kinesis: fakekinesis.Options{Now: func() time.Time { return time.Now().Add(-time.Minute) }}})
	run := o.Start("KINESIS_INITIAL_POSITION=latest")
	run.WaitForMetric(1, "kinespan_shard_up_to_date")
	run.Stop()
	o.put(5)
	arrived := o.Stream.Records(shard(0))[0].Arrival.UTC().Format(time.RFC3339Nano)
	assert.Equal(t, 1, o.DB.Count("kinespan_progress WHERE complete_through < '"+arrived+"'"))
	o.Start()
	o.allArrive()
}

func TestAtTimestamp(t *testing.T) {
	o, putAged := newOld(t)
	putAged(3 * time.Hour)
	putAged(time.Hour)
	require.NoError(t, o.Drain("KINESIS_INITIAL_TIMESTAMP="+time.Now().Add(-2*time.Hour).Format(time.RFC3339)))
	assert.Equal(t, [][]any{{fmt.Sprint(scatter(2))}}, o.DB.Rows("SELECT Id FROM Orders"))
}

func TestAStreamByItsARN(t *testing.T) {
	o := newOrders(t, rig.Options{})
	o.put(3)
	o.drain("KINESIS_STREAM=" + o.Stream.ARN())
	o.put(3)
	o.drain()
}

func TestStateIsNotUsedForAnotherStreamOrTable(t *testing.T) {
	o := newOrders(t, rig.Options{DDL: []string{ordersDDL, "CREATE TABLE Copy (Id INT64) PRIMARY KEY (Id)"}})
	o.put(3)
	o.drain()
	o.drain("SPANNER_TABLE=orders")
	require.ErrorContains(t, o.Drain("SPANNER_TABLE=Copy"), "writes to table Orders")
	require.NoError(t, o.Drain("SPANNER_TABLE=Copy", "PIPELINE_NAME=copy"))
	assert.Equal(t, 3, o.DB.Count("Copy"))

	o.Kinesis.CreateStream("other", 1)
	require.ErrorContains(t, o.Drain("KINESIS_STREAM=other", "PIPELINE_NAME=orders"), "another stream")

	run := o.Start()
	run.WaitForMetric(1, "kinespan_shards_owned")
	o.Stream = o.Kinesis.CreateStream(rig.StreamName, 1)
	o.put(5)
	require.ErrorContains(t, run.Wait(), "kinespan reset")
	require.ErrorContains(t, o.Drain(), "deleted and created again")
	assert.Equal(t, 3, o.DB.Count("Orders"))
}

func TestRecordsThatExpiredUnreadStopThePipeline(t *testing.T) {
	o, putAged := newOld(t)
	putAged(20 * time.Hour)
	putAged(19 * time.Hour)
	putAged(time.Hour)
	require.NoError(t, o.Start("KINESIS_MAX_NUM_RECORDS=1").Wait())
	o.Stream.SetRetention(12 * time.Hour)

	var loss *pipeline.DataLossError
	require.ErrorAs(t, o.Drain(), &loss)
	assert.Equal(t, shard(0), loss.Shard)
	assert.Equal(t, o.DB.Rows("SELECT sequence_number FROM kinespan_shards"), [][]any{{loss.Sequence}})
	assert.Equal(t, 1, o.DB.Count("Orders"))

	run := o.Start("KINESIS_ON_DATA_LOSS=continue")
	o.DB.WaitForCount("Orders", 2)
	run.WaitForMetric(1, "kinespan_data_loss_total")
	run.Stop()
	require.NoError(t, o.Drain())
}

func TestAStartBeforeTheRetentionIsReported(t *testing.T) {
	o, _ := newOld(t)
	var loss *pipeline.DataLossError
	require.ErrorAs(t, o.Drain("KINESIS_INITIAL_TIMESTAMP="+time.Now().Add(-48*time.Hour).Format(time.RFC3339)), &loss)
}

func TestNeitherTheTrimHorizonNorAnIdleShardRaisesAnAlarm(t *testing.T) {
	o, putAged := newOld(t)
	putAged(24*time.Hour - 5*time.Minute)
	putAged(24*time.Hour - 6*time.Minute)
	require.NoError(t, o.Start("KINESIS_MAX_NUM_RECORDS=1").Wait())
	require.Equal(t, 0, o.DB.Count("kinespan_shards WHERE past_horizon"))
	o.drain()
	o.Stream.SetRetention(time.Hour) // the last record is long gone, but the shard was caught up just now
	o.drain()
}

func TestAnIdleShardIsNotSearchedAgainFromItsLastRecord(t *testing.T) {
	o, putAged := newOld(t)
	putAged(20 * time.Hour)
	o.drain()
	o.put(3)
	searching := true
	o.Kinesis.Intercept(func(c fakekinesis.Call) *fakekinesis.Fault {
		if c.Op == fakekinesis.GetShardIterator {
			searching = c.IteratorType != "AT_TIMESTAMP"
		}
		if c.Op != fakekinesis.GetRecords || !searching {
			return nil
		}
		return &fakekinesis.Fault{EmptyPage: true, Behind: 20 * time.Hour}
	})
	o.drain()
}

func TestABoundedRunThatIsStoppedEarlyFails(t *testing.T) {
	o := newOrders(t, rig.Options{})
	o.Kinesis.Inject(fakekinesis.GetRecords, "", fakekinesis.Always, fakekinesis.Fault{EmptyPage: true})
	for _, bound := range []string{"KINESIS_STOP_WHEN_CAUGHT_UP=true", "KINESIS_MAX_NUM_RECORDS=1", "KINESIS_MAX_READ_TIME=1h"} {
		run := o.Start(bound)
		run.WaitForMetric(1, "kinespan_shards_owned")
		require.ErrorIs(t, run.Interrupt(), pipeline.ErrInterrupted, bound)
		require.ErrorIs(t, o.Start(bound).Interrupt(), pipeline.ErrInterrupted, "while it starts")
	}
	o.Start().Stop()
}

func TestAnEndedShardDoesNotHoldUpAStopWhileKinesisIsDown(t *testing.T) {
	o := newOrders(t, rig.Options{})
	run := o.Start()
	run.WaitForMetric(1, "kinespan_shard_up_to_date")
	o.Kinesis.Inject(fakekinesis.ListShards, "", fakekinesis.Always, fakekinesis.Fault{Error: fakekinesis.ServiceUnavailable})
	o.Split(0)
	rig.Until(t, "the listing fails", func() bool { n, _ := run.Metric("kinespan_retries_total"); return n > 0 })
	run.Stop()
	assert.Zero(t, o.DB.Count("kinespan_shards WHERE owner IS NOT NULL"))
}

func TestBoundedRuns(t *testing.T) {
	o := newOrders(t, rig.Options{Shards: 3})
	o.putAggregate(50)
	o.put(250)
	require.NoError(t, o.Start("KINESIS_MAX_NUM_RECORDS=37", tens).Wait())
	assert.Equal(t, 37, o.DB.Count("Orders"))
	require.NoError(t, o.Start("KINESIS_MAX_NUM_RECORDS=100").Wait())
	assert.Equal(t, 137, o.DB.Count("Orders"))

	run := o.Start("KINESIS_MAX_NUM_RECORDS=170") // waits for the last seven
	o.allArrive()
	o.put(20)
	require.NoError(t, run.Wait())
	assert.Equal(t, 307, o.DB.Count("Orders"))

	require.NoError(t, o.Start("KINESIS_MAX_READ_TIME=200ms").Wait())
	o.drain()
}

func TestCatchingUpIsNotFooledByArrivalTimesFromTheFuture(t *testing.T) {
	o := newOrders(t, rig.Options{})
	o.Kinesis.Advance(2 * time.Second)
	o.put(5)
	o.drain()
	o.put(5)
	o.Split(0)
	o.put(5)
	o.drain("KINESIS_REQUEST_RECORDS_LIMIT=2")
}

func TestCatchingUpSeesThroughEmptyPages(t *testing.T) {
	o := newOrders(t, rig.Options{Kinesis: fakekinesis.Options{NoReadQuotas: true}})
	o.put(3)
	o.Kinesis.Inject(fakekinesis.GetRecords, "", 50, fakekinesis.Fault{EmptyPage: true})
	o.drain("KINESIS_RATE_LIMIT_POLICY=none")
}

func TestAWrongSetUpWritesNothing(t *testing.T) {
	o := newOrders(t, rig.Options{})
	require.ErrorContains(t, o.Drain("SPANNER_TABLE=Order"), "Orders")
	require.ErrorContains(t, o.Drain("KINESIS_STREAM=missing"), "does not exist")
	require.ErrorContains(t, o.Drain("SPANNER_DATABASE="+o.DB.Name+"x"), "SPANNER_DATABASE")
	assert.Zero(t, o.DB.Count("INFORMATION_SCHEMA.TABLES WHERE TABLE_NAME LIKE 'kinespan%'"))
}
