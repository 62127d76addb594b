$schema: http://json-schema.org/draft-07/schema#
title: Homeostat requirement
description: One requirement. Fields of your own are allowed. `homeostat check` applies more rules than this.
type: object
required: [id, type, domain, version, title, description, priority, status, acceptance_criteria]
properties:
  id: {$ref: "#/definitions/key"}
  type: {enum: [F, NFR, DATA, BR], description: "Functional, non-functional, data or business rule"}
  domain: {type: string, pattern: "^[A-Z][A-Z0-9-]{2,14}$"}
  sequence: {type: integer, minimum: 1, maximum: 999}
  aliases:
    description: A list of other keys that it goes by, such as FR-1. Tags in code and on telemetry match them too
  imported:
    description: Kept by `homeostat import markdown`. Without it, the requirement no longer follows its source
  title: {$ref: "#/definitions/text"}
  description: {$ref: "#/definitions/text"}
  priority: {enum: [critical, high, medium, low]}
  status:
    enum: [draft, approved, implemented, validated, deprecated]
    description: A draft raises no alert, and what is deprecated is not monitored
  owner: {type: string, minLength: 1, maxLength: 200, description: The team that gets its alerts. It is their label `owner`}
  labels:
    type: [object, "null"]
    description: More labels for its alerts, intents and metrics
    maxProperties: 30
    propertyNames:
      pattern: "^[A-Za-z][ -~]*$"
      not: {enum: [requirement, domain, priority, alertname, alertstate, severity, metric, subject, caused_by, req, le]}
    additionalProperties: {type: [string, number, boolean], minLength: 1, maxLength: 200}
  links:
    type: [object, "null"]
    description: Links for its alerts, such as runbook and dashboard
    maxProperties: 30
    propertyNames: {pattern: "^[A-Za-z][ -~]*$"}
    properties: {runbook: {$ref: "#/definitions/url"}, dashboard: {$ref: "#/definitions/url"}}
    additionalProperties: {$ref: "#/definitions/url"}
  version: {type: integer, minimum: 1}
  created_at: {$ref: "#/definitions/time"}
  updated_at: {$ref: "#/definitions/time"}
  version_history:
    type: array
    items:
      type: object
      properties:
        version: {type: integer, minimum: 1}
        timestamp: {$ref: "#/definitions/time"}
        author: {type: string}
        change_type: {type: string, examples: [created, refined, deprecated]}
        comment: {type: string}
        intent: {$ref: "#/definitions/intent"}
        feedback_source:
          type: object
          properties: {stage: {type: string}, agent: {type: string}, issue: {type: string}}
  acceptance_criteria:
    type: array
    minItems: 1
    items:
      type: object
      required: [criterion]
      properties:
        criterion: {$ref: "#/definitions/text"}
        testable: {type: boolean}
        test_scenario: {type: string, description: "Given, When and Then, one a line"}
  derived_from: {type: [array, "null"], items: {$ref: "#/definitions/intent"}}
  related_requirements:
    type: [object, "null"]
    properties:
      depends_on: {type: [array, "null"], items: {$ref: "#/definitions/key"}}
      relates_to: {$ref: "#/definitions/list"}
      conflicts_with: {$ref: "#/definitions/list"}
      applies_to: {$ref: "#/definitions/list"}
  implemented_by:
    type: [object, "null"]
    properties:
      design: {$ref: "#/definitions/list"}
      tasks: {$ref: "#/definitions/list"}
      code: {$ref: "#/definitions/list"}
      tests: {$ref: "#/definitions/list"}
  validated_by:
    type: [object, "null"]
    properties:
      system_tests: {$ref: "#/definitions/list"}
      uat_tests: {$ref: "#/definitions/list"}
      production: {type: boolean}
  functional:
    type: object
    properties:
      actors: {$ref: "#/definitions/list"}
      normal_flow: {$ref: "#/definitions/list"}
      data_inputs: {$ref: "#/definitions/list"}
      error_handling: {$ref: "#/definitions/list"}
  non_functional:
    type: object
    required: [homeostasis]
    properties:
      category: {type: string, examples: [performance, security, scalability, reliability, usability, maintainability]}
      applies_to: {$ref: "#/definitions/list"}
      measurement_criteria:
        type: object
        properties: {metric: {type: string}, aggregation: {type: string}, sample_size: {type: [string, integer]}}
      homeostasis: {$ref: "#/definitions/homeostasis"}
  data:
    type: object
    required: [entity, attributes]
    properties:
      entity: {$ref: "#/definitions/text"}
      attributes:
        type: array
        minItems: 1
        items: {type: object, required: [type], properties: {name: {type: string}, type: {type: string}}}
      quality_targets:
        type: [object, "null"]
        additionalProperties:
          properties: {target: {type: [number, string]}, unit: {type: string}, telemetry: {$ref: "#/definitions/telemetry"}}
  business_rule:
    type: object
    required: [natural_language]
    properties:
      natural_language: {$ref: "#/definitions/text"}
      authority: {type: object, properties: {defined_by: {type: string}, approved_by: {type: string}}}
