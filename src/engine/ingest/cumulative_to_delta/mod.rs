//! Exact increases from running totals.

mod restarts;

use std::ops::Range;
use std::time::Duration;

use smallvec::SmallVec;

use super::optional_time::OptionalTime;
use crate::engine::prefetch::prefetch;
use crate::engine::snapshot::{self, Save, saved_struct};
use crate::engine::types::DropReason;
use crate::engine::window::bucket_counts::BucketCounts;
use crate::engine::window::guess::Guessed;
use crate::engine::window::increase::Increase;
use crate::telemetry::{Bucket, Histogram, Point, Time, Value};
pub use restarts::QUICK_PUSH;
use restarts::{Found, Trend};

/// Worker processes that share one identity differ only in their start times.
const MAX_WRITERS: usize = 4096;
/// A writer that has been silent for so long while others went on is let go of.
const WRITERS_LAST: Duration = Duration::from_secs(6 * 3600);

pub struct CumulativePoint<'a> {
    pub time: Time,
    pub start: Option<Time>,
    /// An exporter's totals are those of something else, and outlive its process.
    pub start_is_of_process: bool,
    /// Each push may come from a new process.
    pub is_pushed: bool,
    /// Whether another total of its push group has shown that they don't.
    pub sender_is_steady: bool,
    /// Whether a scrape has failed or left the series out since its last point.
    pub was_away: bool,
    /// Whether a new writer may be kept without letting go of another.
    pub has_room: bool,
    pub total: Histogram<'a>,
    pub usual_interval: Duration,
    /// For a series that is new, the sender's last report without it.
    pub absent_at: Option<Time>,
}

#[derive(Clone, Debug, Default)]
struct Baseline {
    start: OptionalTime,
    time: Time,
    count: f64,
    /// `None` for a counter, whose sum is its count.
    distribution: Option<Box<Distribution>>,
}

#[derive(Clone, Debug, Default)]
struct Distribution {
    sum: Option<f64>,
    min: Option<f64>,
    max: Option<f64>,
    buckets: BucketCounts,
}

impl Baseline {
    fn set(&mut self, Histogram { count, sum, min, max, buckets, .. }: Histogram<'_>) {
        self.count = count;
        if sum == Some(count) && min.is_none() && max.is_none() && buckets.is_empty() {
            self.distribution = None;
        } else {
            let distribution = self.distribution.get_or_insert_default();
            distribution.sum = sum;
            distribution.min = min;
            distribution.max = max;
            distribution.buckets.set(buckets);
        }
    }

    /// Its sum, minimum and maximum.
    fn summary(&self) -> [Option<f64>; 3] {
        self.distribution.as_ref().map_or([Some(self.count), None, None], |it| [it.sum, it.min, it.max])
    }

    fn buckets(&self) -> Option<&BucketCounts> {
        self.distribution.as_ref().map(|it| &it.buckets).filter(|buckets| buckets.len() > 0)
    }
}

/// The last total of each writer of one series, and those that it had before it fell.
#[derive(Clone, Debug, Default)]
pub struct CumulativeState {
    baselines: SmallVec<[Baseline; 1]>,
    trend: Trend,
    /// In Unix seconds. The writers that have been let go of began before this.
    let_go_until: u32,
}

enum TotalChange {
    Grew,
    Fell,
    /// Exponential buckets got finer, which takes a restart unless the start time says otherwise.
    Refined,
    /// The buckets changed, and nothing shows a restart.
    Incomparable,
}

impl CumulativeState {
    /// `is_deep` follows the pointers that were fetched without it.
    #[inline]
    pub fn prefetch(&self, is_deep: bool) {
        match self.baselines.last().and_then(|baseline| baseline.distribution.as_deref()) {
            Some(distribution) if is_deep => distribution.buckets.prefetch(),
            Some(distribution) => prefetch(distribution),
            None => {}
        }
    }

    pub fn has_counted(&self) -> bool {
        self.baselines.iter().any(|baseline| baseline.count > 0.0)
    }

    #[inline]
    pub fn has_several(&self) -> bool {
        self.baselines.len() > 1
    }

    pub fn is_empty(&self) -> bool {
        self.baselines.is_empty()
    }

    /// Takes the last totals to be from `time`, because the clock that stamped them was ahead.
    pub fn rewind(&mut self, time: Time) {
        for baseline in &mut self.baselines {
            baseline.time = baseline.time.min(time);
        }
    }

    /// How far the writers that have run at the same time as that of `start` are behind it, added up.
    /// Only the lags that are `telling` count, each for at most `window`.
    pub fn lag_of_others(
        &self,
        Point { start, time, .. }: Point<'_>,
        telling: Range<Duration>,
        window: Duration,
    ) -> Duration {
        let others = self.baselines.iter().filter(|it| it.start.get() != start && Some(it.time) > start);
        let lags = others.map(|it| time.since(it.time)).filter(|lag| telling.contains(lag));
        lags.map(|lag| lag.min(window)).sum()
    }

