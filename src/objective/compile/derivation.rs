//! The keys that work a value out from more than one aggregate of one metric, and what each needs beside it.

use std::time::Duration;

use super::keys::read;
use crate::objective::parse::duration;
use crate::objective::{Aggregate, Combine, Divisor, Objective, ParseError, Selector};
use crate::requirement::Problems;
use crate::requirement::yaml::Field;
use crate::telemetry::name;
use crate::telemetry::unit::Dimension;

const LONGEST_AGO: Duration = Duration::from_hours(7 * 24);

pub fn divisor(block: &Field<'_>, stated: Option<Aggregate>, problems: &mut Problems) -> Option<Divisor> {
    let selector = read(&block.get("divide_by"), "selector", problems, |text| match text.parse::<f64>() {
        Ok(_) => Err(ParseError::new("`divide_by` takes a metric, not a number", "multiply the limit by it instead")),
        Err(_) => Selector::parse(text),
    })?;
    if stated.is_some_and(|it| !matches!(it, Aggregate::Last | Aggregate::Count | Aggregate::Rate)) {
        let message = "`divide_by` divides the latest values of gauges, or the increases of counters";
        let remedy = "remove `aggregate`, or say which with `last` or `count`";
        problems.error("telemetry", block.get("aggregate").span(), message, remedy);
    }
    Some(Divisor { selector, of_totals: stated.map(Aggregate::is_total) })
}

pub fn satisfied(block: &Field<'_>, problems: &mut Problems) -> Option<Duration> {
    let [aggregate, satisfied] = ["aggregate", "satisfied"].map(|key| block.get(key));
    if aggregate.is("apdex") && !satisfied.exists() {
        let message = "an Apdex score needs the longest time that satisfies";
        problems.error("telemetry", aggregate.span(), message, "add it, as in `satisfied: 250ms`");
    }
    read(&satisfied, "duration", problems, |text| match duration::duration(text)? {
        Duration::ZERO => Err(ParseError::new("nothing is as quick as that", "use a time such as 250ms")),
        length => Ok(length),
    })
}

pub fn time_ago(text: &str) -> Result<Duration, ParseError> {
    match duration::duration(text.trim_end_matches(" ago"))? {
        ago if ago > LONGEST_AGO => Err(ParseError::new(format!("`{text}` is too long ago"), "use a week or less")),
        ago => Ok(ago),
    }
}

/// Reports the keys that can each be read, but not together. `limit` is the field of the limit's unit.
pub fn check(objective: &Objective, block: &Field<'_>, limit: &Field<'_>, problems: &mut Problems) {
    let Objective { aggregate, source, unit, .. } = objective;
    let mut refuse = |field: &Field<'_>, message: &str, remedy: &str| {
        problems.error("telemetry", field.span(), message, remedy);
    };
    for (key, others) in [
        ("divide_by", &["good", "bad", "satisfied"][..]),
        ("satisfied", &["bad"]),
        ("relative_to", &["budget"]),
        ("attribute", &["divide_by"]),
    ] {
        for other in others.iter().filter(|other| block.get(key).exists() && block.get(other).exists()) {
            refuse(&block.get(key), &format!("`{key}` does not go with `{other}`"), "keep one of them");
        }
    }
    let named = Aggregate::split_name(name::stem(&name::normalize(&objective.name)).0).1;
    if source.divisor.is_some() && matches!(named, Some(Aggregate::Percentile(_))) {
        let remedy = "name the metric for what it is, or divide the percentiles in a `query`";
        refuse(&block.get("divide_by"), "a quotient has no percentile, but the metric's name ends with one", remedy);
    }
    if aggregate.gives_time() && (unit.unit.dimension != Dimension::Time || unit.unit.per.is_some()) {
        refuse(limit, &format!("`{aggregate}` gives a time, but the threshold is not one"), "use a unit such as hours");
    }
    if aggregate.gives_time() && objective.combine == Some(Combine::Sum) {
        refuse(
            &block.get("combine"),
            &format!("each series has its own `{aggregate}`"),
            "use `min` or `max`, or remove it",
        );
    }
    if *aggregate == Aggregate::TimeToZero && !objective.target.operator.is_above() {
        let message = "`time_to_zero` is the time that is left, so more of it is better";
        refuse(&block.get("aggregate"), message, "use the operator \">\"");
    }
    if source.satisfied.is_some() && !objective.target.operator.is_above() {
        refuse(&block.get("satisfied"), "a higher Apdex score is better", "use the operator \">=\"");
    }
    if source.attribute.is_some()
        && source.satisfied.is_none()
        && (objective.is_ratio() || block.get("aggregate").is("count"))
    {
        let remedy = "give an `aggregate` such as `mean` or `sum`, or remove `attribute`";
        refuse(&block.get("attribute"), "this counts events, whatever their `attribute`", remedy);
    }
    if source.attribute.is_some() && objective.asks_for_backend == Some(true) {
        let remedy = "remove `backend`, and send the spans or logs here";
        refuse(&block.get("attribute"), "a metrics backend has no spans or log records", remedy);
    }
    if let Some(ago) = objective.relative_to {
        if unit.unit.dimension != Dimension::Fraction {
            refuse(limit, "`relative_to` gives a share, but the threshold is not one", "use `percent` or `ratio`");
        }
        if ago < objective.window {
            let message = "`relative_to` is shorter than the window, so the two windows would overlap";
            refuse(&block.get("relative_to"), message, "look further back, or shorten the window");
        }
    }
}
