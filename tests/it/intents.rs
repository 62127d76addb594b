//! When intents are written, and what they hold.

use std::time::Duration;

use homeostat::engine::EngineSettings;
use homeostat::intent::{Recorder, RecorderReport, Shareable};
use serde_json::{Value, json};

use crate::support::*;

const LOAD: &str = "load < 100 jobs";
const RANGE: &str = "acceptable_range: {warning: load > 80}";
const QUICK: &str = "telemetry: {clear_after: 0s, by: [pod, account]}";
const FIRST: &str = "runtime/INT-PERF-20260302-001.yml";
const SECOND: &str = "runtime/INT-PERF-20260302-002.yml";

struct Loop {
    sim: Sim,
    recorder: Recorder,
    folder: Workspace,
    reports: Vec<RecorderReport>,
}

impl Loop {
    fn new() -> Self {
        let responses = format!("{RANGE} | deviation_response: {{on_warning: [Tell us], on_critical: [Page us]}}");
        Self::of(
            &(file(&[metric(LOAD, QUICK), metric("lag < 9 s", QUICK)], &responses) + "  applies_to: [REQ-F-PAY-001]\n"),
            EngineSettings::default(),
        )
    }

    fn of(text: &str, settings: EngineSettings) -> Self {
        let folder = Workspace::new();
        Self {
            sim: Sim::load(text, settings),
            recorder: Recorder::new(folder.path(""), Shareable::default()),
            folder,
            reports: Vec::new(),
        }
    }

    fn send(&mut self, second: u32, points: impl IntoIterator<Item = Pt>) -> &mut Self {
        self.sim.send(second, points);
        self.reports.extend(self.recorder.record(std::mem::take(&mut self.sim.transitions), self.sim.now()));
        self
    }

    fn load(&mut self, second: u32, value: i32) -> &mut Self {
        self.send(second, [gauge("load", value)])
    }

    /// Keeps the load at `value`, with a report each minute.
    fn hold(&mut self, seconds: std::ops::RangeInclusive<u32>, value: i32) -> &mut Self {
        seconds.step_by(60).fold(self, |this, second| this.load(second, value))
    }

    fn count(&self) -> usize {
        self.folder.list("runtime").len()
    }

    fn intent(&self, name: &str) -> Value {
        serde_saphyr::from_str(&self.folder.read(name)).unwrap()
    }

    fn edit(&mut self, name: &str, from: &str, to: &str) -> &mut Self {
        let text = self.folder.read(name);
        assert!(text.contains(from), "no {from:?} in {text}");
        self.folder.write(name, text.replacen(from, to, 1));
        self
    }

    fn set_status(&mut self, name: &str, status: &str) -> &mut Self {
        self.edit(name, "\nstatus: draft", &format!("\nstatus: {status}"))
    }

    /// Each deviation as `level started..resolved`, in minutes and seconds.
    fn deviations(&self) -> Vec<String> {
        let clock = |time: &Value| time.as_str().map_or("", |time| &time[14..19]).to_owned();
        let listed = self.intent(FIRST)["incident"]["deviations"].take();
        listed
            .as_array()
            .unwrap()
            .iter()
            .map(|it| {
                format!("{} {}..{}", it["level"].as_str().unwrap(), clock(&it["started_at"]), clock(&it["resolved_at"]))
            })
            .collect()
    }
}

#[test]
fn a_critical_alert_writes_an_intent_with_its_evidence() {
    let mut system = Loop::new();
    let intent = system.load(5, 150).intent(FIRST);
    let time = "2026-03-02T10:00:05Z";
    assert_eq!(intent["id"], "INT-PERF-20260302-001");
    assert_eq!(
        intent["classification"],
        json!({"work_type": "remediate", "category": "bug", "priority": "critical", "impact": "high"})
    );
    assert_eq!(intent["source"], json!({"type": "runtime_feedback", "author": "homeostat", "timestamp": time}));
    assert_eq!(intent["status_history"], json!([{"status": "draft", "timestamp": time, "author": "homeostat"}]));
    assert_eq!(intent["incident"]["affected_requirements"], json!([KEY, "REQ-F-PAY-001"]));
    let deviation = json!({
        "metric": "load", "level": "critical", "observed": 150.0, "low": 150.0, "high": 150.0, "samples": 1, "window": "5m",
        "threshold": {"operator": "<", "value": 100.0, "unit": "jobs"}, "requirement_version": 1, "started_at": time, "resolved_at": null, "worst": 150.0,
    });
    assert_eq!(intent["incident"]["deviations"], json!([deviation]));
    assert_eq!(intent["response"], json!(["[ ] Page us"]));
    assert!(intent["acceptance_criteria"][0]["criterion"].as_str().unwrap().contains("SHALL keep load below 100 jobs"));
    assert_eq!(system.recorder.open_intents().0.into_values().collect::<Vec<_>>(), ["INT-PERF-20260302-001"]);
}

