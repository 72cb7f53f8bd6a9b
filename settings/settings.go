// Package settings holds every setting of a pipeline, with its environment variable and its default.
//
// Start from [FromEnv] or [Default], never from the zero value.
package settings

import "time"

// Settings configures one pipeline and the process that runs it.
type Settings struct {
	Kinesis  Kinesis  `envPrefix:"KINESIS_"`
	Spanner  Spanner  `envPrefix:"SPANNER_"`
	Record   Record   `envPrefix:"RECORD_"`
	Pipeline Pipeline `envPrefix:"PIPELINE_"`
	Process  Process
}

// Kinesis says what to read and how.
type Kinesis struct {
	// The stream's name or ARN. An ARN's region is used in place of `AWS_REGION`. Required.
	Stream string `env:"STREAM"`
	// Where the first start begins: `TRIM_HORIZON` (if unset), `LATEST` or `AT_TIMESTAMP`. Later starts resume.
	InitialPosition Position `env:"INITIAL_POSITION"`
	// A past time, as RFC 3339 or epoch milliseconds. Setting it selects `AT_TIMESTAMP`.
	InitialTimestamp Time `env:"INITIAL_TIMESTAMP"`
	// The most records asked for in one GetRecords call, 1 to 10000. Shards that compete for memory ask for fewer.
	RequestRecordsLimit int `env:"REQUEST_RECORDS_LIMIT" envDefault:"10000"`
	// A shard is not polled while this many of its records wait.
	MaxCapacityPerShard int `env:"MAX_CAPACITY_PER_SHARD" envDefault:"10000"`
	// Bounded run: commit exactly this many records, over all workers, and exit 0.
	MaxNumRecords int64 `env:"MAX_NUM_RECORDS"`
	// Bounded run: read for this long, commit what was read and exit 0.
	MaxReadTime time.Duration `env:"MAX_READ_TIME"`
	// Bounded run: exit 0 when all that arrived before the start is committed.
	StopWhenCaughtUp bool `env:"STOP_WHEN_CAUGHT_UP" envDefault:"false"`
	// The lag up to which a shard counts as up to date in metrics and status.
	UpToDateThreshold time.Duration `env:"UP_TO_DATE_THRESHOLD" envDefault:"0s"`
	// `ARRIVAL_TIME`, or `PROCESSING_TIME` (also `PROCESSING_TYPE`), which proves nothing about completeness.
	WatermarkPolicy WatermarkPolicy `env:"WATERMARK_POLICY" envDefault:"ARRIVAL_TIME"`
	// How far the watermark of a caught-up, idle shard trails the clock.
	WatermarkIdleDurationThreshold time.Duration `env:"WATERMARK_IDLE_DURATION_THRESHOLD" envDefault:"2m"`
	// When a shard is polled again: `adaptive` (if unset), `fixed`, `dynamic` or `none`.
	RateLimitPolicy RateLimitPolicy `env:"RATE_LIMIT_POLICY"`
	// The delay between polls of a shard, `1s` if unset. Setting it selects `fixed`.
	RateLimit time.Duration `env:"RATE_LIMIT"`
	// A file that holds the delay and is read again as it changes. Setting it selects `dynamic`.
	RateLimitFile string `env:"RATE_LIMIT_FILE"`
	// The name (registered if missing) or ARN of a consumer. Setting it selects enhanced fan-out.
	Consumer string `env:"CONSUMER"`
	// A role to assume, for a stream in another account.
	RoleARN string `env:"ROLE_ARN"`
	// Whether Kinesis's TLS certificate is verified.
	VerifyCertificate bool `env:"VERIFY_CERTIFICATE" envDefault:"true"`
	// What to do when records may have expired unread: `fail`, or report it and `continue`.
	OnDataLoss DataLossPolicy `env:"ON_DATA_LOSS" envDefault:"fail"`
}

