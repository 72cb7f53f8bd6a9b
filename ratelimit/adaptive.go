package ratelimit

import "time"

// Kinesis's quota for one shard, shared by all who poll it.
const (
	callsPerSecond = 5
	bytesPerSecond = 2 << 20
)

const (
	busyGap       = time.Second / callsPerSecond
	idleGap       = time.Second
	emptiesToIdle = 3           // empty polls in a row before the pace drops
	throttleWait  = time.Second // Kinesis refuses calls for this long after overuse
	maxYield      = 3 * time.Second
)

// Adaptive polls as often as a shard's quota of 5 calls and 2 MiB a second allows, and slows to one poll
// a second while the shard is idle. A throttle means that others read the shard too: it halves the pace,
// which then recovers poll by poll.
func Adaptive() Factory { return func(string) Policy { return &adaptive{} } }

type adaptive struct {
	ends    [callsPerSecond]time.Time // of the latest polls, oldest first
	empties int                       // polls in a row that found nothing and had no lag
	yield   time.Duration             // the least gap between polls that throttles have imposed
}

func (a *adaptive) Next(p Poll) time.Duration {
	copy(a.ends[:], a.ends[1:])
	a.ends[len(a.ends)-1] = p.End
	if p.Throttled {
		a.yield = min(2*max(a.yield, busyGap), maxYield)
		return max(a.yield, throttleWait)
	}
	a.yield -= a.yield / 10
	a.empties++
	if p.Records > 0 || p.Lag > 0 {
		a.empties = 0
	}

	// Kinesis counts a call at some unknown instant before its reply. So the quota is measured from
	// the ends of polls, which no delay in the network can break, and the pace from their starts.
	forCalls := a.ends[0].Add(time.Second).Sub(p.End)
	forBytes := time.Duration(p.Bytes) * time.Second / bytesPerSecond
	took := p.End.Sub(p.Start)
	even := busyGap + took/callsPerSecond // spreads five calls over the time that forCalls gives them
	idle := min(busyGap*time.Duration(a.empties-emptiesToIdle+2), idleGap)
	return max(forCalls, forBytes, max(even, idle, a.yield)-took, 0)
}
