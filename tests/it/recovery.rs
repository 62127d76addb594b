//! What an engine makes of its checkpoints, its journal and its alerts after a crash.

use homeostat::engine::{Alert, AlertScope, Engine, EngineSettings, Limits, Silence, State};
use homeostat::store::history::{History, Retention};

use crate::support::*;

fn changes(sim: &Sim) -> Vec<&'static str> {
    sim.alerts().into_iter().map(|(_, change)| change).collect()
}

#[test]
fn deltas_survive_a_crash_and_their_retries_count_once() {
    let mut sim = Sim::of("errors < 100 per 5 minutes").saved();
    sim.send(1, [delta("errors", 45)]).checkpoint();
    sim.send(2, [delta("errors", 45).from("new")]).crash_until(3).crash_until(4);
    sim.send(5, [delta("errors", 45).from("new").time(2), delta("errors", 90)]);
    assert_eq!((sim.value(), changes(&sim)), (Some(180.0), vec!["critical"]));
}

#[test]
fn pushes_and_their_deletion_survive_a_crash() {
    let mut sim = Sim::with("load < 100 jobs", "telemetry: {combine: sum}", "").saved();
    sim.push(1, "a", "load 1\n");
    sim.checkpoint();
    sim.push(2, "b", "load 20\n");
    sim.push(3, "a", "");
    assert_eq!(sim.crash_until(4).run_to(5).value(), Some(20.0));
}

#[test]
fn totals_are_not_journaled_and_catch_up() {
    let mut sim = Sim::of("errors < 1000 per 5 minutes").saved();
    sim.every((0..=60).step_by(10), |second| [counter("errors", 500 + second)]);
    assert_eq!(sim.disk.journal.len(), 1, "the first total, which the rest count from");
    let row = sim.crash_until(65).send(70, [counter("errors", 570)]).row();
    assert_eq!((row.value, row.certain), (Some(70.0), true));
}

#[test]
fn a_crash_is_doubt_for_deltas_and_for_totals_that_cannot_catch_up() {
    for (point, back_at, is_certain) in
        [(delta("errors", 1), 5, false), (counter("errors", 1), 5, true), (counter("errors", 1), 400, false)]
    {
        let mut sim = Sim::of("errors < 10 per 5 minutes").saved();
        sim.every(1..=3, |_| [point.clone()]).checkpoint();
        sim.crash_until(back_at);
        assert_eq!(sim.send(back_at + 1, [point]).row().certain, is_certain);
    }
}

#[test]
fn a_checkpoint_that_is_older_than_an_alert_neither_raises_nor_ends_it_again() {
    for (before, after, told) in [(150, 1, vec!["critical", "resolved"]), (1, 150, vec!["critical"])] {
        let mut sim = Sim::with("load < 100 jobs", "telemetry: {clear_after: 0s}", "").saved();
        sim.every(1..=20, |_| [gauge("load", before)]).checkpoint();
        sim.every(21..=60, |second| [gauge("load", if second < 40 { before } else { after })]);
        sim.crash_until(61).every(63..70, |_| [gauge("load", after)]);
        assert_eq!(changes(&sim), told);
    }
}

#[test]
fn a_checkpoint_holds_only_what_has_changed() {
    let metrics = ["errors < 1e9 per 5 minutes", "load < 100 jobs"].map(|line| metric(line, ""));
    let mut sim = Sim::load(&file(&metrics, ""), Default::default()).saved();
    sim.send(1, (0..1000).map(|id| counter("errors", 1).label("id", &id.to_string())));
    sim.send(2, [gauge("load", 1)]).checkpoint();
    assert_eq!(sim.run_to(100).engine.checkpoint_interval(), None);
    let mut keys = sim.send(101, [gauge("load", 2)]).checkpoint();
    keys.sort();
    assert_eq!(keys, ["event_ids/0", "objectives/1", "senders/0", "series/7"]);
}

#[test]
fn a_checkpoint_is_of_one_instant_while_requests_go_on() {
    let mut sim = Sim::of("errors < 1e9 per 5 minutes").saved();
    let totals = |second: u32| (0..500).map(move |id| counter("errors", second).label("id", &id.to_string()));
    sim.every([1, 2], totals);
    for second in 3..20 {
        sim.disk.work(&mut sim.engine, at(1000.0));
        sim.send(second, totals(second));
    }
    assert_eq!(sim.disk.journal.len(), 0, "the checkpoint is whole");
    assert_eq!(sim.crash_until(20).send(21, totals(21)).value(), Some(20.0 * 500.0));
}

