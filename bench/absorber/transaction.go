package absorber

import (
	"strconv"
	"time"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/kinespan/kinespan/internal/spannerproxy"
)

type transaction struct {
	checks []func() bool // whether each read still holds
	writes []Write       // made by statements
}

func (s *Server) begin(options *spannerpb.TransactionOptions) *spannerpb.Transaction {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.begun++
	id := strconv.FormatInt(s.begun, 10)
	s.transactions[id] = new(transaction)
	begun := &spannerpb.Transaction{Id: []byte(id)}
	if options.GetReadOnly() != nil {
		begun.ReadTimestamp = timestamppb.Now()
	}
	return begun
}

// join returns the transaction that a request selects, and what its reply is to say of it.
func (s *Server) join(selector *spannerpb.TransactionSelector) (*transaction, *spannerpb.Transaction, error) {
	id, told := selector.GetId(), (*spannerpb.Transaction)(nil)
	if selector.GetBegin() != nil {
		told = s.begin(selector.GetBegin())
		id = told.GetId()
	} else if id == nil {
		return new(transaction), &spannerpb.Transaction{ReadTimestamp: timestamppb.Now()}, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if t := s.transactions[string(id)]; t != nil {
		return t, told, nil
	}
	return nil, nil, spannerproxy.ErrAborted
}

// take ends a transaction and returns it, or nil if it had ended.
func (s *Server) take(id []byte) *transaction {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer delete(s.transactions, string(id))
	return s.transactions[string(id)]
}

func (s *Server) read(request []byte) (*spannerpb.PartialResultSet, error) {
	var req spannerpb.ReadRequest
	if err := proto.Unmarshal(request, &req); err != nil {
		return nil, err
	}
	if req.GetIndex() != "" || req.GetLimit() != 0 {
		return nil, status.Error(codes.Unimplemented, "the absorber reads by primary key, with no limit")
	}
	t, err := s.table(req.GetTable())
	if err != nil {
		return nil, err
	}
	places, err := t.places(req.GetColumns())
	if err != nil {
		return nil, err
	}
	txn, told, err := s.join(req.GetTransaction())
	if err != nil {
		return nil, err
	}
	rowType := new(spannerpb.StructType)
	for _, place := range places {
		rowType.Fields = append(rowType.Fields, t.fields[place])
	}
	result := &spannerpb.PartialResultSet{Metadata: &spannerpb.ResultSetMetadata{RowType: rowType, Transaction: told}, Last: true}

	s.mu.Lock()
	defer s.mu.Unlock()
	keys, scanned, err := t.keysIn(req.GetKeySet())
	if changes := t.changes; scanned {
		txn.checks = append(txn.checks, func() bool { return t.changes == changes })
	}
	for _, key := range keys {
		found := t.rows[key]
		txn.checks = append(txn.checks, func() bool { return t.rows[key] == found })
		if found != nil {
			for _, place := range places {
				result.Values = append(result.Values, found.values[place])
			}
		}
	}
	return result, err
}

// The numbers of fields in spanner.proto and mutation.proto.
const (
	commitTransactionID = 2
	commitMutations     = 4
	mutationDelete      = 5
	writeTable          = 1
	writeColumns        = 2
	writeValues         = 3
)

func (s *Server) commit(request []byte) (*spannerpb.CommitResponse, error) {
	txn := new(transaction)
	var absorbed []Write
	var kept []*spannerpb.Mutation
	for number, content := range Fields(request) {
		switch number {
		case commitTransactionID:
			if txn = s.take(content); txn == nil {
				return nil, spannerproxy.ErrAborted
			}
		case commitMutations:
			if write, ok := s.absorb(content); ok {
				absorbed = append(absorbed, write)
				continue
			}
			kept = append(kept, new(spannerpb.Mutation))
			if err := proto.Unmarshal(content, kept[len(kept)-1]); err != nil {
				return nil, err
			}
		}
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	for _, holds := range txn.checks {
		if !holds() {
			return nil, spannerproxy.ErrAborted
		}
	}
	s.committed = time.UnixMicro(max(time.Now().UnixMicro(), s.committed.UnixMicro()+1))
	if err := s.apply(kept); err != nil {
		return nil, err
	}
	if absorbed = append(txn.writes, absorbed...); len(absorbed) > 0 {
		s.opts.Sink(absorbed)
	}
	return &spannerpb.CommitResponse{CommitTimestamp: timestamppb.New(s.committed)}, nil
}

// absorb takes an encoded mutation apart, if it writes to the absorbed table.
func (s *Server) absorb(mutation []byte) (w Write, ok bool) {
	for operation, write := range Fields(mutation) {
		if operation == mutationDelete {
			break
		}
		for number, content := range Fields(write) {
			switch number {
			case writeTable:
				if ok = string(content) == s.opts.Table; !ok {
					return w, false
				}
			case writeColumns:
				w.Columns = append(w.Columns, content)
			case writeValues:
				w.Rows = append(w.Rows, content)
			}
		}
	}
	return w, ok
}

func (s *Server) apply(mutations []*spannerpb.Mutation) error {
	commitTime := structpb.NewStringValue(s.committed.UTC().Format(time.RFC3339Nano))
	for _, m := range mutations {
		t, err := s.table(spannerproxy.TableOf(m))
		if err != nil {
			return err
		}
		t.changes++
		if write := spannerproxy.WriteOf(m); write != nil {
			err = t.write(write, commitTime)
		} else {
			err = t.delete(m.GetDelete().GetKeySet())
		}
		if err != nil {
			return err
		}
	}
	return nil
}
