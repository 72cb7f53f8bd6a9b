package mapping

import (
	"fmt"
	"slices"

	"github.com/kinespan/kinespan/internal/jsontree"
	"github.com/kinespan/kinespan/internal/schema"
	"github.com/kinespan/kinespan/settings"
)

// Batch is a run of one shard's events, in stream order. It owns all the memory that they point to.
type Batch struct {
	Events []Event
	// Size is the memory that the batch holds, in bytes.
	Size int
	// Doubtful says that a newer schema might have given another result: some event was refused for what
	// its table lacks or forbids, or a field found no column. The same field raises it every few seconds at most.
	Doubtful bool

	arena []byte
	rows  []Row
}

// Event is one value in a user record. It has rows, or a Skip reason, or an Err.
type Event struct {
	// Rows commit together, in this order.
	Rows []Row
	// Err is why the event cannot be written.
	Err *Error

	ArrivalMillis int64
	Index         int32 // among the events of the Kinesis record, from 0
	Opens         bool  // the first event of its user record
	Closes        bool  // the last event of its Kinesis record
	Skip          Skip

	// A commit reads only the fields above, which are together so as to share a cache line.

	Sequence []byte // of the Kinesis record
	// SortKey orders events as Spanner orders their root rows. It is nil where there are no rows, and
	// where the order between this event and those of other keys can change the outcome.
	SortKey []byte

	partitionKey, payload []byte
	frame                 *jsontree.Frame // around the payload, if it needs one
}

// PartitionKey is that of the event's user record.
func (e *Event) PartitionKey() string { return string(e.partitionKey) }

// Payload returns the event's bytes as a record of their own, which maps to this event alone.
func (e *Event) Payload() []byte {
	if e.frame == nil {
		return e.payload
	}
	return slices.Concat([]byte(e.frame.Before), e.payload, []byte(e.frame.After))
}

// Row is one mutation of one row.
type Row struct {
	Shape *Shape
	// Values is the wire form of a google.protobuf.ListValue, with no tag or length before it. It holds a
	// value for each of Shape.Columns.
	Values []byte
	// Key identifies the row within its table: equal bytes mean the same row. It is nil if Spanner
	// generates a part of the key.
	Key []byte
	// Version is nil, or orders the changes to the row. [Row.Merge] compares it with the last.
	Version []byte

	change *change // nil unless a feed has more to say
}

// Shape is what rows must have in common to travel in one multi-row mutation. Rows of one batch that
// have equal shapes point to the same Shape.
type Shape struct {
	Table *schema.Table
	Mode  settings.WriteMode
	// Columns are spelt as the schema spells them. For a delete they are the primary key, in order.
	Columns []string
	// Cells is what one row counts towards Spanner's limit on mutations.
	Cells int

	cells []cell // of Columns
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
