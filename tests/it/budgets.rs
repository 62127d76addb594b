//! Error budgets and burn alerts, beside counts that the tests keep themselves.

use homeostat::engine::{AlertScope, BudgetStatus, Silence, State};
use homeostat::requirement::Key;

use crate::support::*;

const HOUR: u32 = 3600;
const DAY: u32 = 24 * HOUR;
const SUCCESS: &str = "login_success_rate >= 99.9 percent";
const LATENCY: &str = "latency_p95 < 500 ms";

fn logins(good: u32, bad: u32) -> [Pt; 2] {
    [("success", good), ("failure", bad)].map(|(outcome, count)| delta("login", count).label("outcome", outcome))
}

fn latencies(fast: u64, slow: u64) -> [Pt; 1] {
    [histogram("latency", &[500.0], &[fast, slow])]
}

fn budget(sim: &Sim) -> BudgetStatus {
    sim.row().budget.unwrap()
}

fn slowly(line: &str, telemetry: &str) -> Sim {
    let mut sim = Sim::with(line, &format!("telemetry: {{{telemetry}}}"), "");
    sim.stride = 30;
    sim
}

fn minutes(from: u32, to: u32) -> impl Iterator<Item = u32> {
    (from + 60..=to).step_by(60)
}

fn silence(sim: &mut Sim, from: u32, to: u32, is_maintenance: bool) {
    let scope = AlertScope::of(Key::parse(KEY).unwrap());
    let (starts_at, ends_at) = (at(from.into()), at(to.into()));
    sim.engine.silences().add(Silence { scope, starts_at, ends_at, maintenance: is_maintenance, ..Silence::default() });
}

#[test]
fn thirty_days_match_an_exact_count_through_idle_nights_restarts_and_maintenance() {
    let mut sim = Sim::load(&file(&[metric(SUCCESS, ""), metric(LATENCY, "")], ""), Default::default());
    sim.stride = 30;
    let maintenance = 20 * DAY + 9 * HOUR..20 * DAY + 11 * HOUR;
    silence(&mut sim, maintenance.start, maintenance.end, true);
    silence(&mut sim, 22 * DAY, 23 * DAY, false);
    // The service's own counters, and the events that a budget should have had.
    let (mut totals, mut counted, mut random) = ([0_u32; 4], [0_u32; 4], 7_u32);
    for second in (0..=30 * DAY).step_by(240) {
        random = random.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        let is_night = second % DAY < 6 * HOUR;
        let is_outage = second / HOUR == 250 || maintenance.contains(&second);
        let failures = (random >> 20) % 2 + 300 * u32::from(is_outage);
        let events = [(random >> 8) % 4000, failures, (random >> 12) % 900, (random >> 24) % 20]
            .map(|count| count * u32::from(!is_night));
        for ((total, counted), count) in totals.iter_mut().zip(&mut counted).zip(events) {
            *total += count;
            *counted += count * u32::from(!maintenance.contains(&second));
        }
        if second % (3 * DAY) == 12 * HOUR {
            sim.restart_at(second);
        }
        let [good, bad, fast, slow] = totals;
        sim.send(second, logins(good, bad).into_iter().chain(latencies(fast.into(), slow.into())).map(Pt::cumulative));
    }
    for (row, (good, bad, allowed)) in
        sim.rows().into_iter().zip([(counted[0], counted[1], 0.001), (counted[2], counted[3], 0.05)])
    {
        let (budget, total, bad) = (row.budget.unwrap(), f64::from(good + bad), f64::from(bad));
        assert_eq!((budget.period.as_str(), budget.total_events, budget.bad_events), ("30d", total, bad));
        assert_near(budget.remaining, 1.0 - bad / total / allowed, 1e-9);
        assert_near(Some(budget.coverage), 1.0 - f64::from(2 * HOUR) / f64::from(30 * DAY), 1e-9);
    }
}

