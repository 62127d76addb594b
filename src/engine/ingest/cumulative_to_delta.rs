//! Exact increases from running totals.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::engine::DropReason;
use crate::engine::window::bucket_counts::KeptBuckets;
use crate::telemetry::{Bucket, Histogram, Time};

/// Worker processes that share one identity differ only in their start times.
const MAX_WRITERS: usize = 64;

/// What happened between two instants. A counter's increase is a histogram without buckets.
#[derive(Clone, Copy, Debug)]
pub struct Increase<'a> {
    pub from: Time,
    pub data: Histogram<'a>,
    /// The shortest window that may count it. In a shorter one, some of it could be older than the window.
    pub reach: Duration,
    /// Whether `data.min` and `data.max` were observed since `from`, and are not just bounds.
    pub has_min: bool,
    pub has_max: bool,
}

impl<'a> Increase<'a> {
    pub fn whole(from: Time, data: Histogram<'a>, reach: Duration) -> Self {
        Self { from, data, reach, has_min: true, has_max: true }
    }
}

pub struct Reading<'a> {
    pub time: Time,
    pub start: Option<Time>,
    pub total: Histogram<'a>,
    pub now: Time,
    pub usual_interval: Duration,
    /// For a series that is new, the sender's last report without it.
    pub absent_at: Option<Time>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Baseline {
    start: Option<Time>,
    time: Time,
    count: f64,
    sum: Option<f64>,
    min: Option<f64>,
    max: Option<f64>,
    buckets: KeptBuckets,
}

/// The last total of each writer of one series.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Baselines(SmallVec<[Baseline; 1]>);

enum Comparison {
    Grew,
    Fell,
    /// Exponential buckets got finer, which takes a restart unless the start time says otherwise.
    Refined,
    /// The buckets changed, and nothing shows a restart.
    Incomparable,
}

impl Baselines {
    pub fn has_counted(&self) -> bool {
        self.0.iter().any(|baseline| baseline.count > 0.0)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Moves on to `reading`, and returns the increase if it can be known. `spare` holds its buckets.
    pub fn advance<'a>(
        &mut self,
        reading: &Reading<'a>,
        spare: &'a mut Vec<Bucket>,
    ) -> Result<Option<Increase<'a>>, DropReason> {
        let start = reading.start.filter(|start| *start < reading.time);
        let newest = (0..self.0.len()).max_by_key(|&index| self.0[index].time);
        // A start can be left out or learned late, but one that is set to the point's own time is a new count.
        let has_learned_start =
            |index: &usize| self.0[*index].start.is_none() && start.is_some_and(|start| start <= self.0[*index].time);
        let writer = match reading.start {
            None => newest,
            Some(_) => self.0.iter().rposition(|baseline| baseline.start == start).or(newest.filter(has_learned_start)),
        };
        let mut has_restarted = false;
        let last_time = writer.or(newest).map(|index| self.0[index].time);
        match last_time {
            Some(last) if last == reading.time && writer.is_some() => return Err(DropReason::Duplicate),
            Some(last) if last > reading.time => return Err(DropReason::OutOfOrder),
            _ => {}
        }
        let increase = match writer.map(|index| &self.0[index]) {
            Some(baseline) => match compare(baseline, &reading.total, spare) {
                Comparison::Grew => Some(since(baseline, reading, spare)),
                Comparison::Refined if start.is_some() && start == baseline.start => None,
                Comparison::Fell | Comparison::Refined => {
                    has_restarted = true;
                    in_full(reading, start, last_time).filter(|_| reading.start == start)
                }
                Comparison::Incomparable => None,
            },
            None if last_time.is_none() => in_full(reading, start, reading.absent_at),
            // A count that began before the last point belongs to another writer, and may be old.
            None => in_full(reading, start, last_time.filter(|last| start.is_some_and(|start| start >= *last))),
        };
        let known_start = writer.filter(|_| !has_restarted).and_then(|index| self.0[index].start);
        self.remember(writer, start.or(known_start), reading);
        Ok(increase)
    }

    fn remember(&mut self, writer: Option<usize>, start: Option<Time>, reading: &Reading<'_>) {
        let index = writer.unwrap_or_else(|| {
            if self.0.len() == MAX_WRITERS {
                self.0.sort_by_key(|baseline| std::cmp::Reverse(baseline.time));
                self.0.pop();
            }
            self.0.push(Baseline::default());
            self.0.len() - 1
        });
        let baseline = &mut self.0[index];
        let Histogram { count, sum, min, max, buckets, .. } = reading.total;
        (baseline.start, baseline.time) = (start, reading.time);
        (baseline.count, baseline.sum, baseline.min, baseline.max) = (count, sum, min, max);
        baseline.buckets.set(buckets);
    }
}

