//! External alerts, as Alertmanager's webhook reports them. People have been notified already, so
//! these only become intents.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};

use crate::engine::{
    AlertChange, AlertEvent, AlertTransitions, EndReason, Engine, Level, MetricStatus, SenderReport, Threshold,
};
use crate::objective::parse::duration;
use crate::objective::{Compiled, Model, Operator};
use crate::requirement::Key;
use crate::server::shared::webhook::{WebhookAlert, WebhookAlertStatus, WebhookRequest, WebhookResponse};
use crate::server::shared::{EvaluatorCommand, Monitor};
use crate::telemetry::{ENVIRONMENT_LABELS, Labels, REPLICA_LABELS, Series, Time, environment_in};
use crate::text::printable;

pub const MAX_BYTES: usize = 8 << 20;
const MAX_OPEN: usize = 10_000;
const MAX_NAME_CHARS: usize = 120;
/// Alertmanager repeats what still fires, by default every four hours.
const FORGOTTEN_AFTER: Duration = Duration::from_secs(2 * 86_400);
const NAMING_LABELS: [&str; 6] = ["alertname", "requirement", "domain", "priority", "metric", "severity"];

pub async fn receive(
    State(monitor): State<Arc<Monitor>>,
    Json(webhook): Json<WebhookRequest>,
) -> Result<Json<WebhookResponse>, axum::http::StatusCode> {
    let (done, answer) = tokio::sync::oneshot::channel();
    monitor.command(EvaluatorCommand::ExternalAlerts(webhook.alerts, done));
    answer.await.map(Json).map_err(|_| axum::http::StatusCode::SERVICE_UNAVAILABLE)
}

#[derive(Clone, Serialize, Deserialize)]
struct ExternalAlert {
    level: Level,
    value: Option<f64>,
    starts_at: Time,
    heard_at: Time,
    has_ended: bool,
    is_recorded: bool,
    has_lasted: bool,
}

/// By requirement, and then by all labels.
#[derive(Default, Serialize, Deserialize)]
pub struct ExternalAlerts(BTreeMap<Key, BTreeMap<Labels, ExternalAlert>>);

impl ExternalAlerts {
    pub fn apply(
        &mut self,
        alerts: Vec<WebhookAlert>,
        engine: &Engine,
        compiled: &Compiled,
        now: Time,
    ) -> WebhookResponse {
        let mut stats = WebhookResponse::default();
        for alert in alerts {
            match self.apply_one(alert, engine, compiled, now) {
                Ok(()) => stats.taken += 1,
                Err(why) => *stats.ignored.entry(why).or_default() += 1,
            }
        }
        stats
    }

