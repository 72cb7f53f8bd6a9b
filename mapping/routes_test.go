package mapping_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kinespan/kinespan/internal/schema"
	"github.com/kinespan/kinespan/mapping"
	"github.com/kinespan/kinespan/settings"
)

func shop(more ...string) *schema.Schema {
	orders := table("Orders", "Id INT64 key, Total NUMERIC, At TIMESTAMP, Seen TIMESTAMP commit, Twice INT64 generated"+strings.Join(more, ""))
	lines := table("Lines", "Id INT64 key, N INT64 key, Sku STRING(9) required")
	lines.Parent = orders
	return database(orders, lines, table("Log", "Id INT64 key default, Text STRING(MAX)"), table("Days", "Day TIMESTAMP key"))
}

func TestRoutes(t *testing.T) {
	plan := compile(t, routes(`
- table: Orders
  when: data.kind == "order"
  columns:
    Id: data.id
    Total: data["sum-total"]
    At: {from: data.at, unit: ms}
    Seen: meta.commit_timestamp
- table: lines
  when: has(data.items)
  mode: Insert
  columns: {Id: data.id, N: meta.index, Sku: "data.items[1].sku"}
- skip: true
  when: data.kind == "ping"
`), shop())
	expect(t, plan, `{"kind":"order","id":1,"sum-total":2.5,"at":1000,"items":[{},{"sku":"a"}],"other":1}`,
		`upsert Orders Id="1" Total="2.5" At="1970-01-01T00:00:01Z" Seen="spanner.commit_timestamp()"`, `insert Lines Id="1" N="0" Sku="a"`)
	expect(t, plan, `{"kind":"order","id":1,"items":[]}`, "missing_value: NOT NULL column Lines.Sku...")
	expect(t, plan, `{"kind":"ping"}`, "skip route")
	expect(t, plan, `{"kind":"other"}`, "no_route...")
	expect(t, plan, `{}`, "expression: RECORD_MAPPING, line 2: `when` failed: there is no field \"kind\" (test for it with has())")

	m := mapping.NewMapper()
	batches(t, m, plan, records(`{"kind":"order","id":1,"at":null}`))
	assert.Equal(t, []string{`data["sum-total"]`}, m.UnseenPaths(plan))

	input := records(`{"kind":"line","id":1,"items":[0,{"sku":"a"}]}`)[0]
	require.NoError(t, m.Replay(plan, "shard-1", input, 41, func(b *mapping.Batch) error {
		assert.Equal(t, []string{`insert Lines Id="1" N="41" Sku="a"`}, show(t, slices.Collect(b.Events())...))
		assert.Equal(t, "100", string(b.Event(0).Sequence()))
		return nil
	}))
}

func TestByNameBesideColumns(t *testing.T) {
	plan := compile(t, routes("table: Orders\nby_name: true\ncolumns: {Id: data.key.n, At: {unit: s}, Total: {absent: null}}"), shop())
	expect(t, plan, `{"key":{"n":1},"at":1,"seen":null}`, `upsert Orders Id="1" Total=null At="1970-01-01T00:00:01Z" Seen=null`)
	expect(t, plan, `{"key":{"n":1},"x":1}`, "unknown_field...")
}

