package mapping_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kinespan/kinespan/internal/record"
	"github.com/kinespan/kinespan/mapping"
	"github.com/kinespan/kinespan/settings"
)

// orderFields make a 300-byte row. %d is the row's number.
var orderFields = []struct{ name, columnType, dynamoDBType, value string }{
	{"order_id", "STRING(36)", "S", `"7f3c2a90-5b1e-4c7d-9a42-%012d"`},
	{"customer_id", "INT64", "N", `4%06d`},
	{"status", "STRING(16)", "S", `"shipped"`},
	{"total", "NUMERIC", "N", `1%03d.95`},
	{"quantity", "INT64", "N", `3`},
	{"weight", "FLOAT64", "N", `1%d.375`},
	{"gift", "BOOL", "BOOL", `false`},
	{"placed_at", "TIMESTAMP", "S", `"2024-05-01T10:00:00.%06dZ"`},
	{"email", "STRING(MAX)", "S", `"customer%d@example.com"`},
	{"note", "STRING(MAX)", "S", `"Leave the parcel with the neighbour at number %d, please"`},
}

type workload struct {
	name    string
	options mapping.Options
	copies  int // of the ten fields
	record  func(i int, row func(typed, sparse bool) string) string
}

func plainRow(_ int, row func(typed, sparse bool) string) string { return row(false, false) }

func paths(prefix string, copies int) (yaml string) {
	for c := range copies {
		for _, f := range orderFields {
			name := f.name + strings.Repeat("x", c)
			yaml += fmt.Sprintf("    %s: %s.%s\n", name, prefix, name)
		}
	}
	return "  columns:\n" + yaml
}

var workloads = []workload{
	{"by name", into("Orders"), 1, plainRow},
	{"by name, 50 columns", into("Orders"), 5, plainRow},
	{"by name, sparse", into("Orders"), 1, func(_ int, row func(typed, sparse bool) string) string { return row(false, true) }},
	{"paths", routes("- table: Orders\n" + paths("data", 1)), 1, plainRow},
	{"paths, 50 columns", routes("- table: Orders\n" + paths("data", 5)), 5, plainRow},
	{"nested paths", routes("- table: Orders\n" + paths("data.detail", 1)), 1, func(_ int, row func(typed, sparse bool) string) string {
		return `{"source":"shop","detail":` + row(false, false) + `}`
	}},
	{"version", routes("- table: Orders\n  version: data.placed_at"), 1, plainRow},
	{"when", routes("- table: Orders\n  when: data.status == 'shipped' && data.total >= 1.5"), 1, plainRow},
	{"arithmetic", routes("- table: Orders\n  by_name: true\n  columns: {total: data.total * data.quantity}"), 1, plainRow},
	{"raw", in(settings.Raw, "- table: Raw"), 1, plainRow},
	{"cloudwatch", in(settings.CloudWatch, "- table: Logs"), 1, func(i int, row func(typed, sparse bool) string) string {
		var logEvents []string
		for j := range 20 {
			logEvents = append(logEvents, fmt.Sprintf(`{"id":"%056d","timestamp":1700000000123,"message":%q}`, i*20+j, row(false, false)))
		}
		return `{"messageType":"DATA_MESSAGE","logGroup":"/app","logStream":"web","logEvents":[` + strings.Join(logEvents, ",") + `]}`
	}},
	{"dynamodb", in(settings.DynamoDB, ""), 1, func(_ int, row func(typed, sparse bool) string) string {
		return `{"eventID":"e1","eventName":"INSERT","tableName":"orders","eventSource":"aws:dynamodb","dynamodb":` +
			`{"ApproximateCreationDateTime":1700000000123,"Keys":{"order_id":{"S":"c1"}},"NewImage":` + row(true, false) + `}}`
	}},
	{"dms", in(settings.DMS, ""), 1, func(_ int, row func(typed, sparse bool) string) string {
		return `{"data":` + row(false, false) + `,"metadata":{"timestamp":"2024-05-01T10:00:00.123456Z","record-type":"data",` +
			`"operation":"update","schema-name":"shop","table-name":"orders"}}`
	}},
	{"debezium", in(settings.Debezium, ""), 1, func(i int, row func(typed, sparse bool) string) string {
		return fmt.Sprintf(`{"before":%s,"after":%[1]s,"source":{"schema":"public","table":"orders","lsn":%d},"op":"u"}`, row(false, false), i)
	}},
}

