//! `homeostat discover`: what it recognises, the limits that it proposes, and whom they wake.

use std::collections::BTreeMap;
use std::f64::consts::TAU;
use std::fmt::Write;

use homeostat::engine::{Engine, EngineSettings, LONGEST_TICK};
use homeostat::objective;
use homeostat::telemetry::exposition::{self, ExpositionFormat, Timing};
use homeostat::telemetry::{Batch, Protocol, Replaced};
use serde_json::{Value, json};

use crate::support::*;

const EDGES: [f64; 9] = [0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0];
const OTEL: &str = "http_server_request_duration_seconds";

/// The lines of a histogram, from the count in each bucket of `EDGES`, and past them.
fn lines(name: &str, labels: &str, counts: &[u64; 10]) -> String {
    let scale = if name.ends_with("seconds") || name.ends_with("latency") { 1.0 } else { 1000.0 };
    let edges = EDGES.iter().map(|edge| (edge * scale).to_string()).chain(["+Inf".into()]);
    let (mut text, mut running) = (String::new(), 0);
    for (edge, count) in edges.zip(counts) {
        running += count;
        writeln!(text, "{name}_bucket{{{labels},le=\"{edge}\"}} {running}").unwrap();
    }
    text + &format!("{name}_sum{{{labels}}} {}\n{name}_count{{{labels}}} {running}\n", running as f64 * 10.0 * scale)
}

/// `count` requests that each took `seconds`.
fn timed(name: &str, labels: &str, count: u64, seconds: f64) -> String {
    let mut counts = [0; 10];
    counts[EDGES.partition_point(|edge| *edge < seconds)] = count;
    lines(name, labels, &counts)
}

fn shop(route: &str, status: u32, count: u64, seconds: f64) -> String {
    let labels = format!("service_name=\"shop\",http_route=\"{route}\",http_response_status_code=\"{status}\"");
    timed(OTEL, &labels, count, seconds)
}

fn stamped(text: &str, second: u32) -> String {
    text.lines().map(|line| format!("{line} {}\n", (EPOCH + i64::from(second)) * 1000)).collect()
}

fn recorded(text: &str) -> Workspace {
    let workspace = Workspace::new();
    workspace.write("seen.prom", stamped(text, 0));
    workspace
}

fn proposals(workspace: &Workspace, more: &str) -> Vec<Value> {
    workspace.json(&format!("discover seen.prom {more}"))["proposals"].as_array().unwrap().clone()
}

fn field(proposals: &[Value], name: &str) -> Value {
    proposals.iter().map(|proposal| proposal[name].clone()).collect()
}

/// The written drafts, approved, on a virtual clock.
struct Watch {
    engine: Engine,
    second: u32,
    /// Each one's metric and group.
    pages: Vec<String>,
}

impl Watch {
    fn of(workspace: &Workspace) -> Self {
        let mut compiled = objective::compile_folder(&workspace.path(".ai-workspace/requirements")).unwrap().1;
        compiled.models.iter_mut().for_each(|model| model.is_draft = false);
        Self { engine: Engine::new(compiled.models, EngineSettings::default(), at(0.0)), second: 0, pages: Vec::new() }
    }

    /// Scrapes `text`, and lets a minute pass.
    fn minute(&mut self, text: &str) {
        let mut batch = Batch::new(Protocol::Scrape);
        let origin = batch.sender("");
        batch.replace(origin, Replaced::All);
        let timing = Timing::Scraped(at(self.second.into()));
        exposition::decode(text.as_bytes(), ExpositionFormat::Text, timing, &mut batch, origin).unwrap();
        self.engine.ingest(&batch, at(self.second.into()));
        for second in (self.second..self.second + 60).step_by(LONGEST_TICK.as_secs() as usize) {
            for event in self.engine.evaluate(at(second.into())).into_iter().flat_map(|it| it.events) {
                if event.change.name() == Some("critical") {
                    self.pages.push(homeostat::text::metric_label(&event.metric.name, &event.metric.group));
                }
            }
        }
        self.second += 60;
    }
}

