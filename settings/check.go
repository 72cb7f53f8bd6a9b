package settings

import (
	"cmp"
	"math"
	"net"
	"regexp"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

var (
	streamPattern   = regexp.MustCompile(`^(arn:[\w-]+:kinesis:[\w-]+:\d{12}:stream/)?[\w.-]+$`)
	consumerPattern = regexp.MustCompile(`^([\w.-]+|arn:[\w-]+:kinesis:[\w-]+:\d{12}:stream/[\w.-]+/consumer/[\w.-]+:\d+)$`)
	rolePattern     = regexp.MustCompile(`^arn:[\w-]+:iam::\d{12}:role/\S+$`)
	databasePattern = regexp.MustCompile(`^projects/[^/\s]+/instances/[^/\s]+/databases/[^/\s]+$`)
)

func (s Settings) check(needs Need, wrong *Error) {
	if s.Kinesis.Stream == "" && (needs&NeedStream != 0 || needs&NeedName != 0 && s.Pipeline.Name == "") {
		wrong.add("KINESIS_STREAM", "required: the stream's name or ARN")
	}
	if s.Spanner.Database == "" && needs&NeedDatabase != 0 {
		wrong.add("SPANNER_DATABASE", "required: projects/P/instances/I/databases/D")
	}
	routed := s.Record.Mapping != "" || s.Record.MappingFile != "" || s.Record.Format.IsChangeFeed()
	if s.Spanner.Table == "" && needs&NeedTable != 0 && !routed {
		wrong.add("SPANNER_TABLE", "required, unless a mapping or a change format names the tables")
	}
	if s.Record.Mapping != "" && s.Record.MappingFile != "" {
		wrong.add("RECORD_MAPPING_FILE", "conflicts with RECORD_MAPPING; set one of them")
	}
	s.Kinesis.check(wrong)
	s.Spanner.check(wrong)
	within(wrong, "PIPELINE_MAX_BUFFER_BYTES", s.Pipeline.MaxBufferBytes, 1<<20, 1<<40)
	for variable, name := range map[string]string{"PIPELINE_NAME": s.Pipeline.Name, "WORKER_ID": s.Process.WorkerID} {
		if len(name) > 256 || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
			wrong.add(variable, "%q is not a line of at most 256 bytes", name)
		}
	}
	if _, _, err := net.SplitHostPort(s.Process.HTTPAddr); err != nil {
		wrong.add("HTTP_ADDR", "%q is not an address such as :9090 or 127.0.0.1:9090", s.Process.HTTPAddr)
	}
}

