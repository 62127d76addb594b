//! The compliance report, beside counts that the tests keep themselves.

use std::time::Duration;

use homeostat::engine::{Engine, EventCounts, PeriodVerdict, WholePeriod};
use homeostat::store::history::{EventFilter, History, Retention};
use homeostat::telemetry::Time;
use serde_json::{Value, json};

use crate::support::*;

const MINUTE: Duration = Duration::from_secs(60);
const HOUR: Duration = Duration::from_secs(3600);
const SUCCESS: &str = "login_success_rate >= 99.9 percent";
const THOUSAND: &str = "measurement: {sample_size: minimum 1000 requests}";

fn logins(good: u32, bad: u32) -> [Pt; 2] {
    [("success", good), ("failure", bad)].map(|(outcome, count)| delta("login", count).label("outcome", outcome))
}

/// The name of last month, and its first instant and that of this month, in UTC.
fn last_month() -> (String, Time, Time) {
    let today = jiff::tz::Offset::UTC.to_datetime((homeostat::clock::now() - HOUR * 24).timestamp()).date();
    let first = today.first_of_month().yesterday().unwrap().first_of_month();
    let [start, end] = [first, today.first_of_month()].map(|day| format!("{day}T00:00Z").parse().unwrap());
    (first.strftime("%Y-%m").to_string(), start, end)
}

/// A monitor whose history an engine has written, on a virtual clock in the past.
fn with_past(text: &str, reports: impl IntoIterator<Item = (Time, Vec<Pt>)>) -> Running {
    let workspace = Workspace::holding(text);
    std::fs::create_dir(workspace.path(".homeostat")).unwrap();
    let history = History::open(&workspace.path(".homeostat"), Retention::default()).unwrap();
    let mut engine = None;
    for (index, (now, points)) in reports.into_iter().enumerate() {
        let engine = engine.get_or_insert_with(|| Engine::new(compile(text).models, Default::default(), now - MINUTE));
        engine.ingest(&batch(points, now), now);
        engine.evaluate(now);
        // The history is given a step's events when the next begins.
        let next = now.floor(history.retention.step) + history.retention.step;
        engine.evaluate(next);
        history.note_points(next, engine.take_history_points());
        if index % 1000 == 0 {
            history.flush(MINUTE);
        }
    }
    history.flush(MINUTE);
    workspace.start("--data .homeostat")
}

fn report(monitor: &Running, options: &str) -> Value {
    monitor.workspace.json(&format!("report --url {} {options}", monitor.url))
}

fn markdown(monitor: &Running, options: &str) -> String {
    monitor.workspace.ok(&format!("report --url {} {options}", monitor.url))
}

#[test]
fn a_month_in_any_zone_holds_just_its_own_events() {
    let (month, start, end) = last_month();
    // Each quarter hour around both turns has a report just before, at and after its end.
    let around = |turn: Time| (0..112).map(move |index| turn - HOUR * 15 + MINUTE * 15 * index);
    let closely = |time: Time| [time - Duration::from_secs(25), time, time + Duration::from_secs(15)];
    let days = (1..27).map(|day| start + HOUR * 24 * day);
    let mut random = fastrand::Rng::with_seed(3);
    let sent: Vec<_> = (around(start).chain(days).chain(around(end)).flat_map(closely))
        .map(|time| (time, random.u32(1..5000), random.u32(..3)))
        .collect();
    let reports = sent.iter().map(|(time, good, bad)| (*time, logins(*good, *bad).into()));
    let monitor = with_past(&file(&[metric(SUCCESS, "")], ""), reports);
    for (zone, minutes_east) in [
        ("UTC", 0),
        ("Asia/Kolkata", 330),
        ("Asia/Kathmandu", 345),
        ("Pacific/Marquesas", -570),
        ("Pacific/Kiritimati", 840),
        ("Etc/GMT+12", -720),
    ] {
        let [start, end] = [start, end].map(|time| time.shifted(-minutes_east * 60_000_000_000));
        let own = sent.iter().filter(|(time, ..)| start < *time && *time <= end);
        let [good, bad] = own.fold([0, 0], |[good, bad], it| [good + it.1, bad + it.2]).map(f64::from);
        let found = report(&monitor, &format!("--month {month} --timezone {zone}"));
        assert_eq!(json!([found["from"], found["to"]]), json!([start, end]));
        let metric = &found["requirements"][0]["metrics"][0];
        assert_eq!([&metric["good_events"], &metric["total_events"]], [good, good + bad], "{zone}");
        assert_near(metric["whole_period"]["remaining"].as_f64(), 1.0 - bad / (good + bad) / 0.001, 1e-9);
        assert_eq!(report(&monitor, &format!("--since {start} --until {end}"))["requirements"], found["requirements"]);
    }
    let history: Value = monitor.get(&format!("/api/v1/history/{KEY}?month={month}")).json().unwrap();
    let steps = history["curves"][0]["total_events"].as_array().unwrap();
    let whole = report(&monitor, &format!("--month {month}"));
    assert_eq!(
        whole["requirements"][0]["metrics"][0]["total_events"],
        steps.iter().filter_map(Value::as_f64).sum::<f64>()
    );
    assert_eq!(steps.len() as u64, end.since(start).as_secs() / 3600);
}

