package mapping

import (
	"slices"

	"cloud.google.com/go/spanner"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/kinespan/kinespan/internal/schema"
	"github.com/kinespan/kinespan/internal/version"
	"github.com/kinespan/kinespan/settings"
)

// Row is one mutation of one row.
type Row struct {
	Shape *Shape
	// Values is the wire form of a google.protobuf.ListValue, with no tag or length before it. It holds a
	// value for each of its shape's columns.
	Values []byte
	// Key identifies the row within its table: equal bytes mean the same row. It is nil if Spanner
	// generates a part of the key.
	Key []byte
	// Version is nil, or orders the changes to the row. [Row.Merge] compares it with the last.
	Version []byte

	change *change // nil unless a feed has more to say
}

// Shape is what rows must have in common to travel in one multi-row mutation.
type Shape struct {
	Table *schema.Table
	Mode  settings.WriteMode
	// Cells is what one row counts towards Spanner's limit on mutations.
	Cells int

	positions []uint16 // of its columns in the table
	cells     []cell   // of all the table's columns
}

// cell describes a column.
type cell struct {
	column *schema.Column
	id     version.ColumnID
	inKey  bool
}

// Columns appends the names of the shape's columns to dst. For a delete they are the primary key, in order.
func (s *Shape) Columns(dst []string) []string {
	for _, position := range s.positions {
		dst = append(dst, s.Table.Columns[position].Name)
	}
	return dst
}

// Equal reports whether rows of the two shapes can travel together.
func (s *Shape) Equal(other *Shape) bool {
	return s == other || s.Table == other.Table && s.Mode == other.Mode && slices.Equal(s.positions, other.positions)
}

// Decode returns the row's values, one for each of its shape's columns.
func (r *Row) Decode() (*structpb.ListValue, error) {
	values := &structpb.ListValue{}
	return values, proto.Unmarshal(r.Values, values)
}

// PrimaryKey returns the key to read the row by. It is nil if Spanner generates a part of it.
func (r *Row) PrimaryKey() (spanner.Key, error) {
	values, err := r.Decode()
	if err != nil || r.Key == nil {
		return nil, err
	}
	key := spanner.Key{}
	for _, k := range r.Shape.Table.Key {
		part := values.GetValues()[slices.Index(r.Shape.positions, uint16(k.Column.Position))].AsInterface()
		if part == nil {
			part = spanner.NullString{}
		}
		key = append(key, part)
	}
	return key, nil
}
