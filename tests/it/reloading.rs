//! Requirement files that change under a running monitor.

use std::time::{Duration, Instant};

use homeostat::engine::State;

use crate::support::*;

fn load_below(limit: u32) -> String {
    file(&[metric(&format!("load < {limit} jobs"), "telemetry: {clear_after: 0s}")], "")
}

fn breached(hook: &MockServer) -> Running {
    let workspace = Workspace::holding(&load_below(100));
    workspace.write("nfr/other.yml", load_below(1).replace(KEY, "REQ-NFR-PERF-002"));
    workspace.write("homeostat.yml", format!("receivers: [{}]", hook.as_webhook("ops", "")));
    let monitor = workspace.start("");
    monitor.send([gauge("load", 150)]);
    eventually(|| (monitor.own("homeostat_messages_total{outcome=\"delivered\"") == 1.0).then_some(()));
    monitor
}

#[test]
fn a_new_limit_judges_the_window_that_is_there_and_repeats_nothing() {
    let mut sim = Sim::with("latency_p95 < 500 ms", "", "");
    sim.every(1..=40, |second| [gauge("latency", 560 + second)]);
    sim.reload(&[metric("first < 1 x", ""), metric("latency_p95 < 400 ms", "")], "").run_to(50);
    assert_eq!((sim.rows()[1].samples, sim.rows()[1].value, sim.alerts().len()), (40, Some(598.0), 1));
    sim.reload(&[metric("latency_p95 < 599 ms", "")], "").send(51, [gauge("latency", 1)]);
    assert_eq!((sim.state(), sim.row().samples), (State::Ok, 41));
}

#[test]
fn another_measurement_keeps_the_alert_until_new_data_clears_it() {
    let mut sim = Sim::with("load < 100 jobs", "", "");
    sim.send(1, [gauge("load", 150)])
        .reload(&[metric("load < 100 jobs", "telemetry: {select: queue, clear_after: 0s}")], "");
    assert_eq!(sim.send(30, [gauge("load", 150)]).state(), State::NoData);
    assert_eq!(sim.send(31, [gauge("queue", 1)]).alerts(), [(1, "critical"), (31, "resolved")]);
}

#[test]
fn a_new_objective_takes_an_old_counters_total_as_its_baseline() {
    let traffic = |second: u32| [gauge("load", 1), counter("errors", 5000 + second)];
    let mut sim = Sim::with("load < 100 jobs", "", "");
    sim.every((0..=60).step_by(10), traffic).run_to(65);
    sim.reload(&[metric("errors < 100 per 5 minutes", "")], "").every((70..=100).step_by(10), traffic);
    assert_eq!((sim.value(), sim.alerts()), (Some(30.0), vec![]));
}

#[test]
fn an_alert_retires_when_its_objective_can_alert_no_more() {
    for changed in [
        metric("other < 100 jobs", ""),
        metric("load < 100 jobs", "telemetry: {alert: false}"),
        metric("load < 100 jobs", "telemetry: {by: [pod]}"),
    ] {
        let mut sim = Sim::with("load < 100 jobs", "", "");
        sim.send(1, [gauge("load", 150)]).reload(&[changed], "").run_to(5);
        assert_eq!(sim.alerts().iter().map(|(_, change)| *change).collect::<Vec<_>>(), ["critical", "retired"]);
    }
}

#[cfg(unix)]
#[test]
fn a_swapped_link_is_read_within_five_seconds_and_sighup_reads_what_looks_unchanged() {
    let workspace = Workspace::new();
    let point = |workspace: &Workspace, version: &str| {
        std::os::unix::fs::symlink(version, workspace.path("nfr/..new")).unwrap();
        std::fs::rename(workspace.path("nfr/..new"), workspace.path("nfr/..data")).unwrap();
    };
    // Size and time are the same for all, as after a build that zeroes times.
    let write = |workspace: &Workspace, name: &str, limit| {
        workspace.write(name, load_below(limit));
        std::fs::File::open(workspace.path(name)).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    };
    write(&workspace, "nfr/..1/a.yml", 100);
    write(&workspace, "nfr/..2/a.yml", 200);
    point(&workspace, "..1");
    std::os::unix::fs::symlink("..data/a.yml", workspace.path("nfr/a.yml")).unwrap();
    let monitor = workspace.start("");
    let has_limit = |limit: f64| eventually(|| (monitor.own("homeostat_limit{") == limit).then_some(()));
    let swapped = Instant::now();
    point(&monitor.workspace, "..2");
    has_limit(200.0);
    assert!(swapped.elapsed() < Duration::from_secs(5), "{:?}", swapped.elapsed());
    write(&monitor.workspace, "nfr/..2/a.yml", 300);
    monitor.signal("HUP");
    has_limit(300.0);
}

