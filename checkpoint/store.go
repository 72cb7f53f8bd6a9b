// Package checkpoint keeps a pipeline's state in Spanner: positions, shard ownership, workers, versions
// and dead letters. It defines the state tables and holds every statement on them.
//
// Every transaction here can run again after it has landed, and decides from what it reads.
package checkpoint

import (
	"context"
	"time"

	"cloud.google.com/go/spanner"

	"github.com/kinespan/kinespan/internal/database"
)

// Store is the state of one pipeline. Unless a method says otherwise, it retries passing errors.
type Store struct {
	db   *database.DB
	name string
}

// NewStore returns the store of the named pipeline.
func NewStore(db *database.DB, pipeline string) *Store { return &Store{db: db, name: pipeline} }

// Txn is one attempt at a transaction on a store.
type Txn struct {
	*Store
	tx *spanner.ReadWriteTransaction
}

// Commit makes one attempt, with no retry of its own, at a transaction that writes the user's rows.
func (s *Store) Commit(ctx context.Context, body func(context.Context, Txn) error) error {
	return s.db.Commit(ctx, "data", func(ctx context.Context, tx *spanner.ReadWriteTransaction) error {
		return body(ctx, Txn{s, tx})
	})
}

// Write adds mutations to the transaction.
func (t Txn) Write(mutations ...*spanner.Mutation) error { return t.tx.BufferWrite(mutations) }

// ReadWithOptions makes a Txn a source, at the priority of its commit.
func (t Txn) ReadWithOptions(ctx context.Context, table string, keys spanner.KeySet, columns []string, _ *spanner.ReadOptions) *spanner.RowIterator {
	return t.tx.ReadWithOptions(ctx, table, keys, columns, &spanner.ReadOptions{Priority: t.db.Priority()})
}

// change runs a transaction that changes which shards there are or who owns them, if body returns any
// mutations, and stamps the pipeline's row so that the other workers look.
func (s *Store) change(ctx context.Context, tag string, body func(context.Context, Txn) ([]*spanner.Mutation, error)) error {
	return s.db.Update(ctx, tag, func(ctx context.Context, tx *spanner.ReadWriteTransaction) error {
		mutations, err := body(ctx, Txn{s, tx})
		if err != nil || len(mutations) == 0 {
			return err
		}
		stamp := spanner.Update(pipelinesTable, []string{"pipeline", "changed_at"}, []any{s.name, spanner.CommitTimestamp})
		return tx.BufferWrite(append(mutations, stamp))
	})
}

// source is a transaction of either kind.
type source interface {
	ReadWithOptions(context.Context, string, spanner.KeySet, []string, *spanner.ReadOptions) *spanner.RowIterator
}

// collect reads rows and decodes each.
func collect[T any](ctx context.Context, from source, table string, keys spanner.KeySet, columns []string, decode func(*spanner.Row) (T, error)) ([]T, error) {
	var all []T
	err := from.ReadWithOptions(ctx, table, keys, columns, nil).Do(func(row *spanner.Row) error {
		one, err := decode(row)
		all = append(all, one)
		return err
	})
	return all, err
}

// look runs a lock-free read.
func look[T any](ctx context.Context, s *Store, read func(context.Context, source) (T, error)) (result T, err error) {
	err = s.db.Read(ctx, func(ctx context.Context) (err error) {
		result, err = read(ctx, s.db.Client.Single())
		return err
	})
	return result, err
}

// everything is the keys of all the pipeline's rows in a table.
func (s *Store) everything() spanner.KeySet { return spanner.Key{s.name}.AsPrefix() }

func (s *Store) keys(ids []string) spanner.KeySet {
	keys := make([]spanner.Key, len(ids))
	for i, id := range ids {
		keys[i] = spanner.Key{s.name, id}
	}
	return spanner.KeySetFromKeys(keys...)
}

// Zero values are stored as NULL, which is what someone who queries the tables expects.

func nullTime(t time.Time) spanner.NullTime { return spanner.NullTime{Time: t, Valid: !t.IsZero()} }

func nullString(s string) spanner.NullString { return spanner.NullString{StringVal: s, Valid: s != ""} }
