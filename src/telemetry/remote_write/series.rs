//! One `TimeSeries` after another, in either version.

use hashbrown::HashMap;
use prost::Message;

use super::family_type;
use super::points::{self, RemoteHistogram};
use crate::telemetry::batch::Label;
use crate::telemetry::bucket_run::{BucketRun, EdgeLocation, NextEdge};
use crate::telemetry::interner::{Interner, after};
use crate::telemetry::protobuf::{self, WireField, each_field};
use crate::telemetry::{Batch, Bucket, FamilyType, Kind, Malformed, MetricRef, Point, ResourceScope, Time, Value};

const MAX_LABELS: usize = 256;
const BAD_NAME: &str = "a label's name is empty or repeated";

#[derive(Default)]
pub struct SeriesDecoder<'a> {
    /// Version 1 sends a label as a message, and version 2 as two places in `symbols`.
    messages: Interner<&'a [u8]>,
    references: Interner<[u64; 2]>,
    run: BucketRun<'a>,
    /// The bytes of the last sample that follow its value.
    timestamp_bytes: &'a [u8],
    pub symbols: Vec<&'a [u8]>,
    metrics: HashMap<MetricKey<'a>, MetricRef>,
    last_metric: Option<(MetricKey<'a>, MetricRef)>,
    samples: Vec<&'a [u8]>,
    histograms: Vec<&'a [u8]>,
    buckets: Vec<Bucket>,
}

/// What a series says of its metric.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct MetricKey<'a> {
    name: Option<Label>,
    declared_type: FamilyType,
    unit: Option<&'a str>,
    /// The kind of a native histogram.
    native: Option<Kind>,
}

/// What is known of the series that is being read, but for its labels and points.
#[derive(Default)]
struct PendingSeries<'a> {
    key: MetricKey<'a>,
    created: Option<Time>,
    fault: Option<&'static str>,
}

/// Why a label can't be used. Broken protobuf refuses the request, and the rest only the series.
enum Unusable {
    Request(Malformed),
    Series(&'static str),
}

impl PendingSeries<'_> {
    fn usable(&mut self, label: Result<Label, Unusable>) -> Result<Option<Label>, Malformed> {
        match label {
            Ok(label) => return Ok(Some(label)),
            Err(Unusable::Series(why)) => self.fault = Some(why),
            Err(Unusable::Request(malformed)) => return Err(malformed),
        }
        Ok(None)
    }

    #[inline(always)]
    fn take(&mut self, label: Label, batch: &mut Batch) {
        if batch.is_metric_name(label) { self.key.name = Some(label) } else { batch.attach(label) }
    }
}

