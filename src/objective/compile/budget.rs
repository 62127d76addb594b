//! The error budget that a ratio or percentile target implies.

use std::time::Duration;

use super::keys::{self, read};
use crate::objective::parse::duration;
use crate::objective::{Aggregate, BudgetPeriod, BudgetPolicy, Calendar, CalendarUnit, Objective, ParseError, Zone};
use crate::requirement::Problems;
use crate::requirement::yaml::Field;

const SHORTEST_PERIOD: Duration = Duration::from_secs(3600);
const CALENDAR_PERIODS: &str = "`calendar_week`, `calendar_month` or `calendar_quarter`";

/// `block` is `telemetry.budget`, which may be absent.
pub fn compile(objective: &Objective, block: &Field<'_>, problems: &mut Problems) -> Option<BudgetPolicy> {
    keys::check_closed(block, &["period", "timezone", "alerts"], problems);
    let period = period(block, problems);
    let alerts = block.exists() && super::telemetry_block::flag(&block.get("alerts"), problems).unwrap_or(true);
    // A query gives no events. Its share has a budget of time, where the file asks for one.
    let is_share = objective.aggregate == Aggregate::Ratio
        || objective.counts_flags()
        || (objective.query.is_some() && block.exists());
    let allowed = allowed_share(objective, is_share).filter(|share| *share > 0.0 && *share < 1.0);
    if allowed.is_none() && block.exists() {
        let remedy = "remove it, or make the target a percentile, or a share of events below 100%";
        problems.error(
            "telemetry",
            block.name_span(),
            "this target allows no share of bad events, so it has no budget",
            remedy,
        );
    }
    let limit = (!is_share).then_some(objective.target.limit);
    Some(BudgetPolicy { period, allowed: allowed?, limit, alerts })
}

fn period(block: &Field<'_>, problems: &mut Problems) -> BudgetPeriod {
    let field = block.get("period");
    let zone = read(&block.get("timezone"), "telemetry", problems, Zone::named);
    let written = field.text().unwrap_or_default().trim().to_lowercase();
    if let Some(unit) = CalendarUnit::ALL.into_iter().find(|unit| unit.name() == written) {
        return BudgetPeriod::Calendar(Calendar { unit, zone: zone.unwrap_or_default() });
    }
    let length = read(&field, "duration", problems, rolling_length);
    if zone.is_some() && (length.is_some() || !field.is_given()) {
        let remedy = format!("remove it, or make the `period` {CALENDAR_PERIODS}");
        problems.error("telemetry", block.get("timezone").name_span(), "a rolling period has no time zone", remedy);
    }
    if let Some(length) = length.filter(|_| written.contains("month")) {
        let days = duration::short_duration(length);
        let unit = if days == "90d" { CalendarUnit::Quarter } else { CalendarUnit::Month };
        let message = format!("`{written}` is taken for a rolling {days}, which does not follow the calendar");
        let remedy =
            format!("write `{}` for a budget that starts afresh on the 1st, or `{days}` to keep it", unit.name());
        problems.warning("budget-period", field.span(), message, remedy);
    }
    length.map(BudgetPeriod::Rolling).unwrap_or_default()
}

fn rolling_length(text: &str) -> Result<Duration, ParseError> {
    let remedy = format!("write a length from `1h` to `366d`, such as `30d`, or {CALENDAR_PERIODS}");
    match duration::duration(text) {
        Ok(length) if length >= SHORTEST_PERIOD => Ok(length),
        Ok(_) => Err(ParseError::new(format!("`{text}` is too short for a budget"), remedy)),
        Err(why) => Err(ParseError { remedy, ..why }),
    }
}

fn allowed_share(objective: &Objective, is_share: bool) -> Option<f64> {
    let target = objective.target;
    let shows_bad = objective.source.shows_bad_share;
    let is_upper = target.operator.is_below();
    let is_lower = target.operator.is_above();
    let share = match objective.aggregate {
        Aggregate::Percentile(quantile) if is_upper => 1.0 - quantile.fraction(),
        Aggregate::Percentile(quantile) if is_lower => quantile.fraction(),
        _ if is_share && shows_bad && is_upper => target.limit / objective.whole_share()?,
        _ if is_share && !shows_bad && is_lower => 1.0 - target.limit / objective.whole_share()?,
        _ => return None,
    };
    // 1 − 0.999 is not quite 0.001.
    Some((share * 1e12).round() / 1e12)
}
