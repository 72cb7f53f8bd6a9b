apiVersion: v1
kind: Service
metadata:
  {{- include "kinespan.metadata" . | nindent 2 }}
spec:
  clusterIP: None
  # Pods are not ready during an outage, which is when their metrics matter most.
  publishNotReadyAddresses: true
  selector:
    {{- include "kinespan.selector" . | nindent 4 }}
  ports:
    - {name: http, port: {{ int .Values.port }}, targetPort: http}