func TestExpressions(t *testing.T) {
	const data = `{"id":145688415796432521,"price":19.99,"n":3,"two":2.0,"big":1e40,"s":"Ab","null":null,"list":[1,2.5],
		"o":{"b":1.50,"a":[]},"text":"{\"level\":\"warn\"}","at":"2024-05-01 12:00:00+02","secret":"hunter2"}`
	s := schema.New(schema.PostgreSQL, table("T", "Id INT64 key, V JSON"))
	for expression, want := range map[string]string{
		`data.price * data.n`: `59.97`, `0.1 + 0.2 == 0.3`: `true`, `data.id + 1`: `145688415796432522`, `data.id * 100`: `14568841579643252100`,
		`data.n / 2`: `1.5`, `1 - data.price`: `-18.99`, `data.price / 0.04`: `499.75`, `int(7 / 2)`: `3`, `data.n % 2`: `1`, `-data.price`: `-19.99`, `data.big - 1 < data.big`: `true`,
		`data.n > 2.5 && data.price <= 20 && data.two == 2 && data.n == 3.0`: `true`, `2.5 in data.list && data.two in [1, 2]`: `true`,
		`0.12345678901234567890123 * 10`: `1.2345678901234567890123`, `'é' == 'é' ? -1.00000000000000000001 : 0.0`: `-1.00000000000000000001`,
		`string(data.price) + "€"`: `"19.99€"`, `double("1.10") == 1.1`: `true`, `data.s.lowerAscii() < "b"`: `true`,
		`data.list.map(x, x * 2)`: `[2,5]`, `data.list.exists_one(x, x > 2)`: `true`, `data.list + [3]`: `[1,2.5,3]`,
		`true ? data.o : null`: `{"b":1.50,"a":[]}`, `{"z": data.o.b, "y": size(data.o)}`: `{"y":2,"z":1.5}`, `data.o == {"a": [], "b": 1.5}`: `true`,
		`data.?nope.orValue(7)`: `7`, `data.o.all(k, k in data.o)`: `true`, `json(data.text).level`: `"warn"`, `data["null"] == null`: `true`,
		`timestamp(data.at) + duration("1h")`: `"2024-05-01T11:00:00Z"`, `meta.arrival_time > timestamp(data.at)`: `true`,
		`meta.shard_id + "/" + meta.sequence_number + "/" + meta.partition_key + "/" + string(meta.index)`: `"shard-1/100/key/0"`,
		`"a-b-c".replace("-", "+") + "a-a".replace("a", "b", 1) + data.s.replace("", ".")`:                 `"a+b+cb-a.A.b."`,
		`["a,b,c".split(","), "a,b,c".split(",", 2), "ab".split(""), "a".split(",", 0), "".split(",")]`:    `[["a","b","c"],["a","b,c"],["a","b"],[],[""]]`,
		`["a", data.s].join() + ["a", "", data.s].join("/")`:                                               `"aAba//Ab"`,

		`data.n.replace("a", "b")`: "!wrong type", `data.s.split(data.n)`: "!wrong type", `["a", data.n].join()`: "!list of strings",
		`data.n / 0`: "!division by zero", `data.s > 1`: "!cannot take string and int", `data["null"] >= 1.0`: "!cannot take null and int",
		`data.o[data.secret]`: "!no such key", `timestamp(data.secret)`: "!ISO 8601", `int(data.secret)`: "!type conversion error",
		`duration(data.secret)`: "!failed", `json(data.secret)`: "!not valid JSON", `int(data.big)`: "!does not fit",
		`"a".matches(data.secret + "(")`: "!failed", `data.secret.substring(data.id)`: "!failed",
	} {
		got := show(t, events(t, compile(t, routes(fmt.Sprintf("{table: T, columns: {Id: '1', V: %q}}", expression)), s), data)...)[0]
		if reason, fails := strings.CutPrefix(want, "!"); fails {
			assert.Regexp(t, "^expression: ", got)
			assert.Contains(t, got, reason)
			assert.NotRegexp(t, "hunter2|145688", got)
		} else {
			assert.Equal(t, fmt.Sprintf(`upsert T Id="1" V=%q`, want), got, expression)
		}
	}
}

func TestCostlyExpressionsAreRefused(t *testing.T) {
	data := `{"list":[` + strings.Repeat("1,", 3000) + `1],"text":"` + strings.Repeat("x", 100_000) + `","huge":1e99999999}`
	for expression, reason := range map[string]string{
		`data.list.all(a, data.list.all(b, a == b))`: "more than 1000000 steps",
		`data.list.map(a, data.text + data.text)`:    "more than 1000000 steps",
		`data.list.all(a, data == data)`:             "more than 1000000 steps",
		`data.list.map(a, data.text)`:                "larger than 32 MiB",
		`data.text.replace("x", data.text)`:          "larger than 32 MiB",
		`data.text.split("").join(data.text)`:        "larger than 32 MiB",
		`data.huge + 1`:                              "more than 1000 digits",
	} {
		plan := compile(t, routes(fmt.Sprintf("{table: T, columns: {Id: '1', V: %q}}", expression)), database(table("T", "Id INT64 key, V JSON")))
		got := show(t, events(t, plan, data)...)[0]
		assert.Contains(t, got[:min(len(got), 200)], reason, expression)
	}
}

