//! The ways out: webhooks and Alertmanager.

use std::time::{Duration, Instant};

use axum::http::StatusCode;
use homeostat::telemetry::Time;
use serde_json::{Value, json};

use crate::support::*;

fn start(in_metric: &str, receivers: &[String]) -> Running {
    let more = "acceptable_range: {warning: load > 80} | deviation_response: {on_critical: [Page us, Roll back]}";
    let workspace = Workspace::holding(&file(&[metric("load < 100 jobs", in_metric)], more));
    workspace.write("homeostat.yml", format!("receivers: [{}]", receivers.join(", ")));
    workspace.start("--intents out")
}

/// Each alert of a webhook body as `status severity`.
fn alerts(body: &Value) -> Vec<String> {
    body["alerts"]
        .as_array()
        .unwrap()
        .iter()
        .map(|alert| format!("{} {}", alert["status"].as_str().unwrap(), alert["labels"]["severity"].as_str().unwrap()))
        .collect()
}

#[test]
fn the_webhook_and_the_intent_follow_a_breach_within_two_seconds() {
    let hook = MockServer::accepting();
    let monitor = start("telemetry: {by: [pod, severity]}", &[hook.as_webhook("ops", "")]);
    let sent = Instant::now();
    monitor.send([gauge("load", 150).label("pod", "a").label("severity", "odd")]);
    let body = hook.request(0).json;
    eventually(|| monitor.workspace.list("out/runtime").into_iter().find(|name| name.starts_with("INT-")));
    assert!(sent.elapsed() < Duration::from_secs(2), "{:?}", sent.elapsed());

    assert_eq!([&body["version"], &body["status"], &body["receiver"]], ["4", "firing", "ops"]);
    let labels = json!({
        "alertname": "RequirementBreached", "requirement": KEY, "domain": "PERF", "priority": "high", "metric": "load",
        "severity": "critical", "pod": "a", "group_severity": "odd",
    });
    let alert = &body["alerts"][0];
    assert_eq!((&alert["labels"], &body["commonLabels"]), (&labels, &labels));
    assert_eq!(
        [&alert["annotations"]["deviation_response"], &alert["endsAt"]],
        ["Page us\nRoll back", "0001-01-01T00:00:00Z"]
    );
}

#[test]
fn receivers_hear_the_end_of_exactly_what_they_heard_begin() {
    let [all, pager, other] = [MockServer::accepting(), MockServer::accepting(), MockServer::accepting()];
    let receivers = [
        all.as_webhook("all", ""),
        pager.as_webhook("pager", "levels: [critical]"),
        other.as_webhook("other", "match: '{domain=\"SEC\"}'"),
    ];
    let monitor = start("telemetry: {clear_after: 0s}", &receivers);
    for (index, value) in [90, 150, 1].into_iter().enumerate() {
        monitor.send([gauge("load", value)]);
        all.request(index);
    }
    pager.request(1);
    let heard =
        |server: &MockServer| server.seen().iter().map(|seen| alerts(&seen.json).join(" + ")).collect::<Vec<_>>();
    assert_eq!(heard(&all), ["firing warning", "firing critical + resolved warning", "resolved critical"]);
    assert_eq!(
        (heard(&pager), heard(&other).len()),
        (vec!["firing critical".to_owned(), "resolved critical".to_owned()], 0)
    );
    let [firing, resolved] = [0, 1].map(|index| pager.request(index).json["alerts"][0].take());
    assert_eq!([&firing["fingerprint"], &firing["startsAt"]], [&resolved["fingerprint"], &resolved["startsAt"]]);
}

#[test]
fn silence_pages_only_where_it_means_an_outage() {
    for (policy, severity) in [("alert", "no_data"), ("critical", "critical")] {
        let hook = MockServer::accepting();
        let _monitor = start(&format!("telemetry: {{window: 1s, no_data: {policy}}}"), &[hook.as_webhook("ops", "")]);
        let labels = hook.request(0).json["commonLabels"].take();
        assert_eq!([&labels["alertname"], &labels["severity"]], ["RequirementNoData", severity]);
    }
}

#[test]
fn a_failed_delivery_is_retried_and_a_refused_one_is_not() {
    let flaky = MockServer::new(|earlier| if earlier < 2 { StatusCode::BAD_GATEWAY } else { StatusCode::OK });
    let refusing = MockServer::new(|_| StatusCode::BAD_REQUEST);
    let monitor = start("", &[flaky.as_webhook("flaky", ""), refusing.as_webhook("refusing", "")]);
    monitor.send([gauge("load", 150)]);
    assert_eq!((flaky.request(2).json, refusing.seen().len()), (flaky.request(0).json, 1));
    let log = monitor.log();
    assert!(log.contains("refused a message") && !log.contains("SECRET"), "{log}");
}

#[test]
fn every_alertmanager_gets_a_lease_on_what_is_open_and_an_end_to_what_is_not() {
    let replicas = [MockServer::accepting(), MockServer::accepting()];
    let monitor = start(
        "",
        &[format!(
            "{{name: am, alertmanager: {{urls: ['http://{}', 'http://{}/sub/'], watchdog: false}}}}",
            replicas[0].address, replicas[1].address
        )],
    );
    monitor.send([gauge("load", 90)]);
    assert_eq!(replicas.each_ref().map(|replica| replica.request(0).path), ["/api/v2/alerts", "/sub/api/v2/alerts"]);
    monitor.send([gauge("load", 150)]);
    let body = replicas[1].request(1).json;
    let now = homeostat::clock::now();
    let is_open =
        |alert: &Value| alert["endsAt"].as_str().unwrap().parse::<Time>().unwrap() > now + Duration::from_secs(120);
    let open: Vec<_> = body
        .as_array()
        .unwrap()
        .iter()
        .map(|alert| (alert["labels"]["severity"].as_str().unwrap(), is_open(alert)))
        .collect();
    assert_eq!(open, [("critical", true), ("warning", false)]);
}
