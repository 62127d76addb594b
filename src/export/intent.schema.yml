$schema: http://json-schema.org/draft-07/schema#
title: Homeostat intent
description: A request for work, from a person or from the monitor. Fields of your own are allowed.
type: object
required: [id, title, status]
properties:
  id: {type: string, pattern: "^INT-", examples: [INT-20260302-001, INT-PERF-20260302-001]}
  title: {type: string, minLength: 1, maxLength: 200}
  description: {type: string}
  owner: {type: string, description: The owner of the breached requirement}
  labels: {type: object, description: The labels of the breached requirement}
  links: {type: object, description: "The runbook and other links of the breached requirement, by name"}
  domain: {type: string, description: The domain of the requirement that is derived from it}
  classification:
    type: object
    properties:
      work_type: {type: string}
      category: {type: string}
      priority: {enum: [critical, high, medium, low]}
      impact: {type: string}
  source:
    type: object
    properties:
      type: {type: string, description: "`runtime_feedback` marks one that the monitor keeps up to date"}
      author: {type: string}
      timestamp: {type: string}
  status: {$ref: "#/definitions/status"}
  status_history:
    type: [array, "null"]
    items:
      type: object
      required: [status]
      properties:
        status: {$ref: "#/definitions/status"}
        timestamp: {type: string}
        author: {type: string}
        comment: {type: string}
        forced: {type: boolean, description: It was completed while its incident went on}
  incident:
    type: object
    properties:
      id: {type: string}
      requirement: {$ref: "#/definitions/key"}
      subject: {type: string, description: A digest of the values of the `incident_per` labels}
      per:
        type: object
        description: The `incident_per` labels. A value that is not shareable is null
        additionalProperties: {type: [string, "null"]}
      depends_on: {type: array, items: {$ref: "#/definitions/key"}}
      recurrences: {type: integer, description: How often it was unresolved again after it had been resolved}
      kind: {enum: [breach, undecided]}
      severity: {$ref: "#/definitions/level"}
      started_at: {type: string}
      resolved_at: {type: [string, "null"]}
      affected_requirements: {type: array, items: {$ref: "#/definitions/key"}}
      affected_code: {$ref: "#/definitions/texts"}
      affected_tests: {$ref: "#/definitions/texts"}
      suspects:
        type: array
        items:
          type: object
          properties: {label: {type: string}, value: {type: string}, traffic_share: {type: number}, bad_share: {type: number}}
      new_version: {type: [object, "null"], properties: {version: {type: string}, first_seen: {type: string}}}
      value_before: {type: [number, "null"]}
      trace_ids: {$ref: "#/definitions/texts"}
      cluster: {type: string}
      worst_series:
        type: array
        items: {type: object, properties: {labels: {type: object}, value: {type: [number, "null"]}}}
      metrics: {$ref: "#/definitions/texts"}
      deviations_omitted: {type: integer}
      deviations:
        type: array
        items:
          type: object
          properties:
            metric: {type: string}
            group: {type: object}
            groups: {type: integer}
            level: {$ref: "#/definitions/level"}
            observed: {type: [number, "null"]}
            low: {type: [number, "null"]}
            high: {type: [number, "null"]}
            threshold: {type: object, properties: {operator: {type: string}, value: {type: number}, unit: {type: string}}}
            samples: {type: integer}
            window: {type: string}
            requirement_version: {type: integer}
            started_at: {type: string}
            resolved_at: {type: [string, "null"]}
            end_reason: {enum: [recovered, limit_changed, measurement_changed, group_gone, not_monitored, closed, null]}
  acceptance_criteria:
    type: [array, "null"]
    items:
      type: [string, object]
      properties: {criterion: {type: string}, testable: {type: boolean}, test_scenario: {type: string}}
  response: {$ref: "#/definitions/texts"}
  workflow:
    type: object
    properties: {id: {type: string}, mode: {type: string}, status: {type: string}, phase: {type: string}, gate: {type: string}}
  related_intents: {$ref: "#/definitions/texts"}
  derived_requirements: {type: [array, "null"], items: {$ref: "#/definitions/key"}}
  version: {type: integer, minimum: 1}
  created_at: {type: string}
  updated_at: {type: string}
definitions:
  key: {type: string, pattern: "^REQ-(F|NFR|DATA|BR)-[A-Z][A-Z0-9-]*-[0-9]{3}$"}
  status: {enum: [draft, approved, in_progress, blocked, completed, rejected]}
  level: {enum: [warning, critical]}
  texts: {type: [array, "null"], items: {type: string}}
