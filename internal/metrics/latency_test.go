package metrics

import (
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
)

func TestLatencyCountsAsPrometheusDoes(t *testing.T) {
	var bounds []float64
	for _, millis := range latencyMillis {
		bounds = append(bounds, float64(millis)/1000)
	}
	ours, theirs := new(Latency), prometheus.NewHistogram(prometheus.HistogramOpts{Name: "theirs", Buckets: bounds})
	for _, batch := range [][]int64{{0, 10, 11}, {150, 150, 999, 1000}, {1e9}} {
		var tally Tally
		for _, millis := range batch {
			tally.Observe(millis)
			theirs.Observe(float64(millis) / 1000)
		}
		ours.Add(&tally)
	}
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(ours, theirs)
	families, err := registry.Gather()
	require.NoError(t, err)
	got, want := families[0].Metric[0].Histogram, families[1].Metric[0].Histogram
	require.Equal(t, want.GetSampleCount(), got.GetSampleCount())
	require.InDelta(t, want.GetSampleSum(), got.GetSampleSum(), 1e-6)
	for i, bucket := range want.Bucket {
		require.Equal(t, bucket.GetUpperBound(), got.Bucket[i].GetUpperBound())
		require.Equal(t, bucket.GetCumulativeCount(), got.Bucket[i].GetCumulativeCount())
	}
}
