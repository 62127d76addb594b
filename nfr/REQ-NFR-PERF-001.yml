# Latency. Send a histogram named checkout.latency, tagged requirement=REQ-NFR-PERF-001,
# with bucket edges at 400 and 500 ms so that both limits can be decided.
id: REQ-NFR-PERF-001
type: NFR
domain: PERF
version: 1
title: Checkout answers within half a second
priority: high
status: approved
owner: checkout
links: {runbook: "https://wiki.example.com/runbooks/checkout-latency"}
description: Shoppers abandon a checkout that hesitates, so nearly all of them must get a quick answer.

acceptance_criteria:
  - criterion: WHILE the shop is open, the checkout SHALL answer 95% of requests in under 500 ms.
    testable: true
    test_scenario: |
      Given ordinary shop traffic
      When checkouts are timed for 5 minutes
      Then their 95th percentile is below 500 ms

implemented_by:
  design: ["Component: Checkout"]

non_functional:
  category: performance
  homeostasis:
    target_state:
      metrics:
        - name: checkout_latency_p95
          description: The time from pressing "Pay" to the confirmation
          threshold: {operator: "<", value: 500, unit: milliseconds}
          measurement:
            method: Timed in the checkout handler
            sample_size: minimum 100 requests
            conditions: All production traffic
      acceptable_range:
        warning: p95 > 400ms
        critical: p95 > 500ms for 2 minutes
      measurement_window: 5 minutes
    deviation_response:
      on_warning:
        - Tell the checkout team
      on_critical:
        - Page the checkout on-call engineer
        - Check the payment provider's status
        - Roll back the last release if it is under an hour old
    validation:
      production_validation:
        method: Monitored continuously
