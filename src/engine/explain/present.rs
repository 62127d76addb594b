//! What is to blame in one group at this moment. The evidence in its alert is from when that rose.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;

use super::worst_series;
use crate::engine::clock::EngineClock;
use crate::engine::evidence::Suspect;
use crate::engine::evidence::attribution::LabelBreakdown;
use crate::engine::group::Group;
use crate::engine::ingest::binding::GroupBinding;
use crate::engine::ingest::registry::Registry;
use crate::engine::ingest::series::SeriesState;
use crate::engine::plan::CompiledObjective;
use crate::objective::Objective;
use crate::text::{self, tidy};

const MAX_SERIES: usize = 10;
/// The engine is locked meanwhile.
const MAX_EXAMINED: usize = 1000;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct PresentEvidence {
    /// The strongest first.
    pub suspects: Vec<Suspect>,
    /// Of a gauge. The worst first.
    pub worst_series: Vec<SeriesValue>,
    /// How many more are to blame.
    pub worst_series_omitted: usize,
    /// The labels that may tell its series apart, but are not shareable, and so can't be suspects.
    pub passed_over: BTreeSet<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct SeriesValue {
    pub series: String,
    /// In the threshold's unit.
    pub value: f64,
}

impl PresentEvidence {
    /// `members` are the series that feed the group.
    pub(in crate::engine) fn of(
        group: &Group,
        members: &[(&SeriesState, &GroupBinding)],
        compiled: &CompiledObjective,
        registry: &Registry,
        clock: EngineClock,
    ) -> Option<Self> {
        let objective = compiled.objective();
        let mut breakdown = LabelBreakdown::default();
        for (series, binding) in members {
            let first_seen = clock.to_wall(series.meta.first_seen);
            breakdown.add(series.meta.shareable(), first_seen, &binding.recent, clock.now(), compiled.window);
        }
        let values =
            group.data.sampled()?.comparable_gauges(compiled, group.judged_until(), (&registry.senders, clock));
        let mut gauges =
            Vec::from_iter(members.iter().filter_map(|(it, binding)| Some((it, *values.get(&binding.slot)?))));
        worst_series::rank(&mut gauges, group, objective);
        let worst = gauges.iter().take(MAX_SERIES);
        Some(Self {
            suspects: breakdown.suspects(objective),
            worst_series: worst
                .map(|(series, value)| SeriesValue {
                    series: series.meta.label(),
                    value: tidy(*value, &compiled.limits),
                })
                .collect(),
            worst_series_omitted: gauges.len().saturating_sub(MAX_SERIES),
            passed_over: passed_over(members, objective),
        })
    }
}

fn passed_over(members: &[(&SeriesState, &GroupBinding)], objective: &Objective) -> BTreeSet<String> {
    let mut first_values = BTreeMap::<String, String>::new();
    let mut telling = BTreeSet::new();
    for (series, _) in members.iter().step_by(members.len().div_ceil(MAX_EXAMINED).max(1)) {
        let spelled = series.meta.label();
        let is_considered = |label: &str| {
            objective.groups_by(label)
                || ["requirement", "le", "quantile"].contains(&label)
                || objective.good_or_bad_labels().any(|it| it == label)
                || series.meta.shareable().any(|(it, _)| it == label)
        };
        for (label, value) in text::labels_in(&spelled).filter(|(label, _)| !is_considered(label)) {
            // A series of events stands for all values of such a label, and shows only its first.
            if series.kind.is_events()
                || first_values.entry(label.to_owned()).or_insert_with(|| value.to_owned()) != value
            {
                telling.insert(label.to_owned());
            }
        }
    }
    telling
}
