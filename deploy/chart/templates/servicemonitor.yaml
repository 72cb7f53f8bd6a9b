{{- if .Values.serviceMonitor.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "kinespan.metadata" . | nindent 2 }}
    {{- with .Values.serviceMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels:
      {{- include "kinespan.selector" . | nindent 6 }}
  endpoints:
    - {port: http, interval: {{ .Values.serviceMonitor.interval }}}
{{- end }}
