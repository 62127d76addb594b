//! `homeostat run`: start-up, the ways in, and `status`.

use axum::http::StatusCode;
use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceResponse;
use opentelemetry_proto::tonic::collector::metrics::v1::metrics_service_client::MetricsServiceClient;
use prost::Message;
use serde_json::{Value, json};
use tonic::codec::CompressionEncoding;

use crate::support::*;
use homeostat::clock::now;

const PROTOBUF: &str = "application/x-protobuf";
const LIMIT: usize = 32 << 20;

fn watching_load() -> Workspace {
    Workspace::holding(&file(&[metric("load < 100 jobs", "")], ""))
}

fn json_export(points: &Value) -> String {
    let resource = json!({"attributes": [{"key": "requirement", "value": {"stringValue": KEY}}]});
    json!({"resourceMetrics": [{"resource": resource, "scopeMetrics": [{"metrics": [{"name": "load", "gauge": {"dataPoints": points}}]}]}]}).to_string()
}

#[test]
fn otlp_over_http_is_answered_in_its_own_encoding() {
    let monitor = watching_load().start("");
    let body = gzip(&request([gauge("load", 1)], now()).encode_to_vec());
    let reply = monitor.post("/v1/metrics", PROTOBUF).header("content-encoding", "gzip").body(body).send().unwrap();
    assert_eq!((reply.status().as_u16(), reply.headers()["content-type"].to_str().unwrap()), (200, PROTOBUF));
    assert!(reply.bytes().unwrap().is_empty());
    monitor.wait_for("value", 1.0);

    let body = json_export(&json!([{"timeUnixNano": now().nanos(), "asInt": 2}]));
    assert_eq!(
        monitor.post("/v1/metrics", "application/json; charset=utf-8").body(body).send().unwrap().text().unwrap(),
        "{}"
    );
    monitor.wait_for("value", 2.0);
    assert_eq!(["/healthz", "/readyz"].map(|path| monitor.get(path).status().as_u16()), [200; 2]);
}

#[test]
fn a_partly_bad_export_keeps_its_good_points_and_says_what_was_refused() {
    let monitor = watching_load().start("");
    let body = json_export(&json!([{"asInt": 1}, {"timeUnixNano": now().nanos(), "asInt": 2}]));
    let reply: Value = monitor.post("/v1/metrics", "application/json").body(body).send().unwrap().json().unwrap();
    assert_eq!(
        reply["partialSuccess"],
        json!({"rejectedDataPoints": "1", "errorMessage": "a point of \"load\" was refused: it has no timestamp"})
    );

    let body = request([gauge("load", 500)], now() + std::time::Duration::from_secs(90_000)).encode_to_vec();
    let reply = ExportMetricsServiceResponse::decode(
        monitor.post("/v1/metrics", PROTOBUF).body(body).send().unwrap().bytes().unwrap(),
    )
    .unwrap();
    assert!(
        reply
            .partial_success
            .is_some_and(|partial| partial.rejected_data_points == 1 && partial.error_message.contains("ahead"))
    );
    monitor.wait_for("value", 2.0);
}

#[test]
fn a_bad_request_gets_its_error_and_changes_nothing() {
    let monitor = watching_load().start("");
    let good = request([gauge("load", 1)], now()).encode_to_vec();
    let half_good = json_export(&json!([{"timeUnixNano": now().nanos(), "asInt": 2}, {"asInt": "many"}]));
    let bomb = gzip(&[0; 1 << 20]).repeat(33);
    for (content_type, encoding, body, status) in [
        (PROTOBUF, "identity", [&good[..], b"\x0a\x7f"].concat(), 400),
        ("application/json", "identity", half_good.into(), 400),
        (PROTOBUF, "gzip", good.clone(), 400),
        (PROTOBUF, "br", good.clone(), 415),
        ("text/plain", "identity", good.clone(), 415),
        (PROTOBUF, "identity", vec![0; LIMIT + 1], 413),
        (PROTOBUF, "gzip", bomb, 413),
    ] {
        let reply =
            monitor.post("/v1/metrics", content_type).header("content-encoding", encoding).body(body).send().unwrap();
        assert_eq!(reply.status().as_u16(), status);
        assert!(reply.bytes().unwrap().len() > 10, "the reply says why");
    }
    let unannounced = reqwest::blocking::Body::new(std::io::Cursor::new(vec![0; LIMIT + 1]));
    assert_eq!(monitor.post("/v1/metrics", PROTOBUF).body(unannounced).send().unwrap().status(), 413);
    assert_eq!(monitor.status()["samples"], json!({"used": 0, "unmatched": 0, "dropped": {}}));
}

#[test]
fn otlp_over_grpc_takes_gzip_and_refuses_what_is_too_large() {
    let monitor = watching_load().start("");
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let mut client = MetricsServiceClient::connect(monitor.grpc_url.clone()).await.unwrap();
        let huge = request([gauge("load", 1).label("filler", &"x".repeat(LIMIT))], now());
        assert_eq!(client.export(huge).await.unwrap_err().code(), tonic::Code::ResourceExhausted);
        let reply =
            client.send_compressed(CompressionEncoding::Gzip).export(request([gauge("load", 7)], now())).await.unwrap();
        assert_eq!(reply.into_inner().partial_success, None);
    });
    monitor.wait_for("value", 7.0);
}

