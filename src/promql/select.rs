//! Which metric names feed an objective. The rules are those of direct ingest.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::objective::parse::query::{is_plain, label, quoted};
use crate::objective::{Aggregate, Candidate, CrossSeries, Measure, Mismatch, Model, Objective, Selector, SeriesRole};
use crate::telemetry::unit::{Dimension, Scale};
use crate::telemetry::{ENVIRONMENT_LABELS, Kind, Labels, Protocol, Series, TAG_LABELS, name};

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
    /// As the backend spells it. For buckets, without their `_bucket`.
    pub name: String,
    pub shape: Shape,
    /// To the threshold's unit.
    pub scale: Scale,
    pub unit: Option<&'static str>,
    /// Lists of matchers, of which a series meets one.
    alternatives: Vec<Vec<String>>,
}

impl Input {
    /// `ending` joins the name, and `more` the matchers.
    pub fn selectors(&self, ending: &str, more: &[&str]) -> Vec<String> {
        let name = format!("{}{ending}", self.name);
        let (outside, inside) = if is_plain(&name.replace(':', "_")) {
            (name.as_str(), None)
        } else {
            ("", Some(format!("__name__={}", quoted(&name))))
        };
        let selector = |matchers: &Vec<String>| {
            let all: Vec<_> = inside.iter().chain(matchers).map(String::as_str).chain(more.iter().copied()).collect();
            format!("{outside}{{{}}}", all.join(", "))
        };
        self.alternatives.iter().map(selector).collect()
    }

    /// A function of each series' samples in a window.
    pub fn over(&self, function: &str, window: Duration, ending: &str, more: &[&str]) -> String {
        self.each(ending, more, |selector| {
            format!("{function}({selector}[{}])", crate::objective::parse::query::duration(window))
        })
    }

    /// What `of` makes of each series, once for each.
    pub fn each(&self, ending: &str, more: &[&str], of: impl Fn(&str) -> String) -> String {
        self.selectors(ending, more).iter().map(|selector| of(selector)).collect::<Vec<_>>().join(" or ")
    }
}

impl Objective {
    /// The labels that the backend groups by.
    pub fn grouping(&self) -> Vec<String> {
        let labels: BTreeSet<_> = self.by.iter().map(String::as_str).chain(ENVIRONMENT_LABELS).collect();
        labels.into_iter().map(label).collect()
    }

    /// Selectors for every series whose name might feed it.
    pub fn name_patterns(&self, model: &Model) -> Vec<String> {
        let stems: BTreeSet<_> = self.source.stems().map(regex::escape).collect();
        let name = format!("__name__=~{}", quoted(&format!("(?i)({})(_.*)?", Vec::from_iter(stems).join("|"))));
        let mut alternatives = self.alternatives(model);
        alternatives.extend(
            self.source.marker().filter(|_| self.source.marks_another_metric()).map(Selector::written_matchers),
        );
        alternatives
            .into_iter()
            .map(|matchers| format!("{{{}}}", [vec![name.clone()], matchers].concat().join(", ")))
            .collect()
    }

    /// The names that it is usually fed by, for where no backend can be asked.
    pub fn usual_names(&self) -> Vec<String> {
        let source = &self.source;
        let units: &[&str] = match self.unit.unit.dimension {
            _ if self.aggregate == Aggregate::Ratio => &[""],
            Dimension::Time => &["_seconds", "_milliseconds", ""],
            Dimension::Bytes => &["_bytes", ""],
            Dimension::Fraction => &["_ratio", "_percent", ""],
            Dimension::Plain | Dimension::Other => &[""],
        };
        let selected = source.selector.iter().filter_map(|selector| selector.written_name.clone());
        let mut bases: Vec<_> = selected.collect();
        if bases.is_empty() {
            bases.extend(source.names.iter().chain(&source.pre_aggregated).cloned());
        }
        bases.extend(source.marker().and_then(|marker| marker.written_name.clone()));
        let has_edge = source.selector.iter().chain(source.marker()).any(|selector| selector.up_to.is_some());
        let spellings = |base: String| {
            let is_whole = ["_total", "_bucket", "_count", "_sum"].iter().any(|ending| base.ends_with(ending));
            let is_gauge = source.pre_aggregated.as_ref() == Some(&base)
                && (self.aggregate != Aggregate::ByKind || self.is_ratio());
            let endings: &[&str] = match self.aggregate {
                _ if is_whole || (is_gauge && !source.names.contains(&base)) => &[""],
                Aggregate::Last => &[""],
                aggregate if aggregate.is_distribution() => &["_bucket", ""],
                _ if has_edge => &["_bucket"],
                _ if source.selector.is_some() && self.aggregate != Aggregate::ByKind => &["_total", "_bucket", ""],
                Aggregate::Ratio => &["_total"],
                _ => &["_total", ""],
            };
            let units = if is_whole || name::stem(&base).1.is_some() { &[""] } else { units };
            units
                .iter()
                .flat_map(|unit| endings.iter().map(move |ending| (unit, ending)))
                .map(|(unit, ending)| format!("{base}{unit}{ending}"))
                .collect::<Vec<_>>()
        };
        bases.into_iter().flat_map(spellings).collect()
    }

