{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "homeostat.name" . }}
  labels: {{ merge (include "homeostat.labels" . | fromYaml) .Values.serviceMonitor.labels | toJson }}
spec:
  selector:
    matchLabels: {{ include "homeostat.labels" . }}
  endpoints:
    - port: http
      scheme: {{ include "homeostat.scheme" . }}
      interval: {{ .Values.serviceMonitor.interval }}
      authorization:
        credentials: {name: {{ quote .Values.secret }}, key: read}
      {{- with .Values.serviceMonitor.tlsConfig }}
      tlsConfig: {{ toJson . }}
      {{- end }}
{{- end }}
