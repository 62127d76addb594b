//! What rests on a guess about a total's start, a span's weight or a series' type is bounded, and never pages.

use homeostat::engine::State;
use homeostat::telemetry::Protocol;
use homeostat::telemetry::otlp::{Encoding, decode_traces};
use homeostat::telemetry::remote_write::{Version, decode};
use serde_json::json;

use crate::support::wire::{Msg, millis, sample, series, write_request};
use crate::support::*;

fn errors() -> Sim {
    Sim::with("errors < 100 errors", "telemetry: {aggregate: count}", "")
}

fn reading(sim: &Sim) -> ([f64; 3], State) {
    let row = sim.row();
    ([row.low, row.value, row.high].map(|it| it.unwrap_or(f64::NAN)), row.state)
}

fn has_paged(sim: &Sim) -> bool {
    sim.alerts().iter().any(|(_, alert)| *alert == "critical")
}

fn with_start(total: u32, start: i64) -> String {
    format!("errors_total {total}\nprocess_start_time_seconds {}\n", EPOCH + start)
}

fn scraping(mut sim: Sim, texts: impl IntoIterator<Item = String>) -> Sim {
    for (text, second) in texts.into_iter().zip((0..).step_by(15)) {
        sim.scrape(second, "a", &text);
    }
    sim
}

fn writing(totals: &[u32]) -> Sim {
    let mut sim = errors();
    for (total, second) in totals.iter().zip((0..).step_by(15)) {
        sim.write(second, [sample("errors_total", second, *total)]);
    }
    sim
}

#[test]
fn workers_behind_one_address_are_told_apart_by_their_start() {
    let scrapes = [(410, -9000), (260, -8000), (412, -9000), (90, -7000), (265, -8000), (413, -9000)];
    let sim = scraping(errors(), scrapes.map(|(total, start)| with_start(total, start)));
    assert_eq!(reading(&sim), ([8.0; 3], State::Ok));
}

#[test]
fn a_fall_counts_in_full_only_with_a_new_start() {
    let after_fall =
        |start| reading(&scraping(errors(), [with_start(9000, -900), with_start(9001, -900), with_start(150, start)]));
    assert_eq!(after_fall(20), ([151.0; 3], State::Critical));
    assert_eq!(after_fall(-900), ([1.0, 151.0, 151.0], State::Warning));
    assert_eq!(reading(&writing(&[9000, 9001, 20, 170])), ([151.0, 171.0, 171.0], State::Critical));
}

#[test]
fn a_dead_workers_share_neither_pages_nor_spends_the_budget() {
    let sim = Sim::with("ok >= 99 percent", "telemetry: {select: requests_total, bad: '{code=\"500\"}'}", "");
    let text = |(good, bad)| format!("requests_total{{code=\"200\"}} {good}\nrequests_total{{code=\"500\"}} {bad}\n");
    let mut sim = scraping(sim.saved(), [(0, 52_000), (1000, 52_001), (2000, 50_100), (3000, 50_101)].map(text));
    let row = sim.restart_at(46).run_to(47).row();
    assert_eq!((row.state, row.certain, has_paged(&sim)), (State::Warning, false, false));
    assert_eq!(row.budget.map(|it| (it.total_events, it.bad_events)), Some((3002.0, 2.0)));
}

#[test]
fn workers_without_start_times_page_only_for_what_they_must_have_counted() {
    assert!(!has_paged(&writing(&[410, 260, 260, 410, 100, 260, 410, 100, 411])));
    assert!(has_paged(&writing(&[410, 260, 470, 320])));
}

#[test]
fn a_burst_long_after_a_plain_restart_counts_in_full() {
    let totals: Vec<_> = [300, 300].into_iter().chain([0; 30]).chain([350]).collect();
    assert_eq!(reading(&writing(&totals)), ([350.0; 3], State::Critical));
}

#[test]
fn an_exporters_restart_does_not_count_what_it_watches_again() {
    let scrapes = |start| [with_start(52_000, start), with_start(52_001, start), with_start(52_003, 20)];
    assert_eq!(reading(&scraping(errors(), scrapes(-9000))), ([3.0; 3], State::Ok));
    let scrapes = scrapes(-600);
    assert_eq!(reading(&scraping(errors(), scrapes.clone())), ([3.0, 52_004.0, 52_004.0], State::Warning));
    let named = scrapes.map(|text| text + "node_exporter_build_info 1\n");
    assert_eq!(reading(&scraping(errors(), named)), ([3.0; 3], State::Ok));
}

