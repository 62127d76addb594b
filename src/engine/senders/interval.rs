use std::time::Duration;

use crate::engine::snapshot::saved_struct;

/// How long the rest of a report is waited for. Prometheus flushes each shard within five seconds.
pub const DEADLINE: Duration = Duration::from_secs(6);

/// After this long, what reports at `interval` has missed two reports. A daily job is missed within the hour.
pub fn overdue_after(interval: Duration) -> Duration {
    // A burst of points says nothing about how long a silence is normal.
    (interval.max(Duration::from_secs(1)) * 5 / 2).min(interval + Duration::from_secs(3600))
}

/// How often something usually reports: the median of its last three gaps, so that one missed or
/// early report changes nothing.
#[derive(Clone, Copy, Debug, Default)]
pub struct IntervalEstimator {
    /// In milliseconds, newest first. Zero where there was none yet.
    gaps: [u32; 3],
}

impl IntervalEstimator {
    pub fn record(&mut self, gap: Duration) {
        let gap = u32::try_from(gap.as_millis()).unwrap_or(u32::MAX).max(1);
        self.gaps = [gap, self.gaps[0], self.gaps[1]];
    }

    pub fn usual(self) -> Option<Duration> {
        let millis = match self.gaps {
            [0, ..] => return None,
            [only, 0, _] => only,
            [a, b, c] => a.min(b).max(a.max(b).min(c)),
        };
        Some(Duration::from_millis(millis.into()))
    }
}

saved_struct!(IntervalEstimator: gaps);
