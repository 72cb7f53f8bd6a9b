{{- if .Values.prometheusRule.enabled -}}
{{- $name := include "kinespan.name" . -}}
{{- $rules := list -}}
{{- $unknown := default list .Values.prometheusRule.disabled -}}
{{- range (first (.Files.Get "files/alerts.yaml" | fromYaml).groups).rules -}}
{{- if has .alert $unknown -}}
{{- $unknown = without $unknown .alert -}}
{{- continue -}}
{{- end -}}
{{- $expr := replace `job="kinespan"` (include "kinespan.series" $) .expr -}}
{{- if eq .alert "KinespanLagging" -}}
{{- $expr = replace "> 300" (printf "> %d" (int $.Values.prometheusRule.lagSeconds)) $expr -}}
{{- end -}}
{{- $rules = append $rules (merge (dict "expr" $expr "labels" (dict "namespace" $.Release.Namespace "job" $name)) .) -}}
{{- end -}}
{{- with $unknown }}{{ fail (printf "prometheusRule.disabled: there is no alert %s" (first .)) }}{{ end -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "kinespan.metadata" . | nindent 2 }}
    {{- with .Values.prometheusRule.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  groups:
    - name: {{ $name }}
      rules: {{- toYaml $rules | nindent 8 }}
{{- end }}
