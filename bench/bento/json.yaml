# Bento's cheapest way into Spanner: it joins a batch into a JSON array unread, and Spanner parses it.
http:
  address: 127.0.0.1:0
input:
  aws_kinesis:
    streams: ["${KINESIS_STREAM}"]
    dynamodb: {table: leases}
    checkpoint_limit: 10000
    commit_period: ${COMMIT_PERIOD:5s}
    lease_period: ${LEASE_PERIOD:30s}
    rebalance_period: ${REBALANCE_PERIOD:30s}
    batching:
      count: ${INPUT_ROWS}
output:
  sql_raw:
    driver: spanner
    dsn: ${SPANNER_DATABASE}
    query: |
      INSERT OR UPDATE INTO events (id, seq, amount, account, paid, created, country, status, email, note)
      SELECT STRING(r.id), INT64(r.seq), FLOAT64(r.amount), INT64(r.account), BOOL(r.paid),
        TIMESTAMP(STRING(r.created)), STRING(r.country), STRING(r.status), STRING(r.email), STRING(r.note)
      FROM UNNEST(JSON_QUERY_ARRAY(PARSE_JSON(?, wide_number_mode => 'round'))) AS r
    args_mapping: root = ["[" + content().string().replace_all("\n", ",") + "]"]
    batching:
      count: ${OUTPUT_ROWS}
      period: 50ms
      processors:
        - archive: {format: lines}
    max_in_flight: ${MAX_IN_FLIGHT:64}
    conn_max_idle: 64
