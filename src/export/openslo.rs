//! Objectives that have an error budget, as OpenSLO v1.

use std::time::Duration;

use serde_json::{Value, json};

use crate::objective::parse::duration::short_duration;
use crate::objective::parse::query::matcher;
use crate::objective::{
    BudgetPeriod, BudgetPolicy, Calendar, CalendarUnit, GOOD_OUTCOMES, GoodOrBad, Model, Objective,
};
use crate::promql::{Expr, RuleBuilder, Selection, Shape};

const MAX_NAME_CHARS: usize = 63;
/// A Monday, so it begins a week as well as a month and a quarter.
const CALENDAR_START: &str = "2024-01-01 00:00:00";

/// Also returns what could not be carried over.
pub fn documents(models: &[Model]) -> (Vec<Value>, Vec<String>) {
    let mut documents = Vec::new();
    let mut remarks = Vec::new();
    for model in models {
        for objective in &model.objectives {
            let mut lost = Vec::new();
            if let Some((budget, ratio)) = objective.budget.as_ref().zip(ratio(model, objective, &mut lost)) {
                documents.push(document(model, objective, budget, &ratio));
                lost.push("its window, alerts, minimum sample size and responses are left out, and all environments count as one".into());
            } else {
                lost = vec![
                    "it is left out, because OpenSLO needs a share of good events, and this target gives none".into(),
                ];
            }
            remarks.extend(lost.into_iter().map(|what| format!("{} {}: {what}", model.key, objective.name)));
        }
    }
    (documents, remarks)
}

fn document(model: &Model, objective: &Objective, budget: &BudgetPolicy, ratio: &Value) -> Value {
    let name = name(model, objective);
    let mut goal =
        json!({"displayName": clipped(&objective.name), "target": ((1.0 - budget.allowed) * 1e12).round() / 1e12});
    if objective.query.is_some() {
        goal["timeSliceWindow"] = in_minutes(objective.window).into();
    }
    let mut metadata =
        json!({"name": name, "displayName": clipped(&model.title), "labels": {"requirement": model.key}});
    for (label, value) in model.own_labels() {
        metadata["labels"][label] = json!(value);
    }
    for (name, url) in &model.urls {
        metadata["annotations"][format!("{name}_url")] = json!(url);
    }
    json!({
        "apiVersion": "openslo/v1",
        "kind": "SLO",
        "metadata": metadata,
        "spec": {
            "service": model.key.domain().to_lowercase(),
            "indicator": {"metadata": {"name": name}, "spec": {"ratioMetric": ratio}},
            "timeWindow": [time_window(&budget.period)],
            "budgetingMethod": if objective.query.is_some() { "RatioTimeslices" } else { "Occurrences" },
            "objectives": [goal],
        },
    })
}

/// OpenSLO has no seconds.
fn in_minutes(length: Duration) -> String {
    short_duration(Duration::from_mins(length.as_secs().div_ceil(60)))
}

fn time_window(period: &BudgetPeriod) -> Value {
    match period {
        BudgetPeriod::Rolling(length) => json!({"duration": in_minutes(*length), "isRolling": true}),
        BudgetPeriod::Calendar(Calendar { unit, zone }) => {
            let duration = match unit {
                CalendarUnit::Week => "1w",
                CalendarUnit::Month => "1M",
                CalendarUnit::Quarter => "1Q",
            };
            let calendar = json!({"startTime": CALENDAR_START, "timeZone": zone.name()});
            json!({"duration": duration, "isRolling": false, "calendar": calendar})
        }
    }
}

/// A label of DNS, which the metric's place keeps distinct where it is cut.
fn name(model: &Model, objective: &Objective) -> String {
    let whole =
        format!("{}-{}", model.key, objective.name).to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let place = model.objectives.iter().position(|it| it.name == objective.name).unwrap_or_default();
    let is_whole = whole.len() <= MAX_NAME_CHARS && objective.name.is_ascii() && !whole.ends_with('-');
    if is_whole { whole } else { format!("{}-{place}", &whole[..whole.len().min(MAX_NAME_CHARS - 4)]) }
}

fn clipped(text: &str) -> String {
    text.chars().take(MAX_NAME_CHARS).collect()
}

fn source(query: &Expr) -> Value {
    json!({"metricSource": {"type": "Prometheus", "spec": {"query": query.to_string()}}})
}

fn ratio(model: &Model, objective: &Objective, lost: &mut Vec<String>) -> Option<Value> {
    if let Some(query) = &objective.query {
        let result = Expr::verbatim(&query.over(objective.window));
        let share = match objective.whole_share()? / objective.query_scale().roughly(1.0) {
            1.0 => result,
            whole => result / whole,
        };
        let kind = if objective.source.shows_bad_share { "failure" } else { "success" };
        return Some(json!({"counter": false, "rawType": kind, "raw": source(&share)}));
    }
    if !objective.overrides.is_empty() {
        lost.push("every group has the one target, and not its override".into());
    }
    if objective.counts_flags() || objective.source.satisfied.is_some() {
        return None;
    }
    let inputs = RuleBuilder::new(objective, model).inputs;
    let all = inputs.iter().find(|input| matches!(input.shape, Shape::Total(_) | Shape::Histogram))?;
    let taken = &all.series.name;
    let selector = objective.source.selector.as_ref();
    if selector.and_then(|it| it.written_name.as_ref()).is_none_or(|name| {
        !taken.starts_with(name.trim_end_matches("_bucket")) || taken.ends_with("_total") != name.ends_with("_total")
    }) {
        lost.push(format!("its metric is taken to be `{taken}`; check that name"));
    }
    if selector.is_none() {
        lost.push("only the tag `requirement` is read, not `req`".into());
    }
    let marked = inputs.iter().filter(|input| matches!(input.shape, Shape::Marked(_)));
    let marked = marked.min_by_key(|input| input.series.name != *taken);
    let (side, part) = match &objective.source.good_or_bad {
        Some(GoodOrBad::Bad(_)) => ("bad", marked?.counters()?),
        Some(GoodOrBad::Good(_)) => ("good", marked?.counters()?),
        Some(GoodOrBad::Outcome) => {
            lost.push("only the label `outcome` is read, not `result` or `status`".into());
            ("good", all.counters()?.with(&matcher("outcome", "=~", GOOD_OUTCOMES)))
        }
        None => {
            let edge = all.scale.inverse().exactly(objective.target.limit);
            lost.push(format!("it needs a bucket edge at {edge}"));
            (if objective.target.is_upper_limit() { "good" } else { "bad" }, all.series.up_to(edge))
        }
    };
    let by: Vec<_> = objective.by.iter().map(String::as_str).collect();
    // Tools take the rate of a plain sum of counters, so there can be only one selector.
    let sum = |counters: Selection| {
        let series = counters.selectors().next()?;
        Some(source(&if by.is_empty() { series.apply("sum") } else { series.by("sum", &by) }))
    };
    Some(json!({"counter": true, side: sum(part)?, "total": sum(all.counters()?)?}))
}
