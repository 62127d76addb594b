//! Whether a series feeds an objective, in which unit and group. Decided when it is first seen.

pub mod role;
pub mod selector;
pub mod source;

use super::{Aggregate, Model, Objective, Selector};
use crate::telemetry::k6::RatePart;
use crate::telemetry::unit::{Dimension, Scale, Unit};
use crate::telemetry::{Kind, Labels, Protocol, Series, name};
use role::{Contribution, Measure, OUTCOME_LABELS, SeriesRole};

#[derive(Clone, Debug, PartialEq)]
pub struct Binding {
    pub role: SeriesRole,
    /// From the series' unit to the threshold's.
    pub scale: Scale,
    /// The series' unit, where it has one that converts.
    pub unit: Option<Unit>,
    pub group: Labels,
    /// Something about this series that its owner should hear.
    pub note: Option<String>,
}

/// Why a series does not feed an objective.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mismatch {
    Name,
    Tag,
    /// It fails this matcher, which is about this label.
    Matcher {
        label: String,
        matcher: String,
    },
    /// It is meant for the objective, but can't be used.
    Refused(String),
}

impl Mismatch {
    pub(crate) fn refusal(series: &Series, why: &str) -> Self {
        Self::Refused(format!("the {} `{}` {why}", series.kind.name(), series.name))
    }
}

impl Objective {
    pub fn bind(&self, model: &Model, series: &Series) -> Result<Binding, Mismatch> {
        let source = &self.source;
        let has_whole_name = source.ready_made.as_deref().is_some_and(|name| view(name, series).is_some());
        let as_whole = has_whole_name.then(|| self.role_under_whole_name(series)).flatten();
        let measure = source.names.iter().find_map(|name| view(name, series));
        let marked = self.marked_measure(series, measure);
        let selected =
            if as_whole.is_some() || measure.is_some() { self.selects(model, series) } else { Err(Mismatch::Name) };
        let mut note = None;
        let role = match (selected, as_whole, measure) {
            (Ok(()), Some(role), _) => role,
            (Ok(()), None, Some(measure)) => self.role(series, measure, marked, &mut note)?,
            _ if marked.is_some() && (source.marks_another_metric() || self.selects(model, series).is_ok()) => {
                self.events(series, Contribution { marked, ..Contribution::default() })?
            }
            (selected, ..) => return Err(selected.err().unwrap_or(Mismatch::Name)),
        };
        let (scale, unit) = self.conversion(series, role)?;
        Ok(Binding { role, scale, unit, group: self.group(series, as_whole.is_some())?, note })
    }

    /// Every label that `bind` reads. Series that agree in these, and in name, unit and kind, are bound alike.
    pub fn deciding_labels(&self) -> impl Iterator<Item = &str> {
        let source = &self.source;
        let selected = source.selector.iter().flat_map(Selector::labels).chain(self.good_or_bad_labels());
        let grouping = self.by.iter().chain(&source.per_label).map(String::as_str);
        selected.chain(grouping).chain(Series::defining_labels().map(|label| label as &str))
    }

    /// The labels that tell good events from bad.
    pub fn good_or_bad_labels(&self) -> impl Iterator<Item = &str> {
        let outcomes = OUTCOME_LABELS.into_iter().filter(|_| self.goes_by_outcome());
        self.source.marker().into_iter().flat_map(Selector::labels).chain(outcomes.map(|label| label as &str))
    }

    /// Prometheus has pairs such as `x`, in milliseconds, and `x_seconds`. A selector means just one.
    pub(crate) fn is_other_spelling(&self, series: &Series) -> bool {
        let selected = self.source.selector.as_ref().and_then(|selector| selector.name.as_deref());
        let is_spelled_out = matches!(series.protocol, Protocol::Scrape | Protocol::RemoteWrite | Protocol::Push)
            && series.usual_time_unit.is_none();
        is_spelled_out && series.unit().is_none() && selected.is_some_and(|name| name::stem(name).1.is_some())
    }

    fn selects(&self, model: &Model, series: &Series) -> Result<(), Mismatch> {
        if self.is_other_spelling(series) {
            return Err(Mismatch::Name);
        }
        match self.source.selector.as_ref().map(|selector| selector.first_mismatch(&series.labels)) {
            Some(Some(matcher)) => Err(Mismatch::Matcher { label: matcher.name.clone(), matcher: matcher.to_string() }),
            None if !model.is_tag_of(series) => Err(Mismatch::Tag),
            _ => Ok(()),
        }
    }

