package coordinator

import (
	"context"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/kinespan/kinespan/checkpoint"
)

// seen is what stood when the shards were last read. While it still stands, there is nothing to do.
type seen struct {
	changed  time.Time
	members  members
	at       time.Time
	awaiting bool // a shard assigned to this worker still had another owner
}

// outdated reports whether to read the shards again. The more workers there are, the longer each puts off
// what does not concern it, so that their reads together do not grow with their number.
func (s seen) outdated(changed time.Time, now members) bool {
	age, workers := time.Since(s.at), time.Duration(len(now.all))
	switch {
	case !now.equal(s.members):
		return true
	case !changed.Equal(s.changed):
		return s.awaiting || age >= workers/10*interval
	}
	return age >= max(10, workers)*interval // for the metrics of others' progress
}

// members are the ids of the workers, in order.
type members struct {
	all     []string
	staying []string // those that take shards
}

func (m members) equal(other members) bool {
	return slices.Equal(m.all, other.all) && slices.Equal(m.staying, other.staying)
}

// round brings what this worker serves into line with the assignment.
func (c *Coordinator) round(ctx, stop context.Context) error {
	pulse, err := c.opts.Store.Pulse(ctx)
	if err != nil {
		return err
	}
	if c.opts.Records > 0 && pulse.Spent {
		c.opts.Stop(nil)
	}
	workers, err := c.members(ctx, stop)
	if err != nil {
		return err
	}
	if !c.seen.outdated(pulse.Changed, workers) {
		return nil
	}
	shards, err := c.opts.Store.Shards(ctx)
	if err != nil {
		return err
	}
	// Again, or a worker that has just joined and claimed would be taken for a dead owner.
	if workers, err = c.members(ctx, stop); err != nil {
		return err
	}
	c.seen = seen{changed: pulse.Changed, members: workers, at: time.Now()}
	return c.rebalance(ctx, stop, shards, workers)
}

// members removes the dead workers and returns the rest.
func (c *Coordinator) members(ctx, stop context.Context) (m members, err error) {
	cutoff := c.heart.cutoff() // before the read, or the time that it takes would count as silence
	workers, err := c.opts.Store.Workers(ctx)
	if err != nil {
		return m, err
	}
	workers = slices.DeleteFunc(workers, func(w checkpoint.Worker) bool { return w.ID == c.opts.ID })
	workers = append(workers, checkpoint.Worker{ID: c.opts.ID, Leaving: stop.Err() != nil})
	for _, w := range workers {
		if w.ID != c.opts.ID && w.Heartbeat.Before(cutoff) {
			if gone, err := c.evict(ctx, w); err != nil {
				return m, err
			} else if gone {
				continue
			}
		}
		if m.all = append(m.all, w.ID); !w.Leaving {
			m.staying = append(m.staying, w.ID)
		}
	}
	slices.Sort(m.all)
	slices.Sort(m.staying)
	return m, nil
}

// evict removes a silent worker, unless it has been heard from since it was read.
func (c *Coordinator) evict(ctx context.Context, silent checkpoint.Worker) (gone bool, err error) {
	revived := false
	err = c.opts.Store.Remove(ctx, silent.ID, func(now checkpoint.Worker) bool {
		revived = now.Heartbeat.After(silent.Heartbeat)
		return revived
	})
	if gone = err == nil && !revived; gone {
		c.opts.Logger.Warn("a worker has fallen silent; taking over its shards", zap.String("silent", silent.ID))
	}
	return gone, err
}

func (c *Coordinator) rebalance(ctx, stop context.Context, shards []checkpoint.Shard, workers members) error {
	ready := slices.DeleteFunc(slices.Clone(shards), func(s checkpoint.Shard) bool { return s.State != checkpoint.Ready })
	assigned := assign(ready, workers.staying)
	if err := c.dropLost(ready); err != nil {
		return err
	}

	var claim, release []checkpoint.Shard
	unowned := 0
	for _, shard := range ready {
		mine, owned := assigned[shard.ID] == c.opts.ID, shard.Owner == c.opts.ID
		_, ownerLives := slices.BinarySearch(workers.all, shard.Owner)
		switch t := c.tasks[shard.ID]; {
		case t != nil && !mine:
			t.stop()
		case t != nil:
		case mine && (owned || !ownerLives):
			claim = append(claim, shard)
			delete(c.held, shard.ID) // the claim may land without this process hearing of it
		case owned:
			release = append(release, shard)
		case mine:
			c.seen.awaiting = true
		case !ownerLives:
			unowned++
		}
	}
	c.view.Store(&View{Shards: shards, Workers: len(workers.all), Unowned: unowned})

	if err := c.opts.Store.Release(ctx, release); err != nil {
		return err
	}
	claimed, err := c.opts.Store.Claim(ctx, c.opts.ID, c.opts.Layout, claim)
	if err != nil {
		return err
	}
	for _, shard := range claimed {
		c.start(ctx, stop, shard)
	}
	if len(claimed) < len(claim) {
		c.seen = seen{}
		c.wakeUp()
	}
	if len(claimed)+len(release) > 0 {
		c.opts.Logger.Info("shards changed hands", zap.Int("claimed", len(claimed)), zap.Int("released", len(release)),
			zap.Int("owned", len(c.tasks)), zap.Int("workers", len(workers.all)))
	}
	return nil
}

// dropLost ends the tasks whose leases no longer hold. An idle one would not find out by itself for a while.
func (c *Coordinator) dropLost(ready []checkpoint.Shard) (err error) {
	held := make(map[string]int64, len(c.held))
	for _, shard := range ready {
		switch epoch, claimed := c.held[shard.ID]; {
		case epoch == shard.Epoch:
			held[shard.ID] = epoch
		case claimed && shard.Owner == c.opts.ID:
			err = errTwin
		}
	}
	c.held = held
	for id, t := range c.tasks {
		if held[id] != t.lease.Epoch {
			t.abort()
		}
	}
	return err
}