#[test]
fn a_file_that_breaks_keeps_its_last_good_version_even_across_a_restart() {
    let hook = MockServer::accepting();
    let monitor = breached(&hook);
    monitor.workspace.write(&format!("nfr/{KEY}.yml"), "id: [").write("nfr/other.yml", "");
    eventually(|| (monitor.own("homeostat_messages_total{outcome=\"delivered\"") == 2.0).then_some(()));
    let monitor = monitor.restart("");
    let status = monitor.status();
    assert_eq!(
        [status["requirements"].as_array().unwrap().len(), status["problems"].as_array().unwrap().len()],
        [2, 2],
        "{status}"
    );
    monitor.workspace.write(&format!("nfr/{KEY}.yml"), load_below(200).replace("high", "low"));
    hook.hears("resolved HomeostatFileInvalid");
    hook.hears("resolved RequirementBreached");
    let ends: Vec<_> =
        hook.taken().into_iter().filter(|body| body["commonLabels"]["alertname"] == "RequirementBreached").collect();
    assert_eq!((hook.taken().len(), &ends[1]["commonLabels"]), (4, &ends[0]["commonLabels"]), "{:?}", hook.heard());
}

#[test]
fn archiving_or_deprecating_a_requirement_retires_its_alerts_also_while_the_monitor_is_down() {
    for is_down in [false, true] {
        let hook = MockServer::accepting();
        let (mut monitor, path) = (breached(&hook), format!("nfr/{KEY}.yml"));
        if is_down {
            monitor.kill();
            monitor.workspace.write("nfr/_archive/old.yml", monitor.workspace.read(&path));
            std::fs::remove_file(monitor.workspace.path(&path)).unwrap();
            monitor = monitor.restart("");
        } else {
            monitor.workspace.write(&path, load_below(100).replace("approved", "deprecated"));
        }
        assert_eq!(hook.request(1).json["alerts"][0]["annotations"]["ended_as"], "retired");
        assert_eq!(monitor.status()["requirements"][0]["id"], "REQ-NFR-PERF-002");
    }
}

#[cfg(unix)]
#[test]
fn a_file_that_vanishes_for_a_moment_keeps_its_page_and_its_window_even_across_a_restart() {
    let hook = MockServer::accepting();
    let mut monitor = breached(&hook);
    let path = format!("nfr/{KEY}.yml");
    let reload = |monitor: &Running| {
        monitor.signal("HUP");
        eventually(|| monitor.log().contains("reloaded").then_some(()));
    };
    std::fs::remove_file(monitor.workspace.path(&path)).unwrap();
    reload(&monitor);
    assert_eq!(monitor.terminate(), Some(0));
    let monitor = monitor.restart("");
    monitor.workspace.write(&path, load_below(120));
    reload(&monitor);
    eventually(|| (monitor.own("homeostat_limit{") == 120.0).then_some(()));
    assert_eq!(monitor.wait_for("alert", "critical")["value"], 150.0);
    assert_eq!(hook.heard(), ["firing RequirementBreached critical"]);
}

#[test]
fn a_missing_or_empty_folder_is_a_fault_and_retires_nothing() {
    let hook = MockServer::accepting();
    let monitor = breached(&hook);
    let (folder, away) = (monitor.workspace.path("nfr"), monitor.workspace.path("away"));
    std::fs::rename(&folder, &away).unwrap();
    eventually(|| (monitor.own("homeostat_messages_total{outcome=\"delivered\"") == 2.0).then_some(()));
    let monitor = monitor.restart("");
    monitor.workspace.write("nfr/kustomization.yaml", "resources: []");
    let monitor = monitor.restart("");
    assert!(monitor.status()["problems"][0].as_str().unwrap().contains("is empty"));
    std::fs::remove_dir_all(&folder).and_then(|()| std::fs::rename(&away, &folder)).unwrap();
    hook.hears("resolved");
    assert_eq!(hook.heard()[1..], ["firing HomeostatFolderMissing warning", "resolved HomeostatFolderMissing warning"]);
}

#[test]
fn a_count_whose_window_has_started_over_clears_no_alert_until_that_is_full() {
    for no_data in ["alert", "ok"] {
        let version =
            |window| [metric("errors < 5 errors", &format!("telemetry: {{window: {window}, no_data: {no_data}}}"))];
        let mut sim = Sim::load(&file(&version("10m"), ""), Default::default());
        sim.send(1, [counter("errors", 0)]).send(10, [counter("errors", 50)]).reload(&version("20m"), "");
        sim.every((300..1500).step_by(10), |_| [counter("errors", 50)]);
        assert_eq!(sim.alerts(), [(10, "critical"), (1330, "resolved")]);
    }
}

#[test]
fn one_more_key_in_applies_to_keeps_the_window() {
    let text = file(&[metric("errors < 5 per 5 minutes", "")], "");
    let mut sim = Sim::load(&text, Default::default());
    sim.send(1, [delta("errors", 50)]);
    sim.engine.reload(compile(&format!("{text}  applies_to: [REQ-F-AUTH-001]\n")).models, sim.now());
    assert_eq!(sim.run_to(5).value(), Some(50.0));
}

#[test]
fn an_hourly_verdict_takes_a_new_limit_at_once() {
    let more = "evaluation_frequency: hourly";
    let mut sim = Sim::with("load < 100 jobs", "", more);
    assert_eq!(sim.send(3599, [gauge("load", 50)]).run_to(3610).state(), State::Ok);
    assert_eq!(sim.reload(&[metric("load < 10 jobs", "")], more).run_to(3611).state(), State::Critical);
}