    /// How the series counts toward `good` or `bad`, if it does.
    fn marked_measure(&self, series: &Series, total: Option<Measure>) -> Option<Measure> {
        let marker = self.source.marker().filter(|marker| marker.matches(&series.labels))?;
        let measure = marker.name.as_deref().map_or(total, |name| view(name, series))?;
        // A k6 Rate that is named as the good or bad events stands for its points that are not zero.
        match series.rate_part.filter(|_| !marker.mentions("condition") && self.source.marks_another_metric()) {
            Some(RatePart::Points | RatePart::Occurred | RatePart::Condition { is_nonzero: true }) => {
                return Some(Measure::Amount);
            }
            Some(RatePart::All | RatePart::Condition { is_nonzero: false }) => return None,
            Some(RatePart::Share) | None => {}
        }
        match marker.up_to {
            Some(edge) => has_observations(series).then_some(Measure::UpTo(edge)),
            None => Some(measure),
        }
    }

    /// The unit of a series that has none: what the file says, or what its sender uses for times.
    pub(crate) fn fallback_unit(&self, usual_time_unit: Option<Unit>) -> Option<Unit> {
        self.source.assumed_unit.or(usual_time_unit.filter(|_| self.unit.unit.dimension == Dimension::Time))
    }

    pub(crate) fn conversion(&self, series: &Series, role: SeriesRole) -> Result<(Scale, Option<Unit>), Mismatch> {
        let mut target = self.unit.unit;
        let mut source = series.unit().or(self.fallback_unit(series.usual_time_unit));
        if let SeriesRole::Events(tally) = role {
            if self.is_ratio() {
                return Ok((Scale::ONE, None));
            }
            target = target.each(None);
            source = if tally.total == Some(Measure::Amount) { source } else { Some(Unit::PLAIN) };
            if target.dimension == Dimension::Fraction {
                // Seconds per second, such as CPU time, are a share.
                let seconds =
                    source.and_then(|unit| unit.scale_to(Unit::SECONDS)).filter(|_| self.aggregate == Aggregate::Rate);
                let share = seconds.zip(Unit::RATIO.scale_to(target)).and_then(|(seconds, share)| seconds.times(share));
                return share.map(|scale| (scale, source)).ok_or_else(|| Mismatch::refusal(series, role::NOT_A_SHARE));
            }
        } else if source.is_none() && series.declared_unit == "1" && target.dimension == Dimension::Fraction {
            source = Some(Unit::RATIO);
        }
        let Some(unit) = source else { return Ok((Scale::ONE, None)) };
        let scale = unit.scale_to(target).ok_or_else(|| {
            let given = series.unit_name().unwrap_or("another unit");
            Mismatch::refusal(series, &format!("is in {given}, which can't be converted to {}", self.unit.text))
        })?;
        Ok((scale, source))
    }

    fn group(&self, series: &Series, is_ready_made: bool) -> Result<Labels, Mismatch> {
        if let Some(label) =
            self.source.per_label.as_ref().filter(|label| series.label(label).is_none() && !is_ready_made)
        {
            return Err(Mismatch::refusal(series, &format!("has no label `{label}` to count by")));
        }
        let by = self.by.iter().filter_map(|label| Some((label.as_str(), series.label(label)?)));
        let environment = series.environment().map(|environment| ("environment", environment));
        Ok(by.chain(environment).map(|(label, value)| (label.to_owned(), value.to_owned())).collect())
    }
}

impl Model {
    /// Whether the series is tagged as this requirement's.
    pub fn is_tag_of(&self, series: &Series) -> bool {
        self.keys().any(|key| series.tags.iter().any(|tag| tag == key.as_str()))
    }
}

pub(crate) fn has_observations(series: &Series) -> bool {
    series.kind.is_histogram() || matches!(series.kind, Kind::Measurements | Kind::Flags | Kind::UntypedEvents)
}

/// If `wanted` names this series, which of its numbers is meant.
pub(crate) fn view(wanted: &str, series: &Series) -> Option<Measure> {
    if !has_observations(series) {
        // A `_bucket` series is used through its histogram only.
        let is_bucket = series.name.ends_with("_bucket") && series.labels.contains_key("le");
        return (!is_bucket && same_metric(wanted, series)).then_some(Measure::Amount);
    }
    if same_metric(wanted, series) {
        return Some(if series.kind == Kind::UntypedEvents { Measure::Ones } else { Measure::Count });
    }
    let (_, part) = wanted.rsplit_once('_').filter(|(whole, _)| same_metric(whole, series))?;
    match part {
        "bucket" => Some(Measure::Count),
        // Where `_count` and `_sum` are series of their own, those are bound instead.
        "count" if !series.assembled => Some(Measure::Count),
        "sum" if !series.assembled => Some(Measure::Amount),
        _ => None,
    }
}

fn same_metric(wanted: &str, series: &Series) -> bool {
    let (stem, unit) = name::stem(wanted);
    // `disk_free_bytes` is not `disk_free_ratio`, and `memory_total` is not the gauge `memory`.
    let other_kind = unit.zip(name::stem(&series.name).1).is_some_and(|(a, b)| a.dimension != b.dimension);
    let other_gauge = wanted.ends_with("_total") && series.kind == Kind::Gauge && !series.name.ends_with("_total");
    !other_kind && ((stem == series.stem() && !other_gauge) || name::split_unit(wanted).0 == series.stem())
}
