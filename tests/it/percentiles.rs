//! Percentiles, their bounds, and what those prove.

use homeostat::engine::{GateOutcome, MetricStatus, State};

use crate::support::*;

const P95: &str = "latency_p95 < 500 ms";

fn latency(edges: &[f64], counts: &[u64]) -> Pt {
    histogram("latency", edges, counts)
}

fn raw(values: impl IntoIterator<Item = f64>) -> Vec<Pt> {
    values.into_iter().zip(0..).map(|(value, index)| gauge("latency", value).time(f64::from(index) * -1e-6)).collect()
}

fn bounds(row: &MetricStatus) -> (Option<f64>, Option<f64>, Option<f64>) {
    (row.low, row.value, row.high)
}

#[test]
fn the_value_interpolates_as_histogram_quantile_does() {
    let row = Sim::of(P95).send(0, [latency(&[100.0, 200.0], &[50, 50, 0])]).row();
    assert_eq!((bounds(&row), row.samples, row.certain), ((Some(100.0), Some(190.0), Some(200.0)), 100, true));
}

#[test]
fn series_are_pooled_and_never_averaged() {
    let edges = [100.0, 600.0, 700.0];
    let mut sim = Sim::of(P95);
    sim.send(0, [latency(&edges, &[990, 0, 0, 0]).from("busy"), latency(&edges, &[0, 0, 10, 0]).from("idle")]);
    assert_eq!((sim.state(), sim.row().high), (State::Ok, Some(100.0)));
}

#[test]
fn an_estimate_alone_never_pages_and_never_passes() {
    let wide = || [latency(&[0.4, 1.0], &[0, 100, 0]).unit("s")];
    let mut sim = Sim::of(P95);
    let row = sim.send(0, wide()).row();
    assert_eq!((row.state, row.certain, sim.outcome()), (State::Warning, false, GateOutcome::Undecided));
    assert!(row.message.ends_with("add a bucket edge at 0.5 seconds"), "{}", row.message);
    assert_eq!(Sim::with(P95, "telemetry: {trust_estimates: true}", "").send(0, wide()).state(), State::Critical);
}

#[test]
fn an_undecided_limit_that_the_estimate_meets_is_ok_but_uncertain() {
    let mut sim = Sim::of(P95);
    let row = sim.send(0, [latency(&[100.0, 1000.0], &[94, 6, 0])]).row();
    assert_eq!((row.state, row.certain, sim.outcome()), (State::Ok, false, GateOutcome::Undecided));
}

#[test]
fn a_limit_on_an_edge_is_decided_by_it() {
    for operator in ["<", "<="] {
        for (counts, state) in
            [([0, 100, 0, 0], State::Ok), ([0, 0, 100, 0], State::Critical), ([0, 0, 0, 100], State::Critical)]
        {
            let row = Sim::of(&format!("latency_p95 {operator} 500 ms"))
                .send(0, [latency(&[250.0, 500.0, 750.0], &counts)])
                .row();
            assert_eq!((row.state, row.certain), (state, true));
        }
    }
}

#[test]
fn a_computed_edge_is_the_limit_that_it_nearly_is() {
    let row = Sim::of("latency_p95 < 300 ms").send(0, [latency(&[0.2, 0.1 * 3.0], &[0, 100, 0]).unit("s")]).row();
    assert_eq!((row.high, row.certain), (Some(300.0), true));
}

#[test]
fn an_undecided_limit_in_the_top_bucket_is_a_warning() {
    let row = Sim::of(P95).send(0, [latency(&[100.0], &[0, 100])]).row();
    assert_eq!((bounds(&row), row.state, row.certain), ((Some(100.0), Some(100.0), None), State::Warning, false));
}

#[test]
fn min_max_and_sum_tighten_the_bounds() {
    let row = |sum, min, max| Sim::of(P95).send(0, [latency(&[5000.0], &[1000, 0]).totals(sum, min, max)]).row();
    assert_eq!((row(None, None, Some(80.0)).high, row(None, Some(600.0), None).state), (Some(80.0), State::Critical));
    assert_near(row(Some(3000.0), None, None).high, 3000.0 / 51.0, 1e-6);
}

