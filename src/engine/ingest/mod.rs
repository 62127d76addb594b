//! From a sample to the series that it belongs to. A known series costs one lookup.

pub mod appender;
pub mod binding;
pub mod classic_histogram;
pub mod cumulative_to_delta;
mod declarations;
pub mod dedup;
pub mod event_ids;
pub mod match_cache;
mod optional_time;
pub mod outcome;
mod read_ahead;
pub mod registry;
pub mod seen_metrics;
pub mod series;
pub mod series_index;
mod sweep;

use std::time::Duration;

use hashbrown::HashSet;
use smallvec::SmallVec;

use crate::engine::evidence::loss::LossCause;
use crate::engine::plan::Prefilter;
use crate::engine::senders::{Sign, Standing};
use crate::engine::types::DropReason;
use crate::telemetry::{Batch, Handover, Point, Protocol, Replaced, Sample, SeriesId, Value, name};
use appender::Appender;
use classic_histogram::TOTALS;
use dedup::{Election, ReplicaSlot};
use outcome::{FROM_THE_FUTURE, IngestStats, SampleOutcome};
use read_ahead::READ_AHEAD;
use registry::{Lookup, Registry};
use seen_metrics::SeenMetrics;
use series_index::SeriesRef;

/// No time zone is as far ahead, so the timestamp is in another unit.
const MAX_CLOCK_SKEW: Duration = Duration::from_secs(86_400);

/// A sample, and where it goes.
struct Admitted<'a> {
    sample: Sample<'a>,
    /// The buckets of a histogram share one.
    id: SeriesId,
    edge: Option<f64>,
    series_ref: Result<SeriesRef, SampleOutcome>,
    is_new: bool,
}

