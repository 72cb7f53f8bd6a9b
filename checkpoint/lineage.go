package checkpoint

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"cloud.google.com/go/spanner"
)

// Listed is a shard as Kinesis lists it.
type Listed struct {
	ID      string
	Parents []string
}

// Add gives a row to each shard that has none. The listing must be whole, because a parent with no row
// is taken to have expired. It does nothing if the pipeline now belongs to a stream created at another time.
func (s *Store) Add(ctx context.Context, streamCreated time.Time, listed []Listed) error {
	known, err := s.Shards(ctx)
	if err != nil {
		return err
	}
	if len(known) == 0 { // reading every shard again would apply its events twice
		return errors.New("the pipeline's rows in kinespan_shards have been deleted; choose a new start with `kinespan reset`")
	}
	missing := withoutRows(listed, byID(known))
	if len(missing) == 0 {
		return nil
	}
	var ids []string
	for _, shard := range missing {
		ids = append(append(ids, shard.ID), shard.Parents...)
	}
	return s.change(ctx, "add", func(ctx context.Context, t Txn) ([]*spanner.Mutation, error) {
		p, err := s.readPipeline(ctx, t)
		if err != nil || !p.StreamCreated.Equal(streamCreated) {
			return nil, err
		}
		rows, err := s.readShards(ctx, t, s.keys(ids))
		stored := byID(rows)
		return s.insertShards(p, withoutRows(missing, stored), stored, time.Now().UnixMicro()), err
	})
}

func withoutRows(listed []Listed, stored map[string]Shard) []Listed {
	return slices.DeleteFunc(slices.Clone(listed), func(l Listed) bool { _, ok := stored[l.ID]; return ok })
}

// insertShards returns the rows of new shards. Their first epoch comes from the clock, so that none
// repeats even if someone deletes the state under a paused worker.
func (s *Store) insertShards(p Pipeline, listed []Listed, stored map[string]Shard, epoch int64) []*spanner.Mutation {
	family := make(map[string]Shard, len(listed)+len(stored))
	maps.Copy(family, stored)
	for _, l := range listed {
		family[l.ID] = Shard{
			Checkpoint: Checkpoint{Lease: Lease{l.ID, epoch}, Mark: Mark{ReadThrough: p.StartAt, PastHorizon: !p.StartAt.IsZero()}},
			Parents:    l.Parents,
			State:      Waiting,
		}
	}
	mutations := make([]*spanner.Mutation, len(listed))
	for i, l := range listed {
		mutations[i] = s.put(promote(family[l.ID], family))
	}
	return mutations
}

// promote makes a waiting shard ready if its parents have finished, and lets it inherit their marks.
func promote(child Shard, family map[string]Shard) Shard {
	ready := child
	for _, id := range child.Parents {
		if parent, listed := family[id]; listed {
			if parent.State != Finished {
				return child
			}
			ready.Mark = ready.Then(parent.Mark)
		}
	}
	ready.State = Ready
	return ready
}

// Finish records that a shard has ended and all of it is committed, and readies the children whose last
// parent it was. They must have been added. It does nothing if the lease no longer holds.
func (s *Store) Finish(ctx context.Context, lease Lease) error {
	known, err := s.Shards(ctx)
	if err != nil {
		return err
	}
	ids := []string{lease.ID}
	for _, shard := range known {
		if slices.Contains(shard.Parents, lease.ID) {
			ids = append(append(ids, shard.ID), shard.Parents...)
		}
	}
	return s.change(ctx, "finish", func(ctx context.Context, t Txn) ([]*spanner.Mutation, error) {
		rows, err := s.readShards(ctx, t, s.keys(ids))
		family := byID(rows)
		parent := family[lease.ID]
		if err != nil || parent.Lease != lease {
			return nil, err
		}
		parent.State, parent.Owner, parent.Epoch, parent.Lag, parent.Excused = Finished, "", lease.Epoch+1, 0, nil
		family[lease.ID] = parent
		mutations := []*spanner.Mutation{s.put(parent)}
		for _, child := range rows {
			if child.State == Waiting && slices.Contains(child.Parents, lease.ID) {
				mutations = append(mutations, s.put(promote(child, family)))
			}
		}
		return mutations, nil
	})
}

// Prune deletes the rows of finished shards that can no longer matter: Kinesis does not list them, they
// finished before the given time, and no child waits. rows and listed are recent views of both sides.
func (s *Store) Prune(ctx context.Context, rows []Shard, listed []Listed, before time.Time) error {
	needed := map[string]bool{}
	for _, l := range listed {
		needed[l.ID] = true
	}
	for _, shard := range rows {
		for _, parent := range shard.Parents {
			needed[parent] = needed[parent] || shard.State == Waiting
		}
	}
	spent := slices.DeleteFunc(slices.Clone(rows), func(shard Shard) bool {
		return shard.State != Finished || needed[shard.ID] || !shard.Updated.Before(before)
	})
	return s.changeUnchanged(ctx, "prune", spent, func(shard Shard) *spanner.Mutation {
		return spanner.Delete(shardsTable, spanner.Key{s.name, shard.ID})
	})
}
