//! The alerts that a receiver sees as one: an incident in PagerDuty, a webhook's group, a message in Slack.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::address::Channel;
use super::payload::{AlertPayload, NO_DATA_ALERT};
use crate::telemetry::{Labels, Time};

/// Replicas work out the same one, and it outlasts restarts.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Incident {
    /// The requirement or the kind of alert, and for PagerDuty the severity.
    pub topic: String,
    /// Its environment, its cluster, and what `incident_per` names.
    #[serde(default)]
    pub labels: Labels,
}

impl Incident {
    pub fn of(payload: &AlertPayload, channel: &Channel) -> Self {
        Self { topic: topic(&payload.topic, payload, channel), labels: payload.incident_labels.clone() }
    }

    /// For all the requirements of one place whose data stopped at about one time. A later outage pages again.
    pub fn of_outage(since: Option<Time>, payload: &AlertPayload, channel: &Channel) -> Self {
        let minute = since.map(|since| since.floor(Duration::from_secs(60)).to_string());
        let mut labels = payload.place();
        labels.extend(minute.map(|minute| ("since".to_owned(), minute)));
        Self { topic: topic(NO_DATA_ALERT, payload, channel), labels }
    }

    pub fn is_outage(&self) -> bool {
        self.subject() == NO_DATA_ALERT
    }

    /// The requirement, or the kind of alert.
    pub fn subject(&self) -> &str {
        self.topic.split('/').next().unwrap_or_default()
    }
}

/// PagerDuty would not page again for a higher severity.
fn topic(subject: &str, payload: &AlertPayload, channel: &Channel) -> String {
    match channel {
        Channel::PagerDuty(_) => format!("{subject}/{}", payload.severity.name()),
        _ => subject.to_owned(),
    }
}

impl fmt::Display for Incident {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&crate::text::metric_label(&self.topic, &self.labels))
    }
}
