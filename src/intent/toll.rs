//! What breaches have cost, for the groups that share a deviation.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::deviation::{Deviation, REPLICA_SKEW, is_about, to_second};
use super::{Scope, Shareable};
use crate::engine::{AlertTransitions, Impact, MetricStatus};
use crate::objective::Condition;
use crate::telemetry::{Labels, Time};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Toll {
    pub scope: Scope,
    pub metric: String,
    group: Labels,
    target: Condition,
    impact: Impact,
}

impl Toll {
    /// Of the breaches that are open after `transitions`, and of those that they end.
    pub fn all_in(transitions: &AlertTransitions, shareable: &Shareable) -> Vec<Self> {
        let ended = transitions.events.iter().filter(|it| it.change.reason().is_some());
        let ended = ended.map(|it| (&it.metric, it.previous.map(|(_, since)| since)));
        let mut all = BTreeMap::<_, Self>::new();
        for (status, since) in transitions.breaches.iter().map(|it| (it, it.alert_since)).chain(ended) {
            let scope = Scope::of(&transitions.model, &status.name, &status.group, shareable);
            let new = Self::of(status, since.unwrap_or(transitions.time), scope, shareable);
            all.entry((new.scope.clone(), &status.name, new.group.clone()))
                .and_modify(|it| it.add(new.impact))
                .or_insert(new);
        }
        all.into_values().collect()
    }

    fn of(status: &MetricStatus, since: Time, scope: Scope, shareable: &Shareable) -> Self {
        let impact = status.impact.unwrap_or(Impact { since, worst: status.value, ..Impact::default() });
        Self {
            scope,
            metric: status.name.clone(),
            group: shareable.keep(&status.group),
            target: status.threshold.condition(),
            impact: Impact { since: to_second(impact.since.min(since)), ..impact },
        }
    }

    fn add(&mut self, other: Impact) {
        let both = |a: Option<f64>, b, join: fn(f64, f64) -> f64| a.into_iter().chain(b).reduce(join);
        self.impact = Impact {
            since: self.impact.since.min(other.since),
            worst: self.worse_than(other.worst),
            bad_events: both(self.impact.bad_events, other.bad_events, |a, b| a + b),
            budget_spent: both(self.impact.budget_spent, other.budget_spent, f64::max),
        };
    }

    /// Its worst value, or `known` if that is worse.
    pub fn worse_than(&self, known: Option<f64>) -> Option<f64> {
        self.impact
            .worst
            .into_iter()
            .chain(known)
            .max_by(|a, b| self.target.excess(*a).total_cmp(&self.target.excess(*b)))
    }

    pub fn has_subject_of(&self, entry: &Value) -> bool {
        is_about(entry, &self.metric, &self.group)
    }

    pub fn is_of(&self, deviation: &Deviation) -> bool {
        (&self.scope, &self.metric, &self.group) == (&deviation.scope, &deviation.metric, &deviation.group)
    }

    pub fn had_begun_by(&self, time: Time) -> bool {
        self.impact.since <= time + REPLICA_SKEW
    }

    /// What an entry is to say. Replicas and restarts see parts of a breach, so no figure falls.
    pub fn fields(&self, entry: &Value) -> impl Iterator<Item = (&'static str, f64)> + use<> {
        let most = |key: &str, own: Option<f64>| own.into_iter().chain(entry[key].as_f64()).reduce(f64::max);
        let worst = self.worse_than(entry["worst"].as_f64());
        let bad_events = most("bad_events", self.impact.bad_events);
        // The budget grows with the traffic, so this share may.
        let all = [("worst", worst), ("bad_events", bad_events), ("budget_spent", self.impact.budget_spent)];
        all.into_iter().filter_map(|(key, it)| Some((key, it?)))
    }
}

/// The worst value of each metric, with those that are `known`.
pub fn worst_values<'a>(tolls: impl Iterator<Item = &'a Toll>, known: &Value) -> Map<String, Value> {
    let mut all = known.as_object().cloned().unwrap_or_default();
    for toll in tolls {
        let worst = toll.worse_than(all.get(&toll.metric).and_then(Value::as_f64));
        all.extend(worst.map(|it| (toll.metric.clone(), it.into())));
    }
    all
}
