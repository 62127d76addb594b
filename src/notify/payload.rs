//! An alert as receivers know it: labels that identify it, and annotations that describe it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::engine::{Alert, EndReason, MetricStatus};
use crate::objective::{Model, NoData};
use crate::telemetry::{Labels, Time};
use crate::text;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AlertPayload {
    /// The requirement, or the kind of fault.
    pub topic: String,
    pub labels: Labels,
    pub annotations: BTreeMap<String, String>,
    pub severity: Alert,
    /// Whether it is about missing data, whatever its severity.
    #[serde(rename = "is_silence")]
    pub is_no_data: bool,
    pub starts_at: Time,
    /// `None` while it fires.
    pub ends_at: Option<Time>,
    pub link: String,
}

impl AlertPayload {
    pub fn of(alert: Alert, model: &Model, metric: &MetricStatus, now: Time, monitor_url: &str) -> Self {
        let is_no_data = alert == Alert::NoData;
        let no_data_pages = model.objectives.iter().any(|it| it.name == metric.name && it.no_data == NoData::Critical);
        let severity = if is_no_data && no_data_pages { Alert::Critical } else { alert };
        let mut labels = alert_labels(model, &metric.name, is_no_data, severity);
        for (label, value) in &metric.group {
            labels.insert(label_for_group(label, &labels), value.clone());
        }
        let response = match severity {
            Alert::Critical => model.on_critical.join("\n"),
            Alert::Warning => model.on_warning.join("\n"),
            Alert::NoData => String::new(),
        };
        let subject = text::metric_label(&metric.name, &metric.group);
        let summary = format!("{} {}: {subject} ({})", model.key, alert.name(), model.title);
        let mut payload = Self {
            topic: model.key.to_string(),
            labels,
            annotations: owned([("summary", &summary), ("deviation_response", &response)]),
            severity,
            is_no_data,
            starts_at: metric.alert_since.unwrap_or(now),
            ends_at: None,
            link: format!("{monitor_url}/#/requirements/{}", model.key),
        };
        payload.annotations.insert("suspects".to_owned(), metric.evidence.sentences(&metric.unit).join("\n"));
        payload.describe(metric);
        payload
    }

    /// An alert about the monitor itself.
    pub fn about_monitor(name: &str, severity: Alert, summary: &str, now: Time, monitor_url: &str) -> Self {
        Self {
            topic: name.to_owned(),
            labels: owned([("alertname", name), ("severity", severity.name())]),
            annotations: owned([("summary", summary)]),
            severity,
            is_no_data: false,
            starts_at: now,
            ends_at: None,
            link: format!("{monitor_url}/"),
        }
    }

    pub fn describe(&mut self, metric: &MetricStatus) {
        let annotations = [
            ("description", metric.message.clone()),
            ("value", metric.value.map(|value| value.to_string()).unwrap_or_default()),
            ("target", metric.threshold.to_string()),
            ("notes", metric.notes.join("\n")),
        ];
        self.annotations.extend(annotations.map(|(name, text)| (name.to_owned(), text)));
        self.annotations.retain(|_, text| !text.is_empty());
    }

    /// `how` is `resolved`, `retired`, or the level that has taken its place.
    pub fn ended(mut self, how: &str, reason: Option<EndReason>, now: Time) -> Self {
        if let Some(reason) = reason {
            self.annotations.insert("end_reason".to_owned(), reason.name().to_owned());
        }
        self.annotations.insert("ended_as".to_owned(), how.to_owned());
        Self { ends_at: Some(now.max(self.starts_at)), ..self }
    }

    pub fn label(&self, name: &str) -> &str {
        self.labels.get(name).map_or("", String::as_str)
    }

    pub fn annotation(&self, name: &str) -> &str {
        self.annotations.get(name).map_or("", String::as_str)
    }

    /// The fields that Alertmanager's API and its webhook share.
    pub fn to_json(&self, ends_at: impl serde::Serialize) -> Value {
        json!({
            "labels": self.labels,
            "annotations": self.annotations,
            "startsAt": self.starts_at,
            "endsAt": ends_at,
            "generatorURL": self.link,
        })
    }
}

fn owned<const N: usize>(pairs: [(&str, &str); N]) -> Labels {
    pairs.into_iter().map(|(name, text)| (name.to_owned(), text.to_owned())).collect()
}

pub fn model_labels(model: &Model) -> Labels {
    owned([("requirement", model.key.as_str()), ("domain", model.key.domain()), ("priority", &model.priority)])
}

/// All of an alert's labels but its group's.
pub fn alert_labels(model: &Model, metric: &str, is_no_data: bool, severity: Alert) -> Labels {
    let name = if is_no_data { "RequirementNoData" } else { "RequirementBreached" };
    let mut labels = model_labels(model);
    labels.extend(owned([("alertname", name), ("metric", metric), ("severity", severity.name())]));
    labels
}

/// Alertmanager refuses a whole alert over one label name outside `[a-zA-Z_][a-zA-Z0-9_]*`.
pub fn label_for_group(label: &str, taken: &Labels) -> String {
    let ascii: String = label
        .chars()
        .map(|c| if c.is_ascii_alphanumeric() || c == '_' { c.to_string() } else { format!("_{:x}", u32::from(c)) })
        .collect();
    if taken.contains_key(&ascii) || ascii.starts_with(|c: char| c.is_ascii_digit()) {
        format!("group_{ascii}")
    } else {
        ascii
    }
}
