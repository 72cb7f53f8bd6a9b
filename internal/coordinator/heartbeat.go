package coordinator

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/kinespan/kinespan/checkpoint"
)

// heart knows Spanner's time, and for how long this worker has been heard there.
type heart struct {
	mu     sync.Mutex
	last   time.Time         // of the last heartbeat, by Spanner's clock
	steady time.Time         // since when heartbeats have come without a gap, by Spanner's clock
	heard  time.Time         // of the last heartbeat, by this machine's clock
	took   [10]time.Duration // how long the latest heartbeats took
}

// maxGap is the longest time between two heartbeats that does not look like an outage or a pause.
const maxGap = checkpoint.WorkerTimeout * 5 / 8

func (h *heart) beatAt(now time.Time, took time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if now.Sub(h.last) > maxGap {
		h.steady = now
	}
	h.last, h.heard = now, time.Now()
	copy(h.took[1:], h.took[:])
	h.took[0] = took
}

func (h *heart) now() time.Time {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.last
}

// cutoff returns the time before which another worker's last heartbeat shows it dead: it has then been silent
// for the time-out while this one was heard. An outage silences all, and so counts against none. While Spanner
// is slow the time-out is longer, or takeovers would add to its load.
func (h *heart) cutoff() time.Time {
	h.mu.Lock()
	defer h.mu.Unlock()
	cutoff := h.last.Add(-checkpoint.WorkerTimeout - 4*slices.Max(h.took[:]))
	if !cutoff.After(h.steady) {
		return time.Time{}
	}
	return cutoff
}

func (h *heart) alive() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return time.Since(h.heard) < checkpoint.WorkerTimeout
}

func (c *Coordinator) beat(ctx context.Context) error {
	return c.opts.DB.Retry(ctx, func() error {
		began := time.Now()
		now, err := c.opts.Store.Heartbeat(ctx, c.self)
		if err == nil {
			c.heart.beatAt(now, time.Since(began))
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
