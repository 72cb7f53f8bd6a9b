package fakekinesis

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/segmentio/asm/base64"
)

const (
	maxPageRecords = 10_000
	maxPageBytes   = 10 * mib
)

func (st *Stream) getShardIterator(req *request) (object, error) {
	sh, err := st.shard(req.ShardID)
	if err != nil {
		return nil, err
	}
	if st.srv.overQuota(sh.iteratorQuota) {
		return nil, sh.throttled()
	}
	iterator := st.newToken(sh.id)
	iterator.Cursor, err = sh.seek(position{req.ShardIteratorType, req.StartingSequenceNumber, req.Timestamp})
	return object{"ShardIterator": iterator.String()}, err
}

func (sh *shard) throttled() error {
	return ThroughputExceeded.errorf("Rate exceeded for shard %s in stream %s under account %s.", sh.id, sh.stream.name, Account)
}

// getRecords appends its reply to b. It encodes outside the lock, so that shards are served in parallel.
func (s *Server) getRecords(b []byte, req *request) ([]byte, error) {
	limit, err := bounded("Limit", req.Limit, maxPageRecords, maxPageRecords)
	if err != nil {
		return b, err
	}
	p, next, err := s.admitRead(req)
	if err != nil {
		return b, err
	}
	b = p.appendMembers(append(b, '{'), limit, req.fault)
	if !p.ended {
		next.Cursor = p.cursor
		b = append(append(append(b, `,"NextShardIterator":"`...), next.String()...), '"')
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	p.shard.readBytes.spend(p.now, p.bytes)
	return append(b, '}'), nil
}

// admitRead returns the page to serve and the next iterator, but for its cursor.
func (s *Server) admitRead(req *request) (*page, token, error) {
	t, ok := parseToken(req.ShardIterator)
	if !ok || req.StreamARN != "" && req.StreamARN != arnPrefix+t.Stream {
		return nil, t, InvalidArgument.errorf("Invalid ShardIterator.")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if t.expired(s.Now()) || t.Epoch != s.iteratorEpoch {
		return nil, t, ExpiredIterator.errorf("Iterator expired.")
	}
	st, err := s.streamOfToken(t)
	if err != nil {
		return nil, t, err
	}
	sh, err := st.shard(t.Shard)
	if err = cmp.Or(err, req.dryRun()); err != nil {
		return nil, t, err
	}
	if !s.opts.NoReadQuotas && sh.readBytes.inDebt(s.Now()) || s.overQuota(sh.readQuota) {
		return nil, t, sh.throttled()
	}
	return sh.pageAt(t.Cursor), st.newToken(sh.id), nil
}

// page is a view of a shard from which one reply or event is made without the lock.
type page struct {
	shard    *shard
	now      time.Time
	unread   []run
	children []*shard // set if the shard is closed

	cursor tick
	bytes  int // of the data taken
	ended  bool
}

func (sh *shard) pageAt(cursor tick) *page {
	return &page{shard: sh, now: sh.stream.srv.Now(), unread: sh.unread(cursor), children: sh.children, cursor: cursor}
}

// appendMembers takes up to limit records and appends the JSON members that
// GetRecords and subscription events have in common.
func (p *page) appendMembers(b []byte, limit int, fault Fault) []byte {
	if fault.EmptyPage {
		limit = 0
	} else if fault.MaxRecords > 0 {
		limit = min(limit, fault.MaxRecords)
	}
	b, reached := p.appendRecords(append(b, `"Records":[`...), limit)
	caughtUp := len(p.unread) == 0 && !fault.EmptyPage
	var behind int64
	if !caughtUp {
		behind = max(1, p.now.UnixMilli()-reached)
	}
	b = strconv.AppendInt(append(b, `],"MillisBehindLatest":`...), cmp.Or(fault.Behind.Milliseconds(), behind), 10)

	p.ended = caughtUp && len(p.children) > 0
	if p.ended && !p.shard.stream.srv.opts.NoChildShards {
		children := make([]object, len(p.children))
		for i, child := range p.children {
			children[i] = object{"ShardId": child.id, "ParentShards": ids(child.parents), "HashKeyRange": child.hashKeyRange()}
		}
		b = append(append(b, `,"ChildShards":`...), mustJSON(children)...)
	}
	return b
}

// appendRecords also returns the arrival time that reading has reached.
func (p *page) appendRecords(b []byte, limit int) (_ []byte, reached int64) {
	reached = p.now.UnixMilli()
	if len(p.unread) > 0 {
		reached = p.unread[0].arrival
	}
	var generated []byte
	for n := 0; n < limit && len(p.unread) > 0; n++ {
		r := &p.unread[0]
		t, data := max(p.cursor, r.first), r.data
		if r.generate != nil {
			generated = r.generate(generated[:0], int(t-r.first))
			data = generated
		}
		if n > 0 {
			if p.bytes+len(data) > maxPageBytes {
				break
			}
			b = append(b, ',')
		}
		b = p.shard.appendRecord(b, r, t, data)
		p.cursor, p.bytes, reached = t+1, p.bytes+len(data), r.arrival
		if p.cursor == r.end {
			p.unread = p.unread[1:]
		}
	}
	return b, reached
}

func (sh *shard) appendRecord(b []byte, r *run, t tick, data []byte) []byte {
	b = timestamp(r.arrival).appendJSON(append(b, `{"ApproximateArrivalTimestamp":`...))
	b = append(b, `,"Data":"`...)
	start, size := len(b), base64.StdEncoding.EncodedLen(len(data))
	b = slices.Grow(b, size)[:start+size]
	base64.StdEncoding.Encode(b[start:], data)
	b = append(b, '"')
	if r.key != "" {
		// The only error is for invalid UTF-8, which is replaced all the same.
		b, _ = jsontext.AppendQuote(append(b, `,"PartitionKey":`...), r.key)
	}
	b = sh.appendSequenceNumber(append(b, `,"SequenceNumber":"`...), t, recordSuffix)
	return append(b, `"}`...)
}