#[test]
fn a_budget_is_whole_when_untouched_and_negative_when_overspent() {
    let mut sim = Sim::of(LATENCY);
    assert_eq!((budget(&sim).remaining, budget(&sim).burn_rate, budget(&sim).coverage), (Some(1.0), None, 0.0));
    let left = [(1, 100, 0), (2, 95, 5), (3, 0, 50)]
        .map(|(second, fast, slow)| budget(sim.send(second, latencies(fast, slow))).remaining);
    assert_eq!((left, budget(&sim).burn_rate), ([Some(1.0), Some(0.5), Some(-3.4)], Some(4.4)));
    assert_eq!(Sim::of("load < 9 x").send(0, [gauge("load", 1)]).row().budget, None);
    assert_eq!(budget(Sim::of(LATENCY).send(0, [gauge("latency_p95", 900)])).remaining, None, "it has no events");
}

#[test]
fn a_limit_inside_a_bucket_gives_the_budget_bounds() {
    let left = budget(Sim::of(LATENCY).send(0, [histogram("latency", &[250.0, 750.0], &[950, 40, 10])]));
    assert_eq!([left.remaining_low, left.remaining, left.remaining_high], [0.0, 0.4, 0.8].map(Some));
}

#[test]
fn bad_events_leave_with_the_period_and_silence_is_not_coverage() {
    let mut sim = slowly(SUCCESS, "budget: {period: 1d, alerts: false}");
    sim.send(60, logins(0, 10)).every(minutes(60, 6 * HOUR), |_| logins(100, 0));
    assert_eq!(budget(sim.run_to(DAY)).bad_events, 10.0);
    assert_near(Some(budget(&sim).coverage), 0.25, 0.001);
    assert_eq!(budget(sim.run_to(DAY + 750)).remaining, Some(1.0));
}

#[test]
fn a_budget_outlives_a_new_window_or_share_but_not_a_new_limit() {
    let mut sim = Sim::of(LATENCY);
    sim.send(1, latencies(995, 5)).reload(&[metric("latency_p95 < 500 ms", "telemetry: {window: 1m}")], "");
    assert_eq!(budget(sim.run_to(2)).remaining, Some(0.9));
    assert_eq!(budget(sim.reload(&[metric("latency_p95 < 400 ms", "")], "").run_to(3)).total_events, 0.0);
    let mut sim = Sim::of(SUCCESS);
    sim.send(1, logins(995, 5)).reload(&[metric("login_success_rate >= 99 percent", "")], "");
    assert_eq!(budget(sim.run_to(2)).remaining, Some(0.5));
}

#[test]
fn a_group_that_rests_overnight_keeps_its_budget() {
    let mut sim = slowly(LATENCY, "by: [route]");
    let on = |route, fast, slow| latencies(fast, slow).map(|point| point.label("route", route));
    sim.send(60, on("/a", 96, 4)).run_to(12 * HOUR).restart_at(13 * HOUR);
    assert_eq!(sim.engine.series(), 0);
    assert_eq!(budget(sim.send(14 * HOUR, on("/a", 100, 0))).remaining, Some(0.6));
}

/// The minutes after the start of a failure at which the alert changes.
fn burning(telemetry: &str, bad_of_10_000: u32, lasts: u32, watched: u32) -> Vec<(i64, &'static str)> {
    let (mut sim, start) = (slowly(SUCCESS, telemetry), 3 * DAY + 6 * HOUR);
    let bad = |second| bad_of_10_000 * u32::from(second > start && second <= start + lasts);
    sim.every((240..=start + watched).step_by(240), |second| logins(10_000 - bad(second), bad(second)));
    sim.alerts().into_iter().map(|(second, alert)| ((second - i64::from(start)) / 60, alert)).collect()
}

#[test]
fn a_fast_burn_is_critical_and_a_slow_one_a_warning() {
    // Reports come every four minutes. At a rate of 100, the hour passes 14.4 with the third.
    assert_eq!(burning("budget: {}", 1000, HOUR, HOUR), [(12, "critical")]);
    // At 4, a day's window passes 3 and that of three days passes 1 after 18 hours.
    let slow = burning("budget: {}", 40, DAY, DAY);
    assert!(matches!(slow[..], [(1080..=1120, "warning")]), "{slow:?}");
}

