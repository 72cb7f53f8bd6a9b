# Metrics, alerts, dashboard and scaling on lag, beside KEDA and a kube-prometheus-stack release
# named "monitoring" in the namespace of that name.
serviceMonitor:
  enabled: true
  labels: {release: monitoring}
prometheusRule:
  enabled: true
  labels: {release: monitoring}
dashboard:
  enabled: true
autoscaling:
  mode: keda
  prometheusAddress: http://prometheus-operated.monitoring:9090
