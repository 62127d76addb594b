//! An alert as receivers know it: labels that identify it, and annotations that describe it.

use std::collections::BTreeMap;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::keys::AlertKey;
use crate::engine::{Alert, EndReason, MetricStatus};
use crate::intent::Subject;
use crate::objective::Model;
use crate::requirement::Key;
use crate::telemetry::{Labels, Time};
use crate::text;

pub const NO_DATA_ALERT: &str = "RequirementNoData";
/// The label of a page that has joined the incident of a requirement that it depends on.
pub const CAUSE_LABEL: &str = "caused_by";
/// How an alert ends in an incident that it has left for another.
pub const MOVED: &str = "moved";
/// Annotations whose names end so are shown as links.
const LINK_SUFFIX: &str = "_url";

/// Where alerts link to.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sites {
    pub monitor_url: String,
    /// It holds `{trace_id}`.
    pub trace_url: Option<String>,
}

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
    /// What sets its incident apart from the topic's others.
    #[serde(default)]
    pub incident_labels: Labels,
    #[serde(default)]
    pub depends_on: Vec<Key>,
    #[serde(default)]
    pub last_data: Option<Time>,
    /// For a breach: what its intent is found by.
    #[serde(default)]
    pub subject: Option<Subject>,
    /// Set once it is open.
    #[serde(default)]
    pub key: Option<AlertKey>,
}

impl AlertPayload {
    pub fn of(alert: Alert, model: &Model, metric: &MetricStatus, now: Time, sites: &Sites) -> Self {
        let is_no_data = alert == Alert::NoData;
        let severity = model.objective(&metric.name).map_or(alert, |objective| alert.severity(objective));
        let labels = with_group(alert_labels(model, &metric.name, is_no_data, severity), &metric.group);
        let response = match severity {
            Alert::Critical => model.on_critical.join("\n"),
            Alert::Warning => model.on_warning.join("\n"),
            Alert::NoData => String::new(),
        };
        let subject = text::metric_label(&metric.name, &metric.group);
        let summary = format!("{} {}: {subject} ({})", model.key, alert.name(), model.title);
        let suspects = metric.evidence.sentences(&metric.unit).join("\n");
        let mut annotations =
            owned([("summary", &summary), ("deviation_response", &response), ("suspects", &suspects)]);
        annotations.extend(model.urls.iter().map(|(name, url)| (link_annotation(name), url.clone())));
        for (number, id) in (1..).zip(&metric.evidence.trace_ids) {
            let url = sites.trace_url.as_ref().map(|url| url.replace("{trace_id}", id));
            annotations.extend(url.map(|url| (link_annotation(&format!("trace_{number}")), url)));
        }
        let starts_at = metric.alert_since.unwrap_or(now);
        let mut payload = Self {
            topic: model.key.to_string(),
            labels,
            annotations,
            severity,
            is_no_data,
            starts_at,
            ends_at: None,
            link: link_to(&model.key, metric, starts_at, &sites.monitor_url),
            incident_labels: incident_labels(model, &metric.name, &metric.group, metric.evidence.cluster.as_ref()),
            depends_on: model.depends_on.clone(),
            last_data: metric.last_data,
            subject: (!is_no_data).then(|| Subject::of(model, &metric.name, &metric.group)),
            key: None,
        };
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
            incident_labels: Labels::new(),
            depends_on: Vec::new(),
            last_data: None,
            subject: None,
            key: None,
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

    /// `how` is `resolved`, `retired`, `moved`, or the level that has taken its place.
    pub fn ended(mut self, how: &str, reason: Option<EndReason>, now: Time) -> Self {
        if let Some(reason) = reason {
            self.annotations.insert("end_reason".to_owned(), reason.name().to_owned());
        }
        self.annotations.insert("ended_as".to_owned(), how.to_owned());
        Self { ends_at: Some(now.max(self.starts_at)), ..self }
    }

    pub fn name_intent(&mut self, id: &str, monitor_url: &str) {
        let url = format!("{monitor_url}/#/intents/{}", encoded(id));
        self.annotations.extend([("intent".to_owned(), id.to_owned()), (link_annotation("intent"), url)]);
    }

    pub fn is_firing(&self) -> bool {
        self.ends_at.is_none()
    }

    /// Its environment and cluster.
    pub fn place(&self) -> Labels {
        let is_place = |(label, _): &(&String, &String)| matches!(label.as_str(), "environment" | "cluster");
        self.incident_labels.iter().filter(is_place).map(|(label, value)| (label.clone(), value.clone())).collect()
    }

    pub fn is_page(&self) -> bool {
        self.is_firing() && self.severity == Alert::Critical
    }

    /// Each as its text and its URL, the monitor's own first.
    pub fn links(&self) -> impl Iterator<Item = (String, &str)> {
        let named = self.annotations.iter().filter_map(|(name, url)| {
            let text = match name.strip_suffix(LINK_SUFFIX)? {
                "intent" => self.annotation("intent").to_owned(),
                name => name.replace('_', " "),
            };
            Some((text, url.as_str()))
        });
        std::iter::once(("Homeostat".to_owned(), self.link.as_str())).chain(named)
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

fn link_annotation(name: &str) -> String {
    format!("{}{LINK_SUFFIX}", name.trim_end_matches(LINK_SUFFIX))
}

fn encoded(text: &str) -> String {
    const KEPT: percent_encoding::AsciiSet = NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b':');
    utf8_percent_encode(text, &KEPT).to_string()
}

/// Opens that metric and group at that time.
fn link_to(requirement: &Key, metric: &MetricStatus, at: Time, monitor_url: &str) -> String {
    let group = metric.group.iter().map(|(label, value)| format!("&group.{}={}", encoded(label), encoded(value)));
    let (group, at) = (group.collect::<String>(), at.timestamp().strftime("%FT%TZ"));
    format!("{monitor_url}/#/requirements/{requirement}?metric={}{group}&at={at}", encoded(&metric.name))
}

/// `cluster` is the one that the group's series name.
pub fn incident_labels(model: &Model, metric: &str, group: &Labels, cluster: Option<&String>) -> Labels {
    let named = |label: &str| group.get(label).or(model.labels.get(label));
    let places = [("environment", named("environment")), ("cluster", named("cluster").or(cluster))];
    let mut labels = model.incident_labels(metric, group);
    labels.extend(places.into_iter().filter_map(|(label, value)| Some((label.to_owned(), value?.clone()))));
    labels
}

/// All of an alert's labels but its group's.
pub fn alert_labels(model: &Model, metric: &str, is_no_data: bool, severity: Alert) -> Labels {
    let name = if is_no_data { NO_DATA_ALERT } else { "RequirementBreached" };
    let mut labels = model.labels.clone();
    labels.extend(owned([("alertname", name), ("metric", metric), ("severity", severity.name())]));
    labels
}

pub fn with_group(mut labels: Labels, group: &Labels) -> Labels {
    for (label, value) in group {
        labels.insert(label_for_group(label, &labels), value.clone());
    }
    labels
}

/// Alertmanager refuses a whole alert over one label name outside `[a-zA-Z_][a-zA-Z0-9_]*`.
pub fn label_for_group(label: &str, taken: &Labels) -> String {
    let mut ascii: String = label
        .chars()
        .map(|c| if c.is_ascii_alphanumeric() || c == '_' { c.to_string() } else { format!("_{:x}", u32::from(c)) })
        .collect();
    while taken.contains_key(&ascii) || ascii == CAUSE_LABEL || ascii.starts_with(|c: char| c.is_ascii_digit()) {
        ascii.insert_str(0, "group_");
    }
    ascii
}