    /// Whether a total is below the last one of its writer.
    pub fn has_fallen(&self, start: Option<Time>, count: f64) -> bool {
        self.newest_where(|it| start.is_none() || it.start.get() == start)
            .is_some_and(|index| count < self.baselines[index].count)
    }

    #[inline]
    fn newest_where(&self, wanted: impl Fn(&Baseline) -> bool) -> Option<usize> {
        (0..self.baselines.len())
            .filter(|&index| wanted(&self.baselines[index]))
            .max_by_key(|&index| self.baselines[index].time)
    }

    /// The last total, if this point of its writer counts from zero again. `buckets` holds its buckets.
    pub fn before_restart<'a>(
        &self,
        Point { start, start_is_of_process, .. }: Point<'_>,
        count: f64,
        buckets: &'a mut Vec<Bucket>,
    ) -> Option<Point<'a>> {
        let last = self.baselines.iter().max_by_key(|baseline| baseline.time)?;
        let is_new_writer = start.is_some() && self.baselines.iter().all(|baseline| baseline.start.get() != start);
        (is_new_writer || self.has_fallen(start, count)).then(|| {
            *buckets = last.buckets().into_iter().flat_map(BucketCounts::iter).collect();
            let [sum, min, max] = last.summary();
            let total = Histogram { count: last.count, sum, min, max, buckets, exponential: false };
            Point { start_is_of_process, ..Point::since(last.start.get(), last.time, Value::Histogram(total)) }
        })
    }

    /// Moves on to `point`, and returns the increase if it can be known. `spare` holds its buckets.
    /// Where it is a guess, `guessed` is set.
    pub fn advance<'a>(
        &mut self,
        point: &CumulativePoint<'a>,
        spare: &'a mut Vec<Bucket>,
        guessed: &mut Option<Box<Guessed>>,
    ) -> Result<Option<Increase<'a>>, DropReason> {
        // A clock that has stepped back can put a known start in the future.
        let start = OptionalTime::from(point.start)
            .get()
            .filter(|start| *start < point.time || self.baselines.iter().any(|it| it.start.get() == Some(*start)));
        let newest = self.newest_where(|_| true);
        // A start can be left out or learned late, but one that is set to the point's own time is a new count.
        let has_learned_start = |index: &usize| {
            self.baselines[*index].start.get().is_none()
                && start.is_some_and(|start| start <= self.baselines[*index].time)
        };
        let writer = match point.start {
            None => newest,
            Some(_) => self.newest_where(|baseline| baseline.start.get() == start).or(newest.filter(has_learned_start)),
        };
        let mut has_restarted = false;
        let last_time = writer.or(newest).map(|index| self.baselines[index].time);
        match last_time {
            Some(last) if last == point.time && writer.is_some() => return Err(DropReason::Duplicate),
            Some(last) if last > point.time => return Err(DropReason::OutOfOrder),
            _ => {}
        }
        let mut increase = match writer.map(|index| &self.baselines[index]) {
            Some(baseline) => match compare(baseline, &point.total, spare) {
                TotalChange::Grew => Some(since(baseline, point, spare)),
                TotalChange::Refined if start.is_some() && start == baseline.start.get() => None,
                TotalChange::Fell | TotalChange::Refined => {
                    has_restarted = true;
                    in_full(point, start, last_time).filter(|_| point.start == start).map(continuation)
                }
                TotalChange::Incomparable => None,
            },
            None if last_time.is_none() => in_full(point, start, point.absent_at),
            // It may be a writer that was let go of, whose total has been counted.
            None if start < Some(Time::from_secs(self.let_go_until.into())) && self.let_go_until > 0 => None,
            // A count that began before the last point belongs to another writer, and may be old.
            None => match last_time.filter(|last| start.is_some_and(|start| start >= *last)) {
                None => in_full(point, start, None),
                zero_at => in_full(point, start, zero_at).map(continuation),
            },
        };
        let known_start = writer.filter(|_| !has_restarted).and_then(|index| self.baselines[index].start.get());
        let place = self.review(point, Found { writer, newest, has_fallen: has_restarted }, &mut increase, guessed);
        self.remember(place, start.or(known_start), point);
        Ok(increase)
    }

    /// For one more writer.
    fn make_room(&mut self, may_grow: bool) {
        self.baselines.sort_by_key(|baseline| std::cmp::Reverse(baseline.time));
        let most = if may_grow { MAX_WRITERS } else { self.baselines.len().max(2) };
        let live = self.baselines.partition_point(|it| self.baselines[0].time.since(it.time) < WRITERS_LAST);
        if let Some(newest) = self.baselines.drain(live.min(most - 1)..).next() {
            let second = u32::try_from(newest.time.timestamp().as_second() + 1).unwrap_or(u32::MAX);
            self.let_go_until = self.let_go_until.max(second);
        }
    }

    fn remember(&mut self, writer: Option<usize>, start: Option<Time>, point: &CumulativePoint<'_>) {
        let index = writer.unwrap_or_else(|| {
            self.make_room(point.has_room);
            self.baselines.push(Baseline::default());
            self.baselines.len() - 1
        });
        let baseline = &mut self.baselines[index];
        baseline.start = start.into();
        baseline.time = point.time;
        baseline.set(point.total);
    }
}

