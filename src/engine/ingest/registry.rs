//! The series that feed objectives: finding out what a new one feeds, and forgetting idle ones.

use std::time::Duration;

use hashbrown::HashSet;
use serde::{Deserialize, Serialize};
use slab::Slab;

use super::appender::{Feeding, Feeds};
use super::classic_histogram::Commons;
use super::dedup::Copies;
use super::match_cache::Screen;
use super::outcome::Fate;
use super::seen_metrics::Sightings;
use super::series::{IDLE_GRACE, Tracked};
use super::series_index::{Basis, Route, Routes};
use crate::engine::DropReason;
use crate::engine::plan::{Interest, Plan};
use crate::engine::senders::Senders;
use crate::telemetry::{Bucket, Family, MetadataCache, Protocol, Sample, Series, SeriesId, Time};

pub const SWEEP_EVERY: Duration = Duration::from_secs(60);
/// Half of how many forgotten series are remembered.
const REMEMBERED: usize = 1 << 16;
/// How many times between two evaluations a series is compared with a selector that it is known to fail.
const NEAR_MISS_ALLOWANCE: usize = 4096;
/// How long an unmatched series goes before it is looked at again.
pub const REVIEW_EVERY: Duration = Duration::from_secs(600);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Registry {
    pub series: Slab<Tracked>,
    pub senders: Senders,
    pub copies: Copies,
    /// The histograms that the present request has added parts to, and those that lack some.
    pub added_to: Vec<u32>,
    pub waiting: HashSet<u32>,
    #[serde(skip)]
    pub spare: [Vec<Bucket>; 2],
    #[serde(skip)]
    pub commons: Commons,
    #[serde(skip)]
    pub sightings: Sightings,
    routes: Routes,
    declarations: MetadataCache,
    declarations_version: u16,
    /// The newer and the older half of the series that were forgotten.
    forgotten: [HashSet<SeriesId>; 2],
    #[serde(skip)]
    screen: Screen,
    #[serde(skip)]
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
    pub fn route(&mut self, id: SeriesId, sample: Sample<'_>, feeding: &mut Feeding<'_>) -> Result<Route, Fate> {
        let basis = Basis { sent_kind: sample.kind(), declarations: self.declarations_version };
        match if basis.sent_kind.is_events() { None } else { self.routes.get(id) } {
            Some(route) if route.basis == basis => Ok(route),
            outdated => self.find_route(id, outdated.is_some(), sample, basis, feeding),
        }
    }

    fn find_route(
        &mut self,
        id: SeriesId,
        is_known: bool,
        sample: Sample<'_>,
        basis: Basis,
        feeding: &mut Feeding<'_>,
    ) -> Result<Route, Fate> {
        // The end of a series that was never seen is not its beginning.
        if self.sight(sample, None, feeding) != Interest::Possible || (sample.is_stale() && !is_known) {
            return Err(Fate::Unmatched);
        }
        // A series that has fed something must be let go of in person.
        let cache_key = if is_known { id } else { self.screen.cache_key(sample, feeding.plan) };
        if let Some(found) = self.screen.finding(cache_key, basis) {
            return found;
        }
        let found = self.open(sample, basis, feeding);
        match found {
            Ok(route) if !sample.kind().is_events() => self.routes.insert(id, route),
            // It is offered again with each sample, which keeps its objective incomplete.
            Err(Fate::Dropped(DropReason::Limit)) => {}
            _ => self.screen.remember(cache_key, basis, found),
        }
        found.inspect(|_| self.sightings.keep(sample))
    }

    /// Notes a sample that has no route.
    #[inline]
    pub fn sight(&mut self, sample: Sample<'_>, fault: Option<&'static str>, feeding: &Feeding<'_>) -> Interest {
        let family = sample.family_id();
        let interest = self.screen.interest(family, sample, feeding.plan);
        self.sightings.note(family, sample, interest != Interest::None, fault, &self.declarations, feeding.now);
        interest
    }

    fn open(&mut self, sample: Sample<'_>, basis: Basis, feeding: &mut Feeding<'_>) -> Result<Route, Fate> {
        let series = sample.describe(&self.declarations);
        let part = series.whole().ok_or(Fate::Unmatched).and_then(|(whole, part)| {
            let index =
                self.track(whole.digest(|_| true).with_code(whole.protocol as u8), &whole, sample, basis, feeding)?;
            let slot = self.series[index as usize].assembly.get_or_insert_default().slot(part, feeding.now);
            Ok((index, slot.and_then(|slot| u16::try_from(slot).ok()).ok_or(Fate::Dropped(DropReason::Unusable))?))
        });
        let own_id = match series.name.rsplit('_').next() {
            // Spans have attributes without end, so all that feed the same groups alike are one series.
            _ if series.kind.is_events() => feeding.digest_of_bindings(&series).and(sample.sender().digest()),
            // A route with two ends goes when either does, and the other must still be found then.
            Some("bucket" | "sum" | "count") => sample.id().with_code(0),
            _ => sample.id(),
        };
        match (self.track(own_id, &series, sample, basis, feeding), part) {
            (Err(own), Err(as_part)) => Err(own.or(as_part)),
            (own, part) => Ok(Route { series: own.ok(), part: part.ok(), basis }),
        }
    }

    fn track(
        &mut self,
        id: SeriesId,
        series: &Series,
        sample: Sample<'_>,
        basis: Basis,
        feeding: &mut Feeding<'_>,
    ) -> Result<u32, Fate> {
        let index = match self.routes.get(id).and_then(|route| route.series) {
            Some(index) => {
                let others = self.series.len() - 1;
                let tracked = &mut self.series[index as usize];
                match tracked.is_matched_as(series) {
                    true if !tracked.is_outdated => return Ok(index),
                    true => {}
                    // Its baselines stay, so that late metadata costs no increase.
                    false => tracked.feeds.drain(..).for_each(|feed| feeding.disconnect(&feed)),
                }
                let kept = std::mem::take(&mut tracked.feeds);
                tracked.set_feeds(feeding.connect(series, sample.sender(), kept, others)?, series, feeding);
                index
            }
            None => {
                let added = self.add(id, series, sample, feeding);
                self.near_misses_tried +=
                    feeding.note_near_misses(series, NEAR_MISS_ALLOWANCE - self.near_misses_tried);
                added?
            }
        };
        self.longest_window = self.longest_window.max(self.series[index as usize].window);
        self.routes.insert(id, Route { series: Some(index), part: None, basis });
        Ok(index)
    }

    fn add(
        &mut self,
        id: SeriesId,
        series: &Series,
        sample: Sample<'_>,
        feeding: &mut Feeding<'_>,
    ) -> Result<u32, Fate> {
        let index = u32::try_from(self.series.vacant_key()).map_err(|_| Fate::Dropped(DropReason::Unusable))?;
        let feeds = feeding.connect(series, sample.sender(), Feeds::new(), self.series.len())?;
        let sender = self.senders.slot(sample.sender(), feeding.now);
        let is_returning = self.forgotten.iter().any(|ids| ids.contains(&id));
        let mut tracked =
            Tracked::new(series, sender, self.copies.seat(index, series, sample.time()), is_returning, feeding.now);
        tracked.set_feeds(feeds, series, feeding);
        if matches!(series.protocol, Protocol::Scrape | Protocol::Push) && !series.kind.is_histogram() {
            self.senders.add_gauge(sender, index);
        }
        self.series.insert(tracked);
        Ok(index)
    }

    /// Has every series matched again at its next sample. `places` says where each watch has moved.
    pub fn rematch_all(&mut self, places: &[Option<usize>]) {
        for (_, series) in &mut self.series {
            series.feeds.retain_mut(|feed| places[feed.watch].map(|place| feed.watch = place).is_some());
            series.is_outdated = true;
        }
        self.declarations_version = self.declarations_version.wrapping_add(1);
        self.screen = Screen::default();
        self.sightings = Sightings::default();
    }

    /// Forgets what has been idle, so that memory follows the live series.
    pub fn maintain(&mut self, feeding: &mut Feeding<'_>) {
        let now = feeding.now;
        self.near_misses_tried = 0;
        if now.since(self.reviewed_at) >= REVIEW_EVERY {
            let arriving = self.series.iter().filter(|(_, series)| series.seen_at >= self.reviewed_at);
            arriving.for_each(|(index, _)| self.note_doubling(index, feeding));
            self.reviewed_at = now;
            self.screen = Screen::default();
            self.sightings.forget_before(now - REVIEW_EVERY * 6);
        }
        if now.since(self.swept_at) >= SWEEP_EVERY {
            self.swept_at = now;
            self.sweep(feeding);
        }
    }

    fn sweep(&mut self, feeding: &mut Feeding<'_>) {
        let now = feeding.now;
        self.series.retain(|_, series| {
            series.forget_old_events(now);
            let is_live = !series.is_idle(now);
            if !is_live {
                series.feeds.iter().for_each(|feed| feeding.disconnect(feed));
            }
            is_live
        });
        let partial = self.series.iter_mut().filter(|(_, series)| series.is_partial);
        if partial.map(|(_, series)| series.is_outdated = true).count() > 0 {
            self.declarations_version = self.declarations_version.wrapping_add(1);
        }
        let is_live = |index: u32| self.series.contains(index as usize);
        self.routes.retain(|id, route| {
            let is_whole = route.ends().all(is_live);
            if !is_whole && route.part.is_none() {
                if self.forgotten[0].len() >= REMEMBERED {
                    self.forgotten[1] = std::mem::take(&mut self.forgotten[0]);
                }
                self.forgotten[0].insert(*id);
            }
            is_whole
        });
        self.screen.forget_routes();
        self.waiting.retain(|index| is_live(*index));
        self.copies.retain_series(is_live);
        let in_use: HashSet<_> = self.series.iter().map(|(_, series)| series.sender).collect();
        self.senders.forget_idle(now - (self.longest_window + IDLE_GRACE), |slot| in_use.contains(&slot), is_live);
        feeding.watches.iter_mut().for_each(|watch| watch.forget_senders(&self.senders));
    }
}
