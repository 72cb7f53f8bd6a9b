package put

import (
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/kinespan/kinespan/internal/kpl"
)

// key is the records of one partition key that are not stored yet, oldest first. Either its first few are in
// one entry of one call, or it waits in a lane: that is all that keeps its order.
type key struct {
	first, last *record
	bytes       int
	lane        *lane // nil while it is in a call
	behind      *key
}

// A lane's entries in flight: at first, and at most.
const (
	firstAllowance = 250
	maxAllowance   = 4 * callEntries
)

// lane is the keys that wait for one shard, and the pace that the shard takes them at.
type lane struct {
	shard               string
	firstHash, lastHash kpl.HashKey
	hashKey             string // firstHash in decimal, which routes the lane's aggregates
	// closed means that the shard takes no records, so it has no aggregates either.
	closed bool

	first, last *key
	bytes       int       // of the waiting keys
	since       time.Time // when the oldest waiting record was read

	inFlight, allowance int
	floor               int // of the allowance during this pause, so that a call that fails whole only halves it
	pauses              backoff.ExponentialBackOff
	pausedUntil         time.Time
}

func newLane(shard string, first, last kpl.HashKey) *lane {
	return &lane{
		shard: shard, firstHash: first, lastHash: last, hashKey: first.String(), allowance: firstAllowance,
		pauses: backoff.ExponentialBackOff{
			InitialInterval: 50 * time.Millisecond, MaxInterval: time.Second, Multiplier: 2, RandomizationFactor: 0.5,
		},
	}
}

// push makes a key wait: at the front if it has had its turn and failed, so that the window moves on.
func (l *lane) push(k *key, front bool) {
	if l.first == nil || k.first.read.Before(l.since) {
		l.since = k.first.read
	}
	switch {
	case l.first == nil:
		l.first, l.last = k, k
	case front:
		l.first, k.behind = k, l.first
	default:
		l.last.behind, l.last = k, k
	}
	k.lane, l.bytes = l, l.bytes+k.bytes
}

func (l *lane) pop() *key {
	k := l.first
	l.first, l.bytes = k.behind, l.bytes-k.bytes
	k.lane, k.behind = nil, nil
	return k
}

func (l *lane) open(now time.Time) bool {
	return l.first != nil && l.inFlight < l.allowance && !now.Before(l.pausedUntil)
}

// stored and refused set the pace, so that a shard at its quota is not sent far more than it takes.
func (l *lane) stored() {
	l.inFlight--
	l.allowance = min(l.allowance+1, maxAllowance)
	l.pauses.Reset()
}

func (l *lane) refused(now time.Time, wholeCall bool) {
	l.inFlight--
	if !now.Before(l.pausedUntil) {
		l.pausedUntil, l.floor = now.Add(l.pauses.NextBackOff()), (l.allowance+1)/2
	}
	if l.allowance = max(l.allowance-2, 1); wholeCall {
		l.allowance = max(l.allowance, l.floor)
	}
}
