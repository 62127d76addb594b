//! Carrying what was learned under one set of models over to another.

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use super::evaluate::objective::Watch;
use super::plan::{Entry, Plan};
use super::{AlertTransitions, Engine, Memory};
use crate::objective::{GoodOrBad, Model, Selector};
use crate::requirement::Key;
use crate::telemetry::Time;

/// What a watch was made for. It is saved with the watch, so that no file is needed to recognise it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Purpose {
    /// While this stays the same, so do its groups and their alerts.
    pub subject: String,
    /// While this stays the same too, so do its windows. Limits and holds are no part of it.
    measurement: String,
    /// The requirement keys that feed it. More of them leave its windows true.
    tags: Vec<Key>,
}

impl Purpose {
    pub fn of(entry: &Entry) -> Self {
        let (it, source) = (entry.objective(), &entry.objective().source);
        let text = |selector: Option<&Selector>| selector.map(|selector| selector.text.clone());

        let is_good = matches!(source.good_or_bad, Some(GoodOrBad::Good(_)));
        let selection = (&source.names, text(source.selector.as_ref()), text(source.marker()), is_good);
        let units = (it.unit.unit, source.assumed_unit, source.shows_bad_share);
        Self {
            tags: entry.model.keys().filter(|_| source.selector.is_none()).cloned().collect(),
            subject: format!("{} {} {:?}", entry.model.key, it.name, it.by),
            measurement: format!(
                "{} {:?}",
                it.aggregate,
                (it.window, it.combine, it.target.is_upper_limit(), selection, units)
            ) + &if entry.is_queried {
                format!(" from the backend {}", it.query.as_ref().map_or("", |query| &query.text))
            } else {
                String::new()
            },
        }
    }

    /// Whether at most the aggregate and the window differ, with which a measurement begins.
    pub fn has_same_events(&self, newer: &Self) -> bool {
        let [old, new] = [self, newer].map(|it| it.measurement.split_once(',').map(|(_, source)| source));
        old == new && self.tags.iter().all(|tag| newer.tags.contains(tag))
    }
}

impl Engine {
    /// Carries on with other models. Returns the end of the alerts whose objectives are gone.
    pub fn reload(&mut self, models: Vec<Model>, now: Time) -> Vec<AlertTransitions> {
        let plan = Plan::new(models, self.plan.settings().clone());
        let subjects: hashbrown::HashSet<_> = plan.entries().iter().map(|entry| Purpose::of(entry).subject).collect();
        let mut transitions = Vec::new();
        for (model, range) in self.plan.by_model() {
            let pairs = self.plan.entries()[range.clone()].iter().zip(&self.memory.watches[range]);
            let (kept, gone): (Vec<_>, Vec<_>) =
                pairs.partition(|(_, watch)| subjects.contains(&watch.purpose.subject));
            let events: Vec<_> = gone.iter().flat_map(|(entry, watch)| watch.retirements(entry)).collect();
            if !events.is_empty() {
                let breaches = kept.iter().flat_map(|(entry, watch)| watch.breaches(entry)).collect();
                transitions.push(AlertTransitions { time: now, model: model.clone(), events, breaches });
            }
        }
        self.plan = plan;
        self.fit_memory(now);
        transitions
    }

    /// Carries on from a saved memory. No timer counts the time since it was saved.
    pub fn restore(&mut self, memory: Memory, now: Time) {
        self.memory = Memory { running_since: now, ..memory };
        self.fit_memory(now);
    }

    /// Gives each objective of the plan the watch that was made for it, or a new one.
    fn fit_memory(&mut self, now: Time) {
        let Memory { watches, registry, departed, .. } = &mut self.memory;
        self.touched.clear();
        let mut places = vec![None; watches.len()];
        let mut old: HashMap<_, _> = watches
            .drain(..)
            .enumerate()
            .map(|(index, watch)| (watch.purpose.subject.clone(), (index, watch)))
            .collect();
        for entry in self.plan.entries() {
            let purpose = Purpose::of(entry);
            let mut watch = match old.remove(&purpose.subject) {
                Some((index, mut watch))
                    if watch.purpose.measurement == purpose.measurement
                        && watch.purpose.tags.iter().all(|tag| purpose.tags.contains(tag)) =>
                {
                    if watch.purpose != purpose {
                        (watch.purpose, watch.loaded_at) = (purpose, now);
                    }
                    places[index] = Some(watches.len());
                    watch
                }
                Some((_, watch)) => watch.with_alerts_only(entry, now),
                None => {
                    let returned = departed.remove(&purpose.subject).filter(|(old, _)| old.has_same_events(&purpose));
                    Watch::new(entry, now).with_budgets(returned.map(|(_, budgets)| budgets).unwrap_or_default())
                }
            };
            watch.is_touched = false;
            watch.conform(entry, &self.plan);
            watches.push(watch);
        }
        departed.extend(old.into_iter().map(|(subject, (_, watch))| (subject, watch.into_budgets())));
        departed.values_mut().for_each(|(_, budgets)| budgets.trim(usize::MAX, now));
        departed.retain(|_, (_, budgets)| !budgets.is_empty());
        registry.rematch_all(&places);
    }
}
