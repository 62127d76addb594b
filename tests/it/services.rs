//! Slack, PagerDuty, Jira and GitHub, against mocks that enforce their published limits.

use std::time::Duration;

use axum::Json;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use crate::support::*;

const HOSTILE: &str = "<!channel> @everyone ``` *bold* {code} & \u{1b}[2J\n# x";
const ROUTING_KEY: &str = "SECRET78901234567890123456789012";

fn start(receivers: &str) -> Running {
    let more = " | deviation_response: {on_critical: [Page us, 'Tell <!here> and @all ```']}";
    let text = file(&[metric("load < 100 jobs", "telemetry: {by: [pod], clear_after: 0s}")], more);
    let workspace = Workspace::holding(&format!("title: {}\n{text}", json!(HOSTILE.repeat(100))));
    workspace.write("homeostat.yml", format!("receivers: [{receivers}]")).write("key", format!("{ROUTING_KEY}\n"));
    workspace.start("--intents out")
}

fn pods(range: std::ops::Range<u32>, value: u32) -> impl Iterator<Item = Pt> {
    range.map(move |pod| gauge("load", value).label("pod", &format!("{pod} {HOSTILE}")))
}

fn fits(text: &Value, limit: usize) -> bool {
    text.as_str().is_some_and(|text| (1..=limit).contains(&text.encode_utf16().count()))
}

fn slack() -> MockServer {
    MockServer::judging(|seen, earlier| {
        let blocks = seen.json["blocks"].as_array().unwrap();
        let is_valid = |block: &Value| fits(&block["text"]["text"], if block["type"] == "header" { 150 } else { 3000 });
        if earlier.last().is_some_and(|last| seen.at - last.at < Duration::from_secs(1)) {
            (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "1")]).into_response()
        } else if blocks.len() <= 50 && blocks.iter().all(is_valid) && fits(&seen.json["text"], 40_000) {
            "ok".into_response()
        } else {
            (StatusCode::BAD_REQUEST, "invalid_payload").into_response()
        }
    })
}

fn pagerduty() -> MockServer {
    MockServer::judging(|Seen { json, body, .. }, _| {
        let payload = &json["payload"];
        let is_trigger = json["event_action"] == "trigger"
            && fits(&payload["summary"], 1024)
            && fits(&payload["source"], 255)
            && ["critical", "error", "warning", "info"].iter().any(|severity| payload["severity"] == *severity);
        let is_valid = json["routing_key"] == ROUTING_KEY && fits(&json["dedup_key"], 255) && body.len() <= 512_000;
        match is_valid && (is_trigger || json["event_action"] == "resolve") {
            true => StatusCode::ACCEPTED.into_response(),
            false => (StatusCode::BAD_REQUEST, Json(json!({"errors": [format!("bad key {}", json["routing_key"])]})))
                .into_response(),
        }
    })
}

#[test]
fn a_breach_that_is_over_when_it_is_learned_is_told_but_not_paged() {
    let (chat, pager) = (slack(), pagerduty());
    let monitor = start(&format!(
        "{{name: chat, slack: {{url: 'http://{}/SECRET'}}}}, {{name: pager, pagerduty: {{routing_key_file: key, url: 'http://{}'}}}}",
        chat.address, pager.address
    ));
    let now = (homeostat::clock::now().timestamp().as_second() - EPOCH) as f64;
    monitor.send((0..=12).map(|tenth| {
        gauge("load", if (3..6).contains(&tenth) { 150 } else { 1 }).time(now - 120.0 + f64::from(tenth * 10))
    }));
    let told = String::from_utf8_lossy(&chat.request(0).body).into_owned();
    assert!(told.contains("1 resolved") && told.contains("critical: load"), "{told}");
    let deviation = &monitor.workspace.yaml(&format!("out/runtime/{}", monitor.intent()))["incident"]["deviations"][0];
    assert_eq!((&deviation["observed"], &deviation["end_reason"]), (&json!(150.0), &json!("recovered")));

    monitor.send([gauge("load", 170)]);
    let paged_for: jiff::Timestamp = pager.request(0).json["payload"]["timestamp"].as_str().unwrap().parse().unwrap();
    assert!(paged_for >= at(now).timestamp(), "the first page is that of the present breach");
}

