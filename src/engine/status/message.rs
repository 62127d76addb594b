//! Verdicts in words.

use crate::engine::aggregate::estimate::Unknown;
use crate::engine::aggregate::verdict::Verdict;
use crate::engine::aggregate::{Aggregated, InsufficientReason, Measurement, NoValueReason, ValueKind};
use crate::engine::plan::CompiledObjective;
use crate::engine::types::{Level, State};
use crate::objective::parse::duration;
use crate::objective::{Aggregate, Objective};
use crate::telemetry::unit::Scale;
use crate::text::{number, plural};

pub(in crate::engine) fn verdict(
    compiled: &CompiledObjective,
    verdict: &Verdict,
    missing_edges: &[String],
    is_too_rough: bool,
) -> String {
    let objective = compiled.objective();
    let name = &objective.name;
    let window = duration::short_duration(objective.window);
    let measured = match verdict.aggregated {
        Aggregated::Missing | Aggregated::Idle if verdict.state == State::Ok => {
            return format!("{name} is absent, which means that all is well");
        }
        Aggregated::Missing if objective.pages_on_silence_after().is_some() => {
            return format!("{name} has no recent data");
        }
        Aggregated::Missing if let Some(attribute) = &objective.source.attribute => {
            return format!("{name} has no data in the last {window} with a number in `{attribute}`");
        }
        Aggregated::Missing if let Some(divisor) = &objective.source.divisor => {
            return format!("{name} has no data in the last {window} that pairs with `{}`", divisor.selector.text);
        }
        Aggregated::Missing if objective.aggregate.reads_unix_time() => {
            return format!("{name} has no series that holds a time");
        }
        Aggregated::Missing => return format!("{name} has no data in the last {window}"),
        Aggregated::Idle if verdict.is_partial => {
            return format!("{name} has no events among the samples that were taken");
        }
        Aggregated::Idle if let Some(ago) = objective.relative_to => {
            return format!(
                "{name} is reported, but has no value both now and from {} ago",
                duration::short_duration(ago)
            );
        }
        Aggregated::Idle if let Some(divisor) = &objective.source.divisor => {
            return format!("{name} has no value, because `{}` gives nothing to divide by", divisor.selector.text);
        }
        Aggregated::Idle if objective.aggregate == Aggregate::TimeToZero => {
            return format!("{name} has no trend yet, which takes three reports over half a window of {window}");
        }
        Aggregated::Idle => return format!("{name} is reported, but nothing happened in the last {window}"),
        Aggregated::NoValue(fault) => return format!("{name} has no value: {}", explain_fault(fault, objective)),
        Aggregated::Measured(measured) => measured,
    };
    let estimate = measured.estimate;
    let unit = &objective.unit.text;
    let show = |value| number(value, &compiled.limits);
    let mut text = format!("{name} is {} {unit}", show(estimate.value));
    if measured.kind != ValueKind::Observations || estimate.high.at - estimate.low.at > estimate.value.abs() / 1000.0 {
        text += &match (estimate.low.at.is_finite(), estimate.high.at.is_finite()) {
            (true, true) if estimate.low.at < estimate.high.at => {
                format!(" (between {} and {})", show(estimate.low.at), show(estimate.high.at))
            }
            (true, false) => " or more".to_owned(),
            (false, true) => " or less".to_owned(),
            _ => String::new(),
        };
    }
    if objective.aggregate == Aggregate::TimeToZero && estimate.value >= objective.forecast_horizon() {
        text += " or more";
    }
    if let Some(ago) = objective.relative_to {
        text += &format!(" of its value {} ago", duration::short_duration(ago));
    }
    text += &standing(objective, verdict);
    text += &insufficient(objective, &measured, verdict.effective.level.is_some());
    if objective.is_estimate() {
        text += "; its query gives an estimate";
    }
    if !verdict.observed.is_certain {
        text += &match measured.kind {
            _ if let Some(unknown) = estimate.widened_by => format!("; {}", explain_unknown(unknown, objective)),
            _ if is_too_rough => "; the backend's increases are too rough to decide it".to_owned(),
            ValueKind::Latest => {
                "; its series or quantiles lie on both sides of a limit, and a histogram would decide it".to_owned()
            }
            ValueKind::Events if let Some(satisfied) = objective.source.satisfied => {
                let [first, second] = [satisfied, satisfied * 4].map(duration::short_duration);
                format!("; to decide it, add a bucket edge at {first} and at {second}")
            }
            ValueKind::Events if !objective.is_ratio() => "; some events may not be those that it counts".to_owned(),
            ValueKind::Events => "; some events are known neither as good nor as bad".to_owned(),
            ValueKind::Observations if objective.aggregate == Aggregate::Mean => {
                "; the histogram's sum would decide it".to_owned()
            }
            ValueKind::Observations if estimate.is_exponential => format!(
                "; to decide it, use finer exponential buckets, or an explicit bucket edge at {}",
                missing_edges.join(" and at ")
            ),
            ValueKind::Observations => {
                format!("; to decide it, add a bucket edge at {}", missing_edges.join(" and at "))
            }
        };
    }
    text
}

/// To follow the verdict's sentence.
pub fn doubt(verdict: &Verdict, may_lack_datagrams: bool) -> &'static str {
    match (verdict.is_disputed, verdict.is_partial) {
        (true, true) => "; that is partial and in doubt, because data was lost or is missing",
        (true, false) if may_lack_datagrams => "; that is in doubt, because StatsD lines may be lost or sampled",
        (true, false) => "; that is in doubt, because reports are missing",
        (false, true) => "; that is partial, because data was lost",
        (false, false) => "",
    }
}

