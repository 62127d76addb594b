//! Which metric names feed an objective. The rules are those of direct ingest.

use std::collections::{BTreeMap, BTreeSet};

use promql_parser::label::{MatchOp, Matcher};

use super::selection::Alternative;
use super::{Expr, Schema, Selection};
use crate::objective::parse::query::matcher;
use crate::objective::{
    Aggregate, Candidate, CrossSeries, Measure, Mismatch, Model, Objective, Selector, SeriesRole, Side, TelemetrySource,
};
use crate::telemetry::unit::{Dimension, Scale, Unit};
use crate::telemetry::{Kind, Labels, Protocol, Series, TAG_LABELS, name};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Latest(CrossSeries),
    /// A native one, or `_bucket`, `_sum` and `_count`.
    Histogram,
    /// A name without a telling end: a summary, or a gauge whose points count.
    Bare,
    /// All events, and the good or bad ones among them. Each is counted up to a bucket edge, if it has one.
    Total(Option<f64>),
    Marked(Option<f64>),
    /// The gauges on one side of a quotient. Of counters, the dividend is `Marked` and the divisor `Total`.
    Operand(Side),
}

#[derive(Clone, Debug)]
pub struct Input {
    pub series: Selection,
    pub shape: Shape,
    /// To the threshold's unit.
    pub scale: Scale,
    pub unit: Option<&'static str>,
    /// For a native histogram, which of its numbers is meant.
    pub native: Option<Measure>,
    /// Whether the backend has dropped the unit that it was sent with.
    pub has_lost_unit: bool,
}

impl Input {
    /// The counters of its events, if it has any.
    pub fn counters(&self) -> Option<Selection> {
        match self.shape {
            Shape::Total(Some(edge)) | Shape::Marked(Some(edge)) => Some(self.series.up_to(edge)),
            Shape::Total(None) | Shape::Marked(None) => Some(self.series.clone()),
            Shape::Histogram => Some(self.series.part("_count")),
            Shape::Latest(_) | Shape::Bare | Shape::Operand(_) => None,
        }
    }
}

impl Objective {
    /// A selector for every series whose name might feed it, however that is spelled.
    pub fn name_pattern(&self) -> String {
        Expr::selector("", &[self.name_matcher()]).to_string()
    }

    fn name_matcher(&self) -> String {
        let stems: BTreeSet<_> = self.source.stems().map(|stem| regex::escape(stem).replace('_', "[-_./]")).collect();
        matcher("__name__", "=~", &format!("(?i)({})([_.].*)?", Vec::from_iter(stems).join("|")))
    }

    /// Selectors for those whose own labels fit too.
    pub fn name_patterns(&self, model: &Model, schema: &Schema) -> Vec<String> {
        let mut all = selected(self, model, schema);
        if let Some(marker) = self.source.second_selector().filter(|_| self.source.reaches_past_select()) {
            all.extend(narrowed(vec![Alternative::default()], marker, self, schema));
        }
        let selector =
            |it: Alternative| Expr::selector("", &[vec![self.name_matcher()], it.matchers].concat()).to_string();
        all.into_iter().map(selector).collect()
    }

    /// The names that would feed it if they were native histograms, each with a query that has a row if it is one.
    pub fn native_probes(&self, model: &Model, schema: &Schema) -> Vec<(String, String)> {
        let is_bare = |name: &&String| !["_total", "_bucket", "_count", "_sum"].iter().any(|end| name.ends_with(end));
        let probe = |name: &String| {
            let inputs = Matching { objective: self, model, schema }.inputs_named(name, Form::Native).ok()?;
            let latest = inputs.first()?.series.unfiltered().each(|it| it.or(&it.range(self.window).apply("rate")));
            Some((name.clone(), latest.apply("histogram_count").apply("count").to_string()))
        };
        schema.names.iter().filter(is_bare).filter_map(probe).collect()
    }
}

