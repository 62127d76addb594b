//! What `status` and `explain` read.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Deserialize;

use super::filter::Filter;
use crate::requirement::Key;
use crate::server::http::error::ApiError;
use crate::server::http::run_blocking;
use crate::server::shared::{Explanation, Monitor};

#[derive(Deserialize, JsonSchema)]
pub struct Detail {
    /// Whether each verdict says all that it is judged by, and counters at zero are listed too.
    #[serde(default)]
    terms: bool,
}

/// The reply can be large, so it is also encoded off the threads that serve connections.
pub async fn status(
    State(monitor): State<Arc<Monitor>>,
    Query(filter): Query<Filter>,
    Query(detail): Query<Detail>,
) -> Result<Response, ApiError> {
    run_blocking(move || {
        let mut status = filter.status(&monitor);
        for requirement in status.requirements.iter_mut().filter(|_| detail.terms) {
            requirement.at_zero = monitor.engine().at_zero(&requirement.id);
            let model = monitor.engine().model(&requirement.id);
            model.inspect(|it| requirement.add_terms(it));
        }
        Ok(Json(status).into_response())
    })
    .await
}

pub async fn explain(State(monitor): State<Arc<Monitor>>, Path(key): Path<Key>) -> Result<Json<Explanation>, ApiError> {
    run_blocking(move || monitor.explain(&key, false).map(Json).map_err(ApiError::not_found)).await
}
