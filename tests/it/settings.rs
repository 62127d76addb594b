//! The settings file changes while the monitor runs.
#![cfg(unix)]

use std::time::Duration;

use axum::Json;
use axum::http::StatusCode;
use serde_json::{Value, json};

use crate::support::*;

pub const FILE: &str = "homeostat.yml";

fn workspace(telemetry: &str) -> Workspace {
    Workspace::holding(&file(&[metric("load < 100 jobs", &format!("telemetry: {{{telemetry}}}"))], ""))
}

pub fn started(telemetry: &str, settings: &str) -> Running {
    let workspace = workspace(telemetry);
    workspace.write(FILE, settings);
    workspace.start("")
}

fn telling(hook: &MockServer) -> String {
    format!("receivers: [{}]\n", hook.as_webhook("ops", ""))
}

/// Returns once the settings are in force.
#[track_caller]
pub fn change(monitor: &Running, settings: &str) {
    let taken = || monitor.log().matches("took the settings").count();
    let before = taken();
    monitor.workspace.write(FILE, settings);
    monitor.signal("HUP");
    eventually(|| (taken() > before).then_some(()));
}

#[track_caller]
fn problem(monitor: &Running, part: &str) -> String {
    eventually(|| Some(monitor.status()["problems"].to_string()).filter(|all| all.contains(part)))
}

#[track_caller]
fn has_no_problems(monitor: &Running) {
    eventually(|| (monitor.status()["problems"] == json!([])).then_some(()));
}

pub fn first(monitor: &Running) -> Value {
    monitor.status()["requirements"][0]["metrics"][0].take()
}

#[test]
fn a_file_that_appears_is_taken_and_a_new_receiver_hears_what_is_open() {
    let (hook, beat, monitor) = (MockServer::accepting(), MockServer::accepting(), workspace("").start(""));
    monitor.send([gauge("load", 150)]);
    monitor.wait_for("alert", "critical");
    let more = format!("external_url: https://monitor.example\nheartbeat: {{url: 'http://{}'}}", beat.address);
    monitor.workspace.write(FILE, telling(&hook) + &more);
    hook.hears("firing RequirementBreached critical");
    beat.request(0);
    assert!(hook.request(0).json.to_string().contains("https://monitor.example"));
    let by_name = monitor.request(reqwest::Method::GET, "/api/v1/status").header("host", "monitor.example");
    assert_eq!(by_name.send().unwrap().status(), 200);
}

#[test]
fn a_swapped_link_is_a_change_and_the_advice_is_worked_out_again() {
    let (hook, workspace) = (MockServer::accepting(), workspace(""));
    let narrow = format!("receivers: [{}]", hook.as_webhook("ops", "match: '{owner=\"nobody\"}'"));
    workspace.write("..1/settings", telling(&hook)).write("..2/settings", narrow);
    let link = |name: &str, to: &str| std::os::unix::fs::symlink(to, workspace.path(name)).unwrap();
    link("..data", "..1");
    link(FILE, "..data/settings");
    let monitor = workspace.clone().start("");
    assert!(!monitor.log().contains("would reach no receiver"));
    link("..draft", "..2");
    std::fs::rename(workspace.path("..draft"), workspace.path("..data")).unwrap();
    eventually(|| monitor.log().contains("would reach no receiver").then_some(()));
}

#[test]
fn a_file_that_is_written_in_steps_takes_nothing_away_until_it_has_stood_still() {
    let hook = MockServer::accepting();
    let head = "quiet_environments: []\n";
    let monitor = started("", &format!("{head}{}", telling(&hook)));
    monitor.send([gauge("load", 150)]);
    hook.hears("firing");
    let outlast_a_poll = || std::thread::sleep(Duration::from_millis(3500));
    std::fs::remove_file(monitor.workspace.path(FILE)).unwrap();
    outlast_a_poll();
    for step in ["", head] {
        monitor.workspace.write(FILE, step);
        outlast_a_poll();
    }
    assert_eq!((hook.heard().len(), monitor.log().contains("took the settings")), (1, false));
    eventually(|| monitor.log().contains("took the settings receivers=0").then_some(()));
    assert_eq!(hook.heard().len(), 1);
}

#[test]
fn a_wrong_file_changes_nothing_and_says_so_until_it_is_mended() {
    let (hook, target) = (MockServer::accepting(), MockServer::accepting());
    let monitor = started("", &telling(&hook));
    let scraping = format!("scrape: [{{targets: ['{}']}}]\n", target.address);
    let unreadable =
        format!("{scraping}receivers: [{}, {{name: b, slack: {{url_file: late}}}}]", hook.as_webhook("ops", ""));
    let backend = format!("{scraping}backend: {{url: 'http://{}', bearer_token_file: none}}", target.address);
    for (wrong, cause) in
        [("", "is empty"), ("receivers: [", "line 1"), (&backend, "backend"), (&unreadable, "receivers")]
    {
        monitor.workspace.write(FILE, wrong);
        monitor.signal("HUP");
        assert!(problem(&monitor, cause).contains("the last good settings stay in force: homeostat.yml"));
    }
    hook.hears("firing HomeostatSettingsInvalid");
    assert!(monitor.log().contains("the last good settings stay in force") && target.seen().is_empty());
    monitor.workspace.write("late", format!("http://{}/slack", target.address));
    hook.hears("resolved HomeostatSettingsInvalid");
    has_no_problems(&monitor);
}

