//! One entry of `target_state.metrics`, compiled to an objective.

use std::time::Duration;

use super::keys::{self, read};
use super::metric_name::{self, MetricName};
use super::telemetry_block::{self, TelemetryBlock};
use super::{budget, derivation, overrides};
use crate::objective::parse::duration;
use crate::objective::{Aggregate, Condition, Objective, Operator, ParseError, ThresholdUnit, Trigger};
use crate::requirement::Problems;
use crate::requirement::yaml::Field;
use crate::telemetry::name;
use crate::telemetry::unit::{Dimension, Unit};

const DEFAULT_WINDOW: Duration = Duration::from_secs(300);
const DEFAULT_CLEAR_AFTER: Duration = Duration::from_secs(120);
/// A share that is compared with its past has no target to derive this from.
const RELATIVE_SHARE_SAMPLES: f64 = 100.0;

/// What the rest of the file says about every metric.
pub struct FileDefaults<'a> {
    pub window: Option<Duration>,
    pub period: Option<Duration>,
    /// `non_functional.measurement_criteria`.
    pub criteria: Field<'a>,
}

impl FileDefaults<'_> {
    fn window(&self) -> Duration {
        self.window.or(self.period).unwrap_or(DEFAULT_WINDOW)
    }
}

pub fn compile(entry: &Field<'_>, defaults: &FileDefaults<'_>, problems: &mut Problems) -> Option<Objective> {
    keys::check_open(entry, problems);
    keys::check_open(&entry.get("measurement"), problems);
    let written_name = entry.get("name").text().filter(|name| name.contains(char::is_alphanumeric));
    if written_name.is_none() {
        problems.error(
            "metric-name",
            entry.get("name").span(),
            "this metric has no name",
            "add `name: checkout_latency_p95`",
        );
    }
    let threshold = threshold(&entry.get("threshold"), problems);
    let block = TelemetryBlock::read(&entry.get("telemetry"), problems);
    let (written_name, (target, unit)) = written_name.zip(threshold)?;

    let mut objective = assemble(written_name, target, unit, block, defaults, problems);
    check_coherence(&objective, entry, problems);
    complete(&mut objective, entry, defaults, problems);
    Some(objective)
}

/// Works out what follows from the target: the budget, and the fewest samples for a verdict.
pub fn complete(objective: &mut Objective, entry: &Field<'_>, defaults: &FileDefaults<'_>, problems: &mut Problems) {
    objective.budget = budget::compile(objective, &entry.get("telemetry.budget"), problems);
    objective.budget.take_if(|_| objective.relative_to.is_some());
    if objective.aggregate.has_minimum_samples() || objective.is_ratio() {
        // Such a percentage is nearly always a gauge, for which a sample size changes nothing.
        let mut ignored = Problems::default();
        let problems = if objective.aggregate == Aggregate::ByKind { &mut ignored } else { problems };
        let stated = [entry.get("measurement.sample_size"), defaults.criteria.get("sample_size")]
            .into_iter()
            .find(Field::is_given);
        let stated = stated.and_then(|size| {
            read(&size, "sample-size", problems, |text| duration::sample_size(text, objective.window))
        });
        objective.min_samples = stated.unwrap_or_else(|| default_sample_size(objective));
    }
}

/// One entry of a data requirement's `quality_targets`.
pub fn compile_quality_target(
    entry: &Field<'_>,
    defaults: &FileDefaults<'_>,
    problems: &mut Problems,
) -> Option<Objective> {
    let unit = read(&entry.get("unit"), "unit", problems, ThresholdUnit::parse);
    let operator = match unit.as_ref().map(|unit| unit.unit.dimension) {
        Some(Dimension::Fraction) => Operator::AtLeast,
        Some(Dimension::Time) => Operator::AtMost,
        _ => {
            let message =
                format!("`{}` is not monitored: only a percentage or a time says which way is worse", entry.name);
            problems.warning(
                "quality-target",
                entry.name_span(),
                message,
                "give it a `target` and `unit: percent` or `unit: seconds`",
            );
            return None;
        }
    };
    let unit = unit?;
    let limit = limit(&entry.get("target"), Some(&unit), problems)?;
    let block = TelemetryBlock::read(&entry.get("telemetry"), problems);
    let mut objective = assemble(entry.name, Condition { operator, limit }, unit, block, defaults, problems);
    check_query_unit(&objective, &entry.get("telemetry"), problems);
    derivation::check(&objective, &entry.get("telemetry"), &entry.get("unit"), problems);
    objective.is_optional = objective.source.selector.is_none() && objective.query.is_none();
    complete(&mut objective, entry, defaults, problems);
    overrides::attach(&mut objective, entry, defaults, problems);
    Some(objective)
}

