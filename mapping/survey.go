package mapping

import (
	"slices"

	"cloud.google.com/go/spanner"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/kinespan/kinespan/internal/convert"
	"github.com/kinespan/kinespan/internal/schema"
	"github.com/kinespan/kinespan/internal/version"
)

// Survey finds the large values in rows that were loaded by other means. Nothing is remembered about such a
// row, so its first update would otherwise erase a LOB that the feed has merely left out.
type Survey struct {
	Table *schema.Table
	// Keys and Columns are what to read. The columns start with the key's.
	Keys    []spanner.KeySet
	Columns []string
}

// NeedsSurvey reports whether the row, if nothing is remembered about it, may erase a LOB, or leave it
// behind when the key changes.
func (r *Row) NeedsSurvey() bool {
	c := r.change
	return c != nil && c.omitsLOBs && c.updates && (slices.ContainsFunc(c.absent, mayBeLarge) || slices.ContainsFunc(c.unsent, mayBeLarge))
}

func mayBeLarge(c *schema.Column) bool {
	return c.Array || c.Kind == schema.String || c.Kind == schema.Bytes || c.Kind == schema.JSON
}

// Add adds a row of the survey's table.
func (s *Survey) Add(r *Row) error {
	key, err := r.PrimaryKey()
	if s.Keys = append(s.Keys, key); s.Columns == nil {
		s.Columns = s.Table.KeyNames()
	}
	for _, c := range slices.Concat(r.change.absent, r.change.unsent) {
		if mayBeLarge(c) && !slices.Contains(s.Columns, c.Name) {
			s.Columns = append(s.Columns, c.Name)
		}
	}
	return err
}

// Learn returns the Key of a row that was read, and what to give [Row.Merge] for it, which may be nil.
func (s *Survey) Learn(row *spanner.Row) (key, stored []byte, err error) {
	var converter convert.Converter
	for i, part := range s.Table.Key {
		cell, err := proto.Marshal(&structpb.ListValue{Values: []*structpb.Value{row.ColumnValue(i)}})
		if err != nil {
			return nil, nil, err
		}
		key, _ = converter.AppendKey(key, part, cell)
	}
	var entry version.Entry
	for i := len(s.Table.Key); i < len(s.Columns); i++ {
		entry.Set(version.Column{ID: version.IDOf(s.Columns[i]), Large: proto.Size(row.ColumnValue(i)) >= largeValue})
	}
	return key, entry.Encode(), nil
}
