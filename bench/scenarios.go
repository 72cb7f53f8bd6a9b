package main

import (
	"cmp"
	"time"

	"github.com/kinespan/kinespan/bench/workload"
)

// scenario is one piece of work. Fields that are left out have the headline's values.
type scenario struct {
	name, about string
	play        func(*run) error // drain, if nil
	peers       []string

	shape  workload.Shape
	events int // in the backlog
	// A live feed has a rate in events a second, and lasts for a time.
	rate  int
	lasts time.Duration

	shards  int
	oneBusy bool          // the feed goes to the first shard alone
	quotas  bool          // Kinesis keeps its read quotas
	tls     bool          // to Kinesis
	latency time.Duration // on each call to Spanner
	// emulator has the rows go all the way into Google's emulator.
	emulator bool
	// faulty lets peers lose, repeat and reorder rows, and has them look for dead workers often.
	faulty bool
	env    []string // kinespan's
}

// section is scenarios that share a table.
type section struct {
	name      string
	columns   []column
	scenarios []scenario
}

const (
	kib = 1 << 10
	mib = 1 << 20

	roundTrip = 10 * time.Millisecond
	backlog   = 600_000
	// wholeBatches gives each of 16 shards a multiple of 95 and of 500 rows, which suits Bento best.
	wholeBatches = 16 * 9500
)

var (
	allPeers  = []string{plain, bento, bentoJSON, beam}
	plainOnly = []string{plain}
)

const pathMapping = `RECORD_MAPPING=
- table: events
  columns: {id: data.id, seq: data.seq, amount: data.amount, account: data.account, paid: data.paid,
    created: data.created, country: data.country, status: data.status, email: data.email, note: data.note}`

// The expressions leave the values as they are, so that the same check holds.
const celMapping = `RECORD_MAPPING=
- table: events
  when: data.amount >= 0.0 && data.status != "cancelled"
  columns: {id: data.id, seq: data.seq, amount: data.amount, account: data.account * 1, paid: data.paid,
    created: data.created, country: 'data.paid ? data.country : data.country', status: data.status, email: data.email, note: data.note}`

