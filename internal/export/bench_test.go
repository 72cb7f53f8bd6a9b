package export_test

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"testing"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/kinespan/kinespan/internal/put/measure"
)

// generator answers any partitioned query with made-up orders, more than the emulator could hold.
type generator struct {
	spannerpb.UnimplementedSpannerServer
	rows int
}

const partitions, rowsInMessage = 8, 5000

func (*generator) CreateSession(_ context.Context, r *spannerpb.CreateSessionRequest) (*spannerpb.Session, error) {
	return &spannerpb.Session{Name: r.GetDatabase() + "/sessions/s", Multiplexed: true}, nil
}

func (*generator) BeginTransaction(context.Context, *spannerpb.BeginTransactionRequest) (*spannerpb.Transaction, error) {
	return &spannerpb.Transaction{Id: []byte("t"), ReadTimestamp: timestamppb.Now()}, nil
}

func (*generator) PartitionQuery(context.Context, *spannerpb.PartitionQueryRequest) (*spannerpb.PartitionResponse, error) {
	reply := &spannerpb.PartitionResponse{}
	for i := range byte(partitions) {
		reply.Partitions = append(reply.Partitions, &spannerpb.Partition{PartitionToken: []byte{i}})
	}
	return reply, nil
}

func (g *generator) ExecuteStreamingSql(r *spannerpb.ExecuteSqlRequest, stream spannerpb.Spanner_ExecuteStreamingSqlServer) error { //nolint:revive // the name is gRPC's
	column := func(name string, code spannerpb.TypeCode) *spannerpb.StructType_Field {
		return &spannerpb.StructType_Field{Name: name, Type: &spannerpb.Type{Code: code}}
	}
	message := &spannerpb.PartialResultSet{Metadata: &spannerpb.ResultSetMetadata{
		Transaction: &spannerpb.Transaction{ReadTimestamp: timestamppb.Now()},
		RowType: &spannerpb.StructType{Fields: []*spannerpb.StructType_Field{
			column("Id", spannerpb.TypeCode_INT64), column("Customer", spannerpb.TypeCode_STRING), column("Total", spannerpb.TypeCode_NUMERIC),
			column("Paid", spannerpb.TypeCode_BOOL), column("PlacedAt", spannerpb.TypeCode_TIMESTAMP),
		}},
	}}
	if r.GetPartitionToken() == nil {
		return stream.Send(message)
	}
	text := structpb.NewStringValue
	for i := int(r.GetPartitionToken()[0]); i < g.rows; i += partitions {
		message.Values = append(message.Values, text(fmt.Sprint(i)), text(fmt.Sprint("customer-", i%9973)),
			text(fmt.Sprint(i%1000, ".25")), structpb.NewBoolValue(true), text("2024-05-01T10:00:00.123456Z"))
		if i/partitions%rowsInMessage == rowsInMessage-1 || i+partitions >= g.rows {
			message.ResumeToken = fmt.Append(nil, i)
			if err := stream.Send(message); err != nil {
				return err
			}
			message = &spannerpb.PartialResultSet{}
		}
	}
	return nil
}

type lineCounter int

func (c *lineCounter) Write(p []byte) (int, error) {
	*c += lineCounter(bytes.Count(p, []byte("\n")))
	return len(p), nil
}

func BenchmarkExport(b *testing.B) {
	for _, rows := range measure.Sizes {
		b.Run(fmt.Sprint(rows), func(b *testing.B) {
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			require.NoError(b, err)
			server := grpc.NewServer()
			spannerpb.RegisterSpannerServer(server, &generator{rows: rows})
			go server.Serve(listener) //nolint:errcheck // it ends with Stop
			defer server.Stop()

			var lines lineCounter
			env := []string{"SPANNER_DATABASE=projects/p/instances/i/databases/d", "SPANNER_EMULATOR_HOST=" + listener.Addr().String()}
			measure.Command(b, rows, env, []string{"export", "--sql", "SELECT * FROM Orders"}, &lines, func() {
				require.EqualValues(b, rows, lines)
				lines = 0
			})
		})
	}
}
