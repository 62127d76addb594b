//! What a running monitor's verdicts prove about the files here.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::engine::{MetricStatus, RequirementStatus, State};
use crate::intent::is_judged_as_written;
use crate::objective::{Model, Objective};
use crate::requirement::Key;

pub struct Live {
    pub requirements: Vec<RequirementStatus>,
    /// These are not production.
    pub quiet_environments: Vec<String>,
    /// Those with a breach that nothing shows to be mended.
    pub awaiting_fix: BTreeSet<Key>,
}

#[derive(Clone, Debug, Serialize)]
pub struct LiveVerdict {
    pub state: State,
    /// For a requirement without a model, the one that applies to it and fares worst.
    pub through: Option<Key>,
    /// Whether production proves that its own targets are met. `None` where nothing is proven.
    pub is_met: Option<bool>,
}

impl Live {
    pub(super) fn verdicts(&self, models: &[Model]) -> BTreeMap<Key, LiveVerdict> {
        let by_key: BTreeMap<_, _> = self.requirements.iter().map(|status| (&status.id, status)).collect();
        let mut judged: Vec<_> = models.iter().filter_map(|model| Some((model, *by_key.get(&model.key)?))).collect();
        judged.sort_by_key(|(_, status)| status.state);
        let applied = judged.iter().flat_map(|(model, status)| {
            let verdict = LiveVerdict { state: status.state, through: Some(model.key.clone()), is_met: None };
            model.applies_to.iter().map(move |key| (key.clone(), verdict.clone()))
        });
        let own = judged.iter().map(|(model, status)| {
            (model.key.clone(), LiveVerdict { state: status.state, through: None, is_met: self.proves(model, status) })
        });
        // Of several for one key, the last stays.
        applied.chain(own).collect()
    }

    fn proves(&self, model: &Model, status: &RequirementStatus) -> Option<bool> {
        let is_quiet = |name: &String| self.quiet_environments.iter().any(|quiet| quiet.eq_ignore_ascii_case(name));
        let rows: Vec<_> =
            status.metrics.iter().filter(|row| !row.group.get("environment").is_some_and(is_quiet)).collect();
        let mut each = Vec::new();
        for objective in &model.objectives {
            let own: Vec<_> =
                rows.iter().filter(|row| row.name == objective.name).map(|row| meets(model, objective, row)).collect();
            each.extend(if own.is_empty() { vec![None] } else { own });
        }
        let has_measured = rows.iter().any(|row| row.value.is_some());
        let is_fixed = !self.awaiting_fix.contains(&model.key);
        each.contains(&Some(false)).then_some(false).or((has_measured && !each.contains(&None)).then_some(is_fixed))
    }
}

/// A monitor that judges by other terms has loaded another version of the file.
fn meets(model: &Model, objective: &Objective, row: &MetricStatus) -> Option<bool> {
    let target = objective.for_group(&row.group).target;
    let is_same = row.threshold.condition() == target && is_judged_as_written(model, row);
    let is_missed = row.value.is_some_and(|value| !target.holds(value));
    match row.state {
        _ if !is_same => None,
        State::Ok if row.certain && row.alert.is_none() => Some(true),
        State::Critical => Some(false),
        State::Warning if row.certain && is_missed => Some(false),
        _ => None,
    }
}
