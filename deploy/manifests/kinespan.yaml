# Generated from the chart by deploy/manifests/render. Do not edit.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: kinespan
  labels:
    app.kubernetes.io/name: kinespan
    app.kubernetes.io/instance: "kinespan"
spec:
  maxUnavailable: 1
  # Or an outage of either cloud would block node drains.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: kinespan
      app.kubernetes.io/instance: "kinespan"
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: kinespan
  labels:
    app.kubernetes.io/name: kinespan
    app.kubernetes.io/instance: "kinespan"
---
apiVersion: v1
kind: Service
metadata:
  name: kinespan
  labels:
    app.kubernetes.io/name: kinespan
    app.kubernetes.io/instance: "kinespan"
spec:
  clusterIP: None
  # Pods are not ready during an outage, which is when their metrics matter most.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: kinespan
    app.kubernetes.io/instance: "kinespan"
  ports:
    - {name: http, port: 9090, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: kinespan
  labels:
    app.kubernetes.io/name: kinespan
    app.kubernetes.io/instance: "kinespan"
spec:
  replicas: 2
  # A pod that stops at its first record must not count as rolled out.
  minReadySeconds: 5
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/name: kinespan
      app.kubernetes.io/instance: "kinespan"
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: kinespan
        app.kubernetes.io/name: kinespan
    spec:
      serviceAccountName: kinespan
      automountServiceAccountToken: false
      # A Service named kinesis or spanner would set variables that look like settings.
      enableServiceLinks: false
      # The daemon exits within 10 s of SIGTERM.
      terminationGracePeriodSeconds: 15
      securityContext:
        fsGroup: 65532
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: kinespan
          image: "ghcr.io/kinespan/kinespan:dev"
          imagePullPolicy: IfNotPresent
          env:
            - name: "GOMEMLIMIT"
              valueFrom:
                resourceFieldRef:
                  divisor: "1"
                  resource: limits.memory
            - name: "HTTP_ADDR"
              value: ":9090"
          envFrom:
            - configMapRef:
                name: kinespan-settings
          ports:
            - {name: http, containerPort: 9090}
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
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 250m
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: kinespan
              app.kubernetes.io/instance: "kinespan"
