//! Carrying on from what another run has saved: its checkpoint, then its journal, then the alerts that are newer.

use hashbrown::HashSet;

use super::Engine;
use super::clock::EngineClock;
use super::ingest::registry::Registry;
use super::ingest::series_index::Generation;
use super::journal;
use super::pages::Pages;
use super::snapshot::{self, EVENT_IDS, HEAD, Head, JournalEntry, ORPHANED_BUDGETS, PartReader, Save, Snapshot};
use super::watermark::progress::{Cadence, LastReport, Progress};
use crate::telemetry::Time;

#[derive(Debug, Default)]
pub struct Recovery {
    /// The parts and pieces that could not be read.
    pub unreadable: Vec<String>,
    /// After a crash: the time since which events are counted again.
    pub recounts_since: Option<Time>,
}

impl Engine {
    /// No timer counts the time since the snapshot was saved.
    pub fn restore(&mut self, Snapshot { parts, journal, alerts, silences }: Snapshot, wall: Time) -> Recovery {
        let mut parts = PartReader::new(parts);
        let head: Option<Head> = parts.only(HEAD);
        let has_crashed = !journal.is_empty() || head.as_ref().is_some_and(|head| !head.is_last);
        let saved_at = head.as_ref().map(|head| head.clock.now);
        // Without a head, the journal's first entry sets the clock.
        self.clock = EngineClock::starting_at(Time::MIN);
        let registry = head.map(|head| {
            self.clock = Save::restore(head.clock);
            self.evaluated_at = head.evaluated_at;
            self.counts = Save::restore(head.counts);
            head.registry
        });
        let recounts_since = saved_at.filter(|_| has_crashed).map(|_| self.clock.wall());
        self.silences = Save::restore(silences);
        let restored = self.restore_checkpoint(registry, &mut parts, saved_at.unwrap_or(wall));
        let has_lost_series = self.forget_what_is_lost();
        let mut unreadable = parts.unreadable;
        for (index, piece) in journal.into_iter().enumerate() {
            if self.redo(&piece).is_none() {
                unreadable.push(format!("journal/{index}"));
            }
        }
        self.journal.take();
        self.clock.advance_to(wall);
        let now = self.clock.now();
        self.clock.running_since = now;
        for record in alerts {
            let Some(index) = self.plan.index_of(&record.requirement, &record.metric) else { continue };
            let compiled = &self.plan.objectives()[index];
            if Some(record.at) >= saved_at || !restored.contains(&compiled.id) {
                self.objectives[index].restore_alert(record, compiled, &self.plan);
            }
        }
        let is_damaged = has_lost_series || !unreadable.is_empty();
        for (compiled, state) in self.pairs_mut() {
            let can_catch_up = saved_at.is_some_and(|saved_at| now.since(saved_at) <= compiled.window);
            let may_be_lost = |series: &Progress| match series.cadence {
                // A power cut takes the journal's last second with it.
                Cadence::Delta | Cadence::Events => true,
                Cadence::Periodic => !can_catch_up && matches!(series.last, LastReport::Counted(_)),
                Cadence::Pushed => false,
            };
            if is_damaged {
                state.note_damage(compiled.window, now);
            } else if has_crashed {
                state.note_crash(compiled.window, may_be_lost, now);
            }
        }
        Recovery { unreadable, recounts_since }
    }

    /// Returns the objectives that it had.
    fn restore_checkpoint(
        &mut self,
        registry: Option<snapshot::Registry>,
        parts: &mut PartReader,
        saved_at: Time,
    ) -> HashSet<snapshot::ObjectiveId> {
        self.orphaned_budgets = parts.only(ORPHANED_BUDGETS).map(Save::restore).unwrap_or_default();
        self.event_ids = parts.only(EVENT_IDS).map(Save::restore).unwrap_or_default();
        // In this order, the objectives' many small allocations reuse the memory of the series' parts.
        self.registry = Registry::restore(registry, parts, saved_at);
        self.objectives = Pages::restore(parts);
        let restored = self.objectives.iter().map(|(_, state)| state.id.clone()).collect();
        let orphaned = self.orphaned_budgets.values_mut().map(|(fingerprint, _)| fingerprint);
        for fingerprint in self.objectives.iter_mut().map(|(_, state)| &mut state.fingerprint).chain(orphaned) {
            fingerprint.respell();
        }
        self.fit_to_plan(saved_at);
        for (compiled, state) in self.pairs_mut() {
            state.finish_restoring(compiled);
        }
        restored
    }

    /// Lets go of the series and senders whose parts are lost. Returns whether there were any.
    fn forget_what_is_lost(&mut self) -> bool {
        let bindings = || self.registry.series.iter().flat_map(|(_, series)| &series.bindings);
        let is_whole = bindings().count() == self.objectives.iter().map(|(_, state)| state.series).sum::<usize>();
        let bound: HashSet<_> = bindings().filter(|_| !is_whole).map(|it| (it.objective, it.group, it.slot)).collect();
        for (index, state) in self.objectives.iter_mut() {
            state
                .retain_series(|group, slot| is_whole || bound.contains(&(index, group, slot)), &self.registry.senders);
        }
        !is_whole
    }

    /// `None` if the piece is damaged.
    fn redo(&mut self, piece: &[u8]) -> Option<()> {
        let bytes = snapshot::decompress(piece)?;
        let mut rest = &bytes[..];
        let (mut wall, mut time, mut series) = (Time::MIN, Time::MIN, None);
        let mut buckets = Vec::new();
        while !rest.is_empty() {
            let entry = rmp_serde::from_read(&mut rest).ok()?;
            if let JournalEntry::Clock(shown) = entry {
                (wall, time) = (shown, shown);
            }
            let (registry, mut appender) = self.appender(wall);
            match entry {
                JournalEntry::Clock(_) => {}
                JournalEntry::Bound(id, sender, time, saved) => {
                    let described = Save::restore(*saved);
                    let _may_feed_nothing_now =
                        registry.bind_series(id, &described, (sender, time), Generation::default(), &mut appender);
                }
                JournalEntry::Series(id) => series = registry.find(id),
                JournalEntry::Point(after_last, start, value) => {
                    let point = journal::point((after_last, start, value), time, &mut buckets);
                    time = point.time;
                    if let Some(index) = series {
                        registry.redo_point(index, point, &mut appender);
                    }
                }
                JournalEntry::LeftOut => {
                    if let Some(index) = series {
                        registry.series[index as usize].leave_out(&mut appender);
                    }
                }
            }
        }
        Some(())
    }
}
