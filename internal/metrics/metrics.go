// Package metrics defines every series that a pipeline exports.
package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
)

// Metrics is a [prometheus.Collector] of one pipeline's series. It is also the reader's observer.
type Metrics struct {
	Applied      prometheus.Counter
	Skipped      *prometheus.CounterVec
	DeadLettered *prometheus.CounterVec
	Commits      *prometheus.CounterVec
	Retries      *prometheus.CounterVec
	DataLoss     prometheus.Counter

	Latency Latency

	CommitDuration, BatchRows, BatchBytes, BatchCells prometheus.Histogram

	records, bytes, throttles, misrouted prometheus.Counter

	all   []prometheus.Collector
	state func() State
}

// The results of a commit.
const (
	CommitOK      = "ok"
	CommitRefused = "refused"
	CommitFailed  = "failed"
)

// New returns a pipeline's metrics. state is called at each scrape, and gives the gauges.
func New(state func() State) *Metrics {
	m := &Metrics{state: state}
	m.records = m.counter("records_read_total", "User records read from Kinesis, after de-aggregation. Records read again count again.")
	m.bytes = m.counter("bytes_read_total", "Bytes of data in the records read.")
	m.misrouted = m.counter("records_misrouted_total", "Members of aggregates whose key belongs to another shard. They are written all the same.")
	m.throttles = m.counter("kinesis_throttles_total", "Calls that Kinesis throttled.")
	m.DataLoss = m.counter("data_loss_total", "Times that a shard's records may have expired unread.")
	m.Applied = m.counter("events_applied_total", "Events whose rows were committed.")
	m.Skipped = m.counters("events_skipped_total", "Events left out on purpose, by cause.", "cause",
		"empty", "route", "control", "superseded")
	// Each series starts at 0, or increase() would miss the first dead letter of a cause.
	m.DeadLettered = m.counters("events_dead_lettered_total", "Events set aside as dead letters, by cause.", "cause",
		"undecodable", "unknown_field", "unknown_table", "bad_value", "missing_value", "no_route", "expression", "unsupported",
		"row_exists", "row_missing", "parent_missing", "constraint")
	m.Commits = m.counters("commits_total", "Attempts at a commit, by result: ok, refused (for its rows) or failed.", "result",
		CommitOK, CommitRefused, CommitFailed)
	m.Retries = m.counters("retries_total", "Calls repeated after a passing error, by service.", "service", "kinesis", "spanner")
	m.all = append(m.all, &m.Latency)
	m.CommitDuration = m.histogram("commit_duration_seconds", "Time that an attempt at a commit took.", prometheus.ExponentialBuckets(.002, 2, 14))
	m.BatchRows = m.histogram("batch_rows", "Your rows in a commit.", []float64{1, 10, 50, 100, 250, 499, 500, 2000, 10000})
	m.BatchBytes = m.histogram("batch_bytes", "Bytes of your rows in a commit.", prometheus.ExponentialBuckets(256, 4, 9))
	m.BatchCells = m.histogram("batch_cells", "Cells of your rows in a commit, as Spanner counts mutations.", []float64{10, 100, 500, 1000, 2500, 5000, 20000, 80000})
	return m
}

// Read counts what one reply from Kinesis held.
func (m *Metrics) Read(records, bytes int) {
	m.records.Add(float64(records))
	m.bytes.Add(float64(bytes))
}

// Throttled counts a call that Kinesis throttled.
func (m *Metrics) Throttled() { m.throttles.Inc() }

// Retried counts a call to Kinesis that is repeated.
func (m *Metrics) Retried() { m.Retries.WithLabelValues("kinesis").Inc() }

// Misrouted counts members of aggregates that belong to another shard.
func (m *Metrics) Misrouted(n int) { m.misrouted.Add(float64(n)) }

// Describe implements [prometheus.Collector].
func (m *Metrics) Describe(descriptions chan<- *prometheus.Desc) {
	for _, c := range m.all {
		c.Describe(descriptions)
	}
	for _, description := range gauges {
		descriptions <- description
	}
}

// Collect implements [prometheus.Collector].
func (m *Metrics) Collect(series chan<- prometheus.Metric) {
	for _, c := range m.all {
		c.Collect(series)
	}
	m.state().collect(series)
}

const prefix = "kinespan_"

func (m *Metrics) counter(name, help string) prometheus.Counter {
	c := prometheus.NewCounter(prometheus.CounterOpts{Name: prefix + name, Help: help})
	m.all = append(m.all, c)
	return c
}

func (m *Metrics) counters(name, help, label string, values ...string) *prometheus.CounterVec {
	c := prometheus.NewCounterVec(prometheus.CounterOpts{Name: prefix + name, Help: help}, []string{label})
	for _, value := range values {
		c.WithLabelValues(value)
	}
	m.all = append(m.all, c)
	return c
}

func (m *Metrics) histogram(name, help string, buckets []float64) prometheus.Histogram {
	h := prometheus.NewHistogram(prometheus.HistogramOpts{Name: prefix + name, Help: help, Buckets: buckets})
	m.all = append(m.all, h)
	return h
}
