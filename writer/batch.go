package writer

import (
	"math"

	"github.com/kinespan/kinespan/mapping"
	"github.com/kinespan/kinespan/settings"
)

// entry is an event in a commit.
type entry struct {
	mapping.Event
	number  int64 // in its shard
	arrival int64 // noted by fetch, so that counting need not fetch the event from memory again
	load    load
}

func newEntry(e mapping.Event, number int64) entry {
	return entry{Event: e, number: number, load: weigh(e)}
}

// load is what events count towards the limits of a commit.
type load struct {
	bytes, cells, rows int32
	// bookkeeping is the cells of versions, dead letters and checkpoints, which come on top of the user's limits.
	bookkeeping int32
}

const (
	spannerMaxCells = 80000
	// spannerMaxBytes is a third below Spanner's 100 MiB, for names, framing and bookkeeping.
	spannerMaxBytes = 64 << 20

	versionCells    = 3
	letterCells     = 10
	checkpointCells = 16
)

func limitsOf(s settings.Spanner) load {
	return load{bytes: int32(min(s.MaxBatchSizeBytes, spannerMaxBytes)), cells: int32(s.MaxNumberMutations), rows: int32(s.MaxNumberRows)}
}

func weigh(e mapping.Event) load {
	if e.Err() != nil {
		return load{bytes: int32(min(len(e.Payload()), math.MaxInt32/4)), rows: 1, bookkeeping: letterCells}
	}
	var l load
	var space [2]mapping.Row
	rows := e.Rows(space[:0])
	for i := range rows {
		row := &rows[i]
		l.rows++
		l.bytes += int32(len(row.Values))
		l.cells += int32(row.Shape.Cells)
		if row.Versioned() {
			l.bookkeeping += versionCells
		}
	}
	return l
}

func (l load) plus(m load) load {
	return load{l.bytes + m.bytes, l.cells + m.cells, l.rows + m.rows, l.bookkeeping + m.bookkeeping}
}

func (l load) exceeds(limits load) bool {
	return l.bytes > limits.bytes || l.cells > limits.cells || l.rows > limits.rows ||
		l.cells+l.bookkeeping > spannerMaxCells-checkpointCells
}

// firstBatch returns how many of the events make up the first batch, and whether that is full. An
// event that is over a limit by itself makes a full batch.
func firstBatch(loads []load, limits load) (n int, full bool) {
	var sum load
	for i, l := range loads {
		if sum = sum.plus(l); sum.exceeds(limits) {
			return max(i, 1), true
		}
	}
	return len(loads), sum.rows == limits.rows || sum.cells == limits.cells
}
