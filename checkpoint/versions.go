package checkpoint

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"time"

	"cloud.google.com/go/spanner"
	"cloud.google.com/go/spanner/apiv1/spannerpb"

	"github.com/kinespan/kinespan/internal/wire"
)

// RowID names a row of one of the user's tables. It is the key of kinespan_versions in one piece, which the
// client encodes at a third of the cost of three.
type RowID string

// maxRowKey leaves room for the names, within the 8 KiB of a key in Spanner.
const maxRowKey = 1024

// AppendRowID appends the id of the row with the given encoded key. Keys keep their order, so that the versions
// of a sorted batch lie as close together as its rows.
func (s *Store) AppendRowID(dst []byte, table string, key []byte) []byte {
	dst = append(append(append(append(dst, s.name...), 0), table...), 0)
	if len(key) > maxRowKey {
		digest := sha256.Sum256(key)
		return append(append(dst, key[:maxRowKey]...), digest[:]...)
	}
	return append(dst, key...)
}

// Versions calls found with the last version of each of the rows that has one.
func (t Txn) Versions(ctx context.Context, rows []Version, found func(RowID, []byte)) error {
	if len(rows) == 0 {
		return nil
	}
	keys := make([]spanner.KeySet, len(rows))
	for i, row := range rows {
		keys[i] = spanner.Key{[]byte(row.RowID)}
	}
	return t.ReadWithOptions(ctx, versionsTable, spanner.KeySets(keys...), []string{"row_id", "version"}, nil).
		Do(func(row *spanner.Row) error {
			var id, version []byte
			err := row.Columns(&id, &version)
			found(RowID(id), version)
			return err
		})
}

// Version is a row's version, which Spanner deletes some time after its expiry.
type Version struct {
	RowID
	// Stored is what the transaction read, and Value what it knows by now, and is to store.
	Stored, Value []byte
	Expiry        time.Time
}

// SaveVersions stores versions. It encodes them in buffer, which the caller may reuse after the transaction.
func (t Txn) SaveVersions(versions []Version, buffer *[]byte) error {
	if len(versions) == 0 {
		return nil
	}
	var row, text, expires []byte
	rows := (*buffer)[:0]
	for i, v := range versions {
		if i == 0 || !v.Expiry.Equal(versions[i-1].Expiry) {
			expires = v.Expiry.UTC().AppendFormat(expires[:0], time.RFC3339)
		}
		text = base64.StdEncoding.AppendEncode(text[:0], []byte(v.RowID))
		row = wire.AppendText(row[:0], text)
		text = base64.StdEncoding.AppendEncode(text[:0], v.Value)
		row = wire.AppendText(wire.AppendText(row, text), expires)
		rows = wire.AppendRow(rows, row)
	}
	*buffer = rows
	write := &spannerpb.Mutation_Write{Table: versionsTable, Columns: []string{"row_id", "version", "expires_at"}}
	write.ProtoReflect().SetUnknown(rows)
	mutation, err := spanner.WrapMutation(&spannerpb.Mutation{Operation: &spannerpb.Mutation_InsertOrUpdate{InsertOrUpdate: write}})
	if err != nil {
		return err
	}
	return t.Write(mutation)
}