allOf:
  - {if: {required: [type], properties: {type: {const: F}}}, then: {required: [functional]}}
  - {if: {required: [type], properties: {type: {const: NFR}}}, then: {required: [non_functional]}}
  - {if: {required: [type], properties: {type: {const: DATA}}}, then: {required: [data]}}
  - {if: {required: [type], properties: {type: {const: BR}}}, then: {required: [business_rule]}}
definitions:
  key: {type: string, pattern: "^REQ-(F|NFR|DATA|BR)-[A-Z][A-Z0-9-]+-[0-9]{3}$"}
  intent: {type: string, pattern: "^INT-"}
  text: {type: string, minLength: 1}
  time: {type: string, description: "In UTC, like 2026-03-02T10:00:00Z"}
  url: {type: string, pattern: "^https?://"}
  list: {type: [array, string, "null"]}
  duration: {type: string, examples: [30s, 5 minutes, 1h]}
  conditions:
    type: [string, array]
    items: {type: string}
    description: When to alert, as in `p95 > 500ms for 5 minutes`
  homeostasis:
    type: object
    required: [target_state]
    properties:
      target_state:
        type: object
        required: [metrics]
        properties:
          metrics: {type: array, minItems: 1, items: {$ref: "#/definitions/metric"}}
          acceptable_range:
            type: object
            additionalProperties: false
            properties: {warning: {$ref: "#/definitions/conditions"}, critical: {$ref: "#/definitions/conditions"}}
          measurement_window: {$ref: "#/definitions/duration"}
          evaluation_frequency: {enum: [continuous, hourly, daily]}
      deviation_response:
        type: object
        properties: {on_warning: {$ref: "#/definitions/list"}, on_critical: {$ref: "#/definitions/list"}}
      validation:
        type: object
        properties:
          production_validation: {type: object, properties: {alert_conditions: {$ref: "#/definitions/conditions"}}}
  metric:
    type: object
    required: [name, description, threshold, measurement]
    properties:
      name: {type: string, description: "An ending such as _p95, _mean or _success_rate gives the aggregate"}
      description: {$ref: "#/definitions/text"}
      threshold:
        type: object
        required: [operator, value, unit]
        additionalProperties: false
        properties:
          operator: {enum: ["<", "<=", ">", ">=", "==", "!="]}
          value: {type: [number, string], pattern: "^\\s*[-+.0-9]"}
          unit: {type: string, examples: [milliseconds, percent, requests per second, attempts per 15 minutes]}
      measurement:
        type: object
        required: [method]
        properties: {method: {type: string}, conditions: {type: string}, sample_size: {type: [string, integer]}}
      telemetry: {$ref: "#/definitions/telemetry"}
  telemetry:
    type: [object, "null"]
    additionalProperties: false
    properties:
      select: {type: string, description: A PromQL selector. With it the series need no tag}
      good: {type: string, description: Matchers or a selector for the good events}
      bad: {type: string, description: Matchers or a selector for the bad events}
      aggregate: {type: string, examples: [p95, mean, max, min, count, sum, rate, last, apdex, age, time_left, time_to_zero]}
      divide_by: {type: string, description: A selector. Gauges are divided pair by pair and counters by their increases}
      satisfied: {type: string, description: The longest time that satisfies in an Apdex score, examples: [250ms]}
      relative_to: {type: string, description: Judges the value as a share of what it was this long ago, examples: [1h, 1d, 1 week]}
      attribute: {type: string, description: The attribute of a span or log record that holds its value}
      overrides:
        type: array
        description: Other targets. The first that a group matches holds
        maxItems: 200
        items:
          type: object
          required: [match, value]
          additionalProperties: false
          properties: {match: {type: string, examples: ['{service="search"}']}, value: {type: [number, string]}}
      combine: {enum: [sum, mean, avg, min, max], description: How several gauges make one value}
      by: {type: [array, string], description: Labels. Each combination of their values gets a verdict}
      incident_per: {type: [array, string], description: Some of the `by` labels. Each combination of their values gets its own incident and intent}
      unit: {type: [string, integer], description: "The source's unit, where it declares none"}
      window: {$ref: "#/definitions/duration"}
      for: {$ref: "#/definitions/duration"}
      clear_after: {$ref: "#/definitions/duration"}
      no_data: {enum: [alert, critical, ok]}
      alert: {type: boolean, description: False for a target that only a load test should judge}
      budget:
        type: [object, "null"]
        description: Sets the period of the error budget, and has its burn alert
        additionalProperties: false
        properties:
          period:
            description: A rolling length, or a period that starts afresh by the calendar
            anyOf: [{enum: [calendar_week, calendar_month, calendar_quarter]}, {$ref: "#/definitions/duration"}]
          timezone: {type: string, description: The zone of a calendar period, default: UTC, examples: [Europe/Berlin]}
          alerts: {type: boolean}
      backend: {type: boolean, description: Whether the metrics backend feeds it}
      query: {type: string, description: "PromQL for the backend, in which $window is the window. Under a time, size or share limit, it needs unit"}
      trust_estimates: {type: boolean, description: Lets an interpolated percentile or a forecast page}
