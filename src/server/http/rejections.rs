//! Counts of the requests and connections that were refused.

use std::sync::atomic::{AtomicU64, Ordering};

use axum::http::StatusCode;

use super::error::ApiError;

#[derive(Clone, Copy)]
pub enum RejectionReason {
    Connections,
    Forbidden,
    Malformed,
    Other,
    Overloaded,
    Slow,
    TooLarge,
    Unauthorized,
    Unsupported,
}

impl RejectionReason {
    /// Each with its value of the label `reason`.
    const ALL: [(Self, &str); 9] = [
        (Self::Connections, "connections"),
        (Self::Forbidden, "forbidden"),
        (Self::Malformed, "malformed"),
        (Self::Other, "other"),
        (Self::Overloaded, "overloaded"),
        (Self::Slow, "slow"),
        (Self::TooLarge, "too_large"),
        (Self::Unauthorized, "unauthorized"),
        (Self::Unsupported, "unsupported"),
    ];

    pub fn of(error: &ApiError) -> Self {
        match error.status {
            StatusCode::BAD_REQUEST => Self::Malformed,
            StatusCode::UNAUTHORIZED => Self::Unauthorized,
            StatusCode::FORBIDDEN => Self::Forbidden,
            StatusCode::PAYLOAD_TOO_LARGE => Self::TooLarge,
            StatusCode::UNSUPPORTED_MEDIA_TYPE => Self::Unsupported,
            StatusCode::SERVICE_UNAVAILABLE if error.is_slow => Self::Slow,
            StatusCode::SERVICE_UNAVAILABLE => Self::Overloaded,
            _ => Self::Other,
        }
    }
}

#[derive(Default)]
pub struct Rejections([AtomicU64; RejectionReason::ALL.len()]);

impl Rejections {
    pub fn count(&self, reason: RejectionReason) {
        self.0[reason as usize].fetch_add(1, Ordering::Relaxed);
    }

    pub fn totals(&self) -> impl Iterator<Item = (&'static str, u64)> {
        RejectionReason::ALL.into_iter().map(|(reason, name)| (name, self.0[reason as usize].load(Ordering::Relaxed)))
    }
}
