// Package schema describes the tables of a Spanner database, in either dialect.
//
// A [Schema] and all that it points to are immutable once built.
package schema

import (
	"reflect"
	"slices"
	"strings"
)

// Dialect is the SQL dialect of a database.
type Dialect uint8

// The dialects.
const (
	GoogleSQL Dialect = iota
	PostgreSQL
)

// String returns the dialect's name.
func (d Dialect) String() string { return [...]string{"GoogleSQL", "PostgreSQL"}[d] }

var googleSQLEscapes = strings.NewReplacer(`\`, `\\`, "`", "\\`", "\n", `\n`, "\r", `\r`)

// Quote returns an identifier as SQL. A dot separates a schema from a table, and each is quoted.
func (d Dialect) Quote(identifier string) string {
	parts := strings.Split(identifier, ".")
	for i, part := range parts {
		if d == PostgreSQL {
			parts[i] = `"` + strings.ReplaceAll(part, `"`, `""`) + `"`
		} else {
			parts[i] = "`" + googleSQLEscapes.Replace(part) + "`"
		}
	}
	return strings.Join(parts, ".")
}

// Schema is the tables of a database at one instant.
type Schema struct {
	Dialect Dialect
	// Tables are sorted by name.
	Tables []*Table
}

// New returns the schema of the given tables, and fills in the fields of theirs that follow from others.
func New(dialect Dialect, tables ...*Table) *Schema {
	s := &Schema{Dialect: dialect, Tables: slices.Clone(tables)}
	slices.SortFunc(s.Tables, func(a, b *Table) int { return strings.Compare(a.Name, b.Name) })
	for _, t := range s.Tables {
		for i, c := range t.Columns {
			c.Position = i
		}
		if t.Parent != nil {
			t.Parent.Children = append(t.Parent.Children, t)
		}
		for _, referenced := range t.References {
			referenced.ReferencedBy = append(referenced.ReferencedBy, t)
		}
	}
	return s
}

// Table returns the table of exactly that name, else the one whose name differs only in case, else nil.
// A table in a named schema is schema.table.
func (s *Schema) Table(name string) *Table {
	if t := find(s.Tables, name, func(t *Table) string { return t.Name }); t != nil {
		return t
	}
	if prefix, rest, ok := strings.Cut(name, "."); ok && s.Dialect == PostgreSQL && strings.EqualFold(prefix, "public") {
		return s.Table(rest)
	}
	return nil
}

// Equal reports whether two schemas describe the same tables.
func (s *Schema) Equal(other *Schema) bool { return reflect.DeepEqual(s, other) }

func find[T any](items []*T, name string, nameOf func(*T) string) *T {
	var similar *T
	for _, item := range items {
		if nameOf(item) == name {
			return item
		}
		if similar == nil && strings.EqualFold(nameOf(item), name) {
			similar = item
		}
	}
	return similar
}
