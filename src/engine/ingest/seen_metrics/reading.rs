//! A series that was seen, as those who ask get it.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use serde::{Deserialize, Serialize};

pub use super::labels::ELIDED;
pub use super::tally::Edges;
use super::{SeenMetric, SeenMetrics, SeenSeries};
use crate::telemetry::{HistogramPart, Kind, Labels, MetadataCache, Protocol, RANGE_LABEL, Series, Time};

/// What one series has said so far. The lines of a histogram are one reading.
#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Reading {
    pub name: String,
    #[schemars(with = "String")]
    pub kind: Kind,
    #[schemars(with = "String")]
    pub protocol: Protocol,
    /// As its sender declares it.
    pub unit: String,
    pub labels: Labels,
    pub tags: Vec<String>,
    /// Whether it comes as `_bucket`, `_sum` and `_count` lines.
    pub is_assembled: bool,
    /// A gauge's latest value, a counter's total, or the number of observations.
    pub value: f64,
    /// Of the observations.
    pub sum: f64,
    /// The most that a gauge has risen by from one point to the next.
    pub largest_rise: f64,
    /// Finite edges, ascending, each with the number of observations up to it.
    pub buckets: Vec<(f64, f64)>,
    pub edges: Edges,
    pub since: Time,
    pub until: Time,
    /// Whether others of its metric were left out for want of room.
    pub is_sampled: bool,
}

impl Reading {
    /// With no numbers yet. A line of a histogram gives the histogram.
    pub fn of(series: Series, since: Time, until: Time) -> Self {
        let Series { name, kind, protocol, declared_unit: unit, labels, tags, assembled, .. } = as_whole(series);
        Self {
            name,
            kind,
            protocol,
            unit,
            labels,
            tags,
            is_assembled: assembled,
            value: 0.0,
            sum: 0.0,
            largest_rise: 0.0,
            buckets: Vec::new(),
            edges: Edges::Listed,
            since,
            until,
            is_sampled: false,
        }
    }

    pub fn series(&self) -> Series {
        Series {
            name: self.name.clone(),
            declared_unit: self.unit.clone(),
            kind: self.kind,
            protocol: self.protocol,
            labels: self.labels.clone(),
            tags: self.tags.clone(),
            assembled: self.is_assembled,
            usual_time_unit: None,
            rate_part: None,
        }
    }

    /// From the count in each bucket, by its upper edge, ascending.
    pub fn set_buckets(&mut self, counts: impl Iterator<Item = (f64, f64)>) {
        self.buckets.clear();
        for (edge, count) in counts.filter(|(edge, _)| edge.is_finite()) {
            let running = self.buckets.last().map_or(0.0, |(_, below)| *below) + count;
            self.buckets.pop_if(|(last, _)| *last == edge);
            self.buckets.push((edge, running));
        }
    }

    /// Puts the lines of each histogram together.
    pub fn assemble(readings: impl Iterator<Item = Self>) -> Vec<Self> {
        let (lines, mut all): (Vec<_>, Vec<_>) = readings.partition(|reading| reading.is_assembled);
        let mut wholes = BTreeMap::new();
        let mut ranges = BTreeMap::<_, Vec<_>>::new();
        for mut line in lines {
            let is_range = line.labels.remove(RANGE_LABEL).is_some();
            let key = (line.name.clone(), line.labels.clone(), line.protocol as u8);
            if is_range {
                ranges.entry(key.clone()).or_default().append(&mut line.buckets);
                line.value = 0.0;
            }
            match wholes.entry(key) {
                Entry::Vacant(place) => drop(place.insert(line)),
                Entry::Occupied(whole) => whole.into_mut().join(line),
            }
        }
        for (key, mut counts) in ranges {
            let Some(whole) = wholes.get_mut(&key) else { continue };
            // They are so narrow that any limit lies near an edge.
            whole.edges = Edges::Anywhere;
            counts.sort_by(|a, b| a.0.total_cmp(&b.0));
            whole.set_buckets(counts.into_iter().map(|(edge, count)| (Edges::Anywhere.above(edge), count)));
        }
        for mut whole in wholes.into_values() {
            whole.buckets.sort_by(|a, b| a.0.total_cmp(&b.0));
            all.push(whole);
        }
        all
    }

