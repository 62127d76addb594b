business_rule:
  natural_language: {{natural_language}}
  # A `decision_table` may stand in for this.
  formal_logic:
    condition: "TODO: IF a condition THEN its result"
  validation:
    # Include a case on each side of every boundary.
    test_cases:
      - input: "TODO: a case"
        expected_output: "TODO: its result"
  authority:
    defined_by: "TODO: the role that set the rule"
    approved_by: "TODO: the role that approved it"
