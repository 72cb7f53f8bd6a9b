package writer

import (
	"context"
	"errors"
	"time"

	"github.com/kinespan/kinespan/checkpoint"
	"github.com/kinespan/kinespan/mapping"
)

// versionGrace is how much longer than the stream's retention a version is kept, for snapshots that are
// loaded late and dead letters that are replayed.
const versionGrace = 14 * 24 * time.Hour

// versions is the last versions of the rows that one transaction touches. It is nil if none has a version.
type versions struct {
	stored map[checkpoint.RowID][]byte
	raised map[checkpoint.RowID]mapping.Merged
}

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
				if row := &e.Rows[i]; row.Versioned() {
					ids = append(ids, idOf(row))
				}
			}
		}
	}
	if len(ids) == 0 {
		return nil, nil
	}
	stored, err := tx.Versions(ctx, ids)
	return &versions{stored, make(map[checkpoint.RowID]mapping.Merged, len(ids))}, err
}

// admit returns what is to be written of a row, or nil if a newer change has overtaken it. Ties go to the
// later in the stream.
func (v *versions) admit(row *mapping.Row) (*mapping.Row, *mapping.Error) {
	if v == nil || !row.Versioned() {
		return row, nil
	}
	id := idOf(row)
	last := v.stored[id]
	if raised, ok := v.raised[id]; ok {
		last = raised.Stored
	}
	merged, err := row.Merge(last)
	if merged.Row != nil {
		v.raised[id] = merged
	}
	return merged.Row, err
}

// never is the expiry of what is needed for as long as its row exists.
var never = time.Date(9000, time.January, 1, 0, 0, 0, 0, time.UTC)

func (v *versions) save(tx checkpoint.Txn, retention time.Duration) error {
	if v == nil {
		return nil
	}
	passing, lasting := map[checkpoint.RowID][]byte{}, map[checkpoint.RowID][]byte{}
	for id, merged := range v.raised {
		if merged.Lasting {
			lasting[id] = merged.Stored
		} else {
			passing[id] = merged.Stored
		}
	}
	return errors.Join(tx.SaveVersions(passing, time.Now().Add(retention+versionGrace)), tx.SaveVersions(lasting, never))
}