#[test]
fn thin_traffic_is_judged_over_the_whole_period_and_gaps_are_named() {
    let (month, start, _) = last_month();
    let requirement = file(&[metric(SUCCESS, &format!("{THOUSAND}, telemetry: {{by: [route]}}"))], "");
    // 3,084 good events on the 10th, and then a failure an hour on the 20th.
    let on_day = |day: u32, count: u32, every: Duration, bad: u32| {
        let points = move || logins(12, bad).map(|it| it.label("route", "/a").label("env", "prod")).into();
        (0..count).map(move |index| (start + HOUR * 24 * (day - 1) + MINUTE + every * index, points()))
    };
    let monitor = with_past(&requirement, on_day(10, 257, MINUTE * 5, 0).chain(on_day(20, 20, HOUR, 1)));
    let outcome = |options: &str| {
        let it = report(&monitor, options)["requirements"][0].take();
        let metric = &it["metrics"][0];
        assert_eq!([&metric["ok_seconds"], &metric["critical_seconds"]], [0.0, 0.0]);
        json!([it["outcome"], metric["whole_period"]["verdict"], metric["total_events"]])
    };
    assert_eq!(outcome(&format!("--until {month}-20 --since 19d")), json!(["met", "met", 3084.0]));
    assert_eq!(outcome(&format!("--month {month}")), json!(["breached", "missed", 3344.0]));
    assert_eq!(
        outcome(&format!("--since {month}-10 --until {month}-10T01:00")),
        json!(["never_judged", "too_few_events", 144.0])
    );

    let text = markdown(&monitor, &format!("--month {month} --match '{{route=\"/b\"}}'"));
    for words in [
        format!("From {month}-01 00:00 UTC to"),
        format!("nothing of this period before {month}-10 00:00 UTC"),
        format!("nothing of this period after {month}-20 20:00 UTC"),
        "covers only 0.1".to_owned(),
        "the figures are of every route".to_owned(),
        "| 3344 | missed, -498.1% of the budget left |".to_owned(),
    ] {
        assert!(text.contains(&words), "no {words} in {text}");
    }
    for (options, words) in [
        (
            format!("--until {month}-10T12:20 --since 1h"),
            format!("go from {month}-10 11:00 UTC to {month}-10 13:00 UTC"),
        ),
        ("--month 2020-02".to_owned(), "holds nothing of this period.**\n\n**The history is kept for 90d".to_owned()),
        ("--month 2200-01".to_owned(), "has not begun".to_owned()),
        (format!("--until {} --since 2h", homeostat::clock::now() + HOUR), "is not over".to_owned()),
    ] {
        assert!(markdown(&monitor, &options).contains(&words), "{}", markdown(&monitor, &options));
    }
    for (environment, count) in [("prod", 1), ("dev", 0)] {
        let path = format!("/api/v1/history/{KEY}?month={month}&match=%7Benvironment%3D%22{environment}%22%7D");
        assert_eq!(monitor.get(&path).json::<Value>().unwrap()["curves"].as_array().unwrap().len(), count);
    }
    monitor.workspace.write(&format!("nfr/{KEY}.yml"), requirement.replace("approved", "deprecated"));
    let left_out = format!("no longer monitored is left out: {KEY} login_success_rate");
    eventually(|| markdown(&monitor, &format!("--month {month}")).contains(&left_out).then_some(()));
    for (environment, is_named) in [("prod", true), ("dev", false)] {
        let text = markdown(&monitor, &format!("--month {month} --match '{{environment=\"{environment}\"}}'"));
        assert!(text.contains(&left_out) == is_named && text.contains("There is no requirement"), "{text}");
        assert_eq!(text.contains(&format!("before {month}-10")), is_named, "{text}");
    }
    assert!(markdown(&monitor, "--until now").starts_with("# Compliance"));
}