#[test]
fn the_sum_proves_nothing_where_values_may_be_negative() {
    let row = Sim::of(P95).send(0, [latency(&[-10.0, 5000.0], &[500, 500, 0]).totals(Some(1.0), None, None)]).row();
    assert_eq!(row.high, Some(5000.0));
}

#[test]
fn totals_that_contradict_the_buckets_are_ignored() {
    let zeros = latency(&[400.0, 1000.0], &[0, 100, 0]).totals(Some(0.0), Some(0.0), Some(0.0));
    let row = Sim::of(P95).send(0, [zeros]).row();
    assert_eq!((row.low, row.high), (Some(400.0), Some(1000.0)));
}

#[test]
fn a_histogram_that_restarts_counts_in_full() {
    let total = |counts: &[u64]| [latency(&[100.0], counts).cumulative()];
    let mut sim = Sim::of(P95);
    sim.send(0, total(&[100, 50])).send(10, total(&[130, 50]));
    assert_eq!(sim.send(20, total(&[40, 200])).row().samples, 30 + 240, "its count rose, but its first bucket fell");
}

#[test]
fn a_scrape_that_catches_a_client_mid_update_is_no_restart() {
    let text = |fast, all| format!("latency_bucket{{le=\"100\"}} {fast}\nlatency_bucket{{le=\"+Inf\"}} {all}");
    let mut sim = Sim::of(P95);
    sim.scrape(0, "a", &text(9000, 9001)).scrape(15, "a", &text(9030, 9030));
    assert_eq!((sim.row().samples, sim.row().high), (29, Some(100.0)));
}

#[test]
fn scraped_buckets_are_compared_as_numbers_in_any_order() {
    let mut sim = Sim::of(P95);
    sim.scrape(0, "a", "latency_seconds_bucket{le=\"+Inf\"} 5\nlatency_seconds_bucket{le=\"1\"} 5\nlatency_seconds_bucket{le=\".25\"} 5");
    sim.scrape(15, "a", "latency_seconds_bucket{le=\"0.25\"} 5\nlatency_seconds_bucket{le=\"1.0\"} 45\nlatency_seconds_bucket{le=\"+Inf\"} 45");
    assert_eq!((sim.row().low, sim.row().high, sim.row().samples), (Some(250.0), Some(1000.0), 40));
}

#[test]
fn raw_values_get_an_exact_verdict_beside_the_limit() {
    for (value, state) in
        [(500_f64.next_down(), State::Ok), (500.0, State::Warning), (500_f64.next_up(), State::Critical)]
    {
        let mut sim = Sim::with(P95, "", "acceptable_range: {critical: p95 > 500ms}");
        let neighbours = [499.99; 18].into_iter().chain([value, 500.01]);
        assert_eq!((sim.send(0, raw(neighbours)).state(), sim.row().certain), (state, true));
    }
}

#[test]
fn conversion_moves_no_value_across_a_limit() {
    for (seconds, state) in [(2.007, State::Ok), (2.007_f64.next_up(), State::Critical)] {
        assert_eq!(Sim::of("lag <= 2007 ms").send(0, [gauge("lag", seconds).unit("s")]).state(), state);
    }
    assert_eq!(Sim::of("lag < 2007 ms").send(0, [gauge("lag", 2.007_f64.next_down()).unit("s")]).state(), State::Ok);
}

#[test]
fn missing_samples_are_assumed_good() {
    let judged = |counts: &[u64]| {
        let mut sim = Sim::with(P95, "measurement: {sample_size: minimum 1000 requests}", "");
        let row = sim.send(0, [latency(&[500.0, 900.0], counts)]).row();
        (row.state, row.samples, row.low)
    };
    assert_eq!(judged(&[0, 50, 0]), (State::InsufficientData, 50, Some(500.0)));
    assert_eq!(judged(&[0, 51, 0]), (State::Critical, 51, Some(500.0)));
    assert_eq!(judged(&[999, 0, 0]).0, State::InsufficientData);
    assert_eq!(judged(&[1000, 0, 0]).0, State::Ok);
}

