//! Values that are plainly not in the unit that they were taken to be in, or may not be.

use super::estimate::Estimate;
use super::{Aggregated, Measurement, NoValueReason, ValueKind, verdict};
use crate::objective::Objective;
use crate::telemetry::Time;

/// A Unix time in these years is no duration: from about ten years ago to thirty ahead.
const NEAR_NOW: std::ops::Range<f64> = 0.8..1.5;

pub fn unless_unix_time(objective: &Objective, aggregated: Aggregated, wall: Time) -> Aggregated {
    let unit = objective.unit.unit;
    let (Aggregated::Measured(measured), Some(length), None) = (aggregated, unit.length(), unit.per) else {
        return aggregated;
    };
    let is_near_now = |seconds: f64| NEAR_NOW.contains(&(seconds * 1e9 / wall.nanos() as f64));
    let value = measured.estimate.value;
    // A source without a unit is taken to be in the limit's.
    let is_unix_time = is_near_now(value * length.as_secs_f64()) || (length.as_secs() > 0 && is_near_now(value));
    if is_unix_time && measured.kind != ValueKind::Events {
        Aggregated::NoValue(NoValueReason::UnixTime)
    } else {
        aggregated
    }
}

/// Whether a source without a unit could be a fraction as well as a percentage.
pub fn may_be_fraction(objective: &Objective) -> bool {
    objective.whole_share() == Some(100.0) && objective.breach_conditions().any(|it| it.limit > 1.0)
}

/// For percentages that all lie between 0 and 1. Where it matters, its bounds hold for both readings.
pub fn in_both_readings(objective: &Objective, measured: Measurement) -> Measurement {
    let Estimate { value, low, high, .. } = measured.estimate;
    let of_fractions = Estimate::between(value * 100.0, low.at * 100.0, high.at * 100.0);
    if verdict::judge(objective, &of_fractions).level == verdict::judge(objective, &measured.estimate).level {
        return measured;
    }
    Measurement { estimate: Estimate { lacks_unit: true, ..measured.estimate.hull(of_fractions, value) }, ..measured }
}
