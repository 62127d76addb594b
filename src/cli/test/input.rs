//! A test's series, as a recording.

use std::collections::BTreeMap;
use std::time::Duration;

use super::values::Values;
use crate::objective::{Binding, Model, ParseError};
use crate::telemetry::exposition::{self, ExpositionFormat, Timing};
use crate::telemetry::{Batch, Kind, Labels, Point, Protocol, ResourceScope, Series, Time, Value};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SeriesName {
    metric: String,
    labels: Labels,
}

impl SeriesName {
    /// It is written as in a scrape, so the same decoder reads it.
    pub fn parse(text: &str) -> Result<Self, ParseError> {
        let mut batch = Batch::new(Protocol::Recording);
        let line = format!("{text} 0 0");
        let decoded = exposition::decode(
            line.as_bytes(),
            ExpositionFormat::Text,
            Timing::Recorded,
            &mut batch,
            Default::default(),
        );
        let sample = batch.sample(0).filter(|_| decoded.is_ok() && batch.len() == 1).ok_or_else(|| {
            let why = decoded.err().map(|why| why.0.replacen("line 1", "", 1)).unwrap_or_default();
            let remedy = "write it in single quotes, like 'http_requests_total{route=\"/pay\", code=\"200\"}'";
            ParseError::new(format!("`{text}` is not a series{why}"), remedy)
        })?;
        let labels = sample.labels().map(|(label, value)| (label.to_owned(), value.to_owned())).collect();
        Ok(Self { metric: sample.name().to_owned(), labels })
    }

    /// The metrics that it feeds, by itself or as a part of a histogram.
    pub fn bindings<'a>(&self, model: &'a Model) -> Vec<(&'a str, Binding)> {
        let mut batch = Batch::new(Protocol::Recording);
        self.add_to(&mut batch, Point::at(Time::default(), Value::Number(0.0)));
        let series = batch.sample(0).map(|sample| sample.describe(&Default::default()));
        let whole = series.as_ref().and_then(Series::whole).map(|(whole, _)| whole);
        let bound = model.objectives.iter().flat_map(|objective| {
            series
                .iter()
                .chain(&whole)
                .filter_map(|it| Some((objective.name.as_str(), objective.bind(model, it).ok()?)))
        });
        bound.collect()
    }

    fn add_to(&self, batch: &mut Batch, point: Point<'_>) {
        let metric = batch.metric(ResourceScope::default(), &self.metric, "", Kind::Untyped);
        for (label, value) in &self.labels {
            batch.label(label, value);
        }
        batch.push(metric, point);
    }

    pub fn in_words(&self) -> String {
        crate::text::metric_label(&self.metric, &self.labels)
    }
}

/// The engine would even out a bucket that holds less than the one below it, as it must for a racing scrape.
pub fn flaw_in_buckets(series: &[(SeriesName, Values)]) -> Option<String> {
    let mut histograms = BTreeMap::<_, Vec<_>>::new();
    for (name, values) in series.iter().filter(|(name, _)| name.metric.ends_with("_bucket")) {
        let mut whole = name.clone();
        let Some(edge) = whole.labels.remove("le").and_then(|it| it.parse::<f64>().ok()) else { continue };
        histograms.entry(whole).or_default().push((edge, name, values));
    }
    let falls = |below: &Values, above: &Values| {
        let mut steps = below.clone().expand().zip(above.clone().expand());
        steps.any(|step| matches!(step, (Some(Value::Number(below)), Some(Value::Number(above))) if above < below))
    };
    histograms.into_iter().find_map(|(whole, mut buckets)| {
        buckets.sort_by(|a, b| a.0.total_cmp(&b.0));
        let count = SeriesName { metric: format!("{}_count", whole.metric.strip_suffix("_bucket")?), ..whole.clone() };
        if buckets.last()?.0.is_finite() && series.iter().all(|(name, _)| *name != count) {
            return Some(format!("{} has no `le=\"+Inf\"`", whole.in_words()));
        }
        let pair = buckets.windows(2).find(|pair| falls(pair[0].2, pair[1].2))?;
        Some(format!("{} holds less than the bucket below it", pair[1].1.in_words()))
    })
}

/// One batch for each step, made when it is asked for.
pub fn batches(series: Vec<(SeriesName, Values)>, start: Time, interval: Duration) -> impl Iterator<Item = Batch> {
    let mut running = Vec::from_iter(series.into_iter().map(|(name, values)| (name, values.expand())));
    std::iter::successors(Some(start), move |time| Some(*time + interval)).map_while(move |time| {
        let mut batch = Batch::new(Protocol::Recording);
        running.retain_mut(|(name, values)| {
            let step = values.next();
            if let Some(value) = step.flatten() {
                name.add_to(&mut batch, Point::at(time, value));
            }
            step.is_some()
        });
        (!running.is_empty()).then_some(batch)
    })
}
