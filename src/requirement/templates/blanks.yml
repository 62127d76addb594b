# What a draft says where nothing is known yet.
priority: medium
status: draft
description: "TODO: what is needed, for whom, and why"
acceptance_criteria:
  - criterion: "TODO: WHEN [trigger], the [system] SHALL [response]"
    testable: true
    test_scenario: |
      Given [a starting state]
      When [something happens]
      Then [what can be observed]
derived_from: []
relates_to: []
actors:
  - {name: "TODO: a kind of user, or another system", role: "TODO: its part"}
normal_flow:
  - {step: 1, action: "TODO: what happens first"}
data_inputs:
  - {name: "TODO: an input", type: "TODO: its type", validation: "TODO: what makes it valid"}
error_handling:
  - {error: "TODO: what can go wrong", response: "TODO: what the system does then"}
category: performance
metrics:
  - name: todo_metric_name
    description: "TODO: what is measured; also set the name and the threshold"
    threshold: {operator: "<=", value: 0, unit: TODO}
    measurement: {method: "TODO: where and how", conditions: "TODO: under what load"}
on_critical: [Page the on-call engineer]
measurement_window: 5 minutes
natural_language: "TODO: the rule, in the words of those who set it"
