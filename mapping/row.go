package mapping

import (
	"slices"

	"cloud.google.com/go/spanner"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"
)

// Decode returns the row's values, one for each of Shape.Columns.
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
	for _, name := range r.Shape.Table.KeyNames() {
		part := values.GetValues()[slices.Index(r.Shape.Columns, name)].AsInterface()
		if part == nil {
			part = spanner.NullString{}
		}
		key = append(key, part)
	}
	return key, nil
}
