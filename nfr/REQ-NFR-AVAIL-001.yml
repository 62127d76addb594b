# Availability. Send a counter named checkout.attempts, tagged requirement=REQ-NFR-AVAIL-001,
# with outcome=success or outcome=failure.
id: REQ-NFR-AVAIL-001
type: NFR
domain: AVAIL
version: 1
title: Checkouts succeed
priority: critical
status: approved
owner: checkout
links: {runbook: "https://wiki.example.com/runbooks/checkout-errors"}
description: A checkout that fails through our fault is a lost order.

acceptance_criteria:
  - criterion: The checkout SHALL complete at least 99.5% of attempts.
    testable: true
    test_scenario: |
      Given ordinary shop traffic
      When checkouts are counted for 5 minutes
      Then at least 99.5% of them have succeeded

implemented_by:
  design: ["Component: Checkout"]

non_functional:
  category: reliability
  homeostasis:
    target_state:
      metrics:
        - name: checkout_success_rate
          description: The share of checkout attempts that end in an order
          threshold: {operator: ">=", value: 99.5, unit: percent}
          measurement:
            method: Counted in the checkout handler
            conditions: A declined card is a success, since the shop did its part
      acceptable_range:
        warning: success rate < 99.7%
        critical: success rate < 99.5% for 2 minutes
      measurement_window: 5 minutes
    deviation_response:
      on_warning:
        - Tell the checkout team
      on_critical:
        - Page the checkout on-call engineer
        - Post on the status page
    validation:
      production_validation:
        method: Monitored continuously
