package pipeline_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kinespan/kinespan/internal/fakekinesis"
	"github.com/kinespan/kinespan/internal/rig"
	"github.com/kinespan/kinespan/internal/spannerproxy"
	"github.com/kinespan/kinespan/internal/spannertest"
)

var errDenied = status.Error(codes.PermissionDenied, "denied")

func TestBothDialects(t *testing.T) {
	for name, opts := range map[string]rig.Options{
		"GoogleSQL":  {Shards: 3},
		"PostgreSQL": {Shards: 3, Postgres: true, DDL: []string{"CREATE TABLE orders (id bigint PRIMARY KEY, qty bigint)"}},
	} {
		t.Run(name, func(t *testing.T) {
			o := newOrders(t, opts)
			o.put(1200)
			o.Split(0)
			o.put(100)
			o.drain()
			o.put(10)
			o.Put("k", `not JSON`)
			o.drain("SPANNER_FAILURE_MODE=report_failures")
			assert.Equal(t, 1, o.DB.Count("kinespan_dead_letters"))
			assert.Equal(t, 1, o.DB.Count("kinespan_progress WHERE complete_through IS NOT NULL AND watermark IS NOT NULL"))
		})
	}
}

func TestWriteModes(t *testing.T) {
	for mode, want := range map[string][][]any{
		"insert_or_update": {{"1", "2", "kept"}},
		"update":           {{"1", "2", "kept"}},
		"replace":          {{"1", "2", nil}},
		"delete":           nil,
	} {
		t.Run(mode, func(t *testing.T) {
			o := newOrders(t, rig.Options{})
			o.DB.Exec("INSERT Orders (Id, Qty, Note) VALUES (1, 1, 'kept')")
			o.Put("k", `{"id":1,"qty":2}`)
			require.NoError(t, o.Drain("SPANNER_WRITE_MODE="+mode))
			assert.Equal(t, want, o.DB.Rows("SELECT * FROM Orders"))
		})
	}
}

func TestACommitWhoseFateIsUnknownIsAppliedOnce(t *testing.T) {
	for name, fault := range map[string]spannerproxy.Fault{
		"aborted":             {Err: spannerproxy.ErrAborted},
		"unavailable":         {Err: spannerproxy.ErrUnavailable},
		"timed out":           {Err: spannerproxy.ErrDeadline},
		"landed, timed out":   {LoseReply: spannerproxy.ErrDeadline},
		"landed, then re-run": {LoseReply: spannerproxy.ErrReset},
		"lands late":          {Late: true, Delay: 100 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			o := newOrders(t, rig.Options{Shards: 2})
			o.put(300)
			o.DB.Proxy.Intercept(spannerproxy.First(4, writesOrders, fault))
			run := o.Start("SPANNER_MAX_NUMBER_ROWS=40", "SPANNER_FAILURE_MODE=report_failures")
			run.WaitForMetric(300, "kinespan_events_applied_total")
			run.Stop()
			assert.Equal(t, 300, o.DB.Count("Orders"))
			assert.Zero(t, o.DB.Count("kinespan_dead_letters"))
		})
	}
}

func TestAnOutageSkipsNothingInEitherFailureMode(t *testing.T) {
	for _, mode := range []string{"fail_fast", "report_failures"} {
		t.Run(mode, func(t *testing.T) {
			o := newOrders(t, rig.Options{})
			o.put(20)
			end := o.afterCommits(0, spannerproxy.Fault{Err: spannerproxy.ErrUnavailable})
			err := o.Start("SPANNER_FAILURE_MODE="+mode, "SPANNER_COMMIT_DEADLINE=2s", "SPANNER_MAX_CUMULATIVE_BACKOFF=3s").Wait()
			require.ErrorContains(t, err, "SPANNER_MAX_CUMULATIVE_BACKOFF")
			end()
			o.drain()
			assert.Zero(t, o.DB.Count("kinespan_dead_letters"))
		})
	}
}

func TestLimitsOfABatch(t *testing.T) {
	for env, most := range map[string]int{"SPANNER_MAX_NUMBER_ROWS=7": 7, "SPANNER_MAX_NUMBER_MUTATIONS=25": 8, "SPANNER_MAX_BATCH_SIZE_BYTES=1": 1} {
		t.Run(env, func(t *testing.T) {
			o := newOrders(t, rig.Options{Shards: 2})
			audit := o.audit()
			for o.next < 50 {
				o.next++
				o.Put(fmt.Sprint(o.next), `{"id":%d,"qty":1,"note":"x"}`, o.next)
			}
			o.drain(env)
			assert.Equal(t, most, slices.Max(audit.sizes()))
		})
	}
}

