//! Budgets that follow the calendar, beside counts that the tests keep themselves.

use homeostat::engine::BudgetStatus;
use homeostat::objective::{Calendar, CalendarUnit, Zone};
use homeostat::telemetry::Time;
use serde_json::{Value, json};

use crate::support::*;

const HOUR: u32 = 3600;
const SUCCESS: &str = "login_success_rate >= 99.9 percent";
const KOLKATA: &str = "period: calendar_month, timezone: Asia/Kolkata";
/// When April begins there.
const APRIL: &str = "2026-03-31T18:30:00Z";

fn time(text: &str) -> Time {
    text.parse().unwrap()
}

/// On the virtual clock.
fn second(text: &str) -> u32 {
    time(text).since(at(0.0)).as_secs() as u32
}

fn logins(good: u32, bad: u32) -> [Pt; 2] {
    [("success", good), ("failure", bad)].map(|(outcome, count)| delta("login", count).label("outcome", outcome))
}

fn with_budget(keys: &str) -> [String; 1] {
    [metric(SUCCESS, &format!("telemetry: {{budget: {{{keys}}}}}"))]
}

fn started_at(second: u32, keys: &str) -> Sim {
    let mut sim = Sim::load(&file(&with_budget(keys), ""), Default::default());
    sim.stride = 30;
    sim.jump_to(second);
    sim
}

fn budget(sim: &Sim) -> BudgetStatus {
    sim.row().budget.unwrap()
}

fn events(sim: &Sim) -> [f64; 2] {
    [budget(sim).total_events, budget(sim).bad_events]
}

/// The ends are those that Python's zoneinfo gives.
#[test]
fn periods_begin_at_local_midnight() {
    use CalendarUnit::{Month, Quarter, Week};
    for (zone, unit, start, end) in [
        ("Europe/Berlin", Month, "2026-02-28T23:00Z", "2026-03-31T22:00Z"),
        ("America/New_York", Month, "2026-11-01T04:00Z", "2026-12-01T05:00Z"),
        ("Asia/Kolkata", Month, "2028-01-31T18:30Z", "2028-02-29T18:30Z"),
        ("Asia/Kathmandu", Week, "2026-12-27T18:15Z", "2027-01-03T18:15Z"),
        ("Australia/Lord_Howe", Quarter, "2026-09-30T13:30Z", "2026-12-31T13:00Z"),
        ("Pacific/Kiritimati", Quarter, "2026-12-31T10:00Z", "2027-03-31T10:00Z"),
        // The clocks skipped this midnight, showed the next twice, and went back over the third.
        ("America/Asuncion", Month, "2023-10-01T04:00Z", "2023-11-01T03:00Z"),
        ("America/Havana", Month, "2026-11-01T04:00Z", "2026-12-01T05:00Z"),
        ("America/St_Johns", Month, "2009-11-01T02:30Z", "2009-12-01T03:30Z"),
    ] {
        let calendar = Calendar { unit, zone: Zone::named(zone).unwrap() };
        let period = time(start)..time(end);
        for inside in [period.start, period.start.shifted(1_800_000_000_000), period.end.shifted(-1)] {
            assert_eq!(calendar.period_at(inside), period, "{zone} at {inside}");
        }
        assert_eq!(calendar.period_at(period.start.shifted(-1)).end, period.start, "{zone}");
        assert_eq!(calendar.period_at(period.end).start, period.end, "{zone}");
        for extreme in [Time::MIN, Time::MAX] {
            assert!(calendar.period_at(extreme).start <= extreme);
        }
    }
}

