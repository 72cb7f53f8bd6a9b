package put

import (
	"slices"
	"time"

	"github.com/kinespan/kinespan/internal/kpl"
	"github.com/kinespan/kinespan/reader"
)

// queue decides which records go into which call. It does no I/O, and is told the time.
type queue struct {
	window
	aggregation Aggregation
	aggregator  kpl.Aggregator

	keys    map[string]*key
	waiting int // keys in lanes

	lanes []*lane // by hash key; the first is for hash keys that no listed shard owns
	known map[string]*lane
	turn  int
	// unlisted are shards that have stored a record but are in no listing yet. While there are any, an
	// aggregate could land beside the shard that has its keys' earlier records, so none is made.
	unlisted map[string]bool

	// pins hold the keys of aggregates that met a resharding. Such an aggregate lands whole in one child,
	// and the keys' later records must follow it there, because sibling shards have no order between them.
	pins map[route]*lane
}

type route struct {
	partitionKey string
	hash         kpl.HashKey
}

func newQueue(start position, aggregation Aggregation, shards []reader.Shard) *queue {
	q := &queue{
		window: window{resume: start}, aggregation: aggregation, lanes: []*lane{newLane("", kpl.HashKey{}, kpl.HashKey{})},
		keys: map[string]*key{}, known: map[string]*lane{}, unlisted: map[string]bool{}, pins: map[route]*lane{},
	}
	q.lanes[0].closed = true
	q.setShards(shards)
	return q
}

// setShards takes a new listing. Aggregates are made only as they are sent, so none is left over from the last.
func (q *queue) setShards(shards []reader.Shard) {
	waiting := q.emptyLanes()
	q.lanes = q.lanes[:1]
	for _, shard := range shards {
		l := q.known[shard.ID]
		if l == nil {
			l = newLane(shard.ID, shard.FirstHash, shard.LastHash)
			q.known[shard.ID] = l
			delete(q.unlisted, shard.ID)
		}
		if l.closed = l.closed || shard.Closed; !l.closed { // listings can go back in time
			q.lanes = append(q.lanes, l)
		}
	}
	slices.SortFunc(q.lanes[1:], func(a, b *lane) int { return a.firstHash.Compare(b.firstHash) })
	for _, k := range waiting {
		q.wait(k, false)
	}
}

func (q *queue) emptyLanes() (waiting []*key) {
	for _, l := range q.lanes {
		for l.first != nil {
			waiting = append(waiting, q.pop(l))
		}
	}
	return waiting
}

func (q *queue) pop(l *lane) *key {
	q.waiting--
	return l.pop()
}

func (q *queue) pin(r *record) *lane { return q.pins[route{r.partitionKey, r.hash}] }

// wait puts a key in the lane of its first record.
func (q *queue) wait(k *key, front bool) {
	hash := k.first.hash
	if pin := q.pin(k.first); pin != nil {
		hash = pin.firstHash
	}
	i, found := slices.BinarySearchFunc(q.lanes[1:], hash, func(l *lane, h kpl.HashKey) int { return l.firstHash.Compare(h) })
	if found {
		i++
	}
	if hash.Compare(q.lanes[i].lastHash) > 0 {
		i = 0
	}
	q.waiting++
	q.lanes[i].push(k, front)
}

func (q *queue) add(r *record) {
	q.push(r)
	k := q.keys[r.partitionKey]
	if k == nil {
		k = &key{first: r, last: r, bytes: len(r.data)}
		q.keys[r.partitionKey] = k
		q.wait(k, false)
		return
	}
	k.last.laterOfKey, k.last, k.bytes = r, r, k.bytes+len(r.data)
	if k.lane != nil {
		k.lane.bytes += len(r.data)
	}
}

// abandon keeps only what must be sent for the stored lines to end at one line.
func (q *queue) abandon() {
	dropped, waiting := q.cut(), q.emptyLanes()
	for name, k := range q.keys {
		if dropped[k.first] {
			delete(q.keys, name)
			continue
		}
		k.bytes = 0
		for r := k.first; r != nil && !dropped[r]; r = r.laterOfKey {
			k.last, k.bytes = r, k.bytes+len(r.data)
		}
		k.last.laterOfKey = nil
	}
	for _, k := range waiting {
		if !dropped[k.first] {
			q.wait(k, false)
		}
	}
}

// settle takes in a call's outcome. It returns how many records were stored, and how many have become doubtful.
func (q *queue) settle(c *call, now time.Time) (stored, doubted int) {
	for i, e := range slices.Backward(c.entries) { // so that those pushed to the front keep their order
		if shard := c.shard(i); shard != "" {
			e.lane.stored()
			moved := shard != e.lane.shard
			if moved && q.known[shard] == nil {
				q.unlisted[shard] = true
			}
			for _, p := range e.parts {
				if r := p.key.first; moved && e.aggregated {
					q.pins[route{r.partitionKey, r.hash}] = e.lane
				}
				q.retire(p)
				stored += p.records
			}
			continue
		}
		e.lane.refused(now, c.results == nil)
		for _, p := range slices.Backward(e.parts) {
			for r, n := p.key.first, 0; c.unknown && n < p.records; r, n = r.laterOfKey, n+1 {
				if !r.doubtful {
					r.doubtful, doubted = true, doubted+1
				}
			}
			q.wait(p.key, true)
		}
	}
	q.advance()
	return stored, doubted
}

func (q *queue) retire(p part) {
	k, name := p.key, p.key.first.partitionKey
	for range p.records {
		r := k.first
		k.first, k.bytes = r.laterOfKey, k.bytes-len(r.data)
		r.stored, r.laterOfKey = true, nil
	}
	if k.first == nil {
		delete(q.keys, name)
	} else {
		q.wait(k, false)
	}
}