#[test]
fn a_thin_route_hides_no_verdict_and_is_not_hidden() {
    let (month, start, _) = last_month();
    let requirement = file(&[metric(SUCCESS, "telemetry: {by: [route]}")], "");
    for (bad, outcome, seconds) in [(0, "met", "ok_seconds"), (1, "warned", "warning_seconds")] {
        let on = |route, points: [Pt; 2]| points.map(|it| it.label("route", route));
        let points = || [on("/", logins(100_000, 0)), on("/pay", logins(1 - bad, bad))].concat();
        let monitor = with_past(&requirement, (1..=20).map(|index| (start + MINUTE * 10 * index, points())));
        let it = report(&monitor, &format!("--month {month}"))["requirements"][0].take();
        let metric = &it["metrics"][0];
        assert_eq!(
            json!([it["outcome"], metric[seconds], metric["whole_period"]["verdict"]]),
            json!([outcome, 200.0, "met"])
        );
    }
}

#[test]
fn a_covered_period_has_no_note_and_a_limit_inside_a_bucket_decides_nothing() {
    let (_, start, _) = last_month();
    let text = file(&[metric("latency_p95 < 500 ms", "measurement: {sample_size: minimum 3000 requests}")], "");
    let points = || vec![histogram("latency", &[250.0, 750.0], &[9, 1, 0])];
    let monitor = with_past(&text, (0..=380).map(|index| (start - MINUTE + Duration::from_secs(10) * index, points())));
    let found = report(&monitor, &format!("--since {start} --until {}", start + HOUR));
    assert_eq!(
        json!([found["coverage"], found["notes"], found["requirements"][0]["outcome"]]),
        json!([1.0, [], "never_judged"])
    );
    assert_eq!(
        found["requirements"][0]["metrics"][0]["whole_period"],
        json!({"verdict": "undecided", "remaining": 0.0, "remaining_low": -1.0, "remaining_high": 1.0})
    );
}

#[test]
fn the_whole_period_agrees_with_one_window_that_holds_the_same_events() {
    for line in
        [SUCCESS, "login_success_rate > 99.9 percent", "login_error_rate < 1 percent", "login_error_rate <= 1 percent"]
            .into_iter()
            .chain(["latency_p95 < 500 ms", "latency_p5 > 500 ms"])
    {
        for (total, bad) in [100, 1000, 2000]
            .into_iter()
            .flat_map(|total| [0, 1, 2, 3, 10, 11, 20, 49, 50, 51, 100].map(|bad| (total, bad)))
        {
            let mut sim = Sim::with(line, THOUSAND, "");
            let [good, bad] = [total - bad, bad];
            let counts = if line.contains("p5") { [bad, good, 0] } else { [good, bad, 0] };
            match line.starts_with("login") {
                true => sim.send(1, logins(good, bad)),
                false => sim.send(1, [histogram("latency", &[500.0, 900.0], &counts.map(u64::from))]),
            };
            let expected = match sim.state().name() {
                "ok" => PeriodVerdict::Met,
                "critical" => PeriodVerdict::Missed,
                _ => PeriodVerdict::TooFewEvents,
            };
            let bad = f64::from(bad);
            let events = EventCounts { total: total.into(), bad, least_bad: bad, most_bad: bad };
            let whole = WholePeriod::judge(&sim.engine.models()[0].objectives[0], events).unwrap();
            assert_eq!(whole.verdict, expected, "{line}: {bad} of {total}");
        }
    }
}

#[test]
fn a_backlog_is_split_at_the_turn() {
    let workspace = Workspace::new();
    let history = History::open(&workspace.path(""), Retention::default()).unwrap();
    let mut sim = Sim::of(SUCCESS);
    sim.every((15..=600).step_by(15), |_| logins(10, 0));
    history.note_points(sim.now(), sim.engine.take_history_points());
    for second in (615..=7200).step_by(15) {
        sim.send(7200, logins(10, 0).map(|point| point.time(second)));
    }
    sim.run_to(7500);
    history.note_points(sim.now(), sim.engine.take_history_points());
    history.flush(MINUTE);
    for start in [0.0, 3600.0] {
        let totals = history.totals(&(at(start)..at(start + 3600.0)), sim.now()).unwrap();
        assert_eq!(totals.summaries.values().next().unwrap()[0].total_events, 2400.0);
    }
}

