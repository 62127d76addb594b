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
        forced: {type: boolean, description: It was completed without proof}
        outcome: {$ref: "#/definitions/outcome"}
  outcome: {$ref: "#/definitions/outcome"}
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
      duration: {type: [string, "null"]}
      worst: {type: object, description: The worst value of each metric, additionalProperties: {type: number}}
      selector: {type: [string, "null"]}
      url: {type: string, description: The requirement's page on the monitor}
      command: {type: string, description: It gives live evidence}
      pinned:
        type: array
        description: What has breached, and must recover before the intent is completed
        items:
          type: object
          required: [metric, groups]
          properties:
            metric: {type: string}
            is_external: {type: boolean}
            terms: {type: object, description: The measurement and the limits}
            groups:
              type: array
              items: {type: object, properties: {labels: {type: object}, end_reason: {$ref: "#/definitions/end_reason"}}}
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
            end_reason: {$ref: "#/definitions/end_reason"}
            duration: {type: [string, "null"]}
            worst: {type: number}
            bad_events: {type: number}
            budget_spent: {type: number, description: A share of the period's error budget}
            findings: {type: object, description: Its own suspects and the like}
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
  outcome: {enum: [verified, requirement_changed, unverified, null]}
  end_reason: {enum: [recovered, limit_changed, measurement_changed, group_gone, not_monitored, closed, null]}
  level: {enum: [warning, critical]}
  texts: {type: [array, "null"], items: {type: string}}
