//! A metric's `telemetry` block.

use std::time::Duration;

use super::derivation;
use super::keys::{self, choice, read};
use crate::objective::parse::duration;
use crate::objective::{Aggregate, Combine, Divisor, GoodOrBad, NoData, ParseError, Query, Selector, ThresholdUnit};
use crate::requirement::Problems;
use crate::requirement::yaml::Field;
use crate::telemetry::name;
use crate::telemetry::unit::Unit;

#[derive(Default)]
pub struct TelemetryBlock {
    pub select: Option<Selector>,
    pub good_or_bad: Option<GoodOrBad>,
    pub aggregate: Option<Aggregate>,
    pub combine: Option<Combine>,
    pub by: Vec<String>,
    pub incident_per: Vec<String>,
    pub unit: Option<Unit>,
    pub window: Option<Duration>,
    pub hold: Option<Duration>,
    pub clear_after: Option<Duration>,
    pub no_data: NoData,
    pub alert: Option<bool>,
    pub trust_estimates: bool,
    pub query: Option<Query>,
    pub backend: Option<bool>,
    pub divisor: Option<Divisor>,
    pub satisfied: Option<Duration>,
    pub relative_to: Option<Duration>,
    pub attribute: Option<String>,
}

impl TelemetryBlock {
    pub fn read(block: &Field<'_>, problems: &mut Problems) -> Self {
        keys::check_closed(block, &keys::TELEMETRY_KEYS, problems);
        for entry in block.entries().filter(|entry| !entry.is_given() && !entry.is_list() && entry.name != "budget") {
            problems.error(
                "telemetry",
                entry.span(),
                format!("`{}` is empty", entry.name),
                "give it a value, or remove it",
            );
        }
        let query = query(block, problems);
        let good = read(&block.get("good"), "selector", problems, Selector::parse).map(GoodOrBad::Good);
        let bad = read(&block.get("bad"), "selector", problems, Selector::parse).map(GoodOrBad::Bad);
        if good.is_some() && bad.is_some() {
            problems.error(
                "telemetry",
                block.get("bad").name_span(),
                "`good` and `bad` are both given",
                "keep one of them",
            );
        }
        let combines = [
            ("sum", Combine::Sum),
            ("mean", Combine::Mean),
            ("avg", Combine::Mean),
            ("min", Combine::Min),
            ("max", Combine::Max),
        ];
        let silences = [("alert", NoData::Alert), ("critical", NoData::Critical), ("ok", NoData::Ok)];
        let by = label_names(&block.get("by"), problems);
        let incident_per = label_names(&block.get("incident_per"), problems);
        for label in incident_per.iter().filter(|label| !by.contains(label) && *label != "environment") {
            let message = format!("`incident_per` names `{label}`, which is not among the `by` labels");
            problems.error("telemetry", block.get("incident_per").span(), message, format!("add `{label}` to `by`"));
        }
        let stated = Some(block.get("aggregate")).filter(|it| !it.is("apdex"));
        let stated = stated.and_then(|it| read(&it, "aggregate", problems, aggregate));
        let divisor = derivation::divisor(block, stated, problems);
        let satisfied = derivation::satisfied(block, problems);
        // Unless `good` says otherwise, every request can satisfy.
        let all = satisfied.and_then(|_| Selector::parse("{}").ok()).map(GoodOrBad::Good);
        Self {
            select: read(&block.get("select"), "selector", problems, Selector::parse),
            good_or_bad: good.or(bad).or(all),
            aggregate: query
                .as_ref()
                .map(|_| Aggregate::Last)
                .or(divisor.as_ref().map(|_| Aggregate::Quotient))
                .or(stated),
            divisor,
            satisfied,
            relative_to: read(&block.get("relative_to"), "duration", problems, derivation::time_ago),
            attribute: read(&block.get("attribute"), "telemetry", problems, |it| Ok(name::normalize_label(it))),
            query,
            backend: flag(&block.get("backend"), problems),
            combine: read(&block.get("combine"), "telemetry", problems, |text| choice(text, &combines)),
            by,
            incident_per,
            unit: read(&block.get("unit"), "unit", problems, source_unit),
            window: read(&block.get("window"), "duration", problems, window),
            hold: read(&block.get("for"), "duration", problems, duration::duration),
            clear_after: read(&block.get("clear_after"), "duration", problems, duration::duration),
            no_data: read(&block.get("no_data"), "telemetry", problems, |text| choice(text, &silences))
                .unwrap_or_default(),
            alert: flag(&block.get("alert"), problems),
            trust_estimates: flag(&block.get("trust_estimates"), problems).unwrap_or_default(),
        }
    }
}

fn label_names(field: &Field<'_>, problems: &mut Problems) -> Vec<String> {
    let lists = field.items().into_iter().filter_map(|labels| read(&labels, "telemetry", problems, Ok));
    let labels = lists.flat_map(|labels| labels.split([',', ' ']));
    labels.filter(|label| !label.is_empty()).map(name::normalize_label).collect()
}

fn query(block: &Field<'_>, problems: &mut Problems) -> Option<Query> {
    let (query, doubt) = read(&block.get("query"), "query", problems, Query::parse)?;
    if let Some(why) = doubt {
        problems.warning(
            "query",
            block.get("query").span(),
            format!("this is not PromQL: {why}"),
            "correct it, unless your backend has a dialect that reads it",
        );
    }
    let is_idle = |key: &Field<'_>| key.exists() && !key.is("last") && key.flag() != Some(true);
    let of_series = ["select", "good", "bad", "aggregate", "backend", "divide_by", "satisfied", "attribute"];
    for key in of_series.map(|key| block.get(key)).into_iter().filter(is_idle) {
        problems.error(
            "telemetry",
            key.name_span(),
            format!("`query` gives the value itself, so `{}` has no use", key.name),
            "keep one of them",
        );
    }
    Some(query)
}

pub fn aggregate(text: &str) -> Result<Aggregate, ParseError> {
    let remedy = "use a percentile such as p95, or mean, max, min, count, sum, rate, last, apdex, age, time_left or time_to_zero";
    Aggregate::parse(text).ok_or_else(|| ParseError::new(format!("`{text}` is not an aggregate"), remedy))
}

pub fn window(text: &str) -> Result<Duration, ParseError> {
    let length = duration::duration(text)?;
    if length < Duration::from_secs(1) {
        return Err(ParseError::new(format!("`{text}` is too short for a window"), "use one second or more"));
    }
    Ok(length)
}

fn source_unit(text: &str) -> Result<Unit, ParseError> {
    if text == "1" { Ok(Unit::RATIO) } else { ThresholdUnit::parse(text).map(|parsed| parsed.unit) }
}

pub fn flag(field: &Field<'_>, problems: &mut Problems) -> Option<bool> {
    read(field, "telemetry", problems, |text| {
        field.flag().map_or_else(|| choice(text, &[("true", true), ("false", false)]), Ok)
    })
}
