package ratelimit_test

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/kinespan/kinespan/ratelimit"
)

const ms = time.Millisecond

// shard plays polls against a policy on a clock of its own.
type shard struct {
	policy ratelimit.Policy
	now    time.Time
}

func adaptive() *shard { return &shard{ratelimit.Adaptive()("shard"), time.Unix(1e9, 0)} }

// poll returns the time from this poll's start to the next one's.
func (s *shard) poll(took time.Duration, p ratelimit.Poll) time.Duration {
	p.Start, p.End = s.now, s.now.Add(took)
	s.now = p.End.Add(s.policy.Next(p))
	return s.now.Sub(p.Start)
}

var busy = ratelimit.Poll{Records: 50, Bytes: 15000}

func TestAdaptiveKeepsTheQuotaWhateverTheNetworkDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, delay := adaptive(), rapid.Int64Range(0, int64(400*ms))
		var seen []time.Time // by the server
		var paid time.Time
		for range 40 {
			out, back := time.Duration(delay.Draw(t, "out")), time.Duration(delay.Draw(t, "back"))
			bytes := rapid.SampledFrom([]int{0, 0, 300, 400 << 10, 10 << 20}).Draw(t, "bytes")
			at := s.now.Add(out)
			require.False(t, at.Before(paid), "over 2 MiB/s")
			if seen = append(seen, at); len(seen) > 5 {
				require.GreaterOrEqual(t, at.Sub(seen[len(seen)-6]), time.Second, "over 5 calls/s")
			}
			paid = at.Add(time.Duration(bytes) * time.Second / (2 << 20))
			s.poll(out+back, ratelimit.Poll{Records: min(bytes, 1), Bytes: bytes})
		}
	})
}

func TestAdaptiveReadsABusyShardPromptly(t *testing.T) {
	s := adaptive()
	var waits []time.Duration
	for arrival := s.now; len(waits) < 10000; s.poll(10*ms, busy) {
		for ; !arrival.After(s.now.Add(5 * ms)); arrival = arrival.Add(4 * ms) {
			waits = append(waits, s.now.Add(10*ms).Sub(arrival))
		}
	}
	slices.Sort(waits)
	assert.InDelta(t, 105, waits[len(waits)/2].Milliseconds(), 3)
	assert.Less(t, waits[len(waits)-1], 210*ms)
}

func TestAdaptiveSlowsWhenIdleAndWakesAtOnce(t *testing.T) {
	s := adaptive()
	var gaps []time.Duration
	for range 8 {
		gaps = append(gaps, s.poll(0, ratelimit.Poll{}))
	}
	assert.Equal(t, []time.Duration{200 * ms, 200 * ms, 400 * ms, 600 * ms, 800 * ms, 1000 * ms, 1000 * ms, 1000 * ms}, gaps)
	assert.Equal(t, time.Second, s.poll(70*ms, ratelimit.Poll{}))
	assert.Equal(t, 200*ms, s.poll(0, busy))
}

func TestAdaptiveRacesThroughEmptyPagesThatLag(t *testing.T) {
	s := adaptive()
	for range 50 {
		require.Equal(t, 200*ms, s.poll(0, ratelimit.Poll{Lag: time.Hour}))
	}
}

func TestAdaptiveYieldsOnThrottlesAndRecovers(t *testing.T) {
	s := adaptive()
	assert.Equal(t, time.Second, s.poll(0, ratelimit.Poll{Throttled: true}))
	assert.Equal(t, 360*ms, s.poll(0, busy))
	for range 100 {
		s.poll(0, ratelimit.Poll{Throttled: true})
	}
	assert.Equal(t, 3*time.Second, s.poll(0, ratelimit.Poll{Throttled: true}))
	for range 30 {
		s.poll(0, busy)
	}
	assert.Equal(t, 200*ms, s.poll(0, busy))
}

func Example() {
	start := time.Now()
	poll := ratelimit.Poll{Start: start, End: start, Records: 10000, Bytes: 3 << 20}
	for _, factory := range []ratelimit.Factory{ratelimit.Adaptive(), ratelimit.Fixed(time.Second), ratelimit.None()} {
		fmt.Println(factory("shardId-000000000000").Next(poll))
	}
	// Output:
	// 1.5s
	// 1s
	// 0s
}

func ExampleDynamic() {
	var delay atomic.Int64
	policy := ratelimit.Dynamic(func() time.Duration { return time.Duration(delay.Load()) })("shardId-000000000000")

	delay.Store(int64(time.Second))
	fmt.Println(policy.Next(ratelimit.Poll{}))
	delay.Store(int64(250 * time.Millisecond))
	fmt.Println(policy.Next(ratelimit.Poll{}))
	// Output:
	// 1s
	// 250ms
}
