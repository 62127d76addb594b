//! Putting a Prometheus histogram or summary together from its `_bucket`, `_sum` and `_count` series.
//!
//! A scrape, push or file has all the parts at once. Remote write sends them in any order and never
//! says when a histogram is whole, so there a timestamp waits for every part that has been seen before.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::engine::DropReason;
use crate::telemetry::{Bucket, Histogram, HistogramPart, Point, Sample, Time, Value};

/// More parts than any real histogram has.
const MAX_PARTS: usize = 4096;
const MAX_LAYOUTS: usize = 256;
const MAX_SPARE_FRAMES: usize = 1024;
const MAX_FRAMES: usize = 1024;
/// Prometheus flushes each shard within five seconds, so by then every part has shown up once.
const INTRODUCTIONS: Duration = Duration::from_secs(6);
/// With only one of `_sum` and `_count`, a shard is more likely to be retrying than a part to be filtered out.
const LOPSIDED_INTRODUCTIONS: Duration = Duration::from_secs(30);
/// After this long, a part that has stopped without a stale marker is no longer waited for.
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Assembly {
    /// In the order of discovery. Routes refer to these slots.
    parts: Arc<Vec<Slot>>,
    /// The buckets' edges and slots, ascending.
    edges: Arc<Vec<(f64, usize)>>,
    /// Oldest first.
    frames: SmallVec<[Frame; 1]>,
    completed_to: Option<Time>,
    /// When a part was last discovered.
    grown_at: Time,
    /// Whether it is on the list of those that the present request has added to.
    pub is_listed: bool,
    /// Whether its parts have been compared with those of other histograms.
    #[serde(skip)]
    is_compared: bool,
}

/// What all assemblies share, so that each holds little more than its totals.
#[derive(Clone, Debug, Default)]
pub struct Commons {
    /// The storage of frames that were taken.
    spare: Vec<Vec<Arrival>>,
    /// Thousands of histograms have the same parts.
    layouts: Vec<Layout>,
}

type Layout = (Arc<Vec<Slot>>, Arc<Vec<(f64, usize)>>);

