package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"cloud.google.com/go/spanner"
	"github.com/dustin/go-humanize"
)

// ErrNoPipeline means that no pipeline of the store's name has been started.
var ErrNoPipeline = errors.New("no pipeline of this name has run in this database; check PIPELINE_NAME and SPANNER_DATABASE")

// Pipeline is what a pipeline's first start, or its last reset, has fixed.
type Pipeline struct {
	StreamARN     string
	StreamCreated time.Time
	Table         string // SPANNER_TABLE, if set
	// StartAt bounds every shard: records that arrived earlier are not read. Zero means the trim horizon.
	StartAt time.Time
	// Started is when StartAt was chosen.
	Started time.Time
}

// Admits returns an error if the state of p is of no use to a run that would have begun as other.
func (p Pipeline) Admits(other Pipeline) error {
	const wayOut = "set another PIPELINE_NAME, or start this pipeline over with `kinespan reset --to trim_horizon`"
	switch {
	case p.StreamARN != other.StreamARN:
		return fmt.Errorf("this pipeline's positions are in another stream, %s; %s", p.StreamARN, wayOut)
	case !p.StreamCreated.Equal(other.StreamCreated):
		return fmt.Errorf("the stream has been deleted and created again since this pipeline read it, so its positions mean nothing; %s", wayOut)
	case p.Table != "" && other.Table != "" && !strings.EqualFold(p.Table, other.Table):
		return fmt.Errorf("this pipeline writes to table %s, and %s would miss all that it has read; %s", p.Table, other.Table, wayOut)
	}
	return nil
}

// Pulse is the part of a pipeline's row that workers watch.
type Pulse struct {
	// Changed moves whenever shards are added, finished, claimed, released or reset.
	Changed time.Time
	// Spent says that a run bounded by a number of records has committed them all.
	Spent bool
}

// MaxShards is how many shards' rows, of 21 cells each, fit Spanner's 80,000 mutations. A first start and a
// reset write them all in one transaction.
const MaxShards = 3800

// CheckShards returns an error if a stream of so many shards, closed ones included, is too large.
func CheckShards(listed int) error {
	if listed > MaxShards {
		return fmt.Errorf("the stream lists %s shards, closed ones included, and one Spanner transaction holds the positions of %d at most",
			humanize.Comma(int64(listed)), MaxShards)
	}
	return nil
}

// Begin stores p and the stream's shards, unless the pipeline has been started before. It returns what
// is stored.
func (s *Store) Begin(ctx context.Context, p Pipeline, listed []Listed) (Pipeline, error) {
	stored, err := s.Pipeline(ctx)
	if !errors.Is(err, ErrNoPipeline) {
		return stored, err
	}
	err = s.change(ctx, "begin", func(ctx context.Context, t Txn) (_ []*spanner.Mutation, err error) {
		if stored, err = s.readPipeline(ctx, t); !errors.Is(err, ErrNoPipeline) {
			return nil, err
		}
		stored = p
		return s.startOver(p, listed, nil), CheckShards(len(listed))
	})
	return stored, err
}

// Reset starts the pipeline over as p, with the listed shards. It fences running workers, which then
// claim the shards anew. Versions and dead letters stay.
func (s *Store) Reset(ctx context.Context, p Pipeline, listed []Listed) error {
	return s.change(ctx, "reset", func(ctx context.Context, t Txn) ([]*spanner.Mutation, error) {
		stored, err := s.readPipeline(ctx, t)
		if err != nil && !errors.Is(err, ErrNoPipeline) {
			return nil, err
		}
		if stored.Started.Equal(p.Started) { // an earlier attempt has landed, and workers may have moved on
			return nil, nil
		}
		old, err := s.readShards(ctx, t, s.everything())
		return s.startOver(p, listed, old), err
	})
}

func (s *Store) startOver(p Pipeline, listed []Listed, old []Shard) []*spanner.Mutation {
	epoch := p.Started.UnixMicro()
	for _, shard := range old {
		epoch = max(epoch, shard.Epoch+1)
	}
	mutations := []*spanner.Mutation{
		spanner.InsertOrUpdateMap(pipelinesTable, map[string]any{
			"pipeline": s.name, "format_version": formatVersion,
			"stream_arn": p.StreamARN, "stream_created_at": p.StreamCreated, "target_table": p.Table,
			"start_at": nullTime(p.StartAt), "started_at": p.Started, "changed_at": spanner.CommitTimestamp,
		}),
		spanner.Delete(shardsTable, s.everything()),
	}
	return append(mutations, s.insertShards(p, listed, nil, epoch)...)
}

// Pipeline returns the stored pipeline, or [ErrNoPipeline].
func (s *Store) Pipeline(ctx context.Context) (Pipeline, error) {
	return look(ctx, s, s.checkedPipeline)
}

// checkedPipeline reads the format's version alone, which no later format will move, before the rest.
func (s *Store) checkedPipeline(ctx context.Context, from source) (Pipeline, error) {
	var version int64
	if err := s.readPipelineColumns(ctx, from, []string{"format_version"}, &version); err != nil {
		return Pipeline{}, err
	}
	if version > formatVersion {
		return Pipeline{}, fmt.Errorf("the pipeline's state is in format %d, and this kinespan knows formats up to %d; run a newer release", version, formatVersion)
	}
	return s.readPipeline(ctx, s.db.Client.Single())
}

func (s *Store) readPipeline(ctx context.Context, from source) (p Pipeline, err error) {
	var startAt spanner.NullTime
	err = s.readPipelineColumns(ctx, from,
		[]string{"stream_arn", "stream_created_at", "target_table", "start_at", "started_at"},
		&p.StreamARN, &p.StreamCreated, &p.Table, &startAt, &p.Started)
	p.StartAt = startAt.Time
	return p, err
}

// Pulse returns what tells a worker whether it needs to read the shards again.
func (s *Store) Pulse(ctx context.Context) (Pulse, error) {
	return look(ctx, s, func(ctx context.Context, from source) (p Pulse, err error) {
		var left spanner.NullInt64
		err = s.readPipelineColumns(ctx, from, []string{"changed_at", "records_left"}, &p.Changed, &left)
		p.Spent = left.Valid && left.Int64 == 0
		return p, err
	})
}

// RecordsLeft returns how many more records a bounded run may commit.
func (t Txn) RecordsLeft(ctx context.Context) (int64, error) {
	var left spanner.NullInt64
	err := t.readPipelineColumns(ctx, t, []string{"records_left"}, &left)
	return left.Int64, err
}

// SetRecordsLeft stores how many more records a bounded run may commit.
func (t Txn) SetRecordsLeft(left int64) error {
	return t.Write(spanner.Update(pipelinesTable, []string{"pipeline", "records_left"}, []any{t.name, left}))
}

func (s *Store) readPipelineColumns(ctx context.Context, from source, columns []string, into ...any) error {
	rows, err := collect(ctx, from, pipelinesTable, spanner.Key{s.name}, columns, func(row *spanner.Row) (struct{}, error) {
		return struct{}{}, row.Columns(into...)
	})
	if err == nil && len(rows) == 0 {
		return ErrNoPipeline
	}
	return err
}
