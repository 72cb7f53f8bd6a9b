package writer

import (
	"slices"
	"sync"

	"cloud.google.com/go/spanner"
	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/kinespan/kinespan/checkpoint"
	"github.com/kinespan/kinespan/internal/wire"
	"github.com/kinespan/kinespan/mapping"
	"github.com/kinespan/kinespan/settings"
)

// mutations turns rows into as few mutations as keep their order. The mapping has encoded each row
// already, so the bytes are handed to protobuf as unknown fields, which it copies to the wire as they are.
type mutations struct {
	wire     []byte
	runs     []run
	names    []string // of all the runs' columns
	versions []byte   // the wire form of the transaction's versions

	// Scratch.
	rows    []mapping.Row
	numbers []int64
}

// run is consecutive rows of one shape, from an offset in wire.
type run struct {
	shape *mapping.Shape
	start int
}

const maxRecycledWire = 2 << 20

var spareMutations = sync.Pool{New: func() any { return new(mutations) }}

func newMutations() *mutations { return spareMutations.Get().(*mutations) }

// recycle is for when the transaction has returned: gRPC has its own copy of what it sent.
func (m *mutations) recycle() {
	clear(m.rows[:cap(m.rows)])
	if m.reset(); cap(m.wire)+cap(m.versions) <= maxRecycledWire {
		spareMutations.Put(m)
	}
}

func (m *mutations) reset() { m.wire, m.runs, m.names = m.wire[:0], m.runs[:0], m.names[:0] }

// addRows adds those of an event's rows that no newer version has overtaken, and returns their number.
func (m *mutations) addRows(e mapping.Event, v *versions) (added int, err error) {
	m.rows = e.Rows(m.rows[:0])
	for i := range m.rows {
		if row, fault := v.admit(&m.rows[i]); fault != nil {
			return 0, &refusal{code: codes.FailedPrecondition, own: fault}
		} else if row != nil {
			m.add(row)
			added++
		}
	}
	return added, nil
}

func (m *mutations) add(row *mapping.Row) {
	if len(m.runs) == 0 || !m.runs[len(m.runs)-1].shape.Equal(row.Shape) {
		m.runs = append(m.runs, run{row.Shape, len(m.wire)})
	}
	if row.Shape.Mode == settings.Delete {
		m.wire = wire.AppendKey(m.wire, row.Values)
	} else {
		m.wire = wire.AppendRow(m.wire, row.Values)
	}
}

func (m *mutations) send(tx checkpoint.Txn) error {
	wrapped := make([]*spanner.Mutation, len(m.runs))
	for i, mutation := range m.protos() {
		var err error
		if wrapped[i], err = spanner.WrapMutation(mutation); err != nil {
			return err
		}
	}
	return tx.Write(wrapped...)
}

func (m *mutations) protos() []*spannerpb.Mutation {
	protos := make([]*spannerpb.Mutation, len(m.runs))
	end := len(m.wire)
	for i, r := range slices.Backward(m.runs) {
		var rows proto.Message
		before := len(m.names)
		m.names = r.shape.Columns(m.names)
		protos[i], rows = emptyMutation(r.shape, m.names[before:])
		rows.ProtoReflect().SetUnknown(m.wire[r.start:end])
		end = r.start
	}
	return protos
}

// emptyMutation returns a mutation of the shape, and the message in it that holds the rows.
func emptyMutation(shape *mapping.Shape, columns []string) (*spannerpb.Mutation, proto.Message) {
	mutation := new(spannerpb.Mutation)
	if shape.Mode == settings.Delete {
		keys := new(spannerpb.KeySet)
		mutation.Operation = &spannerpb.Mutation_Delete_{Delete: &spannerpb.Mutation_Delete{Table: shape.Table.Name, KeySet: keys}}
		return mutation, keys
	}
	write := &spannerpb.Mutation_Write{Table: shape.Table.Name, Columns: columns}
	switch shape.Mode {
	case settings.Insert:
		mutation.Operation = &spannerpb.Mutation_Insert{Insert: write}
	case settings.Update:
		mutation.Operation = &spannerpb.Mutation_Update{Update: write}
	case settings.Replace:
		mutation.Operation = &spannerpb.Mutation_Replace{Replace: write}
	default:
		mutation.Operation = &spannerpb.Mutation_InsertOrUpdate{InsertOrUpdate: write}
	}
	return mutation, write
}
