package spannerproxy_test

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
)

// BenchmarkSixteenWriters has each writer read a row of its own and commit a change to it.
func BenchmarkSixteenWriters(b *testing.B) {
	const writers = 16
	for _, latency := range []time.Duration{0, 10 * time.Millisecond} {
		b.Run(fmt.Sprint("latency=", latency), func(b *testing.B) {
			db := newCounters(b, writers)
			db.Proxy.SetLatency(latency)
			var started atomic.Int64
			var group errgroup.Group
			b.ResetTimer()
			for id := range writers {
				group.Go(func() (err error) {
					for err == nil && started.Add(1) <= int64(b.N) {
						err = increment(b.Context(), db.Client, id)
					}
					return err
				})
			}
			require.NoError(b, group.Wait())
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "commits/s")
		})
	}
}
