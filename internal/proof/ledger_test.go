package proof

import (
	"fmt"
	"sync"
	"time"

	"github.com/kinespan/kinespan/internal/kpl"
)

const (
	eventsTable = "Events"
	eventsDDL   = `CREATE TABLE Events (
  Account INT64 NOT NULL,
  Id INT64 NOT NULL,
  Version INT64 NOT NULL,
  Amount INT64 NOT NULL,
  CONSTRAINT Solvent CHECK (Amount >= 0)
) PRIMARY KEY (Account)`
)

// flaw is what is wrong with an event.
type flaw int

const (
	sound       flaw = iota
	undecodable      // it is not JSON
	badValue         // the mapping refuses it
	overdrawn        // only Spanner refuses it
)

// event is a change to an account's row. Its id, which rises in the order of sending, travels into the
// row or the dead letter, so a commit shows which events it holds.
type event struct {
	id, account, version int64
	flaw                 flaw

	shard *shardLog
	// arrival is the record's stamp, which may be earlier than sent, when it was there to be read.
	arrival, sent time.Time
	settled       bool // written, set aside, or overtaken by a newer version
}

func (e *event) String() string {
	return fmt.Sprintf("event %d (account %d, %s)", e.id, e.account, e.shard.id)
}

func (e *event) json() []byte {
	end := [...]string{sound: `1}`, undecodable: `!`, badValue: `"much"}`, overdrawn: `-1}`}[e.flaw]
	return fmt.Appendf(nil, `{"id":%d,"account":%d,"version":%d,"amount":%s`, e.id, e.account, e.version, end)
}

// pack returns the Kinesis record that holds the events: an aggregate if they are several.
func pack(partitionKey string, events []*event) []byte {
	if len(events) == 1 {
		return events[0].json()
	}
	var aggregate kpl.Aggregator
	for _, e := range events {
		aggregate.Add(kpl.Record{PartitionKey: partitionKey, Data: e.json()})
	}
	return aggregate.Bytes()
}

// shardLog is what was sent to a shard, and what the commits have made of its row.
type shardLog struct {
	id      string
	parents []*shardLog
	events  []*event
	open    int // events that are not settled

	row        row
	holder     string      // the session that claimed it, until it is released or claimed again
	rowCommits []time.Time // when events of it were committed
}

// behind returns a shard among s's ancestors that has events open, or nil.
func (s *shardLog) behind() *shardLog {
	for _, parent := range s.parents {
		if parent.open > 0 {
			return parent
		}
	}
	return nil
}

// ledger knows every event that was sent, and holds each commit against that (audit_test.go). Its users
// hold mu, also from before a record is put until its events are entered.
type ledger struct {
	mu sync.Mutex
	// versioned says that the newest version of an account wins, and not the last event.
	versioned bool

	events  []*event // by id
	shards  map[string]*shardLog
	latest  map[int64]*event  // by account: what its row holds
	workers map[string]string // by session
	// The stream's marks: the least of the ready shards'.
	watermark, readThrough time.Time

	open   int
	counts map[string]int
	breach error // the first
}

func newLedger() *ledger {
	return &ledger{
		shards: map[string]*shardLog{}, latest: map[int64]*event{}, workers: map[string]string{}, counts: map[string]int{},
	}
}

// with runs f under the lock.
func (l *ledger) with(f func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	f()
}

func (l *ledger) count(what string) { l.with(func() { l.counts[what]++ }) }

func (l *ledger) shard(id string) *shardLog {
	if l.shards[id] == nil {
		l.shards[id] = &shardLog{id: id, row: row{}}
	}
	return l.shards[id]
}

func (l *ledger) descend(child string, parents ...string) {
	for _, parent := range parents {
		l.shard(child).parents = append(l.shard(child).parents, l.shard(parent))
	}
}

func (l *ledger) newEvent(account, version int64, flaw flaw) *event {
	e := &event{id: int64(len(l.events)), account: account << 32, version: version, flaw: flaw}
	if flaw == overdrawn {
		// It gets a row of its own, next in key order, or a later event in the same commit could make it good.
		e.account += 1 + e.id
	}
	l.events = append(l.events, e)
	return e
}

// enter notes that events have been put on a shard.
func (l *ledger) enter(shard string, arrival, sent time.Time, events ...*event) {
	s := l.shard(shard)
	for _, e := range events {
		e.shard, e.arrival, e.sent = s, arrival, sent
	}
	s.events, s.open, l.open = append(s.events, events...), s.open+len(events), l.open+len(events)
}

// table returns the rows that the events must leave, worked out from what was sent alone: by account, the
// events of which one must be the last written. Equal versions on different shards have no order.
func (l *ledger) table() map[int64][]int64 {
	newest := map[int64]int64{}
	for _, e := range l.events {
		if e.flaw == sound {
			newest[e.account] = max(newest[e.account], e.version)
		}
	}
	type place struct {
		account int64
		shard   *shardLog
	}
	last := map[place]int64{}
	for _, e := range l.events {
		switch {
		case e.flaw != sound:
		case !l.versioned:
			last[place{e.account, nil}] = e.id
		case e.version == newest[e.account]:
			last[place{e.account, e.shard}] = e.id
		}
	}
	table := map[int64][]int64{}
	for at, id := range last {
		table[at.account] = append(table[at.account], id)
	}
	return table
}