impl<'a> SeriesDecoder<'a> {
    #[inline(always)]
    pub fn read_v1(&mut self, message: &'a [u8], batch: &mut Batch) -> Result<(), Malformed> {
        // A shard has any few of a histogram's buckets, so the next `le` can't be foreseen.
        let known = |fields: &'a [u8]| {
            let mut rest = fields;
            protobuf::field(&mut rest).ok()?;
            let sent = &fields[..fields.len() - rest.len()];
            self.messages.known(sent).map(|label| NextEdge { sent, label })
        };
        let count = |rest| {
            points::value_and_timestamp(rest)
                .filter(|(_, timestamp_bytes)| {
                    after(timestamp_bytes, self.timestamp_bytes).is_some_and(<[u8]>::is_empty)
                })
                .map(|(value, _)| value)
        };
        match self.run.take(message, batch, known, count) {
            Some(()) => batch.check_size(),
            None => self.read_v1_in_full(protobuf::check_count(message)?, batch),
        }
    }

    fn read_v1_in_full(&mut self, message: &'a [u8], batch: &mut Batch) -> Result<(), Malformed> {
        let mut series = PendingSeries::default();
        let mut rest = message;
        let mut edge = None;
        let mut labels_end = 0;
        self.messages.begin_series();
        while !rest.is_empty() {
            let start = message.len() - rest.len();
            let label = match self.messages.repeated(|sent| after(rest, sent).is_some()) {
                Some((sent, label)) => rest.split_off(..sent.len()).map(|_| label),
                None => self.read_v1_field(&mut rest, &mut series, batch)?,
            };
            let Some(label) = label else { continue };
            series.take(label, batch);
            labels_end = message.len() - rest.len();
            if batch.edge(label).is_some() {
                edge = Some(EdgeLocation { label, bytes: start..labels_end });
            }
        }
        let (labels, fields) = message.split_at(labels_end);
        let is_lone_sample = edge.is_some() && self.samples.len() == 1 && self.histograms.is_empty();
        let timestamp_bytes = is_lone_sample
            .then(|| points::value_and_timestamp(fields))
            .flatten()
            .map(|(_, timestamp_bytes)| timestamp_bytes);
        self.run.note(labels, timestamp_bytes.and(edge));
        self.timestamp_bytes = timestamp_bytes.unwrap_or_default();
        series.fault = series.fault.or(fault_in(&mut self.messages, batch));
        self.add_points(&series, batch)
    }

    /// Takes a field off `rest`, and returns it if it is a usable label.
    #[inline(always)]
    fn read_v1_field(
        &mut self,
        rest: &mut &'a [u8],
        series: &mut PendingSeries<'a>,
        batch: &mut Batch,
    ) -> Result<Option<Label>, Malformed> {
        let before = *rest;
        match protobuf::field(rest)? {
            (1, _) if self.messages.count() > MAX_LABELS => {}
            (1, field) => {
                let sent = &before[..before.len() - rest.len()];
                let message = field.bytes()?;
                return series.usable(self.messages.other_label(sent, batch, |batch| intern_message(message, batch)));
            }
            (2, field) => self.samples.push(field.bytes()?),
            (4, field) => self.histograms.push(field.bytes()?),
            _ => {}
        }
        Ok(None)
    }

    pub fn read_v2(&mut self, message: &'a [u8], batch: &mut Batch) -> Result<(), Malformed> {
        let mut series = PendingSeries::default();
        let mut name = None;
        self.references.begin_series();
        each_field(message, |number, field| {
            match number {
                1 => field.each_integer(|reference| match name.take() {
                    Some(name) => self.read_reference([name, reference], &mut series, batch),
                    None => {
                        name = Some(reference);
                        Ok(())
                    }
                })?,
                2 => self.samples.push(field.bytes()?),
                3 => self.histograms.push(field.bytes()?),
                5 => self.read_metadata(field, &mut series.key)?,
                // Senders that follow an earlier draft put one start time on the whole series.
                6 => series.created = points::start(field.integer()?.cast_signed()),
                _ => {}
            }
            Ok(())
        })?;
        series.fault = series.fault.or(name.map(|_| "a label has a name but no value"));
        series.fault = series.fault.or(fault_in(&mut self.references, batch));
        self.add_points(&series, batch)
    }

    fn read_reference(
        &mut self,
        sent: [u64; 2],
        series: &mut PendingSeries<'a>,
        batch: &mut Batch,
    ) -> Result<(), Malformed> {
        if self.references.count() > MAX_LABELS {
            return Ok(());
        }
        let intern = |batch: &mut Batch| match sent.map(|index| symbol(&self.symbols, index)) {
            [Some(name), Some(value)] => intern(name, value, batch),
            _ => Err(Unusable::Series("a label refers to a symbol that is not there")),
        };
        if let Some(label) = series.usable(self.references.label(sent, batch, intern))? {
            series.take(label, batch);
        }
        Ok(())
    }

    fn read_metadata(&self, metadata: WireField<'a>, key: &mut MetricKey<'a>) -> Result<(), Malformed> {
        each_field(metadata.bytes()?, |number, field| {
            match number {
                1 => key.declared_type = family_type(field.integer()?),
                4 => key.unit = symbol(&self.symbols, field.integer()?).and_then(|unit| str::from_utf8(unit).ok()),
                _ => {}
            }
            Ok(())
        })
    }

    #[inline(always)]
    fn add_points(&mut self, series: &PendingSeries<'a>, batch: &mut Batch) -> Result<(), Malformed> {
        let labels = batch.take_labels();
        let key = series.key;
        // A `Series` copies its name, which may be large.
        if let Some(name) = key.name {
            batch.count(name);
        }
        let fault = series.fault.or(key.name.is_none().then_some("it has no `__name__`"));
        if !self.samples.is_empty() {
            let metric = self.metric(key, batch);
            for sample in self.samples.drain(..) {
                batch.push_to(metric, labels, completed(points::sample(sample)?, series.created, fault));
            }
        }
        for index in 0..self.histograms.len() {
            let histogram = RemoteHistogram::decode(self.histograms[index]).map_err(Malformed::because)?;
            let is_gauge = histogram.is_gauge() || key.declared_type == FamilyType::GaugeHistogram;
            let native = Some(if is_gauge { Kind::GaugeHistogram } else { Kind::Histogram });
            let metric = self.metric(MetricKey { native, ..key }, batch);
            batch.push_to(metric, labels, completed(histogram.point(&mut self.buckets), series.created, fault));
        }
        self.histograms.clear();
        batch.check_size()
    }

    #[inline(always)]
    fn metric(&mut self, key: MetricKey<'a>, batch: &mut Batch) -> MetricRef {
        match &self.last_metric {
            Some((last, metric)) if *last == key => *metric,
            _ => {
                let metric = *self.metrics.entry(key).or_insert_with(|| key.add_to(batch));
                self.last_metric.insert((key, metric)).1
            }
        }
    }
}

