# Prometheus rules for workers scraped as the job "kinespan". The chart puts its release's job in that place.
groups:
  - name: kinespan
    rules:
      # A worker that keeps exiting is sometimes scraped, so only one that has lasted a minute counts.
      - alert: KinespanDown
        expr: |-
          absent(
            kinespan_workers{job="kinespan"}
            and on (instance) time() - process_start_time_seconds{job="kinespan"} > 60
          )
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "No kinespan worker stays running, so nothing reaches Spanner."
          runbook_url: https://github.com/kinespan/kinespan/blob/main/docs/runbook.md#kinespandown

      - alert: KinespanRestarting
        expr: changes(process_start_time_seconds{job="kinespan"}[30m]) > 2
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has restarted {{ $value }} times in 30 minutes."
          runbook_url: https://github.com/kinespan/kinespan/blob/main/docs/runbook.md#kinespanrestarting

      - alert: KinespanLagging
        expr: max by (pipeline) (kinespan_lag_seconds{job="kinespan"}) > 300
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pipeline }} is {{ $value | humanizeDuration }} behind its stream."
          runbook_url: https://github.com/kinespan/kinespan/blob/main/docs/runbook.md#kinespanlagging

      - alert: KinespanRetentionAtRisk
        expr: max by (pipeline) (kinespan_lag_seconds{job="kinespan"} / kinespan_stream_retention_seconds{job="kinespan"}) > 0.5
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The lag of {{ $labels.pipeline }} is {{ $value | humanizePercentage }} of the stream's retention."
          runbook_url: https://github.com/kinespan/kinespan/blob/main/docs/runbook.md#kinespanretentionatrisk

      # increase() misses what a new worker counted before its first scrape.
      - alert: KinespanDataLoss
        expr: |-
          sum by (pipeline) (
            increase(kinespan_data_loss_total{job="kinespan"}[15m]) > 0
            or kinespan_data_loss_total{job="kinespan"} > 0
            and on (instance) time() - process_start_time_seconds{job="kinespan"} < 900
          )
        labels: {severity: critical}
        annotations:
          summary: "Records of {{ $labels.pipeline }} may have expired unread."
          runbook_url: https://github.com/kinespan/kinespan/blob/main/docs/runbook.md#kinespandataloss

      # A watermark that stays unknown counts as stalled.
      - alert: KinespanWatermarkStalled
        expr: |-
          max by (pipeline) (kinespan_workers{job="kinespan"})
          unless max by (pipeline) (kinespan_watermark_timestamp_seconds{job="kinespan"})
          != max by (pipeline) (kinespan_watermark_timestamp_seconds{job="kinespan"} offset 5m)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The watermark of {{ $labels.pipeline }} is not moving."
          runbook_url: https://github.com/kinespan/kinespan/blob/main/docs/runbook.md#kinespanwatermarkstalled

      - alert: KinespanDeadLetters
        expr: |-
          sum by (pipeline, cause) (
            increase(kinespan_events_dead_lettered_total{job="kinespan"}[15m]) > 0
            or kinespan_events_dead_lettered_total{job="kinespan"} > 0
            and on (instance) time() - process_start_time_seconds{job="kinespan"} < 900
          )
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pipeline }} is setting events aside: {{ $labels.cause }}."
          runbook_url: https://github.com/kinespan/kinespan/blob/main/docs/runbook.md#kinespandeadletters

      - alert: KinespanCommitsFailing
        expr: |-
          sum by (pipeline) (rate(kinespan_commits_total{job="kinespan", result="failed"}[3m]))
          / sum by (pipeline) (rate(kinespan_commits_total{job="kinespan"}[3m])) > 0.25
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the commits of {{ $labels.pipeline }} fail."
          runbook_url: https://github.com/kinespan/kinespan/blob/main/docs/runbook.md#kinespancommitsfailing

      # The least, because a worker that is cut off from Spanner reports what it last saw.
      - alert: KinespanShardUnowned
        expr: min by (pipeline) (kinespan_shards_unowned{job="kinespan"}) > 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "No worker reads {{ $value }} of the shards of {{ $labels.pipeline }}."
          runbook_url: https://github.com/kinespan/kinespan/blob/main/docs/runbook.md#kinespanshardunowned
