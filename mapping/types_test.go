package mapping_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kinespan/kinespan/internal/schema"
	"github.com/kinespan/kinespan/mapping"
	"github.com/kinespan/kinespan/settings"
)

// spellings give, for a type and options, each input and the cell that it must make, or "!" and a part of the reason.
var spellings = []struct {
	columnType, options string
	cases               map[string]string
}{
	{"INT64", "", map[string]string{
		`0`: `"0"`, `-0`: `"0"`, `12.0`: `"12"`, `1e3`: `"1000"`, `1200E-2`: `"12"`, `" +007 "`: `"7"`, `"5."`: `"5"`, `0e999999999999`: `"0"`,
		`145688415796432520`: `"145688415796432520"`, `9223372036854775807`: `"9223372036854775807"`, `"-9223372036854775808"`: `"-9223372036854775808"`,
		`9223372036854775808`: "!out of range", `18446744073709551617`: "!out of range", `1e999999999999`: "!out of range",
		`1.5`: "!fraction", `1e-999`: "!fraction", `""`: "!not a number", `"1,000"`: "!not a number", `"0x10"`: "!not a number", `"-"`: "!not a number",
		`true`: "!a boolean", `[1]`: "!an array", `null`: `null`,
	}},
	{"INT64", "round: true", map[string]string{`2.5`: `"3"`, `-2.5`: `"-3"`, `0.04`: `"0"`, `99.5`: `"100"`}},
	{"NUMERIC", "", map[string]string{
		`19.99`: `"19.99"`, `"1.5e2"`: `"150"`, `".5"`: `"0.5"`, `-0.0`: `"0"`, `-0.25`: `"-0.25"`, `1.1234567890000`: `"1.123456789"`,
		`99999999999999999999999999999.999999999`: `"99999999999999999999999999999.999999999"`,
		`1e29`: "!29 digits before", `1.1234567891`: "!9 digits after", `"NaN"`: "!not a number", `"1.2.3"`: "!not a number",
	}},
	{"NUMERIC", "round: true", map[string]string{`1.1234567895`: `"1.12345679"`, `-0.0000000004`: `"0"`, `0.9999999999`: `"1"`}},
	{"NUMERIC", "scale: 2", map[string]string{`1999`: `"19.99"`, `"-5"`: `"-0.05"`}},
	{"FLOAT64", "", map[string]string{
		`0.1`: `0.1`, `"1e3"`: `1000`, `5e-324`: `5e-324`, `"nan"`: `"NaN"`, `"Infinity"`: `"Infinity"`, `"-inf"`: `"-Infinity"`, `"-0"`: `-0`,
		`1e400`: "!out of range", `1e-400`: "!out of range", `"0x1p3"`: "!not a number", `"1_0"`: "!not a number",
	}},
	{"FLOAT32", "", map[string]string{`0.1`: `0.10000000149011612`, `1e39`: "!out of range"}},
	{"BOOL", "", map[string]string{`true`: `true`, `"FALSE"`: `false`, `1`: `true`, `"0"`: `false`, `"t"`: `true`, `2`: "!not true", `""`: "!not true"}},
	{"STRING(3)", "", map[string]string{
		`"añ€"`: `"añ€"`, `"\ud83d\ude00\n\""`: `"😀\n\""`, `""`: `""`, `1.0`: `"1.0"`, `"\\ud"`: `"\\ud"`, `"four"`: "!4 characters", `{}`: "!an object",
	}},
	{"BYTES(3)", "", map[string]string{
		`"+/8="`: `"+/8="`, `"-_8"`: `"+/8="`, `"AA\r\nAA"`: `"AAAA"`, `""`: `""`, `"AAAAAA=="`: "!4 bytes", `"no!"`: "!not base64", `12`: "!a number",
	}},
	{"BYTES(MAX)", "base64: twice", map[string]string{`"YUdrPQ=="`: `"aGk="`}},
	{"DATE", "", map[string]string{
		`"2024-02-29"`: `"2024-02-29"`, `"20240501"`: `"2024-05-01"`, `"2024/5/1"`: `"2024-05-01"`, `"2024-05-01T00:00:00+02:00"`: `"2024-05-01"`,
		`"2023-02-29"`: "!no such day", `"0000-00-00"`: "!no such day", `"0000-01-01"`: "!years 1 to 9999", `"01/05/2024"`: "!ISO 8601",
		`"2024-05-01T10:00:00Z"`: "!time of day", `19723`: "!needs a unit",
	}},
	{"DATE", "unit: days", map[string]string{`19723`: `"2024-01-01"`, `-1`: `"1969-12-31"`, `1.5`: "!whole number", `1e9`: "!years"}},
	{"TIMESTAMP", "", map[string]string{
		`"2024-05-01T10:00:00.120Z"`: `"2024-05-01T10:00:00.120Z"`, `"2024-05-01 10:00:00"`: `"2024-05-01T10:00:00Z"`,
		`"2024-05-01t12:30:00,5+02:30"`: `"2024-05-01T10:00:00.5Z"`, `"20240501T050000-0500"`: `"2024-05-01T10:00:00Z"`,
		`"2024-05-01 12:00+02"`: `"2024-05-01T10:00:00Z"`, `"2024-05-01 10:00:00 UTC"`: `"2024-05-01T10:00:00Z"`,
		`"2024-05-01T12:00:00+02:00[Europe/Paris]"`: `"2024-05-01T10:00:00Z"`, `" 2024-05-01 "`: `"2024-05-01T00:00:00Z"`,
		`"2024-04-30T24:00:00z"`: `"2024-05-01T00:00:00Z"`, `"2024-05-01T10:00:00.1234567890Z"`: `"2024-05-01T10:00:00.123456789Z"`,
		`"2024-05-01T10:00:00.1234567891Z"`: "!finer than", `"2024-05-01T10:00:60Z"`: "!no such", `"2024-05-01T10:00:00.Z"`: "!ISO 8601",
		`"0001-01-01T00:00:00+01:00"`: "!years", `"2024-05-01 10:00:00 EST"`: "!ISO 8601", `"2024-05-01T10:00:00[Europe/Paris]"`: "!ISO 8601",
		`1714557600`: "!needs a unit", `"1714557600"`: "!needs a unit", `"spanner.commit_timestamp()"`: "!ISO 8601",
	}},
	{"TIMESTAMP", "unit: s", map[string]string{
		`1714557600.000000001`: `"2024-05-01T10:00:00.000000001Z"`, `"-0.5"`: `"1969-12-31T23:59:59.5Z"`, `1714557600000`: "!years",
	}},
	{"TIMESTAMP", "unit: ns", map[string]string{`253402300799999999999`: `"9999-12-31T23:59:59.999999999Z"`, `0.5`: "!finer than"}},
	{"UUID", "", map[string]string{
		`"{7F3C2A905B1E4C7D9A42000000000001}"`: `"7f3c2a90-5b1e-4c7d-9a42-000000000001"`, `"7f3c2a90"`: "!not a UUID",
	}},
	{"JSON", "", map[string]string{
		`{ "a" : [1, "\u00e9\n", null] }`: `"{\"a\":[1,\"é\\n\",null]}"`, `"{}"`: `"\"{}\""`, `null`: `null`, `13.7391432`: `"13.7391432"`,
		`145688415796432520`: `"145688415796432520"`, `18446744073709551615`: `"18446744073709551615"`, `1.45688415796432521e17`: `"145688415796432521"`,
		`1e30`: `"1e+30"`, `18446744073709551617`: "!more digits", `0.10000000000000001`: "!more digits", `[1e999]`: "!out of range",
		strings.Repeat("[", 81) + strings.Repeat("]", 81): "!80 levels",
	}},
	{"JSON", "round: true", map[string]string{`0.10000000000000001`: `"0.1"`}},
	{"JSON", "json: text", map[string]string{`" {\"a\": 1}"`: `"{\"a\":1}"`, `"null"`: `"null"`, `"{"`: "!cut off", `"1 2"`: "!not valid JSON", `""`: "!not valid JSON"}},
	{"ARRAY<INT64>", "", map[string]string{`[1,"2",null]`: `["1","2",null]`, `[]`: `[]`, `[1,0.5]`: "!element 1: it has a fraction", `1`: "!a number"}},
	{"ARRAY<JSON>", "", map[string]string{`[{"a":1},null,"x",[]]`: `["{\"a\":1}",null,"\"x\"","[]"]`}},
	{"jsonb", "", map[string]string{`0.10000000000000001`: `"0.10000000000000001"`, `{"\u0000":1}`: `!\u0000`, `1e5000`: "!out of range"}},
	{"numeric", "", map[string]string{`1.1234567891`: `"1.1234567891"`, `1e29`: `"100000000000000000000000000000"`, `"NaN"`: `"NaN"`, `1e200`: `"1e200"`, `1e131072`: "!digits before"}},
}

