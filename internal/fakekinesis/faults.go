package fakekinesis

import (
	"context"
	"slices"
	"sync"
	"time"
)

// Fault says what goes wrong with one call. Fields combine; the zero value does nothing.
type Fault struct {
	// Delay and then Hold put the call off before anything else happens to it.
	Delay time.Duration
	Hold  <-chan struct{} // until it is closed

	// Error is the answer, and the call has no effect. On a SubscriptionEvent it
	// is an exception within the stream.
	Error Code

	// EmptyPage makes GetRecords or a SubscriptionEvent bring no records and no
	// end, and report a lag above zero.
	EmptyPage bool
	// MaxRecords caps the records in a page or event.
	MaxRecords int
	// Behind is reported as MillisBehindLatest in place of the true lag.
	Behind time.Duration

	// FailEntry is asked about each entry of PutRecords, and fails those for
	// which it returns a code. It must not call the server.
	FailEntry func(index int, partitionKey string) Code

	// Body damages the reply of a call that has taken effect.
	Body BodyFault
	// Gzip compresses the reply, before any damage.
	Gzip bool
}

// BodyFault is a way for a reply to go wrong.
type BodyFault int

// The ways for a reply to go wrong. On SubscribeToShard they strike after the
// initial response, and on a SubscriptionEvent in place of the event.
const (
	// EmptyBody is status 200 and no body. It ends a subscription cleanly.
	EmptyBody BodyFault = iota + 1
	// CutBody is the headers and half the body, then a broken connection or HTTP/2 stream.
	CutBody
	// StallBody is the headers and half the body, then silence until the client
	// gives up. A subscription falls silent between events.
	StallBody

	// EndSubscription is EmptyBody by the name that suits a subscription.
	EndSubscription = EmptyBody
	// StallSubscription is StallBody by the name that suits a subscription.
	StallSubscription = StallBody
)

// Intercept asks decide about every call from now on, until remove is called;
// nil lets a call through. Of several interceptors, the oldest that returns a
// fault wins. Open subscriptions offer a SubscriptionEvent at once.
//
// Interceptors run one at a time, so they can keep state without locks. They may
// call the server's and streams' methods, but must not block: use Fault.Hold.
func (s *Server) Intercept(decide func(Call) *Fault) (remove func()) {
	remove = s.interceptors.add(decide)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, st := range s.streams {
		st.wakeSubscribers()
	}
	return remove
}

// Always is the number of times for a fault that lasts until it is removed.
const Always = -1

// Inject applies fault to the next calls of op on shard, so many times or until
// remove is called. An empty op or shard matches any.
func (s *Server) Inject(op Op, shard string, times int, fault Fault) (remove func()) {
	return s.Intercept(func(c Call) *Fault {
		if times == 0 || !c.matches(op, shard) {
			return nil
		}
		times--
		return &fault
	})
}

type interceptors struct {
	deciding sync.Mutex
	mu       sync.Mutex // apart from deciding, so that an interceptor can add and remove others
	list     []*func(Call) *Fault
}

func (in *interceptors) add(decide func(Call) *Fault) (remove func()) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.list = append(in.list, &decide)
	return func() {
		in.mu.Lock()
		defer in.mu.Unlock()
		in.list = slices.DeleteFunc(in.list, func(other *func(Call) *Fault) bool { return other == &decide })
	}
}

func (in *interceptors) decide(c Call) Fault {
	in.deciding.Lock()
	defer in.deciding.Unlock()
	in.mu.Lock()
	list := slices.Clone(in.list)
	in.mu.Unlock()
	for _, decide := range list {
		if fault := (*decide)(c); fault != nil {
			return *fault
		}
	}
	return Fault{}
}

// strike waits out the fault and returns its error, or the context's.
func (f Fault) strike(ctx context.Context) error {
	sleep(ctx, f.Delay)
	if f.Hold != nil {
		select {
		case <-f.Hold:
		case <-ctx.Done():
		}
	}
	if ctx.Err() == nil && f.Error != "" {
		return f.Error.errorf("Injected fault.")
	}
	return context.Cause(ctx)
}

func sleep(ctx context.Context, d time.Duration) {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
}
