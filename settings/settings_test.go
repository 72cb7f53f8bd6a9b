package settings_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kinespan/kinespan/settings"
)

const all = settings.NeedStream | settings.NeedDatabase | settings.NeedTable

func with(env ...string) []string {
	return append([]string{"KINESIS_STREAM=orders", "SPANNER_DATABASE=projects/p/instances/i/databases/d", "SPANNER_TABLE=Orders"}, env...)
}

func resolved(t *testing.T, env ...string) settings.Settings {
	t.Helper()
	s, err := settings.Parse(with(env...), all)
	require.NoError(t, err)
	s, err = s.Resolve(all)
	require.NoError(t, err)
	return s
}

func problems(t *testing.T, environ []string) []string {
	t.Helper()
	_, err := settings.Parse(environ, all)
	var wrong *settings.Error
	require.ErrorAs(t, err, &wrong)
	return wrong.Problems
}

func TestDefaults(t *testing.T) {
	s := resolved(t)
	assert.Equal(t, settings.Kinesis{
		Stream: "orders", InitialPosition: settings.TrimHorizon, RequestRecordsLimit: 10000, MaxCapacityPerShard: 10000,
		WatermarkPolicy: settings.ArrivalTime, WatermarkIdleDurationThreshold: 2 * time.Minute,
		RateLimitPolicy: settings.Adaptive, VerifyCertificate: true, OnDataLoss: settings.FailOnDataLoss,
	}, s.Kinesis)
	assert.Equal(t, settings.Spanner{
		Database: "projects/p/instances/i/databases/d", Table: "Orders", WriteMode: settings.InsertOrUpdate,
		MaxBatchSizeBytes: 1 << 20, MaxNumberMutations: 5000, MaxNumberRows: 500, GroupingFactor: 1000,
		FlushInterval: 50 * time.Millisecond, MaxConcurrentCommits: 16, MissingParentWait: 30 * time.Second,
		CommitDeadline: 15 * time.Second, MaxCumulativeBackoff: 15 * time.Minute, FailureMode: settings.FailFast,
	}, s.Spanner)
	assert.Equal(t, settings.Record{Format: settings.JSON, UnknownFields: settings.FailOnUnknownFields}, s.Record)
	assert.Equal(t, settings.Pipeline{Name: "orders", MaxBufferBytes: 64 << 20}, s.Pipeline)
	assert.Equal(t, s.Process, settings.Default().Process)
}

func TestSpellingsGiveTheSameSettings(t *testing.T) {
	for clean, spellings := range map[string][]string{
		"KINESIS_INITIAL_POSITION=TRIM_HORIZON":          {"trim_horizon", "Trim-Horizon", " TRIM_HORIZON\r\n", "", "  "},
		"KINESIS_WATERMARK_POLICY=PROCESSING_TIME":       {"processing_type", "ProcessingTime"},
		"KINESIS_STREAM=orders":                          {"orders\n", "\ufefforders"},
		"KINESIS_STOP_WHEN_CAUGHT_UP=true":               {"TRUE", "1", "yes", "On"},
		"SPANNER_MAX_BATCH_SIZE_BYTES=2097152":           {"2MiB", "2 mib"},
		"SPANNER_ENDPOINT=spanner.example:443":           {"spanner.example", "HTTPS://Spanner.example/", "https://spanner.example:443", "dns:///spanner.example"},
		"SPANNER_FLUSH_INTERVAL=1500ms":                  {"1.5s", "1500 MS"},
		"KINESIS_INITIAL_TIMESTAMP=2024-05-01T10:00:00Z": {"1714557600000", "2024-05-01 12:00:00+02:00", "2024-05-01t10:00:00z", "2024-05-01 12:00:00 +0200", "2024-05-01 10:00:00 UTC", "2024-05-01T10:00Z"},
	} {
		name, _, _ := strings.Cut(clean, "=")
		for _, spelling := range spellings {
			assert.Equal(t, resolved(t, clean), resolved(t, name+"="+spelling), "%s=%q", name, spelling)
		}
	}
}

func TestOneSettingSelectsAnother(t *testing.T) {
	assert.Equal(t, settings.AtTimestamp, resolved(t, "KINESIS_INITIAL_TIMESTAMP=1714557600000").Kinesis.InitialPosition)
	assert.Equal(t, settings.Fixed, resolved(t, "KINESIS_RATE_LIMIT=2s").Kinesis.RateLimitPolicy)
	assert.Equal(t, time.Second, resolved(t, "KINESIS_RATE_LIMIT_POLICY=fixed").Kinesis.RateLimit)
	assert.Equal(t, settings.Dynamic, resolved(t, "KINESIS_RATE_LIMIT_FILE=/delay").Kinesis.RateLimitPolicy)
	assert.Equal(t, 1, resolved(t, "SPANNER_EMULATOR_HOST=localhost:9010").Spanner.MaxConcurrentCommits)
	assert.Equal(t, "clicks", resolved(t, "KINESIS_STREAM=arn:aws:kinesis:eu-west-1:111122223333:stream/clicks").Pipeline.Name)
}