var sections = []section{
	{"peers", []column{contenderColumn, perCPUColumn, warmColumn, ratioColumn, perSecondColumn, rssColumn, firstRowColumn}, []scenario{
		{name: "headline", about: "300 bytes, 10 columns, 16 shards", events: 16 * wholeBatches, peers: allPeers},
		{name: "10ms", about: "The same, 10 ms a call", events: 4 * wholeBatches, latency: roundTrip, peers: allPeers},
		{name: "wide", about: "50 columns, 1,200 bytes", shape: workload.Shape{Columns: 50, Size: 1200}, events: 400_000, peers: plainOnly},
		{name: "kpl", about: "KPL aggregates of 100", shape: workload.Shape{Format: workload.KPL}, events: 1_600_000, peers: plainOnly},
		{name: "emulator", about: "All the way into the emulator", events: 8000, shards: 4, emulator: true, peers: allPeers},
	}},
	{"shapes", []column{perCPUColumn, perByteColumn, perSecondColumn, rssColumn}, []scenario{
		{name: "json", about: "300 bytes, 10 columns, by name", events: backlog},
		{name: "tiny", about: "100 bytes, 5 columns", shape: workload.Shape{Columns: 5, Size: 100}, events: 1_000_000},
		{name: "huge", about: "1 MiB records", shape: workload.Shape{Size: mib - kib}, events: 480},
		{name: "sparse", about: "A random fifth of 50 columns", shape: workload.Shape{Columns: 50, Sparse: true}, events: 300_000},
		{name: "hot", about: "160 keys", shape: workload.Shape{Keys: 160}, events: backlog},
		{name: "indexed", about: "Three secondary indexes", shape: workload.Shape{Indexes: 3}, events: backlog},
		{name: "small-batches", about: "20 rows a commit", events: 200_000, env: []string{"SPANNER_MAX_NUMBER_ROWS=20"}},
		{name: "tls", about: "TLS to Kinesis", events: backlog, tls: true},
		{name: "fan-out", about: "Enhanced fan-out, over TLS", events: backlog, tls: true, env: []string{"KINESIS_CONSUMER=bench"}},
		{name: "paths", about: "A mapping of plain paths", events: backlog, env: []string{pathMapping}},
		{name: "cel", about: "A mapping with three CEL expressions", events: backlog, env: []string{celMapping}},
		{name: "versions", about: "A version on each row", events: 300_000, env: []string{"RECORD_MAPPING=[{table: events, version: data.seq}]"}},
		{name: "bad", about: "1% dead letters", shape: workload.Shape{BadEvery: 101}, events: backlog, env: []string{"SPANNER_FAILURE_MODE=REPORT_FAILURES"}},
		{name: "raw", about: "Format `raw`, 2 columns", shape: workload.Shape{Format: workload.Raw}, events: backlog, env: []string{
			"RECORD_FORMAT=raw", "RECORD_MAPPING=[{table: events, columns: {seq: meta.partition_key, note: meta.payload}}]",
		}},
		{name: "cloudwatch", about: "Format `cloudwatch`, 2 columns", shape: workload.Shape{Format: workload.CloudWatch}, events: backlog, env: []string{
			"RECORD_FORMAT=cloudwatch", "RECORD_MAPPING=[{table: events, columns: {seq: data.timestamp, note: data.message}}]",
		}},
		{name: "dynamodb", about: "Format `dynamodb`, with versions", shape: workload.Shape{Format: workload.DynamoDB}, events: 400_000, env: []string{"RECORD_FORMAT=dynamodb"}},
		{name: "dms", about: "Format `dms`", shape: workload.Shape{Format: workload.DMS}, events: 400_000, env: []string{"RECORD_FORMAT=dms"}},
		{name: "debezium", about: "Format `debezium`, with versions", shape: workload.Shape{Format: workload.Debezium}, events: 400_000, env: []string{"RECORD_FORMAT=debezium"}},
	}},
	{"latency", []column{contenderColumn, medianColumn, p99Column, throttledColumn, coreColumn}, []scenario{
		{name: "polling", about: "Polling, 4 shards", play: live, rate: 1000, lasts: 10 * time.Second, shards: 4, quotas: true, peers: allPeers},
		{name: "push", about: "Fan-out, 4 shards", play: live, rate: 1000, lasts: 10 * time.Second, shards: 4, quotas: true, tls: true, env: []string{"KINESIS_CONSUMER=bench"}},
		{name: "alone", about: "Polling, 1 shard", play: live, rate: 1000, lasts: 10 * time.Second, shards: 1, quotas: true},
		{name: "among-idle", about: "The same beside 500 idle shards", play: live, rate: 1000, lasts: 10 * time.Second, shards: 501, oneBusy: true, quotas: true},
		{name: "idle", about: "No records, 100 shards", play: live, lasts: 15 * time.Second, shards: 100, quotas: true},
	}},
	{"shards", []column{perSecondColumn, mibPerSecondColumn, coreColumn, machineColumn, throttledColumn}, []scenario{
		{name: "full-shard", about: "1 shard, within its read quota", events: 140_000, shards: 1, quotas: true, latency: roundTrip},
		{name: "1-shard", about: "1 shard", events: 60_000, shards: 1, latency: roundTrip},
		{name: "2-shards", about: "2 shards", events: 120_000, shards: 2, latency: roundTrip},
		{name: "4-shards", about: "4 shards", events: 240_000, shards: 4, latency: roundTrip},
		{name: "8-shards", about: "8 shards", events: 480_000, shards: 8, latency: roundTrip},
		{name: "16-shards", about: "16 shards", events: 960_000, latency: roundTrip},
		{name: "64-shards", about: "64 shards", events: 960_000, shards: 64, latency: roundTrip},
		{name: "64-commits", about: "64 shards, 64 commits at once, 256 MiB of buffers", events: 1_920_000, shards: 64, latency: roundTrip, env: []string{
			"SPANNER_MAX_CONCURRENT_COMMITS=64", "PIPELINE_MAX_BUFFER_BYTES=256MiB",
		}},
	}},
	{"growth", []column{perByteColumn, rssColumn, outageRSSColumn}, []scenario{
		{name: "base", about: "300,000 records of 300 bytes, 16 shards", events: 300_000},
		{name: "10x-backlog", about: "Ten times the backlog", events: 3_000_000},
		{name: "10x-shards", about: "Ten times the backlog and the shards", events: 3_000_000, shards: 160},
		{name: "10x-size", about: "Ten times the record size", shape: workload.Shape{Size: 3000}, events: 300_000},
		{name: "outage", about: "Spanner down under 1 GiB", play: outage, events: 3_600_000, lasts: 8 * time.Second},
		{name: "outage-500", about: "Spanner down, 500 shards of 10 MiB pages", play: outage, shape: workload.Shape{Size: 100 * kib}, events: 52_000, shards: 500, lasts: 10 * time.Second},
	}},
	{"grouping", []column{rangesColumn, rowsPerCommitColumn, perCPUColumn}, []scenario{
		{name: "ungrouped", about: "`SPANNER_GROUPING_FACTOR=1`", events: backlog, shards: 4, env: []string{"SPANNER_GROUPING_FACTOR=1"}},
		{name: "grouped", about: "The default", events: backlog, shards: 4},
	}},
	{"faults", []column{contenderColumn, lostColumn, repeatedColumn, reorderedColumn, slowestColumn}, []scenario{
		fault("crash", "Killed and restarted three times", crash, 18*time.Second, bentoJSON, beam),
		fault("reshard", "A merge and a split under a burst", reshard, 10*time.Second, bentoJSON, beam),
		fault("pause", "One of two workers paused for 12 s", pause, 24*time.Second, bentoJSON),
	}},
}

func fault(name, about string, play func(*run) error, lasts time.Duration, peers ...string) scenario {
	return scenario{
		name: name, about: about, play: play, peers: peers, faulty: true,
		shape: workload.Shape{Keys: 1000}, rate: 2000, lasts: lasts, shards: 4, latency: roundTrip,
	}
}

// scaled returns the scenario with its defaults filled in and its size multiplied.
func (s scenario) scaled(factor float64) scenario {
	s.shards = cmp.Or(s.shards, 16)
	if s.play == nil {
		s.play = drain
		if !s.quotas && s.shards <= 64 {
			// By default kinespan keeps to a shard's 2 MiB/s. Where the server lifts that for the peers, so does
			// this, except on so many shards that the CPU is the limit anyway.
			s.env = append([]string{"KINESIS_RATE_LIMIT=50ms"}, s.env...)
		}
	}
	s.lasts = time.Duration(factor * float64(s.lasts))
	s.events = int(factor*float64(s.events)) + int(s.lasts.Seconds()*float64(s.rate))
	whole := s.shards * s.shape.PerRecord() // so that all shards get the same
	if s.rate == 0 {
		s.events = (s.events + whole - 1) / whole * whole
	}
	return s
}
