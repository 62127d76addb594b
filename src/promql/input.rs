//! Which metric names feed an objective. The rules are those of direct ingest.

use std::collections::BTreeSet;

use indexmap::IndexSet;

use super::{Expr, Selection};
use crate::objective::parse::query::matcher;
use crate::objective::{
    Aggregate, Candidate, Contribution, CrossSeries, Measure, Mismatch, Model, Objective, SeriesRole,
};
use crate::telemetry::unit::{Dimension, Scale};
use crate::telemetry::{Kind, Labels, Protocol, Series, TAG_LABELS, name};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Latest(CrossSeries),
    /// `_bucket`, `_sum` and `_count`.
    Classic,
    /// A name without a telling end: a summary, a native histogram, or a gauge whose points count.
    Bare,
    /// All events, and the good or bad ones among them. Each is counted up to a bucket edge, if it has one.
    Total(Option<f64>),
    Marked(Option<f64>),
}

#[derive(Clone, Debug)]
pub struct Input {
    pub series: Selection,
    pub shape: Shape,
    /// To the threshold's unit.
    pub scale: Scale,
    pub unit: Option<&'static str>,
    /// Whether it has the metric's whole name, and so holds the value itself.
    pub(super) is_pre_aggregated: bool,
}

impl Input {
    /// The counters of its events, if it has any.
    pub fn counters(&self) -> Option<Selection> {
        match self.shape {
            Shape::Total(Some(edge)) | Shape::Marked(Some(edge)) => Some(self.series.up_to(edge)),
            Shape::Total(None) | Shape::Marked(None) => Some(self.series.clone()),
            Shape::Classic => Some(self.series.part("_count")),
            Shape::Latest(_) | Shape::Bare => None,
        }
    }
}

impl Objective {
    /// Selectors for every series whose name might feed it.
    pub fn name_patterns(&self, model: &Model) -> Vec<String> {
        let stems: BTreeSet<_> = self.source.stems().map(regex::escape).collect();
        let name = matcher("__name__", "=~", &format!("(?i)({})(_.*)?", Vec::from_iter(stems).join("|")));
        let mut alternatives = alternatives(self, model);
        if let Some(marker) = self.source.marker()
            && self.source.marks_another_metric()
        {
            alternatives.push(marker.written_matchers());
        }
        let selector = |matchers| Expr::selector("", &[vec![name.clone()], matchers].concat()).to_string();
        alternatives.into_iter().map(selector).collect()
    }
}

