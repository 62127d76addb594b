apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "homeostat.name" . }}-settings
  labels: {{ include "homeostat.labels" . }}
data:
  homeostat.yml: |
    {{- include "homeostat.settings" . | nindent 4 }}
