//! What an edit to the requirements would have changed.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::Serialize;

use super::runner::{Backtest, BacktestResult};
use crate::cli::replay::{TimelineEvent, events};
use crate::markdown::{plain, table};
use crate::objective::Model;
use crate::requirement::Key;
use crate::telemetry::Time;
use crate::text::{metric_label, plural};

const MAX_LISTED: usize = 30;

#[derive(Serialize)]
pub struct EditComparison {
    reference: String,
    from: Time,
    to: Time,
    unchanged: usize,
    changed: Vec<ChangedRequirement>,
}

#[derive(Serialize)]
struct ChangedRequirement {
    requirement: Key,
    /// Null where it is not monitored.
    before: Option<VersionResult>,
    after: Option<VersionResult>,
}

#[derive(Serialize)]
struct VersionResult {
    /// How the file is understood.
    rules: Vec<String>,
    events: Vec<TimelineEvent>,
    intents: usize,
}

fn rules(model: &Model) -> Vec<String> {
    let of_metrics = model
        .objectives
        .iter()
        .flat_map(|it| it.describe(model).into_iter().map(|line| format!("{}: {line}", it.name)));
    model.describe().into_iter().skip(1).chain(of_metrics).collect()
}

impl EditComparison {
    pub async fn of(
        backtest: &Backtest,
        reference: &str,
        mut before: Vec<Model>,
        mut after: Vec<Model>,
    ) -> Result<Self> {
        let behaviour = |model: &Model| {
            format!("{:?}", (&model.objectives, Vec::from_iter(model.tags()), model.is_draft, model.intent_on_warning))
        };
        let is_same = |new: &&Model| before.iter().any(|old| old.key == new.key && behaviour(old) == behaviour(new));
        let unchanged: BTreeSet<_> = after.iter().filter(is_same).map(|model| model.key.clone()).collect();
        for models in [&mut before, &mut after] {
            models.retain(|model| !unchanged.contains(&model.key));
        }
        let results = backtest.all([&before[..], &after].concat()).await?;
        let side = |models: &[Model], results: &[BacktestResult], key: &Key| {
            let found = models.iter().zip(results).find(|(_, result)| result.key == *key);
            found
                .map(|(model, it)| {
                    anyhow::Ok(VersionResult {
                        rules: rules(model),
                        events: events(&it.transitions),
                        intents: backtest.record(&it.transitions, None)?.1.len(),
                    })
                })
                .transpose()
        };
        let keys: BTreeSet<_> = results.iter().map(|it| &it.key).collect();
        let (old, new) = results.split_at(before.len());
        let changed = keys.into_iter().map(|key| {
            Ok(ChangedRequirement {
                requirement: key.clone(),
                before: side(&before, old, key)?,
                after: side(&after, new, key)?,
            })
        });
        let from = *backtest.times.start();
        let to = *backtest.times.end();
        Ok(Self {
            reference: reference.to_owned(),
            from,
            to,
            unchanged: unchanged.len(),
            changed: changed.collect::<Result<_>>()?,
        })
    }

    pub fn markdown(&self) -> String {
        let Self { reference, from, to, unchanged, changed } = self;
        let mut parts = vec![
            format!("## What the edits since {} would have changed", plain(reference)),
            format!("From {from} to {to}: {} changed, and {unchanged} not.", plural(changed.len(), "requirement")),
        ];
        let row = |it: &ChangedRequirement| {
            let both = |count: &dyn Fn(&VersionResult) -> usize| {
                [&it.before, &it.after]
                    .map(|side| side.as_ref().map_or("-".into(), |side| count(side).to_string()))
                    .join(" → ")
            };
            let raised = |alert| both(&|side| side.events.iter().filter(|event| event.alert == alert).count());
            [
                it.requirement.to_string(),
                raised("critical"),
                raised("warning"),
                raised("no_data"),
                both(&|side| side.intents),
            ]
        };
        if !changed.is_empty() {
            parts.push(table(
                ["Requirement", "Critical", "Warning", "No data", "Intents"],
                changed.iter().map(row).collect(),
            ));
        }
        parts.extend(changed.iter().flat_map(ChangedRequirement::details));
        parts.join("\n\n")
    }
}

impl ChangedRequirement {
    fn details(&self) -> Vec<String> {
        let sides = [("Before", &self.before, &self.after), ("After", &self.after, &self.before)];
        let mut rules = Vec::new();
        let mut alerts = Vec::new();
        for (when, own, other) in
            sides.into_iter().filter_map(|(when, own, other)| Some((when, own.as_ref()?, other.as_ref())))
        {
            let own_rules = own.rules.iter().filter(|line| other.is_none_or(|other| !other.rules.contains(line)));
            rules.extend(own_rules.map(|line| format!("- {when}: {}", plain(line))));
            let cells =
                |it: &TimelineEvent| [it.time.to_string(), it.alert.to_owned(), metric_label(&it.metric, &it.group)];
            let others: BTreeSet<_> = other.iter().flat_map(|other| &other.events).map(cells).collect();
            let only = own.events.iter().map(cells).filter(|cells| !others.contains(cells));
            alerts.extend(
                only.map(|[time, alert, metric]| [time, format!("only {}", when.to_lowercase()), alert, metric]),
            );
        }
        alerts.sort();
        let more = (alerts.len() > MAX_LISTED).then(|| format!("And {} more.", alerts.len() - MAX_LISTED));
        alerts.truncate(MAX_LISTED);
        let listed = if alerts.is_empty() {
            "The alerts are the same.".to_owned()
        } else {
            table(["Time", "When", "Alert", "Metric"], alerts)
        };
        [format!("### {}", self.requirement), rules.join("\n"), listed]
            .into_iter()
            .chain(more)
            .filter(|part| !part.is_empty())
            .collect()
    }
}
