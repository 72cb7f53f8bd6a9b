package mapping

import (
	"bytes"
	"unsafe"

	"github.com/kinespan/kinespan/internal/jsontree"
	"github.com/kinespan/kinespan/internal/schema"
)

const (
	// fullBatch is the size at which a batch is emitted. Its last event takes it a little past that.
	fullBatch = 500 << 10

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

// batchBuilder collects a batch in memory that is reused, so that the batch itself can be of the exact size.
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

// finish returns the batch, and starts the next.
func (b *batchBuilder) finish(s *schema.Schema) *Batch {
	arena := bytes.Clone(b.arena)
	batch := &Batch{Events: make([]Event, len(b.events)), Schema: s, Doubtful: b.doubtful}
	batch.Size = int(unsafe.Sizeof(*batch)) + b.size() + cap(arena) - len(arena)
	rows := make([]Row, len(b.rows))
	for i := range rows {
		draft, row := &b.rows[i], &rows[i]
		row.Shape, row.Values, row.Key, row.Version = draft.shape, draft.values.in(arena), draft.key.in(arena), draft.version.in(arena)
	}
	for i := range batch.Events {
		draft, e := &b.events[i], &batch.Events[i]
		if draft.rows > 0 {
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
