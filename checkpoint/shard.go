package checkpoint

import (
	"context"
	"math/big"
	"slices"
	"time"

	"cloud.google.com/go/spanner"
)

// State is where a shard is in its life.
type State string

// The states, in the order in which a shard goes through them.
const (
	Waiting  State = "waiting"  // for its parents to finish
	Ready    State = "ready"    // to be claimed and read
	Finished State = "finished" // ended, and all of it committed
)

// Lease is the right to write a shard's row, for as long as the row has this epoch.
type Lease struct {
	ID    string
	Epoch int64
}

// Checkpoint is the part of a shard's row that commits read and write.
type Checkpoint struct {
	Lease
	Progress
	Mark
}

// Shard is a shard's row.
type Shard struct {
	Checkpoint
	Parents []string
	State   State
	Owner   string
	// Layout is that of the last worker to claim the shard.
	Layout Layout
	// Excused holds the sequence numbers of records whose bad events become dead letters in any failure mode.
	Excused []string
	Updated time.Time
}

var (
	checkpointColumns = []string{
		"shard_id", "epoch", "events", "sequence_number", "event_index", "applied",
		"read_through", "caught_up_at", "watermark", "lag_millis", "past_horizon",
	}
	shardColumns = slices.Concat(checkpointColumns,
		[]string{"parents", "state", "owner", "record_format", "sort_keys", "excused", "updated_at"})
	savedColumns = slices.Concat(checkpointColumns, []string{"pipeline", "updated_at", "complete_through"})
	putColumns   = slices.Concat(shardColumns, []string{"pipeline", "ready", "complete_through"})
)

// Shards returns all the pipeline's shards, in the order of their ids.
func (s *Store) Shards(ctx context.Context) ([]Shard, error) {
	return look(ctx, s, func(ctx context.Context, from source) ([]Shard, error) {
		return s.readShards(ctx, from, s.everything())
	})
}

// Checkpoints returns the checkpoints of those leases that still hold.
func (t Txn) Checkpoints(ctx context.Context, leases []Lease) (map[Lease]Checkpoint, error) {
	ids := make([]string, len(leases))
	for i, lease := range leases {
		ids[i] = lease.ID
	}
	rows, err := collect(ctx, t, shardsTable, t.keys(ids), checkpointColumns, func(row *spanner.Row) (Checkpoint, error) {
		return decodeCheckpoint(row)
	})
	held := make(map[Lease]Checkpoint, len(rows))
	for _, row := range rows {
		held[row.Lease] = row // under its stored epoch, so that a stale lease finds nothing
	}
	return held, err
}

// Save stores a checkpoint that [Txn.Checkpoints] returned in this transaction, as since advanced.
func (t Txn) Save(c Checkpoint) error {
	return t.Write(spanner.Update(shardsTable, savedColumns, append(c.values(), t.name, spanner.CommitTimestamp, nullTime(c.CompleteThrough()))))
}

func (s *Store) readShards(ctx context.Context, from source, keys spanner.KeySet) ([]Shard, error) {
	return collect(ctx, from, shardsTable, keys, shardColumns, func(row *spanner.Row) (shard Shard, err error) {
		var state string
		var owner, format, sortKeys spanner.NullString
		shard.Checkpoint, err = decodeCheckpoint(row, &shard.Parents, &state, &owner, &format, &sortKeys, &shard.Excused, &shard.Updated)
		shard.State, shard.Owner, shard.Layout = State(state), owner.StringVal, Layout{format.StringVal, sortKeys.StringVal}
		return shard, err
	})
}

// put writes the whole row of a shard that the transaction has read, or found missing.
func (s *Store) put(shard Shard) *spanner.Mutation {
	return spanner.InsertOrUpdate(shardsTable, putColumns, append(shard.values(),
		shard.Parents, string(shard.State), nullString(shard.Owner), nullString(shard.Layout.Format), nullString(shard.Layout.Keys),
		shard.Excused, spanner.CommitTimestamp, s.name, shard.State == Ready, nullTime(shard.CompleteThrough())))
}

// decodeCheckpoint reads checkpointColumns, and the columns after them into rest.
func decodeCheckpoint(row *spanner.Row, rest ...any) (c Checkpoint, err error) {
	var (
		sequence                         spanner.NullString
		applied                          []byte
		readThrough, caughtUp, watermark spanner.NullTime
		lagMillis                        int64
	)
	err = row.Columns(append([]any{
		&c.ID, &c.Epoch, &c.Events, &sequence, &c.Index, &applied, &readThrough, &caughtUp, &watermark, &lagMillis, &c.PastHorizon,
	}, rest...)...)
	c.Sequence, c.ReadThrough, c.CaughtUp, c.Watermark = sequence.StringVal, readThrough.Time, caughtUp.Time, watermark.Time
	c.Lag = time.Duration(lagMillis) * time.Millisecond
	if len(applied) > 0 {
		c.applied = new(big.Int).SetBytes(applied)
	}
	return c, err
}

// values returns those of checkpointColumns.
func (c Checkpoint) values() []any {
	var applied []byte
	if c.applied != nil {
		applied = c.applied.Bytes()
	}
	return []any{
		c.ID, c.Epoch, c.Events, nullString(c.Sequence), c.Index, applied,
		nullTime(c.ReadThrough), nullTime(c.CaughtUp), nullTime(c.Watermark), c.Lag.Milliseconds(), c.PastHorizon,
	}
}

func byID(shards []Shard) map[string]Shard {
	index := make(map[string]Shard, len(shards))
	for _, shard := range shards {
		index[shard.ID] = shard
	}
	return index
}
