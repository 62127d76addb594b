//! Release gates: the decision on a virtual clock, and then the command and the HTTP shapes.

use std::ops::RangeInclusive;
use std::time::Duration;

use homeostat::engine::Conclusion::{self, Failed, Inconclusive, Passed};
use homeostat::engine::{CheckKind, EngineSettings, GateCheck, GateQuestion, Sides};
use homeostat::telemetry::otlp::{Encoding, decode_traces};
use prost::Message;
use serde_json::{Value, json};

use crate::support::*;

const SUCCESS: &str = "ok >= 99 percent";
const REQUESTS: &str = r#"select: requests, bad: '{code="500"}'"#;

fn watching(line: &str, telemetry: &str) -> Sim {
    let settings = EngineSettings { suspect_labels: vec!["version".into()], ..EngineSettings::default() };
    Sim::load(&file(&[metric(line, &format!("telemetry: {{{telemetry}}}"))], ""), settings)
}

fn requests(version: &str, good: u32, bad: u32) -> [Pt; 2] {
    [("200", good), ("500", bad)]
        .map(|(code, count)| delta("requests", count).label("code", code).label("version", version).from(version))
}

fn send<P: IntoIterator<Item = Pt>>(sim: &mut Sim, seconds: RangeInclusive<u32>, points: impl Fn() -> P) -> &mut Sim {
    sim.every(seconds.step_by(10), |_| points())
}

fn ask(sim: &Sim, question: &GateQuestion) -> Result<Vec<GateCheck>, String> {
    sim.engine.gate(&sim.engine.models()[0].key, question, sim.now()).unwrap()
}

/// Of the last check, which is the most special one that was asked for.
#[track_caller]
fn expect(sim: &Sim, question: &GateQuestion, outcome: Conclusion, words: &str) {
    let check = ask(sim, question).unwrap().pop().unwrap();
    assert!(check.outcome == outcome && check.message.contains(words), "{check:#?}");
}

fn ok_for(minutes: u64) -> GateQuestion {
    GateQuestion { ok_for: Duration::from_mins(minutes), ..GateQuestion::default() }
}

fn sides(canary: &str, baseline: &str) -> GateQuestion {
    let sides = Sides::new(canary.parse().unwrap(), baseline.parse().unwrap()).unwrap();
    GateQuestion { sides: Some(sides), ..GateQuestion::default() }
}