#[test]
fn each_run_of_a_batch_job_counts_in_full_with_a_start_and_may_without() {
    let pushing = |text: &dyn Fn(i64) -> String| {
        let mut sim = errors().saved();
        for second in [10, 70, 130] {
            sim.push(second, "nightly", &text(second.into()));
        }
        reading(sim.crash_until(131).run_to(132))
    };
    assert_eq!(pushing(&|second| with_start(40, second - 5)), ([120.0; 3], State::Critical));
    assert_eq!(pushing(&|_| with_start(40, 5)), ([40.0; 3], State::Ok));
    assert_eq!(pushing(&|_| "errors_total 40\n".into()), ([0.0, 120.0, 120.0], State::Warning));
    assert_eq!(pushing(&|second| format!("errors_total {}\n", second / 10)), ([12.0, 12.0, 21.0], State::Ok));
}

#[test]
fn a_pushed_histogram_without_a_start_warns_if_it_is_slow_and_is_well_if_not() {
    for (quick, state) in [(50, State::Warning), (100, State::Ok)] {
        let text = format!("t_bucket{{le=\"1\"}} {quick}\nt_bucket{{le=\"+Inf\"}} 100\nt_count 100\n");
        let row = Sim::of("t_p95 < 1 s").push(10, "nightly", &text).push(70, "nightly", &text).row();
        assert_eq!((row.state, row.certain, row.samples), (state, state == State::Ok, 200));
        assert_eq!(row.alert.is_some(), state == State::Warning);
    }
}

#[test]
fn a_total_that_keeps_rising_in_quick_pushes_is_that_of_one_process() {
    let mut sim = Sim::with("errors < 100 errors", "telemetry: {aggregate: count}", "measurement_window: 1m");
    for second in (0..=150).step_by(10) {
        sim.push(second, "worker", &format!("errors_total{{code=\"404\"}} 900\nerrors_total {}\n", 5000 + second));
    }
    assert_eq!(reading(&sim), ([60.0; 3], State::Ok));
}

#[test]
fn a_start_that_is_off_by_a_second_counts_nothing_twice() {
    let scrapes = [(100, -900), (110, -900), (120, -899), (130, -900), (140, -899), (150, -899)];
    assert_eq!(
        reading(&scraping(errors(), scrapes.map(|(total, start)| with_start(total, start)))),
        ([20.0, 50.0, 50.0], State::Ok)
    );
}

#[test]
fn a_fall_after_a_failed_scrape_is_a_restart() {
    let lives = ["errors_total 20", "errors_total 50", "up 0"].repeat(3);
    assert_eq!(
        reading(&scraping(errors(), lives.into_iter().map(|it| format!("{it}\n")))),
        ([130.0; 3], State::Critical)
    );
}

#[test]
fn neither_a_worker_that_lacks_the_series_nor_a_long_turn_of_one_proves_a_restart() {
    for turns in ["ABABABACBABAB", "AAAACBBBB", "AAABAAAAAAAAAABBBBBBBBBBAAAAAAAAAA"] {
        let text =
            |worker| ["errors_total 1000\n", "errors_total 300\n", "other_total 1\n"][usize::from(worker - b'A')];
        assert!(!has_paged(&scraping(errors(), turns.bytes().map(|worker| text(worker).to_owned()))), "{turns}");
    }
}

#[test]
fn doubt_about_other_workers_ends_with_their_series() {
    let pool = (0..60).map(|turn| {
        let (worker, total) = (turn % 8, 100 * (turn * 15 + 5000) / 8);
        format!(
            "jobs_total{{version=\"1\"}} {}\nprocess_start_time_seconds {}\n",
            total + worker,
            EPOCH - 5000 - worker * 7
        )
    });
    let single = (1..120).map(|turn: i64| {
        let total = 1500 * turn.min(60) + 600 * (turn - 60).max(0);
        format!("jobs_total{{version=\"2\"}} {total}\nprocess_start_time_seconds {}\n", EPOCH + 890)
    });
    let sim =
        scraping(Sim::with("jobs >= 50 jobs per second", "telemetry: {select: jobs_total}", ""), pool.chain(single));
    assert_eq!((sim.value(), sim.state()), (Some(40.0), State::Critical));
}

