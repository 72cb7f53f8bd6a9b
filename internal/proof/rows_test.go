package proof

import (
	"encoding/base64"
	"math/big"
	"strconv"
	"time"

	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/kinespan/kinespan/internal/spannerproxy"
)

const (
	shardsTable  = "kinespan_shards"
	workersTable = "kinespan_workers"
	lettersTable = "kinespan_dead_letters"

	dataTag = "kinespan-data"
)

// row is a row as it travels to Spanner, by column. Its methods give the zero value for NULL.
type row map[string]*structpb.Value

// written returns the rows that a commit writes to a table, in order.
func written(commit *spannerpb.CommitRequest, table string) []row {
	var rows []row
	for _, mutation := range commit.GetMutations() {
		if write := spannerproxy.WriteOf(mutation); write.GetTable() == table {
			rows = append(rows, rowsOf(write)...)
		}
	}
	return rows
}

func rowsOf(write *spannerpb.Mutation_Write) []row {
	rows := make([]row, len(write.GetValues()))
	for i, values := range write.GetValues() {
		rows[i] = row{}
		for j, column := range write.GetColumns() {
			rows[i][column] = values.GetValues()[j]
		}
	}
	return rows
}

func (r row) text(column string) string { return r[column].GetStringValue() }

func (r row) number(column string) int64 {
	n, _ := strconv.ParseInt(r.text(column), 10, 64)
	return n
}

func (r row) bytes(column string) []byte {
	b, _ := base64.StdEncoding.DecodeString(r.text(column))
	return b
}

func (r row) time(column string) time.Time {
	t, _ := time.Parse(time.RFC3339Nano, r.text(column))
	return t
}

// coverage returns a test of whether a shard's row counts an event as applied.
func (r row) coverage() func(event int64) bool {
	position, applied := r.number("events"), new(big.Int).SetBytes(r.bytes("applied"))
	return func(event int64) bool { return event < position || applied.Bit(int(event-position)) == 1 }
}
