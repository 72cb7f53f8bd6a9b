package writer

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/kinespan/kinespan/checkpoint"
)

// The ways in which a lane ends that are no failure.
var (
	// ErrFenced means that the shard's epoch has changed.
	ErrFenced = errors.New("the shard was claimed by another worker, or reset")
	// ErrRewind means that the lane has let go of events, and the shard must be read again from its checkpoint.
	ErrRewind = errors.New("the shard must be read again from its checkpoint")
	// ErrSpent means that a bounded run has committed its number of records.
	ErrSpent = errors.New("the run has committed its number of records")
)

var (
	errDrained = errors.New("the lane takes no more events")
	// errReordered has a lane go back to stream order before it waits for a parent row, because another
	// shard may be waiting for a row that sorting has put later.
	errReordered = errors.New("a parent row is missing in a sorted group")
)

// Lane takes the events of one shard, under one lease, from one goroutine, and commits them in another.
type Lane struct {
	w       *Writer
	lease   checkpoint.Lease
	excused []string
	wake    signal // for Run: there may be work
	room    signal // for Ready: there may be room
	// stopReading is called when the lane lets go of events, so that its feeder does too.
	stopReading func(cause error)

	// These belong to the goroutine of Run.
	parents   parentWait
	reordered bool // the open group is not in stream order

	mu sync.Mutex
	// stored.Events <= window.end, except while a resumed record is being read again.
	stored   checkpoint.Checkpoint
	window   window
	waiting  queue
	grouped  int // events in the open group that are not committed
	intake   intake
	capacity int // in events
	flush    bool
	closed   error     // why Push takes no more; what Run returns when it has committed the rest
	leaveBy  time.Time // if set, no group is opened after it
}

// NewLane returns the lane of a claimed shard. Its Run must be called.
func (w *Writer) NewLane(shard checkpoint.Shard, stopReading func(cause error)) *Lane {
	return &Lane{
		w: w, lease: shard.Lease, excused: shard.Excused, stopReading: stopReading,
		wake: newSignal(), room: newSignal(),
		stored: shard.Checkpoint, intake: firstIntake, capacity: w.opts.Capacity,
		window: window{end: shard.Events - shard.Index, mark: shard.Mark}, waiting: queue{first: shard.Events - shard.Index},
	}
}

// Close makes Run return nil once all that was pushed is committed.
func (l *Lane) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed == nil {
		l.closed = errDrained
	}
	l.wake.raise()
}

// Leave makes Run give up, with [ErrRewind], any wait for a missing parent row, and what it has not begun
// by the given time. It still closes the open group and the record that the position is in.
func (l *Lane) Leave(by time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.leaveBy.IsZero() || by.Before(l.leaveBy) {
		l.leaveBy = by
	}
	l.wake.raise()
}

// Run commits events as they come, until the lane is closed and drained or something ends it.
func (l *Lane) Run(ctx context.Context) error {
	err := l.run(ctx)
	l.discard(ErrRewind)
	if orphan, ok := errors.AsType[*crowdedOut](err); ok {
		return l.waitAlone(ctx, orphan)
	}
	if errors.Is(err, errDrained) {
		return nil
	}
	return err
}

func (l *Lane) run(ctx context.Context) error {
	for {
		work, err := l.next()
		switch work {
		case idle:
			select {
			case <-l.wake:
			case <-ctx.Done():
				err = context.Cause(ctx)
			}
		case partial:
			err = l.commitPartial(ctx)
		case full:
			err = l.commitGroup(ctx, l.take(l.w.opts.Settings.GroupingFactor))
		}
		if err != nil {
			return err
		}
	}
}

type work int

const (
	ended   work = iota
	idle         // nothing to commit
	partial      // less than a batch, or only a mark
	full         // a batch that should not wait
)