fn threshold(block: &Field<'_>, problems: &mut Problems) -> Option<(Condition, ThresholdUnit)> {
    if !block.is_map() {
        let remedy = "add `threshold: {operator: \"<\", value: 500, unit: milliseconds}`";
        problems.error(
            "threshold",
            block.span(),
            "this metric needs a threshold with an operator, a value and a unit",
            remedy,
        );
        return None;
    }
    keys::check_closed(block, &["operator", "value", "unit"], problems);
    let operator = block.get("operator").text().and_then(Operator::parse);
    if operator.is_none() {
        let remedy = "use one of \"<\", \"<=\", \">\", \">=\", \"==\" and \"!=\", with the quotes";
        problems.error("operator", block.get("operator").span(), "the threshold has no valid operator", remedy);
    }
    if !block.get("unit").is_given() {
        problems.error(
            "unit",
            block.get("unit").span(),
            "the threshold has no unit",
            "add one, as in `unit: milliseconds`",
        );
    }
    let unit = read(&block.get("unit"), "unit", problems, ThresholdUnit::parse);
    let limit = limit(&block.get("value"), unit.as_ref(), problems);
    Some((Condition { operator: operator?, limit: limit? }, unit?))
}

pub fn limit(field: &Field<'_>, unit: Option<&ThresholdUnit>, problems: &mut Problems) -> Option<f64> {
    if !field.is_given() {
        let message = format!("`{}` is missing", field.name);
        let remedy = format!("add a number, as in `{}: 99`", field.name);
        problems.error("threshold-value", field.span(), message, remedy);
    }
    read(field, "threshold-value", problems, |text| -> Result<_, ParseError> {
        let (number, written_unit) = duration::leading_number(text)?;
        unit.map_or(Ok(number), |unit| unit.convert(number, written_unit))
    })
}

fn aggregate_by_criteria(name: &MetricName<'_>, criteria: &Field<'_>, problems: &mut Problems) -> Option<Aggregate> {
    let aggregation = criteria.get("aggregation");
    let only_names_a_share = ["ratio", "percent", "percentage"].iter().any(|word| aggregation.is(word));
    let applies = !name.gives_aggregate() && !only_names_a_share && name.ends_with(criteria.get("metric").text()?);
    applies.then(|| read(&aggregation, "aggregate", problems, telemetry_block::aggregate)).flatten()
}

fn assemble(
    written_name: &str,
    target: Condition,
    mut unit: ThresholdUnit,
    mut block: TelemetryBlock,
    defaults: &FileDefaults<'_>,
    problems: &mut Problems,
) -> Objective {
    if block.satisfied.is_some() && unit.unit == Unit::PLAIN {
        unit.unit = Unit::RATIO;
    }
    let normalized = name::normalize(written_name);
    let name = MetricName::new(&normalized, &unit, block.aggregate);
    if block.aggregate.is_none() && block.good_or_bad.is_none() {
        block.aggregate = aggregate_by_criteria(&name, &defaults.criteria, problems);
    }
    let aggregate = metric_name::aggregate(&name, &unit, &block, defaults.window());
    let window = block.window.or(metric_name::take_window(&mut unit, aggregate)).unwrap_or(defaults.window());
    let source = metric_name::source(&name, aggregate, target, &unit, &block);
    Objective {
        name: written_name.to_owned(),
        aggregate,
        target,
        unit,
        warning: Trigger::default(),
        critical: Trigger { conditions: Vec::new(), hold: block.hold.unwrap_or_default() },
        window,
        period: defaults.period,
        clear_after: block.clear_after.unwrap_or(DEFAULT_CLEAR_AFTER.min(window)),
        min_samples: 0.0,
        incident_per: block.incident_per,
        by: block.by.into_iter().chain(source.per_label.clone()).collect(),
        source,
        combine: block.combine,
        no_data: block.no_data,
        alerts: block.alert.unwrap_or(true),
        trust_estimates: block.trust_estimates,
        is_optional: false,
        budget: None,
        query: block.query,
        asks_for_backend: block.backend.or(block.attribute.map(|_| false)),
        relative_to: block.relative_to,
        overrides: Vec::new(),
    }
}

