package fakekinesis

import (
	"slices"
	"sync"
	"time"
)

// Op is the name of an operation.
type Op string

// The operations that the server knows.
const (
	CreateStream             Op = "CreateStream"
	DeleteStream             Op = "DeleteStream"
	DeregisterStreamConsumer Op = "DeregisterStreamConsumer"
	DescribeStream           Op = "DescribeStream"
	DescribeStreamConsumer   Op = "DescribeStreamConsumer"
	DescribeStreamSummary    Op = "DescribeStreamSummary"
	GetRecords               Op = "GetRecords"
	GetShardIterator         Op = "GetShardIterator"
	ListShards               Op = "ListShards"
	ListStreamConsumers      Op = "ListStreamConsumers"
	MergeShards              Op = "MergeShards"
	PutRecord                Op = "PutRecord"
	PutRecords               Op = "PutRecords"
	RegisterStreamConsumer   Op = "RegisterStreamConsumer"
	SplitShard               Op = "SplitShard"
	SubscribeToShard         Op = "SubscribeToShard"

	// SubscriptionEvent is no request: it stands for each event that an open
	// subscription is about to send, so that faults can strike midway.
	SubscriptionEvent Op = "SubscriptionEvent"
)

// Call describes one request. Fields that do not apply to it are zero.
type Call struct {
	Op           Op
	Stream       string // the name, however the request identified the stream
	Shard        string
	Time         time.Time // of arrival, by the server's clock
	ByARN        bool      // the request carried StreamARN
	IteratorType string    // of GetShardIterator and SubscribeToShard
	Limit        int       // of GetRecords
	Entries      int       // of PutRecords
	Error        Code      // the answer, if it was an error; set only in the log
}

// matches treats an empty op or shard as any.
func (c Call) matches(op Op, shard string) bool {
	return (op == "" || op == c.Op) && (shard == "" || shard == c.Shard)
}

// keptCalls bounds the log of a server that runs for long.
const keptCalls = 100_000

type callLog struct {
	mu        sync.Mutex
	recent    []*Call
	counts    map[Call]int // keyed by operation and shard alone
	throttled int
}

func (l *callLog) add(c Call) *Call {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.counts == nil {
		l.counts = map[Call]int{}
	}
	l.counts[Call{Op: c.Op, Shard: c.Shard}]++
	if len(l.recent) == 2*keptCalls {
		l.recent = slices.Delete(l.recent, 0, keptCalls)
	}
	l.recent = append(l.recent, &c)
	return &c
}

func (l *callLog) fail(c *Call, code Code) {
	l.mu.Lock()
	defer l.mu.Unlock()
	c.Error = code
	if code == ThroughputExceeded || code == LimitExceeded {
		l.throttled++
	}
}

func (l *callLog) countThrottle() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.throttled++
}

// Calls returns the calls of op on shard in order of arrival, unanswered ones
// included. An empty op or shard matches any. At least the last 100,000 calls are kept.
func (s *Server) Calls(op Op, shard string) []Call {
	s.log.mu.Lock()
	defer s.log.mu.Unlock()
	var calls []Call
	for _, c := range s.log.recent {
		if c.matches(op, shard) {
			calls = append(calls, *c)
		}
	}
	return calls
}

// Count returns how many calls of op on shard have ever arrived. An empty op or shard matches any.
func (s *Server) Count(op Op, shard string) int {
	s.log.mu.Lock()
	defer s.log.mu.Unlock()
	total := 0
	for c, n := range s.log.counts {
		if c.matches(op, shard) {
			total += n
		}
	}
	return total
}

// Throttled returns how many calls were answered with ThroughputExceeded or
// LimitExceeded, or had PutRecords entries refused for throughput, by quota or by a fault.
func (s *Server) Throttled() int {
	s.log.mu.Lock()
	defer s.log.mu.Unlock()
	return s.log.throttled
}
