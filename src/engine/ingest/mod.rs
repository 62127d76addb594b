//! From a sample to the series that it belongs to. A known series costs one lookup.

pub mod appender;
pub mod classic_histogram;
pub mod cumulative_to_delta;
pub mod dedup;
pub mod match_cache;
pub mod outcome;
pub mod registry;
pub mod seen_metrics;
pub mod series;
pub mod series_index;

use std::time::Duration;

use hashbrown::HashSet;

use super::DropReason;
use crate::telemetry::{Batch, Protocol, Replaced, Sample, SeriesId, name};
use appender::Feeding;
use dedup::Turn;
use outcome::{FROM_THE_FUTURE, Fate, IngestStats};
use registry::Registry;
use series_index::Route;

const MAX_CLOCK_SKEW: Duration = Duration::from_secs(300);

impl Registry {
    #[inline]
    pub fn take(&mut self, sample: Sample<'_>, feeding: &mut Feeding<'_>, stats: &mut IngestStats) {
        let bucket = sample.bucket();
        let route = match self.admit(bucket.map_or_else(|| sample.id(), |(id, _)| id), sample, feeding) {
            Ok(route) => route,
            Err(fate) => return stats.record(sample, fate, 1 + sample.later_buckets().len()),
        };
        let own = route.series.map_or(Fate::Unmatched, |index| self.take_point(index, sample, feeding).into());
        // A bucket is never a series of its own, so here there are no later ones.
        let Some((index, slot)) = route.part else { return stats.record(sample, own, 1) };
        if let Err(reason) = self.follow(index, sample, feeding) {
            return stats.record(sample, own.or(Fate::Dropped(reason)), 1 + sample.later_buckets().len());
        }
        let assembly = self.series[index as usize].assembly.get_or_insert_default();
        if !std::mem::replace(&mut assembly.is_listed, true) {
            self.added_to.push(index);
        }
        match bucket {
            None => stats.record(
                sample,
                own.or(assembly.put(slot.into(), sample.point(), feeding.now, &mut self.commons).into()),
                1,
            ),
            Some((_, edge)) => assembly.put_buckets(edge, sample, feeding.now, &mut self.commons, |put, count| {
                stats.record(sample, put.into(), count)
            }),
        }
    }

    /// Finds a sample's route, and notes that its sender was heard. The buckets of a histogram share an `id`.
    #[inline(always)]
    fn admit(&mut self, id: SeriesId, sample: Sample<'_>, feeding: &mut Feeding<'_>) -> Result<Route, Fate> {
        let refusal = match sample.fault() {
            Some(why) => Some((DropReason::Invalid, why)),
            None => (sample.time() > feeding.now + MAX_CLOCK_SKEW).then_some((DropReason::Future, FROM_THE_FUTURE)),
        };
        if let Some((reason, why)) = refusal {
            self.sight(sample, Some(why), feeding);
            return Err(Fate::Dropped(reason));
        }
        let route = self.route(id, sample, feeding);
        let sender = match route.ok().and_then(|route| route.ends().next()) {
            Some(index) => Some(self.series[index as usize].sender),
            None => self.senders.slot_if_room(sample.sender(), feeding.now),
        };
        sender.into_iter().for_each(|slot| self.senders.note(slot, id, sample, feeding.now));
        route
    }

    fn take_point(&mut self, index: u32, sample: Sample<'_>, feeding: &mut Feeding<'_>) -> Result<(), DropReason> {
        self.follow(index, sample, feeding)?;
        let series = &mut self.series[index as usize];
        series.accept(sample.point(), self.senders.at(series.sender), feeding, &mut self.spare[0])?;
        series.feeds.iter_mut().for_each(|feed| feeding.note_exemplars(feed, sample));
        Ok(())
    }

    /// Refuses a point of a series while a copy of it is followed.
    #[inline]
    fn follow(&mut self, index: u32, sample: Sample<'_>, feeding: &mut Feeding<'_>) -> Result<(), DropReason> {
        let series = &mut self.series[index as usize];
        (series.seen_at, series.delay) = (feeding.now, feeding.now.since(sample.time()));
        let (seats, usual_interval) = (series.seats, self.senders.at(series.sender).pace.usual());
        for seat in seats.into_iter().flatten() {
            // A stale marker says that a channel has lost the series, which is no sign of life.
            let turn = match sample.is_stale() {
                true if self.copies.is_followed(seat) => Turn::Followed,
                true => Turn::StandingBy,
                false => self.copies.turn(seat, sample.time(), usual_interval),
            };
            match turn {
                Turn::Followed => {}
                Turn::StandingBy => {
                    if !self.series[index as usize].is_standing_by() {
                        self.series[index as usize].stand_by(feeding);
                        self.note_doubling(index as usize, feeding);
                    }
                    return Err(DropReason::Copy);
                }
                Turn::TakesOverFrom(others) => {
                    others.iter().chain([&index]).for_each(|&index| self.series[index as usize].stand_by(feeding));
                }
            }
        }
        Ok(())
    }

    /// Tells a series' objectives if its process arrives by another protocol too.
    pub fn note_doubling(&self, index: usize, feeding: &mut Feeding<'_>) {
        let series = &self.series[index];
        for sentence in series.seats.into_iter().flatten().filter_map(|seat| self.copies.doubling(seat)) {
            series
                .feeds
                .iter()
                .for_each(|feed| feeding.watches[feed.watch].notes.double(sentence.clone(), feeding.now));
        }
    }

    /// Uses the histograms that the present request has made whole.
    pub fn complete_histograms(&mut self, feeding: &mut Feeding<'_>) {
        while let Some(index) = self.added_to.pop() {
            if !self.complete(index, feeding) {
                self.waiting.insert(index);
            } else if !self.waiting.is_empty() {
                self.waiting.remove(&index);
            }
        }
    }

    /// Uses the histograms that have waited long enough.
    pub fn complete_waiting_histograms(&mut self, feeding: &mut Feeding<'_>) {
        self.added_to.extend(&self.waiting);
        self.complete_histograms(feeding);
    }

    /// Returns whether nothing of the histogram is left waiting.
    fn complete(&mut self, index: u32, feeding: &mut Feeding<'_>) -> bool {
        let [buckets, growth] = &mut self.spare;
        let whole = &mut self.series[index as usize];
        let Some(mut assembly) = whole.assembly.take() else { return true };
        let comes_whole = whole.about.protocol != Protocol::RemoteWrite;
        while (comes_whole
            || assembly.find_whole(feeding.now, whole.feeds.iter().flat_map(|feed| feeding.source_limits(feed))))
            && let Some(point) = assembly.take(buckets, &mut self.commons)
        {
            // Its parts were counted as they came.
            let _ = whole.accept(point, self.senders.at(whole.sender), feeding, growth);
        }
        assembly.rest(&mut self.commons);
        !whole.assembly.insert(assembly).is_waiting()
    }

    /// Ends the gauges that a scrape or push has left out.
    pub fn end_replaced(&mut self, batch: &Batch, feeding: &mut Feeding<'_>) {
        let Some((sender, replaced)) =
            batch.replaces.and_then(|(sender, replaced)| Some((self.senders.get(sender)?, replaced)))
        else {
            return;
        };
        let names: Option<HashSet<_>> =
            (replaced == Replaced::SameNames).then(|| batch.names().map(name::normalize).collect());
        for series in sender.gauges.iter().map(|&index| &self.series[index as usize]) {
            if series.seen_at != feeding.now && names.as_ref().is_none_or(|names| names.contains(series.about.name())) {
                series.feeds.iter().for_each(|feed| feeding.end(feed, None));
            }
        }
    }
}
