package pipeline

import (
	"context"
	"slices"
	"time"

	"github.com/googleapis/gax-go/v2"

	"github.com/kinespan/kinespan/checkpoint"
	"github.com/kinespan/kinespan/reader"
)

const (
	// listInterval is how often the shards are listed. An idle shard's mark can move only as far as the last
	// listing that showed it open, so this is also how often idle shards are written.
	listInterval = 10 * time.Second
	// pollTime is long enough for each idle shard to have been polled.
	pollTime = 2 * time.Second
	// schemaInterval is how soon a change of schema is seen when no record or error points to it.
	schemaInterval = time.Minute
	// pruneDelay outlasts any worker's stale listing, which would bring a deleted row back.
	pruneDelay = 24 * time.Hour
)

// watchStream does the worker's periodic chores until ctx ends.
func (w *worker) watchStream(ctx context.Context) error {
	for {
		if err := gax.Sleep(ctx, pollTime); err != nil {
			return err
		}
		w.flushMarks()
		if err := gax.Sleep(ctx, listInterval-pollTime); err != nil {
			return err
		}
		listed, err := w.discover(ctx)
		if err != nil {
			return err
		}
		if err := w.store.Prune(ctx, w.coordinator.View().Shards, lineage(listed), time.Now().Add(-pruneDelay)); err != nil {
			return err
		}
		if _, err := w.plans.since(ctx, time.Now().Add(-schemaInterval)); err != nil {
			return err
		}
	}
}

func (w *worker) flushMarks() {
	for _, s := range w.serving() {
		s.lane.Flush()
	}
}

// discover lists the shards and gives rows to the new ones.
func (w *worker) discover(ctx context.Context) ([]reader.Shard, error) {
	listed, err := w.stream.Shards(ctx)
	if err != nil {
		return nil, err
	}
	known := map[string]bool{}
	for _, row := range w.coordinator.View().Shards {
		known[row.ID] = true
	}
	if slices.ContainsFunc(listed, func(s reader.Shard) bool { return !known[s.ID] }) {
		err = w.store.Add(ctx, w.stream.Info().Created, lineage(listed))
	}
	return listed, err
}

func lineage(shards []reader.Shard) []checkpoint.Listed {
	listed := make([]checkpoint.Listed, len(shards))
	for i, s := range shards {
		listed[i] = checkpoint.Listed{ID: s.ID, Parents: s.Parents}
	}
	return listed
}