    fn apply_one(
        &mut self,
        alert: WebhookAlert,
        engine: &Engine,
        compiled: &Compiled,
        now: Time,
    ) -> Result<(), &'static str> {
        let label = |name| alert.labels.get(name).map_or(String::new(), |value: &String| value.to_lowercase());
        let level = match label("severity").as_str() {
            _ if alert.generator_url.contains("/#/requirements/") || label("alertname").starts_with("homeostat") => {
                return Err("Homeostat raised it");
            }
            severity if severity == "none" || label("alertname") == "requirementnodata" => {
                return Err("it is no breach");
            }
            "warning" | "warn" | "ticket" | "info" | "low" => Level::Warning,
            _ => Level::Critical,
        };
        let tag = alert.labels.get("requirement").ok_or("it has no label `requirement`")?;
        let keys: BTreeSet<_> = Series::keys_in(tag).filter_map(|tag| compiled.key_of(&tag)).collect();
        if keys.is_empty() {
            tracing::warn!(
                requirement = printable(tag),
                "an alert from Alertmanager names a requirement that no file defines"
            );
            return Err("no file defines its requirement");
        }
        let value =
            alert.annotations.get("value").and_then(|value| value.parse().ok()).filter(|value: &f64| value.is_finite());
        let new = ExternalAlert {
            level,
            value,
            starts_at: alert.starts_at.min(now),
            heard_at: now,
            has_ended: false,
            is_recorded: false,
            has_lasted: false,
        };
        let is_quiet = engine.is_quiet(&environment(&alert.labels).into_iter().collect());
        let is_full = self.0.values().map(BTreeMap::len).sum::<usize>() >= MAX_OPEN;
        for key in keys {
            match self.0.get_mut(&key).and_then(|alerts| alerts.get_mut(&alert.labels)) {
                // A late resolution of an earlier firing says nothing of this one.
                Some(open) if alert.starts_at < open.starts_at && alert.status == WebhookAlertStatus::Resolved => {}
                Some(open) => {
                    open.heard_at = now;
                    open.has_ended = alert.status == WebhookAlertStatus::Resolved;
                }
                None if alert.status == WebhookAlertStatus::Resolved => {}
                None if is_quiet || engine.model(&key).is_some_and(|model| model.is_draft) => {
                    return Err("it is about a draft or a quiet environment");
                }
                None if is_full => return Err("too many are open"),
                None => drop(self.0.entry(key).or_default().insert(alert.labels.clone(), new.clone())),
            }
        }
        Ok(())
    }

    /// What has changed for the intents. Each still needs `join`.
    pub fn transitions(&mut self, engine: &mut Engine, compiled: &Compiled, now: Time) -> Vec<AlertTransitions> {
        let mut all = Vec::new();
        for (key, alerts) in &mut self.0 {
            let model = engine.model(key).unwrap_or_else(|| Arc::new(Model::unmonitored(key.clone(), compiled)));
            let warning_after = engine.warning_after(&model);
            let mut events = Vec::new();
            alerts.retain(|labels, open| {
                let metric = status(&model, labels, open);
                let is_over = open.has_ended || now.since(open.heard_at) > FORGOTTEN_AFTER;
                let is_lasting = open.level == Level::Warning
                    && warning_after.is_some_and(|length| now.since(open.starts_at) >= length);
                let change = match (is_over, open.is_recorded) {
                    (true, false) => None,
                    (true, true) if open.has_ended => Some(AlertChange::Resolved(EndReason::Recovered)),
                    (true, true) => Some(AlertChange::Retired(EndReason::GroupGone)),
                    _ if engine.silences().cover(&model, &metric.name, &metric.group, now) => None,
                    (false, false) => Some(AlertChange::Raised(open.level.into())),
                    (false, true) => (is_lasting && !std::mem::replace(&mut open.has_lasted, true))
                        .then_some(AlertChange::WarningLasted),
                };
                open.is_recorded |= change.is_some();
                if let Some(change) = change {
                    let previous = is_over.then_some((open.level.into(), open.starts_at));
                    events.push(AlertEvent { change, previous, metric });
                }
                !is_over
            });
            if !events.is_empty() {
                all.push(AlertTransitions { is_past: false, time: now, breaches: engine.breaches(key), model, events });
            }
        }
        self.0.retain(|_, alerts| !alerts.is_empty());
        all
    }

    /// Adds the external breaches, because an intent closes every breach that an update leaves out.
    pub fn join(&self, transitions: &mut AlertTransitions) {
        let known: BTreeSet<_> = transitions.breaches.iter().map(|it| (it.name.clone(), it.group.clone())).collect();
        let recorded = self.0.get(&transitions.model.key).into_iter().flatten().filter(|(_, open)| open.is_recorded);
        let others = recorded.map(|(labels, open)| status(&transitions.model, labels, open));
        transitions.breaches.extend(others.filter(|it| !known.contains(&(it.name.clone(), it.group.clone()))));
    }
}

fn environment(labels: &Labels) -> Option<(String, String)> {
    environment_in(labels).map(|name| ("environment".to_owned(), name.clone()))
}

/// An alert that names none of the requirement's metrics stands for itself.
fn status(model: &Model, labels: &Labels, open: &ExternalAlert) -> MetricStatus {
    let objective = model.objectives.iter().find(|it| labels.get("metric") == Some(&it.name));
    let alert: String =
        printable(labels.get("alertname").map_or("An alert", String::as_str)).chars().take(MAX_NAME_CHARS).collect();
    let is_group = |label: &String| match objective {
        Some(objective) => objective.by.contains(label),
        None => !NAMING_LABELS.iter().chain(&ENVIRONMENT_LABELS).chain(&REPLICA_LABELS).any(|it| it == label),
    };
    let group = labels.clone().into_iter().filter(|(label, _)| is_group(label)).chain(environment(labels)).collect();
    let none_firing = || Threshold { operator: Operator::Equal, value: 0.0, unit: "firing alerts".to_owned() };
    let threshold = objective.map_or_else(none_firing, Threshold::of);
    let name = objective.map_or(&alert, |it| &it.name).clone();
    let value = if objective.is_some() { open.value } else { Some(1.0) };
    let with_value = open
        .value
        .filter(|_| objective.is_some())
        .map(|value| format!(", with {name} at {} {}", crate::text::number(value, &[threshold.value]), threshold.unit));
    let message = format!("Alertmanager reports that {alert} is firing{}", with_value.unwrap_or_default());
    MetricStatus {
        shareable_message: message.clone(),
        message,
        window: duration::short_duration(objective.map_or(Duration::from_secs(300), |it| it.window)),
        state: open.level.into(),
        alert: Some(open.level.into()),
        alert_since: Some(open.starts_at),
        level: Some(open.level),
        is_proven: true,
        unit: threshold.unit.clone(),
        name,
        group,
        value,
        threshold,
        low: None,
        high: None,
        certain: false,
        samples: 0,
        acknowledged: None,
        silenced: false,
        quiet: false,
        missing_edges: Vec::new(),
        notes: Vec::new(),
        last_data: None,
        data_time: None,
        senders: SenderReport::default(),
        budget: None,
        impact: None,
        terms: None,
        is_external: true,
        evidence: Default::default(),
    }
}
