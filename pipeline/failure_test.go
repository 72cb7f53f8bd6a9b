package pipeline_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kinespan/kinespan/internal/fakekinesis"
	"github.com/kinespan/kinespan/internal/rig"
	"github.com/kinespan/kinespan/internal/spannerproxy"
)

const report = "SPANNER_FAILURE_MODE=report_failures"

var constrained = []string{
	"CREATE TABLE Orders (Id INT64 NOT NULL, Qty INT64, Note STRING(20), CONSTRAINT Positive CHECK (Qty > 0)) PRIMARY KEY (Id)",
}

var badEvents = map[string]struct{ payload, named string }{
	"undecodable":   {`{"id":1,"note":"secret`, "JSON"},
	"bad_value":     {`{"id":1,"qty":"secret"}`, "Qty"},
	"missing_value": {`{"note":"secret"}`, "Id"},
	"unknown_field": {`{"id":1,"colour":"secret"}`, "colour"},
	"constraint":    {`{"id":424242,"qty":-1,"note":"secret"}`, "Positive"},
	"row_exists":    {fmt.Sprintf(`{"id":%d,"note":"secret"}`, scatter(1)), "exists already"},
}

func TestOneBadEventInFiveHundredIsSetAside(t *testing.T) {
	for cause, bad := range badEvents {
		t.Run(cause, func(t *testing.T) {
			o := newOrders(t, rig.Options{DDL: constrained})
			o.put(300)
			record := o.Put("key", "%s", bad.payload)
			o.put(199)
			run := o.Start(report)
			run.WaitForMetric(1, "kinespan_events_dead_lettered_total", cause)
			run.WaitForMetric(499, "kinespan_events_applied_total")
			assert.Equal(t, 499, o.DB.Count("Orders"))
			assert.Equal(t, [][]any{{shard(0), record.SequenceNumber, "0", "key", cause, base64.StdEncoding.EncodeToString(record.Data), true}},
				o.DB.Rows("SELECT shard_id, sequence_number, event_index, partition_key, cause, payload, STRPOS(message, '"+bad.named+"') > 0 FROM kinespan_dead_letters"))
			assert.NotContains(t, fmt.Sprint(run.Logs.All()), "secret")
		})
	}
}

func TestFailFastStopsAtTheBadEventAndSaysHowToGoOn(t *testing.T) {
	for cause, bad := range badEvents {
		t.Run(cause, func(t *testing.T) {
			o := newOrders(t, rig.Options{DDL: constrained})
			o.put(30)
			record := o.Put("key", "%s", bad.payload)
			o.put(30)
			for range 2 {
				err := o.Start().Wait()
				require.ErrorContains(t, err, bad.named)
				require.ErrorContains(t, err, fmt.Sprintf("`kinespan dead-letters skip %s %s`", shard(0), record.SequenceNumber))
				assert.NotRegexp(t, `secret|\b424242\b|\b618033\b`, err.Error())
				assert.Equal(t, 30, o.DB.Count("Orders"))
			}
		})
	}
}

func TestABadEventInASharedCommitHoldsUpNoOtherShard(t *testing.T) {
	o := newOrders(t, rig.Options{Shards: 4, DDL: constrained})
	o.PutOn(2, `{"id":0,"qty":0}`)
	o.put(40)
	o.drain(report, "SPANNER_FLUSH_INTERVAL=500ms")
	assert.Equal(t, [][]any{{shard(2)}}, o.DB.Rows("SELECT shard_id FROM kinespan_dead_letters"))
}

func TestOneRefusalBlamesNoEvent(t *testing.T) {
	o := newOrders(t, rig.Options{})
	o.put(1)
	o.DB.Proxy.Intercept(spannerproxy.First(1, writesOrders, spannerproxy.Fault{Err: status.Error(codes.AlreadyExists, "Row already exists")}))
	o.drain()
}

func TestAMissingRowIsTheEventsFault(t *testing.T) {
	o := newOrders(t, rig.Options{})
	o.Put("k", `{"id":1,"qty":1}`)
	require.NoError(t, o.Drain(report, "SPANNER_WRITE_MODE=update"))
	assert.Equal(t, [][]any{{"row_missing"}}, o.DB.Rows("SELECT cause FROM kinespan_dead_letters"))
}

