// Package coordinator shares a pipeline's shards among its workers, through Spanner alone.
//
// There is no leader. Each worker sends heartbeats, works out the same assignment, claims what is its own
// and free, and hands back what is not. None of this bears on safety, which rests on the epoch that every
// commit checks, so a wrong guess that a worker is dead costs only a pause.
package coordinator

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/kinespan/kinespan/checkpoint"
	"github.com/kinespan/kinespan/internal/database"
)

// interval is the time between heartbeats, and the longest between rounds.
const interval = time.Second

// Options configures a Coordinator.
type Options struct {
	ID     string
	Layout checkpoint.Layout
	// Records, if not 0, bounds the run by a number of records that all its workers share.
	Records int64

	// Serve reads a claimed shard until it returns. When stop ends it is to commit what it has in hand, and
	// when ctx ends, to return at once. If it returns while the shard is still assigned to this worker, the
	// shard is claimed and served anew.
	Serve func(ctx, stop context.Context, shard checkpoint.Claimed) error
	// Stop is called to end the stop context of Run: with an error, or with nil when Records are committed.
	Stop func(error)

	DB     *database.DB
	Store  *checkpoint.Store
	Logger *zap.Logger
}

// Coordinator is one worker's membership.
type Coordinator struct {
	opts  Options
	self  checkpoint.Worker // belongs to the heartbeat
	heart heart
	wake  chan struct{}
	view  atomic.Pointer[View]

	// These belong to the goroutine of Run.
	tasks   map[string]*task
	held    map[string]int64 // the epochs of this process's claims
	running sync.WaitGroup
	seen    seen
}

// View is the pipeline as a worker last read it.
type View struct {
	Shards  []checkpoint.Shard
	Workers int
	// Unowned is the number of ready shards with no live owner.
	Unowned int
}

// task is a shard being served.
type task struct {
	lease       checkpoint.Lease
	stop, abort context.CancelFunc
	ended       atomic.Bool
}

var errTwin = errors.New("another process has taken over this WORKER_ID; give each worker an id of its own")

// New returns a coordinator that has not joined yet.
func New(opts Options) *Coordinator {
	c := &Coordinator{
		opts: opts, self: checkpoint.Worker{ID: opts.ID}, wake: make(chan struct{}, 1),
		tasks: map[string]*task{}, held: map[string]int64{},
	}
	c.view.Store(&View{})
	return c
}

// View returns what the worker last read: at once after any change of owners, and otherwise rarely.
func (c *Coordinator) View() *View { return c.view.Load() }

// Alive reports whether this worker's heartbeats are getting through.
func (c *Coordinator) Alive() bool { return c.heart.alive() }

// Run serves this worker's share of the shards until stop ends, then hands each back as soon as it is
// drained, and leaves. When ctx ends it gives up on that. Failures go to Options.Stop.
func (c *Coordinator) Run(ctx, stop context.Context) {
	if err := c.join(stop); err != nil {
		c.opts.Stop(fmt.Errorf("join the pipeline: %w", err))
		return
	}
	beating, stopBeating := context.WithCancel(ctx)
	var heartbeat sync.WaitGroup
	heartbeat.Go(func() {
		if err := c.keepBeating(beating, stop); err != nil {
			c.opts.Stop(fmt.Errorf("send a heartbeat: %w", err))
		}
	})

	err := c.rounds(ctx, stop)
	stopBeating()
	if err != nil {
		c.opts.Stop(fmt.Errorf("share out the shards: %w", err))
	}
	c.running.Wait()
	heartbeat.Wait()
	if errors.Is(err, errTwin) { // the row is the other's now
		return
	}
	if err := c.opts.Store.Remove(ctx, c.opts.ID, func(checkpoint.Worker) bool { return false }); err != nil {
		c.opts.Logger.Warn("could not leave the pipeline; other workers will take over after a few seconds", zap.Error(err))
	}
}

func (c *Coordinator) join(ctx context.Context) error {
	if err := c.beat(ctx); err != nil || c.opts.Records == 0 {
		return err
	}
	c.self.Counting = true
	return c.opts.Store.JoinCount(ctx, c.self, c.opts.Records, c.heart.now())
}

func (c *Coordinator) rounds(ctx, stop context.Context) error {
	for {
		c.reap()
		last := stop.Err() != nil && len(c.tasks) == 0
		if err := c.round(ctx, stop); err != nil || last {
			return err
		}
		select {
		case <-c.wake:
		case <-time.After(2 * interval): // should the heartbeat have failed for good
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (c *Coordinator) wakeUp() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

func (c *Coordinator) start(ctx, stop context.Context, shard checkpoint.Claimed) {
	t := &task{lease: shard.Lease}
	ctx, t.abort = context.WithCancel(ctx)
	stop, t.stop = context.WithCancel(stop)
	c.tasks[shard.ID], c.held[shard.ID] = t, shard.Epoch
	c.running.Go(func() {
		defer c.wakeUp()
		defer t.ended.Store(true)
		defer t.abort()
		defer t.stop()
		if err := c.opts.Serve(ctx, stop, shard); err != nil && ctx.Err() == nil {
			c.opts.Stop(err)
		}
	})
}

func (c *Coordinator) reap() {
	for id, t := range c.tasks {
		if t.ended.Load() {
			delete(c.tasks, id)
			c.seen = seen{}
		}
	}
}
