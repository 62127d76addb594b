//! Tickets follow their intents, against a mock that is both Jira and GitHub and remembers what it is told.

use std::thread::sleep;
use std::time::Duration;

use axum::Json;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use homeostat::store::history::Retention;
use homeostat::store::{Changes, RecordKind, Store};
use serde_json::{Value, json};

use crate::support::*;

const JIRA_ISSUES: &str = "/rest/api/3/issue";
const JIRA_COMMENTS: &str = "/rest/api/3/issue/7/comment";
const JIRA_TRANSITIONS: &str = "/rest/api/3/issue/7/transitions";
const GITHUB_ISSUES: &str = "/repos/shop/app/issues";
const GITHUB_ISSUE: &str = "/repos/shop/app/issues/7";
const GITHUB_COMMENTS: &str = "/repos/shop/app/issues/7/comments";
const RUNBOOK: &str = "https://wiki.example/load";

fn written(all: &[Seen], path: &str) -> Vec<Value> {
    all.iter().filter(|it| it.method != Method::GET && it.path == path).map(|it| it.json.clone()).collect()
}

fn read(path: &str, earlier: &[Seen]) -> Option<Value> {
    let status = |name, category| json!({"name": name, "statusCategory": {"key": category}});
    Some(match path {
        "/rest/api/3/search/jql" => {
            json!({"issues": Vec::from_iter(written(earlier, JIRA_ISSUES).iter().map(|_| json!({"id": "7"})))})
        }
        "/rest/api/3/issue/7" => {
            let category = if written(earlier, JIRA_TRANSITIONS).is_empty() { "new" } else { "done" };
            json!({"fields": {"status": status("Any", category)}})
        }
        JIRA_COMMENTS => json!({"comments": written(earlier, path), "total": written(earlier, path).len()}),
        JIRA_TRANSITIONS => json!({"transitions": [
            {"id": "1", "name": "Start", "to": status("In Progress", "indeterminate")},
            {"id": "2", "name": "Drop", "to": status("Won't Do", "done")},
            {"id": "3", "name": "Finish", "to": status("Done", "done")},
        ]}),
        GITHUB_ISSUES => {
            let state = if written(earlier, GITHUB_ISSUE).is_empty() { "open" } else { "closed" };
            written(earlier, path).iter().map(|it| json!({"number": 7, "state": state, "body": it["body"]})).collect()
        }
        GITHUB_COMMENTS => written(earlier, path).into(),
        _ => return None,
    })
}

/// Every write takes effect, but the reply to the first of each kind is lost.
fn answer(seen: &Seen, earlier: &[Seen]) -> Response {
    if seen.method == Method::GET || seen.path.ends_with("/jql") {
        return read(&seen.path, earlier).map_or(StatusCode::NOT_FOUND.into_response(), |it| Json(it).into_response());
    }
    if written(earlier, &seen.path).is_empty() { StatusCode::BAD_GATEWAY } else { StatusCode::CREATED }.into_response()
}

fn workspace(tracker: &MockServer, folder: Option<&Workspace>) -> Workspace {
    let more = "acceptable_range: {warning: load > 80} | deviation_response: {on_warning: [Generate intent]}";
    let text = file(&[metric("load < 100 jobs", "telemetry: {clear_after: 0s}")], more);
    let workspace = Workspace::holding(&format!("{text}owner: payments\nlinks: {{runbook: '{RUNBOOK}'}}\n"));
    let url = format!("http://{}", tracker.address);
    let settings = format!(
        "intents: {{dir: {:?}}}\nreceivers:
- {{name: jira, jira: {{url: '{url}', project: OPS, email: a, token: b}}, match: '{{owner=\"payments\"}}'}}
- {{name: github, github: {{api_url: '{url}', repository: shop/app, token: b}}}}
- {{name: others, github: {{api_url: '{url}', repository: shop/others, token: b}}, match: '{{owner=\"search\"}}'}}",
        folder.unwrap_or(&workspace).path("out")
    );
    workspace.write("homeostat.yml", settings);
    workspace
}

/// Waits until both trackers have had so many writes, and returns them.
#[track_caller]
fn both(tracker: &MockServer, paths: [&str; 2], count: usize) -> [Vec<Value>; 2] {
    eventually(|| {
        Some(paths.map(|path| written(&tracker.seen(), path))).filter(|all| all.iter().all(|it| it.len() == count))
    })
}

