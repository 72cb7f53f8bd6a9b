package mapping_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/spanner"
	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/structpb"
	"pgregory.net/rapid"

	"github.com/kinespan/kinespan/internal/schema"
	"github.com/kinespan/kinespan/internal/spannertest"
	"github.com/kinespan/kinespan/mapping"
	"github.com/kinespan/kinespan/settings"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // unless the command line says otherwise
	_ = flag.Set("rapid.nofailfile", "true")
	spannertest.Main(m)
}

func load(t testing.TB, db *spannertest.DB) *schema.Schema {
	s, err := schema.Load(t.Context(), db.Check)
	require.NoError(t, err)
	return s
}

// write commits events as the writer does: in order, and passing over a row that is older than the last.
func write(t require.TestingT, db *spannertest.DB, events []mapping.Event) {
	var mutations []*spanner.Mutation
	versions := map[string][]byte{}
	for _, e := range events {
		require.Nil(t, e.Err(), "%s", e.Payload())
		for _, row := range e.Rows(nil) {
			if id := row.Shape.Table.Name + string(row.Key); row.Version != nil {
				if bytes.Compare(row.Version, versions[id]) < 0 {
					continue
				}
				versions[id] = row.Version
			}
			values, err := row.Decode()
			require.NoError(t, err)
			rows := []*structpb.ListValue{values}
			proto := &spannerpb.Mutation{Operation: &spannerpb.Mutation_InsertOrUpdate{
				InsertOrUpdate: &spannerpb.Mutation_Write{Table: row.Shape.Table.Name, Columns: row.Shape.Columns(nil), Values: rows},
			}}
			if row.Shape.Mode == settings.Delete {
				proto.Operation = &spannerpb.Mutation_Delete_{Delete: &spannerpb.Mutation_Delete{Table: row.Shape.Table.Name, KeySet: &spannerpb.KeySet{Keys: rows}}}
			}
			mutation, err := spanner.WrapMutation(proto)
			require.NoError(t, err)
			mutations = append(mutations, mutation)
		}
	}
	_, err := db.Check.Apply(context.Background(), mutations)
	require.NoError(t, err)
}

func empty(t require.TestingT, db *spannertest.DB, table string) {
	_, err := db.Check.Apply(context.Background(), []*spanner.Mutation{spanner.Delete(table, spanner.AllKeys())})
	require.NoError(t, err)
}

// sample is a value as a producer may spell it, and as Spanner gives it back.
type sample struct {
	json string
	wire any
}

func marshal(v any) string {
	text, _ := json.Marshal(v)
	return string(text)
}

func floatSample(f float64, bits int) sample {
	if math.IsInf(f, 0) || math.IsNaN(f) {
		name := map[string]string{"NaN": "NaN", "+Inf": "Infinity", "-Inf": "-Infinity"}[fmt.Sprint(f)]
		return sample{marshal(name), name}
	}
	return sample{strconv.FormatFloat(f, 'g', -1, bits), f}
}

var instants = rapid.Custom(func(t *rapid.T) time.Time {
	return time.Unix(rapid.Int64Range(-62135596800+86400, 253402300799-86400).Draw(t, "second"), rapid.Int64Range(0, 999_999_999).Draw(t, "nano")).UTC()
})