func TestAllProblemsAreReportedAtOnceByName(t *testing.T) {
	assert.Equal(t, []string{
		`KINESIS_STREAM: required: the stream's name or ARN`,
		`SPANNER_DATABASE: "orders" is not projects/P/instances/I/databases/D`,
		`SPANNER_FAILURE_MOD: no such setting; did you mean SPANNER_FAILURE_MODE?`,
		`SPANNER_FLUSH_INTERVAL: "50" is not a duration with its unit, such as 500ms or 2m`,
		`SPANNER_TABLE: required, unless a mapping or a change format names the tables`,
		`SPANNER_WRITE_MODE: "upsert" is not one of insert_or_update, insert, update, replace, delete`,
	}, problems(t, []string{"SPANNER_DATABASE=orders", "SPANNER_FLUSH_INTERVAL=50", "SPANNER_WRITE_MODE=upsert", "SPANNER_FAILURE_MOD=x"}))
}

func TestWrongValuesNameTheCause(t *testing.T) {
	for env, want := range map[string]string{
		"KINESIS_INITIAL_TIMESTAMP=1714557600":                                    "if it is in seconds",
		"KINESIS_INITIAL_TIMESTAMP=2024-05-01T10:00:00":                           "with its zone",
		"KINESIS_INITIAL_TIMESTAMP=2999-01-01T00:00:00Z":                          "in the future",
		"KINESIS_INITIAL_TIMESTAMP=1714557600000 KINESIS_INITIAL_POSITION=latest": "conflicts with",
		"KINESIS_INITIAL_POSITION=at_timestamp":                                   "KINESIS_INITIAL_TIMESTAMP: required",
		"KINESIS_RATE_LIMIT=1s KINESIS_RATE_LIMIT_POLICY=none":                    "selects fixed",
		"KINESIS_RATE_LIMIT_POLICY=dynamic":                                       "KINESIS_RATE_LIMIT_FILE: required",
		"KINESIS_REQUEST_RECORDS_LIMIT=10001":                                     "above the most allowed, 10000",
		"KINESIS_MAX_NUM_RECORDS=0":                                               "above 0",
		"SPANNER_MAX_COMMIT_DELAY=1s":                                             "above the most allowed, 500ms",
		"PIPELINE_MAX_BUFFER_BYTES=1,5GiB":                                        "not a size",
		"RECORD_MAPPING=x RECORD_MAPPING_FILE=y":                                  "conflicts with",
		"SPANNER_ENDPOINT=http://localhost:9010":                                  "set SPANNER_EMULATOR_HOST",
		"SPANNER_ENDPOINT=spanner.example/v1":                                     "not a host",
		"HTTP_ADDR=9090":                                                          "such as :9090",
		"spanner_write_mode=insert":                                               "did you mean SPANNER_WRITE_MODE",
	} {
		found := problems(t, with(strings.Fields(env)...))
		require.Len(t, found, 1, env)
		assert.Contains(t, found[0], want)
	}
}

func TestVariablesOfOthersAreNoErrors(t *testing.T) {
	environ := with("SPANNER_EMULATOR_PORT=tcp://10.0.0.1:9010", "KINESIS_SERVICE_HOST=10.0.0.2",
		"SPANNER_DISABLE_BUILTIN_METRICS=true", "HTTP_PROXY=x", "LOGLEVEL=debug", "KINESIS_STREAM_NAME=orders")
	_, err := settings.Parse(environ, all)
	require.NoError(t, err)
	assert.Equal(t, []string{
		"KINESIS_STREAM_NAME is no setting; did you mean KINESIS_STREAM?",
		"LOGLEVEL is no setting; did you mean LOG_LEVEL?",
	}, settings.Unknown(environ))
}

func TestMappingFileIsRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "routes.yaml")
	s, err := settings.Parse(with("SPANNER_TABLE=", "RECORD_MAPPING_FILE="+path), all)
	require.NoError(t, err)
	_, err = s.Resolve(all)
	require.ErrorContains(t, err, "RECORD_MAPPING_FILE: open")

	require.NoError(t, os.WriteFile(path, []byte("- table: Orders\n"), 0o600))
	s, err = s.Resolve(all)
	require.NoError(t, err)
	assert.Equal(t, "- table: Orders\n", s.Record.Mapping)
}
