//! The scraper: formats, credentials, failures and discovery.

use std::sync::{Arc, Mutex};

use axum::http::StatusCode;
use homeostat::telemetry::exposition::{self, ExpositionFormat, Timing};
use homeostat::telemetry::{Batch, Protocol};
use serde_json::{Value, json};

use crate::support::wire::*;
use crate::support::*;

fn scraping(workspace: Workspace, entry: &str) -> Running {
    let metrics = [
        metric("load < 100 jobs", "telemetry: {combine: sum}"),
        metric("targets >= 0 targets", "telemetry: {select: up, combine: sum}"),
    ];
    workspace.write(&format!("nfr/{KEY}.yml"), file(&metrics, ""));
    workspace.write(
        "homeostat.yml",
        format!("scrape: [{{interval: 100ms, refresh: 100ms, labels: {{requirement: {KEY}}}, {entry}}}]"),
    );
    workspace.start("")
}

fn serving(text: &'static str) -> MockServer {
    MockServer::new(move |_| text)
}

fn wait_for_problem(monitor: &Running, part: &str) {
    eventually(|| monitor.status()["problems"].to_string().contains(part).then_some(()));
}

fn family(name: &str, declared_type: i64, metric: Msg) -> Vec<u8> {
    Msg::new().bytes(1, name).int(3, declared_type).bytes(4, metric.bytes(1, label("req", KEY))).delimited()
}

#[test]
fn protobuf_carries_every_type() {
    let created = || Msg::new().int(1, EPOCH + 1);
    let classic =
        || Msg::new().int(1, 40).double(2, 99.0).bytes(3, Msg::new().int(1, 39).double(2, 1.5)).bytes(15, created());
    let summary =
        Msg::new().int(1, 4).double(2, 10.0).bytes(3, Msg::new().double(1, 0.5).double(2, 2.25)).bytes(4, created());
    let body = [
        family("load", 1, Msg::new().bytes(2, Msg::new().double(1, 7.0))),
        family("errors_total", 0, Msg::new().bytes(3, Msg::new().double(1, 3.0).bytes(3, created()))),
        family("size", 2, Msg::new().bytes(4, summary)),
        family("classic", 4, Msg::new().bytes(7, classic())),
        family(
            "both",
            4,
            Msg::new().bytes(
                7,
                classic().sint(5, 0).double(6, 1e-128).int(7, 1).side([12, 13], &[(1, 1), (4, 1)], &[38, -37]),
            ),
        ),
    ];
    let mut batch = Batch::new(Protocol::Scrape);
    exposition::decode(
        &body.concat(),
        ExpositionFormat::Protobuf,
        Timing::Scraped(at(5.0)),
        &mut batch,
        Default::default(),
    )
    .unwrap();
    let lines =
        ["load < 9 x", "errors < 9 x", "size_median < 9 x", "size_mean < 9 x", "classic_p95 < 9 x", "both_p95 < 9 x"];
    let rows = Sim::load(&file(&lines.map(|line| metric(line, "")), ""), Default::default()).deliver(5, &batch).rows();
    assert_eq!(rows.iter().map(|row| row.high.unwrap()).collect::<Vec<_>>(), [7.0, 3.0, 2.25, 2.5, 1.5, 1.5]);
    assert_eq!([rows[4].low, rows[5].low], [Some(0.0), Some(1.0)], "the edges of both kinds of bucket count");
    assert_eq!((rows[4].samples, rows[5].samples), (40, 40));
}

#[test]
fn a_reply_is_read_by_its_content_type_and_encoding() {
    let body = gzip(&family("load", 1, Msg::new().bytes(2, Msg::new().double(1, 7.0))));
    let headers = [
        (
            "content-type",
            "application/vnd.google.protobuf; proto=io.prometheus.client.MetricFamily; encoding=delimited",
        ),
        ("content-encoding", "gzip"),
    ];
    let target = MockServer::new(move |_| (headers, body.clone()));
    scraping(Workspace::new(), &format!("targets: ['{}'], path: /stats", target.address)).wait_for("value", 7.0);
    let request = target.request(0);
    let accept = request.headers["accept"].to_str().unwrap();
    assert!(
        request.path == "/stats"
            && accept.starts_with("application/vnd.google.protobuf")
            && accept.contains("allow-utf-8"),
        "{accept}"
    );
}

#[test]
fn credentials_are_sent_and_a_token_file_is_reread() {
    let authorization = |target: &MockServer| {
        target.seen().pop().map(|seen| seen.headers["authorization"].to_str().unwrap().to_owned())
    };
    let basic = serving("load 1");
    let bearer = serving("load 1");
    let workspace = Workspace::new();
    let _first = scraping(
        Workspace::new(),
        &format!("targets: ['{}'], basic_auth: {{username: u, password: p}}", basic.address),
    );
    assert_eq!(eventually(|| authorization(&basic)), "Basic dTpw");

    workspace.write("token", "first\n");
    let monitor = scraping(workspace, &format!("targets: ['{}'], bearer_token_file: token", bearer.address));
    assert_eq!(eventually(|| authorization(&bearer)), "Bearer first");
    monitor.workspace.write("token", "second");
    eventually(|| authorization(&bearer).filter(|header| header == "Bearer second"));
}

