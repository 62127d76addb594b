//! StatsD, with DogStatsD's tags. Each line stands alone, so a wrong one costs no other.

mod gauges;
mod line;

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;
use indexmap::IndexMap;

use super::batch::LabelSet;
use super::unit::Unit;
use super::{Batch, Event, Kind, MetricRef, Point, Protocol, Series, SeriesId, Time, Value};
use gauges::Gauges;
use line::{Fields, MetricType};

/// The tags that tell one client from another. An address would not: ports change, and proxies hide hosts.
const SENDER_TAGS: [&str; 5] = ["service", "env", "host", "job", "instance"];
/// Two bytes can be a sample, so this keeps a batch far from its limit, and the engine's lock short.
const CHUNK_BYTES: usize = 128 << 10;

/// What became of a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineOutcome {
    Read,
    Malformed,
    Set,
    Event,
    ServiceCheck,
}

impl LineOutcome {
    pub const ALL: [(Self, &str); 5] = [
        (Self::Read, "read"),
        (Self::Malformed, "malformed"),
        (Self::Set, "ignored_set"),
        (Self::Event, "ignored_event"),
        (Self::ServiceCheck, "ignored_service_check"),
    ];
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LineCounts([u64; LineOutcome::ALL.len()]);

impl LineCounts {
    pub fn of(&self, outcome: LineOutcome) -> u64 {
        self.0[outcome as usize]
    }
}

/// Why a line is not used.
struct Refusal(LineOutcome, &'static str);

impl From<&'static str> for Refusal {
    fn from(why: &'static str) -> Self {
        Self(LineOutcome::Malformed, why)
    }
}

#[derive(Default)]
pub struct Decoder {
    pub counts: LineCounts,
    /// Each reason for which a line was not used, in order, with the name in the first such line.
    pub refusals: IndexMap<&'static str, String>,
    gauges: Gauges,
    /// Numbers the events. Each is sampled by itself, unlike the spans of one trace.
    events: u32,
}

/// Where the values of all lines with one name and the same fields go.
#[derive(Clone, Copy)]
struct Target<'a> {
    fields: Fields<'a>,
    metric: MetricRef,
    labels: LabelSet,
}

/// What is kept while one batch is filled.
struct Filling<'a> {
    batch: &'a mut Batch,
    now: Time,
    /// By name and fields. Most lines repeat both, and then only their values are read.
    targets: HashMap<(&'a str, &'a str), Target<'a>>,
    /// A gauge has one value at a time, which is its last.
    levels: IndexMap<(SeriesId, Time), (Target<'a>, f64)>,
}

/// Cuts text between lines, into pieces that each suit one batch.
pub fn chunks(mut text: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let rest = text.get(CHUNK_BYTES..).and_then(|rest| memchr::memchr(b'\n', rest));
        text.split_off(..rest.map_or(text.len(), |at| CHUNK_BYTES + at + 1)).filter(|chunk| !chunk.is_empty())
    })
}

