//! Putting a source's numbers in the threshold's unit without moving any across a limit.

use crate::engine::snapshot::{self, Save};
use crate::telemetry::unit::Scale;

/// Far more than rounding can add up to, and far less than any difference that is meant.
const ROUNDING: f64 = 1e-12;

#[derive(Clone, Copy)]
pub struct Converter<'a> {
    pub scale: Scale,
    pub limits: &'a [f64],
}

impl Converter<'_> {
    /// A measured value keeps its side of every limit.
    pub fn value(self, value: f64) -> f64 {
        if self.scale == Scale::ONE {
            return value;
        }
        let converted = self.scale.roughly(value).clamp(f64::MIN, f64::MAX);
        let Some(limit) = limit_near(converted, self.limits) else { return converted };
        match value.total_cmp(&self.scale.inverse().exactly(limit)) {
            _ if value == 0.0 => 0.0,
            std::cmp::Ordering::Less => converted.min(limit.next_down()),
            std::cmp::Ordering::Equal => limit,
            std::cmp::Ordering::Greater => converted.max(limit.next_up()),
        }
    }

    /// An edge is often computed, like 3 × 0.1, and then means the limit that it nearly is.
    pub fn edge(self, edge: f64) -> f64 {
        snap(self.scale.roughly(edge), self.limits)
    }
}

/// Takes a result of arithmetic to the limit that it differs from only by rounding.
pub fn snap(value: f64, limits: &[f64]) -> f64 {
    limit_near(value, limits).unwrap_or(value)
}

fn limit_near(value: f64, limits: &[f64]) -> Option<f64> {
    limits.iter().copied().find(|limit| (value - limit).abs() <= limit.abs() * ROUNDING)
}

impl Save for Scale {
    type Saved = snapshot::Scale;

    fn save(&self) -> Self::Saved {
        self.as_fraction()
    }

    fn restore([times, over]: Self::Saved) -> Self {
        Self::new(times, over)
    }
}
