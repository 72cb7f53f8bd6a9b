package put

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/kinespan/kinespan/internal/progress"
	"github.com/kinespan/kinespan/reader"
)

const (
	// tick is how often waiting records are looked at, and how long a small call waits for company.
	tick = 10 * time.Millisecond
	// After an interruption, records are sent for stopSending longer, and replies awaited for stopWaiting.
	stopSending = 5 * time.Second
	stopWaiting = 8 * time.Second
)

var errInterrupted = errors.New("interrupted")

// sender runs the calls. One goroutine owns it, with its queue.
type sender struct {
	*Job
	queue   *queue
	stream  *stream
	source  *source
	status  *progress.Line
	limiter *rate.Limiter // nil without a rate
	warn    rate.Sometimes

	replies  chan *call
	relist   chan struct{}
	calls    int // in flight
	lastCall time.Time

	read, doubtful int64
	reading        bool
	failingSince   time.Time
	// cause is why the run ends early. From haltAt on, unless that is zero, no call is begun.
	cause  error
	haltAt time.Time
}

// run returns when all that was read is stored, or when it has halted, with no call in flight.
func (s *sender) run(interrupt context.Context) {
	var background sync.WaitGroup
	defer background.Wait()
	ctx, cancel := context.WithCancel(context.WithoutCancel(interrupt))
	defer cancel()
	listings := make(chan []reader.Shard)
	background.Go(func() { s.stream.watch(ctx, s.Aggregation.RefreshInterval, s.relist, listings) })
	go s.source.run(ctx) // not waited for: nothing can interrupt a read of standard input
	ticker := time.NewTicker(tick)
	defer ticker.Stop()

	for interrupted := interrupt.Done(); ; {
		now := time.Now()
		halted := !s.haltAt.IsZero() && !now.Before(s.haltAt)
		if !halted {
			s.dispatch(ctx, now)
		}
		if s.calls == 0 && (halted || !s.reading && s.queue.first == nil) {
			return
		}
		var chunks <-chan []record
		if s.reading && !s.queue.full() {
			chunks = s.source.chunks
		}
		var ticks <-chan time.Time
		if s.queue.waiting > 0 {
			ticks = ticker.C
		}
		select {
		case chunk, more := <-chunks:
			s.admit(chunk, more)
		case c := <-s.replies:
			s.settle(c, time.Now())
		case shards := <-listings:
			s.queue.setShards(shards)
		case <-ticks:
		case <-interrupted:
			interrupted = nil
			s.halt(errInterrupted, time.Now().Add(stopSending))
			s.queue.abandon()
			time.AfterFunc(stopWaiting, cancel)
		}
	}
}

func (s *sender) halt(cause error, at time.Time) {
	if s.haltAt.IsZero() || at.Before(s.haltAt) {
		s.cause, s.haltAt, s.reading = cause, at, false
	}
}

func (s *sender) admit(chunk []record, more bool) {
	const many = 1000
	for i := range chunk {
		s.queue.add(&chunk[i])
	}
	before := s.read
	s.read, s.reading = s.read+int64(len(chunk)), more
	if before <= many && s.read > many && s.maker.oneKey() && !s.Aggregation.Enabled {
		s.status.Printf("With no --partition-key, lines go one at a time to keep their order. " +
			"For speed, give a key such as --partition-key data.id, or --aggregate.")
	}
}

func (s *sender) dispatch(ctx context.Context, now time.Time) {
	for s.calls < s.Concurrency {
		if s.calls > 0 && s.queue.waiting < callEntries && now.Sub(s.lastCall) < tick {
			return
		}
		limit := math.MaxInt
		if s.limiter != nil {
			if limit = int(s.limiter.TokensAt(now)); 2*limit < s.limiter.Burst() {
				return
			}
		}
		c := s.queue.take(now, limit, !s.reading || s.queue.full() && s.calls == 0)
		if c == nil {
			return
		}
		if s.limiter != nil {
			s.limiter.ReserveN(now, c.records)
		}
		s.calls, s.lastCall = s.calls+1, now
		go func() {
			c.send(ctx, s.stream)
			s.replies <- c
		}()
	}
}

func (s *sender) settle(c *call, now time.Time) {
	s.calls--
	stored, doubted := s.queue.settle(c, now)
	s.doubtful += int64(doubted)
	share := float64(s.status.Count.Add(int64(stored))) / float64(s.read)
	s.status.Done.Store(int64(share * float64(s.source.consumed.Load())))
	if len(s.queue.unlisted) > 0 {
		select {
		case s.relist <- struct{}{}:
		default:
		}
	}
	// A key that always fails comes to block the window, so it is enough to watch for any progress at all.
	if stored > 0 {
		s.failingSince = time.Time{}
	} else if s.failingSince.IsZero() {
		s.failingSince = now
	}
	switch {
	case c.fatal:
		s.halt(c.err, now)
	case stored == 0 && now.Sub(s.failingSince) >= s.RetryFor:
		s.halt(fmt.Errorf("nothing was stored for %v (--retry-for): %w", s.RetryFor, c.err), now)
	case c.err != nil && !c.throttled && s.cause == nil:
		s.warn.Do(func() { s.status.Printf("Retrying after: %v", c.err) })
	}
}