var columnTypes = []struct {
	names  [2]string // by dialect
	keyIn  [2]bool
	sample *rapid.Generator[sample]
}{
	{[2]string{"BOOL", "boolean"}, [2]bool{true, true}, rapid.Map(rapid.Bool(), func(b bool) sample { return sample{marshal(b), b} })},
	{[2]string{"INT64", "bigint"}, [2]bool{true, true}, rapid.Custom(func(t *rapid.T) sample {
		n := rapid.Int64().Draw(t, "n")
		return sample{fmt.Sprintf(rapid.SampledFrom([]string{`%d`, `"%d"`, `%d.00`, `%de0`, `"%d0e-1"`}).Draw(t, "form"), n), fmt.Sprint(n)}
	})},
	{[2]string{"FLOAT64", "float8"}, [2]bool{true, true}, rapid.Map(
		rapid.OneOf(rapid.Float64(), rapid.SampledFrom([]float64{math.NaN(), math.Inf(1), math.Inf(-1), 0})),
		func(f float64) sample { return floatSample(f, 64) })},
	{[2]string{"FLOAT32", "float4"}, [2]bool{}, rapid.Map(rapid.Float32(), func(f float32) sample { return floatSample(float64(f), 32) })},
	{[2]string{"NUMERIC", "numeric"}, [2]bool{true}, rapid.Map(rapid.StringMatching(`-?(0|[1-9][0-9]{0,28})(\.[0-9]{0,8}[1-9])?`), func(text string) sample {
		r, _ := new(big.Rat).SetString(text)
		places, _ := r.FloatPrec()
		return sample{text, r.FloatString(places)}
	})},
	{[2]string{"STRING(MAX)", "text"}, [2]bool{true, true}, rapid.Map(
		rapid.OneOf(rapid.StringN(0, 200, -1), rapid.StringOfN(rapid.SampledFrom([]rune{0, 1, 'a'}), 0, 3, -1)),
		func(s string) sample { return sample{marshal(s), s} })},
	{[2]string{"BYTES(MAX)", "bytea"}, [2]bool{true, true}, rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]byte{0, 1, 0x7f, 0xfb, 0xff}), 0, 4), func(b []byte) sample {
		return sample{marshal(base64.RawURLEncoding.EncodeToString(b)), base64.StdEncoding.EncodeToString(b)}
	})},
	{[2]string{"DATE", "date"}, [2]bool{true, true}, rapid.Map(instants, func(at time.Time) sample {
		return sample{marshal(at.Format(time.DateOnly)), at.Format(time.DateOnly)}
	})},
	{[2]string{"TIMESTAMP", "timestamptz"}, [2]bool{true, true}, rapid.Custom(func(t *rapid.T) sample {
		at, zone := instants.Draw(t, "at"), time.FixedZone("", 900*rapid.IntRange(-48, 56).Draw(t, "zone"))
		layout := rapid.SampledFrom([]string{time.RFC3339Nano, "2006-01-02 15:04:05.000000000 -0700", "20060102T150405.999999999Z0700"}).Draw(t, "layout")
		return sample{marshal(at.In(zone).Format(layout)), at.Format(time.RFC3339Nano)}
	})},
	{[2]string{"JSON", "jsonb"}, [2]bool{}, rapid.Map(rapid.Uint64(), func(n uint64) sample { return sample{fmt.Sprintf("[ %d ]", n), fmt.Sprintf("[%d]", n)} })},
}

func inBothDialects(t *testing.T, test func(t *testing.T, dialect schema.Dialect, create func(ddl ...string) *spannertest.DB)) {
	for dialect, create := range []func(testing.TB, ...string) *spannertest.DB{spannertest.New, spannertest.NewPostgres} {
		t.Run(schema.Dialect(dialect).String(), func(t *testing.T) {
			test(t, schema.Dialect(dialect), func(ddl ...string) *spannertest.DB { return create(t, ddl...) })
		})
	}
}

func createTable(dialect schema.Dialect, name, columns, key string) string {
	return fmt.Sprintf([]string{"CREATE TABLE %s (%s) PRIMARY KEY (%s)", "CREATE TABLE %s (%s, PRIMARY KEY (%s))"}[dialect], name, columns, key)
}

