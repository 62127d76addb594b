//! What is arriving, metric by metric.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::engine::ingest::seen_metrics::reading::{ELIDED, Reading};
use crate::engine::ingest::seen_metrics::{SeenMetric, SeenMetrics};
use crate::engine::plan::Plan;
use crate::objective::{Selector, TelemetrySource};
use crate::requirement::Key;
use crate::telemetry::{Kind, Time, name};

const MAX_VALUES_SHOWN: usize = 10;

/// The body of `GET /api/v1/series`.
#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct SeriesList {
    pub metrics: Vec<ArrivingMetric>,
    /// Whether more metrics arrive than there is room to remember.
    pub is_incomplete: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct ArrivingMetric {
    /// As a selector spells it.
    pub name: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub unit: Option<String>,
    pub labels: BTreeMap<String, LabelValues>,
    pub series: usize,
    pub senders: usize,
    /// Whether only some of its series are remembered, so that every count is a lower bound.
    pub is_sampled: bool,
    pub protocols: BTreeSet<String>,
    pub newest: Time,
    pub feeds: BTreeSet<FedMetric>,
}

#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct LabelValues {
    /// How many values it has. It is null for the attributes of spans and logs, whose values are not kept.
    pub count: Option<usize>,
    /// The first few, if the label is shareable.
    pub values: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema)]
pub struct FedMetric {
    pub requirement: Key,
    pub metric: String,
}

/// The body of `GET /api/v1/series/readings`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Readings {
    pub readings: Vec<Reading>,
}

/// A copy of what the engine has seen. Reading it takes a while, and holds up no request.
pub struct Inventory {
    selector: Option<Selector>,
    /// By the name of the whole, so that a histogram's lines lie together.
    metrics: BTreeMap<String, Vec<(SeenMetric, Vec<FedMetric>)>>,
    shareable: Vec<String>,
    pub is_incomplete: bool,
}

fn family(name: &str) -> &str {
    name::stem(TelemetrySource::whole_of(name).unwrap_or(name)).0
}

impl Inventory {
    pub(in crate::engine) fn of(seen: &SeenMetrics, plan: &Plan, selector: Option<Selector>) -> Self {
        let wanted = selector.as_ref().and_then(|selector| selector.name.as_deref());
        let fed = |index: &usize| {
            let compiled = plan.objectives().get(*index)?;
            Some(FedMetric { requirement: compiled.model.key.clone(), metric: compiled.objective().name.clone() })
        };
        let mut metrics = BTreeMap::<_, Vec<_>>::new();
        for metric in seen.copy(|name| wanted.is_none_or(|wanted| family(wanted) == family(name))) {
            let feeds = metric.feeds.iter().filter_map(fed).collect();
            metrics.entry(family(metric.name()).to_owned()).or_default().push((metric, feeds));
        }
        Self { selector, metrics, shareable: plan.settings().suspect_labels.clone(), is_incomplete: seen.is_full }
    }

    fn picked<'a>(&'a self, metric: &'a SeenMetric) -> impl Iterator<Item = (u64, Reading)> {
        metric.readings().filter(|(_, it)| self.selector.as_ref().is_none_or(|selector| selector.matches(&it.labels)))
    }

    pub fn readings(&self) -> Readings {
        let all = self.metrics.values().flatten().flat_map(|(metric, _)| self.picked(metric));
        Readings { readings: Reading::assemble(all.map(|(_, reading)| reading)) }
    }

    pub fn list(&self) -> SeriesList {
        let mut metrics = Vec::new();
        for family in self.metrics.values() {
            let mut by_name = BTreeMap::<_, Gathered>::new();
            for (metric, feeds) in family {
                for (sender, reading) in self.picked(metric) {
                    // A summary's quantiles, sum and count are one metric.
                    let kind = if reading.kind == Kind::Quantile { Kind::Histogram } else { reading.kind };
                    let unit = reading.series().unit_name().map(str::to_owned);
                    let gathered = by_name.entry((reading.name.clone(), kind.name(), unit)).or_default();
                    gathered.senders.insert(sender);
                    gathered.feeds.extend(feeds.iter().cloned());
                    gathered.readings.push(reading);
                }
            }
            metrics.extend(by_name.into_iter().map(|(identity, gathered)| gathered.sum_up(identity, &self.shareable)));
        }
        metrics.sort_by(|a, b| a.name.cmp(&b.name));
        SeriesList { metrics, is_incomplete: self.is_incomplete }
    }
}

#[derive(Default)]
struct Gathered {
    readings: Vec<Reading>,
    senders: BTreeSet<u64>,
    feeds: BTreeSet<FedMetric>,
}

impl Gathered {
    fn sum_up(self, (name, kind, unit): (String, &str, Option<String>), shareable: &[String]) -> ArrivingMetric {
        let readings = Reading::assemble(self.readings.into_iter());
        let mut values = BTreeMap::<_, BTreeSet<_>>::new();
        for (label, value) in readings.iter().flat_map(|reading| &reading.labels) {
            values.entry(label).or_default().insert(value.as_str());
        }
        let shown = |(label, values): (&String, BTreeSet<&str>)| {
            let count = (!values.contains(ELIDED)).then_some(values.len());
            let first = values.into_iter().filter(|value| *value != ELIDED && shareable.contains(label));
            (label.clone(), LabelValues { count, values: first.take(MAX_VALUES_SHOWN).map(str::to_owned).collect() })
        };
        let is_summary = kind == Kind::Histogram.name()
            && readings.iter().all(|reading| {
                reading.buckets.is_empty()
                    && (reading.is_assembled || reading.kind == Kind::Quantile || reading.value > 0.0)
            });
        ArrivingMetric {
            name,
            kind: if is_summary { Kind::Quantile.name() } else { kind }.to_owned(),
            unit,
            labels: values.into_iter().map(shown).collect(),
            series: readings.len(),
            senders: self.senders.len(),
            is_sampled: readings.iter().any(|reading| reading.is_sampled),
            protocols: readings.iter().map(|reading| reading.protocol.name().to_owned()).collect(),
            newest: readings.iter().map(|reading| reading.until).max().unwrap_or_default(),
            feeds: self.feeds,
        }
    }
}
