package check

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/kinespan/kinespan/internal/cli"
	"github.com/kinespan/kinespan/internal/record"
	"github.com/kinespan/kinespan/internal/sample"
	"github.com/kinespan/kinespan/internal/schema"
	"github.com/kinespan/kinespan/mapping"
	"github.com/kinespan/kinespan/settings"
)

const (
	shownErrors = 10 // different ones
	shownValue  = 60 // characters
)

// trial is what the mapping makes of the sample.
type trial struct {
	records, events, rows, skipped, bad int
	errors                              map[mapping.Error]*tally
	shown                               []placed
	keys                                map[*schema.Table]*trend
}

type tally struct {
	count, order int
	first        string // place
}

type placed struct {
	place string
	rows  []mapping.Row
}

func (c *checker) checkRecords(context.Context) {
	if c.options.File != "" {
		var err error
		if c.records, err = sample.File(c.options.File, c.settings.Record.Format); err != nil {
			c.say(fail, "records", "%v", err)
			return
		}
	}
	if c.plan == nil {
		c.say(skip, "records", "needs the mapping")
		return
	}
	t := &trial{errors: map[mapping.Error]*tally{}, keys: map[*schema.Table]*trend{}}
	for _, table := range c.plan.Tables() {
		t.keys[table] = new(trend)
	}
	mapper := mapping.NewMapper()
	if c.records == nil {
		c.records = slices.Values([]sample.Record{})
	}
	for r := range c.records {
		t.records++
		_ = mapper.Map(c.plan, r.Shard, []record.Record{r.Record}, func(batch *mapping.Batch) error { // only this could fail it
			for e := range batch.Events() {
				t.add(e, r.Place, c.options.Show)
			}
			return nil
		})
	}
	c.judge(t)
	if paths := mapper.UnseenPaths(c.plan); len(paths) > 0 {
		c.say(warn, "paths", "never found in the sample: %s", strings.Join(paths, ", "))
	}
	c.checkKeys(t.keys)
	for _, event := range t.shown {
		c.show(event)
	}
}

func (t *trial) add(e mapping.Event, place string, show int) {
	rows := e.Rows(nil)
	switch t.events++; {
	case e.Err() != nil:
		if t.errors[*e.Err()] == nil {
			t.errors[*e.Err()] = &tally{order: t.bad, first: place}
		}
		t.errors[*e.Err()].count++
		t.bad++
	case !e.HasRows():
		t.skipped++
	case len(t.shown) < show:
		t.shown = append(t.shown, placed{place, rows})
	}
	for _, row := range rows {
		if t.rows++; t.keys[row.Shape.Table] == nil {
			t.keys[row.Shape.Table] = new(trend)
		}
		t.keys[row.Shape.Table].add(row.Key)
	}
}

func (c *checker) judge(t *trial) {
	if t.events == 0 {
		c.say(warn, "records", "none could be read from the stream, so the mapping is untried; use --sample FILE")
		return
	}
	verdict := pass
	lines := []string{fmt.Sprintf("%s: %s, %s, %d skipped, %d bad",
		cli.Count(t.records, "record"), cli.Count(t.events, "event"), cli.Count(t.rows, "row"), t.skipped, t.bad)}
	switch {
	case t.bad > 0 && c.settings.Spanner.FailureMode == settings.FailFast:
		verdict, lines[0] = fail, lines[0]+"; the daemon would stop at the first"
	case t.bad > 0 && t.rows == 0:
		verdict, lines[0] = fail, lines[0]+"; the daemon would write nothing but dead letters"
	case t.bad > 0:
		verdict, lines[0] = warn, lines[0]+"; those would become dead letters"
	case t.rows == 0:
		verdict = warn
	}
	kinds := slices.SortedFunc(maps.Keys(t.errors), func(a, b mapping.Error) int {
		return cmp.Or(t.errors[b].count-t.errors[a].count, t.errors[a].order-t.errors[b].order)
	})
	for _, kind := range kinds[:min(len(kinds), shownErrors)] {
		where := t.errors[kind].first
		if more := t.errors[kind].count - 1; more > 0 {
			where += fmt.Sprintf(" and %d more", more)
		}
		lines = append(lines, fmt.Sprintf("%s: %s: %s", where, kind.Cause, cli.Printable(kind.Message)))
	}
	if more := len(kinds) - shownErrors; more > 0 {
		lines = append(lines, "and "+cli.Count(more, "other error"))
	}
	c.say(verdict, "records", "%s", strings.Join(lines, "\n"))
}

func (c *checker) show(event placed) {
	table := cli.NewTable(c.out)
	for _, row := range event.rows {
		table.Row()
		table.Row(fmt.Sprintf("%s: %s %s", event.place, row.Shape.Mode, row.Shape.Table.Name))
		values, err := row.Decode()
		if err != nil {
			table.Row(err)
		}
		names := row.Shape.Columns(nil)
		for i, value := range values.GetValues() {
			column := row.Shape.Table.Column(names[i])
			text := spell(value, column.Kind)
			if cut := fmt.Sprintf("%.*s", shownValue, text); cut != text {
				text = cut + "…"
			}
			table.Row("", column.Name, column.Declared, text)
		}
	}
	_ = table.Flush() // as for every line: the exit code tells the result
}

func spell(value *structpb.Value, kind schema.Kind) string {
	switch v := value.GetKind().(type) {
	case *structpb.Value_NullValue:
		return "NULL"
	case *structpb.Value_ListValue:
		elements := make([]string, len(v.ListValue.GetValues()))
		for i, element := range v.ListValue.GetValues() {
			elements[i] = spell(element, kind)
		}
		return "[" + strings.Join(elements, ", ") + "]"
	case *structpb.Value_StringValue:
		if kind == schema.String {
			return strconv.Quote(v.StringValue)
		}
	}
	return fmt.Sprint(value.AsInterface())
}
