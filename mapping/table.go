package mapping

import (
	"hash/fnv"
	"slices"
	"unsafe"

	"github.com/kinespan/kinespan/internal/jsontree"
	"github.com/kinespan/kinespan/internal/schema"
	"github.com/kinespan/kinespan/internal/suggest"
	"github.com/kinespan/kinespan/internal/version"
	"github.com/kinespan/kinespan/settings"
)

// table is what one mapper knows about a table.
type table struct {
	*schema.Table
	folded map[string][]*schema.Column
	all    []cell // of each column

	// prefix starts the sort keys of the table's family, and rootParts of the key follow it.
	prefix    [4]byte
	rootParts int
	sortable  bool

	shapes  map[string]*shape
	last    *shape
	pattern []byte           // scratch: a shape's key
	chosen  []*schema.Column // scratch: a shape's columns
	cells   []int            // scratch: where each column's cell starts
}

// shape is a Shape with what it takes to make its rows.
type shape struct {
	Shape
	hasKey bool
	err    *Error // why no row can have this shape
	size   int
	batch  int // the number of the last one that lists it
	listed ref // where
}

func newTable(t *schema.Table) *table {
	root := t.Root()
	name := fnv.New32a()
	name.Write([]byte(root.Name))
	folded := map[string][]*schema.Column{}
	all := make([]cell, len(t.Columns))
	for i, c := range t.Columns {
		all[i] = cell{c, version.IDOf(c.Name), t.InKey(c)}
		folded[suggest.Fold(c.Name)] = append(folded[suggest.Fold(c.Name)], c)
	}
	return &table{
		Table: t, folded: folded, all: all, prefix: [4]byte(name.Sum(nil)), rootParts: len(root.Key),
		sortable: !slices.ContainsFunc(root.Family(), orderMatters),
		shapes:   map[string]*shape{}, cells: make([]int, len(t.Columns)),
	}
}

// orderMatters reports whether writes to different rows of t can depend on each other.
func orderMatters(t *schema.Table) bool {
	return len(t.References)+len(t.ReferencedBy) > 0 ||
		slices.ContainsFunc(t.Indexes, func(index schema.Index) bool { return index.Unique }) ||
		slices.ContainsFunc(t.Key, func(part schema.KeyPart) bool {
			return part.Column.Generated || part.Column.HasDefault || part.Column.CommitTimestamp
		})
}

// shapeOf returns the shape of a row that has the given values, and whether it had to be made.
func (t *table) shapeOf(mode settings.WriteMode, values []jsontree.Value) (s *shape, made bool) {
	// A delete's shape lists the whole key even if its error is that a part was missing, so it could seem to fit.
	if s = t.last; s != nil && s.Mode == mode && s.err == nil && s.fits(values) {
		return s, false
	}
	t.pattern = t.pattern[:0]
	for first := 0; first < len(values); first += 8 {
		var bits byte
		for i, v := range values[first:min(first+8, len(values))] {
			if v != nil {
				bits |= 1 << i
			}
		}
		t.pattern = append(t.pattern, bits)
	}
	t.pattern = append(t.pattern, mode...)
	if s = t.shapes[string(t.pattern)]; s == nil {
		s, made = t.newShape(mode, func(c *schema.Column) bool { return values[c.Position] != nil }), true
		t.shapes[string(t.pattern)] = s
	}
	t.last = s
	return s, made
}

// fits reports whether there are values for the shape's columns, and for no others.
func (s *shape) fits(values []jsontree.Value) bool {
	for _, position := range s.positions {
		if values[position] == nil {
			return false
		}
	}
	count := 0
	for i := 0; len(s.positions) < len(values) && i < len(values); i++ {
		count += min(len(values[i]), 1)
	}
	return count <= len(s.positions)
}

func (t *table) newShape(mode settings.WriteMode, has func(*schema.Column) bool) *shape {
	s := &shape{Shape: Shape{Table: t.Table, Mode: mode, cells: t.all}, hasKey: true}
	s.err = t.checkColumns(mode, has, "has no value")
	columns := t.chosen[:0]
	for _, part := range t.Key {
		columns = append(columns, part.Column)
		s.hasKey = s.hasKey && has(part.Column)
	}
	if s.Cells = t.DeleteCells(); mode != settings.Delete {
		columns = columns[:0]
		for _, c := range t.Columns {
			if has(c) {
				columns = append(columns, c)
			}
		}
		s.Cells = t.WriteCells(columns, mode != settings.Update)
	}
	t.chosen, s.positions = columns, make([]uint16, len(columns))
	for i, c := range columns {
		s.positions[i] = uint16(c.Position)
	}
	s.size = int(unsafe.Sizeof(*s)) + 2*len(columns)
	return s
}

// checkColumns fails if Spanner would refuse a mutation that has only some of the columns.
func (t *table) checkColumns(mode settings.WriteMode, has func(*schema.Column) bool, lack string) *Error {
	mayCreate := mode != settings.Update && mode != settings.Delete
	for _, part := range t.Key {
		switch c := part.Column; {
		case c.Generated && mode == settings.Delete:
			return errorf(Unsupported, "a row of %s cannot be deleted by key, because key column %s is generated", t.Name, c.Name)
		case !has(c) && !c.Generated && (!c.HasDefault || !mayCreate):
			return errorf(MissingValue, "key column %s %s", describe(t.Table, c), lack)
		}
	}
	for _, c := range t.Columns {
		if mayCreate && !c.Nullable && !has(c) && !c.HasDefault && !c.Generated {
			return errorf(MissingValue, "NOT NULL column %s %s, which only update and delete allow", describe(t.Table, c), lack)
		}
	}
	return nil
}

func (t *table) cannotVersion() *Error {
	return errorf(Unsupported, "rows of %s cannot have versions, because Spanner makes a part of their key: say `version: none` in the mapping", t.Name)
}
