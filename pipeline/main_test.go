package pipeline_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kinespan/kinespan/internal/fakekinesis"
	"github.com/kinespan/kinespan/internal/kpl"
	"github.com/kinespan/kinespan/internal/rig"
	"github.com/kinespan/kinespan/internal/spannerproxy"
)

func TestMain(m *testing.M) { rig.Main(m) }

const ordersDDL = "CREATE TABLE Orders (Id INT64 NOT NULL, Qty INT64, Note STRING(20)) PRIMARY KEY (Id)"

var longNotes = []string{strings.Replace(ordersDDL, "STRING(20)", "STRING(MAX)", 1)}

// orders is a rig that writes to Orders. It inserts, so that an event applied twice stops the pipeline.
type orders struct {
	*rig.Rig
	t    *testing.T
	next int // the id of the next order
}

func newOrders(t *testing.T, opts rig.Options) *orders {
	t.Parallel()
	if opts.DDL == nil {
		opts.DDL = []string{ordersDDL}
	}
	opts.Env = append([]string{"SPANNER_TABLE=Orders", "SPANNER_WRITE_MODE=insert"}, opts.Env...)
	return &orders{Rig: rig.New(t, opts), t: t}
}

// upserts are the options of a rig whose events may touch a row again.
func upserts(shards int) rig.Options {
	return rig.Options{Shards: shards, Env: []string{"SPANNER_WRITE_MODE=insert_or_update"}}
}

func (o *orders) order() []byte {
	o.next++
	return fmt.Appendf(nil, `{"id":%d}`, scatter(o.next))
}

// scatter gives distinct ids whose order is not the stream's.
func scatter(n int) int { return n * 618033 % 1000003 }

// put puts n new orders, spread over the open shards.
func (o *orders) put(n int) {
	for range n {
		o.Stream.Put(strconv.Itoa(o.next), o.order())
	}
}

// putAggregate puts one record that holds n new orders, with keys of any shard.
func (o *orders) putAggregate(n int) {
	var aggregate kpl.Aggregator
	for range n {
		aggregate.Add(kpl.Record{PartitionKey: strconv.Itoa(o.next), Data: o.order()})
	}
	o.Stream.Put("a", slices.Clone(aggregate.Bytes()))
}

// allArrive waits until every order that was put is in the table.
func (o *orders) allArrive() {
	o.t.Helper()
	o.DB.WaitForCount("Orders", o.next)
}

// drain catches up, and checks that every order that was put is in the table.
func (o *orders) drain(env ...string) {
	o.t.Helper()
	require.NoError(o.t, o.Drain(env...))
	require.Equal(o.t, o.next, o.DB.Count("Orders"))
}

func writesOrders(c spannerproxy.Call) bool { return c.Writes("Orders") }

// holdCommits makes commits of orders wait until the result is called.
func (o *orders) holdCommits() (release func()) {
	hold := make(chan struct{})
	o.DB.Proxy.Intercept(func(c spannerproxy.Call) *spannerproxy.Fault {
		if !writesOrders(c) {
			return nil
		}
		return &spannerproxy.Fault{Hold: hold}
	})
	return sync.OnceFunc(func() { close(hold) })
}

// afterCommits lets n commits of orders through and gives the later ones a fault, until the result is called.
func (o *orders) afterCommits(n int, fault spannerproxy.Fault) (remove func()) {
	passing := o.DB.Proxy.Intercept(spannerproxy.First(n, writesOrders, spannerproxy.Fault{}))
	failing := o.DB.Proxy.Intercept(spannerproxy.First(1<<30, writesOrders, fault))
	return func() { passing(); failing() }
}

// crashAfter runs the pipeline for n commits of orders, and ends it without its cleaning up the next.
func (o *orders) crashAfter(n int, env ...string) {
	o.t.Helper()
	defer o.afterCommits(n, spannerproxy.Fault{Err: errDenied})()
	require.ErrorContains(o.t, o.Start(env...).Wait(), "PermissionDenied")
}

// audit records the commits that write orders.
type audit struct {
	mu      sync.Mutex
	commits []spannerproxy.Commit
}

func (o *orders) audit() *audit {
	a := new(audit)
	o.DB.Proxy.OnCommit(func(c spannerproxy.Commit) {
		a.mu.Lock()
		defer a.mu.Unlock()
		if c.Writes("Orders") {
			a.commits = append(a.commits, c)
		}
	})
	return a
}

func (a *audit) all() []spannerproxy.Commit {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.commits)
}

// column returns the values written to an INT64 column of Orders, commit by commit.
func (a *audit) column(name string) (commits [][]int) {
	for _, c := range a.all() {
		var values []int
		for _, m := range c.Mutations {
			if write := spannerproxy.WriteOf(m); write.GetTable() == "Orders" {
				for _, row := range write.Values {
					value, _ := strconv.Atoi(row.Values[slices.Index(write.Columns, name)].GetStringValue())
					values = append(values, value)
				}
			}
		}
		commits = append(commits, values)
	}
	return commits
}

func (a *audit) sizes() (rows []int) {
	for _, commit := range a.column("Id") {
		rows = append(rows, len(commit))
	}
	return rows
}

func shard(n int) string { return fakekinesis.ShardID(n) }

func upTo(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i + 1
	}
	return all
}
