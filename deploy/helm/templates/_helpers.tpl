{{/* At most 52 characters, because a StatefulSet adds a hash to its name in a label. */}}
{{- define "homeostat.name" -}}
{{- ternary .Release.Name (printf "%s-homeostat" .Release.Name) (contains "homeostat" .Release.Name) | trunc 52 | trimSuffix "-" -}}
{{- end }}

{{- define "homeostat.labels" -}}
{app.kubernetes.io/name: homeostat, app.kubernetes.io/instance: {{ quote .Release.Name }}}
{{- end }}

{{- define "homeostat.scheme" -}}
{{- if .Values.settings.tls }}https{{ else }}http{{ end -}}
{{- end }}

{{- define "homeostat.confined" -}}
{readOnlyRootFilesystem: true, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
{{- end }}

{{/* Takes the root context and a pod's number. */}}
{{- define "homeostat.podUrl" -}}
{{- $root := first . }}{{ $name := include "homeostat.name" $root -}}
{{ include "homeostat.scheme" $root }}://{{ $name }}-{{ last . }}.{{ $name }}.{{ $root.Release.Namespace }}.svc:4318
{{- end }}

{{- define "homeostat.defaults" -}}
external_url: {{ include "homeostat.podUrl" (list . 0) }}
{{- if gt (int .Values.replicas) 1 }}
peers:
  urls:
    {{- range until (int .Values.replicas) }}
    - {{ include "homeostat.podUrl" (list $ .) }}
    {{- end }}
{{- end }}
{{- if not (dig "intents" "git" "" .Values.settings) }}
intents: {dir: /var/lib/homeostat/intents}
{{- end }}
auth:
  ingest_token_file: /run/secrets/homeostat/ingest
  read_token_file: /run/secrets/homeostat/read
  admin_token_file: /run/secrets/homeostat/admin
{{- end }}

{{/* What the volumes, ports and probes depend on. */}}
{{- define "homeostat.fixed" -}}
{{- $from := .Values.requirements -}}
{{- if eq (empty $from.configMap) (empty $from.git.url) }}{{ fail "set either requirements.configMap or requirements.git.url" }}{{ end -}}
requirements: {{ ternary "/etc/requirements" (printf "/etc/requirements/current/%s" $from.git.path) (empty $from.git.url) | clean | quote }}
data: /var/lib/homeostat/data
listen: 0.0.0.0:4318
grpc_listen: 0.0.0.0:4317
{{- if hasKey .Values.settings "statsd" }}{{ fail "the chart sets settings.statsd; set statsd.enabled" }}{{ end }}
{{- if .Values.statsd.enabled }}
statsd: {listen: "0.0.0.0:8125", allow_anonymous: true}
{{- end }}
{{- end }}

{{- define "homeostat.settings" -}}
{{- $fixed := include "homeostat.fixed" . | fromYaml -}}
{{- range keys $fixed }}{{ if hasKey $.Values.settings . }}{{ fail (printf "the chart sets settings.%s" .) }}{{ end }}{{ end -}}
{{- mergeOverwrite (include "homeostat.defaults" . | fromYaml) .Values.settings $fixed | toYaml -}}
{{- end }}

{{/* The settings that only a start takes. A running monitor takes the others from the ConfigMap. */}}
{{- define "homeostat.startSettings" -}}
{{- $all := include "homeostat.settings" . | fromYaml -}}
{{- $fixed := pick $all "requirements" "data" "listen" "grpc_listen" "statsd" "auth" "tls" "history" "shareable_labels" -}}
{{- set $fixed "intents" (omit (default dict $all.intents) "warning_after") | toYaml -}}
{{- end }}

{{- define "homeostat.gitSync" -}}
image: {{ required "set requirements.git.image to an image of git-sync 4" .image | quote }}
securityContext: {{ include "homeostat.confined" . }}
resources: {{ toJson .resources }}
{{- with .envSecret }}
envFrom: [{secretRef: {name: {{ quote . }}}}]
{{- end }}
env:
  - {name: GITSYNC_REPO, value: {{ quote .url }}}
  - {name: GITSYNC_REF, value: {{ quote .ref }}}
  - {name: GITSYNC_PERIOD, value: {{ quote .period }}}
  - {name: GITSYNC_ROOT, value: /git}
  - {name: GITSYNC_LINK, value: current}
volumeMounts:
  - {name: requirements, mountPath: /git}
  - {name: git-tmp, mountPath: /tmp}
{{- end }}
