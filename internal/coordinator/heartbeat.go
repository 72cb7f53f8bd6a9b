package coordinator

import (
	"context"
	"sync"
	"time"

	"github.com/kinespan/kinespan/checkpoint"
)

// heart knows Spanner's time, and for how long this worker has been heard there.
type heart struct {
	mu     sync.Mutex
	last   time.Time // of the last heartbeat, by Spanner's clock
	steady time.Time // since when heartbeats have come without a gap, by Spanner's clock
	heard  time.Time // of the last heartbeat, by this machine's clock
}

// maxGap is the longest time between two heartbeats that does not look like an outage or a pause.
const maxGap = checkpoint.WorkerTimeout * 5 / 8

func (h *heart) beatAt(now time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if now.Sub(h.last) > maxGap {
		h.steady = now
	}
	h.last, h.heard = now, time.Now()
}

func (h *heart) now() time.Time {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.last
}

// outlived reports whether another worker has been silent for the time-out while this one was heard. An
// outage silences all, and so counts against none.
func (h *heart) outlived(other checkpoint.Worker) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.last.Sub(other.Heartbeat) > checkpoint.WorkerTimeout && h.last.Sub(h.steady) > checkpoint.WorkerTimeout
}

func (h *heart) alive() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return time.Since(h.heard) < checkpoint.WorkerTimeout
}

func (c *Coordinator) beat(ctx context.Context) error {
	return c.opts.DB.Retry(ctx, func() error {
		now, err := c.opts.Store.Heartbeat(ctx, c.self)
		if err == nil {
			c.heart.beatAt(now)
		}
		return err
	})
}

// keepBeating sends heartbeats until ctx ends, and has a round follow each. When stop ends it tells the
// others at once.
func (c *Coordinator) keepBeating(ctx, stop context.Context) error {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for stopped := stop.Done(); ; c.wakeUp() {
		select {
		case <-ticker.C:
		case <-stopped:
			stopped, c.self.Leaving = nil, true
		case <-ctx.Done():
			return nil
		}
		if err := c.beat(ctx); err != nil && ctx.Err() == nil {
			return err
		}
	}
}
