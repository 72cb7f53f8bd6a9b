package export

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/spanner"

	"github.com/kinespan/kinespan/internal/database"
	"github.com/kinespan/kinespan/internal/schema"
	"github.com/kinespan/kinespan/internal/suggest"
)

// startDeadline bounds the first calls, which the client would repeat for ever against a wrong endpoint.
const startDeadline = 30 * time.Second

// plan returns the query and the timestamp to run it at.
func plan(ctx context.Context, db *database.DB, o Options) (sql string, at time.Time, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, startDeadline,
		fmt.Errorf("no answer from Spanner within %v: check the endpoint, the credentials and the network", startDeadline))
	defer cancel()
	// Only a single-use read takes all five bounds, so one of those chooses the timestamp for the rest.
	err = db.Read(ctx, func(ctx context.Context) error {
		probe := db.Client.Single().WithTimestampBound(o.Bound)
		err := probe.Query(ctx, spanner.NewStatement("SELECT 1")).Do(func(*spanner.Row) error { return nil })
		if err == nil {
			at, err = probe.Timestamp()
		}
		return err
	})
	if err != nil || o.Table == "" {
		return o.SQL, at, err
	}
	tables, err := database.NewSchemas(db).Since(ctx, time.Now())
	if err != nil {
		return "", at, err
	}
	sql, err = selectFrom(tables, o.Table, o.Columns)
	return sql, at, err
}

// selectFrom builds a query from the schema's own names, never from the user's text.
func selectFrom(s *schema.Schema, name string, columns []string) (string, error) {
	table := s.Table(strings.TrimSpace(name))
	if table == nil {
		var names []string
		for _, t := range s.Tables {
			names = append(names, t.Name)
		}
		return "", fmt.Errorf("the database has no table %q%s", name, hint(name, names, "; for a view, use --sql"))
	}
	var names, quoted []string
	for _, column := range table.Columns {
		names = append(names, column.Name)
		if len(columns) == 0 && !column.Generated {
			quoted = append(quoted, s.Dialect.Quote(column.Name))
		}
	}
	for _, name := range columns {
		column := table.Column(strings.TrimSpace(name))
		if column == nil {
			return "", fmt.Errorf("table %s has no column %q%s", table.Name, name, hint(name, names, ""))
		}
		if slices.Contains(quoted, s.Dialect.Quote(column.Name)) {
			return "", errors.New("--columns names " + column.Name + " twice")
		}
		quoted = append(quoted, s.Dialect.Quote(column.Name))
	}
	// The alias keeps a column that is named like its table from standing for the whole row.
	return "SELECT " + strings.Join(quoted, ", ") + " FROM " + s.Dialect.Quote(table.Name) + " AS kinespan_export", nil
}

func hint(name string, names []string, otherwise string) string {
	if meant := suggest.Nearest(name, names, 2); meant != "" {
		return "; did you mean " + meant + "?"
	}
	return otherwise
}
