//! The error budget that a ratio or percentile target implies.

use std::time::Duration;

use super::keys::{self, read};
use crate::objective::parse::duration;
use crate::objective::{Aggregate, BudgetPolicy, Objective, ParseError, USUAL_PERIOD};
use crate::requirement::Problems;
use crate::requirement::yaml::Field;

const SHORTEST_PERIOD: Duration = Duration::from_secs(3600);

/// `block` is `telemetry.budget`, which may be absent.
pub fn compile(objective: &Objective, block: &Field<'_>, problems: &mut Problems) -> Option<BudgetPolicy> {
    keys::check_closed(block, &["period", "alerts"], problems);
    let period = read(&block.get("period"), "duration", problems, |text| match duration::duration(text)? {
        period if period < SHORTEST_PERIOD => {
            Err(ParseError::new(format!("`{text}` is too short for a budget"), "use an hour or more"))
        }
        period => Ok(period),
    });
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
    Some(BudgetPolicy { period: period.unwrap_or(USUAL_PERIOD), allowed: allowed?, limit, alerts })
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
