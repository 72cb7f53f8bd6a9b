package mapping

import (
	"bytes"
	"sync"
	"unsafe"

	"github.com/kinespan/kinespan/internal/jsontree"
)

const (
	// fullBatch is the size at which a batch is emitted. Its last event takes it a little past that.
	fullBatch = 400 << 10

	eventSize = int(unsafe.Sizeof(Event{}))
	rowSize   = int(unsafe.Sizeof(Row{}))
	errorSize = int(unsafe.Sizeof(Error{}))
)

// span is a part of a batch's arena. The zero span stands for nil, and no other part that may be nil ends at 0.
type span struct{ start, end int }

func (s span) in(arena []byte) []byte {
	if s.end == 0 {
		return nil
	}
	return arena[s.start:s.end:s.end]
}

// batchBuilder collects a batch by offsets, since its arena may move, and so that a small batch can be of the exact size.
type batchBuilder struct {
	arena    []byte
	events   []draftEvent
	rows     []draftRow
	extra    int // bytes held outside the three above
	doubtful bool
	number   int // of the batch, from 1
	frame    *jsontree.Frame
}

type draftEvent struct {
	sequence, partitionKey, payload, sortKey span

	rows          int
	err           *Error
	frame         *jsontree.Frame
	arrivalMillis int64
	index         int32
	opens, closes bool
	skip          Skip
}

type draftRow struct {
	shape                         *Shape
	change                        *change
	values, key, sortKey, version span
}

func (b *batchBuilder) size() int {
	return len(b.arena) + len(b.events)*eventSize + len(b.rows)*rowSize + b.extra
}

func (b *batchBuilder) keep(data []byte) span {
	start := len(b.arena)
	b.arena = append(b.arena, data...)
	return span{start, len(b.arena)}
}

// keepFrame counts a frame once for all the events that share it.
func (b *batchBuilder) keepFrame(frame *jsontree.Frame) *jsontree.Frame {
	if frame != nil && frame != b.frame {
		b.frame, b.extra = frame, b.extra+int(unsafe.Sizeof(*frame))+len(frame.Before)+len(frame.After)
	}
	return frame
}

// sortKeyOf returns the sort key that all the rows share, if they do.
func (b *batchBuilder) sortKeyOf(rows []draftRow) span {
	if len(rows) == 0 {
		return span{}
	}
	for i := 1; i < len(rows); i++ {
		if !bytes.Equal(rows[i].sortKey.in(b.arena), rows[0].sortKey.in(b.arena)) {
			return span{}
		}
	}
	return rows[0].sortKey
}

// spareBatches holds full batches that are no longer in use. Under backlog all batches are about that
// large, and reusing them leaves the garbage collector next to nothing to do.
var spareBatches = sync.Pool{New: func() any { return new(Batch) }}

// Recycle offers the batch's memory for reuse. After it, nothing in the batch may be touched.
func (b *Batch) Recycle() {
	if b.Size >= fullBatch && b.Size < 2*fullBatch {
		spareBatches.Put(b)
	}
}

// vessel returns a batch that has the builder's bytes, and room for its events and rows.
func (b *batchBuilder) vessel() *Batch {
	if b.size() < fullBatch {
		return &Batch{arena: bytes.Clone(b.arena), Events: make([]Event, len(b.events)), rows: make([]Row, len(b.rows))}
	}
	batch := spareBatches.Get().(*Batch)
	if wasteful(b.arena, len(b.arena)) {
		b.arena = bytes.Clone(b.arena)
	}
	batch.arena, b.arena = b.arena, resized(batch.arena, len(b.arena))
	clear(batch.Events[min(len(b.events), len(batch.Events)):]) // or they would keep an old arena alive
	clear(batch.rows[min(len(b.rows), len(batch.rows)):])
	batch.Events, batch.rows = resized(batch.Events, len(b.events)), resized(batch.rows, len(b.rows))
	return batch
}

// resized returns a slice of n elements, in the memory of s if that is about the right size.
func resized[T any](s []T, n int) []T {
	if cap(s) < n || wasteful(s, n) {
		return make([]T, n, n+n/16)
	}
	return s[:n]
}

func wasteful[T any](s []T, n int) bool { return cap(s) > n+n/4 }

// finish returns the batch, and starts the next.
func (b *batchBuilder) finish() *Batch {
	batch := b.vessel()
	arena, rows := batch.arena, batch.rows
	batch.Doubtful = b.doubtful
	batch.Size = int(unsafe.Sizeof(*batch)) + cap(arena) + cap(batch.Events)*eventSize + cap(rows)*rowSize + b.extra
	for i := range rows {
		draft, row := &b.rows[i], &rows[i]
		row.Shape, row.Values, row.Key, row.Version = draft.shape, draft.values.in(arena), draft.key.in(arena), draft.version.in(arena)
		row.change = draft.change
	}
	for i := range batch.Events {
		draft, e := &b.events[i], &batch.Events[i]
		if e.Rows = nil; draft.rows > 0 {
			e.Rows, rows = rows[:draft.rows:draft.rows], rows[draft.rows:]
		}
		e.SortKey, e.Err, e.Skip = draft.sortKey.in(arena), draft.err, draft.skip
		e.Sequence, e.ArrivalMillis, e.Index = draft.sequence.in(arena), draft.arrivalMillis, draft.index
		e.Opens, e.Closes = draft.opens, draft.closes
		e.partitionKey, e.payload, e.frame = draft.partitionKey.in(arena), draft.payload.in(arena), draft.frame
	}
	b.reset()
	return batch
}

func (b *batchBuilder) reset() {
	*b = batchBuilder{arena: b.arena[:0], events: b.events[:0], rows: b.rows[:0], number: b.number + 1}
}

// release lets go of outsized memory.
func (b *batchBuilder) release() {
	if cap(b.arena) > 8*fullBatch {
		b.arena = nil
	}
}
