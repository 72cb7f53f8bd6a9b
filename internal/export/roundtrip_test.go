package export_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/civil"
	"cloud.google.com/go/spanner"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kinespan/kinespan/internal/rig"
)

// kind is a column type in both dialects, and awkward values of it.
type kind struct {
	googleSQL, postgres string
	values              []any
}

func kinds(postgres bool) []kind {
	numerics := []any{"0", "-0.000000001", "99999999999999999999999999999.999999999", "1.5"}
	if postgres {
		numerics = append(numerics, "NaN", "1"+strings.Repeat("0", 60)+".00000000000000000001", "1.500")
	}
	return []kind{
		{"BOOL", "boolean", []any{true, false}},
		{"INT64", "bigint", []any{math.MinInt64, math.MaxInt64, 1<<53 + 1, 0}},
		{"FLOAT32", "real", []any{float32(0.1), float32(math.MaxFloat32), float32(math.SmallestNonzeroFloat32), float32(math.Inf(1)), float32(math.NaN())}},
		{"FLOAT64", "double precision", []any{0.1, 1e21, math.MaxFloat64, math.SmallestNonzeroFloat64, math.Copysign(0, -1), math.NaN(), math.Inf(-1)}},
		{"NUMERIC", "numeric", numerics},
		{"STRING(MAX)", "text", []any{"", "null", " a\"\\\n\r\t\x01\u2028é😀 ", "007"}},
		{"BYTES(MAX)", "bytea", []any{[]byte{}, []byte{0, 0xff, 0xfb, 0xef}}},
		{"DATE", "date", []any{civil.Date{Year: 1, Month: 1, Day: 1}, civil.Date{Year: 9999, Month: 12, Day: 31}}},
		{"TIMESTAMP", "timestamptz", []any{time.Time{}.Add(time.Microsecond), time.Date(9999, 12, 31, 23, 59, 59, 999999000, time.UTC)}},
		{"JSON", "jsonb", []any{`{"a":[1,null,{"b":"x\ny"}],"n":18446744073709551615}`, `"text"`, `"{\"a\":1}"`, `[]`, `0.1`, `true`, `1e100`, `1.0`}},
	}
}

// newTables returns a rig whose table A has each type, alone and in an array, and whose table B is the same but empty.
func newTables(t *testing.T, postgres bool, all []kind) *rig.Rig {
	format, columns := "CREATE TABLE %s (id INT64 NOT NULL, %s twice INT64 AS (id * 2) STORED, at_commit TIMESTAMP OPTIONS (allow_commit_timestamp = true)) PRIMARY KEY (id)", ""
	if postgres {
		format = "CREATE TABLE %s (id bigint PRIMARY KEY, %s twice bigint GENERATED ALWAYS AS (id * 2) STORED, at_commit spanner.commit_timestamp)"
	}
	var mutations []*spanner.Mutation
	insert := func(column string, value any) {
		mutations = append(mutations, spanner.Insert("a", []string{"id", "at_commit", column}, []any{len(mutations), spanner.CommitTimestamp, value}))
	}
	for i, k := range all {
		if postgres {
			columns += fmt.Sprintf("one%d %s, many%[1]d %[2]s[], ", i, k.postgres)
		} else {
			columns += fmt.Sprintf("one%d %s, many%[1]d ARRAY<%[2]s>, ", i, k.googleSQL)
		}
		for _, value := range k.values {
			insert(fmt.Sprint("one", i), value)
		}
		insert(fmt.Sprint("many", i), listOf(t, k.values))
		insert(fmt.Sprint("many", i), []string{})
	}
	r := rig.New(t, rig.Options{Shards: 2, Postgres: postgres, DDL: []string{fmt.Sprintf(format, "a", columns), fmt.Sprintf(format, "b", columns)}})
	_, err := r.DB.Check.Apply(t.Context(), mutations)
	require.NoError(t, err)
	return r
}

// listOf returns an array of the values and a NULL.
func listOf(t *testing.T, values []any) (list spanner.GenericColumnValue) {
	row, err := spanner.NewRow([]string{""}, []any{make([]spanner.NullString, len(values)+1)})
	require.NoError(t, err)
	require.NoError(t, row.Column(0, &list))
	row, err = spanner.NewRow(make([]string, len(values)), values)
	require.NoError(t, err)
	for i := range values {
		list.Value.GetListValue().Values[i] = row.ColumnValue(i)
	}
	return list
}

func requireRoundTrip(t *testing.T, r *rig.Rig, daemon string, flags ...string) {
	exported := r.Command(append([]string{"export", "--table", "a"}, flags...)...)
	require.Zero(t, exported.Code)
	sent := rig.Launch(t, r.Env(), strings.NewReader(exported.Stdout), "put", "--partition-key", "data.id", "--aggregate").Wait()
	require.Zero(t, sent.Code)
	require.NoError(t, r.Drain(daemon))

	want, got := r.DB.Rows("SELECT * FROM a ORDER BY id"), r.DB.Rows("SELECT * FROM b ORDER BY id")
	require.NotEmpty(t, want)
	require.Len(t, got, len(want))
	for i := range want {
		assert.Equal(t, fmt.Sprintf("%#v", want[i]), fmt.Sprintf("%#v", got[i])) // as text, where -0 is not 0
	}
}

func TestExportPutAndTheDaemonReproduceEveryType(t *testing.T) {
	bothDialects(t, func(t *testing.T, postgres bool) {
		requireRoundTrip(t, newTables(t, postgres, kinds(postgres)), "SPANNER_TABLE=b")
	})
}

func TestJSONTextKeepsAJSONNullApartFromNULL(t *testing.T) {
	bothDialects(t, func(t *testing.T, postgres bool) {
		r := newTables(t, postgres, []kind{{"JSON", "jsonb", []any{`null`, `"null"`, `{"a":null}`}}})
		for _, column := range []string{"one0", "many0"} {
			refused := r.Command("export", "--table", "a", "--columns", column)
			assert.Equal(t, 1, refused.Code)
			assert.Regexp(t, "column "+column+" .* --json-text", refused.Stderr)
		}
		merged, _ := export(t, r, "--sql", "SELECT one0 FROM a WHERE id = 0", "--merge-nulls")
		assert.Equal(t, `{"one0":null}`+"\n", merged)
		requireRoundTrip(t, r, "RECORD_MAPPING={table: b, json: text}", "--json-text")
	})
}

func TestAJSONNullInANotNullColumnNeedsNoFlag(t *testing.T) {
	t.Parallel()
	const table = " (id INT64 NOT NULL, Doc JSON NOT NULL) PRIMARY KEY (id)"
	r := rig.New(t, rig.Options{DDL: []string{"CREATE TABLE a" + table, "CREATE TABLE b" + table}})
	r.DB.Exec("INSERT INTO a (id, Doc) VALUES (1, JSON 'null')")
	requireRoundTrip(t, r, "SPANNER_TABLE=b")
}
