//! Carrying on from what another run has saved: its checkpoint, and then its journal and its alerts in the order of time.

use std::cmp::Reverse;
use std::time::Duration;

use hashbrown::HashSet;

use super::Engine;
use super::clock::{EngineClock, LONGEST_TICK};
use super::evidence::loss;
use super::group::context::EvalContext;
use super::ingest::registry::Registry;
use super::ingest::series_index::Generation;
use super::journal;
use super::pages::Pages;
use super::snapshot::{
    self, AlertRecord, EVENT_IDS, HEAD, Head, JournalEntry, ORPHANED_BUDGETS, PartReader, Save, Snapshot,
};
use crate::telemetry::{Handover, Time};

const SECOND: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub struct Recovery {
    /// The parts and pieces that could not be read.
    pub unreadable: Vec<String>,
    /// After a crash: the time since which events are counted again.
    pub recounts_since: Option<Time>,
}

impl Engine {
    /// For a new engine, before its journal is started. No timer counts the time since the snapshot was saved.
    pub fn restore(
        &mut self,
        Snapshot { parts, journal, mut alerts, silences, is_damaged }: Snapshot,
        wall: Time,
    ) -> Recovery {
        let mut parts = PartReader::new(parts);
        let head: Option<Head> = parts.only(HEAD);
        let has_crashed = head.as_ref().map_or(!journal.is_empty(), |head| !head.is_last);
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
        alerts.retain(|record| {
            let objective = self.plan.index_of(&record.requirement, &record.metric);
            objective.is_some_and(|index| {
                Some(record.at) >= saved_at || !restored.contains(&self.plan.objectives()[index].id)
            })
        });
        alerts.sort_by_key(|record| Reverse(record.at));
        for (index, piece) in journal.into_iter().enumerate() {
            if self.redo(&piece, &mut alerts).is_none() {
                unreadable.push(format!("journal/{index}"));
            }
        }
        self.redo_until(alerts.first().map_or(Time::MIN, |last| last.at), &mut alerts);
        self.clock.advance_to(wall);
        let now = self.clock.now();
        self.clock.running_since = now;
        let is_damaged = is_damaged || has_lost_series || !unreadable.is_empty();
        for (compiled, state) in self.pairs_mut() {
            if is_damaged {
                state.note_damage(compiled.window, now);
            }
            if has_crashed {
                state.note_crash(compiled.window, saved_at.unwrap_or(Time::MIN)..now);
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
            if !is_whole {
                state.retain_series(|group, slot| bound.contains(&(index, group, slot)));
                state.warnings.forget_labelled();
            }
            state.forget_senders(&self.registry.senders);
        }
        for binding in bindings().filter(|_| !is_whole) {
            self.objectives[binding.objective].warnings.count_labelled(binding.role, 1);
        }
        !is_whole
    }

    /// Makes the evaluations up to `time` again, and changes alerts as their records say. The newest record is the first.
    fn redo_until(&mut self, time: Time, alerts: &mut Vec<AlertRecord>) {
        while let Some(record) = alerts.pop_if(|record| record.at <= time) {
            self.redo_evaluations(record.at);
            self.redo_evaluation(record.at);
            if let Some(index) = self.plan.index_of(&record.requirement, &record.metric) {
                self.objectives[index].restore_alert(record, &self.plan.objectives()[index], &self.plan);
            }
        }
        self.redo_evaluations(time);
    }

    /// One a second while some deadline may pass, and one at the end of a longer silence.
    fn redo_evaluations(&mut self, until: Time) {
        let began = self.clock.now();
        let mut time = self.evaluated_at.unwrap_or(began).max(began - SECOND) + SECOND;
        while time <= until && began > Time::MIN {
            self.redo_evaluation(time);
            time = if time.since(began) < LONGEST_TICK { time + SECOND } else { until.max(time + SECOND) };
        }
    }

    fn redo_evaluation(&mut self, time: Time) {
        if Some(time) <= self.evaluated_at {
            return;
        }
        self.clock.advance_to(self.clock.to_wall(time.max(self.clock.now())));
        let previous = self.evaluated_at.replace(time);
        self.registry.senders.note_replacements(time);
        let context = EvalContext::after(previous, self.clock, &self.registry.senders, &self.silences);
        let context = EvalContext { is_redone: true, ..context };
        for (compiled, (_, state)) in self.plan.objectives().iter().zip(self.objectives.iter_mut()) {
            state.redo_evaluation(compiled, &context, &mut self.buffers);
        }
    }

    /// `None` if the piece is damaged.
    fn redo(&mut self, piece: &[u8], alerts: &mut Vec<AlertRecord>) -> Option<()> {
        let bytes = snapshot::decompress(piece)?;
        let mut rest = &bytes[..];
        let (mut time, mut series) = (Time::MIN, None);
        let mut buckets = Vec::new();
        let (mut start_is_of_process, mut handover) = (false, None);
        while !rest.is_empty() {
            let entry = rmp_serde::from_read(&mut rest).ok()?;
            let (registry, mut appender) = self.appender(self.clock.wall());
            match entry {
                JournalEntry::Clock(saved) => {
                    let clock = EngineClock::restore(saved);
                    self.redo_until(clock.now() - Duration::from_nanos(1), alerts);
                    self.clock.follow(clock);
                    time = clock.wall();
                }
                JournalEntry::Bound(id, sender, time, saved) => {
                    let described = Save::restore(*saved);
                    let _may_feed_nothing_now =
                        registry.bind_series(id, &described, (sender, time), Generation::default(), &mut appender);
                }
                JournalEntry::StartOfProcess => start_is_of_process = true,
                JournalEntry::Takeover => handover = Some(Handover::First),
                JournalEntry::Series(id) => series = registry.find(id),
                JournalEntry::Point(after_last, start, value) => {
                    let mut point = journal::point((after_last, start, value), time, &mut buckets);
                    point.start_is_of_process = std::mem::take(&mut start_is_of_process);
                    appender.handover = handover.take();
                    time = point.time;
                    if let Some(index) = series {
                        registry.redo_point(index, point, &mut appender);
                    }
                }
                JournalEntry::Lost(lost) => {
                    let snapshot::Lost { objective, group, cause, known_for } = *lost;
                    if let Some(index) = self.plan.index_of(&objective.requirement, &objective.metric) {
                        let (window, now) = (self.plan.objectives()[index].window, self.clock.now());
                        self.objectives[index].note_loss(
                            &Save::restore(group),
                            Save::restore(cause),
                            window,
                            known_for + loss::news_interval(window),
                            now,
                        );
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
