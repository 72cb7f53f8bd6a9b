package mapping_test

import (
	"errors"
	"math"
	"math/big"
	"testing"
	"time"

	"cloud.google.com/go/civil"
	"cloud.google.com/go/spanner"
	"github.com/stretchr/testify/assert"

	"github.com/kinespan/kinespan/mapping"
	"github.com/kinespan/kinespan/settings"
)

func returning(mutations ...mapping.Mutation) mapping.Options {
	return mapping.Options{Table: "T", Func: func(mapping.Input) ([]mapping.Mutation, error) { return mutations, nil }}
}

func TestFuncValues(t *testing.T) {
	type color string
	for _, c := range []struct {
		columnType string
		value      any
		want       string
	}{
		{"INT64", int64(math.MaxInt64), `"9223372036854775807"`},
		{"INT64", uint8(7), `"7"`},
		{"INT64", (*int)(nil), `null`},
		{"INT64", spanner.NullInt64{Int64: 145688415796432521, Valid: true}, `"145688415796432521"`},
		{"STRING(MAX)", spanner.NullString{}, `null`},
		{"STRING(MAX)", color("red"), `"red"`},
		{"NUMERIC", big.NewRat(1999, 100), `"19.99"`},
		{"NUMERIC", 0.1, `"0.1"`},
		{"FLOAT32", float32(0.5), `0.5`},
		{"ARRAY<FLOAT64>", []float64{math.NaN(), math.Inf(1)}, `["NaN","Infinity"]`},
		{"BYTES(MAX)", []byte{0xff}, `"/w=="`},
		{"BOOL", true, `true`},
		{"DATE", civil.Date{Year: 2024, Month: 5, Day: 1}, `"2024-05-01"`},
		{"TIMESTAMP", arrival.In(time.FixedZone("", 3600)), `"2024-05-01T10:00:00.123Z"`},
		{"TIMESTAMP commit", spanner.CommitTimestamp, `"spanner.commit_timestamp()"`},
		{"TIMESTAMP commit", time.Unix(0, 0), `"1970-01-01T00:00:00Z"`},
		{"JSON", map[string]any{"a": []any{1, struct{ B bool }{}}}, `"{\"a\":[1,{\"B\":false}]}"`},
	} {
		plan := compile(t, returning(mapping.Mutation{Values: map[string]any{"id": 1, "v": c.value}}), database(table("T", "Id INT64 key, V "+c.columnType)))
		expect(t, plan, `{}`, `upsert T Id="1" V=`+c.want)
	}
}

func TestFunc(t *testing.T) {
	s := database(table("T", "Id INT64 key, V NUMERIC"), table("U", "Id INT64 key"))
	id := map[string]any{"Id": 1}
	run := func(options mapping.Options, want ...string) {
		t.Helper()
		expect(t, compile(t, options, s), `{}`, want...)
	}
	run(returning(), "skip route")
	run(returning(mapping.Mutation{Values: id}, mapping.Mutation{Table: "u", Mode: settings.Delete, Values: id}), `upsert T Id="1"`, `delete U Id="1"`)
	run(returning(mapping.Mutation{Values: id}, mapping.Mutation{Table: "Nope"}), "unknown_table...")
	run(returning(mapping.Mutation{Mode: "upsort"}), "expression: the function gave a wrong mode...")
	run(returning(mapping.Mutation{Values: map[string]any{"Id": 1, "X": 1}}), "unknown_field...")
	run(returning(mapping.Mutation{Values: map[string]any{"Id": 1, "V": big.NewRat(1, 3)}}), `bad_value: field "V" does not fit column T.V (NUMERIC)...`)
	run(returning(mapping.Mutation{Values: map[string]any{"Id": "\xff"}}), `bad_value: the function gave a wrong value for T: "Id": it is not valid UTF-8`)
	run(mapping.Options{Func: func(mapping.Input) ([]mapping.Mutation, error) { return nil, errors.New("no") }}, "expression: the function failed: no")
	run(mapping.Options{Func: func(mapping.Input) ([]mapping.Mutation, error) { panic("oops") }}, "expression: the function failed: panic: oops")

	assert.Equal(t,
		versionOf(t, compile(t, routes("{table: T, version: [data.a, data.b], columns: {Id: '1'}}"), s), `{"a":"2024-05-01T10:00:00.123Z","b":7}`),
		versionOf(t, compile(t, returning(mapping.Mutation{Values: id, Version: []any{arrival, 7}}), s), `{}`))
}

func TestFuncInput(t *testing.T) {
	var got mapping.Input
	options := mapping.Options{Func: func(input mapping.Input) ([]mapping.Mutation, error) {
		got = input
		return []mapping.Mutation{{Values: map[string]any{"id": 1}}}, nil
	}}
	options.Format = settings.Debezium
	plan := compile(t, options, items(""))
	assert.NotNil(t, versionOf(t, plan, debezium("u", "null", `{"id":1,"name":"__debezium_unavailable_value"}`, `"lsn":1,"db":"shop"`)))
	assert.Equal(t, mapping.Input{
		Data: []byte(`{"id":1}`), ShardID: "shard-1", SequenceNumber: "100", PartitionKey: "key", ArrivalTime: arrival,
		Table: "items", Schema: "shop", Op: "update", Unavailable: []string{"name"},
	}, got)
	expect(t, plan, debezium("d", `{"id":1}`, "null", `"lsn":1`), `delete Items Id="1"`)

	options.Format, options.Table = settings.Raw, "Items"
	expect(t, compile(t, options, items("")), "\xff", `upsert Items Id="1"`)
	assert.Equal(t, []byte{0xff}, got.Data)
}
