package writer

import (
	"context"
	"math/bits"

	"github.com/kinespan/kinespan/mapping"
)

const (
	// leastShare is the memory that a lane may always ask to fill. Five pages of it a second are more than a
	// shard gives.
	leastShare = 2 << 20
	// leastRecords keeps polls from costing more than large records do.
	leastRecords = 4
)

// intake is what a lane has been given lately, from which it judges how much fits its share of the memory.
// Without shares, a few lanes with large groups would hold it all, and most commit slots would stand empty.
type intake struct {
	bytes, events, records int // records of Kinesis
	sinceReady             int // bytes
	busy                   bool
}

// firstIntake is the guess for a new lane: a backlog of records that take 1 KiB each.
var firstIntake = intake{bytes: 1 << 10, events: 1, records: 1, sinceReady: leastShare}

func (in *intake) add(batch *mapping.Batch) {
	if in.bytes > 2*leastShare { // so that the past fades
		in.bytes, in.events, in.records = in.bytes/2, in.events/2, in.records/2
	}
	size := footprint(batch)
	in.bytes, in.sinceReady, in.events = in.bytes+size, in.sinceReady+size, in.events+batch.Len()
	for e := range batch.Events() {
		if e.Closes {
			in.records++
		}
	}
}

// Ready waits until the lane is below its capacity. It returns how many Kinesis records are likely to fit its
// share of the memory.
func (l *Lane) Ready(ctx context.Context) (records int, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	in := &l.intake
	l.setBusy(l.closed == nil && in.sinceReady >= leastShare/4)
	lanes := min(max(l.w.busyLanes.Load(), 1), int64(l.w.opts.Settings.MaxConcurrentCommits))
	shares := float64(max(l.w.opts.Budget.Size()/lanes, leastShare)) / float64(in.bytes)
	records, in.sinceReady = max(int(shares*float64(in.records)), leastRecords), 0
	records = roughly(records)
	l.capacity = min(max(int(shares*float64(in.events)), leastRecords), l.w.opts.Capacity)
	for l.atCapacity() && err == nil {
		l.wake.raise() // a partial batch need no longer wait
		l.mu.Unlock()
		select {
		case <-l.room:
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
		l.mu.Lock()
	}
	return records, err
}

// roughly rounds n down to its three leading bits, so that replies come in few sizes and their buffers are reused.
func roughly(n int) int {
	low := max(bits.Len(uint(n))-3, 0)
	return n >> low << low
}

func (l *Lane) atCapacity() bool { return len(l.waiting.loads)+l.grouped >= l.capacity }

func (l *Lane) setBusy(busy bool) {
	switch {
	case busy && !l.intake.busy:
		l.w.busyLanes.Add(1)
	case !busy && l.intake.busy:
		l.w.busyLanes.Add(-1)
	}
	l.intake.busy = busy
}
