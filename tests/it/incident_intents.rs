//! Intents of many teams and replicas, through the real binary: subjects, owners, links, disputes and a stuck writer.

use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::*;

const PER_SERVICE: &str = "by: [service], incident_per: [service], clear_after: 0s";
const DEPENDENCY: &str = "REQ-NFR-DB-001";

fn requirement(telemetry: &str) -> String {
    file(&[metric("load < 100 jobs", &format!("telemetry: {{{telemetry}}}"))], "")
}

fn load(service: &str, value: u32) -> Pt {
    gauge("load", value).label("service", service)
}

fn paths(workspace: &Workspace) -> Vec<String> {
    let names = workspace.list("out/runtime").into_iter().filter(|name| name.starts_with("INT-"));
    names.map(|name| format!("out/runtime/{name}")).collect()
}

/// Waits for the intent whose title ends so, and until `is_ready` takes it.
#[track_caller]
fn titled(workspace: &Workspace, end: &str, is_ready: impl Fn(&Value) -> bool) -> Value {
    let is_it = |intent: &Value| intent["title"].as_str().unwrap().ends_with(end) && is_ready(intent);
    eventually(|| paths(workspace).iter().map(|path| workspace.yaml(path)).find(is_it))
}

fn is_resolved(intent: &Value) -> bool {
    intent["incident"]["resolved_at"].is_string()
}

fn is_unresolved(intent: &Value) -> bool {
    !is_resolved(intent)
}

fn path_of(intent: &Value) -> String {
    format!("out/runtime/{}.yml", intent["id"].as_str().unwrap())
}

#[test]
fn each_service_has_its_own_intent_which_its_page_names_and_which_is_decided_alone() {
    let hook = MockServer::accepting();
    let ownership = "owner: payments\nlabels: {tier: gold}\nlinks: {runbook: 'https://wiki.example/load'}\n";
    let workspace = Workspace::holding(&(requirement(PER_SERVICE) + ownership));
    workspace.write("homeostat.yml", format!("intents: {{dir: out}}\nreceivers: [{}]", hook.as_webhook("ops", "")));
    let monitor = workspace.clone().start("");
    monitor.send([load("a", 150), load("b", 150), load("c", 150)]);
    let [a, b, c] = ["a", "b", "c"].map(|it| titled(&workspace, &format!("{KEY} for service={it}"), is_unresolved));
    assert_eq!(
        json!([a["owner"], a["labels"], a["links"], a["incident"]["per"]]),
        json!(["payments", {"tier": "gold"}, {"runbook": "https://wiki.example/load"}, {"service": "a"}])
    );
    for alert in (0..3).map(|index| hook.request(index).json["alerts"][0].take()) {
        let own = [&a, &b, &c].into_iter().find(|it| it["incident"]["per"]["service"] == alert["labels"]["service"]);
        assert_eq!(alert["annotations"]["intent"], own.unwrap()["id"]);
    }

    // One that is broken holds up no other, even for a monitor that has never read it whole.
    let whole = workspace.read(&path_of(&c));
    workspace.write(&path_of(&c), whole.replace("\nstatus: draft", "\nstatus: [draft"));
    let monitor = monitor.restart("");
    monitor.send([load("a", 1), load("c", 1)]);
    eventually(|| is_resolved(&workspace.yaml(&path_of(&a))).then_some(()));
    workspace.write(&path_of(&c), whole);
    titled(&workspace, "service=c", is_resolved);

    let [a_id, b_id] = [&a, &b].map(|it| it["id"].as_str().unwrap());
    let complete = |id| workspace.typed(&format!("intent complete {id} --url {}", monitor.url));
    assert!(complete(b_id).stderr.contains("not resolved"));
    eventually(|| complete(a_id).stdout.contains("as `verified`").then_some(()));
    workspace.ok(&format!("intent reject {b_id} --reason known"));
    monitor.send([load("b", 1)]);
    sleep(Duration::from_secs(2));
    monitor.send([load("a", 150), load("b", 150), load("d", 150)]);
    titled(&workspace, "service=d", is_unresolved);
    assert_eq!(titled(&workspace, "service=a", is_unresolved)["related_intents"], json!([a_id]));
    eventually(|| (monitor.own("homeostat_intent_backlog") == 0.0).then_some(()));
    assert_eq!(paths(&workspace).len(), 5, "only b's is rejected");
}

#[test]
fn values_that_are_not_shareable_part_intents_but_are_not_written() {
    let workspace = Workspace::holding(&requirement(&PER_SERVICE.replace("service", "account")));
    let monitor = workspace.clone().start("--intents out");
    let load = |account, value| gauge("load", value).label("account", account);
    monitor.send([load("PRIVATE-1", 150), load("PRIVATE-2", 150)]);
    eventually(|| (paths(&workspace).len() == 2).then_some(()));
    monitor.send([load("PRIVATE-1", 1)]);
    titled(&workspace, "for one account", is_resolved);
    titled(&workspace, "for one account", is_unresolved);
    assert!(paths(&workspace).iter().all(|path| !workspace.read(path).contains("PRIVATE")));
}

