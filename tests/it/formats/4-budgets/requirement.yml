id: REQ-NFR-PERF-001
non_functional:
  homeostasis:
    target_state:
      metrics:
        - {name: success_rate, threshold: {operator: ">=", value: 99, unit: percent}, telemetry: {select: 'requests_total{route=~"/pay|/c\\w+",  zone!="é"}', bad: '{code="500"}', by: [route, zone], window: 1h}}
        - {name: latency_p99_9, threshold: {operator: "<", value: 500, unit: ms}, telemetry: {window: 1h, budget: {period: 7d}}}
        - {name: span_p50, threshold: {operator: "<", value: 500, unit: ms}, telemetry: {select: span_duration, window: 1h}}
        - {name: workers, threshold: {operator: ">", value: 5, unit: workers}, telemetry: {combine: sum, window: 1h}}
        - {name: queue, threshold: {operator: "<", value: 5, unit: jobs}, telemetry: {for: 1h, window: 1h}}
        - {name: traffic, threshold: {operator: "<", value: 5, unit: MB/s}, telemetry: {aggregate: rate, unit: bytes, window: 90m}}
        - {name: lag, threshold: {operator: "<", value: 5, unit: s}, telemetry: {query: 'max(lag{b="2", a="1"})', unit: s}}
