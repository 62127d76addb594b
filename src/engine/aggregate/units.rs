//! Values that are plainly not in the unit that they were taken to be in, or may not be.

use super::estimate::{Estimate, Unknown};
use super::{Measurement, ValueKind, verdict};
use crate::objective::{Combine, Objective};
use crate::telemetry::Time;

/// A Unix time in these years is no duration: from about ten years ago to thirty ahead.
const NEAR_NOW: std::ops::Range<f64> = 0.8..1.5;
/// A larger number under a limit in milliseconds is taken to be in milliseconds.
const LONGEST_LIKELY_SECONDS: f64 = 60.0;

pub fn is_unix_time(objective: &Objective, measured: &Measurement, wall: Time) -> bool {
    let unit = objective.unit.unit;
    let Some(length) = unit
        .length()
        .filter(|_| unit.per.is_none() && measured.kind != ValueKind::Events && !objective.aggregate.is_derived())
    else {
        return false;
    };
    let is_near_now = |seconds: f64| NEAR_NOW.contains(&(seconds * 1e9 / wall.nanos() as f64));
    let value = measured.estimate.value;
    // A source without a unit is taken to be in the limit's.
    is_near_now(value * length.as_secs_f64()) || (length.as_secs() > 0 && is_near_now(value))
}

/// Whether it was taken for a fraction by its name alone, and is none.
pub fn is_too_much_for_a_flag(objective: &Objective, measured: &Measurement) -> bool {
    let source = &objective.source;
    source.is_flag
        && source.assumed_unit.is_some()
        && objective.combine != Some(Combine::Sum)
        && Some(measured.estimate.value) > objective.whole_share()
}

/// Whether a source without a unit could be a fraction as well as a percentage.
pub fn may_be_fraction(objective: &Objective) -> bool {
    objective.is_share()
        && !objective.aggregate.is_derived()
        && objective.whole_share() == Some(100.0)
        && objective.breach_conditions().any(|it| it.limit > 1.0)
}

/// For percentages that all lie between 0 and 1.
pub fn as_percent_or_fraction(objective: &Objective, measured: Measurement) -> Measurement {
    in_both_readings(objective, measured, 100.0)
}

/// For a time whose unit has been dropped. OpenTelemetry's conventions have used both.
pub fn in_seconds_or_milliseconds(objective: &Objective, measured: Measurement) -> Measurement {
    match objective.unit.unit.length().map(|it| it.as_millis()) {
        Some(1) if measured.estimate.value <= LONGEST_LIKELY_SECONDS => in_both_readings(objective, measured, 1000.0),
        Some(1000) => in_both_readings(objective, measured, 0.001),
        _ => measured,
    }
}

/// Where it matters, its bounds hold for `factor` times the value too.
fn in_both_readings(objective: &Objective, measured: Measurement, factor: f64) -> Measurement {
    let Estimate { value, low, high, .. } = measured.estimate;
    let other = Estimate::between(value * factor, low.at * factor, high.at * factor);
    if verdict::judge(objective, &other).level == verdict::judge(objective, &measured.estimate).level {
        return measured;
    }
    Measurement {
        estimate: Estimate { widened_by: Some(Unknown::Unit), ..measured.estimate.hull(other, value) },
        ..measured
    }
}