func (k Kinesis) check(wrong *Error) {
	matches(wrong, "KINESIS_STREAM", k.Stream, streamPattern, "a stream's name or ARN")
	matches(wrong, "KINESIS_CONSUMER", k.Consumer, consumerPattern, "a consumer's name or ARN")
	matches(wrong, "KINESIS_ROLE_ARN", k.RoleARN, rolePattern, "an ARN such as arn:aws:iam::111122223333:role/reader")
	within(wrong, "KINESIS_REQUEST_RECORDS_LIMIT", k.RequestRecordsLimit, 1, 10000)
	within(wrong, "KINESIS_MAX_CAPACITY_PER_SHARD", k.MaxCapacityPerShard, 1, math.MaxInt32)
	within(wrong, "KINESIS_MAX_NUM_RECORDS", k.MaxNumRecords, 0, math.MaxInt64)
	within(wrong, "KINESIS_MAX_READ_TIME", k.MaxReadTime, 0, year)
	within(wrong, "KINESIS_UP_TO_DATE_THRESHOLD", k.UpToDateThreshold, 0, year)
	within(wrong, "KINESIS_WATERMARK_IDLE_DURATION_THRESHOLD", k.WatermarkIdleDurationThreshold, 0, year)
	within(wrong, "KINESIS_RATE_LIMIT", k.RateLimit, 0, time.Hour)

	switch implied := k.impliedPosition(); {
	case implied == "" && k.InitialPosition == AtTimestamp:
		wrong.add("KINESIS_INITIAL_TIMESTAMP", "required by KINESIS_INITIAL_POSITION=AT_TIMESTAMP")
	case implied != "" && cmp.Or(k.InitialPosition, implied) != implied:
		wrong.add("KINESIS_INITIAL_TIMESTAMP", "conflicts with KINESIS_INITIAL_POSITION=%s; unset one of them", k.InitialPosition)
	case k.InitialTimestamp.After(time.Now()):
		wrong.add("KINESIS_INITIAL_TIMESTAMP", "%s is in the future", k.InitialTimestamp.Format(time.RFC3339))
	}
	switch implied := k.impliedRateLimitPolicy(); {
	case k.RateLimitFile != "" && k.RateLimit != 0:
		wrong.add("KINESIS_RATE_LIMIT_FILE", "conflicts with KINESIS_RATE_LIMIT; set one of them")
	case k.RateLimitFile == "" && k.RateLimitPolicy == Dynamic:
		wrong.add("KINESIS_RATE_LIMIT_FILE", "required by KINESIS_RATE_LIMIT_POLICY=dynamic")
	case implied != "" && cmp.Or(k.RateLimitPolicy, implied) != implied:
		wrong.add("KINESIS_RATE_LIMIT_POLICY", "is %s, but KINESIS_RATE_LIMIT or KINESIS_RATE_LIMIT_FILE selects %s", k.RateLimitPolicy, implied)
	}
}

func (s Spanner) check(wrong *Error) {
	matches(wrong, "SPANNER_DATABASE", s.Database, databasePattern, "projects/P/instances/I/databases/D")
	if _, ok := s.address(); !ok {
		wrong.add("SPANNER_ENDPOINT", "is not a host or host:port with TLS, such as spanner.googleapis.com:443; for an emulator, set SPANNER_EMULATOR_HOST")
	}
	// The upper bounds are Spanner's own limits on a commit.
	within(wrong, "SPANNER_MAX_BATCH_SIZE_BYTES", s.MaxBatchSizeBytes, 1, 100<<20)
	within(wrong, "SPANNER_MAX_NUMBER_MUTATIONS", s.MaxNumberMutations, 1, 80000)
	within(wrong, "SPANNER_MAX_NUMBER_ROWS", s.MaxNumberRows, 1, 80000)
	within(wrong, "SPANNER_GROUPING_FACTOR", s.GroupingFactor, 1, math.MaxInt32)
	within(wrong, "SPANNER_FLUSH_INTERVAL", s.FlushInterval, 0, time.Hour)
	within(wrong, "SPANNER_MAX_CONCURRENT_COMMITS", s.MaxConcurrentCommits, 0, 10000)
	within(wrong, "SPANNER_MISSING_PARENT_WAIT", s.MissingParentWait, 0, year)
	within(wrong, "SPANNER_COMMIT_DEADLINE", s.CommitDeadline, time.Millisecond, time.Hour)
	within(wrong, "SPANNER_MAX_CUMULATIVE_BACKOFF", s.MaxCumulativeBackoff, time.Millisecond, year)
	if s.MaxCommitDelay != nil {
		within(wrong, "SPANNER_MAX_COMMIT_DELAY", *s.MaxCommitDelay, 0, 500*time.Millisecond)
	}
}

const year = 365 * 24 * time.Hour

func within[T cmp.Ordered](wrong *Error, name string, value, least, most T) {
	if value < least {
		wrong.add(name, "%v is below the least allowed, %v", value, least)
	} else if value > most {
		wrong.add(name, "%v is above the most allowed, %v", value, most)
	}
}

func matches(wrong *Error, name, value string, pattern *regexp.Regexp, wanted string) {
	if value != "" && !pattern.MatchString(value) {
		wrong.add(name, "%q is not %s", value, wanted)
	}
}
