//! Putting a Prometheus histogram or summary together from its `_bucket`, `_sum` and `_count` series.
//!
//! A scrape, push or file has all the parts at once. Remote write sends them in any order and never
//! says when a histogram is whole, so there a timestamp waits for every part that has been seen before.

use std::sync::Arc;
use std::time::Duration;

use smallvec::SmallVec;

use super::series::order::STRAY_BY;
use crate::engine::clock::EngineClock;
use crate::engine::prefetch::prefetch;
use crate::engine::senders::interval::DEADLINE;
use crate::engine::snapshot::{saved_enum, saved_struct};
use crate::engine::types::DropReason;
use crate::telemetry::{Bucket, Histogram, HistogramPart, Point, Sample, Time, Value};

/// More parts than any real histogram has.
const MAX_PARTS: usize = 4096;
const MAX_LAYOUTS: usize = 256;
const MAX_SPARE_POINTS: usize = 1024;
const MAX_PENDING: usize = 1024;
/// With only one of `_sum` and `_count`, a shard is more likely to be retrying than a part to be filtered out.
const LOPSIDED_DISCOVERY_GRACE: Duration = Duration::from_secs(30);
/// After this long, a part that has stopped without a stale marker is no longer waited for.
const ALLOWED_LATENESS: Duration = Duration::from_secs(120);
/// Series refs name a total by its index here, because its slot moves as buckets are discovered.
pub const TOTALS: [HistogramPart; 2] = [HistogramPart::Sum, HistogramPart::Count];

#[derive(Clone, Debug, Default)]
pub struct ClassicHistogram {
    /// Shards bring each histogram's parts in another order. They are put in one, so that histograms can share them.
    parts: Arc<Vec<PartSlot>>,
    /// The buckets' edges and slots, ascending.
    edges: Arc<Vec<(f64, usize)>>,
    /// Oldest first.
    pending: SmallVec<[PendingPoint; 1]>,
    completed_to: Option<Time>,
    /// When a part was last discovered.
    grown_at: Time,
    /// Whether it is on the list of those that the present request has added to.
    pub is_listed: bool,
    /// Whether its parts have been compared with those of other histograms.
    is_compared: bool,
}

/// What all classic histograms share, so that each holds little more than its totals.
#[derive(Clone, Debug, Default)]
pub struct HistogramPool {
    /// The storage of points that were taken.
    spare: Vec<Vec<PartValue>>,
    /// Thousands of histograms have the same parts. The last is the one that was last asked for.
    layouts: Vec<Layout>,
}

type Layout = (Arc<Vec<PartSlot>>, Arc<Vec<(f64, usize)>>);

