package writer

import (
	"context"
	"time"

	"github.com/kinespan/kinespan/checkpoint"
	"github.com/kinespan/kinespan/internal/metrics"
)

// part is one lane's share of a commit.
type part struct {
	lease   checkpoint.Lease
	entries []entry
	window  window

	// What the last attempt found.
	fenced     bool
	stored     checkpoint.Checkpoint
	admitted   int // the entries that a bounded run had room for
	superseded int // the events that newer versions had overtaken
}

func (p *part) load() (sum load) {
	for i := range p.entries {
		sum = sum.plus(p.entries[i].load)
	}
	return sum
}

// commit commits parts in one transaction, through any passing errors. If Spanner refuses the rows, the
// error is a *refusal.
func (w *Writer) commit(ctx context.Context, parts []*part) error {
	return w.opts.DB.Retry(ctx, func() error {
		if err := w.slots.Acquire(ctx, 1); err != nil {
			return err
		}
		defer w.slots.Release(1)
		out := newMutations()
		defer out.recycle()

		began, sent := time.Now(), false
		err := w.opts.Store.Commit(ctx, func(ctx context.Context, tx checkpoint.Txn) error {
			out.reset()
			err := w.attempt(ctx, tx, parts, out)
			sent = err == nil
			return err
		})
		result := metrics.CommitOK
		if refused := refusalOf(err); sent && refused != nil {
			err = refused
		}
		if isRefusal(err) {
			result = metrics.CommitRefused
		} else if err != nil {
			result = metrics.CommitFailed
		}
		w.countCommit(parts, result, time.Since(began))
		return err
	})
}

// attempt is the commit protocol. An earlier attempt may have landed, or may yet, so nothing here relies
// on what the lane believes: it reads the checkpoints, leaves out what they cover or fence, and writes the
// rest together with the checkpoints' union with it.
func (w *Writer) attempt(ctx context.Context, tx checkpoint.Txn, parts []*part, out *mutations) error {
	leases := make([]checkpoint.Lease, len(parts))
	for i, p := range parts {
		leases[i] = p.lease
	}
	held, err := tx.Checkpoints(ctx, leases)
	if err != nil {
		return err
	}
	quota, err := w.readQuota(ctx, tx)
	if err != nil {
		return err
	}
	versions, err := readVersions(ctx, tx, parts, w.opts.Retention())
	if err != nil {
		return err
	}

	now := time.Now()
	for _, p := range parts {
		stored, holds := held[p.lease]
		if p.fenced = !holds; p.fenced {
			continue
		}
		fetch(p.entries)
		applied := out.numbers[:0]
		superseded, fresh := 0, false
		for i := range p.entries {
			e := &p.entries[i]
			if !stored.Covers(e.number) {
				if !quota.admit(e.Event) {
					break
				}
				if fresh = true; e.Err() != nil {
					if err := tx.SaveLetter(letterOf(p.lease.ID, e.Event)); err != nil {
						return err
					}
				} else if added, err := out.addRows(e.Event, versions); err != nil {
					return err
				} else if added == 0 && e.HasRows() {
					superseded++
				}
			}
			applied = append(applied, e.number)
		}
		if fresh { // otherwise the attempt that landed has counted them
			p.superseded = superseded
		}
		out.numbers = applied
		p.admitted, p.stored = len(applied), p.window.advance(stored, applied, now)
		if err := tx.Save(p.stored); err != nil {
			return err
		}
	}

	if err := quota.save(tx); err != nil {
		return err
	}
	if err := versions.save(tx, out); err != nil {
		return err
	}
	return out.send(tx)
}
