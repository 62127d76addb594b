//! Exact increases from running totals.

use std::time::Duration;

use smallvec::SmallVec;

use super::optional_time::OptionalTime;
use crate::engine::prefetch::prefetch;
use crate::engine::snapshot::{self, Save};
use crate::engine::types::DropReason;
use crate::engine::window::bucket_counts::BucketCounts;
use crate::engine::window::guess::{Guess, Guessed};
use crate::engine::window::increase::Increase;
use crate::telemetry::{Bucket, Histogram, Point, Time, Value};

/// Worker processes that share one identity differ only in their start times.
const MAX_WRITERS: usize = 4096;
/// For so long after a fall, the total before it may be that of another process, which the next scrape reaches again.
const FORMER_TOTALS_LAST: Duration = Duration::from_secs(900);

pub struct CumulativePoint<'a> {
    pub time: Time,
    pub start: Option<Time>,
    /// An exporter's totals are those of something else, and outlive its process.
    pub start_is_of_process: bool,
    /// Each push may come from a new process.
    pub is_pushed: bool,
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
pub struct CumulativeState(SmallVec<[Baseline; 1]>);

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
        match self.0.last().and_then(|baseline| baseline.distribution.as_deref()) {
            Some(distribution) if is_deep => distribution.buckets.prefetch(),
            Some(distribution) => prefetch(distribution),
            None => {}
        }
    }

    pub fn has_counted(&self) -> bool {
        self.0.iter().any(|baseline| baseline.count > 0.0)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Takes the last totals to be from `time`, because the clock that stamped them was ahead.
    pub fn rewind(&mut self, time: Time) {
        for baseline in &mut self.0 {
            baseline.time = baseline.time.min(time);
        }
    }

    /// How far the writers that have run at the same time as that of `start` are behind it, within a window.
    /// After two windows, one is taken to have ended.
    pub fn lag_of_others(&self, start: Option<Time>, time: Time, window: Duration) -> Duration {
        let others = self.0.iter().filter(|it| it.start.get() != start && Some(it.time) > start);
        others.map(|it| time.since(it.time)).filter(|lag| *lag < window * 2).map(|lag| lag.min(window)).sum()
    }

    /// Whether a total is below the last one of its writer.
    pub fn has_fallen(&self, start: Option<Time>, count: f64) -> bool {
        self.newest_where(|it| start.is_none() || it.start.get() == start)
            .is_some_and(|index| count < self.0[index].count)
    }

    #[inline]
    fn newest_where(&self, wanted: impl Fn(&Baseline) -> bool) -> Option<usize> {
        (0..self.0.len()).filter(|&index| wanted(&self.0[index])).max_by_key(|&index| self.0[index].time)
    }

    /// The last total, if this point of its writer counts from zero again. `buckets` holds its buckets.
    pub fn before_restart<'a>(
        &self,
        Point { start, start_is_of_process, .. }: Point<'_>,
        count: f64,
        buckets: &'a mut Vec<Bucket>,
    ) -> Option<Point<'a>> {
        let last = self.0.iter().max_by_key(|baseline| baseline.time)?;
        let is_new_writer = start.is_some() && self.0.iter().all(|baseline| baseline.start.get() != start);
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
            .filter(|start| *start < point.time || self.0.iter().any(|it| it.start.get() == Some(*start)));
        let newest = self.newest_where(|_| true);
        // A start can be left out or learned late, but one that is set to the point's own time is a new count.
        let has_learned_start = |index: &usize| {
            self.0[*index].start.get().is_none() && start.is_some_and(|start| start <= self.0[*index].time)
        };
        let writer = match point.start {
            None => newest,
            Some(_) => self.newest_where(|baseline| baseline.start.get() == start).or(newest.filter(has_learned_start)),
        };
        let mut has_restarted = false;
        let last_time = writer.or(newest).map(|index| self.0[index].time);
        match last_time {
            Some(last) if last == point.time && writer.is_some() => return Err(DropReason::Duplicate),
            Some(last) if last > point.time => return Err(DropReason::OutOfOrder),
            _ => {}
        }
        let mut increase = match writer.map(|index| &self.0[index]) {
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
            None if self.0.len() == MAX_WRITERS && self.0.iter().all(|it| start <= Some(it.time)) => None,
            // A count that began before the last point belongs to another writer, and may be old.
            None => match last_time.filter(|last| start.is_some_and(|start| start >= *last)) {
                None => in_full(point, start, None),
                zero_at => in_full(point, start, zero_at).map(continuation),
            },
        };
        let known_start = writer.filter(|_| !has_restarted).and_then(|index| self.0[index].start.get());
        let mut place = writer;
        match writer {
            _ if point.is_pushed && point.start.is_none() => {
                *guessed = guess_at_push(point, writer, has_restarted, &mut increase)
            }
            Some(writer) if has_restarted || self.0.len() > 1 => {
                (place, *guessed) = self.guess_at_fall(point, writer, has_restarted, increase);
            }
            None if point.start_is_of_process && !point.is_pushed => {
                *guessed = self.guess_at_new_process(point, newest, increase)
            }
            _ => {}
        }
        self.remember(place, start.or(known_start), point);
        if let Some(writer) = place.filter(|_| self.0.len() > 1) {
            let start = self.0[writer].start.get();
            self.0.retain(|it| it.start.get() != start || point.time.since(it.time) < FORMER_TOTALS_LAST);
        }
        Ok(increase)
    }

    /// A total that falls has restarted, or lost a share, or is another process's. One that comes back up to
    /// a former total may be that process's again. Also returns the baseline that it is taken to continue.
    fn guess_at_fall(
        &self,
        point: &CumulativePoint<'_>,
        writer: usize,
        has_fallen: bool,
        increase: Option<Increase<'_>>,
    ) -> (Option<usize>, Option<Box<Guessed>>) {
        let last = &self.0[writer];
        let is_below = |it: &Baseline| it.start.get() == last.start.get() && it.count <= point.total.count;
        let below = (0..self.0.len()).filter(|&index| is_below(&self.0[index]));
        let highest =
            below.max_by(|&a, &b| self.0[a].count.total_cmp(&self.0[b].count).then((a == writer).cmp(&(b == writer))));
        let guess = Guess::restart(!has_fallen || point.total.count <= last.count / 2.0 || highest == Some(writer));
        let increase = increase.filter(|_| has_fallen || highest != Some(writer));
        (highest, increase.map(|most| at_least_since(highest.map(|index| &self.0[index]), point, most, guess)))
    }

    /// Only a fall, or a report that lacked the series, shows that its total began with the process.
    #[cold]
    fn guess_at_new_process(
        &self,
        point: &CumulativePoint<'_>,
        newest: Option<usize>,
        increase: Option<Increase<'_>>,
    ) -> Option<Box<Guessed>> {
        let most = increase.filter(|_| point.absent_at.is_none())?;
        let last = newest.map(|index| &self.0[index]).filter(|_| most.is_continuation);
        let had = last.map_or(0.0, |it| it.count);
        (last.is_none() || (had > 0.0 && had <= point.total.count))
            .then(|| at_least_since(last, point, most, Guess::restart(had <= point.total.count / 2.0)))
    }

    fn remember(&mut self, writer: Option<usize>, start: Option<Time>, point: &CumulativePoint<'_>) {
        let index = writer.unwrap_or_else(|| {
            if self.0.len() == MAX_WRITERS {
                self.0.sort_by_key(|baseline| std::cmp::Reverse(baseline.time));
                self.0.pop();
            }
            self.0.push(Baseline::default());
            self.0.len() - 1
        });
        let baseline = &mut self.0[index];
        baseline.start = start.into();
        baseline.time = point.time;
        baseline.set(point.total);
    }
}

