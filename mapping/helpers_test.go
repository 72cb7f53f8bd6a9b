package mapping_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/stretchr/testify/require"

	"github.com/kinespan/kinespan/internal/record"
	"github.com/kinespan/kinespan/internal/schema"
	"github.com/kinespan/kinespan/mapping"
	"github.com/kinespan/kinespan/settings"
)

var arrival = time.Date(2024, 5, 1, 10, 0, 0, 123e6, time.UTC)

// table describes a table without a database: "Id INT64 key, Name STRING(5) required".
func table(name, columns string) *schema.Table {
	t := &schema.Table{Name: name}
	for spec := range strings.SplitSeq(columns, ",") {
		words := strings.Fields(spec)
		has := func(word string) bool { return strings.Contains(spec, " "+word) }
		c := &schema.Column{
			Name: words[0], Type: schema.ParseType(words[1]), Nullable: !has("required"),
			HasDefault: has("default"), Generated: has("generated"), CommitTimestamp: has("commit"),
		}
		if t.Columns = append(t.Columns, c); has("key") {
			t.Key = append(t.Key, schema.KeyPart{Column: c, Descending: has("desc")})
		}
	}
	return t
}

func database(tables ...*schema.Table) *schema.Schema { return schema.New(schema.GoogleSQL, tables...) }

func compile(t require.TestingT, options mapping.Options, s *schema.Schema) *mapping.Plan {
	plan, err := mapping.Compile(options, s)
	require.NoError(t, err)
	return plan
}

func into(table string) mapping.Options { return mapping.Options{Table: table} }

func routes(yaml string) mapping.Options { return in(settings.JSON, yaml) }

func in(format settings.Format, yaml string) mapping.Options {
	return mapping.Options{Record: settings.Record{Format: format, Mapping: yaml}}
}

func records(data ...string) []record.Record {
	all := make([]record.Record, len(data))
	for i := range data {
		all[i] = record.Record{Sequence: fmt.Append(nil, 100+i), PartitionKey: []byte("key"), Data: []byte(data[i]), Arrival: arrival}
	}
	return all
}

func batches(t require.TestingT, m *mapping.Mapper, plan *mapping.Plan, input []record.Record) (all []*mapping.Batch) {
	require.NoError(t, m.Map(plan, "shard-1", input, func(b *mapping.Batch) error {
		all = append(all, b)
		return nil
	}))
	return all
}

func events(t require.TestingT, plan *mapping.Plan, data ...string) (all []mapping.Event) {
	for _, b := range batches(t, mapping.NewMapper(), plan, records(data...)) {
		all = slices.AppendSeq(all, b.Events())
	}
	return all
}

// show gives a line for each row, skip or error: `update T Id="1" Ok=true`, `skip empty`, `bad_value: ...`.
func show(t require.TestingT, events ...mapping.Event) (lines []string) {
	for _, e := range events {
		if e.Err() != nil {
			lines = append(lines, fmt.Sprintf("%s: %s", e.Err().Cause, e.Err().Message))
		} else if e.Skip != 0 {
			lines = append(lines, "skip "+e.Skip.String())
		}
		lines = append(lines, showRows(t, e.Rows(nil)...)...)
	}
	return lines
}

func showRows(t require.TestingT, rows ...mapping.Row) (lines []string) {
	for _, row := range rows {
		values, err := row.Decode()
		require.NoError(t, err)
		require.Len(t, values.GetValues(), len(row.Shape.Columns(nil)))
		words := []string{strings.Replace(string(row.Shape.Mode), "insert_or_update", "upsert", 1), row.Shape.Table.Name}
		for i, v := range values.AsSlice() {
			var text bytes.Buffer
			encoder := json.NewEncoder(&text)
			encoder.SetEscapeHTML(false)
			require.NoError(t, encoder.Encode(v))
			words = append(words, row.Shape.Columns(nil)[i]+"="+strings.TrimSpace(text.String()))
		}
		lines = append(lines, strings.Join(words, " "))
	}
	return lines
}

// expect maps one record. A wanted line that ends in "..." is the start of one.
func expect(t *testing.T, plan *mapping.Plan, data string, want ...string) {
	t.Helper()
	got := show(t, events(t, plan, data)...)
	for i := range min(len(got), len(want)) {
		if start, ok := strings.CutSuffix(want[i], "..."); ok && strings.HasPrefix(got[i], start) {
			got[i] = want[i]
		}
	}
	if strings.Join(got, "\n") != strings.Join(want, "\n") {
		t.Errorf("record %.300q\n got: %s\nwant: %s", data, strings.Join(got, "\n      "), strings.Join(want, "\n      "))
	}
}

func gzipped(data string) string {
	var out bytes.Buffer
	w, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	_, _ = w.Write([]byte(data))
	_ = w.Close()
	return out.String()
}
