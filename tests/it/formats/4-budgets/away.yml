id: REQ-NFR-PERF-002
non_functional:
  homeostasis:
    target_state:
      metrics:
        - {name: job_success_rate, threshold: {operator: ">=", value: 90, unit: percent}, telemetry: {select: jobs_total}}