#[test]
fn a_hundred_groups_make_one_slack_message_and_one_page() {
    let chat = slack();
    let pager = pagerduty();
    let monitor = start(&format!(
        "{{name: chat, slack: {{url: 'http://{}/SECRET'}}}}, {{name: pager, pagerduty: {{routing_key_file: key, url: 'http://{}'}}}}",
        chat.address, pager.address
    ));
    monitor.send(pods(0..100, 150));
    let message = chat.request(0);
    let page = pager.request(0).json;
    assert_eq!(message.json["text"], format!("{KEY}: 100 critical"));
    let mut blocks = message.json["blocks"].as_array().unwrap().clone();
    let links = blocks.pop().unwrap()["text"]["text"].as_str().unwrap().to_owned();
    let is_link = regex::Regex::new(r"^(<http://[\w.:/#?=%&;-]+\|[\w-]+> *)+$").unwrap();
    assert!(is_link.is_match(&links), "{links}");
    let sent = json!(blocks).to_string();
    assert!(
        sent.contains("&lt;!channel&gt;")
            && sent.contains("and 95 more")
            && !sent.contains('<')
            && !sent.contains("mrkdwn"),
        "{sent}"
    );
    assert!(page["payload"]["summary"].as_str().unwrap().starts_with("[100 alerts] "), "{page}");

    monitor.send(pods(0..99, 1).chain(pods(99..100, 150)));
    eventually(|| {
        (monitor.status()["requirements"][0]["metrics"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|row| row["alert"].is_null())
            .count()
            == 99)
            .then_some(())
    });
    monitor.send(pods(0..100, 1));
    let resolve = pager.request(1).json;
    assert_eq!([&resolve["event_action"], &resolve["dedup_key"]], [&"resolve".into(), &page["dedup_key"]]);
    assert_eq!(chat.request(1).json["text"], format!("{KEY}: 100 resolved"));
    assert_eq!([chat.taken().len(), pager.taken().len(), pager.seen().len()], [2, 2, 2]);
}

#[test]
fn groups_that_breach_a_moment_apart_share_a_slack_message() {
    let chat = slack();
    let monitor = start(&format!("{{name: chat, slack: {{url: 'http://{}'}}}}", chat.address));
    monitor.send(pods(0..1, 150));
    monitor.wait_for("alert", "critical");
    monitor.send(pods(0..100, 150));
    assert_eq!(chat.request(0).json["text"], format!("{KEY}: 100 critical"));
}

#[test]
fn retry_after_is_obeyed() {
    let hook = MockServer::new(|earlier| match earlier {
        0 => (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "2")]).into_response(),
        _ => StatusCode::OK.into_response(),
    });
    let monitor = start(&hook.as_webhook("ops", ""));
    monitor.send(pods(0..1, 150));
    assert!(hook.request(1).at - hook.request(0).at >= Duration::from_secs(2));
}

/// The first issue is made, but its reply is lost.
fn lose_first_reply(made: &[&Seen]) -> Response {
    if made.is_empty() { StatusCode::BAD_GATEWAY } else { StatusCode::CREATED }.into_response()
}

#[test]
fn jira_gets_one_issue_for_an_intent_even_if_a_reply_is_lost() {
    let jira = MockServer::judging(|seen, earlier| {
        let made = earlier.iter().filter(|it| it.path.ends_with("/issue")).collect::<Vec<_>>();
        let fields = &seen.json["fields"];
        let is_valid = fits(&fields["summary"], 255)
            && !fields["summary"].as_str().unwrap().contains('\n')
            && fields["description"]["type"] == "doc"
            && fields["description"].to_string().len() <= 32_767
            && !fields["labels"].to_string().contains(' ')
            && fields["project"]["key"] == "OPS";
        match seen.path.as_str() {
            _ if seen.headers["authorization"] != "Basic Ym90QGV4YW1wbGUuY29tOlNFQ1JFVA==" => {
                StatusCode::UNAUTHORIZED.into_response()
            }
            "/rest/api/3/search/jql" => {
                let found =
                    made.iter().filter(|it| seen.json["jql"] == format!("labels = {}", it.json["fields"]["labels"][1]));
                Json(json!({"issues": found.map(|_| json!({"id": "1"})).collect::<Vec<_>>()})).into_response()
            }
            "/rest/api/3/issue" if is_valid => lose_first_reply(&made),
            _ => StatusCode::BAD_REQUEST.into_response(),
        }
    });
    let monitor = start(&format!(
        "{{name: work, jira: {{url: 'http://{}', project: OPS, email: bot@example.com, token: SECRET}}}}",
        jira.address
    ));
    monitor.send(pods(0..3, 150));
    eventually(|| (monitor.own("homeostat_messages_total{outcome=\"delivered\"") == 1.0).then_some(()));
    let intent = monitor.intent();
    let issue = jira.request(1).json;
    assert_eq!(
        issue["fields"]["summary"],
        format!("{}: Bring load back within {KEY}", intent.trim_end_matches(".yml"))
    );
    assert_eq!(jira.seen().iter().map(|seen| seen.status.as_u16()).collect::<Vec<_>>(), [200, 502, 200]);
}

