data:
  entity: "TODO: the thing that the data describes"
  attributes:
    - name: "TODO: a field"
      type: "TODO: string, number, timestamp or another"
      # Personal, health and card data needs a class:
      # privacy: {classification: PII}
  # A percentage is a lower limit and a time an upper one. Each is monitored once a series of its name comes.
  # quality_targets: {completeness: {target: NUMBER, unit: percent}, timeliness: {target: NUMBER, unit: minutes}}
  quality_targets: {{quality_targets}}
  governance:
    retention_policy: "TODO: how long it is kept"
