//! How far one series has reported.

use std::time::Duration;

use super::last_seen::LastSeen;
use super::offset::ONE_REPORT;
use crate::engine::senders::interval::DEADLINE;
use crate::engine::snapshot::{saved_enum, saved_struct};
use crate::telemetry::Time;

/// What it means when a series is not in a report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cadence {
    /// A gauge or a total is in every report, so it is still to come.
    Periodic,
    /// A delta is left out when nothing has happened.
    Delta,
    /// Spans and k6's points come when they happen.
    Events,
    /// A pushed gauge stands until the next push.
    Pushed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attendance {
    /// It has not begun, or has ended.
    Absent,
    /// Reports wait for it.
    Awaited,
    /// It has missed a deadline, and no report waits for it until it is back.
    Missing,
}

#[derive(Clone, Copy, Debug)]
pub struct Progress {
    pub cadence: Cadence,
    pub attendance: Attendance,
    /// The time of its newest point, and when that came.
    pub reached: Time,
    pub heard_at: Time,
    /// Zero while it is not known.
    pub interval_millis: u32,
    pub last: LastReport,
}

#[derive(Clone, Copy, Debug)]
pub enum LastReport {
    Counted(LastSeen),
    /// A gauge's value as of its group's time, and when it took that.
    Gauge(Option<f64>, Time),
}

impl Progress {
    pub fn new(cadence: Cadence, is_gauge: bool) -> Self {
        let last = if is_gauge { LastReport::Gauge(None, Time::MIN) } else { LastReport::Counted(LastSeen::default()) };
        Self {
            cadence,
            attendance: Attendance::Absent,
            reached: Time::MIN,
            heard_at: Time::MIN,
            interval_millis: 0,
            last,
        }
    }

    pub fn interval(&self) -> Option<Duration> {
        (self.interval_millis > 0).then(|| Duration::from_millis(self.interval_millis.into()))
    }

    pub fn is_running_total(&self) -> bool {
        self.cadence == Cadence::Periodic && matches!(self.last, LastReport::Counted(_))
    }

    pub fn is_live(&self) -> bool {
        self.attendance != Attendance::Absent
    }

    /// Whether a report has been taken without it, although it is in every one.
    pub fn is_missing(&self) -> bool {
        self.attendance == Attendance::Missing && self.cadence == Cadence::Periodic
    }

    /// No report up to this time can still lack it.
    pub fn whole_until(&self) -> Time {
        let is_awaited =
            self.attendance == Attendance::Awaited && matches!(self.cadence, Cadence::Periodic | Cadence::Delta);
        if is_awaited { self.reached + self.interval().map_or(ONE_REPORT * 2, |it| it / 2) } else { Time::MAX }
    }

    /// What it would count in `length`, as it was last seen. A series that its sender's reports up
    /// to `watermark` have left out was last seen to count nothing. Events that come in bursts
    /// are spread over the pause between two: `rhythm` is how long their sender has been busy, and that pause.
    pub fn expected_in(&self, length: Duration, watermark: Time, rhythm: [Duration; 2]) -> Option<LastSeen> {
        let LastReport::Counted(seen) = &self.last else { return None };
        let seconds = f64::from(seen.seconds);
        let (seconds, stands_for) = match self.cadence {
            Cadence::Events => {
                let (seconds, [busy, pause]) = (seconds.max(1.0), rhythm.map(|it| it.as_secs_f64()));
                (seconds * (pause / busy.max(seconds)).max(1.0), DEADLINE.as_secs_f64().max(seconds))
            }
            Cadence::Delta => (seconds, ONE_REPORT.as_secs_f64()),
            Cadence::Periodic | Cadence::Pushed => (seconds, f64::INFINITY),
        };
        (seconds > 0.0 && watermark.since(self.reached).as_secs_f64() <= stands_for)
            .then(|| *seen * (length.as_secs_f64() / seconds))
    }
}

saved_struct!(Progress: cadence, attendance, reached, heard_at, interval_millis, last);
saved_enum!(Cadence: Periodic, Delta, Events, Pushed);
saved_enum!(Attendance: Absent, Awaited, Missing);
saved_enum!(LastReport: Counted(seen), Gauge(value, time));
