//! What a metric's name, unit and `telemetry` block mean together.

use std::time::Duration;

use super::telemetry_block::TelemetryBlock;
use crate::objective::{Aggregate, Condition, GoodOrBad, TelemetrySource, ThresholdUnit};
use crate::telemetry::name;
use crate::telemetry::unit::{Dimension, Unit};

/// A metric's name, taken apart.
pub struct MetricName<'a> {
    /// In Prometheus spelling.
    whole: &'a str,
    /// Without a unit or `_total`.
    stem: &'a str,
    /// The `X` and the aggregate of `X_p95`.
    aggregated: Option<(&'a str, Aggregate)>,
    /// The `X` of `X_success_rate` or `X_error_rate`, and whether it is the latter.
    outcome: Option<(&'a str, bool)>,
}

impl<'a> MetricName<'a> {
    pub fn new(normalized: &'a str, unit: &ThresholdUnit, stated: Option<Aggregate>) -> Self {
        let stem = name::stem(normalized).0;
        let (base, aggregate) = Aggregate::split_name(stem);
        let may_be_outcome =
            unit.unit.dimension == Dimension::Fraction && stated.is_none_or(|it| it == Aggregate::Rate);
        let mut endings = [("_success_rate", false), ("_error_rate", true)].into_iter().filter(|_| may_be_outcome);
        let outcome = endings.find_map(|(ending, shows_bad)| Some((stem.strip_suffix(ending)?, shows_bad)));
        Self { whole: normalized, stem, aggregated: aggregate.map(|aggregate| (base, aggregate)), outcome }
    }

    pub fn gives_aggregate(&self) -> bool {
        self.aggregated.is_some() || self.outcome.is_some()
    }

    /// Whether the name ends with the words of `subject`.
    pub fn ends_with(&self, subject: &str) -> bool {
        format!("_{}", self.stem).ends_with(&format!("_{}", name::stem(&name::normalize(subject)).0))
    }

    /// The aggregate that the file states, in the block or in the name.
    fn stated_aggregate(&self, block: &TelemetryBlock) -> Option<Aggregate> {
        let is_share = block.good_or_bad.is_some() || self.outcome.is_some();
        is_share.then_some(Aggregate::Ratio).or(block.aggregate).or(self.aggregated.map(|(_, aggregate)| aggregate))
    }

    /// The `X` and the label of `X_per_label`, where things are counted.
    fn per_label(&self, aggregate: Aggregate, unit: &ThresholdUnit) -> Option<(&'a str, &'a str)> {
        let counts = aggregate.is_total() || aggregate == Aggregate::ByKind;
        let parts = self.stem.rsplit_once("_per_").filter(|(_, label)| label.starts_with(char::is_alphabetic));
        parts.filter(|_| counts && unit.unit.dimension == Dimension::Plain)
    }
}

pub fn aggregate(
    name: &MetricName<'_>,
    unit: &ThresholdUnit,
    block: &TelemetryBlock,
    usual_window: Duration,
) -> Aggregate {
    // One error in five minutes is not yet twelve in an hour.
    let outlasts_window = |period| period > usual_window.max(Duration::from_secs(60)) && block.window.is_none();
    name.stated_aggregate(block).unwrap_or(match unit.unit.per {
        _ if unit.unit.dimension == Dimension::Fraction => Aggregate::ByKind,
        Some(period) if unit.has_own_window || outlasts_window(period) => Aggregate::Count,
        Some(_) => Aggregate::Rate,
        // No counter's increase is a number of `errors per 1000 requests`.
        None if unit.is_per_thing && name.per_label(Aggregate::ByKind, unit).is_none() => Aggregate::Last,
        None => Aggregate::ByKind,
    })
}

/// The window that a unit names, as in `attempts per 15 minutes` or `percent over 30 days`.
/// Where the period is only a window and no rate, it is taken out of the unit.
pub fn take_window(unit: &mut ThresholdUnit, aggregate: Aggregate) -> Option<Duration> {
    match aggregate {
        Aggregate::Rate => None,
        Aggregate::Count | Aggregate::Sum => unit.unit.per,
        _ if unit.has_own_window || unit.unit.dimension == Dimension::Fraction => unit.unit.per.take(),
        _ => None,
    }
}

pub fn source(
    name: &MetricName<'_>,
    aggregate: Aggregate,
    target: Condition,
    unit: &ThresholdUnit,
    block: &TelemetryBlock,
) -> TelemetrySource {
    let selected = block.select.as_ref().and_then(|selector| selector.name.as_deref());
    let per_label = name.per_label(aggregate, unit);
    let counted = per_label.map(|(counted, _)| counted).or(name.aggregated.map(|(base, _)| base));
    let names: Vec<_> = match (selected, name.outcome) {
        (None, Some((subject, _))) => ["", "_attempts", "_requests"].map(|ending| format!("{subject}{ending}")).into(),
        _ => vec![selected.or(counted).unwrap_or(name.whole).to_owned()],
    };
    let is_plain = block.good_or_bad.is_none()
        && block.query.is_none()
        && block.unit.is_none()
        && block.relative_to.is_none()
        && !aggregate.is_derived();
    let is_flag =
        unit.unit.dimension == Dimension::Fraction && is_plain && name.outcome.is_none() && name::is_flag(&names[0]);
    TelemetrySource {
        is_flag,
        names,
        pre_aggregated: pre_aggregated(name, selected, aggregate, block),
        selector: block.select.clone(),
        good_or_bad: block.good_or_bad.clone().or(name.outcome.map(|_| GoodOrBad::Outcome)),
        shows_bad_share: block.satisfied.is_none()
            && name.outcome.map_or(target.is_upper_limit(), |(_, shows_bad)| shows_bad),
        assumed_unit: block.unit.or(Some(Unit::RATIO).filter(|it| is_flag && *it != unit.unit)),
        per_label: per_label.map(|(_, label)| label.to_owned()).filter(|_| block.by.is_empty()),
        divisor: block.divisor.clone(),
        satisfied: block.satisfied,
        attribute: block.attribute.clone(),
    }
}

/// The name of a gauge that would hold the value itself.
fn pre_aggregated(
    name: &MetricName<'_>,
    selected: Option<&str>,
    aggregate: Aggregate,
    block: &TelemetryBlock,
) -> Option<String> {
    let own = selected.unwrap_or(name.whole).to_owned();
    match aggregate {
        _ if block.good_or_bad.is_some() => None,
        _ if aggregate.is_total() && block.aggregate.is_some() => None,
        _ if !aggregate.is_distribution() || Aggregate::split_name(name::stem(&own).0).1 == Some(aggregate) => {
            Some(own)
        }
        _ if selected.is_some() || name.aggregated.is_some() => None,
        _ => Some(format!("{}_{}", name.stem, name::normalize(&aggregate.to_string()))),
    }
}