impl Registry {
    pub fn take_all<'a>(
        &mut self,
        samples: impl Iterator<Item = Sample<'a>>,
        appender: &mut Appender<'_>,
        stats: &mut IngestStats,
    ) {
        let mut next = SmallVec::<[Admitted<'_>; READ_AHEAD]>::new();
        for sample in samples {
            if let Err(reason) = self.check_sound(sample, appender) {
                stats.record(sample, SampleOutcome::Dropped(reason), 1 + sample.later_buckets().len());
                continue;
            }
            let (id, edge) = sample.bucket().map_or_else(|| (sample.id(), None), |(id, edge)| (id, Some(edge)));
            let lookup = self.look_up(id, sample, appender);
            // Which replica a new series follows depends on the samples before it.
            let is_new = matches!(lookup, Lookup::New(..));
            if next.len() == READ_AHEAD || is_new {
                self.take_together(&next, appender, stats);
                next.clear();
            }
            let series_ref = match lookup {
                Lookup::Known(found) => found,
                Lookup::New(cache_key, generation) => self.match_series(id, (cache_key, generation), sample, appender),
            };
            next.push(Admitted { sample, id, edge, series_ref, is_new });
        }
        self.take_together(&next, appender, stats);
    }

    fn take_together(&mut self, all: &[Admitted<'_>], appender: &mut Appender<'_>, stats: &mut IngestStats) {
        self.prefetch_series(all.iter().filter_map(|admitted| admitted.series_ref.ok()), appender);
        for admitted in all {
            self.take(admitted, appender, stats);
        }
    }

    #[inline]
    fn take(&mut self, admitted: &Admitted<'_>, appender: &mut Appender<'_>, stats: &mut IngestStats) {
        let &Admitted { sample, id, edge, series_ref, is_new } = admitted;
        let fed = series_ref.ok().and_then(|it| it.ends().next()).map(|index| &self.series[index as usize]);
        let sender = fed.map_or_else(|| self.senders.slot(sample.sender(), appender.now), |series| series.sender);
        // The last scrape under old labels is out of turn, and says nothing of the interval.
        if appender.handover != Some(Handover::Last) {
            self.senders.note(sender, id, Sign::of(sample), appender.now);
        }
        let interval = fed.and_then(|series| series.usual_interval(self.senders.at(sender)));
        if is_new || SeenMetrics::is_due(sample, interval, sender, appender.now) {
            self.note_seen((sample, id, sender), Ok(series_ref.ok()), appender);
        }
        let series_ref = match series_ref {
            Ok(series_ref) => series_ref,
            Err(outcome) => return stats.record(sample, outcome, 1 + sample.later_buckets().len()),
        };
        let own =
            series_ref.series.map_or(SampleOutcome::Unmatched, |index| self.take_point(index, sample, appender).into());
        // A bucket is never a series of its own, so here there are no later ones.
        let Some((index, total)) = series_ref.part else { return stats.record(sample, own, 1) };
        if let Err(reason) = self.check_elected(index, Sign::of(sample), appender) {
            return stats.record(sample, own.or(SampleOutcome::Dropped(reason)), 1 + sample.later_buckets().len());
        }
        let histogram = self.series[index as usize].histogram.get_or_insert_default();
        if !std::mem::replace(&mut histogram.is_listed, true) {
            self.added_to.push(index);
        }
        match edge {
            None => {
                // A bucket that only its normalized name or labels show to be one, such as `X_BUCKET`.
                let described = || sample.describe(&self.declarations).whole().map(|(_, part)| part);
                let part = TOTALS.get(usize::from(total)).copied().or_else(described);
                let put = histogram.put_part(part, sample.point(), appender.now, &mut self.pool);
                stats.record(sample, own.or(put.into()), 1);
            }
            Some(edge) => histogram.put_buckets(edge, sample, appender.now, &mut self.pool, |put, count| {
                stats.record(sample, put.into(), count)
            }),
        }
    }

    /// Refuses a sample that breaks its protocol, or lies far in the future.
    #[inline(always)]
    fn check_sound(&mut self, sample: Sample<'_>, appender: &mut Appender<'_>) -> Result<(), DropReason> {
        let refusal = match sample.fault() {
            Some(why) => Some((DropReason::Invalid, why)),
            None => (sample.time() > appender.clock.wall() + MAX_CLOCK_SKEW)
                .then_some((DropReason::Future, FROM_THE_FUTURE)),
        };
        if let Some((reason, why)) = refusal {
            let id = sample.bucket().map_or(sample.id(), |(id, _)| id);
            let sender = self.senders.slot(sample.sender(), appender.now);
            self.note_seen((sample, id, sender), Err(why), appender);
            if self.prefilter(sample, appender) == Prefilter::Possible {
                appender.note_refusal(&self.describe(sample));
            }
            return Err(reason);
        }
        Ok(())
    }

    fn take_point(&mut self, index: u32, sample: Sample<'_>, appender: &mut Appender<'_>) -> Result<(), DropReason> {
        self.check_elected(index, Sign::of(sample), appender)?;
        let series = &mut self.series[index as usize];
        let each = series.reads_attributes(appender).then(|| series.as_each_is_read(sample, appender));
        let mut take = |point| {
            series.accept(point, self.senders.at_mut(series.sender), appender, &mut self.spare[0])?;
            for binding in &mut series.bindings {
                appender.note_exemplars(binding, sample);
            }
            Ok(())
        };
        match each {
            None => take(sample.point()),
            Some(each) => series::any_use(each.into_iter().map(take)).unwrap_or(Ok(())),
        }
    }

    /// Takes a point from the journal again.
    pub fn redo_point(&mut self, index: u32, point: Point<'_>, appender: &mut Appender<'_>) {
        let series = &self.series[index as usize];
        let is_stale = matches!(point.value, Value::Stale);
        let is_up = series.protocol == Protocol::Push;
        let sign =
            Sign { time: point.time, is_report: !is_stale, is_of_events: series.kind.is_events(), is_up, is_stale };
        self.senders.note(series.sender, series.id, sign, appender.now);
        if self.check_elected(index, sign, appender).is_ok() {
            let series = &mut self.series[index as usize];
            let _counted_the_first_time =
                series.accept(point, self.senders.at_mut(series.sender), appender, &mut self.spare[0]);
        }
    }

    /// Refuses a point of a series while a copy of it is elected.
    #[inline]
    fn check_elected(&mut self, index: u32, sign: Sign, appender: &mut Appender<'_>) -> Result<(), DropReason> {
        let series = &mut self.series[index as usize];
        series.seen_at = appender.now;
        let replica_slots = series.replica_slots;
        let usual_interval = self.senders.at(series.sender).intervals.usual();
        if let (Protocol::Scrape, [Some(by_label), _]) = (series.protocol, replica_slots) {
            self.vacate_for_removed_target(by_label, appender.handover == Some(Handover::First));
        }
        for replica_slot in replica_slots.into_iter().flatten() {
            // A stale marker says that a replica has lost the series, which is no sign of life.
            let elect = match sign.is_stale {
                true if self.dedup.is_elected(replica_slot) => Election::Elected,
                true => Election::Standby,
                false => self.dedup.elect(
                    replica_slot,
                    appender.clock.to_engine(sign.time).min(appender.now),
                    usual_interval,
                ),
            };
            match elect {
                Election::Elected => {}
                Election::Standby => {
                    if !self.series[index as usize].is_standby() {
                        self.series[index as usize].stand_by(appender);
                        self.note_duplicate_source(index as usize, appender);
                    }
                    return Err(DropReason::Copy);
                }
                Election::FailoverFrom(others) => {
                    for &index in others.iter().chain([&index]) {
                        self.series[index as usize].stand_by(appender);
                    }
                }
            }
        }
        Ok(())
    }

    /// Nobody waits for an elected replica that is scraped no more. At a handover, that may be this target under its
    /// old labels, of which a restart knows only that its series have ended.
    fn vacate_for_removed_target(&mut self, replica_slot: ReplicaSlot, is_handover: bool) {
        let has_gone = |index: &u32| {
            let series = &self.series[*index as usize];
            series.is_left_out && (is_handover || self.senders.at(series.sender).standing == Standing::Removed)
        };
        let elected = self.dedup.elected_series(replica_slot);
        if (is_handover || !elected.is_empty()) && elected.iter().all(has_gone) {
            self.dedup.vacate(replica_slot);
        }
    }

    /// Tells a series' objectives if its process arrives by another protocol too.
    pub fn note_duplicate_source(&self, index: usize, appender: &mut Appender<'_>) {
        let series = &self.series[index];
        for sentence in series
            .replica_slots
            .into_iter()
            .flatten()
            .filter_map(|replica_slot| self.dedup.duplicate_source(replica_slot))
        {
            for binding in &series.bindings {
                appender.objectives[binding.objective].warnings.note_duplicate_source(sentence.clone(), appender.now)
            }
        }
    }

    /// Uses the histograms that the present request has made whole.
    pub fn complete_histograms(&mut self, appender: &mut Appender<'_>) {
        let mut added_to = std::mem::take(&mut self.added_to);
        for next in added_to.rchunks(READ_AHEAD) {
            let is_whole =
                |index: &u32| self.series[*index as usize].histogram.as_ref().is_some_and(|it| it.has_whole_point());
            let whole: SmallVec<[_; READ_AHEAD]> = next.iter().copied().filter(is_whole).collect();
            self.prefetch_groups(whole.iter().copied(), appender);
            for &index in next.iter().rev() {
                if !self.complete(index, appender) {
                    self.waiting.insert(index);
                } else if !self.waiting.is_empty() {
                    self.waiting.remove(&index);
                }
            }
        }
        added_to.clear();
        self.added_to = added_to;
    }

    /// Uses the histograms that have waited long enough.
    pub fn complete_waiting_histograms(&mut self, appender: &mut Appender<'_>) {
        self.added_to.extend(&self.waiting);
        self.complete_histograms(appender);
    }

    /// Returns false if it waits for a deadline. One that only waits for known parts is looked at when more come.
    fn complete(&mut self, index: u32, appender: &mut Appender<'_>) -> bool {
        let [buckets, growth] = &mut self.spare;
        let whole = &mut self.series[index as usize];
        let Some(mut histogram) = whole.histogram.take() else { return true };
        let comes_whole = whole.protocol != Protocol::RemoteWrite;
        while (comes_whole
            || histogram
                .find_whole(appender.clock, whole.bindings.iter().flat_map(|binding| appender.source_limits(binding))))
            && let Some(point) = histogram.take(buckets, &mut self.pool)
        {
            // Its parts were counted as they came.
            let _ = whole.accept(point, self.senders.at_mut(whole.sender), appender, growth);
        }
        histogram.rest(&mut self.pool);
        !whole.histogram.insert(histogram).is_discovering()
    }

    /// Puts in doubt all groups that a protocol feeds, since nothing says whose datagrams were dropped.
    pub fn note_dropped(&self, protocol: Protocol, appender: &mut Appender<'_>) {
        for binding in self.series.iter().filter(|(_, it)| it.protocol == protocol).flat_map(|(_, it)| &it.bindings) {
            appender.note_loss(binding, LossCause::Datagrams);
        }
    }

    /// Ends the series that a scrape or push has left out.
    pub fn end_replaced(&mut self, batch: &Batch, appender: &mut Appender<'_>) {
        let Some((id, replaced)) = batch.replaces else { return };
        if batch.is_empty() {
            self.seen_metrics.forget_sender(id);
        }
        let Some(sender) = self.senders.find(id) else { return };
        if batch.is_empty() {
            sender.standing = Standing::Removed;
        } else if batch.protocol() == Protocol::Push {
            sender.standing = Standing::Reporting;
        }
        let names: Option<HashSet<_>> =
            (replaced == Replaced::SameNames).then(|| batch.names().map(name::normalize).collect());
        for &index in &sender.series {
            let series = &self.series[index as usize];
            if series.seen_at != appender.now
                && !series.is_left_out
                && names.as_ref().is_none_or(|names| names.contains(series.meta.name()))
            {
                self.series[index as usize].leave_out(appender);
            }
        }
    }
}
