// Package spannerproxy is a gRPC proxy that makes Google's Spanner emulator
// behave more like Spanner, and misbehave on request. Tests, the demo and the
// benchmark use it.
//
// The emulator runs one read-write transaction at a time. The proxy lets any
// number interleave, and keeps them serializable. Each read and each commit
// waits for the database's turn, first come first served, and holds it for that
// call alone. It first repeats the transaction's earlier reads, and is ABORTED
// if a result has changed. A transaction that runs DML, or that keeps losing
// such conflicts, keeps the turn to its end. Schema changes take the turn too,
// and read-only transactions need none. All writers of a database must
// therefore go through the same proxy.
//
// The proxy also enforces the production limits that the emulator lacks,
// injects faults ([Proxy.Intercept]), reports what it saw ([Proxy.OnCommit],
// [Proxy.Stats]) and can keep rows from the emulator ([Proxy.Absorb]).
package spannerproxy

import (
	"cmp"
	"context"
	"math"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"cloud.google.com/go/spanner/admin/database/apiv1/databasepb"
	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/protobuf/proto"

	"github.com/kinespan/kinespan/internal/emulator"
)

// Options are a proxy's fixed settings. The zero value is ready to use.
type Options struct {
	// Addr is where to listen: 127.0.0.1:0 by default.
	Addr string
	// IdleTimeout is how long a transaction may hold the turn without a call,
	// while others wait, before it is aborted: 500 ms by default.
	IdleTimeout time.Duration
}

// Proxy is a running proxy. Its methods are safe for concurrent use.
type Proxy struct {
	addr, plainAddr string
	idleTimeout     time.Duration
	conn            *grpc.ClientConn
	backend         spannerpb.SpannerClient
	servers         []*grpc.Server

	life       context.Context // ends at Close
	cancel     context.CancelFunc
	background sync.WaitGroup

	latency        atomic.Int64
	maxMutations   atomic.Int64
	maxCommitBytes atomic.Int64
	absorber       atomic.Pointer[absorber]
	interceptors   hooks[Interceptor]
	auditors       hooks[func(Commit)]
	counters       counters

	mu           sync.Mutex
	databases    map[string]*database
	transactions map[string]*transaction
}

// Start starts a proxy for the emulator at emulatorAddr.
func Start(emulatorAddr string, opts Options) (*Proxy, error) {
	conn, err := emulator.Dial(emulatorAddr)
	if err != nil {
		return nil, err
	}
	p := &Proxy{
		idleTimeout:  cmp.Or(opts.IdleTimeout, 500*time.Millisecond),
		conn:         conn,
		backend:      spannerpb.NewSpannerClient(conn),
		databases:    map[string]*database{},
		transactions: map[string]*transaction{},
	}
	p.life, p.cancel = context.WithCancel(context.Background())
	p.ResetStats()
	p.SetMaxMutations(maxMutations)
	p.SetMaxCommitBytes(maxCommitBytes)

	const anyLoopbackPort = "127.0.0.1:0"
	if p.addr, err = p.listen(cmp.Or(opts.Addr, anyLoopbackPort), true); err == nil {
		p.plainAddr, err = p.listen(anyLoopbackPort, false)
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	p.background.Go(p.forgetOldTransactions)
	return p, nil
}

// Addr is the host:port for the code under test.
func (p *Proxy) Addr() string { return p.addr }

// PlainAddr is a second, loopback host:port for a test's own work. Its calls
// share the turns and limits, but are left out of faults, latency, absorbing,
// counts and the audit.
func (p *Proxy) PlainAddr() string { return p.plainAddr }

// Close drops held and late calls, rolls back what is open, and waits for the
// proxy's goroutines.
func (p *Proxy) Close() {
	p.cancel()
	for _, server := range p.servers {
		server.Stop()
	}
	p.background.Wait()
	_ = p.conn.Close()
}

func (p *Proxy) listen(addr string, observed bool) (string, error) {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return "", err
	}
	const window = 16 << 20 // so that flow control does not pace large commits
	server := grpc.NewServer(
		grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error { return p.serve(stream, observed) }),
		grpc.MaxRecvMsgSize(math.MaxInt32),
		grpc.InitialWindowSize(window),
		grpc.InitialConnWindowSize(window),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second, PermitWithoutStream: true}),
		grpc.WaitForHandlers(true),
	)
	p.servers = append(p.servers, server)
	p.background.Go(func() { _ = server.Serve(listener) })
	return listener.Addr().String(), nil
}

// serve handles a call of any service. All of them take one request.
func (p *Proxy) serve(stream grpc.ServerStream, observed bool) error {
	call, err := receive(stream, observed)
	if err != nil {
		return err
	}
	handle := p.execute
	if observed {
		handle = p.executeObserved
	}
	replies, err := handle(stream.Context(), call)
	if err != nil {
		return err
	}
	for _, reply := range replies {
		if err := stream.SendMsg(reply); err != nil {
			return err
		}
	}
	return nil
}

// execute carries out a call as Spanner would.
func (p *Proxy) execute(ctx context.Context, call Call) ([]proto.Message, error) {
	if err := checkTags(call); err != nil {
		return nil, err
	}
	switch req := call.Request.(type) {
	case *spannerpb.BeginTransactionRequest:
		return single(p.begin(ctx, call, req.GetOptions()))
	case *spannerpb.CommitRequest:
		return single(p.commit(call, req))
	case *spannerpb.RollbackRequest:
		p.abort(req.GetTransactionId())
		return []proto.Message{call.rpc.reply.New().Interface()}, nil
	case statement:
		return p.run(ctx, call, req)
	case *databasepb.UpdateDatabaseDdlRequest, *databasepb.DropDatabaseRequest:
		return p.forwardInTurn(ctx, call, req)
	default:
		return p.forward(ctx, call.rpc, req)
	}
}

func single(reply proto.Message, err error) ([]proto.Message, error) {
	if err != nil {
		return nil, err
	}
	return []proto.Message{reply}, nil
}
