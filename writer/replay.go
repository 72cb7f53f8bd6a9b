package writer

import (
	"context"
	"crypto/sha256"
	"errors"
	"sync"
	"time"

	"cloud.google.com/go/spanner"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/kinespan/kinespan/checkpoint"
	"github.com/kinespan/kinespan/internal/database"
	"github.com/kinespan/kinespan/internal/schema"
	"github.com/kinespan/kinespan/mapping"
	"github.com/kinespan/kinespan/settings"
)

// The causes of letters that a replay could have written, and left in order to protect a row.
const (
	Superseded mapping.Cause = "superseded" // the row is known to be newer
	Held       mapping.Cause = "held"       // the row may be newer
)

var (
	superseded = &mapping.Error{Cause: Superseded, Message: "a newer event has changed its row"}
	held       = &mapping.Error{Cause: Held, Message: "its row exists, and no version shows that the letter is newer"}
)

// longestRetention stands in for the stream's, so that a replay needs no access to Kinesis.
const longestRetention = 365 * 24 * time.Hour

// Replay is one pass over dead letters. Several goroutines may use it, each for the letters of other shards.
type Replay struct {
	DB    *database.DB
	Store *checkpoint.Store
	// Overwrite writes letters whatever their rows hold, except over a later letter of this replay.
	Overwrite bool

	written sync.Map // checkpoint.RowID to lastWrite
}

// Outcome is what became of a letter. The zero value means that someone else had removed it.
type Outcome struct {
	// Removed says that the letter is done with. Its rows are written, unless it is Skipped by the mapping.
	Removed, Skipped bool
	// Kept is why the letter stays.
	Kept *mapping.Error
}

// MayFollow reports whether the letter lacks only a row that another letter may bring.
func (o Outcome) MayFollow() bool { return o.Kept != nil && o.Kept.Cause == parentMissing }

// place is where a letter was in the stream.
type place struct {
	checkpoint.LetterID
	arrival time.Time
}

// lastWrite is the letter of this replay that wrote a row last, and what it left there.
type lastWrite struct {
	place
	digest [sha256.Size]byte
}

func (p place) before(other place) bool {
	if p.Shard == other.Shard {
		return p.Compare(other.LetterID) < 0
	}
	return p.arrival.Before(other.arrival)
}

// Letter applies a dead letter and removes it, in one transaction, or else notes in it why it stays.
// eventsOf maps the letter. If it gives several events, all are applied or none.
func (r *Replay) Letter(ctx context.Context, id checkpoint.LetterID, eventsOf func(checkpoint.Letter) ([]mapping.Event, error)) (Outcome, error) {
	a := &replayAttempt{Replay: r, id: id, eventsOf: eventsOf, out: newMutations()}
	defer a.out.recycle()
	commit := func() error { return r.DB.Retry(ctx, func() error { return a.commit(ctx) }) }
	err := commit()
	if refused, ok := errors.AsType[*refusal](err); ok {
		a.refused = &mapping.Error{Cause: refused.cause(a.rows), Message: refused.explain(a.rows) + ": " + refused.words}
		if a.insertsOnly && refused.code == codes.AlreadyExists {
			a.refused = held
		}
		err = commit()
	}
	if err != nil {
		return Outcome{}, err
	}
	for i := range a.rows {
		if row := &a.rows[i]; a.outcome.Removed && row.Key != nil {
			if err := r.note(ctx, row, a.place); err != nil {
				return Outcome{}, err
			}
		}
	}
	return a.outcome, nil
}

// replayAttempt is the transaction on one letter, and what its last attempt found.
type replayAttempt struct {
	*Replay
	id       checkpoint.LetterID
	eventsOf func(checkpoint.Letter) ([]mapping.Event, error)
	out      *mutations
	refused  *mapping.Error // by Spanner, so that all that is left to do is to note it

	place       place
	rows        []mapping.Row // those to be written
	insertsOnly bool          // a row was made an insert, since Spanner alone can tell whether it exists
	outcome     Outcome
}

func (a *replayAttempt) commit(ctx context.Context) error {
	sent := false
	err := a.Store.Commit(ctx, func(ctx context.Context, tx checkpoint.Txn) error {
		err := a.run(ctx, tx)
		sent = err == nil && a.outcome.Removed
		return err
	})
	if refused := refusalOf(err); sent && refused != nil {
		a.outcome = Outcome{}
		return refused
	}
	return err
}

func (a *replayAttempt) run(ctx context.Context, tx checkpoint.Txn) error {
	letter, err := tx.Letter(ctx, a.id)
	if err != nil {
		return err
	}
	if letter == nil {
		a.outcome.Kept = nil // Removed stands: the attempt that set it may have landed unheard
		return nil
	}
	a.place, a.rows, a.insertsOnly, a.outcome = place{LetterID: a.id, arrival: letter.Arrival}, nil, false, Outcome{}
	why := a.refused
	if why == nil {
		if why, err = a.write(ctx, tx, *letter); err != nil {
			return err
		}
	}
	if why != nil {
		a.outcome.Kept = why
		return tx.SetCause(a.id, string(why.Cause), why.Message)
	}
	a.outcome = Outcome{Removed: true, Skipped: len(a.rows) == 0}
	return tx.DeleteLetter(a.id)
}

