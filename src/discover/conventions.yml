# What `homeostat discover` recognises. docs/discover.md explains each key, and how to add a file of your own.

# Probes call these all day, and would hide the errors of real requests. Only whole routes fit: `/live/{stream}` is real.
health_checks: '([A-Z]+ )?((/api|/v[0-9]+|/-|/q|/management)*/_*(health(z|y|[-_]?check)?|live(z|ness)?|readyz?|readiness|ping)(/(live(ness)?|ready|readiness|start(up|ed)))?/?|(/-|/q)?/_*metrics/?|(/api)?/actuator(/.*)?)|.*grpc[.](health|reflection)[.].*'

# Where one service shows up in several of these, the first counts. A pattern in `bad` starts with its plainest failure.
servers:
  - name: opentelemetry-http
    source: OpenTelemetry's HTTP metrics
    duration: http_server_request_duration_seconds
    bad: ['{http_response_status_code=~"5.."}', '{error_type!=""}']
    # The Prometheus client for Ruby has a histogram of the same name, by `path`.
    route: [http_route, path]
  - name: opentelemetry-http-old
    source: OpenTelemetry's older HTTP metrics
    duration: http_server_duration_milliseconds
    unit: milliseconds
    bad: ['{http_status_code=~"5.."}', '{http_response_status_code=~"5.."}']
    route: [http_route, http_target]
  - name: micrometer
    source: Micrometer's HTTP timer
    duration: http_server_requests_seconds
    bad: ['{status=~"5.."}', '{outcome="SERVER_ERROR"}']
    route: [uri]
  - name: prometheus-http
    source: the HTTP metrics of a Prometheus client
    requests: http_requests_total
    duration: http_request_duration_seconds
    bad: ['{code=~"5.."}', '{status=~"5.."}', '{status_code=~"5.."}']
    route: [route, handler, path]
  - name: prometheus-rack
    source: the Rack metrics of the Prometheus client for Ruby
    requests: http_server_requests_total
    bad: ['{code=~"5.."}', '{status=~"5.."}']
    route: [path]
  - name: opentelemetry-rpc
    source: OpenTelemetry's RPC metrics
    protocol: RPC
    duration: rpc_server_call_duration_seconds
    bad: ['{rpc_response_status_code=~"INTERNAL|UNKNOWN|DEADLINE_EXCEEDED|UNAVAILABLE|DATA_LOSS"}', '{error_type!=""}']
    route: [rpc_method]
  - name: opentelemetry-rpc-old
    source: OpenTelemetry's older RPC metrics
    protocol: RPC
    duration: 'rpc_server_duration_milliseconds{rpc_service!~"grpc[.].*"}'
    unit: milliseconds
    bad: ['{rpc_grpc_status_code=~"13|2|4|14|15"}', '{error_type!=""}']
    route: [rpc_method]
  - name: grpc
    source: gRPC's own metrics
    protocol: RPC
    duration: grpc_server_call_duration_seconds
    bad: ['{grpc_status=~"INTERNAL|UNKNOWN|DEADLINE_EXCEEDED|UNAVAILABLE|DATA_LOSS"}']
    route: [grpc_method]
  - name: grpc-prometheus
    source: gRPC's Prometheus interceptors
    protocol: RPC
    # A stream lasts as long as its caller likes, and often ends with an error when the caller leaves.
    requests: 'grpc_server_handled_total{grpc_service!~"grpc[.].*", grpc_type!~"(?i).*stream.*"}'
    duration: 'grpc_server_handling_seconds{grpc_service!~"grpc[.].*", grpc_type!~"(?i).*stream.*"}'
    bad:
      - '{grpc_code=~"(?i)Internal|Unknown|Deadline_?Exceeded|Unavailable|Data_?Loss"}'
      - '{code=~"INTERNAL|UNKNOWN|DEADLINE_EXCEEDED|UNAVAILABLE|DATA_LOSS"}'
    route: [grpc_method]
  - name: micrometer-grpc
    source: Micrometer's gRPC timer
    protocol: RPC
    duration: 'grpc_server_processing_duration_seconds{service!~"grpc[.].*", methodType!~"(?i).*stream.*"}'
    # Its own `service` is the gRPC interface.
    service: [service_name, application, app, exported_job, job]
    bad: ['{statusCode=~"INTERNAL|UNKNOWN|DEADLINE_EXCEEDED|UNAVAILABLE|DATA_LOSS"}']
    route: [method]
  - name: micrometer-grpc-observations
    source: Micrometer's gRPC observations
    protocol: RPC
    duration: 'grpc_server_seconds{rpc_service!~"grpc[.].*", rpc_type!~"(?i).*stream.*"}'
    bad: ['{grpc_status_code=~"INTERNAL|UNKNOWN|DEADLINE_EXCEEDED|UNAVAILABLE|DATA_LOSS"}']
    route: [rpc_method]
  # Spans come after metrics, because a sampler may have skewed them.
  - name: http-spans
    source: server spans
    duration: 'span_duration{span_kind="server", rpc_system="", rpc_system_name=""}'
    bad: ['{span_status="error"}']
    route: [http_route, span_name]
  - name: rpc-spans
    source: server spans
    protocol: RPC
    duration: 'span_duration{span_kind="server", rpc_system_name!=""}'
    bad: ['{span_status="error"}']
    route: [span_name]
  - name: rpc-spans-old
    source: server spans
    protocol: RPC
    duration: 'span_duration{span_kind="server", rpc_system!=""}'
    bad: ['{span_status="error"}']
    route: [span_name]
  - name: span-metrics
    source: the Collector's span metrics
    duration: 'traces_span_metrics_duration_milliseconds{span_kind="SPAN_KIND_SERVER"}'
    unit: milliseconds
    bad: ['{status_code="STATUS_CODE_ERROR"}']
    route: [http_route, span_name]
  - name: tempo
    source: Tempo's span metrics
    duration: 'traces_spanmetrics_latency{span_kind="SPAN_KIND_SERVER"}'
    bad: ['{status_code="STATUS_CODE_ERROR"}']
    route: [http_route, span_name]
  - name: ingress-nginx
    source: ingress-nginx
    proxy: true
    requests: nginx_ingress_controller_requests
    duration: nginx_ingress_controller_request_duration_seconds
    service: [exported_service, service, ingress]
    # With 499 the caller gave up, which is all that shows of a service that hangs.
    bad: ['{status=~"5..|499"}']
    route: [path]
  - name: haproxy
    source: HAProxy
    proxy: true
    requests: 'haproxy_backend_http_responses_total{proxy!~"stats|prometheus|metrics"}'
    mean_duration: 'haproxy_backend_response_time_average_seconds{proxy!~"stats|prometheus|metrics"}'
    service: [proxy, backend]
    bad: ['{code="5xx"}']
  - name: istio
    source: Istio
    proxy: true
    requests: 'istio_requests_total{destination_service_name!~"$no_destination"}'
    duration: 'istio_request_duration_milliseconds{destination_service_name!~"$no_destination", reporter!="source"}'
    unit: milliseconds
    # Only the callers' sidecars see a service that is down, and then they know no workload for it.
    observer: reporter
    service: [destination_service_name, destination_canonical_service, destination_workload, destination_service]
    # With 0 there was no response. A gRPC call that fails has the code 200.
    bad: ['{response_code=~"5..|0"}', '{grpc_response_status=~"13|2|4|14|15"}']
  - name: envoy
    source: Envoy
    proxy: true
    requests: 'envoy_cluster_upstream_rq_xx{envoy_cluster_name!~"agent|prometheus_stats|[sx]ds[-_].*"}'
    duration: 'envoy_cluster_upstream_rq_time{envoy_cluster_name!~"agent|prometheus_stats|[sx]ds[-_].*"}'
    unit: milliseconds
    service: [envoy_cluster_name]
    bad: ['{envoy_response_code_class="5"}']

