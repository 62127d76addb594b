//! The engine's time, which never runs backwards.

use std::time::Duration;

use crate::engine::snapshot::saved_struct;
use crate::telemetry::Time;

/// Evaluations come each second. A longer pause means that the monitor itself was not running.
pub const LONGEST_TICK: Duration = Duration::from_secs(30);

/// The host's clock, plus all that it has ever stepped back.
#[derive(Clone, Copy, Debug)]
pub struct EngineClock {
    now: Time,
    stepped_back: Duration,
    /// Since when the monitor has run without a break.
    pub running_since: Time,
}

impl EngineClock {
    pub fn starting_at(wall: Time) -> Self {
        Self { now: wall, stepped_back: Duration::ZERO, running_since: wall }
    }

    pub fn advance_to(&mut self, wall: Time) {
        self.stepped_back += self.now.since(wall + self.stepped_back);
        let before = std::mem::replace(&mut self.now, wall + self.stepped_back);
        if self.now.since(before) > LONGEST_TICK {
            self.running_since = self.now;
        }
    }

    /// Goes on to where another run's clock stood.
    pub fn follow(&mut self, other: Self) {
        self.stepped_back = self.stepped_back.max(other.stepped_back);
        self.advance_to(self.to_wall(other.now.max(self.now)));
    }

    /// For how long the monitor has waited since `time`. Silence while it was not running proves nothing.
    pub fn waited_since(self, time: Time) -> Duration {
        self.now.since(time.max(self.running_since))
    }

    pub fn now(self) -> Time {
        self.now
    }

    /// What the host's clock shows now.
    pub fn wall(self) -> Time {
        self.to_wall(self.now)
    }

    pub fn to_wall(self, time: Time) -> Time {
        time - self.stepped_back
    }

    pub fn to_engine(self, wall: Time) -> Time {
        wall + self.stepped_back
    }
}

saved_struct!(EngineClock: now, stepped_back; running_since);