#[test]
fn a_part_that_cannot_be_read_costs_only_itself() {
    let metrics = ["errors < 100 per 5 minutes", "load < 100 jobs"].map(|line| metric(line, ""));
    let points = |second: u32| [delta("errors", 1).from("a"), gauge("load", 150 + second).from("b")];
    let start = || {
        let mut sim = Sim::load(&file(&metrics, ""), Default::default()).saved();
        sim.every(1..=10, points).checkpoint();
        sim.every(11..=12, points);
        sim
    };
    for key in start().disk.parts.into_keys() {
        let mut sim = start();
        *sim.disk.parts.get_mut(&key).unwrap().bytes.last_mut().unwrap() ^= 1;
        assert_eq!(sim.disk.restart(&mut sim.engine, at(13.0)).unreadable, [key.as_str()]);
        let rows = sim.jump_to(13).every(14..=15, points).rows();
        assert_eq!(
            (rows[1].alert, rows[1].value, changes(&sim)),
            (Some(Alert::Critical), Some(165.0), vec!["critical"])
        );
        let counted = match key.as_str() {
            "objectives/0" => 2.0,
            "series/0" | "senders/0" => 12.0,
            _ => 14.0,
        };
        assert_eq!((rows[0].value, rows[0].state, rows[0].certain), (Some(counted), State::Ok, false), "{key}");
        assert_eq!(sim.jump_to(4000).run_to(6000).engine.series(), 0, "{key}");
    }
}

#[test]
fn a_damaged_piece_of_the_journal_costs_only_itself() {
    let mut sim = Sim::of("errors < 100 per 5 minutes").saved();
    sim.every(1..=3, |second| [delta("errors", second)]);
    *sim.disk.journal[1].last_mut().unwrap() ^= 1;
    assert_eq!(sim.disk.restart(&mut sim.engine, at(4.0)).unreadable, ["journal/1"]);
    assert_eq!(sim.jump_to(4).run_to(5).value(), Some(4.0));
}

#[test]
fn the_history_forgets_the_events_that_are_counted_again() {
    let (folder, patience) = (Workspace::new(), std::time::Duration::from_secs(10));
    let history = History::open(&folder.path(""), Retention::default()).unwrap();
    let mut sim =
        Sim::with("success >= 50 percent", "telemetry: {select: requests, bad: '{code=\"500\"}'}", "").saved();
    let serve = |sim: &mut Sim, seconds: [u32; 2]| {
        for second in seconds {
            let served = |count: u32| delta("requests", count).label("code", "200");
            let late = served(10).time(-60).from("late");
            let points = sim.send(second, [served(100)].into_iter().chain((second == 40).then_some(late)));
            history.note_points(at(second.into()), points.engine.take_history_points());
        }
    };
    serve(&mut sim, [10, 20]);
    sim.checkpoint();
    serve(&mut sim, [30, 40]);
    history.forget_events_after(sim.disk.restart(&mut sim.engine, at(45.0)).recounts_since.unwrap());
    serve(sim.jump_to(45), [50, 60]);
    history.flush(patience);
    let database = rusqlite::Connection::open(folder.path("history.db")).unwrap();
    let mut sums = database.prepare("SELECT sum(total) FROM points GROUP BY step").unwrap();
    assert_eq!(sums.query_map([], |row| row.get(0)).unwrap().collect::<Result<Vec<f64>, _>>(), Ok(vec![610.0; 3]));
}

