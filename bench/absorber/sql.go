package absorber

import (
	"bytes"
	"context"
	"slices"
	"strconv"
	"strings"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"
)

// execute absorbs an INSERT, and has the emulator answer a query outside any transaction.
func (s *Server) execute(ctx context.Context, method string, request []byte, streaming bool) ([]proto.Message, error) {
	req := new(spannerpb.ExecuteSqlRequest)
	if err := proto.Unmarshal(request, req); err != nil {
		return nil, err
	}
	txn, told, err := s.join(req.GetTransaction())
	if err != nil {
		return nil, err
	}
	reply := func(metadata *spannerpb.ResultSetMetadata, stats *spannerpb.ResultSetStats) proto.Message {
		if streaming {
			return &spannerpb.PartialResultSet{Metadata: metadata, Stats: stats}
		}
		return &spannerpb.ResultSet{Metadata: metadata, Stats: stats}
	}

	if !strings.HasPrefix(req.GetSql(), "INSERT") {
		req.Transaction = nil
		replies, err := s.forward(ctx, method, req, reply(nil, nil))
		if len(replies) > 0 {
			replies[0].(interface {
				GetMetadata() *spannerpb.ResultSetMetadata
			}).GetMetadata().Transaction = told
		}
		return replies, err
	}

	write, err := inserted(req)
	s.mu.Lock()
	defer s.mu.Unlock()
	txn.writes = append(txn.writes, write)
	return []proto.Message{reply(
		&spannerpb.ResultSetMetadata{RowType: new(spannerpb.StructType), Transaction: told},
		&spannerpb.ResultSetStats{RowCount: &spannerpb.ResultSetStats_RowCountExact{RowCountExact: int64(len(write.Rows))}},
	)}, err
}

// inserted returns the rows of an INSERT that has either a parameter for each value, named p1, p2 and so
// on, or a single one that holds all rows as JSON.
func inserted(req *spannerpb.ExecuteSqlRequest) (w Write, err error) {
	params := req.GetParams().GetFields()
	if len(params) == 1 {
		return Write{JSON: []byte(params["p1"].GetStringValue())}, nil
	}
	_, list, _ := strings.Cut(req.GetSql(), "(")
	list, _, _ = strings.Cut(list, ")")
	w.Columns = bytes.Split([]byte(strings.ReplaceAll(list, " ", "")), []byte(","))
	values := make([]*structpb.Value, len(params))
	for i := range values {
		values[i] = params["p"+strconv.Itoa(i+1)]
	}
	for row := range slices.Chunk(values, len(w.Columns)) {
		encoded, err := proto.Marshal(&structpb.ListValue{Values: row})
		if err != nil {
			return w, err
		}
		w.Rows = append(w.Rows, encoded)
	}
	return w, nil
}
