//! Each change of an alert goes to the log and the history.

use crate::engine::{Alert, AlertChange, AlertTransitions, EndReason};
use crate::store::history::{History, HistoryEvent, HistoryEventKind, PreviousAlert};
use crate::text;

pub fn announce(transitions: &AlertTransitions, history: &History) {
    for event in &transitions.events {
        let Some((alert, what)) = event.change.name().zip(HistoryEventKind::of(event.change)) else { continue };
        let requirement = &transitions.model.key;
        let status = &event.metric;
        let metric = text::metric_label(&status.name, &status.group);
        let message = text::printable(&status.message);
        history.note(HistoryEvent {
            time: transitions.time,
            requirement: requirement.to_string(),
            metric: status.name.clone(),
            group: status.group.clone(),
            receiver: None,
            what,
            reason: event.change.reason(),
            message: status.message.clone(),
            previous: event.previous.map(|(alert, since)| PreviousAlert { alert, since }),
            evidence: event
                .change
                .reason()
                .is_none()
                .then(|| status.evidence.clone())
                .filter(|it| it.found_at.is_some()),
        });
        match event.change {
            AlertChange::Raised(Alert::Critical) => {
                tracing::error!(%requirement, %metric, %alert, value = status.value, "{message}")
            }
            AlertChange::Raised(_) => tracing::warn!(%requirement, %metric, %alert, value = status.value, "{message}"),
            _ => {
                tracing::info!(%requirement, %metric, %alert, reason = event.change.reason().map(EndReason::name), value = status.value, "{message}")
            }
        }
    }
}