#[test]
fn a_trace_s_spans_are_confirmed_in_every_slice() {
    let mut sim = Sim::with("ok >= 97 percent", &format!("telemetry: {{{}}}", SUCCESS[1]), "");
    for second in 1..600 {
        let span = |trace: u32, id: u32, code: u32| {
            let end = at(second.into()).nanos();
            json!({
                "traceId": format!("{trace:032x}"), "spanId": format!("{id:016x}"), "name": "pay", "traceState": "ot=th:e666",
                "startTimeUnixNano": end - 1000, "endTimeUnixNano": end, "status": {"code": code},
            })
        };
        let retry = (second % 10 == 5).then(|| span(1 + second / 50, second * 2, 2));
        let spans: Vec<_> = retry.into_iter().chain([span(1000 + second, second * 2 + 1, 0)]).collect();
        let export = json!({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]});
        sim.deliver(second, &decode_traces(export.to_string().as_bytes(), Encoding::Json).unwrap());
    }
    assert!(sim.state() == State::Critical && sim.row().high < Some(93.0), "{:?}", sim.row());
}

/// Each is how many spans there are, their threshold, and whether they have failed after 900 ms. Giants have one trace.
fn sending_spans(line: &str, telemetry: &str, kinds: &[(u32, &str, bool)]) -> Sim {
    let mut sim = Sim::with(line, &format!("telemetry: {{{telemetry}}}"), "").saved();
    let end = at(9.0).nanos();
    let spans = kinds.iter().flat_map(|kind| std::iter::repeat_n(kind, kind.0 as usize)).zip(1_u32..).map(|((_, threshold, is_bad), id)| {
        json!({
            "traceId": format!("{:032x}", if *threshold == GIANT { 9999 } else { id }), "spanId": format!("{id:016x}"), "name": "pay", "traceState": format!("ot=th:{threshold}"),
            "startTimeUnixNano": end - if *is_bad { 900_000_000 } else { 1_000_000 }, "endTimeUnixNano": end,
            "status": {"code": if *is_bad { 2 } else { 0 }},
        })
    });
    let export = json!({"resourceSpans": [{"scopeSpans": [{"spans": spans.collect::<Vec<_>>()}]}]});
    sim.deliver(10, &decode_traces(export.to_string().as_bytes(), Encoding::Json).unwrap()).restart_at(11).run_to(40);
    sim
}

const SUCCESS: [&str; 2] = ["ok >= 99 percent", "select: span_duration, bad: '{span_status=\"error\"}'"];
const GIANT: &str = "ffffffffffffff";

#[test]
fn one_heavy_span_proves_nothing_and_spends_no_budget() {
    let failures = ["failures < 10 errors", "select: 'span_duration{span_status=\"error\"}', aggregate: count"];
    for [line, telemetry] in [SUCCESS, ["t_p95 < 500 ms", "select: span_duration"], failures] {
        let sim = sending_spans(line, telemetry, &[(300, "0", false), (1, GIANT, true)]);
        let row = sim.row();
        assert_eq!((row.state, row.certain, has_paged(&sim)), (State::Warning, false, false), "{line}");
        assert!(row.budget.is_none_or(|it| (it.total_events, it.bad_events) == (301.0, 1.0)), "{line}");
    }
}

#[test]
fn the_spans_of_one_trace_are_one_sample() {
    for others in [false, true] {
        let sim = sending_spans(SUCCESS[0], SUCCESS[1], &[(600, "0", false), (2, GIANT, true), (2, GIANT, others)]);
        assert_eq!((has_paged(&sim), sim.row().budget.map(|it| it.total_events)), (false, Some(604.0)));
    }
}

#[test]
fn one_heavy_span_that_succeeds_hides_no_outage() {
    let row = sending_spans(SUCCESS[0], SUCCESS[1], &[(1, GIANT, false), (300, "0", true)]).row();
    assert_eq!((row.state, row.budget.map(|it| it.total_events)), (State::Warning, Some(301.0)));
}

#[test]
fn sampled_spans_count_in_full_and_page_once_the_breach_holds_without_the_heaviest() {
    // One in 16 is kept.
    let sim = |bad| sending_spans(SUCCESS[0], SUCCESS[1], &[(100 - bad, "f", false), (bad, "f", true)]);
    assert_eq!(
        [1, 2].map(|bad| (sim(bad).value(), sim(bad).state())),
        [(Some(99.0), State::Ok), (Some(98.0), State::Critical)]
    );
    assert_eq!(sim(2).row().budget.map(|it| (it.total_events, it.bad_events)), Some((1600.0, 32.0)));
}

const COUNTER: i64 = 1;
const GAUGE: i64 = 2;

