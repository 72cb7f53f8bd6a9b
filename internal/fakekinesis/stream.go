package fakekinesis

import (
	"cmp"
	"hash/crc32"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"
	"golang.org/x/time/rate"

	"github.com/kinespan/kinespan/internal/kpl"
)

const arnPrefix = "arn:aws:kinesis:" + Region + ":" + Account + ":stream/"

// Stream is one life of a stream: a re-created stream is another Stream. Its
// methods bypass HTTP, quotas, limits, faults and the call log.
type Stream struct {
	srv     *Server
	name    string
	id      uint64 // tells this stream's sequence numbers and iterators from any other's
	created time.Time

	retention     time.Duration
	strategy      types.RecordDistributionStrategy
	maxRecordSize int
	shards        []*shard // all that ever were, by number
	open          []*shard // by hash key
	lastTick      tick
	consumers     []*consumer
	listQuota     *rate.Limiter
	registerQuota *rate.Limiter
}

// Record is a record in a shard.
type Record struct {
	Shard          string
	SequenceNumber string
	PartitionKey   string
	Data           []byte
	Arrival        time.Time
}

// CreateStream makes a stream whose shards, at least one, share the hash keys
// evenly. An existing stream of that name is deleted first.
func (s *Server) CreateStream(name string, shards int) *Stream {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.create(name, shards)
}

func (s *Server) create(name string, shards int) *Stream {
	s.remove(name)
	created := s.Now().Truncate(time.Millisecond)
	if !created.After(s.lastCreated[name]) {
		created = s.lastCreated[name].Add(time.Millisecond)
	}
	st := &Stream{
		srv: s, name: name, id: streamID(name, created), created: created,
		retention:     24 * time.Hour,
		strategy:      types.RecordDistributionStrategyUserPartitionKey,
		maxRecordSize: mib,
		lastTick:      firstTick,
		listQuota:     perSecond(1000),
		registerQuota: perSecond(5),
	}
	st.openEvenShards(max(shards, 1))
	s.streams[name], s.lastCreated[name] = st, created
	return st
}

// streamID is the same for the same name and time, so that a stored fixture can hold sequence numbers.
func streamID(name string, created time.Time) uint64 {
	return (uint64(crc32.ChecksumIEEE([]byte(name)))*1000 + uint64(created.UnixMilli())) % maxStreamID
}

// DeleteStream deletes the stream of that name, if there is one.
func (s *Server) DeleteStream(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.remove(name)
}

func (s *Server) remove(name string) {
	if st := s.streams[name]; st != nil {
		delete(s.streams, name)
		for _, c := range st.consumers {
			c.endSubscriptions()
		}
	}
}

// Stream returns the stream of that name, or nil.
func (s *Server) Stream(name string) *Stream {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.streams[name]
}

// Name returns the stream's name.
func (st *Stream) Name() string { return st.name }

// ARN returns the stream's ARN.
func (st *Stream) ARN() string { return arnPrefix + st.name }

// Created returns the stream's creation time.
func (st *Stream) Created() time.Time { return st.created }

// SetRetention sets the retention period, 24 hours at first. The API reports it in whole hours.
func (st *Stream) SetRetention(d time.Duration) {
	st.srv.mu.Lock()
	defer st.srv.mu.Unlock()
	for _, sh := range st.shards {
		sh.ageOut()
	}
	st.retention = d
}

// SetDistributionStrategy sets how records find their shard. Under AUTO keys are ignored.
func (st *Stream) SetDistributionStrategy(strategy types.RecordDistributionStrategy) {
	st.srv.mu.Lock()
	defer st.srv.mu.Unlock()
	st.strategy = strategy
}

// Put adds a record to the shard that its key selects. It keeps data without
// copying, so many records can share one payload, which must not change afterwards.
func (st *Stream) Put(partitionKey string, data []byte) Record {
	st.srv.mu.Lock()
	defer st.srv.mu.Unlock()
	return st.route(kpl.HashPartitionKey(partitionKey)).put(partitionKey, data, time.Time{})
}

// PutOn is Put onto the named open shard, whatever the key.
func (st *Stream) PutOn(shardID, partitionKey string, data []byte) (Record, error) {
	return st.PutAt(shardID, partitionKey, data, time.Time{})
}

// PutAt is PutOn with a given arrival time, which need not follow earlier ones.
// An empty shardID lets the key select the shard, and a zero time means now.
func (st *Stream) PutAt(shardID, partitionKey string, data []byte, arrival time.Time) (Record, error) {
	st.srv.mu.Lock()
	defer st.srv.mu.Unlock()
	sh, err := st.openShard(cmp.Or(shardID, st.route(kpl.HashPartitionKey(partitionKey)).id))
	if err != nil {
		return Record{}, err
	}
	return sh.put(partitionKey, data, arrival), nil
}

// Generate adds n records that take no memory to an open shard. Whenever the
// data of record i (from 0) is needed, payload appends it to dst. It must give the
// same bytes each time, and may be called from several goroutines at once.
func (st *Stream) Generate(shardID, partitionKey string, n int, payload func(dst []byte, i int) []byte) error {
	st.srv.mu.Lock()
	defer st.srv.mu.Unlock()
	sh, err := st.openShard(shardID)
	if err == nil && n > 0 {
		sh.add(run{key: partitionKey, generate: payload, arrival: st.srv.Now().UnixMilli()}, n)
	}
	return err
}

// Records returns the records that a shard still holds, in order.
func (st *Stream) Records(shardID string) []Record {
	st.srv.mu.Lock()
	sh, err := st.shard(shardID)
	if err != nil {
		st.srv.mu.Unlock()
		return nil
	}
	runs := sh.runs
	st.srv.mu.Unlock()
	var records []Record
	for _, r := range runs {
		for t := r.first; t < r.end; t++ {
			records = append(records, sh.record(r, t))
		}
	}
	return records
}

// Trim ages out, in each shard, the records up to the first that arrived at or
// after before. Closed shards that are then empty leave the list.
func (st *Stream) Trim(before time.Time) {
	st.srv.mu.Lock()
	defer st.srv.mu.Unlock()
	for _, sh := range st.shards {
		sh.dropBefore(before)
		sh.expired = sh.closed() && len(sh.runs) == 0
	}
}

func (st *Stream) route(key kpl.HashKey) *shard {
	if st.strategy == types.RecordDistributionStrategyAuto {
		return st.open[st.lastTick%tick(len(st.open))]
	}
	i, _ := slices.BinarySearchFunc(st.open, key, func(sh *shard, key kpl.HashKey) int { return sh.last.Compare(key) })
	return st.open[i]
}

func (st *Stream) nextTick() tick {
	st.lastTick++
	return st.lastTick
}

func (st *Stream) wakeSubscribers() {
	for _, sh := range st.shards {
		sh.wakeSubscribers()
	}
}