/// The names that usually feed an objective, for where no backend can be asked.
pub fn usual_names(objective: &Objective) -> Vec<String> {
    let Objective { source, aggregate, .. } = objective;
    let units: &[&str] = match objective.unit.unit.dimension {
        _ if source.satisfied.is_some() => &["_seconds", "_milliseconds"],
        _ if *aggregate == Aggregate::Ratio || aggregate.is_derived() => &[""],
        _ if objective.relative_to.is_some() => &["", "_seconds", "_bytes"],
        Dimension::Time => &["_seconds", "_milliseconds", ""],
        Dimension::Bytes => &["_bytes", ""],
        Dimension::Fraction => &["_ratio", "_percent", ""],
        Dimension::Plain | Dimension::Other => &[""],
    };
    let mut bases: Vec<_> = match source.selector.as_ref().and_then(|selector| selector.written_name.as_ref()) {
        Some(selected) => vec![selected],
        None => source.names.iter().chain(&source.pre_aggregated).collect(),
    };
    bases.extend(source.second_selector().and_then(|marker| marker.written_name.as_ref()));
    let has_edge =
        source.satisfied.is_some() || source.selector.iter().chain(source.marker()).any(|it| it.up_to.is_some());
    let mut names = Vec::new();
    for base in bases {
        let is_whole = ["_total", "_bucket", "_count", "_sum"].iter().any(|ending| base.ends_with(ending));
        let is_gauge =
            source.pre_aggregated.as_ref() == Some(base) && (*aggregate != Aggregate::ByKind || objective.is_ratio());
        let endings: &[&str] = match aggregate {
            _ if is_whole || (is_gauge && !source.names.contains(base)) => &[""],
            Aggregate::Last | Aggregate::Age | Aggregate::TimeLeft | Aggregate::TimeToZero => &[""],
            Aggregate::Sum => &["_total", "_bucket"],
            _ if aggregate.is_distribution() => &["_bucket", ""],
            _ if has_edge => &["_bucket"],
            _ if source.selector.is_some() && *aggregate != Aggregate::ByKind => &["_total", "_bucket", ""],
            Aggregate::Ratio => &["_total"],
            _ => &["_total", ""],
        };
        for unit in if is_whole || name::stem(base).1.is_some() { &[""] } else { units } {
            names.extend(endings.iter().map(|ending| format!("{base}{unit}{ending}")));
        }
    }
    names
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Form {
    Number,
    Classic,
    Native,
}

/// Also says why names that are meant for the objective can't be used.
pub fn inputs(objective: &Objective, model: &Model, schema: &Schema) -> (Vec<Input>, Vec<String>) {
    if objective.source.attribute.is_some() {
        return (Vec::new(), vec!["a metrics backend has no spans or log records, which `attribute` reads".to_owned()]);
    }
    let names = || schema.names.iter();
    let histograms = names().filter_map(|name| name.strip_suffix("_bucket").or(name.strip_suffix("_sum")));
    let others = names().filter(|name| !name.ends_with("_bucket"));
    let others =
        others.map(|name| (name.as_str(), if schema.native.contains(name) { Form::Native } else { Form::Number }));
    let mut inputs = Vec::new();
    let mut refusals = Vec::new();
    for (name, form) in histograms.map(|name| (name, Form::Classic)).chain(others).collect::<BTreeSet<_>>() {
        match (Matching { objective, model, schema }).inputs_named(name, form) {
            Ok(found) => inputs.extend(found),
            Err(Mismatch::Refused(why)) => refusals.push(why),
            Err(_) => {}
        }
    }
    // A histogram that is stored in both forms counts as the native one, which is finer.
    for name in &schema.native {
        let is_part = |it: &Input| ["", "_count", "_sum"].iter().any(|part| it.series.name == format!("{name}{part}"));
        for input in inputs.iter_mut().filter(|it| it.native.is_none() && is_part(it)) {
            let native = Selection { name: name.clone(), ..input.series.unfiltered() };
            input.series = input.series.unless(native.over("count_over_time", objective.window), &["le"]);
        }
    }
    // Another service may have a summary of the same name.
    for name in schema.native.iter().filter(|_| schema.has("quantile") && objective.aggregate.quantile().is_some()) {
        for input in inputs.iter_mut().filter(|it| it.series.name == *name) {
            input.series = input.series.gauges();
        }
        let summaries = Matching { objective, model, schema }.inputs_named(name, Form::Number).unwrap_or_default();
        inputs.extend(
            summaries.into_iter().map(|it| Input { series: it.series.with(&matcher("quantile", "!=", "")), ..it }),
        );
    }
    (inputs, refusals)
}

struct Matching<'a> {
    objective: &'a Objective,
    model: &'a Model,
    schema: &'a Schema,
}

