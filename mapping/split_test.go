package mapping_test

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kinespan/kinespan/mapping"
)

func zstded(data string) string {
	w, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
	return string(w.EncodeAll([]byte(data), nil))
}

func idPlan(t testing.TB) *mapping.Plan {
	return compile(t, into("T"), database(table("T", "Id INT64 key, V JSON")))
}

// splits give records and their events: a row's id, "-" for an empty one, or "!" and the payload of a bad one.
var splits = [][]string{
	{`{"id":1}`, "1"},
	{"\ufeff {\"id\":1}\r\n\r\n{\"id\":2}\r\n", "1", "2"},
	{`{"id":1,"v":"}{"}{"id":2}`, "1", "2"},
	{"[ {\n \"id\": 1\n } ,\n {\"id\": 2} ] [] [{\"id\":3}]", "1", "2", "3"},
	{gzipped(`{"id":1}`) + gzipped("\n{\"id\":2}"), "1", "2"},
	{zstded("\ufeff[{\"id\":1}]"), "1"},
	{``, "-"}, {" \n", "-"}, {`[ ]`, "-"}, {gzipped(""), "-"},

	{`{"id":1,"id":2} {"id":3}`, `!{"id":1,"id":2}`, "3"},
	{`{"id":1,"v":{"a":1,"\u0061":2}}{"id":3}`, `!{"id":1,"v":{"a":1,"\u0061":2}}`, "3"},
	{"[{\"id\":1,\"v\":\"\xff\"},{\"id\":2}]", "!{\"id\":1,\"v\":\"\xff\"}", "2"},
	{`{"id":1,"v":"\ud83d"}{"\ude00":2}{"id":3}`, `!{"id":1,"v":"\ud83d"}`, `!{"\ude00":2}`, "3"},
	{`7 "x" null [[{"id":1},{"id":2}],{"id":3}]`, "!7", `!"x"`, "!null", `![[{"id":1},{"id":2}]]`, "3"},

	{"{\"id\":1}\n{\"id\":2,\n{\"id\":3}\nnot json\n{oops\n{\"id\":4}", "1", `!{"id":2,`, "3", "!not json\n{oops", "4"},
	{"{\"id\":1,\"v\":\"cut\r\n{\"id\":2}\r\n{\"id\":1.}\n{\"id\":3}", `!{"id":1,"v":"cut`, "2", `!{"id":1.}`, "3"},
	{`{"id":1}{"id":}{"id":3}`, "1", `!{"id":}{"id":3}`},
	{"{\"id\":oops,\"v\":[\n{\"id\":2},\n{\"id\":3}\n]}", "!{\"id\":oops,\"v\":[\n{\"id\":2},\n{\"id\":3}\n]}"},
	{"{\"id\":1,\"v\":[\n{\"id\":2}", "!{\"id\":1,\"v\":[\n{\"id\":2}"},
	{`[{"id":1},{"id":2`, "1", `![{"id":2`},
	{`[{"id":1} {"id":2}]`, "1", `![,{"id":2}]`},
	{`[{"id":1}`, "1", `![,`},
	{`[{"id":1},]`, "1", `![,]`},
	{gzipped(`{"id":1}{"id":2}`)[:30], "!" + gzipped(`{"id":1}{"id":2}`)[:30]},
	{zstded(`{"id":1}`)[:12], "!" + zstded(`{"id":1}`)[:12]},
}

func TestSplitting(t *testing.T) {
	plan := idPlan(t)
	for _, split := range splits {
		var got []string
		for _, e := range events(t, plan, split[0]) {
			switch {
			case e.Err() != nil:
				assert.Equal(t, mapping.Undecodable, e.Err().Cause, split[0])
				got = append(got, "!"+string(e.Payload()))
			case e.Skip == mapping.SkipEmpty:
				got = append(got, "-")
			default:
				got = append(got, strings.Split(show(t, e)[0], `"`)[1])
			}
		}
		assert.Equal(t, split[1:], got, "%q", split[0])
	}
}

func TestLimitsOfOneValue(t *testing.T) {
	plan := idPlan(t)
	nested := func(n int) string { return `{"v":` + strings.Repeat("[", n) + strings.Repeat("]", n) + `}{"id":2}` }
	expect(t, plan, nested(128), "undecodable: the event is nested more than 128 levels deep", `upsert T Id="2"`)
	expect(t, plan, nested(1_000_000), "undecodable...")
	expect(t, plan, `{"v":[`+strings.Repeat("0,", 1<<19)+`0]}{"id":2}`, "undecodable: the event is made of more than 524288 JSON values", `upsert T Id="2"`)
	var fields strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&fields, `"f%d":0,`, i)
	}
	expect(t, plan, `{"id":1,"v":{`+fields.String()+`"f999":1}}`, `undecodable: the event is ambiguous: it has the field "f999" twice`)
}

