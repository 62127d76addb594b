//! Silences, and closing an alert.

use homeostat::engine::{AlertChange, AlertScope, Silence, State};
use homeostat::requirement::Key;
use serde_json::json;

use crate::support::*;

fn scope(group: &[(&str, &str)]) -> AlertScope {
    let group = group.iter().map(|(label, value)| ((*label).to_owned(), (*value).to_owned())).collect();
    AlertScope { group, ..AlertScope::of(Key::parse(KEY).unwrap()) }
}

fn silenced(group: &[(&str, &str)], from: f64, until: f64) -> Sim {
    let more = "acceptable_range: {warning: load > 80} | deviation_response: {on_warning: [Generate an intent]}";
    let mut sim = Sim::with("load < 100 jobs", "telemetry: {by: [pod], clear_after: 0s}", more);
    sim.engine.silences().add(Silence {
        scope: scope(group),
        starts_at: at(from),
        ends_at: at(until),
        ..Silence::default()
    });
    sim
}

fn load(pod: &str, value: u32) -> [Pt; 1] {
    [gauge("load", value).label("pod", pod)]
}

#[test]
fn a_breach_that_outlasts_a_silence_is_announced_then_and_one_within_it_never() {
    let mut sim = silenced(&[], 0.0, 60.0);
    sim.send(5, load("a", 150)).send(10, load("a", 1)).send(20, load("a", 90)).send(30, load("a", 150)).run_to(59);
    assert_eq!((sim.transitions.len(), sim.state(), sim.row().silenced), (0, State::Critical, true));
    assert_eq!(
        (sim.run_to(70).alerts(), sim.transitions[0].breaches[0].alert_since),
        (vec![(60, "critical")], Some(at(30.0)))
    );
}

#[test]
fn a_lasting_warning_calls_for_its_intent_only_after_the_silence() {
    let mut sim = silenced(&[], 0.0, 60.0);
    sim.send(5, load("a", 90)).run_to(70);
    let changes: Vec<_> = sim
        .transitions
        .iter()
        .flat_map(|transitions| transitions.events.iter().map(|event| (transitions.time, event.change)))
        .collect();
    assert_eq!(changes[1..], [(at(60.0), AlertChange::WarningLasted)]);
}

#[test]
fn what_was_announced_before_a_silence_still_ends_in_it_but_does_not_rise() {
    let mut sim = silenced(&[], 10.0, 60.0);
    sim.send(5, load("a", 90)).send(20, load("a", 150)).send(30, load("a", 1)).run_to(70);
    assert_eq!(sim.alerts(), [(5, "warning"), (30, "resolved")]);
}

#[test]
fn a_silenced_group_stays_out_of_other_groups_news() {
    let mut sim = silenced(&[("pod", "a")], 0.0, 60.0);
    sim.send(5, [load("a", 150), load("b", 150)].concat());
    assert_eq!(
        (sim.alerts().len(), sim.transitions[0].breaches.len(), &*sim.transitions[0].breaches[0].group["pod"]),
        (1, 1, "b")
    );
}

#[test]
fn closing_forgets_an_environment_that_is_gone_but_not_the_requirement() {
    let mut sim = Sim::with("load < 100 jobs", "telemetry: {window: 10s}", "");
    sim.send(1, [gauge("load", 150).label("env", "old")]).run_to(40);
    assert_eq!(sim.engine.close(&scope(&[("environment", "old")])), 1);
    assert_eq!(sim.run_to(45).groups(), [(String::new(), State::NoData)]);
    assert_eq!(sim.run_to(70).alerts(), [(1, "critical"), (41, "retired"), (52, "no_data")]);
}

#[test]
fn a_closed_alert_that_is_still_in_breach_opens_again() {
    let mut sim = Sim::of("load < 100 jobs");
    sim.send(1, [gauge("load", 150)]).engine.close(&scope(&[]));
    assert_eq!(sim.run_to(5).alerts(), [(1, "critical"), (2, "retired"), (3, "critical")]);
}

#[test]
fn the_commands_silence_and_close_and_a_silence_survives_a_kill() {
    let (hook, workspace) = (
        MockServer::accepting(),
        Workspace::holding(&file(&[metric("load < 100 jobs", "telemetry: {by: [pod]}")], "")),
    );
    workspace.write("homeostat.yml", format!("receivers: [{}]", hook.as_webhook("ops", "")));
    let monitor = workspace.start("--intents out");
    let run = |monitor: &Running, line: &str| monitor.workspace.run(&format!("{line} --url {}", monitor.url));
    for (wrong, why) in [
        ("REQ-NFR-PERF-009", "is not monitored"),
        ("REQ-NFR-PERF-001 --metric lod", "it has load"),
        ("REQ-NFR-PERF-001 --group pud=a", "not grouped by `pud`"),
    ] {
        let refused = run(&monitor, &format!("silence add {wrong} --for 1h --reason work"));
        assert!(refused.code == 2 && refused.stderr.contains(why), "{}", refused.stderr);
    }
    let misspelled = json!({"requirement": KEY, "metrik": "load", "reason": "work", "ends_at": "2100-01-01T00:00:00Z"});
    assert_eq!(
        monitor.post("/api/v1/silences", "application/json").body(misspelled.to_string()).send().unwrap().status(),
        422
    );
    assert_eq!(
        run(&monitor, &format!("silence add {KEY} --metric load --group pod=a --for 1h --reason work\u{1b}[2J")).code,
        0
    );

    let monitor = monitor.restart("--intents out");
    monitor.send(load("a", 150));
    assert_eq!(monitor.wait_for("alert", "critical")["silenced"], true);
    let listed = run(&monitor, "silence list").stdout;
    assert!(listed.contains(&format!("{KEY} load{{pod=\"a\"}}")) && listed.contains(r"work\u{1b}[2J"), "{listed}");
    assert_eq!((hook.seen().len(), monitor.workspace.list("out/runtime").len()), (0, 0));
    assert_eq!([run(&monitor, "silence expire 1").code, run(&monitor, "silence expire 1").code], [0, 2]);
    hook.hears("firing");
    monitor.intent();
    assert_eq!(run(&monitor, &format!("alert close {KEY}")).stdout, "Closed 1 alert.\n");
    assert_eq!(hook.request(1).json["alerts"][0]["annotations"]["ended_as"], "retired");
}
