# Run with `homeostat test`. A histogram is written as its buckets, each with all that lies below its edge.
- name: a checkout that slows down warns, and then pages
  interval: 30s
  series:
    'checkout_latency_seconds_bucket{requirement="REQ-NFR-PERF-001", le="0.4"}': 0+100x20 2080+80x39
    'checkout_latency_seconds_bucket{requirement="REQ-NFR-PERF-001", le="0.5"}': 0+100x40 4080+80x19
    'checkout_latency_seconds_bucket{requirement="REQ-NFR-PERF-001", le="1"}': 0+100x60
    'checkout_latency_seconds_bucket{requirement="REQ-NFR-PERF-001", le="+Inf"}': 0+100x60
  expect:
    - {at: 10m, state: ok, value: "< 400", alert: none}
    - {at: 20m, value: 475, alert: warning}
    - {at: 26m, value: "> 500", alert: critical}

- name: a few quick checkouts at night give no verdict, and no alert
  interval: 30s
  series:
    'checkout_latency_seconds_bucket{requirement="REQ-NFR-PERF-001", le="0.4"}': 0+1x40
    'checkout_latency_seconds_bucket{requirement="REQ-NFR-PERF-001", le="0.5"}': 0+1x40
    'checkout_latency_seconds_bucket{requirement="REQ-NFR-PERF-001", le="+Inf"}': 0+1x40
  expect:
    - {at: 20m, state: insufficient_data, alert: none}
