# Headless: each replica needs the whole stream, so each has a name of its own and nothing balances them.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "homeostat.name" . }}
  labels: {{ include "homeostat.labels" . }}
spec:
  clusterIP: None
  # A name that vanished with readiness would stay gone in DNS caches after the pod is back.
  publishNotReadyAddresses: true
  selector: {{ include "homeostat.labels" . }}
  ports:
    - {name: http, port: 4318, targetPort: http}
    - {name: grpc, port: 4317, targetPort: grpc}
    {{- if .Values.statsd.enabled }}
    - {name: statsd, port: 8125, targetPort: statsd, protocol: UDP}
    {{- end }}
