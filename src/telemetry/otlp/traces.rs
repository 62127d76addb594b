//! Spans, as the raw-value metric `span_duration`.

use base64::prelude::{BASE64_STANDARD, Engine};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::attributes::BatchBuilder;
use super::{Encoding, time};
use crate::telemetry::batch::Label;
use crate::telemetry::interner::Interner;
use crate::telemetry::protobuf::{each_field, each_inner};
use crate::telemetry::{Batch, Event, Exemplar, Kind, Malformed, NameId, Point, Value};

const SPAN_KINDS: [&str; 6] = ["unspecified", "internal", "server", "client", "producer", "consumer"];
const STATUSES: [&str; 3] = ["unset", "ok", "error"];
/// OpenTracing has an attribute `span.kind` of its own.
const TAKEN: [&str; 6] = ["span_name", "span_kind", "span_status", "span.name", "span.kind", "span.status"];
const THRESHOLD_DIGITS: usize = 14;

/// The fields of a span that are read, but for its attributes.
#[derive(Default)]
struct Span<'a> {
    trace_id: &'a [u8],
    id: &'a [u8],
    trace_state: &'a str,
    name: &'a str,
    kind: u64,
    start: u64,
    end: u64,
    status: u64,
}

/// `encoding` is what the request was sent in, before it was made protobuf.
pub fn decode(request: &[u8], encoding: Encoding, batch: &mut Batch) -> Result<(), Malformed> {
    let taken = TAKEN.map(NameId::of);
    let mut own_labels = Interner::default();
    // Spans are no report of the resource's metrics, so they have a sender of their own.
    BatchBuilder::read(request, "traces", batch, |builder, resource_scope, scope| {
        let metric = builder.batch.metric(resource_scope, "span_duration", "s", Kind::Measurements);
        each_inner(scope, 2, |message| {
            let span = Span::read(message, builder, &taken)?;
            let kind = word(&SPAN_KINDS, span.kind);
            let status = word(&STATUSES, span.status);
            own_labels.begin_series();
            for sent @ (name, value) in [("span_name", span.name), ("span_kind", kind), ("span_status", status)] {
                let intern = |batch: &mut Batch| Ok::<Label, Malformed>(batch.intern(name, value));
                let label = own_labels.label(sent, builder.batch, intern)?;
                builder.batch.attach(label);
            }
            let point = span.duration(encoding);
            if let (Value::Event(Event { value, .. }), Some(trace_id)) = (point.value, trace_id(span.trace_id)) {
                builder.batch.add_exemplar(Exemplar { value, trace_id });
            }
            builder.batch.push(metric, point);
            builder.batch.check_size()
        })
    })
}

fn word(words: &[&'static str], code: u64) -> &'static str {
    usize::try_from(code).ok().and_then(|code| words.get(code)).unwrap_or(&words[0])
}

impl<'a> Span<'a> {
    /// Attaches its attributes, but for those whose names are `taken`.
    fn read(message: &'a [u8], builder: &mut BatchBuilder<'a>, taken: &[NameId]) -> Result<Self, Malformed> {
        let mut span = Self::default();
        builder.begin_labels();
        each_field(message, |number, field| {
            match number {
                1 => span.trace_id = field.bytes()?,
                2 => span.id = field.bytes()?,
                3 => span.trace_state = field.text()?,
                5 => span.name = field.text()?,
                6 => span.kind = field.integer()?,
                7 => span.start = field.fixed()?,
                8 => span.end = field.fixed()?,
                9 => match builder.label(field.bytes()?)? {
                    label if taken.contains(&builder.batch.name_id(label)) => {}
                    label => builder.batch.attach(label),
                },
                15 => each_field(field.bytes()?, |number, field| match number {
                    3 => field.integer().map(|code| span.status = code),
                    _ => Ok(()),
                })?,
                _ => {}
            }
            Ok(())
        })?;
        Ok(span)
    }

    fn duration(&self, encoding: Encoding) -> Point<'static> {
        let Some((start, end)) = time(self.start).zip(time(self.end)).filter(|(start, end)| start <= end) else {
            return Point::at(
                Default::default(),
                Value::Invalid("a span needs a start, and an end that is not before it"),
            );
        };
        let id = match encoding {
            Encoding::Protobuf => digest(self.trace_id, self.id),
            Encoding::Json => digest(&as_hex(self.trace_id), &as_hex(self.id)),
        };
        // One division rounds once, so 500 ms is exactly the float that `0.5` reads as.
        let value = end.nanos().abs_diff(start.nanos()) as f64 / 1e9;
        let (weight, trace) =
            weight(self.trace_state).map_or((1.0, 0), |weight| (weight, xxh3_64(self.trace_id) as u32));
        Point::at(end, Value::Event(Event { value, weight, trace, id, attribute: 0 }))
    }
}

fn digest(trace_id: &[u8], span_id: &[u8]) -> Option<u64> {
    span_id.iter().any(|byte| *byte != 0).then(|| xxh3_64_with_seed(span_id, xxh3_64(trace_id)))
}

/// One that came as JSON has the wrong length until it is read as hex.
pub fn trace_id(bytes: &[u8]) -> Option<[u8; 16]> {
    bytes.try_into().or_else(|_| as_hex(bytes)[..].try_into()).ok().filter(|id| *id != [0; 16])
}

/// OTLP writes ids in hex, which protobuf's JSON mapping has read as base64.
fn as_hex(id: &[u8]) -> Vec<u8> {
    hex::decode(BASE64_STANDARD.encode(id)).unwrap_or_else(|_| id.to_vec())
}

/// How many spans a sampled one stands for, from the rejection threshold in `ot=th:c`.
fn weight(trace_state: &str) -> Option<f64> {
    let fields = trace_state.split(',').find_map(|entry| entry.trim().strip_prefix("ot="))?;
    let digits = fields.split(';').find_map(|field| field.strip_prefix("th:"))?;
    if !(1..=THRESHOLD_DIGITS).contains(&digits.len()) || !digits.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return None;
    }
    let all = 1_u64 << (4 * digits.len());
    Some(all as f64 / (all - u64::from_str_radix(digits, 16).ok()?) as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_threshold_is_padded_on_the_right() {
        for (state, expected) in [
            ("ot=th:0", 1.0),
            ("ot=th:8", 2.0),
            ("a=b, ot=rv:1;th:c", 4.0),
            ("ot=th:c0000000000000", 4.0),
            ("ot=th:ff", 256.0),
        ] {
            assert_eq!(weight(state), Some(expected), "{state}");
        }
        for state in ["", "ot=rv:1", "ot=th:", "ot=th:+8", "ot=th:fffffffffffffff", "not=th:8"] {
            assert_eq!(weight(state), None, "{state}");
        }
    }
}