#[test]
fn a_series_without_the_label_holds_no_other_subject_s_intent_open() {
    let monitor = Workspace::holding(&requirement("by: [account], incident_per: [account], clear_after: 0s"))
        .start("--intents out");
    let report = |value| monitor.send([gauge("load", value).label("account", "7"), gauge("load", 150)]);
    report(150);
    titled(&monitor.workspace, "one account", is_unresolved);
    report(1);
    titled(&monitor.workspace, "one account", is_resolved);
}

#[test]
fn a_breach_ends_in_the_intent_that_it_began_in_when_incident_per_comes_or_goes() {
    let whole = requirement("by: [service], clear_after: 0s");
    let workspace = Workspace::holding(&whole);
    let monitor = workspace.clone().start("--intents out");
    monitor.send([load("a", 150), load("b", 150)]);
    titled(&workspace, KEY, is_unresolved);

    workspace.write(&format!("nfr/{KEY}.yml"), requirement(PER_SERVICE));
    let monitor = monitor.restart("--intents out");
    monitor.send([load("a", 1), load("c", 150)]);
    titled(&workspace, "service=c", is_unresolved);
    let first = titled(&workspace, KEY, |it| it["incident"]["deviations"][0]["resolved_at"].is_string());
    assert!(is_unresolved(&first), "b goes on");
    monitor.send([load("b", 1)]);
    titled(&workspace, KEY, is_resolved);

    workspace.write(&format!("nfr/{KEY}.yml"), whole);
    let monitor = monitor.restart("--intents out");
    monitor.send([load("c", 1)]);
    titled(&workspace, "service=c", is_resolved);
    assert_eq!(paths(&workspace).len(), 2);
}

fn with_dependency() -> Workspace {
    let dependent = requirement(PER_SERVICE) + &format!("related_requirements: {{depends_on: [{DEPENDENCY}]}}\n");
    let workspace = Workspace::holding(&dependent);
    workspace.write("nfr/db.yml", requirement("select: db, clear_after: 0s").replace(KEY, DEPENDENCY));
    workspace
}

#[test]
fn intents_of_overlapping_breaches_list_each_other_whichever_came_first() {
    let workspace = with_dependency();
    let monitor = workspace.clone().start("--intents out");
    monitor.send([load("over", 150), load("before", 150)]);
    titled(&workspace, "service=over", is_unresolved);
    monitor.send([load("over", 1)]);
    titled(&workspace, "service=over", is_resolved);
    sleep(Duration::from_secs(1));
    let monitor = monitor.restart("--intents out");
    monitor.send([gauge("db", 150)]);
    let cause = titled(&workspace, DEPENDENCY, is_unresolved);
    monitor.send([load("after", 150)]);
    let lists_cause = |it: &Value| it["related_intents"] == json!([cause["id"]]);
    let ids = ["service=before", "service=after"].map(|end| titled(&workspace, end, lists_cause)["id"].take());
    titled(&workspace, DEPENDENCY, |it| it["related_intents"] == json!(ids));
    assert_eq!(titled(&workspace, "service=over", is_resolved)["related_intents"], json!([]));
}

#[test]
fn five_hundred_dependents_change_their_dependency_s_intent_only_a_few_times() {
    let workspace = with_dependency();
    let monitor = workspace.clone().start("--intents out");
    monitor.send([gauge("db", 150)]);
    let path = path_of(&titled(&workspace, DEPENDENCY, is_unresolved));
    let began = Instant::now();
    monitor.send((0..500).map(|service| load(&service.to_string(), 150)));
    eventually(|| (monitor.own("homeostat_open_intents") == 501.0).then_some(()));
    eventually(|| (monitor.own("homeostat_intent_backlog") == 0.0).then_some(()));
    println!("500 intents took {:?}", began.elapsed());
    let cause = workspace.yaml(&path);
    assert!(cause["related_intents"].as_array().unwrap().len() == 500 && cause["version"].as_u64() < Some(5));
}

/// They share the folder of the first, and each has a webhook.
fn replicas(telemetry: &str) -> [(Running, MockServer); 2] {
    let workspaces = [(); 2].map(|()| Workspace::holding(&requirement(telemetry)));
    let folder = workspaces[0].path("out");
    workspaces.map(|workspace| {
        let hook = MockServer::accepting();
        let settings = format!("intents: {{dir: {folder:?}}}\nreceivers: [{}]", hook.as_webhook("ops", ""));
        workspace.write("homeostat.yml", settings);
        (workspace.start(""), hook)
    })
}

