package reader

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/segmentio/asm/base64"

	"github.com/kinespan/kinespan/internal/budget"
	"github.com/kinespan/kinespan/internal/jsontree"
	"github.com/kinespan/kinespan/internal/kpl"
	"github.com/kinespan/kinespan/internal/record"
)

// reply is the body of a GetRecords reply or of a subscription's event.
type reply struct {
	records    []record.Record // Kinesis records, whose slices point into the body
	bytes      int             // of data
	keyBytes   int
	lag        time.Duration
	hasLag     bool
	next       string // the iterator or the continuation sequence number; empty if the shard seems to end here
	children   bool   // whether child shards are named
	aggregated bool   // whether any record may be an aggregate

	received    time.Time
	home        chan *reply // or nil
	parser      jsontree.Parser
	expander    expander
	arrivalText []byte // the last that was decoded
	arrival     time.Time
}

// newReplies returns the few replies into which all shards decode their large bodies. Records, and small
// members of aggregates all the more, take memory beside the body, so their number cannot follow the number
// of shards. And a body that is decoded only when its turn has come is still in the processor's cache.
func newReplies() chan *reply {
	replies := make(chan *reply, budget.Turns())
	for range cap(replies) {
		replies <- &reply{home: replies}
	}
	return replies
}

// smallReplies spares idle shards the wait for one of the few.
var smallReplies = sync.Pool{New: func() any { return new(reply) }}

// decode returns the reply in body, which must be released unless there is an error.
func (s *Stream) decode(ctx context.Context, body []byte) (r *reply, err error) {
	received := time.Now()
	if len(body) <= smallReply {
		r = smallReplies.Get().(*reply)
	} else {
		select {
		case r = <-s.replies:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	if err := r.decode(body); err != nil {
		r.release()
		return nil, err
	}
	r.received = received
	return r, nil
}

// release lets go of the body.
func (r *reply) release() {
	clear(r.records)
	r.parser.Release()
	r.expander.reset()
	*r = reply{records: r.records[:0], parser: r.parser, expander: r.expander, home: r.home}
	if r.home != nil {
		r.home <- r
	} else {
		smallReplies.Put(r)
	}
}

// idle reports whether the reply says that there is nothing to read for now.
func (r *reply) idle() bool {
	return len(r.records) == 0 && r.hasLag && r.lag == 0 && r.next != "" && !r.children
}

var recordsField = regexp.MustCompile(`"Records"\s*:`)

// decode reads body, and overwrites each record's base64 with its data.
func (r *reply) decode(body []byte) error {
	at := recordsField.FindIndex(body)
	if at == nil {
		return errIncomplete
	}
	// The records are parsed one by one, and then the reply without them.
	r.parser.Lax = true
	rest, err := r.parser.Elements(body[at[1]:], r.addRecord)
	if err == nil {
		err = r.decodeRest(slices.Concat(body[:at[1]], []byte("[]"), rest))
	}
	if err != nil {
		return fmt.Errorf("%w: %w", errIncomplete, err)
	}
	return nil
}

func (r *reply) decodeRest(text []byte) error {
	v, err := r.parser.Parse(text)
	for _, name := range [...]string{"NextShardIterator", "ContinuationSequenceNumber"} {
		if next := v.Get(name); next.Kind() == jsontree.String {
			r.next = string(next.Text())
		}
	}
	r.children = v.Get("ChildShards").Index(0) != nil
	if lag := v.Get("MillisBehindLatest"); lag.Present() {
		var millis int64
		millis, err = strconv.ParseInt(string(lag.Text()), 10, 64)
		r.lag, r.hasLag = time.Duration(millis)*time.Millisecond, true
	}
	return err
}

func (r *reply) addRecord(v jsontree.Value) (err error) {
	if len(r.records) == cap(r.records) { // append would take many small steps
		r.records = slices.Grow(r.records, max(3*len(r.records), 16))
	}
	r.records = append(r.records, record.Record{})
	rec := &r.records[len(r.records)-1]
	for fields := v[1:]; len(fields) > 0 && err == nil; {
		var field jsontree.Value
		if field, fields = fields.Cut(); !field.Present() { // the key may be null where Kinesis distributes the records itself
			continue
		}
		text := slices.Clip(field.Text()) // so that an append cannot overwrite what follows
		switch string(field.Name()) {
		case "Data":
			rec.Data, err = decodeInPlace(text)
		case "SequenceNumber":
			rec.Sequence = text
		case "PartitionKey":
			rec.PartitionKey = text
		case "ApproximateArrivalTimestamp":
			rec.Arrival, err = r.decodeArrival(text)
		}
	}
	if err == nil && (len(rec.Sequence) == 0 || rec.Data == nil) {
		return errors.New("a record lacks its sequence number or its data")
	}
	r.aggregated = r.aggregated || kpl.MayBeAggregate(rec.Data)
	r.bytes += len(rec.Data)
	r.keyBytes += len(rec.PartitionKey)
	return err
}

// decodeArrival reads seconds since 1970. Records that were put together mostly repeat them.
func (r *reply) decodeArrival(text []byte) (time.Time, error) {
	if bytes.Equal(text, r.arrivalText) {
		return r.arrival, nil
	}
	seconds, err := strconv.ParseFloat(string(text), 64)
	r.arrivalText, r.arrival = text, time.UnixMilli(int64(math.Round(seconds*1000))).UTC()
	return r.arrival, err
}

// decodeInPlace decodes base64. The output is shorter, so it never overtakes the input.
func decodeInPlace(text []byte) ([]byte, error) {
	n, err := base64.StdEncoding.Decode(text, text)
	return text[:n:n], err
}