fn standing(objective: &Objective, verdict: &Verdict) -> String {
    let target = objective.target;
    let effective = verdict.effective;
    match effective.cause {
        Some(_) if effective.misses_target == Some(true) => format!(", which misses the target {target}"),
        Some(cause) if cause == target.negated() => format!(", which may miss the target {target}"),
        Some(cause) => {
            let is_critical =
                effective.level == Some(Level::Critical) || objective.critical.conditions.contains(&cause);
            let verb = if effective.is_proven { "is" } else { "may be" };
            format!(", which {verb} past the {} limit {cause}", if is_critical { "critical" } else { "warning" })
        }
        None if verdict.state == State::Ok && effective.misses_target == Some(false) => {
            format!(", which meets the target {target}")
        }
        None if verdict.observed.misses_target == Some(true) && verdict.state >= State::Warning => {
            format!(", which misses the target {target}")
        }
        None => format!(", against the target {target}"),
    }
}

fn insufficient(objective: &Objective, measured: &Measurement, breaches: bool) -> String {
    let samples = measured.samples.round();
    let needed = objective.min_samples;
    match measured.insufficient {
        None => String::new(),
        Some(InsufficientReason::Samples(_)) if breaches => {
            format!(" even if {} were filled up to {needed} with good ones", plural(samples, "sample"))
        }
        Some(InsufficientReason::Samples(_)) => {
            let are = if samples == 1.0 { "is" } else { "are" };
            format!(", but a verdict needs {} and there {are} {samples}", plural(needed, "sample"))
        }
        Some(InsufficientReason::Time) => {
            format!(", but a whole window of {} has not been watched yet", duration::short_duration(objective.window))
        }
        Some(InsufficientReason::Stalled) => ", but the backend has stopped getting its samples".to_owned(),
        Some(InsufficientReason::Schedule) => ", and will be judged at its next scheduled evaluation".to_owned(),
    }
}

fn explain_unknown(unknown: Unknown, objective: &Objective) -> &'static str {
    match unknown {
        Unknown::Attributes => "some of its events have no attributes",
        Unknown::Unit if objective.whole_share().is_none() => {
            "the backend has dropped its unit, so set `telemetry.unit`"
        }
        Unknown::Unit => {
            "its source has no unit and may be a fraction, so set `telemetry.unit` to `ratio` or `percent`"
        }
        Unknown::Start => {
            "one of its totals may or may not have begun again from zero, and a `_created` line would tell"
        }
        Unknown::Divisor => "several series of `divide_by` match one of `select`, so narrow it",
        Unknown::Trend => "that is a forecast from its trend",
        Unknown::LastTime => "its source has said 0 since it was first seen",
        Unknown::Past => "its value now or then is known only within bounds",
        Unknown::Weight => "that rests on how many one sampled span or line stands for",
        Unknown::Type => {
            "its source has no type yet and may be a counter, so set `telemetry.aggregate` to `last` or `count`"
        }
    }
}

fn explain_fault(fault: NoValueReason, objective: &Objective) -> String {
    let marker = objective.source.marker().map_or("", |marker| &marker.text);
    match fault {
        NoValueReason::MoreMarkedThanTotal if marker.is_empty() => {
            "its points are not all 0 or 1, so they are no rate".to_owned()
        }
        NoValueReason::MoreMarkedThanTotal => format!("`{marker}` counts more events than there are in total"),
        NoValueReason::GoodNeverSeen => format!("no series has ever matched `{marker}`"),
        NoValueReason::LabelNeverSeen if let Some(divisor) = &objective.source.divisor => format!(
            "`{}` is reported, but nothing to divide by it; for failures that are absent until the first, use `bad`",
            divisor.selector.text
        ),
        NoValueReason::NotAUnixTime => "its source holds no Unix time; if it is a length of time, remove `aggregate`".to_owned(),
        NoValueReason::MixedOperands => "one side of `divide_by` is a counter and the other a gauge; if both are gauges set `aggregate: last`, or else use a `query`".to_owned(),
        NoValueReason::LabelNeverSeen => format!("none of its series has the labels that `{marker}` asks about"),
        NoValueReason::UnixTime => "its source holds a Unix time and no duration; set `telemetry.aggregate` to `age` or `time_left`".to_owned(),
        NoValueReason::NotAFlag => "its source is named like a flag, but is more than 1; set `telemetry.unit`".to_owned(),
        NoValueReason::NoBuckets => format!("its source has neither buckets nor a {} quantile", objective.aggregate),
        NoValueReason::UnknownType => "CSV does not say if its points are amounts or timings; use k6's JSON, or select the name with `_sum` or `_count`".to_owned(),
        NoValueReason::NoBackend => "it is fed by a backend, and there is none here".to_owned(),
        NoValueReason::NotAnsweredYet => "the backend has not answered yet".to_owned(),
        NoValueReason::BackendFailing => "the backend fails".to_owned(),
        NoValueReason::QueryRefused => "the backend refuses its query".to_owned(),
        NoValueReason::NoSum => "its source has no sum".to_owned(),
    }
}

/// The bucket edges that would decide the verdict.
pub fn missing_edges(objective: &Objective, verdict: &Verdict, bucket_unit: Option<(&str, Scale)>) -> Vec<String> {
    let Some(measured) =
        verdict.measured().filter(|it| it.kind == ValueKind::Observations && it.estimate.widened_by.is_none())
    else {
        return Vec::new();
    };
    let is_open = |limit: &f64| {
        objective.breach_conditions().any(|it| it.limit == *limit && measured.estimate.decide(it).is_none())
    };
    let (unit, scale) = bucket_unit.unwrap_or((&objective.unit.text, Scale::ONE));
    let limits =
        objective.limits().into_iter().filter(|limit| is_open(limit) && objective.aggregate != Aggregate::Mean);
    limits.map(|limit| format!("{} {unit}", scale.inverse().exactly(limit))).collect()
}