#[test]
fn each_period_matches_an_exact_count_through_summer_time_and_restarts() {
    let periods = [
        ("period: calendar_month", vec!["2026-03-01T00:00Z", "2026-04-01T00:00Z", "2026-05-01T00:00Z"]),
        (KOLKATA, vec!["2026-02-28T18:30Z", APRIL, "2026-04-30T18:30Z"]),
        (
            "period: calendar_week, timezone: europe/berlin",
            vec!["2026-03-22T23:00Z", "2026-03-29T22:00Z", "2026-04-05T22:00Z"],
        ),
        (
            "period: calendar_quarter, timezone: Pacific/Chatham",
            vec!["2025-12-31T10:15Z", "2026-03-31T10:15Z", "2026-06-30T11:15Z"],
        ),
    ];
    let start = second("2026-03-28T00:00Z");
    for (keys, turns) in periods {
        let mut sim = started_at(start, keys);
        let mut random = fastrand::Rng::with_seed(7);
        let mut sent = Vec::new();
        for second in (start..start + 120 * HOUR).step_by(300) {
            if random.u32(..100) == 0 {
                sim.restart_at(second);
            }
            let [good, bad] = [random.u32(..9000), random.u32(..3)];
            sim.send(second, logins(good, bad));
            sent.push((sim.now(), good + bad, bad));

            let next = turns.iter().position(|turn| time(turn) > sim.now()).unwrap();
            let [begun, ends] = [turns[next - 1], turns[next]].map(time);
            let own = sent.iter().filter(|(at, ..)| *at > begun);
            let counted = own.fold([0, 0], |[all, bad], it| [all + it.1, bad + it.2]).map(f64::from);
            let status = budget(&sim);
            assert_eq!((status.period_start, status.period_end), (Some(begun), Some(ends)));
            assert_eq!([status.total_events, status.bad_events], counted, "{keys} at {}", sim.now());
            assert_near(status.remaining, 1.0 - counted[1] / counted[0].max(1.0) / 0.001, 1e-9);
        }
    }
}

#[test]
fn a_long_month_keeps_its_first_events_to_the_end_also_for_a_group_at_rest() {
    let keys = [metric(SUCCESS, "telemetry: {by: [route], budget: {period: calendar_month}}")];
    let mut sim = Sim::load(&file(&keys, ""), Default::default());
    sim.stride = HOUR;
    let on_pay = |good, bad| logins(good, bad).map(|point| point.label("route", "/pay"));
    let may = second("2026-05-01T00:00:01Z");
    sim.jump_to(may).send(may, on_pay(999, 1)).run_to(may + 2 * HOUR);
    let last = second("2026-05-31T23:50Z");
    sim.stride = 30;
    sim.run_to(may + 12 * HOUR).restart_at(last - 600).send(last, on_pay(1000, 0));
    assert_eq!(events(&sim), [2000.0, 1.0]);
    assert_eq!(events(sim.send(last + 660, on_pay(5, 0))), [5.0, 0.0]);
}

#[test]
fn late_events_go_to_the_period_in_which_they_happened() {
    let turn = second(APRIL);
    let mut sim = started_at(turn - HOUR, KOLKATA).saved();
    let from = |sender: &str, when: u32, good, bad| logins(good, bad).map(|point| point.from(sender).time(when));
    for now in (turn - 600..=turn + 240).step_by(60) {
        sim.send(now, from("a", now, 100, 0));
        if now <= turn - 240 {
            sim.send(now, from("b", now, 10, 0));
        }
    }
    for when in (turn - 180..=turn + 240).step_by(60) {
        sim.send(turn + 250, from("b", when, 10, if when <= turn { 7 } else { 1 }));
    }
    assert_eq!(events(sim.run_to(turn + 280)), [444.0, 4.0]);
    assert_eq!(events(sim.crash_until(turn + 290).run_to(turn + 295)), [444.0, 4.0]);
    // None was lost.
    assert_eq!(events(sim.reload(&with_budget("period: 30d"), "").run_to(turn + 296))[1], 32.0);
}

#[test]
fn a_period_ends_without_data_and_while_the_monitor_is_down() {
    let turn = second(APRIL);
    for is_down in [false, true] {
        let mut sim = started_at(turn - HOUR, KOLKATA);
        assert_eq!(budget(sim.send(turn - 60, logins(0, 50)).run_to(turn - 1)).remaining, Some(-999.0));
        if is_down {
            sim.restart_at(turn + HOUR);
        }
        let status = budget(sim.run_to(turn + HOUR + 1));
        assert_eq!((status.remaining, status.coverage, status.period_start), (Some(1.0), 0.0, Some(time(APRIL))));
    }
}

