//! What people can tell a running monitor: silences, acknowledgements and closings. Each is saved before its reply.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};

use super::filter::Filter;
use crate::clock;
use crate::engine::{Acknowledgement, AlertScope, Engine, Silence};
use crate::objective::Matchers;
use crate::requirement::Key;
use crate::server::http::error::ApiError;
use crate::server::http::run_blocking;
use crate::server::shared::replica::ReplicaState;
use crate::server::shared::{EvaluatorCommand, Monitor};
use crate::telemetry::{Labels, Malformed, Time, name};
use crate::text::printable;

const MAX_SILENCES: usize = 1000;
const STALE_AFTER: Duration = Duration::from_secs(15);

/// A misspelled field would widen the scope, so none is passed over.
#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SilenceRequest {
    requirement: Option<Key>,
    #[serde(rename = "match")]
    matchers: Option<Matchers>,
    metric: Option<String>,
    #[serde(default)]
    group: Labels,
    #[serde(default)]
    reason: String,
    #[serde(default)]
    author: String,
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
pub struct AddedSilence {
    #[serde(flatten)]
    silence: Silence,
    /// Says so if it covers no group yet.
    warning: Option<String>,
}

#[derive(Serialize, schemars::JsonSchema)]
pub struct ClosedAlerts {
    closed: usize,
}

#[derive(Serialize, schemars::JsonSchema)]
pub struct AcknowledgedAlerts {
    acknowledged: usize,
}

impl SilenceRequest {
    fn scope(&self, engine: &Engine) -> Result<AlertScope, Malformed> {
        let scope = AlertScope {
            requirement: self.requirement.clone(),
            matchers: self.matchers.clone(),
            metric: self.metric.clone(),
            group: self.group.iter().map(|(label, value)| (name::normalize_label(label), value.clone())).collect(),
        };
        engine.check_scope(&scope).map(|()| scope).map_err(Malformed)
    }

    fn author(&self) -> String {
        printable(Some(self.author.trim()).filter(|name| !name.is_empty()).unwrap_or("unknown"))
    }

    fn without_times(self) -> Result<Self, Malformed> {
        match self.starts_at.or(self.ends_at) {
            Some(_) => Err(Malformed("closing and acknowledging take no times; a silence does".into())),
            None => Ok(self),
        }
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

/// With a filter, those that may cover a requirement which meets it.
pub async fn list_silences(
    State(monitor): State<Arc<Monitor>>,
    Query(filter): Query<Filter>,
) -> Result<Json<SilenceList>, ApiError> {
    run_blocking(move || {
        let mut silences = monitor.engine().silences().all().to_vec();
        if let Some(filter) = filter.scope() {
            let mut models = monitor.engine().models().to_vec();
            models.retain(|model| filter.may_cover(model));
            silences.retain(|silence| models.iter().any(|model| silence.scope.may_cover(model)));
        }
        Ok(Json(SilenceList { silences }))
    })
    .await
}

pub async fn add_silence(
    State(monitor): State<Arc<Monitor>>,
    Json(request): Json<SilenceRequest>,
) -> Result<(StatusCode, Json<AddedSilence>), ApiError> {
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
        let (scope, author) = (request.scope(engine)?, request.author());
        let warning = (!engine.has_group_in(&scope)).then(|| format!("{scope} matches nothing now"));
        let SilenceRequest { reason, maintenance, .. } = request;
        let silence = Silence { id: 0, scope, reason, author, created_at: now, starts_at, ends_at, maintenance };
        Ok(AddedSilence { silence: engine.silences().add(silence), warning })
    });
    let added = silence.await?;
    let Silence { id, scope, reason, author, .. } = &added.silence;
    tracing::info!(id, author, %starts_at, %ends_at, "silenced {scope}: {}", printable(reason));
    Ok((StatusCode::CREATED, Json(added)))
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
    let request = request.without_times()?;
    let closing = change(monitor, move |engine| {
        let scope = request.scope(engine)?;
        match engine.close(&scope) {
            0 => Err(ApiError::not_found(format!("{scope} has no open alert"))),
            closed => {
                let (author, reason) = (request.author(), printable(&request.reason));
                tracing::info!(closed, author, reason, "the alerts of {scope} were closed");
                engine.silences().note_closing(scope, clock::now());
                Ok(closed)
            }
        }
    });
    Ok(Json(ClosedAlerts { closed: closing.await? }))
}

pub async fn acknowledge_alerts(
    State(monitor): State<Arc<Monitor>>,
    Json(request): Json<SilenceRequest>,
) -> Result<Json<AcknowledgedAlerts>, ApiError> {
    let request = request.without_times()?;
    let (scope, by) = (request.scope(&monitor.engine())?, request.author());
    let (done, answer) = tokio::sync::oneshot::channel();
    let acknowledgement = Acknowledgement { by: by.clone(), at: clock::now() };
    monitor.command(EvaluatorCommand::Acknowledge(scope.clone(), acknowledgement, done));
    match answer.await.unwrap_or_default() {
        0 => Err(ApiError::not_found(format!("{scope} has no open alert that anybody was told of"))),
        acknowledged => {
            tracing::info!(acknowledged, author = by, "the alerts of {scope} were acknowledged");
            Ok(Json(AcknowledgedAlerts { acknowledged }))
        }
    }
}

/// A replica that has stopped evaluating must not hold back its peers' all-clears.
pub async fn replica(State(monitor): State<Arc<Monitor>>) -> Result<Json<ReplicaState>, (StatusCode, &'static str)> {
    if clock::now().since(monitor.evaluated_at()) > STALE_AFTER {
        return Err((StatusCode::SERVICE_UNAVAILABLE, "evaluation has stalled\n"));
    }
    let silences = monitor.engine().silences().clone();
    let pages = Arc::unwrap_or_clone(monitor.runtime_status().pages);
    Ok(Json(ReplicaState { process: monitor.process.clone(), silences, pages }))
}
