# Run with `homeostat test`.
- name: the tenth wrong password pages, for that account alone
  series:
    'failed_logins_total{requirement="REQ-NFR-SEC-001", account="ada"}': 0+1x12
    'failed_logins_total{requirement="REQ-NFR-SEC-001", account="bob"}': 0 1 2x10
  expect:
    - {at: 9m, alert: none}
    - {at: 10m, group: {account: ada}, value: 10, alert: critical}
    - {at: 10m, group: {account: bob}, value: 2, alert: none}

- name: all is well while nobody mistypes
  series: {}
  expect:
    - {at: 1h, state: ok, alert: none}
