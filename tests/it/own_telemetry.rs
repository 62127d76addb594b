//! What the monitor says about itself.

use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use prost::Message;
use serde_json::Value;

use crate::support::*;

fn workspace() -> Workspace {
    Workspace::holding(&file(
        &[metric("load < 100 jobs", "telemetry: {by: [pod, user]}")],
        "acceptable_range: {warning: load > 80}",
    ))
}

#[test]
fn metrics_hold_every_verdict_and_only_count_groups_that_may_not_be_named() {
    let monitor = workspace().start("");
    monitor.send(
        [("ann", 150), ("bob", 170), ("cy", 1)]
            .map(|(user, value)| gauge("load", value).label("pod", "a\"\n\\").label("user", user)),
    );
    monitor.wait_for("alert", "critical");
    let text = monitor.get("/metrics").text().unwrap();
    let own = format!(r#"metric="load",pod="a\"\n\\",requirement="{KEY}""#);
    for line in [
        format!("homeostat_state{{{own},state=\"critical\"}} 2"),
        format!("homeostat_state{{{own},state=\"ok\"}} 1"),
        format!("homeostat_alerts{{{own},severity=\"critical\"}} 2"),
        format!("homeostat_value{{{own},unit=\"jobs\"}} 170"),
        format!("homeostat_value_high{{{own},unit=\"jobs\"}} 170"),
        format!(
            "homeostat_limit{{level=\"warning\",metric=\"load\",operator=\">\",requirement=\"{KEY}\",unit=\"jobs\"}} 80"
        ),
        format!("homeostat_senders{{{own},state=\"late\"}} 0"),
        "homeostat_dropped_samples_total{reason=\"late\"} 0".to_owned(),
        "homeostat_samples_total{outcome=\"used\"} 3".to_owned(),
    ] {
        assert!(text.lines().any(|it| it == line), "{line}\n{text}");
    }
    assert!(!text.contains("user="));
    assert_near(
        Some(monitor.own("homeostat_data_timestamp_seconds")),
        homeostat::clock::now().timestamp().as_second() as f64,
        30.0,
    );
}

#[test]
fn the_same_metrics_go_out_over_otlp() {
    let collector = MockServer::accepting();
    let monitor = workspace()
        .start(&format!("OTEL_EXPORTER_OTLP_ENDPOINT=http://{} OTEL_METRIC_EXPORT_INTERVAL=300", collector.address));
    monitor.send([gauge("load", 150).label("pod", "a").label("user", "ann")]);
    monitor.wait_for("alert", "critical");
    let seen = collector.request(collector.seen().len() + 1);
    let export = ExportMetricsServiceRequest::decode(seen.body).unwrap();
    let exported: std::collections::BTreeSet<_> =
        export.resource_metrics[0].scope_metrics[0].metrics.iter().map(|metric| metric.name.as_str()).collect();
    let text = monitor.get("/metrics").text().unwrap();
    let exposed =
        text.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split(['{', ' ']).next()).collect();
    assert_eq!((seen.path.as_str(), exported), ("/v1/metrics", exposed));
}

#[test]
fn one_monitor_can_watch_another_over_grpc() {
    let watcher = Workspace::holding(&file(
        &[metric("versions == 1 x", "telemetry: {select: homeostat_build_info, by: [service_name]}")],
        "",
    ))
    .start("");
    let _watched = workspace().start(&format!(
        "OTEL_EXPORTER_OTLP_ENDPOINT={} OTEL_EXPORTER_OTLP_PROTOCOL=grpc OTEL_METRIC_EXPORT_INTERVAL=300",
        watcher.grpc_url
    ));
    eventually(|| {
        watcher.status()["requirements"][0]["metrics"]
            .as_array()
            .unwrap()
            .iter()
            .find(|row| row["group"]["service_name"] == "homeostat" && row["state"] == "ok")
            .map(drop)
    });
}

#[test]
fn the_requirements_that_watch_the_monitor_need_no_setting() {
    let workspace = Workspace::new();
    workspace
        .write("nfr/a.yml", include_str!("../../nfr/REQ-NFR-MON-001.yml"))
        .write("nfr/b.yml", include_str!("../../nfr/REQ-NFR-MON-002.yml"));
    let monitor = workspace.start("");
    eventually(|| {
        (monitor.status()["requirements"].as_array().unwrap().iter().filter(|it| it["state"] == "ok").count() == 2)
            .then_some(())
    });
}

#[test]
fn logs_are_json_on_request() {
    let monitor = workspace().start("--log-format json");
    monitor.send([gauge("load", 150).label("pod", "a").label("user", "ann")]);
    monitor.wait_for("alert", "critical");
    let lines = || monitor.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect::<Vec<Value>>();
    let alert = eventually(|| lines().into_iter().find(|line| line["alert"] == "critical"));
    assert_eq!(
        (&alert["level"], &alert["requirement"], alert["value"].as_f64()),
        (&"ERROR".into(), &KEY.into(), Some(150.0))
    );
}
