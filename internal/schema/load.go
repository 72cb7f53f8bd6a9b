package schema

import (
	"context"
	"fmt"
	"slices"
	"time"

	"cloud.google.com/go/spanner"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/structpb"
)

// The queries are valid in both dialects. Each row starts with a schema's and a table's name.
const (
	userSchemas = ` NOT IN ('INFORMATION_SCHEMA', 'SPANNER_SYS', 'information_schema', 'spanner_sys', 'pg_catalog')`

	dialectQuery = `SELECT option_value FROM information_schema.database_options WHERE option_name = 'database_dialect'`

	tablesQuery = `SELECT table_schema, table_name, parent_table_name FROM information_schema.tables
		WHERE table_type = 'BASE TABLE' AND table_schema` + userSchemas

	columnsQuery = `SELECT c.table_schema, c.table_name, c.column_name, c.spanner_type, c.is_nullable,
			c.column_default IS NOT NULL, c.is_identity, c.is_generated, o.option_value
		FROM information_schema.columns c LEFT JOIN information_schema.column_options o
			ON o.table_schema = c.table_schema AND o.table_name = c.table_name AND o.column_name = c.column_name
			AND o.option_name = 'allow_commit_timestamp'
		WHERE c.table_schema` + userSchemas + ` ORDER BY c.ordinal_position`

	indexesQuery = `SELECT c.table_schema, c.table_name, c.index_name, i.index_type, i.is_unique, c.column_name, c.column_ordering
		FROM information_schema.index_columns c JOIN information_schema.indexes i
			ON i.table_schema = c.table_schema AND i.table_name = c.table_name AND i.index_name = c.index_name
		WHERE c.table_schema` + userSchemas + `
		ORDER BY c.index_name, COALESCE(c.ordinal_position, 1000000), c.column_name`

	foreignKeysQuery = `SELECT f.table_schema, f.table_name, u.table_schema, u.table_name
		FROM information_schema.table_constraints f JOIN information_schema.constraint_table_usage u
			ON u.constraint_schema = f.constraint_schema AND u.constraint_name = f.constraint_name
		WHERE f.constraint_type = 'FOREIGN KEY' AND f.table_schema` + userSchemas + ` ORDER BY 1, 2, 3, 4`
)

// LoadDialect returns the dialect of the client's database.
func LoadDialect(ctx context.Context, client *spanner.Client) (Dialect, error) {
	return readDialect(ctx, client.Single())
}

// Load reads the schema of the client's database, all at one timestamp. It opens no multi-use transaction.
func Load(ctx context.Context, client *spanner.Client) (*Schema, error) {
	first := client.Single()
	dialect, err := readDialect(ctx, first)
	if err != nil {
		return nil, err
	}
	at, err := first.Timestamp()
	if err != nil {
		return nil, fmt.Errorf("read the schema: %w", err)
	}
	results, err := queryAll(ctx, client, at, tablesQuery, columnsQuery, indexesQuery, foreignKeysQuery)
	if err != nil {
		return nil, err
	}
	b := builder{dialect: dialect, byName: map[string]*Table{}}
	tables := b.addTables(results[0])
	b.addColumns(results[1])
	b.addIndexes(results[2])
	b.addForeignKeys(results[3])
	return New(dialect, tables...), nil
}

func readDialect(ctx context.Context, tx *spanner.ReadOnlyTransaction) (Dialect, error) {
	rows, err := query(ctx, tx, dialectQuery)
	if len(rows) > 0 && rows[0].text(0) == "POSTGRESQL" {
		return PostgreSQL, err
	}
	return GoogleSQL, err
}

func queryAll(ctx context.Context, client *spanner.Client, at time.Time, queries ...string) ([][]row, error) {
	results := make([][]row, len(queries))
	group, ctx := errgroup.WithContext(ctx)
	for i, sql := range queries {
		group.Go(func() (err error) {
			results[i], err = query(ctx, client.Single().WithTimestampBound(spanner.ReadTimestamp(at)), sql)
			return err
		})
	}
	return results, group.Wait()
}

func query(ctx context.Context, tx *spanner.ReadOnlyTransaction, sql string) (rows []row, err error) {
	err = tx.Query(ctx, spanner.NewStatement(sql)).Do(func(r *spanner.Row) error {
		values := make(row, r.Size())
		for i := range values {
			values[i] = r.ColumnValue(i)
		}
		rows = append(rows, values)
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read the schema: %w", err)
	}
	return rows, nil
}

type row []*structpb.Value

func (r row) text(i int) string { return r[i].GetStringValue() }

// yes reads a flag, which INFORMATION_SCHEMA spells in several ways.
func (r row) yes(i int) bool {
	return r[i].GetBoolValue() || slices.Contains([]string{"YES", "TRUE", "ALWAYS"}, r.text(i))
}

// builder assembles tables from the queries' rows. It passes over views, and over what a database role hides.
type builder struct {
	dialect Dialect
	byName  map[string]*Table
}

func (b builder) qualify(schema, table string) string {
	if schema == "" || schema == "public" && b.dialect == PostgreSQL {
		return table
	}
	return schema + "." + table
}

func (b builder) table(r row, at int) *Table { return b.byName[b.qualify(r.text(at), r.text(at+1))] }

func (b builder) addTables(rows []row) []*Table {
	tables := make([]*Table, len(rows))
	for i, r := range rows {
		tables[i] = &Table{Name: b.qualify(r.text(0), r.text(1))}
		b.byName[tables[i].Name] = tables[i]
	}
	for i, r := range rows {
		if tables[i].Parent = b.byName[b.qualify(r.text(0), r.text(2))]; tables[i].Parent == nil {
			tables[i].Parent = b.byName[r.text(2)]
		}
	}
	return tables
}

func (b builder) addColumns(rows []row) {
	for _, r := range rows {
		if t := b.table(r, 0); t != nil {
			t.Columns = append(t.Columns, &Column{
				Name:            r.text(2),
				Type:            ParseType(r.text(3)),
				Nullable:        r.yes(4),
				HasDefault:      r.yes(5) || r.yes(6),
				Generated:       r.yes(7),
				CommitTimestamp: r.yes(8) || r.text(3) == pgCommitTimestamp,
			})
		}
	}
}

func (b builder) addIndexes(rows []row) {
	for _, r := range rows {
		t := b.table(r, 0)
		if t == nil {
			continue
		}
		name, column := r.text(2), t.Column(r.text(5))
		switch {
		case column == nil:
		case r.text(3) == "PRIMARY_KEY":
			t.Key = append(t.Key, KeyPart{Column: column, Descending: r.text(6) == "DESC"})
		case len(t.Indexes) > 0 && t.Indexes[len(t.Indexes)-1].Name == name:
			last := &t.Indexes[len(t.Indexes)-1]
			last.Columns = append(last.Columns, column)
		default:
			t.Indexes = append(t.Indexes, Index{Name: name, Unique: r.yes(4), Columns: []*Column{column}})
		}
	}
}

func (b builder) addForeignKeys(rows []row) {
	for _, r := range rows {
		if from, to := b.table(r, 0), b.table(r, 2); from != nil && to != nil && !slices.Contains(from.References, to) {
			from.References = append(from.References, to)
		}
	}
}
