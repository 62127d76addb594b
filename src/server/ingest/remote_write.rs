//! Prometheus remote write. A sender retries only on 5xx, so what can never succeed gets a 4xx.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::http::header::{CONTENT_ENCODING, CONTENT_TYPE, USER_AGENT};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};

use super::admit;
use crate::server::http::admission::Effort;
use crate::server::http::encoding;
use crate::server::http::error::ApiError;
use crate::server::shared::Monitor;
use crate::telemetry::remote_write::{self, Version};
use crate::telemetry::{MAX_BODY_BYTES, Malformed, Protocol};

#[derive(Default)]
struct WriteCounts {
    samples: u64,
    histograms: u64,
    error: Option<ApiError>,
}

pub async fn write(State(monitor): State<Arc<Monitor>>, headers: HeaderMap, body: Body) -> Response {
    let admitted = admit(&monitor, headers, body, decompress, Effort::FollowsSize, ingest);
    let WriteCounts { samples, histograms, error } =
        admitted.await.unwrap_or_else(|error| WriteCounts { error: Some(error), ..WriteCounts::default() });
    // Version 2 takes a reply without these for a receiver that did not understand it.
    let counts = [
        ("x-prometheus-remote-write-samples-written", samples),
        ("x-prometheus-remote-write-histograms-written", histograms),
        ("x-prometheus-remote-write-exemplars-written", 0),
    ];
    (counts, error.map_or(Ok(StatusCode::NO_CONTENT), Err)).into_response()
}

fn ingest(monitor: &Monitor, headers: &HeaderMap, bytes: &[u8]) -> Result<WriteCounts, ApiError> {
    let version = version(headers)?;
    let protocol = if encoding::header(headers, USER_AGENT).starts_with("k6") {
        Protocol::K6RemoteWrite
    } else {
        Protocol::RemoteWrite
    };
    let mut batch = monitor.admission.empty_batch(protocol);
    remote_write::decode_into(bytes, version, &mut batch)?;
    let stats = monitor.ingest(&batch);
    let histograms = batch.histograms() as u64 - stats.refused_histograms;
    let refused = stats.refusal().map_or(0, |(count, _)| count);
    let samples = batch.len() as u64 - refused - histograms;
    monitor.admission.recycle_batch(batch);
    Ok(WriteCounts { samples, histograms, error: ApiError::partial(&stats) })
}

fn version(headers: &HeaderMap) -> Result<Version, ApiError> {
    let content_type = encoding::header(headers, CONTENT_TYPE);
    let message = content_type
        .split(';')
        .find_map(|parameter| parameter.trim().strip_prefix("proto="))
        .map(|name| name.trim_matches('"'));
    match (encoding::media_type(headers).as_str(), message) {
        ("application/x-protobuf" | "", None | Some("prometheus.writerequest")) => Ok(Version::One),
        ("application/x-protobuf", Some("io.prometheus.write.v2.request")) => Ok(Version::Two),
        _ => Err(ApiError::unsupported(
            "the content type must be application/x-protobuf, with proto=prometheus.WriteRequest or io.prometheus.write.v2.Request",
        )),
    }
}

fn decompress<'a>(headers: &HeaderMap, compressed: &'a [u8], buffer: &'a mut Vec<u8>) -> Result<&'a [u8], ApiError> {
    version(headers)?;
    if !matches!(encoding::header(headers, CONTENT_ENCODING).as_str(), "snappy" | "") {
        return Err(ApiError::unsupported("the content encoding must be snappy"));
    }
    let not_snappy = |error| Malformed(format!("the body is not in snappy's block format: {error}"));
    match snap::raw::decompress_len(compressed) {
        Ok(length) if length <= MAX_BODY_BYTES => {
            // What the buffer holds is overwritten, so it need not be cleared.
            if buffer.len() < length {
                *buffer = vec![0; length];
            }
            let written = snap::raw::Decoder::new().decompress(compressed, buffer).map_err(not_snappy)?;
            Ok(&buffer[..written])
        }
        Ok(_) | Err(snap::Error::TooBig { .. }) => Err(ApiError::too_large()),
        Err(error) => Err(not_snappy(error).into()),
    }
}