#[test]
fn samples_and_a_checkpoint_may_come_between_the_pieces_of_an_evaluation() {
    let text = file(&[metric("errors < 5 errors", "telemetry: {select: errors, aggregate: count, by: [route]}")], "");
    let models = ["001", "002"].map(|it| compile(&text.replace(KEY, &format!("REQ-NFR-PIECE-{it}"))).models.remove(0));
    let mut engine = Engine::new(models.into(), Default::default(), at(0.0));
    let errors = |routes, count: u32, second| {
        let point = |route: u32| delta("errors", count).untagged().label("route", &route.to_string());
        batch((0..routes).map(point), at(second))
    };
    let mut disk = Disk::default();
    engine.start_journal();
    engine.ingest(&errors(1000, 1, 1.0), at(1.0));
    engine.evaluate(at(1.0));
    let mut round = engine.begin_round(at(3.0));
    assert_eq!(engine.continue_round(&mut round, at(3.0)).map(|it| it.len()), Some(0));
    disk.note(&mut engine, &[]);
    disk.work(&mut engine, at(3.0));
    engine.ingest(&errors(1, 10, 3.1), at(3.1));
    let second_piece = engine.continue_round(&mut round, at(3.1)).unwrap();
    disk.note(&mut engine, &second_piece);
    assert_eq!((second_piece.len(), engine.continue_round(&mut round, at(3.1)).is_none()), (1, true));
    assert!(engine.has_worsened(at(3.1)), "the first requirement has yet to see it");
    (0..50).for_each(|_| disk.work(&mut engine, at(3.2)));
    disk.restart(&mut engine, at(4.0));
    let raised: Vec<_> = engine.evaluate(at(4.0)).iter().map(|it| it.model.key.to_string()).collect();
    let values: Vec<_> = engine.status().iter().map(|it| it.metrics[0].value).collect();
    assert_eq!((raised, values), (vec!["REQ-NFR-PIECE-001".to_owned()], vec![Some(11.0); 2]));
}

#[test]
fn where_silence_is_well_a_crash_keeps_no_page_open_for_over_a_window() {
    let mut sim = Sim::with("errors < 5 errors", "telemetry: {aggregate: count, window: 20s, no_data: ok}", "").saved();
    sim.every(0..10, |second| [counter("errors", second * 2)]).crash_until(12).run_to(60);
    assert_eq!(changes(&sim), ["critical", "resolved"]);
}

#[test]
fn doubt_about_lost_data_outlasts_a_crash() {
    let mut sim = Sim::with("load < 100 jobs", "telemetry: {window: 100s}", "").saved();
    let report = |second| [gauge("load", 1)].into_iter().chain((second <= 150).then(|| gauge("load", 1).time(1e6)));
    sim.every((0..=160).step_by(5), report).crash_until(161);
    assert!(!sim.every((165..=230).step_by(5), report).row().certain);
    assert!(sim.every((235..=260).step_by(5), report).row().certain);
}

#[test]
fn a_loss_outlasts_a_crash_that_comes_before_the_next_evaluation() {
    let text = file(&[metric("load < 100 jobs", "telemetry: {by: [queue]}")], "");
    let limits = Limits { series_per_objective: 1, ..Limits::default() };
    // The second has no group, and no row can stand in for it.
    for (lost, is_turned_away, is_certain) in [
        (gauge("load", 1).from("b"), true, false),
        (gauge("load", 1).label("queue", "new"), true, true),
        (gauge("load", 1).time(1e6), false, false),
    ] {
        let mut sim = Sim::load(&text, EngineSettings { limits, ..EngineSettings::default() }).saved();
        sim.every((0..=20).step_by(5), |_| [gauge("load", 1)]).checkpoint();
        sim.engine.ingest(&batch([lost], at(20.5)), at(20.5));
        sim.disk.note(&mut sim.engine, &[]);
        sim.crash_until(21).send(25, [gauge("load", 1)]);
        assert_eq!((sim.engine.incomplete().next().is_some(), sim.row().certain), (is_turned_away, is_certain));
    }
}

#[test]
fn a_crash_shortens_no_doubt() {
    let mut sim = Sim::with("load < 100 jobs", "telemetry: {window: 100s}", "").saved();
    let report = |second| [gauge("load", 1)].into_iter().chain((second < 20).then(|| gauge("load", 1).time(1e6)));
    sim.every(0..20, report).crash_until(20);
    assert!(!sim.every(21..119, report).row().certain);

    // Another metric takes the series, so the first hears of it only at each sweep.
    let metrics = [("all", "load"), ("one", r#"'load{job="b"}'"#)].map(|(name, select)| {
        metric(&format!("{name} < 100 jobs"), &format!("telemetry: {{select: {select}, window: 20s}}"))
    });
    let limits = Limits { series_per_objective: 1, ..Limits::default() };
    let mut sim = Sim::load(&file(&metrics, ""), EngineSettings { limits, ..EngineSettings::default() }).saved();
    let report = |_| ["a", "b"].map(|job| gauge("load", 1).label("job", job));
    sim.every((0..=170).step_by(2), report).crash_until(171).run_to(172);
    assert!(!sim.rows()[0].certain);
}

