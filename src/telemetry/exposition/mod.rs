//! What Prometheus clients expose and push: text 0.0.4, OpenMetrics and delimited protobuf.

mod created;
mod line;
mod protobuf;
mod text;

pub(super) use created::apply_created;

use super::{Batch, Malformed, ResourceScope, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExpositionFormat {
    /// Text 0.0.4: timestamps in milliseconds.
    Text,
    /// Timestamps in seconds, and `# EOF` at the end.
    OpenMetrics,
    Protobuf,
}

impl ExpositionFormat {
    /// Anything unknown is text, which is what `curl` and hand-written exporters send.
    pub fn of_media_type(media_type: &str) -> Self {
        match media_type {
            "application/openmetrics-text" => Self::OpenMetrics,
            "application/vnd.google.protobuf" => Self::Protobuf,
            _ => Self::Text,
        }
    }
}

/// Where a sample's time comes from.
#[derive(Clone, Copy, Debug)]
pub enum Timing {
    /// Each sample has its own.
    Recorded,
    /// A sample without its own gets this one.
    Scraped(Time),
    /// Every sample gets this one, and may not have its own.
    Pushed(Time),
}

impl Timing {
    fn time(self, own: Option<Time>) -> Result<Time, &'static str> {
        match (self, own) {
            (Self::Pushed(_), Some(_)) => Err("a pushed sample may not have a timestamp"),
            (_, Some(time)) | (Self::Scraped(time) | Self::Pushed(time), None) => Ok(time),
            (Self::Recorded, None) => Err("a recorded sample needs a timestamp"),
        }
    }
}

/// Adds every sample of `body` to `batch`.
pub fn decode(
    body: &[u8],
    format: ExpositionFormat,
    timing: Timing,
    batch: &mut Batch,
    resource_scope: ResourceScope,
) -> Result<(), Malformed> {
    match format {
        ExpositionFormat::Protobuf => protobuf::decode(body, timing, batch, resource_scope)?,
        ExpositionFormat::Text | ExpositionFormat::OpenMetrics => {
            text::decode(body, format, timing, batch, resource_scope)?
        }
    }
    created::apply_process_start(batch);
    batch.check_size()
}
