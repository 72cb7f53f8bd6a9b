CREATE TABLE IF NOT EXISTS kinespan_pipelines (
  pipeline STRING(MAX) NOT NULL,
  format_version INT64 NOT NULL,
  stream_arn STRING(MAX) NOT NULL,
  stream_created_at TIMESTAMP NOT NULL,
  target_table STRING(MAX) NOT NULL,
  start_at TIMESTAMP,
  started_at TIMESTAMP NOT NULL,
  records_left INT64,
  changed_at TIMESTAMP NOT NULL OPTIONS (allow_commit_timestamp = true)
) PRIMARY KEY (pipeline);

CREATE TABLE IF NOT EXISTS kinespan_shards (
  pipeline STRING(MAX) NOT NULL,
  shard_id STRING(MAX) NOT NULL,
  parents ARRAY<STRING(MAX)>,
  state STRING(MAX) NOT NULL,
  ready BOOL NOT NULL,
  owner STRING(MAX),
  epoch INT64 NOT NULL,
  record_format STRING(MAX),
  sort_keys STRING(MAX),
  excused ARRAY<STRING(MAX)>,
  events INT64 NOT NULL,
  sequence_number STRING(MAX),
  event_index INT64 NOT NULL,
  applied BYTES(MAX),
  read_through TIMESTAMP,
  caught_up_at TIMESTAMP,
  complete_through TIMESTAMP,
  watermark TIMESTAMP,
  lag_millis INT64 NOT NULL,
  past_horizon BOOL NOT NULL,
  updated_at TIMESTAMP NOT NULL OPTIONS (allow_commit_timestamp = true)
) PRIMARY KEY (pipeline, shard_id);

CREATE TABLE IF NOT EXISTS kinespan_workers (
  pipeline STRING(MAX) NOT NULL,
  worker_id STRING(MAX) NOT NULL,
  counting BOOL NOT NULL,
  leaving BOOL NOT NULL,
  heartbeat_at TIMESTAMP NOT NULL OPTIONS (allow_commit_timestamp = true)
) PRIMARY KEY (pipeline, worker_id);

CREATE TABLE IF NOT EXISTS kinespan_dead_letters (
  pipeline STRING(MAX) NOT NULL,
  shard_id STRING(MAX) NOT NULL,
  sequence_number STRING(MAX) NOT NULL,
  event_index INT64 NOT NULL,
  partition_key STRING(MAX) NOT NULL,
  arrival_time TIMESTAMP NOT NULL,
  cause STRING(MAX) NOT NULL,
  message STRING(MAX) NOT NULL,
  payload BYTES(MAX) NOT NULL,
  failed_at TIMESTAMP NOT NULL OPTIONS (allow_commit_timestamp = true)
) PRIMARY KEY (pipeline, shard_id, sequence_number, event_index);

CREATE TABLE IF NOT EXISTS kinespan_versions (
  row_id BYTES(MAX) NOT NULL,
  version BYTES(MAX) NOT NULL,
  expires_at TIMESTAMP NOT NULL
) PRIMARY KEY (row_id),
  ROW DELETION POLICY (OLDER_THAN(expires_at, INTERVAL 1 DAY));

CREATE OR REPLACE VIEW kinespan_progress SQL SECURITY INVOKER AS
SELECT s.pipeline AS pipeline,
  CASE WHEN COUNT(s.watermark) = COUNT(*) THEN MIN(s.watermark)
    ELSE NULLIF(MIN(s.watermark), MIN(s.watermark)) END AS watermark,
  CASE WHEN COUNT(s.complete_through) = COUNT(*) THEN MIN(s.complete_through)
    ELSE NULLIF(MIN(s.complete_through), MIN(s.complete_through)) END AS complete_through
FROM kinespan_shards AS s WHERE s.ready GROUP BY s.pipeline;

INSERT Orders (Id, Qty, Note) VALUES
  (4, 5, NULL),
  (11, 5, NULL),
  (3, 5, NULL),
  (8, 5, NULL),
  (2, 5, NULL),
  (6, 5, NULL),
  (1, 5, NULL),
  (5, 5, NULL),
  (22, 5, NULL);

INSERT kinespan_pipelines (pipeline, format_version, stream_arn, stream_created_at, target_table, start_at, started_at, records_left, changed_at) VALUES
  ("orders", 1, "arn:aws:kinesis:us-east-1:123456789012:stream/orders", TIMESTAMP "2026-01-01 00:00:00+00", "Orders", NULL, TIMESTAMP "2027-01-02 12:20:31.342+00", NULL, TIMESTAMP "2027-01-02 12:20:31.867568+00");

