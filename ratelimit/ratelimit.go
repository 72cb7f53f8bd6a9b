// Package ratelimit decides when a shard may be polled again. It does no I/O and reads no clock.
//
// Whatever a policy answers, the reader also backs off after throttles and errors.
// Enhanced fan-out does not poll, so it uses no policy.
package ratelimit

import "time"

// Poll describes one GetRecords call. A call that failed has no records, bytes or lag.
type Poll struct {
	Start     time.Time     // when the call was made
	End       time.Time     // when its reply began to arrive, or it failed
	Records   int           // Kinesis records; an aggregate counts once
	Bytes     int           // their data and partition keys
	Lag       time.Duration // how far the reply is behind the shard's newest record
	Throttled bool          // whether Kinesis refused the call as over quota
}

// Policy paces the polls of one shard. It is called from one goroutine.
type Policy interface {
	// Next returns how long after the poll's end the next one may start.
	Next(Poll) time.Duration
}

// Factory makes the policy of a shard. It may be called from several goroutines at once.
type Factory func(shard string) Policy

// Fixed waits the same delay after every poll.
func Fixed(delay time.Duration) Factory { return Dynamic(func() time.Duration { return delay }) }

// Dynamic asks for the delay after every poll. All shards call delay, at the same time too.
func Dynamic(delay func() time.Duration) Factory {
	return func(string) Policy { return dynamic(delay) }
}

// None polls again at once, and so runs into Kinesis's quota.
func None() Factory { return Fixed(0) }

type dynamic func() time.Duration

func (d dynamic) Next(Poll) time.Duration { return d() }
