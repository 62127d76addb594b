//! Where `good` is another metric, the bad events are a difference. It means something only over time that both have reported.

use std::time::Duration;

use crate::engine::snapshot::{saved_enum, saved_struct};
use crate::telemetry::Time;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum SideState {
    #[default]
    NeverSeen,
    /// It sends changes, so its silence says that nothing has happened.
    Delta,
    /// With the time of its newest report, and its usual interval.
    Come(Time, Duration),
    Awaited,
}

#[derive(Clone, Debug, Default)]
pub struct GoodTotalJoin {
    /// All events, and the good ones.
    sides: [SideState; 2],
    waiting_since: Option<Time>,
    /// The seconds by which the good side follows. If that changed, an interval of one side would be counted alone.
    lag: Option<f64>,
    /// Whether one side has been given up on, so that the next pair is uneven too.
    pub has_lapsed: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pair {
    Whole,
    Half,
    Broken,
}

impl GoodTotalJoin {
    /// `interval` is that of a cumulative series.
    pub fn note(&mut self, is_total: bool, time: Time, interval: Option<Duration>) {
        self.sides[usize::from(!is_total)] =
            interval.map_or(SideState::Delta, |interval| SideState::Come(time, interval));
    }

    /// A counter that is back within the window catches up, so the other waits for that long.
    pub fn close(&mut self, has_events: bool, window: Duration, now: Time) -> Pair {
        let is_whole = match self.sides {
            [SideState::Come(total, a), SideState::Come(good, b)] => {
                let lag = good.since(total).as_secs_f64() - total.since(good).as_secs_f64();
                self.lag.take_if(|_| self.has_lapsed);
                (*self.lag.get_or_insert(lag) - lag).abs() <= a.min(b).as_secs_f64() / 2.0
            }
            sides => sides.iter().all(|side| matches!(side, SideState::Come(..) | SideState::Delta)),
        };
        if is_whole {
            for side in self.sides.iter_mut().filter(|side| **side != SideState::Delta) {
                *side = SideState::Awaited;
            }
            self.waiting_since = None;
            return if std::mem::take(&mut self.has_lapsed) { Pair::Broken } else { Pair::Whole };
        }
        let is_overdue = has_events && now.since(*self.waiting_since.get_or_insert(now)) > window;
        self.has_lapsed |= is_overdue || (has_events && self.sides.contains(&SideState::NeverSeen));
        if self.has_lapsed { Pair::Broken } else { Pair::Half }
    }
}

saved_struct!(GoodTotalJoin: sides, waiting_since, lag, has_lapsed);
saved_enum!(SideState: NeverSeen, Delta, Come(time, interval), Awaited);
