//! The promises, checked against what really happened.

use std::ops::Range;

use homeostat::engine::{Alert, AlertChange, EndReason};

use super::Run;
use super::scenario::{Fleet, Goal, Report, SECOND, Scenario, WORKERS};

const PAGE: AlertChange = AlertChange::Raised(Alert::Critical);

pub fn verify(run: &Run) -> Result<(), String> {
    a_page_is_true(run)?;
    if let Some(incident) = &run.scenario.incident {
        a_breach_pages_in_time(run, incident)?;
        a_breach_does_not_recover(run, incident)?;
    }
    counts_are_exact(run)
}

/// When the reports of `time` can all have come, and been understood.
fn known_at(scenario: &Scenario, time: i64, within: i64) -> i64 {
    let clock = scenario.clock.map(|it| it.time()..it.time() + scenario.lag + scenario.interval * 3 + 6 * SECOND);
    let mut troubles: Vec<_> =
        scenario.stall.clone().map(|(_, time)| time).into_iter().chain(scenario.pause.clone()).chain(clock).collect();
    troubles.sort_by_key(|it| it.start);
    let start = troubles
        .iter()
        .fold(time + scenario.lag, |start, it| if it.start <= start + within { start.max(it.end) } else { start });
    start + within
}

/// The time that an incident takes to fill enough of the window, and two reports and 15 seconds.
fn time_to_page(scenario: &Scenario) -> i64 {
    let to_fill = match scenario.goal {
        Goal::SuccessRate | Goal::Percentile | Goal::ErrorCount => scenario.window / 6,
        // A backlog from a wrong clock or from new pods can leave a total in doubt for a window.
        Goal::Throughput | Goal::SumOfGauges
            if scenario.has_backlog() && (scenario.has_wrong_clock() || scenario.has_rollout()) =>
        {
            scenario.window * 3 / 2
        }
        // The checkpoint may be too old to catch up from, and then counting starts over.
        Goal::Throughput if scenario.restarts && scenario.pause.is_some() && !scenario.kills.is_empty() => {
            scenario.window * 3 / 2
        }
        Goal::Throughput => scenario.window / 2,
        Goal::WorstGauge | Goal::SumOfGauges => 0,
    };
    // A pod that has been replaced is doubt for two and a half intervals.
    // A backlog that ends behind the clock may still be going on.
    let catch_up = 30 * SECOND * i64::from(scenario.has_backlog() && scenario.lag > 0);
    // A worker counts only from its second scrape on, and scrapes may keep reaching another.
    let turns = scenario.interval * 4 * i64::from(scenario.fleet == Fleet::WorkerPools);
    to_fill
        + turns
        + catch_up
        + scenario.interval * 5 / 2 * i64::from(scenario.has_rollout())
        + scenario.interval * 2
        + 15 * SECOND
}

fn a_page_is_true(Run { scenario, told, .. }: &Run) -> Result<(), String> {
    let in_breach = scenario
        .incident
        .as_ref()
        .map_or(0..0, |it| it.start..known_at(scenario, it.end, scenario.window + 15 * SECOND));
    match told.iter().find(|it| it.change == PAGE && !in_breach.contains(&it.time)) {
        Some(page) => Err(format!("a false page at {} s", page.time / SECOND)),
        None => Ok(()),
    }
}

fn a_breach_pages_in_time(Run { scenario, told, .. }: &Run, incident: &Range<i64>) -> Result<(), String> {
    let due = known_at(scenario, incident.start, time_to_page(scenario));
    match told.iter().any(|it| it.change == PAGE && it.time <= due) {
        true => Ok(()),
        false => Err(format!("no page by {} s", due / SECOND)),
    }
}

fn a_breach_does_not_recover(Run { told, .. }: &Run, incident: &Range<i64>) -> Result<(), String> {
    let since_page = told.iter().skip_while(|it| it.change != PAGE);
    let is_fall =
        |change| matches!(change, AlertChange::Resolved(EndReason::Recovered) | AlertChange::Raised(Alert::Warning));
    match since_page.filter(|it| it.time < incident.end).find(|it| is_fall(it.change)) {
        Some(fall) => Err(format!("an all-clear in the breach, at {} s", fall.time / SECOND)),
        None => Ok(()),
    }
}

fn counts_are_exact(Run { scenario, reports, rows, .. }: &Run) -> Result<(), String> {
    let between_scrapes = |all: &Vec<Report>, worker| {
        let mut own =
            all.iter().filter(|it| it.worker == worker).map(|it| [it.good, it.bad].map(|it| (it + worker) / WORKERS));
        let first = own.next().unwrap_or_default();
        let last = own.next_back().unwrap_or(first);
        (last[0] - first[0], last[1] - first[1])
    };
    let counted = reports.iter().flat_map(|all| match scenario.fleet {
        // Nothing shows what a worker counts before its first scrape, or after its last.
        Fleet::WorkerPools => (0..WORKERS).map(|worker| between_scrapes(all, worker)).collect(),
        _ => Vec::from_iter(all.last().map(|it| (it.good, it.bad))),
    });
    let (good, bad) = counted.fold((0, 0), |all, it| (all.0 + it.0, all.1 + it.1));
    let (total, bad) = ((good + bad) as f64, bad as f64);
    if !scenario.is_of_gauges() && rows[1].value != Some(total) {
        return Err(format!("a count of {:?} for {total}", rows[1].value));
    }
    match rows[0].budget.as_ref().map(|it| (it.total_events, it.bad_events)) {
        _ if scenario.fleet == Fleet::Summaries => Ok(()),
        booked if matches!(scenario.goal, Goal::SuccessRate | Goal::Percentile) && booked != Some((total, bad)) => {
            Err(format!("a budget of {booked:?} for {:?}", (total, bad)))
        }
        _ => Ok(()),
    }
}
