{{- if eq .Values.autoscaling.mode "keda" -}}
{{- $series := include "kinespan.series" . -}}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- include "kinespan.metadata" . | nindent 2 }}
spec:
  scaleTargetRef: {name: {{ include "kinespan.name" . }}}
  {{- with .Values.autoscaling }}
  minReplicaCount: {{ int .minReplicas }}
  maxReplicaCount: {{ int .maxReplicas }}
  triggers:
    # The query gives the number of replicas wanted.
    - type: prometheus
      metricType: AverageValue
      metadata:
        serverAddress: {{ required "autoscaling.prometheusAddress is required by autoscaling.mode=keda" .prometheusAddress | quote }}
        threshold: "1"
        query: >-
          max(kinespan_lag_seconds{ {{- $series -}} }) / {{ int .lagSecondsPerReplica }}
          < sum(kinespan_shards_owned{ {{- $series -}} })
          or sum(kinespan_shards_owned{ {{- $series -}} })
    # Keeps the replicas that a steady load needs once the lag is gone.
    - type: cpu
      metricType: Utilization
      metadata:
        value: "{{ int .cpuUtilization }}"
  {{- end }}
{{- end }}
