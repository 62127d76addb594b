//! Where to look when an alert opens, and what is wrong with the series that are meant for an objective.

pub mod attribution;
pub mod loss;
pub mod recent;
pub mod warnings;

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::engine::snapshot::saved_struct;
use crate::telemetry::{Labels, Time};
use crate::text::{self, printable};

/// What was found when an alert opened.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Evidence {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub found_at: Option<Time>,
    /// The strongest first.
    pub suspects: Vec<Suspect>,
    /// Of a gauge. The worst first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub worst_series: Vec<WorstSeries>,
    pub new_version: Option<NewVersion>,
    /// The value about a window before the state left `ok`.
    pub value_before: Option<f64>,
    /// Of bad events.
    pub trace_ids: Vec<String>,
    /// The one that all the group's series are in. It tells the incidents of two monitors apart.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Suspect {
    pub label: String,
    pub value: String,
    pub traffic_share: f64,
    pub bad_share: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WorstSeries {
    /// The shareable ones that tell it from the others of its group.
    pub labels: Labels,
    /// In the threshold's unit.
    pub value: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NewVersion {
    pub version: String,
    pub first_seen: Time,
}

impl Evidence {
    pub fn sentences(&self, unit: &str) -> Vec<String> {
        let suspects = self.suspects.iter().map(|Suspect { label, value, traffic_share, bad_share }| {
            let [traffic, bad] =
                [traffic_share, bad_share].map(|share| text::number((share * 1000.0).round() / 10.0, &[]));
            format!("{label}={value} has {traffic}% of the events and {bad}% of the bad ones.")
        });
        let worst = Vec::from_iter(self.worst_series.iter().map(|WorstSeries { labels, value }| {
            let labels = Vec::from_iter(labels.iter().map(|(label, value)| format!("{label}={value}")));
            format!("{} at {} {unit}", labels.join(", "), text::number(*value, &[]))
        }));
        let others = [
            (!worst.is_empty()).then(|| format!("Worst series: {}.", worst.join("; "))),
            self.new_version
                .as_ref()
                .map(|new| format!("Version {} first reported at {}.", new.version, new.first_seen)),
            self.value_before.map(|value| format!("Before, the value was {} {unit}.", text::number(value, &[]))),
            (!self.trace_ids.is_empty()).then(|| format!("Traces of bad events: {}.", self.trace_ids.join(", "))),
        ];
        suspects.chain(others.into_iter().flatten()).map(|sentence| printable(&sentence)).collect()
    }
}

/// What a group notes all the time, in case an alert opens.
#[derive(Clone, Debug, Default)]
pub struct EvidenceLog {
    /// Two values from when all was well, a window apart. The newer may be on its way up already.
    baselines: [Option<(Time, f64)>; 2],
    traces: Vec<(Time, [u8; 16])>,
    /// What was found when its alert last rose.
    pub found: Option<Box<Evidence>>,
}

impl EvidenceLog {
    const MAX_TRACES: usize = 3;

    pub fn note_baseline(&mut self, value: f64, now: Time, window: Duration) {
        if self.baselines[0].is_none_or(|(time, _)| now.since(time) >= window) {
            self.baselines = [Some((now, value)), self.baselines[0]];
        }
    }

    pub fn note_trace(&mut self, id: [u8; 16], now: Time) {
        self.traces.retain(|(_, known)| *known != id);
        self.traces.drain(..self.traces.len().saturating_sub(Self::MAX_TRACES - 1));
        self.traces.push((now, id));
    }

    pub fn value_before(&self) -> Option<f64> {
        self.baselines[1].or(self.baselines[0]).map(|(_, value)| value)
    }

    pub fn trace_ids(&self, since: Time) -> Vec<String> {
        self.traces.iter().rev().filter(|(time, _)| *time > since).map(|(_, id)| hex::encode(id)).collect()
    }
}

saved_struct!(EvidenceLog: baselines, traces, found);
saved_struct!(Evidence: suspects, new_version, value_before, trace_ids, cluster, worst_series, found_at);
saved_struct!(WorstSeries: labels, value);
saved_struct!(Suspect: label, value, traffic_share, bad_share);
saved_struct!(NewVersion: version, first_seen);
