# A gauge. Send order_queue.depth, tagged requirement=REQ-NFR-QUEUE-001.
# With several series, the worst one is judged.
id: REQ-NFR-QUEUE-001
type: NFR
domain: QUEUE
version: 1
title: Orders do not pile up
priority: medium
status: approved
owner: orders
links: {runbook: "https://wiki.example.com/runbooks/order-backlog"}
description: Orders that wait in the queue miss the next delivery van.

acceptance_criteria:
  - criterion: The order queue SHALL hold fewer than 1,000 orders.
    testable: true
    test_scenario: |
      Given the busiest hour of the week
      When the queue is sampled
      Then it holds fewer than 1,000 orders

implemented_by:
  design: ["Component: Order queue"]

non_functional:
  category: performance
  homeostasis:
    target_state:
      metrics:
        - name: order_queue_depth
          description: Orders that are paid for and not yet sent to the warehouse
          threshold: {operator: "<", value: 1000, unit: orders}
          measurement:
            method: Read from the queue by its workers
            conditions: At all times
      acceptable_range:
        warning: queue depth > 600 for 10 minutes
        critical: queue depth >= 1,000 for 5 minutes
      measurement_window: 5 minutes
    deviation_response:
      on_warning:
        - Add a worker
      on_critical:
        - Page the fulfilment on-call engineer
    validation:
      production_validation:
        method: Monitored continuously
