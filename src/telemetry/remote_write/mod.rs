//! Prometheus remote write 1.0 and 2.0, after snappy.

mod points;
mod series;

use super::exposition::apply_created;
use super::protobuf::{self, each_field, each_inner};
use super::{Batch, Family, FamilyType, Malformed, Protocol};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    /// `prometheus.WriteRequest`
    One,
    /// `io.prometheus.write.v2.Request`
    Two,
}

pub fn decode(body: &[u8], version: Version, protocol: Protocol) -> Result<Batch, Malformed> {
    let mut batch = Batch::new(protocol);
    decode_into(body, version, &mut batch).map(|()| batch)
}

pub fn decode_into(body: &[u8], version: Version, batch: &mut Batch) -> Result<(), Malformed> {
    let mut decoder = series::SeriesDecoder::default();
    if version == Version::Two {
        each_inner(protobuf::check_count(body)?, 4, |symbol| {
            decoder.symbols.push(symbol);
            Ok(())
        })?;
    }
    each_field(body, |number, field| match (version, number) {
        (Version::One, 1) => decoder.read_v1(field.bytes()?, batch),
        (Version::Two, 5) => decoder.read_v2(protobuf::check_count(field.bytes()?)?, batch),
        (Version::One, 3) => declare(field.bytes()?, batch),
        // Each version leaves the other's fields unused, so the wrong one would decode as empty.
        (Version::One, 4 | 5) | (Version::Two, 1 | 3) => {
            Err(Malformed("the body is of the other version of remote write than its content type names".into()))
        }
        _ => Ok(()),
    })?;
    apply_created(batch);
    Ok(())
}

fn family_type(code: u64) -> FamilyType {
    match code {
        1 => FamilyType::Counter,
        2 | 6 | 7 => FamilyType::Gauge,
        3 => FamilyType::Histogram,
        4 => FamilyType::GaugeHistogram,
        5 => FamilyType::Summary,
        _ => FamilyType::Unknown,
    }
}

fn declare(message: &[u8], batch: &mut Batch) -> Result<(), Malformed> {
    let mut name = String::new();
    let mut family = Family::default();
    each_field(message, |number, field| {
        match number {
            1 => family.declared_type = family_type(field.integer()?),
            2 => name = String::from_utf8_lossy(field.bytes()?).into_owned(),
            5 => family.unit = String::from_utf8_lossy(field.bytes()?).into_owned(),
            _ => {}
        }
        Ok(())
    })?;
    if !name.is_empty() && family != Family::default() {
        batch.declare(name, family);
    }
    batch.check_size()
}
