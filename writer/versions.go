package writer

import (
	"bytes"
	"context"
	"time"

	"github.com/kinespan/kinespan/checkpoint"
	"github.com/kinespan/kinespan/mapping"
)

// versionGrace is how much longer than the stream's retention a version is kept, for snapshots that are
// loaded late and dead letters that are replayed.
const versionGrace = 14 * 24 * time.Hour

// versions is the last versions of the rows that one transaction touches. It is nil if none has a version.
type versions struct {
	stored, raised map[checkpoint.RowID][]byte
}

func versioned(row *mapping.Row) bool { return row.Version != nil && row.Key != nil }

func idOf(row *mapping.Row) checkpoint.RowID {
	return checkpoint.NewRowID(row.Shape.Table.Name, row.Key)
}

func readVersions(ctx context.Context, tx checkpoint.Txn, parts []*part) (*versions, error) {
	var ids []checkpoint.RowID
	for _, p := range parts {
		for _, e := range p.entries {
			if e.load.bookkeeping == 0 { // spares a look at the rows
				continue
			}
			for i := range e.Rows {
				if row := &e.Rows[i]; versioned(row) {
					ids = append(ids, idOf(row))
				}
			}
		}
	}
	if len(ids) == 0 {
		return nil, nil
	}
	stored, err := tx.Versions(ctx, ids)
	return &versions{stored, make(map[checkpoint.RowID][]byte, len(ids))}, err
}

// admit reports whether a row is to be written, and if so takes its version for the last. Ties go to the
// later in the stream.
func (v *versions) admit(row *mapping.Row) bool {
	if v == nil || !versioned(row) {
		return true
	}
	id := idOf(row)
	last, raised := v.raised[id]
	if !raised {
		last = v.stored[id]
	}
	if bytes.Compare(row.Version, last) < 0 {
		return false
	}
	v.raised[id] = row.Version
	return true
}

func (v *versions) save(tx checkpoint.Txn, retention time.Duration) error {
	if v == nil {
		return nil
	}
	return tx.SaveVersions(v.raised, time.Now().Add(retention+versionGrace))
}
