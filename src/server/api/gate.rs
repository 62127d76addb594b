//! Whether a release may go on: for `homeostat gate`, Argo Rollouts' web metric and Flagger's webhooks.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, Query, RawQuery, Request, State};
use axum::http::StatusCode;
use axum::middleware::map_request;
use axum::routing::{get, post};
use axum::{Json, Router};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::clock;
use crate::engine::{CheckKind, Conclusion, GateCheck, GateQuestion, Sides};
use crate::objective::Matchers;
use crate::objective::parse::duration;
use crate::requirement::Key;
use crate::server::http::error::ApiError;
use crate::server::http::run_blocking;
use crate::server::shared::Monitor;

const MAX_BODY_BYTES: usize = 64 << 10;

/// All are text, because Flagger's `metadata` holds nothing else.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GateRequest {
    /// Keys, with commas between them.
    requirements: String,
    /// For how long every metric must have been ok, such as `10m`.
    #[serde(rename = "for")]
    ok_for: Option<String>,
    /// How much of each error budget must be left, such as `10%`.
    budget_above: Option<String>,
    /// Matchers that pick the canary's series, such as `{version="v2"}`.
    canary: Option<String>,
    /// Matchers that pick the series to compare it with.
    baseline: Option<String>,
}

/// Flagger also sends the canary's name, namespace, phase and checksum.
#[derive(Deserialize, JsonSchema)]
pub struct FlaggerRequest {
    metadata: GateRequest,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct GateAnswer {
    /// The worst of its checks.
    pub outcome: Conclusion,
    pub checks: Vec<GateCheck>,
}

pub fn routes() -> Router<Arc<Monitor>> {
    Router::new()
        .route("/api/v1/gate", get(by_query).merge(post(by_body).route_layer(map_request(without_query))))
        .route("/api/v1/gate/flagger", post(flagger_advance).route_layer(map_request(without_query)))
        .route("/api/v1/gate/flagger/rollback", post(flagger_rollback).route_layer(map_request(without_query)))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
}

/// A check that was asked for in the wrong place must not be skipped.
async fn without_query(RawQuery(query): RawQuery, request: Request) -> Result<Request, ApiError> {
    let refusal =
        || ApiError::new(StatusCode::BAD_REQUEST, "a POST takes its parameters in the body, not in the URL".to_owned());
    query.is_none_or(|it| it.is_empty()).then_some(request).ok_or_else(refusal)
}

type Reply = Result<Json<GateAnswer>, ApiError>;

/// Argo Rollouts takes any status but 2xx for an error, so the outcome is in the body alone.
async fn by_query(State(monitor): State<Arc<Monitor>>, Query(request): Query<GateRequest>) -> Reply {
    answer(monitor, request).await
}

async fn by_body(State(monitor): State<Arc<Monitor>>, Json(request): Json<GateRequest>) -> Reply {
    answer(monitor, request).await
}

async fn flagger_advance(State(monitor): State<Arc<Monitor>>, Json(request): Json<FlaggerRequest>) -> Reply {
    only_if(Conclusion::Passed, answer(monitor, request.metadata).await?)
}

/// A `rollback` hook that succeeds rolls the canary back.
async fn flagger_rollback(State(monitor): State<Arc<Monitor>>, Json(request): Json<FlaggerRequest>) -> Reply {
    only_if(Conclusion::Failed, answer(monitor, request.metadata).await?)
}

/// Flagger reads only the status. It retries a 5xx and drops its body, but shows that of a 4xx in its events.
fn only_if(wanted: Conclusion, answer: Json<GateAnswer>) -> Reply {
    if answer.outcome == wanted {
        return Ok(answer);
    }
    let causes = answer.checks.iter().filter(|it| it.outcome == answer.outcome);
    let causes = Vec::from_iter(causes.take(3).map(|it| format!("{} {}: {}", it.requirement, it.metric, it.message)));
    Err(ApiError::new(StatusCode::PRECONDITION_FAILED, format!("{}: {}", answer.outcome.name(), causes.join(". "))))
}

async fn answer(monitor: Arc<Monitor>, request: GateRequest) -> Reply {
    let refuse = |why: String| ApiError::new(StatusCode::BAD_REQUEST, why);
    run_blocking(move || {
        let keys = request.keys().map_err(refuse)?;
        let question = request.question().map_err(refuse)?;
        let mut checks = Vec::new();
        for key in &keys {
            let of_key = monitor.engine_when_free().gate(key, &question, clock::now());
            let of_key = of_key.ok_or_else(|| ApiError::not_found(monitor.compiled().why_not_monitored(key)))?;
            checks.extend(of_key.map_err(refuse)?);
        }
        // What was asked for must not pass for want of anything to check.
        let asked = [question.budget_above.map(|_| CheckKind::Budget), question.sides.map(|_| CheckKind::Canary)];
        let is_unchecked = |kind: &CheckKind| checks.iter().all(|it| it.check != *kind || it.is_left_out());
        if let Some(kind) = asked.into_iter().flatten().find(is_unchecked) {
            let with_budget = if kind == CheckKind::Budget { " with an error budget" } else { "" };
            return Err(refuse(format!(
                "a {} check needs a percentile, or a share of events{with_budget}, and there is none in {}",
                kind.name(),
                Vec::from_iter(keys.iter().map(Key::as_str)).join(", ")
            )));
        }
        Ok(Json(GateAnswer { outcome: Conclusion::worst(checks.iter().map(|it| it.outcome)), checks }))
    })
    .await
}

impl GateRequest {
    fn keys(&self) -> Result<BTreeSet<Key>, String> {
        self.requirements.split(',').map(|key| Key::try_from(key.to_owned())).collect()
    }

    fn question(&self) -> Result<GateQuestion, String> {
        let matchers = |name: &str, text: &str| {
            text.parse::<Matchers>().map_err(|_| {
                format!("the {name} `{text}` is not a set of matchers; write it with braces, like {{version=\"v2\"}}")
            })
        };
        let sides = match (&self.canary, &self.baseline) {
            (Some(canary), Some(baseline)) => {
                Some(Sides::new(matchers("canary", canary)?, matchers("baseline", baseline)?)?)
            }
            (None, None) => None,
            _ => return Err("a canary and a baseline go together; give both".to_owned()),
        };
        let ok_for = self.ok_for.as_deref().map(duration::duration).transpose().map_err(|why| why.to_string())?;
        let budget_above = self.budget_above.as_deref().map(share).transpose()?;
        Ok(GateQuestion { ok_for: ok_for.unwrap_or_default(), budget_above, sides })
    }
}

/// Without its sign, `0.1` could be a tenth or a thousandth.
fn share(text: &str) -> Result<f64, String> {
    match duration::leading_number(text) {
        Ok((percent, "%")) if (0.0..100.0).contains(&percent) => Ok(percent / 100.0),
        _ => Err(format!("`{text}` is not a share of a budget; write a percentage below 100, such as 10%")),
    }
}