/// The parts that have come for one timestamp.
#[derive(Clone, Debug)]
struct PendingPoint {
    time: Time,
    start: Option<Time>,
    start_is_of_process: bool,
    received_at: Time,
    /// By slot.
    values: Vec<PartValue>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct PartSlot {
    part: HistogramPart,
    is_awaited: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum PartValue {
    Missing,
    Stale,
    /// Only a sum may be NaN.
    Number(f64),
}

impl PendingPoint {
    #[inline(always)]
    fn set(&mut self, slot: usize, value: PartValue, parts: &mut Arc<Vec<PartSlot>>) -> Result<(), DropReason> {
        if self.values.len() <= slot {
            self.values.resize(parts.len(), PartValue::Missing);
        }
        if !matches!(self.values[slot], PartValue::Missing) {
            return Err(DropReason::Duplicate);
        }
        self.values[slot] = value;
        if !parts[slot].is_awaited && !matches!(value, PartValue::Stale) {
            Arc::make_mut(parts)[slot].is_awaited = true;
        }
        Ok(())
    }

    fn has(&self, slot: usize) -> bool {
        self.values.get(slot).is_some_and(|value| !matches!(value, PartValue::Missing))
    }

    fn value(&self, slot: usize) -> Option<f64> {
        if let Some(PartValue::Number(value)) = self.values.get(slot) { Some(*value) } else { None }
    }
}

impl ClassicHistogram {
    /// Makes room for a part. Returns its index in `TOTALS`, which for a bucket is past the end.
    pub fn admit_part(&mut self, part: HistogramPart, now: Time) -> Option<usize> {
        self.slot_for(part, now)?;
        Some(TOTALS.iter().position(|total| *total == part).unwrap_or(TOTALS.len()))
    }

    #[inline]
    fn slot_for(&mut self, part: HistogramPart, now: Time) -> Option<usize> {
        self.slot_of(part).or_else(|| self.discover(part, now))
    }

    #[inline]
    fn slot_of(&self, part: HistogramPart) -> Option<usize> {
        let HistogramPart::Bucket(edge) = part else { return self.parts.iter().rposition(|slot| slot.part == part) };
        self.edges.get(self.edges_below(edge)).filter(|(known, _)| *known == edge).map(|(_, slot)| *slot)
    }

    #[inline]
    fn edges_below(&self, edge: f64) -> usize {
        self.edges.partition_point(|&(known, _)| known < edge)
    }

    /// Adds a slot where a scrape has the part: the buckets ascending, then the sum, then the count.
    #[cold]
    fn discover(&mut self, part: HistogramPart, now: Time) -> Option<usize> {
        if self.parts.len() >= MAX_PARTS {
            return None;
        }
        let slot = match part {
            HistogramPart::Bucket(edge) => self.edges_below(edge),
            HistogramPart::Sum => self.edges.len(),
            HistogramPart::Count => self.parts.len(),
        };
        Arc::make_mut(&mut self.parts).insert(slot, PartSlot { part, is_awaited: true });
        let edges = Arc::make_mut(&mut self.edges);
        for (_, later) in edges.iter_mut().filter(|(_, known)| *known >= slot) {
            *later += 1;
        }
        if let HistogramPart::Bucket(edge) = part {
            edges.insert(slot, (edge, slot));
        }
        for pending_point in self.pending.iter_mut().filter(|it| it.values.len() > slot) {
            pending_point.values.insert(slot, PartValue::Missing);
        }
        self.grown_at = now;
        self.is_compared = false;
        Some(slot)
    }

    #[inline]
    pub fn prefetch_pending(&self) {
        if let Some(newest) = self.pending.last() {
            prefetch(&*newest.values);
        }
    }

    fn is_whole(&self, pending_point: &PendingPoint) -> bool {
        self.parts.iter().enumerate().all(|(index, slot)| !slot.is_awaited || pending_point.has(index))
    }

    pub fn has_whole_point(&self) -> bool {
        self.pending.iter().any(|pending_point| self.is_whole(pending_point))
    }

    /// Whether its first point waits for parts that may not exist.
    pub fn is_discovering(&self) -> bool {
        self.is_waiting() && self.completed_to.is_none()
    }

    pub fn is_waiting(&self) -> bool {
        !self.pending.is_empty()
    }

    /// Puts a part that has a series ref to itself.
    #[inline]
    pub fn put_part(
        &mut self,
        part: Option<HistogramPart>,
        point: Point<'_>,
        now: Time,
        pool: &mut HistogramPool,
    ) -> Result<(), DropReason> {
        let slot = part.and_then(|part| self.slot_of(part));
        self.put(slot.ok_or(DropReason::Unusable)?, point, now, pool)
    }

    #[inline]
    fn put(&mut self, slot: usize, point: Point<'_>, now: Time, pool: &mut HistogramPool) -> Result<(), DropReason> {
        let value = match point.value {
            Value::Stale => PartValue::Stale,
            Value::Number(value)
                if (0.0..f64::INFINITY).contains(&value) || self.parts[slot].part == HistogramPart::Sum =>
            {
                PartValue::Number(value)
            }
            Value::Number(count) if count.is_nan() => return Err(DropReason::NotANumber),
            _ => return Err(DropReason::Invalid),
        };
        let pending_point = self.pending_point(&point, now, pool)?;
        self.pending[pending_point].set(slot, value, &mut self.parts)
    }

    /// Puts a bucket and those that came with it, and tells `record` how many have met each outcome.
    #[inline]
    pub fn put_buckets(
        &mut self,
        edge: f64,
        first: Sample<'_>,
        now: Time,
        pool: &mut HistogramPool,
        mut record: impl FnMut(Result<(), DropReason>, usize),
    ) {
        let point = first.point();
        let later = first.later_buckets();
        // The end of a bucket that was never seen changes nothing.
        if first.is_stale() && self.slot_of(HistogramPart::Bucket(edge)).is_none() {
            return record(Ok(()), 1);
        }
        let mut slot = self.slot_for(HistogramPart::Bucket(edge), now);
        record(slot.ok_or(DropReason::Unusable).and_then(|slot| self.put(slot, point, now, pool)), 1);
        let pending_point = match (!later.is_empty()).then(|| self.pending_point(&point, now, pool)) {
            None => return,
            Some(Err(reason)) => return record(Err(reason), later.len()),
            Some(Ok(pending_point)) => pending_point,
        };
        for &(edge, count) in later {
            // Unless shards have split them, buckets come in the order of their slots.
            let next = slot
                .map(|slot| slot + 1)
                .filter(|next| self.parts.get(*next).is_some_and(|it| it.part == HistogramPart::Bucket(edge)));
            slot = next.or_else(|| self.slot_for(HistogramPart::Bucket(edge), now));
            let set = |slot| self.pending[pending_point].set(slot, PartValue::Number(count), &mut self.parts);
            record(slot.ok_or(DropReason::Unusable).and_then(set), 1);
        }
    }

    /// The index of the pending point for `time`.
    #[inline]
    fn pending_point(
        &mut self,
        &Point { time, start, start_is_of_process, .. }: &Point<'_>,
        now: Time,
        pool: &mut HistogramPool,
    ) -> Result<usize, DropReason> {
        match self.completed_to {
            Some(done) if done == time => return Err(DropReason::Duplicate),
            // Whether a clock has gone back is for the series to tell, from whole points.
            Some(done) if done > time && done.since(time) < STRAY_BY => return Err(DropReason::OutOfOrder),
            _ => {}
        }
        if self.pending.len() > MAX_PENDING {
            // The totals are cumulative, so the next point holds this one's events too.
            self.pending.remove(1);
        }
        let index = self.pending.partition_point(|pending_point| pending_point.time < time);
        match self.pending.get_mut(index).filter(|pending_point| pending_point.time == time) {
            // Only its `_count` has the time of a `_created` line.
            Some(known) if start.is_some() && (known.start.is_none() || known.start_is_of_process) => {
                (known.start, known.start_is_of_process) = (start, start_is_of_process);
            }
            Some(_) => {}
            None => {
                let values = pool.spare.pop().unwrap_or_default();
                self.pending.insert(index, PendingPoint { time, start, start_is_of_process, received_at: now, values });
            }
        }
        Ok(index)
    }

    /// For remote write: makes the oldest pending point a whole one, if there is one. `limits` are those of
    /// the percentiles that the histogram feeds.
    pub fn find_whole(&mut self, clock: EngineClock, limits: impl Iterator<Item = f64>) -> bool {
        if self
            .pending
            .first()
            .is_some_and(|pending_point| clock.waited_since(pending_point.received_at) >= ALLOWED_LATENESS)
        {
            self.give_up_on_stopped_parts();
        }
        let is_whole = |pending_point: &PendingPoint| self.is_whole(pending_point);
        let Some(first) = self.pending.iter().position(is_whole) else { return false };
        let is_proven = self.completed_to.is_some() || clock.waited_since(self.grown_at) >= self.discovery_grace();
        // At first nothing says which parts exist. A baseline and an increase that look whole will do.
        let has_two = || self.pending.iter().filter(|pending_point| is_whole(pending_point)).count() > 1;
        if !(is_proven || (has_two() && self.looks_whole(limits))) {
            return false;
        }
        if first > 0 {
            self.pending.drain(..first);
        }
        true
    }

    fn discovery_grace(&self) -> Duration {
        let is_lopsided = self.slot_of(HistogramPart::Sum).is_some() != self.slot_of(HistogramPart::Count).is_some();
        if is_lopsided { LOPSIDED_DISCOVERY_GRACE } else { DEADLINE }
    }

    /// With an edge on each limit, no bucket that is still to come could change the verdict.
    fn looks_whole(&self, mut limits: impl Iterator<Item = f64>) -> bool {
        let finite = || self.edges.iter().map(|(edge, _)| *edge).filter(|edge| edge.is_finite());
        match [HistogramPart::Bucket(f64::INFINITY), HistogramPart::Sum, HistogramPart::Count]
            .map(|part| self.slot_of(part).is_some())
        {
            [true, true, true] => {
                limits.all(|limit| finite().any(|edge| edge <= limit) && finite().any(|edge| edge >= limit))
            }
            [true, false, false] => limits.all(|limit| finite().any(|edge| edge == limit)),
            _ => false,
        }
    }

    /// One point that lacks parts may be a lost request. Parts that a run of points lacks are gone.
    fn give_up_on_stopped_parts(&mut self) {
        if self.pending.len() < 3 {
            return drop(self.pending.remove(0));
        }
        for (index, slot) in Arc::make_mut(&mut self.parts).iter_mut().enumerate() {
            slot.is_awaited &= self.pending.iter().skip(1).any(|pending_point| pending_point.has(index));
        }
        self.pending.remove(0);
    }

    /// Takes the oldest pending point. `buckets` holds its buckets.
    pub fn take<'a>(&mut self, buckets: &'a mut Vec<Bucket>, pool: &mut HistogramPool) -> Option<Point<'a>> {
        let mut pending_point = self.is_waiting().then(|| self.pending.remove(0))?;
        if self.pending.is_empty() && self.pending.spilled() {
            self.pending.shrink_to_fit();
        }
        self.completed_to = Some(pending_point.time);
        let value_of = |part| pending_point.value(self.slot_of(part)?);
        let value = match value_of(HistogramPart::Bucket(f64::INFINITY)).or_else(|| value_of(HistogramPart::Count)) {
            Some(count) => {
                Bucket::from_running(
                    self.edges.iter().filter_map(|&(edge, slot)| Some((edge, pending_point.value(slot)?))),
                    count,
                    buckets,
                );
                let histogram = Histogram { count, sum: value_of(HistogramPart::Sum), buckets, ..Histogram::default() };
                // Where only some parts are stale, the histogram has new buckets.
                for (slot, _) in
                    pending_point.values.iter().enumerate().filter(|(_, value)| matches!(value, PartValue::Stale))
                {
                    Arc::make_mut(&mut self.parts)[slot].is_awaited = false;
                }
                Value::Histogram(histogram)
            }
            None if pending_point.values.contains(&PartValue::Stale) => Value::Stale,
            None => Value::Invalid("it has no count"),
        };
        if pool.spare.len() < MAX_SPARE_POINTS {
            pending_point.values.clear();
            pool.spare.push(pending_point.values);
        }
        let PendingPoint { time, start, start_is_of_process, .. } = pending_point;
        Some(Point { time, start, start_is_of_process, value })
    }

    /// Ends a request that has added to it.
    #[inline]
    pub fn rest(&mut self, pool: &mut HistogramPool) {
        self.is_listed = false;
        if !std::mem::replace(&mut self.is_compared, true) {
            self.share_layout(&mut pool.layouts);
        }
    }

    fn share_layout(&mut self, layouts: &mut Vec<Layout>) {
        match layouts.iter().rposition(|(parts, _)| *parts == self.parts) {
            // It moves to the end, or the many layouts of half-discovered histograms would push it out.
            Some(index) => (self.parts, self.edges) = layouts.remove(index),
            None => drop(layouts.drain(..layouts.len().saturating_sub(MAX_LAYOUTS - 1))),
        }
        layouts.push((Arc::clone(&self.parts), Arc::clone(&self.edges)));
    }
}

saved_struct!(ClassicHistogram: parts, edges, pending, completed_to, grown_at; is_listed, is_compared);
saved_struct!(PartSlot: part, is_awaited);
saved_enum!(HistogramPart: Bucket(edge), Sum, Count);
saved_struct!(PendingPoint: time, start, received_at, values; start_is_of_process);
saved_enum!(PartValue: Missing, Stale, Number(value));