    /// Also says why names that are meant for it can't be used.
    pub fn inputs(&self, model: &Model, names: &[String]) -> (Vec<Input>, Vec<String>) {
        let wholes = names.iter().filter_map(|name| name.strip_suffix("_bucket").or(name.strip_suffix("_sum")));
        let wholes = wholes.map(|name| (name, true));
        let all: BTreeSet<_> = wholes
            .chain(names.iter().filter(|name| !name.ends_with("_bucket")).map(|name| (name.as_str(), false)))
            .collect();
        let (mut inputs, mut refusals) = (Vec::new(), Vec::new());
        for (name, is_histogram) in all {
            match self.inputs_of(model, name, is_histogram) {
                Ok(found) => inputs.extend(found),
                Err(Mismatch::Refused(why)) => refusals.push(why),
                Err(_) => {}
            }
        }
        (inputs, refusals)
    }

    fn inputs_of(&self, model: &Model, name: &str, is_histogram: bool) -> Result<Vec<Input>, Mismatch> {
        let source = &self.source;
        let candidate = Candidate { objective: self, series: &series_named(name, is_histogram) };
        let input = |role, shape, ending: &str, alternatives| {
            let (scale, unit) = candidate.conversion(role)?;
            Ok(Input {
                name: format!("{name}{ending}"),
                shape,
                scale,
                unit: unit.and_then(|unit| unit.name()),
                alternatives,
            })
        };
        let counted = |measure, shape: fn(Option<f64>) -> Shape| match measure {
            Measure::UpTo(edge) => (shape(Some(edge)), ""),
            Measure::Count => (shape(None), "_count"),
            _ => (shape(None), ""),
        };
        let own = self.alternatives(model);

        let is_named = !candidate.is_other_spelling();
        if let Some(role @ SeriesRole::Latest(cross_series)) = candidate.role_under_whole_name().filter(|_| is_named) {
            return Ok(vec![input(role, Shape::Latest(cross_series), "", own)?]);
        }
        let measure = candidate.measure().filter(|_| is_named);
        let mut inputs = Vec::new();
        if let Some(measure) = measure {
            let role = candidate.role(measure, None, &mut None)?;
            let (shape, ending) = match role {
                SeriesRole::Latest(cross_series) => (Shape::Latest(cross_series), ""),
                SeriesRole::Observations => (if is_histogram { Shape::Classic } else { Shape::Bare }, ""),
                SeriesRole::Events(tally) => counted(tally.total.unwrap_or(measure), Shape::Total),
            };
            inputs.push(input(role, shape, ending, own.clone())?);
        }
        let Some(marker) = source.marker() else { return Ok(inputs) };
        let marked = marker.name.as_deref().map_or(measure, |name| candidate.measure_named(name));
        if let Some(marked) = marked.filter(|_| is_histogram || marker.up_to.is_none()) {
            let narrowed = if source.marks_another_metric() { vec![Vec::new()] } else { own };
            let alternatives = narrowed.into_iter().map(|matchers| [matchers, marker.written_matchers()].concat());
            let (shape, ending) = counted(marker.up_to.map_or(marked, Measure::UpTo), Shape::Marked);
            let distinct = |matchers: Vec<String>| Vec::from_iter(indexmap::IndexSet::<String>::from_iter(matchers));
            inputs.push(input(
                SeriesRole::Events(Default::default()),
                shape,
                ending,
                alternatives.map(distinct).collect(),
            )?);
        }
        Ok(inputs)
    }

    fn alternatives(&self, model: &Model) -> Vec<Vec<String>> {
        if let Some(selector) = &self.source.selector {
            return vec![selector.written_matchers()];
        }
        // A tag may list several keys, with commas or as JSON.
        let keys: Vec<_> = model.keys().map(|key| key.as_str()).collect();
        let pattern = quoted(&format!("(?i)(.*[ ,\"])?({})([ ,\"].*)?", keys.join("|")));
        TAG_LABELS.iter().map(|label| vec![format!("{label}=~{pattern}")]).collect()
    }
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
