package writer

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"time"

	"cloud.google.com/go/spanner"

	"github.com/kinespan/kinespan/checkpoint"
	"github.com/kinespan/kinespan/internal/schema"
	"github.com/kinespan/kinespan/mapping"
)

// VersionGrace is how much longer than the stream's retention a version is kept, for snapshots that are
// loaded late and dead letters that are replayed.
const VersionGrace = 14 * 24 * time.Hour

// never is the expiry of what is needed for as long as its row exists.
var never = time.Date(9000, time.January, 1, 0, 0, 0, 0, time.UTC)

// versions is the last versions of the rows that one transaction touches. It is nil if none has a version.
type versions struct {
	store   *checkpoint.Store
	rows    []checkpoint.Version // with an expiry only if the transaction has raised them
	touched []mapping.Row        // the transaction's rows that have versions
	index   map[checkpoint.RowID]int
	expiry  time.Time
	id      []byte // scratch
}

var spareVersions = sync.Pool{New: func() any { return &versions{index: map[checkpoint.RowID]int{}} }}

func readVersions(ctx context.Context, tx checkpoint.Txn, parts []*part, retention time.Duration) (*versions, error) {
	if !slices.ContainsFunc(parts, func(p *part) bool { return p.load().bookkeeping > 0 }) {
		return nil, nil
	}
	v := spareVersions.Get().(*versions)
	v.store, v.expiry = tx.Store, time.Now().Add(retention+VersionGrace)
	v.collect(parts)
	for i := range v.touched {
		v.of(&v.touched[i])
	}
	err := tx.Versions(ctx, v.rows, func(id checkpoint.RowID, value []byte) {
		row := &v.rows[v.index[id]]
		row.Stored, row.Value = value, value
	})
	if err != nil {
		return nil, err
	}
	return v, v.survey(ctx, tx)
}

// collect gathers the rows that have versions and touches their keys, for the reason that [fetch] gives.
func (v *versions) collect(parts []*part) {
	for _, p := range parts {
		for i := range p.entries {
			v.touched = p.entries[i].Rows(v.touched)
		}
	}
	v.touched = slices.DeleteFunc(v.touched, func(row mapping.Row) bool { return !row.Versioned() })
	var sum byte
	for i := range v.touched {
		if key := v.touched[i].Key; len(key) > 0 {
			sum += key[0] + key[len(key)-1]
		}
	}
	runtime.KeepAlive(sum)
}

// survey reads the rows that have no version yet and may lose a large value, so that merging knows of it.
func (v *versions) survey(ctx context.Context, tx checkpoint.Txn) error {
	surveys := map[*schema.Table]*mapping.Survey{}
	for i := range v.touched {
		if row := &v.touched[i]; row.NeedsSurvey() && v.stored(row) == nil {
			table := row.Shape.Table
			if surveys[table] == nil {
				surveys[table] = &mapping.Survey{Table: table}
			}
			if err := surveys[table].Add(row); err != nil {
				return err
			}
		}
	}
	for table, s := range surveys {
		err := tx.ReadWithOptions(ctx, table.Name, spanner.KeySets(s.Keys...), s.Columns, nil).Do(func(row *spanner.Row) error {
			key, stored, err := s.Learn(row)
			v.place(table.Name, key).Value = stored
			return err
		})
		if refused := refusalOf(err); refused != nil { // as the write would be, if the schema has changed
			return refused
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (v *versions) of(row *mapping.Row) *checkpoint.Version {
	return v.place(row.Shape.Table.Name, row.Key)
}

// place returns a row's place, which it makes if need be.
func (v *versions) place(table string, key []byte) *checkpoint.Version {
	v.id = v.store.AppendRowID(v.id[:0], table, key)
	i, known := v.index[checkpoint.RowID(v.id)]
	if !known {
		id := checkpoint.RowID(v.id)
		i, v.rows = len(v.rows), append(v.rows, checkpoint.Version{RowID: id})
		v.index[id] = i
	}
	return &v.rows[i]
}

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

// save adds the raised versions to the transaction, and is the end of v.
func (v *versions) save(tx checkpoint.Txn, out *mutations) error {
	if v == nil {
		return nil
	}
	defer func() {
		clear(v.rows)
		clear(v.index)
		clear(v.touched)
		v.rows, v.touched = v.rows[:0], v.touched[:0]
		spareVersions.Put(v)
	}()
	return tx.SaveVersions(slices.DeleteFunc(v.rows, func(row checkpoint.Version) bool { return row.Expiry.IsZero() }), &out.versions)
}