#[test]
fn the_factors_follow_from_the_period() {
    // Over 7 days, 2% in an hour is a rate of 3.36, which a rate of 20 passes with the third report.
    assert_eq!(burning("budget: {period: 7d}", 200, HOUR, HOUR), [(12, "critical")]);
}

#[test]
fn a_spike_that_the_budget_can_afford_shows_but_does_not_alert() {
    let spike = |telemetry| {
        let mut sim = slowly(SUCCESS, telemetry);
        sim.every(minutes(0, 2 * HOUR), |_| logins(1000, 0)).send(2 * HOUR + 30, logins(950, 50));
        (sim.state(), sim.alerts().len())
    };
    assert_eq!(
        [spike("budget: {period: 30d}"), spike("budget: {alerts: false}")],
        [(State::Warning, 0), (State::Critical, 1)]
    );
}

fn levels(sim: &Sim) -> Vec<&'static str> {
    sim.alerts().into_iter().map(|(_, alert)| alert).collect()
}

#[test]
fn a_burn_needs_proof_and_traffic_to_page() {
    let wide = |more| {
        let points = |_| [histogram("latency", &[450.0, 5000.0], &[0, 100, 0])];
        levels(slowly(LATENCY, &format!("budget: {{}}, {more}")).every(minutes(0, HOUR), points))
    };
    assert_eq!([wide(""), wide("trust_estimates: true")], [["warning"], ["critical"]]);
    let thin = |bad| {
        levels(slowly(SUCCESS, "budget: {}").every(minutes(0, HOUR), |_| logins(1, 0)).send(HOUR + 30, logins(0, bad)))
    };
    assert_eq!([thin(1), thin(15)], [vec![], vec!["critical"]], "of 1,000, 15 are a rate of 15");
}

#[test]
fn a_young_budget_takes_the_time_before_it_for_good() {
    assert_eq!(
        slowly(SUCCESS, "budget: {}").send(30, logins(992, 8)).every(minutes(30, HOUR), |_| logins(2000, 0)).alerts(),
        []
    );
    assert_eq!(
        slowly(SUCCESS, "budget: {}").every(minutes(0, HOUR), |_| logins(900, 100)).alerts(),
        [(600, "critical")]
    );
}

#[test]
fn a_burn_alert_says_why_and_ends_once_the_short_windows_are_clean() {
    let mut sim = slowly(SUCCESS, "budget: {period: 1d}");
    sim.every(minutes(0, 2 * HOUR), |_| logins(900, 100));
    assert!(
        sim.row().message.contains("burned 100.0 times as fast as it may over the last 1h"),
        "{}",
        sim.row().message
    );
    assert_eq!(
        levels(sim.every(minutes(2 * HOUR, 5 * HOUR), |_| logins(1000, 0))),
        ["critical", "warning", "resolved"]
    );
}

#[test]
fn a_burn_pages_beside_a_looser_critical_condition_with_a_hold() {
    let mut sim =
        Sim::with(SUCCESS, "telemetry: {budget: {}}", "acceptable_range: {critical: success rate < 90% for 2 minutes}");
    assert_eq!(levels(sim.every(minutes(0, HOUR / 2), |_| logins(950, 50))), ["warning", "critical"]);
}

