non_functional:
  # performance, security, scalability, reliability, usability or maintainability
  category: {{category}}
  # Telemetry that is tagged with these keys feeds this requirement too.
  applies_to: []
  homeostasis:
    target_state:
      # A name that ends with _p95, _mean or _max asks for that aggregate, and one that ends with
      # _success_rate or _error_rate for a share. Missing a threshold is critical.
      metrics: {{metrics}}
      acceptable_range: {{acceptable_range}}
      measurement_window: {{measurement_window}}
      # To be warned before a target is missed, add:
      # acceptable_range: {warning: NAME > NUMBER}
    # These lines go into alerts and intents.
    deviation_response:
      on_warning:
        - Tell the team that owns it
      on_critical: {{on_critical}}
    validation:
      production_validation:
        method: Monitored continuously
