// Package database is how kinespan talks to Spanner: the client, transaction options, the classes of
// errors, and the one loop that retries the passing ones.
package database

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"cloud.google.com/go/spanner"
	"cloud.google.com/go/spanner/apiv1/spannerpb"
	"github.com/cenkalti/backoff/v5"
	"go.uber.org/zap"
	"golang.org/x/time/rate"
	"google.golang.org/grpc/codes"

	"github.com/kinespan/kinespan/settings"
)

// DB is a Spanner database, used under the given settings.
type DB struct {
	Client *spanner.Client
	// OnRetry, if set, is called for each passing error.
	OnRetry func()

	settings settings.Spanner
	log      *zap.Logger
	warn     rate.Sometimes
	// admitted says that the credentials have worked.
	admitted atomic.Bool
	// turn keeps transactions apart on the emulator, where those of one client kill each other.
	turn *sync.Mutex
}

// New wraps a client. The settings must be resolved.
func New(client *spanner.Client, s settings.Spanner, log *zap.Logger) *DB {
	db := &DB{Client: client, settings: s, log: log, warn: rate.Sometimes{Interval: 10 * time.Second}}
	if s.EmulatorHost != "" && s.MaxConcurrentCommits == 1 {
		db.turn = new(sync.Mutex)
	}
	return db
}

// Priority is that of commits and of the reads in them.
func (db *DB) Priority() spannerpb.RequestOptions_Priority {
	if db.settings.HighPriority {
		return spannerpb.RequestOptions_PRIORITY_HIGH
	}
	return spannerpb.RequestOptions_PRIORITY_MEDIUM
}

// Body is the work of a serializable transaction. The client may run it several times, even after a commit
// that has landed.
type Body func(context.Context, *spanner.ReadWriteTransaction) error

// Commit makes one attempt at a transaction whose reads take no locks and are checked when it commits, so
// that a worker that dies or freezes half-way keeps nobody waiting. The tag shows in Spanner's statistics.
func (db *DB) Commit(ctx context.Context, tag string, body Body) error {
	return db.transact(ctx, tag, spannerpb.TransactionOptions_ReadWrite_OPTIMISTIC, db.settings.CommitDeadline, body)
}

func (db *DB) transact(ctx context.Context, tag string, locking spannerpb.TransactionOptions_ReadWrite_ReadLockMode, deadline time.Duration, body Body) error {
	defer db.takeTurn()()
	ctx, cancel := context.WithTimeout(ctx, deadline)
	defer cancel()
	_, err := db.Client.ReadWriteTransactionWithOptions(ctx, body, spanner.TransactionOptions{
		TransactionTag: "kinespan-" + tag,
		CommitPriority: db.Priority(),
		CommitOptions:  spanner.CommitOptions{MaxCommitDelay: db.settings.MaxCommitDelay},
		IsolationLevel: spannerpb.TransactionOptions_SERIALIZABLE,
		ReadLockMode:   locking,
	})
	return err
}

// Write makes one attempt, within timeout, at mutations that are safe to apply twice. It takes a single
// round trip, at high priority.
func (db *DB) Write(ctx context.Context, tag string, timeout time.Duration, mutations ...*spanner.Mutation) (time.Time, error) {
	defer db.takeTurn()()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return db.Client.Apply(ctx, mutations, spanner.ApplyAtLeastOnce(), spanner.TransactionTag("kinespan-"+tag))
}

// Update runs a transaction under [DB.Retry]. Its reads take locks, so that a stream of commits cannot starve it.
func (db *DB) Update(ctx context.Context, tag string, body Body) error {
	return db.Retry(ctx, func() error {
		return db.transact(ctx, tag, spannerpb.TransactionOptions_ReadWrite_PESSIMISTIC, db.ownDeadline(), body)
	})
}

// Read runs lock-free reads under [DB.Retry], each attempt with a deadline, which the client's reads lack.
func (db *DB) Read(ctx context.Context, read func(context.Context) error) error {
	return db.Retry(ctx, func() error {
		ctx, cancel := context.WithTimeout(ctx, db.ownDeadline())
		defer cancel()
		return read(ctx)
	})
}

// ownDeadline is for calls on the state, which may span every shard, however short a deadline suits a batch.
func (db *DB) ownDeadline() time.Duration { return max(db.settings.CommitDeadline, 15*time.Second) }

// Retry calls attempt until it no longer fails with a passing error, or the cumulative backoff is spent.
func (db *DB) Retry(ctx context.Context, attempt func() error) error {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = 100*time.Millisecond, time.Second
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := attempt()
		if err != nil && !db.passing(err) {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(db.settings.MaxCumulativeBackoff), backoff.WithNotify(db.retrying))
	switch {
	case err == nil:
		db.admitted.Store(true)
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case db.passing(err): // not wrapped, so that no outer loop takes it for passing
		return fmt.Errorf("gave up on Spanner after SPANNER_MAX_CUMULATIVE_BACKOFF (%v), with nothing skipped: %s",
			db.settings.MaxCumulativeBackoff, withoutValues(err))
	}
	return withRemedy(err)
}

// passing also counts a failure of credentials that have worked: gRPC gives that code when a token could
// not be renewed, whatever the reason.
func (db *DB) passing(err error) bool {
	return Passing(err) || code(err) == codes.Unauthenticated && db.admitted.Load()
}

func (db *DB) retrying(err error, _ time.Duration) {
	if db.OnRetry != nil {
		db.OnRetry()
	}
	db.warn.Do(func() { db.log.Warn("Spanner is failing; retrying", zap.String("error", withoutValues(err))) })
}

func (db *DB) takeTurn() (done func()) {
	if db.turn == nil {
		return func() {}
	}
	db.turn.Lock()
	return db.turn.Unlock
}
