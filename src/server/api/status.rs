//! What `status` and `explain` read.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::response::{IntoResponse, Response};

use super::filter::Filter;
use crate::requirement::Key;
use crate::server::http::error::ApiError;
use crate::server::http::run_blocking;
use crate::server::shared::{Explanation, Monitor};

/// The reply can be large, so it is also encoded off the threads that serve connections.
pub async fn status(State(monitor): State<Arc<Monitor>>, Query(filter): Query<Filter>) -> Result<Response, ApiError> {
    run_blocking(move || Ok(Json(filter.status(&monitor)).into_response())).await
}

pub async fn explain(State(monitor): State<Arc<Monitor>>, Path(key): Path<Key>) -> Result<Json<Explanation>, ApiError> {
    run_blocking(move || monitor.explain(&key).map(Json).map_err(ApiError::not_found)).await
}
