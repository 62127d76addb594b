# A count for each value of a label. Send a counter named failed_logins, tagged
# requirement=REQ-NFR-SEC-001, with the label account. The unit sets the window.
id: REQ-NFR-SEC-001
type: NFR
domain: SEC
version: 1
title: Nobody gets to guess at an account's password
priority: high
status: approved
owner: security
links: {runbook: "https://wiki.example.com/runbooks/password-guessing"}
description: Many failed logins on one account suggest that somebody is guessing its password.

acceptance_criteria:
  - criterion: The login service SHALL see fewer than 10 failed logins for any account in 15 minutes.
    testable: true
    test_scenario: |
      Given one account
      When its password is entered wrongly again and again
      Then the account is locked before the tenth try

implemented_by:
  design: ["Component: Login"]

non_functional:
  category: security
  homeostasis:
    target_state:
      metrics:
        - name: failed_logins_per_account
          description: Wrong passwords entered for one account
          threshold: {operator: "<", value: 10, unit: attempts per 15 minutes}
          measurement:
            method: Counted in the login handler
            conditions: Existing accounts only
          telemetry:
            no_data: ok  # the counter does not exist until somebody mistypes
    deviation_response:
      on_critical:
        - Lock the account
        - Find out why the lockout did not stop the attempts
    validation:
      production_validation:
        method: Monitored continuously