#[test]
fn two_metrics_are_booked_only_over_time_that_both_have_reported() {
    // Each minute has 1,000 requests, of which 2 fail. One of the two exporters is away for a while.
    for (away, from, to) in
        [("ok", 0, 4), ("ok", 0, 10), ("ok", 20, 23), ("ok", 20, 40), ("all", 20, 23), ("all", 20, 40)]
    {
        let mut sim = slowly("share >= 99 percent", "select: all_total, good: ok_total");
        for minute in 0..60 {
            for (name, each, second) in [("all", 1000, 0), ("ok", 998, 30)]
                .into_iter()
                .filter(|(name, ..)| *name != away || !(from..to).contains(&minute))
            {
                sim.send(minute * 60 + second, [counter(name, each * minute).from(name)]);
            }
        }
        let budget = budget(&sim);
        assert!(budget.total_events >= 30_000.0 && budget.remaining == Some(0.8), "{away} {from} {to}: {budget:?}");
    }
    let mut misspelled = slowly("share >= 99 percent", "select: all_total, good: okk_total");
    assert_eq!(budget(misspelled.every(minutes(0, 600), |second| [counter("all", second)])).total_events, 0.0);
}

#[test]
fn a_file_that_is_away_for_a_moment_keeps_its_budget() {
    let mut sim = Sim::of(LATENCY);
    sim.send(1, latencies(995, 5)).reload(&[metric("load < 9 x", "")], "").restart_at(5);
    assert_eq!(budget(sim.reload(&[metric(LATENCY, "")], "").run_to(6)).remaining, Some(0.9));
}

#[test]
fn a_budget_block_that_means_nothing_is_an_error() {
    for (line, block, cause) in [
        ("load < 9 x", "{}", "has no budget"),
        ("login_success_rate >= 100 percent", "{}", "has no budget"),
        (SUCCESS, "{period: 5m}", "too short"),
        (SUCCESS, "{perod: 30d}", "period"),
        (SUCCESS, "30d", "period"),
        (SUCCESS, "false", "alerts"),
    ] {
        let compiled = compile(&file(&[metric(line, &format!("telemetry: {{budget: {block}}}"))], ""));
        let errors: Vec<_> = compiled.errors().map(|error| format!("{error:?}")).collect();
        assert!(errors.iter().any(|error| error.contains(cause)), "{block}: {errors:?}");
    }
}

#[test]
fn a_budget_and_its_window_outlive_another_spelling_of_the_file() {
    let spelled = |select: &str, bad: &str, by: &str| {
        [metric(SUCCESS, &format!("telemetry: {{select: '{select}', bad: '{bad}', by: [{by}]}}"))]
    };
    let first = spelled(r#"login{zone!="a",pod!~"x.*"}"#, r#"{outcome="failure"}"#, "zone, pod");
    let mut sim = Sim::load(&file(&first, ""), Default::default());
    sim.send(10, logins(990, 10));
    for same in [
        spelled(r#"login{zone!="a", pod!~"x.*"}"#, r#"{ outcome = "failure" }"#, "zone, pod"),
        spelled(r#"login {pod!~"x.*",zone!="a",}"#, r#"{outcome="failure"}"#, "pod, zone"),
        spelled(r#"{__name__="login", pod!~`x.*`, "zone"!="a"}"#, r#"{outcome="failure"}"#, "pod, zone"),
    ] {
        let second = sim.now().since(at(0.0)).as_secs() as u32 + 1;
        sim.reload(&same, "").restart_at(second).run_to(second + 1);
        assert_eq!((budget(&sim).total_events, sim.value()), (1000.0, Some(99.0)), "{same:?}");
    }
    sim.reload(&spelled(r#"login{zone!="b", pod!~"x.*"}"#, r#"{outcome="failure"}"#, "pod, zone"), "").run_to(30);
    assert_eq!(budget(&sim).total_events, 0.0, "other events are selected");
}

#[test]
fn the_spellings_of_a_query_have_one_canonical_form() {
    let canonical = |text: &str| homeostat::objective::Query::parse(text).unwrap().0.canonical();
    let first = canonical(r#"sum by (a) (rate(x{b="2",a="1"}[$window]))/2"#);
    assert_eq!(canonical("sum( rate( x{a='1', b='2'}[$window] ) )\n by (a) / 2"), first);
    assert_eq!(canonical(&first), first);
    assert_ne!(canonical(r#"sum by (a) (rate(x{b="2",a="1"}[1m]))/2"#), first);
}
