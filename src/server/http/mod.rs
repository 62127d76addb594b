//! What every route shares: connections, tokens, bodies and errors.

pub mod admission;
pub mod auth;
mod buffer_pool;
pub mod encoding;
pub mod error;
mod inline_budget;
pub mod listener;
pub mod rejections;

use axum::http::StatusCode;

use error::ApiError;

/// Runs what decodes, or waits for the engine, off the threads that serve connections.
pub async fn run_blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, ApiError> + Send + 'static,
) -> Result<T, ApiError> {
    let joined = tokio::task::spawn_blocking(work).await;
    joined.map_err(|error| ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?
}
