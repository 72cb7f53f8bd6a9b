package absorber

import (
	"testing"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"
)

// The runs under faults rest on this.
func TestOfTwoTransactionsThatReadARowOnlyTheFirstLands(t *testing.T) {
	absorbed := 0
	s := &Server{
		opts:         Options{Table: "events", Sink: func(writes []Write) { absorbed += len(writes[0].Rows) }},
		tables:       map[string]*table{"state": {fields: []*spannerpb.StructType_Field{{Name: "id"}}, key: []string{"id"}, rows: map[string]*row{}}},
		transactions: map[string]*transaction{},
	}
	encode := func(m proto.Message) []byte {
		encoded, err := proto.Marshal(m)
		require.NoError(t, err)
		return encoded
	}
	key := []*structpb.ListValue{{Values: []*structpb.Value{structpb.NewStringValue("a")}}}
	read := func(keys *spannerpb.KeySet) []byte {
		id := s.begin(nil).GetId()
		_, err := s.read(encode(&spannerpb.ReadRequest{
			Table: "state", KeySet: keys, Transaction: &spannerpb.TransactionSelector{Selector: &spannerpb.TransactionSelector_Id{Id: id}},
		}))
		require.NoError(t, err)
		return id
	}
	commit := func(id []byte) codes.Code {
		req := &spannerpb.CommitRequest{Transaction: &spannerpb.CommitRequest_TransactionId{TransactionId: id}}
		for _, table := range []string{"events", "state"} {
			write := &spannerpb.Mutation_Write{Table: table, Columns: []string{"id"}, Values: key}
			req.Mutations = append(req.Mutations, &spannerpb.Mutation{Operation: &spannerpb.Mutation_InsertOrUpdate{InsertOrUpdate: write}})
		}
		_, err := s.commit(encode(req))
		return status.Code(err)
	}

	first, byKey, byScan := read(&spannerpb.KeySet{Keys: key}), read(&spannerpb.KeySet{Keys: key}), read(&spannerpb.KeySet{All: true})
	require.Equal(t, codes.OK, commit(first))
	require.Equal(t, codes.Aborted, commit(byKey))
	require.Equal(t, codes.Aborted, commit(byScan))
	require.Equal(t, 1, absorbed)
	require.Equal(t, codes.OK, commit(read(&spannerpb.KeySet{Keys: key})))
	require.Equal(t, 2, absorbed)
}
