{{- $git := .Values.requirements.git }}
{{- $scheme := include "homeostat.scheme" . | upper -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ include "homeostat.name" . }}
  labels: {{ include "homeostat.labels" . }}
spec:
  replicas: {{ .Values.replicas }}
  serviceName: {{ include "homeostat.name" . }}
  # One replica must be able to start while the other is down.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{ include "homeostat.labels" . }}
  template:
    metadata:
      labels: {{ include "homeostat.labels" . }}
      annotations:
        # Only a change that needs a restart replaces the pods.
        checksum/settings: {{ include "homeostat.startSettings" . | sha256sum | quote }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{ include "homeostat.labels" . }}
      {{- if $git.url }}
      initContainers:
        # The monitor needs its requirements to start.
        - name: git-clone
          args: [--one-time]
          {{- include "homeostat.gitSync" $git | nindent 10 }}
      {{- end }}
      containers:
        - name: homeostat
          image: {{ required "set image to the one that you built from deploy/Dockerfile" .Values.image | quote }}
          securityContext: {{ include "homeostat.confined" . }}
          resources: {{ toJson .Values.resources }}
          env:
            - {name: HOMEOSTAT_CONFIG, value: /etc/homeostat/homeostat.yml}
            {{- range .Values.env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: http, containerPort: 4318}
            - {name: grpc, containerPort: 4317}
            {{- if .Values.statsd.enabled }}
            - {name: statsd, containerPort: 8125, protocol: UDP}
            {{- end }}
          startupProbe:
            httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            timeoutSeconds: 5
          # No subPath: such a mount would never see a change.
          volumeMounts:
            - {name: settings, mountPath: /etc/homeostat, readOnly: true}
            - {name: requirements, mountPath: /etc/requirements, readOnly: true}
            - {name: secret, mountPath: /run/secrets/homeostat, readOnly: true}
            - {name: data, mountPath: /var/lib/homeostat}
            - {name: tmp, mountPath: /tmp}
        {{- if $git.url }}
        - name: git-sync
          # It keeps trying while the remote is down, and the last checkout stays in use.
          args: [--max-failures=-1]
          {{- include "homeostat.gitSync" $git | nindent 10 }}
        {{- end }}
      volumes:
        - name: settings
          configMap: {name: {{ include "homeostat.name" . }}-settings}
        - name: secret
          secret:
            secretName: {{ required "set secret to a Secret with the keys ingest, read and admin" .Values.secret | quote }}
            defaultMode: 288 # 0440
        - {name: tmp, emptyDir: {}}
        {{- if $git.url }}
        - {name: requirements, emptyDir: {}}
        - {name: git-tmp, emptyDir: {}}
        {{- else }}
        - name: requirements
          configMap: {name: {{ quote .Values.requirements.configMap }}}
        {{- end }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ .Values.storage.size }}}
