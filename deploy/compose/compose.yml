# shop -> collector -> homeostat -> alertmanager, and grafana -> prometheus -> homeostat.
# Run ./make-secrets first.
name: homeostat

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

x-build: &build
  context: ../..
  dockerfile: deploy/Dockerfile

services:
  homeostat:
    <<: *confined
    build: *build
    environment: {HOMEOSTAT_CONFIG: /etc/homeostat/homeostat.yml}
    secrets: [ingest, read, admin]
    ports: ["127.0.0.1:14318:4318"]
    tmpfs: [/tmp]
    volumes:
      - ./homeostat.yml:/etc/homeostat/homeostat.yml:ro
      - ../../nfr:/etc/homeostat/requirements:ro
      - homeostat:/var/lib/homeostat

  shop:
    <<: *confined
    build: *build
    command: [demo, --send-to, "http://collector:4318"]
    depends_on: [collector]

  collector:
    <<: *confined
    image: otel/opentelemetry-collector:0.136.0
    command: [--config=/etc/otelcol/config.yaml]
    secrets: [ingest]
    ports: ["127.0.0.1:4317:4317", "127.0.0.1:4318:4318"]
    volumes: ["./collector.yml:/etc/otelcol/config.yaml:ro"]
    depends_on: [homeostat]

  alertmanager:
    <<: *confined
    image: prom/alertmanager:v0.28.1
    ports: ["127.0.0.1:9093:9093"]
    volumes:
      - ./alertmanager.yml:/etc/alertmanager/alertmanager.yml:ro
      - alertmanager:/alertmanager

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    secrets: [read]
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - prometheus:/prometheus

  grafana:
    <<: *confined
    image: grafana/grafana:12.1.1
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /run/secrets/grafana
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    secrets: [grafana]
    ports: ["127.0.0.1:3000:3000"]
    tmpfs: [/tmp]
    volumes:
      - ./grafana-datasources.yml:/etc/grafana/provisioning/datasources/homeostat.yml:ro
      - ./grafana-dashboards.yml:/etc/grafana/provisioning/dashboards/homeostat.yml:ro
      - ../../dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana

secrets:
  ingest: {file: secrets/ingest}
  read: {file: secrets/read}
  admin: {file: secrets/admin}
  grafana: {file: secrets/grafana}

volumes:
  homeostat:
  alertmanager:
  prometheus:
  grafana:
