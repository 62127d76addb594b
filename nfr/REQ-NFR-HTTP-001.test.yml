# Run with `homeostat test`. A histogram is written as its buckets, each with all that lies below its edge.
- name: a slow route pages, and the others stay well
  interval: 30s
  series:
    'http_server_request_duration_seconds_bucket{service_name="shop", http_route="/", http_response_status_code="200", le="1"}': 0+5000x40
    'http_server_request_duration_seconds_bucket{service_name="shop", http_route="/", http_response_status_code="200", le="+Inf"}': 0+5000x40
    'http_server_request_duration_seconds_bucket{service_name="shop", http_route="/pay", http_response_status_code="200", le="1"}': 0+100x20 2050+50x19
    'http_server_request_duration_seconds_bucket{service_name="shop", http_route="/pay", http_response_status_code="200", le="+Inf"}': 0+100x40
  expect:
    - {at: 10m, state: ok, alert: none}
    - {at: 17m, metric: route_latency_p99, group: {http_route: /pay}, alert: critical}
    - {at: 17m, metric: route_latency_p99, group: {http_route: /}, state: ok, alert: none}
    - {at: 17m, metric: route_availability, alert: none}

- name: server errors page, and missing pages do not
  interval: 30s
  series:
    'http_server_request_duration_seconds_bucket{service_name="shop", http_route="/pay", http_response_status_code="200", le="1"}': 0+90x40
    'http_server_request_duration_seconds_bucket{service_name="shop", http_route="/pay", http_response_status_code="200", le="+Inf"}': 0+90x40
    'http_server_request_duration_seconds_bucket{service_name="shop", http_route="/pay", http_response_status_code="404", le="1"}': 0+6x40
    'http_server_request_duration_seconds_bucket{service_name="shop", http_route="/pay", http_response_status_code="404", le="+Inf"}': 0+6x40
    'http_server_request_duration_seconds_bucket{service_name="shop", http_route="/pay", http_response_status_code="503", le="1"}': 0x20 4+4x19
    'http_server_request_duration_seconds_bucket{service_name="shop", http_route="/pay", http_response_status_code="503", le="+Inf"}': 0x20 4+4x19
  expect:
    - {at: 10m, metric: route_availability, value: 100, alert: none}
    - {at: 17m, metric: route_availability, value: 96, alert: critical}