#[test]
fn under_a_lower_limit_the_good_samples_are_high_ones() {
    for (count, state) in [(1, State::InsufficientData), (2, State::Critical)] {
        assert_eq!(Sim::of("latency_p5 > 10 ms").send(0, raw(vec![1.0; count])).state(), state);
    }
}

#[test]
fn a_histogram_that_reports_no_traffic_is_thin_and_not_silent() {
    let mut sim = Sim::of(P95);
    sim.every((0..1000).step_by(60), |_| [latency(&[100.0], &[7, 0]).cumulative()]);
    assert_eq!((sim.state(), sim.alerts()), (State::InsufficientData, vec![]));
}

#[test]
fn ready_made_percentiles_bound_the_true_one() {
    let mut sim = Sim::of(P95);
    let row = sim.send(0, [gauge("latency_p95", 200).from("a"), gauge("latency.p95", 0.7).unit("s").from("b")]).row();
    assert_eq!(
        (bounds(&row), row.state, row.certain),
        ((Some(200.0), Some(700.0), Some(700.0)), State::Warning, false)
    );
    assert_eq!(
        Sim::of(P95).send(0, [gauge("latency_p95", 700)]).state(),
        State::Critical,
        "with no minimum of samples"
    );
}

#[test]
fn a_summary_gives_its_own_quantiles_and_its_mean() {
    let text = |sum, count| {
        format!(
            "# TYPE latency summary\nlatency{{quantile=\"0.5\"}} 1\nlatency{{quantile=\"0.95\"}} 7\nlatency_sum {sum}\nlatency_count {count}"
        )
    };
    let row = |line| Sim::of(line).scrape(0, "a", &text(0, 0)).scrape(15, "a", &text(90, 30)).row();
    assert_eq!((row(P95).value, row("latency_mean < 9 ms").value), (Some(7.0), Some(3.0)));
    let between = row("latency_p90 < 9 ms");
    assert_eq!((between.state, between.low, between.high), (State::Ok, Some(1.0), Some(7.0)));
    let lacking = row("latency_max < 9 ms");
    assert_eq!(
        (lacking.state, lacking.message.as_str()),
        (State::NoData, "latency_max has no value: its source has neither buckets nor a max quantile")
    );
}

#[test]
fn a_lifetime_maximum_bounds_the_window_but_does_not_breach_it() {
    let total = |counts: &[u64], max| [latency(&[100.0], counts).totals(None, None, Some(max)).cumulative()];
    let mut sim = Sim::of("latency_max < 500 ms");
    sim.send(0, total(&[5, 1], 900.0)).send(10, total(&[9, 1], 900.0));
    assert_eq!((sim.state(), sim.row().high), (State::Ok, Some(100.0)));
    assert_eq!((sim.send(20, total(&[9, 2], 900.0)).state(), sim.row().certain), (State::Warning, false));
    assert_eq!(bounds(&sim.send(30, total(&[9, 3], 950.0)).row()), (Some(950.0), Some(950.0), Some(950.0)));
}

#[test]
fn a_mean_without_a_sum_is_bounded_by_the_buckets() {
    let row = Sim::of("latency_mean < 500 ms").send(0, [latency(&[100.0, 300.0], &[1, 1, 0])]).row();
    assert_eq!((row.low, row.high, row.state), (Some(50.0), Some(200.0), State::Ok));
}

#[test]
fn a_selected_quantile_is_a_number_however_it_is_spelled() {
    let mut sim = Sim::with("pause < 9 s", r#"telemetry: {select: 'pause_seconds{quantile="1"}'}"#, "");
    let page = "# TYPE pause_seconds summary\npause_seconds{quantile=\"0.1\"} 20\npause_seconds{quantile=\"1.0\"} 3\n";
    assert_eq!(sim.deliver(5, &scraped("a", page, at(5.0))).rows()[0].value, Some(3.0));
}
