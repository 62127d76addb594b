receivers:
  otlp:
    protocols:
      grpc: {endpoint: "0.0.0.0:4317"}
      http: {endpoint: "0.0.0.0:4318"}
exporters:
  # Collectors from 2026 on call this exporter otlp_http.
  otlphttp/homeostat:
    endpoint: http://homeostat:4318
    headers: {authorization: "Bearer ${file:/run/secrets/ingest}"}
service:
  pipelines:
    metrics: {receivers: [otlp], exporters: [otlphttp/homeostat]}
    traces: {receivers: [otlp], exporters: [otlphttp/homeostat]}