func TestValuesReadBackExactly(t *testing.T) {
	inBothDialects(t, func(t *testing.T, dialect schema.Dialect, create func(...string) *spannertest.DB) {
		columns := []string{"id " + columnTypes[1].names[dialect]}
		for i, c := range columnTypes {
			columns = append(columns, fmt.Sprintf([]string{"s%d %s, a%[1]d ARRAY<%s>", "s%d %s, a%[1]d %s[]"}[dialect], i, c.names[dialect]))
		}
		db := create(createTable(dialect, "t", strings.Join(columns, ", "), "id"))
		plan := compile(t, into("t"), load(t, db))
		rapid.Check(t, func(t *rapid.T) {
			data, want := `{"id":1`, []any{"1"}
			for i, c := range columnTypes {
				v := rapid.OneOf(c.sample, c.sample, c.sample, rapid.Just(sample{json: "null"})).Draw(t, c.names[0])
				data += fmt.Sprintf(`,"s%d":%s,"a%[1]d":[%s,null]`, i, v.json)
				want = append(want, v.wire, []any{v.wire, nil})
			}
			write(t, db, events(t, plan, data+"}"))
			row, err := db.Check.Single().ReadRow(context.Background(), "t", spanner.Key{1}, names(plan.Tables()[0]))
			require.NoError(t, err)
			for i := range want {
				assert.Equal(t, want[i], row.ColumnValue(i).AsInterface(), row.ColumnName(i))
			}
		})
	})
}

func TestSpannerTakesEveryCellThatASpellingGives(t *testing.T) {
	inBothDialects(t, func(t *testing.T, dialect schema.Dialect, create func(...string) *spannertest.DB) {
		var ddl, mappings, data []string
		for i, group := range spellings {
			if dialectOf(group.columnType) != dialect || group.columnType == "UUID" { // which the emulator lacks
				continue
			}
			ddl = append(ddl, createTable(dialect, fmt.Sprint("t", i), "id "+columnTypes[1].names[dialect]+", v "+group.columnType, "id"))
			mappings = append(mappings, fmt.Sprintf("- {table: t%d, when: data.t == %[1]d, columns: {id: meta.index, v: {%s}}}", i, group.options))
			for input, want := range group.cases {
				if want[0] != '!' {
					data = append(data, fmt.Sprintf(`{"t":%d,"v":%s}`, i, input))
				}
			}
		}
		db := create(ddl...)
		s := load(t, db)
		write(t, db, events(t, compile(t, routes(strings.Join(mappings, "\n")), s), strings.Join(data, "")))
		rows := 0
		for _, table := range s.Tables {
			rows += db.Count(table.Name)
		}
		assert.Equal(t, len(data), rows)
	})
}

func names(t *schema.Table) (all []string) {
	for _, c := range t.Columns {
		all = append(all, c.Name)
	}
	return all
}

func TestKeysSortAsSpannerDoes(t *testing.T) {
	inBothDialects(t, func(t *testing.T, dialect schema.Dialect, create func(...string) *spannertest.DB) {
		var ddl []string
		values := map[string]*rapid.Generator[sample]{}
		for i, c := range columnTypes {
			if name := fmt.Sprint("t", i); c.keyIn[dialect] {
				key := "a, b"
				if values[name] = c.sample; dialect == schema.GoogleSQL {
					key, values[name] = "a, b DESC", rapid.OneOf(c.sample, c.sample, c.sample, rapid.Just(sample{json: "null"}))
				}
				ddl = append(ddl, createTable(dialect, name, fmt.Sprintf("n %s, a %s, b %[2]s", columnTypes[1].names[dialect], c.names[dialect]), key))
			}
		}
		db := create(ddl...)
		s := load(t, db)
		rapid.Check(t, func(t *rapid.T) {
			name := rapid.SampledFrom(slices.Sorted(maps.Keys(values))).Draw(t, "table")
			pool := rapid.SampledFrom(rapid.SliceOfN(values[name], 6, 6).Draw(t, "values"))
			var data []string
			for n := range 20 {
				data = append(data, fmt.Sprintf(`{"n":%d,"a":%s,"b":%s}`, n, pool.Draw(t, "a").json, pool.Draw(t, "b").json))
			}
			all := events(t, compile(t, into(name), s), strings.Join(data, "\n"))
			empty(t, db, name)
			write(t, db, all)

			last := map[string]string{}
			for _, e := range all {
				last[string(e.SortKey())] = fmt.Sprint(e.Index)
			}
			var want, got []string
			for _, key := range slices.Sorted(maps.Keys(last)) {
				want = append(want, last[key])
			}
			require.NoError(t, db.Check.Single().Read(context.Background(), name, spanner.AllKeys(), []string{"n"}).Do(func(row *spanner.Row) error {
				got = append(got, row.ColumnValue(0).GetStringValue())
				return nil
			}))
			assert.Equal(t, want, got)

			key, err := all[0].Rows(nil)[0].PrimaryKey()
			require.NoError(t, err)
			row, err := db.Check.Single().ReadRow(context.Background(), name, key, []string{"n"})
			require.NoError(t, err)
			assert.Equal(t, last[string(all[0].SortKey())], row.ColumnValue(0).GetStringValue())
		})
	})
}

func TestShuffledHistoriesEndInTheSourcesState(t *testing.T) {
	db := spannertest.New(t, "CREATE TABLE Items (Id INT64, Name STRING(MAX)) PRIMARY KEY (Id)")
	s := load(t, db)
	rapid.Check(t, func(t *rapid.T) {
		format := rapid.SampledFrom([]settings.Format{settings.DynamoDB, settings.DMS, settings.Debezium}).Draw(t, "format")
		source := map[int]any{}
		var history []string
		for step := range rapid.IntRange(1, 25).Draw(t, "steps") {
			from, to := rapid.IntRange(1, 4).Draw(t, "id"), 0
			var name any
			if rapid.IntRange(0, 3).Draw(t, "deletes") > 0 {
				to, name = from, rapid.SampledFrom([]any{nil, fmt.Sprint("v", step)}).Draw(t, "name")
				if format != settings.DynamoDB && rapid.Bool().Draw(t, "moves") {
					to = rapid.IntRange(1, 4).Draw(t, "new id")
				}
			}
			if delete(source, from); to != 0 {
				source[to] = name
			}
			for range rapid.IntRange(1, 2).Draw(t, "copies") {
				history = append(history, change(format, step, from, to, name))
			}
		}
		empty(t, db, "Items")
		write(t, db, events(t, compile(t, in(format, ""), s), rapid.Permutation(history).Draw(t, "order")...))
		var want [][]any
		for _, id := range slices.Sorted(maps.Keys(source)) {
			want = append(want, []any{fmt.Sprint(id), source[id]})
		}
		assert.Equal(t, want, db.Rows("SELECT Id, Name FROM Items ORDER BY Id"))
	})
}

// change spells the step of a history that moves a row from one id to another, or deletes it if that is 0.
func change(format settings.Format, step, from, to int, name any) string {
	before, after, typedName := fmt.Sprintf(`{"id":%d}`, from), fmt.Sprintf(`{"id":%d,"name":%s}`, to, marshal(name)), ""
	if name != nil {
		typedName = `,"name":{"S":` + marshal(name) + `}`
	}
	at := arrival.Add(time.Duration(step) * time.Millisecond)
	lsn, stamp := fmt.Sprint(`"lsn":`, 90+step), strings.NewReplacer("2024-05-01T10:00:00.123456Z", at.Format(time.RFC3339Nano), `,"name":null`, "")
	switch {
	case format == settings.DynamoDB && to == 0:
		return dynamoDB("REMOVE", at.UnixMilli(), fmt.Sprintf(`"Keys":{"id":{"N":"%d"}}`, from))
	case format == settings.DynamoDB:
		return dynamoDB("MODIFY", at.UnixMicro(), fmt.Sprintf(`"NewImage":{"id":{"N":"%d"}%s}`, to, typedName))
	case format == settings.DMS && to == 0:
		return stamp.Replace(dms("delete", before, ""))
	case format == settings.DMS:
		return stamp.Replace(dms("update", after, `,"before-image":`+before))
	case to == 0:
		return debezium("d", before, "null", lsn)
	default:
		return debezium("u", before, after, lsn)
	}
}
