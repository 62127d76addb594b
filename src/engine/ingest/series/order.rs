//! Whether a point is newer than its series' last, when the sender's clock can't be trusted.

use std::time::Duration;

use crate::engine::clock::EngineClock;
use crate::engine::ingest::optional_time::OptionalTime;
use crate::engine::senders::interval::{DEADLINE, overdue_after};
use crate::engine::snapshot::saved_struct;
use crate::telemetry::Time;

/// No timestamp that is right lies further ahead than this.
pub const STRAY_BY: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Newer,
    Same,
    Older,
    /// It has outrun the clock, and is a stray unless the next one does too.
    Leap,
    /// It is punctual, and the newest one was stamped ahead.
    AfterStray,
    /// Only older timestamps have come for a while, at the pace of the clock.
    AfterStepBack,
}

#[derive(Clone, Debug, Default)]
pub struct Sequence {
    pub newest: OptionalTime,
    arrived: Time,
    /// The timestamp of a point since then that is older or has leapt, and when it came.
    first_odd: Option<Box<(Time, Time)>>,
}

impl Sequence {
    /// `has_fallen` says whether the point is a total below the last.
    #[inline]
    pub fn order_of(
        &mut self,
        time: Time,
        interval: Option<Duration>,
        clock: EngineClock,
        has_fallen: impl Fn() -> bool,
    ) -> Order {
        let Some(newest) = self.newest.get() else { return Order::Newer };
        if time <= newest {
            return if time == newest {
                Order::Same
            } else {
                self.order_of_older(time, newest, interval.unwrap_or_default(), clock, has_fallen())
            };
        }
        if time <= newest + STRAY_BY {
            return Order::Newer;
        }
        let in_step = clock.now().since(self.arrived) + interval.map_or(Duration::ZERO, overdue_after) + STRAY_BY;
        if time.since(newest) <= in_step {
            return Order::Newer;
        }
        // A total that falls as it leaps may be a retry from before its clock was set back.
        let may_be_retry = interval.is_some() && has_fallen();
        match self.first_odd.as_deref().filter(|(first, _)| *first > newest) {
            _ if !may_be_retry && time <= clock.wall() + STRAY_BY => return Order::Newer,
            Some((first, arrived)) if *first != time && (!may_be_retry || clock.now().since(*arrived) >= STRAY_BY) => {
                return Order::Newer;
            }
            Some(_) => {}
            None => self.first_odd = Some(Box::new((time, clock.now()))),
        }
        Order::Leap
    }

    #[cold]
    fn order_of_older(
        &mut self,
        time: Time,
        newest: Time,
        interval: Duration,
        clock: EngineClock,
        has_fallen: bool,
    ) -> Order {
        // A short step back is waited out, since retries during a stall look the same.
        if newest.since(time) <= STRAY_BY {
            return Order::Older;
        }
        let now = clock.now();
        let proof = if has_fallen { STRAY_BY } else { DEADLINE };
        let keeps_pace = |(first, arrived): &(Time, Time)| {
            time > *first && time.since(*first).abs_diff(now.since(*arrived)) <= DEADLINE.max(interval / 2)
        };
        match self.first_odd.as_deref().copied().filter(keeps_pace) {
            Some((_, arrived)) if now.since(arrived) >= proof.max(interval * 3 / 4) => return Order::AfterStepBack,
            Some(_) => {}
            None => self.first_odd = Some(Box::new((time, now))),
        }
        let was_ahead = newest.since(clock.wall()) > STRAY_BY;
        if was_ahead && time.distance_to(clock.wall()) <= DEADLINE { Order::AfterStray } else { Order::Older }
    }

    /// Returns the timestamp that was the newest.
    #[inline]
    pub fn move_to(&mut self, time: Time, now: Time) -> Option<Time> {
        self.first_odd = None;
        self.arrived = now;
        std::mem::replace(&mut self.newest, Some(time).into()).get()
    }
}

saved_struct!(Sequence: newest; arrived, first_odd);
