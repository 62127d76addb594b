//! How each objective fared over a whole run, whatever its holds.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::engine::aggregate::{self, Aggregated};
use crate::engine::group::Group;
use crate::engine::group::backlog::PastBreach;
use crate::engine::plan::CompiledObjective;
use crate::engine::status::Threshold;
use crate::engine::types::Level;
use crate::objective::{NoData, Objective};
use crate::requirement::Key;
use crate::telemetry::{Time, environment_of};
use crate::text::tidy;

/// Ordered from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum GateOutcome {
    Met,
    /// The target lay between the bounds.
    Undecided,
    NoVerdict,
    Missed,
}

impl GateOutcome {
    pub fn name(self) -> &'static str {
        match self {
            Self::Met => "met",
            Self::Undecided => "undecided",
            Self::NoVerdict => "no_verdict",
            Self::Missed => "missed",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Gate {
    pub requirement: Key,
    pub metric: String,
    pub threshold: Threshold,
    pub outcome: GateOutcome,
    /// When the target was first missed or undecided, and the value then.
    pub time: Option<Time>,
    pub value: Option<f64>,
    /// The worst value that had a verdict.
    pub worst: Option<f64>,
    /// Whether data was lost or turned away, so that it can't be met.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub incomplete: bool,
}

/// A time, the value then, and the target of its group.
type Seen = (Time, f64, f64);

#[derive(Clone, Debug, Default)]
pub(super) struct GateRecord {
    /// For each environment with data that needs a verdict, whether it has had one.
    was_judged: BTreeMap<String, bool>,
    missed: Option<Seen>,
    undecided: Option<Seen>,
    worst: Option<f64>,
    pub was_incomplete: bool,
}

impl GateRecord {
    pub fn note(&mut self, objective: &Objective, group: &Group, now: Time) {
        let verdict = &group.verdict;
        // A warning on thin data says that the target is not yet missed, not that it is met.
        let is_judged = verdict.measured().is_some_and(|measured| measured.insufficient.is_none());
        let needs_verdict = match verdict.aggregated {
            Aggregated::Missing => false,
            Aggregated::Idle => objective.no_data != NoData::Ok,
            _ => objective.no_data != NoData::Ok || !verdict.is_thin_but_fine(),
        };
        let environment = environment_of(&group.labels);
        if needs_verdict && self.was_judged.get(environment).is_none_or(|was_judged| is_judged && !was_judged) {
            self.was_judged.insert(environment.to_owned(), is_judged);
        }
        let Some(value) = verdict.measured().map(|measured| measured.estimate.value) else { return };
        if verdict.effective.misses_target == Some(true) {
            self.missed.get_or_insert((now, value, objective.target.limit));
        }
        let is_disputed_miss = verdict.is_disputed && verdict.observed.misses_target == Some(true);
        if is_judged && (verdict.is_target_undecided() || is_disputed_miss) {
            self.undecided.get_or_insert((now, value, objective.target.limit));
        }
        if is_judged || verdict.effective.level.is_some() {
            self.worst = Some(self.worst.map_or(value, |worst| aggregate::worse(objective, worst, value)));
        }
    }

    pub fn note_past(&mut self, breach: &PastBreach) {
        if let Some(value) = breach.status.value.filter(|_| breach.level == Level::Critical) {
            self.missed.get_or_insert((breach.from, value, breach.status.threshold.value));
        }
    }

    pub fn gate(&self, compiled: &CompiledObjective, is_refusing: bool) -> Gate {
        let objective = compiled.objective();
        let may_be_absent = objective.no_data == NoData::Ok && !is_refusing;
        let (outcome, seen) = match (self.missed, self.undecided) {
            (Some(seen), _) => (GateOutcome::Missed, Some(seen)),
            (_, Some(seen)) => (GateOutcome::Undecided, Some(seen)),
            _ if self.was_incomplete || (self.was_judged.is_empty() && !may_be_absent) => {
                (GateOutcome::NoVerdict, None)
            }
            _ if self.was_judged.values().all(|was_judged| *was_judged) => (GateOutcome::Met, None),
            _ => (GateOutcome::NoVerdict, None),
        };
        let shown = |value| tidy(value, &compiled.limits);
        let (time, value) = seen.map(|(time, value, _)| (time, shown(value))).unzip();
        let requirement = compiled.model.key.clone();
        let metric = objective.name.clone();
        let threshold =
            Threshold { value: seen.map_or(objective.target.limit, |(.., limit)| limit), ..Threshold::of(objective) };
        Gate {
            requirement,
            metric,
            threshold,
            outcome,
            time,
            value,
            worst: self.worst.map(shown),
            incomplete: self.was_incomplete,
        }
    }
}
