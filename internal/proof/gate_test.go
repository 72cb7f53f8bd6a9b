package proof

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"

	"cloud.google.com/go/spanner"
	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"github.com/stretchr/testify/require"
	"google.golang.org/api/option"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/types/known/emptypb"
)

const memoryDatabase = "projects/p/instances/i/databases/d"

// gate serves a memory to the real Spanner client, but holds each call until the test takes it up. So the
// test chooses how transactions interleave.
type gate struct {
	spannerpb.UnimplementedSpannerServer
	*memory
	listener *bufconn.Listener
	sessions atomic.Int32

	mu      sync.Mutex
	waiting []*call
}

// call is a call that waits at the gate. It can be run whether or not its client still listens.
type call struct {
	label  string
	commit bool
	run    func() error
	answer chan error
}

// cleaner is a test, or a case of a property test.
type cleaner interface {
	require.TestingT
	Cleanup(func())
}

func newGate(t cleaner, m *memory) *gate {
	g := &gate{memory: m, listener: bufconn.Listen(32 << 10)}
	server := grpc.NewServer()
	spannerpb.RegisterSpannerServer(server, g)
	go server.Serve(g.listener) //nolint:errcheck // it ends with Stop
	t.Cleanup(server.Stop)
	return g
}

func (g *gate) connect(t cleaner) *spanner.Client {
	conn, err := grpc.NewClient("passthrough:///memory", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return g.listener.DialContext(ctx) }))
	require.NoError(t, err)
	client, err := spanner.NewClientWithConfig(context.Background(), memoryDatabase, spanner.ClientConfig{DisableNativeMetrics: true},
		option.WithGRPCConn(conn), option.WithoutAuthentication())
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

// calls returns the waiting calls, in an order that owes nothing to the scheduler.
func (g *gate) calls() []*call {
	g.mu.Lock()
	defer g.mu.Unlock()
	slices.SortStableFunc(g.waiting, func(a, b *call) int { return cmp.Compare(a.label, b.label) })
	return slices.Clone(g.waiting)
}

func (g *gate) reply(c *call, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.waiting = slices.DeleteFunc(g.waiting, func(other *call) bool { return other == c })
	c.answer <- err
}

func await[T any](ctx context.Context, g *gate, c *call, run func() (*T, error)) (*T, error) {
	var result *T
	c.answer, c.run = make(chan error, 1), func() (err error) { result, err = run(); return err }
	g.mu.Lock()
	g.waiting = append(g.waiting, c)
	g.mu.Unlock()
	select {
	case err := <-c.answer:
		if err != nil {
			return nil, err
		}
		return result, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (g *gate) CreateSession(context.Context, *spannerpb.CreateSessionRequest) (*spannerpb.Session, error) {
	return &spannerpb.Session{Name: fmt.Sprint(memoryDatabase, "/sessions/", g.sessions.Add(1)), Multiplexed: true}, nil
}

func (g *gate) BeginTransaction(ctx context.Context, request *spannerpb.BeginTransactionRequest) (*spannerpb.Transaction, error) {
	return await(ctx, g, &call{label: request.GetSession()}, func() (*spannerpb.Transaction, error) { return g.begin(), nil })
}

func (g *gate) StreamingRead(request *spannerpb.ReadRequest, stream spannerpb.Spanner_StreamingReadServer) error {
	label := fmt.Sprint(request.GetSession(), request.GetTable(), new(memoryTable).keys(request.GetKeySet()))
	result, err := await(stream.Context(), g, &call{label: label}, func() (*spannerpb.PartialResultSet, error) { return g.read(request), nil })
	if err != nil {
		return err
	}
	return stream.Send(result)
}

func (g *gate) Commit(ctx context.Context, request *spannerpb.CommitRequest) (*spannerpb.CommitResponse, error) {
	c := &call{label: request.GetSession() + string(request.GetTransactionId()), commit: true}
	return await(ctx, g, c, func() (*spannerpb.CommitResponse, error) { return g.commit(request) })
}

// Rollback does nothing: a transaction holds no locks, and a commit that is on its way cannot be recalled.
func (g *gate) Rollback(context.Context, *spannerpb.RollbackRequest) (*emptypb.Empty, error) {
	return new(emptypb.Empty), nil
}
