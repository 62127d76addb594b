//! The workload as remote write 1.0 and as exposition text.

use std::fmt::Write;
use std::ops::Range;

use anyhow::Result;
use axum::body::Bytes;
use homeostat::telemetry::Time;
use prost::Message;
use xxhash_rust::xxh3::xxh3_64;

use crate::workload::{EDGES, HISTOGRAMS_OF_AN_INSTANCE, NAME, SERIES_IN_A_HISTOGRAM, Totals, Workload};

pub const SAMPLES_IN_A_REQUEST: usize = 2000;
pub const SHARDS: usize = 4;

#[derive(Message)]
struct WriteRequest {
    #[prost(message, repeated, tag = "1")]
    series: Vec<TimeSeries>,
}

#[derive(Message)]
pub struct TimeSeries {
    #[prost(message, repeated, tag = "1")]
    labels: Vec<Label>,
    #[prost(message, optional, tag = "2")]
    sample: Option<Sample>,
}

impl TimeSeries {
    pub fn label(&self, name: &str) -> String {
        self.labels.iter().find(|label| label.name == name).map(|label| label.value.clone()).unwrap_or_default()
    }

    pub fn value(&self) -> f64 {
        self.sample.as_ref().map_or(0.0, |sample| sample.value)
    }
}

#[derive(Message)]
struct Label {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    value: String,
}

#[derive(Message)]
struct Sample {
    #[prost(double, tag = "1")]
    value: f64,
    #[prost(int64, tag = "2")]
    timestamp: i64,
}

/// The labels of a series, encoded once.
pub struct Labels(Vec<u8>);

impl Labels {
    pub fn new(mut labels: Vec<(&str, String)>) -> Self {
        labels.retain(|(_, value)| !value.is_empty());
        labels.sort();
        let labels = labels.into_iter().map(|(name, value)| Label { name: name.to_owned(), value }).collect();
        Self(TimeSeries { labels, sample: None }.encode_to_vec())
    }

    /// The series of one histogram, in the order of `values`.
    pub fn of_histogram(name: &str, target: Vec<(&str, String)>, tag: (&str, String)) -> impl Iterator<Item = Self> {
        lines().map(move |(suffix, le)| {
            let own = [("__name__", format!("{name}_{suffix}")), ("le", le), tag.clone()];
            Self::new(own.into_iter().chain(target.clone()).collect())
        })
    }
}

/// The `le` of each bucket.
pub fn edges() -> impl Iterator<Item = String> {
    EDGES.into_iter().map(|edge| (edge as f64 / 1000.0).to_string()).chain(["+Inf".to_owned()])
}

/// The suffix and the `le` of each series of a histogram.
fn lines() -> impl Iterator<Item = (&'static str, String)> {
    edges().map(|edge| ("bucket", edge)).chain([("sum", String::new()), ("count", String::new())])
}

pub fn values(totals: &Totals) -> impl Iterator<Item = f64> {
    let running = totals.buckets.iter().scan(0, |running, count| {
        *running += count;
        Some(*running as f64)
    });
    running.chain([totals.sum_millis as f64 / 1000.0, totals.buckets.iter().sum::<u64>() as f64])
}

pub fn request<'a>(samples: impl IntoIterator<Item = (&'a Labels, f64, Time)>) -> Bytes {
    let mut body = Vec::new();
    let mut series = Vec::new();
    for (Labels(labels), value, time) in samples {
        series.clone_from(labels);
        prost::encoding::message::encode(2, &Sample { value, timestamp: time.nanos() / 1_000_000 }, &mut series);
        prost::encoding::bytes::encode(1, &series, &mut body);
    }
    snap::raw::Encoder::new().compress_vec(&body).expect("the body is small").as_slice().to_vec().into()
}

pub fn read_request(body: &[u8]) -> Result<Vec<TimeSeries>> {
    Ok(WriteRequest::decode(&snap::raw::Decoder::new().decompress_vec(body)?[..])?.series)
}

pub struct ShardRequest {
    pub shard: usize,
    /// When its last sample is scraped.
    pub due: Time,
    pub samples: usize,
    pub body: Bytes,
}

