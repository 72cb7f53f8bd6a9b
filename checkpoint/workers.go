package checkpoint

import (
	"context"
	"slices"
	"time"

	"cloud.google.com/go/spanner"
)

// WorkerTimeout is how long a worker may miss heartbeats before the others take its shards.
const WorkerTimeout = 4 * time.Second

// Worker is a worker's row. A worker is a member for as long as it has one.
type Worker struct {
	ID string
	// Counting says that its run is bounded by a number of records.
	Counting bool
	// Leaving says that it is committing what it has in hand, and wants no shards.
	Leaving bool
	// Heartbeat is the time of its last, by Spanner's clock.
	Heartbeat time.Time
}

var workerColumns = []string{"worker_id", "counting", "leaving", "heartbeat_at"}

// Heartbeat makes one attempt at writing a worker's row, and returns Spanner's time.
func (s *Store) Heartbeat(ctx context.Context, w Worker) (time.Time, error) {
	return s.db.Write(ctx, "heartbeat", WorkerTimeout/2, s.putWorker(w))
}

func (s *Store) putWorker(w Worker) *spanner.Mutation {
	return spanner.InsertOrUpdate(workersTable, append(slices.Clip(workerColumns), "pipeline"),
		[]any{w.ID, w.Counting, w.Leaving, spanner.CommitTimestamp, s.name})
}

// Workers returns the members, in the order of their ids.
func (s *Store) Workers(ctx context.Context) ([]Worker, error) {
	return look(ctx, s, func(ctx context.Context, from source) ([]Worker, error) {
		return readWorkers(ctx, from, s.everything())
	})
}

// Remove deletes a worker's row, except if spare returns true for the row as it now stands.
func (s *Store) Remove(ctx context.Context, id string, spare func(Worker) bool) error {
	return s.db.Update(ctx, "remove", func(ctx context.Context, tx *spanner.ReadWriteTransaction) error {
		key := spanner.Key{s.name, id}
		rows, err := readWorkers(ctx, Txn{s, tx}, key)
		if err != nil || len(rows) == 0 || spare(rows[0]) {
			return err
		}
		return tx.BufferWrite([]*spanner.Mutation{spanner.Delete(workersTable, key)})
	})
}

// JoinCount makes w a member of the run that is counting records. If no live worker is in one, it starts
// a run of the given number. now is Spanner's time.
func (s *Store) JoinCount(ctx context.Context, w Worker, records int64, now time.Time) error {
	return s.db.Update(ctx, "join", func(ctx context.Context, tx *spanner.ReadWriteTransaction) error {
		t := Txn{s, tx}
		workers, err := readWorkers(ctx, t, s.everything())
		if err != nil {
			return err
		}
		running := slices.ContainsFunc(workers, func(other Worker) bool {
			return other.Counting && now.Sub(other.Heartbeat) < WorkerTimeout
		})
		if !running {
			if err := t.SetRecordsLeft(records); err != nil {
				return err
			}
		}
		w.Counting = true
		return t.Write(s.putWorker(w))
	})
}

func readWorkers(ctx context.Context, from source, keys spanner.KeySet) ([]Worker, error) {
	return collect(ctx, from, workersTable, keys, workerColumns, func(row *spanner.Row) (w Worker, err error) {
		err = row.Columns(&w.ID, &w.Counting, &w.Leaving, &w.Heartbeat)
		return w, err
	})
}
