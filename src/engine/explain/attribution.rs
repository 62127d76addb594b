//! Gathering the evidence for the alerts that one evaluation has raised, in one pass over the series.

use hashbrown::HashMap;

use crate::engine::evidence::{Evidence, Inquiry};
use crate::engine::{AlertTransitions, Engine};
use crate::telemetry::Time;
use crate::text::tidy;

impl Engine {
    /// `raised` holds the watch and group of each, and the index of its news.
    pub(in crate::engine) fn investigate(
        &mut self,
        raised: &[(usize, usize, usize)],
        transitions: &mut [AlertTransitions],
        now: Time,
    ) {
        if raised.is_empty() {
            return;
        }
        let mut inquiries: HashMap<_, _> =
            raised.iter().map(|&(watch, group, _)| ((watch, group), Inquiry::default())).collect();
        for (_, series) in self.memory.registry.series.iter() {
            for feed in &series.feeds {
                let window = self.plan.entries()[feed.watch].window;
                inquiries
                    .get_mut(&(feed.watch, feed.group))
                    .into_iter()
                    .for_each(|it| it.add(&series.about, feed.recent, now, window));
            }
        }
        let mut found = HashMap::new();
        for &(watch, index, in_news) in raised {
            let (entry, inquiry) = (&self.plan.entries()[watch], &inquiries[&(watch, index)]);
            let (objective, group) = (entry.objective(), self.memory.watches[watch].group(index));
            group.evidence = Some(Box::new(Evidence {
                suspects: inquiry.suspects(objective),
                new_version: inquiry.new_version(objective, now),
                value_before: group.clues.value_before().map(|value| tidy(value, &entry.limits)),
                trace_ids: group.clues.trace_ids(now - objective.window),
            }));
            found.insert((in_news, objective.name.clone(), group.labels.clone()), group.evidence.clone());
        }
        for (index, AlertTransitions { events, breaches, .. }) in transitions.iter_mut().enumerate() {
            for status in events.iter_mut().map(|event| &mut event.metric).chain(breaches) {
                if let Some(Some(evidence)) = found.get(&(index, status.name.clone(), status.group.clone())) {
                    status.evidence = (**evidence).clone();
                }
            }
        }
    }
}