/// The series of some instances, in the order in which they are sent.
pub struct Stream {
    workload: Workload,
    histograms: Range<usize>,
    /// Each with the place of its value in a round.
    series: Vec<(Labels, usize)>,
}

impl Stream {
    pub fn new(workload: Workload, instances: Range<usize>) -> Self {
        let histograms = instances.start * HISTOGRAMS_OF_AN_INSTANCE..instances.end * HISTOGRAMS_OF_AN_INSTANCE;
        let labels = histograms.clone().flat_map(|histogram| {
            Labels::of_histogram(
                NAME,
                workload.labels_of(histogram / HISTOGRAMS_OF_AN_INSTANCE),
                ("requirement", workload.key_of(histogram)),
            )
        });
        Self { workload, series: labels.zip(0..).collect(), histograms }
    }

    pub fn whole(workload: Workload) -> Self {
        Self::new(workload, 0..workload.instances)
    }

    /// Adds series that repeat the values of the first histogram.
    pub fn with(mut self, histograms: impl Iterator<Item = Labels>) -> Self {
        self.series.extend(histograms.zip((0..SERIES_IN_A_HISTOGRAM).cycle()));
        self
    }

    pub fn shuffled(mut self) -> Self {
        self.series.sort_by_cached_key(|(Labels(labels), _)| xxh3_64(labels));
        self
    }

    /// Each round's time and values.
    fn rounds(&self) -> impl Iterator<Item = (Time, Vec<f64>)> {
        let mut totals = vec![Totals::default(); self.histograms.len()];
        (0..self.workload.rounds).map(move |round| {
            for (it, totals) in self.histograms.clone().zip(&mut totals) {
                self.workload.advance(it, round, totals);
            }
            (self.workload.time(round), totals.iter().flat_map(values).collect())
        })
    }

    pub fn requests(&self) -> Vec<Bytes> {
        let mut requests = Vec::new();
        for (time, values) in self.rounds() {
            let chunks = self.series.chunks(SAMPLES_IN_A_REQUEST);
            requests.extend(chunks.map(|chunk| request(chunk.iter().map(|(labels, at)| (labels, values[*at], time)))));
        }
        requests
    }

    /// As Prometheus sends: it spreads its scrapes over the interval and deals the series out by their
    /// hashes, and a shard sends when it has a request's worth.
    pub fn in_shards(&self) -> Vec<ShardRequest> {
        let Workload { instances, interval, end, .. } = self.workload;
        let mut requests = Vec::new();
        let mut queues: [Vec<_>; SHARDS] = Default::default();
        let mut send = |shard, queue: &mut Vec<_>, due| {
            requests.push(ShardRequest { shard, due, samples: queue.len(), body: request(queue.drain(..)) });
        };
        for (round_end, values) in self.rounds() {
            for (later, scrape) in (0..instances).rev().zip(self.series.chunks(self.series.len() / instances)) {
                let time = round_end - interval * later as u32 / instances as u32;
                for (labels, place) in scrape {
                    let shard = xxh3_64(&labels.0) as usize % SHARDS;
                    queues[shard].push((labels, values[*place], time));
                    if queues[shard].len() == SAMPLES_IN_A_REQUEST {
                        send(shard, &mut queues[shard], time);
                    }
                }
            }
        }
        for (shard, queue) in queues.iter_mut().enumerate() {
            send(shard, queue, end);
        }
        requests
    }
}

/// An instance's page at one round. `totals` are those of its histograms at the round before.
pub fn page(workload: Workload, instance: usize, round: usize, totals: &mut [Totals]) -> String {
    let mut text = format!("# HELP {NAME} How long requests take.\n# TYPE {NAME} histogram\n");
    let lines: Vec<_> = lines().collect();
    for (histogram, totals) in (instance * HISTOGRAMS_OF_AN_INSTANCE..).zip(totals) {
        workload.advance(histogram, round, totals);
        let key = workload.key_of(histogram);
        for ((suffix, le), value) in lines.iter().zip(values(totals)) {
            let _cannot_fail = match le.as_str() {
                "" => writeln!(text, "{NAME}_{suffix}{{requirement=\"{key}\"}} {value}"),
                le => writeln!(text, "{NAME}_{suffix}{{requirement=\"{key}\",le=\"{le}\"}} {value}"),
            };
        }
    }
    text
}