// write adds the letter's rows to the transaction, or returns why not.
func (a *replayAttempt) write(ctx context.Context, tx checkpoint.Txn, letter checkpoint.Letter) (*mapping.Error, error) {
	events, err := a.eventsOf(letter)
	if err != nil {
		return nil, err
	}
	var all part
	for _, e := range events {
		if e.Err() != nil {
			return e.Err(), nil
		}
		all.entries = append(all.entries, newEntry(e, 0))
	}
	versions, err := readVersions(ctx, tx, []*part{&all}, longestRetention)
	if err != nil {
		return nil, err
	}
	overtaken := false
	for _, event := range events {
		for _, row := range event.Rows(nil) {
			switch why, err := a.judge(ctx, tx, &row, versions); {
			case err != nil || why != nil && why != superseded:
				return why, err
			case why == superseded:
				overtaken = true
			default:
				a.rows = append(a.rows, row)
			}
		}
	}
	if overtaken && len(a.rows) == 0 {
		return superseded, nil
	}
	a.out.reset()
	for i := range a.rows {
		a.out.add(&a.rows[i])
	}
	if err := versions.save(tx, a.out); err != nil {
		return nil, err
	}
	return nil, a.out.send(tx)
}

// judge returns nil if a row may be written, which it may cut down to some columns, and otherwise why not.
func (a *replayAttempt) judge(ctx context.Context, tx checkpoint.Txn, row *mapping.Row, v *versions) (*mapping.Error, error) {
	if row.Key == nil {
		return a.judgeUnkeyed(row), nil
	}
	var stored []byte
	if row.Versioned() {
		stored = v.stored(row)
	}
	written, _ := a.written.Load(idOf(a.Store, row))
	last, ours := written.(lastWrite)
	overtaken := ours && a.place.before(last.place)
	order := row.Compare(stored)
	merged, fault := v.admit(row) // which never lowers the stored version, also under Overwrite
	if fault != nil && !a.Overwrite {
		return fault, nil
	}
	admitted := merged != nil
	if admitted && (order >= 0 || !a.Overwrite) {
		*row = *merged
	}
	switch tie := stored != nil && order == 0; {
	case admitted && stored != nil && !tie:
		return nil, nil
	case overtaken, !admitted && !a.Overwrite:
		return superseded, nil
	case a.Overwrite:
		return nil, nil
	case tie && !ours: // a tie goes by stream order, and the stored version's place in that is not known
		return held, nil
	}
	// The row must be absent, or still as this replay left it.
	if digest, err := digestOf(ctx, tx, row); err != nil || digest != last.digest {
		return held, err
	}
	return nil, nil
}

// judgeUnkeyed is judge for a row whose key Spanner generates, so that it cannot be looked up.
func (a *replayAttempt) judgeUnkeyed(row *mapping.Row) *mapping.Error {
	switch mode := row.Shape.Mode; {
	case a.Overwrite, mode == settings.Insert:
	case mode == settings.Update, mode == settings.Delete:
		return held
	default:
		insert := *row.Shape
		insert.Mode = settings.Insert
		row.Shape, a.insertsOnly = &insert, true
	}
	return nil
}

// note remembers that a letter has written a row, and what the row holds just after.
func (r *Replay) note(ctx context.Context, row *mapping.Row, at place) error {
	last := lastWrite{place: at}
	if !r.Overwrite {
		err := r.DB.Read(ctx, func(ctx context.Context) (err error) {
			last.digest, err = digestOf(ctx, r.DB.Client.Single(), row)
			return err
		})
		if err != nil {
			return err
		}
	}
	r.written.Store(idOf(r.Store, row), last)
	return nil
}

type rowReader interface {
	ReadWithOptions(context.Context, string, spanner.KeySet, []string, *spanner.ReadOptions) *spanner.RowIterator
}

// digestOf returns a digest of what is stored under a row's key, or zero if nothing is.
func digestOf(ctx context.Context, from rowReader, row *mapping.Row) (digest [sha256.Size]byte, err error) {
	key, err := row.PrimaryKey()
	if err != nil {
		return digest, err
	}
	var columns []string
	for _, column := range row.Shape.Table.Columns {
		if column.Kind != schema.Other && !column.Generated {
			columns = append(columns, column.Name)
		}
	}
	err = from.ReadWithOptions(ctx, row.Shape.Table.Name, key, columns, nil).Do(func(stored *spanner.Row) error {
		var cells structpb.ListValue
		for i := range stored.Size() {
			cells.Values = append(cells.Values, stored.ColumnValue(i))
		}
		wire, err := proto.Marshal(&cells)
		digest = sha256.Sum256(wire)
		return err
	})
	return digest, err
}

func idOf(store *checkpoint.Store, row *mapping.Row) checkpoint.RowID {
	return checkpoint.RowID(store.AppendRowID(nil, row.Shape.Table.Name, row.Key))
}
