//! After a crash, only a running total's next report tells what it has counted since the checkpoint.

use std::ops::Range;
use std::time::Duration;

use super::Timeline;
use super::progress::Progress;
use crate::telemetry::Time;

impl Timeline {
    /// `time` is from the last checkpoint to the restart.
    pub fn await_totals(&mut self, time: Range<Time>) {
        let from = self.catch_up.map_or(time.start - self.all_overdue_after(), |[from, _]| from);
        self.catch_up = Some([from, time.end]);
        // They may have been heard until the crash, so their silence counts from now.
        for stream in self.streams.iter_mut() {
            if stream.series.iter().any(|series| awaited_since(series, self.catch_up).is_some()) {
                stream.silent_since = time.end;
            }
        }
    }

    /// When the monitor came back, if some total has yet to catch up to `end`.
    pub fn awaits_totals_since(&self, end: Time) -> Option<Time> {
        let catch_up = Some(self.catch_up?);
        let all = self.streams.iter().flat_map(|stream| &stream.series);
        all.filter(|series| series.reached < end).find_map(|series| awaited_since(series, catch_up))
    }

    /// Whether a total that comes now may be one that the crash has left behind.
    pub fn is_catching_up(&self) -> bool {
        self.catch_up.is_some()
    }

    /// Stops waiting once all have caught up, or if the monitor came back by `long_ago`.
    pub fn review_catch_up(&mut self, long_ago: Time) {
        if self.awaits_totals_since(Time::MAX).is_none_or(|since| since <= long_ago) {
            self.catch_up = None;
        }
    }

    /// For how long others have reported since a series may last have been heard.
    pub(super) fn silence_of(&self, series: &Progress) -> Duration {
        self.heard_at.since(awaited_since(series, self.catch_up).unwrap_or(series.heard_at))
    }
}

fn awaited_since(series: &Progress, catch_up: Option<[Time; 2]>) -> Option<Time> {
    let [from, to] = catch_up?;
    (series.is_running_total() && (from..to).contains(&series.heard_at)).then_some(to)
}
