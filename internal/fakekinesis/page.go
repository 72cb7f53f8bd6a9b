package fakekinesis

import (
	"bytes"
	"cmp"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/segmentio/asm/base64"
)

// backlog is the records of a shard from a cursor on.
type backlog struct {
	runs   []run
	cursor tick
}

func (b *backlog) empty() bool { return len(b.runs) == 0 }

// peek returns the next record. Generated data is put in scratch.
func (b *backlog) peek(scratch *[]byte) (r *run, t tick, data []byte) {
	r = &b.runs[0]
	t = max(b.cursor, r.first)
	if r.generate == nil {
		return r, t, r.data
	}
	*scratch = r.generate((*scratch)[:0], int(t-r.first))
	return r, t, *scratch
}

func (b *backlog) pass(t tick) {
	if b.cursor = t + 1; b.cursor == b.runs[0].end {
		b.runs = b.runs[1:]
	}
}

// page is one GetRecords reply or subscription event, made without the lock.
// It is measured first and then encoded piece by piece, so that hundreds of
// clients that are slow to read full pages cost next to no memory.
type page struct {
	shard    *shard
	now      time.Time
	children []*shard // set if the shard is closed

	from, rest         backlog // at the page's first record, and after its last
	count              int
	dataSize, jsonSize int    // of the records
	members            object // of the JSON, other than Records
	ended              bool
}

func (sh *shard) pageAt(cursor tick) *page {
	unread := backlog{sh.unread(cursor), cursor}
	return &page{shard: sh, now: sh.stream.srv.Now(), children: sh.children, from: unread, rest: unread}
}

// fill settles what the page holds.
func (p *page) fill(maxRecords, maxBytes int, fault Fault) {
	if fault.EmptyPage {
		maxRecords = 0
	} else if fault.MaxRecords > 0 {
		maxRecords = min(maxRecords, fault.MaxRecords)
	}
	reached := p.take(maxRecords, maxBytes)
	caughtUp := p.rest.empty() && !fault.EmptyPage
	var behind int64
	if !caughtUp {
		behind = max(1, p.now.UnixMilli()-reached)
	}
	p.members = object{"MillisBehindLatest": cmp.Or(fault.Behind.Milliseconds(), behind)}

	p.ended = caughtUp && len(p.children) > 0
	if p.ended && !p.shard.stream.srv.opts.NoChildShards {
		children := make([]object, len(p.children))
		for i, child := range p.children {
			children[i] = object{"ShardId": child.id, "ParentShards": ids(child.parents), "HashKeyRange": child.hashKeyRange()}
		}
		p.members["ChildShards"] = children
	}
}

// take counts records into the page and returns the arrival time that it has reached.
func (p *page) take(maxRecords, maxBytes int) (reached int64) {
	if p.rest.empty() {
		return p.now.UnixMilli()
	}
	reached = p.rest.runs[0].arrival
	var scratch []byte
	opener := recordOpener{shard: p.shard}
	for p.count < maxRecords && !p.rest.empty() {
		r, t, data := p.rest.peek(&scratch)
		if p.count > 0 && p.dataSize+len(data) > maxBytes {
			break
		}
		p.rest.pass(t)
		p.jsonSize += min(p.count, len(",")) + len(opener.of(r)) + recordRestSize + base64.StdEncoding.EncodedLen(len(data))
		p.dataSize += len(data)
		p.count++
		reached = r.arrival
	}
	return reached
}

const chunkSize = 128 << 10

var chunks = sync.Pool{New: func() any { return new(make([]byte, 0, 2*chunkSize)) }}

// writeJSON announces the length of the page's JSON and then writes it, unless w fails.
func (p *page) writeJSON(w io.Writer, announce func(size int)) {
	const head = `{"Records":[`
	tail := append([]byte("],"), mustJSON(p.members)[len("{"):]...)
	announce(len(head) + p.jsonSize + len(tail))

	chunk := chunks.Get().(*[]byte)
	defer chunks.Put(chunk)
	b := (*chunk)[:0]
	b = append(b, head...)
	var scratch []byte
	opener, records := recordOpener{shard: p.shard}, p.from
	for i := range p.count {
		if i > 0 {
			b = append(b, ',')
		}
		r, t, data := records.peek(&scratch)
		records.pass(t)
		if b = appendRecordRest(append(b, opener.of(r)...), t, data); len(b) >= chunkSize {
			if _, err := w.Write(b); err != nil {
				return
			}
			b = b[:0]
		}
	}
	_, _ = w.Write(append(b, tail...))
}

func (p *page) json() []byte {
	var text bytes.Buffer
	p.writeJSON(&text, text.Grow)
	return text.Bytes()
}

// recordOpener encodes a record's JSON up to the tick in its sequence number,
// and reuses the result while key and arrival time stay the same.
type recordOpener struct {
	shard *shard
	last  *run
	text  []byte
}

func (o *recordOpener) of(r *run) []byte {
	if o.last != nil && o.last.arrival == r.arrival && o.last.key == r.key {
		return o.text
	}
	b := timestamp(r.arrival).appendJSON(append(o.text[:0], `{"ApproximateArrivalTimestamp":`...))
	if r.key != "" {
		// The only error is for invalid UTF-8, which is replaced all the same.
		b, _ = jsontext.AppendQuote(append(b, `,"PartitionKey":`...), r.key)
	}
	o.last, o.text = r, append(append(b, `,"SequenceNumber":"`...), o.shard.prefix...)
	return o.text
}

// recordRestSize is what appendRecordRest adds beside the data.
var recordRestSize = len(appendRecordRest(nil, firstTick, nil))

func appendRecordRest(b []byte, t tick, data []byte) []byte {
	b = append(t.appendDigits(b), recordSuffix+`","Data":"`...)
	start, size := len(b), base64.StdEncoding.EncodedLen(len(data))
	b = slices.Grow(b, size)[:start+size]
	base64.StdEncoding.Encode(b[start:], data)
	return append(b, `"}`...)
}
