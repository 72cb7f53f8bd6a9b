package spannerproxy

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

// Statuses for a [Fault], with what the Go client does when a commit gets one.
var (
	// ErrUnavailable makes it resend the same commit.
	ErrUnavailable = status.Error(codes.Unavailable, "the service is unavailable")
	// ErrAborted makes it rerun the transaction.
	ErrAborted = Aborted("Transaction was aborted.")
	// ErrReset makes it rerun the transaction, even one that has landed.
	ErrReset = status.Error(codes.Internal, "stream terminated by RST_STREAM with error code: INTERNAL_ERROR")
	// ErrDeadline makes it report an unknown outcome.
	ErrDeadline = status.Error(codes.DeadlineExceeded, "deadline exceeded")
)

// Fault is what befalls one call. Its fields combine, and take effect in the
// order given here. Before, After and Done may use the database.
type Fault struct {
	// Late answers ErrDeadline at once, and carries out the rest unseen by the
	// client. A late commit lands unless what it read has changed by then.
	Late bool
	// Delay, then Hold until it is closed, keep the call waiting. Unless Late
	// is set, the call is dropped if its client gives up meanwhile.
	Delay time.Duration
	Hold  <-chan struct{}
	// Before runs just before the call is carried out. A commit goes ahead
	// even if Before kills its client; add Err to stop it.
	Before func()
	// Err fails the call instead of carrying it out. ABORTED ends the call's
	// transaction, as does any status of a commit that clients do not resend.
	Err error
	// After runs if the call succeeded: for a commit, just after it has landed
	// and before its client can know.
	After func()
	// LoseReply is what the client gets in place of a successful reply.
	LoseReply error
	// Done runs last in every case, with the call's true outcome.
	Done func(error)
}

// Interceptor chooses a call's fault, or nil for none. Calls of it may overlap.
type Interceptor func(Call) *Fault

// Intercept shows each call to intercept until remove is called. Interceptors
// are asked in the order added, and the first fault wins.
func (p *Proxy) Intercept(intercept Interceptor) (remove func()) {
	return p.interceptors.add(intercept)
}

// First gives fault to the first n calls that match, as in
// First(1, Call.IsCommit, Fault{LoseReply: ErrReset}).
func First(n int, match func(Call) bool, fault Fault) Interceptor {
	var matched atomic.Int64
	return func(call Call) *Fault {
		if match(call) && matched.Add(1) <= int64(n) {
			return &fault
		}
		return nil
	}
}

// Outage fails every call with ErrUnavailable until end is called.
func (p *Proxy) Outage() (end func()) {
	return p.Intercept(func(Call) *Fault { return &Fault{Err: ErrUnavailable} })
}

// SetLatency adds d to every call: half on the way in, half on the way out.
func (p *Proxy) SetLatency(d time.Duration) { p.latency.Store(int64(d)) }

// executeObserved is execute with counts, latency and faults.
func (p *Proxy) executeObserved(ctx context.Context, call Call) ([]proto.Message, error) {
	p.count(call, func(s *Stats) { s.Calls[call.Method]++ })
	oneWay := time.Duration(p.latency.Load()) / 2
	if err := sleep(ctx, oneWay); err != nil {
		return nil, err
	}
	defer sleep(ctx, oneWay) //nolint:errcheck // a client that has gone gets no answer anyway

	fault := p.faultFor(call)
	if fault.Late {
		p.background.Go(func() { _, _ = p.executeWith(p.life, call, fault) })
		return nil, ErrDeadline
	}
	replies, err := p.executeWith(ctx, call, fault)
	if err != nil {
		return nil, err
	}
	if fault.LoseReply != nil {
		return nil, fault.LoseReply
	}
	if _, rows := valuesOf(replies); rows > 0 {
		p.count(call, func(s *Stats) { s.RowsRead += rows })
	}
	return replies, nil
}

func (p *Proxy) faultFor(call Call) Fault {
	for _, intercept := range p.interceptors.all() {
		if fault := (*intercept)(call); fault != nil {
			return *fault
		}
	}
	return Fault{}
}

func (p *Proxy) executeWith(ctx context.Context, call Call, fault Fault) (replies []proto.Message, err error) {
	if fault.Done != nil {
		defer func() { fault.Done(err) }()
	}
	if err := fault.wait(ctx); err != nil {
		p.abortIfOver(call, err)
		return nil, err
	}
	if fault.Before != nil {
		fault.Before()
	}
	if fault.Err != nil {
		p.abortIfOver(call, fault.Err)
		return nil, fault.Err
	}
	if replies, err = p.execute(ctx, call); err == nil && fault.After != nil {
		fault.After()
	}
	return replies, err
}

func (f Fault) wait(ctx context.Context) error {
	if err := sleep(ctx, f.Delay); err != nil || f.Hold == nil {
		return err
	}
	select {
	case <-f.Hold:
		return nil
	case <-ctx.Done():
		return status.FromContextError(ctx.Err()).Err()
	}
}

// abortIfOver ends the call's transaction if a client that gets err abandons it.
func (p *Proxy) abortIfOver(call Call, err error) {
	code := status.Code(err)
	switch req := call.Request.(type) {
	case *spannerpb.CommitRequest:
		if code != codes.Unavailable && code != codes.ResourceExhausted {
			p.abort(req.GetTransactionId())
		}
	case statement:
		if code == codes.Aborted {
			p.abort(req.GetTransaction().GetId())
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return nil
	}
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return status.FromContextError(ctx.Err()).Err()
	}
}

// hooks is a list of callbacks that may change while they run.
type hooks[F any] struct {
	mu   sync.Mutex
	list []*F
}

func (h *hooks[F]) add(f F) (remove func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.list = append(h.list, &f)
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.list = slices.DeleteFunc(h.list, func(other *F) bool { return other == &f })
	}
}

func (h *hooks[F]) all() []*F {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.list)
}
