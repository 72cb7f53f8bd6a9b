package writer

import (
	"iter"
	"sort"
	"time"

	"github.com/kinespan/kinespan/checkpoint"
	"github.com/kinespan/kinespan/mapping"
)

// chunk is a batch from the mapping, which a lane keeps until the position has passed it.
type chunk struct {
	*mapping.Batch
	first, end int64           // the numbers of its first event, and of the one after its last
	mark       checkpoint.Mark // holds once the position has passed it
}

// window is the stretch of a shard that a lane has in memory. It is copied for each commit, which is safe
// because chunks are only ever appended at one end and dropped from the other.
type window struct {
	chunks []chunk
	end    int64           // the number of the next event to be read
	mark   checkpoint.Mark // holds once the position has reached end
}

func (w *window) chunkOf(number int64) int {
	return sort.Search(len(w.chunks), func(i int) bool { return number < w.chunks[i].end })
}

func (w *window) event(number int64) mapping.Event {
	c := &w.chunks[w.chunkOf(number)]
	return c.Event(int(number - c.first))
}

// events returns n events, from the one with the given number on.
func (w *window) events(first int64, n int) iter.Seq[mapping.Event] {
	return func(yield func(mapping.Event) bool) {
		c := w.chunkOf(first)
		for number := first; number < first+int64(n); number++ {
			if number == w.chunks[c].end {
				c++
			}
			if !yield(w.chunks[c].Event(int(number - w.chunks[c].first))) {
				return
			}
		}
	}
}

// after returns the position that follows an event.
func (w *window) after(number int64) checkpoint.Position {
	e := w.event(number)
	position := checkpoint.Position{Events: number + 1, Sequence: string(e.Sequence())}
	if !e.Closes {
		position.Index = int64(e.Index) + 1
	}
	return position
}

// advance returns c with the given events applied too, and with the mark of its new position.
func (w *window) advance(c checkpoint.Checkpoint, events []int64, now time.Time) checkpoint.Checkpoint {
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
func (w *window) age(number int64, now time.Time) time.Duration {
	return max(now.Sub(time.UnixMilli(w.event(number).ArrivalMillis)), time.Millisecond)
}
