package fakekinesis

import (
	"fmt"
	"regexp"
	"sort"
	"strconv"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/kinespan/kinespan/internal/kpl"
)

// tick is a place in a stream. Records, shards' starts and ends, and idle
// subscriptions each take the next one. A reader's cursor is the lowest tick
// that it has not read.
type tick uint64

func (t tick) appendDigits(b []byte) []byte { return strconv.AppendUint(b, uint64(t), 10) }

// A sequence number has 56 digits: a prefix of 24 that names stream and shard,
// a tick of 16 and a suffix of 16.
const (
	maxStreamID      = 1e13
	firstTick   tick = 1e15

	recordSuffix = "4582180062593026"
	gapSuffix    = "7314402871556098" // after its tick's record and before the next
)

var sequenceNumberPattern = regexp.MustCompile(`^(0|[1-9]\d{0,128})$`)

// run is one stored record, or many generated ones, at the ticks from first up to end.
type run struct {
	first, end tick
	arrival    int64 // Unix milliseconds
	key        string
	data       []byte
	generate   func(dst []byte, i int) []byte
}

type shard struct {
	stream      *Stream
	id          string
	prefix      string
	first, last kpl.HashKey
	parents     []*shard
	start       tick
	openedAt    time.Time

	// Elements of runs never change, so a copy of the slice can be read without the lock.
	runs     []run
	end      tick // zero while open
	closedAt time.Time
	children []*shard
	expired  bool
	changed  chan struct{} // nil unless a subscription waits

	iteratorQuota, readQuota, writeQuota *rate.Limiter
	readBytes, writeBytes                byteQuota
}

func (st *Stream) newShard(first, last kpl.HashKey, parents ...*shard) *shard {
	sh := &shard{
		stream: st, id: ShardID(len(st.shards)), prefix: fmt.Sprintf("49%013d%09d", st.id, len(st.shards)),
		first: first, last: last, parents: parents, start: st.nextTick(), openedAt: st.srv.Now(),
		iteratorQuota: perSecond(5), readQuota: perSecond(5), writeQuota: perSecond(1000),
		readBytes: byteQuota{perSecond: readBytesPerSecond}, writeBytes: byteQuota{perSecond: writeBytesPerSecond},
	}
	for _, parent := range parents {
		parent.children = append(parent.children, sh)
	}
	st.shards = append(st.shards, sh)
	return sh
}

func (sh *shard) closed() bool { return sh.end != 0 }

func (sh *shard) close() {
	sh.end, sh.closedAt = sh.stream.nextTick(), sh.stream.srv.Now()
	sh.wakeSubscribers()
}

func (sh *shard) put(key string, data []byte, arrival time.Time) Record {
	if arrival.IsZero() {
		arrival = sh.stream.srv.Now()
	}
	r := sh.add(run{key: key, data: data, arrival: arrival.UnixMilli()}, 1)
	return sh.record(r, r.first)
}

func (sh *shard) add(r run, n int) run {
	r.first = sh.stream.lastTick + 1
	sh.stream.lastTick += tick(n)
	r.end = sh.stream.lastTick + 1
	sh.runs = append(sh.runs, r)
	sh.wakeSubscribers()
	return r
}

func (sh *shard) record(r run, t tick) Record {
	if r.generate != nil {
		r.data = r.generate(nil, int(t-r.first))
	}
	return Record{sh.id, sh.sequenceNumber(t, recordSuffix), r.key, r.data, time.UnixMilli(r.arrival)}
}

// ageOut applies the retention period.
func (sh *shard) ageOut() {
	horizon := sh.stream.srv.Now().Add(-sh.stream.retention)
	sh.dropBefore(horizon)
	if sh.closed() && len(sh.runs) == 0 && sh.closedAt.Before(horizon) {
		sh.expired = true
	}
}

func (sh *shard) dropBefore(t time.Time) {
	for len(sh.runs) > 0 && time.UnixMilli(sh.runs[0].arrival).Before(t) {
		sh.runs = sh.runs[1:]
	}
}

// unread returns the runs that hold records at or after cursor.
func (sh *shard) unread(cursor tick) []run {
	return sh.runs[sort.Search(len(sh.runs), func(i int) bool { return sh.runs[i].end > cursor }):]
}

// nextChange returns a channel that is closed when the shard gets a record or ends.
func (sh *shard) nextChange() <-chan struct{} {
	if sh.changed == nil {
		sh.changed = make(chan struct{})
	}
	return sh.changed
}

func (sh *shard) wakeSubscribers() {
	if sh.changed != nil {
		close(sh.changed)
		sh.changed = nil
	}
}

func (sh *shard) sequenceNumber(t tick, suffix string) string {
	return sh.prefix + string(t.appendDigits(nil)) + suffix
}

// position is where GetShardIterator or SubscribeToShard is asked to start.
type position struct {
	Type           string
	SequenceNumber string
	Timestamp      *timestamp
}

// seek returns the cursor for a position.
func (sh *shard) seek(p position) (tick, error) {
	tip := sh.stream.lastTick + 1
	if p.SequenceNumber != "" && !strings.HasSuffix(p.Type, "_SEQUENCE_NUMBER") {
		return 0, InvalidArgument.errorf("A sequence number does not go with the iterator type %s.", p.Type)
	}
	switch p.Type {
	case "TRIM_HORIZON":
		return sh.start, nil
	case "LATEST":
		return tip, nil
	case "AT_SEQUENCE_NUMBER":
		return sh.seekSequenceNumber(p.SequenceNumber, false)
	case "AFTER_SEQUENCE_NUMBER":
		return sh.seekSequenceNumber(p.SequenceNumber, true)
	case "AT_TIMESTAMP":
		if p.Timestamp == nil {
			return 0, InvalidArgument.errorf("AT_TIMESTAMP needs a timestamp.")
		}
		if now := sh.stream.srv.Now().UnixMilli(); int64(*p.Timestamp) > now {
			return 0, InvalidArgument.errorf("The timestampInMillis parameter cannot be greater than the currentTimestampInMillis. timestampInMillis: %d, currentTimestampInMillis: %d", *p.Timestamp, now)
		}
		for _, r := range sh.runs {
			if r.arrival >= int64(*p.Timestamp) {
				return r.first, nil
			}
		}
		return tip, nil
	default:
		return 0, Validation.errorf("%q is not an iterator type.", p.Type)
	}
}

func (sh *shard) seekSequenceNumber(number string, after bool) (tick, error) {
	if number == "" {
		return 0, InvalidArgument.errorf("This iterator type needs a sequence number.")
	}
	if !sequenceNumberPattern.MatchString(number) {
		return 0, Validation.errorf("%q is not a sequence number.", number)
	}
	if rest, ok := strings.CutPrefix(number, sh.prefix); ok && len(rest) == 32 {
		n, _ := strconv.ParseUint(rest[:16], 10, 64) // the pattern has vouched for the digits
		if t, suffix := tick(n), rest[16:]; t >= sh.start && t <= sh.stream.lastTick {
			if suffix > recordSuffix || after && suffix == recordSuffix {
				t++
			}
			return t, nil
		}
	}
	return 0, InvalidArgument.errorf("StartingSequenceNumber %s used in GetShardIterator on shard %s in stream %s under account %s is invalid because it did not come from this stream.",
		number, sh.id, sh.stream.name, Account)
}
