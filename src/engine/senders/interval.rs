use std::time::Duration;

use crate::engine::snapshot::saved_struct;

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
