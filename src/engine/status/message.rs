//! Verdicts in words.

use crate::engine::aggregate::verdict::Verdict;
use crate::engine::aggregate::{Basis, Fault, Measured, Reading, Shortfall};
use crate::engine::plan::Entry;
use crate::engine::{Level, State};
use crate::objective::parse::duration;
use crate::objective::{Aggregate, Objective};
use crate::text::number;

pub(in crate::engine) fn verdict(
    entry: &Entry,
    verdict: &Verdict,
    missing_edges: &[String],
    is_blurred: bool,
) -> String {
    let objective = entry.objective();
    let (name, window) = (&objective.name, duration::short_duration(objective.window));
    let measured = match verdict.reading {
        Reading::Missing | Reading::Idle if verdict.state == State::Ok => {
            return format!("{name} is absent, which means that all is well");
        }
        Reading::Missing => return format!("{name} has no data in the last {window}"),
        Reading::Idle => return format!("{name} is reported, but nothing happened in the last {window}"),
        Reading::Faulty(fault) => return format!("{name} has no value: {}", explain_fault(fault, objective)),
        Reading::Measured(measured) => measured,
    };
    let (estimate, unit) = (measured.estimate, &objective.unit.text);
    let show = |value| number(value, &entry.limits);
    let mut text = format!("{name} is {} {unit}", show(estimate.value));
    if measured.basis != Basis::Observations || estimate.high.at - estimate.low.at > estimate.value.abs() / 1000.0 {
        text += &match (estimate.low.at.is_finite(), estimate.high.at.is_finite()) {
            (true, true) if estimate.low.at < estimate.high.at => {
                format!(" (between {} and {})", show(estimate.low.at), show(estimate.high.at))
            }
            (true, false) => " or more".to_owned(),
            (false, true) => " or less".to_owned(),
            _ => String::new(),
        };
    }
    text += &standing(objective, verdict);
    text += &shortfall(objective, &measured, verdict.ruling.level.is_some());
    if objective.is_estimate() {
        text += "; its query gives an estimate";
    }
    if !verdict.observed.is_certain {
        text += &match measured.basis {
            _ if is_blurred => "; the backend's increases are too rough to decide it".to_owned(),
            Basis::Latest => "; its series lie on both sides of a limit, and a histogram would decide it".to_owned(),
            Basis::Events => "; some events are known neither as good nor as bad".to_owned(),
            Basis::Observations if objective.aggregate == Aggregate::Mean => {
                "; the histogram's sum would decide it".to_owned()
            }
            Basis::Observations if estimate.is_exponential => format!(
                "; to decide it, use finer exponential buckets, or an explicit bucket edge at {}",
                missing_edges.join(" and at ")
            ),
            Basis::Observations => format!("; to decide it, add a bucket edge at {}", missing_edges.join(" and at ")),
        };
    }
    text
}

fn standing(objective: &Objective, verdict: &Verdict) -> String {
    let (target, ruling) = (objective.target, verdict.ruling);
    match ruling.cause {
        Some(_) if ruling.misses_target == Some(true) => format!(", which misses the target {target}"),
        Some(cause) if cause == target.negated() => format!(", which may miss the target {target}"),
        Some(cause) => {
            let is_critical = ruling.level == Some(Level::Critical) || objective.critical.conditions.contains(&cause);
            let verb = if ruling.is_proven { "is" } else { "may be" };
            format!(", which {verb} past the {} limit {cause}", if is_critical { "critical" } else { "warning" })
        }
        None if verdict.state == State::Ok && ruling.misses_target == Some(false) => {
            format!(", which meets the target {target}")
        }
        None if verdict.observed.misses_target == Some(true) && verdict.state >= State::Warning => {
            format!(", which misses the target {target}")
        }
        None => format!(", against the target {target}"),
    }
}

fn shortfall(objective: &Objective, measured: &Measured, breaches: bool) -> String {
    let (samples, needed) = (measured.samples.round(), objective.min_samples);
    match measured.shortfall {
        None => String::new(),
        Some(Shortfall::Samples(_)) if breaches => {
            format!(" even if {samples} samples were filled up to {needed} with good ones")
        }
        Some(Shortfall::Samples(_)) => format!(", but a verdict needs {needed} samples and there are {samples}"),
        Some(Shortfall::Time) => {
            format!(", but a whole window of {} has not been watched yet", duration::short_duration(objective.window))
        }
        Some(Shortfall::Series) => ", but that is incomplete, because a limit has turned series away".to_owned(),
        Some(Shortfall::Schedule) => ", and will be judged at its next scheduled evaluation".to_owned(),
    }
}

fn explain_fault(fault: Fault, objective: &Objective) -> String {
    let marker = objective.source.marker().map_or("", |marker| &marker.text);
    match fault {
        Fault::MoreMarkedThanTotal if marker.is_empty() => {
            "its points are not all 0 or 1, so they are no rate".to_owned()
        }
        Fault::MoreMarkedThanTotal => format!("`{marker}` counts more events than there are in total"),
        Fault::GoodNeverSeen => format!("no series has ever matched `{marker}`"),
        Fault::NoBuckets => format!("its source has neither buckets nor a {} quantile", objective.aggregate),
        Fault::UnknownType => "CSV does not say if its points are amounts or timings; use k6's JSON, or select the name with `_sum` or `_count`".to_owned(),
        Fault::NoBackend => "it is fed by a backend, and there is none here".to_owned(),
        Fault::NotAnsweredYet => "the backend has not answered yet".to_owned(),
        Fault::BackendFailing => "the backend fails".to_owned(),
        Fault::QueryRefused => "the backend refuses its query".to_owned(),
        Fault::NoSum => "its source has no sum".to_owned(),
    }
}
