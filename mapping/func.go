package mapping

import (
	"bytes"
	"cmp"
	"fmt"
	"time"

	"github.com/kinespan/kinespan/internal/envelope"
	"github.com/kinespan/kinespan/internal/jsontree"
	"github.com/kinespan/kinespan/internal/version"
	"github.com/kinespan/kinespan/settings"
)

// Func turns an event into the mutations that commit together for it. With none, the event is skipped. An
// error or a panic is the event's error, and its text is logged.
//
// It is called from several goroutines, and may be called more than once for an event. It must give the same
// tables and keys each time, also after a restart.
type Func func(Input) ([]Mutation, error)

// Input is an event. The function may keep it.
type Input struct {
	// Data is the event's JSON object, or the row inside its format's envelope. In the raw format it is the
	// user record's bytes.
	Data []byte

	ShardID        string
	SequenceNumber string
	// Index counts the events of one Kinesis record, from 0.
	Index        int
	PartitionKey string
	ArrivalTime  time.Time

	// Table, Schema and Op (insert, update, delete or snapshot) are those of a change feed.
	Table, Schema, Op string
	// Unavailable names the fields that a change feed did not send because they have not changed.
	Unavailable []string
	// LogGroup and LogStream are those of a CloudWatch log event.
	LogGroup, LogStream string
}

// Mutation changes one row.
type Mutation struct {
	// Table and Mode are those of the settings if they are empty. A feed's delete then deletes.
	Table string
	Mode  settings.WriteMode
	// Values are by column, and are converted as JSON values are. They may also be a time.Time, a civil.Date,
	// a []byte, a *big.Rat, a NaN or infinite float, one of Spanner's Null types or spanner.CommitTimestamp.
	// A struct is taken as its JSON. A delete needs only the key.
	Values map[string]any
	// Version is a number, a time, a string or a slice of them: the row keeps its newest. If it is nil, a
	// change feed's own version is used.
	Version any
}

func (m *Mapper) callFunc(event *envelope.Event) *Error {
	if event.Op == envelope.Truncate {
		return truncated(event, "its table")
	}
	mutations, err := call(m.plan.options.Func, m.input(event))
	if err != nil {
		return errorf(Expression, "the function failed: %v", err)
	}
	for _, mutation := range mutations {
		if err := m.addMutation(event, mutation); err != nil {
			return err
		}
	}
	return nil
}

func call(f Func, input Input) (mutations []Mutation, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	return f(input)
}

func (m *Mapper) input(event *envelope.Event) Input {
	r := m.scope.Record
	input := Input{
		ShardID: string(m.scope.Shard), SequenceNumber: string(r.Sequence), Index: int(m.scope.Index),
		PartitionKey: string(r.PartitionKey), ArrivalTime: m.scope.Arrival(),
		Table: string(event.Table), Schema: string(event.Schema), Op: string(event.Op),
		LogGroup: string(event.LogGroup), LogStream: string(event.LogStream),
	}
	if event.Op == "" {
		input.Data = bytes.Clone(event.Source)
		return input
	}
	tree := &m.scope.Tree
	opened := tree.Open(nil, jsontree.Object)
	for field := range event.Value.Children() {
		if field.Kind() == jsontree.Unavailable {
			input.Unavailable = append(input.Unavailable, string(field.Name()))
		} else {
			tree.Copy(field.Name(), field)
		}
	}
	input.Data, _ = new(jsontree.Rules).Append(nil, tree.Close(opened)) // what is left is plain JSON
	return input
}

func (m *Mapper) addMutation(event *envelope.Event, mutation Mutation) *Error {
	r := m.routes[0]
	b, fault := m.bindingFor(r, nil, []byte(cmp.Or(mutation.Table, m.plan.options.Table, string(event.Table))))
	if fault != nil {
		return fault
	}
	mode := r.mode
	if mutation.Mode != "" {
		if err := mode.UnmarshalText([]byte(mutation.Mode)); err != nil {
			return errorf(Expression, "the function gave a wrong mode: %v", err)
		}
	} else if event.Op == envelope.Delete {
		mode = settings.Delete
	}
	rowVersion := event.Version
	if mutation.Version != nil {
		v, err := m.addGo(nil, mutation.Version, 0)
		if err == nil {
			m.version, err = version.Append(m.version[:0], v, 0)
		}
		if err != nil {
			return errorf(BadValue, "the function gave a wrong version: %v", err)
		}
		if rowVersion, fault = m.endVersion(event); fault != nil {
			return fault
		}
	}
	row, err := m.addGoMap(nil, mutation.Values, 0)
	if err != nil {
		return errorf(BadValue, "the function gave a wrong value for %s: %v", b.table.Name, err)
	}
	defer clear(b.values)
	if fault := m.takeByName(b, row, mode == settings.Delete); fault != nil {
		return fault
	}
	first := len(m.batch.rows)
	if fault = m.addRow(b, mode, rowVersion); event.Op != "" && mutation.Version == nil {
		m.changes.start().Clocks = event.Clocks
		m.changes.attach(m.batch, first)
	}
	return fault
}
