//! Which metrics a canary is compared on.

use crate::engine::aggregate::ValueKind;
use crate::engine::evaluate::ObjectiveState;
use crate::engine::group::Group;
use crate::engine::plan::CompiledObjective;
use crate::engine::plan::settings::Source;
use crate::objective::{Aggregate, NoData, Objective};
use crate::text::tidy;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Compared,
    /// It has no share of bad events, so its target is all there is to check.
    LeftOut,
    /// It may have one, in which a bad canary could hide. Holds the reason.
    Unknown(&'static str),
}

impl Scope {
    pub fn of(compiled: &CompiledObjective, state: &ObjectiveState) -> Self {
        let objective = compiled.objective();
        if objective.query.is_some() {
            return match objective.budget.is_some() || objective.is_share() || objective.aggregate.quantile().is_some()
            {
                true => Self::Unknown("a `query` gives no events; use `select`, or gate on it without a canary"),
                false => Self::LeftOut,
            };
        }
        if objective.budget.is_some() {
            return Self::Compared;
        }
        if !objective.is_ratio() && !objective.divides_events() {
            return Self::LeftOut;
        }
        // Only its series say whether it is a share of counters or of gauges.
        let groups = || state.loud_groups().map(|(_, group)| group);
        let is_counted = |group: &Group| {
            group.data.sampled().is_some_and(|it| it.has_counted_series)
                || group.verdict.measured().is_some_and(|it| it.kind != ValueKind::Latest)
        };
        if !groups().any(is_counted) {
            let is_known = objective.no_data == NoData::Ok || groups().any(|it| it.verdict.measured().is_some());
            return if is_known { Self::LeftOut } else { Self::Unknown("it has no data") };
        }
        let (operator, source) = (objective.target.operator, &objective.source);
        let is_quotient = objective.aggregate == Aggregate::Quotient;
        let shows_bad = if is_quotient { operator.is_below() } else { source.shows_bad_share };
        let limits_bad = if shows_bad { operator.is_below() } else { operator.is_above() };
        if !limits_bad || objective.relative_to.is_some() {
            Self::Unknown("its target sets no highest share of bad events")
        } else if is_quotient && (compiled.source == Source::Backend || !(shows_bad || source.divides_by_itself())) {
            Self::Unknown("this `divide_by` can't be split by side; use `good` or `bad`")
        } else {
            Self::Compared
        }
    }
}

/// The share of bad events that the target of a compared metric allows.
pub fn allowed_share(objective: &Objective) -> f64 {
    let share = objective.target.limit / objective.whole_share().unwrap_or(1.0);
    let of_target = if objective.target.operator.is_below() { share } else { 1.0 - share };
    objective.budget.as_ref().map_or(tidy(of_target.clamp(0.0, 1.0), &[]), |policy| policy.allowed)
}