#[test]
fn a_target_is_scraped_with_its_labels_and_has_an_up_gauge() {
    let healthy = std::sync::Arc::new(std::sync::atomic::AtomicBool::new(true));
    let is_healthy = std::sync::Arc::clone(&healthy);
    let target = MockServer::new(move |_| {
        let end = if is_healthy.load(std::sync::atomic::Ordering::Relaxed) { "# EOF\n" } else { "" };
        (StatusCode::OK, [("content-type", "application/openmetrics-text; version=1.0.0")], format!("load 42\n{end}"))
    });
    let metrics = [
        metric("reachable == 1 flag", "telemetry: {select: 'up{job=\"shop\"}', by: instance}"),
        metric("load < 100 jobs", ""),
    ];
    let workspace = Workspace::holding(&file(&metrics, ""));
    workspace.write(
        "homeostat.yml",
        format!(
            "scrape: [{{targets: ['{}'], job: shop, interval: 100ms, labels: {{requirement: {KEY}}}}}]",
            target.address
        ),
    );
    let monitor = workspace.start("");
    assert_eq!(monitor.wait_for("value", 1.0)["group"], json!({"instance": target.address}));
    assert_eq!(monitor.status()["requirements"][0]["metrics"][1]["value"], 42.0);
    assert_eq!(target.request(0).path, "/metrics");
    assert!(target.request(0).headers["accept"].to_str().unwrap().contains("application/openmetrics-text"));

    healthy.store(false, std::sync::atomic::Ordering::Relaxed);
    monitor.wait_for("alert", "critical");
    let status = monitor.status();
    assert_eq!(status["requirements"][0]["metrics"][1]["state"], "no_data");
    assert!(status["problems"][0].as_str().unwrap().contains("# EOF"), "{status}");
}

#[test]
fn one_broken_file_stops_no_other_and_is_reported() {
    let workspace = watching_load();
    workspace.write("nfr/REQ-NFR-PERF-002.yml", "id: [");
    let monitor = workspace.start("");
    monitor.send([gauge("load", 150).label("env", "prod\u{1b}[2J")]);
    eventually(|| monitor.status()["requirements"][0]["intent"].as_str().map(drop));

    let table = monitor.workspace.run(&format!("status --url {}", monitor.url)).stdout;
    assert!(
        table.contains(
            r#"load{environment="prod\u{1b}[2J"}  critical  critical  150    < 100 jobs  1        INT-PERF-"#
        ),
        "{table}"
    );
    assert!(table.contains("not monitored: nfr/REQ-NFR-PERF-002.yml:1:"), "{table}");
    let json = monitor.workspace.run(&format!("HOMEOSTAT_LISTEN={} status --format json", &monitor.url[7..])).json();
    assert_eq!(json["requirements"], monitor.status()["requirements"]);
    let log = monitor.log();
    assert!(
        log.contains("REQ-NFR-PERF-002.yml")
            && log.contains("requirement=REQ-NFR-PERF-001")
            && log.contains("alert=critical value=150"),
        "{log}"
    );
    assert!(!log.contains('\u{1b}'));
}

#[test]
fn flags_beat_variables_which_beat_the_file() {
    for (line, expected) in [
        ("", "conf/file"),
        ("HOMEOSTAT_REQUIREMENTS=variable", "variable"),
        ("HOMEOSTAT_REQUIREMENTS=variable --requirements flag", "flag"),
    ] {
        let finished =
            Workspace::new().write("conf/h.yml", "requirements: file").run(&format!("run --config conf/h.yml {line}"));
        assert!(finished.stderr.contains(&format!("folder {expected}:")), "{}", finished.stderr);
    }
}

#[test]
fn a_wrong_setting_or_a_busy_port_stops_start_up_with_one_message() {
    let busy = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = busy.local_addr().unwrap().to_string();
    for (settings, named) in [
        ("listn: x", "listn"),
        ("intents: {warning_after: soon}", "warning_after"),
        ("intents: {dir: homeostat.yml}", "intents folder"),
        ("scrape: [{targets: ['127.0.0.1:1'], interval: 15}]", "`15` is not a duration"),
        ("scrape: [{targets: ['ftp://127.0.0.1']}]", "ftp://127.0.0.1"),
        ("scrape: [{targets: ['127.0.0.1:1', '127.0.0.1:1']}]", "listed twice"),
        ("receivers: [{name: ops}]", "\"ops\": it needs exactly one of"),
        ("receivers: [{name: ops, webhook: {url: 'hooks/SECRET'}}]", "url"),
        (
            "receivers: [{name: ops, webhook: {url: 'http://127.0.0.1'}, levels: [loud]}]",
            "`critical` at line 1, column 70",
        ),
        ("receivers: [{name: ops, webhook: {url: 'http://127.0.0.1'}, match: '{a=}'}]", "not a selector"),
        ("listen: '127.0.0.1:99999'", "127.0.0.1:99999 (--listen)"),
        (&format!("listen: '{address}'"), &format!("{address} (--listen)")),
        (&format!("listen: '127.0.0.1:0'\ngrpc_listen: '{address}'"), &format!("{address} (--grpc-listen)")),
    ] {
        let finished = watching_load().write("homeostat.yml", settings).run("run");
        assert_eq!((finished.code, finished.stderr.lines().count()), (2, 1), "{}", finished.stderr);
        assert!(finished.stderr.contains(named) && !finished.stderr.contains("SECRET"), "{}", finished.stderr);
    }
}

#[test]
fn status_says_so_when_no_monitor_answers() {
    let other = MockServer::new(|_| StatusCode::NOT_FOUND);
    let finished = Workspace::new().run(&format!("status --url {}", other.address));
    assert!(
        finished.code == 2 && finished.stderr.contains(&format!("no monitor answers at http://{}", other.address)),
        "{}",
        finished.stderr
    );
}

#[cfg(unix)]
#[test]
fn a_breach_just_before_sigterm_still_gets_its_intent() {
    let mut monitor = watching_load().start("--intents out");
    monitor.send([gauge("load", 150)]);
    assert_eq!((monitor.terminate(), monitor.workspace.list("out/runtime").len()), (Some(0), 1));
}
