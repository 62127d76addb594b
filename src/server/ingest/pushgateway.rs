//! Pushes in the manner of a Pushgateway, at `/metrics/job/NAME/LABEL/VALUE…`.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::http::header::CONTENT_ENCODING;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use percent_encoding::percent_decode_str;

use super::admit;
use crate::clock;
use crate::server::http::admission::Effort;
use crate::server::http::encoding;
use crate::server::http::error::ApiError;
use crate::server::http::run_blocking;
use crate::server::shared::Monitor;
use crate::telemetry::exposition::{self, ExpositionFormat, Timing};
use crate::telemetry::{Batch, Kind, Labels, Malformed, Point, Protocol, Replaced, ResourceScope, Value};

/// PUT replaces all of the group's gauges, and POST those with the names that it has.
pub async fn push(
    State(monitor): State<Arc<Monitor>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Body,
) -> Result<StatusCode, ApiError> {
    admit(&monitor, headers, body, decompress, Effort::Unknown, move |monitor, headers, bytes| {
        let (mut batch, scope) = group(&uri, if method == Method::PUT { Replaced::All } else { Replaced::SameNames })?;
        let now = clock::now();
        exposition::decode(
            bytes,
            ExpositionFormat::of_media_type(&encoding::media_type(headers)),
            Timing::Pushed(now),
            &mut batch,
            scope,
        )?;
        let mut seen = hashbrown::HashSet::new();
        if let Some(twice) = batch.samples().find(|sample| !seen.insert(sample.id())) {
            return Err(Malformed(format!("a series of {:?} is in the push twice", twice.name())).into());
        }
        let push_time = batch.metric(scope, "push_time_seconds", "", Kind::Gauge);
        batch.push(push_time, Point::at(now, Value::Number(now.timestamp().as_duration().as_secs_f64())));
        Ok(ApiError::partial(&monitor.ingest(&batch)))
    })
    .await?
    .map_or(Ok(StatusCode::OK), Err)
}

pub async fn delete(State(monitor): State<Arc<Monitor>>, uri: Uri) -> Result<StatusCode, ApiError> {
    run_blocking(move || Ok(monitor.ingest(&group(&uri, Replaced::All)?.0))).await.map(|_| StatusCode::ACCEPTED)
}

fn decompress<'a>(headers: &HeaderMap, bytes: &'a [u8], buffer: &'a mut Vec<u8>) -> Result<&'a [u8], ApiError> {
    match encoding::header(headers, CONTENT_ENCODING).as_str() {
        "snappy" => encoding::read_capped(snap::read::FrameDecoder::new(bytes), buffer),
        _ => encoding::decompress(headers, bytes, buffer),
    }
}

fn group(uri: &Uri, replaced: Replaced) -> Result<(Batch, ResourceScope), Malformed> {
    let mut batch = Batch::new(Protocol::Push);
    for (label, value) in &path_labels(uri.path())? {
        batch.label(label, value);
    }
    let scope = batch.sender("push");
    batch.replace(scope, replaced);
    Ok((batch, scope))
}

fn path_labels(path: &str) -> Result<Labels, Malformed> {
    let malformed = |why: &str| Malformed(format!("the path {why}; write it like /metrics/job/NAME/LABEL/VALUE"));
    let decoded = |part| percent_decode_str(part).decode_utf8().map_err(|_| malformed("is not UTF-8"));
    let parts: Vec<_> = path.trim_end_matches('/').split('/').skip(2).collect();
    let mut labels = Labels::new();
    for pair in parts.chunks(2) {
        let [label, value] = pair else { return Err(malformed("has a label without a value")) };
        let label = decoded(label)?;
        let value = decoded(value)?;
        let (label, value) = match label.strip_suffix("@base64") {
            Some(label) => {
                let bytes = BASE64_URL_SAFE_NO_PAD.decode(value.trim_end_matches('=')).ok();
                let text = bytes.and_then(|bytes| String::from_utf8(bytes).ok());
                (label, text.ok_or_else(|| malformed("has a value that is not URL-safe base64"))?)
            }
            None => (label.as_ref(), value.into_owned()),
        };
        if label.is_empty() || label.starts_with("__") || labels.insert(label.to_owned(), value).is_some() {
            return Err(malformed("has a label whose name is empty, reserved or repeated"));
        }
    }
    labels.get("job").filter(|job| !job.is_empty()).ok_or_else(|| malformed("names no job"))?;
    Ok(labels)
}
