//! Readings from a server with the Prometheus API.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::discover::{Conventions, Survey, Use};
use crate::engine::{Edges, Reading, ResultRow};
use crate::objective::TelemetrySource;
use crate::objective::parse::query;
use crate::server::ingest::backend::Client;
use crate::telemetry::{Bucket, HistogramPart, Kind, Labels, Protocol, RANGE_LABEL, Series, TAG_LABELS, Time, name};

/// At how many times it is asked whether a series was there, and what a gauge said.
const PROBES: u32 = 288;
/// A gauge that is past a limit for less than this pages nobody.
const HELD: &str = "5m";
/// Requests are summed over processes, to keep the answers small.
const PROCESS_LABELS: &str =
    "instance, pod, pod_name, kubernetes_pod_name, k8s_pod_name, controller_pod, service_instance_id";

/// Fills in what was observed in the `length` before the survey's time.
pub async fn read(client: &Client, conventions: &Conventions, length: Duration, survey: &mut Survey) -> Result<()> {
    let times = survey.now - length..=survey.now;
    let mut lines = Vec::new();
    for name in client.metric_names(&times).await? {
        if let Some(used_as) = conventions.use_of(&name) {
            let read = read_metric(client, &name, used_as, &times, survey).await;
            lines.extend(read.with_context(|| format!("can't read {name}; a shorter --since asks for less"))?);
        }
    }
    survey.readings = Reading::assemble(lines.into_iter());
    for unseen in survey.readings.iter_mut().filter(|reading| reading.until < reading.since) {
        unseen.until = unseen.since;
    }
    Ok(())
}

/// A series that no probe saw ends before it starts, so that the other lines of its histogram give the times.
async fn read_metric(
    client: &Client,
    name: &str,
    used_as: Use,
    times: &RangeInclusive<Time>,
    survey: &mut Survey,
) -> Result<Vec<Reading>> {
    let (end, seconds) = (*times.end(), times.end().since(*times.start()).as_secs());
    let step = Duration::from_secs((seconds / u64::from(PROBES)).max(60));
    let probed = end - step * u32::try_from(seconds / step.as_secs())?..=end;
    let metric = format!("{{{}}}", query::matcher("__name__", "=", name));
    let is_total = used_as == Use::Requests || name.ends_with("_total");
    let text = match used_as {
        Use::Requests => format!("sum without ({PROCESS_LABELS}) (increase({metric}[{seconds}s]))"),
        _ if is_total => format!("increase({metric}[{seconds}s])"),
        _ => metric.clone(),
    };
    let rows = client.ask(&text, end..=end, step).await?;
    let mut readings: Vec<_> =
        rows.iter().filter_map(|(_, row)| reading(name, is_total, row, end..=*times.start())).collect();
    let over_time = async |extreme: &str, of: &str| -> Result<BTreeMap<Labels, f64>> {
        let mut text = format!("{extreme}_over_time({of}[{seconds}s:{}s])", step.as_secs());
        if used_as == Use::Requests {
            text = format!("{extreme} without ({PROCESS_LABELS}) ({text})");
        }
        let rows = client.ask(&text, end..=end, step).await?;
        Ok(rows
            .iter()
            .filter(|(_, row)| row.value.is_finite())
            .map(|(_, row)| (normalized(&row.labels), row.value))
            .collect())
    };
    if !name.ends_with("_bucket") {
        let stamps = format!("timestamp({metric})");
        let (first, last) = (over_time("min", &stamps).await?, over_time("max", &stamps).await?);
        for reading in &mut readings {
            if let Some((first, last)) = first.get(&reading.labels).zip(last.get(&reading.labels)) {
                // It may have gone on until the next probe.
                reading.until = (Time::from_secs_f64(*last) + step).min(end);
                reading.since = Time::from_secs_f64(*first).max(*times.start());
            }
        }
    }
    if used_as == Use::Level && !is_total {
        for (extreme, opposite) in [("min", "max"), ("max", "min")] {
            for (labels, value) in over_time(extreme, &format!("{opposite}_over_time({metric}[{HELD}])")).await? {
                survey.extremes.entry((name::normalize(name), labels)).or_default().push(value);
            }
        }
    }
    if used_as == Use::Timestamp {
        let rises = format!("{metric} - ({metric} offset {}s > 0) > 0", step.as_secs());
        for (_, row) in client.ask(&rises, probed, step).await? {
            let labels = normalized(&row.labels);
            for reading in readings.iter_mut().filter(|reading| reading.labels == labels) {
                reading.largest_rise = reading.largest_rise.max(row.value);
            }
        }
    }
    Ok(readings)
}

fn normalized(labels: &Labels) -> Labels {
    let own = labels.iter().filter(|(label, _)| *label != "__name__");
    own.map(|(label, value)| (name::normalize_label(label), value.clone())).collect()
}

fn reading(name: &str, is_total: bool, row: &ResultRow, times: RangeInclusive<Time>) -> Option<Reading> {
    let labels = normalized(&row.labels);
    let range = labels.get(RANGE_LABEL).and_then(|range| Bucket::of_range(range));
    let mut name = name::normalize(name);
    let kind = match TelemetrySource::whole_of(&name) {
        _ if row.buckets.is_some() => Kind::Histogram,
        _ if labels.contains_key("quantile") => Kind::Quantile,
        Some(whole) if range.is_some() => {
            name = whole.to_owned();
            Kind::Histogram
        }
        Some(_) if is_total => Kind::Part,
        _ if is_total => Kind::Counter,
        _ => Kind::Gauge,
    };
    let tags = TAG_LABELS.iter().filter_map(|label| labels.get(*label)).flat_map(|tag| Series::keys_in(tag)).collect();
    let series = Series {
        name,
        declared_unit: String::new(),
        kind,
        protocol: Protocol::RemoteWrite,
        labels,
        tags,
        assembled: range.is_some(),
        usual_time_unit: None,
        rate_part: None,
    };
    let part = series.whole().map(|(_, part)| part);
    let mut reading = Reading::of(series, *times.start(), *times.end());
    match (&row.buckets, part, range) {
        (Some(buckets), ..) => {
            // The finest scale has 256 buckets to a doubling. Other edges are a classic histogram's, stored natively.
            let is_off_scale = |steps: f64| (steps - steps.round()).abs() > 1e-6;
            if !buckets.iter().any(|bucket| is_off_scale(bucket.upper.log2() * 256.0)) {
                reading.edges = Edges::PowersOfTwo;
            }
            (reading.value, reading.sum) = (buckets.iter().map(|bucket| bucket.count).sum(), row.value);
            let edges = reading.edges;
            reading.set_buckets(buckets.iter().map(|bucket| (edges.above(bucket.upper), bucket.count)));
        }
        (_, _, Some(range)) => reading.buckets.push((range.upper, row.value)),
        (_, Some(HistogramPart::Bucket(edge)), _) if edge.is_finite() => reading.buckets.push((edge, row.value)),
        (_, Some(HistogramPart::Sum), _) => reading.sum = row.value,
        _ => reading.value = row.value,
    }
    row.value.is_finite().then_some(reading)
}
