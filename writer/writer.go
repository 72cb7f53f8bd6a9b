// Package writer commits events to Spanner exactly once and in order.
//
// Each shard has a [Lane]: a queue (queue.go, share.go) and a goroutine that cuts it into groups and batches
// (lane.go, group.go, batch.go). A full batch commits at once, and partial ones share commits (shuttle.go). Every
// commit follows one protocol (commit.go). When Spanner refuses one, the lane finds the event at fault
// (refusal.go).
package writer

import (
	"context"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/kinespan/kinespan/checkpoint"
	"github.com/kinespan/kinespan/internal/budget"
	"github.com/kinespan/kinespan/internal/database"
	"github.com/kinespan/kinespan/internal/metrics"
	"github.com/kinespan/kinespan/settings"
)

// Options configures a Writer. All its fields are required.
type Options struct {
	// Settings must be resolved.
	Settings settings.Spanner
	// Capacity is the number of waiting events at which a lane takes no more.
	Capacity int
	// Counting makes each commit draw on the pipeline's count of records left.
	Counting bool
	// Retention returns the stream's retention period, which versions must outlive.
	Retention func() time.Duration

	DB      *database.DB
	Store   *checkpoint.Store
	Schemas *database.Schemas
	Budget  *budget.Budget
	Metrics *metrics.Metrics
	Logger  *zap.Logger
}

// Writer is what the lanes of one worker share.
type Writer struct {
	opts    Options
	limits  load
	slots   *semaphore.Weighted // one for each commit in flight
	shuttle *shuttle
	warn    rate.Sometimes
	// busyLanes is the number that are given large pages, and so compete for memory.
	busyLanes atomic.Int64
}

// New returns a writer, whose Run must be running for as long as any lane's is.
func New(opts Options) *Writer {
	if opts.Counting {
		opts.Settings.GroupingFactor = 1       // so that the records counted are each shard's first
		opts.Settings.MaxConcurrentCommits = 1 // since they would all conflict over the count
	}
	w := &Writer{
		opts:   opts,
		limits: limitsOf(opts.Settings),
		slots:  semaphore.NewWeighted(int64(opts.Settings.MaxConcurrentCommits)),
		warn:   rate.Sometimes{First: 10, Interval: 10 * time.Second},
	}
	w.shuttle = newShuttle(w)
	return w
}

// Run carries out the commits that lanes share, until ctx ends.
func (w *Writer) Run(ctx context.Context) { w.shuttle.run(ctx) }