impl Matching<'_> {
    fn inputs_named(&self, name: &str, form: Form) -> Result<Vec<Input>, Mismatch> {
        let Self { objective, model, schema } = *self;
        let series = series_named(objective, name, form);
        let candidate = Candidate { objective, series: &series };
        let built = |(scale, unit): (Scale, Option<Unit>), (shape, measure), alternatives| {
            let ending = match (shape, measure, form) {
                (Shape::Total(_) | Shape::Marked(_), Measure::Count, Form::Classic) => "_count",
                (Shape::Total(_) | Shape::Marked(_), Measure::Amount, Form::Classic) => "_sum",
                _ => "",
            };
            Input {
                series: Selection { name: format!("{name}{ending}"), alternatives },
                shape,
                scale,
                unit: unit.and_then(|unit| unit.name()),
                native: (form == Form::Native).then_some(measure),
                has_lost_unit: objective.judges_as_sent() && unit.is_none() && series.protocol == Protocol::Otlp,
            }
        };
        if objective.source.divisor.is_some() {
            let operand = |(side, measure)| {
                let shape = match (candidate.is_running_total()?, side) {
                    (false, _) => (Shape::Operand(side), measure),
                    (true, Side::Dividend) => counted(measure, Shape::Marked),
                    (true, Side::Divisor) => counted(measure, Shape::Total),
                };
                Ok(built(candidate.operand_conversion(side, measure)?, shape, self.selected_as(side)))
            };
            let sides = [Side::Dividend, Side::Divisor].into_iter();
            return sides.filter_map(|side| Some((side, candidate.operand_measure(side)?))).map(operand).collect();
        }
        let input = |role, (shape, measure): (Shape, Measure), alternatives| {
            let (scale, unit) = candidate.conversion(role)?;
            Ok(built((scale, unit), (shape, measure), alternatives))
        };
        let mut own = selected(objective, model, schema);
        let is_named = !candidate.is_other_spelling();
        if is_named && let Some(role @ SeriesRole::Latest(cross_series)) = candidate.role_under_whole_name() {
            return Ok(vec![input(role, (Shape::Latest(cross_series), Measure::Amount), own)?]);
        }
        if let Some(label) = &objective.source.per_label {
            // A total must not be judged as one account.
            own = schema.narrowed(own, &has_label(label), objective.window);
        }
        let measure = candidate.measure().filter(|_| is_named);
        let mut inputs = Vec::new();
        if let Some(measure) = measure {
            let role = candidate.role(measure, None, &mut None)?;
            let shape = match role {
                SeriesRole::Latest(cross_series) => (Shape::Latest(cross_series), measure),
                SeriesRole::Observations => {
                    (if form == Form::Number { Shape::Bare } else { Shape::Histogram }, measure)
                }
                SeriesRole::Events(contribution) => counted(contribution.total.unwrap_or(measure), Shape::Total),
            };
            inputs.push(input(role, shape, own.clone())?);
        }
        let Some(marker) = objective.source.marker() else { return Ok(inputs) };
        let marked = marker.name.as_deref().map_or(measure, |name| candidate.measure_named(name));
        if let Some(marked) = marked.filter(|_| form != Form::Number || marker.up_to.is_none()) {
            let wider = if objective.source.marks_another_metric() { vec![Alternative::default()] } else { own };
            let part = |measure, scale| {
                built(
                    (scale, None),
                    counted(measure, Shape::Marked),
                    narrowed(wider.clone(), marker, objective, schema),
                )
            };
            match candidate.satisfied_edge()? {
                Some(edge) => inputs.extend([edge, edge * 4.0].map(|it| part(Measure::UpTo(it), Scale::new(1, 2)))),
                None => inputs.push(part(marker.up_to.map_or(marked, Measure::UpTo), Scale::ONE)),
            }
        }
        Ok(inputs)
    }

    fn selected_as(&self, side: Side) -> Vec<Alternative> {
        let Self { objective, model, schema } = *self;
        let source = &objective.source;
        let Some(divisor) = source.second_selector().filter(|_| side == Side::Divisor) else {
            return selected(objective, model, schema);
        };
        let needs_tag = source.selector.is_none() && divisor.name.is_none();
        narrowed(
            if needs_tag { selected(objective, model, schema) } else { vec![Alternative::default()] },
            divisor,
            objective,
            schema,
        )
    }
}

