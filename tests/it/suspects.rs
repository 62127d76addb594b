//! What is found when an alert opens.

use homeostat::engine::{EngineSettings, Evidence};
use homeostat::intent::Shareable;
use serde_json::json;

use crate::support::*;

const LATENCY: &str = "latency_p95 < 500 ms";

fn watching(line: &str) -> Sim {
    let settings =
        EngineSettings { suspect_labels: Shareable::default().labels().to_vec(), ..EngineSettings::default() };
    Sim::load(&file(&[metric(line, "")], ""), settings)
}

fn pod(name: &str, fast: u64, slow: u64) -> Pt {
    histogram("latency", &[500.0], &[fast, slow]).label("pod", name)
}

#[track_caller]
fn found(sim: &Sim) -> Evidence {
    let told = sim.transitions.last().unwrap().events[0].metric.evidence.clone();
    assert_eq!(sim.row().evidence, told);
    told
}

fn named(sim: &Sim) -> Vec<String> {
    found(sim)
        .suspects
        .iter()
        .map(|it| format!("{}={} {} {}", it.label, it.value, it.traffic_share, it.bad_share))
        .collect()
}

#[test]
fn the_values_that_carry_the_excess_are_named_strongest_first() {
    let points = [
        pod("auth-7", 36, 364).label("region", "east").label("user_email", "a@example.com"),
        pod("auth-1", 1576, 24).label("region", "east"),
        pod("auth-2", 2988, 12).label("region", "west"),
    ];
    assert_eq!(named(watching(LATENCY).send(1, points).run_to(2)), ["pod=auth-7 0.08 0.91", "region=east 0.4 0.97"]);
}

#[test]
fn an_even_spread_or_chance_names_nobody() {
    let even = [pod("big", 8100, 900), pod("small", 900, 100)];
    let few = [pod("a", 10, 3), pod("b", 12, 1), pod("c", 13, 0)];
    assert_eq!(
        [named(watching(LATENCY).send(1, even).run_to(2)), named(watching(LATENCY).send(1, few).run_to(2))],
        [[""; 0]; 2]
    );
}

#[test]
fn the_label_that_marks_failures_is_no_suspect() {
    let logins = |pod, status, count| delta("login", count).label("status", status).label("pod", pod);
    let points = [logins("a", "200", 900), logins("b", "200", 50), logins("b", "500", 50)];
    assert_eq!(named(watching("login_success_rate >= 99 percent").send(1, points).run_to(2)), ["pod=b 0.1 1"]);
}

#[test]
fn a_version_is_new_only_where_it_follows_another_shortly_before() {
    let breach = |versions: [&str; 2], pause: u32| {
        let of = |version, slow| [pod("a", 100, slow).resource("service.version", version)];
        let mut sim = watching(LATENCY);
        sim.every((0..600).step_by(60), |_| of(versions[0], 0))
            .every((600..600 + pause).step_by(60), |_| of(versions[1], 0));
        found(sim.send(600 + pause, of(versions[1], 500))).new_version.map(|new| (new.version, new.first_seen))
    };
    assert_eq!(breach(["1.0", "1.1"], 120), Some(("1.1".into(), at(600.0))));
    assert_eq!([breach(["1.0", "1.0"], 120), breach(["1.0", "1.1"], 3600)], [None, None]);
}

#[test]
fn the_value_before_is_from_before_the_climb() {
    let mut sim = watching("load < 100 jobs");
    sim.every((0..=1000).step_by(10), |second| [gauge("load", 20 + second.saturating_sub(900))]);
    assert_eq!((found(&sim).value_before, named(&sim).len()), (Some(20.0), 0));
    assert_eq!(found(watching("load < 100 jobs").send(1, [gauge("load", 150)])).value_before, None);
}

#[test]
fn only_the_traces_of_bad_events_are_kept_and_only_while_the_alert_lasts() {
    let mut sim = watching(LATENCY);
    sim.send(1, [pod("a", 50, 50).exemplar(20.0, 1).exemplar(900.0, 2), pod("b", 9, 0).exemplar(30.0, 3)]).run_to(2);
    assert_eq!(found(&sim).trace_ids, ["02".repeat(16)]);
    assert_eq!(sim.every((60..900).step_by(60), |_| [pod("a", 100, 0)]).row().evidence, Evidence::default());
}

#[test]
fn the_alert_and_the_intent_name_the_suspects_that_may_be_shared() {
    let (hook, workspace) = (MockServer::accepting(), Workspace::holding(&file(&[metric(LATENCY, "")], "")));
    workspace.write("homeostat.yml", format!("receivers: [{}]", hook.as_webhook("ops", "")));
    let monitor = workspace.start("");
    monitor.send([pod("a: [b", 0, 100).label("account", "private").exemplar(900.0, 2), pod("c", 900, 0)]);
    let told = hook.request(0).json["alerts"][0].to_string();
    assert!(told.contains("pod=a: [b has 10% of the events and 100% of the bad ones."), "{told}");
    let intent = monitor.workspace.yaml(&format!(".ai-workspace/intents/runtime/{}", monitor.intent()));
    assert_eq!(
        intent["incident"]["suspects"],
        json!([{"label": "pod", "value": "a: [b", "traffic_share": 0.1, "bad_share": 1.0}])
    );
    assert_eq!(intent["incident"]["trace_ids"], json!(["02".repeat(16)]));
    assert!(!format!("{told}{intent}").contains("private"));
}