fn declare(sim: &mut Sim, second: u32, name: &str, code: i64, samples: impl IntoIterator<Item = Msg>) {
    let request = write_request(samples).bytes(3, Msg::new().int(1, code).bytes(2, name));
    sim.deliver(second, &decode(&request.0, Version::One, Protocol::RemoteWrite).unwrap());
}

#[test]
fn a_total_does_not_page_while_its_type_may_still_come() {
    for (code, value, pages_at) in
        [(Some(COUNTER), 4.0, None), (Some(GAUGE), 50_007.0, Some(60)), (None, 50_007.0, Some(82))]
    {
        let mut sim = Sim::of("errors < 100 errors");
        for second in (0..=105).step_by(15) {
            sim.write(second, [sample("errors", second, 50_000 + second / 15)]);
            if let Some(code) = code.filter(|_| second == 45) {
                declare(&mut sim, 50, "errors", code, []);
            }
        }
        let page = sim.alerts().into_iter().find(|(_, alert)| *alert == "critical");
        assert_eq!(page.map(|(second, _)| second), pages_at, "{code:?}");
        assert!(sim.value() == Some(value) || sim.value() == Some(value - 1.0), "{:?}", sim.value());
    }
}

#[test]
fn an_untyped_series_that_has_been_within_its_limit_pages_at_once() {
    let mut sim = Sim::of("errors < 100 errors");
    assert_eq!(
        sim.write(0, [sample("errors", 0, 3)]).write(15, [sample("errors", 15, 900)]).alerts(),
        [(15, "critical")]
    );
}

#[test]
fn one_untyped_series_that_is_well_says_nothing_of_another() {
    let mut sim = Sim::of("errors < 100 errors");
    sim.write(0, [sample("errors", 0, 0)]).write(3, [sample("errors instance=b", 3, 9000)]).run_to(60);
    assert_eq!(sim.alerts(), [(3, "warning")]);
}

#[test]
fn a_total_does_not_page_while_another_job_declares_its_name_a_gauge() {
    let mut sim = Sim::of("errors < 100 errors");
    for second in (0..600).step_by(30) {
        declare(&mut sim, second, "errors", if second % 60 == 0 { COUNTER } else { GAUGE }, []);
        sim.write(second + 1, [sample("errors", second + 1, 9000)]);
    }
    assert_eq!(sim.alerts(), [(31, "warning")]);
}

#[test]
fn the_newest_type_stands_unless_two_jobs_keep_disagreeing() {
    for codes in [&[COUNTER, GAUGE][..], &[GAUGE, COUNTER, GAUGE, COUNTER]] {
        let mut sim = Sim::of("load < 100 jobs").saved();
        for (code, second) in codes.iter().zip((0..).step_by(30)) {
            declare(&mut sim, second, "load", *code, []);
            sim.write(second + 1, [sample("load", second + 1, 900)]);
        }
        assert_eq!(sim.restart_at(120).write(121, [sample("load", 121, 900)]).value(), Some(900.0), "{codes:?}");
    }
}

#[test]
fn a_type_that_comes_with_one_senders_samples_is_that_senders_alone() {
    let mut sim = Sim::with("load < 100 jobs", "telemetry: {by: [job]}", "").saved();
    declare(&mut sim, 0, "load", COUNTER, [sample("load job=other", 0, 5000)]);
    sim.restart_at(1).write(15, [sample("load", 15, 900), sample("load job=other", 15, 5007)]);
    assert_eq!(sim.rows().iter().map(|row| row.value).collect::<Vec<_>>(), [Some(7.0), Some(900.0)]);
}

#[test]
fn both_forms_of_a_histogram_count_once_whatever_is_asked_and_whichever_labels_they_have() {
    for labels in ["", " instance=", " job= instance="] {
        for telemetry in
            ["select: t, aggregate: count", "select: t_count, aggregate: count", "select: t, aggregate: p95"]
        {
            let mut sim = Sim::with("t < 900 x", &format!("telemetry: {{{telemetry}}}"), "");
            for (second, count) in [(0, 0_u32), (15, 40)] {
                let native = Msg::new().side([11, 12], &[(1, 1)], &[count.into()]).int(15, millis(second));
                let classic =
                    ["t_count", "t_bucket le=+Inf", "t_sum"].map(|it| sample(&format!("{it}{labels}"), second, count));
                sim.write(second, classic).write(second, [series(&format!("t{labels}")).bytes(4, native)]);
            }
            assert_eq!(sim.run_to(30).row().samples, 40, "{labels}; {telemetry}");
        }
    }
}