func dialectOf(columnType string) schema.Dialect {
	if columnType == strings.ToLower(columnType) {
		return schema.PostgreSQL
	}
	return schema.GoogleSQL
}

func TestSpellings(t *testing.T) {
	for _, group := range spellings {
		plan := compile(t, routes(fmt.Sprintf("{table: T, columns: {Id: '1', V: {from: data.v, %s}}}", group.options)),
			schema.New(dialectOf(group.columnType), table("T", "Id INT64 key, V "+group.columnType)))
		for input, want := range group.cases {
			got := show(t, events(t, plan, `{"v":`+input+`}`)...)[0]
			if reason, refused := strings.CutPrefix(want, "!"); refused {
				assert.Contains(t, got, "bad_value: data.v does not fit column T.V ("+group.columnType+"): ", input)
				assert.Contains(t, got, reason, "%s %s", group.columnType, input)
			} else {
				assert.Equal(t, `upsert T Id="1" V=`+want, got, "%s %s", group.columnType, input)
			}
		}
	}
}

func TestSizeLimits(t *testing.T) {
	plan := compile(t, into("T"), database(table("T", "K STRING(MAX) key, S STRING(MAX), J JSON, A ARRAY<STRING(MAX)>")))
	text := func(n int) string { return `"` + strings.Repeat("x", n) + `"` }
	expect(t, plan, `{"k":`+text(8192)+`,"s":`+text(2_621_440)+`}`, "upsert T...")
	expect(t, plan, `{"k":`+text(8193)+`}`, `bad_value: field "k" does not fit column T.K (STRING(MAX)): it makes the key larger than 8 KiB`)
	expect(t, plan, `{"k":"","s":`+text(2_621_441)+`}`, `bad_value: field "s" does not fit column T.S (STRING(MAX)): it has 2621441 characters...`)
	expect(t, plan, `{"k":"","j":`+text(10<<20)+`}`, `bad_value: field "j" does not fit column T.J (JSON): it is larger than 10 MiB`)
	expect(t, plan, `{"k":"","a":[`+strings.Repeat(text(2<<20)+",", 5)+text(1000)+`]}`, `bad_value: field "a" does not fit column T.A (ARRAY<STRING(MAX)>): it is larger than 10 MiB`)
}

