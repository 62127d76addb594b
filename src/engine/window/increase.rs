use std::time::Duration;

use super::guess::Guessed;
use crate::telemetry::{Histogram, Time};

/// What happened between two instants. A counter's increase is a histogram without buckets.
#[derive(Clone, Copy, Debug)]
pub struct Increase<'a> {
    pub from: Time,
    pub data: Histogram<'a>,
    /// The shortest window that may count it. In a shorter one, some of it could be older than the window.
    pub min_window: Duration,
    /// Whether it continues from the series' last point, so that its events are new however old.
    pub is_continuation: bool,
    /// Whether `data.min` and `data.max` were observed since `from`, and are not just bounds.
    pub has_min: bool,
    pub has_max: bool,
    /// What may have happened besides.
    pub guessed: Option<&'a Guessed>,
}

impl<'a> Increase<'a> {
    pub fn whole(from: Time, data: Histogram<'a>, min_window: Duration) -> Self {
        Self { from, data, min_window, is_continuation: false, has_min: true, has_max: true, guessed: None }
    }
}
