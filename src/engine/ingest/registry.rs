//! The series that feed objectives: finding out what a new one feeds.

use std::collections::BTreeSet;
use std::time::Duration;

use hashbrown::{HashMap, HashSet};
use smallvec::SmallVec;

use super::appender::Appender;
use super::binding::{GroupBinding, GroupBindings};
use super::classic_histogram::HistogramPool;
use super::declarations::DeclaredLately;
use super::dedup::Dedup;
use super::match_cache::MatchCache;
use super::outcome::SampleOutcome;
use super::seen_metrics::{SeenMetrics, Sighting};
use super::series::SeriesState;
use super::series::sharing::SharedParts;
use super::series_index::{Generation, SeriesIndex, SeriesRef};
use super::sweep::Sweep;
use crate::engine::pages::Pages;
use crate::engine::plan::Prefilter;
use crate::engine::senders::Senders;
use crate::engine::snapshot::{self, FORGOTTEN_SERIES, Part, PartReader, Save};
use crate::engine::types::DropReason;
use crate::telemetry::{Bucket, MetadataCache, Protocol, Sample, SenderId, Series, SeriesId, Time};

/// How many times between two evaluations a series is compared with a selector that it is known to fail.
const NEAR_MISS_ALLOWANCE: usize = 4096;

pub enum Lookup {
    Known(Result<SeriesRef, SampleOutcome>),
    /// With the key under which to remember what it feeds.
    New(SeriesId, Generation),
}

#[derive(Clone, Debug, Default)]
pub struct Registry {
    pub series: Pages<SeriesState>,
    pub(super) shared: SharedParts,
    pub senders: Senders,
    pub dedup: Dedup,
    /// The histograms that the present request has added parts to, and those that may have parts yet to be seen.
    pub added_to: Vec<u32>,
    pub waiting: HashSet<u32>,
    pub spare: [Vec<Bucket>; 2],
    pub pool: HistogramPool,
    pub seen_metrics: SeenMetrics,
    pub index: SeriesIndex,
    /// For each objective, the series that feed it. Until the next sweep it may have others too, and repeats.
    by_objective: Vec<Vec<u32>>,
    pub(super) declarations: MetadataCache,
    pub(super) declarations_version: u16,
    pub(super) declared_lately: DeclaredLately,
    /// The newer and the older half of the series that were forgotten.
    pub(super) forgotten: [HashSet<SeriesId>; 2],
    /// Whether any has been since they were last saved.
    pub(super) has_forgotten: bool,
    pub(super) match_cache: MatchCache,
    pub(super) near_misses_tried: usize,
    pub(super) sweep: Option<Sweep>,
    pub(super) swept_at: Time,
    pub(super) reviewed_at: Time,
    pub(super) longest_window: Duration,
}

impl Registry {
    pub fn new(now: Time) -> Self {
        Self { swept_at: now, reviewed_at: now, ..Self::default() }
    }

    /// What becomes of a sample, if that is known. `id` is its own, or for a bucket that of all its histogram's buckets.
    #[inline]
    pub fn look_up(&mut self, id: SeriesId, sample: Sample<'_>, appender: &Appender<'_>) -> Lookup {
        let generation = Generation { sent_kind: Some(sample.kind()), declarations: self.declarations_version };
        match if sample.kind().is_events() { None } else { self.index.get(id) } {
            Some(series_ref) if series_ref.generation == generation => Lookup::Known(Ok(series_ref)),
            outdated => self.look_up_finding(id, outdated.is_some(), sample, generation, appender),
        }
    }

    fn look_up_finding(
        &mut self,
        id: SeriesId,
        is_known: bool,
        sample: Sample<'_>,
        generation: Generation,
        appender: &Appender<'_>,
    ) -> Lookup {
        // The end of a series that was never seen is not its beginning.
        if self.prefilter(sample, appender) != Prefilter::Possible || (sample.is_stale() && !is_known) {
            return Lookup::Known(Err(SampleOutcome::Unmatched));
        }
        // A series that has fed something must be let go of in person.
        let cache_key = if is_known { id } else { self.match_cache.cache_key(sample, appender.plan) };
        self.match_cache.finding(cache_key, generation).map_or(Lookup::New(cache_key, generation), Lookup::Known)
    }

    /// Finds out what a new series feeds.
    pub fn match_series(
        &mut self,
        id: SeriesId,
        (cache_key, generation): (SeriesId, Generation),
        sample: Sample<'_>,
        appender: &mut Appender<'_>,
    ) -> Result<SeriesRef, SampleOutcome> {
        let found = self.open(sample, generation, appender);
        match found {
            Ok(series_ref) if !sample.kind().is_events() => self.index.insert(id, series_ref),
            // It is offered again with each sample, which keeps its objective incomplete.
            Err(SampleOutcome::Dropped(DropReason::Limit)) => {}
            // It may count once its sender's other series have come.
            Err(SampleOutcome::Unmatched) if sample.is_overflow() => {}
            _ => self.match_cache.remember(cache_key, generation, found),
        }
        found
    }