levels:
  - name: disk
    domain: DISK
    title: File systems have free space
    description: A full disk fails every write.
    exempt: {if: node_filesystem_readonly, by: [mountpoint, device]}
    metrics:
      - name: disk_free
        description: The share of a file system that is free
        operator: ">="
        unit: percent
        limits: [{warning: 20, target: 10}, {warning: 10, target: 5}]
        telemetry:
          select: 'node_filesystem_avail_bytes{fstype!~"$pseudo_types", mountpoint!~"$pseudo_mounts"}'
          divide_by: 'node_filesystem_size_bytes{fstype!~"$pseudo_types", mountpoint!~"$pseudo_mounts"}'
          by: [instance, mountpoint]
          for: 5m
      - name: disk_full_in
        description: When the last hour's trend fills it. A forecast only warns
        operator: ">="
        unit: hours
        limits: [{target: 4}]
        telemetry:
          select: 'node_filesystem_avail_bytes{fstype!~"$pseudo_types", mountpoint!~"$pseudo_mounts"}'
          aggregate: time_to_zero
          by: [instance, mountpoint]
          window: 1h
  - name: inodes
    domain: DISK
    title: File systems have free inodes
    description: A file system without inodes takes no new file, however much space is free.
    exempt: {if: node_filesystem_readonly, by: [mountpoint, device]}
    metrics:
      - name: inodes_free
        description: The share of a file system's inodes that are free
        operator: ">="
        unit: percent
        limits: [{warning: 20, target: 10}, {warning: 10, target: 5}]
        telemetry:
          select: 'node_filesystem_files_free{fstype!~"$pseudo_types", mountpoint!~"$pseudo_mounts"}'
          divide_by: 'node_filesystem_files{fstype!~"$pseudo_types", mountpoint!~"$pseudo_mounts"}'
          by: [instance, mountpoint]
          for: 5m
  - name: opentelemetry-disk
    domain: DISK
    title: File systems that the Collector watches have free space
    description: A full disk fails every write.
    metrics:
      - name: disk_used
        description: The share of a file system that is used
        operator: "<="
        unit: percent
        limits: [{warning: 80, target: 90}, {warning: 90, target: 95}]
        telemetry:
          select: 'system_filesystem_utilization{type!~"$pseudo_types", mountpoint!~"$pseudo_mounts", mode!="ro"}'
          unit: ratio
          by: [host_name, mountpoint]
          for: 5m
  - name: opentelemetry-disk-usage
    domain: DISK
    title: File systems that the Collector watches have free space
    description: A full disk fails every write.
    metrics:
      - name: disk_used
        description: The share of a file system that is used
        operator: "<="
        unit: percent
        limits: [{warning: 80, target: 90}, {warning: 90, target: 95}]
        telemetry:
          select: 'system_filesystem_usage_bytes{state="used", type!~"$pseudo_types", mountpoint!~"$pseudo_mounts", mode!="ro"}'
          # Only root can write to what is reserved.
          divide_by: 'system_filesystem_usage_bytes{state=~"used|free", type!~"$pseudo_types", mountpoint!~"$pseudo_mounts", mode!="ro"}'
          by: [host_name, mountpoint]
          for: 5m
  - name: memory
    domain: MEMORY
    title: Hosts have memory available
    description: A host that runs out of memory kills processes.
    metrics:
      - name: memory_available
        description: The share of a host's memory that is available
        operator: ">="
        unit: percent
        limits: [{warning: 10, target: 5}, {warning: 5, target: 3}]
        telemetry:
          select: node_memory_MemAvailable_bytes
          divide_by: node_memory_MemTotal_bytes
          by: [instance]
          for: 10m
  - name: opentelemetry-memory
    domain: MEMORY
    title: Hosts that the Collector watches have memory available
    description: A host that runs out of memory kills processes.
    metrics:
      - name: memory_used
        description: The share of a host's memory that is used
        operator: "<="
        unit: percent
        limits: [{warning: 90, target: 95}, {warning: 95, target: 97}]
        telemetry:
          select: 'system_memory_utilization{state="used"}'
          unit: ratio
          by: [host_name]
          for: 10m
  - name: opentelemetry-memory-usage
    domain: MEMORY
    title: Hosts that the Collector watches have memory available
    description: A host that runs out of memory kills processes.
    metrics:
      - name: memory_used
        description: The share of a host's memory that is used
        operator: "<="
        unit: percent
        limits: [{warning: 90, target: 95}, {warning: 95, target: 97}]
        telemetry:
          select: 'system_memory_usage_bytes{state="used"}'
          # The slab states are parts of these.
          divide_by: 'system_memory_usage_bytes{state=~"used|free|buffered|cached|inactive"}'
          by: [host_name]
          for: 10m
  - name: container-memory
    domain: CONTAINER
    title: Containers stay within their memory limits
    description: A container that reaches its limit is killed.
    metrics:
      - name: container_memory_used
        description: A container's working set, as a share of its limit
        operator: "<="
        unit: percent
        limits: [{warning: 90, target: 95}, {warning: 95, target: 98}]
        telemetry:
          # Series without an image are the cgroups above containers.
          select: 'container_memory_working_set_bytes{image!="", container!="POD"}'
          divide_by: 'container_spec_memory_limit_bytes{image!="", container!="POD"}'
          by: [namespace, container|name]
          for: 10m
  # kube-prometheus-stack drops cAdvisor's limits, because kube-state-metrics has them too.
  - name: kubernetes-memory
    domain: CONTAINER
    title: Containers stay within their memory limits
    description: A container that reaches its limit is killed.
    metrics:
      - name: container_memory_used
        description: A container's working set, as a share of its limit
        operator: "<="
        unit: percent
        limits: [{warning: 90, target: 95}, {warning: 95, target: 98}]
        telemetry:
          select: 'container_memory_working_set_bytes{image!="", container!~"POD|"}'
          divide_by: 'kube_pod_container_resource_limits{resource="memory"}'
          by: [namespace, container]
          for: 10m
  - name: container-cpu
    domain: CONTAINER
    title: Containers are seldom held back by their CPU limits
    description: A container that is throttled answers late.
    metrics:
      - name: container_cpu_throttled
        description: The share of scheduling periods in which a container was throttled
        operator: "<="
        unit: percent
        limits: [{warning: 50, target: 80}]
        telemetry:
          select: 'container_cpu_cfs_throttled_periods_total{image!="", container!="POD"}'
          divide_by: 'container_cpu_cfs_periods_total{image!="", container!="POD"}'
          by: [namespace, pod, container|name]
          for: 15m
  - name: probes
    domain: PROBE
    title: Probes succeed
    description: A probe sees an outage from outside, also when the service can no longer report it.
    metrics:
      - name: probe_success
        description: The share of a target's probes that succeed
        operator: ">="
        unit: percent
        limits: [{target: 99, critical: 50}]
        # One failure of two is not under 50%, and a probe every two minutes gives two in a window.
        sample_size: 2
        telemetry:
          select: probe_success
          aggregate: mean
          by: [job, instance, target]
          for: 1m
          budget: {period: 30d}
  - name: certificates
    domain: CERT
    title: Certificates are renewed in time
    description: Clients refuse a certificate that has expired.
    metrics:
      - name: certificate_valid_for
        description: The time until the first certificate of a target's chain expires
        operator: ">="
        unit: days
        limits: [{warning: 14, target: 7}]
        telemetry:
          select: probe_ssl_earliest_cert_expiry
          aggregate: time_left
          unit: seconds
          by: [job, instance, target]
  - name: cert-manager
    domain: CERT
    title: Certificates of cert-manager are renewed in time
    description: Clients refuse a certificate that has expired.
    metrics:
      - name: certificate_valid_for
        description: The time until a certificate expires
        operator: ">="
        unit: days
        limits: [{warning: 14, target: 7}]
        telemetry:
          select: certmanager_certificate_expiration_timestamp_seconds
          aggregate: time_left
          by: [exported_namespace|namespace, name]
  - name: batch
    domain: BATCH
    title: $service has succeeded lately, says $metric
    description: A job that stops running reports no error.
    names: '(.+_)?last_success(ful)?(_.+)?'
    service: [cronjob, exported_job, service_name, job]
    schedule: [kube_cronjob_status_last_schedule_time, kube_cronjob_next_schedule_time]
    metrics:
      - name: since_last_success
        description: The time since the job last succeeded
        operator: "<="
        unit: hours
        limits:
          - {warning: 0.5, target: 1}
          - {warning: 2, target: 4}
          - {warning: 8, target: 14}
          - {warning: 26, target: 30}
          - {warning: 76, target: 100}
          - {warning: 172, target: 192}
          - {warning: 750, target: 800}
        telemetry:
          select: $metric
          aggregate: age
          unit: seconds
          by: [cluster|k8s_cluster_name, exported_namespace|namespace|k8s_namespace_name]

# Each `$name` in a selector above stands for one of these.
patterns:
  no_destination: 'unknown|BlackHoleCluster|(Inbound)?PassthroughCluster.*'
  pseudo_types: 'tmpfs|devtmpfs|ramfs|rootfs|overlay|squashfs|erofs|iso9660|nsfs|autofs|proc|sysfs|efivarfs|cgroup2?|fuse[.].*'
  pseudo_mounts: '/(dev|proc|run|snap|sys|var/lib/(docker|containers|kubelet))/.+'
