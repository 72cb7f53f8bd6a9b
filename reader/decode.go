package reader

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/go-faster/jx"
	"github.com/segmentio/asm/base64"

	"github.com/kinespan/kinespan/internal/record"
)

// reply is the body of a GetRecords reply or of a subscription's event.
type reply struct {
	records  []record.Record // Kinesis records, whose slices point into the body
	bytes    int             // of data
	keyBytes int
	lag      time.Duration
	hasLag   bool
	next     string // the iterator or the continuation sequence number; empty if the shard seems to end here
	children bool   // whether child shards are named

	arrivalText []byte // the last that was decoded
	arrival     time.Time
}

var replies = sync.Pool{New: func() any { return new(reply) }}

func newReply() *reply { return replies.Get().(*reply) }

func (r *reply) release() {
	clear(r.records) // or the pool would keep bodies alive
	*r = reply{records: r.records[:0]}
	replies.Put(r)
}

// idle reports whether the reply says that there is nothing to read for now.
func (r *reply) idle() bool {
	return len(r.records) == 0 && r.hasLag && r.lag == 0 && r.next != "" && !r.children
}

// decode reads body, and overwrites each record's base64 with its data.
func (r *reply) decode(body []byte) error {
	var d jx.Decoder
	d.ResetBytes(body)
	hasRecords := false
	err := d.ObjBytes(func(d *jx.Decoder, key []byte) (err error) {
		if d.Next() == jx.Null {
			return d.Null()
		}
		switch string(key) {
		case "Records":
			hasRecords = true
			return d.Arr(r.decodeRecord)
		case "NextShardIterator", "ContinuationSequenceNumber":
			r.next, err = d.Str()
			return err
		case "MillisBehindLatest":
			millis, err := d.Int64()
			r.lag, r.hasLag = time.Duration(millis)*time.Millisecond, true
			return err
		case "ChildShards":
			return d.Arr(func(d *jx.Decoder) error {
				r.children = true
				return d.Skip()
			})
		}
		return d.Skip()
	})
	if err != nil {
		return fmt.Errorf("%w: %w", errIncomplete, err)
	}
	if !hasRecords {
		return errIncomplete
	}
	return nil
}

func (r *reply) decodeRecord(d *jx.Decoder) error {
	if len(r.records) == cap(r.records) { // append would take many small steps
		r.records = slices.Grow(r.records, max(3*len(r.records), 16))
	}
	r.records = append(r.records, record.Record{})
	rec := &r.records[len(r.records)-1]
	err := d.ObjBytes(func(d *jx.Decoder, key []byte) (err error) {
		switch string(key) {
		case "Data":
			rec.Data, err = decodeData(d)
		case "SequenceNumber":
			rec.Sequence, err = decodeText(d)
		case "PartitionKey":
			if d.Next() == jx.Null { // as it may be where Kinesis distributes the records itself
				return d.Null()
			}
			rec.PartitionKey, err = decodeText(d)
		case "ApproximateArrivalTimestamp":
			rec.Arrival, err = r.decodeArrival(d)
		default:
			err = d.Skip()
		}
		return err
	})
	if err == nil && (len(rec.Sequence) == 0 || rec.Data == nil) {
		return errors.New("a record lacks its sequence number or its data")
	}
	r.bytes += len(rec.Data)
	r.keyBytes += len(rec.PartitionKey)
	return err
}

// decodeArrival reads seconds since 1970. Records that were put together mostly repeat them.
func (r *reply) decodeArrival(d *jx.Decoder) (time.Time, error) {
	text, err := d.Raw()
	if err != nil || bytes.Equal(text, r.arrivalText) {
		return r.arrival, err
	}
	seconds, err := strconv.ParseFloat(string(text), 64)
	r.arrivalText, r.arrival = text, time.UnixMilli(int64(math.Round(seconds*1000))).UTC()
	return r.arrival, err
}

// decodeText returns a string's bytes, clipped so that an append cannot overwrite what follows them.
func decodeText(d *jx.Decoder) ([]byte, error) {
	text, err := d.StrBytes()
	return text[:len(text):len(text)], err
}

// decodeData decodes base64 in place. The output is shorter, so it never overtakes the input.
func decodeData(d *jx.Decoder) ([]byte, error) {
	text, err := decodeText(d)
	if err != nil {
		return nil, err
	}
	n, err := base64.StdEncoding.Decode(text, text)
	return text[:n:n], err
}