#[test]
fn a_loss_that_goes_on_is_not_journaled_with_each_request() {
    let mut sim = Sim::with("load < 100 jobs", "telemetry: {window: 100s}", "").saved();
    sim.every(0..100, |_| [gauge("load", 1).time(1e6)]);
    assert!((10..=11).contains(&sim.disk.journal.len()), "{}", sim.disk.journal.len());
}

#[test]
fn a_new_series_of_errors_is_no_outage_while_its_siblings_have_not_caught_up() {
    let ratio = "telemetry: {select: requests, bad: '{code=\"500\"}'}";
    let mut sim = Sim::with("success >= 95 percent", ratio, "").saved();
    let total = |code, value: u32| counter("requests", value).label("code", code).start(-1000);
    sim.every((0..=20).step_by(10), |second| [total("200", second * 10)]).checkpoint();
    sim.every((30..=60).step_by(10), |second| [total("200", second * 1000)]);
    sim.send(70, [total("200", 70_000), total("500", 100)]).crash_until(71).run_to(199);
    assert!(!sim.row().certain);
    let row = sim.send(200, [total("200", 200_000), total("500", 100)]).run_to(210).row();
    assert_eq!((row.state, row.certain, sim.alerts()), (State::Ok, true, vec![]));
}

#[test]
fn a_reset_before_a_crash_loses_nothing() {
    let counted = |value| counter("errors", value);
    let observed = |value| histogram("errors", &[1.0], &[u64::from(value), 0]).cumulative();
    for total in [&counted as &dyn Fn(u32) -> Pt, &observed] {
        let mut sim = Sim::with("errors < 100 errors", "telemetry: {aggregate: count}", "").saved();
        sim.send(0, [total(1000)]).send(10, [total(1000)]).checkpoint();
        sim.send(20, [total(1090)]).send(30, [total(0)]).crash_until(31).send(40, [total(90)]);
        assert_eq!((sim.value(), changes(&sim)), (Some(180.0), vec!["critical"]));
    }
}

#[test]
fn a_total_that_never_catches_up_is_doubt_and_breaks_no_floor() {
    let mut sim = Sim::with("orders >= 85 per second", "telemetry: {window: 5m}", "").saved();
    let total = |second: u32| match second {
        ..=490 => [counter("orders", second * 100).from("old")],
        _ => [counter("orders", (second - 490) * 100).start(490).from("new")],
    };
    sim.every((0..=400).step_by(10), total).checkpoint();
    sim.every((410..=500).step_by(10), total).crash_until(501);
    assert!(!sim.every((510..=700).step_by(10), total).row().certain);
    let row = sim.every((710..=900).step_by(10), total).row();
    assert_eq!((row.state, row.certain, changes(&sim).contains(&"critical")), (State::Ok, true, false));
}

#[test]
fn an_hourly_verdict_and_a_change_of_silences_call_for_a_checkpoint() {
    let is_urgent = |sim: &Sim| sim.engine.checkpoint_interval().is_some_and(|it| it.is_zero());
    let mut sim = Sim::with("load < 100 jobs", "", "evaluation_frequency: hourly").saved();
    assert!(!is_urgent(sim.send(3599, [gauge("load", 1)])) && is_urgent(sim.run_to(3600)));
    let scope = AlertScope::of(sim.engine.models()[0].key.clone());
    sim.engine.silences().add(Silence {
        scope,
        starts_at: at(3610.0),
        ends_at: at(3620.0),
        maintenance: true,
        ..Silence::default()
    });
    for change in [3610, 3620] {
        sim.checkpoint();
        assert!(!is_urgent(sim.run_to(change - 1)) && is_urgent(sim.run_to(change)));
    }
}

#[test]
fn a_hold_on_a_pushed_gauge_goes_on_after_a_crash() {
    let mut sim = Sim::with("load < 100 jobs", "telemetry: {for: 40s}", "").saved();
    sim.push(2, "a", "load 150\n");
    sim.run_to(37).crash_until(38).run_to(60);
    assert!(matches!(sim.alerts()[..], [(2, "warning"), (43..=46, "critical")]), "{:?}", sim.alerts());
}

#[test]
fn the_silence_of_a_young_counter_pages_after_a_crash() {
    let mut sim = Sim::with("errors < 1000 per 5 minutes", "telemetry: {no_data: critical, for: 30s}", "").saved();
    sim.every([5, 10, 15, 20], |second| [counter("errors", second)]).crash_until(25).run_to(90);
    assert!(matches!(sim.alerts()[..], [(55..=57, "no_data")]), "{:?}", sim.alerts());
}
