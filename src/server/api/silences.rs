//! What people can tell a running monitor: silences, and closing an alert. Each is saved before its reply.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};

use crate::clock;
use crate::engine::{AlertScope, Engine, Silence};
use crate::requirement::Key;
use crate::server::Monitor;
use crate::server::http::encoding::{Refusal, off_thread};
use crate::telemetry::{Labels, Malformed, Time, name};
use crate::text::printable;

const MAX_SILENCES: usize = 1000;

/// A misspelled field would widen the scope, so none is passed over.
#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Order {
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
pub struct Closed {
    closed: usize,
}

impl Order {
    fn scope(&self, engine: &Engine) -> Result<AlertScope, Malformed> {
        let group = self.group.iter().map(|(label, value)| (name::normalize_label(label), value.clone())).collect();
        let scope = AlertScope { requirement: self.requirement.clone(), metric: self.metric.clone(), group };
        engine.check_scope(&scope).map(|()| scope).map_err(Malformed)
    }
}

async fn change<T: Send + 'static>(
    monitor: Arc<Monitor>,
    work: impl FnOnce(&mut Engine) -> Result<T, Refusal> + Send + 'static,
) -> Result<T, Refusal> {
    let shared = Arc::clone(&monitor);
    let outcome = off_thread(move || work(&mut shared.engine())).await?;
    monitor.save().await;
    Ok(outcome)
}

pub async fn list_silences(State(monitor): State<Arc<Monitor>>) -> Result<Json<SilenceList>, Refusal> {
    off_thread(move || Ok(Json(SilenceList { silences: monitor.engine().silences().all().to_vec() }))).await
}

pub async fn add_silence(
    State(monitor): State<Arc<Monitor>>,
    Json(order): Json<Order>,
) -> Result<(StatusCode, Json<Silence>), Refusal> {
    let (now, wrong) = (clock::now(), |why: &str| Refusal::from(Malformed(why.to_owned())));
    let starts_at = order.starts_at.unwrap_or(now);
    let ends_at = order.ends_at.ok_or_else(|| wrong("a silence needs `ends_at`"))?;
    if ends_at <= starts_at.max(now) {
        return Err(wrong("a silence must end after it starts, and in the future"));
    }
    if order.reason.trim().is_empty() {
        return Err(wrong("a silence needs a `reason`"));
    }
    let silence = change(monitor, move |engine| {
        if engine.silences().all().len() >= MAX_SILENCES {
            return Err(wrong(&format!("there are {MAX_SILENCES} silences already")));
        }
        let scope = order.scope(engine)?;
        Ok(engine.silences().add(scope, order.reason, starts_at, ends_at, order.maintenance))
    });
    let silence = silence.await?;
    tracing::info!(id = silence.id, %starts_at, %ends_at, "silenced {}: {}", silence.scope, printable(&silence.reason));
    Ok((StatusCode::CREATED, Json(silence)))
}

pub async fn expire_silence(
    State(monitor): State<Arc<Monitor>>,
    Path(id): Path<u64>,
) -> Result<Json<Silence>, Refusal> {
    let unknown = move || Refusal::new(StatusCode::NOT_FOUND, format!("there is no silence {id}; it may have ended"));
    let silence = change(monitor, move |engine| engine.silences().expire(id).ok_or_else(unknown)).await?;
    tracing::info!(id, "the silence of {} was ended", silence.scope);
    Ok(Json(silence))
}

pub async fn close_alerts(
    State(monitor): State<Arc<Monitor>>,
    Json(order): Json<Order>,
) -> Result<Json<Closed>, Refusal> {
    if order.starts_at.or(order.ends_at).is_some() {
        return Err(Malformed("closing takes no times; a silence does".into()).into());
    }
    let closing = change(monitor, move |engine| {
        let scope = order.scope(engine)?;
        match engine.close(&scope) {
            0 => Err(Refusal::new(StatusCode::NOT_FOUND, format!("{scope} has no open alert"))),
            closed => {
                tracing::info!(closed, reason = order.reason, "the alerts of {scope} were closed");
                Ok(closed)
            }
        }
    });
    Ok(Json(Closed { closed: closing.await? }))
}
