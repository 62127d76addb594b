//! The ways in which telemetry comes in.

pub mod alertmanager;
pub mod backend;
pub mod otlp_grpc;
pub mod otlp_http;
pub mod pushgateway;
pub mod remote_write;
pub mod scrape;
pub mod statsd;

use std::sync::Arc;

use axum::body::Body;
use axum::http::HeaderMap;

use super::http::admission::Effort;
use super::http::encoding::Decompress;
use super::http::error::ApiError;
use super::http::rejections::RejectionReason;
use super::shared::Monitor;

/// Takes a request's body through admission control to `work`, and counts a refusal.
async fn admit<T: Send + 'static>(
    monitor: &Arc<Monitor>,
    headers: HeaderMap,
    body: Body,
    decompress: Decompress,
    effort: Effort,
    work: impl FnOnce(&Monitor, &HeaderMap, &[u8]) -> Result<T, ApiError> + Send + 'static,
) -> Result<T, ApiError> {
    let shared = Arc::clone(monitor);
    let work = move |headers: &HeaderMap, bytes: &[u8]| work(&shared, headers, bytes);
    let outcome = Arc::clone(&monitor.admission).admit(headers, body, decompress, effort, work).await;
    outcome.inspect_err(|error| monitor.rejections.count(RejectionReason::of(error)))
}
