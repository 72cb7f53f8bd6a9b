image:
  # No image is published yet: docs/deploy.md shows how to build and push one.
  repository: ghcr.io/kinespan/kinespan
  # The chart's appVersion if empty. May end in @sha256:...
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Settings by name (docs/settings.md). KINESIS_STREAM and SPANNER_DATABASE are required.
# A map is a reference, as in a container's valueFrom:
#   AWS_SECRET_ACCESS_KEY: {secretKeyRef: {name: aws, key: secret}}
env: {}
# Whole Secrets or ConfigMaps of settings, as in a container's envFrom.
envFrom: []

# The routes, as text: --set-file mapping=routes.yaml. A change rolls the pods.
mapping: ""

aws:
  # A role that the pod assumes with its service account's token. Works on any cluster whose issuer AWS trusts.
  roleArn: ""
google:
  # Outside GKE, the provider that trusts the cluster's issuer:
  # projects/NUMBER/locations/global/workloadIdentityPools/POOL/providers/PROVIDER
  workloadIdentityProvider: ""

# Replicas share the shards. Those beyond the number of shards stand by.
replicas: 2

resources:
  requests:
    cpu: 250m
    memory: 256Mi
  limits:
    # At least 1.25 times PIPELINE_MAX_BUFFER_BYTES, plus 128Mi.
    memory: 256Mi

autoscaling:
  # none, hpa (on CPU), or keda (on lag and CPU; needs KEDA and serviceMonitor.enabled).
  mode: none
  minReplicas: 2
  maxReplicas: 8
  # The target, in percent of the CPU request.
  cpuUtilization: 80
  # KEDA asks for one replica for each this many seconds of lag, and for no more than there are shards.
  lagSecondsPerReplica: 30
  # Where KEDA asks, such as http://prometheus-operated.monitoring:9090.
  prometheusAddress: ""

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

# These two need the Prometheus operator. Give them the labels that your Prometheus selects.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
prometheusRule:
  enabled: false
  labels: {}
  # The lag above which KinespanLagging fires.
  lagSeconds: 300
  # Names of alerts to leave out.
  disabled: []

# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"

# Serves /metrics, the probes and the status page.
port: 9090

serviceAccount:
  create: true
  # The release's full name if empty.
  name: ""
  annotations: {}

# These meet the restricted Pod Security level.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

fullnameOverride: ""
podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
# If empty, replicas prefer different nodes.
topologySpreadConstraints: []
volumes: []
volumeMounts: []
