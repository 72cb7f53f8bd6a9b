// Package envelope unwraps records: it decompresses them, splits them into events, and takes each event's row
// out of its format's envelope. How a record splits depends on its bytes and its format alone.
package envelope

import (
	"errors"
	"fmt"

	"github.com/kinespan/kinespan/internal/jsontree"
	"github.com/kinespan/kinespan/internal/version"
	"github.com/kinespan/kinespan/settings"
)

// Op is what a change did to its row. It is empty in formats that are not change feeds.
type Op string

// The operations.
const (
	Insert   Op = "insert"
	Update   Op = "update"
	Delete   Op = "delete"
	Snapshot Op = "snapshot"
	Truncate Op = "truncate" // of the whole table; its row is empty
)

// These take the place of an event's row. Any other error means that the event is not in its format.
var (
	ErrEmpty   = errors.New("no value, or a tombstone")
	ErrControl = errors.New("a message of the feed itself")
)

// Event is one event of a record. It is valid until the decoder's next call.
type Event struct {
	// Item has the row as its Value, unless Err is set. A delete's row may hold only the key.
	jsontree.Item
	// Before holds some or all of the row as it was before an update, or is nil.
	Before jsontree.Value
	Op     Op
	// Version orders the changes to one source row, or is empty.
	Version []byte
	Clocks  version.Clocks
	// AbsentIsNull says that a field that the row lacks is NULL at the source, if the source has it.
	AbsentIsNull bool
	// OmitsLOBs says that such a field may also be a large value that has not changed.
	OmitsLOBs bool
	// OwnPrefix, if set, starts the names of fields that the feed has added to the row.
	OwnPrefix string

	Table, Schema, LogGroup, LogStream []byte
}

// Decoder yields the events of one record after another. It is not safe for concurrent use.
type Decoder struct {
	format  settings.Format
	event   Event
	started bool // the record has given an event
	record  []byte
	fault   error // why the record cannot be split

	inflater inflater
	scanner  jsontree.Scanner
	tree     jsontree.Builder
	version  []byte
	scratch  []byte
	logs     logBatch
	schemas  schemaCache
}

// Reset starts on a record.
func (d *Decoder) Reset(format settings.Format, record []byte) {
	d.format, d.record, d.started, d.fault = format, record, false, nil
	d.logs.events = nil
	if format == settings.Raw {
		record = nil
	} else if isCompressed(record) {
		record, d.fault = d.inflater.inflate(record)
	}
	d.scanner.Reset(record)
}

// Release lets go of the record, and of outsized memory.
func (d *Decoder) Release() {
	d.event, d.record, d.logs = Event{}, nil, logBatch{}
	d.inflater.release()
	d.scanner.Release()
	d.tree.Release()
}

// Next returns the record's next event, or nil. Every record has at least one.
func (d *Decoder) Next() *Event {
	e := &d.event
	*e = Event{}
	switch {
	case len(d.logs.events) > 0:
		d.logs.next(e)
	case d.scanner.Next(&e.Item):
		d.unwrap(e)
	case d.started:
		return nil
	default:
		d.whole(e)
	}
	d.started = true
	return e
}

// whole makes one event of a record that holds no JSON values.
func (d *Decoder) whole(e *Event) {
	e.Source = d.record
	switch {
	case d.fault != nil:
		e.Err = d.fault
	case d.format == settings.Raw && len(d.record) > 0:
		d.tree.Reset()
		e.Value = d.tree.Add(nil, jsontree.Bytes, d.record)
	default:
		e.Err = ErrEmpty
	}
}

// plainFrame keeps broken text that looks compressed from being decompressed when it is replayed.
var plainFrame = &jsontree.Frame{Before: " "}

func (d *Decoder) unwrap(e *Event) {
	d.tree.Reset()
	switch kind := e.Value.Kind(); {
	case e.Err != nil:
		if e.Err = fmt.Errorf("the event is %w", e.Err); e.Frame == nil && isCompressed(e.Source) {
			e.Frame = plainFrame
		}
	case kind == jsontree.Null && d.format == settings.Debezium:
		e.Err = ErrEmpty
	case kind != jsontree.Object:
		e.Err = fmt.Errorf("the event is %s, not a JSON object", kind)
	case d.format == settings.CloudWatch:
		e.Err = d.logs.open(e)
	case d.format == settings.DynamoDB:
		e.Err = d.dynamoDB(e)
	case d.format == settings.DMS:
		e.Err = d.dms(e)
	case d.format == settings.Debezium:
		e.Err = d.debezium(e)
	}
}

var emptyRow = jsontree.Scalar(jsontree.Object, "{}")

// notA is the error for an event that lacks something that its format prescribes.
func notA(what, reason string) error { return fmt.Errorf("the event is not %s: %s", what, reason) }

// textOf returns the contents of a string, and nil for any other value.
func textOf(v jsontree.Value) []byte {
	if v.Kind() != jsontree.String {
		return nil
	}
	return v.Text()
}
