//! Seeded properties, checked against answers worked out by sorting.

use homeostat::engine::State;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::support::*;

pub fn seeded() -> Config {
    Config { cases: 200, rng_seed: RngSeed::Fixed(2026), failure_persistence: None, ..Config::default() }
}

/// Names and thousandths.
pub fn percentile() -> impl Strategy<Value = (&'static str, usize)> {
    prop::sample::select(vec![
        ("p1", 10),
        ("median", 500),
        ("p90", 900),
        ("p95", 950),
        ("p99", 990),
        ("p999", 999),
        ("max", 1000),
        ("min", 0),
    ])
}

pub fn nearest_rank(mut values: Vec<f64>, thousandths: usize) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() * thousandths).div_ceil(1000).max(1) - 1]
}

/// Many magnitudes, both signs, ties, and a crowd around the limit of 500.
fn any_value() -> impl Strategy<Value = f64> {
    prop_oneof![
        (-30.0..40.0_f64).prop_map(f64::exp),
        -1000.0..1000.0,
        499.8..500.2,
        (498..503).prop_map(f64::from),
        Just(0.0)
    ]
}

fn judging(name: &str) -> Sim {
    Sim::with(&format!("v_{name} < 500 ms"), "measurement: {sample_size: 1}", "")
}

/// Values, their series' edges, and which of sum, min and max it sends.
fn series(lowest: f64) -> impl Strategy<Value = (Vec<f64>, Vec<f64>, [bool; 3])> {
    let edges = prop::collection::btree_set(0..40_u8, 0..8)
        .prop_map(move |steps| steps.into_iter().map(|step| lowest + f64::from(step) * 50.0).collect());
    (
        vec(prop_oneof![lowest..2500.0, (0..40).prop_map(|step| f64::from(step) * 50.0)], 1..40),
        edges,
        any::<[bool; 3]>(),
    )
}

fn bucketed(values: &[f64], edges: &[f64], [sum, min, max]: [bool; 3]) -> Pt {
    let mut counts = vec![0; edges.len() + 1];
    values.iter().for_each(|value| counts[edges.iter().filter(|edge| *edge < value).count()] += 1);
    let all = || values.iter().copied();
    // A first bucket is taken to start at zero unless something shows otherwise.
    let min = all().reduce(f64::min).filter(|least| min || *least < 0.0);
    histogram("v", edges, &counts).totals(sum.then(|| all().sum()), min, all().reduce(f64::max).filter(|_| max))
}

