//! The series that feed objectives: finding out what a new one feeds, and forgetting idle ones.

use std::time::Duration;

use hashbrown::HashSet;
use slab::Slab;

use super::appender::Appender;
use super::binding::GroupBindings;
use super::classic_histogram::HistogramPool;
use super::dedup::Dedup;
use super::match_cache::MatchCache;
use super::outcome::SampleOutcome;
use super::seen_metrics::SeenMetrics;
use super::series::{IDLE_GRACE, SeriesState};
use super::series_index::{Generation, SeriesIndex, SeriesRef};
use crate::engine::plan::limits::{REVIEW_EVERY, SWEEP_EVERY};
use crate::engine::plan::{Plan, Prefilter};
use crate::engine::senders::Senders;
use crate::engine::snapshot::{self, Save, saved_enum, saved_struct};
use crate::engine::types::DropReason;
use crate::telemetry::{Bucket, Family, FamilyType, MetadataCache, Protocol, Sample, Series, SeriesId, Time};

/// Half of how many forgotten series are remembered.
const REMEMBERED: usize = 1 << 16;
/// How many times between two evaluations a series is compared with a selector that it is known to fail.
const NEAR_MISS_ALLOWANCE: usize = 4096;

#[derive(Clone, Debug, Default)]
pub struct Registry {
    pub series: Slab<SeriesState>,
    pub senders: Senders,
    pub dedup: Dedup,
    /// The histograms that the present request has added parts to, and those that lack some.
    pub added_to: Vec<u32>,
    pub waiting: HashSet<u32>,
    pub spare: [Vec<Bucket>; 2],
    pub pool: HistogramPool,
    pub seen_metrics: SeenMetrics,
    pub index: SeriesIndex,
    pub(super) declarations: MetadataCache,
    declarations_version: u16,
    /// The newer and the older half of the series that were forgotten.
    forgotten: [HashSet<SeriesId>; 2],
    match_cache: MatchCache,
    near_misses_tried: usize,
    swept_at: Time,
    reviewed_at: Time,
    longest_window: Duration,
}

impl Registry {
    pub fn new(now: Time) -> Self {
        Self { swept_at: now, reviewed_at: now, ..Self::default() }
    }

    /// Remote write 1.0 declares types apart from the samples, and late. The first word on a name
    /// stands, so that two jobs that disagree don't have it matched anew each minute.
    pub fn declare(&mut self, name: &str, family: &Family, plan: &Plan) {
        if plan.may_want(name) && *self.declarations.family(name) == Family::default() {
            *self.declarations.family(name) = family.clone();
            self.declarations_version = self.declarations_version.wrapping_add(1);
        }
    }

    /// `id` is the sample's own, or for a bucket that of all its histogram's buckets.
    #[inline]
    pub fn series_ref(
        &mut self,
        id: SeriesId,
        sample: Sample<'_>,
        appender: &mut Appender<'_>,
    ) -> Result<SeriesRef, SampleOutcome> {
        let generation = Generation { sent_kind: Some(sample.kind()), declarations: self.declarations_version };
        match if sample.kind().is_events() { None } else { self.index.get(id) } {
            Some(series_ref) if series_ref.generation == generation => Ok(series_ref),
            outdated => self.match_series(id, outdated.is_some(), sample, generation, appender),
        }
    }

    fn match_series(
        &mut self,
        id: SeriesId,
        is_known: bool,
        sample: Sample<'_>,
        generation: Generation,
        appender: &mut Appender<'_>,
    ) -> Result<SeriesRef, SampleOutcome> {
        // The end of a series that was never seen is not its beginning.
        if self.note_seen(sample, None, appender) != Prefilter::Possible || (sample.is_stale() && !is_known) {
            return Err(SampleOutcome::Unmatched);
        }
        // A series that has fed something must be let go of in person.
        let cache_key = if is_known { id } else { self.match_cache.cache_key(sample, appender.plan) };
        if let Some(found) = self.match_cache.finding(cache_key, generation) {
            return found;
        }
        let found = self.open(sample, generation, appender);
        match found {
            Ok(series_ref) if !sample.kind().is_events() => self.index.insert(id, series_ref),
            // It is offered again with each sample, which keeps its objective incomplete.
            Err(SampleOutcome::Dropped(DropReason::Limit)) => {}
            _ => self.match_cache.remember(cache_key, generation, found),
        }
        found.inspect(|_| self.seen_metrics.keep(sample))
    }