func TestSetUpFaults(t *testing.T) {
	for yaml, want := range map[string]string{
		"- table: Ordres":                   "line 1: the database has no table Ordres (did you mean Orders?)",
		"- when: 'true'":                    "line 1: the route needs a `table`",
		"- table: Orders\n  colums: {}":     "line 2: unknown key colums (did you mean columns?)",
		"- table: Orders\n  mode: upsort":   `line 2: "upsort" is not one of`,
		"- table: Orders\n  table: Lines":   "line 2: table is given twice",
		"- table: Orders\n  when: data.a +": "line 2: Syntax error",
		"- table: Orders\n  when: dta.a":    "line 2: undeclared reference to 'dta'",
		"- table: Orders\n  when: size('')": "line 2: `when` must give true or false",
		"- table: Orders\n  when: ! data.a": "line 2: YAML takes a leading ! for a tag",
		"- table: Orders\n  when: !data.a":  "line 2: YAML takes a leading ! for a tag",
		"- table: Orders\n  when:":          "line 2: a value is missing",
		"- table: [":                        "RECORD_MAPPING is not valid YAML: line 1",
		"# nothing":                         "RECORD_MAPPING has no routes",
		"- {skip: true, table: Orders}":     "line 1: a skip route writes nothing",

		"- table: Orders\n  when: meta.op == 'x'":                               "line 2: meta has no field op in the json format",
		"- table: Orders\n  columns:\n    Id: data.id\n    Totl: data.t":        "line 4: table Orders has no column Totl (did you mean Total?)",
		"- table: Orders\n  columns:\n    Id: data.id\n    Twice: data.t":       "line 4: column Orders.Twice (INT64) is generated",
		"- table: Orders\n  columns:\n    Id: {from: data.id, unit: ms}":        "line 3: column Orders.Id (INT64) is not a timestamp or date",
		"- table: Orders\n  columns:\n    At: meta.commit_timestamp":            "line 3: column Orders.At (TIMESTAMP) does not allow commit timestamps",
		"- table: Orders\n  columns: {Total: data.t}":                           "line 1: key column Orders.Id (INT64) is not mapped",
		"- table: Lines\n  columns: {Id: data.id, N: data.n}":                   "line 1: NOT NULL column Lines.Sku (STRING(9)) is not mapped",
		"- table: Log\n  version: data.v\n  columns: {Text: data.t}":            "line 1: rows of Log cannot have versions",
		"- table: Orders\n  columns: {Id: string(meta.commit_timestamp)}":       "line 2: meta.commit_timestamp is not known until the commit",
		"- table: Nope\n- table: Orders\n  mode: x\n- table: Orders\n  unit: y": "line 5: \"y\" is not one of s, ms, us, ns, days\nRECORD_MAPPING, line 1: the database has no table Nope",
	} {
		_, err := mapping.Compile(routes(yaml), shop())
		assert.ErrorContains(t, err, want, yaml)
	}
	for want, options := range map[string]mapping.Options{
		"SPANNER_TABLE is required":                             {},
		"the database has no table order (did you mean Orders?": into("order"),
		"column Orders.Total (NUMERIC) is not a JSON column":    {Table: "Orders", Record: settings.Record{ExtraColumn: "Total"}},
		"table Orders has no column Rest":                       {Table: "Orders", Record: settings.Record{ExtraColumn: "Rest"}},
		"key column Orders.Id (INT64) is not mapped":            {Table: "Orders", Record: settings.Record{Format: settings.Raw}},
		"routes.yaml, line 1":                                   {Record: settings.Record{Mapping: "- 1", MappingFile: "routes.yaml"}},
	} {
		_, err := mapping.Compile(options, shop())
		assert.ErrorContains(t, err, want)
	}
}

func TestKeysFingerprint(t *testing.T) {
	keys := func(yaml string, more ...string) string { return compile(t, routes(yaml), shop(more...)).Keys() }
	base := keys("- {table: Orders, when: data.a > 1.5, columns: {Id: data.id}}")
	assert.Equal(t, base, keys("# note\n- table: orders\n  when: 'data.a>1.5 // why'\n  unit: s\n  columns:\n    New: data.x\n    ID: data . id\n- skip: true", ", New INT64"))
	distinct := map[string]bool{base: true}
	for _, yaml := range []string{
		"- {table: Orders, when: data.a > 2.5, columns: {Id: data.id}}",
		"- {table: Orders, when: data.a > 1.5, columns: {Id: data.n}}",
		"- {table: Log, when: data.a > 1.5, columns: {Id: data.id}}",
		"- {table: Orders, when: data.a > 1.5}",
		"- {table: Days, unit: s}",
		"- {table: Days, unit: ms}",
	} {
		assert.False(t, distinct[keys(yaml)], yaml)
		distinct[keys(yaml)] = true
	}
	assert.Equal(t, compile(t, into("Orders"), shop()).Keys(), compile(t, into("Orders"), shop(", New INT64")).Keys())
}
