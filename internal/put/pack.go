package put

import (
	"time"

	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"

	"github.com/kinespan/kinespan/internal/kpl"
)

// The limits of one PutRecords. Kinesis takes up to 10 MiB, so a larger record goes alone.
const (
	callEntries = 500
	callBytes   = 4 << 20
)

// entry is one Kinesis record of a call.
type entry struct {
	lane       *lane
	parts      []part
	aggregated bool
}

// part is the first few records of a key.
type part struct {
	key     *key
	records int
}

// take returns a call of at most limit records, or nil if none is due. With flush, no aggregate waits to fill.
func (q *queue) take(now time.Time, limit int, flush bool) *call {
	var c *call
	for range q.lanes {
		q.turn = (q.turn + 1) % len(q.lanes)
		l := q.lanes[q.turn]
		aggregate := q.aggregation.Enabled && !l.closed && len(q.unlisted) == 0
		early := aggregate && !flush && now.Sub(l.since) < q.aggregation.MaxBufferedTime
		for l.open(now) && (!early || l.bytes >= q.aggregation.MaxBytes) {
			if c == nil {
				c = newCall(min(q.waiting, limit, callEntries))
			} else if len(c.entries) == callEntries || c.records == limit || c.bytes+l.first.first.size() > callBytes {
				return c
			}
			if l.inFlight++; !aggregate || !q.packAggregate(c, l, limit) {
				q.packOne(c, l)
			}
		}
	}
	return c
}

func (q *queue) packOne(c *call, l *lane) {
	k := q.pop(l)
	r := k.first
	r.tried = true
	request := types.PutRecordsRequestEntry{PartitionKey: &r.partitionKey, Data: r.data}
	if pin := q.pin(r); pin != nil {
		request.ExplicitHashKey = &pin.hashKey
	} else if r.explicitHashKey != "" {
		request.ExplicitHashKey = &r.explicitHashKey
	}
	c.parts = append(c.parts, part{k, 1})
	c.add(entry{lane: l, parts: c.parts[len(c.parts)-1:]}, request)
}

// packAggregate reports false, and takes nothing, if the lane's first record is too large for an aggregate.
//
// Each member carries the hash key that routes the aggregate. So it is within the range of the shard that it
// lands in, even after a resharding, and Amazon's KCL, which drops an aggregate otherwise, keeps it.
func (q *queue) packAggregate(c *call, l *lane, limit int) bool {
	q.aggregator.Reset()
	start := len(c.parts)
	for l.first != nil {
		p := part{key: l.first}
		for r := p.key.first; r != nil && r.hash == p.key.first.hash; r = r.laterOfKey {
			member := kpl.Record{PartitionKey: r.partitionKey, ExplicitHashKey: l.hashKey, Data: r.data}
			if c.records+q.aggregator.Len() == limit || q.aggregator.SizeWith(member) > q.aggregation.MaxBytes {
				break
			}
			q.aggregator.Add(member)
			r.tried, p.records = true, p.records+1
		}
		if p.records == 0 {
			break
		}
		q.pop(l)
		c.parts = append(c.parts, p)
	}
	parts := c.parts[start:]
	if len(parts) > 0 {
		c.add(entry{lane: l, parts: parts, aggregated: true}, types.PutRecordsRequestEntry{
			PartitionKey: &parts[0].key.first.partitionKey, ExplicitHashKey: &l.hashKey, Data: q.aggregator.Bytes(),
		})
	}
	return len(parts) > 0
}
