//! Saving: a journal of what requests do, a record for each alert that changes, and now and then a checkpoint.

use std::time::Duration;

use super::Engine;
use super::ingest::event_ids::EventIds;
use super::snapshot::{self, AlertRecord, EVENT_IDS, HEAD, Head, ORPHANED_BUDGETS, Part, Save};
use super::status::AlertTransitions;
use crate::telemetry::Time;

const SHORTEST_INTERVAL: Duration = Duration::from_secs(10);
const LONGEST_INTERVAL: Duration = Duration::from_secs(300);
/// More than these are saved only at a stop. A retry that a crash causes is of a request that the journal has.
const MAX_SAVED_EVENT_IDS: usize = 50_000;

/// The start of a checkpoint. `Engine::next_part` gives the rest.
pub struct Checkpoint {
    /// If so, it replaces all earlier parts, and otherwise those with its keys.
    pub is_full: bool,
    pub parts: Vec<Part>,
    /// To be saved last, since it says that the checkpoint is whole.
    pub head: Part,
    pub began_at: Time,
}

impl Engine {
    /// From now on, `take_journal` must be called after whatever may have taken samples in.
    pub fn start_journal(&mut self) {
        self.journal.start();
    }

    /// What has been done since the last call. It is a piece for `Snapshot::journal`, once it is compressed.
    pub fn take_journal(&mut self) -> Vec<u8> {
        self.journal.take()
    }

    /// How long after the last checkpoint the next is due. `None` while nothing has changed.
    pub fn checkpoint_interval(&self) -> Option<Duration> {
        if self.needs_full_checkpoint || self.is_checkpoint_urgent {
            return Some(Duration::ZERO);
        }
        // Totals catch up only over a gap that is shorter than the window, and that includes the time to restart.
        let interval = self.journal.shortest_left_out.map_or(LONGEST_INTERVAL, |window| window / 3);
        let has_changed = self.objectives.has_changed()
            || self.registry.series.has_changed()
            || self.registry.senders.slots.has_changed();
        has_changed.then(|| interval.clamp(SHORTEST_INTERVAL, LONGEST_INTERVAL))
    }

    /// For when the earlier ones are lost.
    pub fn demand_full_checkpoint(&mut self) {
        self.needs_full_checkpoint = true;
    }

    /// It holds the engine as of now, however long its parts take to fetch. `is_last` says that no sample will follow.
    pub fn begin_checkpoint(&mut self, is_last: bool) -> Checkpoint {
        let is_full = std::mem::take(&mut self.needs_full_checkpoint);
        self.journal.shortest_left_out = None;
        self.is_checkpoint_urgent = false;
        // Timers run on without making an objective worth saving.
        self.objectives.begin_checkpoint(is_full || is_last);
        self.registry.series.begin_checkpoint(is_full);
        self.registry.senders.slots.begin_checkpoint(is_full);
        self.registry.dedup.sets.begin_checkpoint(is_full);
        let none = EventIds::default();
        let event_ids = if is_last || self.event_ids.len() <= MAX_SAVED_EVENT_IDS { &self.event_ids } else { &none };
        let mut parts = vec![Part::new(EVENT_IDS, 0, &event_ids.save())];
        parts.extend(is_full.then(|| Part::new(ORPHANED_BUDGETS, 0, &self.orphaned_budgets.save())));
        parts.extend(self.registry.save_forgotten(is_full));
        let head = Head {
            is_last,
            clock: self.clock.save(),
            evaluated_at: self.evaluated_at,
            counts: self.counts.save(),
            registry: self.registry.save(),
        };
        Checkpoint { is_full, parts, head: Part::new(HEAD, 0, &head), began_at: self.clock.now() }
    }

    pub fn next_part(&mut self) -> Option<Part> {
        (self.objectives.next_part())
            .or_else(|| self.registry.senders.slots.next_part())
            .or_else(|| self.registry.series.next_part())
            .or_else(|| self.registry.dedup.sets.next_part())
    }

    /// The alerts that these have changed, as they are now.
    pub fn save_alerts(&self, transitions: &AlertTransitions) -> impl Iterator<Item = AlertRecord> {
        transitions.events.iter().map(|event| {
            let (requirement, metric) = (&transitions.model.key, &event.metric.name);
            let objective = self.plan.index_of(requirement, metric).map(|index| &self.objectives[index]);
            AlertRecord {
                requirement: requirement.clone(),
                metric: metric.clone(),
                group: event.metric.group.save(),
                at: self.clock.now(),
                state: objective.and_then(|it| it.save_alert(&event.metric.group)),
            }
        })
    }

    pub fn save_silences(&self) -> snapshot::Silences {
        self.silences.save()
    }
}