// Spanner says where to write and how.
type Spanner struct {
	// `projects/P/instances/I/databases/D`. Required.
	Database string `env:"DATABASE"`
	// The table to write. Required unless a mapping or a change format names the tables.
	Table string `env:"TABLE"`
	// `insert_or_update`, `insert`, `update`, `replace` or `delete`.
	WriteMode WriteMode `env:"WRITE_MODE" envDefault:"insert_or_update"`
	// The most bytes of your rows in one commit.
	MaxBatchSizeBytes Bytes `env:"MAX_BATCH_SIZE_BYTES" envDefault:"1048576"`
	// The most cells of your rows in one commit, index entries included.
	MaxNumberMutations int `env:"MAX_NUMBER_MUTATIONS" envDefault:"5000"`
	// The most of your rows in one commit.
	MaxNumberRows int `env:"MAX_NUMBER_ROWS" envDefault:"500"`
	// Under backlog, up to this many batches of a shard are sorted by key together. 1 keeps stream order.
	GroupingFactor int `env:"GROUPING_FACTOR" envDefault:"1000"`
	// The longest wait of a partial batch.
	FlushInterval time.Duration `env:"FLUSH_INTERVAL" envDefault:"50ms"`
	// Commits in flight at once. If unset, 16, or 1 on an emulator, where at 1 no two transactions overlap.
	MaxConcurrentCommits int `env:"MAX_CONCURRENT_COMMITS"`
	// How long after its arrival a child row may wait for its parent.
	MissingParentWait time.Duration `env:"MISSING_PARENT_WAIT" envDefault:"30s"`
	// The deadline of one attempt at a commit.
	CommitDeadline time.Duration `env:"COMMIT_DEADLINE" envDefault:"15s"`
	// How long Spanner may keep failing before the daemon exits, with nothing skipped.
	MaxCumulativeBackoff time.Duration `env:"MAX_CUMULATIVE_BACKOFF" envDefault:"15m"`
	// What a bad event does: `FAIL_FAST` stops the daemon, `REPORT_FAILURES` makes it a dead letter.
	FailureMode FailureMode `env:"FAILURE_MODE" envDefault:"FAIL_FAST"`
	// Whether commits run at high priority in place of medium.
	HighPriority bool `env:"HIGH_PRIORITY" envDefault:"false"`
	// How long Spanner may delay a commit to raise throughput, up to `500ms`.
	MaxCommitDelay *time.Duration `env:"MAX_COMMIT_DELAY"`
	// Spanner's `host:port`, for a regional or private endpoint.
	Endpoint string `env:"ENDPOINT"`
	// The database role, for fine-grained access control.
	DatabaseRole string `env:"DATABASE_ROLE"`
	// The `host:port` of Google's emulator, used in place of Spanner.
	EmulatorHost string `env:"EMULATOR_HOST"`
}

// Record says how a record becomes rows.
type Record struct {
	// `json`, `raw`, `cloudwatch`, `dynamodb`, `dms` or `debezium`.
	Format Format `env:"FORMAT" envDefault:"json"`
	// What a field with no column does: `fail` the event, or `ignore`.
	UnknownFields UnknownFields `env:"UNKNOWN_FIELDS" envDefault:"fail"`
	// A JSON column that takes the fields with no column.
	ExtraColumn string `env:"EXTRA_COLUMN"`
	// `s`, `ms`, `us` or `ns`. Needed, or a route's `unit`, before a number may fill a TIMESTAMP.
	EpochUnit EpochUnit `env:"EPOCH_UNIT"`
	// Routes in YAML. Without a mapping, fields fill columns by name.
	Mapping string `env:"MAPPING"`
	// A file that holds the routes.
	MappingFile string `env:"MAPPING_FILE"`
}

// Pipeline names the shared state and bounds the memory.
type Pipeline struct {
	// Workers with one name share shards and state. If unset, the stream's name.
	Name string `env:"NAME"`
	// The memory budget for records and rows.
	MaxBufferBytes Bytes `env:"MAX_BUFFER_BYTES" envDefault:"64MiB"`
}

// Process configures one worker.
type Process struct {
	// A restart under the same id takes its shards back at once. If unset, the host name and listen port.
	WorkerID string `env:"WORKER_ID"`
	// Where `/metrics`, `/healthz`, `/readyz` and the status page are served.
	HTTPAddr string `env:"HTTP_ADDR" envDefault:":9090"`
	// Whether `/debug/pprof/` is served too.
	HTTPPprof bool `env:"HTTP_PPROF" envDefault:"false"`
	// `debug`, `info`, `warn` or `error`.
	LogLevel LogLevel `env:"LOG_LEVEL" envDefault:"info"`
	// `json` or `console`. If unset, `console` on a terminal and `json` elsewhere.
	LogFormat LogFormat `env:"LOG_FORMAT"`
}