fn settle(monitor: &Running) {
    let is_empty = |name| monitor.own(&format!("homeostat_outbox_depth{{receiver=\"{name}\"")) == 0.0;
    eventually(|| ["jira", "github"].into_iter().all(is_empty).then_some(()));
}

fn id(monitor: &Running) -> String {
    monitor.intent().trim_end_matches(".yml").to_owned()
}

#[test]
fn a_pair_comments_once_on_each_turn_and_closes_the_ticket_when_its_intent_is_completed() {
    let tracker = MockServer::judging(answer);
    let first = workspace(&tracker, None).start("");
    let second = workspace(&tracker, Some(&first.workspace)).start("");
    let load = |value| [&first, &second].map(|replica| replica.send([gauge("load", value)]));
    load(90);
    for issues in both(&tracker, [JIRA_ISSUES, GITHUB_ISSUES], 1) {
        let issue = issues[0].to_string();
        assert!(issue.contains(RUNBOOK) && issue.contains("Owner: payments."), "{issue}");
    }
    let turns = [(150, "become critical"), (1, "ended at"), (150, "is back"), (1, "ended at")];
    for (count, (value, words)) in (1..).zip(turns) {
        load(value);
        for comments in both(&tracker, [JIRA_COMMENTS, GITHUB_COMMENTS], count) {
            assert!(comments[count - 1].to_string().contains(words), "{comments:?}");
        }
    }
    first.workspace.ok(&format!("intent complete {} --url {}", id(&first), first.url));
    let [jira, github] = both(&tracker, [JIRA_TRANSITIONS, GITHUB_ISSUE], 1);
    assert_eq!(
        (&jira[0]["transition"]["id"], &github[0]),
        (&json!("3"), &json!({"state": "closed", "state_reason": "completed"}))
    );
    settle(&first);
    settle(&second);
    both(&tracker, [JIRA_ISSUES, GITHUB_ISSUES], 1);
    both(&tracker, [JIRA_COMMENTS, GITHUB_COMMENTS], 4);
    both(&tracker, [JIRA_TRANSITIONS, GITHUB_ISSUE], 1);
    assert!(tracker.seen().iter().all(|it| !it.path.contains("others")));
}

