//! The history, on a virtual clock.

use std::time::Duration;

use homeostat::engine::{EventCounts, HistoryKey, HistoryPoint, HistoryValue, State};
use homeostat::store::history::{History, Retention};
use homeostat::telemetry::Time;

use crate::support::*;

const DAY: u32 = 86_400;

fn point(metric: &str, value: f64, state: State) -> HistoryPoint {
    let key = HistoryKey { requirement: KEY.into(), metric: metric.into(), unit: "ms".into(), ..HistoryKey::default() };
    HistoryPoint {
        key,
        time: None,
        state,
        value: Some(HistoryValue::new(value, value - 1.5, value + 1.5)),
        events: EventCounts { total: 1000.0, bad: 3.0, least_bad: 3.0, most_bad: 3.0 },
        budget: Some(1.0 - value / 400.0),
    }
}

fn open(workspace: &Workspace) -> History {
    History::open(&workspace.path(""), Retention::default()).unwrap()
}

fn note(history: &History, seconds: impl IntoIterator<Item = u32>, points: impl Fn(u32) -> Vec<HistoryPoint>) {
    for (index, second) in seconds.into_iter().enumerate() {
        history.note_points(at(second.into()), points(second));
        if index % 1000 == 0 {
            history.flush(Duration::from_secs(60));
        }
    }
    history.flush(Duration::from_secs(60));
}

fn values(history: &History, step: u64, seconds: &[u32]) -> Vec<Option<f64>> {
    let times: Vec<Time> = seconds.iter().map(|second| at((*second).into())).collect();
    history.curves(KEY, &times, Duration::from_secs(step)).unwrap().remove(0).value
}

#[test]
fn coarser_steps_keep_the_mean_the_bounds_the_events_and_the_gaps() {
    let workspace = Workspace::new();
    let history = open(&workspace);
    let state = |second| if second < 200 { State::Ok } else { State::Critical };
    note(&history, (0..300).chain(600..610).step_by(10), |second| vec![point("a", second.into(), state(second))]);
    assert_eq!(values(&history, 10, &[290, 300, 600]), [Some(290.0), None, Some(600.0)]);
    let curve = history.curves(KEY, &[at(0.0), at(300.0)], Duration::from_secs(300)).unwrap().remove(0);
    let lists = [curve.value, curve.low, curve.high, curve.good_events, curve.total_events, curve.budget_remaining];
    assert_eq!(lists, [145.0, -1.5, 291.5, 29_910.0, 30_000.0, 0.275].map(|first| vec![Some(first), None]));
    // Each age is answered from another step.
    for age in [900, DAY, 8 * DAY] {
        let summaries = history.totals(&(at(0.0)..at(900.0)), at(age.into())).unwrap().summaries;
        let it = &summaries[&(KEY.into(), "a".into())][0];
        assert_eq!([it.ok_seconds, it.critical_seconds, it.total_events], [200.0, 110.0, 31_000.0]);
    }
}

/// It prints the size that the documentation gives.
#[test]
fn each_step_is_kept_for_its_time_and_the_size_stays_bounded() {
    let (workspace, end) = (Workspace::new(), 92 * DAY);
    let history = open(&workspace);
    // No finer than each stretch is kept at the end.
    let seconds = (0..end - 8 * DAY)
        .step_by(900)
        .chain((end - 8 * DAY..end - 18_000).step_by(300))
        .chain((end - 18_000..=end).step_by(10));
    note(&history, seconds, |second| {
        (0..10).map(|index| point(&index.to_string(), f64::from(second) + 0.123, State::Ok)).collect()
    });
    for (step, kept) in [(10, 14_400), (300, 7 * DAY), (3600, 90 * DAY)] {
        let present: Vec<_> =
            values(&history, step, &[end - kept - 7200, end - kept]).iter().map(Option::is_some).collect();
        assert_eq!(present, [false, true], "{step}");
        assert_eq!(
            history.step_for(&(at((end - kept).into())..at((end - kept + 60).into())), at(end.into())).as_secs(),
            step
        );
    }
    let database = rusqlite::Connection::open(workspace.path("history.db")).unwrap();
    let bytes: i64 = database
        .query_row("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size", [], |row| row.get(0))
        .unwrap();
    println!("{} bytes a metric", bytes / 10);
    assert!(bytes / 10 < 550_000, "{bytes}");
}

#[test]
fn a_damaged_history_is_set_aside_and_begins_again() {
    let workspace = Workspace::new();
    workspace.write("history.db", [7; 8192]);
    let history = open(&workspace);
    note(&history, [0, 10], |_| vec![point("a", 5.0, State::Ok)]);
    assert_eq!(values(&history, 10, &[0, 10]), [None, Some(5.0)]);
    assert!(workspace.path("history.damaged").exists());
}
