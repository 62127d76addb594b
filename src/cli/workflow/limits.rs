//! A fix is judged by what the requirement asked when the work began, and where it was breached.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use serde::Deserialize;

use crate::engine::{MetricStatus, RequirementStatus, State, Threshold};
use crate::intent::{Stored, items};
use crate::objective::parse::duration::short_duration;
use crate::objective::{Model, Objective};
use crate::telemetry::Labels;
use crate::text::metric_label;
use crate::workflow::RecordedLimit;

/// As an intent lists it.
#[derive(Deserialize)]
struct ListedDeviation {
    metric: String,
    #[serde(default)]
    group: Labels,
    threshold: Threshold,
    window: String,
}

fn words(threshold: &Threshold, window: &str) -> String {
    format!("{threshold} over {window}")
}

pub fn of(model: &Model, intent: Option<&Stored>) -> Vec<RecordedLimit> {
    let breached = intent.filter(|it| it.requirement.as_ref() == Some(&model.key));
    let listed = breached.into_iter().flat_map(|it| items(&it.value()["incident"]["deviations"]));
    let deviations: Vec<_> = listed.filter_map(|it| ListedDeviation::deserialize(it).ok()).collect();
    let limit = |objective: &Objective| {
        let breaches = || deviations.iter().filter(|it| it.metric == objective.name);
        RecordedLimit {
            requirement: model.key.clone(),
            metric: objective.name.clone(),
            words: words(&Threshold::of(objective), &short_duration(objective.window)),
            overrides: objective
                .overrides
                .iter()
                .map(|it| words(&Threshold::of(&it.objective), &short_duration(objective.window)))
                .collect(),
            is_optional: objective.is_optional,
            breached_as: breaches().next().map(|it| words(&it.threshold, &it.window)),
            breached_groups: breaches().map(|it| it.group.clone()).collect(),
        }
    };
    model.objectives.iter().map(limit).collect()
}

pub fn in_words(status: &RequirementStatus) -> String {
    let all = status.metrics.iter().map(|it| format!("{} {}", it.name, words(&it.threshold, &it.window)));
    Vec::from_iter(BTreeSet::from_iter(all)).join("; ")
}

/// Fails unless `status` is a verdict on `limit`. Returns what leaves room for doubt.
pub fn compare(limit: &RecordedLimit, status: &RequirementStatus) -> Result<Vec<String>> {
    let RecordedLimit { requirement: key, metric, words: asked, .. } = limit;
    let rows: Vec<_> = status.metrics.iter().filter(|it| it.name == *metric).collect();
    let was_asked = |words: &String| words == asked || limit.overrides.contains(words);
    ensure!(
        rows.iter().all(|it| was_asked(&words(&it.threshold, &it.window))) && (limit.is_optional || !rows.is_empty()),
        "{key} is no longer held to `{metric} {asked}`, and another limit shows no fix; put it back, or if it was wrong, abort"
    );
    let Some(breached_as) = &limit.breached_as else { return Ok(Vec::new()) };
    let alerting: Vec<_> = rows.into_iter().filter(|it| !it.quiet).collect();
    ensure!(
        !alerting.is_empty() && alerting.iter().all(|it| it.state == State::Ok),
        "{metric} of {key}, which was breached, is not ok with data"
    );
    let is_in =
        |group: &Labels, row: &MetricStatus| group.iter().all(|(name, value)| row.group.get(name) == Some(value));
    let silent = limit.breached_groups.iter().filter(|group| !alerting.iter().any(|row| is_in(group, row)));
    let silent = silent.map(|group| format!("{} was breached, and reports nothing now", metric_label(metric, group)));
    let moved =
        (!was_asked(breached_as)).then(|| format!("{metric} breached `{breached_as}`, and is judged by `{asked}`"));
    Ok(silent.chain(moved).collect())
}
