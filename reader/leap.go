package reader

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/kinespan/kinespan/internal/record"
)

// leapMargin is how far a leap lands before the time at which the shard was caught up, and the least that it
// must gain. It is far more than arrival times are out of order, and more than AWS lets a clock be wrong.
const leapMargin = 10 * time.Minute

// errLeapt ends a fetch whose iterator or subscription is behind the cursor. It is no failure.
var errLeapt = errors.New("the cursor has leapt")

// leap moves the cursor over a stretch that is known to be empty, if the reply is from one, and reports
// whether it has. From an old position Kinesis takes many minutes of empty replies to reach the present.
func (c *cursor) leap(r *reply) bool {
	if len(r.records) > 0 || r.next == "" || c.from.Inclusive || c.caughtUp.IsZero() {
		return false
	}
	reached, landing := time.Now().Add(-c.ClockAhead()-r.lag), c.caughtUp.Add(-leapMargin)
	if landing.Sub(reached) < leapMargin || landing.Before(c.from.At) {
		return false
	}
	c.from, c.caughtUp, c.passed = Start{At: landing}, time.Time{}, cmp.Or(c.passed, c.from.Sequence)
	return true
}

// dropRepeats takes out of a reply the records that were read before. A lag that Kinesis overstates can make
// a leap land before them.
func (c *cursor) dropRepeats(r *reply) {
	if c.passed == "" {
		return
	}
	r.records = slices.DeleteFunc(r.records, func(rec record.Record) bool {
		return record.CompareSequences(string(rec.Sequence), c.passed) <= 0
	})
	if len(r.records) > 0 {
		c.passed = ""
	}
}
