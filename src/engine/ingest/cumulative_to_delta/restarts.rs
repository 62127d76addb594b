//! Whether a total has begun again from zero, where no start time of its own says so.

use std::time::Duration;

use super::{Baseline, CumulativePoint, CumulativeState, TotalChange, WRITERS_LAST, compare, since};
use crate::engine::snapshot::saved_struct;
use crate::engine::window::guess::{Guess, Guessed};
use crate::engine::window::increase::Increase;

/// A total that has risen in so many quick pushes, and not fallen since, is that of one process.
const STEADY_RISES: u8 = 5;
pub const QUICK_PUSH: Duration = Duration::from_secs(90);
/// A total that has gone on for so many reports after its only fall, a deep one, has restarted.
const SETTLED_REPORTS: u8 = 8;
/// A new process does not count at once so much as one has in so long.
const LONG_LIFE: Duration = Duration::from_secs(900);
/// By how much a jump must exceed what a former total would have grown, to be that total again.
const CLOSE_RETURN: f64 = 10.0;
const LARGE_TOTAL: f64 = 1000.0;

#[derive(Clone, Copy, Debug, Default)]
pub struct Trend {
    /// Since it last fell: its rises in quick pushes, or otherwise its reports.
    rises: u8,
    /// Since it last had no former totals. One by less than half counts twice, and a return counts too.
    falls: u8,
}

/// The baselines of a point's own writer and of the last point.
#[derive(Clone, Copy)]
pub struct Found {
    pub writer: Option<usize>,
    pub newest: Option<usize>,
    pub has_fallen: bool,
}

type Doubt = Option<Box<Guessed>>;