func TestAValueThatOnlyTheServerRefusesIsSetAsideAlone(t *testing.T) {
	o := newOrders(t, rig.Options{DDL: []string{"CREATE TABLE Orders (Id INT64, Doc JSON) PRIMARY KEY (Id)"}})
	o.DB.Proxy.Intercept(func(c spannerproxy.Call) *spannerproxy.Fault {
		if !writesOrders(c) || !strings.Contains(fmt.Sprint(c.Request), "184.909685677713") {
			return nil
		}
		return &spannerproxy.Fault{Err: status.Error(codes.FailedPrecondition, "Invalid value for column Doc in table Orders: Expected JSON.")}
	})
	o.put(20)
	o.Put("k", `{"id":1,"doc":{"x":184.909685677713}}`)
	o.put(20)
	o.drain(report)
	assert.Equal(t, 1, o.DB.Count("kinespan_dead_letters WHERE message LIKE '%column Doc%'"))
}

func TestNumbersAreExactOrRefused(t *testing.T) {
	o := newOrders(t, rig.Options{DDL: []string{"CREATE TABLE Orders (Id INT64, N NUMERIC, Doc JSON) PRIMARY KEY (Id)"}})
	o.Put("k", `{"id":145688415796432520,"n":145688415796432520,"doc":{"x":145688415796432520}}`)
	o.Put("k", `{"id":2,"n":1.1234567891}`)
	require.NoError(t, o.Drain(report))
	assert.Equal(t, [][]any{{"145688415796432520", "145688415796432520", `{"x":145688415796432520}`}}, o.DB.Rows("SELECT * FROM Orders"))
	assert.Equal(t, [][]any{{"bad_value"}}, o.DB.Rows("SELECT cause FROM kinespan_dead_letters"))
}

func TestAColumnAddedUnderLoadJustWorks(t *testing.T) {
	for _, unknown := range []string{"fail", "ignore"} {
		t.Run(unknown, func(t *testing.T) {
			o := newOrders(t, rig.Options{Shards: 2})
			o.put(100)
			o.Start(tens, "RECORD_UNKNOWN_FIELDS="+unknown)
			rig.Until(t, "orders flow", func() bool { return o.DB.Count("Orders") > 0 })
			o.DB.DDL("ALTER TABLE Orders ADD COLUMN Colour STRING(MAX)")
			o.DB.Proxy.Intercept(spannerproxy.First(3, writesOrders, spannerproxy.Fault{Err: spannerproxy.ErrAborted}))
			for id := range 20 {
				o.Put(fmt.Sprint(id), `{"id":%d,"colour":"red"}`, -id)
			}
			o.DB.WaitForCount("Orders WHERE Colour = 'red'", 20)
			o.DB.WaitForCount("Orders", 120)
		})
	}
}

func TestRowsInFlightAreMappedAgainWhenTheirColumnGoes(t *testing.T) {
	o := newOrders(t, rig.Options{})
	release := o.holdCommits()
	o.Put("k", `{"id":1,"qty":2,"note":"x"}`)
	run := o.Start(report, "RECORD_UNKNOWN_FIELDS=ignore")
	run.WaitForMetric(1, "kinespan_records_read_total")
	o.DB.DDL("ALTER TABLE Orders DROP COLUMN Note")
	release()
	o.DB.WaitForRows("SELECT * FROM Orders", [][]any{{"1", "2"}})
	assert.Zero(t, o.DB.Count("kinespan_dead_letters"))
}

func TestTheSetUpsFaultsAreNeverDeadLetters(t *testing.T) {
	for remedy, spoil := range map[string]func(*orders){
		"has been dropped or renamed": func(o *orders) { o.DB.DDL("DROP TABLE Orders") },
		"roles/spanner.databaseUser":  func(o *orders) { o.afterCommits(0, spannerproxy.Fault{Err: errDenied}) },
		"the stream does not exist":   func(o *orders) { o.Kinesis.DeleteStream(rig.StreamName) },
	} {
		t.Run(remedy, func(t *testing.T) {
			o := newOrders(t, rig.Options{})
			run := o.Start(report)
			o.put(1)
			o.allArrive()
			spoil(o)
			o.put(3)
			require.ErrorContains(t, run.Wait(), remedy)
			assert.Zero(t, o.DB.Count("kinespan_dead_letters"))
		})
	}
}

