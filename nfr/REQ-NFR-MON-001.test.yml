# Run with `homeostat test`.
- name: slow evaluations warn, and very slow ones page
  series:
    'homeostat_evaluation_duration_seconds{instance="self"}': 0.1x5 3x14 8x14
    'homeostat_refused_requests_total{instance="self", reason="overloaded"}': 0x35
  expect:
    - {at: 15m, alert: none}
    - {at: 20m, metric: evaluation_time, value: 3, alert: warning}
    - {at: 35m, metric: evaluation_time, value: 8, alert: critical}

- name: overload pages once it has lasted, and a wrong token never does
  series:
    'homeostat_evaluation_duration_seconds{instance="self"}': 0.1x30
    'homeostat_refused_requests_total{instance="self", reason="unauthorized"}': 0+50x30
    'homeostat_refused_requests_total{instance="self", reason="overloaded"}': 0x15 2+2x14
  expect:
    - {at: 15m, state: ok, alert: none}
    - {at: 20m, metric: overload_refusals, alert: warning}
    - {at: 30m, metric: overload_refusals, value: 10, alert: critical}