fn v2() -> GateQuestion {
    sides(r#"{version="v2"}"#, r#"{version="v1"}"#)
}

#[test]
fn the_streak_must_be_long_enough_and_unbroken() {
    let mut sim = watching("load < 100 jobs", "for: 5m");
    expect(&sim, &ok_for(0), Inconclusive, "no_data");
    send(&mut sim, 10..=600, || [gauge("load", 5)]);
    expect(&sim, &ok_for(10), Inconclusive, "ok for 590s, of the 10m");
    // The clock alone adds nothing.
    expect(sim.run_to(615), &ok_for(10), Inconclusive, "ok for 590s");
    expect(sim.send(620, [gauge("load", 5)]), &ok_for(10), Passed, "ok for 610s");
    expect(sim.send(630, [gauge("load", 500)]), &ok_for(0), Failed, "500 jobs");
    send(&mut sim, 640..=1200, || [gauge("load", 5)]);
    assert_eq!(sim.alerts().iter().filter(|(_, alert)| *alert == "critical").count(), 0);
    expect(&sim, &ok_for(9), Passed, "");
    expect(&sim, &ok_for(10), Failed, "missed its target 561s ago");
    expect(send(&mut sim, 1210..=1240, || [gauge("load", 5)]), &ok_for(10), Passed, "");
    expect(sim.restart_at(1245).send(1250, [gauge("load", 5)]), &ok_for(1), Inconclusive, "");
}

#[test]
fn stale_data_passes_nothing_though_the_state_stays_ok() {
    let mut sim = watching(SUCCESS, REQUESTS);
    expect(send(&mut sim, 10..=600, || requests("v1", 100, 0)), &ok_for(5), Passed, "");
    expect(sim.run_to(720), &ok_for(0), Inconclusive, "no data has come for 2m");
    assert_eq!(sim.state().name(), "ok");
    send(&mut sim, 730..=800, || requests("v1", 100, 0));
    expect(&sim, &ok_for(0), Passed, "");
    expect(&sim, &ok_for(5), Inconclusive, "of the 5m");
    expect(sim.jump_to(831), &ok_for(0), Inconclusive, "has not evaluated");
}

#[test]
fn doubt_silence_and_quiet_environments_are_no_evidence() {
    let mut sim = watching("latency_p95 < 500 ms", "");
    send(&mut sim, 10..=60, || [histogram("latency", &[100.0, 520.0], &[0, 100, 0]).unit("ms")]);
    expect(&sim, &ok_for(0), Inconclusive, "500");
    expect(watching("errors < 5 per 5 minutes", "no_data: ok").run_to(600), &ok_for(0), Inconclusive, "has data");
    let mut sim = watching("load < 100 jobs", "");
    expect(send(&mut sim, 10..=60, || [gauge("load", 5).label("env", "dev")]), &ok_for(0), Inconclusive, "quiet");
}

#[test]
fn a_seldom_used_route_holds_up_no_release_but_a_thin_version_does() {
    for (by, outcome) in [("route", Passed), ("version", Inconclusive)] {
        let mut sim = watching(SUCCESS, &format!("{REQUESTS}, by: [{by}]"));
        let traffic = || {
            [("a", 100), ("b", 1)].map(|(value, count)| delta("requests", count).label("code", "200").label(by, value))
        };
        expect(send(&mut sim, 10..=400, traffic), &ok_for(5), outcome, "");
    }
}

#[test]
fn the_budget_must_be_provably_above_the_line() {
    let above = |share| GateQuestion { budget_above: Some(share), ..GateQuestion::default() };
    let mut sim = watching(SUCCESS, REQUESTS);
    expect(send(&mut sim, 10..=30, || requests("v1", 10, 0)), &above(0.1), Inconclusive, "too few events");
    let mut sim = watching(SUCCESS, REQUESTS);
    send(&mut sim, 10..=100, || requests("v1", 992, 8));
    expect(&sim, &above(0.19), Passed, "20% of the 30d budget");
    expect(&sim, &above(0.2), Failed, "10000 events");
}

#[test]
fn a_canary_fails_on_proof_and_passes_on_enough_data() {
    for (good, bad, outcome) in [(1000, 5, Passed), (95, 5, Failed), (10, 0, Inconclusive), (29, 0, Inconclusive)] {
        for by in ["", "by: [version]"] {
            let mut sim = watching(SUCCESS, &format!("{REQUESTS}, {by}"));
            send(&mut sim, 10..=60, || [requests("v1", 9950, 50), requests("v2", good, bad)].concat());
            let check = ask(&sim, &v2()).unwrap().pop().unwrap();
            let canary = check.comparison.unwrap().canary;
            assert_eq!(
                (check.outcome, canary.events, canary.most_bad),
                (outcome, f64::from(6 * (good + bad)), f64::from(6 * bad))
            );
        }
    }
}

#[test]
fn an_outage_of_both_sides_holds_the_canary_up_without_failing_it() {
    let mut sim = watching(SUCCESS, REQUESTS);
    send(&mut sim, 10..=100, || [requests("v1", 9500, 500), requests("v2", 950, 50)].concat());
    let question = GateQuestion { budget_above: Some(0.1), ..v2() };
    let outcomes = Vec::from_iter(ask(&sim, &question).unwrap().into_iter().map(|it| (it.check, it.outcome)));
    assert_eq!(
        outcomes,
        [(CheckKind::Target, Inconclusive), (CheckKind::Budget, Inconclusive), (CheckKind::Canary, Passed)]
    );
}

#[test]
fn a_canary_that_is_absent_or_has_gone_silent_does_not_pass() {
    let mut sim = watching(SUCCESS, REQUESTS);
    expect(send(&mut sim, 10..=60, || requests("v1", 1000, 0)), &v2(), Inconclusive, "`version` is \"v1\"");
    send(&mut sim, 70..=160, || [requests("v1", 1000, 0), requests("v2", 1000, 0)].concat());
    expect(&sim, &v2(), Passed, "");
    expect(send(&mut sim, 170..=200, || requests("v1", 1000, 0)), &v2(), Inconclusive, "stopped reporting");
}

#[test]
fn a_slow_canary_fails_and_one_that_the_buckets_hide_does_not_pass() {
    for (edge, slow, outcome, words) in
        [(500.0, 10, Passed, ""), (500.0, 100, Failed, ""), (400.0, 100, Inconclusive, "edge")]
    {
        let mut sim = watching("latency_p95 < 500 ms", "");
        let latency = |version, counts: [u64; 3]| {
            histogram("latency", &[edge, 900.0], &counts).unit("ms").label("version", version)
        };
        send(&mut sim, 10..=60, || [latency("v1", [9900, 100, 0]), latency("v2", [1000 - slow, slow, 0])]);
        expect(&sim, &v2(), outcome, words);
    }
}

#[test]
fn each_route_is_compared_with_itself() {
    let mut sim = watching(SUCCESS, &format!("{REQUESTS}, by: [route]"));
    let on = |route, points: [Pt; 2]| points.map(|point| point.label("route", route));
    let hard = || [on("hard", requests("v1", 991, 9)), on("hard", requests("v2", 991, 9))].concat();
    send(&mut sim, 10..=200, || [hard(), on("easy", requests("v1", 100_000, 0)).into()].concat());
    expect(&sim, &v2(), Passed, "");
    // Nothing shows that a route which only the canary has was always as bad.
    send(&mut sim, 210..=250, || [hard(), on("/new", requests("v2", 0, 100)).into()].concat());
    expect(&sim, &v2(), Inconclusive, r#"nothing to compare with its bad events in {route="/new"}"#);
    let mut sim = watching(SUCCESS, &format!("{REQUESTS}, by: [route]"));
    send(&mut sim, 10..=60, || [on("old", requests("v1", 1000, 0)), on("/new", requests("v2", 0, 100))].concat());
    expect(&sim, &v2(), Inconclusive, r#"{route="/new"}"#);
}

#[test]
fn a_lax_route_does_not_hide_a_strict_one() {
    for (bad, outcome, words) in [(3, Failed, "target is >= 99 percent, 3% of 2000 events"), (0, Passed, "")] {
        let overrides = r#"by: [route], overrides: [{match: '{route="search"}', value: 90}]"#;
        let mut sim = watching(SUCCESS, &format!("{REQUESTS}, {overrides}"));
        let pay = || [requests("v1", 1900, 0), requests("v2", 100 - bad, bad)].concat().into_iter();
        let search = || [requests("v1", 19_000, 1000), requests("v2", 950, 50)].concat().into_iter();
        send(&mut sim, 10..=200, || {
            pay().map(|it| it.label("route", "pay")).chain(search().map(|it| it.label("route", "search")))
        });
        expect(&sim, &v2(), outcome, words);
    }
}

#[test]
fn events_from_before_the_window_count_for_neither_side() {
    for (late, bad, outcome) in [("v1", 30, Failed), ("v2", 0, Passed)] {
        let mut sim = watching(SUCCESS, REQUESTS);
        let traffic = || [requests("v1", 9000, 0), requests("v2", 1000 - bad, bad)].concat();
        send(&mut sim, 1000..=1600, traffic).send(1601, requests(late, 0, 50_000).map(|it| it.time(100)));
        expect(send(&mut sim, 1610..=1620, traffic), &v2(), outcome, "and 0% of");
    }
    // A pod that was cut off sends all that it has kept, in order.
    let mut sim = watching(SUCCESS, REQUESTS);
    let traffic = || [requests("v1", 9000, 0), requests("v2", 970, 30)].concat();
    let cut_off = |second, bad| requests("v1", 2000 - bad, bad).map(|it| it.from("cut-off").time(second));
    sim.every((10..=100).step_by(10), |_| traffic());
    sim.send(100, cut_off(100, 0));
    send(&mut sim, 110..=900, traffic);
    for second in (110..=900).step_by(10) {
        sim.send(900, cut_off(second, if second < 450 { 2000 } else { 0 }));
    }
    expect(sim.run_to(902), &v2(), Failed, "and 0% of");
}

#[test]
fn bad_events_in_another_metric_are_compared_where_their_labels_say_whose_they_are() {
    for telemetry in ["select: errors, divide_by: tries", "select: tries, bad: errors"] {
        for (label, errors, outcome, words) in [
            ("version", 75, Failed, "15% of 3000 events"),
            ("version", 0, Passed, "0% of 3000 events"),
            ("release", 75, Inconclusive, "same group and `version` as errors"),
        ] {
            let mut sim = watching("error_rate < 1 percent", telemetry);
            let side = |version, tries, errors| {
                [delta("tries", tries).label("version", version), delta("errors", errors).label(label, version)]
            };
            send(&mut sim, 10..=60, || [side("v1", 9500, 0), side("v2", 500, errors)].concat());
            expect(&sim, &v2(), outcome, words);
        }
    }
}

#[test]
fn every_metric_says_whether_it_was_compared() {
    for (line, telemetry, outcome, words) in [
        ("load < 100 jobs", "select: load", Passed, "not compared: it has no share"),
        ("full < 90 percent", "select: load, divide_by: room", Passed, "not compared: it has no share"),
        ("won > 90 percent", "select: wins, divide_by: requests", Inconclusive, "not compared: this `divide_by`"),
        ("login_success_rate > 90 percent", "query: sum(x), unit: percent", Inconclusive, "not compared: a `query`"),
        ("won > 90 percent", r#"select: 'requests{code="200"}', divide_by: requests"#, Passed, "0% of 6000 events"),
        ("ok >= 100 percent", REQUESTS, Passed, "the canary has had none"),
    ] {
        let mut sim = watching(line, telemetry);
        let others = || vec![gauge("load", 5), gauge("room", 10), delta("wins", 1990)];
        send(&mut sim, 10..=60, || [requests("v1", 1000, 0).into(), requests("v2", 1000, 0).into(), others()].concat());
        expect(&sim, &v2(), outcome, words);
    }
    let mut sim = watching("ok >= 100 percent", REQUESTS);
    expect(send(&mut sim, 10..=60, || [requests("v1", 9000, 0), requests("v2", 999, 1)].concat()), &v2(), Failed, "");
}

#[test]
fn a_canary_that_has_lost_pods_names_them_and_waits() {
    let mut sim = watching(SUCCESS, REQUESTS);
    let traffic = || [requests("v1", 1000, 0), requests("v2", 1000, 0)].concat();
    let doomed = || requests("v2", 1000, 0).map(|it| it.label("pod", "b").from("doomed")).into();
    send(&mut sim, 10..=60, || [traffic(), doomed()].concat());
    expect(send(&mut sim, 70..=120, traffic), &v2(), Inconclusive, "1 of the canary's senders stopped");
    expect(send(&mut sim, 130..=500, traffic), &v2(), Passed, "doomed");
}

#[test]
fn unknown_outcomes_get_no_advice_on_buckets() {
    let mut sim = watching("login_success_rate >= 99 percent", "");
    let login = |version, outcome, count| delta("login", count).label("version", version).label("outcome", outcome);
    send(&mut sim, 10..=60, || [login("v1", "ok", 9500), login("v2", "ok", 480), login("v2", "odd", 20)]);
    expect(&sim, &v2(), Inconclusive, "a known outcome");
}

#[test]
fn a_spent_budget_outlasts_its_route_but_not_its_version() {
    for (by, outcome) in [("route", Failed), ("version", Passed)] {
        let mut sim = watching(SUCCESS, &format!("{REQUESTS}, by: [{by}], budget: {{period: 2h, alerts: false}}"));
        let on = |value, code| delta("requests", 1000).label("code", code).label(by, value);
        let question = GateQuestion { budget_above: Some(0.1), ..GateQuestion::default() };
        send(&mut sim, 10..=30, || [on("a", "200"), on("b", "500")]);
        expect(send(&mut sim, 40..=900, || [on("a", "200")]), &question, outcome, "");
        // By now its series are forgotten.
        expect(send(&mut sim, 910..=3600, || [on("a", "200")]), &question, outcome, "");
        expect(send(&mut sim, 3610..=7400, || [on("a", "200")]), &question, Passed, "");
    }
}

#[test]
fn the_spent_budget_of_an_idle_host_counts_while_its_totals_are_reported() {
    let mut sim = watching(SUCCESS, &format!("{REQUESTS}, by: [host], budget: {{period: 2h, alerts: false}}"));
    let question = GateQuestion { budget_above: Some(0.1), ..GateQuestion::default() };
    let total = |host, code, second: u32| counter("requests", second * 100).label("code", code).label("host", host);
    for second in (10..=2400).step_by(10) {
        let idle = (second <= 900).then(|| total("b", "500", second.min(30)));
        sim.send(second, idle.into_iter().chain([total("a", "200", second)]));
        if second == 900 {
            expect(&sim, &question, Failed, "");
        }
    }
    expect(&sim, &question, Passed, "");
}

#[test]
fn a_count_of_errors_that_has_none_is_ok_for_as_long_as_its_sender_reports() {
    let mut sim = watching("errors < 5 x", "aggregate: count");
    sim.send(10, [delta("errors", 1)]);
    send(&mut sim, 20..=900, || [delta("calls", 100)]);
    expect(&sim, &ok_for(10), Passed, "");
    assert_eq!(sim.engine.status()[0].ok.map(|it| it.until), Some(at(900.0)));
    expect(sim.run_to(1500), &ok_for(10), Inconclusive, "");
}

#[test]
fn one_service_does_not_vouch_for_the_count_of_another_that_has_died() {
    let of = |service, name| delta(name, 1).resource("service.name", service).from(service);
    let mut sim = watching("errors < 5 x", "aggregate: count");
    sim.send(10, [of("cart", "errors"), of("home", "errors")]);
    send(&mut sim, 20..=700, || [of("cart", "calls"), of("home", "calls")]);
    expect(&sim, &ok_for(10), Passed, "");
    send(&mut sim, 710..=900, || [of("home", "calls")]);
    assert_eq!(sim.engine.status()[0].ok.filter(|it| it.until > at(760.0)), None);
    // It may have been a job that was done, so it does not stand in the way for ever.
    send(&mut sim, 910..=3600, || [of("home", "calls")]);
    expect(&sim, &ok_for(10), Passed, "");
}

#[test]
fn a_unix_time_stands_and_goes_by_the_clock() {
    for (line, aggregate, time) in [("backup < 25 hours", "age", 0), ("cert > 14 days", "time_left", 90 * 86_400)] {
        for last in [10, 60] {
            let mut sim = watching(line, &format!("select: stamp, aggregate: {aggregate}"));
            send(&mut sim, 10..=last, || [gauge("stamp", (EPOCH + time) as f64)]);
            expect(sim.run_to(200), &ok_for(2), Passed, "");
            expect(sim.run_to(900), &ok_for(14), Passed, "");
            expect(&sim, &ok_for(15), Inconclusive, "of the 15m");
        }
    }
}

#[test]
fn a_stalled_service_breaks_the_streak_but_an_idle_route_does_not() {
    for (sender, outcome) in [("b", Inconclusive), ("a", Passed)] {
        let mut sim = watching(SUCCESS, &format!("{REQUESTS}, by: [part]"));
        let part = |name, sender| delta("requests", 1000).label("code", "200").label("part", name).from(sender);
        send(&mut sim, 10..=600, || [part("a", "a"), part("b", sender)]);
        send(&mut sim, 610..=800, || [part("a", "a")]);
        expect(send(&mut sim, 810..=900, || [part("a", "a"), part("b", sender)]), &ok_for(10), outcome, "ok for");
    }
}

#[test]
fn a_sampled_span_is_one_observation() {
    for (bad, outcome) in [(2, Inconclusive), (20, Failed)] {
        let mut sim = watching(SUCCESS, r#"select: span_duration, bad: '{span_status="error"}'"#);
        let end = at(9.0).nanos();
        let span = |id: u32| {
            json!({
                "traceId": format!("{id:032x}"), "spanId": format!("{id:016x}"), "name": "pay", "traceState": "ot=th:fd70a4",
                "startTimeUnixNano": end - 1000, "endTimeUnixNano": end, "status": {"code": if id <= bad { 2 } else { 0 }},
                "attributes": [{"key": "version", "value": {"stringValue": if id <= 50 { "v2" } else { "v1" }}}],
            })
        };
        let export = json!({"resourceSpans": [{"scopeSpans": [{"spans": Vec::from_iter((1..=150).map(span))}]}]});
        sim.deliver(10, &decode_traces(export.to_string().as_bytes(), Encoding::Json).unwrap()).run_to(20);
        expect(&sim, &v2(), outcome, "");
    }
}

#[test]
fn good_events_in_another_metric_are_compared_by_group() {
    let telemetry = "select: tries, good: wins";
    let refusal = ask(&watching(SUCCESS, telemetry), &v2()).unwrap_err();
    assert!(refusal.ends_with("add `version` to its `telemetry.by`"), "{refusal}");
    for (wins, outcome) in [(999, Passed), (950, Failed)] {
        let mut sim = watching(SUCCESS, &format!("{telemetry}, by: [version]"));
        let side = |version, wins| [delta("tries", 1000), delta("wins", wins)].map(|it| it.label("version", version));
        expect(send(&mut sim, 10..=60, || [side("v1", 999), side("v2", wins)].concat()), &v2(), outcome, "6000 events");
    }
}

/// A monitor whose `v2` is broken, and whose `v3` is well.
fn running(variables: &str) -> Running {
    let workspace = Workspace::holding(&file(&[metric(SUCCESS, &format!("telemetry: {{{REQUESTS}}}"))], ""));
    let load = file(&[metric("load < 9 x", "")], "").replace(KEY, "REQ-NFR-PERF-002");
    workspace.write("nfr/load.yml", load);
    let monitor = workspace.start(variables);
    let points = [requests("v1", 100_000, 100), requests("v2", 900, 100), requests("v3", 5000, 5)].concat();
    let export = monitor.post("/v1/metrics", "application/x-protobuf").bearer_auth("writer");
    export.body(request(points, homeostat::clock::now()).encode_to_vec()).send().unwrap().error_for_status().unwrap();
    monitor
}

#[test]
fn the_command_exits_as_replay_does_and_refuses_a_wrong_question() {
    let monitor = running("");
    let gate = |more: &str| format!("gate {KEY} --url {} {more}", monitor.url);
    let canary = |version: &str| format!(r#"--canary '{{version="{version}"}}' --baseline '{{version="v1"}}'"#);
    eventually(|| (monitor.workspace.typed(&gate("--budget-above 10%")).code == 0).then_some(()));
    for (more, code) in [
        (canary("v3"), 0),
        (canary("v2"), 1),
        (canary("v4"), 3),
        ("--for 1h".into(), 3),
        ("--budget-above 90%".into(), 1),
        ("REQ-NFR-PERF-002".into(), 3),
    ] {
        let finished = monitor.workspace.typed(&gate(&more));
        assert_eq!(finished.code, code, "{more}: {}{}", finished.stdout, finished.stderr);
    }
    for (more, cause) in [
        ("REQ-NFR-PERF-003", "no file defines REQ-NFR-PERF-003"),
        ("--for soon", "`soon` is not a duration"),
        ("--budget-above 0.1", "such as 10%"),
        (r#"--canary '{}' --baseline '{version="v1"}'"#, "names no label"),
        (r#"--canary 'version="v2"' --baseline '{version="v1"}'"#, "with braces"),
        (&canary("v1"), "must pick different series"),
        (r#"--canary '{version=~"v.*"}' --baseline '{version="v1"}'"#, "overlap: both pick requests"),
        (r#"--canary '{track="new"}' --baseline '{track!="new"}'"#, "or to `shareable_labels`"),
    ] {
        monitor.workspace.refuses(&gate(more), cause);
    }
    let without_events = format!("gate REQ-NFR-PERF-002 --url {} --budget-above 1%", monitor.url);
    monitor.workspace.refuses(&without_events, "a budget check needs");
    monitor.workspace.refuses(&without_events.replace("--budget-above 1%", &canary("v3")), "a canary check needs");
}

#[test]
fn argo_reads_the_body_and_flagger_the_status() {
    let monitor = running("HOMEOSTAT_READ_TOKEN=reader HOMEOSTAT_INGEST_TOKEN=writer");
    let question = |version: &str| json!({"requirements": KEY, "canary": format!("{{version=\"{version}\"}}"), "baseline": "{version=\"v1\"}"});
    let post = |path: &str, body: Value| {
        let request = monitor.post(&format!("/api/v1/gate{path}"), "application/json");
        request.basic_auth("flagger", Some("reader")).json(&body).send().unwrap()
    };
    let hook = |metadata| json!({"name": "shop", "namespace": "test", "phase": "Progressing", "checksum": "1", "metadata": metadata});
    eventually(|| post("/flagger", hook(question("v3"))).status().is_success().then_some(()));
    for (version, outcome, statuses) in
        [("v3", "passed", [200, 412]), ("v2", "failed", [412, 200]), ("v4", "inconclusive", [412, 412])]
    {
        assert_eq!(
            post("", question(version)).error_for_status().unwrap().json::<Value>().unwrap()["outcome"],
            outcome
        );
        assert_eq!(
            ["/flagger", "/flagger/rollback"].map(|path| post(path, hook(question(version))).status().as_u16()),
            statuses
        );
    }
    assert!(post("/flagger", hook(question("v2"))).text().unwrap().contains("10% of 1000 events were bad"));
    for (path, body) in
        [("", question("v3")), ("/flagger", hook(question("v3"))), ("/flagger/rollback", hook(question("v2")))]
    {
        assert_eq!(post(&format!("{path}?for=1h"), body).status(), 400);
    }
    let misspelled = json!({"requirements": KEY, "canery": "{}"});
    let by_query = monitor.request(reqwest::Method::GET, &format!("/api/v1/gate?requirements={KEY}&canery=1"));
    for reply in [
        post("", misspelled.clone()),
        post("/flagger", hook(misspelled)),
        by_query.bearer_auth("reader").send().unwrap(),
    ] {
        assert!(reply.status().is_client_error() && reply.text().unwrap().contains("unknown field `canery`"));
    }
    assert_eq!(monitor.post("/api/v1/gate", "application/json").json(&question("v3")).send().unwrap().status(), 401);
}

#[test]
fn a_canary_with_a_service_name_of_its_own_is_compared() {
    let mut sim = watching("ok >= 99 percent", &format!("{REQUESTS}, by: service_name"));
    let named = |version, bad| requests(version, 500, bad).map(|it| it.resource("service.name", version));
    send(&mut sim, 10..=100, || named("v1", 0).into_iter().chain(named("v2", 500)));
    expect(&sim, &v2(), Conclusion::Failed, "in the canary");
}

#[test]
fn a_canary_is_not_compared_with_other_clusters_or_services() {
    for (label, places) in [("cluster", ["east", "west", "west"]), ("service_name", ["pay-canary", "pay", "search"])] {
        let mut sim = watching("ok >= 99 percent", &format!("{REQUESTS}, by: {label}"));
        let sides = [("v2", 1000, 30), ("v1", 1000, 30 * u32::from(label != "cluster")), ("v1", 50_000, 0)];
        let placed = |((version, good, bad), place)| {
            requests(version, good, bad).map(|it| it.label(label, place).from(&format!("{place}{good}")))
        };
        send(&mut sim, 10..=200, || sides.into_iter().zip(places).flat_map(placed));
        expect(&sim, &v2(), Inconclusive, "");
    }
}
