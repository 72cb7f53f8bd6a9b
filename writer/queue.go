package writer

import (
	"context"
	"slices"
	"sync"
	"time"
	"unsafe"

	"github.com/kinespan/kinespan/checkpoint"
	"github.com/kinespan/kinespan/mapping"
	"github.com/kinespan/kinespan/settings"
)

// queue is consecutive events that are in no group yet. They themselves are in the lane's window.
type queue struct {
	first int64 // the number of the first
	loads []load
}

// drop takes the first n events off the queue.
func (q *queue) drop(n int) {
	if q.first += int64(n); 2*n < len(q.loads) {
		q.loads = q.loads[n:]
	} else { // moves little, and keeps the array for the next events
		q.loads = slices.Delete(q.loads, 0, n)
	}
}

// Push queues the shard's next events, once the memory budget has room. The first batch starts with the
// record at which the shard was resumed. mark is what will hold when the batch is committed; its
// PastHorizon must hold for the first event too.
func (l *Lane) Push(ctx context.Context, batch *mapping.Batch, mark checkpoint.Mark) error {
	if err := l.w.opts.Budget.Acquire(ctx, footprint(batch)); err != nil {
		return context.Cause(ctx)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed != nil {
		l.w.opts.Budget.Release(footprint(batch))
		return l.closed
	}
	defer l.wake.raise()
	l.intake.add(batch)
	pushed := chunk{batch, l.window.end, l.window.end + int64(batch.Len()), l.window.mark.Then(mark)}
	l.window = window{append(l.window.chunks, pushed), pushed.end, pushed.mark}
	if l.waiting.loads == nil {
		l.waiting.loads = *spareQueues.Get().(*[]load)
	}
	l.waiting.loads = slices.Grow(l.waiting.loads, batch.Len())
	for i := range batch.Len() {
		e, number := batch.Event(i), pushed.first+int64(i)
		switch {
		case l.stored.Covers(number):
			// It is applied already. It passes through the lane as nothing, so that the position can pass it.
			e.Empty()
		case e.Err() != nil && !l.maySetAside(e):
			l.closed = l.fatal(e, e.Err().Message)
			return l.closed
		}
		l.waiting.loads = append(l.waiting.loads, weigh(e))
	}
	return nil
}

var spareQueues = sync.Pool{New: func() any { return new([]load) }}

// footprint is the memory of a batch and of what the queue and a group hold for its events.
func footprint(batch *mapping.Batch) int {
	return batch.Size() + batch.Len()*int(unsafe.Sizeof(load{})+unsafe.Sizeof(member{}))
}

// KeepsLetters reports whether any event may become a dead letter, and so needs its payload.
func (l *Lane) KeepsLetters() bool {
	return l.w.opts.Settings.FailureMode == settings.ReportFailures || len(l.excused) > 0
}

func (l *Lane) maySetAside(e mapping.Event) bool {
	return l.w.opts.Settings.FailureMode == settings.ReportFailures || slices.Contains(l.excused, string(e.Sequence()))
}

// Advance gives a mark that will hold when all that was pushed is committed. It is stored with the next
// commit or [Lane.Flush].
func (l *Lane) Advance(mark checkpoint.Mark) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.window.mark = l.window.mark.Then(mark)
}

// Flush has an idle lane store its mark, if that has moved, in the next shared commit.
func (l *Lane) Flush() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.markMoved() {
		l.flush = true
		l.wake.raise()
	}
}

func (l *Lane) markMoved() bool {
	mark := l.window.mark
	return mark.ReadThrough.After(l.stored.ReadThrough) || mark.CaughtUp.After(l.stored.CaughtUp) ||
		mark.Watermark.After(l.stored.Watermark) || mark.Lag.Milliseconds() != l.stored.Lag.Milliseconds()
}

// Mark returns the mark of all that is committed, which may be ahead of the stored one.
func (l *Lane) Mark(now time.Time) checkpoint.Mark {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stored.Events >= l.window.end {
		return l.stored.Then(l.window.mark)
	}
	mark := l.stored.Mark
	mark.Lag = l.window.age(l.stored.Events, now)
	return mark
}

// Progress returns the stored progress.
func (l *Lane) Progress() checkpoint.Progress {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.stored.Progress
}

// committed takes note of a stored checkpoint.
func (l *Lane) committed(stored checkpoint.Checkpoint, events int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stored, l.grouped = stored, max(l.grouped-events, 0)
	l.room.raise()
}

// recycle frees the chunks that the lane is done with. No group may be open.
func (l *Lane) recycle() {
	done := l.stored.Events
	if len(l.waiting.loads) > 0 {
		done = min(done, l.waiting.first)
	}
	n := l.window.chunkOf(done)
	if n == 0 {
		return
	}
	for _, c := range l.window.chunks[:n] {
		size := footprint(c.Batch)
		c.Recycle()
		l.w.opts.Budget.Release(size)
	}
	l.window.chunks = append([]chunk(nil), l.window.chunks[n:]...) // a slice of the old array would keep them all
}

// discard lets go of all that is not committed, and takes no more. It recycles nothing, because a shared
// commit may still be reading it.
func (l *Lane) discard(why error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range l.window.chunks {
		l.w.opts.Budget.Release(footprint(c.Batch))
	}
	l.closed, l.waiting, l.window = why, queue{}, window{end: l.stored.Events, mark: l.stored.Mark}
	l.setBusy(false)
	l.stopReading(why)
}

// signal wakes one goroutine, now or when it next waits.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
