//! The HTTP listener's routes, and who may use each.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{delete, get, post};
use axum::{Json, Router};

use super::api::{silences, status};
use super::http::auth::Authenticator;
use super::http::error::ApiError;
use super::http::run_blocking;
use super::ingest::{alertmanager, otlp_http, pushgateway, remote_write};
use super::shared::Monitor;
use super::{api, self_metrics, ui};
use crate::config::AccessRole;

const MAX_COMMAND_BYTES: usize = 16 << 10;
const STALLED_AFTER: Duration = Duration::from_secs(60);

pub fn routes(monitor: &Arc<Monitor>, auth: &Arc<Authenticator>) -> Router {
    let pushes = post(pushgateway::push).put(pushgateway::push).delete(pushgateway::delete);
    let ingest = Router::new()
        .route("/v1/metrics", post(otlp_http::metrics))
        .route("/v1/traces", post(otlp_http::traces))
        .route("/v1/logs", post(otlp_http::logs))
        .route("/api/v1/write", post(remote_write::write))
        .route(
            "/api/v1/alertmanager",
            post(alertmanager::receive).layer(DefaultBodyLimit::max(alertmanager::MAX_BYTES)),
        )
        .route("/metrics/job/", pushes.clone())
        .route("/metrics/job/{*group}", pushes.clone())
        .route("/metrics/job@base64/{*group}", pushes);
    let read = Router::new()
        .route("/api/v1/status", get(status::status))
        .route("/api/v1/explain/{key}", get(status::explain))
        .route("/api/v1/silences", get(silences::list_silences))
        .route("/api/v1/replica", get(silences::replica))
        .route("/api/v1/overview", get(api::overview::overview))
        .route("/api/v1/requirements/{key}", get(api::requirement::requirement))
        .route("/api/v1/groups", get(api::groups::list))
        .route("/api/v1/groups/{key}", get(api::groups::one::group))
        .route("/api/v1/history/{key}", get(api::history::history))
        .route("/api/v1/report", get(api::history::report))
        .route("/api/v1/intents", get(api::intents::all))
        .route("/api/v1/intents/{id}", get(api::intents::one))
        .route("/metrics", get(metrics))
        .merge(api::series::routes())
        .merge(api::gate::routes())
        .route_layer(from_fn_with_state(Arc::clone(monitor), date));
    let admin = Router::new()
        .route("/api/v1/silences", post(silences::add_silence))
        .route("/api/v1/silences/{id}", delete(silences::expire_silence))
        .route("/api/v1/alerts/close", post(silences::close_alerts))
        .route("/api/v1/alerts/ack", post(silences::acknowledge_alerts))
        .layer(DefaultBodyLimit::max(MAX_COMMAND_BYTES));
    // The saved state and the requirements are loaded before any request is answered.
    let probes = Router::new().route("/healthz", get(health)).route("/readyz", get(async || "ready\n"));
    // These hold no data, and the page must load before it can ask for a token.
    let open = probes.merge(ui::routes()).route("/api/v1/openapi.json", get(async || Json(api::openapi::document())));
    let protect = |routes, role| auth.protect(routes, role, &monitor.rejections, ApiError::into_response);
    protect(open, None)
        .merge(protect(ingest, Some(AccessRole::Ingest)))
        .merge(protect(read, Some(AccessRole::Read)))
        .merge(protect(admin, Some(AccessRole::Admin)))
        .with_state(Arc::clone(monitor))
}

/// The monitor can answer while it has stopped evaluating, and its clock may not be the reader's.
async fn date(State(monitor): State<Arc<Monitor>>, request: Request, next: Next) -> impl IntoResponse {
    let times = [("homeostat-time", crate::clock::now()), ("homeostat-evaluated-at", monitor.evaluated_at())];
    (times.map(|(name, time)| (name, time.to_string())), next.run(request).await)
}

async fn health(State(monitor): State<Arc<Monitor>>) -> (StatusCode, &'static str) {
    match crate::clock::now().since(monitor.evaluated_at()) < STALLED_AFTER {
        true => (StatusCode::OK, "ok\n"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "evaluation has stalled\n"),
    }
}

async fn metrics(State(monitor): State<Arc<Monitor>>) -> Result<Response, ApiError> {
    let text = run_blocking(move || Ok(self_metrics::exposition(&monitor))).await?;
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text).into_response())
}
