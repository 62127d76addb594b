# Required: the image that you built from deploy/Dockerfile, with its tag or digest.
image: ""
imagePullSecrets: []

# Required: a Secret with the tokens `ingest`, `read` and `admin`. All of its keys appear
# in /run/secrets/homeostat/, so it can also hold the files that `settings` names.
secret: ""

# Required: either `configMap` or `git.url`.
requirements:
  # A ConfigMap whose keys are REQ-*.yml files.
  configMap: ""
  git:
    url: ""
    # Required with `url`: an image of git-sync 4.
    image: ""
    ref: HEAD
    # The requirements folder in the repository.
    path: nfr
    period: 30s
    # A Secret of variables for git-sync, such as GITSYNC_USERNAME and GITSYNC_PASSWORD.
    envSecret: ""
    resources:
      requests: {cpu: 10m, memory: 32Mi}

# 2 makes an HA pair. Each replica needs the whole stream. The chart gives them each other's addresses as `peers`.
replicas: 1

# Any of homeostat.yml, such as `receivers`, `backend` or `intents.git`. It goes into a ConfigMap,
# so name secrets by their `_file` settings. The chart sets `requirements`, `data` and the addresses.
settings: {}

# Opens UDP port 8125. StatsD has no tokens, so whatever can reach the pods can then send to it.
statsd:
  enabled: false

# More variables for the monitor, as in a container's `env`.
env: []

# Each replica's own volume.
storage:
  size: 5Gi
  className: ""

# Needs the Prometheus Operator.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
  # For when `settings.tls` is set.
  tlsConfig: {}

# The monitor follows the memory limit, and turns new series away from three quarters of it.
# 1Gi holds over a million counters.
resources:
  requests: {cpu: 100m, memory: 128Mi}
  limits: {memory: 1Gi}
nodeSelector: {}
tolerations: []
