package proof

import (
	"bytes"
	"context"
	"math/rand/v2"
	"strconv"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
)

const (
	customers           = 48 // each is a partition key
	accountsPerCustomer = 6
	// maxBacklog is where the producer waits, so that a slow machine only makes the test see fewer events.
	maxBacklog = 800
)

// every calls f at an interval until stop is called.
func every(interval time.Duration, f func()) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for ticks := time.Tick(interval); ctx.Err() == nil; <-ticks {
			f()
		}
	})
	return func() { cancel(); running.Wait() }
}

// produce sends single records and, now and then, a burst of several batches to one shard.
func (c *cluster) produce(random *rand.Rand) (stop func()) {
	return every(25*time.Millisecond, func() {
		c.ledger.with(func() {
			customer, records := random.IntN(customers), 1
			if random.IntN(10) == 0 && c.ledger.open < maxBacklog {
				records = 5 + random.IntN(10)
			}
			for range records {
				c.sendRecord(random, customer)
			}
		})
	})
}

// sendRecord sends a plain record or an aggregate. A customer's accounts are few, so each changes often
// within a group, and they come in no order, so sorting moves them. The caller holds the ledger's lock.
func (c *cluster) sendRecord(random *rand.Rand, customer int) {
	events := make([]*event, 1)
	if random.IntN(4) == 0 && c.ledger.open < maxBacklog {
		events = make([]*event, 2+random.IntN(25))
	}
	for i := range events {
		defect := sound
		if random.IntN(400) == 0 {
			defect = pick(random, []flaw{undecodable, badValue, overdrawn})
		}
		events[i] = c.ledger.newEvent(int64(random.IntN(accountsPerCustomer)*customers+customer), 0, defect)
	}
	// Kinesis's arrival times are not monotonic.
	arrival := time.Now().Add(-between(random, 0, 300*time.Millisecond))
	key := "customer-" + strconv.Itoa(customer)
	record, err := c.Stream.PutAt("", key, pack(key, events), arrival)
	if assert.NoError(c.t, err) {
		c.ledger.enter(record.Shard, record.Arrival, time.Now(), events...)
	}
}

// sendTo sends events of the given size to a shard, for an account that no other shard changes. The
// caller holds the ledger's lock.
func (c *cluster) sendTo(shard string, n, size int) {
	account, _ := strconv.ParseInt(shard[len("shardId-"):], 10, 64)
	events := make([]*event, n)
	for i := range events {
		events[i] = c.ledger.newEvent(-1-account, 0, sound)
	}
	padding := bytes.Repeat([]byte{' '}, size)
	assert.NoError(c.t, c.Stream.Generate(shard, "key", n, func(dst []byte, i int) []byte {
		text := events[i].json()
		return append(append(append(dst, text[:len(text)-1]...), padding...), '}')
	}))
	c.ledger.enter(shard, time.Now(), time.Now(), events...)
}

func between(random *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(random.Int64N(int64(most-least)))
}
