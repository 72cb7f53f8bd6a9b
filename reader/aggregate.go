package reader

import (
	"slices"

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
}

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
	var key []byte
	elsewhere := false
	for i := range e.members {
		m, before := &e.members[i], &e.members[max(i-1, 0)]
		newKey := i == 0 || m.PartitionKey != before.PartitionKey
		if newKey {
			e.keys = append(e.keys, m.PartitionKey...)
			key = slices.Clip(e.keys[len(e.keys)-len(m.PartitionKey):])
		}
		newRoute := i == 0 || m.ExplicitHashKey != before.ExplicitHashKey || newKey && m.ExplicitHashKey == ""
		if newRoute && shard != nil {
			hash, err := m.HashKey()
			elsewhere = err != nil || !hash.Within(shard.FirstHash, shard.LastHash)
		}
		if elsewhere {
			e.misrouted++
		}
		e.page = append(e.page, aggregate)
		member := &e.page[len(e.page)-1]
		member.PartitionKey, member.Data, member.More = key, m.Data, i < len(e.members)-1
		e.bytes += len(m.Data)
	}
}

// reset lets go of the reply that the page points into, and of the room that a huge aggregate took.
func (e *expander) reset() {
	if cap(e.page) > 16*pageRecords {
		*e = expander{}
	}
	clear(e.page)
	e.page, e.keys, e.bytes, e.misrouted = e.page[:0], e.keys[:0], 0, 0
}
