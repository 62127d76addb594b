//! `homeostat explain`: how a file was understood, and why there is no data.

use homeostat::engine::NearMissReason;

use crate::support::*;

const LAG: &str = "queue_lag < 500 ms";

fn reasons(sim: &Sim) -> Vec<NearMissReason> {
    sim.diagnosis().near_misses.iter().map(|miss| miss.reason).collect()
}

#[test]
fn offline_it_says_how_the_file_was_understood() {
    let finished =
        Workspace::holding(include_str!("../../nfr/REQ-NFR-PERF-001.yml")).run("explain req-nfr-perf-001 --offline");
    let expected = "\
REQ-NFR-PERF-001 (Checkout answers within half a second) is at version 1, with high priority.
Its alerts are labelled owner=\"checkout\".
Its link `runbook` is <https://wiki.example.com/runbooks/checkout-latency>.

checkout_latency_p95
  The target is to keep the p95 below 500 milliseconds.
  It is judged each second, over the last 5m.
  It is fed by series named `checkout_latency` and tagged REQ-NFR-PERF-001. A gauge named `checkout_latency_p95` is taken as the value itself.
  A source with no unit is taken to be in milliseconds.
  A verdict needs 100 samples; with fewer, the missing ones are assumed to be good.
  Its error budget is 5% of the events of 30d.
  It is a warning above 400 milliseconds, and alerts at once.
  It is critical above 500 milliseconds, and alerts once that has lasted 2m.
  An alert falls after 2m at a lower level, and 5m in no_data raises a no_data alert.
";
    assert_eq!((finished.code, finished.stdout.as_str()), (0, expected));
}

#[test]
fn a_key_that_is_not_monitored_gets_the_reason() {
    let workspace = Workspace::holding(&(file(&[metric(LAG, "")], "") + "  applies_to: [REQ-F-PAY-001]\n"));
    workspace
        .write("nfr/REQ-NFR-PERF-002.yml", "id: [")
        .write("nfr/REQ-NFR-PERF-003.yml", "id: REQ-NFR-PERF-003\nstatus: deprecated");
    for (key, why) in [
        ("REQ-NFR-PERF-002", "not valid YAML"),
        ("REQ-NFR-PERF-003", "deprecated"),
        ("REQ-NFR-PERF-004", "no file defines"),
        ("REQ-F-PAY-001", "feeds REQ-NFR-PERF-001"),
    ] {
        let finished = workspace.run(&format!("explain {key} --offline"));
        assert!(finished.code == 2 && finished.stderr.contains(why), "{}", finished.stderr);
    }
}

#[test]
fn each_kind_of_near_miss_is_found() {
    let lag = || gauge("queue.lag", 1);
    for (point, reason) in [
        (gauge("backlog", 1), NearMissReason::OtherName),
        (gauge("queue_lags", 1), NearMissReason::SimilarName),
        (gauge("shop_queue_lag", 1).untagged(), NearMissReason::SimilarName),
        (lag().untagged(), NearMissReason::NoTag),
        (lag().unit("By"), NearMissReason::Refused),
        (lag().label("requirement", "REQ-NFR-PERF-002"), NearMissReason::OtherTag),
        (lag().label("requirement", "REQ-NFR-PREF-001"), NearMissReason::UnknownKey),
        (gauge("backlog", 1).label("requirement", "REQ-NFR-PERF-01"), NearMissReason::UnknownKey),
        (lag().time(90_000), NearMissReason::BadPoints),
        (gauge("queue_lag", f64::NAN), NearMissReason::BadPoints),
        (counter("queue_lag", 50), NearMissReason::Baseline),
        (gauge("queue_lag_p99", 1), NearMissReason::SimilarName),
    ] {
        assert_eq!(
            reasons(Sim::of(LAG).send(0, [point, gauge("unrelated", 1).untagged().from("elsewhere")])),
            [reason]
        );
    }
}

#[test]
fn a_selector_that_misses_names_the_label() {
    let mut sim = Sim::with(LAG, "telemetry: {select: 'lag{queue=\"orders\"}'}", "");
    let missed = sim
        .send(0, ["a", "b", "Orders", "c", "d"].map(|queue| gauge("lag", 1).untagged().label("queue", queue)))
        .diagnosis()
        .near_misses
        .remove(0);
    assert_eq!(
        missed.message,
        "`lag` has the right name, but has queue=\"Orders\" where queue=\"orders\" is asked for"
    );
}

#[test]
fn a_report_interval_longer_than_the_window_is_named() {
    let mut sim = Sim::with(LAG, "telemetry: {window: 30s}", "");
    let diagnosis = sim.every([0, 60], |_| [gauge("queue_lag", 1)]).run_to(100).diagnosis();
    assert_eq!(
        (reasons(&sim), diagnosis.series[0].report_interval.as_deref()),
        (vec![NearMissReason::SlowReports], Some("1m"))
    );
}

#[test]
fn a_sibling_metrics_series_and_a_metric_with_data_get_no_near_misses() {
    let mut sim = Sim::load(&file(&[metric(LAG, ""), metric("load < 9 jobs", "")], ""), Default::default());
    assert_eq!(reasons(sim.send(0, [gauge("load", 1)])), []);
    assert_eq!(reasons(sim.send(1, [gauge("queue_lag", 1), gauge("backlog", 1)])), []);
}

#[test]
fn against_a_monitor_it_adds_the_series_the_near_misses_and_the_edges_to_add() {
    let monitor = Workspace::holding(&file(&[metric("t_p95 < 500 ms", ""), metric(LAG, "")], "")).start("");
    monitor.send([
        histogram("t", &[0.4, 1.0], &[0, 99, 0]).unit("s").from("a"),
        histogram("t", &[], &[1]).from("b"),
        gauge("queue_lag", 1).untagged(),
    ]);
    monitor.wait_for("certain", false);
    monitor.workspace.write(&format!("nfr/{KEY}.yml"), file(&[metric(LAG, "")], ""));
    let text = monitor.workspace.run(&format!("explain {KEY} --url {}", monitor.url)).stdout;
    for expected in [
        "It is fed by 2 series:",
        "instance=\"a\"",
        "histogram by OTLP, in seconds, last at 20",
        "with no unit, taken to be in ms",
        "add a bucket edge at",
        "No series feeds it.",
        "- `queue_lag` has the right name, but no tag",
        "not the one that the monitor loaded",
    ] {
        assert!(text.contains(expected), "no {expected:?} in {text}");
    }
    let json = monitor.workspace.run(&format!("explain {KEY} --url {} --format json", monitor.url)).json();
    assert_eq!(json["metrics"][1]["live"]["near_misses"][0]["reason"], "no_tag");
    assert_eq!(json["metrics"][0]["live"]["verdicts"][0]["missing_edges"], serde_json::json!(["0.5 seconds"]));
    let unknown = monitor.workspace.run(&format!("explain REQ-NFR-X-001 --url {}", monitor.url));
    assert!(unknown.code == 2 && unknown.stderr.contains("says: no file defines REQ-NFR-X-001"), "{}", unknown.stderr);
}

#[test]
fn without_a_monitor_it_falls_back_on_the_file_and_says_so() {
    let other = MockServer::new(|_| axum::http::StatusCode::BAD_GATEWAY);
    let workspace = Workspace::holding(&file(&[metric(LAG, "")], ""));
    let finished =
        workspace.write("homeostat.yml", format!("listen: '{}'", other.address)).run(&format!("explain {KEY}"));
    assert!(
        finished.code == 0 && finished.stdout.contains("This is from the file alone: no monitor answers"),
        "{}",
        finished.stdout
    );
}
