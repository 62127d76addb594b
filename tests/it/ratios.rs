use homeostat::engine::State;

use crate::support::*;

const SUCCESS: &str = "login_success_rate >= 99.5 percent";

fn logins(label: &str, counts: &[(&str, i32)]) -> Vec<Pt> {
    counts.iter().map(|&(outcome, count)| delta("login.attempts", count).label(label, outcome)).collect()
}

fn marked(line: &str, good_or_bad: &str) -> Sim {
    Sim::with(line, &format!("telemetry: {{select: 'requests_total{{route=\"/pay\"}}', {good_or_bad}}}"), "")
}

fn requests(counts: &[(&str, i32)]) -> Vec<Pt> {
    let on = |route, code, count| delta("requests", count).untagged().label("route", route).label("code", code);
    counts.iter().map(|&(code, count)| on("/pay", code, count)).chain([on("/other", "500", 77)]).collect()
}

#[test]
fn outcomes_are_read_from_the_usual_labels_and_words() {
    for (label, good, bad) in [
        ("outcome", "success", "failure"),
        ("result", "OK", "Error"),
        ("status", "404", "503"),
        ("status", "2xx", "5xx"),
    ] {
        let points = || logins(label, &[(good, 990), (bad, 10)]);
        assert_eq!(Sim::of(SUCCESS).send(0, points()).value(), Some(99.0));
        assert_eq!(Sim::of("login_error_rate < 0.02 ratio").send(0, points()).value(), Some(0.01));
    }
}

#[test]
fn a_gauge_of_that_name_comes_before_the_counter() {
    let points =
        logins("outcome", &[("failure", 500)]).into_iter().chain([gauge("login_success_rate", 0.999).unit("1")]);
    assert_eq!(Sim::of(SUCCESS).send(0, points).value(), Some(99.9));
}

#[test]
fn unknown_outcomes_widen_the_bounds_and_are_reported() {
    let row = Sim::of(SUCCESS).send(0, logins("outcome", &[("success", 900), ("locked", 100)])).row();
    assert_eq!(
        (row.value, row.low, row.high, row.state, row.certain),
        (Some(90.0), Some(90.0), Some(100.0), State::Warning, false)
    );
    assert!(row.notes[0].contains("outcome=\"locked\""), "{:?}", row.notes);
}

#[test]
fn events_are_summed_and_ratios_never_averaged() {
    let mut sim = marked("availability >= 80 percent", "bad: '{code=~\"5..\"}'");
    sim.send(0, requests(&[("200", 300), ("503", 100)])).send(60, requests(&[("200", 100)])).run_to(66);
    assert_eq!((sim.value(), sim.row().samples), (Some(80.0), 500));
    assert_eq!(sim.state(), State::Ok, "exactly on the limit");
}

#[test]
fn an_upper_limit_shows_the_bad_share_however_it_is_marked() {
    for good_or_bad in ["bad: '{code=\"503\"}'", "good: '{code!=\"503\"}'"] {
        assert_eq!(
            marked("failures < 5 percent", good_or_bad).send(0, requests(&[("200", 97), ("503", 3)])).value(),
            Some(3.0)
        );
        assert_eq!(
            marked("uptime > 95 percent", good_or_bad).send(0, requests(&[("200", 97), ("503", 3)])).value(),
            Some(97.0)
        );
    }
}

#[test]
fn thin_traffic_pages_only_if_good_samples_could_not_save_it() {
    for (failures, state) in [(1, State::InsufficientData), (2, State::Critical)] {
        let row = Sim::of(SUCCESS).send(0, logins("outcome", &[("failure", failures)])).row();
        assert_eq!((row.state, row.value), (state, Some(0.0)));
    }
}

#[test]
fn good_events_may_be_another_metric() {
    let row = |paid: Option<i32>| {
        let points = requests(&[("200", 100)]).into_iter().chain(paid.map(|count| delta("paid", count).untagged()));
        marked("conversion >= 50 percent", "good: paid_total").send(0, points).row()
    };
    assert_eq!(row(Some(60)).value, Some(60.0));
    assert_eq!((row(Some(101)).state, row(None).state), (State::NoData, State::NoData));
    assert!(row(Some(101)).message.contains("more events than there are in total"));
    assert!(row(None).message.contains("no series has ever matched `paid_total`"));
}

#[test]
fn a_histogram_counts_events_however_its_name_is_spelled() {
    let line = "availability >= 90 percent";
    let text = |count| {
        format!(
            "# TYPE http_seconds histogram\nhttp_seconds_bucket{{code=\"500\",le=\"+Inf\"}} {count}\nhttp_seconds_count{{code=\"500\"}} {count}"
        )
    };
    for name in ["http", "http_seconds", "http_seconds_count", "http_seconds_bucket"] {
        let block = format!("telemetry: {{select: {name}, bad: '{{code=\"500\"}}'}}");
        let pushed = Sim::with(line, &block, "")
            .send(0, [histogram("http", &[1.0], &[30, 10]).unit("s").label("code", "500")])
            .row();
        let scraped = Sim::with(line, &block, "").scrape(0, "a", &text(0)).scrape(15, "a", &text(40)).row();
        assert_eq!([(pushed.samples, pushed.value), (scraped.samples, scraped.value)], [(40, Some(0.0)); 2], "{name}");
    }
}

#[test]
fn good_events_may_be_those_up_to_a_bucket_edge() {
    let row = |edge| {
        let block = format!("telemetry: {{select: http_seconds_count, good: 'http_seconds_bucket{{le=\"{edge}\"}}'}}");
        Sim::with("quick >= 90 percent", &block, "")
            .send(0, [histogram("http", &[0.5, 1.0], &[80, 15, 5]).unit("s")])
            .row()
    };
    assert_eq!((row("1").value, row("1").certain), (Some(95.0), true));
    assert_eq!((row("0.7").low, row("0.7").high, row("0.7").certain), (Some(80.0), Some(95.0), false));
}

#[test]
fn a_marker_that_repeats_the_metrics_name_still_narrows_the_selector() {
    let mut sim = marked("availability >= 80 percent", "bad: 'requests_total{code=\"500\"}'");
    assert_eq!(sim.send(0, requests(&[("200", 99), ("500", 1)])).value(), Some(99.0));
}
