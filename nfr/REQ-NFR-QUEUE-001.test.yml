# Run with `homeostat test`. `100x9` is ten values of 100, one each minute.
- name: a queue that stays full pages after five minutes
  series:
    'order_queue_depth{requirement="REQ-NFR-QUEUE-001", queue="parcels"}': 100x9 1200x9 100x9
    'order_queue_depth{requirement="REQ-NFR-QUEUE-001", queue="letters"}': 20x29
  expect:
    - {at: 9m, value: 100, alert: none}
    - {at: 14m, state: critical, value: 1200, alert: none}
    - {at: 15m, alert: critical}
    - {at: 23m, state: ok, alert: none}

- name: workers that stop reporting are noticed
  series:
    'order_queue_depth{requirement="REQ-NFR-QUEUE-001"}': 100x9 stale
  expect:
    - {at: 9m, state: ok}
    - {at: 20m, state: no_data, value: none, alert: no_data}
