package checkpoint

import (
	"math/big"
	"time"

	"github.com/kinespan/kinespan/watermark"
)

// Position is the point in a shard up to which every event is applied.
type Position struct {
	// Events is how many they are, and so the number of the first event after the position.
	Events int64
	// Sequence is that of the record of the last of them. It is empty before the first.
	Sequence string
	// Index is how many of that record's events are applied, or 0 if all are.
	Index int64
}

// Progress is which of a shard's events are applied: all before Position, and a set of later ones,
// which sorted commits leave behind. It is immutable.
type Progress struct {
	Position
	// applied has bit i set if event Events+i is applied. It is nil if none is.
	applied *big.Int
}

// Covers reports whether an event is applied.
func (p Progress) Covers(event int64) bool {
	return event < p.Events || p.applied != nil && p.applied.Bit(int(event-p.Events)) == 1
}

// Scattered reports whether events beyond the position are applied.
func (p Progress) Scattered() bool { return p.applied != nil }

// Partial reports whether the progress is more than a run of whole records.
func (p Progress) Partial() bool { return p.Index != 0 || p.Scattered() }

// With returns the union of p and events. The position moves over the applied events that follow it,
// but not past the first known events of the shard, for which after gives the position that follows.
func (p Progress) With(events []int64, known int64, after func(event int64) Position) Progress {
	set := new(big.Int)
	if p.applied != nil {
		set.Set(p.applied)
	}
	for _, event := range events {
		if event >= p.Events {
			set.SetBit(set, int(event-p.Events), 1)
		}
	}
	run := int64(new(big.Int).Add(set, big.NewInt(1)).TrailingZeroBits()) // the trailing ones of set
	if run = min(run, known-p.Events); run > 0 {
		p.Position = after(p.Events + run - 1)
		set.Rsh(set, uint(run))
	}
	if p.applied = set; set.Sign() == 0 {
		p.applied = nil
	}
	return p
}

// Mark is what a position means in time. Zero times are unknown.
type Mark struct {
	// ReadThrough is the arrival time at the position, or CaughtUp if that is later.
	ReadThrough time.Time
	// CaughtUp is the last time at which the shard was open and had no more.
	CaughtUp time.Time
	// Watermark is the watermark policy's word.
	Watermark time.Time
	// Lag is how far the position was behind the shard's end when the mark was made.
	Lag time.Duration
	// PastHorizon says that the shard has been clear of the records that are about to expire. Until then,
	// a first start at the trim horizon cannot help losing some.
	PastHorizon bool
}

// CompleteThrough returns the time before which every record that arrived is behind the position.
func (m Mark) CompleteThrough() time.Time {
	if m.ReadThrough.IsZero() {
		return time.Time{}
	}
	return m.ReadThrough.Add(-watermark.Margin)
}

// Then returns next, but with nothing moved back from m.
func (m Mark) Then(next Mark) Mark {
	next.CaughtUp = later(m.CaughtUp, next.CaughtUp)
	next.ReadThrough = later(m.ReadThrough, later(next.ReadThrough, next.CaughtUp))
	next.Watermark = later(m.Watermark, next.Watermark)
	next.PastHorizon = next.PastHorizon || m.PastHorizon
	return next
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
