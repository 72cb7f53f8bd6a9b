package writer

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"
	"pgregory.net/rapid"

	"github.com/kinespan/kinespan/internal/record"
	"github.com/kinespan/kinespan/internal/schema"
	"github.com/kinespan/kinespan/mapping"
	"github.com/kinespan/kinespan/settings"
)

// laneOf maps records under routes, for the table Sorted and for Bound, in which order matters.
func laneOf(t require.TestingT, routes string, data ...string) (w window, waiting queue) {
	table := func(name string) *schema.Table {
		t := &schema.Table{Name: name}
		for _, column := range []string{"Id", "A", "B", "C"} {
			t.Columns = append(t.Columns, &schema.Column{Name: column, Type: schema.ParseType("STRING(MAX)"), Nullable: true})
		}
		t.Key = []schema.KeyPart{{Column: t.Columns[0]}}
		return t
	}
	bound := table("Bound")
	bound.Indexes = []schema.Index{{Name: "ByA", Unique: true, Columns: bound.Columns[1:2]}}
	plan, err := mapping.Compile(mapping.Options{Record: settings.Record{Mapping: routes}}, schema.New(schema.GoogleSQL, table("Sorted"), bound))
	require.NoError(t, err)
	records := make([]record.Record, len(data))
	for i := range data {
		records[i] = record.Record{Sequence: []byte("1"), Data: []byte(data[i])}
	}
	mapper := mapping.NewMapper()
	for page := range slices.Chunk(records, 7) {
		require.NoError(t, mapper.Map(plan, "shard", page, func(batch *mapping.Batch) error {
			w.chunks = append(w.chunks, chunk{Batch: batch, first: w.end, end: w.end + int64(batch.Len())})
			w.end += int64(batch.Len())
			for e := range batch.Events() {
				require.Nil(t, e.Err())
				waiting.loads = append(waiting.loads, weigh(e))
			}
			return nil
		}))
	}
	return w, waiting
}

func drawLane(t *rapid.T) (window, queue) {
	data := make([]string, rapid.IntRange(1, 80).Draw(t, "events"))
	prefix := rapid.StringMatching(`[a-z]{0,12}`).Draw(t, "prefix")
	for i := range data {
		id := prefix + rapid.StringMatching(`(a|\\u0000){0,11}`).Draw(t, "key")
		switch kind := rapid.IntRange(0, 40).Draw(t, "kind"); kind {
		case 40: // which has no rows
		case 39:
			data[i] = `{"id":"` + id + `","c":"bound"}`
		default:
			data[i] = `{"id":"` + id + `"` + [...]string{``, `,"a":""`, `,"a":"","b":"` + strings.Repeat("b", kind) + `"`}[kind%3] + `}`
		}
	}
	w, waiting := laneOf(t, `[{table: Bound, when: has(data.c)}, {table: Sorted, when: "!has(data.c)"}]`, data...)
	waiting.drop(rapid.IntRange(0, len(data)-1).Draw(t, "taken"))
	return w, waiting
}

func drawLimits(t *rapid.T) load {
	return load{bytes: rapid.Int32Range(1, 200).Draw(t, "bytes"), cells: rapid.Int32Range(1, 40).Draw(t, "cells"), rows: rapid.Int32Range(1, 9).Draw(t, "rows")}
}

func TestABatchIsAsLargeAsTheLimitsAllow(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w, waiting := drawLane(t)
		limits := drawLimits(t)
		n, full := firstBatch(waiting.loads, limits)
		g := firstGroup(w, waiting, limits, 1)
		batch := g.nextBatch(g.members, limits)
		require.Len(t, batch, n)
		sum := (&part{entries: batch}).load()
		require.Positive(t, n)
		require.True(t, n == 1 || sum.bytes <= limits.bytes && sum.cells <= limits.cells && sum.rows <= limits.rows)
		if n < len(waiting.loads) {
			require.True(t, full)
			require.True(t, sum.plus(waiting.loads[n]).exceeds(limits))
		}
	})
}

func TestBookkeepingStaysWithinSpannersLimit(t *testing.T) {
	_, one := laneOf(t, `[{table: Sorted, version: data.a}]`, `{"id":"1","a":1}`)
	n, _ := firstBatch(slices.Repeat(one.loads, 40000), load{bytes: 1 << 20, cells: 80000, rows: 80000})
	require.Equal(t, (80000-checkpointCells)/(2+versionCells), n)
}

func TestAGroupIsAPrefixOfTheStreamSortedStably(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w, waiting := drawLane(t)
		limits := drawLimits(t)
		factor := rapid.IntRange(1, 30).Draw(t, "factor")
		g := firstGroup(w, waiting, limits, factor)
		var got []mapping.Event
		for len(got) < len(g.members) {
			for _, e := range g.nextBatch(g.members[len(got):], limits) {
				require.Same(t, w.event(e.number).Header, e.Header)
				got = append(got, e.Event)
			}
		}
		want := slices.Collect(w.events(waiting.first, len(got)))
		if batch, _ := firstBatch(waiting.loads, limits); len(got) > batch {
			require.False(t, slices.ContainsFunc(got, func(e mapping.Event) bool { return e.HasRows() && e.SortKey() == nil }))
			require.Greater(t, factor, 1)
			slices.SortStableFunc(want, func(a, b mapping.Event) int { return bytes.Compare(a.SortKey(), b.SortKey()) })
		}
		require.True(t, slices.Equal(want, got))
	})
}

// The hot path relies on protobuf writing unknown fields as they are.
func TestPreEncodedRowsAreTheBytesThatProtobufWouldSend(t *testing.T) {
	row := func(values ...any) *structpb.ListValue {
		list, err := structpb.NewList(values)
		require.NoError(t, err)
		return list
	}
	encode := func(m proto.Message) []byte {
		wire, err := proto.Marshal(m)
		require.NoError(t, err)
		return wire
	}
	var out mutations
	w, _ := laneOf(t, `[{table: Sorted, mode: insert, when: has(data.a)}, {table: Sorted, mode: delete, when: "!has(data.a)"}]`,
		`{"id":"1","a":"x"}`, `{"id":"2","a":null}`, `{"id":"1"}`, `{"id":"1","a":"y"}`)
	for e := range w.events(0, 4) {
		_, err := out.addRows(e, nil)
		require.NoError(t, err)
	}
	first, second, key, again := row("1", "x"), row("2", nil), row("1"), row("1", "y")

	insert := func(rows ...*structpb.ListValue) *spannerpb.Mutation {
		return &spannerpb.Mutation{Operation: &spannerpb.Mutation_Insert{Insert: &spannerpb.Mutation_Write{Table: "Sorted", Columns: []string{"Id", "A"}, Values: rows}}}
	}
	remove := &spannerpb.Mutation{Operation: &spannerpb.Mutation_Delete_{Delete: &spannerpb.Mutation_Delete{
		Table: "Sorted", KeySet: &spannerpb.KeySet{Keys: []*structpb.ListValue{key}},
	}}}
	require.Equal(t,
		encode(&spannerpb.CommitRequest{Mutations: []*spannerpb.Mutation{insert(first, second), remove, insert(again)}}),
		encode(&spannerpb.CommitRequest{Mutations: out.protos()}))
}