#[test]
fn coverage_is_of_the_time_that_has_passed() {
    let turn = second(APRIL);
    let mut sim = started_at(turn - HOUR, KOLKATA);
    sim.every((turn - HOUR..=turn + HOUR).step_by(60), |_| logins(100, 0));
    assert_eq!(budget(&sim).coverage, 1.0);
    assert_eq!(budget(sim.run_to(turn + 4 * HOUR)).coverage, 0.25);
}

#[test]
fn a_reload_keeps_the_events_of_the_period() {
    let turn = second("2026-04-01T00:00Z");
    let mut sim = started_at(turn - HOUR, "period: 30d");
    sim.send(turn - 60, logins(90, 10)).send(turn + 60, logins(999, 1));
    for (keys, expected) in [
        ("period: calendar_month", [1000.0, 1.0]),
        ("period: calendar_week", [1100.0, 11.0]),
        ("period: calendar_quarter, alerts: false", [1000.0, 1.0]),
        ("period: 30d", [1100.0, 11.0]),
    ] {
        assert_eq!(events(sim.reload(&with_budget(keys), "")), expected, "{keys}");
    }
    assert_eq!(json!(budget(&sim)).get("period_start"), None);
}

#[test]
fn burn_alerts_take_no_notice_of_the_turn() {
    let turn = second(APRIL);
    let alerts = |keys: &str, outage: std::ops::Range<u32>, bad: u32| {
        let mut sim = started_at(turn - 8 * HOUR, keys);
        let failing = |second| bad * u32::from(outage.contains(&second));
        sim.every((turn - 8 * HOUR..turn + 3 * HOUR).step_by(60), |now| logins(10_000 - failing(now), failing(now)));
        sim.alerts()
    };
    for (outage, bad, pages) in [
        (turn - HOUR..turn + HOUR, 300, true),
        // Neither side of the turn would be enough.
        (turn - 1200..turn + 1200, 300, true),
        // A blip overspends a budget that is a minute old.
        (turn + 60..turn + 120, 300, false),
    ] {
        let found = alerts(KOLKATA, outage.clone(), bad);
        assert_eq!(found, alerts("period: 30d", outage, bad));
        assert_eq!(found.iter().filter(|(_, change)| *change == "critical").count(), usize::from(pages), "{found:?}");
    }
}

#[test]
fn a_month_of_thirty_days_is_monitored_with_a_warning() {
    for (period, days, meant) in [("1 month", "30d", "calendar_month"), ("3 Months", "90d", "calendar_quarter")] {
        let compiled = compile(&file(&with_budget(&format!("period: {period}")), ""));
        let [warning] = &compiled.findings[..] else { panic!("{:?}", compiled.findings) };
        assert!(!warning.is_error() && warning.remedy.contains(days) && warning.remedy.contains(meant), "{warning}");
        assert_eq!(budget(&started_at(0, &format!("period: {period}"))).period, days);
    }
    let monitor = Workspace::holding(&file(&with_budget("period: a month"), "")).start("");
    assert!(monitor.log().contains("calendar_month"), "{}", monitor.log());
}

#[test]
fn a_wrong_period_or_zone_names_its_remedy() {
    for (keys, words) in [
        ("period: monthly", "`calendar_month`"),
        ("period: calendar_year, timezone: UTC", "`calendar_quarter`"),
        ("period: 30d, timezone: UTC", "a rolling period has no time zone"),
        ("timezone: UTC", "a rolling period has no time zone"),
        ("period: calendar_week, timezone: Europe/Berlim", "`Europe/Berlin`?"),
        ("period: calendar_week, timezone: New York", "`America/New_York`?"),
        ("period: calendar_week, timezone: localtime", "not a time zone"),
        ("period: calendar_week, timezone: Etc/Unknown", "not a time zone"),
        ("period: calendar_week, timezone: '+05:30'", "not a time zone"),
        ("period: calendar_week, time_zone: UTC", "`timezone`?"),
    ] {
        let errors: Vec<_> = compile(&file(&with_budget(keys), "")).errors().map(ToString::to_string).collect();
        assert!(errors.len() == 1 && errors[0].contains(words), "{keys}: {errors:?}");
    }
}