/// Every convention, after `n` minutes of the same traffic.
fn everything(n: u64) -> String {
    let (many, now) = (2000 * n, EPOCH);
    let histograms = [
        (OTEL, r#"service_name="new",http_route="/a",http_response_status_code="200""#),
        ("http_server_duration_milliseconds", r#"job="team/old",http_target="/a",http_status_code="200""#),
        ("http_server_requests_seconds", r#"application="spring",uri="/a",status="200""#),
        ("rpc_server_duration_milliseconds", r#"job="rpc-old",rpc_method="Get",rpc_grpc_status_code="0""#),
        ("rpc_server_call_duration_seconds", r#"job="rpc-new",rpc_method="a/Get",rpc_response_status_code="OK""#),
        ("grpc_server_call_duration_seconds", r#"job="grpc",grpc_method="a/Get",grpc_status="OK""#),
        ("grpc_server_handling_seconds", r#"job="grpc-go",grpc_method="Get",grpc_type="unary""#),
        ("grpc_server_processing_duration_seconds", r#"job="grpc-java",service="a.B",method="Get",statusCode="OK""#),
        ("istio_request_duration_milliseconds", r#"destination_workload="mesh",response_code="200""#),
        (
            "traces_span_metrics_duration_milliseconds",
            r#"job="spans",span_kind="SPAN_KIND_SERVER",span_name="GET /a",status_code="STATUS_CODE_UNSET""#,
        ),
        ("grpc_server_seconds", r#"job="observed",rpc_method="Get",rpc_type="UNARY",grpc_status_code="OK""#),
        (
            "traces_spanmetrics_latency",
            r#"service="tempo",span_kind="SPAN_KIND_SERVER",span_name="GET /a",status_code="STATUS_CODE_UNSET""#,
        ),
        ("envoy_cluster_upstream_rq_time", r#"envoy_cluster_name="envoy""#),
        ("nginx_ingress_controller_request_duration_seconds", r#"service="nginx",status="200",path="/""#),
    ];
    let mut text: String = histograms.iter().map(|(name, labels)| timed(name, labels, many, 0.04)).collect();
    let disk = r#"instance="a",mountpoint="/",fstype="ext4""#;
    let container = r#"namespace="n",pod="p",container="c",image="i""#;
    write!(
        text,
        r#"grpc_server_handled_total{{job="grpc-go",grpc_method="Get",grpc_code="OK"}} {many}
istio_requests_total{{destination_workload="mesh",response_code="200"}} {many}
envoy_cluster_upstream_rq_xx{{envoy_cluster_name="envoy",envoy_response_code_class="2"}} {many}
nginx_ingress_controller_requests{{service="nginx",status="200",path="/"}} {many}
haproxy_backend_http_responses_total{{proxy="haproxy",code="2xx"}} {many}
haproxy_backend_response_time_average_seconds{{proxy="haproxy"}} 0.04
http_server_requests_seconds_count{{application="bare",uri="/a",status="200"}} {many}
http_server_requests_seconds_sum{{application="bare",uri="/a",status="200"}} {n}
node_filesystem_avail_bytes{{{disk}}} 50
node_filesystem_size_bytes{{{disk}}} 100
node_filesystem_avail_bytes{{instance="a",mountpoint="/snap/x",fstype="squashfs"}} 0
node_filesystem_size_bytes{{instance="a",mountpoint="/snap/x",fstype="squashfs"}} 100
node_filesystem_files_free{{{disk}}} 50
node_filesystem_files{{{disk}}} 100
node_memory_MemAvailable_bytes{{instance="a"}} 50
node_memory_MemTotal_bytes{{instance="a"}} 100
system_filesystem_utilization_ratio{{host_name="b",mountpoint="/",type="xfs"}} 0.5
system_memory_utilization{{host_name="b",state="used"}} 0.5
container_memory_working_set_bytes{{{container}}} 50
container_spec_memory_limit_bytes{{{container}}} 100
container_cpu_cfs_throttled_periods_total{{{container}}} {n}
container_cpu_cfs_periods_total{{{container}}} {many}
probe_success{{instance="site"}} 1
probe_ssl_earliest_cert_expiry{{instance="site"}} {expiry}
certmanager_certificate_expiration_timestamp_seconds{{namespace="n",name="site"}} {expiry}
backup_last_success_timestamp_seconds{{job="backup"}} {now}
kube_cronjob_status_last_successful_time{{job="kube",cronjob="report"}} {now}
"#,
        expiry = now + 60 * 86_400
    )
    .unwrap();
    text
}

#[test]
fn every_convention_gives_drafts_that_pass_check_and_are_fed() {
    let workspace = recorded(&everything(1));
    let found = proposals(&workspace, "--write");
    let mut domains = BTreeMap::<_, u32>::new();
    for proposal in &found {
        let key = proposal["key"].as_str().unwrap();
        *domains.entry(&key["REQ-NFR-".len()..key.len() - 4]).or_default() += 1;
    }
    assert_eq!(
        json!(domains),
        json!({
            "SPANS": 2, "GRPC-JAVA": 2, "NEW": 2, "OLD": 2, "SPRING": 2, "BARE": 2, "RPC-OLD": 2, "RPC-NEW": 2, "GRPC": 2, "GRPC-GO": 2, "MESH": 2,
            "OBSERVED": 2, "TEMPO": 2, "ENVOY": 2, "NGINX": 2, "HAPROXY": 2, "DISK": 3, "MEMORY": 2, "CONTAINER": 2, "PROBE": 1, "CERT": 2, "BATCH": 2,
        })
    );
    assert!(
        found.iter().all(|it| it["is_missed"] == false && it["text"].as_str().unwrap().contains("\nstatus: draft\n"))
    );
    workspace.ok("check");

    let mut watch = Watch::of(&workspace);
    (1..=8).for_each(|minute| watch.minute(&everything(minute)));
    let rows = watch.engine.status().into_iter().flat_map(|it| it.metrics).filter(|it| it.name != "disk_full_in");
    let unwell: Vec<_> = rows.filter(|it| it.state.name() != "ok").map(|it| (it.message, it.notes)).collect();
    assert_eq!((unwell, watch.pages), (vec![], vec![]));

    let before = workspace.snapshot();
    assert_eq!(workspace.json("discover seen.prom --write")["skipped"].as_array().unwrap().len(), found.len());
    assert!(workspace.snapshot() == before);
}

#[test]
fn without_write_it_changes_nothing() {
    let workspace = Workspace::new();
    // A saved scrape has no timestamps.
    workspace.write("seen.prom", shop("/pay", 200, 500, 0.04));
    let before = workspace.snapshot();
    assert!(
        workspace.ok("discover seen.prom").contains("REQ-NFR-SHOP-002  HTTP requests to shop are answered in time")
    );
    assert!(workspace.ok("discover seen.prom --print").contains("proposed_by"));
    assert!(workspace.snapshot() == before);
}

#[test]
fn limits_follow_the_evidence_and_a_broken_state_sets_no_norm() {
    for (good, bad, seconds, targets, is_missed) in [
        (50, 0, 0.01, ["99", "0.25"], false),
        (5_000, 0, 0.08, ["99.5", "0.5"], false),
        (500_000, 20, 0.2, ["99.9", "1"], false),
        (500, 500, 8.0, ["99", "2.5"], true),
    ] {
        let healthy = shop("/healthz", 503, 1_000_000, 9.0);
        let found =
            proposals(&recorded(&(shop("/pay", 200, good, seconds) + &shop("/pay", 500, bad, seconds) + &healthy)), "");
        assert_eq!(
            json!([found[0]["targets"][0], found[1]["targets"][0], field(&found, "is_missed")]),
            json!([
                format!("availability >= {} percent", targets[0]),
                format!("latency_p99 <= {} seconds", targets[1]),
                [is_missed, is_missed]
            ])
        );
    }
}

#[test]
fn a_route_that_is_slow_by_nature_loosens_no_other_and_one_that_turns_slow_pages() {
    let text = |minutes: u64, slow_minutes: u64| {
        let mut counts = [0; 10];
        (counts[0], counts[5]) = (30 * (minutes - slow_minutes), 30 * slow_minutes);
        let labels = r#"service_name="shop",http_route="/search",http_response_status_code="200""#;
        shop("/", 200, 100_000 * minutes, 0.01)
            + &shop("/report(s)", 200, 30 * minutes, 0.9)
            + &lines(OTEL, labels, &counts)
    };
    let workspace = recorded(&text(1, 0));
    let targets = proposals(&workspace, "--write")[1]["targets"].clone();
    assert_eq!(
        json!([targets[0], targets[2]]),
        json!(["latency_p99 <= 0.25 seconds", "slow_route_latency_p99 <= 2.5 seconds"])
    );
    let mut watch = Watch::of(&workspace);
    (1..=30).for_each(|minute| watch.minute(&text(minute, 0)));
    assert_eq!(watch.pages, [""; 0]);
    (1..=5).for_each(|minute| watch.minute(&text(30 + minute, minute)));
    assert_eq!(watch.pages, [r#"latency_p50{http_route="/search"}"#]);
}

#[test]
fn a_service_in_several_conventions_gets_one_proposal_of_each_kind() {
    let text = shop("/pay", 200, 500, 0.04)
        + &timed("http_server_duration_milliseconds", r#"job="team/shop",http_status_code="200""#, 500, 0.04)
        + &timed("http_server_requests_seconds", r#"application="app",job="shop",status="200""#, 500, 0.04)
        + &timed(
            "istio_request_duration_milliseconds",
            r#"destination_workload="shop",response_code="200""#,
            500,
            0.04,
        );
    assert_eq!(
        field(&proposals(&recorded(&text), ""), "targets"),
        json!([
            ["availability >= 99 percent", "proxy_success_share >= 99 percent"],
            ["latency_p99 <= 0.25 seconds", "latency_p50 <= 0.25 seconds"]
        ])
    );
}

#[test]
fn namesakes_in_two_namespaces_are_two_services() {
    let text = ["a/shop", "b/shop"]
        .map(|job| timed(OTEL, &format!("job=\"{job}\",http_response_status_code=\"200\""), 500, 0.04))
        .concat();
    assert_eq!(proposals(&recorded(&text), "").len(), 4);
}

#[test]
fn spans_and_exponential_histograms_get_limits_that_they_can_decide() {
    let resource = |name: &str| json!({"attributes": [{"key": "service.name", "value": {"stringValue": name}}]});
    let span = |id: u32| {
        json!({
            "traceId": format!("{id:032x}"), "spanId": format!("{id:016x}"), "name": "POST /pay", "kind": 2,
            "startTimeUnixNano": at(0.0).nanos(), "endTimeUnixNano": at(0.08).nanos(),
        })
    };
    let spans =
        json!([{"resource": resource("traced"), "scopeSpans": [{"spans": Vec::from_iter((1..=200).map(span))}]}]);
    // All lie between 2^(50/8) and 2^(51/8) ms, which is under 128.
    let point = json!({"timeUnixNano": at(1.0).nanos(), "count": 200, "scale": 3, "positive": {"offset": 50, "bucketCounts": [200]}});
    let metric = json!({
        "name": "http.server.duration", "unit": "ms",
        "exponentialHistogram": {"aggregationTemporality": 1, "dataPoints": [point]},
    });
    let metrics = json!([{"resource": resource("native"), "scopeMetrics": [{"metrics": [metric]}]}]);
    let workspace = Workspace::new();
    workspace
        .write("seen.prom", format!("{}\n{}", json!({"resourceSpans": spans}), json!({"resourceMetrics": metrics})));
    let found = proposals(&workspace, "--write");
    assert_eq!(
        Vec::from_iter(found.iter().map(|it| it["targets"][0].as_str().unwrap())),
        ["latency_p99 <= 512 milliseconds", "availability >= 99 percent", "latency_p99 <= 0.5 seconds"]
    );
    workspace.ok("replay seen.prom");
}

#[test]
fn what_is_covered_or_was_turned_down_is_skipped() {
    let workspace = recorded(&(shop("/pay", 200, 500, 0.04) + &shop("/cart", 200, 500, 0.04)));
    let own =
        |matchers: &str| file(&[metric("mine_p95 < 1 s", &format!("telemetry: {{select: '{OTEL}{matchers}'}}"))], "");
    workspace.write("nfr/mine.yml", own("{http_route=\"/pay\"}"));
    assert_eq!(proposals(&workspace, "").len(), 2, "one route is still unwatched");
    workspace.write("nfr/mine.yml", own("").replace("telemetry: {", "telemetry: {alert: false, "));
    assert_eq!(proposals(&workspace, "").len(), 2, "only a load test judges it");
    workspace.write("nfr/mine.yml", own(""));
    let found = proposals(&workspace, "--write");
    assert_eq!(field(&found, "title"), json!(["HTTP requests to shop succeed"]));

    let path = found[0]["path"].as_str().unwrap();
    workspace.write(path, workspace.read(path).replace("status: draft", "status: deprecated"));
    let again = workspace.json("discover seen.prom");
    assert_eq!(
        json!([again["proposals"], field(again["skipped"].as_array().unwrap(), "reason")]),
        json!([[], ["REQ-NFR-SHOP-001 has this title", format!("it is covered by {KEY}")]])
    );
}

#[test]
fn label_values_stay_text() {
    let names = ["../../x", "a\"}\nstatus: approved\n#", "'{{id}}' \\ $metric", "\u{1b}[2J\u{202e}", "商店", " TODO: "];
    let text = |minutes: u64| -> String {
        let labels = |name: &str, route: &str| {
            let name = name.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
            format!("service_name=\"{name}\",http_route=\"{route}{name}\",http_response_status_code=\"200\"")
        };
        let of = |name| {
            timed(OTEL, &labels(name, "/"), 900 * minutes, 0.01)
                + &timed(OTEL, &labels(name, "/(-#&~"), 200 * minutes, 0.9)
        };
        names.map(of).concat()
    };
    let workspace = recorded(&text(1));
    assert!(!workspace.ok("discover seen.prom --print").contains(['\u{1b}', '\u{202e}']));
    for proposal in proposals(&workspace, "--write") {
        let path = format!(".ai-workspace/requirements/non-functional/{}.yml", proposal["key"].as_str().unwrap());
        assert_eq!(workspace.yaml(&path)["status"], "draft");
    }
    workspace.ok("check");
    let mut watch = Watch::of(&workspace);
    (1..=3).for_each(|minute| watch.minute(&text(minute)));
    let states: Vec<_> = watch.engine.status().iter().map(|it| it.state.name()).collect();
    assert_eq!(states, ["ok"; 12]);
}

#[test]
fn a_jobs_limit_follows_its_rhythm_and_not_its_present_age() {
    let limit = |hours: u32, succeeded: fn(u32) -> i64| {
        let line = |hour| format!("etl_last_success_seconds{{job=\"etl\"}} {}", EPOCH + 3600 * succeeded(hour));
        let workspace = Workspace::new();
        workspace.write("seen.prom", (0..=hours).map(|hour| stamped(&line(hour), hour * 3600)).collect::<String>());
        let found = proposals(&workspace, "").remove(0);
        json!([found["targets"][0], found["is_missed"]])
    };
    assert_eq!(limit(30, i64::from), json!(["since_last_success <= 4 hours", false]));
    assert_eq!(limit(3, i64::from), json!(["since_last_success <= 30 hours", false]), "it may rest at night");
    assert_eq!(limit(3, |_| -500), json!(["since_last_success <= 30 hours", true]));
}

/// Who is paged when a counter's events turn from the `healthy` labels to the `failing` ones.
fn pages_of(name: &str, healthy: &[&str], failing: &str) -> Vec<String> {
    let text = |good: u64, bad: u64| {
        let healthy = healthy.iter().map(|labels| format!("{name}{{{labels}}} {}\n", 2000 * good));
        healthy.chain((bad > 0).then(|| format!("{name}{{{failing}}} {}\n", 2000 * bad))).collect::<String>()
    };
    let workspace = recorded(&text(1, 0));
    proposals(&workspace, "--write");
    let mut watch = Watch::of(&workspace);
    (1..=6).for_each(|minute| watch.minute(&text(minute, 0)));
    assert_eq!((watch.engine.status()[0].state.name(), &watch.pages), ("ok", &vec![]));
    (1..=5).for_each(|minute| watch.minute(&text(6, minute)));
    watch.pages
}

#[test]
fn every_way_to_fail_pages() {
    let istio = |reporter: &str, more: &str| format!(r#"destination_service_name="shop",reporter="{reporter}",{more}"#);
    let fine = r#"destination_canonical_service="shop",response_code="200",grpc_response_status="0""#;
    let healthy = [istio("source", fine), istio("destination", fine), istio("destination", r#"response_code="200""#)];
    for (reporter, how) in [
        ("source", r#"destination_canonical_service="unknown",response_code="503""#),
        ("destination", r#"response_code="200",grpc_response_status="14""#),
        ("destination", r#"response_code="0""#),
    ] {
        let pages = pages_of("istio_requests_total", &healthy.each_ref().map(String::as_str), &istio(reporter, how));
        assert_eq!(pages, [format!("availability{{reporter=\"{reporter}\"}}")]);
    }
    for (name, healthy, failing) in [
        ("nginx_ingress_controller_requests", r#"service="a",status="200""#, r#"service="a",status="499""#),
        (&format!("{OTEL}_count"), r#"job="a",http_response_status_code="200""#, r#"job="a",error_type="Timeout""#),
    ] {
        assert_eq!(pages_of(name, &[healthy], failing), ["availability"]);
    }
}

#[test]
fn the_end_of_a_stream_is_no_failure() {
    let healthy = r#"job="etcd",grpc_type="unary",grpc_code="OK""#;
    let watch = r#"job="etcd",grpc_type="bidi_stream",grpc_code="Unavailable""#;
    assert_eq!(pages_of("grpc_server_handled_total", &[healthy], watch), [""; 0]);
}

#[test]
fn only_whole_routes_are_health_checks_and_the_evidence_names_them() {
    let real = ["/api/v1/metrics/{id}", "/api/v1/metrics", "/live/{stream}", "/health/records/{id}"];
    let checks = ["/actuator/health", "/health/ready", "/healthz", "/management/health", "/metrics"];
    let text: String = real.iter().chain(&checks).map(|route| shop(route, 200, 100, 0.01)).collect();
    assert_eq!(
        proposals(&recorded(&text), "")[0]["evidence"],
        json!([
            "By OpenTelemetry's HTTP metrics, 0 of 400 requests failed (0%) so far.",
            format!("Left out as health checks: {}.", checks.join(", "))
        ])
    );
}

#[test]
fn a_metric_covers_only_what_it_would_page_for() {
    let requests =
        "http_requests_total{job=\"api\",code=\"200\"} 600\nhttp_requests_total{job=\"api\",code=\"429\"} 1\n";
    let memory = "node_memory_MemAvailable_bytes 4\nnode_memory_MemTotal_bytes 8\nnode_memory_Cached_bytes 1\n";
    for (seen, telemetry, is_covered) in [
        (requests, r#"select: http_requests_total, bad: '{code="429"}'"#, false),
        (requests, r#"select: http_requests_total, good: '{code!="429"}'"#, false),
        (requests, r#"select: http_requests_total, bad: '{code=~"429|5.."}'"#, true),
        (requests, r#"select: http_requests_total, good: '{code=~"2.."}'"#, true),
        (requests, r#"select: 'http_requests_total{code=~"5.."}', divide_by: http_requests_total"#, true),
        (memory, "select: node_memory_Cached_bytes, divide_by: node_memory_MemTotal_bytes", false),
        (memory, "select: node_memory_MemAvailable_bytes, divide_by: node_memory_MemTotal_bytes", true),
    ] {
        let workspace = recorded(seen);
        workspace
            .write("nfr/mine.yml", file(&[metric("mine < 5 percent", &format!("telemetry: {{{telemetry}}}"))], ""));
        assert_eq!(proposals(&workspace, "").is_empty(), is_covered, "{telemetry}");
    }
}

/// The first proposal's first target and whether it is missed, and who is paged in twenty minutes.
fn outcome_of(text: impl Fn(u64) -> String) -> Value {
    let workspace = recorded(&text(1));
    let found = proposals(&workspace, "--write");
    let mut watch = Watch::of(&workspace);
    (1..=20).for_each(|minute| watch.minute(&text(minute)));
    json!([found[0]["targets"][0], found[0]["is_missed"], watch.pages])
}

#[test]
fn a_full_disk_loosens_no_limit_and_pages_only_if_it_is_writable() {
    let disks = |read_only: u8| {
        let disk = |(host, mount, device, free, flag): (&str, &str, &str, u8, u8)| {
            let labels = format!(r#"{{instance="{host}",mountpoint="{mount}",device="{device}"}}"#);
            format!(
                "node_filesystem_avail_bytes{labels} {free}\nnode_filesystem_size_bytes{labels} 100\n\
                 node_filesystem_readonly{labels} {flag}\n"
            )
        };
        [("a", "/usr", "image", 0, read_only), ("b", "/usr", "sda", 50, 0)].map(disk).concat()
    };
    assert_eq!(outcome_of(|_| disks(1)), json!(["disk_free >= 10 percent", false, []]));
    assert_eq!(
        outcome_of(|_| disks(0)),
        json!([
            "disk_free >= 10 percent",
            true,
            [r#"disk_full_in{instance="a",mountpoint="/usr"}"#, r#"disk_free{instance="a",mountpoint="/usr"}"#]
        ])
    );
}

#[test]
fn the_collectors_usage_by_state_gives_shares() {
    let states = |name: &str, used: u8, other: &str| {
        let line = |(state, bytes)| format!("{name}{{host_name=\"h\",state=\"{state}\"}} {bytes}\n");
        [("used", used), ("free", 100 - used), (other, 50)].map(line).concat()
    };
    let disk = |used| outcome_of(|_| states("system_filesystem_usage_bytes", used, "reserved"));
    assert_eq!(disk(85), json!(["disk_used <= 95 percent", false, []]));
    assert_eq!(disk(96), json!(["disk_used <= 95 percent", true, [r#"disk_used{host_name="h"}"#]]));
    let memory = |other| outcome_of(|_| states("system_memory_usage_bytes", 99, other));
    assert_eq!(memory("cached"), json!(["memory_used <= 95 percent", false, []]));
    assert_eq!(
        memory("slab_reclaimable"),
        json!(["memory_used <= 97 percent", true, [r#"memory_used{host_name="h"}"#]])
    );
}

#[test]
fn one_throttled_pod_is_judged_as_it_was_proposed() {
    let pod = |name: &str, throttled: u64, periods: u64| {
        let labels = format!(r#"{{pod="{name}",container="c",image="i"}}"#);
        format!(
            "container_cpu_cfs_throttled_periods_total{labels} {throttled}\ncontainer_cpu_cfs_periods_total{labels} {periods}\n"
        )
    };
    assert_eq!(
        outcome_of(|n| pod("a", 540 * n, 600 * n) + &pod("b", 0, 600 * n)),
        json!(["container_cpu_throttled <= 80 percent", true, [r#"container_cpu_throttled{container="c",pod="a"}"#]])
    );
}

#[test]
fn runs_of_one_job_are_told_from_hosts_and_namesakes() {
    let job = |label: &str, hours_ago: [i64; 3]| {
        let line =
            |n: usize| format!("backup_last_success_seconds{{{label}=\"{n}\"}} {}\n", EPOCH - 3600 * hours_ago[n]);
        outcome_of(|_| (0..3).map(line).collect())
    };
    let limit = "since_last_success <= 30 hours";
    assert_eq!(job("exported_instance", [1, 25, 49]), json!([limit, false, []]));
    assert_eq!(job("exported_instance", [41, 65, 89]), json!([limit, true, ["since_last_success"]]));
    assert_eq!(job("instance", [1, 2, 70]), json!([limit, true, ["since_last_success"]]));
    assert_eq!(job("namespace", [1, 25, 49]), json!([limit, true, [r#"since_last_success{namespace="2"}"#]]));
}

#[test]
fn a_probe_every_two_minutes_gets_a_verdict() {
    let workspace = Workspace::new();
    workspace.write("seen.prom", (0..10).map(|n| stamped("probe_success 1", n * 120)).collect::<String>());
    proposals(&workspace, "--write");
    workspace.ok("replay seen.prom");
}

#[test]
fn a_slow_route_with_most_of_the_traffic_loosens_no_other() {
    let found = proposals(&recorded(&(shop("/a", 200, 600, 0.02) + &shop("/report", 200, 700, 0.9))), "");
    assert_eq!(
        json!([found[1]["targets"][0], found[1]["targets"][2]]),
        json!(["latency_p99 <= 0.25 seconds", "slow_route_latency_p99 <= 2.5 seconds"])
    );
}

#[test]
fn what_a_saved_scrape_does_not_say_is_not_guessed() {
    let workspace = recorded("http_requests_total{code=\"200\"} 900\n");
    assert!(workspace.ok("discover seen.prom --print").contains(r#"http_requests_total{job=\"\"}"#));
    assert!(workspace.ok("discover seen.prom --print --job api").contains(r#"http_requests_total{job=\"api\"}"#));
    workspace.refuses("discover seen.prom --commit", "--write");
}

#[test]
fn requests_whose_failures_would_not_show_get_no_availability() {
    for text in [
        "http_requests_total{job=\"api\",http_status=\"200\"} 900\n".into(),
        "http_requests_total{job=\"api\",status=\"success\"} 900\n".into(),
        timed(OTEL, r#"job="api",code="200""#, 900, 0.04),
    ] {
        let said = recorded(&text).ok("discover seen.prom");
        assert!(said.contains("Skipped: HTTP requests to api succeed: no label") && said.contains("5.."), "{said}");
    }
}

#[test]
fn rubys_counter_says_what_failed_and_is_no_timer() {
    let (name, healthy) = ("http_server_requests_total", r#"job="api",path="/a",code="200""#);
    assert_eq!(pages_of(name, &[healthy], &healthy.replace("200", "500")), [r#"availability{path="/a"}"#]);
    let counter = format!("{name}{{{healthy}}} 900\n");
    assert_eq!(proposals(&recorded(&counter), "").len(), 1);
    let found = proposals(&recorded(&(counter + &timed(OTEL, r#"job="api",path="/a""#, 900, 0.04))), "");
    assert!(found[0]["evidence"][0].as_str().unwrap().contains("Ruby"));
    assert_eq!(found[1]["targets"][0], "latency_p99 <= 0.25 seconds");
}

#[test]
fn a_websocket_is_no_slow_request() {
    let text = |minutes: u64, sockets: u64| shop("/", 200, 600 * minutes, 0.02) + &shop("/ws", 101, sockets, 300.0);
    for seen in [text(1, 60), shop("/", 200, 600, 0.02)] {
        let workspace = recorded(&seen);
        assert_eq!(field(&proposals(&workspace, "--write"), "is_missed"), json!([false, false]));
        let mut watch = Watch::of(&workspace);
        (1..=15).for_each(|minute| watch.minute(&text(minute, 60 * minute)));
        assert_eq!(watch.pages, [""; 0]);
    }
}

#[test]
fn an_outage_of_many_quiet_routes_pages() {
    // Ten requests a minute, each to the next of a hundred routes. They fail after a quarter of an hour.
    let text = |minute: u64| {
        let line = |route: u64| {
            let until = |minute: u64| (10 * minute + 99 - route) / 100;
            let (good, all) = (until(minute.min(15)), until(minute));
            let labels = format!(r#"http_requests_total{{job="api",route="/{route}",code="#);
            format!("{labels}\"200\"}} {}\n{labels}\"500\"}} {}\n", good + 1, all - good)
        };
        (0..100).map(line).collect()
    };
    assert_eq!(outcome_of(text), json!(["availability >= 99 percent", false, ["overall_availability"]]));
}

#[test]
fn what_a_proxy_names_no_service_for_is_no_service() {
    let text = timed("envoy_cluster_upstream_rq_time", r#"cluster_name="xds-grpc""#, 10, 300.0)
        + "nginx_ingress_controller_requests{ingress=\"\",service=\"\",status=\"404\"} 747\n";
    assert_eq!(proposals(&recorded(&text), ""), [] as [Value; 0]);
}

#[test]
fn a_memory_limit_may_come_from_kube_state_metrics() {
    let pod = r#"namespace="n",pod="p",container="c",node="a""#;
    let text = |used: u8| {
        // After a restart, cAdvisor goes on reporting the old container for some minutes.
        let kubelet = |id| {
            let labels = format!(r#"{pod},job="kubelet",instance="a:10250",service="kubelet",image="i",id="{id}""#);
            format!("container_memory_working_set_bytes{{{labels}}} {used}\n")
        };
        let limit = |(resource, limit)| {
            let labels = format!(r#"{pod},job="ksm",instance="b:8080",service="ksm",resource="{resource}""#);
            format!("kube_pod_container_resource_limits{{{labels}}} {limit}\n")
        };
        ["old", "new"].map(kubelet).concat() + &[("cpu", 2), ("memory", 100)].map(limit).concat()
    };
    let limit = "container_memory_used <= 95 percent";
    assert_eq!(outcome_of(|_| text(60)), json!([limit, false, []]));
    assert_eq!(
        outcome_of(|minute| text(if minute < 5 { 60 } else { 99 })),
        json!([limit, false, [r#"container_memory_used{container="c",namespace="n"}"#]])
    );
}

#[test]
fn a_cron_jobs_schedule_loosens_its_limit_and_its_failures_do_not() {
    let job = |succeeded: i64, started: i64, next: i64| {
        let line = |(name, hours)| format!("kube_cronjob_{name}_time{{cronjob=\"a\"}} {}\n", EPOCH + 3600 * hours);
        let times = [("status_last_successful", succeeded), ("status_last_schedule", started), ("next_schedule", next)];
        outcome_of(|_| times.map(line).concat())
    };
    assert_eq!(job(-72, -72, 96), json!(["since_last_success <= 192 hours", false, []]));
    assert_eq!(job(-700, -700, 44), json!(["since_last_success <= 800 hours", false, []]));
    assert_eq!(job(-72, 0, 1), json!(["since_last_success <= 30 hours", true, ["since_last_success"]]));
}

#[test]
fn a_weekly_job_does_not_loosen_its_daily_namesake() {
    let job = |(namespace, next): (&str, i64)| {
        let times = [("status_last_successful", -1), ("status_last_schedule", -1), ("next_schedule", next)];
        let line = |(name, hours)| {
            format!("kube_cronjob_{name}_time{{cronjob=\"a\",namespace=\"{namespace}\"}} {}\n", EPOCH + 3600 * hours)
        };
        times.map(line).concat()
    };
    let workspace = recorded(&[("daily", 23), ("weekly", 167)].map(job).concat());
    let text = workspace.ok("discover seen.prom --print");
    assert!(text.contains("value: 192") && text.contains("daily") && text.contains("value: 30"), "{text}");
}

#[test]
fn a_users_file_adds_replaces_and_removes_conventions() {
    let text = timed("till_seconds", r#"shop="north",result="ok""#, 500, 0.04) + "probe_success 1\nqueue_depth 70\n";
    let workspace = recorded(&text);
    workspace.write(
        "own.yml",
        r#"
without: [probes]
servers:
  - {name: till, source: the tills, duration: till_seconds, service: [shop], bad: ['{result="failed"}']}
levels:
  - name: queue
    domain: QUEUE
    title: Queues are short
    description: Work waits.
    metrics:
      - name: depth
        description: Jobs that wait
        operator: "<"
        unit: jobs
        limits: [{warning: 50, target: 100}, {warning: 500, target: 1000}]
        telemetry: {select: queue_depth}
"#,
    );
    let found = proposals(&workspace, "--conventions own.yml");
    assert_eq!(field(&found, "key"), json!(["REQ-NFR-NORTH-001", "REQ-NFR-NORTH-002", "REQ-NFR-QUEUE-001"]));
    assert_eq!(found[2]["targets"], json!(["depth < 1000 jobs"]));
    for (own, cause) in [
        ("server: []", "server"),
        ("without: [prob]", "`prob`"),
        ("servers: [{name: a, source: b, duration: 'rate(x[5m])'}]", "the convention `a`"),
    ] {
        workspace.write("own.yml", own).refuses("discover seen.prom --write --conventions own.yml", cause);
    }
}

#[test]
fn run_starts_without_requirements_and_takes_up_what_discover_writes() {
    let monitor = Workspace::new().start("");
    assert!(monitor.log().contains("`homeostat discover`"), "{}", monitor.log());
    let discover = format!("discover --write --url {}", monitor.url);
    assert!(monitor.workspace.typed(&discover).stderr.contains("Nothing was recognised"));
    let point = histogram("http.server.duration", &[100.0, 300.0, 900.0], &[0, 500, 0, 0]).unit("ms").untagged();
    monitor.send([point.resource("service.name", "shop").label("http.status_code", "200")]);
    assert!(monitor.workspace.ok(&discover).contains("latency_p99 <= 900 milliseconds"));
    eventually(|| (monitor.status()["requirements"].as_array()?.len() == 2).then_some(()));
}

/// A shop and its host. At the day's peak it has twenty times the night's traffic, thrice the latency and six times the errors.
struct Shop {
    random: fastrand::Rng,
    /// For each route, its good and its bad requests by bucket.
    totals: [[[u64; 10]; 2]; 3],
}

impl Shop {
    /// Each with its requests a minute at the peak, and its median seconds at night.
    const ROUTES: [(&str, f64, f64); 3] = [("/", 300.0, 0.02), ("/pay", 40.0, 0.05), ("/rare", 1.0, 0.03)];

    fn minute(&mut self, minute: u32, more_errors: f64) -> String {
        let load = (1.0 - (TAU * f64::from(minute) / 1440.0).cos()) / 2.0;
        let mut text = String::new();
        for ((route, peak, median), totals) in Self::ROUTES.into_iter().zip(&mut self.totals) {
            for _ in 0..(peak * (0.05 + 0.95 * load) * (0.8 + 0.4 * self.random.f64()) + self.random.f64()) as u32 {
                let normal = (-2.0 * (1.0 - self.random.f64()).ln()).sqrt() * (TAU * self.random.f64()).cos();
                let seconds = median * (1.0 + 2.0 * load) * (0.6 * normal).exp();
                let is_bad = self.random.f64() < 0.0003 * (1.0 + 5.0 * load) + more_errors;
                totals[usize::from(is_bad)][EDGES.partition_point(|edge| *edge < seconds)] += 1;
            }
            for (status, counts) in [200, 500].into_iter().zip(totals) {
                let labels = format!("job=\"shop\",http_route=\"{route}\",http_response_status_code=\"{status}\"");
                text += &lines(OTEL, &labels, counts);
            }
        }
        let probe = u8::from(self.random.f64() > 0.002);
        let backed_up = EPOCH + i64::from(minute / 1440) * 86_400;
        let (memory, disk) = (70.0 - 55.0 * load, 40.0 - 10.0 * load);
        text + &format!(
            "probe_success {probe}\nbackup_last_success_seconds {backed_up}\n\
             node_memory_MemAvailable_bytes {memory}\nnode_memory_MemTotal_bytes 100\n\
             node_filesystem_avail_bytes {disk}\nnode_filesystem_size_bytes 100\n"
        )
    }
}

/// The week starts at night. It ends with a real fault, to show that the silence was no blindness.
fn a_healthy_week_pages_nobody(seed: u64, minutes_looked_at: u32) {
    let mut shop = Shop { random: fastrand::Rng::with_seed(seed), totals: Default::default() };
    let workspace = Workspace::new();
    let recording = (0..minutes_looked_at).map(|minute| stamped(&shop.minute(minute, 0.0), minute * 60));
    workspace.write("seen.prom", recording.collect::<String>());
    assert_eq!(field(&proposals(&workspace, "--write"), "is_missed"), json!(vec![false; 6]));
    let mut watch = Watch::of(&workspace);
    (0..7 * 1440).for_each(|minute| watch.minute(&shop.minute(minute, 0.0)));
    assert_eq!(watch.pages, [""; 0]);
    (0..15).for_each(|minute| watch.minute(&shop.minute(7 * 1440 + minute, 0.9)));
    assert!(watch.pages.iter().any(|page| page == r#"availability{http_route="/"}"#), "{:?}", watch.pages);
}

#[test]
#[ignore = "a week takes over a minute without optimisation, so only the harder one runs by default"]
fn a_healthy_week_pages_nobody_after_a_look_at_a_whole_day() {
    a_healthy_week_pages_nobody(1, 1440);
}

#[test]
fn a_healthy_week_pages_nobody_after_a_look_at_a_quiet_hour() {
    a_healthy_week_pages_nobody(2, 60);
}
