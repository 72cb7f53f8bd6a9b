package checkpoint

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"time"

	"cloud.google.com/go/spanner"
	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/protobuf/types/known/structpb"
)

// RowID names a row of one of the user's tables.
type RowID struct{ table, key string }

// maxRowKey leaves room for the other parts of kinespan_versions's key, within Spanner's 8 KiB.
const maxRowKey = 1024

// NewRowID returns the id of the row with the given encoded key. Keys keep their order, so that the
// versions of a sorted batch lie as close together as its rows.
func NewRowID(table string, key []byte) RowID {
	if len(key) > maxRowKey {
		digest := sha256.Sum256(key)
		return RowID{table, string(key[:maxRowKey]) + string(digest[:])}
	}
	return RowID{table, string(key)}
}

// Versions returns the last versions of those rows that have one.
func (t Txn) Versions(ctx context.Context, rows []RowID) (map[RowID][]byte, error) {
	versions := make(map[RowID][]byte, len(rows))
	if len(rows) == 0 {
		return versions, nil
	}
	keys := make([]spanner.Key, len(rows))
	for i, row := range rows {
		keys[i] = spanner.Key{t.name, row.table, []byte(row.key)}
	}
	err := t.ReadWithOptions(ctx, versionsTable, spanner.KeySetFromKeys(keys...), []string{"table_name", "row_key", "version"}, nil).
		Do(func(row *spanner.Row) error {
			var table string
			var key, version []byte
			err := row.Columns(&table, &key, &version)
			versions[RowID{table, string(key)}] = version
			return err
		})
	return versions, err
}

// SaveVersions stores rows' versions, which Spanner deletes some time after expiry.
func (t Txn) SaveVersions(versions map[RowID][]byte, expiry time.Time) error {
	if len(versions) == 0 {
		return nil
	}
	write := &spannerpb.Mutation_Write{Table: versionsTable, Columns: []string{"pipeline", "table_name", "row_key", "version", "expires_at"}}
	text, encode := structpb.NewStringValue, base64.StdEncoding.EncodeToString
	name, expires := text(t.name), text(expiry.UTC().Format(time.RFC3339))
	for row, version := range versions {
		write.Values = append(write.Values, &structpb.ListValue{Values: []*structpb.Value{
			name, text(row.table), text(encode([]byte(row.key))), text(encode(version)), expires,
		}})
	}
	mutation, err := spanner.WrapMutation(&spannerpb.Mutation{Operation: &spannerpb.Mutation_InsertOrUpdate{InsertOrUpdate: write}})
	if err != nil {
		return err
	}
	return t.Write(mutation)
}
