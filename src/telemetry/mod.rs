//! Pure decoders from wire formats to one sample type, and the normal form of names and units.

mod batch;
mod bucket_run;
mod exponential;
pub mod exposition;
mod interner;
pub mod k6;
mod metadata;
pub mod name;
pub mod otlp;
mod protobuf;
pub mod remote_write;
mod sample;
mod series;
pub mod statsd;
mod time;
pub mod unit;

pub use batch::{Batch, Exemplar, Handover, MetricRef, Replaced, ResourceScope, Sample, SharedKey};
pub use metadata::{Family, FamilyType, MetadataCache};
pub use sample::{Bucket, Event, Histogram, Kind, NameId, Point, Protocol, SenderId, SeriesId, Value};
pub use series::{
    ENVIRONMENT_LABELS, HistogramPart, Labels, OVERFLOW_LABELS, RANGE_LABEL, REPLICA_LABELS, SERVICE_LABELS, Series,
    TAG_LABELS, environment_in, environment_of,
};
pub use time::Time;

/// The most bytes that one request or scrape may hold, before and after decompression.
pub const MAX_BODY_BYTES: usize = 32 << 20;

/// Input that is not valid in its format. None of it is used.
#[derive(Debug, thiserror::Error, PartialEq, Eq)]
#[error("{0}")]
pub struct Malformed(pub String);

impl Malformed {
    fn too_much(limit: usize) -> Self {
        Self(format!("decoded, this is over {} MiB; send fewer samples at a time", limit >> 20))
    }

    fn because(cause: impl std::fmt::Display) -> Self {
        Self(cause.to_string())
    }
}
