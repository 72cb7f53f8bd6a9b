{{- define "kinespan.name" -}}
{{- $name := contains "kinespan" .Release.Name | ternary .Release.Name (print .Release.Name "-kinespan") -}}
{{- default $name .Values.fullnameOverride | trunc 63 | trimSuffix "-" -}}
{{- end }}

{{- define "kinespan.serviceAccount" -}}
{{- default (include "kinespan.name" .) .Values.serviceAccount.name -}}
{{- end }}

{{- define "kinespan.selector" -}}
app.kubernetes.io/name: kinespan
app.kubernetes.io/instance: {{ quote .Release.Name }}
{{- end }}

{{/* Ends with the labels, so that a template can add its own. */}}
{{- define "kinespan.metadata" -}}
name: {{ include "kinespan.name" . }}
namespace: {{ quote .Release.Namespace }}
labels:
  {{- include "kinespan.selector" . | nindent 2 }}
{{- end }}

{{/* The PromQL matchers of this release's series. The operator names a job after its Service. */}}
{{- define "kinespan.series" -}}
namespace="{{ .Release.Namespace }}", job="{{ include "kinespan.name" . }}"
{{- end }}

{{/* A value as text. Helm reads numbers as floats, which would print 1000000 as 1e+06. */}}
{{- define "kinespan.text" -}}
{{- kindIs "string" . | ternary . (toJson .) -}}
{{- end }}

{{/* The bytes in a size, as kinespan or Kubernetes writes it. */}}
{{- define "kinespan.bytes" -}}
{{- $size := include "kinespan.text" . | nospace | lower | trimSuffix "b" -}}
{{- if not (regexMatch "^[0-9]*\\.?[0-9]+([kmgt]i?)?$" $size) -}}
{{- fail (printf "%v is not a size such as 64MiB" .) -}}
{{- end -}}
{{- $units := dict "" 1 "k" 1e3 "m" 1e6 "g" 1e9 "t" 1e12 "ki" 1024 "mi" 1048576 "gi" 1073741824 "ti" 1099511627776 -}}
{{- mulf (regexFind "^[0-9.]+" $size) (get $units (regexFind "[a-z]*$" $size)) | int64 -}}
{{- end }}

{{/* The files in /etc/kinespan. */}}
{{- define "kinespan.files" -}}
{{- $files := dict -}}
{{- with .Values.mapping }}{{ $_ := set $files "mapping.yaml" . }}{{ end -}}
{{- with .Values.google.workloadIdentityProvider -}}
{{- $_ := set $files "google.json" (toPrettyJson (dict
  "type" "external_account"
  "audience" (print "//iam.googleapis.com/" .)
  "subject_token_type" "urn:ietf:params:oauth:token-type:jwt"
  "token_url" "https://sts.googleapis.com/v1/token"
  "credential_source" (dict "file" "/var/run/kinespan/google"))) -}}
{{- end -}}
{{- with $files }}{{ toYaml . }}{{ end -}}
{{- end }}

{{/* The container's variables: the chart's own, then the user's. */}}
{{- define "kinespan.env" -}}
{{- $own := dict "HTTP_ADDR" (printf ":%d" (int .Values.port)) -}}
{{- if dig "limits" "memory" "" (default dict .Values.resources) -}}
{{- $_ := set $own "GOMEMLIMIT" (dict "resourceFieldRef" (dict "resource" "limits.memory" "divisor" "1")) -}}
{{- end -}}
{{- if .Values.mapping -}}
{{- $_ := set $own "RECORD_MAPPING_FILE" "/etc/kinespan/mapping.yaml" -}}
{{- end -}}
{{- with .Values.aws.roleArn -}}
{{- $_ := merge $own (dict "AWS_ROLE_ARN" . "AWS_WEB_IDENTITY_TOKEN_FILE" "/var/run/kinespan/aws") -}}
{{- end -}}
{{- if .Values.google.workloadIdentityProvider -}}
{{- $_ := set $own "GOOGLE_APPLICATION_CREDENTIALS" "/etc/kinespan/google.json" -}}
{{- end -}}
{{- range $name, $value := .Values.env -}}
{{- if kindIs "invalid" $value }}{{ continue }}{{ end -}}
{{- if hasKey $own $name -}}
{{- fail (printf "env.%s: the chart sets this from port, resources, mapping, aws or google; change that value" $name) -}}
{{- end -}}
{{- $_ := set $own $name $value -}}
{{- end -}}
{{- range $name, $value := $own }}
- name: {{ quote $name }}
  {{- if kindIs "map" $value }}
  valueFrom: {{- toYaml $value | nindent 4 }}
  {{- else }}
  {{- /* Doubled, because Kubernetes expands $(NAME) and halves $$. */}}
  value: {{ include "kinespan.text" $value | replace "$" "$$" | quote }}
  {{- end }}
{{- end }}
{{- end }}
