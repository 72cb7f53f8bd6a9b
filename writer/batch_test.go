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

// entriesOf maps records under routes, for the table Sorted and for Bound, in which order matters.
func entriesOf(t require.TestingT, routes string, data ...string) (entries []entry) {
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
	require.NoError(t, mapping.NewMapper().Map(plan, "shard", records, func(batch *mapping.Batch) error {
		for e := range batch.Events() {
			require.Nil(t, e.Err())
			entries = append(entries, newEntry(e, int64(len(entries))))
		}
		return nil
	}))
	return entries
}

func drawEntries(t *rapid.T) []entry {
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
	return entriesOf(t, `[{table: Bound, when: has(data.c)}, {table: Sorted, when: "!has(data.c)"}]`, data...)
}

func drawLimits(t *rapid.T) load {
	return load{bytes: rapid.Int32Range(1, 200).Draw(t, "bytes"), cells: rapid.Int32Range(1, 40).Draw(t, "cells"), rows: rapid.Int32Range(1, 9).Draw(t, "rows")}
}

func TestABatchIsAsLargeAsTheLimitsAllow(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		entries, limits := drawEntries(t), drawLimits(t)
		n, full := firstBatch(entries, limits)
		sum := (&part{entries: entries[:n]}).load()
		require.Positive(t, n)
		require.True(t, n == 1 || sum.bytes <= limits.bytes && sum.cells <= limits.cells && sum.rows <= limits.rows)
		if n < len(entries) {
			require.True(t, full)
			require.True(t, sum.plus(entries[n].load).exceeds(limits))
		}
	})
}

func TestBookkeepingStaysWithinSpannersLimit(t *testing.T) {
	one := entriesOf(t, `[{table: Sorted, version: data.a}]`, `{"id":"1","a":1}`)
	n, _ := firstBatch(slices.Repeat(one, 40000), load{bytes: 1 << 20, cells: 80000, rows: 80000})
	require.Equal(t, (80000-checkpointCells)/(2+versionCells), n)
}

func TestAGroupIsAPrefixOfTheStreamSortedStably(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		entries, limits, factor := drawEntries(t), drawLimits(t), rapid.IntRange(1, 30).Draw(t, "factor")
		group := firstGroup(entries, limits, factor).entries
		want := slices.Clone(entries[:len(group)])
		if batch, _ := firstBatch(entries, limits); len(group) > batch {
			require.False(t, slices.ContainsFunc(group, bindsOrder))
			require.Greater(t, factor, 1)
			slices.SortStableFunc(want, func(a, b entry) int { return bytes.Compare(a.SortKey(), b.SortKey()) })
		}
		require.Equal(t, want, group)
	})
}

// The hot path relies on protobuf writing unknown fields as they are.
func TestPreEncodedRowsAreTheBytesThatProtobufWouldSend(t *testing.T) {
	table := &schema.Table{Name: "T"}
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
	add := func(mode settings.WriteMode, values *structpb.ListValue, columns ...string) *structpb.ListValue {
		out.add(&mapping.Row{Shape: &mapping.Shape{Table: table, Mode: mode, Columns: columns}, Values: encode(values)})
		return values
	}
	first, second := add(settings.Insert, row("1", 1.5), "Id", "X"), add(settings.Insert, row("2", nil), "Id", "X")
	key, again := add(settings.Delete, row("1"), "Id"), add(settings.Insert, row("1", true), "Id", "X")

	insert := func(rows ...*structpb.ListValue) *spannerpb.Mutation {
		return &spannerpb.Mutation{Operation: &spannerpb.Mutation_Insert{Insert: &spannerpb.Mutation_Write{Table: "T", Columns: []string{"Id", "X"}, Values: rows}}}
	}
	remove := &spannerpb.Mutation{Operation: &spannerpb.Mutation_Delete_{Delete: &spannerpb.Mutation_Delete{
		Table: "T", KeySet: &spannerpb.KeySet{Keys: []*structpb.ListValue{key}},
	}}}
	require.Equal(t,
		encode(&spannerpb.CommitRequest{Mutations: []*spannerpb.Mutation{insert(first, second), remove, insert(again)}}),
		encode(&spannerpb.CommitRequest{Mutations: out.protos()}))
}
