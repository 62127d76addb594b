//! Ages, times left and forecasts in PromQL, for backend mode and rules alike.

use std::time::Duration;

use super::{Expr, Input};
use crate::objective::{Aggregate, FEWEST_TREND_POINTS, Objective, UNIX_SECONDS};

/// An age that is looked for this far past its highest limit has breached them all.
const PAST_THE_LIMIT: f64 = 1.1;
const LONGEST_LOOK_BACK: f64 = 366.0 * 86_400.0;

/// The time, in the threshold's unit, that each of the input's `live` gauges gives.
pub fn of_gauges(objective: &Objective, input: &Input, live: &Expr) -> Expr {
    let last = input.series.over("last_over_time", objective.window);
    let each = match objective.aggregate {
        Aggregate::Age => age(objective, input, &last),
        Aggregate::TimeLeft => in_seconds(input, last) - Expr::call("time", []),
        _ => return to_zero(objective, input, &last).and(live),
    };
    each.scaled(objective.scale_of_seconds()).and(live)
}

/// Leaves out what is no Unix time.
fn in_seconds(input: &Input, times: Expr) -> Expr {
    let times = times.scaled(input.scale).compare(">=", UNIX_SECONDS.start);
    let thousands = ((times.clone() / (UNIX_SECONDS.end / 1e3)).apply("log10") / 3.0).apply("floor").clamp_min(0.0);
    times / Expr::from(1000.0).to_the(&thousands)
}

/// A gauge that says 0 keeps the time that it had. If it has had none for longer than any limit, that is its age.
fn age(objective: &Objective, input: &Input, last: &Expr) -> Expr {
    let highest = objective.with_overrides().flat_map(Objective::limits).fold(0.0, f64::max);
    let seconds = objective.scale_of_seconds().inverse().roughly(highest) * PAST_THE_LIMIT;
    let span = Duration::from_secs(seconds.min(LONGEST_LOOK_BACK).ceil() as u64).max(objective.window);
    let time = last.compare(">", 0.0).or(&input.series.over("max_over_time", span));
    let never = last.compare("<=", 0.0).and(&input.series.each(|it| it.offset(span))) * 0.0 + span.as_secs_f64();
    (Expr::call("time", []) - in_seconds(input, time)).or(&never)
}

fn to_zero(objective: &Objective, input: &Input, last: &Expr) -> Expr {
    let (series, window, horizon) = (&input.series, objective.window, objective.forecast_horizon());
    let is_long = series.each(|it| it.range(window / 2).offset(window / 2).apply("count_over_time"));
    let is_known = series.over("count_over_time", window).compare(">=", FEWEST_TREND_POINTS as f64).and(&is_long);
    let slope = series.over("deriv", window).and(&is_known);
    let left = (last.clone() / slope.compare("<", 0.0).apply("abs")).scaled(objective.scale_of_seconds());
    let falling = Expr::call("clamp_max", [left, horizon.into()]);
    (last.compare("<=", 0.0) * 0.0).or(&falling).or(&(slope * 0.0 + horizon))
}