impl Decoder {
    /// Adds lines that have come at `now`.
    pub fn decode(&mut self, text: &[u8], now: Time, batch: &mut Batch) {
        let mut filling = Filling { batch, now, targets: HashMap::new(), levels: IndexMap::new() };
        for line in text.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii).filter(|line| !line.is_empty()) {
            let outcome = match self.line(line, &mut filling) {
                Ok(()) => LineOutcome::Read,
                Err(Refusal(outcome, why)) => {
                    // Values and tags may name a person.
                    let name = line.iter().take(80).take_while(|byte| !b":|#".contains(byte)).copied();
                    self.refusals.entry(why).or_insert_with(|| String::from_utf8_lossy(&Vec::from_iter(name)).into());
                    outcome
                }
            };
            self.counts.0[outcome as usize] += 1;
        }
        for ((_, time), (target, value)) in filling.levels {
            filling.batch.push_to(target.metric, target.labels, Point::at(time, Value::Number(value)));
        }
    }

    fn line<'a>(&mut self, line: &'a [u8], filling: &mut Filling<'a>) -> Result<(), Refusal> {
        const SHAPE: &str = "it is not like name:value|type";
        if line.starts_with(b"_e{") {
            return Err(Refusal(LineOutcome::Event, "DogStatsD's events are not read; send a counter"));
        } else if line.starts_with(b"_sc|") {
            return Err(Refusal(LineOutcome::ServiceCheck, "DogStatsD's service checks are not read; send a gauge"));
        }
        let line = simdutf8::basic::from_utf8(line).map_err(|_| "it is not UTF-8")?;
        let named = line.split_once(':').filter(|(name, _)| !name.is_empty() && !name.contains('|'));
        let (name, rest) = named.ok_or(SHAPE)?;
        let mut add_part = |part: &'a str| {
            let (values, fields) = part.split_once('|').ok_or(SHAPE)?;
            let target = filling.target(name, fields)?;
            values.split(':').map(|value| self.add(target, value, filling)).fold(Ok(()), Result::and)
        };
        line::parts(rest).map(&mut add_part).fold(Ok(()), Result::and)
    }

    /// A value that can't be used is added as invalid, so that its objectives hear of it.
    fn add<'a>(&mut self, target: Target<'a>, text: &str, filling: &mut Filling<'a>) -> Result<(), Refusal> {
        let Target { fields, metric, labels } = target;
        let time = fields.time.unwrap_or(filling.now);
        let added = match (fields.metric_type, fields.fault) {
            (MetricType::Set, _) => {
                Err(Refusal(LineOutcome::Set, "StatsD's sets are not read; send the size as a gauge"))
            }
            (_, Some(why)) => Err(why.into()),
            (MetricType::Gauge, _) => {
                let id = filling.batch.series_id(metric, labels);
                let value = self.gauges.update(id, text, fields.is_dogstatsd());
                value.map(|value| filling.levels.extend([((id, time), (target, value))])).map_err(Refusal::from)
            }
            (metric_type, _) => match line::number(text) {
                Ok(value) if value < 0.0 && metric_type == MetricType::Counter => {
                    Err("a counter can't go down; send a gauge".into())
                }
                Ok(value) => {
                    self.events = self.events.wrapping_add(1);
                    let trace = if fields.weight > 1.0 { self.events } else { 0 };
                    let event = Event { value, weight: fields.weight, trace, id: None, attribute: 0 };
                    filling.batch.push_to(metric, labels, Point::at(time, Value::Event(event)));
                    Ok(())
                }
                Err(why) => Err(why.into()),
            },
        };
        added.inspect_err(|Refusal(_, why)| filling.batch.push_to(metric, labels, Point::at(time, Value::Invalid(why))))
    }
}

impl<'a> Filling<'a> {
    fn target(&mut self, name: &'a str, fields: &'a str) -> Result<Target<'a>, &'static str> {
        let new = match self.targets.entry((name, fields)) {
            Entry::Occupied(known) => return Ok(*known.get()),
            Entry::Vacant(new) => new,
        };
        let fields = Fields::parse(fields)?;
        let batch = &mut *self.batch;
        let add_tags = |batch: &mut Batch, of_sender: bool| {
            for (tag, value) in fields.tags().filter(|(tag, _)| SENDER_TAGS.contains(tag) == of_sender) {
                batch.label(tag, value);
            }
        };
        add_tags(batch, true);
        batch.label("container_id", fields.container);
        // Lines with a timestamp are on their client's clock, and the others on the monitor's.
        let sender = batch.sender(if fields.time.is_some() { "statsd with timestamps" } else { "statsd" });
        let (unit, kind) = match fields.metric_type {
            MetricType::Counter => ("", Kind::Increments),
            MetricType::Gauge | MetricType::Set => ("", Kind::Gauge),
            MetricType::Timer => ("ms", Kind::Measurements),
            MetricType::Histogram => ("", Kind::Measurements),
        };
        let metric = batch.metric(sender, name, unit, kind);
        add_tags(batch, false);
        Ok(*new.insert(Target { fields, metric, labels: batch.take_labels() }))
    }
}

/// Some clients send seconds as a timer, so its `ms` gives way to a unit in the name or in the requirement.
pub(super) fn recognise(series: &mut Series) {
    if series.protocol == Protocol::Statsd {
        series.usual_time_unit = Unit::named(&std::mem::take(&mut series.declared_unit));
    }
}