func newFamily(t *testing.T, relation string) *orders {
	return newOrders(t, rig.Options{Shards: 3, Kinesis: fakekinesis.Options{NoReadQuotas: true}, DDL: []string{ordersDDL, relation}, Env: []string{
		"SPANNER_TABLE=", report,
		"RECORD_MAPPING=[{table: Orders, when: '!has(data.line)'}, {table: Lines, when: has(data.line)}]",
	}})
}

const interleaved = "CREATE TABLE Lines (Id INT64 NOT NULL, Line INT64) PRIMARY KEY (Id, Line), INTERLEAVE IN PARENT Orders"

func TestAChildRowWaitsForItsParentOnAnotherShard(t *testing.T) {
	for name, relation := range map[string]string{
		"interleaved": interleaved,
		"foreign key": "CREATE TABLE Lines (Id INT64, Line INT64, FOREIGN KEY (Id) REFERENCES Orders (Id)) PRIMARY KEY (Line)",
	} {
		t.Run(name, func(t *testing.T) {
			o := newFamily(t, relation)
			o.PutOn(0, `{"id":1,"line":1}`)
			run := o.Start()
			rig.Until(t, "the child is refused", func() bool { n, _ := run.Metric("kinespan_commits_total", "refused"); return n > 2 })
			o.PutOn(1, `{"id":1}`)
			o.DB.WaitForCount("Lines", 1)
			run.Stop()

			o.PutOn(0, `{"id":2,"line":2}`)
			o.PutOn(0, `{"id":1,"line":3}`)
			o.Start("SPANNER_MISSING_PARENT_WAIT=500ms")
			o.DB.WaitForCount("Lines", 2)
			assert.Equal(t, [][]any{{"parent_missing"}}, o.DB.Rows("SELECT cause FROM kinespan_dead_letters"))
		})
	}
}

// The wait counted from the child's arrival is long over, and the children would fill the memory.
func TestUnderBacklogAChildRowWaitsForTheShardsThatAreBehind(t *testing.T) {
	o := newFamily(t, interleaved)
	putOld := func(n int, format string, args ...any) {
		_, err := o.Stream.PutAt(shard(n), "k", fmt.Appendf(nil, format, args...), time.Now().Add(-time.Hour))
		require.NoError(t, err)
	}
	for line := range 3000 {
		putOld(0, `{"id":1,"line":%d}`, line)
	}
	putOld(1, `{"id":1}`)
	hold := make(chan struct{})
	o.Kinesis.Inject(fakekinesis.GetRecords, shard(1), fakekinesis.Always, fakekinesis.Fault{Hold: hold})
	run := o.Start("PIPELINE_MAX_BUFFER_BYTES=1MiB", "SPANNER_MISSING_PARENT_WAIT=10m")
	rig.Until(t, "the child is refused alone", func() bool { n, _ := run.Metric("kinespan_commits_total", "refused"); return n > 12 })
	close(hold)
	o.DB.WaitForCount("Lines", 3000)
	assert.Zero(t, o.DB.Count("kinespan_dead_letters"))
}

// Every parent arrives before its child, but sorting puts each shard's child before the parent that the other needs.
func TestSortingMakesNoShardsWaitForEachOther(t *testing.T) {
	o := newFamily(t, interleaved)
	for shard := range 2 {
		o.PutOn(shard, `{"id":%d}`, 100+shard) // the first batch, which is never sorted
	}
	o.PutOn(0, `{"id":9}`)
	o.PutOn(1, `{"id":9,"line":1}`)
	o.PutOn(1, `{"id":20}`)
	o.PutOn(1, `{"id":1}`)
	o.PutOn(0, `{"id":1,"line":1}`)
	o.Start("SPANNER_MAX_NUMBER_ROWS=1", "SPANNER_GROUPING_FACTOR=2", "SPANNER_MISSING_PARENT_WAIT=1h")
	o.DB.WaitForCount("Lines", 2)
}
