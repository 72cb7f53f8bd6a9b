package writer

import (
	"cmp"
	"context"
	"time"

	"github.com/googleapis/gax-go/v2"

	"github.com/kinespan/kinespan/checkpoint"
)

// parentWait is what a lane remembers between its waits for missing parent rows.
type parentWait struct {
	othersAt    int64     // the sum of the positions of the shards that were behind
	othersMoved time.Time // when that last changed
	alone       bool      // the lane has let go of all but the waiting event
}

// crowdedOut ends a lane that waits for a parent row while memory is short, since what the lane holds may
// be what keeps the parent from being read.
type crowdedOut struct {
	entry   entry
	refused *refusal
}

func (*crowdedOut) Error() string { return "no memory to wait for a parent row" }

// waitAlone goes on with the wait once the lane is empty.
func (l *Lane) waitAlone(ctx context.Context, orphan *crowdedOut) error {
	l.parents.alone = true
	return cmp.Or(l.isolate(ctx, []entry{orphan.entry}, orphan.refused), ErrRewind)
}

// awaitParent tries a refused event again until it commits, which gives no refusal, or its wait is over.
func (l *Lane) awaitParent(ctx context.Context, e entry, refused *refusal) (*refusal, error) {
	wait := l.w.opts.Settings.MissingParentWait
	due := time.UnixMilli(e.ArrivalMillis).Add(wait)
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		if l.leaving() {
			return nil, ErrRewind
		}
		// Asked before the attempt, so that the last attempt sees all that the others had committed.
		hope, err := l.parentMayCome(ctx, due)
		if err != nil {
			return nil, err
		}
		if hope {
			if l.w.opts.Budget.Exhausted() && !l.parents.alone {
				return nil, &crowdedOut{e, refused}
			}
			if gax.Sleep(ctx, pause) != nil {
				return nil, context.Cause(ctx)
			}
		}
		if refused, err = l.tryAgain(ctx, e); refused == nil {
			return nil, err
		}
		if rows := e.Rows(nil); !hope || refused.cause(rows) != parentMissing {
			return refused, l.checkSchema(ctx, rows, refused)
		}
	}
}

// parentMayCome reports whether a row that arrived by due may still be committed. Under backlog that time
// is long past, so it also asks whether another shard is short of it. Such a shard counts only while it
// moves, because it may be waiting for this one.
func (l *Lane) parentMayCome(ctx context.Context, due time.Time) (bool, error) {
	if time.Now().Before(due) {
		return true, nil
	}
	shards, err := l.w.opts.Store.Shards(ctx)
	behind, at := false, int64(0)
	for _, other := range shards {
		if other.State == checkpoint.Ready && other.ID != l.lease.ID && other.ReadThrough.Before(due) {
			behind, at = true, at+other.Events+1
		}
	}
	if behind && at != l.parents.othersAt {
		l.parents.othersAt, l.parents.othersMoved = at, time.Now()
	}
	return behind && time.Since(l.parents.othersMoved) < l.w.opts.Settings.MissingParentWait/3, err
}

func (l *Lane) leaving() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return !l.leaveBy.IsZero()
}
