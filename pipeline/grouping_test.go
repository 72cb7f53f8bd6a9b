package pipeline_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kinespan/kinespan/internal/rig"
	"github.com/kinespan/kinespan/pipeline"
)

const tens = "SPANNER_MAX_NUMBER_ROWS=10"

func TestABacklogIsCommittedInKeyOrder(t *testing.T) {
	inStreamOrder := func(from, to int) (ids []int) {
		for n := from; n <= to; n++ {
			ids = append(ids, scatter(n))
		}
		return ids
	}
	sorted := func(from, to int) []int { return slices.Sorted(slices.Values(inStreamOrder(from, to))) }
	for name, c := range map[string]struct {
		env  string
		ddl  []string
		want []int
	}{
		"by default":              {"SPANNER_GROUPING_FACTOR=", nil, slices.Concat(inStreamOrder(1, 10), sorted(11, 400), inStreamOrder(401, 403))},
		"up to the factor":        {"SPANNER_GROUPING_FACTOR=30", nil, slices.Concat(inStreamOrder(1, 10), sorted(11, 310), sorted(311, 400), inStreamOrder(401, 403))},
		"not at a factor of 1":    {"SPANNER_GROUPING_FACTOR=1", nil, inStreamOrder(1, 403)},
		"not with a unique index": {"SPANNER_GROUPING_FACTOR=", []string{ordersDDL, "CREATE UNIQUE NULL_FILTERED INDEX ByNote ON Orders (Note)"}, inStreamOrder(1, 403)},
	} {
		t.Run(name, func(t *testing.T) {
			o := newOrders(t, rig.Options{DDL: c.ddl})
			audit := o.audit()
			o.put(403)
			o.drain(tens, c.env)
			assert.Equal(t, c.want, slices.Concat(audit.column("Id")...))
		})
	}
}

func TestEventsOfOneRowKeepTheirOrderInAGroup(t *testing.T) {
	o := newOrders(t, upserts(1))
	audit := o.audit()
	for _, n := range upTo(300) {
		o.Put("k", `{"id":%d,"qty":%d}`, n*5%7, n)
	}
	o.crashAfter(11, tens)
	require.NoError(t, o.Drain("SPANNER_MAX_NUMBER_ROWS=13"))

	ids, quantities, last := slices.Concat(audit.column("Id")...), slices.Concat(audit.column("Qty")...), map[int]int{}
	require.ElementsMatch(t, upTo(300), quantities)
	require.False(t, slices.IsSorted(quantities), "nothing was grouped")
	for i, id := range ids {
		require.Greater(t, quantities[i], last[id])
		last[id] = quantities[i]
	}
}

func TestResumeInsideAnAggregate(t *testing.T) {
	o := newOrders(t, rig.Options{Env: []string{"SPANNER_MAX_NUMBER_ROWS=30", "SPANNER_GROUPING_FACTOR=1"}})
	o.put(5)
	o.putAggregate(100)
	o.put(5)
	o.crashAfter(2)
	require.Equal(t, [][]any{{"60", "55"}}, o.DB.Rows("SELECT events, event_index FROM kinespan_shards"))
	require.ErrorContains(t, o.Drain("RECORD_FORMAT=cloudwatch"), "would number them differently")
	o.drain()
}

func TestMembersOfAnAggregateThatBelongElsewhereAreWrittenAndCounted(t *testing.T) {
	o := newOrders(t, rig.Options{Shards: 4})
	o.putAggregate(100)
	run := o.Start()
	o.allArrive()
	misrouted, _ := run.Metric("kinespan_records_misrouted_total")
	assert.InDelta(t, 75, misrouted, 20)
}

func TestAnOpenGroupBindsTheKeysUntilItIsClosed(t *testing.T) {
	o := newOrders(t, rig.Options{Env: []string{tens}})
	otherKeys := "RECORD_MAPPING=[{table: Orders, columns: {Id: data.other}}]"
	o.put(300)
	o.crashAfter(5)
	require.Equal(t, 1, o.DB.Count("kinespan_shards WHERE applied IS NOT NULL"))
	require.ErrorContains(t, o.Drain(otherKeys), "stop with SIGTERM")
	o.drain()
	o.drain(otherKeys)
}

func TestACleanStopClosesTheGroup(t *testing.T) {
	o := newOrders(t, rig.Options{})
	o.putAggregate(300)
	o.DB.Proxy.SetLatency(10 * time.Millisecond)
	run := o.Start(tens)
	rig.Until(t, "a group is open", func() bool { return o.DB.Count("Orders") > 10 })
	run.Stop()
	assert.Equal(t, [][]any{{"300", "0", nil, nil}}, o.DB.Rows("SELECT events, event_index, applied, owner FROM kinespan_shards"))
}

// If the applied set were read against a stream whose start has moved, it would skip the wrong events.
func TestProgressBeyondAnExpiredRecordIsNotTrusted(t *testing.T) {
	o := newOrders(t, upserts(1))
	for n := range 100 {
		_, err := o.Stream.PutAt("", "k", o.order(), time.Now().Add(time.Duration(n-100)*time.Minute))
		require.NoError(t, err)
	}
	o.crashAfter(4, tens)
	o.Stream.Trim(time.Now().Add(-80*time.Minute - 30*time.Second))

	var loss *pipeline.DataLossError
	require.ErrorAs(t, o.Drain(), &loss)
	require.NoError(t, o.Drain("KINESIS_ON_DATA_LOSS=continue"))
	for n := 21; n <= 100; n++ {
		require.Equal(t, 1, o.DB.Count(fmt.Sprint("Orders WHERE Id = ", scatter(n))), "order %d", n)
	}
}