    fn join(&mut self, mut line: Self) {
        self.value = self.value.max(line.value);
        self.sum += line.sum;
        self.buckets.append(&mut line.buckets);
        self.since = self.since.min(line.since);
        self.until = self.until.max(line.until);
        self.is_sampled |= line.is_sampled;
    }
}

/// An untyped `x_count` may be a gauge, but is far more often a line of `x`.
fn as_whole(series: Series) -> Series {
    series.whole().map_or(series, |(whole, _)| whole)
}

impl SeenMetrics {
    /// One series of a metric, as the objectives would be offered it. Its labels take time to unpack, so one without
    /// a tag gets them only if `is_near` picks its name.
    pub fn example(&self, metric: &SeenMetric, is_near: impl Fn(&str) -> bool) -> Option<Series> {
        if metric.template.tags.is_empty() && !is_near(metric.name()) {
            return Some(as_whole(metric.declared(&self.declarations)));
        }
        Some(as_whole(metric.describe(metric.series.first()?, &self.declarations)))
    }

    /// Copies of the metrics whose names `wants` picks, to be read when the engine is free again.
    pub fn copy(&self, wants: impl Fn(&str) -> bool) -> Vec<SeenMetric> {
        let wanted = self.all().filter(|metric| wants(&metric.template.name));
        wanted.map(|metric| SeenMetric { template: metric.declared(&self.declarations), ..metric.clone() }).collect()
    }
}

impl SeenMetric {
    pub fn name(&self) -> &str {
        &self.template.name
    }

    pub fn seen_at(&self) -> Time {
        self.series.iter().map(|series| series.seen_at).max().unwrap_or_default()
    }

    /// Remote write may declare a type long after the first sample.
    fn declared(&self, declarations: &MetadataCache) -> Series {
        let mut series = self.template.clone();
        let (kind, unit) = declarations.kind_and_unit(&series.name);
        if series.protocol == Protocol::RemoteWrite {
            if series.kind == Kind::Untyped {
                series.kind = kind;
            }
            if series.declared_unit.is_empty() {
                unit.clone_into(&mut series.declared_unit);
            }
        }
        series
    }

    fn describe(&self, series: &SeenSeries, declarations: &MetadataCache) -> Series {
        Series { labels: series.labels.unpack(), ..self.declared(declarations) }
    }

    /// Each with a number that tells its sender from others. A histogram's lines are still apart.
    pub fn readings(&self) -> impl Iterator<Item = (u64, Reading)> {
        self.series.iter().filter_map(|seen| {
            let tally = &seen.tally;
            let (since, until) = tally.times?;
            let series = self.describe(seen, &MetadataCache::default());
            let part = series.whole().map(|(_, part)| part);
            let mut reading = Reading::of(series, since, until);
            (reading.is_sampled, reading.edges) = (self.is_sampled, tally.edges);
            match part {
                Some(HistogramPart::Sum) => reading.sum = tally.value,
                Some(_) => (reading.value, reading.buckets) = (tally.value, tally.buckets.clone()),
                None if reading.kind.is_histogram() || reading.kind.is_events() => {
                    (reading.value, reading.sum) = (tally.value, tally.sum);
                    reading.set_buckets(tally.buckets.iter().copied());
                }
                None => (reading.value, reading.largest_rise) = (tally.value, tally.sum),
            }
            // JSON has no infinity, which a sum of large numbers can reach.
            let numbers = [reading.value, reading.sum, reading.largest_rise].into_iter();
            let is_sound = numbers.chain(reading.buckets.iter().map(|(_, count)| *count)).all(f64::is_finite);
            is_sound.then_some((seen.rank[0], reading))
        })
    }
}
