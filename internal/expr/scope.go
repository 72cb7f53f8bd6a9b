package expr

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types/ref"

	"github.com/kinespan/kinespan/internal/envelope"
	"github.com/kinespan/kinespan/internal/jsontree"
	"github.com/kinespan/kinespan/internal/record"
	"github.com/kinespan/kinespan/settings"
)

// Scope is what expressions see of one event, and the memory for their results.
type Scope struct {
	Data   jsontree.Value
	Event  *envelope.Event
	Record *record.Record
	Shard  []byte
	Index  int32
	// Tree holds the values that are made for the event.
	Tree jsontree.Builder

	large map[*jsontree.Node]ref.Val // so that a loop converts each large value once
	room  int                        // bytes that the result being made may still take
}

// Reset starts on an event, and ends the life of the values made for the last.
func (s *Scope) Reset(event *envelope.Event, index int32) {
	s.Data, s.Event, s.Index, s.large = event.Value, event, index, nil
	s.Tree.Reset()
}

// Release lets go of the record, and of outsized memory.
func (s *Scope) Release() {
	s.Tree.Release()
	*s = Scope{Tree: s.Tree, Shard: s.Shard}
}

func (s *Scope) text(text []byte) jsontree.Value {
	if !utf8.Valid(text) {
		return s.Tree.Add(nil, jsontree.Bytes, text)
	}
	return s.Tree.Add(nil, jsontree.String, text)
}

// AddInt adds a whole number to the tree.
func (s *Scope) AddInt(name []byte, n int64) jsontree.Value {
	var space [20]byte
	return s.Tree.Add(name, jsontree.Number, s.Tree.Keep(strconv.AppendInt(space[:0], n, 10)))
}

// AddTime adds a point in time to the tree.
func (s *Scope) AddTime(name []byte, t time.Time) jsontree.Value {
	var space [len(time.RFC3339Nano)]byte
	return s.Tree.Add(name, jsontree.String, s.Tree.Keep(t.UTC().AppendFormat(space[:0], time.RFC3339Nano)))
}

const commitTimestamp = "commit_timestamp"

type metaField struct {
	name    string
	celType *cel.Type
	formats []settings.Format // nil for all
	value   func(*Scope) jsontree.Value
}

var (
	feeds = []settings.Format{settings.DynamoDB, settings.DMS, settings.Debezium}
	logs  = []settings.Format{settings.CloudWatch}

	metaFields = []*metaField{
		{"shard_id", cel.StringType, nil, func(s *Scope) jsontree.Value { return s.text(s.Shard) }},
		{"sequence_number", cel.StringType, nil, func(s *Scope) jsontree.Value { return s.text(s.Record.Sequence) }},
		{"index", cel.IntType, nil, func(s *Scope) jsontree.Value { return s.AddInt(nil, int64(s.Index)) }},
		{"partition_key", cel.StringType, nil, func(s *Scope) jsontree.Value { return s.text(s.Record.PartitionKey) }},
		{"arrival_time", cel.TimestampType, nil, func(s *Scope) jsontree.Value { return s.AddTime(nil, s.Arrival()) }},
		{"payload", cel.BytesType, nil, func(s *Scope) jsontree.Value { return s.Tree.Add(nil, jsontree.Bytes, s.Event.Source) }},
		{commitTimestamp, cel.TimestampType, nil, func(s *Scope) jsontree.Value { return s.Tree.Add(nil, jsontree.CommitTime, nil) }},
		{"table", cel.StringType, feeds, func(s *Scope) jsontree.Value { return s.text(s.Event.Table) }},
		{"schema", cel.StringType, feeds, func(s *Scope) jsontree.Value { return s.text(s.Event.Schema) }},
		{"op", cel.StringType, feeds, func(s *Scope) jsontree.Value { return s.text(s.Tree.Keep([]byte(s.Event.Op))) }},
		{"log_group", cel.StringType, logs, func(s *Scope) jsontree.Value { return s.text(s.Event.LogGroup) }},
		{"log_stream", cel.StringType, logs, func(s *Scope) jsontree.Value { return s.text(s.Event.LogStream) }},
	}
)

// Arrival returns the time of arrival, cut to what Kinesis measures and a dead letter keeps, so that a replay gives the same row.
func (s *Scope) Arrival() time.Time { return time.UnixMilli(s.Record.Arrival.UnixMilli()).UTC() }

// MetaNames returns the fields that meta has in a format.
func MetaNames(format settings.Format) (names []string) {
	for _, field := range metaFields {
		if field.formats == nil || slices.Contains(field.formats, format) {
			names = append(names, field.name)
		}
	}
	return names
}

func findMeta(name string, format settings.Format) (*metaField, error) {
	if names := MetaNames(format); !slices.Contains(names, name) {
		return nil, fmt.Errorf("meta has no field %s in the %s format; it has %s", name, format, strings.Join(names, ", "))
	}
	return metaNamed(name), nil
}

func metaNamed(name string) *metaField {
	return metaFields[slices.IndexFunc(metaFields, func(field *metaField) bool { return field.name == name })]
}
