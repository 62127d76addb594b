# Instrumentation that exists already. `telemetry.select` reads OpenTelemetry's standard HTTP
# server histogram, so the service needs no requirement tag. Put your service's name in it.
id: REQ-NFR-HTTP-001
type: NFR
domain: HTTP
version: 1
title: Every route of the shop is quick and works
priority: high
status: approved
owner: shop
links: {runbook: "https://wiki.example.com/runbooks/slow-routes"}
description: One slow or broken route hides in the average of all, so each is judged alone.

acceptance_criteria:
  - criterion: The shop SHALL answer 99% of requests on each route within a second, and 99.9% without a server error.
    testable: true
    test_scenario: |
      Given ordinary shop traffic
      When each route is measured for 5 minutes
      Then its 99th percentile is at most 1 second
      And at least 99.9% of its replies are not 5xx

implemented_by:
  design: ["Component: Web front end"]

non_functional:
  category: reliability
  homeostasis:
    target_state:
      metrics:
        - name: route_latency_p99
          description: The time to answer a request, for each route
          threshold: {operator: "<=", value: 1, unit: seconds}
          measurement:
            method: OpenTelemetry HTTP server instrumentation
            conditions: All production traffic
          telemetry:
            select: 'http_server_request_duration_seconds{service_name="shop"}'
            by: [http_route]
            for: 5m
        - name: route_availability
          description: The share of replies that are not server errors, for each route
          threshold: {operator: ">=", value: 99.9, unit: percent}
          measurement:
            method: OpenTelemetry HTTP server instrumentation
            sample_size: minimum 200 requests
            conditions: All production traffic
          telemetry:
            select: 'http_server_request_duration_seconds{service_name="shop"}'
            bad: '{http_response_status_code=~"5.."}'
            by: [http_route]
            for: 5m
      measurement_window: 5 minutes
    deviation_response:
      on_critical:
        - Page the web on-call engineer
    validation:
      production_validation:
        method: Monitored continuously