/// The names that usually feed an objective, for where no backend can be asked.
pub fn usual_names(objective: &Objective) -> Vec<String> {
    let Objective { source, aggregate, .. } = objective;
    let units: &[&str] = match objective.unit.unit.dimension {
        _ if *aggregate == Aggregate::Ratio => &[""],
        Dimension::Time => &["_seconds", "_milliseconds", ""],
        Dimension::Bytes => &["_bytes", ""],
        Dimension::Fraction => &["_ratio", "_percent", ""],
        Dimension::Plain | Dimension::Other => &[""],
    };
    let mut bases: Vec<_> = match source.selector.as_ref().and_then(|selector| selector.written_name.as_ref()) {
        Some(selected) => vec![selected],
        None => source.names.iter().chain(&source.pre_aggregated).collect(),
    };
    bases.extend(source.marker().and_then(|marker| marker.written_name.as_ref()));
    let has_edge = source.selector.iter().chain(source.marker()).any(|selector| selector.up_to.is_some());
    let mut names = Vec::new();
    for base in bases {
        let is_whole = ["_total", "_bucket", "_count", "_sum"].iter().any(|ending| base.ends_with(ending));
        let is_gauge =
            source.pre_aggregated.as_ref() == Some(base) && (*aggregate != Aggregate::ByKind || objective.is_ratio());
        let endings: &[&str] = match aggregate {
            _ if is_whole || (is_gauge && !source.names.contains(base)) => &[""],
            Aggregate::Last => &[""],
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

/// Also says why names that are meant for the objective can't be used.
pub fn inputs(objective: &Objective, model: &Model, names: &[String]) -> (Vec<Input>, Vec<String>) {
    let histograms = names.iter().filter_map(|name| name.strip_suffix("_bucket").or(name.strip_suffix("_sum")));
    let others = names.iter().filter(|name| !name.ends_with("_bucket"));
    let all: BTreeSet<_> =
        histograms.map(|name| (name, true)).chain(others.map(|name| (name.as_str(), false))).collect();
    let mut inputs = Vec::new();
    let mut refusals = Vec::new();
    for (name, is_histogram) in all {
        match inputs_named(objective, model, name, is_histogram) {
            Ok(found) => inputs.extend(found),
            Err(Mismatch::Refused(why)) => refusals.push(why),
            Err(_) => {}
        }
    }
    (inputs, refusals)
}

fn inputs_named(objective: &Objective, model: &Model, name: &str, is_histogram: bool) -> Result<Vec<Input>, Mismatch> {
    let candidate = Candidate { objective, series: &series_named(name, is_histogram) };
    let input = |role, shape, ending: &str, alternatives| {
        let (scale, unit) = candidate.conversion(role)?;
        let series = Selection { name: format!("{name}{ending}"), alternatives };
        Ok(Input { series, shape, scale, unit: unit.and_then(|unit| unit.name()), is_pre_aggregated: false })
    };
    let counted = |measure, shape: fn(Option<f64>) -> Shape| match measure {
        Measure::UpTo(edge) => (shape(Some(edge)), ""),
        Measure::Count => (shape(None), "_count"),
        _ => (shape(None), ""),
    };
    let own = alternatives(objective, model);
    let is_named = !candidate.is_other_spelling();
    if is_named && let Some(role @ SeriesRole::Latest(cross_series)) = candidate.role_under_whole_name() {
        return Ok(vec![Input { is_pre_aggregated: true, ..input(role, Shape::Latest(cross_series), "", own)? }]);
    }
    let measure = candidate.measure().filter(|_| is_named);
    let mut inputs = Vec::new();
    if let Some(measure) = measure {
        let role = candidate.role(measure, None, &mut None)?;
        let (shape, ending) = match role {
            SeriesRole::Latest(cross_series) => (Shape::Latest(cross_series), ""),
            SeriesRole::Observations => (if is_histogram { Shape::Classic } else { Shape::Bare }, ""),
            SeriesRole::Events(contribution) => counted(contribution.total.unwrap_or(measure), Shape::Total),
        };
        inputs.push(input(role, shape, ending, own.clone())?);
    }
    let Some(marker) = objective.source.marker() else { return Ok(inputs) };
    let marked = marker.name.as_deref().map_or(measure, |name| candidate.measure_named(name));
    if let Some(marked) = marked.filter(|_| is_histogram || marker.up_to.is_none()) {
        let wider = if objective.source.marks_another_metric() { vec![Vec::new()] } else { own };
        let narrow = |matchers: Vec<String>| {
            let distinct: IndexSet<_> = matchers.into_iter().chain(marker.written_matchers()).collect();
            Vec::from_iter(distinct)
        };
        let (shape, ending) = counted(marker.up_to.map_or(marked, Measure::UpTo), Shape::Marked);
        let role = SeriesRole::Events(Contribution::default());
        inputs.push(input(role, shape, ending, wider.into_iter().map(narrow).collect())?);
    }
    Ok(inputs)
}

fn alternatives(objective: &Objective, model: &Model) -> Vec<Vec<String>> {
    if let Some(selector) = &objective.source.selector {
        return vec![selector.written_matchers()];
    }
    // A tag may list several keys, with commas or as JSON.
    let keys: Vec<_> = model.keys().map(|key| key.as_str()).collect();
    let pattern = format!("(?i)(.*[ ,\"])?({})([ ,\"].*)?", keys.join("|"));
    TAG_LABELS.iter().map(|label| vec![matcher(label, "=~", &pattern)]).collect()
}

/// A backend says nothing of types, so the name must.
fn series_named(name: &str, is_histogram: bool) -> Series {
    let kind = if is_histogram {
        Kind::Histogram
    } else if name.ends_with("_total") {
        Kind::Counter
    } else {
        Kind::Untyped
    };
    Series {
        name: name::normalize(name),
        declared_unit: String::new(),
        kind,
        protocol: Protocol::RemoteWrite,
        labels: Labels::new(),
        tags: Vec::new(),
        assembled: is_histogram,
        usual_time_unit: None,
        rate_part: None,
    }
}
