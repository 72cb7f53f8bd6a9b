package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// State is what the gauges show. Since they are made anew at each scrape, a shard's series go with it.
type State struct {
	// Shards are those that this worker reads.
	Shards []Shard
	// Watermark is the whole stream's. Zero is unknown.
	Watermark time.Time
	// UpToDate is the lag up to which a shard is up to date.
	UpToDate         time.Duration
	Retention        time.Duration
	Workers, Unowned int
	// Buffered and BufferLimit are in bytes.
	Buffered, BufferLimit int64
}

// Shard is the state of one shard.
type Shard struct {
	ID        string
	Lag       time.Duration
	Watermark time.Time
}

var gauges []*prometheus.Desc

func gauge(name, help string, labels ...string) *prometheus.Desc {
	description := prometheus.NewDesc(prefix+name, help, labels, nil)
	gauges = append(gauges, description)
	return description
}

var (
	shardLag       = gauge("shard_lag_seconds", "Age of the oldest record that the shard may hold uncommitted; 0 when it is drained.", "shard")
	shardWatermark = gauge("shard_watermark_timestamp_seconds", "The shard's watermark. Absent while unknown.", "shard")
	shardUpToDate  = gauge("shard_up_to_date", "1 if the shard's lag is within KINESIS_UP_TO_DATE_THRESHOLD, else 0.", "shard")
	lag            = gauge("lag_seconds", "The greatest lag among this worker's shards.")
	watermark      = gauge("watermark_timestamp_seconds", "The least watermark among the stream's unfinished shards, whoever reads them. Absent while unknown.")
	retention      = gauge("stream_retention_seconds", "The stream's retention period.")
	owned          = gauge("shards_owned", "Shards that this worker reads.")
	unowned        = gauge("shards_unowned", "Shards that are ready to be read and have no live owner.")
	workers        = gauge("workers", "Workers that share the pipeline.")
	buffered       = gauge("buffer_bytes", "Bytes of records and rows held in memory.")
	bufferLimit    = gauge("buffer_limit_bytes", "PIPELINE_MAX_BUFFER_BYTES.")
)

func (s State) collect(series chan<- prometheus.Metric) {
	set := func(gauge *prometheus.Desc, value float64, labels ...string) {
		series <- prometheus.MustNewConstMetric(gauge, prometheus.GaugeValue, value, labels...)
	}
	setTime := func(gauge *prometheus.Desc, t time.Time, labels ...string) {
		if !t.IsZero() {
			set(gauge, float64(t.UnixMilli())/1000, labels...)
		}
	}
	var greatest time.Duration
	for _, shard := range s.Shards {
		upToDate := 0.0
		if shard.Lag <= s.UpToDate {
			upToDate = 1
		}
		set(shardLag, shard.Lag.Seconds(), shard.ID)
		set(shardUpToDate, upToDate, shard.ID)
		setTime(shardWatermark, shard.Watermark, shard.ID)
		greatest = max(greatest, shard.Lag)
	}
	set(lag, greatest.Seconds())
	setTime(watermark, s.Watermark)
	set(retention, s.Retention.Seconds())
	set(owned, float64(len(s.Shards)))
	set(unowned, float64(s.Unowned))
	set(workers, float64(s.Workers))
	set(buffered, float64(s.Buffered))
	set(bufferLimit, float64(s.BufferLimit))
}
