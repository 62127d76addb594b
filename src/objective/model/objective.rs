use std::time::Duration;

use super::{Aggregate, BudgetPolicy, GoodOrBad, OUTCOME_LABELS, TelemetrySource};
use crate::objective::parse::condition::Condition;
use crate::objective::parse::query::Query;
use crate::objective::parse::selector::Selector;
use crate::objective::parse::unit::ThresholdUnit;
use crate::telemetry::unit::{Dimension, Scale, Unit};
use crate::telemetry::{Labels, Series, name};

/// One metric and its limits. Every number is in `unit`.
#[derive(Clone, Debug)]
pub struct Objective {
    pub name: String,
    pub aggregate: Aggregate,
    pub target: Condition,
    pub unit: ThresholdUnit,
    pub warning: Trigger,
    /// Without conditions, missing the target is critical.
    pub critical: Trigger,
    pub window: Duration,
    /// `None` for every second.
    pub period: Option<Duration>,
    pub clear_after: Duration,
    /// The minimum sample size, for percentiles, means and ratios.
    pub min_samples: f64,
    pub source: TelemetrySource,
    pub by: Vec<String>,
    /// Those of the `by` labels whose values each have their own incident and intent.
    pub incident_per: Vec<String>,
    pub combine: Option<Combine>,
    pub no_data: NoData,
    pub alerts: bool,
    pub trust_estimates: bool,
    /// Whether it is an objective only once a series feeds it, like a data quality target.
    pub is_optional: bool,
    pub budget: Option<BudgetPolicy>,
    pub query: Option<Query>,
    /// `None` leaves it to the settings.
    pub asks_for_backend: Option<bool>,
    /// The value is judged as a share of what it was this long ago.
    pub relative_to: Option<Duration>,
    pub overrides: Vec<Override>,
}

/// Other limits for some groups.
#[derive(Clone, Debug)]
pub struct Override {
    pub groups: Selector,
    /// It differs in its limits, and in what follows from them.
    pub objective: Objective,
}

impl Objective {
    /// The first override that a group matches.
    pub fn override_for(&self, group: &Labels) -> Option<usize> {
        self.overrides.iter().position(|it| it.groups.matches(group))
    }

    /// Itself, and then its overrides.
    pub fn with_overrides(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(self.overrides.iter().map(|it| &it.objective))
    }

    /// With the limits that hold for a group.
    pub fn for_group(&self, group: &Labels) -> &Self {
        self.override_for(group).map_or(self, |index| &self.overrides[index].objective)
    }

    /// Whether its groups can have this label.
    pub fn groups_by(&self, label: &str) -> bool {
        label == "environment" || self.by.iter().any(|by| by == label)
    }

    /// Whether events that feed it make a share. A percentage without an aggregate may be a k6 Rate.
    pub fn is_ratio(&self) -> bool {
        self.aggregate == Aggregate::Ratio || (self.aggregate == Aggregate::ByKind && self.is_share())
    }

    /// Whether what it measures is a share, before any comparison with the past.
    pub fn is_share(&self) -> bool {
        self.unit.unit.dimension == Dimension::Fraction && self.relative_to.is_none()
    }

    /// Whether it is a quotient that, of counters, is a share of events and not of time or bytes.
    pub fn divides_events(&self) -> bool {
        let Some(divisor) = self.source.divisor.as_ref().filter(|it| it.of_totals != Some(false)) else { return false };
        let name = divisor.selector.name.as_ref().unwrap_or(&self.source.names[0]);
        self.is_share() && !name.ends_with("_sum") && name::stem(name).1.is_none()
    }

    /// From a quotient of its operands' amounts to the threshold's unit.
    pub fn quotient_factor(&self) -> f64 {
        self.whole_share().unwrap_or_else(|| self.unit.things_per())
    }

    /// From seconds to the threshold's unit, where that is a time.
    pub fn scale_of_seconds(&self) -> Scale {
        Unit::SECONDS.scale_to(self.unit.unit).unwrap_or(Scale::ONE)
    }

    /// A trend that reaches zero later than this, or never, is shown as this.
    pub fn forecast_horizon(&self) -> f64 {
        let year = self.scale_of_seconds().exactly(365.0 * 86_400.0);
        self.breach_conditions().map(|it| it.limit * 10.0).fold(year, f64::max)
    }

    /// Whether it is the share of a flag's points that are 1, each of which is an event.
    pub fn counts_flags(&self) -> bool {
        self.aggregate == Aggregate::Mean && self.source.is_flag && self.target.operator.is_above()
    }

    /// With `no_data: critical`, its `for` is also how long a silence may last.
    pub fn pages_on_silence_after(&self) -> Option<Duration> {
        Some(self.critical.hold).filter(|hold| self.no_data == NoData::Critical && !hold.is_zero())
    }

    /// Whether its groups are processes, which come and go.
    pub fn is_by_process(&self) -> bool {
        self.by.iter().any(|label| name::is_of_a_process(label))
    }

    /// Whether a group has fewer labels than `by` names.
    pub fn is_wide(&self, group: &Labels) -> bool {
        self.by.iter().any(|label| !group.contains_key(label))
    }

    /// Whether what is sent can be held against the limits as it is.
    pub fn judges_as_sent(&self) -> bool {
        !self.aggregate.is_derived() && self.relative_to.is_none()
    }

    pub fn is_count_or_rate(&self) -> bool {
        (self.aggregate.is_total() || self.aggregate == Aggregate::ByKind) && !self.is_ratio()
    }

