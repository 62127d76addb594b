{{- if gt (int .Values.replicas) 1 }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "homeostat.name" . }}
  labels: {{ include "homeostat.labels" . }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{ include "homeostat.labels" . }}
{{- end }}
