package spannerproxy

import (
	"context"
	"strings"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
)

// schema is what the limits need to know of a database. Names are in lower
// case, and those of tables in a named schema are qualified.
type schema map[string]table

type table struct {
	columns map[string]column
	indexes map[string]bool // secondary ones
}

type column struct {
	kind    columnKind
	derived bool // generated or defaulted, so written even when left out
	indexes int  // secondary indexes that hold it
}

type columnKind int

const (
	otherColumn columnKind = iota
	bytesColumn
	jsonColumn  // GoogleSQL
	jsonbColumn // PostgreSQL
)

var columnKinds = map[string]columnKind{"BYTES": bytesColumn, "bytea": bytesColumn, "JSON": jsonColumn, "jsonb": jsonbColumn}

// schemaQuery lists each column, then each use of one by a secondary index. It
// suits both dialects, and is one query because each is slow on the emulator.
const schemaQuery = `
SELECT table_schema, table_name, column_name, '', spanner_type, is_generated = 'ALWAYS' OR column_default IS NOT NULL
FROM information_schema.columns WHERE LOWER(table_schema) NOT IN ('information_schema', 'spanner_sys', 'pg_catalog')
UNION ALL
SELECT table_schema, table_name, column_name, index_name, '', FALSE
FROM information_schema.index_columns WHERE index_name <> 'PRIMARY_KEY'`

func (p *Proxy) loadSchema(ctx context.Context, session string) (schema, error) {
	result, err := p.backend.ExecuteSql(ctx, &spannerpb.ExecuteSqlRequest{Session: session, Sql: schemaQuery})
	if err != nil {
		return nil, err
	}
	s := schema{}
	for _, row := range result.GetRows() {
		text := func(i int) string { return row.GetValues()[i].GetStringValue() }
		tableName, columnName, index := strings.ToLower(text(1)), strings.ToLower(text(2)), text(3)
		if namespace := text(0); namespace != "" && namespace != "public" {
			tableName = strings.ToLower(namespace) + "." + tableName
		}
		t, ok := s[tableName]
		if !ok {
			t = table{columns: map[string]column{}, indexes: map[string]bool{}}
			s[tableName] = t
		}
		c := t.columns[columnName]
		if index != "" {
			t.indexes[index] = true
			c.indexes++
		} else {
			c.kind, c.derived = kindOf(text(4)), row.GetValues()[5].GetBoolValue()
		}
		t.columns[columnName] = c
	}
	return s, nil
}

// kindOf classifies a type such as JSON, ARRAY<BYTES(MAX)> or jsonb[] by its elements.
func kindOf(spannerType string) columnKind {
	element := strings.TrimPrefix(spannerType, "ARRAY<")
	if end := strings.IndexAny(element, "(>["); end >= 0 {
		element = element[:end]
	}
	return columnKinds[element]
}

// table returns an empty table for an unknown name, which the emulator then refuses.
func (s schema) table(name string) table {
	return s[strings.TrimPrefix(strings.ToLower(name), "public.")]
}