    /// Whether a count can breach by being too low, so that it needs a whole window.
    pub fn can_be_too_low(&self) -> bool {
        !self.target.is_upper_limit()
            || self.relative_to.is_some()
            || self.breach_conditions().any(|condition| condition.operator.is_below())
    }

    /// Whether a spike lingers in its window.
    pub fn lags(&self) -> bool {
        (matches!(self.aggregate, Aggregate::Percentile(_) | Aggregate::Quotient) || self.is_ratio())
            && self.relative_to.is_none()
    }

    /// Whether it has a hold that a spike could outlast.
    pub fn holds_on_newest_data(&self) -> bool {
        self.lags() && !(self.warning.hold + self.critical.hold).is_zero()
    }

    pub fn alerts_on_burn(&self) -> bool {
        self.budget.as_ref().is_some_and(|budget| budget.alerts)
    }

    /// Whether its query extrapolates or interpolates.
    pub fn is_estimate(&self) -> bool {
        self.query.as_ref().is_some_and(|query| query.is_estimate)
    }

    /// From the unit of its query's result to the threshold's.
    pub fn query_scale(&self) -> Scale {
        self.source.assumed_unit.and_then(|unit| unit.scale_to(self.unit.unit)).unwrap_or(Scale::ONE)
    }

    /// The unit of a series that has none: what the file says, or what its sender uses for times.
    pub(crate) fn fallback_unit(&self, usual_time_unit: Option<Unit>) -> Option<Unit> {
        self.source.assumed_unit.or(usual_time_unit.filter(|_| self.unit.unit.dimension == Dimension::Time))
    }

    /// Everything, in the threshold's unit: 100 percent, or a ratio of 1. `None` for other units.
    pub fn whole_share(&self) -> Option<f64> {
        let unit = self.unit.unit;
        Unit::RATIO.scale_to(unit).filter(|_| unit.dimension == Dimension::Fraction).map(|scale| scale.roughly(1.0))
    }

    /// Whether the label `outcome`, `result` or `status` tells its good events from the bad.
    pub fn goes_by_outcome(&self) -> bool {
        matches!(self.source.good_or_bad, Some(GoodOrBad::Outcome))
    }

    /// Every label that `bind` reads. Series that agree in these, and in name, unit and kind, are bound alike.
    pub fn deciding_labels(&self) -> impl Iterator<Item = &str> {
        let source = &self.source;
        let selectors = source.selector.iter().chain(source.divisor.iter().map(|it| &it.selector));
        let selected = selectors.flat_map(Selector::labels).chain(self.good_or_bad_labels());
        let grouping = self.by.iter().chain(&source.per_label).map(String::as_str);
        selected.chain(grouping).chain(Series::defining_labels().map(|label| label as &str))
    }

    /// The labels that tell good events from bad.
    pub fn good_or_bad_labels(&self) -> impl Iterator<Item = &str> {
        let outcomes = OUTCOME_LABELS.into_iter().filter(|_| self.goes_by_outcome());
        self.source.marker().into_iter().flat_map(Selector::labels).chain(outcomes.map(|label| label as &str))
    }

    pub fn is_about_the_monitor(&self) -> bool {
        self.source.selector.iter().flat_map(Selector::required_labels).any(|label| label == ("instance", "self"))
    }

    /// The conditions of which any one makes the state critical.
    pub fn critical_conditions(&self) -> impl Iterator<Item = Condition> {
        let missed = self.critical.conditions.is_empty().then(|| self.target.negated());
        self.critical.conditions.iter().copied().chain(missed)
    }

    /// Every condition that is a breach of some level.
    pub fn breach_conditions(&self) -> impl Iterator<Item = Condition> {
        std::iter::once(self.target.negated())
            .chain(self.critical.conditions.iter().chain(&self.warning.conditions).copied())
    }

    /// The target and the file's own conditions.
    pub fn levels(&self) -> impl Iterator<Item = (LimitLevel, Condition)> {
        let warning = self.warning.conditions.iter().map(|it| (LimitLevel::Warning, *it));
        let critical = self.critical.conditions.iter().map(|it| (LimitLevel::Critical, *it));
        std::iter::once((LimitLevel::Target, self.target)).chain(warning).chain(critical)
    }

    /// The conditions in `acceptable_range`.
    pub fn own_conditions(&self) -> impl Iterator<Item = Condition> {
        self.warning.conditions.iter().chain(&self.critical.conditions).copied()
    }

    /// Every number that a value is compared with, ascending.
    pub fn limits(&self) -> Vec<f64> {
        let mut limits: Vec<_> = self.breach_conditions().map(|condition| condition.limit).collect();
        limits.sort_by(f64::total_cmp);
        limits.dedup();
        limits
    }
}

/// Which part of a requirement gives a limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum LimitLevel {
    Target,
    Warning,
    Critical,
}

impl LimitLevel {
    pub fn name(self) -> &'static str {
        match self {
            Self::Target => "target",
            Self::Warning => "warning",
            Self::Critical => "critical",
        }
    }
}

/// What puts a metric at one level, and how long that must last before anyone is told.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Trigger {
    pub conditions: Vec<Condition>,
    pub hold: Duration,
}

/// How the latest values of several series make one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Combine {
    Sum,
    Mean,
    Min,
    Max,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum NoData {
    #[default]
    Alert,
    Critical,
    Ok,
}