/// The parts that have come for one timestamp.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Frame {
    time: Time,
    start: Option<Time>,
    received_at: Time,
    /// By slot.
    values: Vec<Arrival>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Slot {
    part: HistogramPart,
    is_awaited: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Arrival {
    Missing,
    Stale,
    /// Only a sum may be NaN.
    Number(f64),
}

impl Frame {
    #[inline(always)]
    fn set(&mut self, slot: usize, value: Arrival, parts: &mut Arc<Vec<Slot>>) -> Result<(), DropReason> {
        if self.values.len() <= slot {
            self.values.resize(parts.len(), Arrival::Missing);
        }
        if !matches!(self.values[slot], Arrival::Missing) {
            return Err(DropReason::Duplicate);
        }
        self.values[slot] = value;
        if !parts[slot].is_awaited && !matches!(value, Arrival::Stale) {
            Arc::make_mut(parts)[slot].is_awaited = true;
        }
        Ok(())
    }

    fn has(&self, slot: usize) -> bool {
        self.values.get(slot).is_some_and(|value| !matches!(value, Arrival::Missing))
    }

    fn value(&self, slot: usize) -> Option<f64> {
        if let Some(Arrival::Number(value)) = self.values.get(slot) { Some(*value) } else { None }
    }
}

impl Assembly {
    pub fn slot(&mut self, part: HistogramPart, now: Time) -> Option<usize> {
        if let Some(slot) = self.slot_of(part) {
            return Some(slot);
        }
        let slot = Some(self.parts.len()).filter(|&slot| slot < MAX_PARTS)?;
        Arc::make_mut(&mut self.parts).push(Slot { part, is_awaited: true });
        (self.grown_at, self.is_compared) = (now, false);
        if let HistogramPart::Bucket(edge) = part {
            let place = self.edges.partition_point(|&(known, _)| known < edge);
            Arc::make_mut(&mut self.edges).insert(place, (edge, slot));
        }
        Some(slot)
    }

    fn slot_of(&self, part: HistogramPart) -> Option<usize> {
        self.parts.iter().position(|slot| slot.part == part)
    }

    pub fn is_waiting(&self) -> bool {
        !self.frames.is_empty()
    }

    #[inline]
    pub fn put(&mut self, slot: usize, point: Point<'_>, now: Time, commons: &mut Commons) -> Result<(), DropReason> {
        let value = match point.value {
            Value::Stale => Arrival::Stale,
            Value::Number(value)
                if (0.0..f64::INFINITY).contains(&value) || self.parts[slot].part == HistogramPart::Sum =>
            {
                Arrival::Number(value)
            }
            Value::Number(count) if count.is_nan() => return Err(DropReason::NotANumber),
            _ => return Err(DropReason::Invalid),
        };
        let frame = self.frame(point.time, point.start, now, commons)?;
        self.frames[frame].set(slot, value, &mut self.parts)
    }

    /// Puts a bucket and those that came with it, and tells `record` how many have met each outcome.
    #[inline]
    pub fn put_buckets(
        &mut self,
        edge: f64,
        first: Sample<'_>,
        now: Time,
        commons: &mut Commons,
        mut record: impl FnMut(Result<(), DropReason>, usize),
    ) {
        let (point, later) = (first.point(), first.later_buckets());
        // The end of a bucket that was never seen changes nothing.
        if first.is_stale() && self.slot_of(HistogramPart::Bucket(edge)).is_none() {
            return record(Ok(()), 1);
        }
        let mut slot = self.slot(HistogramPart::Bucket(edge), now);
        record(slot.ok_or(DropReason::Unusable).and_then(|slot| self.put(slot, point, now, commons)), 1);
        let frame = match (!later.is_empty()).then(|| self.frame(point.time, point.start, now, commons)) {
            None => return,
            Some(Err(reason)) => return record(Err(reason), later.len()),
            Some(Ok(frame)) => frame,
        };
        for &(edge, count) in later {
            // Buckets come in the order in which they were discovered.
            let next = slot
                .map(|slot| slot + 1)
                .filter(|next| self.parts.get(*next).is_some_and(|it| it.part == HistogramPart::Bucket(edge)));
            slot = next.or_else(|| self.slot(HistogramPart::Bucket(edge), now));
            let set = |slot| self.frames[frame].set(slot, Arrival::Number(count), &mut self.parts);
            record(slot.ok_or(DropReason::Unusable).and_then(set), 1);
        }
    }

    /// The index of the frame for `time`.
    #[inline]
    fn frame(
        &mut self,
        time: Time,
        start: Option<Time>,
        now: Time,
        commons: &mut Commons,
    ) -> Result<usize, DropReason> {
        match self.completed_to {
            Some(done) if done == time => return Err(DropReason::Duplicate),
            Some(done) if done > time => return Err(DropReason::OutOfOrder),
            _ => {}
        }
        if self.frames.len() > MAX_FRAMES {
            // The totals are cumulative, so the next frame holds this one's events too.
            self.frames.remove(1);
        }
        let index = self.frames.partition_point(|frame| frame.time < time);
        match self.frames.get_mut(index).filter(|frame| frame.time == time) {
            Some(frame) => frame.start = frame.start.or(start),
            None => {
                let values = commons.spare.pop().unwrap_or_default();
                self.frames.insert(index, Frame { time, start, received_at: now, values });
            }
        }
        Ok(index)
    }

    /// For remote write: makes the oldest frame a whole one, if there is one. `limits` are those of
    /// the percentiles that the histogram feeds.
    pub fn find_whole(&mut self, now: Time, limits: impl Iterator<Item = f64>) -> bool {
        if self.frames.first().is_some_and(|frame| now.since(frame.received_at) >= PATIENCE) {
            self.give_up_on_stopped_parts();
        }
        let is_whole =
            |frame: &Frame| self.parts.iter().enumerate().all(|(index, slot)| !slot.is_awaited || frame.has(index));
        let Some(first) = self.frames.iter().position(is_whole) else { return false };
        let is_proven = self.completed_to.is_some() || now.since(self.grown_at) >= self.introductions();
        // At first nothing says which parts exist. A baseline and an increase that look whole will do.
        let has_two = || self.frames.iter().filter(|frame| is_whole(frame)).count() > 1;
        if !(is_proven || (has_two() && self.looks_whole(limits))) {
            return false;
        }
        if first > 0 {
            self.frames.drain(..first);
        }
        true
    }

    fn introductions(&self) -> Duration {
        let is_lopsided = self.slot_of(HistogramPart::Sum).is_some() != self.slot_of(HistogramPart::Count).is_some();
        if is_lopsided { LOPSIDED_INTRODUCTIONS } else { INTRODUCTIONS }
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

    /// One frame that lacks parts may be a lost request. Parts that a run of frames lacks are gone.
    fn give_up_on_stopped_parts(&mut self) {
        if self.frames.len() < 3 {
            return drop(self.frames.remove(0));
        }
        for (index, slot) in Arc::make_mut(&mut self.parts).iter_mut().enumerate() {
            slot.is_awaited &= self.frames.iter().skip(1).any(|frame| frame.has(index));
        }
        self.frames.remove(0);
    }

    /// Takes the oldest frame as a histogram point. `buckets` holds its buckets.
    pub fn take<'a>(&mut self, buckets: &'a mut Vec<Bucket>, commons: &mut Commons) -> Option<Point<'a>> {
        let mut frame = self.is_waiting().then(|| self.frames.remove(0))?;
        if self.frames.is_empty() && self.frames.spilled() {
            self.frames.shrink_to_fit();
        }
        self.completed_to = Some(frame.time);
        // Totals usually follow the buckets.
        let value_of = |part| frame.value(self.parts.iter().rposition(|slot| slot.part == part)?);
        let value = match value_of(HistogramPart::Bucket(f64::INFINITY)).or_else(|| value_of(HistogramPart::Count)) {
            Some(count) => {
                Bucket::from_running(
                    self.edges.iter().filter_map(|&(edge, slot)| Some((edge, frame.value(slot)?))),
                    count,
                    buckets,
                );
                let histogram = Histogram { count, sum: value_of(HistogramPart::Sum), buckets, ..Histogram::default() };
                // Where only some parts are stale, the histogram has new buckets.
                for (slot, _) in frame.values.iter().enumerate().filter(|(_, value)| matches!(value, Arrival::Stale)) {
                    Arc::make_mut(&mut self.parts)[slot].is_awaited = false;
                }
                Value::Histogram(histogram)
            }
            None if frame.values.contains(&Arrival::Stale) => Value::Stale,
            None => Value::Invalid("it has no count"),
        };
        if commons.spare.len() < MAX_SPARE_FRAMES {
            frame.values.clear();
            commons.spare.push(frame.values);
        }
        Some(Point { time: frame.time, start: frame.start, value })
    }

    /// Ends a request that has added to it.
    #[inline]
    pub fn rest(&mut self, commons: &mut Commons) {
        self.is_listed = false;
        if !std::mem::replace(&mut self.is_compared, true) {
            self.share_layout(&mut commons.layouts);
        }
    }

    fn share_layout(&mut self, layouts: &mut Vec<Layout>) {
        match layouts.iter().rfind(|(parts, _)| *parts == self.parts) {
            Some(layout) => (self.parts, self.edges) = layout.clone(),
            None => {
                layouts.drain(..layouts.len().saturating_sub(MAX_LAYOUTS - 1));
                layouts.push((Arc::clone(&self.parts), Arc::clone(&self.edges)));
            }
        }
    }
}