/// A total that was zero at its start time, or at `zero_at`, whichever is known.
fn in_full<'a>(reading: &Reading<'a>, start: Option<Time>, zero_at: Option<Time>) -> Option<Increase<'a>> {
    let by_start = start.map(|start| reading.now.since(start) + Duration::from_nanos(1));
    let by_gap = zero_at.map(|zero_at| reading.time.since(zero_at).saturating_sub(reading.usual_interval));
    let reach = by_start.into_iter().chain(by_gap).min()?;
    Some(Increase::whole(start.max(zero_at)?, reading.total, reach))
}

fn since<'a>(baseline: &Baseline, reading: &Reading<'a>, buckets: &'a [Bucket]) -> Increase<'a> {
    let total = reading.total;
    let sum = total.sum.zip(baseline.sum).map(|(now, before)| now - before);
    Increase {
        from: baseline.time,
        data: Histogram { count: total.count - baseline.count, sum, buckets, ..total },
        reach: reading.time.since(baseline.time).saturating_sub(reading.usual_interval),
        has_min: baseline.min.is_some() && total.min < baseline.min,
        has_max: baseline.max.is_some() && total.max > baseline.max,
    }
}

/// Leaves the growth of each bucket in `growth`. The new buckets may be coarser than the old.
fn compare(baseline: &Baseline, total: &Histogram<'_>, growth: &mut Vec<Bucket>) -> Comparison {
    if total.count < baseline.count {
        return Comparison::Fell;
    }
    growth.clear();
    growth.extend_from_slice(total.buckets);
    if baseline.buckets.len() == growth.len() {
        let mut has_simply_grown = true;
        for (new, old) in growth.iter_mut().zip(baseline.buckets.iter()) {
            new.count -= old.count;
            has_simply_grown &= (new.upper == old.upper) & (new.lower == old.lower) & (new.count >= 0.0);
        }
        if has_simply_grown {
            return Comparison::Grew;
        }
        growth.copy_from_slice(total.buckets);
    }
    let mut index = 0;
    for old in baseline.buckets.occupied() {
        index += growth[index..].iter().take_while(|new| new.upper < old.upper).count();
        match growth.get_mut(index) {
            Some(new) if new.lower <= old.lower => new.count -= old.count,
            _ if total.exponential => return Comparison::Refined,
            _ => return Comparison::Incomparable,
        }
    }
    if baseline.buckets.len() == 0 && baseline.count > 0.0 && !growth.is_empty() {
        return Comparison::Incomparable;
    }
    if growth.iter().all(|bucket| bucket.count >= 0.0) {
        return Comparison::Grew;
    }
    // A client that is scraped while it records can show a sample one bucket too high, and correct
    // that next time. Only a fall in a running count is a restart.
    let (mut running, mut given) = (0.0, 0.0);
    for bucket in growth {
        running += bucket.count;
        if running < 0.0 || total.exponential {
            return Comparison::Fell;
        }
        bucket.count = (running.min(total.count - baseline.count) - given).max(0.0);
        given += bucket.count;
    }
    Comparison::Grew
}
