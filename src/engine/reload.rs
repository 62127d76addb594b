//! Carrying what was learned over to another set of models, or to another run.

use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use serde::Serialize;

use super::Engine;
use super::evaluate::ObjectiveState;
use super::ingest::registry::Registry;
use super::plan::Plan;
use super::snapshot::{Fingerprint, Lazily, ObjectiveId, Save, Snapshot};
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

    /// What `restore` takes, once it has been serialised. It borrows the engine, because a copy would double the memory.
    /// `is_last` says that no sample will be taken in after it.
    pub fn snapshot(&self, is_last: bool) -> impl Serialize {
        Snapshot {
            is_last,
            clock: self.clock.save(),
            evaluated_at: self.evaluated_at,
            counts: self.counts.save(),
            silences: self.silences.save(),
            orphaned_budgets: self.orphaned_budgets.save(),
            registry: self.registry.save(),
            objectives: Lazily(|| self.objectives.iter().map(Save::save)),
            series: Lazily(|| self.registry.series.iter().map(|(index, series)| (index, series.save()))),
            series_refs: Lazily(|| self.registry.index.iter().map(|(id, series_ref)| (*id, series_ref.save()))),
        }
    }

    /// Carries on from a snapshot. No timer counts the time since it was saved.
    pub fn restore(&mut self, snapshot: Snapshot, now: Time) {
        self.clock = Save::restore(snapshot.clock);
        self.clock.advance_to(now);
        let now = self.clock.now();
        self.clock.running_since = now;
        self.evaluated_at = snapshot.evaluated_at;
        self.counts = Save::restore(snapshot.counts);
        self.silences = Save::restore(snapshot.silences);
        self.orphaned_budgets = Save::restore(snapshot.orphaned_budgets);
        self.objectives = Save::restore(snapshot.objectives);
        self.registry = Registry::restore(snapshot.registry);
        self.registry.series = Save::restore(snapshot.series);
        for (id, series_ref) in snapshot.series_refs {
            self.registry.index.insert(id, Save::restore(series_ref));
        }
        let orphaned = self.orphaned_budgets.values_mut().map(|(fingerprint, _)| fingerprint);
        for fingerprint in self.objectives.iter_mut().map(|state| &mut state.fingerprint).chain(orphaned) {
            fingerprint.respell();
        }
        self.fit_to_plan(self.clock.now());
        for (compiled, state) in self.pairs_mut() {
            state.finish_restoring(compiled);
            if !snapshot.is_last {
                state.note_crash(compiled.window, now);
            }
        }
    }

    /// Gives each objective of the plan the state that was made for it, or a new one.
    fn fit_to_plan(&mut self, now: Time) {
        self.touched.clear();
        let mut moved_to = vec![None; self.objectives.len()];
        let mut old: HashMap<_, _> =
            self.objectives.drain(..).enumerate().map(|(index, state)| (state.id.clone(), (index, state))).collect();
        for compiled in self.plan.objectives() {
            let fingerprint = Fingerprint::of(compiled);
            let mut state = match old.remove(&compiled.id) {
                Some((index, mut state)) if state.fingerprint.has_windows_of(&fingerprint) => {
                    if state.fingerprint != fingerprint {
                        state.fingerprint = fingerprint;
                        state.loaded_at = now;
                    }
                    moved_to[index] = Some(self.objectives.len());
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
            self.objectives.push(state);
        }
        self.orphaned_budgets.extend(old.into_iter().map(|(id, (_, state))| (id, state.into_budgets())));
        self.orphaned_budgets.retain(|_, (_, budgets)| {
            budgets.trim(usize::MAX, now);
            !budgets.is_empty()
        });
        self.registry.rematch_all(&moved_to);
    }
}