#[test]
fn an_outage_is_recorded_with_its_worst_value_its_length_and_its_bad_events() {
    let telemetry =
        r#"telemetry: {select: 'calls{app="shop"}', bad: '{code="500"}', by: route, window: 1m, clear_after: 0s}"#;
    let mut system = Loop::of(&file(&[metric("ok >= 99 percent", telemetry)], ""), EngineSettings::default());
    let calls =
        |code, count: u32| delta("calls", count).label("app", "shop").label("route", "/pay").label("code", code);
    for second in (10..=900).step_by(10) {
        // Two outages, of 12 reports and of 2. The second begins just after the first has cleared.
        let bad = if (300..420).contains(&second) || (500..520).contains(&second) { 1000 } else { 0 };
        system.send(second, [calls("200", 1000 - bad), calls("500", bad)]);
    }
    let incident = system.intent(FIRST)["incident"].take();
    let cost = |it: &Value| json!([it["worst"], it["bad_events"], it["end_reason"]]);
    let [first, second] = [0, 1].map(|index| &incident["deviations"][index]);
    assert_near(first["observed"].as_f64(), 83.33, 0.01);
    assert_near(second["worst"].as_f64(), 66.67, 0.01);
    assert_eq!([cost(first), second["bad_events"].clone()], [json!([0.0, 12_000.0, "recovered"]), json!(2000.0)]);
    // By its end there had been 47,000 events, of which 1% may be bad.
    assert_near(first["budget_spent"].as_f64(), 12_000.0 / 470.0, 0.001);
    assert_eq!(json!([first["duration"], incident["worst"]]), json!(["170s", {"ok": 0.0}]));
    assert_eq!(incident["selector"], r#"calls{app="shop", route="/pay"}"#);
    assert_eq!(incident["command"], format!("homeostat explain {KEY}"));
}

#[test]
fn silence_is_no_recovery_where_reports_were_due() {
    let slow: fn(u32) -> Pt = |_| histogram("t", &[100.0], &[0, 500]).unit("ms");
    let timeouts: fn(u32) -> Pt = |second| counter("timeouts", second);
    let load: fn(u32) -> Pt = |_| gauge("load", 500);
    let orders: fn(u32) -> Pt = |_| delta("orders", 1);
    let lines = [("t_p95 < 100 ms", slow), ("timeouts < 5 x", timeouts), (LOAD, load), ("orders > 500 x", orders)];
    for (line, point) in lines {
        let mut system = Loop::of(
            &file(&[metric(line, "telemetry: {no_data: ok, clear_after: 5m}")], ""),
            EngineSettings::default(),
        );
        for second in (10..1500).step_by(10) {
            system.send(second, (second < 200).then(|| point(second)));
        }
        assert_eq!(system.intent(FIRST)["incident"]["deviations"][0]["end_reason"], "group_gone", "{line}");
    }
}

#[test]
fn a_route_whose_counter_of_errors_is_no_longer_sent_has_not_recovered() {
    for (is_still_sent, end) in [(true, "recovered"), (false, "group_gone")] {
        let mut system =
            Loop::of(&file(&[metric("timeouts < 5 x", "telemetry: {by: [route]}")], ""), EngineSettings::default());
        let timeouts = |route, total: u32| counter("timeouts", total).label("route", route);
        for second in (10..1500).step_by(10) {
            let pay = (second < 200 || is_still_sent).then(|| timeouts("/pay", second.min(200)));
            system.send(second, pay.into_iter().chain([timeouts("/home", 0)]));
        }
        assert_eq!(system.intent(FIRST)["incident"]["deviations"][0]["end_reason"], end);
    }
}

#[test]
fn groups_that_share_a_deviation_give_it_the_worst_of_their_values() {
    let mut system = Loop::new();
    let loads = |a, b| [gauge("load", a).label("account", "a"), gauge("load", b).label("account", "b")];
    system.send(0, loads(170, 190)).send(10, loads(250, 1)).send(20, loads(1, 1));
    let entry = system.intent(FIRST)["incident"]["deviations"][0].take();
    assert_eq!(json!([entry["observed"], entry["worst"], entry["groups"]]), json!([190.0, 250.0, 2]));
}

#[test]
fn a_closed_intent_ends_with_the_last_of_its_groups_and_learns_of_no_other_breach() {
    let mut system = Loop::new();
    let pods = |well: i32| {
        (0..12).map(move |pod| gauge("load", if pod < well { 1 } else { 200 - pod }).label("pod", &pod.to_string()))
    };
    system.send(0, pods(0)).set_status(FIRST, "rejected").send(10, pods(11).chain([gauge("lag", 99)]));
    assert!(system.intent(FIRST)["incident"]["resolved_at"].is_null());
    let incident = system.send(20, pods(12)).intent(FIRST)["incident"].take();
    assert_eq!(json!([incident["duration"], incident["worst"]]), json!(["20s", {"load": 200.0}]));
}

#[test]
fn a_rejected_intent_ends_with_its_breach_and_with_no_later_one() {
    let mut system = Loop::new();
    system.load(0, 150).set_status(FIRST, "rejected").load(10, 300).load(20, 1).load(30, 900).load(40, 1);
    let incident = system.intent(FIRST)["incident"].take();
    assert_eq!(json!([incident["duration"], incident["worst"]["load"]]), json!(["20s", 300.0]));
    assert_eq!((system.deviations(), system.count()), (vec!["critical 00:00..00:20".to_owned()], 1));
}

#[test]
fn a_warning_writes_one_once_it_has_lasted_or_if_the_file_asks() {
    let mut system = Loop::new();
    assert_eq!((system.hold(0..=1740, 90).load(1799, 90).count(), system.load(1800, 90).count()), (0, 1));
    assert_eq!(system.intent(FIRST)["classification"]["priority"], "high");

    let text = file(&[metric(LOAD, "")], RANGE);
    let after = |warning_after| EngineSettings { warning_after, ..EngineSettings::default() };
    assert_eq!(Loop::of(&text, after(Some(Duration::ZERO))).load(0, 90).count(), 1);
    assert_eq!(Loop::of(&text, after(None)).hold(0..=4000, 90).count(), 0);
    let asking = file(&[metric(LOAD, "")], &format!("{RANGE} | deviation_response: {{on_warning: [Generate intent]}}"));
    assert_eq!(Loop::of(&asking, after(None)).load(0, 90).count(), 1);
}

#[test]
fn silence_writes_none() {
    assert_eq!(
        Loop::of(&file(&[metric(LOAD, "telemetry: {no_data: critical}")], ""), EngineSettings::default())
            .send(4000, [])
            .count(),
        0
    );
}

#[test]
fn escalation_recovery_and_recurrence_go_into_the_open_intent() {
    let mut system = Loop::new();
    system.hold(0..=1800, 90).set_status(FIRST, "in_progress").load(1810, 150).load(1820, 90).load(1830, 1);
    let intent = system.intent(FIRST);
    assert_eq!(system.deviations(), ["warning 00:00..30:30", "critical 30:10..30:20"]);
    assert_eq!(
        (&intent["incident"]["severity"], &intent["classification"]["priority"]),
        (&json!("critical"), &json!("critical"))
    );
    assert_eq!(
        (&intent["incident"]["resolved_at"], &intent["status"]),
        (&json!("2026-03-02T10:30:30Z"), &json!("in_progress"))
    );
    assert_eq!(intent["response"], json!(["[ ] Tell us", "[ ] Page us"]));

    let incident = system.send(1840, [gauge("lag", 10)]).intent(FIRST)["incident"].take();
    assert_eq!(
        (&incident["resolved_at"], &incident["metrics"], system.count()),
        (&Value::Null, &json!(["load", "lag"]), 1)
    );
}

#[test]
fn the_incident_ends_with_its_last_breach() {
    let mut system = Loop::new();
    system.send(0, [gauge("load", 150), gauge("lag", 10)]).load(10, 1);
    assert_eq!(system.intent(FIRST)["incident"]["resolved_at"], Value::Null);
    assert_eq!(system.send(20, [gauge("lag", 1)]).intent(FIRST)["incident"]["resolved_at"], "2026-03-02T10:00:20Z");
}

#[test]
fn deviations_are_the_first_the_latest_and_a_count() {
    let mut system = Loop::new();
    for round in 0..25 {
        system.load(round * 2, 150).load(round * 2 + 1, 1);
    }
    let listed = system.deviations();
    assert_eq!((listed.len(), &*listed[0], &*listed[9]), (10, "critical 00:00..00:01", "critical 00:48..00:49"));
    assert_eq!(system.intent(FIRST)["incident"]["deviations_omitted"], 15);
}

#[test]
fn every_byte_that_a_person_wrote_survives() {
    let mut system = Loop::new();
    system.load(0, 150).load(1, 1).load(2, 150).load(3, 1).load(4, 150).load(5, 1);
    let written = [
        ("id: INT", "# Seen in the morning\nid:    INT"),
        ("\nincident:\n", "\nowner:   'Checkout team'   # ours\n\nincident:\n"),
        ("1.0}, duration: 1s, end_reason: recovered}", "1.0}, duration: 1s, end_reason: recovered}  # the release"),
        ("10:00:05Z\",", "10:00:05Z\", cause: cache,"),
        ("[ ] Page us", "[x] Page us"),
    ];
    written.iter().fold(&mut system, |system, (from, to)| system.edit(FIRST, from, to));
    for round in 5..20 {
        system.load(round * 2, 150).load(round * 2 + 1, 1);
    }
    let text = system.folder.read(FIRST);
    assert!(written.iter().all(|(_, to)| text.contains(to)), "{text}");
    assert_eq!((system.deviations().len(), system.deviations().pop().unwrap().as_str()), (10, "critical 00:38..00:39"));
}

#[test]
fn an_intent_that_another_tool_rewrote_is_still_updated() {
    let reformatters: [fn(&Value) -> String; 3] = [
        |intent| serde_saphyr::to_string(intent).unwrap(),
        |intent| serde_json::to_string_pretty(intent).unwrap(),
        |intent| format!("\u{feff}---\n{}", serde_saphyr::to_string(intent).unwrap()).replace('\n', "\r\n"),
    ];
    for reformat in reformatters {
        let mut system = Loop::new();
        let text = reformat(&system.load(0, 150).intent(FIRST));
        system.folder.write(FIRST, text);
        for round in 0..12 {
            system.load(round * 2 + 1, 1).load(round * 2 + 2, 150);
        }
        assert_eq!(system.recorder.obstacles().collect::<Vec<_>>(), []);
        assert_eq!((system.deviations().len(), system.deviations().pop().unwrap().as_str()), (10, "critical 00:24.."));
    }
}

#[test]
fn a_file_that_no_longer_parses_is_left_alone_and_caught_up_later() {
    let mut system = Loop::new();
    let broken = system.load(0, 150).edit(FIRST, "\nstatus: draft", "\nstatus: [draft").folder.read(FIRST);
    system.recorder = Recorder::new(system.folder.path(""), Shareable::default());
    system.load(10, 1).load(20, 150);
    assert_eq!((system.folder.read(FIRST), system.count()), (broken, 1));
    assert!(
        matches!(system.reports[1..], [RecorderReport::Unreadable { .. }, RecorderReport::Delayed { .. }]),
        "{:?}",
        system.reports
    );
    assert_eq!(
        system.edit(FIRST, "[draft", "draft").send(30, []).deviations(),
        ["critical 00:00..00:10", "critical 00:20.."]
    );
}

#[test]
fn an_intent_that_cannot_be_written_is_written_once_it_can() {
    let mut system = Loop::new();
    system.folder.write("runtime", "in the way");
    assert_eq!(system.load(0, 150).load(10, 1).recorder.obstacles().count(), 1);
    std::fs::remove_file(system.folder.path("runtime")).unwrap();
    assert_eq!(system.send(20, []).deviations(), ["critical 00:00..00:10"]);
}

#[test]
fn after_completed_the_next_breach_that_starts_opens_a_linked_one() {
    let mut system = Loop::new();
    system.load(0, 150).set_status(FIRST, "Completed").hold(60..=2400, 90);
    assert_eq!((system.count(), system.recorder.open_intents().0.len()), (1, 0));
    assert_eq!(
        system.load(2410, 1).load(2420, 150).intent(SECOND)["related_intents"],
        json!(["INT-PERF-20260302-001"])
    );
}

#[test]
fn after_rejected_only_a_higher_level_or_another_metric_opens_one_for_a_week() {
    let rejected = || {
        let mut system = Loop::new();
        system.load(0, 150).set_status(FIRST, "rejected").load(10, 1);
        system
    };
    assert_eq!(rejected().send(20, [gauge("lag", 10)]).count(), 2);
    for (second, count) in [(10 + 7 * 86_400 - 1, 1), (10 + 7 * 86_400, 2)] {
        let mut system = rejected();
        system.sim.jump_to(second);
        assert_eq!(system.load(second, 150).count(), count);
    }
    let mut warned = Loop::new();
    warned.hold(0..=1800, 90).set_status(FIRST, "rejected").load(1810, 1).hold(1820..=3700, 90);
    assert_eq!((warned.count(), warned.load(3710, 150).count()), (1, 2));
}

#[test]
fn numbers_continue_from_intents_at_any_depth() {
    let mut system = Loop::new();
    system
        .folder
        .write("human/old/INT-PERF-20260302-007.yaml", "title: Mine")
        .write("INT-PERF-20260301-050.yml", "title: Older");
    assert_eq!(system.load(0, 150).folder.list("runtime"), ["INT-PERF-20260302-008.yml"]);
}

#[test]
fn a_restarted_monitor_finds_the_open_intent_wherever_it_was_moved() {
    let mut first = Loop::new();
    let text = first.load(0, 150).folder.read(FIRST);
    let mut second = Loop::new();
    second.folder.write("doing/renamed.yml", &text);
    assert_eq!((second.load(60, 150).count(), second.folder.read("doing/renamed.yml")), (0, text));
}

#[test]
fn only_shareable_label_values_are_written() {
    let mut system = Loop::new();
    let breach = |account| gauge("load", 150).label("pod", "a: {b}\n#").label("account", account);
    let deviations = system
        .send(0, [breach("alpha-4711"), breach("beta-4711")])
        .send(1, [breach("gamma-4711")])
        .intent(FIRST)["incident"]["deviations"]
        .take();
    assert_eq!(
        (&deviations[0]["group"], &deviations[0]["groups"], &deviations[1]),
        (&json!({"pod": "a: {b}\n#"}), &json!(3), &Value::Null)
    );
    assert!(!system.folder.read(FIRST).contains("4711"));
}

#[test]
fn an_undecided_warning_asks_for_a_bucket_edge_once_for_each_version() {
    let text = file(&[metric("t_p95 < 500 ms", "telemetry: {window: 5s}")], "");
    let settings = || EngineSettings { warning_after: Some(Duration::ZERO), ..EngineSettings::default() };
    let times = |counts: &[u64]| [histogram("t", &[0.4, 1.0], counts).unit("s")];
    let mut system = Loop::of(&text, settings());
    let intent = system.send(0, times(&[0, 99, 0])).send(1, []).intent(FIRST);
    assert_eq!(
        intent["acceptance_criteria"][0]["criterion"],
        "The system SHALL give the histogram behind t_p95 a bucket edge at 0.5 seconds."
    );

    system.set_status(FIRST, "completed");
    system.sim = Sim::load(&text, settings());
    assert_eq!(system.send(2, times(&[0, 99, 0])).send(3, []).count(), 1);
    system.sim = Sim::load(&format!("version: 2\n{text}"), settings());
    assert_eq!(system.send(3, times(&[0, 99, 0])).send(4, []).count(), 2);
    let proven = system.send(5, times(&[0, 0, 99])).intent(SECOND);
    assert_eq!(
        (&proven["title"], &proven["incident"]["kind"]),
        (&json!(format!("Bring t_p95 back within {KEY}")), &json!("breach"))
    );
}

#[test]
fn a_field_that_a_person_has_taken_over_stays_theirs_and_holds_up_no_other() {
    let mut system = Loop::new();
    system.hold(0..=1800, 90).edit(FIRST, "response:\n  - \"[ ] Tell us\"", "response: see the ticket").edit(
        FIRST,
        "\nversion: 1",
        "\nversion: 3.1",
    );
    system.edit(FIRST, "[REQ-NFR-PERF-001, REQ-F-PAY-001]", "[REQ-F-PAY-001, REQ-NFR-PERF-001]");
    let intent = system.load(1810, 150).intent(FIRST);
    assert_eq!(
        [&intent["response"], &intent["version"], &intent["incident"]["severity"]],
        [&json!("see the ticket"), &json!(3.1), &json!("critical")]
    );
    assert!(
        system.count() == 1 && system.reports.iter().any(|report| matches!(report, RecorderReport::Skipped { .. }))
    );
    system.edit(FIRST, "severity: critical", "severity: low").load(1820, 1).load(1830, 150);
    assert_eq!(system.intent(FIRST)["incident"]["severity"], "low");
}

#[test]
fn news_for_an_intent_that_was_closed_meanwhile_opens_no_other() {
    let mut system = Loop::new();
    system.load(0, 150).edit(FIRST, "\nstatus: draft", "\nstatus: [draft").load(10, 1).load(20, 150).load(30, 1);
    assert_eq!(system.edit(FIRST, "[draft", "completed").send(40, []).count(), 1);
}

#[test]
fn a_rejection_counts_from_when_it_was_made() {
    let mut system = Loop::new();
    system.load(0, 150).load(10, 1).set_status(FIRST, "rejected").sim.jump_to(8 * 86_400);
    assert_eq!(system.load(8 * 86_400, 150).count(), 1);
}

/// One completed intent of the monitor's, and 499 copies of it from the day before.
fn with_many_completed() -> Loop {
    let mut system = Loop::new();
    system.load(1, 150).load(2, 1).set_status(FIRST, "completed");
    let text = system.folder.read(FIRST);
    for number in 1..500 {
        let id = format!("INT-PERF-20260301-{number:03}");
        system.folder.write(&format!("runtime/{id}.yml"), text.replace("INT-PERF-20260302-001", &id));
    }
    system
}

#[test]
fn completed_intents_take_little_memory_and_a_poll_does_not_list_them() {
    let mut system = with_many_completed();
    let mut poll = || allocation_counter::measure(|| drop(system.recorder.record([], at(3.0))));
    let held = poll().bytes_current;
    assert!(held < 500 * 250, "{held}");
    let peak = poll().bytes_max;
    assert!(peak < 80_000, "listing it again takes two buffers of 32 KiB, and no copy: {peak}");
    assert_eq!(poll().count_total, 0);
}

#[test]
fn a_completed_intent_among_many_is_seen_to_be_reopened() {
    let open_after = |system: &mut Loop, polls| {
        for _ in 0..polls {
            system.recorder.record([], at(3.0));
        }
        system.recorder.open_intents().0.len()
    };
    let mut system = with_many_completed();
    assert_eq!(open_after(&mut system, 2), 0);
    system.edit(FIRST, "status: completed", "status: draft");
    assert_eq!(open_after(&mut system, 5), 1, "500 files take five polls");
    system.set_status(FIRST, "completed");
    assert_eq!(open_after(&mut system, 1), 0, "an open one is looked at in each poll");
    system.folder.write("later/copy.yml", system.folder.read(FIRST).replace("status: completed", "status: draft"));
    assert_eq!(open_after(&mut system, 1), 1, "and so are the folders");
    std::fs::remove_dir_all(system.folder.path("later")).unwrap();
    assert_eq!(open_after(&mut system, 2), 0);
    system.edit(FIRST, "status: completed", "status: draft").load(60, 150);
    assert_eq!((system.count(), system.deviations().len()), (500, 2), "a breach looks at every file first");
}

#[test]
fn the_number_of_a_deleted_intent_is_free_only_if_it_was_never_issued() {
    for (is_issued, next) in [(true, SECOND), (false, FIRST)] {
        let mut system = Loop::new();
        system.load(1, 150).load(2, 1);
        if is_issued {
            system.recorder.note_issued();
        }
        std::fs::remove_file(system.folder.path(FIRST)).unwrap();
        assert_eq!(system.load(60, 150).folder.list("runtime"), [next.trim_start_matches("runtime/")]);
    }
}