func TestIndexEntriesCountTowardsTheMutationLimit(t *testing.T) {
	var columns, fields []string
	for i := range 39 {
		columns, fields = append(columns, fmt.Sprintf("C%d INT64", i)), append(fields, fmt.Sprintf(`"c%d":1`, i))
	}
	o := newOrders(t, rig.Options{DDL: []string{
		"CREATE TABLE Orders (Id INT64 NOT NULL, " + strings.Join(columns, ", ") + ") PRIMARY KEY (Id)",
		"CREATE INDEX ByC0 ON Orders (C0)", "CREATE INDEX ByC1 ON Orders (C1, C2)", "CREATE INDEX ByC3 ON Orders (C3) STORING (C4)",
	}})
	// The emulator would take minutes over these rows and their index entries.
	o.DB.Proxy.Absorb(func(spannerproxy.Commit) {}, "Orders")
	audit := o.audit()
	for id := range 10000 {
		o.Put("k", `{"id":%d,%s}`, id, strings.Join(fields, ","))
	}
	run := o.Start("SPANNER_MAX_NUMBER_MUTATIONS=80000", "SPANNER_MAX_NUMBER_ROWS=10000", "SPANNER_MAX_BATCH_SIZE_BYTES=10MiB", "SPANNER_FLUSH_INTERVAL=2s")
	run.WaitForMetric(10000, "kinespan_events_applied_total")
	refused, _ := run.Metric("kinespan_commits_total", "refused")
	assert.Zero(t, refused)
	assert.ElementsMatch(t, append(upTo(9999), 0), slices.Concat(audit.column("Id")...))
}

func TestPartialBatchesShareACommit(t *testing.T) {
	o := newOrders(t, rig.Options{Shards: 8})
	audit := o.audit()
	run := o.Start("SPANNER_FLUSH_INTERVAL=1h", "SPANNER_MAX_NUMBER_ROWS=10")
	o.put(1)
	o.allArrive() // nothing has gone before it, so it does not wait

	o.PutOn(0, "[%s]", strings.Join(slices.Collect(func(yield func(string) bool) {
		for range 13 {
			yield(string(o.order()))
		}
	}), ","))
	o.DB.WaitForCount("Orders", 11) // a full batch does not wait either
	run.Stop()
	assert.Equal(t, []int{1, 10, 3}, audit.sizes())

	o.put(40)
	o.drain("SPANNER_FLUSH_INTERVAL=2s")
	assert.Less(t, len(audit.sizes())-3, 8, "each shard had a commit of its own")
}

func TestCommitOptions(t *testing.T) {
	o := newOrders(t, rig.Options{})
	audit := o.audit()
	o.put(1)
	o.drain()
	o.put(1)
	o.drain("SPANNER_HIGH_PRIORITY=true", "SPANNER_MAX_COMMIT_DELAY=20ms")
	plain, tuned := audit.all()[0].Request, audit.all()[1].Request
	assert.Equal(t, spannerpb.RequestOptions_PRIORITY_MEDIUM, plain.RequestOptions.Priority)
	assert.Nil(t, plain.MaxCommitDelay)
	assert.Equal(t, spannerpb.RequestOptions_PRIORITY_HIGH, tuned.RequestOptions.Priority)
	assert.Equal(t, 20*time.Millisecond, tuned.MaxCommitDelay.AsDuration())
}

func TestShardsCommitInParallelUpToTheLimit(t *testing.T) {
	o := newOrders(t, rig.Options{Shards: 6})
	o.put(120)
	release := o.holdCommits()
	o.Start("SPANNER_MAX_CONCURRENT_COMMITS=4", "SPANNER_MAX_NUMBER_ROWS=5")
	rig.Until(t, "four commits are in flight", func() bool { return o.DB.Proxy.Stats().OpenTransactions >= 4 })
	release()
	o.allArrive()
	assert.LessOrEqual(t, o.DB.Proxy.Stats().MaxOpenTransactions, 4+2, "with a heartbeat and a claim")
}

func TestTheBareEmulatorIsEnough(t *testing.T) {
	o := newOrders(t, rig.Options{Shards: 8})
	o.put(400)
	o.Split(3)
	o.put(100)
	o.drain("SPANNER_MAX_NUMBER_ROWS=10", "SPANNER_EMULATOR_HOST="+spannertest.EmulatorAddr(t))
}

func TestShardsThatCompeteForMemoryAskForSmallerPages(t *testing.T) {
	const shards, records = 8, 3000
	o := newOrders(t, rig.Options{Shards: shards, DDL: longNotes, Kinesis: fakekinesis.Options{NoReadQuotas: true}})
	o.DB.Proxy.Absorb(func(spannerproxy.Commit) {}, "Orders")
	for n := range shards {
		require.NoError(t, o.Stream.Generate(shard(n), "k", records, func(dst []byte, i int) []byte {
			return fmt.Appendf(dst, `{"id":%d,"note":"%3000s"}`, n*records+i, "")
		}))
	}
	run := o.Start("KINESIS_REQUEST_RECORDS_LIMIT=1000", "KINESIS_RATE_LIMIT_POLICY=none", "PIPELINE_MAX_BUFFER_BYTES=16MiB", "SPANNER_MAX_CONCURRENT_COMMITS=8")
	run.WaitForMetric(shards*records, "kinespan_events_applied_total")
	polls := o.Kinesis.Calls(fakekinesis.GetRecords, "")
	assert.Equal(t, 1000, polls[0].Limit)
	assert.True(t, slices.ContainsFunc(polls, func(c fakekinesis.Call) bool { return c.Limit < 1000 }))
}