// next tidies up after the last group, and says what to do now.
func (l *Lane) next() (work, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.recycle()
	if len(l.waiting.loads) == 0 {
		switch {
		case l.closed != nil && l.stored.Events >= l.window.end && l.markMoved():
			return full, nil
		case l.closed != nil:
			return ended, l.closed
		case l.flush:
			return partial, nil
		}
		if spare := l.waiting.loads; spare != nil { // an idle lane holds no memory
			spareQueues.Put(&spare)
			l.waiting.loads = nil
		}
		return idle, nil
	}
	if !l.leaveBy.IsZero() && time.Now().After(l.leaveBy) {
		if l.stored.Index == 0 {
			return ended, ErrRewind
		}
		for i := range l.waiting.loads {
			if l.window.event(l.waiting.first + int64(i)).Closes {
				l.closed, l.waiting.loads = ErrRewind, l.waiting.loads[:i+1]
				break
			}
		}
	}
	// Where nothing more can come, waiting for more is pointless.
	if _, isFull := firstBatch(l.waiting.loads, l.w.limits); isFull || l.closed != nil || l.atCapacity() {
		return full, nil
	}
	return partial, nil
}

// take opens a group.
func (l *Lane) take(factor int) *group {
	l.mu.Lock()
	window, waiting := l.window, l.waiting
	if l.stored.Sequence == "" || !l.stored.PastHorizon {
		factor = 1 // an applied set counts from the position's record, which must be there to be read again
	}
	l.mu.Unlock()
	g := firstGroup(window, waiting, l.w.limits, factor) // sorts, so not under the lock; Push only appends

	l.mu.Lock()
	defer l.mu.Unlock()
	l.grouped, l.flush = len(g.members), false
	l.waiting.drop(len(g.members))
	return g
}

func (l *Lane) commitGroup(ctx context.Context, g *group) error {
	defer g.recycle()
	l.reordered = g.sorted
	defer func() { l.reordered = false }()
	for rest := g.members; ; {
		batch := g.nextBatch(rest, l.w.limits)
		switch err := l.commit(ctx, batch); {
		case errors.Is(err, errReordered):
			rest = slices.DeleteFunc(rest, func(m member) bool { return l.Progress().Covers(g.first + int64(m.index)) })
			slices.SortFunc(rest, byIndex)
			l.reordered = false
		case err != nil || len(batch) == len(rest):
			return err
		default:
			rest = rest[len(batch):]
		}
	}
}

// commit commits a batch in a transaction of its own.
func (l *Lane) commit(ctx context.Context, batch []entry) error {
	p := l.part(batch)
	return l.settle(ctx, p, l.w.commit(ctx, []*part{p}))
}

// commitPartial waits for the shuttle and sends with it whatever has come by then, unless that fills a
// batch first.
func (l *Lane) commitPartial(ctx context.Context) error {
	trip := l.w.shuttle.board()
	for waiting := true; waiting; {
		select {
		case <-trip.leaving:
			waiting = false
		case <-l.wake:
			if work, _ := l.next(); work != partial {
				trip.alight()
				return nil
			}
		case <-ctx.Done():
			trip.alight()
			return context.Cause(ctx)
		}
	}
	g := l.take(1)
	p := l.part(g.nextBatch(g.members, l.w.limits))
	select {
	case outcome := <-trip.carry(p):
		defer g.recycle()
		if outcome.shared && isRefusal(outcome.err) { // another shard's event may be the cause
			return l.commit(ctx, p.entries)
		}
		return l.settle(ctx, p, outcome.err)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (l *Lane) part(batch []entry) *part {
	l.mu.Lock()
	defer l.mu.Unlock()
	return &part{lease: l.lease, entries: batch, window: l.window}
}

// settle acts on the outcome of a part's commit.
func (l *Lane) settle(ctx context.Context, p *part, err error) error {
	switch refused, ok := errors.AsType[*refusal](err); {
	case ok:
		return l.isolate(ctx, p.entries, refused)
	case err != nil:
		return err
	case p.fenced:
		return ErrFenced
	}
	l.committed(p.stored, len(p.entries))
	l.w.count(p)
	if p.admitted < len(p.entries) {
		return ErrSpent
	}
	return nil
}
