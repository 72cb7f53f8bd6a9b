package export

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/spanner"

	"github.com/kinespan/kinespan/internal/cli"
	"github.com/kinespan/kinespan/internal/database"
	"github.com/kinespan/kinespan/internal/schema"
	"github.com/kinespan/kinespan/internal/suggest"
)

// plan is a query and the timestamp to run it at.
type plan struct {
	sql string
	at  time.Time
	// notNull names the columns, other than arrays, that are known to be NOT NULL.
	notNull []string
}

func newPlan(ctx context.Context, db *database.DB, o Options) (*plan, error) {
	p := &plan{sql: o.SQL}
	ctx, cancel := cli.FirstContact(ctx)
	defer cancel()
	// Only a single-use read takes all five bounds, so one of those chooses the timestamp for the rest.
	err := db.Read(ctx, func(ctx context.Context) error {
		probe := db.Client.Single().WithTimestampBound(o.Bound)
		err := probe.Query(ctx, spanner.NewStatement("SELECT 1")).Do(func(*spanner.Row) error { return nil })
		if err == nil {
			p.at, err = probe.Timestamp()
		}
		return err
	})
	if err != nil || o.Table == "" {
		return p, err
	}
	tables, err := database.NewSchemas(db).Since(ctx, time.Now())
	if err != nil {
		return nil, err
	}
	return p, p.selectFrom(tables, o.Table, o.Columns)
}

// selectFrom builds a query from the schema's own names, never from the user's text.
func (p *plan) selectFrom(s *schema.Schema, name string, columns []string) error {
	table := s.Table(strings.TrimSpace(name))
	if table == nil {
		var names []string
		for _, t := range s.Tables {
			names = append(names, t.Name)
		}
		return fmt.Errorf("the database has no table %q%s", name, hint(name, names, "; for a view, use --sql"))
	}
	var names, quoted []string
	for _, column := range table.Columns {
		names = append(names, column.Name)
		if !column.Nullable && !column.Array {
			p.notNull = append(p.notNull, column.Name)
		}
		if len(columns) == 0 && !column.Generated {
			quoted = append(quoted, s.Dialect.Quote(column.Name))
		}
	}
	for _, name := range columns {
		column := table.Column(strings.TrimSpace(name))
		if column == nil {
			return fmt.Errorf("table %s has no column %q%s", table.Name, name, hint(name, names, "; it has "+strings.Join(names, ", ")))
		}
		if slices.Contains(quoted, s.Dialect.Quote(column.Name)) {
			return errors.New("--columns names " + column.Name + " twice")
		}
		quoted = append(quoted, s.Dialect.Quote(column.Name))
	}
	// The alias keeps a column that is named like its table from standing for the whole row.
	p.sql = "SELECT " + strings.Join(quoted, ", ") + " FROM " + s.Dialect.Quote(table.Name) + " AS kinespan_export"
	return nil
}

func hint(name string, names []string, otherwise string) string {
	if meant := suggest.Nearest(name, names, 2); meant != "" {
		return "; did you mean " + meant + "?"
	}
	return otherwise
}
