package pipeline

import (
	"context"
	"slices"
	"time"

	"github.com/googleapis/gax-go/v2"

	"github.com/kinespan/kinespan/checkpoint"
)

// awaitCaughtUp returns nil when every shard, whoever reads it, has committed all that arrived before this
// worker started.
func (w *worker) awaitCaughtUp(ctx context.Context) error {
	const leastPause = 20 * time.Millisecond
	for pause := leastPause; ; {
		if err := gax.Sleep(ctx, pause); err != nil {
			return err
		}
		if slices.ContainsFunc(w.serving(), func(s *shard) bool { return w.behind(s.committed(time.Now())) }) {
			pause = leastPause
			continue
		}
		w.flushMarks()
		rows, err := w.store.Shards(ctx)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(rows, func(row checkpoint.Shard) bool { return row.State == checkpoint.Ready && w.behind(row.Mark) }) {
			w.log.Info("caught up")
			return nil
		}
		pause = min(pause*3/2, 2*time.Second)
	}
}

// behind reports whether a shard may hold records from before the worker's start. Arrival times are neither
// monotonic nor by this machine's clock, so one that is never found empty must be well past the start.
func (w *worker) behind(m checkpoint.Mark) bool {
	return m.CaughtUp.Before(w.started) && m.CompleteThrough().Before(w.started)
}
