package writer

import (
	"context"
	"slices"
	"sort"
	"sync"
	"time"

	"github.com/kinespan/kinespan/checkpoint"
	"github.com/kinespan/kinespan/mapping"
	"github.com/kinespan/kinespan/settings"
)

// chunk is a batch from the mapping, which a lane keeps until the position has passed it.
type chunk struct {
	*mapping.Batch
	first int64           // the number of its first event
	mark  checkpoint.Mark // holds once the position has passed it
}

func (c chunk) end() int64 { return c.first + int64(c.Len()) }

// window is the stretch of a shard that a lane has in memory. It is copied for each commit, which is safe
// because chunks are only ever appended at one end and dropped from the other.
type window struct {
	chunks []chunk
	end    int64           // the number of the next event to be read
	mark   checkpoint.Mark // holds once the position has reached end
}

func (w window) chunkOf(number int64) int {
	return sort.Search(len(w.chunks), func(i int) bool { return number < w.chunks[i].end() })
}

func (w window) event(number int64) mapping.Event {
	c := w.chunks[w.chunkOf(number)]
	return c.Event(int(number - c.first))
}

// after returns the position that follows an event.
func (w window) after(number int64) checkpoint.Position {
	e := w.event(number)
	position := checkpoint.Position{Events: number + 1, Sequence: string(e.Sequence())}
	if !e.Closes {
		position.Index = int64(e.Index) + 1
	}
	return position
}

// advance returns c with the given events applied too, and with the mark of its new position.
func (w window) advance(c checkpoint.Checkpoint, events []int64, now time.Time) checkpoint.Checkpoint {
	before := c.Events
	c.Progress = c.With(events, w.end, w.after)
	if c.Events >= w.end {
		c.Mark = c.Then(w.mark)
		return c
	}
	var mark checkpoint.Mark
	if i := w.chunkOf(c.Events); i > 0 {
		mark = w.chunks[i-1].mark
	}
	if c.Events > before {
		last := c.Events - 1
		mark = mark.Then(checkpoint.Mark{
			ReadThrough: time.UnixMilli(w.event(last).ArrivalMillis),
			PastHorizon: w.chunks[w.chunkOf(last)].mark.PastHorizon,
		})
	}
	mark.Lag = w.age(c.Events, now)
	c.Mark = c.Then(mark)
	return c
}

// age returns how long ago an event arrived. It is never 0, which would mean that nothing waits.
func (w window) age(number int64, now time.Time) time.Duration {
	return max(now.Sub(time.UnixMilli(w.event(number).ArrivalMillis)), time.Millisecond)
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
	pushed := chunk{batch, l.window.end, l.window.mark.Then(mark)}
	l.window = window{append(l.window.chunks, pushed), pushed.end(), pushed.mark}
	if l.waiting == nil {
		l.waiting = *spareQueues.Get().(*[]entry)
	}
	l.waiting = slices.Grow(l.waiting, batch.Len())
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
		l.waiting = append(l.waiting, newEntry(e, number))
	}
	return nil
}

var spareQueues = sync.Pool{New: func() any { return new([]entry) }}

// footprint is the memory of a batch and of its entries, which grouping holds twice.
func footprint(batch *mapping.Batch) int { return batch.Size() + 80*batch.Len() }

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
	if len(l.waiting) > 0 {
		done = min(done, l.waiting[0].number)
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
	l.closed, l.waiting, l.window = why, nil, window{end: l.stored.Events, mark: l.stored.Mark}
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
