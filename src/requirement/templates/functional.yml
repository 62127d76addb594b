functional:
  # Who or what takes part.
  actors: {{actors}}
  # The steps when all goes well.
  normal_flow: {{normal_flow}}
  data_inputs: {{data_inputs}}
  error_handling: {{error_handling}}