#[test]
fn a_history_of_the_first_version_is_carried_on() {
    carry_on(", budget REAL", ", 1");
    carry_on("", "");
}

/// It was released with and without budgets.
fn carry_on(budget_column: &str, budget: &str) {
    let workspace = Workspace::new();
    let old = format!(
        "CREATE TABLE curves (id INTEGER PRIMARY KEY, requirement TEXT, metric TEXT, environment TEXT, unit TEXT,
            UNIQUE (requirement, metric, environment, unit));
        CREATE TABLE points (step INTEGER, time INTEGER, curve INTEGER, measured INTEGER, sum REAL, low REAL, high REAL,
            total REAL, bad REAL, ok INTEGER, warning INTEGER, critical INTEGER{budget_column},
            PRIMARY KEY (step, time, curve)) WITHOUT ROWID;
        INSERT INTO curves VALUES (1, '{KEY}', 'login_success_rate', '', 'percent');
        INSERT INTO points VALUES (3600, {EPOCH}, 1, 5, 500, 100, 100, 900, 3, 2, 0, 0{budget});
        CREATE TABLE happenings (requirement TEXT, time INTEGER, is_alert INTEGER, what TEXT, json TEXT);
        INSERT INTO happenings SELECT '{KEY}', {EPOCH} + column1, 1, column2,
            json_object('metric', 'login_success_rate', 'group', json_object('route', column3))
            FROM (VALUES (5, 'critical', 'é\"'), (7, 'warning', 'b'), (20, 'resolved', 'é\"'), (30, 'resolved', 'b'))"
    );
    rusqlite::Connection::open(workspace.path("history.db")).unwrap().execute_batch(&old).unwrap();
    let history = History::open(&workspace.path(""), Retention::default()).unwrap();
    // A reader waits for the migration.
    assert_eq!(history.totals(&(at(0.0)..at(3600.0)), at(3600.0)).unwrap().summaries.len(), 1);
    history.note_points(at(60.0), Sim::of(SUCCESS).send(60, logins(99, 1)).engine.take_history_points());
    history.flush(MINUTE);
    let totals = history.totals(&(at(0.0)..at(3600.0)), at(3600.0)).unwrap();
    let it = &totals.summaries.values().next().unwrap()[0];
    assert_eq!(it.events, EventCounts { total: 1000.0, bad: 4.0, least_bad: 4.0, most_bad: 4.0 });
    assert_eq!(it.recorded_seconds, 60.0);
    let curve = history.curves(KEY, &[at(0.0)], MINUTE * 60).unwrap().remove(0);
    assert_eq!((curve.least, curve.most), (vec![Some(99.0)], vec![Some(100.0)]));
    let periods = |group| {
        let periods = history.periods(EventFilter { requirement: KEY, group }, &(at(0.0)..at(60.0)), Vec::new());
        Vec::from_iter(periods.unwrap().into_iter().map(|it| (it.alert.name(), it.from, it.to)))
    };
    assert_eq!(periods(None), [("critical", at(5.0), at(20.0)), ("warning", at(20.0), at(30.0))]);
    let group = [("route".to_owned(), "é\"".to_owned())].into();
    assert_eq!(periods(Some(("login_success_rate", &group))), [("critical", at(5.0), at(20.0))]);
}

#[test]
fn a_period_that_can_not_be_read_is_refused_with_the_cause() {
    let monitor = Workspace::holding(&file(&[metric(SUCCESS, "")], "")).start("");
    for (options, cause) in [
        ("--month 2026-13", "not a month"),
        ("--month 26-12", "not a month"),
        ("--month 2026-12-01", "not a month"),
        ("--month 2026-12 --since 3d", "cannot be used with"),
        ("--month 2026-12 --timezone Berlin", "Europe/Berlin"),
        ("--until 2026-02-30", "2026-02-30"),
        ("--since 2026-12-02 --until 2026-12-01", "ends after it starts"),
    ] {
        monitor.workspace.refuses(&format!("report --url {} {options}", monitor.url), cause);
    }
    for query in ["month=2026-12&until=1d", "until=1d&to=2026-12-01T00:00:00Z"] {
        assert_eq!(monitor.get(&format!("/api/v1/report?{query}")).status(), 400);
    }
}
