// Package budget bounds the bytes that a stage holds.
package budget

import (
	"context"
	"runtime"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

// Budget hands out bytes first come, first served. A request for more than all of it takes all of it,
// so that one oversized item goes through alone.
type Budget struct {
	size    int64
	bytes   *semaphore.Weighted
	used    atomic.Int64
	waiting atomic.Int32
}

// New returns a budget of size bytes.
func New(size int64) *Budget { return &Budget{size: size, bytes: semaphore.NewWeighted(size)} }

// Acquire waits for n bytes. The caller must hold none of this budget that only it could release.
func (b *Budget) Acquire(ctx context.Context, n int) error {
	if share := b.share(n); !b.bytes.TryAcquire(share) {
		b.waiting.Add(1)
		defer b.waiting.Add(-1)
		if err := b.bytes.Acquire(ctx, share); err != nil {
			return err
		}
	}
	b.used.Add(int64(n))
	return nil
}

// Release gives back what one call of Acquire took.
func (b *Budget) Release(n int) {
	b.used.Add(-int64(n))
	b.bytes.Release(b.share(n))
}

// Size returns the bytes that there are.
func (b *Budget) Size() int64 { return b.size }

// Used returns the bytes held now.
func (b *Budget) Used() int64 { return b.used.Load() }

// Exhausted reports whether someone is waiting.
func (b *Budget) Exhausted() bool { return b.waiting.Load() > 0 }

func (b *Budget) share(n int) int64 { return min(int64(n), b.size) }

// Turns is how many pages may be decoded, and mapped, at once. Each turn has scratch space outside any budget.
func Turns() int { return min(max(runtime.GOMAXPROCS(0), 2), 8) }
