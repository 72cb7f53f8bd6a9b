package pipeline

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/kinespan/kinespan/checkpoint"
	"github.com/kinespan/kinespan/internal/budget"
	"github.com/kinespan/kinespan/internal/coordinator"
	"github.com/kinespan/kinespan/internal/metrics"
	"github.com/kinespan/kinespan/mapping"
	"github.com/kinespan/kinespan/reader"
	"github.com/kinespan/kinespan/settings"
	"github.com/kinespan/kinespan/watermark"
	"github.com/kinespan/kinespan/writer"
)

// worker is one run of a pipeline: what its shards share.
type worker struct {
	settings settings.Settings
	log      *zap.Logger
	metrics  *metrics.Metrics
	started  time.Time // by Kinesis's clock, if ours is ahead
	life     *life
	closers  []func()

	stream      *reader.Stream
	plans       *plans
	writer      *writer.Writer
	store       *checkpoint.Store
	coordinator *coordinator.Coordinator

	replyBudget, rowBudget *budget.Budget
	// mappers holds the idle ones. Their number bounds the rows that are mapped but not yet in the budget.
	mappers   chan *mapping.Mapper
	watermark watermark.Factory
	showData  bool // the watermark policy is the caller's, and may look at the events

	mu     sync.Mutex
	shards map[string]*shard // being served
}

func (w *worker) run(ctx context.Context) error {
	var helpers sync.WaitGroup
	helpers.Go(func() { w.life.enforce(ctx) })
	helpers.Go(func() { w.writer.Run(w.life.work) })
	helpers.Go(func() { w.life.end(w.watchStream(w.life.stop)) })
	if w.settings.Kinesis.StopWhenCaughtUp {
		helpers.Go(func() { w.life.end(w.awaitCaughtUp(w.life.stop)) })
	}
	if limit := w.settings.Kinesis.MaxReadTime; limit > 0 {
		defer time.AfterFunc(limit, func() { w.life.end(nil) }).Stop()
	}

	w.coordinator.Run(w.life.work, w.life.stop)
	w.life.endWork(nil)
	helpers.Wait()

	err := w.outcome()
	switch {
	case errors.Is(err, reader.ErrStreamRecreated):
		err = fmt.Errorf("%w; to read the new stream from its start, run `kinespan reset --to trim_horizon`", err)
	case errors.Is(context.Cause(w.life.work), errOutOfTime):
		w.log.Warn("stopped before all that was read was committed; the next run reads it again")
	case err == nil:
		w.log.Info("stopped")
	}
	return err
}

// outcome is what a worker that has stopped returns.
func (w *worker) outcome() error {
	done, err := w.life.outcome()
	if err == nil && !done && w.settings.Kinesis.Bounded() {
		return ErrInterrupted
	}
	return err
}

func (w *worker) serving() []*shard {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Values(w.shards))
}

// enlist adds a shard to those being served, until the result is called.
func (w *worker) enlist(s *shard) (remove func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.shards[s.ID] = s
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.shards, s.ID)
	}
}

// state gives the gauges: own shards as they are now, and the others' as last read.
func (w *worker) state() metrics.State {
	view, now := w.coordinator.View(), time.Now()
	state := metrics.State{
		UpToDate: w.settings.Kinesis.UpToDateThreshold, Retention: w.stream.Info().Retention,
		Workers: view.Workers, Unowned: view.Unowned,
		Buffered: w.replyBudget.Used() + w.rowBudget.Used(), BufferLimit: int64(w.settings.Pipeline.MaxBufferBytes),
	}
	own := map[string]checkpoint.Mark{}
	for _, s := range w.serving() {
		mark := s.committed(now)
		own[s.ID] = mark
		state.Shards = append(state.Shards, metrics.Shard{ID: s.ID, Lag: mark.Lag, Watermark: mark.Watermark})
	}
	rows := slices.Clone(view.Shards)
	for i := range rows {
		rows[i].Mark = rows[i].Then(own[rows[i].ID])
	}
	state.Watermark = checkpoint.Summarize(rows).Watermark
	return state
}
