# Run with `homeostat test`.
- name: one lost message pages at once
  series:
    'homeostat_messages_total{instance="self", outcome="delivered"}': 0+3x10
    'homeostat_messages_total{instance="self", outcome="refused"}': 0x5 1x4
    'homeostat_intent_backlog{instance="self"}': 0x10
  expect:
    - {at: 5m, state: ok, alert: none}
    - {at: 6m, metric: lost_messages, value: 1, alert: critical}

- name: an intent that waits warns, and pages after half an hour
  series:
    'homeostat_intent_backlog{instance="self"}': 0x4 1x35
  expect:
    - {at: 9m, alert: none}
    - {at: 11m, metric: waiting_intent_updates, alert: warning}
    - {at: 36m, metric: waiting_intent_updates, alert: critical}
    - {at: 36m, metric: lost_messages, state: ok, value: none}
