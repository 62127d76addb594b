//! Whether a series feeds an objective, in which unit and group. Decided when it is first seen.

mod quotient;
mod role;
mod unknown;

pub use quotient::{EXPORTER_LABELS, Side};
pub use role::{Contribution, CrossSeries, Measure, SeriesRole};

use super::model::{Aggregate, Model, Objective};
use crate::telemetry::k6::RatePart;
use crate::telemetry::unit::{Dimension, Scale, Unit};
use crate::telemetry::{Kind, Labels, Protocol, RANGE_LABEL, Series, name};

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
    /// Whether nothing but its name ties it to the objective, so that it counts only if its sender has other series there.
    pub is_guessed: bool,
    /// Whether it is read as a gauge only because its type has not come, and its total could then page.
    pub may_be_counter: bool,
    /// For a quotient, which sides it is on.
    pub sides: [bool; 2],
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

impl Objective {
    /// A label that this starts to read must join `deciding_labels`.
    pub fn bind(&self, model: &Model, series: &Series) -> Result<Binding, Mismatch> {
        let Some(attribute) = &self.source.attribute else { return Candidate { objective: self, series }.bind(model) };
        let last_word =
            attribute.rsplit_once('_').map(|(_, word)| word).filter(|it| it.len() > 1 && !["min", "by"].contains(it));
        let declared_unit = last_word.and_then(Unit::named).and_then(Unit::name).unwrap_or_default().to_owned();
        let values = Series { kind: Kind::Measurements, declared_unit, usual_time_unit: None, ..series.clone() };
        let binding = Candidate { objective: self, series: &values }.bind(model)?;
        let why = "has no single events, whose `attribute` could be read; select `log_records` or `span_duration`";
        if series.kind.is_events() { Ok(binding) } else { Err(Candidate { objective: self, series }.refusal(why)) }
    }
}

/// A series that is tried on an objective.
#[derive(Clone, Copy)]
pub(crate) struct Candidate<'a> {
    pub objective: &'a Objective,
    pub series: &'a Series,
}

