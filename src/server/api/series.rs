//! What `series` and `discover` read.

use std::sync::Arc;

use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::engine::Inventory;
use crate::objective::Selector;
use crate::server::http::error::ApiError;
use crate::server::http::run_blocking;
use crate::server::shared::Monitor;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SeriesFilter {
    /// A selector such as `http_requests_total` or `{job="shop"}`.
    #[serde(rename = "match")]
    selector: Option<String>,
}

impl SeriesFilter {
    fn selector(&self) -> Result<Option<Selector>, ApiError> {
        let parsed = self.selector.as_deref().map(Selector::parse).transpose();
        parsed.map_err(|why| ApiError::new(StatusCode::BAD_REQUEST, why.to_string()))
    }
}

pub fn routes() -> Router<Arc<Monitor>> {
    Router::new().route("/api/v1/series", get(list)).route("/api/v1/series/readings", get(readings))
}

/// The engine is free again before the copy is read.
fn inventory(monitor: &Monitor, selector: Option<Selector>) -> Inventory {
    monitor.engine().inventory(selector)
}

async fn list(State(monitor): State<Arc<Monitor>>, Query(filter): Query<SeriesFilter>) -> Result<Response, ApiError> {
    let selector = filter.selector()?;
    run_blocking(move || Ok(Json(inventory(&monitor, selector).list()).into_response())).await
}

async fn readings(
    State(monitor): State<Arc<Monitor>>,
    Query(filter): Query<SeriesFilter>,
) -> Result<Response, ApiError> {
    let selector = filter.selector()?;
    run_blocking(move || Ok(Json(inventory(&monitor, selector).readings()).into_response())).await
}
