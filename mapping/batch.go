package mapping

import (
	"iter"
	"slices"
	"sync"
	"unsafe"

	"github.com/kinespan/kinespan/internal/jsontree"
)

const (
	// fullBatch is the size at which a batch is emitted. Its last event takes it a little past that.
	fullBatch = 400 << 10
	// maxRecycled has room for a record of 1 MiB, and for its payload.
	maxRecycled = 3 << 20
	// maxEventBytes bounds the rows of one event. It is above what Spanner takes in a commit, and keeps spans short.
	maxEventBytes = 256 << 20
)

// Batch is a run of one shard's events, in stream order. It owns all the memory that they point to.
type Batch struct {
	// Doubtful says that a newer schema might have given another result: some event was refused for what
	// its table lacks or forbids, or a field found no column. The same field raises it every few seconds at most.
	Doubtful bool

	// A backlog is nearly all in these four. They hold no pointers, so the garbage collector passes them by.
	events []Header
	rows   []packedRow
	arena  arena
	keys   arena // apart from the rest, for sorting to run through

	shapes  list[*Shape]
	changes list[change]
	errors  list[*Error]
	frames  list[*jsontree.Frame]
	extra   int // bytes that the lists point to
	size    int
}

type packedRow struct {
	shape, change        ref
	values, version, key span
}

// Len returns the number of events.
func (b *Batch) Len() int { return len(b.events) }

// Event returns one of the events.
func (b *Batch) Event(i int) Event { return Event{&b.events[i], b} }

// Events returns the events in order.
func (b *Batch) Events() iter.Seq[Event] {
	return func(yield func(Event) bool) {
		for i := range b.events {
			if !yield(b.Event(i)) {
				return
			}
		}
	}
}

// Size returns the memory that the batch held when it was emitted, in bytes.
func (b *Batch) Size() int { return b.size }

// spareBatches holds batches that are no longer in use. Under backlog nearly all are full, and reusing them
// leaves the garbage collector next to nothing to do.
var spareBatches sync.Pool

// Recycle offers the batch's memory for reuse. After it, nothing in the batch may be touched.
func (b *Batch) Recycle() {
	if held := b.held(); held >= fullBatch*7/8 && held < maxRecycled {
		b.reset()
		spareBatches.Put(b)
	}
}

// detach returns the batch's events in memory of about their size, and an empty batch to go on with.
func (b *Batch) detach() (done, next *Batch) {
	held, used := b.held(), b.used()
	if done = b; used < fullBatch/2 || held > 2*used {
		done = &Batch{
			Doubtful: b.Doubtful, extra: b.extra,
			events: slices.Clone(b.events), rows: slices.Clone(b.rows), arena: slices.Clone(b.arena), keys: slices.Clone(b.keys),
			shapes: slices.Clone(b.shapes), changes: slices.Clone(b.changes), errors: slices.Clone(b.errors), frames: slices.Clone(b.frames),
		}
	}
	done.size = done.held() + done.extra
	if done != b && held < 2*fullBatch {
		b.reset()
		return done, b
	}
	if next, _ = spareBatches.Get().(*Batch); next == nil {
		next = new(Batch)
		if used < 2*fullBatch { // the next is likely to be like it
			next.events, next.rows, next.arena, next.keys = roomLike(b.events), roomLike(b.rows), roomLike(b.arena), roomLike(b.keys)
		}
	}
	return done, next
}

func roomLike[T any](s []T) []T { return make([]T, 0, min(len(s)+len(s)/16, cap(s))) }

func (b *Batch) reset() {
	clear(b.shapes)
	clear(b.changes)
	*b = Batch{events: b.events[:0], rows: b.rows[:0], arena: b.arena[:0], keys: b.keys[:0], shapes: b.shapes[:0], changes: b.changes[:0]}
}

const (
	eventSize  = int(unsafe.Sizeof(Header{}))
	rowSize    = int(unsafe.Sizeof(packedRow{}))
	changeSize = int(unsafe.Sizeof(change{}))
	errorSize  = int(unsafe.Sizeof(Error{}))
	wordSize   = int(unsafe.Sizeof(uintptr(0)))
)

func (b *Batch) used() int {
	return len(b.arena) + len(b.keys) + len(b.events)*eventSize + len(b.rows)*rowSize + len(b.changes)*changeSize + b.extra
}

func (b *Batch) held() int {
	return int(unsafe.Sizeof(*b)) + cap(b.arena) + cap(b.keys) + cap(b.events)*eventSize + cap(b.rows)*rowSize +
		cap(b.changes)*changeSize + (cap(b.shapes)+cap(b.errors)+cap(b.frames))*wordSize
}

// keepFrame counts a frame once for all the events that share it.
func (b *Batch) keepFrame(frame *jsontree.Frame) ref {
	if frame == nil {
		return 0
	}
	if last := ref(len(b.frames)); b.frames.at(last) == frame {
		return last
	}
	b.extra += int(unsafe.Sizeof(*frame)) + len(frame.Before) + len(frame.After)
	return b.frames.add(frame)
}

// arena is bytes that are addressed by offset, and so may move as they grow.
type arena []byte

// span is a part of an arena. The zero span stands for nil, and no other part that may be nil ends at 0.
type span struct{ start, end uint32 }

func (a arena) at(s span) []byte {
	if s.end == 0 {
		return nil
	}
	return a[s.start:s.end:s.end]
}

// since returns the span from start to the arena's end.
func (a arena) since(start int) span { return span{uint32(start), uint32(len(a))} }

func (a *arena) add(data []byte) span {
	*a = append(*a, data...)
	return a.since(len(*a) - len(data))
}

// list is items that are addressed by number.
type list[T any] []T

// ref is the number of an item, from 1. Zero stands for none.
type ref uint32

func (l list[T]) at(r ref) (item T) {
	if r == 0 {
		return item
	}
	return l[r-1]
}

func (l *list[T]) add(item T) ref {
	*l = append(*l, item)
	return ref(len(*l))
}