impl Candidate<'_> {
    fn bind(self, model: &Model) -> Result<Binding, Mismatch> {
        // The `_count` and `_sum` beside such buckets give all else.
        let is_range = self.series.kind.is_histogram() && self.series.label(RANGE_LABEL).is_some();
        let source = &self.objective.source;
        let has_edge = source.satisfied.is_some() || source.marker().is_some_and(|marker| marker.up_to.is_some());
        if is_range && self.objective.aggregate.quantile().is_none() && !has_edge {
            return Err(Mismatch::Name);
        }
        if source.divisor.is_some() {
            return self.bind_operand(model);
        }
        let as_whole = self.role_under_whole_name();
        let measure = self.measure();
        let marked = self.marked_measure(measure);
        let selected = if as_whole.is_some() || measure.is_some() { self.selects(model) } else { Err(Mismatch::Name) };
        let mut note = None;
        let is_unsure = self.may_be_selected(&selected);
        let role = match (if is_unsure { Ok(()) } else { selected }, as_whole, measure) {
            (Ok(()), Some(role), _) => role,
            (Ok(()), None, Some(measure)) => self.role(measure, marked, &mut note)?,
            _ if marked.is_some() && (self.objective.source.marks_another_metric() || self.selects(model).is_ok()) => {
                self.events(Contribution { marked, ..Contribution::default() })?
            }
            (selected, ..) => return Err(selected.err().unwrap_or(Mismatch::Name)),
        };
        let role = match (role, self.satisfied_edge()?) {
            (SeriesRole::Events(counted), Some(edge)) => {
                SeriesRole::Events(Contribution { marked: counted.marked.map(|_| Measure::Apdex(edge)), ..counted })
            }
            _ => role,
        };
        let role = match role {
            SeriesRole::Events(Contribution { marked, .. }) if is_range && has_edge => {
                let marked = Some(match marked {
                    Some(Measure::UpTo(edge)) => Measure::RangeUpTo(edge),
                    Some(Measure::Apdex(edge)) => Measure::RangeApdex(edge),
                    _ => return Err(Mismatch::Name),
                });
                SeriesRole::Events(Contribution { marked, ..Contribution::default() })
            }
            _ => role,
        };
        let (scale, unit) = self.conversion(role)?;
        let role = self.allowing_for_unknown_labels(role, is_unsure, &mut note)?;
        let is_guessed = is_unsure && !self.meets_a_matcher();
        let may_be_counter = matches!(role, SeriesRole::Latest(_)) && self.may_be_counter();
        let group = self.group(as_whole.is_some())?;
        Ok(Binding { role, scale, unit, group, note, is_guessed, may_be_counter, sides: [true, false] })
    }

    /// For an Apdex score, the longest time that satisfies in the series' own unit.
    pub fn satisfied_edge(self) -> Result<Option<f64>, Mismatch> {
        let Self { objective, series } = self;
        let Some(satisfied) = objective.source.satisfied else { return Ok(None) };
        if !has_observations(series) {
            return Err(self.refusal("has no single times, so it gives no Apdex score; send a histogram"));
        }
        let unit = series.unit().or(objective.source.assumed_unit).or(series.usual_time_unit);
        let unit =
            unit.and_then(Unit::length).ok_or_else(|| self.refusal("is in no unit of time; set `telemetry.unit`"))?;
        Ok(Some(satisfied.div_duration_f64(unit)))
    }

    fn may_be_counter(self) -> bool {
        let Self { objective, series } = self;
        (series.kind, series.protocol, objective.aggregate) == (Kind::Untyped, Protocol::RemoteWrite, Aggregate::ByKind)
            && objective.target.is_upper_limit()
            && objective.unit.unit.dimension == Dimension::Plain
            && !name::is_of_a_level(&series.name)
    }

    fn refusal(self, why: &str) -> Mismatch {
        Mismatch::Refused(format!("the {} `{}` {why}", self.series.kind.name(), self.series.name))
    }

    /// Prometheus has pairs such as `x`, in milliseconds, and `x_seconds`. A selector means just one.
    pub fn is_other_spelling(self) -> bool {
        let selected = self.objective.source.selector.as_ref().and_then(|selector| selector.name.as_deref());
        selected.is_some_and(|name| self.is_other_spelling_of(name))
    }

    fn is_other_spelling_of(self, wanted: &str) -> bool {
        let series = self.series;
        let names_its_unit = matches!(series.protocol, Protocol::Scrape | Protocol::RemoteWrite | Protocol::Push)
            && series.usual_time_unit.is_none();
        names_its_unit && series.unit().is_none() && name::stem(wanted).1.is_some()
    }

    fn selects(self, model: &Model) -> Result<(), Mismatch> {
        if self.is_other_spelling() {
            return Err(Mismatch::Name);
        }
        match self.objective.source.selector.as_ref().map(|selector| selector.first_mismatch(&self.series.labels)) {
            Some(Some(matcher)) => Err(Mismatch::Matcher { label: matcher.name.clone(), matcher: matcher.to_string() }),
            None if !model.is_tag_of(self.series) => Err(Mismatch::Tag),
            _ => Ok(()),
        }
    }

    /// If the objective names the series, which of its numbers is meant.
    pub fn measure(self) -> Option<Measure> {
        self.objective.source.names.iter().find_map(|name| self.measure_named(name))
    }

    /// If `wanted` names the series, which of its numbers is meant.
    pub fn measure_named(self, wanted: &str) -> Option<Measure> {
        let Self { objective: &Objective { aggregate, ref source, .. }, series } = self;
        if !has_observations(series) {
            // A `_bucket` series is used through its histogram only.
            let is_bucket = series.name.ends_with("_bucket") && series.labels.contains_key("le");
            return (!is_bucket && self.is_named(wanted)).then_some(Measure::Amount);
        }
        if self.is_named(wanted) {
            return Some(match series.kind {
                _ if aggregate == Aggregate::Sum || (aggregate.is_total() && source.attribute.is_some()) => {
                    Measure::Amount
                }
                Kind::UntypedEvents => Measure::Ones,
                _ => Measure::Count,
            });
        }
        let (_, part) = wanted.rsplit_once('_').filter(|(whole, _)| self.is_named(whole))?;
        match part {
            "bucket" => Some(Measure::Count),
            // Where `_count` and `_sum` are series of their own, those are bound instead.
            "count" if !series.assembled => Some(Measure::Count),
            "sum" if !series.assembled => Some(Measure::Amount),
            _ => None,
        }
    }

    fn is_named(self, wanted: &str) -> bool {
        let series = self.series;
        let (stem, unit) = name::stem(wanted);
        // `disk_free_bytes` is not `disk_free_ratio`, and `memory_total` is not the gauge `memory`.
        let other_kind = unit.zip(name::stem(&series.name).1).is_some_and(|(a, b)| a.dimension != b.dimension);
        let other_gauge = wanted.ends_with("_total") && series.kind == Kind::Gauge && !series.name.ends_with("_total");
        // `orders_items` is not `orders`, unless it has the tag and the limit is in items.
        let may_use_alias = series.name.ends_with("_max")
            || (self.objective.source.selector.is_none()
                && series.declared_unit.eq_ignore_ascii_case(&self.objective.unit.text));
        let is_its_stem = stem == series.stem() || (may_use_alias && series.alias().is_some_and(|alias| alias == stem));
        !other_kind && ((is_its_stem && !other_gauge) || name::split_unit(wanted).0 == series.stem())
    }

    /// How the series counts toward `good` or `bad`, if it does.
    fn marked_measure(self, total: Option<Measure>) -> Option<Measure> {
        let Self { objective, series } = self;
        let marker = objective.source.marker().filter(|marker| marker.matches(&series.labels))?;
        let measure = marker.name.as_deref().map_or(total, |name| self.measure_named(name))?;
        // A k6 Rate that is named as the good or bad events stands for its points that are not zero.
        match series.rate_part.filter(|_| !marker.mentions("condition") && objective.source.marks_another_metric()) {
            Some(RatePart::Points | RatePart::Occurred | RatePart::Nonzero) => {
                return Some(Measure::Amount);
            }
            Some(RatePart::All | RatePart::Zero) => return None,
            Some(RatePart::Share) | None => {}
        }
        match marker.up_to {
            Some(edge) => has_observations(series).then_some(Measure::UpTo(edge)),
            None => Some(measure),
        }
    }

    pub fn conversion(self, role: SeriesRole) -> Result<(Scale, Option<Unit>), Mismatch> {
        let Self { objective, series } = self;
        let mut target = objective.unit.unit;
        let mut source = series.unit().or(objective.fallback_unit(series.usual_time_unit));
        if objective.aggregate == Aggregate::TimeToZero {
            return Ok((Scale::ONE, None));
        } else if objective.aggregate.reads_unix_time() {
            target = Unit::SECONDS;
        } else if let SeriesRole::Events(contribution) = role {
            if objective.is_ratio() {
                return Ok((Scale::ONE, None));
            }
            target = target.each(None);
            source = if contribution.total == Some(Measure::Amount) { source } else { Some(Unit::PLAIN) };
            if objective.is_share() {
                // Seconds per second, such as CPU time, are a share.
                let seconds = source
                    .and_then(|unit| unit.scale_to(Unit::SECONDS))
                    .filter(|_| objective.aggregate == Aggregate::Rate);
                let share = seconds.zip(Unit::RATIO.scale_to(target)).and_then(|(seconds, share)| seconds.times(share));
                return share.map(|scale| (scale, source)).ok_or_else(|| self.refusal(role::NOT_A_SHARE));
            }
        } else if source.is_none() && series.declared_unit == "1" && target.dimension == Dimension::Fraction {
            source = Some(Unit::RATIO);
        }
        let Some(unit) = source else { return Ok((Scale::ONE, None)) };
        // Against its own past, any one unit will do.
        Ok((self.scale(unit, if objective.relative_to.is_some() { unit.base() } else { target })?, source))
    }

    fn scale(self, from: Unit, to: Unit) -> Result<Scale, Mismatch> {
        from.scale_to(to).ok_or_else(|| {
            let given = self.series.unit_name().unwrap_or("another unit");
            self.refusal(&format!("is in {given}, which can't be converted to {}", self.objective.unit.text))
        })
    }

    fn group(self, is_pre_aggregated: bool) -> Result<Labels, Mismatch> {
        let Self { objective, series } = self;
        if let Some(label) = &objective.source.per_label
            && series.label(label).is_none()
            && !is_pre_aggregated
        {
            return Err(self.refusal(&format!("has no label `{label}` to count by")));
        }
        let by = objective.by.iter().filter_map(|label| Some((label.as_str(), series.label(label)?)));
        let environment = series.environment().map(|environment| ("environment", environment));
        Ok(by.chain(environment).map(|(label, value)| (label.to_owned(), value.to_owned())).collect())
    }
}

fn has_observations(series: &Series) -> bool {
    series.kind.is_histogram() || matches!(series.kind, Kind::Measurements | Kind::Flags | Kind::UntypedEvents)
}