#[test]
fn github_gets_one_issue_for_an_intent_and_its_throttling_is_obeyed() {
    let github = MockServer::judging(|seen, earlier| {
        let made: Vec<_> = earlier.iter().filter(|it| it.method == Method::POST).collect();
        let is_known = seen.headers["authorization"] == "Bearer SECRET"
            && seen.headers.contains_key("user-agent")
            && seen.headers.contains_key("x-github-api-version");
        match seen.method {
            _ if !is_known || seen.path != "/repos/shop/app/issues" => StatusCode::NOT_FOUND.into_response(),
            _ if earlier.is_empty() => (StatusCode::FORBIDDEN, [("retry-after", "1")]).into_response(),
            Method::GET => Json(made.iter().map(|it| it.json.clone()).collect::<Value>()).into_response(),
            _ if fits(&seen.json["title"], 256) && fits(&seen.json["body"], 65_536) => lose_first_reply(&made),
            _ => StatusCode::UNPROCESSABLE_ENTITY.into_response(),
        }
    });
    let monitor = start(&format!(
        "{{name: work, github: {{api_url: 'http://{}', repository: shop/app, token: SECRET}}}}",
        github.address
    ));
    monitor.send(pods(0..3, 150));
    eventually(|| (monitor.own("homeostat_messages_total{outcome=\"delivered\"") == 1.0).then_some(()));
    assert_eq!(github.seen().iter().map(|seen| seen.status.as_u16()).collect::<Vec<_>>(), [403, 200, 502, 200]);
    let body = github.request(2).json["body"].as_str().unwrap().to_owned();
    let (inside, after) = body.strip_prefix("````text\n").unwrap().split_once("\n````\n").unwrap();
    assert!(inside.contains("@all ```") && !inside.contains("````") && !after.contains('@'), "{body}");
}

#[test]
fn a_trial_triggers_and_resolves_and_a_refusal_says_why_without_the_secret() {
    let pager = pagerduty();
    let workspace = Workspace::new();
    let entry =
        |name, key| format!("{{name: {name}, pagerduty: {{routing_key: {key}, url: 'http://{}'}}}}", pager.address);
    workspace
        .write("homeostat.yml", format!("receivers: [{}, {}]", entry("good", ROUTING_KEY), entry("bad", "SECRET")));
    assert_eq!(workspace.run("notify test good").code, 0);
    assert_eq!(
        pager.taken().iter().map(|event| event["event_action"].clone()).collect::<Vec<_>>(),
        ["trigger", "resolve"]
    );
    let refused = workspace.run("notify test bad");
    let unknown = workspace.run("notify test ugly");
    assert!(
        refused.code == 1 && refused.stderr.contains("bad key") && !refused.stderr.contains("SECRET"),
        "{}",
        refused.stderr
    );
    assert!(unknown.code == 2 && unknown.stderr.contains("good, bad"), "{}", unknown.stderr);
}

#[test]
fn a_watchdog_and_a_heartbeat_show_that_the_monitor_lives() {
    let alertmanager = MockServer::accepting();
    let narrowed = MockServer::accepting();
    let heartbeat = MockServer::accepting();
    let workspace = Workspace::holding(&file(&[metric("load < 100 jobs", "")], ""));
    let settings = format!(
        "heartbeat: {{url: 'http://{}/ping', interval: 50ms}}\nreceivers:\n- {{name: a, alertmanager: {{urls: ['http://{}']}}}}\n- {{name: b, alertmanager: {{urls: ['http://{}']}}, levels: [critical]}}",
        heartbeat.address, alertmanager.address, narrowed.address
    );
    workspace.write("homeostat.yml", settings);
    let _monitor = workspace.start("");
    assert_eq!(
        alertmanager.request(0).json[0]["labels"],
        json!({"alertname": "Watchdog", "severity": "none", "monitor": "homeostat"})
    );
    assert_eq!((heartbeat.request(3).path.as_str(), narrowed.seen().len()), ("/ping", 0));
}

