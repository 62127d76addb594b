//! Log records, as the events of `log_records`. A body is never read.

use std::borrow::Cow;

use xxhash_rust::xxh3::xxh3_64;

use super::attributes::BatchBuilder;
use super::traces::trace_id;
use super::{Encoding, json_logs, time};
use crate::telemetry::protobuf::{each_field, each_inner};
use crate::telemetry::{Batch, Event, Exemplar, Kind, Malformed, NameId, Point, Time, Value};

pub const LOG_RECORDS: &str = "log_records";
/// Each stands for four severity numbers. After it come the words that logging libraries have for it.
const SEVERITIES: [&[&str]; 6] = [
    &["trace", "finest", "finer", "verbose"],
    &["debug", "fine"],
    &["info", "information", "informational", "notice"],
    &["warn", "warning"],
    &["error", "err", "severe"],
    &["fatal", "critical", "crit", "alert", "emerg", "emergency", "panic"],
];
/// How many records of each scope are read while no objective wants any. They show what is arriving.
const EXAMPLES: usize = 4;

/// What the receiver knows that a request does not say.
#[derive(Clone, Copy, Debug, Default)]
pub struct LogOptions {
    /// The time of records that have none. A recording has no such time.
    pub arrival: Option<Time>,
    /// Whether no objective wants logs, so that all but a few records are only counted.
    pub is_unwanted: bool,
}

/// The fields of a record that are read, but for its attributes.
#[derive(Default)]
struct Record<'a> {
    time: u64,
    observed_time: u64,
    severity_number: u64,
    severity_text: &'a [u8],
    /// What an attribute `severity` says.
    severity_attribute: Option<usize>,
    event_name: &'a str,
    trace_id: &'a [u8],
    is_damaged: bool,
}

pub fn decode(body: &[u8], encoding: Encoding, options: LogOptions, batch: &mut Batch) -> Result<(), Malformed> {
    let most = if options.is_unwanted { EXAMPLES } else { usize::MAX };
    let request = match encoding {
        Encoding::Protobuf => Cow::Borrowed(body),
        Encoding::Json => json_logs::as_protobuf(body, most, &mut batch.unread)?.into(),
    };
    // A record has no id, and two may be alike in every byte. So it is known by its request and its place there.
    let mut id = if options.is_unwanted { 0 } else { xxh3_64(body) as u32 };
    let names = ["severity", "event_name", "event.name"].map(NameId::of);
    let mut severities = [None; SEVERITIES.len()];
    BatchBuilder::read(&request, "logs", batch, |builder, resource_scope, scope| {
        let metric = builder.batch.metric(resource_scope, LOG_RECORDS, "", Kind::Increments);
        let mut to_read = most;
        each_inner(scope, 2, |message| {
            if to_read == 0 {
                builder.batch.unread += 1;
                return Ok(());
            }
            to_read -= 1;
            id = id.wrapping_add(1);
            let record = Record::read(message, builder, names);
            let batch = &mut *builder.batch;
            if let Some(level) = record.severity() {
                let label = *severities[level].get_or_insert_with(|| batch.intern("severity", SEVERITIES[level][0]));
                batch.attach(label);
            }
            batch.label("event_name", record.event_name);
            if let Some(trace_id) = trace_id(record.trace_id) {
                batch.add_exemplar(Exemplar { value: 1.0, trace_id });
            }
            batch.push(metric, record.point(id, options.arrival));
            batch.check_size()
        })
    })
}

impl<'a> Record<'a> {
    /// Attaches its attributes. Logs pass on text from anywhere, so a damaged record costs no other.
    fn read(message: &'a [u8], builder: &mut BatchBuilder<'a>, [severity, event_names @ ..]: [NameId; 3]) -> Self {
        let mut record = Self::default();
        let mut has_event_name = false;
        builder.begin_labels();
        let walked = each_field(message, |number, field| {
            match number {
                1 => record.time = field.fixed()?,
                2 => record.severity_number = field.integer()?,
                3 => record.severity_text = field.bytes()?,
                6 => match builder.label(field.bytes()?) {
                    Ok(label) if builder.batch.name_id(label) == severity => {
                        let said = builder.batch.pair(label).1.to_owned();
                        record.severity_attribute = severity_named(said.as_bytes());
                        builder.batch.label("exported_severity", &said);
                    }
                    Ok(label) => {
                        has_event_name |= event_names.contains(&builder.batch.name_id(label));
                        builder.batch.attach(label);
                    }
                    // Its other attributes say which groups have lost it.
                    Err(_) => record.is_damaged = true,
                },
                9 => record.trace_id = field.bytes()?,
                11 => record.observed_time = field.fixed()?,
                12 => record.event_name = field.text()?,
                _ => {}
            }
            Ok(())
        });
        let event_name = if has_event_name { "" } else { record.event_name };
        Self { event_name, is_damaged: record.is_damaged || walked.is_err(), ..record }
    }

    /// An index into `SEVERITIES`.
    fn severity(&self) -> Option<usize> {
        match self.severity_number {
            number @ 1..=24 => Some((number as usize - 1) / 4),
            _ => severity_named(self.severity_text).or(self.severity_attribute),
        }
    }

    fn point(&self, id: u32, arrival: Option<Time>) -> Point<'static> {
        let invalid = |why| Point::at(Time::default(), Value::Invalid(why));
        // Nothing is observed before it happens. A later time was parsed wrongly, as in another zone.
        let stamped = [self.time, self.observed_time].into_iter().filter_map(time).min();
        match stamped.or(arrival) {
            _ if self.is_damaged => invalid("a log record is damaged, or has an attribute that is not UTF-8"),
            None => invalid("a recorded log record needs a time or an observed time"),
            // Without a time, nothing tells a retry from the same thing happening again.
            Some(time) => Point::at(
                time,
                Value::Event(Event { value: 1.0, weight: 1.0, trace: 0, id: stamped.map(|_| id.into()), attribute: 0 }),
            ),
        }
    }
}

/// OpenTelemetry's own short names may end in a digit, as `ERROR2` does.
fn severity_named(text: &[u8]) -> Option<usize> {
    let ([word @ .., b'2'..=b'4'] | word) = text;
    SEVERITIES.iter().position(|words| words.iter().any(|known| known.as_bytes().eq_ignore_ascii_case(word)))
}