#[test]
fn status_gives_the_period_on_a_host_without_time_zones() {
    let workspace = Workspace::holding(&file(&with_budget(KOLKATA), ""));
    workspace.write("no-zones/readme", "");
    let monitor = workspace.start_after("export TZDIR=$PWD/no-zones", "");
    let budget = monitor.status()["requirements"][0]["metrics"][0]["budget"].take();
    assert_eq!([&budget["period"], &budget["timezone"]], ["calendar_month", "Asia/Kolkata"]);
    let text = monitor.workspace.ok(&format!("status --url {}", monitor.url));
    for end in ["period_start", "period_end"].map(|key| budget[key].as_str().unwrap()) {
        assert!(end.ends_with("T18:30:00Z") && text.contains(end), "{end}: {text}");
    }
}

/// The budget that the SLO gets, and what is said of its window.
fn imported(slo: &Value) -> (Value, String) {
    let workspace = Workspace::new();
    let report = workspace.write("slo.yml", slo.to_string()).json("import openslo slo.yml --requirements nfr");
    workspace.ok("check nfr");
    let written = workspace.yaml(&format!("nfr/non-functional/{}", workspace.list("nfr/non-functional")[0]));
    let metric = &written["non_functional"]["homeostasis"]["target_state"]["metrics"][0];
    (metric["telemetry"]["budget"].clone(), report["imported"][0]["not_carried_over"].to_string())
}

#[test]
fn openslo_carries_the_calendar_both_ways_or_says_what_differs() {
    let mut slo = Value::Null;
    for (period, duration) in [("calendar_week", "1w"), ("calendar_month", "1M"), ("calendar_quarter", "1Q")] {
        let text = file(&with_budget(&format!("period: {period}, timezone: Asia/Kolkata")), "");
        slo = serde_saphyr::from_str(&Workspace::holding(&text).ok("export openslo")).unwrap();
        let calendar = json!({"startTime": "2024-01-01 00:00:00", "timeZone": "Asia/Kolkata"});
        assert_eq!(
            slo["spec"]["timeWindow"],
            json!([{"duration": duration, "isRolling": false, "calendar": calendar}])
        );
        let (budget, said) = imported(&slo);
        assert_eq!(budget, json!({"period": period, "timezone": "Asia/Kolkata"}));
        assert!(!said.contains("calendar") && !said.contains("startTime"), "{said}");
    }
    let in_utc = json!({"period": "calendar_month", "timezone": "UTC"});
    for (duration, start, zone, expected, words) in [
        ("1M", "2022-01-15 00:00:00", "UTC", &in_utc, "midnight on the 1st"),
        ("1M", "2022-01-01 12:00:00", "UTC", &in_utc, "midnight on the 1st"),
        ("1M", "2022-01-01 00:00:00", "Mars/Olympus", &in_utc, "not a time zone"),
        ("2w", "2022-01-03 00:00:00", "UTC", &json!({"period": "14d"}), "becomes a rolling one"),
    ] {
        slo["spec"]["timeWindow"] = json!([{"duration": duration, "calendar": {"startTime": start, "timeZone": zone}}]);
        let (budget, said) = imported(&slo);
        assert!(budget == *expected && said.contains(words), "{budget}: {said}");
    }
}

#[test]
fn exported_rules_have_the_burn_alerts_and_say_that_they_keep_no_calendar() {
    let [calendar, rolling] = [KOLKATA, "period: 30d"]
        .map(|keys| Workspace::holding(&file(&with_budget(keys), "")).run("export prometheus-rules"));
    assert_eq!(calendar.stdout, rolling.stdout);
    assert!(calendar.stderr.contains("no rule keeps the budget of each calendar month in Asia/Kolkata"));
}