#[test]
fn a_target_that_never_answers_times_out_and_its_secret_is_not_shown() {
    let mute = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let monitor = scraping(
        Workspace::new(),
        &format!("targets: ['http://u:SECRET@{}/m?key=SECRET'], timeout: 100ms", mute.local_addr().unwrap()),
    );
    wait_for_problem(&monitor, "timed out");
    eventually(|| (monitor.status()["requirements"][0]["metrics"][1]["value"] == 0.0).then_some(()));
    let explanation = monitor.get(&format!("/api/v1/explain/{KEY}")).text().unwrap();
    assert!(!format!("{}{}{explanation}", monitor.status(), monitor.log()).contains("SECRET"));
}

#[test]
fn files_add_and_remove_targets_and_a_malformed_one_changes_nothing() {
    let one = serving("load 1");
    let ten = serving("load 10");
    let workspace = Workspace::new();
    workspace.write(
        "sd/a.json",
        json!([{"targets": [one.address], "labels": {"__metrics_path__": "/a", "env": "prod"}}]).to_string(),
    );
    let monitor = scraping(workspace, "file_sd: ['sd/*']");
    assert_eq!(
        (monitor.wait_for("value", 1.0)["group"].take(), one.request(0).path.as_str()),
        (json!({"environment": "prod"}), "/a")
    );

    monitor.workspace.write("sd/b.yml", format!("- targets: ['{}']\n  labels: {{env: prod, shard: 1}}", ten.address));
    monitor.wait_for("value", 11.0);
    monitor.workspace.write("sd/a.json", "[{\"targets\": [");
    wait_for_problem(&monitor, "a.json");
    std::fs::remove_file(monitor.workspace.path("sd/b.yml")).unwrap();
    monitor.wait_for("value", 1.0);
    assert_eq!(monitor.status()["requirements"][0]["metrics"][1]["value"], 1.0, "a target that is gone has no `up`");
}

#[test]
fn an_endpoint_lists_targets_and_its_failure_keeps_the_last_list() {
    let target = serving("load 5");
    let reply = Arc::new(Mutex::new((StatusCode::OK, json!([{"targets": [target.address]}, {"targets": null}]))));
    let to_give = Arc::clone(&reply);
    let endpoint = MockServer::new(move |_| {
        Some(to_give.lock().unwrap().clone()).map(|(status, list)| (status, axum::Json(list))).unwrap()
    });
    let monitor = scraping(
        Workspace::new(),
        &format!("http_sd: [{{url: 'http://{}/sd'}}], bearer_token: for-targets", endpoint.address),
    );
    monitor.wait_for("value", 5.0);
    assert!(!endpoint.request(0).headers.contains_key("authorization"));

    *reply.lock().unwrap() = (StatusCode::BAD_GATEWAY, json!([]));
    wait_for_problem(&monitor, "502");
    target.request(target.seen().len() + 2);
    *reply.lock().unwrap() = (StatusCode::OK, json!([]));
    monitor.wait_for("value", Value::Null);
}

#[test]
fn a_dns_name_gives_a_target_for_each_address() {
    let target = serving("load 5");
    let monitor =
        scraping(Workspace::new(), &format!("dns_sd: ['{}']", target.address.replace("127.0.0.1", "localhost")));
    monitor.wait_for("value", 5.0);
    assert!(monitor.get(&format!("/api/v1/explain/{KEY}")).text().unwrap().contains(&target.address));
}

#[test]
fn a_wrong_scrape_setting_stops_start_up() {
    for (entry, named) in [
        ("interval: 1s", "needs `targets`"),
        ("dns_sd: [localhost]", "name:port"),
        ("targets: ['127.0.0.1:1'], bearer_token_file: nowhere", "`bearer_token_file`"),
        ("targets: ['127.0.0.1:1'], bearer_token: a, basic_auth: {username: u, password: p}", "not both"),
        ("targets: ['127.0.0.1:1'], tls: {ca_file: homeostat.yml}", "no PEM certificate"),
        ("targets: ['127.0.0.1:1'], tls: {cert_file: a}", "key_file"),
    ] {
        let workspace = Workspace::holding(&file(&[metric("load < 100 jobs", "")], ""));
        let finished = workspace
            .write("homeostat.yml", format!("scrape: [{{{entry}}}]"))
            .run("run --listen 127.0.0.1:0 --grpc-listen 127.0.0.1:0");
        assert!(finished.code == 2 && finished.stderr.contains(named), "{}", finished.stderr);
    }
}
