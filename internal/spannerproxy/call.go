package spannerproxy

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
)

// Call is one call from a client.
type Call struct {
	// Method is the bare name, such as "Commit", "StreamingRead",
	// "ExecuteStreamingSql", "BeginTransaction" or "UpdateDatabaseDdl".
	Method string
	// Database is the full name, or empty if the call concerns none.
	Database                   string
	TransactionTag, RequestTag string
	// Request is the decoded request, such as a *spannerpb.CommitRequest.
	// It must not be changed.
	Request proto.Message

	rpc      rpc
	observed bool // it did not come through PlainAddr
}

// IsCommit reports whether the call is a commit.
func (c Call) IsCommit() bool { return c.Method == "Commit" }

// Writes reports whether the call is a commit with a mutation for table, in any letter case.
func (c Call) Writes(table string) bool {
	req, _ := c.Request.(*spannerpb.CommitRequest)
	return writes(req.GetMutations(), table)
}

func writes(mutations []*spannerpb.Mutation, table string) bool {
	return slices.ContainsFunc(mutations, func(m *spannerpb.Mutation) bool { return strings.EqualFold(TableOf(m), table) })
}

// TableOf returns the table that m changes.
func TableOf(m *spannerpb.Mutation) string {
	if write := WriteOf(m); write != nil {
		return write.GetTable()
	}
	return m.GetDelete().GetTable()
}

// WriteOf returns the columns and rows that m writes, or nil for a delete.
func WriteOf(m *spannerpb.Mutation) *spannerpb.Mutation_Write {
	return cmp.Or(m.GetInsertOrUpdate(), m.GetInsert(), m.GetUpdate(), m.GetReplace())
}

// rpc is what it takes to forward a method's requests.
type rpc struct {
	path  string
	reply protoreflect.MessageType
}

// receive decodes the request of any method whose service is linked in, as the
// data, admin and operations services are through package emulator.
func receive(stream grpc.ServerStream, observed bool) (Call, error) {
	path, _ := grpc.MethodFromServerStream(stream)
	name := protoreflect.FullName(strings.ReplaceAll(strings.TrimPrefix(path, "/"), "/", "."))
	descriptor, _ := protoregistry.GlobalFiles.FindDescriptorByName(name)
	method, ok := descriptor.(protoreflect.MethodDescriptor)
	if !ok {
		return Call{}, status.Errorf(codes.Unimplemented, "unknown method %s", path)
	}
	request, requestErr := protoregistry.GlobalTypes.FindMessageByName(method.Input().FullName())
	reply, replyErr := protoregistry.GlobalTypes.FindMessageByName(method.Output().FullName())
	if err := errors.Join(requestErr, replyErr); err != nil {
		return Call{}, err
	}

	call := Call{Method: string(method.Name()), Request: request.New().Interface(), rpc: rpc{path, reply}, observed: observed}
	if err := stream.RecvMsg(call.Request); err != nil {
		return Call{}, err
	}
	call.Database = databaseOf(call.Request)
	if req, ok := call.Request.(interface {
		GetRequestOptions() *spannerpb.RequestOptions
	}); ok {
		call.TransactionTag = req.GetRequestOptions().GetTransactionTag()
		call.RequestTag = req.GetRequestOptions().GetRequestTag()
	}
	return call, nil
}

func databaseOf(request proto.Message) string {
	var resource string
	switch req := request.(type) {
	case interface{ GetSession() string }:
		resource = req.GetSession()
	case interface{ GetDatabase() string }:
		resource = req.GetDatabase()
	case interface{ GetName() string }:
		resource = req.GetName()
	}
	parts := strings.Split(resource, "/") // projects/P/instances/I/databases/D/...
	if len(parts) < 6 || parts[4] != "databases" {
		return ""
	}
	return strings.Join(parts[:6], "/")
}

// forward sends req to the emulator and returns all its replies. On the wire a
// unary call is a stream with one reply.
func (p *Proxy) forward(ctx context.Context, method rpc, req proto.Message) ([]proto.Message, error) {
	stream, err := p.conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, method.path)
	if err != nil {
		return nil, err
	}
	if err := stream.SendMsg(req); err != nil {
		return nil, err
	}
	var replies []proto.Message
	for {
		reply := method.reply.New().Interface()
		if err := stream.RecvMsg(reply); errors.Is(err, io.EOF) {
			return replies, nil
		} else if err != nil {
			return nil, err
		}
		replies = append(replies, reply)
	}
}
