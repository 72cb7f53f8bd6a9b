package checkpoint

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"cloud.google.com/go/spanner"

	"github.com/kinespan/kinespan/internal/record"
)

// Layout is what gives a position inside a record, and an applied set, their meaning.
type Layout struct {
	Format string // numbers the events
	Keys   string // a fingerprint of what sorts them
}

// Claimed is a shard that a worker has just taken, and the pipeline as it stood then.
type Claimed struct {
	Shard
	Pipeline Pipeline
}

// Claim takes shards for a worker by raising their epochs, which fences whoever had them. It passes over
// those that have changed hands since they were seen.
func (s *Store) Claim(ctx context.Context, worker string, layout Layout, seen []Shard) ([]Claimed, error) {
	var claimed []Claimed
	if len(seen) == 0 {
		return nil, nil
	}
	err := s.change(ctx, "claim", func(ctx context.Context, t Txn) (mutations []*spanner.Mutation, err error) {
		claimed = nil
		rows, err := t.unchanged(ctx, seen)
		if err != nil {
			return nil, err
		}
		p, err := s.readPipeline(ctx, t)
		if err != nil {
			return nil, err
		}
		for _, shard := range rows {
			if err := shard.CheckLayout(layout); err != nil {
				return nil, err
			}
			shard.Owner, shard.Epoch, shard.Layout = worker, shard.Epoch+1, layout
			claimed, mutations = append(claimed, Claimed{shard, p}), append(mutations, s.put(shard))
		}
		return mutations, nil
	})
	return claimed, err
}

// CheckLayout returns an error if the shard's progress would mean something else under layout.
func (s Shard) CheckLayout(layout Layout) error {
	const wayOut = "run once more with the earlier settings and stop with SIGTERM, or choose a new start with `kinespan reset`"
	switch {
	case s.Partial() && s.Layout.Format != layout.Format:
		return fmt.Errorf("%s stopped part-way through its records under RECORD_FORMAT=%s, and %s would number them differently; %s",
			s.ID, s.Layout.Format, layout.Format, wayOut)
	case s.Scattered() && s.Layout.Keys != layout.Keys:
		return fmt.Errorf("%s stopped inside a group sorted by key, and the mapping now gives other tables or keys; %s", s.ID, wayOut)
	}
	return nil
}

// Release gives up those of the shards that have not changed hands since they were seen.
func (s *Store) Release(ctx context.Context, seen []Shard) error {
	return s.changeUnchanged(ctx, "release", seen, func(shard Shard) *spanner.Mutation {
		shard.Owner, shard.Epoch = "", shard.Epoch+1
		return s.put(shard)
	})
}

// Unanchor releases a shard whose position's record has expired, and forgets which events are applied
// inside and beyond that record, since they can no longer be told from the others.
func (s *Store) Unanchor(ctx context.Context, seen Shard) error {
	return s.changeUnchanged(ctx, "unanchor", []Shard{seen}, func(shard Shard) *spanner.Mutation {
		shard.Index, shard.applied, shard.Owner, shard.Epoch = 0, nil, "", shard.Epoch+1
		return s.put(shard)
	})
}

// Excuse lets the bad events of one record become dead letters, whatever the failure mode. A worker that
// is reading the shard is fenced, and so takes note.
func (s *Store) Excuse(ctx context.Context, id, sequence string) error {
	return s.change(ctx, "excuse", func(ctx context.Context, t Txn) ([]*spanner.Mutation, error) {
		rows, err := s.readShards(ctx, t, s.keys([]string{id}))
		if err != nil {
			return nil, err
		}
		if len(rows) == 0 {
			return nil, fmt.Errorf("the pipeline has no shard %q; `kinespan status` lists them", id)
		}
		shard := rows[0]
		if shard.Passed(sequence) {
			return nil, fmt.Errorf("%s is already past record %s", id, sequence)
		}
		shard.Excused = append(slices.DeleteFunc(shard.Excused, func(s string) bool { return s == sequence || shard.Passed(s) }), sequence)
		shard.Owner, shard.Epoch = "", shard.Epoch+1
		return []*spanner.Mutation{s.put(shard)}, nil
	})
}

// Passed reports whether the position is beyond the whole of a record.
func (s Shard) Passed(sequence string) bool {
	order := record.CompareSequences(sequence, s.Sequence)
	return s.State == Finished || order < 0 || order == 0 && s.Index == 0
}

func (s *Store) changeUnchanged(ctx context.Context, tag string, seen []Shard, mutate func(Shard) *spanner.Mutation) error {
	if len(seen) == 0 {
		return nil
	}
	return s.change(ctx, tag, func(ctx context.Context, t Txn) (mutations []*spanner.Mutation, err error) {
		rows, err := t.unchanged(ctx, seen)
		for _, shard := range rows {
			mutations = append(mutations, mutate(shard))
		}
		return mutations, err
	})
}

// unchanged reads shards again, and returns those that still have the epoch at which they were seen.
func (t Txn) unchanged(ctx context.Context, seen []Shard) ([]Shard, error) {
	was := byID(seen)
	rows, err := t.readShards(ctx, t, t.keys(slices.Collect(maps.Keys(was))))
	return slices.DeleteFunc(rows, func(now Shard) bool { return now.Epoch != was[now.ID].Epoch }), err
}
