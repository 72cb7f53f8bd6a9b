package mapping

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"github.com/kinespan/kinespan/internal/jsontree"
	"github.com/kinespan/kinespan/internal/schema"
)

// maxFields bounds the names that a binding remembers, for records whose names are data.
const maxFields = 4096

// doubtInterval is how often, by the records' arrival, a field with no column asks for a look at the schema.
const doubtInterval = 2 * time.Second

// fieldIndex finds the columns of fields. Records mostly repeat one order, so it tries that first.
type fieldIndex struct {
	start  field
	byName map[string]*field
	// layout is that of the last row, if none of its fields called for more than its entry in positions.
	layout    jsontree.Layout
	positions []int
}

// field is a name that some record had.
type field struct {
	name     string
	position int    // of its column, or one of the constants below
	next     *field // the one that followed it last
	err      *Error // why it is an error, if it is one
	unused   bool   // no event has had it yet
}

const (
	noColumn  = -1 - iota
	passed    // its column is generated or has an expression, or a path takes it elsewhere
	ambiguous // it fits several columns
)

func (b *binding) lookUp(name []byte) *field {
	index := b.fields
	if f := index.byName[string(name)]; f != nil {
		return f
	}
	if len(name) > maxName {
		return b.newField(string(name[:maxName]))
	}
	if index.byName == nil || len(index.byName) >= maxFields {
		index.start.next, index.byName = nil, map[string]*field{}
	}
	f := b.newField(string(name))
	index.byName[f.name] = f
	return f
}

func (b *binding) newField(name string) *field {
	f := &field{name: name, position: passed, unused: true}
	t := b.table.Table
	switch columns := b.table.matchColumns(name); {
	case len(columns) == 1 && b.columns[columns[0].Position].byName:
		f.position = columns[0].Position
	case slices.ContainsFunc(b.sourced, func(c *boundColumn) bool {
		first, ok := c.from.Field()
		return ok && first == name
	}):
	case len(columns) > 1:
		f.position = ambiguous
		f.err = errorf(UnknownField, "field %q fits several columns of %s: %s", name, t.Name, strings.Join(columnNames(columns), ", "))
	case len(columns) == 0:
		f.position = noColumn
		if b.strict && b.extra == nil {
			f.err = errorf(UnknownField, "field %q has no column in %s%s; add one, or set RECORD_EXTRA_COLUMN or RECORD_UNKNOWN_FIELDS=ignore",
				name, t.Name, didYouMean(name, columnNames(t.Columns)))
		}
	}
	return f
}

// takeByName fills the binding's values from the fields of row. For a key alone, other fields do not matter.
func (m *Mapper) takeByName(b *binding, row jsontree.Value, keyOnly bool) *Error {
	index := b.fields
	if row.Layout() == index.layout && index.layout != (jsontree.Layout{}) && !keyOnly {
		rest := row[1:]
		for _, position := range index.positions {
			var v jsontree.Value
			if v, rest = rest.Cut(); position != passed {
				b.values[position] = v
			}
		}
		return nil
	}
	m.extras, index.positions, index.layout = m.extras[:0], index.positions[:0], jsontree.Layout{}
	previous, routine := &index.start, !keyOnly
	for rest := row[1:]; len(rest) > 0; {
		var v jsontree.Value
		v, rest = rest.Cut()
		f := previous.next
		if f == nil || f.name != string(v.Name()) {
			f = b.lookUp(v.Name())
			previous.next = f
		}
		previous, index.positions = f, append(index.positions, f.position)
		switch {
		case f.position < 0:
			if keyOnly || f.position == passed {
				continue
			}
			routine = false
			if err := m.takeUnknown(b, f, v); err != nil {
				return err
			}
		case keyOnly && !b.columns[f.position].inKey:
		case b.values[f.position] != nil:
			return errorf(BadValue, "fields %q and %q both fit column %s", b.values[f.position].Name(), f.name, describe(b.table.Table, b.table.Columns[f.position]))
		default:
			b.values[f.position] = v
		}
	}
	if routine {
		index.layout = row.Layout()
	}
	if b.extra != nil && len(m.extras) > 0 {
		m.gatherExtras(b)
	}
	return nil
}

func (m *Mapper) takeUnknown(b *binding, f *field, v jsontree.Value) *Error {
	if prefix := m.scope.Event.OwnPrefix; !b.route.byName || prefix != "" && bytes.HasPrefix(v.Name(), []byte(prefix)) {
		return nil
	}
	if arrival := m.scope.Record.Arrival; f.unused || arrival.After(m.sureUntil) {
		f.unused, m.batch.Doubtful = false, true
		if next := arrival.Add(doubtInterval); next.After(m.sureUntil) {
			m.sureUntil = next
		}
	}
	if b.extra != nil {
		m.extras = append(m.extras, v)
	}
	return f.err
}

// gatherExtras puts the fields that have no column in one object. A field named like the extra column joins
// them there; when it is alone, as in an exported row, it is the column's value.
func (m *Mapper) gatherExtras(b *binding) {
	tree, position := &m.scope.Tree, b.extra.Position
	opened := tree.Open(extrasName, jsontree.Object)
	if own := b.values[position]; own != nil {
		tree.Copy(own.Name(), own)
	}
	for _, v := range m.extras {
		tree.Copy(v.Name(), v)
	}
	b.values[position] = tree.Close(opened)
}

var (
	extrasName = []byte("*")
	null       = jsontree.Scalar(jsontree.Null, "null")
)

// fillAbsent decides what the columns without a value get, and lists them in c. It returns a column whose value
// the feed has withheld, if there is one.
func (b *binding) fillAbsent(absentIsNull bool, c *change) (withheld *schema.Column, err *Error) {
	for i, v := range b.values {
		switch column := &b.columns[i]; {
		case v.Kind() == jsontree.Unavailable:
			b.values[i], withheld, c.unsent = nil, column.Column, append(c.unsent, column.Column)
		case v != nil || column.inKey || !column.mapped() || column.Column.Kind == schema.Other:
		case column.absent == "null" && column.Column.Nullable:
			b.values[i] = null
		case column.absent == "keep" || !absentIsNull || !column.Column.Nullable:
			if column.absent == "keep" || c.omitsLOBs {
				c.unsent = append(c.unsent, column.Column)
			}
		case column.Column == b.extra:
			b.values[i] = null
		case column.Column.HasDefault:
			return nil, errorf(MissingValue, "the change lacks column %s, which has a default: in the mapping, say `absent: null` "+
				"if the source has that column, or `absent: keep` if only Spanner has", describe(b.table.Table, column.Column))
		default:
			b.values[i], c.absent = null, append(c.absent, column.Column)
		}
	}
	return withheld, nil
}