func (w workload) prepare(t testing.TB, count int) (*mapping.Plan, []record.Record) {
	var columns, data []string
	for c := range w.copies {
		for _, f := range orderFields {
			columns = append(columns, f.name+strings.Repeat("x", c)+" "+f.columnType)
		}
	}
	columns[0] += " key"
	for i := range count {
		data = append(data, w.record(i, func(typed, sparse bool) string {
			var fields []string
			for n := range w.copies * len(orderFields) {
				f := orderFields[n%len(orderFields)]
				value := f.value
				if strings.Contains(value, "%") {
					value = fmt.Sprintf(value, i)
				}
				if typed && f.dynamoDBType == "N" {
					value = `"` + value + `"`
				}
				if typed {
					value = fmt.Sprintf(`{%q:%s}`, f.dynamoDBType, value)
				}
				if !sparse || n == 0 || (i*7919>>n)&1 == 1 {
					fields = append(fields, fmt.Sprintf("%q:%s", f.name+strings.Repeat("x", n/len(orderFields)), value))
				}
			}
			return "{" + strings.Join(fields, ",") + "}"
		}))
	}
	return compile(t, w.options, database(
		table("Orders", strings.Join(columns, ",")),
		table("Raw", "SequenceNumber STRING(MAX) key, Index INT64 key, ArrivalTime TIMESTAMP, Payload BYTES(MAX)"),
		table("Logs", "Id STRING(MAX) key, Timestamp TIMESTAMP, Message STRING(MAX), LogGroup STRING(MAX)"),
	)), records(data...)
}

func discard(batch *mapping.Batch) error {
	batch.Recycle()
	return nil
}

func BenchmarkMap(b *testing.B) {
	for _, w := range workloads {
		b.Run(w.name, func(b *testing.B) {
			plan, input := w.prepare(b, 1000)
			m, size := mapping.NewMapper(), 0
			require.NotEmpty(b, batches(b, m, plan, input)[0].Event(0).Rows(nil))
			for _, r := range input {
				size += len(r.Data)
			}
			b.ReportAllocs()
			for b.Loop() {
				_ = m.Map(plan, "shard-1", input, discard)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(input)), "ns/record")
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*size), "ns/byte")
		})
	}
}

func TestEventsCostNoAllocation(t *testing.T) {
	for _, w := range workloads {
		if w.name == "when" || w.name == "arithmetic" || w.name == "cloudwatch" {
			continue // the interpreter allocates, and so does each message of log events
		}
		plan, input := w.prepare(t, 80)
		m := mapping.NewMapper()
		for e := range batches(t, m, plan, input)[0].Events() {
			require.Nil(t, e.Err(), w.name)
		}
		assert.LessOrEqual(t, testing.AllocsPerRun(50, func() { _ = m.Map(plan, "shard-1", input, discard) }), 7.0, w.name) // of the batch
	}
}

func BenchmarkMerge(b *testing.B) {
	for _, w := range workloads {
		plan, input := w.prepare(b, 1)
		row := &batches(b, mapping.NewMapper(), plan, input)[0].Event(0).Rows(nil)[0]
		if !row.Versioned() {
			continue
		}
		b.Run(w.name, func(b *testing.B) {
			first, _ := row.Merge(nil)
			b.ReportAllocs()
			for b.Loop() {
				_, _ = row.Merge(first.Stored)
			}
		})
	}
}
