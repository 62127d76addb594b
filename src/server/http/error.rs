//! Why a request is refused.

use std::time::Duration;

use axum::http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderName, StatusCode};
use axum::response::{IntoResponse, Response};
use tonic::Code;

use crate::engine::IngestStats;
use crate::telemetry::{MAX_BODY_BYTES, Malformed};

/// Each protocol words this its own way.
#[derive(Debug)]
pub struct ApiError {
    pub status: StatusCode,
    pub message: String,
    /// Whether a 503 is for a slow sender, and not for a busy monitor.
    pub is_slow: bool,
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        (self.status, self.headers(), self.message + "\n").into_response()
    }
}

impl ApiError {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), is_slow: false }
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
            StatusCode::SERVICE_UNAVAILABLE => Code::Unavailable,
            _ => Code::InvalidArgument,
        }
    }

    /// For a request of which only a part was accepted.
    pub fn partial(stats: &IngestStats) -> Option<Self> {
        stats
            .refusal()
            .map(|(count, first)| Malformed(format!("{first} ({count} refused in all; the rest were kept)")).into())
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    pub fn overloaded() -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "the monitor is overloaded; try again in a moment")
    }

    /// Not 408, after which OTLP and remote write senders must drop their data.
    pub fn too_slow(limit: Duration) -> Self {
        let message = format!("the body did not come within {limit:?}; try again");
        Self { is_slow: true, ..Self::new(StatusCode::SERVICE_UNAVAILABLE, message) }
    }

    pub fn unsupported(message: impl Into<String>) -> Self {
        Self::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, message)
    }

    pub fn too_large() -> Self {
        let message = format!("the body is over {} MiB, before or after decompression", MAX_BODY_BYTES >> 20);
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, message)
    }
}

impl From<Malformed> for ApiError {
    fn from(malformed: Malformed) -> Self {
        Self::new(StatusCode::BAD_REQUEST, malformed.0)
    }
}
