package infer

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kinespan/kinespan/internal/cli"
	"github.com/kinespan/kinespan/internal/schema"
	"github.com/kinespan/kinespan/internal/suggest"
)

const defaultTable = "Events"

// statement is a CREATE TABLE in the making.
type statement struct {
	dialect             schema.Dialect
	notes, columns, key []string
}

func (t *table) create(o Options) (string, error) {
	key, why, err := t.key(o)
	if err != nil {
		return "", err
	}
	s := &statement{dialect: o.Dialect, notes: []string{"Proposed from " + cli.Count(t.events, "event") + "."}}
	if why != "" {
		s.notes = append(s.notes, why)
	}
	if key == nil {
		generated := [...]string{"STRING(36) NOT NULL DEFAULT (GENERATE_UUID())", "varchar(36) NOT NULL DEFAULT spanner.generate_uuid()"}
		s.addKey(t.freeName("row_id"), generated[o.Dialect])
	}
	for _, c := range key {
		s.addKey(c.field, c.spell(o.Dialect)+" NOT NULL")
	}
	for _, c := range t.columns {
		if !slices.Contains(key, c) {
			s.add(c.field, c.spell(o.Dialect), c.hint())
		}
	}
	if t.homeless != "" {
		extra := t.freeName("extra")
		s.add(extra, typeNames[document][o.Dialect], "")
		s.notes = append(s.notes, fmt.Sprintf("Fields such as %s get no column: set RECORD_EXTRA_COLUMN=%s, or name them in a mapping.", t.homeless, extra))
	}
	if t.twins != "" {
		s.notes = append(s.notes, fmt.Sprintf("Fields %s would fill one column: add another, and tell them apart in a mapping.", t.twins))
	}
	if o.Table != "" {
		return s.spell(o.Table), nil
	}
	return s.spell(identifier(t.name, o.Dialect)), nil
}

// rawTable takes a raw record and its meta. Its key spreads writes as the stream's keys do.
func rawTable(name string, dialect schema.Dialect) string {
	s := &statement{dialect: dialect, notes: []string{"One row for each record, with its bytes as they are."}}
	for _, part := range []string{"partition_key", "shard_id", "sequence_number"} {
		s.addKey(part, typeNames[text][dialect]+" NOT NULL")
	}
	s.addKey("index", typeNames[integer][dialect]+" NOT NULL")
	s.add("arrival_time", typeNames[timestamp][dialect], "")
	s.add("payload", typeNames[binary][dialect], "")
	return s.spell(name)
}

func (t *table) freeName(name string) string {
	for t.byName[suggest.Fold(name)] != nil {
		name += "1"
	}
	return name
}

func (c *column) hint() string {
	switch {
	case c.whole == unknown:
		return "always null in the sample"
	case c.whole == integer && c.epochs == c.present && c.values == nil:
		return "if this is a time, a timestamp column takes it with RECORD_EPOCH_UNIT"
	case c.whole == text && c.dates == c.present:
		return "these look like dates, but only ISO 8601 (2024-05-01) can fill a date or timestamp column"
	case c.whole == text && c.numbers == c.present && c.values == nil:
		return "these are numbers in quotes, which a numeric column would take too"
	}
	return ""
}

var (
	unfit = regexp.MustCompile(`\W`)
	hump  = regexp.MustCompile(`([a-z\d])([A-Z])`)
)

// identifier returns a name that Spanner allows and that the mapping takes for the given one.
func identifier(name string, dialect schema.Dialect) string {
	name = strings.TrimLeft(unfit.ReplaceAllString(name, "_"), "_")
	if dialect == schema.PostgreSQL { // where capitals would have to be quoted in every query
		return strings.ToLower(hump.ReplaceAllString(name, "${1}_$2"))
	}
	return name
}

func (s *statement) add(field, definition, hint string) {
	name := identifier(field, s.dialect)
	if s.columns = append(s.columns, s.dialect.Quote(name)+" "+definition); hint != "" {
		s.notes = append(s.notes, name+": "+hint+".")
	}
}

func (s *statement) addKey(field, definition string) {
	s.add(field, definition, "")
	s.key = append(s.key, s.dialect.Quote(identifier(field, s.dialect)))
}

func (s *statement) spell(table string) string {
	var text strings.Builder
	for _, note := range s.notes {
		fmt.Fprintln(&text, "--", cli.Printable(note))
	}
	layout := "CREATE TABLE %s (\n  %s\n) PRIMARY KEY (%s);\n"
	if s.dialect == schema.PostgreSQL {
		layout = "CREATE TABLE %s (\n  %s,\n  PRIMARY KEY (%s)\n);\n"
	}
	fmt.Fprintf(&text, layout, s.dialect.Quote(table), strings.Join(s.columns, ",\n  "), strings.Join(s.key, ", "))
	return text.String()
}
