//! A target, judged once on all the events of a report's period.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::engine::window::event_counts::EventCounts;
use crate::objective::{Objective, Operator};
use crate::telemetry::Labels;
use crate::text::tidy;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PeriodVerdict {
    Met,
    Missed,
    /// The bounds of the bad events lie on both sides of what the target allows.
    Undecided,
    TooFewEvents,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct WholePeriod {
    pub verdict: PeriodVerdict,
    /// The share of the period's own budget that was left at its end. Negative when overspent.
    pub remaining: f64,
    /// The bounds of `remaining` that the data proves.
    pub remaining_low: f64,
    pub remaining_high: f64,
}

impl WholePeriod {
    /// The events of all `by` groups are pooled, which says nothing where overrides allow them different shares.
    pub fn of_environment(objective: &Objective, environment: &Labels, events: EventCounts) -> Option<Self> {
        let own = objective.for_group(environment);
        let allowed = |objective: &Objective| objective.budget.as_ref().map(|it| it.allowed);
        let mut within = objective.overrides.iter().filter(|it| {
            it.groups.labels().any(|label| label != "environment")
                && it.groups.may_match(environment, |label| label != "environment")
        });
        within.all(|it| allowed(&it.objective) == allowed(own)).then(|| Self::judge(own, events))?
    }

    /// `None` without events or a budget. As in a window, events that the minimum sample size lacks are assumed good.
    pub fn judge(objective: &Objective, events: EventCounts) -> Option<Self> {
        let policy = objective.budget.as_ref().filter(|_| events.total > 0.0)?;
        let spent = |bad: f64, total: f64| tidy(bad.clamp(0.0, events.total) / total / policy.allowed, &[]);
        // A percentile is the event at its rank, which is the last good one only under an upper limit.
        let may_spend_all = match policy.limit {
            Some(_) => objective.target.is_upper_limit(),
            None => matches!(objective.target.operator, Operator::AtLeast | Operator::AtMost),
        };
        let misses = |bad: f64| {
            let spent = spent(bad, events.total.max(objective.min_samples));
            spent > 1.0 || (spent == 1.0 && !may_spend_all)
        };
        let verdict = if misses(events.least_bad) {
            PeriodVerdict::Missed
        } else if events.total < objective.min_samples {
            PeriodVerdict::TooFewEvents
        } else if misses(events.most_bad) {
            PeriodVerdict::Undecided
        } else {
            PeriodVerdict::Met
        };
        let [remaining, remaining_low, remaining_high] =
            [events.bad, events.most_bad, events.least_bad].map(|bad| tidy(1.0 - spent(bad, events.total), &[]));
        Some(Self { verdict, remaining, remaining_low, remaining_high })
    }
}