impl MetricKey<'_> {
    fn add_to(self, batch: &mut Batch) -> MetricRef {
        let name = self.name.map_or("", |label| batch.pair(label).1).to_owned();
        // Version 2 puts the family's type on each of its series.
        let kind = match self.declared_type.kind(name.rsplit('_').next().unwrap_or_default()) {
            Kind::Untyped if !name.ends_with("_created") => self.declared_type.kind(""),
            as_member => as_member,
        };
        batch.metric(ResourceScope::default(), &name, self.unit.unwrap_or_default(), self.native.unwrap_or(kind))
    }
}

#[inline(always)]
fn completed<'a>(mut point: Point<'a>, created: Option<Time>, fault: Option<&'static str>) -> Point<'a> {
    point.start = point.start.or(created);
    if let Some(why) = fault {
        point.value = Value::Invalid(why);
    }
    point
}

#[inline]
fn fault_in<K: Copy + Eq + std::hash::Hash>(labels: &mut Interner<K>, batch: &Batch) -> Option<&'static str> {
    if labels.count() > MAX_LABELS {
        Some("it has more than 256 labels")
    } else {
        labels.has_repeated_name(batch).then_some(BAD_NAME)
    }
}

fn symbol<'a>(symbols: &[&'a [u8]], index: u64) -> Option<&'a [u8]> {
    symbols.get(usize::try_from(index).ok()?).copied()
}

fn intern_message(message: &[u8], batch: &mut Batch) -> Result<Label, Unusable> {
    let mut texts: [&[u8]; 2] = Default::default();
    let read = each_field(message, |number, text| match number {
        1 | 2 => text.bytes().map(|text| texts[number as usize - 1] = text),
        _ => Ok(()),
    });
    read.map_err(Unusable::Request).and_then(|()| intern(texts[0], texts[1], batch))
}

fn intern(name: &[u8], value: &[u8], batch: &mut Batch) -> Result<Label, Unusable> {
    match (str::from_utf8(name), str::from_utf8(value)) {
        (Ok(""), _) => Err(Unusable::Series(BAD_NAME)),
        (Ok(name), Ok(value)) => Ok(batch.intern(name, value)),
        _ => Err(Unusable::Series("a label is not UTF-8")),
    }
}
