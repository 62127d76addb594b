//! The intents in the monitor's folder, and where each leads.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::intent::{IntentHeader, Stored};
use crate::requirement::Key;
use crate::server::http::error::ApiError;
use crate::server::http::run_blocking;
use crate::server::shared::Monitor;

#[derive(Serialize, JsonSchema)]
pub struct IntentList {
    /// Those that can't be read first, then the open ones, and then the newest.
    intents: Vec<IntentHeader>,
}

#[derive(Serialize, JsonSchema)]
pub struct IntentDetail {
    #[serde(flatten)]
    header: IntentHeader,
    /// The file as it stands. People may have changed any of it.
    file: Value,
    chain: Vec<TraceLink>,
}

#[derive(Serialize, JsonSchema)]
struct TraceLink {
    requirement: Key,
    /// `breached`, `affected` or `derived`.
    role: &'static str,
    is_monitored: bool,
    code: Vec<String>,
    tests: Vec<String>,
    /// Such as that its file can't be read. The links are then those that it last had, if any are known.
    faults: Vec<String>,
}

pub async fn all(State(monitor): State<Arc<Monitor>>) -> Result<Json<IntentList>, ApiError> {
    run_blocking(move || {
        let mut intents: Vec<_> =
            monitor.intents().files().iter().map(|it| &it.kept).filter(|it| it.is_intent).cloned().collect();
        let rank = |it: &IntentHeader| (it.problem.is_some(), it.is_open);
        intents.sort_by(|a, b| (rank(b), &b.created_at, &b.id).cmp(&(rank(a), &a.created_at, &a.id)));
        Ok(Json(IntentList { intents }))
    })
    .await
}

pub async fn one(State(monitor): State<Arc<Monitor>>, Path(id): Path<String>) -> Result<Json<IntentDetail>, ApiError> {
    run_blocking(move || {
        let intent = find(&monitor, &id).ok_or_else(|| ApiError::not_found("no one intent has this id"))?;
        let (compiled, runtime) = (monitor.compiled(), monitor.runtime_status());
        let link = |requirement: Key| {
            let is_derived = intent.derived().contains(&requirement);
            let role = if intent.requirement.as_ref() == Some(&requirement) {
                "breached"
            } else if is_derived {
                "derived"
            } else {
                "affected"
            };
            let (model, faults) = (monitor.engine().model(&requirement), runtime.faults_of(&requirement));
            let last_valid = model.as_ref().filter(|_| !faults.is_empty()).map(|model| &model.links);
            let links = compiled.work.get(&requirement).or(last_valid).cloned().unwrap_or_default();
            TraceLink { role, is_monitored: model.is_some(), faults, code: links.code, tests: links.tests, requirement }
        };
        let mut chain: Vec<_> = intent.requirements().map(link).collect();
        chain.sort_by_key(|link| link.role != "breached");
        Ok(Json(IntentDetail { header: IntentHeader::of(&intent), file: intent.value().clone(), chain }))
    })
    .await
}

fn find(monitor: &Monitor, id: &str) -> Option<Stored> {
    let listing = monitor.intents();
    let found: Vec<_> = listing.files().iter().filter(|it| it.kept.id.eq_ignore_ascii_case(id.trim())).collect();
    let [only] = found[..] else { return None };
    Some(Stored::read(&only.path, None)).filter(Stored::is_intent)
}
