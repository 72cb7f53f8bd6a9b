package mapping_test

import (
	"bytes"
	"encoding/json"
	"slices"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/require"

	"github.com/kinespan/kinespan/internal/schema"
	"github.com/kinespan/kinespan/mapping"
	"github.com/kinespan/kinespan/settings"
)

var formats = []settings.Format{settings.JSON, settings.CloudWatch, settings.DynamoDB, settings.DMS, settings.Debezium}

// FuzzMap checks that any record gives well-formed rows, that its events are numbered whatever the plan, and
// that each event's payload maps to that event alone.
func FuzzMap(f *testing.F) {
	for _, split := range splits {
		f.Add(uint8(0), []byte(split[0]))
	}
	f.Add(uint8(1), []byte(logMessage))
	f.Add(uint8(2), []byte(dynamoDB("MODIFY", 1700000000123, `"NewImage":{"id":{"N":"1"},"doc":{"M":{"a":{"L":[{"NS":["1"]},{"NULL":true}]}}}}`)))
	f.Add(uint8(3), []byte(dms("update", `{"id":2,"BI_id":1,"doc":"{}"}`, "")))
	f.Add(uint8(4), []byte(debezium("u", `{"id":1}`, `{"id":2,"name":"__debezium_unavailable_value"}`, `"lsn":5,"sequence":"[\"7\",\"5\"]"`)))
	f.Add(uint8(4), []byte(withSchema(`{"field":"v","name":"io.debezium.time.MicroTime"},{"field":"n","name":"org.apache.kafka.connect.data.Decimal"}`, `{"id":1,"v":1,"n":"B88="}`)))
	var plans [][2]*mapping.Plan
	for _, format := range formats {
		byName := mapping.Options{Table: "Items", Record: settings.Record{Format: format, ExtraColumn: "Doc"}}
		computed := in(format, "{table: Items, when: has(data.id), version: data.id, columns: {Id: data.id + 1, Doc: data, Name: data.v.w}}")
		plans = append(plans, [2]*mapping.Plan{compile(f, byName, items(", N NUMERIC")), compile(f, computed, items(""))})
	}
	m := mapping.NewMapper()
	f.Fuzz(func(t *testing.T, format uint8, data []byte) {
		run := func(which int, data []byte) (all []mapping.Event) {
			for _, b := range batches(t, m, plans[int(format)%len(plans)][which], records(string(data))) {
				all = slices.AppendSeq(all, b.Events())
			}
			return all
		}
		all, others := run(0, data), run(1, data)
		require.True(t, all[0].Opens && all[len(all)-1].Closes)
		require.Len(t, others, len(all))
		show(t, others...)
		for i, e := range all[:min(len(all), 20)] {
			require.EqualValues(t, i, e.Index)
			require.Equal(t, e.Payload(), others[i].Payload())
			again := run(0, e.Payload())
			require.Len(t, again, 1, "%q", e.Payload())
			if e.Err() == nil {
				require.Equal(t, show(t, e), show(t, again...))
				for _, row := range e.Rows(nil) {
					once, _ := row.Merge(nil)
					twice, _ := row.Merge(once.Stored)
					require.NotNil(t, twice.Row, "a repeat is a tie")
					showRows(t, *once.Row, *twice.Row)
				}
			} else {
				require.NotNil(t, again[0].Err())
				require.Equal(t, e.Err().Cause, again[0].Err().Cause)
			}
		}
	})
}

// FuzzJSON holds the parser to a strict, independent one.
func FuzzJSON(f *testing.F) {
	for _, seed := range []string{`{"a":[1.50,"\u00e9\ud83d\ude00\\",{"]":{}}],"\"":null}`, `[1e5,-0,true ]`, `{"a":1,"a":2}`, `"\udc00"`, `01`, `{"a":1,}`} {
		f.Add([]byte(seed))
	}
	plan := compile(f, in(settings.Raw, "{table: T, columns: {Id: '1', V: meta.payload}}"), schema.New(schema.PostgreSQL, table("T", "Id bigint key, V jsonb")))
	decode := func(text []byte) (v any) {
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		_ = decoder.Decode(&v)
		return v
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		e := events(t, plan, string(text))[0]
		valid := jsontext.Value(text).IsValid()
		if !e.HasRows() {
			require.True(t, !valid || slices.ContainsFunc([]string{"levels deep", `\u0000`, "out of range"}, func(limit string) bool {
				return bytes.Contains([]byte(e.Err().Message), []byte(limit))
			}), e.Err())
			return
		}
		require.True(t, valid)
		values, err := e.Rows(nil)[0].Decode()
		require.NoError(t, err)
		require.Equal(t, decode(text), decode([]byte(values.GetValues()[1].GetStringValue())))
	})
}

// FuzzValue checks that what a key column accepts, it accepts again in its own spelling, as the same key.
func FuzzValue(f *testing.F) {
	var plans []*mapping.Plan
	for _, columnType := range []string{"INT64", "NUMERIC", "FLOAT64", "BOOL", "STRING(9)", "BYTES(9)", "DATE", "TIMESTAMP", "UUID"} {
		plans = append(plans, compile(f, routes("{table: T, unit: ms, round: true}"), database(table("T", "K "+columnType+" key"))))
		for _, group := range spellings {
			for input := range group.cases {
				if group.columnType == columnType {
					f.Add(uint8(len(plans)-1), input)
				}
			}
		}
	}
	f.Fuzz(func(t *testing.T, column uint8, value string) {
		plan := plans[int(column)%len(plans)]
		e := events(t, plan, `{"k":`+value+`}`)[0]
		if !e.HasRows() {
			return
		}
		values, err := e.Rows(nil)[0].Decode()
		require.NoError(t, err)
		again := events(t, plan, `{"k":`+marshal(values.AsSlice()[0])+`}`)[0]
		require.Equal(t, show(t, e), show(t, again))
		require.Equal(t, e.Rows(nil)[0].Key, again.Rows(nil)[0].Key)
	})
}

// FuzzMapping checks that no mapping panics, when it is compiled or when it is followed.
func FuzzMapping(f *testing.F) {
	f.Add("- table: Orders\n  when: data.a.exists(x, x > 1.5)\n  version: [data.a, {from: data.id, unit: s}]\n  columns: {Id: data.id * 2, At: {unit: ms}}")
	f.Add("- &r {table: Lines, by_name: yes, columns: {N: 'data.a[0]', Sku: string(-0.5)}}\n- *r\n- skip: true")
	f.Fuzz(func(t *testing.T, yaml string) {
		if plan, err := mapping.Compile(routes(yaml), shop()); err == nil {
			require.NotEmpty(t, show(t, events(t, plan, `{"id":1,"a":[1,2.5],"at":5,"s":"x"}`)...))
		}
	})
}
