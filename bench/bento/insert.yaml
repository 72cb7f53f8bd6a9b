# Bento's ordinary way into Spanner. A statement may have 950 parameters, and so 95 of these rows.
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
  sql_insert:
    driver: spanner
    dsn: ${SPANNER_DATABASE}
    table: events
    columns: [id, seq, amount, account, paid, created, country, status, email, note]
    args_mapping: |
      root = [this.id, this.seq.int64(), this.amount.float64(), this.account.int64(), this.paid,
        this.created, this.country, this.status, this.email, this.note]
    batching:
      count: ${OUTPUT_ROWS}
      period: 50ms
    max_in_flight: ${MAX_IN_FLIGHT:64}
    conn_max_idle: 64
