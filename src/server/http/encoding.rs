//! A request's body: its media type and its compression.

use std::io::Read;

use axum::http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use axum::http::{HeaderMap, HeaderName};
use flate2::read::MultiGzDecoder;

use super::error::ApiError;
use crate::telemetry::{MAX_BODY_BYTES, Malformed};

/// A header's value in lower case, or the empty string.
pub fn header(headers: &HeaderMap, name: HeaderName) -> String {
    headers
        .get(name)
        .map(|value| String::from_utf8_lossy(value.as_bytes()).trim().to_ascii_lowercase())
        .unwrap_or_default()
}

/// The content type without its parameters.
pub fn media_type(headers: &HeaderMap) -> String {
    header(headers, CONTENT_TYPE).split(';').next().unwrap_or_default().trim().to_owned()
}

/// Gives a body without its compression or framing. The buffer is for the result, and holds anything.
pub type Decompress = for<'a> fn(&HeaderMap, &'a [u8], &'a mut Vec<u8>) -> Result<&'a [u8], ApiError>;

pub fn decompress<'a>(headers: &HeaderMap, body: &'a [u8], buffer: &'a mut Vec<u8>) -> Result<&'a [u8], ApiError> {
    match header(headers, CONTENT_ENCODING).as_str() {
        "" | "identity" => Ok(body),
        "gzip" | "x-gzip" => read_capped(MultiGzDecoder::new(body), buffer),
        other => {
            Err(ApiError::unsupported(format!("the content encoding {other:?} is not supported; use gzip or none")))
        }
    }
}

pub fn read_capped(compressed: impl Read, buffer: &mut Vec<u8>) -> Result<&[u8], ApiError> {
    buffer.clear();
    let read = compressed.take(MAX_BODY_BYTES as u64 + 1).read_to_end(buffer);
    read.map_err(|error| Malformed(format!("the body can't be decompressed: {error}")))?;
    if buffer.len() > MAX_BODY_BYTES { Err(ApiError::too_large()) } else { Ok(buffer) }
}
