{{/* Refuses values that would install, and then fail or do harm. */}}
{{- define "kinespan.check" -}}
{{- $env := default dict .Values.env -}}

{{- range list "KINESIS_STREAM" "SPANNER_DATABASE" -}}
{{- if not (or (get $env .) $.Values.envFrom) -}}
{{- fail (printf "env.%s is required: --set env.%s=..." . .) -}}
{{- end -}}
{{- end -}}

{{- range $name, $value := $env -}}
{{- $literal := and $value (not (kindIs "map" $value)) -}}
{{- if and $literal (has $name (list "AWS_SECRET_ACCESS_KEY" "AWS_SESSION_TOKEN")) -}}
{{- fail (printf "env.%s would be readable in the Deployment; give it as {secretKeyRef: {name: ..., key: ...}}" $name) -}}
{{- end -}}
{{- if and $literal (eq $name "WORKER_ID") -}}
{{- fail "env.WORKER_ID would give all pods one id; unset, it is the pod's name" -}}
{{- end -}}
{{- $bound := has $name (list "KINESIS_MAX_NUM_RECORDS" "KINESIS_MAX_READ_TIME" "KINESIS_STOP_WHEN_CAUGHT_UP") -}}
{{- if and $bound $value (not (has (toString $value | lower) (list "false" "no" "off" "0"))) -}}
{{- fail (printf "env.%s bounds a run, and a Deployment would start it again and again; use a Job" $name) -}}
{{- end -}}
{{- if and (kindIs "float64" $value) (gt (float64 $value) 9007199254740991.0) -}}
{{- fail (printf "env.%s has more digits than Helm keeps in a number; put it in quotes" $name) -}}
{{- end -}}
{{- end -}}

{{- $budget := default "64MiB" $env.PIPELINE_MAX_BUFFER_BYTES -}}
{{- $limit := dig "limits" "memory" "" (default dict .Values.resources) -}}
{{- if and $limit (not (kindIs "map" $budget)) -}}
{{- /* The daemon holds Go's memory a little above what it has in use. The rest is for the binary, the shards and peaks. */ -}}
{{- $needed := add (div (mul (include "kinespan.bytes" $budget) 5) 4) 134217728 -}}
{{- if lt (include "kinespan.bytes" $limit | int64) $needed -}}
{{- fail (printf "PIPELINE_MAX_BUFFER_BYTES=%s needs resources.limits.memory of at least %dMi, not %s"
  (include "kinespan.text" $budget) (div (add $needed 1048575) 1048576) (include "kinespan.text" $limit)) -}}
{{- end -}}
{{- end -}}

{{- with .Values.autoscaling -}}
{{- if and (ne .mode "none") (gt (int .minReplicas) (int .maxReplicas)) -}}
{{- fail "autoscaling.minReplicas is above autoscaling.maxReplicas" -}}
{{- end -}}
{{- end -}}
{{- end }}
