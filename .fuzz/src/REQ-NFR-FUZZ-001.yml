# Every aggregate, on a name that is short enough for a fuzzer to find, and on spans and logs.
id: REQ-NFR-FUZZ-001
non_functional:
  homeostasis:
    target_state:
      metrics:
        - {name: a_p95, threshold: {operator: '<', value: 500, unit: ms}, telemetry: {select: a, for: 1s}}
        - {name: a_mean, threshold: {operator: '<', value: 500, unit: ms}, telemetry: {select: a, for: 1s}}
        - {name: a_max, threshold: {operator: '<', value: 500, unit: ms}, telemetry: {select: a, for: 1s}}
        - {name: a_min, threshold: {operator: '<', value: 500, unit: ms}, telemetry: {select: a, for: 1s}}
        - {name: a_p5, threshold: {operator: '>', value: 0, unit: things}, telemetry: {select: a, by: b}}
        - {name: a, threshold: {operator: '!=', value: 1, unit: things}, telemetry: {select: a}}
        - {name: rate, threshold: {operator: '>', value: 1, unit: per second}, telemetry: {select: a, aggregate: rate}}
        - {name: share, threshold: {operator: '>', value: 99, unit: percent}, telemetry: {select: a}}
        - {name: good, threshold: {operator: '>', value: 99, unit: percent}, telemetry: {select: a, good: '{le="1"}'}}
        - {name: bad, threshold: {operator: '<', value: 1, unit: percent}, telemetry: {select: a, bad: '{b="c"}'}}
        - {name: span_p99, threshold: {operator: '<', value: 1, unit: s}, telemetry: {select: span_duration}}
        - {name: logs, threshold: {operator: '<', value: 1, unit: percent}, telemetry: {select: log_records, bad: '{severity="error"}', by: b}}
