//go:build unix

package proof

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kinespan/kinespan/internal/fakekinesis"
	"github.com/kinespan/kinespan/internal/spannerproxy"
)

// glitches befall calls. They strike while an upset runs, on goroutines of their own.
var glitches = []fault{
	{"lost replies", loseReply(spannerproxy.ErrReset)},
	{"lost replies", loseReply(spannerproxy.ErrDeadline)},
	{"lost replies", loseReply(spannerproxy.ErrUnavailable)},
	{"late commits", (*cluster).delayCommit},
	{"late commits", (*cluster).delayCommit},
	{"aborts", failCommit(spannerproxy.ErrAborted)},
	{"commits throttled", failCommit(status.Error(codes.ResourceExhausted, "too many requests"))},
	{"Spanner outages", (*cluster).outage},
	{"reads throttled", failRead(fakekinesis.Fault{Error: fakekinesis.ThroughputExceeded})},
	{"reads cut off", failRead(fakekinesis.Fault{Body: fakekinesis.CutBody})},
}

// onCommit gives a fault to the next commit of events, and returns that commit's true outcome.
func (c *cluster) onCommit(f spannerproxy.Fault) error {
	outcome := make(chan error, 1)
	f.Done = func(err error) { outcome <- err }
	defer c.DB.Proxy.Intercept(spannerproxy.First(1, func(call spannerproxy.Call) bool { return call.Writes(eventsTable) }, f))()
	select {
	case err := <-outcome:
		return err
	case <-c.t.Context().Done():
		return nil
	}
}

func loseReply(as error) func(*cluster, *rand.Rand) {
	return func(c *cluster, _ *rand.Rand) {
		for landed := false; !landed; {
			landed = c.onCommit(spannerproxy.Fault{LoseReply: as}) == nil
		}
	}
}

func failCommit(err error) func(*cluster, *rand.Rand) {
	return func(c *cluster, _ *rand.Rand) { _ = c.onCommit(spannerproxy.Fault{Err: err}) }
}

// delayCommit races a commit that has timed out with its retry, which comes after about 100 ms.
func (c *cluster) delayCommit(random *rand.Rand) {
	if c.onCommit(spannerproxy.Fault{Late: true, Delay: between(random, 0, 200*time.Millisecond)}) == nil {
		c.ledger.count("late commits that landed")
	}
}

func (c *cluster) outage(random *rand.Rand) {
	defer c.DB.Proxy.Outage()()
	time.Sleep(between(random, 100*time.Millisecond, time.Second))
}

func failRead(f fakekinesis.Fault) func(*cluster, *rand.Rand) {
	return func(c *cluster, _ *rand.Rand) {
		var sprung atomic.Bool
		struck := make(chan struct{})
		defer c.Kinesis.Intercept(func(call fakekinesis.Call) *fakekinesis.Fault {
			if call.Op != fakekinesis.GetRecords && call.Op != fakekinesis.SubscriptionEvent || sprung.Swap(true) {
				return nil
			}
			close(struck)
			return &f
		})()
		select {
		case <-struck:
		case <-c.t.Context().Done():
		}
	}
}

// loseHandovers loses the replies to some of the commits that add, claim, release and finish shards.
func (c *cluster) loseHandovers(random *rand.Rand) (stop func()) {
	var drawing sync.Mutex
	return c.DB.Proxy.Intercept(func(call spannerproxy.Call) *spannerproxy.Fault {
		if !call.Writes(shardsTable) || call.TransactionTag == dataTag {
			return nil
		}
		drawing.Lock()
		defer drawing.Unlock()
		if random.IntN(5) > 0 {
			return nil
		}
		return &spannerproxy.Fault{
			LoseReply: pick(random, []error{spannerproxy.ErrReset, spannerproxy.ErrDeadline}),
			After:     func() { c.ledger.count("fault: lost replies to changes of owner") },
		}
	})
}
