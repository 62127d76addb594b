//! The series on either side of `divide_by`.

use super::{Binding, Candidate, Contribution, CrossSeries, Measure, Mismatch, SeriesRole};
use crate::objective::model::{Model, Objective, TelemetrySource};
use crate::objective::parse::selector::Selector;
use crate::telemetry::unit::{Dimension, Scale, Unit};
use crate::telemetry::{ENVIRONMENT_LABELS, Kind, Labels, REPLICA_LABELS, SERVICE_LABELS, name};

/// The labels that name an exporter, and not what it measures. The first says whether there are two.
pub const EXPORTER_LABELS: [&str; 10] = [
    "job",
    "instance",
    "service",
    "endpoint",
    "metrics_path",
    "service_name",
    "service_instance_id",
    "service_version",
    "otel_scope_name",
    "otel_scope_version",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Dividend,
    Divisor,
}

impl Objective {
    /// Whether a label has a say in which gauges are divided. One that tells the two sides apart has none,
    /// as `state` in `usage{state="used"}` over `usage`.
    pub fn pairs_on(&self, label: &str) -> bool {
        let source = &self.source;
        let tells_apart = |select: &Selector, divisor: &Selector| {
            let names_sender = SERVICE_LABELS.contains(&label) || ["instance", "host_name"].contains(&label);
            let is_part = source.divides_by_itself() && !names_sender && !self.groups_by(label);
            !select.agrees_on(label, divisor) && (is_part || (select.mentions(label) && divisor.mentions(label)))
        };
        let selectors = source.selector.as_ref().zip(source.divisor.as_ref());
        !REPLICA_LABELS.contains(&label) && !selectors.is_some_and(|(select, it)| tells_apart(select, &it.selector))
    }

    /// A group that `select` leaves out needs none.
    pub fn needs_divisor_in(&self, labels: &Labels) -> bool {
        let is_open = |label: &str| {
            let is_of_group = self.groups_by(label) || ENVIRONMENT_LABELS.contains(&label);
            !is_of_group
                || !labels.contains_key(label)
                || self.source.second_selector().is_some_and(|it| it.mentions(label))
        };
        self.source.selector.as_ref().is_none_or(|select| select.may_match(labels, is_open))
    }
}

impl Candidate<'_> {
    pub(super) fn bind_operand(self, model: &Model) -> Result<Binding, Mismatch> {
        let source = &self.objective.source;
        let dividend = self.operand_measure(Side::Dividend).ok_or(Mismatch::Name);
        let dividend = dividend.and_then(|measure| self.selects(model).map(|()| measure));
        let divisor = self.operand_measure(Side::Divisor).filter(|_| self.is_selected_as_divisor(model));
        let is_unsure = self.may_be_selected(&dividend.clone().map(drop));
        let (side, measure) = match (&dividend, divisor) {
            (Ok(measure), _) => (Side::Dividend, *measure),
            (_, Some(measure)) => (Side::Divisor, measure),
            _ if is_unsure && self.meets_a_matcher() => return Err(self.refusal(super::unknown::LOST_ATTRIBUTES)),
            (Err(why), None) => return Err(why.clone()),
        };
        let role = match self.is_running_total()? {
            false => SeriesRole::Latest(CrossSeries::Worst),
            true => SeriesRole::Events(Contribution {
                total: divisor,
                marked: dividend.clone().ok(),
                is_unclear: is_unsure,
                // A misspelled dividend must not look like one that is always zero.
                has_labels: (!source.divides_by_itself()).then_some(dividend.is_ok()),
            }),
        };
        let (scale, unit) = self.operand_conversion(side, measure)?;
        let (group, sides) = (self.group(false)?, [dividend.is_ok(), divisor.is_some()]);
        Ok(Binding { role, scale, unit, group, note: None, is_guessed: false, may_be_counter: false, sides })
    }

    /// If its name is that of this side, which of its numbers is meant.
    pub fn operand_measure(self, side: Side) -> Option<Measure> {
        let source = &self.objective.source;
        let selector = if side == Side::Dividend { source.selector.as_ref() } else { source.second_selector() };
        let name = selector.and_then(|it| it.name.as_deref());
        let measure = name.map_or_else(|| self.measure(), |name| self.measure_named(name))?;
        let is_unasked = self.series.kind == Kind::Quantile && !selector.is_some_and(|it| it.mentions("quantile"));
        let is_other_spelling = name.is_some_and(|name| self.is_other_spelling_of(name));
        (!is_unasked && !is_other_spelling).then(|| selector.and_then(|it| it.up_to).map_or(measure, Measure::UpTo))
    }

    fn is_selected_as_divisor(self, model: &Model) -> bool {
        let Self { objective, series } = self;
        let needs_tag = |divisor: &Selector| objective.source.selector.is_none() && divisor.name.is_none();
        let is_selected =
            |divisor: &Selector| divisor.matches(&series.labels) && (!needs_tag(divisor) || model.is_tag_of(series));
        objective.source.second_selector().is_some_and(is_selected) && objective.needs_divisor_in(&series.labels)
    }

    /// Whether its increases are divided, and not its latest value.
    pub fn is_running_total(self) -> Result<bool, Mismatch> {
        let source = &self.objective.source;
        let stated = source.divisor.as_ref().and_then(|it| it.of_totals);
        let looks_like_total = |name: &String| name.ends_with("_total") || TelemetrySource::whole_of(name).is_some();
        let mut names = source.names.iter().chain(source.second_selector().and_then(|it| it.name.as_ref()));
        match (self.series.kind, stated) {
            (Kind::GaugeHistogram, _) => Err(self.refusal("has no one value to divide")),
            (Kind::Gauge | Kind::UpDown | Kind::Quantile, Some(true)) => {
                Err(self.refusal("has no increase to divide; remove `aggregate`"))
            }
            (Kind::Gauge | Kind::UpDown | Kind::Quantile, _) => Ok(false),
            (kind, Some(false)) if kind.is_histogram() || kind.is_delta() => {
                Err(self.refusal("has no latest value to divide; remove `aggregate`"))
            }
            (Kind::Untyped, None) => Ok(names.all(looks_like_total)),
            (_, stated) => Ok(stated.unwrap_or(true)),
        }
    }

    /// Under a share, both sides go to one unit. Otherwise the dividend goes to the threshold's.
    pub fn operand_conversion(self, side: Side, measure: Measure) -> Result<(Scale, Option<Unit>), Mismatch> {
        let Self { objective, series } = self;
        let limit = objective.unit.unit;
        let own = series.unit().or_else(|| name::stem(series.name.strip_suffix("_sum")?).1);
        let is_amount = measure == Measure::Amount && !series.name.ends_with("_count");
        let unit = own.or(objective.fallback_unit(series.usual_time_unit)).filter(|_| is_amount);
        let is_total = self.is_running_total()?;
        let scale = match (unit, side, limit.per.filter(|_| is_total)) {
            (Some(unit), ..) if limit.dimension == Dimension::Fraction => self.scale(unit, unit.base())?,
            (Some(unit), Side::Dividend, period) => self.scale(unit, limit.each(limit.per.xor(period)))?,
            // As bytes over seconds, under a limit in bytes per minute.
            (_, Side::Divisor, Some(period)) => {
                let length = unit.and_then(Unit::length).ok_or_else(|| {
                    self.refusal(&format!("is no time, so a quotient by it is not in {}", objective.unit.text))
                })?;
                Scale::new(length.as_nanos() as u64, period.as_nanos() as u64)
            }
            _ => Scale::ONE,
        };
        Ok((scale, unit))
    }
}