#[test]
fn an_intent_that_a_replica_resolves_during_the_breach_is_reopened_and_the_page_repeated() {
    let [(blind, _), (seeing, hook)] = replicas(PER_SERVICE);
    let folder = &blind.workspace;
    for replica in [&blind, &seeing] {
        replica.send([load("a", 150), load("b", 150)]);
        replica.intent();
    }
    titled(folder, "service=b", is_unresolved);
    blind.send([load("a", 1)]);
    let resolved = titled(folder, "service=a", is_resolved);
    sleep(Duration::from_secs(7));
    assert_eq!(titled(folder, "service=a", |_| true), resolved, "what it saw before the end proves nothing");
    seeing.send([load("a", 150), load("b", 150)]);
    let reopened = titled(folder, "service=a", is_unresolved);
    let deviations = reopened["incident"]["deviations"].as_array().unwrap();
    assert!(deviations.len() == 1 && deviations[0]["resolved_at"].is_null() && deviations[0]["end_reason"].is_null());
    assert_eq!(hook.request(2).json["groupLabels"]["service"], "a");
    sleep(Duration::from_secs(7));
    assert_eq!((titled(folder, "service=a", |_| true), hook.seen().len()), (reopened, 3), "neither answers the other");
    seeing.send([load("a", 1)]);
    titled(folder, "service=a", is_resolved);
}

#[test]
fn a_recovery_that_one_replica_sees_later_reopens_nothing() {
    let [(early, _), (late, hook)] = replicas(PER_SERVICE);
    // The late one sees a's recovery a moment after the early one, and b's alert is slow to clear there.
    let slow = metric("lag < 9 s", "telemetry: {by: [service], incident_per: [service], clear_after: 1h}");
    let quick = metric("load < 100 jobs", &format!("telemetry: {{{PER_SERVICE}}}"));
    early.workspace.write(&format!("nfr/{KEY}.yml"), file(&[quick.clone(), slow.replace("1h", "0s")], ""));
    late.workspace.write(&format!("nfr/{KEY}.yml"), file(&[quick, slow], ""));
    let (early, late) = (early.restart(""), late.restart(""));
    let points = |value| [load("a", value), gauge("lag", value).label("service", "b")];
    for replica in [&early, &late] {
        replica.send(points(150));
    }
    hook.request(1);
    titled(&early.workspace, "service=b", is_unresolved);
    early.send(points(1));
    sleep(Duration::from_millis(1200));
    late.send(points(1));
    let resolved = || ["service=a", "service=b"].map(|end| titled(&early.workspace, end, is_resolved));
    let before = resolved();
    sleep(Duration::from_secs(8));
    assert!(resolved() == before && !late.log().contains("reopened"));
}

#[track_caller]
fn shows_a_delay(monitor: &Running) {
    monitor.send([gauge("load", 150)]);
    eventually(|| (monitor.own("homeostat_faults{fault=\"HomeostatIntentsDelayed\"}") == 1.0).then_some(()));
    assert_eq!(monitor.own("homeostat_intent_backlog"), 1.0);
}

#[cfg(unix)]
#[test]
fn updates_show_as_delayed_while_the_folder_is_locked() {
    let workspace = Workspace::holding(&requirement(""));
    workspace.write("out/keep", "");
    let folder = std::fs::File::open(workspace.path("out")).unwrap();
    folder.lock().unwrap();
    let monitor = workspace.start("--intents out");
    shows_a_delay(&monitor);
    folder.unlock().unwrap();
    monitor.intent();
    eventually(|| {
        (monitor.own("homeostat_intent_backlog") == 0.0 && monitor.status()["problems"] == json!([])).then_some(())
    });
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs git"]
fn a_remote_that_hangs_is_an_alert_and_leaves_no_ssh_behind() {
    let hook = MockServer::accepting();
    let workspace = Workspace::holding(&requirement(""));
    // It stands for ssh, and connects to nothing.
    workspace.write("ssh.sh", format!("echo $$ >> {:?}\nexec sleep 120\n", workspace.path("pids")));
    let settings =
        format!("intents: {{git: {{url: 'ssh://127.0.0.1/app.git'}}}}\nreceivers: [{}]", hook.as_webhook("ops", ""));
    workspace.write("homeostat.yml", settings);
    let prelude = format!("export GIT_SSH_VARIANT=ssh GIT_SSH_COMMAND='sh {}'", workspace.path("ssh.sh").display());
    let mut monitor = workspace.clone().start_after(&prelude, "");
    shows_a_delay(&monitor);
    sleep(Duration::from_secs(50));
    hook.hears("firing HomeostatIntentsDelayed");
    assert!(monitor.log().contains("git ls-remote did not end within 20s"));
    assert_eq!((monitor.own("homeostat_intent_backlog"), monitor.terminate()), (1.0, Some(0)));
    let is_asleep = |pid| std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|it| it.contains("(sleep) S"));
    assert_eq!(workspace.read("pids").lines().filter(|pid| is_asleep(pid.to_string())).count(), 0);
}
