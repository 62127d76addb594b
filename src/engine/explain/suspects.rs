//! Gathering the evidence for the alerts that one evaluation has raised.

use std::collections::BTreeSet;

use hashbrown::HashMap;

use super::worst_series;
use crate::engine::clock::EngineClock;
use crate::engine::evaluate::ObjectiveState;
use crate::engine::evidence::Evidence;
use crate::engine::evidence::attribution::LabelBreakdown;
use crate::engine::ingest::registry::Registry;
use crate::engine::pages::Pages;
use crate::engine::plan::Plan;
use crate::engine::status::AlertTransitions;
use crate::objective::SeriesRole;
use crate::text::tidy;

/// A group whose breach has become news. All three are indexes.
#[derive(Clone, Copy)]
pub struct Raised {
    pub objective: usize,
    pub group: usize,
    pub transitions: usize,
}

pub fn attribute(
    raised: &[Raised],
    plan: &Plan,
    registry: &Registry,
    objectives: &mut Pages<ObjectiveState>,
    transitions: &mut [AlertTransitions],
    clock: EngineClock,
) {
    let now = clock.now();
    if raised.is_empty() {
        return;
    }
    let mut breakdowns: HashMap<_, _> =
        raised.iter().map(|it| ((it.objective, it.group), LabelBreakdown::default())).collect();
    let mut members = HashMap::<_, Vec<_>>::new();
    for objective in raised.iter().map(|it| it.objective).collect::<BTreeSet<_>>() {
        for (series, binding) in registry.feeding(objective) {
            if let Some(breakdown) = breakdowns.get_mut(&(binding.objective, binding.group)) {
                if matches!(binding.role, SeriesRole::Latest(_)) {
                    members.entry((binding.objective, binding.group)).or_default().push((series, binding.slot));
                }
                let window = plan.objectives()[binding.objective].window;
                breakdown.add(
                    series.meta.shareable(),
                    clock.to_wall(series.meta.first_seen),
                    &binding.recent,
                    now,
                    window,
                );
            }
        }
    }
    let mut found = HashMap::new();
    for it in raised {
        let breakdown = &breakdowns[&(it.objective, it.group)];
        let Some(group) = objectives[it.objective].group_if_kept(it.group) else { continue };
        let compiled = group.limits(&plan.objectives()[it.objective]);
        let objective = compiled.objective();
        // The gauges have moved on since a breach that is already over.
        let samples = group.data.sampled().filter(|_| transitions.get(it.transitions).is_some_and(|it| !it.is_past));
        let values = samples.map(|it| it.comparable_gauges(compiled, group.judged_until(), (&registry.senders, clock)));
        let members = members.get(&(it.objective, it.group)).into_iter().flatten();
        let gauges = members.filter_map(|(series, slot)| Some((*series, *values.as_ref()?.get(slot)?))).collect();
        let evidence = Evidence {
            found_at: Some(clock.wall()),
            worst_series: worst_series::find(gauges, group, compiled),
            suspects: breakdown.suspects(objective),
            new_version: breakdown.new_version(objective, clock.wall()),
            value_before: group.evidence.value_before().map(|value| tidy(value, &compiled.limits)),
            trace_ids: group.evidence.trace_ids(now - objective.window),
            cluster: breakdown.cluster(),
        };
        group.evidence.found = Some(Box::new(evidence.clone()));
        found.insert((it.transitions, objective.name.clone(), group.labels.clone()), evidence);
    }
    for (index, AlertTransitions { events, breaches, .. }) in transitions.iter_mut().enumerate() {
        for status in events.iter_mut().map(|event| &mut event.metric).chain(breaches) {
            if let Some(evidence) = found.get(&(index, status.name.clone(), status.group.clone())) {
                status.evidence = evidence.clone();
            }
        }
    }
}