    #[inline]
    pub fn prefilter(&mut self, sample: Sample<'_>, appender: &Appender<'_>) -> Prefilter {
        self.match_cache.prefilter(sample.family_id(), sample, appender.plan)
    }

    /// Notes that a sample of the sender in `slot` has arrived. `outcome` is where it goes, or why it is refused outright.
    pub fn note_seen(
        &mut self,
        (sample, id, slot): (Sample<'_>, SeriesId, usize),
        outcome: Result<Option<SeriesRef>, &'static str>,
        appender: &Appender<'_>,
    ) {
        let mut feeds = SmallVec::<[usize; 8]>::new();
        for index in outcome.ok().flatten().into_iter().flat_map(SeriesRef::ends) {
            feeds.extend(self.series[index as usize].bindings.iter().map(|binding| binding.objective));
        }
        let sighting = Sighting { sample, id, sender: (slot, self.senders.at(slot).id), now: appender.now };
        let is_wanted = || self.match_cache.prefilter(sample.family_id(), sample, appender.plan) != Prefilter::None;
        self.seen_metrics.note(sighting, &feeds, outcome.err(), is_wanted);
    }

    fn open(
        &mut self,
        sample: Sample<'_>,
        generation: Generation,
        appender: &mut Appender<'_>,
    ) -> Result<SeriesRef, SampleOutcome> {
        let series = self.describe(sample);
        let series = self.fold_if_crowded(series, sample, appender);
        let origin = (sample.sender(), sample.time());
        let part = series.whole().ok_or(SampleOutcome::Unmatched).and_then(|(whole, part)| {
            let index = self.bind_series(
                whole.digest(|_| true).with_code(whole.protocol as u8),
                &whole,
                origin,
                generation,
                appender,
            )?;
            let slot = self.series[index as usize].histogram.get_or_insert_default().admit_part(part, appender.now);
            Ok((
                index,
                slot.and_then(|slot| u16::try_from(slot).ok()).ok_or(SampleOutcome::Dropped(DropReason::Unusable))?,
            ))
        });
        let own_id = match series.name.rsplit('_').next() {
            // Spans have attributes without end, so all that feed the same groups alike are one series.
            _ if series.kind.is_events() => appender.digest_of_bindings(&series).and(sample.sender().digest()),
            // A ref to two series goes when either does, and the other must still be found then.
            Some("bucket" | "sum" | "count") => sample.id().with_code(0),
            _ => sample.id(),
        };
        match (self.bind_series(own_id, &series, origin, generation, appender), part) {
            (Err(own), Err(as_part)) => Err(own.or(as_part)),
            (own, part) => Ok(SeriesRef { series: own.ok(), part: part.ok(), generation }),
        }
    }

    /// `origin` is its sender, and the timestamp of its sample.
    pub fn bind_series(
        &mut self,
        id: SeriesId,
        series: &Series,
        origin: (SenderId, Time),
        generation: Generation,
        appender: &mut Appender<'_>,
    ) -> Result<u32, SampleOutcome> {
        let mut bound_before = 0;
        let index = match self.find(id) {
            Some(index) => {
                let others = self.series.len() - 1;
                let state = &mut self.series[index as usize];
                match state.is_matched_as(series) {
                    true if !state.is_outdated => {
                        state.note_family(series, appender);
                        return Ok(index);
                    }
                    true => {}
                    // Its baselines stay, so that late metadata costs no increase.
                    false => state.bindings.drain(..).for_each(|binding| appender.disconnect(&binding)),
                }
                let kept = std::mem::take(&mut state.bindings);
                bound_before = kept.len();
                state.set_bindings(
                    appender.connect(series, state.sender, &mut self.senders, kept, others)?,
                    series,
                    appender,
                );
                index
            }
            None => {
                let added = self.add(id, series, origin, appender);
                self.near_misses_tried +=
                    appender.note_near_misses(series, NEAR_MISS_ALLOWANCE - self.near_misses_tried);
                added?
            }
        };
        let state = &mut self.series[index as usize];
        self.shared.share(state);
        state.note_family(series, appender);
        if state.bindings.len() > bound_before {
            appender.journal.note_binding(id, series, origin.0, origin.1, appender.clock);
            list(&mut self.by_objective, index, &state.bindings[bound_before..]);
        }
        self.longest_window = self.longest_window.max(state.meta.window);
        self.index.insert(id, SeriesRef { series: Some(index), part: None, generation });
        Ok(index)
    }

    /// By its own id.
    pub fn find(&mut self, id: SeriesId) -> Option<u32> {
        self.index.get(id)?.series
    }

    fn add(
        &mut self,
        id: SeriesId,
        series: &Series,
        (sender, time): (SenderId, Time),
        appender: &mut Appender<'_>,
    ) -> Result<u32, SampleOutcome> {
        let index =
            u32::try_from(self.series.vacant_key()).map_err(|_| SampleOutcome::Dropped(DropReason::Unusable))?;
        let sender = self.senders.slot(sender, appender.now);
        let bindings = appender.connect(series, sender, &mut self.senders, GroupBindings::new(), self.series.len())?;
        let is_returning = self.forgotten.iter().any(|ids| ids.contains(&id));
        let state = SeriesState::new(
            id,
            series,
            sender,
            self.dedup.replica_slot(index, series, appender.clock.to_engine(time).min(appender.now)),
            is_returning,
            bindings,
            appender,
        );
        if matches!(series.protocol, Protocol::Scrape | Protocol::Push) {
            self.senders.at_mut(sender).series.push(index);
        }
        self.series.insert(state);
        Ok(index)
    }

    /// Has every series matched again at its next sample. `places` says where each objective has moved.
    pub fn rematch_all(&mut self, places: &HashMap<usize, usize>) {
        for (_, series) in self.series.iter_mut() {
            series
                .bindings
                .retain_mut(|binding| places.get(&binding.objective).map(|place| binding.move_to(*place)).is_some());
            self.shared.share(series);
            series.is_outdated = true;
        }
        self.declarations_version = self.declarations_version.wrapping_add(1);
        self.match_cache = MatchCache::default();
        self.seen_metrics.move_objectives(places);
        self.list_by_objective();
    }

    pub(super) fn list_by_objective(&mut self) {
        self.by_objective.clear();
        for (index, series) in self.series.iter() {
            list(&mut self.by_objective, index as u32, &series.bindings);
        }
    }

    /// The series that feed an objective, each with its binding to it.
    pub fn feeding(&self, objective: usize) -> impl Iterator<Item = (&SeriesState, &GroupBinding)> {
        let mut indexes = self.by_objective.get(objective).cloned().unwrap_or_default();
        indexes.sort_unstable();
        indexes.dedup();
        let all = indexes.into_iter().filter_map(|index| self.series.get(index as usize));
        all.filter_map(move |series| Some((series, series.bindings.iter().find(|it| it.objective == objective)?)))
    }

    /// No more than `most` of them, in a time that does not depend on the rest.
    pub fn some_feeding(&self, objective: usize, most: usize) -> impl Iterator<Item = &SeriesState> {
        let listed = self.by_objective.get(objective).into_iter().flatten().take(most);
        let series = listed.collect::<BTreeSet<_>>().into_iter().filter_map(|index| self.series.get(*index as usize));
        series.filter(move |series| series.bindings.iter().any(|it| it.objective == objective))
    }

    pub(super) fn drop_dangling_references(&mut self) {
        let is_live = |index: u32| self.series.contains(index as usize);
        self.index.retain(|series_ref| series_ref.ends().all(is_live));
        self.match_cache.forget_series_refs();
        self.waiting.retain(|index| is_live(*index));
        self.dedup.retain_series(is_live);
        self.senders.retain_series(is_live);
    }

    /// What is in no page.
    pub fn save(&self) -> snapshot::Registry {
        snapshot::Registry {
            declarations: self.declarations.save(),
            elected_by_target: self.dedup.elected_by_target.save(),
            swept_at: self.swept_at,
            reviewed_at: self.reviewed_at,
            longest_window: self.longest_window,
        }
    }

    pub fn save_forgotten(&mut self, is_full: bool) -> Option<Part> {
        (std::mem::take(&mut self.has_forgotten) || is_full)
            .then(|| Part::new(FORGOTTEN_SERIES, 0, &self.forgotten.save()))
    }

    /// A series whose sender's part is lost starts over.
    pub fn restore(saved: Option<snapshot::Registry>, parts: &mut PartReader, now: Time) -> Self {
        let saved = saved.unwrap_or_else(|| Self::new(now).save());
        let mut shared = SharedParts::default();
        let mut registry = Self {
            series: Pages::restore_with(parts, |series| shared.share(series)),
            shared,
            senders: Senders::restore(parts),
            dedup: Dedup::restore(parts, Save::restore(saved.elected_by_target)),
            forgotten: parts.only(FORGOTTEN_SERIES).map(Save::restore).unwrap_or_default(),
            declarations: Save::restore(saved.declarations),
            swept_at: saved.swept_at,
            reviewed_at: saved.reviewed_at,
            longest_window: saved.longest_window,
            ..Self::default()
        };
        for index in registry.series.indexes_of(|_, series| !registry.senders.contains(series.sender)) {
            registry.series.remove(index);
        }
        for (index, series) in registry.series.iter_mut() {
            series.replica_slots = series.replica_slots.map(|slot| slot.filter(|it| registry.dedup.contains(*it)));
            let own = SeriesRef { series: Some(index as u32), part: None, generation: Generation::default() };
            registry.index.insert(series.id, own);
            if series.histogram.as_ref().is_some_and(|it| it.is_waiting()) {
                registry.waiting.insert(index as u32);
            }
        }
        registry.drop_dangling_references();
        registry
    }
}

fn list(by_objective: &mut Vec<Vec<u32>>, series: u32, bindings: &[GroupBinding]) {
    for binding in bindings {
        by_objective.resize_with(by_objective.len().max(binding.objective + 1), Vec::new);
        by_objective[binding.objective].push(series);
    }
}