fn counted(measure: Measure, shape: fn(Option<f64>) -> Shape) -> (Shape, Measure) {
    (shape(if let Measure::UpTo(edge) = measure { Some(edge) } else { None }), measure)
}

pub(super) fn has_label(label: &str) -> Matcher {
    Matcher::new(MatchOp::NotEqual, label, "")
}

fn narrowed(wider: Vec<Alternative>, selector: &Selector, objective: &Objective, schema: &Schema) -> Vec<Alternative> {
    selector.matchers().fold(wider, |wider, matcher| schema.narrowed(wider, &matcher, objective.window))
}

fn selected(objective: &Objective, model: &Model, schema: &Schema) -> Vec<Alternative> {
    if let Some(selector) = &objective.source.selector {
        return narrowed(vec![Alternative::default()], selector, objective, schema);
    }
    // A tag may list several keys, with commas, semicolons or as JSON.
    let mut numbers = BTreeMap::<_, Vec<_>>::new();
    for tag in model.tags() {
        let (series, number) = tag.split_at(tag.rfind('-').map_or(0, |hyphen| hyphen + 1));
        numbers.entry(series).or_default().push(number);
    }
    let written = |(series, numbers): (&str, Vec<&str>)| match numbers[..] {
        [only] => format!("{series}{only}"),
        _ => format!("{series}({})", numbers.join("|")),
    };
    let keys: Vec<_> = numbers.into_iter().map(|it| written(it).replace('.', "[.]")).collect();
    schema.tagged(&TAG_LABELS, &format!("(?i)(.*[ ,;\"])?({})([ ,;\"].*)?", keys.join("|")), objective.window)
}

/// A backend says nothing of types, so the name must. One with dots is OTLP's own, and has no ending for its unit.
fn series_named(objective: &Objective, name: &str, form: Form) -> Series {
    let kind = match form {
        Form::Classic | Form::Native => Kind::Histogram,
        Form::Number if name.ends_with("_total") => Kind::Counter,
        Form::Number if objective.source.selects_quantile() => Kind::Quantile,
        Form::Number => Kind::Untyped,
    };
    let is_of_otlp = name.contains('.');
    let name = name::normalize(name);
    let selected = objective.source.selector.as_ref().and_then(|it| it.name.as_deref());
    let selected = selected.filter(|_| is_of_otlp && name::stem(&name).1.is_none());
    let unit = selected.and_then(|it| name::stem(TelemetrySource::whole_of(it).unwrap_or(it)).1?.name());
    Series {
        name,
        declared_unit: unit.unwrap_or_default().to_owned(),
        kind,
        protocol: if is_of_otlp { Protocol::Otlp } else { Protocol::RemoteWrite },
        labels: Labels::new(),
        tags: Vec::new(),
        assembled: form == Form::Classic,
        usual_time_unit: None,
        rate_part: None,
    }
}
