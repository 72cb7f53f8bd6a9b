package mapping

import (
	"slices"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kinespan/kinespan/internal/schema"
	"github.com/kinespan/kinespan/internal/version"
	"github.com/kinespan/kinespan/settings"
)

// largeValue is the size from which a value may be a LOB. PostgreSQL sets values aside once a row passes 2 kB.
const largeValue = 1 << 10

// Merged is what becomes of a row that has a version, given what the earlier changes to it left behind.
type Merged struct {
	// Row is what to write: the row, some of its columns, or nil if a newer change has overtaken all of it.
	Row *Row
	// Stored is for the next change to the row, if Row is set.
	Stored []byte
	// Lasting says that Stored is needed for as long as the row exists, and not only while events may repeat.
	Lasting bool
}

// Versioned reports whether the row must go through [Row.Merge].
func (r *Row) Versioned() bool {
	return r.Key != nil && (r.Version != nil || r.change != nil && r.change.Emitted != 0)
}

func (r *Row) stamp() version.Stamp {
	if r.change == nil {
		return version.Stamp{Version: r.Version}
	}
	return version.Stamp{Version: r.Version, Clocks: r.change.Clocks}
}

// Compare is positive if the row is newer than the change that left stored, negative if it is older, and 0 if
// stream order decides.
func (r *Row) Compare(stored []byte) int { return r.stamp().Compare(version.Decode(stored).Stamp) }

var spareEntries = sync.Pool{New: func() any { return new(version.Entry) }}

// Merge decides what to write of the row. stored is the row's last [Merged.Stored], or nil. The error is the
// event's.
func (r *Row) Merge(stored []byte) (Merged, *Error) {
	entry := spareEntries.Get().(*version.Entry)
	defer spareEntries.Put(entry)
	entry.Load(stored)
	merge := r.mergeNewer
	if r.stamp().Compare(entry.Stamp) < 0 {
		merge = r.mergeOlder
	}
	row, err := merge(entry)
	if row == nil {
		return Merged{}, err
	}
	return Merged{row, entry.Encode(), entry.Complete}, nil
}

func (r *Row) mergeNewer(entry *version.Entry) (*Row, *Error) {
	last, c := *entry, r.change
	if c == nil {
		c = &change{}
	}
	if column := firstLarge(&last, c.absent); column != nil {
		return nil, r.maybeLOB(column)
	}
	if r.Shape.Mode == settings.Delete {
		if column := firstLarge(&last, c.unsent); column != nil { // only the old row of a key change lists any
			return nil, errorf(Unsupported, "a row's key has changed, and the change lacks the large value of column %s: "+
				"move the row to its new key yourself, then skip this event", describe(r.Shape.Table, column))
		}
		*entry = version.Entry{Stamp: r.stamp()}
		return r, nil
	}
	entry.Stamp, entry.Complete = r.stamp(), c.omitsNulls || last.Complete
	for _, column := range c.unsent {
		if known := entry.Column(version.IDOf(column.Name)); known.Since == nil {
			known.Since = new(last.Stamp)
			entry.Set(known)
		}
	}
	if !entry.Complete && len(entry.Columns) == 0 {
		return r, nil
	}
	absent := c.absent
	return r.only(r.Shape.Mode, func(column *schema.Column, id version.ColumnID, size int) bool {
		if len(absent) == 0 || absent[0] != column {
			entry.Set(version.Column{ID: id, Sent: entry.Complete, Large: c.omitsLOBs && size >= largeValue})
			return true
		}
		absent = absent[1:]
		if last.Complete && !entry.Column(id).Sent {
			return false // it is NULL already, or has a value that is not the feed's
		}
		entry.Set(version.Column{ID: id})
		return true
	}), nil
}

// mergeOlder returns the values that the newer changes left unsent, and so relied on.
func (r *Row) mergeOlder(entry *version.Entry) (row *Row, err *Error) {
	if r.change == nil || r.Shape.Mode == settings.Delete || len(entry.Columns) == 0 && !entry.Complete {
		return nil, nil
	}
	stamp, c, filled := r.stamp(), r.change, false
	row = r.only(settings.Update, func(column *schema.Column, id version.ColumnID, size int) bool {
		known, large := entry.Column(id), c.omitsLOBs && size >= largeValue
		if known.Since == nil && !known.Sent && entry.Complete && large {
			err = r.maybeLOB(column)
		}
		if known.Since == nil || stamp.Compare(*known.Since) < 0 || slices.Contains(c.absent, column) {
			return false
		}
		entry.Set(version.Column{ID: id, Sent: entry.Complete, Large: large, Since: &stamp})
		filled = true
		return true
	})
	if err != nil || !filled {
		return nil, err
	}
	return row, nil
}

func firstLarge(entry *version.Entry, columns []*schema.Column) *schema.Column {
	for _, column := range columns {
		if entry.Column(version.IDOf(column.Name)).Large {
			return column
		}
	}
	return nil
}

func (r *Row) maybeLOB(column *schema.Column) *Error {
	return errorf(MissingValue, "a change lacks column %s, which had a large value, and DMS leaves out both LOBs and NULLs: "+
		"say `absent: keep` or `absent: null` for it in the mapping", describe(r.Shape.Table, column))
}

// only returns the row with its key and the other columns that keep accepts, which it asks about in order.
func (r *Row) only(mode settings.WriteMode, keep func(column *schema.Column, id version.ColumnID, size int) bool) *Row {
	var part *Row
	rest := r.Values
	for i, position := range r.Shape.positions {
		cell := r.Shape.cells[position]
		_, _, size := protowire.ConsumeField(rest)
		kept := cell.inKey || keep(cell.column, cell.id, size)
		if part == nil && (!kept || mode != r.Shape.Mode) {
			shape := *r.Shape
			shape.Mode, shape.positions = mode, slices.Clone(shape.positions[:i])
			part = &Row{Shape: &shape, Values: slices.Clone(r.Values[:len(r.Values)-len(rest)]), Key: r.Key, Version: r.Version}
		}
		if part != nil && kept {
			part.Shape.positions, part.Values = append(part.Shape.positions, position), append(part.Values, rest[:size]...)
		}
		rest = rest[size:]
	}
	if part == nil {
		return r
	}
	return part
}