fn continuation(increase: Increase<'_>) -> Increase<'_> {
    Increase { is_continuation: true, ..increase }
}

/// A total that was zero at its start time, or at `zero_at`, whichever is known.
fn in_full<'a>(point: &CumulativePoint<'a>, start: Option<Time>, zero_at: Option<Time>) -> Option<Increase<'a>> {
    let by_start = start.map(|start| point.time.since(start) + Duration::from_nanos(1));
    let by_gap = zero_at.map(|zero_at| point.time.since(zero_at).saturating_sub(point.usual_interval));
    let min_window = by_start.into_iter().chain(by_gap).min()?;
    Some(Increase::whole(start.max(zero_at)?, point.total, min_window))
}

fn since<'a>(baseline: &Baseline, point: &CumulativePoint<'_>, buckets: &'a [Bucket]) -> Increase<'a> {
    let total = point.total;
    let [sum, min, max] = baseline.summary();
    let sum = total.sum.zip(sum).map(|(now, before)| now - before);
    Increase {
        from: baseline.time,
        data: Histogram { count: total.count - baseline.count, sum, buckets, ..total },
        min_window: point.time.since(baseline.time).saturating_sub(point.usual_interval),
        is_continuation: true,
        has_min: min.is_some() && total.min < min,
        has_max: max.is_some() && total.max > max,
        guessed: None,
    }
}

/// Leaves the growth of each bucket in `growth`. The new buckets may be coarser than the old.
fn compare(baseline: &Baseline, total: &Histogram<'_>, growth: &mut Vec<Bucket>) -> TotalChange {
    if total.count < baseline.count {
        return TotalChange::Fell;
    }
    growth.clear();
    growth.extend_from_slice(total.buckets);
    if growth.is_empty() && baseline.buckets().is_none() {
        return TotalChange::Grew;
    }
    if let Some(buckets) = baseline.buckets().filter(|it| it.len() == growth.len()) {
        let mut has_simply_grown = true;
        for (new, old) in growth.iter_mut().zip(buckets.iter()) {
            new.count -= old.count;
            has_simply_grown &= (new.upper == old.upper) & (new.lower == old.lower) & (new.count >= 0.0);
        }
        if has_simply_grown {
            return TotalChange::Grew;
        }
        growth.copy_from_slice(total.buckets);
    }
    let mut index = 0;
    for old in baseline.buckets().into_iter().flat_map(BucketCounts::occupied) {
        index += growth[index..].iter().take_while(|new| new.upper < old.upper).count();
        match growth.get_mut(index) {
            Some(new) if new.lower <= old.lower => new.count -= old.count,
            _ if total.exponential => return TotalChange::Refined,
            _ => return TotalChange::Incomparable,
        }
    }
    if baseline.buckets().is_none() && baseline.count > 0.0 {
        return TotalChange::Incomparable;
    }
    if growth.iter().all(|bucket| bucket.count >= 0.0) {
        return TotalChange::Grew;
    }
    // A client that is scraped while it records can show a sample one bucket too high, and correct
    // that next time. Only a fall in a running count is a restart.
    let mut running = 0.0;
    let mut given = 0.0;
    for bucket in growth {
        running += bucket.count;
        if running < 0.0 || total.exponential {
            return TotalChange::Fell;
        }
        bucket.count = (running.min(total.count - baseline.count) - given).max(0.0);
        given += bucket.count;
    }
    TotalChange::Grew
}

saved_struct!(CumulativeState: baselines, trend, let_go_until);

impl Save for Baseline {
    type Saved = snapshot::Baseline;

    fn save(&self) -> Self::Saved {
        let [sum, min, max] = self.summary();
        let buckets = self.buckets().map_or_else(|| BucketCounts::default().save(), Save::save);
        Self::Saved { start: self.start.get(), time: self.time, count: self.count, sum, min, max, buckets }
    }

    fn restore(snapshot::Baseline { start, time, count, sum, min, max, buckets }: Self::Saved) -> Self {
        let buckets: Vec<_> = BucketCounts::restore(buckets).iter().collect();
        let mut baseline = Self { start: start.into(), time, ..Self::default() };
        baseline.set(Histogram { count, sum, min, max, buckets: &buckets, ..Histogram::default() });
        baseline
    }
}
