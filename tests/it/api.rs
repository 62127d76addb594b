//! What the page and `report` read.

use serde_json::{Value, json};

use crate::support::*;

fn get(monitor: &Running, path: &str) -> Value {
    monitor.get(&format!("/api/v1/{path}")).error_for_status().unwrap().json().unwrap()
}

/// A monitor whose second requirement is critical from before its first evaluation after a restart.
fn breached(hook: &MockServer) -> Running {
    let text = file(&[metric("latency_p95 < 500 ms", "")], "")
        + "title: Fast | <b>pages</b>\nimplemented_by: {code: [src/pay.rs]}\n";
    let workspace = Workspace::holding(&text);
    workspace.write("nfr/other.yml", file(&[metric("load < 9 x", "")], "").replace(KEY, "REQ-NFR-API-001"));
    workspace.write("homeostat.yml", format!("receivers: [{}]", hook.as_webhook("ops", "")));
    let monitor = workspace.start("");
    monitor.send([
        histogram("latency", &[500.0, 1000.0], &[90, 10, 0]),
        gauge("load", 50).label("env", "dev").label("requirement", "REQ-NFR-API-001"),
    ]);
    eventually(|| (get(&monitor, &format!("history/{KEY}"))["happenings"].as_array()?.len() == 2).then_some(()));
    monitor.restart("")
}

#[test]
fn a_breach_is_in_the_overview_the_history_its_intent_and_the_report() {
    let monitor = breached(&MockServer::accepting());
    let (overview, past) = eventually(|| {
        let past = get(&monitor, &format!("history/{KEY}?since=5m"));
        past["curves"][0]
            .is_object()
            .then(|| (get(&monitor, "overview"), past))
            .filter(|(it, _)| it["requirements"][0]["intent"].is_string())
    });
    let [worst, other] = [&overview["requirements"][0], &overview["requirements"][1]];
    assert_eq!(
        json!([worst["id"], worst["budget"]["remaining"], other["state"], other["budget"]]),
        json!([KEY, -1.0, "critical", null])
    );

    let last = |list: &str| past["curves"][0][list].as_array().unwrap().iter().rev().find_map(Value::as_f64);
    assert_eq!(
        [last("low"), last("value"), last("high"), past["curves"][0]["value"][0].as_f64()],
        [Some(500.0), Some(750.0), Some(1000.0), None]
    );
    let happenings: Vec<_> =
        past["happenings"].as_array().unwrap().iter().map(|it| json!([it["what"], it["receiver"]])).collect();
    assert_eq!(json!(happenings[happenings.len() - 2..]), json!([["delivered", "ops"], ["critical", null]]));

    let intent = get(&monitor, &format!("intents/{}", worst["intent"].as_str().unwrap()));
    assert_eq!(json!([intent["chain"][0]["role"], intent["chain"][0]["code"]]), json!(["breached", ["src/pay.rs"]]));
    assert_eq!(get(&monitor, "intents")["intents"][0]["id"], worst["intent"]);

    let report = monitor.workspace.ok(&format!("report --since 30d --url {}", monitor.url));
    assert!(report.contains("Of 2 requirements: 1 breached, 1 never judged."), "{report}");
    assert!(report.contains("load in dev (quiet)"), "{report}");
    assert!(report.contains("| 0% | 100% | 90% | -100.0% of 30d |") && !report.contains(" <b>"), "{report}");
}

#[test]
fn what_can_not_be_answered_is_refused_with_the_cause() {
    let monitor = Workspace::holding(&file(&[metric("load < 9 x", "")], "")).start("");
    for (path, status, cause) in [
        ("requirements/REQ-NFR-PERF-002", 404, "REQ-NFR-PERF-002"),
        ("intents/..%2Fhomeostat", 404, "intent"),
        ("report?since=soon", 400, "soon"),
        ("report?from=2001-01-01T00:00:00Z", 400, "400 days"),
        ("report?sinse=1d", 400, "since"),
        ("history/REQ-NFR-PERF-001?from=2030-01-02T00:00:00Z&to=2030-01-01T00:00:00Z", 400, "ends after"),
    ] {
        let reply = monitor.get(&format!("/api/v1/{path}"));
        let code = reply.status().as_u16();
        let text = reply.text().unwrap();
        assert!(code == status && text.contains(cause), "{path}: {code} {text}");
    }
}

#[test]
fn the_page_needs_no_token_and_all_that_it_reads_does() {
    let monitor = Workspace::holding(&file(&[metric("load < 9 x", "")], "")).start("HOMEOSTAT_READ_TOKEN=reader");
    assert!(monitor.get("/").headers()["content-security-policy"].to_str().unwrap().starts_with("default-src 'self'"));
    let document = get(&monitor, "openapi.json");
    let readable = document["paths"].as_object().unwrap().iter().filter(|(_, it)| it["get"].is_object());
    let answers: Vec<_> =
        readable.map(|(path, _)| monitor.get(&path.replace("{key}", KEY)).status().as_u16()).collect();
    assert_eq!(answers, [401; 15]);
}
