package checkpoint

import (
	"fmt"
	"strings"

	"github.com/kinespan/kinespan/internal/schema"
)

// formatVersion is that of the tables below. docs/state.md describes them.
const formatVersion = 1

const (
	pipelinesTable   = "kinespan_pipelines"
	shardsTable      = "kinespan_shards"
	workersTable     = "kinespan_workers"
	deadLettersTable = "kinespan_dead_letters"
	versionsTable    = "kinespan_versions"
)

type tableDefinition struct {
	name, key string
	columns   []string // in GoogleSQL
	expiry    string   // the column after whose time Spanner deletes a row
}

const commitTime = "TIMESTAMP NOT NULL OPTIONS (allow_commit_timestamp = true)"

var tables = []tableDefinition{
	{name: pipelinesTable, key: "pipeline", columns: []string{
		"pipeline STRING(MAX) NOT NULL",
		"format_version INT64 NOT NULL",
		"stream_arn STRING(MAX) NOT NULL",
		"stream_created_at TIMESTAMP NOT NULL",
		"target_table STRING(MAX) NOT NULL",
		"start_at TIMESTAMP",
		"started_at TIMESTAMP NOT NULL",
		"records_left INT64",
		"changed_at " + commitTime,
	}},
	{name: shardsTable, key: "pipeline, shard_id", columns: []string{
		"pipeline STRING(MAX) NOT NULL",
		"shard_id STRING(MAX) NOT NULL",
		"parents ARRAY<STRING(MAX)>",
		"state STRING(MAX) NOT NULL",
		"ready BOOL NOT NULL",
		"owner STRING(MAX)",
		"epoch INT64 NOT NULL",
		"record_format STRING(MAX)",
		"sort_keys STRING(MAX)",
		"excused ARRAY<STRING(MAX)>",
		"events INT64 NOT NULL",
		"sequence_number STRING(MAX)",
		"event_index INT64 NOT NULL",
		"applied BYTES(MAX)",
		"read_through TIMESTAMP",
		"caught_up_at TIMESTAMP",
		"complete_through TIMESTAMP",
		"watermark TIMESTAMP",
		"lag_millis INT64 NOT NULL",
		"past_horizon BOOL NOT NULL",
		"updated_at " + commitTime,
	}},
	{name: workersTable, key: "pipeline, worker_id", columns: []string{
		"pipeline STRING(MAX) NOT NULL",
		"worker_id STRING(MAX) NOT NULL",
		"counting BOOL NOT NULL",
		"leaving BOOL NOT NULL",
		"heartbeat_at " + commitTime,
	}},
	{name: deadLettersTable, key: "pipeline, shard_id, sequence_number, event_index", columns: []string{
		"pipeline STRING(MAX) NOT NULL",
		"shard_id STRING(MAX) NOT NULL",
		"sequence_number STRING(MAX) NOT NULL",
		"event_index INT64 NOT NULL",
		"partition_key STRING(MAX) NOT NULL",
		"arrival_time TIMESTAMP NOT NULL",
		"cause STRING(MAX) NOT NULL",
		"message STRING(MAX) NOT NULL",
		"payload BYTES(MAX) NOT NULL",
		"failed_at " + commitTime,
	}},
	{name: versionsTable, key: "row_id", expiry: "expires_at", columns: []string{
		"row_id BYTES(MAX) NOT NULL",
		"version BYTES(MAX) NOT NULL",
		"expires_at TIMESTAMP NOT NULL",
	}},
}

var toPostgreSQL = strings.NewReplacer(
	commitTime, "spanner.commit_timestamp NOT NULL",
	"ARRAY<STRING(MAX)>", "text[]", "STRING(MAX)", "text", "BYTES(MAX)", "bytea",
	"INT64", "bigint", "BOOL", "boolean", "TIMESTAMP", "timestamptz")

// DDL returns the statements that create the state tables and their view. They may be run twice.
func DDL(dialect schema.Dialect) []string {
	var statements []string
	for _, table := range tables {
		statements = append(statements, table.create(dialect))
	}
	return append(statements, progressView)
}

func (t tableDefinition) create(dialect schema.Dialect) string {
	columns := strings.Join(t.columns, ",\n  ")
	layout, expiry := "CREATE TABLE IF NOT EXISTS %s (\n  %s\n) PRIMARY KEY (%s)", ",\n  ROW DELETION POLICY (OLDER_THAN(%s, INTERVAL 1 DAY))"
	if dialect == schema.PostgreSQL {
		columns = toPostgreSQL.Replace(columns)
		layout, expiry = "CREATE TABLE IF NOT EXISTS %s (\n  %s,\n  PRIMARY KEY (%s)\n)", " TTL INTERVAL '1 days' ON %s"
	}
	statement := fmt.Sprintf(layout, t.name, columns, t.key)
	if t.expiry != "" {
		statement += fmt.Sprintf(expiry, t.expiry)
	}
	return statement
}

// progressView gives SQL the answers of [Summarize], which are NULL while any shard's is. The emulator cannot
// run a PostgreSQL view that holds a string or a NULL, hence the NULLIF and two columns of the shards' rows.
const progressView = `CREATE OR REPLACE VIEW kinespan_progress SQL SECURITY INVOKER AS
SELECT s.pipeline AS pipeline,
  CASE WHEN COUNT(s.watermark) = COUNT(*) THEN MIN(s.watermark)
    ELSE NULLIF(MIN(s.watermark), MIN(s.watermark)) END AS watermark,
  CASE WHEN COUNT(s.complete_through) = COUNT(*) THEN MIN(s.complete_through)
    ELSE NULLIF(MIN(s.complete_through), MIN(s.complete_through)) END AS complete_through
FROM kinespan_shards AS s WHERE s.ready GROUP BY s.pipeline`
