package schema

import "slices"

// Table is a base table.
type Table struct {
	// Name is spelt as mutations spell it: schema.table in a named schema.
	Name    string
	Columns []*Column
	Key     []KeyPart
	// Indexes are the secondary indexes, those that Spanner keeps for foreign keys included.
	Indexes []Index
	// Parent is the table that this one is interleaved in, or nil.
	Parent *Table
	// References are the tables that this one's foreign keys point to.
	References []*Table

	// Children and ReferencedBy are the reverse of Parent and References. [New] fills them in.
	Children, ReferencedBy []*Table
}

// KeyPart is one column of a primary key.
type KeyPart struct {
	Column     *Column
	Descending bool
}

// Index is a secondary index.
type Index struct {
	Name   string
	Unique bool
	// Columns are its keys, then the columns that it stores.
	Columns []*Column
}

// Column returns the column of exactly that name, else the one whose name differs only in case, else nil.
func (t *Table) Column(name string) *Column {
	return find(t.Columns, name, func(c *Column) string { return c.Name })
}

// KeyNames returns the names of the primary key's columns, in order.
func (t *Table) KeyNames() []string {
	names := make([]string, len(t.Key))
	for i, part := range t.Key {
		names[i] = part.Column.Name
	}
	return names
}

// InKey reports whether c is part of the primary key.
func (t *Table) InKey(c *Column) bool {
	return slices.ContainsFunc(t.Key, func(part KeyPart) bool { return part.Column == c })
}

// Root returns the table at the top of t's interleaved family, which may be t.
func (t *Table) Root() *Table {
	for t.Parent != nil {
		t = t.Parent
	}
	return t
}

// Family returns t and all the tables that are interleaved below it.
func (t *Table) Family() []*Table {
	family := []*Table{t}
	for _, child := range t.Children {
		family = append(family, child.Family()...)
	}
	return family
}

// WriteCells is what a write of the given columns of one row counts towards Spanner's limit on mutations:
// those columns, the key, the columns that Spanner fills, and the columns of every index entry that the
// write can change. Only a write that may create the row changes the entries of indexes on other columns.
func (t *Table) WriteCells(written []*Column, mayCreate bool) int {
	affected := func(c *Column) bool { return c.Generated || slices.Contains(written, c) }
	cells, derived := len(written), false
	for _, c := range t.Columns {
		if (c.Generated || c.HasDefault && mayCreate) && !slices.Contains(written, c) {
			cells, derived = cells+1, true
		}
	}
	if derived {
		cells += len(t.Key)
	}
	for _, index := range t.Indexes {
		if mayCreate || slices.ContainsFunc(index.Columns, affected) {
			cells += len(index.Columns)
		}
	}
	return cells
}

// DeleteCells is what the delete of one row counts. Index entries of the rows that it cascades to come on
// top, and cannot be known beforehand.
func (t *Table) DeleteCells() int { return 1 + len(t.Indexes) }
