# Homeostat watches itself. Nothing needs to be sent: it feeds these from its own metrics.
id: REQ-NFR-MON-001
type: NFR
domain: MON
version: 1
title: The monitor keeps up
priority: high
status: approved
owner: platform
links: {runbook: "https://wiki.example.com/runbooks/monitor-behind"}
description: A verdict that comes late, or rests on part of the data, is no verdict.

acceptance_criteria:
  - criterion: The monitor SHALL finish each evaluation within 5 seconds, and turn no request away for overload.
    testable: true
    test_scenario: |
      Given the usual telemetry
      When the monitor evaluates and saves
      Then it takes under 5 seconds, and no sender is told to come back

implemented_by:
  design: ["Component: Homeostat"]

non_functional:
  category: performance
  homeostasis:
    target_state:
      metrics:
        - name: evaluation_time
          description: One evaluation of every requirement, with its commit
          threshold: {operator: "<", value: 5, unit: seconds}
          measurement:
            method: Timed by the monitor
            conditions: At all times
          telemetry:
            select: 'homeostat_evaluation_duration_seconds{instance="self"}'
            aggregate: max
            for: 10m
        - name: overload_refusals
          description: Requests and connections that came when there was no room
          threshold: {operator: "<=", value: 0, unit: requests}
          measurement:
            method: Counted by the monitor
            conditions: At all times
          telemetry:
            select: 'homeostat_refused_requests_total{instance="self", reason=~"overloaded|connections"}'
            for: 10m
      acceptable_range:
        warning: evaluation_time > 2 seconds for 10 minutes
      measurement_window: 5 minutes
    deviation_response:
      on_warning:
        - Look for an objective with far more series or groups than it needs
      on_critical:
        - Give the monitor more cores or a faster disk, or send it only the series that it uses
    validation:
      production_validation:
        method: Monitored continuously
