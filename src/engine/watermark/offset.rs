//! Where a sender's timestamps lie in its group's time.
//!
//! A group follows the time in its data, so senders that are all equally late need no correction. A sender is
//! shifted if it leaps ahead of that time, or is steadily behind the rest of its group.

use std::time::Duration;

use crate::engine::senders::Heartbeat;
use crate::engine::senders::interval::{DEADLINE, IntervalEstimator, overdue_after};
use crate::engine::snapshot::saved_struct;
use crate::telemetry::Time;

/// An SDK stamps the instruments of one export within this time of each other.
pub const ONE_REPORT: Duration = Duration::from_millis(400);

/// Timestamps that come together, and lie further apart than this, are not from one clock.
const LONGEST_STEP: Duration = Duration::from_secs(300);
const RETRIED_WITHIN: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, Default)]
pub struct StreamClock {
    /// In nanoseconds: what is added to each timestamp.
    shift: i64,
    /// In nanoseconds: how long after their timestamps its reports steadily arrive. Negative for a clock that is ahead.
    steady_lag: i64,
    /// The same once they are shifted.
    pub usual_delay: Duration,
    /// The newest timestamp since the last review.
    delivered: Option<Heartbeat>,
    /// The first of the deliveries that have all had the same lag.
    anchor: Option<Heartbeat>,
    /// The last timestamp that was too far ahead, and where it was put.
    held_back: Option<(Time, Time)>,
    /// The time between deliveries, each of which may hold several reports.
    pub deliveries: IntervalEstimator,
    last_delivery: Option<Heartbeat>,
}

impl StreamClock {
    /// For a sender that joins a group whose time lies `usual_delay` behind the monitor's.
    pub fn new(usual_delay: Duration) -> Self {
        Self { usual_delay, ..Self::default() }
    }

    /// For series that leave its stream because they are behind. They go on from `newest`.
    pub fn forked(&self, stamped: Time, newest: Time, now: Time) -> Self {
        let mut forked = Self { shift: self.shift, deliveries: self.deliveries, ..Self::new(self.usual_delay) };
        forked.step_back(stamped, newest, now);
        forked
    }

    /// How far its timestamps are put back.
    pub fn set_back_by(&self) -> Duration {
        Duration::from_nanos(self.shift.min(0).unsigned_abs())
    }

    /// In seconds, and positive if it is behind.
    pub fn offset(&self) -> f64 {
        self.steady_lag as f64 / 1e9
    }

    #[inline]
    pub fn shifted(&self, stamped: Time) -> Time {
        stamped.shifted(self.shift)
    }

    pub fn delivered(&self) -> Option<Heartbeat> {
        self.delivered
    }

    /// Whether a timestamp is that of a recent report, wherever it would be put now.
    pub fn has_delivered(&self, stamped: Time) -> bool {
        self.last_delivery.is_some_and(|last| (last.stamped - RETRIED_WITHIN..=last.stamped).contains(&stamped))
    }

    /// Returns the time for a timestamp, and whether it had to be held back. `newest` is the stream's newest so far.
    #[inline]
    pub fn place(&mut self, stamped: Time, newest: Time, interval: Duration, now: Time) -> (Time, bool) {
        if self.delivered.is_none_or(|it| it.stamped < stamped) {
            self.delivered = Some(Heartbeat { stamped, arrived: now });
        }
        let wanted = self.shifted(stamped);
        let usual = now - self.usual_delay;
        // A backlog may gain on the monitor report by report, but a stray timestamp may not leap ahead.
        if wanted <= now && (wanted <= usual + DEADLINE || wanted <= newest + overdue_after(interval)) {
            self.held_back.take_if(|(_, placed)| *placed + DEADLINE < wanted);
            return (wanted, false);
        }
        // It is taken to follow the report before, which keeps a backlog apart.
        let next = match self.held_back {
            Some((known, placed)) if known.distance_to(stamped) <= ONE_REPORT => return (placed, true),
            Some((known, placed)) if known.distance_to(stamped) <= LONGEST_STEP && wanted > usual + DEADLINE => {
                placed.shifted(stamped.lead_on(known))
            }
            _ if interval.is_zero() || wanted <= usual + DEADLINE || newest == Time::MIN => usual,
            _ => newest + interval,
        };
        let placed = next.min(usual.max(newest)).min(now);
        self.held_back = Some((stamped, placed));
        (placed, true)
    }

    /// A series has found that its clock was set back, so the stream goes on from where it was.
    pub fn step_back(&mut self, stamped: Time, newest: Time, now: Time) {
        if self.shifted(stamped) + ONE_REPORT < newest {
            self.shift = newest.max(now - self.usual_delay).lead_on(stamped);
            self.steady_lag = now.lead_on(stamped);
        }
    }

    /// Learns from what has come since the last call. `end` is where its group's window ends.
    pub fn review(&mut self, newest: Time, interval: Duration, end: Time) {
        let Some(latest) = self.delivered.take() else { return };
        match self.last_delivery {
            // A retry says nothing of how often it delivers.
            Some(before) if latest.stamped <= before.stamped && before.stamped.since(latest.stamped) < LONGEST_STEP => {
            }
            before => {
                if let Some(before) = before.filter(|it| it.arrived < latest.arrived) {
                    self.deliveries.record(latest.arrived.since(before.arrived));
                }
                self.last_delivery = Some(latest);
            }
        }
        let placed = self.shifted(latest.stamped);
        // Timestamps that have gone back are no backlog, so their pace need only be roughly right.
        let tolerance = (interval.max(DEADLINE) / 2).max(newest.since(placed) / 10);
        let keeps_pace = |first: &Heartbeat| {
            let advance = latest.stamped.since(first.stamped);
            !advance.is_zero() && advance.abs_diff(latest.arrived.since(first.arrived)) <= tolerance
        };
        match self.anchor.filter(keeps_pace) {
            Some(first) if latest.arrived.since(first.arrived) < DEADLINE.max(interval * 3 / 2) => return,
            Some(_) => self.settle(latest, newest, interval, end),
            None => {}
        }
        self.anchor = Some(latest);
    }

    fn settle(&mut self, Heartbeat { stamped, arrived }: Heartbeat, newest: Time, interval: Duration, end: Time) {
        let placed = self.shifted(stamped);
        if placed > newest + ONE_REPORT {
            self.shift = newest.lead_on(stamped);
        } else if newest.since(placed) > interval + DEADLINE {
            self.step_back(stamped, newest, arrived);
        } else if end.since(placed) > interval + DEADLINE {
            self.shift = end.min(arrived).lead_on(stamped);
        }
        self.steady_lag = arrived.lead_on(stamped);
        self.usual_delay = arrived.since(self.shifted(stamped));
    }
}

saved_struct!(StreamClock: shift, steady_lag, usual_delay, deliveries; delivered, anchor, held_back, last_delivery);
