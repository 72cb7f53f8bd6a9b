package writer

import (
	"context"
	"slices"
	"time"

	"github.com/kinespan/kinespan/checkpoint"
	"github.com/kinespan/kinespan/mapping"
)

// VersionGrace is how much longer than the stream's retention a version is kept, for snapshots that are
// loaded late and dead letters that are replayed.
const VersionGrace = 14 * 24 * time.Hour

// never is the expiry of what is needed for as long as its row exists.
var never = time.Date(9000, time.January, 1, 0, 0, 0, 0, time.UTC)

// versions is the last versions of the rows that one transaction touches. It is nil if none has a version.
type versions struct {
	rows   []checkpoint.Version // with an expiry only if the transaction has raised them
	index  map[checkpoint.RowID]int
	expiry time.Time
}

func idOf(row *mapping.Row) checkpoint.RowID {
	return checkpoint.NewRowID(row.Shape.Table.Name, row.Key)
}

func readVersions(ctx context.Context, tx checkpoint.Txn, parts []*part, retention time.Duration) (*versions, error) {
	most := 0
	for _, p := range parts {
		most += int(p.load().bookkeeping / versionCells)
	}
	if most == 0 {
		return nil, nil
	}
	v := &versions{make([]checkpoint.Version, 0, most), make(map[checkpoint.RowID]int, most), time.Now().Add(retention + VersionGrace)}
	for _, p := range parts {
		for _, e := range p.entries {
			for i := range e.Rows {
				if row := &e.Rows[i]; row.Versioned() {
					v.enter(idOf(row))
				}
			}
		}
	}
	return v, tx.Versions(ctx, v.rows, func(id checkpoint.RowID, value []byte) {
		row := &v.rows[v.index[id]]
		row.Stored, row.Value = value, value
	})
}

func (v *versions) enter(id checkpoint.RowID) {
	if _, entered := v.index[id]; !entered {
		v.index[id], v.rows = len(v.rows), append(v.rows, checkpoint.Version{RowID: id})
	}
}

func (v *versions) of(row *mapping.Row) *checkpoint.Version { return &v.rows[v.index[idOf(row)]] }

// stored returns a row's version as the transaction read it.
func (v *versions) stored(row *mapping.Row) []byte { return v.of(row).Stored }

// admit returns what is to be written of a row, or nil if a newer change has overtaken it. Ties go to the
// later in the stream.
func (v *versions) admit(row *mapping.Row) (*mapping.Row, *mapping.Error) {
	if v == nil || !row.Versioned() {
		return row, nil
	}
	last := v.of(row)
	merged, err := row.Merge(last.Value)
	if merged.Row != nil {
		if last.Value, last.Expiry = merged.Stored, v.expiry; merged.Lasting {
			last.Expiry = never
		}
	}
	return merged.Row, err
}

func (v *versions) save(tx checkpoint.Txn) error {
	if v == nil {
		return nil
	}
	return tx.SaveVersions(slices.DeleteFunc(v.rows, func(row checkpoint.Version) bool { return row.Expiry.IsZero() }))
}
