package proof

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/kinespan/kinespan/internal/spannerproxy"
)

// memory is as much of a database as the commit protocol uses: reads by key or prefix, and writes. Its
// transactions are serializable: one commits only if nobody has written a key that it read since then.
type memory struct {
	tables       map[string]*memoryTable
	transactions map[string]*transaction
	onCommit     func(*spannerpb.CommitRequest)

	conflicts, rowsRead int
}

type memoryTable struct {
	types  map[string]*spannerpb.Type
	key    []string
	rows   map[string]row
	writes map[string]int // by key
}

type transaction struct {
	stillHolds []func() bool // one for each key that it read
	ended      bool
	reply      *spannerpb.CommitResponse
	err        error
}

var (
	tableDDL  = regexp.MustCompile(`(?s)^CREATE TABLE (?:IF NOT EXISTS )?(\w+) .*PRIMARY KEY \((.*?)\)`)
	columnDDL = regexp.MustCompile(`(?m)^  (\w+) (ARRAY<)?(\w+)`)
)

func newMemory(onCommit func(*spannerpb.CommitRequest), ddl ...string) *memory {
	m := &memory{tables: map[string]*memoryTable{}, transactions: map[string]*transaction{}, onCommit: onCommit}
	for _, statement := range ddl {
		match := tableDDL.FindStringSubmatch(statement)
		if match == nil {
			continue
		}
		table := &memoryTable{types: map[string]*spannerpb.Type{}, key: strings.Split(match[2], ", "), rows: map[string]row{}, writes: map[string]int{}}
		for _, column := range columnDDL.FindAllStringSubmatch(statement, -1) {
			typ := &spannerpb.Type{Code: spannerpb.TypeCode(spannerpb.TypeCode_value[column[3]])}
			if column[2] != "" {
				typ = &spannerpb.Type{Code: spannerpb.TypeCode_ARRAY, ArrayElementType: typ}
			}
			table.types[column[1]] = typ
		}
		m.tables[match[1]] = table
	}
	return m
}

func keyOf(parts []*structpb.Value) (key string) {
	for _, part := range parts {
		key += part.GetStringValue() + "\x00"
	}
	return key
}

func (m *memory) begin() *spannerpb.Transaction {
	id := fmt.Sprint(len(m.transactions))
	m.transactions[id] = new(transaction)
	return &spannerpb.Transaction{Id: []byte(id)}
}

func (m *memory) read(request *spannerpb.ReadRequest) *spannerpb.PartialResultSet {
	table, id := m.tables[request.GetTable()], request.GetTransaction().GetId()
	result := &spannerpb.PartialResultSet{Metadata: &spannerpb.ResultSetMetadata{RowType: new(spannerpb.StructType)}}
	if request.GetTransaction().GetBegin() != nil {
		result.Metadata.Transaction = m.begin()
		id = result.Metadata.Transaction.GetId()
	}
	for _, column := range request.GetColumns() {
		result.Metadata.RowType.Fields = append(result.Metadata.RowType.Fields, &spannerpb.StructType_Field{Name: column, Type: table.types[column]})
	}
	for _, key := range table.keys(request.GetKeySet()) {
		if tx, writes := m.transactions[string(id)], table.writes[key]; tx != nil {
			tx.stillHolds = append(tx.stillHolds, func() bool { return table.writes[key] == writes })
		}
		if table.rows[key] == nil {
			continue
		}
		m.rowsRead++
		for _, column := range request.GetColumns() {
			value := table.rows[key][column]
			if value == nil {
				value = structpb.NewNullValue()
			}
			result.Values = append(result.Values, value)
		}
	}
	return result
}

func (t *memoryTable) keys(set *spannerpb.KeySet) (keys []string) {
	for _, key := range set.GetKeys() {
		keys = append(keys, keyOf(key.GetValues()))
	}
	for _, prefix := range set.GetRanges() {
		for key := range t.rows {
			if strings.HasPrefix(key, keyOf(prefix.GetStartClosed().GetValues())) {
				keys = append(keys, key)
			}
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// commit gives a commit that is sent again the answer that it had.
func (m *memory) commit(request *spannerpb.CommitRequest) (*spannerpb.CommitResponse, error) {
	tx := m.transactions[string(request.GetTransactionId())]
	if request.GetSingleUseTransaction() != nil {
		tx = new(transaction)
	}
	if tx.ended {
		return tx.reply, tx.err
	}
	tx.ended = true
	switch {
	case slices.ContainsFunc(tx.stillHolds, func(holds func() bool) bool { return !holds() }):
		m.conflicts++
		tx.err = spannerproxy.ErrAborted
	case slices.ContainsFunc(written(request, eventsTable), func(r row) bool { return r.number("Amount") < 0 }):
		tx.err = status.Error(codes.OutOfRange, "Check constraint `Events`.`Solvent` is violated")
	default:
		tx.reply = &spannerpb.CommitResponse{CommitTimestamp: timestamppb.Now()}
		for _, mutation := range request.GetMutations() {
			m.tables[spannerproxy.TableOf(mutation)].apply(mutation, tx.reply.GetCommitTimestamp())
		}
		m.onCommit(request)
	}
	return tx.reply, tx.err
}

func (t *memoryTable) apply(mutation *spannerpb.Mutation, now *timestamppb.Timestamp) {
	for _, key := range t.keys(mutation.GetDelete().GetKeySet()) {
		delete(t.rows, key)
		t.writes[key]++
	}
	for _, r := range rowsOf(spannerproxy.WriteOf(mutation)) {
		var parts []*structpb.Value
		for _, column := range t.key {
			parts = append(parts, r[column])
		}
		for column := range r {
			if r.text(column) == "spanner.commit_timestamp()" {
				r[column] = structpb.NewStringValue(now.AsTime().Format("2006-01-02T15:04:05.999999999Z"))
			}
		}
		key := keyOf(parts)
		if t.rows[key] == nil {
			t.rows[key] = row{}
		}
		maps.Copy(t.rows[key], r)
		t.writes[key]++
	}
}
