//! What a page says, how it is repeated, and how people answer it.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::*;

const INCIDENT: &str = "key homeostat/REQ-NFR-PERF-001/critical";

fn start(telemetry: &str, receivers: &str) -> Running {
    let text = file(&[metric("load < 100 jobs", &format!("telemetry: {{{telemetry}}}"))], "");
    let workspace = Workspace::holding(&format!("owner: amber\n{text}"));
    workspace.write("homeostat.yml", format!("receivers: [{receivers}]"));
    workspace.start("")
}

fn command(monitor: &Running, line: &str) -> String {
    monitor.workspace.ok(&format!("{line} --url {}", monitor.url))
}

#[test]
fn every_receiver_gets_enough_to_start_work() {
    let [hook, chat, alertmanager] = [(); 3].map(|()| MockServer::accepting());
    let pager = Pager::start();
    let text = file(&[metric("latency_p95 < 100 ms", "telemetry: {by: [region]}")], "");
    let workspace = Workspace::holding(&format!("links: {{runbook: 'https://wiki.example/run?a=1&b=2'}}\n{text}"));
    let receivers = [
        hook.as_webhook("hook", ""),
        pager.as_receiver("pager", ""),
        format!("{{name: chat, slack: {{url: 'http://{}'}}}}", chat.address),
        format!("{{name: am, alertmanager: {{urls: ['http://{}'], watchdog: false}}}}", alertmanager.address),
    ];
    let urls = "external_url: https://monitor.example\ntrace_url: 'https://traces.example/{trace_id}'";
    workspace.write("homeostat.yml", format!("{urls}\nreceivers: [{}]", receivers.join(", ")));
    let monitor = workspace.start("");
    let pod = |name, counts| {
        histogram("latency", &[100.0, 500.0], counts).unit("ms").label("region", "eu west").label("pod", name)
    };
    monitor.send([pod("a", &[1000, 0, 0]), pod("b", &[0, 500, 0]).exemplar(400.0, 7)]);

    let intent = monitor.intent().replace(".yml", "");
    let trace = format!("https://traces.example/{}", "07".repeat(16));
    let place = format!("https://monitor.example/#/requirements/{KEY}?metric=latency_p95&group.region=eu%20west&at=20");
    for server in [&hook, &chat, &alertmanager, &pager.server] {
        let sent = server.request(0).json.to_string().replace("&amp;", "&").replace("&lt;", "<");
        let runbook = "https://wiki.example/run?a=1&b=2";
        for part in ["< 100", "pod=b has 33.3% of the events", &trace, runbook, &format!("/#/intents/{intent}"), &place]
        {
            assert!(sent.contains(part), "{part} is not in {sent}");
        }
    }
    let links = chat.request(0).json["blocks"].as_array().unwrap().last().unwrap()["text"].clone();
    assert!(links["type"] == "mrkdwn" && links["text"].as_str().unwrap().contains(&format!("<{trace}|trace 1>")));
}

#[test]
fn a_webhook_s_group_fires_under_one_key_while_any_alert_does() {
    let hook = MockServer::accepting();
    let monitor = start("by: [pod], clear_after: 0s", &hook.as_webhook("ops", ""));
    let mut told = Vec::new();
    for (index, breaching) in [4, 2, 0].into_iter().enumerate() {
        monitor.send(
            (0..4).map(|pod| gauge("load", if pod < breaching { 150 } else { 1 }).label("pod", &pod.to_string())),
        );
        let body = hook.request(index).json;
        assert_eq!(body["groupKey"], format!("{{}}:{{requirement=\"{KEY}\"}}"));
        let firing = body["alerts"].as_array().unwrap().iter().filter(|alert| alert["status"] == "firing");
        told.push(json!([body["status"], body["alerts"].as_array().unwrap().len(), firing.count()]));
    }
    assert_eq!(Value::from(told), json!([["firing", 4, 4], ["firing", 4, 2], ["resolved", 2, 0]]));
}