    /// Notes a sample that is not in the index.
    #[inline]
    pub fn note_seen(&mut self, sample: Sample<'_>, fault: Option<&'static str>, appender: &Appender<'_>) -> Prefilter {
        let family = sample.family_id();
        let prefilter = self.match_cache.prefilter(family, sample, appender.plan);
        self.seen_metrics.note(family, sample, prefilter != Prefilter::None, fault, &self.declarations, appender.now);
        prefilter
    }

    fn open(
        &mut self,
        sample: Sample<'_>,
        generation: Generation,
        appender: &mut Appender<'_>,
    ) -> Result<SeriesRef, SampleOutcome> {
        let series = sample.describe(&self.declarations);
        let part = series.whole().ok_or(SampleOutcome::Unmatched).and_then(|(whole, part)| {
            let index = self.bind_series(
                whole.digest(|_| true).with_code(whole.protocol as u8),
                &whole,
                sample,
                generation,
                appender,
            )?;
            let slot = self.series[index as usize].histogram.get_or_insert_default().slot(part, appender.now);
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
        match (self.bind_series(own_id, &series, sample, generation, appender), part) {
            (Err(own), Err(as_part)) => Err(own.or(as_part)),
            (own, part) => Ok(SeriesRef { series: own.ok(), part: part.ok(), generation }),
        }
    }

    fn bind_series(
        &mut self,
        id: SeriesId,
        series: &Series,
        sample: Sample<'_>,
        generation: Generation,
        appender: &mut Appender<'_>,
    ) -> Result<u32, SampleOutcome> {
        let index = match self.index.get(id).and_then(|series_ref| series_ref.series) {
            Some(index) => {
                let others = self.series.len() - 1;
                let state = &mut self.series[index as usize];
                match state.is_matched_as(series) {
                    true if !state.is_outdated => return Ok(index),
                    true => {}
                    // Its baselines stay, so that late metadata costs no increase.
                    false => state.bindings.drain(..).for_each(|binding| appender.disconnect(&binding)),
                }
                let kept = std::mem::take(&mut state.bindings);
                state.set_bindings(
                    appender.connect(series, state.sender, &mut self.senders, kept, others)?,
                    series,
                    appender,
                );
                index
            }
            None => {
                let added = self.add(id, series, sample, appender);
                self.near_misses_tried +=
                    appender.note_near_misses(series, NEAR_MISS_ALLOWANCE - self.near_misses_tried);
                added?
            }
        };
        self.longest_window = self.longest_window.max(self.series[index as usize].window);
        self.index.insert(id, SeriesRef { series: Some(index), part: None, generation });
        Ok(index)
    }

    fn add(
        &mut self,
        id: SeriesId,
        series: &Series,
        sample: Sample<'_>,
        appender: &mut Appender<'_>,
    ) -> Result<u32, SampleOutcome> {
        let index =
            u32::try_from(self.series.vacant_key()).map_err(|_| SampleOutcome::Dropped(DropReason::Unusable))?;
        let sender = self.senders.slot(sample.sender(), appender.now);
        let bindings = appender.connect(series, sender, &mut self.senders, GroupBindings::new(), self.series.len())?;
        let is_returning = self.forgotten.iter().any(|ids| ids.contains(&id));
        let mut state = SeriesState::new(
            series,
            sender,
            self.dedup.replica_slot(index, series, appender.clock.to_engine(sample.time()).min(appender.now)),
            is_returning,
            appender.now,
        );
        state.set_bindings(bindings, series, appender);
        if matches!(series.protocol, Protocol::Scrape | Protocol::Push) {
            self.senders.at_mut(sender).series.push(index);
        }
        self.series.insert(state);
        Ok(index)
    }

    /// Has every series matched again at its next sample. `places` says where each objective has moved.
    pub fn rematch_all(&mut self, places: &[Option<usize>]) {
        for (_, series) in &mut self.series {
            series
                .bindings
                .retain_mut(|binding| places[binding.objective].map(|place| binding.objective = place).is_some());
            series.is_outdated = true;
        }
        self.declarations_version = self.declarations_version.wrapping_add(1);
        self.match_cache = MatchCache::default();
        self.seen_metrics = SeenMetrics::default();
    }

    /// Forgets what has been idle, so that memory follows the live series.
    pub fn maintain(&mut self, appender: &mut Appender<'_>) {
        let now = appender.now;
        self.near_misses_tried = 0;
        self.senders.note_replacements(now);
        if now.since(self.reviewed_at) >= REVIEW_EVERY {
            let arriving = self.series.iter().filter(|(_, series)| series.seen_at >= self.reviewed_at);
            for (index, _) in arriving {
                self.note_duplicate_source(index, appender);
            }
            self.reviewed_at = now;
            self.match_cache = MatchCache::default();
            self.seen_metrics.forget_before(now - REVIEW_EVERY * 6);
        }
        if now.since(self.swept_at) >= SWEEP_EVERY {
            self.swept_at = now;
            self.sweep(appender);
        }
    }

    fn sweep(&mut self, appender: &mut Appender<'_>) {
        let now = appender.now;
        self.series.retain(|_, series| {
            series.forget_old_events();
            let is_live = !series.is_idle(appender.clock);
            if !is_live {
                for binding in &series.bindings {
                    appender.disconnect(binding);
                }
            }
            is_live
        });
        let partial = self.series.iter_mut().filter(|(_, series)| series.is_partial);
        if partial.map(|(_, series)| series.is_outdated = true).count() > 0 {
            self.declarations_version = self.declarations_version.wrapping_add(1);
        }
        let is_live = |index: u32| self.series.contains(index as usize);
        self.index.retain(|id, series_ref| {
            let is_whole = series_ref.ends().all(is_live);
            if !is_whole && series_ref.part.is_none() {
                if self.forgotten[0].len() >= REMEMBERED {
                    self.forgotten[1] = std::mem::take(&mut self.forgotten[0]);
                }
                self.forgotten[0].insert(*id);
            }
            is_whole
        });
        self.match_cache.forget_series_refs();
        self.waiting.retain(|index| is_live(*index));
        self.dedup.retain_series(is_live);
        let in_use: HashSet<_> = self.series.iter().map(|(_, series)| series.sender).collect();
        self.senders.forget_idle(now - (self.longest_window + IDLE_GRACE), |slot| in_use.contains(&slot), is_live);
        for state in appender.objectives.iter_mut() {
            state.forget_senders(&self.senders);
        }
    }
}

// The series and their index are saved beside it.
saved_struct!(Registry: senders, dedup, waiting, declarations, forgotten, swept_at, reviewed_at, longest_window;
    series, index, added_to, spare, pool, seen_metrics, declarations_version, match_cache, near_misses_tried);
saved_struct!(Family: declared_type, unit);
saved_enum!(FamilyType: Unknown, Counter, Gauge, Histogram, GaugeHistogram, Summary);

impl Save for MetadataCache {
    type Saved = Vec<(String, snapshot::Family)>;

    fn save(&self) -> Self::Saved {
        self.iter().map(|(name, family)| (name.clone(), family.save())).collect()
    }

    fn restore(saved: Self::Saved) -> Self {
        let mut cache = Self::default();
        for (name, family) in saved {
            *cache.family(&name) = Family::restore(family);
        }
        cache
    }
}
