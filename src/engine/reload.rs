//! Carrying what was learned over to other models or settings.

use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

use super::Engine;
use super::evaluate::ObjectiveState;
use super::plan::Plan;
use super::plan::settings::EngineSettings;
use super::snapshot::{Fingerprint, ObjectiveId};
use super::status::AlertTransitions;
use super::types::EndReason;
use crate::objective::Model;
use crate::telemetry::Time;

impl Engine {
    /// Carries on with other models. Returns the end of the alerts whose objectives are gone.
    pub fn reload(&mut self, models: Vec<Model>, now: Time) -> Vec<AlertTransitions> {
        self.clock.advance_to(now);
        let plan = Plan::new(models, self.plan.settings().clone());
        let ids: HashSet<_> = plan.objectives().iter().map(|compiled| &compiled.id).collect();
        let mut transitions = Vec::new();
        for (model, range) in self.plan.by_model() {
            let (kept, gone): (Vec<_>, Vec<_>) = self.pairs_in(range).partition(|(_, state)| ids.contains(&state.id));
            let reason = |old: &ObjectiveId| match ids
                .iter()
                .any(|id| (&id.requirement, &id.metric) == (&old.requirement, &old.metric))
            {
                true => EndReason::MeasurementChanged,
                false => EndReason::NotMonitored,
            };
            let events: Vec<_> = gone
                .iter()
                .flat_map(|(compiled, state)| state.retirements(compiled, reason(&state.id), self.view()))
                .collect();
            if !events.is_empty() {
                let breaches =
                    kept.iter().flat_map(|(compiled, state)| state.breaches(compiled, self.view())).collect();
                transitions.push(AlertTransitions {
                    time: now,
                    model: Arc::clone(model),
                    events,
                    breaches,
                    is_past: false,
                });
            }
        }
        drop(ids);
        self.plan = plan;
        self.fit_to_plan(self.clock.now());
        transitions
    }

    /// Carries on with other settings. Every objective stays, and so do its alerts.
    pub fn configure(&mut self, settings: EngineSettings, now: Time) {
        if *self.plan.settings() != settings {
            self.clock.advance_to(now);
            self.plan = Plan::new(self.models().iter().map(|model| Model::clone(model)).collect(), settings);
            self.fit_to_plan(self.clock.now());
        }
    }

    /// Gives each objective of the plan the state that was made for it, or a new one.
    pub(super) fn fit_to_plan(&mut self, now: Time) {
        self.touched.clear();
        self.needs_full_checkpoint = true;
        let mut moved_to = HashMap::new();
        let mut old: HashMap<_, _> =
            self.objectives.take_all().into_iter().map(|(index, state)| (state.id.clone(), (index, state))).collect();
        for compiled in self.plan.objectives() {
            let fingerprint = Fingerprint::of(compiled);
            let mut state = match old.remove(&compiled.id) {
                Some((index, mut state)) if state.fingerprint.has_windows_of(&fingerprint) => {
                    if state.fingerprint != fingerprint {
                        state.fingerprint = fingerprint;
                        state.loaded_at = now;
                    }
                    moved_to.insert(index, self.objectives.len());
                    state
                }
                Some((_, state)) => state.with_alerts_only(compiled, now),
                None => {
                    let returned =
                        self.orphaned_budgets.remove(&compiled.id).filter(|(old, _)| old.has_events_of(&fingerprint));
                    ObjectiveState::new(compiled, returned.map(|(_, budgets)| budgets).unwrap_or_default(), now)
                }
            };
            state.conform(compiled, &self.plan);
            self.objectives.insert(state);
        }
        self.orphaned_budgets.extend(old.into_iter().map(|(id, (_, state))| (id, state.into_budgets())));
        self.orphaned_budgets.retain(|_, (_, budgets)| {
            budgets.trim(usize::MAX, now);
            !budgets.is_empty()
        });
        self.registry.rematch_all(&moved_to);
    }
}
