package writer

import (
	"time"

	"go.uber.org/zap"

	"github.com/kinespan/kinespan/internal/metrics"
)

func (w *Writer) countCommit(parts []*part, result string, took time.Duration) {
	m := w.opts.Metrics
	m.Commits.WithLabelValues(result).Inc()
	m.CommitDuration.Observe(took.Seconds())
	var sum load
	for _, p := range parts {
		sum = sum.plus(p.load())
	}
	if result == metrics.CommitOK && sum.rows > 0 {
		m.BatchRows.Observe(float64(sum.rows))
		m.BatchBytes.Observe(float64(sum.bytes))
		m.BatchCells.Observe(float64(sum.cells))
	}
}

// count accounts for the events of a committed part.
func (w *Writer) count(p *part) {
	m, now := w.opts.Metrics, time.Now().UnixMilli()
	applied := -p.superseded
	var latencies metrics.Tally
	for _, e := range p.entries[:p.admitted] {
		switch {
		case e.load.cells > 0 || e.HasRows(): // asked so, the event need not be fetched from memory
			applied++
			latencies.Observe(max(now-e.arrival, 0))
		case e.Err() != nil:
			m.DeadLettered.WithLabelValues(string(e.Err().Cause)).Inc()
			w.warn.Do(func() {
				w.opts.Logger.Warn("set an event aside; see `kinespan dead-letters list`",
					zap.String("shard", p.lease.ID), zap.ByteString("sequence", e.Sequence()), zap.String("cause", string(e.Err().Cause)))
			})
		case e.Skip != 0:
			m.Skipped.WithLabelValues(e.Skip.String()).Inc()
		}
	}
	m.Latency.Add(&latencies)
	m.Applied.Add(float64(applied))
	m.Skipped.WithLabelValues("superseded").Add(float64(p.superseded))
}