/// Keys that can each be read, but not together.
fn check_coherence(objective: &Objective, entry: &Field<'_>, problems: &mut Problems) {
    let block = entry.get("telemetry");
    if objective.aggregate == Aggregate::Ratio {
        if objective.whole_share().is_none() {
            let message = match objective.source.satisfied {
                Some(_) => "an Apdex score lies between 0 and 1, but the threshold is in another unit",
                None => "`good` and `bad` make a share, but the threshold is not one",
            };
            problems.error("telemetry", entry.get("threshold.unit").span(), message, "use `percent` or `ratio`");
        }
        check_share(objective, &entry.get("threshold.value"), problems);
        if objective.source.marker().is_some()
            && block.get("aggregate").is_given()
            && !block.get("aggregate").is("apdex")
        {
            problems.error(
                "telemetry",
                block.get("aggregate").span(),
                "`good` and `bad` make a share, with no other aggregate",
                "remove `aggregate`",
            );
        }
    }
    check_query_unit(objective, &block, problems);
    derivation::check(objective, &block, &entry.get("threshold.unit"), problems);
    if objective.combine.is_some() && objective.source.pre_aggregated.is_none() {
        let message = format!("`combine` is for latest values, and this metric is a {}", objective.aggregate);
        problems.error("telemetry", block.get("combine").span(), message, "remove it, or set `aggregate: last`");
    }
}

pub fn check_share(objective: &Objective, value: &Field<'_>, problems: &mut Problems) {
    let whole = objective.whole_share().filter(|_| objective.is_share());
    if let Some(whole) = whole.filter(|whole| !(0.0..=*whole).contains(&objective.target.limit)) {
        let message = format!("a share in {} lies between 0 and {whole}", objective.unit.text);
        problems.error("threshold-value", value.span(), message, "correct the value or the unit");
    }
}

/// A query's result has no unit. Seconds that were taken for milliseconds would never breach.
fn check_query_unit(objective: &Objective, block: &Field<'_>, problems: &mut Problems) {
    if objective.query.is_none() || objective.relative_to.is_some() {
        return;
    }
    let limit = &objective.unit;
    if objective.source.assumed_unit.is_some_and(|unit| unit.scale_to(limit.unit).is_none()) {
        let message = format!("this can't be converted to {}", limit.text);
        problems.error("telemetry", block.get("unit").span(), message, "give the unit of the query's result");
    }
    let example = match limit.unit.dimension {
        Dimension::Time => "`unit: seconds` or `unit: milliseconds`",
        Dimension::Bytes if limit.unit.per.is_some() => "`unit: bytes per second`",
        Dimension::Bytes => "`unit: bytes`",
        Dimension::Fraction => "`unit: ratio` for 0 to 1, or `unit: percent` for 0 to 100",
        Dimension::Plain | Dimension::Other => return,
    };
    if !block.get("unit").is_given() {
        let message = format!("a query's result has no unit, so it can't be compared with a limit in {}", limit.text);
        let remedy = format!("add the unit of its result under `telemetry`, such as {example}");
        problems.error("unit", block.get("query").name_span(), message, remedy);
    }
}

/// The fewest samples among which one bad event still meets the target.
fn default_sample_size(objective: &Objective) -> f64 {
    let target = objective.target;
    match (objective.aggregate, objective.whole_share()) {
        (Aggregate::Percentile(quantile), _) => quantile.samples_to_absorb_one(!target.operator.is_above()),
        _ if objective.is_ratio() && objective.relative_to.is_some() => RELATIVE_SHARE_SAMPLES,
        (_, Some(whole)) if objective.is_ratio() || objective.divides_events() => {
            let shows_bad = objective.source.shows_bad_share;
            let allowed = if shows_bad { target.limit } else { whole - target.limit };
            let with_one_bad = |count: f64| whole * if shows_bad { 1.0 } else { count - 1.0 } / count;
            // Rounding can put the quotient either side of the answer, so its neighbours are tried.
            let about = (whole / allowed).round();
            let mut candidates = [about - 1.0, about, about + 1.0].into_iter();
            candidates
                .find(|&count| count >= 1.0 && count.is_finite() && target.holds(with_one_bad(count)))
                .unwrap_or(1.0)
        }
        _ => 1.0,
    }
}
