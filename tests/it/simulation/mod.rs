//! A deterministic simulator. A seed makes a fleet whose every event is known, and trouble for its telemetry.
//! What the engine says is checked against what really happened.
//!
//! `HOMEOSTAT_SEEDS=0..100000 cargo test --release --test it simulation` runs other seeds.

mod checks;
mod delivery;
mod encoding;
mod scenario;

use std::ops::Range;

use fastrand::Rng;
use homeostat::engine::{AlertChange, Engine, EngineSettings, MetricStatus};
use homeostat::telemetry::Time;

use crate::support::{Disk, at, compile};
use scenario::{Fleet, Report, SECOND, Scenario};

fn time_at(millis: i64) -> Time {
    Time::from_nanos(at(0.0).nanos() + millis * 1_000_000)
}

/// A change of the goal's alert, by the true time at which it was told.
struct Told {
    time: i64,
    change: AlertChange,
    is_past: bool,
    message: String,
}

struct Run {
    scenario: Scenario,
    reports: Vec<Vec<Report>>,
    told: Vec<Told>,
    /// Once all has arrived.
    rows: Vec<MetricStatus>,
}

fn run(fleet: Fleet, seed: u64) -> Run {
    let mut rng = Rng::with_seed(seed);
    let mut scenario = Scenario::new(fleet, &mut rng);
    let reports: Vec<_> = scenario.pods.iter().map(|pod| scenario.reports(pod, &mut rng)).collect();
    let requests = delivery::requests(&scenario, &reports, &mut rng);
    scenario.add_kills(&mut rng);
    let end = requests.last().map_or(0, |last| last.arrives) + 8 * SECOND;
    let mut requests = requests.iter().peekable();
    let mut engine = Engine::new(compile(&scenario.requirement()).models, EngineSettings::default(), time_at(-SECOND));
    let wall = |time| time_at(time + scenario.host_skew_at(time));
    let pause = scenario.pause.clone().unwrap_or_default();
    let (mut told, mut disk) = (Vec::new(), Disk::default());
    let is_saved = !scenario.kills.is_empty();
    if is_saved {
        engine.start_journal();
    }
    for time in (0..end).step_by(SECOND as usize).filter(|time| !pause.contains(time)) {
        let has_resumed = pause.contains(&(time - SECOND));
        if has_resumed && scenario.restarts {
            if !is_saved {
                disk.checkpoint(&mut engine, true);
            }
            assert_eq!(disk.restart(&mut engine, wall(time)).unreadable, [""; 0]);
        }
        // The first evaluation after a pause comes before the requests that waited.
        while let Some(request) = requests.next_if(|it| it.arrives <= time && !has_resumed) {
            engine.ingest(&encoding::decoded(&scenario, request), wall(request.arrives.max(time - SECOND + 1)));
            disk.note(&mut engine, &[]);
        }
        if scenario.kills.contains(&time) {
            assert_eq!(disk.restart(&mut engine, wall(time)).unreadable, [""; 0]);
        }
        let all = engine.evaluate(wall(time));
        disk.note(&mut engine, &all);
        if is_saved {
            disk.work(&mut engine, wall(time));
        }
        for transitions in all {
            let of_goal = transitions.events.into_iter().filter(|event| event.metric.name != "total");
            let is_past = transitions.is_past;
            told.extend(of_goal.map(|event| Told {
                time,
                change: event.change,
                is_past,
                message: event.metric.message,
            }));
        }
    }
    Run { rows: engine.status().remove(0).metrics, scenario, reports, told }
}

/// Fails with the seed and a timeline of the first few that break a promise.
fn simulate_fleet(fleet: Fleet, seeds: impl IntoIterator<Item = u64>) {
    let failures: Vec<_> =
        seeds.into_iter().filter_map(|seed| Some((seed, checks::verify(&run(fleet, seed)).err()?))).collect();
    for (seed, failure) in &failures {
        println!("seed {seed}: {failure}");
    }
    for (seed, _) in failures.iter().take(3) {
        let run = run(fleet, *seed);
        println!("\nseed {seed}: {}", run.scenario);
        for Told { time, change, is_past, message } in run.told.iter().take(20) {
            println!("  {:>4} s  {change:?}{}: {message}", time / SECOND, if *is_past { ", past" } else { "" });
        }
    }
    assert!(failures.is_empty(), "{} seeds failed", failures.len());
}

fn simulate(seeds: impl IntoIterator<Item = u64>) {
    simulate_fleet(Fleet::Plain, seeds);
}

fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("HOMEOSTAT_SEEDS") else { return 0..300 };
    let (first, end) = text.split_once("..").expect("a range, such as 0..100000");
    first.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn the_promises_hold_for_even_seeds() {
    simulate(seeds().filter(|seed| seed % 2 == 0));
}

#[test]
fn the_promises_hold_for_odd_seeds() {
    simulate(seeds().filter(|seed| seed % 2 == 1));
}

#[test]
fn the_promises_hold_for_pods_that_share_an_identity() {
    simulate_fleet(Fleet::SharedIdentity, seeds().step_by(5));
}

#[test]
fn the_promises_hold_for_worker_pools() {
    simulate_fleet(Fleet::WorkerPools, seeds().step_by(5));
}

#[test]
fn the_promises_hold_for_summaries() {
    simulate_fleet(Fleet::Summaries, seeds().step_by(5));
}

#[test]
fn the_promises_hold_for_seeds_that_once_broke_them() {
    simulate([7885, 11115, 12525, 28345, 32067, 58543, 67817, 71763, 88296, 94020, 97877, 99031, 99268]);
    // Backlogs that came in several requests, or from series that were new.
    simulate([5619, 5979, 7899, 11009, 12872, 15210, 23225, 41467, 51673, 58814, 63675, 70005, 72590, 99332]);
    // Kills.
    simulate([175, 473, 501, 624, 1046, 1517, 1680, 2496, 2501, 2780, 3495, 6996, 10942, 22900, 30199, 42636, 44796]);
    // Kills near a stall, or a step of the clock.
    simulate([2248, 22425, 30925, 54813, 64436, 77570, 78856, 99199]);
    // A weak pod that joins before the clocks are understood, and a stall that follows a pause.
    simulate([17921, 62475, 55322, 62007, 89182]);
    // A summary's count that comes after its quantiles, and a worker that scrapes have missed for long.
    simulate_fleet(Fleet::Summaries, [5, 95, 1950, 6395, 20825, 22110]);
    simulate_fleet(Fleet::WorkerPools, [205, 4195, 10455]);
    // Retries around a clock that leaps.
    simulate([4182, 4766, 14261, 19191]);
}