func heapInUse() int {
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestBombsAreRefusedAndLeaveNoMemoryBehind(t *testing.T) {
	plan, m := idPlan(t), mapping.NewMapper()
	megabyte := `{"id":1}` + strings.Repeat(" ", 1<<20-8)
	for _, part := range []string{gzipped(megabyte), zstded(megabyte)} {
		before := heapInUse()
		assert.Equal(t, 32, batches(t, m, plan, records(strings.Repeat(part, 32)))[0].Len())
		bomb := strings.Repeat(part, 500)
		e := slices.Collect(batches(t, m, plan, records(bomb))[0].Events())
		assert.Equal(t, []string{"undecodable: the record decompresses to more than 32 MiB"}, show(t, e...))
		assert.Equal(t, bomb, string(e[0].Payload()))
		assert.Less(t, heapInUse()-before, 8<<20)
	}
	runtime.KeepAlive(m)
}

func TestNumbering(t *testing.T) {
	input := records(`{"id":1}{"id":2}`, ``, `oops`, `{"id":3}`)
	for i := range 3 { // the first three are one aggregate
		input[i].Sequence, input[i].More, input[i].PartitionKey = []byte("7"), i < 2, fmt.Append(nil, "k", i)
	}
	batch := batches(t, mapping.NewMapper(), idPlan(t), input)[0]
	for _, r := range input {
		clear(r.Data)
		clear(r.Sequence)
		clear(r.PartitionKey)
	}
	var got []string
	for e := range batch.Events() {
		assert.Equal(t, arrival.UnixMilli(), e.ArrivalMillis)
		got = append(got, fmt.Sprintf("%s %d %t %t %s %s", e.Sequence(), e.Index, e.Opens, e.Closes, e.PartitionKey(), e.Payload()))
	}
	assert.Equal(t, []string{
		`7 0 true false k0 {"id":1}`, `7 1 false false k0 {"id":2}`, `7 2 true false k1 `, `7 3 true true k2 oops`, `103 0 true true key {"id":3}`,
	}, got)
	assert.Same(t, batch.Event(0).Rows(nil)[0].Shape, batch.Event(4).Rows(nil)[0].Shape)
	assert.Less(t, batch.Size(), 2000)
}

func TestBatchesAreBoundedAndTheirSizeIsHonest(t *testing.T) {
	const count = 50_000
	plan, m, input := idPlan(t), mapping.NewMapper(), records(strings.Repeat(`{"id":1}{}`, count/2))
	batches(t, m, plan, input)
	before := heapInUse()
	all := batches(t, m, plan, input)
	held, size, next := heapInUse()-before, 0, int32(0)
	for _, b := range all {
		assert.LessOrEqual(t, b.Size(), 576<<10)
		size += b.Size()
		for e := range b.Events() {
			if e.Index != next || e.Opens != (next == 0) || e.Closes != (next == count-1) || string(e.Sequence()) != "100" || e.PartitionKey() != "key" {
				t.Fatalf("event %d is %+v", next, e)
			}
			next++
		}
	}
	assert.EqualValues(t, count, next)
	assert.InDelta(t, 1.1, float64(size)/float64(held), 0.2)

	stop := errors.New("stop")
	require.ErrorIs(t, m.Map(plan, "shard-1", input, func(*mapping.Batch) error { return stop }), stop)
	assert.Equal(t, 1, batches(t, m, plan, records(`{"id":1}`))[0].Len(), "nothing is left over")
}

func TestAnEventThatAMappingBlowsUpIsRefusedAlone(t *testing.T) {
	columns, yaml := "Id INT64 key", "- table: T\n  columns:\n    Id: data.id\n"
	for i := range 140 {
		columns, yaml = columns+fmt.Sprintf(", C%d STRING(MAX)", i), yaml+fmt.Sprintf("    C%d: data.text\n", i)
	}
	plan := compile(t, routes(yaml), database(table("T", columns)))
	got := events(t, plan, `{"id":1,"text":"`+strings.Repeat("x", 2<<20)+`"}`, `{"id":2,"text":"x"}`)
	require.ErrorContains(t, got[0].Err(), "larger than 256 MiB")
	assert.True(t, got[1].HasRows())
}
