package mapping

import (
	"fmt"
	"slices"
)

// Event is one value in a user record. It has rows, or a Skip reason, or an error. It points into its batch.
type Event struct {
	*Header
	batch *Batch
}

// Header is what a batch stores for an event. It fills one cache line.
type Header struct {
	ArrivalMillis int64
	Index         int32 // among the events of the Kinesis record, from 0
	Opens         bool  // the first event of its user record
	Closes        bool  // the last event of its Kinesis record
	Skip          Skip

	err, frame                      ref
	rows                            span // of the batch's rows
	sortKey                         span // of its keys
	sequence, partitionKey, payload span // of its arena
}

// HasRows reports whether the event has any rows.
func (h *Header) HasRows() bool { return h.rows.end > 0 }

// Rows appends the event's rows to dst. They commit together, in this order.
func (e Event) Rows(dst []Row) []Row {
	b := e.batch
	for i := e.rows.start; i < e.rows.end; i++ {
		dst = append(dst, Row{})
		packed, row := &b.rows[i], &dst[len(dst)-1] // filled in place, which is much faster than copying a literal
		row.Shape, row.Values, row.Key, row.Version = b.shapes.at(packed.shape), b.arena.at(packed.values), b.keys.at(packed.key), b.arena.at(packed.version)
		if packed.change != 0 {
			row.change = &b.changes[packed.change-1]
		}
	}
	return dst
}

// Err is why the event cannot be written, or nil.
func (e Event) Err() *Error { return e.batch.errors.at(e.err) }

// Sequence is that of the Kinesis record.
func (e Event) Sequence() []byte { return e.batch.arena.at(e.sequence) }

// SortKey orders events as Spanner orders their root rows. It is nil where there are no rows, and
// where the order between this event and those of other keys can change the outcome.
func (e Event) SortKey() []byte { return e.batch.keys.at(e.sortKey) }

// PartitionKey is that of the event's user record.
func (e Event) PartitionKey() string { return string(e.batch.arena.at(e.partitionKey)) }

// Payload returns the event's bytes as a record of their own, which maps to this event alone.
func (e Event) Payload() []byte {
	payload := e.batch.arena.at(e.payload)
	if frame := e.batch.frames.at(e.frame); frame != nil {
		return slices.Concat([]byte(frame.Before), payload, []byte(frame.After))
	}
	return payload
}

// Empty leaves the event with no rows, no reason to be skipped and no error.
func (e Event) Empty() { e.rows, e.sortKey, e.Skip, e.err = span{}, span{}, 0, 0 }

// Fail gives the event an error in place of its rows.
func (e Event) Fail(err *Error) {
	e.Empty()
	e.err = e.batch.errors.add(err)
	e.batch.extra += len(err.Message) + errorSize
}

// FirstValues returns the Values of the event's first row, or nil.
func (e Event) FirstValues() []byte {
	if !e.HasRows() {
		return nil
	}
	values := e.batch.rows[e.rows.start].values
	return e.batch.arena[values.start:values.end]
}

// Skip is why an event is left out on purpose. The zero value means that it is not.
type Skip uint8

// The reasons to leave an event out.
const (
	SkipEmpty   Skip = iota + 1 // a record with no value in it, or a tombstone
	SkipRoute                   // a skip route took it
	SkipControl                 // a message of the feed itself: control record, heartbeat
)

// String returns the reason as a metric label.
func (s Skip) String() string { return [...]string{"", "empty", "route", "control"}[s] }

// Cause is a kind of event error, short enough for a metric label.
type Cause string

// The causes that the mapping finds.
const (
	Undecodable  Cause = "undecodable"   // not what the format prescribes, or past a limit of size or depth
	UnknownField Cause = "unknown_field" // a field has no column
	UnknownTable Cause = "unknown_table" // a change names a table that the database lacks
	BadValue     Cause = "bad_value"     // a value does not fit its column
	MissingValue Cause = "missing_value" // a key or NOT NULL column has no value
	NoRoute      Cause = "no_route"      // no route takes the event
	Expression   Cause = "expression"    // an expression or the caller's function failed
	Unsupported  Cause = "unsupported"   // an operation that mutations cannot carry out, such as a truncate
)

// Error is an event's error. Its text names field, column and reason, and never holds a value.
type Error struct {
	Cause   Cause
	Message string
}

func (e *Error) Error() string { return e.Message }

func errorf(cause Cause, format string, args ...any) *Error {
	return &Error{Cause: cause, Message: fmt.Sprintf(format, args...)}
}

// dependsOnSchema reports whether another schema might have spared the event.
func (e *Error) dependsOnSchema() bool {
	return e.Cause == UnknownField || e.Cause == UnknownTable || e.Cause == BadValue || e.Cause == MissingValue
}
