{{- include "kinespan.check" . -}}
{{- $files := include "kinespan.files" . -}}
{{- $tokens := or .Values.aws.roleArn .Values.google.workloadIdentityProvider -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "kinespan.metadata" . | nindent 2 }}
spec:
  {{- if eq .Values.autoscaling.mode "none" }}
  replicas: {{ int .Values.replicas }}
  {{- end }}
  # A pod that stops at its first record must not count as rolled out.
  minReadySeconds: 5
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "kinespan.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "kinespan.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with merge (empty $files | ternary dict (dict "checksum/files" (sha256sum $files))) .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "kinespan.serviceAccount" . }}
      automountServiceAccountToken: false
      # A Service named kinesis or spanner would set variables that look like settings.
      enableServiceLinks: false
      # The daemon exits within 10 s of SIGTERM.
      terminationGracePeriodSeconds: 15
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      containers:
        - name: kinespan
          image: "{{ .Values.image.repository }}:{{ include "kinespan.text" (default .Chart.AppVersion .Values.image.tag) }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          env: {{- include "kinespan.env" . | trim | nindent 12 }}
          {{- with .Values.envFrom }}
          envFrom: {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: http, containerPort: {{ int .Values.port }}}
          # Asks neither cloud, since a restart cures no outage.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          # Fails while Kinesis or Spanner does not answer, which holds a rollout.
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 3
            timeoutSeconds: 3
          terminationMessagePolicy: FallbackToLogsOnError
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext: {{- toYaml .Values.securityContext | nindent 12 }}
          {{- if or $files $tokens .Values.volumeMounts }}
          volumeMounts:
            {{- if $files }}
            - {name: files, mountPath: /etc/kinespan, readOnly: true}
            {{- end }}
            {{- if $tokens }}
            - {name: tokens, mountPath: /var/run/kinespan, readOnly: true}
            {{- end }}
            {{- with .Values.volumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
          {{- end }}
      {{- if or $files $tokens .Values.volumes }}
      volumes:
        {{- if $files }}
        - name: files
          configMap: {name: {{ include "kinespan.name" . }}}
        {{- end }}
        {{- if $tokens }}
        - name: tokens
          projected:
            sources:
              {{- if .Values.aws.roleArn }}
              - serviceAccountToken: {path: aws, audience: sts.amazonaws.com}
              {{- end }}
              {{- with .Values.google.workloadIdentityProvider }}
              - serviceAccountToken: {path: google, audience: "https://iam.googleapis.com/{{ . }}"}
              {{- end }}
        {{- end }}
        {{- with .Values.volumes }}{{ toYaml . | nindent 8 }}{{ end }}
      {{- end }}
      {{- if not .Values.topologySpreadConstraints }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "kinespan.selector" . | nindent 14 }}
      {{- end }}
      {{- range $key := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
      {{- with get $.Values $key }}{{ dict $key . | toYaml | nindent 6 }}{{ end }}
      {{- end }}
