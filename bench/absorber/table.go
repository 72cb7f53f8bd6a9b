package absorber

import (
	"context"
	"maps"
	"slices"
	"strings"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"
)

// table is a table in memory. It enforces no constraint.
type table struct {
	fields  []*spannerpb.StructType_Field
	key     []string
	rows    map[string]*row
	changes int64
}

// row never changes once stored, so a transaction can tell by its address whether a read still holds.
type row struct{ values []*structpb.Value }

func loadTables(ctx context.Context, emulator *grpc.ClientConn, opts Options) (map[string]*table, error) {
	keys, err := Query(ctx, emulator, opts.Database, `SELECT table_name, column_name FROM information_schema.index_columns
		WHERE table_schema = '' AND index_name = 'PRIMARY_KEY' ORDER BY ordinal_position`)
	if err != nil {
		return nil, err
	}
	tables := map[string]*table{}
	for _, r := range keys.GetRows() {
		name, column := r.GetValues()[0].GetStringValue(), r.GetValues()[1].GetStringValue()
		if tables[name] == nil {
			empty, err := Query(ctx, emulator, opts.Database, "SELECT * FROM "+name)
			if err != nil {
				return nil, err
			}
			tables[name] = &table{fields: empty.GetMetadata().GetRowType().GetFields(), rows: map[string]*row{}}
		}
		tables[name].key = append(tables[name].key, column)
	}
	delete(tables, opts.Table)
	return tables, nil
}

func (s *Server) table(name string) (*table, error) {
	if t := s.tables[name]; t != nil {
		return t, nil
	}
	return nil, status.Errorf(codes.Unimplemented, "the absorber does not keep the table %s", name)
}

// places returns where the named columns are in a row.
func (t *table) places(columns []string) ([]int, error) {
	places := make([]int, len(columns))
	for i, name := range columns {
		places[i] = slices.IndexFunc(t.fields, func(f *spannerpb.StructType_Field) bool { return f.GetName() == name })
		if places[i] < 0 {
			return nil, status.Errorf(codes.NotFound, "Column not found: %s", name)
		}
	}
	return places, nil
}

// keyOf joins the parts of a key, all of which travel as strings.
func keyOf(parts []*structpb.Value) string {
	var key strings.Builder
	for _, part := range parts {
		key.WriteString(part.GetStringValue())
		key.WriteByte(0)
	}
	return key.String()
}

// keysIn returns a set's keys in order, and whether finding them took a scan.
func (t *table) keysIn(set *spannerpb.KeySet) (keys []string, scanned bool, err error) {
	for _, key := range set.GetKeys() {
		keys = append(keys, keyOf(key.GetValues()))
	}
	var prefixes []string
	if set.GetAll() {
		prefixes = append(prefixes, "")
	}
	for _, r := range set.GetRanges() {
		if r.GetStartClosed() == nil || !proto.Equal(r.GetStartClosed(), r.GetEndClosed()) {
			return nil, false, status.Error(codes.Unimplemented, "the absorber knows no range but a prefix")
		}
		prefixes = append(prefixes, keyOf(r.GetStartClosed().GetValues()))
	}
	for _, prefix := range prefixes {
		for key := range maps.Keys(t.rows) {
			if strings.HasPrefix(key, prefix) {
				keys = append(keys, key)
			}
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys), len(prefixes) > 0, nil
}

func (t *table) delete(set *spannerpb.KeySet) error {
	keys, _, err := t.keysIn(set)
	for _, key := range keys {
		delete(t.rows, key)
	}
	return err
}

// write inserts or updates rows.
func (t *table) write(w *spannerpb.Mutation_Write, commitTime *structpb.Value) error {
	places, err := t.places(w.GetColumns())
	if err != nil {
		return err
	}
	parts := make([]*structpb.Value, len(t.key))
	for _, list := range w.GetValues() {
		for i, column := range t.key {
			parts[i] = list.GetValues()[slices.Index(w.GetColumns(), column)]
		}
		key := keyOf(parts)
		values := slices.Repeat([]*structpb.Value{null}, len(t.fields))
		if old := t.rows[key]; old != nil {
			copy(values, old.values)
		}
		for i, value := range list.GetValues() {
			if value.GetStringValue() == "spanner.commit_timestamp()" {
				value = commitTime
			}
			values[places[i]] = value
		}
		t.rows[key] = &row{values}
	}
	return nil
}

var null = structpb.NewNullValue()
