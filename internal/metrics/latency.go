package metrics

import (
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
)

var latencyMillis = [...]int64{10, 25, 50, 100, 150, 200, 300, 500, 1e3, 2500, 5e3, 1e4, 3e4, 6e4, 3e5, 18e5, 36e5, 216e5}

// Tally counts latencies in private, since a shared histogram would cost each event several atomic operations.
type Tally struct {
	counts    [len(latencyMillis) + 1]uint64
	sumMillis float64
}

// Observe counts one event.
func (t *Tally) Observe(millis int64) {
	bucket, _ := slices.BinarySearch(latencyMillis[:], millis)
	t.counts[bucket]++
	t.sumMillis += float64(millis)
}

// Latency is the histogram of the time from arrival to commit.
type Latency struct {
	mu    sync.Mutex
	total Tally
}

var latency = prometheus.NewDesc(prefix+"event_latency_seconds", "Time from an event's arrival in Kinesis to its commit.", nil, nil)

// Add takes in a tally.
func (l *Latency) Add(t *Tally) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, n := range t.counts {
		l.total.counts[i] += n
	}
	l.total.sumMillis += t.sumMillis
}

// Describe implements [prometheus.Collector].
func (l *Latency) Describe(descriptions chan<- *prometheus.Desc) { descriptions <- latency }

// Collect implements [prometheus.Collector].
func (l *Latency) Collect(series chan<- prometheus.Metric) {
	l.mu.Lock()
	total := l.total
	l.mu.Unlock()
	buckets, count := map[float64]uint64{}, uint64(0)
	for i, n := range total.counts {
		if count += n; i < len(latencyMillis) {
			buckets[float64(latencyMillis[i])/1000] = count
		}
	}
	series <- prometheus.MustNewConstHistogram(latency, count, total.sumMillis/1000, buckets)
}