impl CumulativeState {
    /// Takes the increase that a point has at face value, and says how much of that is a guess.
    /// Returns the baseline that the point takes the place of.
    #[inline]
    pub(super) fn review<'a>(
        &mut self,
        point: &CumulativePoint<'a>,
        found: Found,
        increase: &mut Option<Increase<'a>>,
        guessed: &mut Doubt,
    ) -> Option<usize> {
        let mut place = found.writer;
        match found.writer {
            _ if point.is_pushed && point.start.is_none() => *guessed = self.review_push(point, found, increase),
            Some(writer) if found.has_fallen || self.has_several() => {
                (place, *guessed) = self.review_fall(point, writer, found.has_fallen, *increase);
            }
            None if point.start_is_of_process && !point.is_pushed => {
                (place, *guessed) = self.review_new_process(point, found.newest, increase);
            }
            _ => {}
        }
        place
    }

    pub fn is_pushed_steadily(&self) -> bool {
        self.trend.rises >= STEADY_RISES
    }

    /// A push holds the total of a new run, or of the same one.
    fn review_push<'a>(
        &mut self,
        point: &CumulativePoint<'a>,
        found: Found,
        increase: &mut Option<Increase<'a>>,
    ) -> Doubt {
        let least = increase.filter(|_| !found.has_fallen);
        if found.has_fallen {
            self.trend.rises = 0;
        } else if least.is_some_and(|it| it.data.count > 0.0 && point.time.since(it.from) <= QUICK_PUSH) {
            self.trend.rises = self.trend.rises.saturating_add(1);
        }
        if least.is_some() && (found.writer.is_none() || self.is_pushed_steadily() || point.sender_is_steady) {
            return None;
        }
        let first = Increase::whole(point.time, point.total, Duration::ZERO);
        *increase = Some(Increase { data: point.total, ..increase.unwrap_or(first) });
        Some(Guessed::between(least.map(|it| it.data), point.total, Guess::restart(found.has_fallen)))
    }

    /// A total that falls has restarted, or lost a share, or is another process's. One that comes back up to a
    /// former total may be that process's again.
    fn review_fall(
        &mut self,
        point: &CumulativePoint<'_>,
        writer: usize,
        has_fallen: bool,
        increase: Option<Increase<'_>>,
    ) -> (Option<usize>, Doubt) {
        let Baseline { start, time, count, .. } = self.baselines[writer];
        let is_own = |it: &Baseline| it.start.get() == start.get();
        let has_halved = has_fallen && point.total.count <= count / 2.0;
        if has_halved && point.was_away && point.start.is_none() {
            self.baselines.retain(|it| !is_own(it));
            return (None, None);
        }
        let has_settled = self.trend.falls == 1 && self.trend.rises >= SETTLED_REPORTS;
        self.baselines
            .retain(|it| !is_own(it) || it.time == time || (!has_settled && time.since(it.time) < WRITERS_LAST));
        self.trend.rises = if has_fallen { 0 } else { self.trend.rises.saturating_add(1) };
        let own = || self.baselines.iter().enumerate().filter(|(_, it)| is_own(it));
        let falls = self.trend.falls * u8::from(own().nth(1).is_some());
        let below = own().filter(|(_, it)| it.count <= point.total.count);
        let highest = below.max_by(|(_, a), (_, b)| a.count.total_cmp(&b.count).then(a.time.cmp(&b.time)));
        // A burst does not land just where a former total stood.
        let has_returned = highest
            .is_some_and(|(_, it)| point.total.count - count >= CLOSE_RETURN * (point.total.count - it.count).max(1.0));
        self.trend.falls =
            falls.saturating_add(u8::from(has_fallen) * (2 - u8::from(has_halved)) + u8::from(has_returned));
        let is_last = highest.is_some_and(|(_, it)| it.time == time);
        // One that keeps falling is of several processes.
        let guess = Guess::restart((has_fallen && is_last) || self.trend.falls < 2);
        let most = increase.filter(|_| has_fallen || !is_last);
        (
            highest.map(|(index, _)| index),
            most.map(|most| at_least_since(highest.map(|(_, it)| it), point, most, guess)),
        )
    }

    /// Only a fall, or a report that lacked the series, shows that its total began with the process.
    #[cold]
    fn review_new_process<'a>(
        &self,
        point: &CumulativePoint<'a>,
        newest: Option<usize>,
        increase: &mut Option<Increase<'a>>,
    ) -> (Option<usize>, Doubt) {
        // A client that works its start out from the boot time is a second off once the clock has been set.
        let is_twin = |it: &Baseline| {
            let apart = it.start.get().zip(point.start).map(|(a, b)| a.distance_to(b).as_millis());
            matches!(apart, Some(999..=1001 | 1999..=2001)) && it.count <= point.total.count
        };
        let twin = self.baselines.iter().position(is_twin);
        let last = twin.or(newest.filter(|_| increase.is_some_and(|it| it.is_continuation)));
        let mut growth = Vec::new();
        let has_grown = |it: &&Baseline| matches!(compare(it, &point.total, &mut growth), TotalChange::Grew);
        let Some(last) = last.map(|index| &self.baselines[index]).filter(has_grown) else {
            let most = increase.filter(|_| last.is_none() && point.absent_at.is_none());
            return (None, most.map(|most| Guessed::between(None, most.data, Guess::Restart)));
        };
        let difference = since(last, point, &growth);
        let has_doubled = last.count <= point.total.count / 2.0;
        let has_lived_long = last.start.get().is_some_and(|start| last.time.since(start) >= LONG_LIFE);
        let guessed = match increase.filter(|_| twin.is_none()) {
            None => Guessed::between(None, difference.data, Guess::Restart),
            Some(_) if has_lived_long && last.count >= LARGE_TOTAL && !has_doubled => {
                Guessed::between(Some(difference.data), difference.data, Guess::Restart)
            }
            Some(whole) => {
                return (None, Some(Guessed::between(Some(difference.data), whole.data, Guess::restart(has_doubled))));
            }
        };
        *increase = Some(Increase { data: point.total, ..since(last, point, &[]) });
        (twin, Some(guessed))
    }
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

saved_struct!(Trend: rises, falls);
