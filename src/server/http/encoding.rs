//! A request's body: its headers, its compression, and why it may be refused.

use std::io::Read;

use axum::http::header::{CONTENT_ENCODING, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, HeaderName, StatusCode};
use axum::response::{IntoResponse, Response};
use flate2::read::MultiGzDecoder;
use tonic::Code;

use crate::engine::IngestStats;
use crate::telemetry::{MAX_BODY_BYTES, Malformed};

/// Why a request is not taken. Each protocol words this its own way.
#[derive(Debug)]
pub struct Refusal {
    pub status: StatusCode,
    pub message: String,
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.status, self.headers(), self.message + "\n").into_response()
    }
}

impl Refusal {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    pub fn headers(&self) -> Option<[(HeaderName, &'static str); 1]> {
        match self.status {
            StatusCode::UNAUTHORIZED => Some([(WWW_AUTHENTICATE, "Basic realm=\"homeostat\"")]),
            StatusCode::SERVICE_UNAVAILABLE => Some([(RETRY_AFTER, "1")]),
            _ => None,
        }
    }

    /// Of these, OTLP clients retry only `Unavailable`.
    pub fn grpc_code(&self) -> Code {
        match self.status {
            StatusCode::UNAUTHORIZED => Code::Unauthenticated,
            StatusCode::FORBIDDEN => Code::PermissionDenied,
            StatusCode::PAYLOAD_TOO_LARGE => Code::ResourceExhausted,
            StatusCode::UNSUPPORTED_MEDIA_TYPE => Code::Unimplemented,
            StatusCode::REQUEST_TIMEOUT | StatusCode::SERVICE_UNAVAILABLE => Code::Unavailable,
            _ => Code::InvalidArgument,
        }
    }

    /// For a request of which only a part was taken.
    pub fn of_part(stats: &IngestStats) -> Option<Self> {
        stats
            .refusal()
            .map(|(count, first)| Malformed(format!("{first} ({count} refused in all; the rest were kept)")).into())
    }

    pub fn unsupported(message: impl Into<String>) -> Self {
        Self { status: StatusCode::UNSUPPORTED_MEDIA_TYPE, message: message.into() }
    }

    pub fn too_large() -> Self {
        let message = format!("the body is over {} MiB, before or after decompression", MAX_BODY_BYTES >> 20);
        Self { status: StatusCode::PAYLOAD_TOO_LARGE, message }
    }
}

impl From<Malformed> for Refusal {
    fn from(malformed: Malformed) -> Self {
        Self { status: StatusCode::BAD_REQUEST, message: malformed.0 }
    }
}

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
pub type Expand = for<'a> fn(&HeaderMap, &'a [u8], &'a mut Vec<u8>) -> Result<&'a [u8], Refusal>;

pub fn decompress<'a>(headers: &HeaderMap, body: &'a [u8], buffer: &'a mut Vec<u8>) -> Result<&'a [u8], Refusal> {
    match header(headers, CONTENT_ENCODING).as_str() {
        "" | "identity" => Ok(body),
        "gzip" | "x-gzip" => expand(MultiGzDecoder::new(body), buffer),
        other => {
            Err(Refusal::unsupported(format!("the content encoding {other:?} is not supported; use gzip or none")))
        }
    }
}

pub fn expand(compressed: impl Read, buffer: &mut Vec<u8>) -> Result<&[u8], Refusal> {
    buffer.clear();
    let read = compressed.take(MAX_BODY_BYTES as u64 + 1).read_to_end(buffer);
    read.map_err(|error| Malformed(format!("the body can't be decompressed: {error}")))?;
    if buffer.len() > MAX_BODY_BYTES { Err(Refusal::too_large()) } else { Ok(buffer) }
}

/// Runs what decodes, or waits for the engine, off the threads that serve connections.
pub async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Refusal> + Send + 'static,
) -> Result<T, Refusal> {
    let failed = |error: tokio::task::JoinError| Refusal {
        status: StatusCode::INTERNAL_SERVER_ERROR,
        message: error.to_string(),
    };
    tokio::task::spawn_blocking(work).await.map_err(failed)?
}
