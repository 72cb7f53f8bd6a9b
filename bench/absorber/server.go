// Package absorber stands in for Spanner in the benchmark. It is a proxy for the emulator that lets
// only sessions, queries and schema changes through, because the emulator takes milliseconds over each
// transaction and would set every contender's pace.
//
// Rows for one table are handed to a sink without being decoded. The other tables, which hold
// kinespan's state, are kept in memory under serializable, optimistic transactions.
package absorber

import (
	"context"
	"errors"
	"io"
	"math"
	"net"
	"path"
	"sync"
	"sync/atomic"
	"time"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/kinespan/kinespan/internal/emulator"
	"github.com/kinespan/kinespan/internal/spannerproxy"
)

// Options configures a Server.
type Options struct {
	Emulator, Database string
	// Table is the one whose rows go to Sink.
	Table string
	// Sink gets the rows of each commit that lands, one commit at a time and in order. It must not keep them.
	Sink func([]Write)
	// Latency is added to every call: half on the way in, half on the way out.
	Latency time.Duration
}

// Write is rows for the absorbed table.
type Write struct {
	Columns [][]byte
	Rows    [][]byte // each an encoded google.protobuf.ListValue
	// JSON is set instead if a statement left it to Spanner to take the rows from an array of objects.
	JSON []byte
}

// Server is a running absorber.
type Server struct {
	opts     Options
	addr     string
	server   *grpc.Server
	emulator *grpc.ClientConn
	down     atomic.Bool

	mu           sync.Mutex
	tables       map[string]*table
	transactions map[string]*transaction
	begun        int64
	committed    time.Time
}

// Start starts an absorber on loopback. The database must have all its tables, and no rows.
func Start(ctx context.Context, opts Options) (*Server, error) {
	conn, err := emulator.Dial(opts.Emulator)
	if err != nil {
		return nil, err
	}
	tables, err := loadTables(ctx, conn, opts)
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	s := &Server{opts: opts, addr: listener.Addr().String(), emulator: conn, tables: tables, transactions: map[string]*transaction{}}
	const window = 16 << 20 // so that flow control does not pace large commits
	s.server = grpc.NewServer(
		grpc.UnknownServiceHandler(s.serve),
		grpc.ForceServerCodecV2(wireCodec{}),
		grpc.MaxRecvMsgSize(math.MaxInt32),
		grpc.InitialWindowSize(window),
		grpc.InitialConnWindowSize(window),
		grpc.ReadBufferSize(256<<10),
		grpc.NumStreamWorkers(32),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second, PermitWithoutStream: true}),
		grpc.WaitForHandlers(true),
	)
	go s.server.Serve(listener) //nolint:errcheck // it ends at Close
	return s, nil
}

// Addr is the host:port to give as SPANNER_EMULATOR_HOST.
func (s *Server) Addr() string { return s.addr }

// SetDown starts or ends an outage, in which every call is answered UNAVAILABLE.
func (s *Server) SetDown(down bool) { s.down.Store(down) }

// Count returns the number of rows in a table that is kept in memory.
func (s *Server) Count(table string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.tables[table].rows)
}

// Close stops the server and waits for its calls.
func (s *Server) Close() {
	s.server.Stop()
	_ = s.emulator.Close()
}

func (s *Server) serve(_ any, stream grpc.ServerStream) error {
	var request wire
	if err := stream.RecvMsg(&request); err != nil {
		return err
	}
	defer request.Free()
	if s.down.Load() {
		return spannerproxy.ErrUnavailable
	}
	method, _ := grpc.MethodFromServerStream(stream)
	time.Sleep(s.opts.Latency / 2)
	replies, err := s.answer(stream.Context(), method, request.ReadOnlyData())
	time.Sleep(s.opts.Latency / 2)
	for _, reply := range replies {
		if err == nil {
			err = stream.SendMsg(reply)
		}
	}
	return err
}

func (s *Server) answer(ctx context.Context, method string, request []byte) ([]proto.Message, error) {
	switch name := path.Base(method); name {
	case "BeginTransaction":
		var req spannerpb.BeginTransactionRequest
		err := proto.Unmarshal(request, &req)
		return []proto.Message{s.begin(req.GetOptions())}, err
	case "Commit":
		reply, err := s.commit(request)
		return []proto.Message{reply}, err
	case "Rollback":
		var req spannerpb.RollbackRequest
		err := proto.Unmarshal(request, &req)
		s.take(req.GetTransactionId())
		return []proto.Message{new(emptypb.Empty)}, err
	case "StreamingRead":
		reply, err := s.read(request)
		return []proto.Message{reply}, err
	case "ExecuteSql", "ExecuteStreamingSql":
		return s.execute(ctx, method, request, name == "ExecuteStreamingSql")
	default:
		req := new(emptypb.Empty) // carries any message, as unknown fields
		req.ProtoReflect().SetUnknown(request)
		return s.forward(ctx, method, req, new(emptypb.Empty))
	}
}

// forward sends a request to the emulator and returns all its replies, which have the type of like.
func (s *Server) forward(ctx context.Context, method string, request, like proto.Message) ([]proto.Message, error) {
	stream, err := s.emulator.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, method)
	if err == nil {
		err = stream.SendMsg(request)
	}
	var replies []proto.Message
	for err == nil {
		reply := proto.Clone(like)
		if err = stream.RecvMsg(reply); err == nil {
			replies = append(replies, reply)
		}
	}
	if errors.Is(err, io.EOF) {
		return replies, nil
	}
	return nil, err
}
