package reader

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"go.uber.org/zap"
)

// retrier follows the attempts at one task and decides, after each failure, whether and when to try again.
type retrier struct {
	stream  *Stream
	task    string
	backoff backoff.ExponentialBackOff

	giveUp       time.Time     // if set, when any failure becomes fatal
	allowRefusal time.Duration // how long errors that need a person may go on
	refusedSince time.Time
	failingSince time.Time
}

// starting returns a retrier for a task that someone is waiting to see succeed or fail.
func (s *Stream) starting(task string) *retrier {
	r := s.running(task)
	r.giveUp, r.allowRefusal = time.Now().Add(s.timing.start), 0
	return r
}

// running returns a retrier that outlasts any outage, and gives a person time to restore access.
func (s *Stream) running(task string) *retrier {
	return &retrier{stream: s, task: task, allowRefusal: s.timing.denied, backoff: backoff.ExponentialBackOff{
		InitialInterval: s.timing.backoff, MaxInterval: s.timing.maxBackoff, Multiplier: 1.5, RandomizationFactor: 0.5,
	}}
}

// do makes attempts until one succeeds or the failure is fatal.
func (r *retrier) do(ctx context.Context, attempt func(context.Context) error) error {
	defer r.reset()
	for {
		err := attempt(ctx)
		if err == nil {
			return nil
		}
		if err := r.failed(ctx, err); err != nil {
			return err
		}
	}
}

// failed waits until the next attempt is due. It returns an error if there is to be none.
func (r *retrier) failed(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if f, ok := errors.AsType[fatal](err); ok {
		return f.error
	}
	s, now := r.stream, time.Now()
	err = fmt.Errorf("%s: %w", r.task, redacted{err})
	if advice := remedy(err); advice != "" {
		err = fmt.Errorf("%w; %s", err, advice)
		if r.refusedSince.IsZero() {
			r.refusedSince = now
		}
		if now.Sub(r.refusedSince) >= r.allowRefusal {
			return err
		}
	}
	if !r.giveUp.IsZero() && now.After(r.giveUp) {
		return fmt.Errorf("%w; gave up after %s: check the endpoint, the network and the account's quotas", err, s.timing.start)
	}
	if throttled(err) {
		s.options.Observer.Throttled()
		s.health.throttles.print(s.options.Logger.Info, "Kinesis is throttling; backing off", err)
	} else {
		s.options.Observer.Retried()
		s.health.failures.print(s.options.Logger.Warn, "a call to Kinesis failed; retrying", err)
		r.report(now, err)
	}
	return sleepUntil(ctx, now.Add(r.backoff.NextBackOff()))
}

// report makes the failure known to Trouble. One quick failure is none: the next attempt may be
// a long time coming, if the sink is full.
func (r *retrier) report(now time.Time, err error) {
	first := r.failingSince.IsZero()
	if first {
		r.failingSince = now
	}
	if !first || errors.Is(err, errStalled) || errors.Is(err, context.DeadlineExceeded) {
		r.stream.health.failing.Store(r, failure{r.failingSince, err})
	}
}

// reset forgets all failures, after a success or when the task ends.
func (r *retrier) reset() {
	if !r.failingSince.IsZero() {
		r.stream.health.failing.Delete(r)
	}
	r.failingSince, r.refusedSince = time.Time{}, time.Time{}
	r.backoff.Reset()
}

type health struct {
	failing             sync.Map // *retrier to failure
	throttles, failures sparseLog
}

type failure struct {
	since time.Time
	err   error
}

// Trouble returns the latest error of the shard or listing that has been failing longest,
// if one has been for a few seconds. Throttling is no failure.
func (s *Stream) Trouble() error {
	oldest := failure{since: time.Now().Add(-s.timing.trouble)}
	for _, value := range s.health.failing.Range {
		if f := value.(failure); f.since.Before(oldest.since) {
			oldest = f
		}
	}
	return oldest.err
}

// sparseLog writes one line every 10 s for all shards, with the number of errors that it stands for.
type sparseLog struct {
	mu    sync.Mutex
	last  time.Time
	count int
}

func (l *sparseLog) print(log func(string, ...zap.Field), message string, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.count++; time.Since(l.last) >= 10*time.Second {
		log(message, zap.Error(err), zap.Int("count", l.count))
		l.last, l.count = time.Now(), 0
	}
}
