//! The keys of open alerts. Their text is what the data folder holds, so it must not change.

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::fault::Fault;
use crate::engine::MetricStatus;
use crate::requirement::Key;
use crate::telemetry::Labels;

/// Identifies an active alert: its topic, a space, and what it is about within the topic.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(transparent)]
pub struct AlertKey(String);

impl AlertKey {
    pub fn of_metric(requirement: &Key, metric: &MetricStatus) -> Self {
        Self(format!("{requirement} {}", serde_json::json!([metric.name, metric.group])))
    }

    /// The requirement, metric and group, unless it is a fault's.
    pub fn metric(&self) -> Option<(Key, String, Labels)> {
        let (requirement, rest) = self.0.split_once(' ')?;
        let (metric, group) = serde_json::from_str(rest).ok()?;
        Some((Key::parse(requirement)?, metric, group))
    }

    pub fn of_fault(fault: &Fault) -> Self {
        Self(format!("{} {}", fault.kind.name(), fault.subject))
    }

    pub fn from_record(key: String) -> Self {
        Self(key)
    }

    /// All the keys of one topic. `!` is the character after the space.
    pub fn in_topic(topic: &str) -> Range<Self> {
        Self(format!("{topic} "))..Self(format!("{topic}!"))
    }
}

impl fmt::Display for AlertKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::notify::fault::FaultKind;

    #[test]
    fn a_topic_holds_its_own_keys_and_not_those_of_a_longer_name() {
        let key = AlertKey::of_fault(&Fault::new(FaultKind::FileInvalid, "a.yml", String::new()));
        assert_eq!(key.to_string(), "HomeostatFileInvalid a.yml");
        assert!(AlertKey::in_topic("HomeostatFileInvalid").contains(&key));
        assert!(!AlertKey::in_topic("HomeostatFile").contains(&key));
    }
}
