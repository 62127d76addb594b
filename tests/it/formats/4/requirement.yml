id: REQ-NFR-PERF-001
non_functional:
  homeostasis:
    target_state:
      metrics:
        - {name: load, threshold: {operator: "<", value: 100, unit: jobs}}
        - {name: errors, threshold: {operator: "<", value: 100, unit: per 5 minutes}, telemetry: {no_data: ok}}
        - {name: latency_p95, threshold: {operator: "<", value: 500, unit: ms}, telemetry: {no_data: ok}}
        - {name: size_median, threshold: {operator: "<", value: 9, unit: items}, telemetry: {no_data: ok}}
