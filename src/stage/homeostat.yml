# Settings for homeostat. Paths are relative to this file. For completion in an editor, see
# `homeostat export schema --help`.
requirements: {{requirements}}
intents:
  dir: {{intents}}
  # How long a warning lasts before it becomes an intent. A critical alert becomes one at once.
  warning_after: 30m

# Any address but loopback calls for tokens, under `auth`.
#listen: 127.0.0.1:4318
#grpc_listen: 127.0.0.1:4317

# Prometheus targets to scrape. OTLP, remote write and pushes need no setting.
#scrape:
#  - targets: ["127.0.0.1:9100"]
#    interval: 15s
#    labels: {requirement: REQ-NFR-EXAMPLE-001}

# Who is told of alerts. Try one with `homeostat notify test NAME`.
#receivers:
#  - name: team
#    slack: {url_file: /run/secrets/slack}
#  - name: pager
#    pagerduty: {routing_key_file: /run/secrets/pagerduty}
