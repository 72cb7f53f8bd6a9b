package reader

import (
	"github.com/kinespan/kinespan/internal/kpl"
	"github.com/kinespan/kinespan/internal/record"
)

// pageRecords is the number of user records at which a page is handed over, once its last aggregate is whole.
const pageRecords = 2048

// expander turns Kinesis records into pages of user records.
type expander struct {
	page      []record.Record
	bytes     int // of the page's data
	misrouted int
	keys      []byte // the page's partition keys
	members   []kpl.Record
	routes    map[route]bool // whether a route of the current aggregate leads to another shard
}

type route struct{ partitionKey, hashKey string }

// expand fills the page from records and returns those that it did not get to.
// The shard is nil if its hash range is unknown.
func (e *expander) expand(records []record.Record, shard *Shard) (rest []record.Record) {
	e.reset()
	for ; len(records) > 0 && len(e.page) < pageRecords; records = records[1:] {
		var ok bool
		if e.members, ok = kpl.Deaggregate(e.members, records[0].Data); ok {
			e.addMembers(records[0], shard)
		} else {
			e.page = append(e.page, records[0])
			e.bytes += len(records[0].Data)
		}
		clear(e.members)
		e.members = e.members[:0]
	}
	return records
}

func (e *expander) addMembers(aggregate record.Record, shard *Shard) {
	member := record.Record{Sequence: aggregate.Sequence, Arrival: aggregate.Arrival}
	for i, m := range e.members {
		if m.PartitionKey != string(member.PartitionKey) {
			e.keys = append(e.keys, m.PartitionKey...)
			member.PartitionKey = e.keys[len(e.keys)-len(m.PartitionKey) : len(e.keys) : len(e.keys)]
		}
		member.Data, member.More = m.Data, i < len(e.members)-1
		e.page = append(e.page, member)
		e.bytes += len(m.Data)
		if shard != nil && e.leadsElsewhere(m, shard) {
			e.misrouted++
		}
	}
	clear(e.routes)
}

func (e *expander) leadsElsewhere(m kpl.Record, shard *Shard) bool {
	r := route{hashKey: m.ExplicitHashKey}
	if r.hashKey == "" {
		r.partitionKey = m.PartitionKey
	}
	elsewhere, known := e.routes[r]
	if !known {
		hash, err := m.HashKey()
		elsewhere = err != nil || !hash.Within(shard.FirstHash, shard.LastHash)
		if e.routes == nil {
			e.routes = map[route]bool{}
		}
		e.routes[r] = elsewhere
	}
	return elsewhere
}

// reset lets go of the reply that the page points into, and of the room that a huge aggregate took.
func (e *expander) reset() {
	if cap(e.page) > 16*pageRecords {
		*e = expander{}
	}
	clear(e.page)
	e.page, e.keys, e.bytes, e.misrouted = e.page[:0], e.keys[:0], 0, 0
}