/// A push without a start time holds the total of a new run, or of the same one. `increase` becomes the whole total.
fn guess_at_push<'a>(
    point: &CumulativePoint<'a>,
    writer: Option<usize>,
    has_fallen: bool,
    increase: &mut Option<Increase<'a>>,
) -> Option<Box<Guessed>> {
    if writer.is_none() && increase.is_some() {
        return None;
    }
    let least = increase.filter(|_| !has_fallen).map(|it| it.data);
    let usual = Increase::whole(point.time, point.total, Duration::ZERO);
    *increase = Some(Increase { data: point.total, ..increase.unwrap_or(usual) });
    Some(Guessed::between(least, point.total, Guess::restart(has_fallen)))
}

/// Of `most`, what has come since `baseline` is proven, if the total has grown from there.
fn at_least_since(
    baseline: Option<&Baseline>,
    point: &CumulativePoint<'_>,
    most: Increase<'_>,
    guess: Guess,
) -> Box<Guessed> {
    let mut growth = Vec::new();
    let baseline = baseline.filter(|it| matches!(compare(it, &point.total, &mut growth), TotalChange::Grew));
    Guessed::between(baseline.map(|it| since(it, point, &growth).data), most.data, guess)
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

impl Save for CumulativeState {
    type Saved = Vec<snapshot::Baseline>;

    fn save(&self) -> Self::Saved {
        self.0.save()
    }

    fn restore(saved: Self::Saved) -> Self {
        Self(Save::restore(saved))
    }
}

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