proptest! {
    #![proptest_config(Config { cases: 24, ..seeded() })]

    /// So many values in one slice are packed, and a crowded cell overflows.
    #[test]
    fn packed_percentiles_match_a_sort_also_after_a_restart_under_another_limit(
        spread in vec(any_value(), 500..1500),
        crowd in any_value(),
        crowded in 0..2500_usize,
        (name, thousandths) in percentile(),
    ) {
        let values: Vec<_> = spread.into_iter().chain(std::iter::repeat_n(crowd, crowded)).collect();
        let points = values.iter().zip(0..).map(|(&value, index)| gauge("v", value).time(f64::from(index) * 1e-6 - 0.5));
        let mut sim = judging(name);
        let row = sim.send(0, points).row();
        let exact = nearest_rank(values, thousandths);
        let (value, slack) = (row.value.unwrap(), exact.abs() * 1e-12);
        prop_assert!((value - exact).abs() <= exact.abs() / 1000.0, "{value} for {exact}");
        prop_assert_eq!((row.state, row.certain), (if exact < 500.0 { State::Ok } else { State::Critical }, true));
        sim.reload(&[metric(&format!("v_{name} < 77 ms"), "measurement: {sample_size: 1}")], "");
        let again = sim.restart_at(1).run_to(2).row();
        prop_assert!(again.low.unwrap() <= exact + slack && exact - slack <= again.high.unwrap());
        prop_assert_eq!(again.samples, row.samples);
        prop_assert!(!again.certain || (again.state == State::Ok) == (exact < 77.0));
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn raw_percentiles_match_a_sort(values in vec(any_value(), 1..200), (name, thousandths) in percentile()) {
        let points = values.iter().zip(0..).map(|(&value, index)| gauge("v", value).time(-index).from(&(index % 3).to_string()));
        let row = judging(name).send(0, points).row();
        let exact = nearest_rank(values, thousandths);
        let (value, slack) = (row.value.unwrap(), exact.abs() * 1e-12);
        prop_assert!((value - exact).abs() <= exact.abs() / 1000.0, "{value} for {exact}");
        prop_assert!(row.low.unwrap() <= exact + slack && exact - slack <= row.high.unwrap());
        prop_assert_eq!((row.state, row.certain), (if exact < 500.0 { State::Ok } else { State::Critical }, true));
    }

    #[test]
    fn the_true_percentile_lies_within_the_bounds_for_any_mix_of_layouts(
        all in prop_oneof![vec(series(0.0), 1..5), vec(series(-400.0), 1..5)],
        raw in vec(0.0..2500.0, 0..3),
        (name, thousandths) in percentile(),
    ) {
        let points = all.iter().zip(0..).map(|((values, edges, totals), index)| bucketed(values, edges, *totals).from(&index.to_string()).time(index * -40));
        let row = judging(name).send(0, points.chain(raw.iter().zip(0..).map(|(&value, index)| gauge("v", value).time(-index)))).row();
        let exact = nearest_rank(all.into_iter().flat_map(|series| series.0).chain(raw).collect(), thousandths);
        let (low, high) = (row.low.unwrap_or(f64::MIN), row.high.unwrap_or(f64::MAX));
        prop_assert!(low - 1e-9 <= exact && exact <= high + 1e-9, "{exact} is outside {row:?}");
        prop_assert!((low..=high).contains(&row.value.unwrap()), "{row:?}");
        prop_assert!(row.state != State::Critical || exact >= 500.0, "a false page: {row:?}");
        prop_assert!(row.state != State::Ok || !row.certain || exact <= 500.0, "a false pass: {row:?}");
    }

    #[test]
    fn cumulative_and_delta_histograms_agree(rounds in vec(vec(0..50_u64, 4), 1..12), restart in 0..12_usize) {
        let (mut cumulative, mut deltas, mut totals) = (judging("p95"), judging("p95"), [0; 4]);
        let point = |counts: &[u64]| histogram("v", &[100.0, 500.0, 900.0], counts);
        for (round, counts) in rounds.iter().enumerate() {
            let (second, start) = (round as u32 * 60 + 60, if round >= restart { restart as u32 * 60 + 1 } else { 0 });
            totals = std::array::from_fn(|bucket| counts[bucket] + if round == restart { 0 } else { totals[bucket] });
            cumulative.send(second, [point(&totals).cumulative().start(start)]);
            prop_assert_eq!(cumulative.row(), deltas.send(second, [point(counts)]).row());
        }
    }

    #[test]
    fn duplicates_and_reordered_deltas_change_no_value(
        (events, disorder) in vec((0..3_u8, 0..30_u64, 0..4_u64), 1..25).prop_flat_map(|events| {
            let indexes = 0..events.len();
            let repeated = vec(indexes.clone(), 0..25).prop_map(move |repeats| indexes.clone().chain(repeats).collect::<Vec<_>>());
            (Just(events), repeated.prop_shuffle())
        }),
    ) {
        let metrics = ["v_p95 < 500 ms", "v_success_rate >= 90 percent", "v_attempts < 1 per second", "w_median < 9 x"].map(|line| metric(line, ""));
        let verdicts = |order: &[usize]| {
            let mut sim = Sim::load(&file(&metrics, ""), Default::default());
            sim.jump_to(290);
            for &index in order {
                let ((sender, good, bad), time) = (events[index], index as u32 * 10 + 10);
                let attempts = |outcome, count: u64| delta("v.attempts", count as f64).label("outcome", outcome);
                let points = [histogram("v", &[500.0], &[good, bad]), attempts("ok", good), attempts("error", bad), gauge("w", good as f64)];
                sim.send(290, points.map(|point| point.time(time).start(time - u32::from(sender) * 5).from(&sender.to_string())));
            }
            sim.run_to(299).rows().into_iter().map(|row| (row.value, row.low, row.high, row.samples)).collect::<Vec<_>>()
        };
        prop_assert_eq!(verdicts(&disorder), verdicts(&(0..events.len()).collect::<Vec<_>>()));
    }

    #[test]
    fn no_prose_makes_the_compiler_panic(words in vec("[ -~µ≥é]{0,8}|p9[0-9_.]{0,9}|[0-9,.e-]{1,22}| per | for |[<>=]|ms|_|\\{|\\}", 0..7)) {
        let prose = serde_json::to_string(&words.concat()).unwrap();
        let block = format!("measurement: {{sample_size: {prose}}}, telemetry: {{select: {prose}, aggregate: {prose}, window: {prose}, unit: {prose}}}");
        let named = format!("{{name: {prose}, threshold: {{operator: '<', value: 1, unit: {prose}}}}}");
        let compiled = compile(&file(&[metric("v_p95 < 1 ms", &block), named], &format!("acceptable_range: {{warning: {prose}}}")));
        prop_assert_eq!(compiled.models.is_empty(), compiled.errors().next().is_some());
    }
}
