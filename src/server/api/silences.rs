//! What people can tell a running monitor: silences, and closing an alert. Each is saved before its reply.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};

use crate::clock;
use crate::engine::{AlertScope, Engine, Silence};
use crate::requirement::Key;
use crate::server::http::error::ApiError;
use crate::server::http::run_blocking;
use crate::server::shared::Monitor;
use crate::telemetry::{Labels, Malformed, Time, name};
use crate::text::printable;

const MAX_SILENCES: usize = 1000;

/// A misspelled field would widen the scope, so none is passed over.
#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SilenceRequest {
    requirement: Key,
    metric: Option<String>,
    #[serde(default)]
    group: Labels,
    #[serde(default)]
    reason: String,
    starts_at: Option<Time>,
    ends_at: Option<Time>,
    /// For a silence: whether its events are left out of error budgets.
    #[serde(default)]
    maintenance: bool,
}

#[derive(Serialize, schemars::JsonSchema)]
pub struct SilenceList {
    silences: Vec<Silence>,
}

#[derive(Serialize, schemars::JsonSchema)]
pub struct ClosedAlerts {
    closed: usize,
}

impl SilenceRequest {
    fn scope(&self, engine: &Engine) -> Result<AlertScope, Malformed> {
        let group = self.group.iter().map(|(label, value)| (name::normalize_label(label), value.clone())).collect();
        let scope = AlertScope { requirement: self.requirement.clone(), metric: self.metric.clone(), group };
        engine.check_scope(&scope).map(|()| scope).map_err(Malformed)
    }
}

async fn change<T: Send + 'static>(
    monitor: Arc<Monitor>,
    work: impl FnOnce(&mut Engine) -> Result<T, ApiError> + Send + 'static,
) -> Result<T, ApiError> {
    let shared = Arc::clone(&monitor);
    let outcome = run_blocking(move || work(&mut shared.engine())).await?;
    monitor.save().await;
    Ok(outcome)
}

pub async fn list_silences(State(monitor): State<Arc<Monitor>>) -> Result<Json<SilenceList>, ApiError> {
    run_blocking(move || Ok(Json(SilenceList { silences: monitor.engine().silences().all().to_vec() }))).await
}

pub async fn add_silence(
    State(monitor): State<Arc<Monitor>>,
    Json(request): Json<SilenceRequest>,
) -> Result<(StatusCode, Json<Silence>), ApiError> {
    let now = clock::now();
    let invalid = |why: &str| ApiError::from(Malformed(why.to_owned()));
    let starts_at = request.starts_at.unwrap_or(now);
    let ends_at = request.ends_at.ok_or_else(|| invalid("a silence needs `ends_at`"))?;
    if ends_at <= starts_at.max(now) {
        return Err(invalid("a silence must end after it starts, and in the future"));
    }
    if request.reason.trim().is_empty() {
        return Err(invalid("a silence needs a `reason`"));
    }
    let silence = change(monitor, move |engine| {
        if engine.silences().all().len() >= MAX_SILENCES {
            return Err(invalid(&format!("there are {MAX_SILENCES} silences already")));
        }
        let scope = request.scope(engine)?;
        Ok(engine.silences().add(scope, request.reason, starts_at, ends_at, request.maintenance))
    });
    let silence = silence.await?;
    tracing::info!(id = silence.id, %starts_at, %ends_at, "silenced {}: {}", silence.scope, printable(&silence.reason));
    Ok((StatusCode::CREATED, Json(silence)))
}

pub async fn expire_silence(
    State(monitor): State<Arc<Monitor>>,
    Path(id): Path<u64>,
) -> Result<Json<Silence>, ApiError> {
    let unknown = move || ApiError::not_found(format!("there is no silence {id}; it may have ended"));
    let silence = change(monitor, move |engine| engine.silences().expire(id).ok_or_else(unknown)).await?;
    tracing::info!(id, "the silence of {} was ended", silence.scope);
    Ok(Json(silence))
}

pub async fn close_alerts(
    State(monitor): State<Arc<Monitor>>,
    Json(request): Json<SilenceRequest>,
) -> Result<Json<ClosedAlerts>, ApiError> {
    if request.starts_at.or(request.ends_at).is_some() {
        return Err(Malformed("closing takes no times; a silence does".into()).into());
    }
    let closing = change(monitor, move |engine| {
        let scope = request.scope(engine)?;
        match engine.close(&scope) {
            0 => Err(ApiError::not_found(format!("{scope} has no open alert"))),
            closed => {
                tracing::info!(closed, reason = request.reason, "the alerts of {scope} were closed");
                Ok(closed)
            }
        }
    });
    Ok(Json(ClosedAlerts { closed: closing.await? }))
}