/// As if all that it says had happened years ago.
fn backdate(monitor: &Running) {
    let path = format!("out/runtime/{}", monitor.intent());
    let year = regex::Regex::new(r#"((?:created|updated)_at: "?)\d{4}"#).unwrap();
    monitor.workspace.write(&path, &*year.replace_all(&monitor.workspace.read(&path), "${1}2020"));
}

#[test]
fn a_monitor_that_knows_nothing_repeats_nothing_and_a_rejection_while_it_was_down_closes_the_ticket() {
    let tracker = MockServer::judging(answer);
    let author = Workspace::holding(&file(&[metric("load < 100 jobs", "telemetry: {clear_after: 0s}")], ""))
        .start("--intents out");
    author.send([gauge("load", 150)]);
    let intent = id(&author);
    author.send([gauge("load", 1)]);
    eventually(|| author.log().contains("updated ").then_some(()));
    backdate(&author);
    let mut replicas = Vec::new();
    for _ in 0..2 {
        let replica = workspace(&tracker, Some(&author.workspace)).start("");
        let is_done =
            |name| replica.own(&format!("homeostat_messages_total{{outcome=\"delivered\",receiver=\"{name}\"")) == 2.0;
        eventually(|| ["jira", "github"].into_iter().all(is_done).then_some(()));
        replicas.push(replica);
    }
    let mut replica = replicas.remove(0);
    drop(replicas);
    replica.kill();
    replica.workspace.ok(&format!("intent reject {intent} --reason known"));
    let replica = replica.restart("");
    let [jira, github] = both(&tracker, [JIRA_TRANSITIONS, GITHUB_ISSUE], 1);
    assert_eq!([&jira[0]["transition"]["id"], &github[0]["state_reason"]], ["2", "not_planned"]);
    settle(&replica);
    both(&tracker, [JIRA_ISSUES, GITHUB_ISSUES], 1);
    both(&tracker, [JIRA_COMMENTS, GITHUB_COMMENTS], 1);
    let (requests, _replica) = (tracker.seen().len(), replica.restart(""));
    sleep(Duration::from_secs(5));
    assert_eq!(tracker.seen().len(), requests, "a closed ticket is forgotten");
}

#[test]
fn a_ticket_of_the_released_version_is_followed() {
    const MARKER: &str = "INT-PERF-20260302-001-100005";
    let tracker = MockServer::judging(|seen, earlier| match seen.path.as_str() {
        "/rest/api/3/search/jql" if seen.json.to_string().contains(MARKER) => {
            Json(json!({"issues": [{"id": "7"}]})).into_response()
        }
        GITHUB_ISSUES => Json(json!([{"number": 7, "body": format!("<!-- homeostat {MARKER} -->")}])).into_response(),
        _ if seen.method == Method::GET => answer(seen, earlier),
        _ => StatusCode::OK.into_response(),
    });
    let workspace = workspace(&tracker, None);
    let intent = format!(
        "id: INT-PERF-20260302-001\nstatus: completed\nsource: {{type: runtime_feedback}}\nincident: {{requirement: {KEY}}}\ncreated_at: 2026-03-02T10:00:05Z\n"
    );
    workspace.write("out/runtime/INT-PERF-20260302-001.yml", intent);
    // A copy is used, since the store keeps its folder locked.
    let store = Store::open(&workspace.path("made"), Retention::default()).unwrap();
    let mut changes = Changes::default();
    for receiver in ["jira", "github"] {
        changes.put(RecordKind::Ticket, format!("{MARKER} {receiver}"), &homeostat::clock::now());
    }
    tokio::runtime::Runtime::new().unwrap().block_on(store.commit(changes));
    workspace.write(".homeostat/homeostat.db", std::fs::read(workspace.path("made/homeostat.db")).unwrap());
    let _monitor = workspace.start("");
    both(&tracker, [JIRA_TRANSITIONS, GITHUB_ISSUE], 1);
}

#[test]
fn a_search_whose_reply_is_cut_short_is_tried_again_and_makes_no_second_ticket() {
    let tracker = MockServer::judging(|seen, earlier| {
        let is_search = |it: &Seen| it.method == Method::GET || it.path.ends_with("/jql");
        // The first search finds none, and the reply to the new issue is lost.
        match earlier.iter().filter(|it| is_search(it) && it.path == seen.path).count() {
            1 if is_search(seen) && seen.path == GITHUB_ISSUES => "[{\"number\": 7, \"bo".into_response(),
            1 if is_search(seen) => "{\"issues\": [{\"id".into_response(),
            2 if is_search(seen) => "{}".into_response(),
            _ => answer(seen, earlier),
        }
    });
    let monitor = workspace(&tracker, None).start("");
    monitor.send([gauge("load", 150)]);
    both(&tracker, [JIRA_ISSUES, GITHUB_ISSUES], 1);
    settle(&monitor);
    assert_eq!(tracker.seen().len(), 10, "each has had four searches and one issue");
}

#[test]
fn each_jira_project_gets_its_own_issue_and_a_closed_copy_of_the_intent_closes_none() {
    let tracker = MockServer::judging(|_, earlier| {
        let made = written(earlier, JIRA_ISSUES).into_iter().map(|it| json!({"id": "7", "fields": it["fields"]}));
        Json(json!({"issues": Vec::from_iter(made)}))
    });
    let workspace = workspace(&tracker, None);
    let jira = |project, levels| {
        let url = format!("http://{}", tracker.address);
        format!(
            "{{name: {project}, jira: {{url: '{url}', project: {project}, email: a, token: b}}, levels: [{levels}]}}"
        )
    };
    workspace.write(
        "homeostat.yml",
        format!("intents: {{dir: out}}\nreceivers: [{}, {}]", jira("OPS", "warning"), jira("PAY", "critical")),
    );
    let monitor = workspace.start("");
    monitor.send([gauge("load", 90)]);
    eventually(|| (written(&tracker.seen(), JIRA_ISSUES).len() == 1).then_some(()));
    let text = monitor.workspace.read(&format!("out/runtime/{}", monitor.intent()));
    monitor
        .workspace
        .write(&format!("out/copies/{}", monitor.intent()), text.replacen("status: draft", "status: rejected", 1));
    monitor.send([gauge("load", 150)]);
    eventually(|| (written(&tracker.seen(), JIRA_ISSUES).len() == 2).then_some(()));
    assert!(tracker.seen().iter().all(|it| it.path != "/rest/api/3/issue/7"));
}
