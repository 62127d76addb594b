//! Alertmanager's webhook.

use serde_json::{Value, json};

use crate::support::*;

fn workspace(hook: &MockServer) -> Workspace {
    let workspace = Workspace::holding(&file(&[metric("load < 100 jobs", "telemetry: {clear_after: 0s}")], ""));
    workspace.write("nfr/REQ-F-PAY-001.yml", "id: REQ-F-PAY-001");
    workspace.write("homeostat.yml", format!("intents: {{dir: out}}\nreceivers: [{}]", hook.as_webhook("ops", "")));
    workspace
}

fn report(monitor: &Running, status: &str, labels: &[Value]) -> Value {
    let alert = |labels| json!({"status": status, "labels": labels, "annotations": {"summary": "PRIVATE"}, "startsAt": "2026-03-02T10:00:00.123Z"});
    let body = json!({"version": "4", "alerts": labels.iter().map(alert).collect::<Vec<_>>()});
    monitor.post("/api/v1/alertmanager", "application/json").body(body.to_string()).send().unwrap().json().unwrap()
}

fn incident_once(monitor: &Running, is_so: impl Fn(&Value) -> bool) -> Value {
    let name = format!("out/runtime/{}", monitor.intent());
    eventually(|| Some(monitor.workspace.yaml(&name)["incident"].take()).filter(&is_so))
}

#[test]
fn an_alert_is_one_intent_through_repeats_restarts_and_the_monitors_own_breach() {
    let hook = MockServer::accepting();
    let alert = [json!({"alertname": "DiskFull", "requirement": KEY.to_lowercase(), "pod": "a", "user": "PRIVATE"})];
    let monitor = workspace(&hook).start("");
    assert_eq!(report(&monitor, "firing", &alert), json!({"taken": 1, "ignored": {}}));
    let monitor = monitor.restart("");
    report(&monitor, "firing", &alert);
    monitor.send([gauge("load", 150)]);
    incident_once(&monitor, |it| it["metrics"] == json!(["DiskFull", "load"]));
    monitor.send([gauge("load", 5)]);
    let incident = incident_once(&monitor, |it| it["deviations"][1]["resolved_at"].is_string());
    assert_eq!(json!([incident["resolved_at"], incident["deviations"][0]["group"]]), json!([null, {"pod": "a"}]));
    report(&monitor, "resolved", &alert);
    assert_eq!(incident_once(&monitor, |it| it["resolved_at"].is_string())["deviations"].as_array().unwrap().len(), 2);
    assert_eq!(monitor.workspace.list("out/runtime").len(), 1);
    assert!(!monitor.workspace.read(&format!("out/runtime/{}", monitor.intent())).contains("PRIVATE"));
    assert!(!json!(hook.taken()).to_string().contains("DiskFull"), "Alertmanager has told people");
}

#[test]
fn what_is_passed_over_is_counted_by_its_reason() {
    let monitor = workspace(&MockServer::accepting()).start("");
    let alerts = [
        json!({"alertname": "A"}),
        json!({"alertname": "A", "requirement": "REQ-F-NONE-001"}),
        json!({"alertname": "A", "requirement": KEY, "env": "staging"}),
        json!({"alertname": "RequirementNoData", "requirement": KEY}),
        json!({"alertname": "HomeostatObjectiveIncomplete", "requirement": KEY}),
        json!({"alertname": "Declined", "requirement": "REQ-F-PAY-001", "severity": "page"}),
    ];
    let stats = report(&monitor, "firing", &alerts);
    assert_eq!((stats["taken"].as_u64(), stats["ignored"].as_object().unwrap().len()), (Some(1), 5));
    let names = eventually(|| {
        Some(monitor.workspace.list("out/runtime")).filter(|names| names.iter().any(|name| name.starts_with("INT")))
    });
    assert!(matches!(&names[..], [name] if name.starts_with("INT-PAY-")), "{names:?}");
    assert_eq!(monitor.post("/api/v1/alertmanager", "application/json").body("{}").send().unwrap().status(), 422);
}

#[test]
fn a_silence_holds_it_back_and_a_warning_that_has_lasted_follows() {
    let monitor = workspace(&MockServer::accepting()).start("");
    monitor.workspace.ok(&format!("silence add {KEY} --for 1h --reason work --url {}", monitor.url));
    report(
        &monitor,
        "firing",
        &[json!({"alertname": "RequirementBreached", "requirement": KEY, "metric": "load", "severity": "warning"})],
    );
    assert_eq!(monitor.own("homeostat_intent_backlog") + monitor.workspace.list("out/runtime").len() as f64, 0.0);
    monitor.workspace.ok(&format!("silence expire 1 --url {}", monitor.url));
    let incident = incident_once(&monitor, |_| true);
    assert_eq!(
        json!([incident["severity"], incident["deviations"][0]["threshold"]["value"]]),
        json!(["warning", 100.0])
    );
}
