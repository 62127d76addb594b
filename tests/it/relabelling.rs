//! A scrape target gets other labels, at a reload or while the monitor is down.
#![cfg(unix)]

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use homeostat::telemetry::Handover;
use serde_json::json;

use crate::settings::{FILE, change, first, started};
use crate::support::*;

const SUM: &str = "combine: sum, aggregate: last";

fn scraping(target: &MockServer, pages: u32, label: &str, value: &str) -> String {
    let targets = Vec::from_iter((0..pages).map(|page| format!("http://{}/{page}", target.address)));
    let labels = json!({"requirement": KEY, label: value});
    json!({"scrape": [{"targets": targets, "interval": "100ms", "timeout": "10s", "labels": labels}]}).to_string()
}

/// Returns once a scrape that began after the call has been taken in.
fn await_scrape(target: &MockServer) {
    let before = target.seen().len();
    eventually(|| (target.seen().len() > before + 2).then_some(()));
}

#[test]
fn new_labels_on_a_scrape_entry_leave_a_sum_whole() {
    // A mock answers one request at a time, so a delay for each would add up over those that a reload abandons.
    let slow_until = Arc::new(OnceLock::<Instant>::new());
    let targets = [(40, Arc::default()), (70, Arc::clone(&slow_until))].map(|(load, until)| {
        MockServer::new(move |_| {
            std::thread::sleep(until.get().map_or(Duration::ZERO, |it| it.saturating_duration_since(Instant::now())));
            format!("load {load}\n")
        })
    });
    let entry = |zone| {
        let [a, b] = targets.each_ref().map(|it| &it.address);
        format!("scrape: [{{targets: ['{a}', '{b}'], interval: 2s, labels: {{requirement: {KEY}, zone: {zone}}}}}]")
    };
    let monitor = started(SUM, &entry("east"));
    monitor.wait_for("value", 110.0);
    slow_until.set(Instant::now() + Duration::from_millis(1300)).unwrap();
    change(&monitor, &entry("west"));
    change(&monitor, &entry("north"));
    for _ in 0..25 {
        assert_eq!(first(&monitor)["value"], 110.0);
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// Each reload is evaluated just as its first scrapes come in.
#[test]
fn no_evaluation_falls_between_a_targets_old_labels_and_its_new() {
    let target = MockServer::new(|_| "load 2\n");
    let entry = |zone: u32| scraping(&target, 20, "zone", &zone.to_string());
    let monitor = started(SUM, &entry(0));
    monitor.wait_for("value", 40.0);
    for zone in 1..=30 {
        change(&monitor, &entry(zone));
        assert_eq!(first(&monitor)["value"], 40.0, "{zone}");
    }
}

#[test]
fn a_sum_follows_what_has_changed_while_the_monitor_was_down() {
    let target = MockServer::new(|_| "load 30\n");
    let entry = |pages, zone| scraping(&target, pages, "zone", zone).replace("100ms", "1m");
    let mut monitor = started(SUM, &entry(3, "a"));
    monitor.wait_for("value", 90.0);
    for (pages, zone) in [(2, "b"), (3, "a"), (1, "a")] {
        monitor.terminate();
        monitor.workspace.write(FILE, entry(pages, zone));
        monitor = monitor.restart("");
        monitor.wait_for("value", f64::from(pages) * 30.0);
        assert!(!monitor.log().contains("alert=critical"), "{}", monitor.log());
    }
}

#[test]
fn a_discovery_that_fails_at_the_start_ends_no_target_of_the_last_run() {
    let target = MockServer::new(|_| "load 30\n");
    let [listed, found] = [0, 1].map(|page| format!("http://{}/{page}", target.address));
    let entry =
        json!({"targets": [listed], "file_sd": ["found.json"], "refresh": "1s", "labels": {"requirement": KEY}});
    let mut monitor = started(SUM, &json!({"scrape": [entry]}).to_string());
    monitor.workspace.write("found.json", json!([{"targets": [found]}]).to_string());
    monitor.wait_for("value", 60.0);
    monitor.terminate();
    monitor.workspace.write("found.json", "[{");
    monitor.workspace.write(FILE, json!({"scrape": [entry, {"job": "extra", "targets": [found]}]}).to_string());
    let monitor = monitor.restart("");
    let evaluated_at = || monitor.get("/api/v1/overview").headers()["homeostat-evaluated-at"].clone();
    for _ in 0..2 {
        let before = evaluated_at();
        eventually(|| (evaluated_at() != before).then_some(()));
    }
    assert_eq!(first(&monitor)["value"], 60.0);
    monitor.workspace.write("found.json", "[]");
    monitor.wait_for("value", 30.0);
}

#[test]
fn a_new_replica_label_takes_over_at_once() {
    // The process that reports 30 is a new one.
    let (load, target) =
        counted(|load| format!("load {load}\nprocess_start_time_seconds {}\n", 1000 + load / 30 * 1000));
    let entry = |replica| scraping(&target, 1, "prometheus_replica", replica).replace("100ms", "1m");
    load.store(10, Ordering::Relaxed);
    let monitor = started(SUM, &entry("a"));
    monitor.wait_for("value", 10.0);
    for (value, replica) in [(20, "b"), (30, "c")] {
        load.store(value, Ordering::Relaxed);
        change(&monitor, &entry(replica));
        monitor.wait_for("value", f64::from(value));
    }
}

/// A target whose page follows a number. It fails while that is `u32::MAX`.
fn counted(page: impl Fn(u32) -> String + Clone + Send + Sync + 'static) -> (Arc<AtomicU32>, MockServer) {
    let number = Arc::new(AtomicU32::new(0));
    let read = Arc::clone(&number);
    let target = MockServer::new(move |_| match read.load(Ordering::Relaxed) {
        u32::MAX => (StatusCode::SERVICE_UNAVAILABLE, String::new()),
        number => (StatusCode::OK, page(number)),
    });
    (number, target)
}

#[test]
fn each_event_counts_once_under_one_set_of_labels() {
    let began = homeostat::clock::now().nanos() / 1_000_000_000;
    let (total, target) = counted(move |total| {
        format!("# TYPE load_total counter\nload_total {total}\nprocess_start_time_seconds {began}\n")
    });
    let entry = |zone| scraping(&target, 1, "zone", zone);
    let monitor = started("aggregate: count", &entry("a"));
    await_scrape(&target);
    for (count, zone, fails_first) in [(10, "b", false), (20, "a", false), (30, "c", true), (40, "a", true)] {
        total.store(if fails_first { u32::MAX } else { count - 5 }, Ordering::Relaxed);
        change(&monitor, &entry(zone));
        await_scrape(&target);
        total.store(count, Ordering::Relaxed);
        await_scrape(&target);
        monitor.wait_for("value", f64::from(count));
    }
}

#[test]
fn an_empty_label_makes_no_other_target() {
    let target = MockServer::new(|_| "load 30\n");
    let entry = |label| scraping(&target, 2, label, "").replace("100ms", "1m");
    let monitor = started(SUM, &entry("zone"));
    monitor.wait_for("value", 60.0);
    change(&monitor, &entry("region"));
    change(&monitor, &entry("rack"));
    assert_eq!((&first(&monitor)["value"], target.seen().len()), (&json!(60.0), 2));
}

#[test]
fn a_handover_there_and_back_loses_and_doubles_nothing_even_in_a_crash() {
    let page = |instance, second: u32| {
        let (total, began) = (second * 10, at(1.0).nanos() / 1_000_000_000);
        let text = format!(
            "# TYPE errors histogram\nerrors_bucket{{le=\"+Inf\"}} {total}\nerrors_count {total}\nprocess_start_time_seconds {began}\n"
        );
        scraped(instance, &text, at(second.into()))
    };
    for crashes in [false, true] {
        let mut sim = Sim::with("errors < 2000 errors", "telemetry: {aggregate: count}", "").saved();
        sim.deliver(10, &page("a", 10)).checkpoint();
        for (second, old, new) in [(20, "a", "b"), (70, "b", "a")] {
            let (mut last, mut first) = (page(old, second), page(new, second));
            (last.handover, first.handover) = (Some(Handover::Last), Some(Handover::First));
            sim.run_to(second - 1).jump_to(second);
            for batch in [last, scraped(old, "", sim.now())] {
                sim.engine.ingest(&batch, at(second.into()));
            }
            sim.deliver(second, &first);
            if crashes {
                sim.crash_until(second + 1);
            }
            for second in (1..5).map(|scrape| second + scrape * 10) {
                let row = sim.deliver(second, &page(new, second)).row();
                assert_eq!(row.value, Some(f64::from(second) * 10.0), "{crashes} {second}");
                // After a crash, any total that was heard lately and does not come again is doubt.
                assert!(row.certain || crashes, "{second}");
            }
        }
    }
}

#[test]
fn another_process_at_an_address_counts_nothing_under_the_labels_of_the_one_before() {
    for says_start in [true, false] {
        let began = homeostat::clock::now().nanos() / 1_000_000_000;
        let (total, target) = counted(move |total| {
            let start = format!("process_start_time_seconds {}\n", began - if total < 500 { 60 } else { 0 });
            format!("# TYPE load_total counter\nload_total {total}\n{}", if says_start { &start } else { "" })
        });
        let monitor = started("aggregate: count, by: [app]", &scraping(&target, 1, "app", "checkout"));
        await_scrape(&target);
        total.store(u32::MAX, Ordering::Relaxed);
        change(&monitor, &scraping(&target, 1, "app", "batch"));
        for count in [500, 700] {
            await_scrape(&target);
            total.store(count, Ordering::Relaxed);
        }
        let row = eventually(|| {
            let rows = monitor.status()["requirements"][0]["metrics"].take();
            rows.as_array()?
                .iter()
                .find(|it| it["group"]["app"] == "batch" && it["value"].as_f64() >= Some(200.0))
                .cloned()
        });
        assert!(says_start || row["value"] == 200.0, "{row}");
        assert!(!monitor.log().contains(r#"checkout"} alert=critical"#), "{}", monitor.log());
    }
}

#[test]
fn the_old_labels_get_no_value_of_a_gauge_without_a_type() {
    let (load, target) = counted(|load| format!("load {load}\n"));
    let entry = |state| scraping(&target, 1, "state", state).replace("100ms", "1m");
    let monitor = started("aggregate: max, by: [state]", &entry("serving"));
    monitor.wait_for("value", 0.0);
    load.store(900, Ordering::Relaxed);
    change(&monitor, &entry("draining"));
    eventually(|| monitor.log().contains(r#"draining"} alert=critical"#).then_some(()));
    assert!(!monitor.log().contains(r#"serving"} alert=critical"#), "{}", monitor.log());
}

#[test]
fn a_new_entry_leaves_a_target_of_the_last_run_to_a_slow_discovery() {
    let target = MockServer::new(|_| "load 30\n");
    let urls = [0, 1].map(|page| format!("http://{}/{page}", target.address));
    let list = json!([{"targets": urls}]).to_string();
    let discovery = MockServer::new(move |earlier| {
        std::thread::sleep(Duration::from_millis(if earlier == 0 { 0 } else { 2500 }));
        list.clone()
    });
    let found = json!({"http_sd": [{"url": format!("http://{}", discovery.address)}], "labels": {"requirement": KEY}});
    let mut monitor = started(SUM, &json!({"scrape": [found]}).to_string());
    monitor.wait_for("value", 60.0);
    monitor.terminate();
    monitor.workspace.write(FILE, json!({"scrape": [found, {"job": "extra", "targets": [urls[0]]}]}).to_string());
    let monitor = monitor.restart("");
    eventually(|| {
        assert_eq!(first(&monitor)["value"], 60.0);
        (target.seen().len() >= 5).then_some(())
    });
}

#[test]
fn a_standby_with_new_labels_stays_one() {
    let page = |replica, second: u32| {
        let text = format!("# TYPE errors_total counter\nerrors_total{{prometheus_replica=\"{replica}\"}} {second}\n");
        scraped("db", &text, at(second.into()))
    };
    let mut sim = Sim::with("errors < 2000 errors", "telemetry: {aggregate: count}", "");
    let mut first = page("c", 25);
    (first.handover, first.replaces) = (Some(Handover::First), None);
    sim.deliver(10, &page("a", 10)).deliver(20, &page("a", 20));
    sim.deliver(25, &first).deliver(30, &page("a", 30));
    assert_eq!(sim.value(), Some(20.0));
}

#[test]
fn targets_that_are_removed_together_end_together() {
    let target = MockServer::new(|_| "load 1\n");
    let workspace = Workspace::holding(&file(&[metric("load > 59 jobs", &format!("telemetry: {{{SUM}}}"))], ""));
    workspace.write(FILE, scraping(&target, 60, "zone", "a").replace("100ms", "1m"));
    let monitor = workspace.start("");
    monitor.wait_for("value", 60.0);
    let before = monitor.log().len();
    change(&monitor, "{}");
    monitor.wait_for("state", "no_data");
    assert!(!monitor.log()[before..].contains("alert=critical"), "{}", monitor.log());
}

#[test]
fn an_exporter_s_totals_outlast_its_restart_under_other_labels() {
    let (total, target) = counted(|total| {
        let start = 1000 + total * 1000;
        format!(
            "# TYPE load_total counter\nload_total {total}\nnode_exporter_build_info 1\nprocess_start_time_seconds {start}\n"
        )
    });
    // Each set of labels is scraped once.
    let entry = |release| scraping(&target, 1, "release", release).replace("100ms", "1m");
    let monitor = started("aggregate: count", &entry("1"));
    monitor.wait_for("value", 0.0);
    for (count, release) in [(10, "2"), (20, "1"), (30, "2")] {
        total.store(count, Ordering::Relaxed);
        change(&monitor, &entry(release));
        monitor.wait_for("value", f64::from(count));
    }
}