func TestByName(t *testing.T) {
	s := database(table("Users", "UserId INT64 key, Name STRING(9) required, Age INT64, Rest JSON, Twice INT64 generated, Level INT64 required default"))
	plan := compile(t, into("users"), s)
	expect(t, plan, `{"NAME":"a","user-id":1,"age":null,"twice":2}`, `upsert Users UserId="1" Name="a" Age=null`)
	expect(t, plan, `{"user_id":1,"userId":2}`, `bad_value: fields "user_id" and "userId" both fit column Users.UserId (INT64)`)
	expect(t, plan, `{"userid":1,"names":"a"}`, `unknown_field: field "names" has no column in Users (did you mean Name?)...`)
	expect(t, plan, `{"name":"a"}`, `missing_value: key column Users.UserId (INT64) has no value`)
	expect(t, plan, `{"userid":1}`, `missing_value: NOT NULL column Users.Name (STRING(9)) has no value...`)
	expect(t, plan, `{"userid":1,"name":null}`, `missing_value: field "name" is null, and column Users.Name (STRING(9)) is NOT NULL`)

	with := func(change func(*mapping.Options)) *mapping.Plan {
		options := into("Users")
		change(&options)
		return compile(t, options, s)
	}
	expect(t, with(func(o *mapping.Options) { o.Mode = settings.Update }), `{"userid":1,"age":2}`, `update Users UserId="1" Age="2"`)
	expect(t, with(func(o *mapping.Options) { o.Mode = settings.Delete }), `{"age":"x","userid":1,"other":1}`, `delete Users UserId="1"`)
	expect(t, with(func(o *mapping.Options) { o.UnknownFields = settings.IgnoreUnknownFields }), `{"userid":1,"name":"a","x":1}`, `upsert Users UserId="1" Name="a"`)
	extra := with(func(o *mapping.Options) { o.ExtraColumn = "rest" })
	expect(t, extra, `{"userid":1,"x":[1],"name":"a","y":null}`, `upsert Users UserId="1" Name="a" Rest="{\"x\":[1],\"y\":null}"`)
	expect(t, extra, `{"userid":1,"name":"a","rest":{"x":1}}`, `upsert Users UserId="1" Name="a" Rest="{\"x\":1}"`)
	expect(t, extra, `{"userid":1,"name":"a","rest":1,"x":2}`, `upsert Users UserId="1" Name="a" Rest="{\"rest\":1,\"x\":2}"`)

	twins := compile(t, into("T"), database(table("T", "a_b INT64 key, ab INT64")))
	expect(t, twins, `{"A_B":1,"ab":2}`, `upsert T a_b="1" ab="2"`)
	expect(t, twins, `{"a-b":1}`, `unknown_field: field "a-b" fits several columns of T: a_b, ab`)
}

func TestDoubtful(t *testing.T) {
	options := into("T")
	options.UnknownFields = settings.IgnoreUnknownFields
	s := database(table("T", "Id INT64 key, S STRING(1)"))
	plan, m := compile(t, options, s), mapping.NewMapper()
	doubtful := func(data string) bool { return batches(t, m, plan, records(data))[0].Doubtful }
	assert.False(t, doubtful(`{"id":1}`))
	assert.False(t, doubtful(`{"id":`))
	assert.True(t, doubtful(`{"id":1,"s":"long"}`))
	assert.True(t, doubtful(`{"id":1,"new":1}`))
	assert.False(t, doubtful(`{"id":1,"new":2}`), "the name has been seen")
	plan = compile(t, options, s)
	require.True(t, doubtful(`{"id":1,"new":2}`), "but not under this plan")
}
