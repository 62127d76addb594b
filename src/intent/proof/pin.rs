//! What has breached, as the intent keeps it: the measurement, the limits and the groups.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::engine::{EndReason, MetricStatus, Threshold};
use crate::intent::{Shareable, items};
use crate::objective::{Model, Objective, Terms};
use crate::telemetry::{Labels, name};

/// Past so many, one entry stands for all the others.
const MAX_GROUPS: usize = 100;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pin {
    pub metric: String,
    /// Whether the alert came from another system, which alone sees it recover.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_external: bool,
    /// `None` for such an alert that names no metric of the requirement.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub terms: Option<Terms>,
    pub groups: Vec<PinnedGroup>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PinnedGroup {
    /// A value that is not shareable is given as its digest.
    pub labels: Labels,
    /// Why its last alert ended. It is null while one is open.
    #[serde(default)]
    pub end_reason: Option<EndReason>,
}

fn digest(value: &str) -> String {
    format!("digest-{:016x}", xxhash_rust::xxh3::xxh3_64(value.as_bytes()))
}

/// A fix replaces processes. It replaces no node, and to a web server a `host` is a site.
fn is_lasting(label: &str) -> bool {
    !name::is_of_a_process(label) || label == "host" || label.contains("node")
}

/// A process is left out, unless it has an incident or a limit of its own.
pub fn labels_to_pin(model: &Model, status: &MetricStatus, shareable: &Shareable) -> Labels {
    let has_own = |label: &String, it: &Objective| {
        it.incident_per.contains(label) || it.overrides.iter().any(|it| it.groups.mentions(label))
    };
    let lasting = status
        .group
        .iter()
        .filter(|(label, _)| is_lasting(label) || model.objective(&status.name).is_some_and(|it| has_own(label, it)));
    let shown = |label, value: &String| if shareable.labels().contains(label) { value.clone() } else { digest(value) };
    lasting.map(|(label, value)| (label.clone(), shown(label, value))).collect()
}

impl PinnedGroup {
    /// Whether it is this group, or stands for it among others.
    pub fn covers(&self, group: &Labels) -> bool {
        self.labels
            .iter()
            .all(|(label, pinned)| group.get(label).is_some_and(|it| it == pinned || digest(it) == *pinned))
    }
}

impl Pin {
    pub fn of(model: &Model, breach: &MetricStatus, shareable: &Shareable) -> Self {
        Self {
            metric: breach.name.clone(),
            is_external: breach.is_external,
            terms: model.objective(&breach.name).map(|it| Terms::of(model, it.for_group(&breach.group))),
            groups: vec![PinnedGroup { labels: labels_to_pin(model, breach, shareable), end_reason: None }],
        }
    }

    /// `None` if it pins nothing, or nothing that can be read.
    pub fn all_in(incident: &Value) -> Option<Vec<Self>> {
        let is_whole = |all: &Vec<Self>| !all.is_empty() && all.iter().all(|it| !it.groups.is_empty());
        Vec::deserialize(&incident["pinned"]).ok().filter(is_whole)
    }

    /// As much as the deviations say. How they ended is not taken on trust.
    pub fn from_deviations(incident: &Value) -> Vec<Self> {
        #[derive(Deserialize)]
        struct Listed {
            metric: String,
            #[serde(default)]
            group: Labels,
            threshold: Threshold,
            window: String,
        }
        let pin = |Listed { metric, mut group, threshold, window }| {
            group.retain(|label, _| is_lasting(label));
            let terms = Some(Terms::partial(threshold.condition(), &threshold.unit, &window));
            Self { metric, is_external: false, terms, groups: vec![PinnedGroup { labels: group, end_reason: None }] }
        };
        items(&incident["deviations"]).iter().filter_map(|it| Listed::deserialize(it).ok()).map(pin).collect()
    }

    /// Adds its groups to `all`, as open. No fix could meet two measurements of one metric, so the first stands.
    pub fn join(&self, all: &mut Vec<Self>) {
        let is_remeasured = |known: &Self| {
            known.metric == self.metric
                && known.terms.as_ref().map(|it| &it.measurement) != self.terms.as_ref().map(|it| &it.measurement)
        };
        if all.iter().any(is_remeasured) {
            return;
        }
        let place = all.iter().position(|it| it.metric == self.metric && it.terms == self.terms).unwrap_or_else(|| {
            all.push(Self { groups: Vec::new(), ..self.clone() });
            all.len() - 1
        });
        let known = &mut all[place].groups;
        for mut group in self.groups.iter().cloned() {
            if known.len() >= MAX_GROUPS && !known.iter().any(|it| it.labels == group.labels) {
                // What all have in common keeps it to the intent's subject.
                group.labels.retain(|label, value| known.iter().all(|it| it.labels.get(label) == Some(value)));
            }
            match known.iter_mut().find(|it| it.labels == group.labels) {
                Some(known) => known.end_reason = None,
                None => known.push(group),
            }
        }
    }
}