#[test]
fn check_and_start_up_say_when_nobody_would_hear() {
    let more = " | deviation_response: {on_warning: [Post in Slack], on_critical: [Page via PagerDuty]}";
    let workspace = Workspace::holding(&file(&[metric("load < 100 jobs", "telemetry: {by: [pod]}")], more));
    let advice = |receivers: &str| {
        workspace.write("homeostat.yml", format!("receivers: [{receivers}]"));
        let report = workspace.run("check --config homeostat.yml --format json").json();
        let problems = report["problems"].as_array().unwrap().iter().filter(|problem| problem["code"] == "receiver");
        let words = ["no receiver\"", "Slack", "PagerDuty"];
        problems
            .flat_map(|problem| words.into_iter().find(|word| problem["message"].to_string().contains(word)))
            .collect::<Vec<_>>()
    };
    let pager = |matchers| format!("{{name: p, pagerduty: {{routing_key_file: absent}}, match: '{matchers}'}}");
    assert_eq!(advice(&pager("{priority=\"critical\"}")), ["no receiver\"", "Slack"]);
    assert_eq!(advice(&pager("{priority=\"high\", pod=\"a\"}")), ["Slack"]);
    assert_eq!(
        advice("{name: s, slack: {url: 'http://127.0.0.1:1'}, levels: [warning]}"),
        ["no receiver\"", "PagerDuty"]
    );
    let log = workspace.start("").log();
    assert!(log.contains("would reach no receiver") && log.contains("names PagerDuty"), "{log}");
}

#[test]
fn what_was_refused_goes_out_once_the_settings_are_mended_and_a_renamed_pager_still_resolves() {
    let pager = pagerduty();
    let jira = MockServer::judging(|seen, _| {
        if seen.json["fields"]["project"]["key"] == "OPS" { StatusCode::CREATED } else { StatusCode::BAD_REQUEST }
    });
    let receivers = |name: &str, key: &str, project: &str| {
        format!(
            "{{name: {name}, pagerduty: {{routing_key: {key}, url: 'http://{}'}}}}, {{name: work, jira: {{url: 'http://{}', project: {project}, email: a, token: b}}}}",
            pager.address, jira.address
        )
    };
    let restart = |monitor: Running, receivers: String| {
        monitor.workspace.write("homeostat.yml", format!("receivers: [{receivers}]"));
        monitor.restart("--intents out")
    };
    let monitor = start(&receivers("pager", "wrong", "OSP"));
    monitor.send(pods(0..1, 150));
    eventually(|| (monitor.own("homeostat_faults{fault=\"HomeostatReceiverFailing\"}") == 2.0).then_some(()));
    // The next round saves that they were refused.
    std::thread::sleep(Duration::from_millis(1100));
    // An intent from an earlier run gets its ticket once it is a minute old.
    let path = format!("out/runtime/{}", monitor.intent());
    let created = regex::Regex::new("created_at: .*").unwrap();
    let text = monitor.workspace.read(&path);
    monitor.workspace.write(
        &path,
        &*created.replace(&text, |found: &regex::Captures<'_>| {
            format!("created_at: \"2020{}", &found[0].replace('"', "")[16..]) + "\""
        }),
    );
    let monitor = restart(monitor, receivers("pager", ROUTING_KEY, "OPS"));
    eventually(|| {
        (jira.taken().len() == 1
            && monitor.own("homeostat_messages_total{outcome=\"delivered\",receiver=\"pager\"") == 1.0)
            .then_some(())
    });
    let monitor = restart(monitor, receivers("renamed", ROUTING_KEY, "OPS"));
    monitor.send(pods(0..1, 1));
    eventually(|| (pager.taken().len() == 2).then_some(()));
    assert_eq!(
        pager.taken().iter().map(|event| event["event_action"].clone()).collect::<Vec<_>>(),
        ["trigger", "resolve"]
    );
}

#[test]
fn an_alertmanager_that_was_down_hears_what_is_open_by_then() {
    let is_up = std::sync::Arc::new(std::sync::OnceLock::new());
    let switch = is_up.clone();
    let alertmanager = MockServer::new(move |_| switch.get().copied().unwrap_or(StatusCode::BAD_GATEWAY));
    let monitor =
        start(&format!("{{name: am, alertmanager: {{urls: ['http://{}'], watchdog: false}}}}", alertmanager.address));
    for (waiting, value) in (1..).zip([150, 1, 150]) {
        monitor.send(pods(0..1, value));
        eventually(|| (monitor.own("homeostat_outbox_depth") == f64::from(waiting)).then_some(()));
    }
    is_up.set(StatusCode::OK).unwrap();
    let _monitor = monitor.restart("");
    let body = eventually(|| alertmanager.taken().pop());
    assert!(body.as_array().unwrap().len() == 1 && body[0]["annotations"]["ended_as"].is_null(), "{body}");
}
