# Homeostat watches itself. Nothing needs to be sent: it feeds these from its own metrics.
id: REQ-NFR-MON-002
type: NFR
domain: MON
version: 1
title: The monitor loses nothing
priority: high
status: approved
owner: platform
links: {runbook: "https://wiki.example.com/runbooks/monitor-losses"}
description: An alert that nobody hears of, or an intent that is never written, helps nobody.

acceptance_criteria:
  - criterion: The monitor SHALL deliver every message, and write every intent within 30 minutes.
    testable: true
    test_scenario: |
      Given receivers and an intents folder that work
      When a requirement is breached
      Then no message is lost, and no intent is left waiting

implemented_by:
  design: ["Component: Homeostat"]

non_functional:
  category: reliability
  homeostasis:
    target_state:
      metrics:
        - name: lost_messages
          description: Messages that a receiver refused, or that a full outbox dropped
          threshold: {operator: "<=", value: 0, unit: messages}
          measurement:
            method: Counted by the monitor
            conditions: Wherever there is a receiver
          telemetry:
            select: 'homeostat_messages_total{instance="self", outcome=~"refused|overflowed"}'
            no_data: ok
        - name: waiting_intent_updates
          description: Updates that can't be written or pushed yet
          threshold: {operator: "<=", value: 0, unit: updates}
          measurement:
            method: Counted by the monitor
            conditions: At all times
          telemetry:
            select: 'homeostat_intent_backlog{instance="self"}'
            for: 30m
      acceptable_range:
        warning: waiting_intent_updates > 0 for 5 minutes
      measurement_window: 5 minutes
    deviation_response:
      on_warning:
        - Read the problems that `homeostat status` lists
      on_critical:
        - Try each receiver with `homeostat notify test`
    validation:
      production_validation:
        method: Monitored continuously
