{{- if .Values.dashboard.enabled -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "kinespan.name" . }}-dashboard
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- merge (include "kinespan.selector" . | fromYaml) .Values.dashboard.labels | toYaml | nindent 4 }}
data:
  kinespan.json: | {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
