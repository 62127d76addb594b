//! Objectives that have an error budget, as OpenSLO v1.

use std::time::Duration;

use serde_json::{Value, json};

use crate::objective::parse::query::{duration, label};
use crate::objective::{GOOD_OUTCOMES, GoodOrBad, Model, Objective};
use crate::promql::rules::{Expressions, up_to};
use crate::promql::{Input, Shape};

const MAX_NAME_CHARS: usize = 63;

/// Also returns what could not be carried over.
pub fn documents(models: &[Model]) -> (Vec<Value>, Vec<String>) {
    let (mut documents, mut remarks) = (Vec::new(), Vec::new());
    for (model, objective) in models.iter().flat_map(|model| model.objectives.iter().map(move |it| (model, it))) {
        let mut lost = Vec::new();
        match objective.budget.zip(ratio(model, objective, &mut lost)) {
            None => {
                lost = vec![
                    "it is left out, because OpenSLO needs a share of good events, and this target gives none".into(),
                ]
            }
            Some((budget, ratio)) => {
                let name = name(model, objective);
                // OpenSLO has no seconds.
                let period = Duration::from_mins(budget.period.as_secs().div_ceil(60));
                let mut goal =
                    json!({"displayName": objective.name, "target": ((1.0 - budget.allowed) * 1e12).round() / 1e12});
                if objective.query.is_some() {
                    goal["timeSliceWindow"] =
                        duration(Duration::from_mins(objective.window.as_secs().div_ceil(60))).into();
                }
                documents.push(json!({
                    "apiVersion": "openslo/v1",
                    "kind": "SLO",
                    "metadata": {"name": name, "displayName": model.title, "labels": {"requirement": model.key}},
                    "spec": {
                        "service": model.key.domain().to_lowercase(),
                        "indicator": {"metadata": {"name": name}, "spec": {"ratioMetric": ratio}},
                        "timeWindow": [{"duration": duration(period), "isRolling": true}],
                        "budgetingMethod": if objective.query.is_some() { "RatioTimeslices" } else { "Occurrences" },
                        "objectives": [goal],
                    },
                }));
                lost.push("its window, alerts, minimum sample size and responses are left out, and all environments count as one".into());
            }
        }
        remarks.extend(lost.into_iter().map(|what| format!("{} {}: {what}", model.key, objective.name)));
    }
    (documents, remarks)
}

/// A label of DNS, which the metric's place keeps distinct where it is cut.
fn name(model: &Model, objective: &Objective) -> String {
    let whole =
        format!("{}-{}", model.key, objective.name).to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let place = model.objectives.iter().position(|it| it.name == objective.name).unwrap_or_default();
    let is_whole = whole.len() <= MAX_NAME_CHARS && objective.name.is_ascii() && !whole.ends_with('-');
    if is_whole { whole } else { format!("{}-{place}", &whole[..whole.len().min(MAX_NAME_CHARS - 4)]) }
}

fn source(query: String) -> Value {
    json!({"metricSource": {"type": "Prometheus", "spec": {"query": query}}})
}

fn ratio(model: &Model, objective: &Objective, lost: &mut Vec<String>) -> Option<Value> {
    if let Some(query) = &objective.query {
        let share = match objective.whole_share()? / objective.query_scale().roughly(1.0) {
            1.0 => query.over(objective.window),
            whole => format!("({}\n) / {whole}", query.over(objective.window)),
        };
        return Some(
            json!({"counter": false, "rawType": if objective.source.shows_bad_share { "failure" } else { "success" }, "raw": source(share)}),
        );
    }
    let inputs = Expressions::of(objective, model).inputs;
    let by = if objective.by.is_empty() {
        String::new()
    } else {
        format!(" by ({})", objective.by.iter().map(|it| label(it)).collect::<Vec<_>>().join(", "))
    };
    let sum = |input: &Input, ending: &str, more: &[&str]| {
        Some(source(format!("sum{by} ({})", input.selectors(ending, more).first()?)))
    };
    let counted = |input: &Input| match input.shape {
        Shape::Total(Some(edge)) | Shape::Marked(Some(edge)) => sum(input, "_bucket", &[&format!("le=\"{edge}\"")]),
        _ => sum(input, "", &[]),
    };
    let all = inputs.iter().find(|input| matches!(input.shape, Shape::Total(_) | Shape::Classic))?;
    let marked = || {
        inputs
            .iter()
            .filter(|input| matches!(input.shape, Shape::Marked(_)))
            .min_by_key(|input| input.name != all.name)
            .and_then(counted)
    };
    if objective.source.selector.as_ref().and_then(|it| it.written_name.as_ref()).is_none_or(|name| {
        !all.name.starts_with(name.trim_end_matches("_bucket"))
            || all.name.ends_with("_total") != name.ends_with("_total")
    }) {
        lost.push(format!("its metric is taken to be `{}`; check that name", all.name));
    }
    let (side, part, total) = match &objective.source.good_or_bad {
        Some(GoodOrBad::Bad(_)) => ("bad", marked()?, counted(all)?),
        Some(GoodOrBad::Good(_)) => ("good", marked()?, counted(all)?),
        Some(GoodOrBad::Outcome) => {
            lost.push("only the label `outcome` is read, not `result` or `status`".into());
            ("good", sum(all, "", &[&format!("outcome=~\"{GOOD_OUTCOMES}\"")])?, counted(all)?)
        }
        None => {
            let edge = all.scale.inverse().exactly(objective.target.limit);
            lost.push(format!("it needs a bucket edge at {edge}"));
            let below = if edge.fract() == 0.0 { up_to(edge) } else { format!("le=\"{edge}\"") };
            (
                if objective.target.is_upper_limit() { "good" } else { "bad" },
                sum(all, "_bucket", &[&below])?,
                sum(all, "_count", &[])?,
            )
        }
    };
    Some(json!({"counter": true, side: part, "total": total}))
}