INSERT kinespan_shards (pipeline, shard_id, parents, state, ready, owner, epoch, record_format, sort_keys, excused, events, sequence_number, event_index, applied, read_through, caught_up_at, complete_through, watermark, lag_millis, past_horizon, updated_at) VALUES
  ("orders", "shardId-000000000000", NULL, "finished", false, NULL, 1798892431342002, "json", "e7b171d122ef5236", NULL, 1, "49561235326200000000000010000000000000024582180062593026", 0, NULL, TIMESTAMP "2026-01-01 00:00:00+00", NULL, TIMESTAMP "2025-12-31 23:59:55+00", TIMESTAMP "2025-12-31 23:59:55+00", 0, true, TIMESTAMP "2027-01-02 12:20:31.770507+00"),
  ("orders", "shardId-000000000001", ["shardId-000000000000"], "ready", true, "worker", 1798892431342002, "json", "e7b171d122ef5236", NULL, 3, "49561235326200000000000110000000000000064582180062593026", 3, b"\x0a\x14\x0a", TIMESTAMP "2026-01-01 00:00:00+00", NULL, TIMESTAMP "2025-12-31 23:59:55+00", TIMESTAMP "2025-12-31 23:59:55+00", 31666831837, true, TIMESTAMP "2027-01-02 12:20:31.855561+00"),
  ("orders", "shardId-000000000002", ["shardId-000000000000"], "ready", true, "worker", 1798892431342002, "json", "e7b171d122ef5236", NULL, 0, NULL, 0, NULL, TIMESTAMP "2027-01-02 12:20:31.760004796+00", TIMESTAMP "2027-01-02 12:20:31.760004796+00", TIMESTAMP "2027-01-02 12:20:26.760004796+00", TIMESTAMP "2027-01-02 12:18:31.760004796+00", 0, true, TIMESTAMP "2027-01-02 12:20:31.867568+00");

INSERT kinespan_dead_letters (pipeline, shard_id, sequence_number, event_index, partition_key, arrival_time, cause, message, payload, failed_at) VALUES
  ("orders", "shardId-000000000000", "49561235326200000000000010000000000000024582180062593026", 0, "key", TIMESTAMP "2026-01-01 00:00:00+00", "unknown_field", 'field "colour" has no column in Orders; add one, or set RECORD_EXTRA_COLUMN or RECORD_UNKNOWN_FIELDS=ignore', b'{"id":0,"qty":5,"colour":"red"}', TIMESTAMP "2027-01-02 12:20:31.722847+00");

INSERT kinespan_versions (row_id, version, expires_at) VALUES
  (b"orders\x00Orders\x00\x01\x80\x00\x00\x00\x00\x00\x00\x04", b"\x04\x015\x00\x01", TIMESTAMP "2126-12-23 12:20:31+00"),
  (b"orders\x00Orders\x00\x01\x80\x00\x00\x00\x00\x00\x00\x0b", b"\x04\x015\x00\x01", TIMESTAMP "2126-12-23 12:20:31+00"),
  (b"orders\x00Orders\x00\x01\x80\x00\x00\x00\x00\x00\x00\x03", b"\x04\x015\x00\x01", TIMESTAMP "2126-12-23 12:20:31+00"),
  (b"orders\x00Orders\x00\x01\x80\x00\x00\x00\x00\x00\x00\x08", b"\x04\x015\x00\x01", TIMESTAMP "2126-12-23 12:20:31+00"),
  (b"orders\x00Orders\x00\x01\x80\x00\x00\x00\x00\x00\x00\x02", b"\x04\x015\x00\x01", TIMESTAMP "2126-12-23 12:20:31+00"),
  (b"orders\x00Orders\x00\x01\x80\x00\x00\x00\x00\x00\x00\x06", b"\x04\x015\x00\x01", TIMESTAMP "2126-12-23 12:20:31+00"),
  (b"orders\x00Orders\x00\x01\x80\x00\x00\x00\x00\x00\x00\x01", b"\x04\x015\x00\x01", TIMESTAMP "2126-12-23 12:20:31+00"),
  (b"orders\x00Orders\x00\x01\x80\x00\x00\x00\x00\x00\x00\x05", b"\x04\x015\x00\x01", TIMESTAMP "2126-12-23 12:20:31+00"),
  (b"orders\x00Orders\x00\x01\x80\x00\x00\x00\x00\x00\x00\x16", b"\x04\x015\x00\x01", TIMESTAMP "2126-12-23 12:20:31+00");
