# promtool test rules deploy/testdata/alerts_test.yaml
# Series have a sample a minute.
rule_files: [../chart/files/alerts.yaml]
tests:
  - name: the last worker goes
    interval: 1m
    input_series:
      - {series: 'kinespan_workers{job="kinespan", instance="a", pipeline="orders"}', values: 1x10 stale}
      - {series: 'process_start_time_seconds{job="kinespan", instance="a"}', values: 0x10 stale}
    alert_rule_test:
      - {alertname: KinespanDown, eval_time: 10m}
      - {alertname: KinespanDown, eval_time: 13m}
      - alertname: KinespanDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "No kinespan worker stays running, so nothing reaches Spanner."
              runbook_url: https://github.com/kinespan/kinespan/blob/main/docs/runbook.md#kinespandown

  - name: a worker is young at every scrape
    interval: 1m
    input_series:
      - {series: 'kinespan_workers{job="kinespan", instance="a", pipeline="orders"}', values: 1x10}
      - {series: 'process_start_time_seconds{job="kinespan", instance="a"}', values: 0+60x10}
    alert_rule_test:
      - alertname: KinespanDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "No kinespan worker stays running, so nothing reaches Spanner."
              runbook_url: https://github.com/kinespan/kinespan/blob/main/docs/runbook.md#kinespandown
      - {alertname: KinespanRestarting, eval_time: 2m}
      - alertname: KinespanRestarting
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: warning, job: kinespan, instance: a}
            exp_annotations:
              summary: "a has restarted 4 times in 30 minutes."
              runbook_url: https://github.com/kinespan/kinespan/blob/main/docs/runbook.md#kinespanrestarting

  - name: a rollout replaces the worker
    interval: 1m
    input_series:
      - {series: 'kinespan_workers{job="kinespan", instance="a", pipeline="orders"}', values: 1x10 stale}
      - {series: 'process_start_time_seconds{job="kinespan", instance="a"}', values: 0x10 stale}
      - {series: 'kinespan_workers{job="kinespan", instance="b", pipeline="orders"}', values: _x10 1x10}
      - {series: 'process_start_time_seconds{job="kinespan", instance="b"}', values: _x10 600x10}
    alert_rule_test:
      - {alertname: KinespanDown, eval_time: 15m}
      - {alertname: KinespanRestarting, eval_time: 15m}

  - name: one worker falls behind, and then far behind
    interval: 1m
    input_series:
      - {series: 'kinespan_lag_seconds{job="kinespan", instance="a", pipeline="orders"}', values: 0x60}
      - {series: 'kinespan_lag_seconds{job="kinespan", instance="b", pipeline="orders"}', values: 299x14 600x14 64800x30}
      - {series: 'kinespan_stream_retention_seconds{job="kinespan", instance="a", pipeline="orders"}', values: 86400x60}
      - {series: 'kinespan_stream_retention_seconds{job="kinespan", instance="b", pipeline="orders"}', values: 86400x60}
    alert_rule_test:
      - {alertname: KinespanLagging, eval_time: 14m}
      - {alertname: KinespanLagging, eval_time: 24m}
      - alertname: KinespanLagging
        eval_time: 26m
        exp_alerts:
          - exp_labels: {severity: warning, pipeline: orders}
            exp_annotations:
              summary: "orders is 10m 0s behind its stream."
              runbook_url: https://github.com/kinespan/kinespan/blob/main/docs/runbook.md#kinespanlagging
      - {alertname: KinespanRetentionAtRisk, eval_time: 34m}
      - alertname: KinespanRetentionAtRisk
        eval_time: 36m
        exp_alerts:
          - exp_labels: {severity: critical, pipeline: orders}
            exp_annotations:
              summary: "The lag of orders is 75% of the stream's retention."
              runbook_url: https://github.com/kinespan/kinespan/blob/main/docs/runbook.md#kinespanretentionatrisk

  - name: a loss is counted before the first scrape
    interval: 1m
    input_series:
      - {series: 'kinespan_data_loss_total{job="kinespan", instance="a", pipeline="orders"}', values: 1x30}
      - {series: 'process_start_time_seconds{job="kinespan", instance="a"}', values: 0x30}
    alert_rule_test:
      - alertname: KinespanDataLoss
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, pipeline: orders}
            exp_annotations:
              summary: "Records of orders may have expired unread."
              runbook_url: https://github.com/kinespan/kinespan/blob/main/docs/runbook.md#kinespandataloss
      - {alertname: KinespanDataLoss, eval_time: 16m}

  - name: an old worker counts a loss
    interval: 1m
    input_series:
      - {series: 'kinespan_data_loss_total{job="kinespan", instance="a", pipeline="orders"}', values: 0x20 1x30}
      - {series: 'process_start_time_seconds{job="kinespan", instance="a"}', values: 0x50}
    alert_rule_test:
      - {alertname: KinespanDataLoss, eval_time: 1m}
      - {alertname: KinespanDataLoss, eval_time: 20m}
      - alertname: KinespanDataLoss
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: critical, pipeline: orders}
            exp_annotations:
              summary: "Records of orders may have expired unread."
              runbook_url: https://github.com/kinespan/kinespan/blob/main/docs/runbook.md#kinespandataloss

  - name: the watermark moves, however old, and then stops
    interval: 1m
    input_series:
      - {series: 'kinespan_workers{job="kinespan", instance="a", pipeline="orders"}', values: 1x40}
      - {series: 'kinespan_watermark_timestamp_seconds{job="kinespan", instance="a", pipeline="orders"}', values: 1+1x20 21x20}
    alert_rule_test:
      - {alertname: KinespanWatermarkStalled, eval_time: 11m}
      - {alertname: KinespanWatermarkStalled, eval_time: 34m}
      - alertname: KinespanWatermarkStalled
        eval_time: 36m
        exp_alerts:
          - exp_labels: {severity: warning, pipeline: orders}
            exp_annotations:
              summary: "The watermark of orders is not moving."
              runbook_url: https://github.com/kinespan/kinespan/blob/main/docs/runbook.md#kinespanwatermarkstalled

  - name: the watermark stays unknown
    interval: 1m
    input_series:
      - {series: 'kinespan_workers{job="kinespan", instance="a", pipeline="orders"}', values: 1x40}
    alert_rule_test:
      - {alertname: KinespanWatermarkStalled, eval_time: 9m}
      - alertname: KinespanWatermarkStalled
        eval_time: 36m
        exp_alerts:
          - exp_labels: {severity: warning, pipeline: orders}
            exp_annotations:
              summary: "The watermark of orders is not moving."
              runbook_url: https://github.com/kinespan/kinespan/blob/main/docs/runbook.md#kinespanwatermarkstalled

  - name: dead letters come at the start and later
    interval: 1m
    input_series:
      - {series: 'kinespan_events_dead_lettered_total{job="kinespan", instance="a", pipeline="orders", cause="undecodable"}', values: 3x50}
      - {series: 'kinespan_events_dead_lettered_total{job="kinespan", instance="a", pipeline="orders", cause="bad_value"}', values: 0x20 1x30}
      - {series: 'process_start_time_seconds{job="kinespan", instance="a"}', values: 0x50}
    alert_rule_test:
      - alertname: KinespanDeadLetters
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, pipeline: orders, cause: undecodable}
            exp_annotations:
              summary: "orders is setting events aside: undecodable."
              runbook_url: https://github.com/kinespan/kinespan/blob/main/docs/runbook.md#kinespandeadletters
      - {alertname: KinespanDeadLetters, eval_time: 20m}
      - alertname: KinespanDeadLetters
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: warning, pipeline: orders, cause: bad_value}
            exp_annotations:
              summary: "orders is setting events aside: bad_value."
              runbook_url: https://github.com/kinespan/kinespan/blob/main/docs/runbook.md#kinespandeadletters
      - {alertname: KinespanDeadLetters, eval_time: 40m}

  - name: a few commits fail, and then all
    interval: 1m
    input_series:
      - {series: 'kinespan_commits_total{job="kinespan", instance="a", pipeline="orders", result="ok"}', values: 0+100x20 2000x20}
      - {series: 'kinespan_commits_total{job="kinespan", instance="a", pipeline="orders", result="failed"}', values: 0+5x40}
    alert_rule_test:
      - {alertname: KinespanCommitsFailing, eval_time: 20m}
      - {alertname: KinespanCommitsFailing, eval_time: 25m}
      - alertname: KinespanCommitsFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, pipeline: orders}
            exp_annotations:
              summary: "100% of the commits of orders fail."
              runbook_url: https://github.com/kinespan/kinespan/blob/main/docs/runbook.md#kinespancommitsfailing

  - name: a shard changes hands, and later finds no owner
    interval: 1m
    input_series:
      - {series: 'kinespan_shards_unowned{job="kinespan", instance="a", pipeline="orders"}', values: 0 1 0x8 2x10}
      - {series: 'kinespan_shards_unowned{job="kinespan", instance="b", pipeline="orders"}', values: 3x20}
    alert_rule_test:
      - {alertname: KinespanShardUnowned, eval_time: 9m}
      - alertname: KinespanShardUnowned
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, pipeline: orders}
            exp_annotations:
              summary: "No worker reads 2 of the shards of orders."
              runbook_url: https://github.com/kinespan/kinespan/blob/main/docs/runbook.md#kinespanshardunowned
