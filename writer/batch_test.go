package writer

import (
	"bytes"
	"slices"
	"testing"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"
	"pgregory.net/rapid"

	"github.com/kinespan/kinespan/internal/schema"
	"github.com/kinespan/kinespan/mapping"
	"github.com/kinespan/kinespan/settings"
)

func drawEntries(t *rapid.T) []entry {
	entries := make([]entry, rapid.IntRange(1, 80).Draw(t, "events"))
	prefix := rapid.SliceOfN(rapid.Byte(), 1, 12).Draw(t, "prefix")
	for i := range entries {
		e := new(mapping.Event)
		kind := rapid.IntRange(0, 40).Draw(t, "kind")
		if kind != 40 { // which has no rows
			e.Rows = []mapping.Row{{Shape: &mapping.Shape{Cells: 1 + kind%7}, Values: make([]byte, kind)}}
		}
		if kind < 39 { // which binds the order
			e.SortKey = slices.Concat(prefix, rapid.SliceOfN(rapid.ByteRange(0, 1), 0, 11).Draw(t, "key"))
		}
		entries[i] = newEntry(e, int64(i))
	}
	return entries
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
	e := &mapping.Event{Rows: []mapping.Row{{Shape: &mapping.Shape{Cells: 2}, Key: []byte{1}, Version: []byte{1}}}}
	n, _ := firstBatch(slices.Repeat([]entry{newEntry(e, 0)}, 40000), load{bytes: 1 << 20, cells: 80000, rows: 80000})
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
			slices.SortStableFunc(want, func(a, b entry) int { return bytes.Compare(a.SortKey, b.SortKey) })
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
