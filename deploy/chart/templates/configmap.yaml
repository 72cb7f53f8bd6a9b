{{- with include "kinespan.files" . -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "kinespan.metadata" $ | nindent 2 }}
data: {{- nindent 2 . }}
{{- end }}
