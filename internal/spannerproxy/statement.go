package spannerproxy

import (
	"bytes"
	"context"
	"regexp"
	"slices"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/structpb"
)

// statement is a request that runs in a transaction: a read, a query, DML or
// a request for partitions.
type statement interface {
	proto.Message
	GetSession() string
	GetTransaction() *spannerpb.TransactionSelector
}

// The emulator allows a session one transaction at a time, so read-only and
// partitioned DML transactions get a session each. The id that the client sees
// is "kind session id", and the proxy keeps nothing.
const (
	kindReadOnly    = "read-only"
	kindPartitioned = "partitioned"
)

func (p *Proxy) begin(ctx context.Context, call Call, options *spannerpb.TransactionOptions) (*spannerpb.Transaction, error) {
	if options.GetReadWrite() != nil {
		return &spannerpb.Transaction{Id: p.newTransaction(call, options).id}, nil
	}
	session, err := p.backend.CreateSession(ctx, &spannerpb.CreateSessionRequest{Database: call.Database})
	if err != nil {
		return nil, err
	}
	begun, err := p.backend.BeginTransaction(ctx, &spannerpb.BeginTransactionRequest{Session: session.GetName(), Options: options})
	if err != nil {
		return nil, err
	}
	kind := kindPartitioned
	if options.GetReadOnly() != nil {
		kind = kindReadOnly
		p.count(call, func(s *Stats) { s.ReadOnlyTransactions++ })
	}
	begun.Id = append([]byte(kind+" "+session.GetName()+" "), begun.GetId()...)
	return begun, nil
}

func (p *Proxy) run(ctx context.Context, call Call, stmt statement) ([]proto.Message, error) {
	switch selector := stmt.GetTransaction().GetSelector().(type) {
	case *spannerpb.TransactionSelector_Id:
		return p.runIn(ctx, selector.Id, call, stmt)
	case *spannerpb.TransactionSelector_Begin:
		begun, err := p.begin(ctx, call, selector.Begin)
		if err != nil {
			return nil, err
		}
		replies, err := p.runIn(ctx, begun.GetId(), call, stmt)
		if metadata := metadataOf(replies); metadata != nil {
			metadata.Transaction = begun
		} else {
			p.abort(begun.GetId()) // the client never learns the id
		}
		return replies, err
	default:
		return p.forward(ctx, call.rpc, stmt)
	}
}

func (p *Proxy) runIn(ctx context.Context, id []byte, call Call, stmt statement) ([]proto.Message, error) {
	if parts := bytes.SplitN(id, []byte(" "), 3); len(parts) == 3 {
		stmt = retarget(stmt, string(parts[1]), parts[2])
		if string(parts[0]) == kindPartitioned {
			return p.forwardInTurn(ctx, call, stmt)
		}
		return p.forward(ctx, call.rpc, stmt)
	}
	txn := p.transaction(id)
	if txn == nil {
		return nil, errEnded
	}
	return txn.run(ctx, call.rpc, stmt)
}

// retarget returns a copy of stmt for another session and transaction.
func retarget(stmt statement, session string, id []byte) statement {
	selector := &spannerpb.TransactionSelector{Selector: &spannerpb.TransactionSelector_Id{Id: id}}
	stmt = proto.CloneOf(stmt)
	message := stmt.ProtoReflect()
	fields := message.Descriptor().Fields()
	message.Set(fields.ByName("session"), protoreflect.ValueOfString(session))
	message.Set(fields.ByName("transaction"), protoreflect.ValueOfMessage(selector.ProtoReflect()))
	return stmt
}

// dmlStart matches DML after any comments and statement hints.
var dmlStart = regexp.MustCompile(`(?is)^(\s|(--|#)[^\n]*\n|/\*([^*]|\*+[^*/])*\*+/|@\{[^}]*\})*(insert|update|delete)\b`)

func isDML(stmt statement) bool {
	_, batch := stmt.(*spannerpb.ExecuteBatchDmlRequest)
	return batch || dmlStart.MatchString(sqlOf(stmt))
}

func sqlOf(stmt statement) string {
	req, _ := stmt.(*spannerpb.ExecuteSqlRequest)
	return req.GetSql()
}

// metadataOf returns the description that leads a result, or nil if replies are no result.
func metadataOf(replies []proto.Message) *spannerpb.ResultSetMetadata {
	if len(replies) == 0 {
		return nil
	}
	switch first := replies[0].(type) {
	case *spannerpb.PartialResultSet:
		return first.GetMetadata()
	case *spannerpb.ResultSet:
		return first.GetMetadata()
	case *spannerpb.ExecuteBatchDmlResponse:
		if sets := first.GetResultSets(); len(sets) > 0 {
			return sets[0].GetMetadata()
		}
	}
	return nil
}

// valuesOf returns a result's values row after row, a large one perhaps in
// several chunks, and the number of rows.
func valuesOf(replies []proto.Message) (values []*structpb.Value, rows int) {
	continued := 0
	for _, reply := range replies {
		switch reply := reply.(type) {
		case *spannerpb.PartialResultSet:
			values = append(values, reply.GetValues()...)
			if reply.GetChunkedValue() {
				continued++
			}
		case *spannerpb.ResultSet:
			for _, row := range reply.GetRows() {
				values = append(values, row.GetValues()...)
			}
		}
	}
	return values, (len(values) - continued) / max(1, len(metadataOf(replies).GetRowType().GetFields()))
}

func sameValues(a, b []*structpb.Value) bool {
	return slices.EqualFunc(a, b, func(a, b *structpb.Value) bool { return proto.Equal(a, b) })
}