#[test]
fn two_errors_among_many_pods_name_none() {
    let logins = |pod: u32| {
        [("ok", 20), ("error", u32::from(pod < 2))]
            .map(|(outcome, count)| delta("login", count).label("outcome", outcome).label("pod", &pod.to_string()))
    };
    assert_eq!(
        named(watching("login_success_rate >= 99.9 percent").send(1, (0..50).flat_map(logins)).run_to(2)),
        [""; 0]
    );
}

#[test]
fn a_label_that_the_good_metric_lacks_names_nobody() {
    let settings = EngineSettings { suspect_labels: vec!["route".into()], ..EngineSettings::default() };
    let mut sim = Sim::load(
        &file(&[metric("share >= 99 percent", "telemetry: {select: all_total, good: ok_total}")], ""),
        settings,
    );
    let points = [delta("all", 600).label("route", "/a"), delta("all", 400).label("route", "/b"), delta("ok", 900)];
    assert_eq!(named(sim.send(1, points).run_to(2)), [""; 0]);
}

/// The sentences about gauges of the pods `p0`, `p1` and so on, which are all in one region.
fn worst(line: &str, more: &str, values: &[f64]) -> String {
    let settings = EngineSettings { suspect_labels: vec!["pod".into(), "region".into()], ..EngineSettings::default() };
    let mut sim = Sim::load(&file(&[metric(line, &format!("telemetry: {{{more}}}"))], ""), settings);
    let of_pod = |(index, value): (usize, &f64)| {
        gauge("load", *value)
            .label("pod", &format!("p{index}"))
            .label("region", "east")
            .label("user", &value.to_string())
    };
    sim.every((0..400).step_by(10), |_| values.iter().enumerate().map(of_pod));
    found(&sim).sentences(&sim.row().unit).join(" ")
}

#[test]
fn a_gauge_names_the_series_that_breach_worst_first() {
    assert_eq!(
        [
            worst("load < 100 jobs", "", &[10.0, 200.0, 950.0, 99.0]),
            worst("load < 100 jobs", "", &[101.0, 102.0, 103.0, 104.0]),
            worst("load >= 5 jobs", "", &[4.0, 9.0, 1.0]),
            worst("load == 3 jobs", "", &[3.0, 4.0, 0.0]),
            worst("load < 100 jobs", "combine: mean", &[10.0, 20.0, 950.0]),
            worst("load < 1 s", "unit: ms", &[900.0, 2500.0]),
        ],
        [
            "Worst series: pod=p2 at 950 jobs; pod=p1 at 200 jobs.",
            "Worst series: pod=p3 at 104 jobs; pod=p2 at 103 jobs; pod=p1 at 102 jobs.",
            "Worst series: pod=p2 at 1 jobs; pod=p0 at 4 jobs.",
            "Worst series: pod=p2 at 0 jobs; pod=p1 at 4 jobs.",
            "Worst series: pod=p2 at 950 jobs.",
            "Worst series: pod=p1 at 2.5 s.",
        ]
    );
}

#[test]
fn a_sum_names_the_parts_that_pull_it_past_its_limit() {
    let of_sum = |line, values: &[f64]| worst(line, "combine: sum", values);
    assert_eq!(
        [
            of_sum("load < 100 jobs", &[10.0, 40.0, 60.0]),
            of_sum("load >= 3 jobs", &[1.0, 0.0, 1.0]),
            of_sum("load == 3 jobs", &[1.0, 0.0, 1.0]),
            of_sum("load == 3 jobs", &[1.0, 2.0, 1.0]),
            of_sum("load < 100 jobs", &[50.0, 50.0, 50.0]),
        ],
        [
            "Worst series: pod=p2 at 60 jobs; pod=p1 at 40 jobs.",
            "Worst series: pod=p1 at 0 jobs.",
            "Worst series: pod=p1 at 0 jobs.",
            "Worst series: pod=p1 at 2 jobs.",
            "",
        ]
    );
}

#[test]
fn a_series_that_its_group_already_names_is_left_out() {
    assert_eq!(worst("load < 100 jobs", "", &[950.0]), "");
    let mut sim = watching("load < 100 jobs");
    sim.send(1, [gauge("load", 950).label("user", "a"), gauge("load", 1).label("user", "b")]).run_to(2);
    assert_eq!(json!(found(&sim)).get("worst_series"), None);
}

#[test]
fn the_alert_names_one_pod_of_thirty_and_a_restart_keeps_that() {
    let (hook, workspace) = (MockServer::accepting(), Workspace::holding(&file(&[metric("load < 100 jobs", "")], "")));
    workspace.write("homeostat.yml", format!("receivers: [{}]", hook.as_webhook("ops", "")));
    let monitor = workspace.start("");
    monitor.send((0..30).map(|pod| gauge("load", if pod == 17 { 950 } else { 9 }).label("pod", &format!("p{pod}"))));
    let told = hook.request(0).json["alerts"][0].to_string();
    assert!(told.contains("Worst series: pod=p17 at 950 jobs."), "{told}");
    monitor.restart("").wait_for("worst_series", json!([{"labels": {"pod": "p17"}, "value": 950.0}]));
}
