// Package infer proposes tables that take sampled records by name, with no mapping.
package infer

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"strings"

	"github.com/kinespan/kinespan/internal/cli"
	"github.com/kinespan/kinespan/internal/envelope"
	"github.com/kinespan/kinespan/internal/jsontree"
	"github.com/kinespan/kinespan/internal/sample"
	"github.com/kinespan/kinespan/internal/schema"
	"github.com/kinespan/kinespan/internal/suggest"
	"github.com/kinespan/kinespan/settings"
)

const (
	maxColumns = 1000 // Spanner allows 1,024
	maxTables  = 5000
)

// Options say what to propose.
type Options struct {
	Format  settings.Format
	Dialect schema.Dialect
	// Table is the name of the one table. Without it, a change feed gets one for each of the source's.
	Table string
	// Key names the fields of the primary key. Without it, the key is chosen from the sample.
	Key []string
}

// table is what the sample shows of one table.
type table struct {
	name    string
	events  int
	columns []*column
	byName  map[string]*column // folded
	// homeless is the name of a field that no column can be named after, and twins are two of one event that
	// would fill the same.
	homeless, twins string
	sourceKey       []string
}

type column struct {
	field string
	valueType
	present   int // in how many events, and not null
	lastEvent int
	// values holds those of a column that may be the key.
	values map[string]struct{}
	// epochs, dates and numbers count the values that look like one, though their kind says otherwise.
	epochs, dates, numbers int
}

// Print writes a CREATE TABLE for each table, with comments on what the reader should check. Events that are
// not in the format are reported to log.
func Print(records iter.Seq[sample.Record], o Options, out, log io.Writer) error {
	if o.Format == settings.Raw {
		_, err := io.WriteString(out, rawTable(cmp.Or(o.Table, defaultTable), o.Dialect))
		return err
	}
	tables, bad, firstBad := observe(records, o)
	switch {
	case len(tables) == 0 && bad > 0:
		return fmt.Errorf("no record is in RECORD_FORMAT=%s; %s", o.Format, firstBad)
	case len(tables) == 0:
		return errors.New("there are no events to go by; put some in the stream, or use --sample FILE")
	case len(tables) > maxTables:
		return fmt.Errorf("the events name more than Spanner's %d tables; set SPANNER_TABLE", maxTables)
	case bad > 0:
		fmt.Fprintf(log, "kinespan: left out %s; %s\n", cli.Count(bad, "bad event"), firstBad)
	}
	statements := make([]string, len(tables))
	for i, t := range tables {
		var err error
		if statements[i], err = t.create(o); err != nil {
			return err
		}
	}
	_, err := io.WriteString(out, strings.Join(statements, "\n"))
	return err
}

func observe(records iter.Seq[sample.Record], o Options) (tables []*table, bad int, firstBad string) {
	var decoder envelope.Decoder
	byName := map[string]*table{}
	for r := range records {
		decoder.Reset(o.Format, r.Data)
		for e := decoder.Next(); e != nil; e = decoder.Next() {
			if errors.Is(e.Err, envelope.ErrEmpty) || errors.Is(e.Err, envelope.ErrControl) || e.Op == envelope.Truncate {
				continue
			}
			if e.Err != nil {
				if bad++; bad == 1 {
					firstBad = cli.Printable(r.Place + ": " + e.Err.Error())
				}
				continue
			}
			name := cmp.Or(o.Table, strings.ReplaceAll(string(e.Table), ".", "_"), defaultTable)
			t := byName[suggest.Fold(name)]
			if t == nil {
				t = &table{name: name, byName: map[string]*column{}, sourceKey: sourceKey(e)}
				byName[suggest.Fold(name)], tables = t, append(tables, t)
			}
			t.add(e)
		}
	}
	return tables, bad, firstBad
}

var (
	// nameable is the fields that the mapping finds a column for, since it disregards _ and -.
	nameable   = regexp.MustCompile(`^[_-]*[A-Za-z][\w-]{0,63}$`)
	idLike     = regexp.MustCompile(`(^|[_-])(?i:id|uuid|guid|key)$|[a-z](Id|ID|Uuid|UUID|Key)$`)
	epoch      = regexp.MustCompile(`^[12]\d{9}(\d{3}){0,3}$`)
	dateLike   = regexp.MustCompile(`^(\d{1,4}[./-]\d\d?[./-]\d{2,4}|\d\d?[ -][A-Za-z]{3,9}[ -]\d{4}|[A-Za-z]{3,9} \d\d?, \d{4})($|[ T])`)
	numberLike = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?$`)
)

func (t *table) add(e *envelope.Event) {
	t.events++
	for v := range e.Value.Children() {
		name := string(v.Name())
		if e.OwnPrefix != "" && strings.HasPrefix(name, e.OwnPrefix) {
			continue
		}
		c := t.byName[suggest.Fold(name)]
		if c == nil {
			if !nameable.MatchString(name) || len(t.columns) == maxColumns {
				t.homeless = cmp.Or(t.homeless, fmt.Sprintf("%.80q", name))
				continue
			}
			if c = (&column{field: name}); idLike.MatchString(name) {
				c.values = map[string]struct{}{}
			}
			t.byName[suggest.Fold(name)], t.columns = c, append(t.columns, c)
		}
		if c.lastEvent == t.events {
			t.twins = fmt.Sprintf("%.80q and %.80q", c.field, name)
			continue
		}
		c.lastEvent = t.events
		c.observe(v)
	}
}

func (c *column) observe(v jsontree.Value) {
	if c.add(v); !v.Present() {
		return
	}
	if c.present++; c.values != nil && (c.whole == integer || c.whole == text) {
		c.values[string(v.Text())] = struct{}{}
	}
	switch quoted := v.Kind() == jsontree.String; {
	case !quoted && epoch.Match(v.Text()):
		c.epochs++
	case quoted && dateLike.Match(v.Text()):
		c.dates++
	case quoted && numberLike.Match(v.Text()):
		c.numbers++
	}
}