#[test]
fn a_repeat_reopens_what_was_resolved_by_hand_until_somebody_has_it() {
    let (pager, hook) = (Pager::start(), MockServer::accepting());
    let monitor =
        start("", &format!("{}, {}", pager.as_receiver("pager", "repeat: 1s"), hook.as_webhook("ops", "repeat: 1s")));
    monitor.send([gauge("load", 150)]);
    pager.comes_to_have(&[INCIDENT]);
    monitor.send([gauge("load", 170)]);
    pager.resolve_by_hand();
    pager.comes_to_have(&[INCIDENT]);
    let repeat = eventually(|| hook.taken().pop().filter(|body| body["alerts"][0]["annotations"]["value"] == "170"));
    assert_eq!(repeat["notification_reason"], "repeat interval elapsed");

    assert_eq!(command(&monitor, &format!("alert ack {KEY}")), "Acknowledged 1 alert.");
    let monitor = monitor.restart("");
    assert_eq!(monitor.wait_for("alert", "critical")["acknowledged"]["by"], "tester");
    assert!(command(&monitor, "status").contains("critical (tester has it)"));
    eventually(|| (monitor.own("homeostat_outbox_depth{receiver=\"pager\"") == 0.0).then_some(()));
    pager.resolve_by_hand();
    std::thread::sleep(Duration::from_millis(2500));
    assert_eq!(pager.open(), [""; 0]);
}

#[test]
fn a_page_that_is_clearing_is_not_repeated() {
    let pager = Pager::start();
    let monitor = start("clear_after: 1h, aggregate: last", &pager.as_receiver("pager", "repeat: 2s"));
    monitor.send([gauge("load", 150)]);
    pager.comes_to_have(&[INCIDENT]);
    monitor.send([gauge("load", 1)]);
    monitor.wait_for("state", "ok");
    let before = pager.server.seen().len();
    std::thread::sleep(Duration::from_millis(3500));
    assert_eq!(pager.server.seen().len(), before);
}

#[test]
fn silences_take_matchers_record_their_author_and_warn_when_they_match_nothing() {
    let monitor = start("by: [pod]", "");
    monitor.send([gauge("load", 1).label("pod", "a")]);
    monitor.wait_for("state", "ok");
    let add = |scope: &str| {
        monitor.workspace.typed(&format!("silence add {scope} --for 1h --reason work --url {}", monitor.url))
    };
    for (scope, warns) in [("--match '{owner=\"ambre\"}'", true), (&format!("{KEY} --group pod=b"), true)] {
        let added = add(scope);
        assert_eq!((added.code, added.stderr.contains("matches nothing")), (0, warns), "{}", added.stderr);
    }
    for (scope, cause) in
        [("--match '{severity!=\"critical\"}'", "the label `severity`"), ("--match {}", "name a requirement")]
    {
        let refused = add(scope);
        assert!(refused.code == 2 && refused.stderr.contains(cause), "{}", refused.stderr);
    }
    assert_eq!(monitor.status()["requirements"][0]["metrics"][0]["silenced"], false);
    assert_eq!(add("--match '{owner=\"amber\", pod=\"a\"}'").stderr, "");
    let monitor = monitor.restart("");
    monitor.wait_for("silenced", true);
    let listed =
        |owner| monitor.workspace.json(&format!("silence list --match '{{owner=\"{owner}\"}}' --url {}", monitor.url));
    let authors: Vec<_> =
        listed("amber")["silences"].as_array().unwrap().iter().map(|it| json!([it["id"], it["author"]])).collect();
    assert_eq!(
        (Value::from(authors), &listed("jade")["silences"]),
        (json!([[2, "tester"], [3, "tester"]]), &json!([]))
    );
}

#[test]
fn a_trend_shows_the_extreme_that_paged() {
    let levels = "acceptable_range: {critical: [load > 100, load < 5]}";
    let monitor = Workspace::holding(&file(&[metric("load < 100 jobs", "")], levels)).start("");
    for value in [50, 1, 60] {
        monitor.send([gauge("load", value)]);
        monitor.wait_for("value", f64::from(value));
    }
    eventually(|| {
        let overview: Value = monitor.get("/api/v1/overview").json().unwrap();
        overview["requirements"][0]["trend"].as_array()?.contains(&json!(1.0)).then_some(())
    });
}