#[test]
fn a_setting_that_needs_a_restart_is_named_while_the_rest_takes_effect() {
    let (hook, monitor) = (MockServer::accepting(), started("", "{}"));
    // A flag gives `listen`, so the file's changes nothing.
    change(
        &monitor,
        &format!("{}data: private\nlisten: 127.0.0.1:1\nauth: {{read_token_file: private}}", telling(&hook)),
    );
    let notice = "a restart is needed for the new `data`, `auth`";
    assert_eq!(monitor.status()["problems"], json!([notice]));
    assert!(monitor.log().contains(notice) && !monitor.log().contains("private"));
    monitor.send([gauge("load", 150)]);
    hook.hears("firing RequirementBreached");
    change(&monitor, &telling(&hook));
    has_no_problems(&monitor);
}

#[test]
fn new_limits_keep_the_window_and_the_page() {
    let hook = MockServer::accepting();
    let monitor = started("combine: sum", &format!("{}limits: {{series_per_objective: 1}}", telling(&hook)));
    let pod = |name| gauge("load", 150).label("pod", name);
    monitor.send([pod("a"), pod("b")]);
    let before = monitor.wait_for("alert", "critical");
    change(&monitor, &format!("{}limits: {{series_per_objective: 2, memory: 300Mi}}", telling(&hook)));
    let after = first(&monitor);
    assert_eq!([&after["value"], &after["alert_since"]], [&json!(150.0), &before["alert_since"]]);
    assert!(monitor.log().contains("mebibytes=300"));
    monitor.send([pod("a"), pod("b")]);
    monitor.wait_for("value", 300.0);
    assert!(!hook.heard().iter().any(|it| it.starts_with("resolved Requirement")));
}

#[test]
fn an_environment_that_is_quiet_no_more_alerts_on_the_data_that_it_has() {
    let monitor = started("", "{}");
    monitor.send([gauge("load", 150).label("environment", "staging")]);
    eventually(|| monitor.status().to_string().contains(r#""quiet":true"#).then_some(()));
    change(&monitor, "quiet_environments: [dev]");
    eventually(|| monitor.status().to_string().contains(r#""alert":"critical""#).then_some(()));
}

#[test]
fn only_the_targets_that_are_listed_no_more_end() {
    let [kept, added, slow] = ["load 150\n", "load 7\n", "other 1\n"].map(|text| MockServer::new(move |_| text));
    let down = MockServer::new(|_| StatusCode::BAD_GATEWAY);
    let settings = |interval: &str, source: String| {
        let steady = format!("{{targets: ['{}'], interval: 1h}}", slow.address);
        format!("scrape: [{{interval: {interval}, labels: {{requirement: {KEY}}}, {source}}}, {steady}]")
    };
    let listing = |other: &MockServer| format!("targets: ['{}', '{}']", kept.address, other.address);
    let monitor = started("combine: sum", &settings("200ms", listing(&down) + ", file_sd: [missing.json]"));
    let since = monitor.wait_for("alert", "critical")["alert_since"].take();
    problem(&monitor, &down.address);
    problem(&monitor, "missing.json");

    change(&monitor, &settings("100ms", listing(&added)));
    monitor.wait_for("value", 157.0);
    has_no_problems(&monitor);
    monitor.workspace.write("found.json", json!([{"targets": [kept.address]}]).to_string());
    change(&monitor, &settings("100ms", "file_sd: [found.json]".into()));
    assert_eq!(monitor.wait_for("value", 150.0)["alert_since"], since);
    assert_eq!(slow.seen().len(), 1);
}

#[test]
fn a_backend_can_come_change_and_go() {
    let [old, new] = ["150", "170"].map(|value| {
        let result = json!([{"metric": {}, "value": [0, value]}]);
        MockServer::new(move |_| Json(json!({"data": {"resultType": "vector", "result": result}})))
    });
    let asking = |backend: &MockServer| format!("backend: {{url: 'http://{}', interval: 1h}}\n", backend.address);
    let monitor = started("query: load, no_data: ok, clear_after: 0s", "{}");
    change(&monitor, &asking(&old));
    let since = monitor.wait_for("alert", "critical")["alert_since"].take();
    change(&monitor, &asking(&new));
    monitor.wait_for("value", 170.0);
    let asked = new.seen().len();
    // SIGHUP would also load the requirements, whose queries are then asked at once.
    monitor.workspace.write(FILE, asking(&new) + "history: {keep: 7d}");
    problem(&monitor, "`history.keep`");
    std::thread::sleep(Duration::from_millis(1200));
    assert_eq!(new.seen().len(), asked);
    change(&monitor, "{}");
    monitor.wait_for("state", "no_data");
    std::thread::sleep(Duration::from_millis(2200));
    assert_eq!(first(&monitor)["alert_since"], since);
}

#[test]
fn peers_can_come_and_go() {
    let (peer, monitor) = (MockServer::new(|_| StatusCode::BAD_GATEWAY), started("", "{}"));
    change(&monitor, &format!("peers: {{urls: ['http://{}']}}", peer.address));
    problem(&monitor, "can't be reached");
    change(&monitor, "{}");
    has_no_problems(&monitor);
}

#[test]
fn settings_from_a_pipe_are_read_once() {
    let (hook, workspace) = (MockServer::accepting(), workspace(""));
    workspace.write("piped.yml", telling(&hook));
    let monitor = workspace.start_after("mkfifo pipe; (cat piped.yml > pipe &)", "--config pipe");
    monitor.send([gauge("load", 150)]);
    hook.hears("firing RequirementBreached critical");
}
