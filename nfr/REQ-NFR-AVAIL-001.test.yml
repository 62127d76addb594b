# Run with `homeostat test`. `0+1000x80` is 0, and then 80 values that each add 1,000.
- name: an outage pages after its two minutes, and the page ends with it
  interval: 15s
  series:
    'checkout_attempts_total{requirement="REQ-NFR-AVAIL-001", outcome="success"}': 0+1000x120
    'checkout_attempts_total{requirement="REQ-NFR-AVAIL-001", outcome="failure"}': 0x40 250+250x23 6000x55
  expect:
    - {at: 10m, state: ok, value: 100, alert: none}
    - {at: 11m, state: critical, alert: warning}
    - {at: 16m, value: 80, alert: critical}
    - {at: 25m, state: ok, alert: none}

- name: one bad scrape only warns
  interval: 15s
  series:
    'checkout_attempts_total{requirement="REQ-NFR-AVAIL-001", outcome="success"}': 0+1000x80
    'checkout_attempts_total{requirement="REQ-NFR-AVAIL-001", outcome="failure"}': 0x40 500x39
  expect:
    - {at: 13m, value: "< 99.5", alert: warning}
    - {at: 20m, alert: none}
