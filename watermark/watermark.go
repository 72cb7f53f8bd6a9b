// Package watermark works out the time up to which a shard is complete. It does no I/O and reads no clock.
//
// The pipeline publishes a policy's value only once all that the policy had observed is committed,
// and never lets it fall. The stream's watermark is the least of its unfinished shards'.
package watermark

import "time"

// Margin is how far a watermark stays behind arrival times, which Kinesis does not keep in order.
const Margin = 5 * time.Second

// Policy follows one shard, in stream order. Its methods are never called at the same time.
type Policy interface {
	// Observe is told of each record that is read. The data is valid only during the call.
	Observe(arrival time.Time, data []byte)
	// CaughtUp is told that every record that arrived before at has been observed.
	CaughtUp(at time.Time)
	// Watermark returns the time before which no more records are expected, or zero if it is unknown.
	Watermark(now time.Time) time.Time
}

// Factory makes the policy of a shard. It may be called from several goroutines at once.
type Factory func(shard string) Policy

// ArrivalTime follows the newest arrival time, less [Margin]. On a shard with no traffic it follows the
// latest proof of being caught up, less idle (at least Margin). Time passing alone never moves it.
func ArrivalTime(idle time.Duration) Factory {
	return func(string) Policy { return &arrivalTime{idle: max(idle, Margin)} }
}

type arrivalTime struct {
	idle     time.Duration
	newest   time.Time
	caughtUp time.Time
}

func (a *arrivalTime) Observe(arrival time.Time, _ []byte) { a.newest = later(a.newest, arrival) }

func (a *arrivalTime) CaughtUp(at time.Time) { a.caughtUp = later(a.caughtUp, at) }

func (a *arrivalTime) Watermark(time.Time) time.Time {
	return later(behind(a.newest, Margin), behind(a.caughtUp, a.idle))
}

// ProcessingTime follows the clock, and so proves nothing about completeness.
func ProcessingTime() Factory { return func(string) Policy { return processingTime{} } }

type processingTime struct{}

func (processingTime) Observe(time.Time, []byte)         {}
func (processingTime) CaughtUp(time.Time)                {}
func (processingTime) Watermark(now time.Time) time.Time { return now }

// EventTime follows the newest time that timeOf finds in a record, less lateness: how far out of order
// events may come. A time past the record's arrival counts as its arrival, so that one producer's wrong
// clock cannot move the watermark into the future, and a record with no time does not move it.
//
// Once a shard is proven to have had no record for idle (at least [Margin]), the watermark follows that
// proof, less idle and lateness. All shards call timeOf, at the same time too.
func EventTime(timeOf func(data []byte) (time.Time, bool), lateness, idle time.Duration) Factory {
	return func(string) Policy {
		return &eventTime{timeOf: timeOf, lateness: max(lateness, 0), idle: max(idle, Margin)}
	}
}

type eventTime struct {
	timeOf         func([]byte) (time.Time, bool)
	lateness, idle time.Duration
	arrival        time.Time
	newest         time.Time
}

func (e *eventTime) Observe(arrival time.Time, data []byte) {
	e.arrival = later(e.arrival, arrival)
	if at, ok := e.timeOf(data); ok {
		if at.After(arrival) {
			at = arrival
		}
		e.newest = later(e.newest, at)
	}
}

func (e *eventTime) CaughtUp(at time.Time) {
	// A producer that is replaying old events must not be overtaken between two of its records.
	if quiet := behind(at, e.idle); !quiet.Before(e.arrival) {
		e.newest = later(e.newest, quiet)
	}
}

func (e *eventTime) Watermark(time.Time) time.Time { return behind(e.newest, e.lateness) }

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// behind returns t less d. An unknown time stays unknown.
func behind(t time.Time, d time.Duration) time.Time {
	if t.IsZero() {
		return t
	}
	return t.Add(-d)
}
