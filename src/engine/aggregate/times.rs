//! Lengths of time from gauges: since or until the Unix time that one holds, or until its trend reaches zero.

use super::Measurement;
use super::estimate::{Estimate, Unknown};
use crate::engine::plan::CompiledObjective;
use crate::engine::watermark::gauges::members::Member;
use crate::engine::window::units::snap;
use crate::objective::{Aggregate, FEWEST_TREND_POINTS, Objective, UNIX_SECONDS};
use crate::telemetry::Time;

#[derive(Clone, Copy)]
pub struct NotAUnixTime;

/// The age or the time left, at the engine's time `now`, which is `wall`.
pub fn of_unix_time(
    compiled: &CompiledObjective,
    member: &Member,
    [now, wall]: [Time; 2],
) -> Option<Result<Estimate, NotAUnixTime>> {
    let scale = compiled.objective().scale_of_seconds();
    let shown = |seconds: f64| snap(scale.roughly(seconds), &compiled.limits);
    let Some((_, stated)) = member.points.back() else {
        let least = shown(now.since(member.first_seen).as_secs_f64());
        let unknown =
            Estimate { widened_by: Some(Unknown::LastTime), ..Estimate::between(least, least, f64::INFINITY) };
        return (compiled.aggregate == Aggregate::Age).then_some(Ok(unknown));
    };
    let seconds =
        [1.0, 1e3, 1e6, 1e9].into_iter().map(|per_second| stated / per_second).find(|it| UNIX_SECONDS.contains(it));
    let age = seconds.map(|it| wall.nanos() as f64 / 1e9 - it).ok_or(NotAUnixTime);
    Some(age.map(|age| Estimate::exact(shown(if compiled.aggregate == Aggregate::Age { age } else { -age }))))
}

/// When `value` is used up, at the slope that fits the points after `start` best.
pub fn to_zero(objective: &Objective, member: &Member, value: f64, start: Time) -> Option<f64> {
    if value <= 0.0 {
        return Some(0.0);
    }
    let points = member.points.iter().filter(|(time, _)| *time >= start);
    // Taken from the latest value, a gauge that stands still has no slope from rounding.
    let points: Vec<_> = points.map(|(time, it)| (time.since(start).as_secs_f64(), it - value)).collect();
    if points.len() < FEWEST_TREND_POINTS || points.last()?.0 - points[0].0 < objective.window.as_secs_f64() / 2.0 {
        return None;
    }
    let middle = points.iter().map(|(time, _)| time).sum::<f64>() / points.len() as f64;
    let covariance: f64 = points.iter().map(|(time, value)| (time - middle) * value).sum();
    let slope = covariance / points.iter().map(|(time, _)| (time - middle).powi(2)).sum::<f64>();
    let left = if slope < 0.0 { objective.scale_of_seconds().roughly(value / -slope) } else { f64::INFINITY };
    Some(left.min(objective.forecast_horizon()))
}

/// A forecast proves no breach. Only a gauge that is at zero does.
pub fn as_forecast(objective: &Objective, measured: Measurement) -> Measurement {
    let value = measured.estimate.value;
    if value <= 0.0 || !objective.breach_conditions().any(|it| it.holds(value)) {
        return measured;
    }
    let estimate = Estimate::between(value, f64::NEG_INFINITY, f64::INFINITY);
    Measurement { estimate: Estimate { widened_by: Some(Unknown::Trend), ..estimate }, ..measured }
}
