//! Metrics that say much the same as the one that is asked for, under another name. Conventions rename theirs.

use std::collections::BTreeMap;

use super::{NearMiss, NearMissReason};
use crate::objective::{Objective, Selector, TelemetrySource};
use crate::telemetry::{SERVICE_LABELS, Series, name};
use crate::text;

const MAX_SHOWN: usize = 3;

pub struct Relatives<'a> {
    wanted: &'a str,
    /// The labels by which the selector names a service, with their values.
    service: Vec<(&'a str, &'a str)>,
    /// By name: the share of words that it has in common with the wanted one, and what to say.
    found: BTreeMap<String, (f64, String)>,
}

fn words(name: &str) -> Vec<&str> {
    let stem = name::stem(TelemetrySource::whole_of(name).unwrap_or(name)).0;
    let usual = |word| match word {
        "latency" | "time" => "duration",
        "requests" | "req" | "rq" => "request",
        other => other,
    };
    stem.split('_').map(usual).collect()
}

impl<'a> Relatives<'a> {
    pub fn of(objective: &'a Objective) -> Self {
        let required = objective.source.selector.iter().flat_map(Selector::required_labels);
        Self {
            wanted: objective.source.names.first().map_or("", String::as_str),
            service: required.filter(|(label, _)| SERVICE_LABELS.contains(label)).collect(),
            found: BTreeMap::new(),
        }
    }

    pub fn consider(&mut self, series: &Series) {
        let (wanted, own) = (words(self.wanted), words(&series.name));
        let shared = wanted.iter().filter(|word| own.contains(word)).count();
        let likeness = 2.0 * shared as f64 / (wanted.len() + own.len()) as f64;
        // The service's name may be under another label, as `job` is for `service_name`.
        let has = |value: &str| SERVICE_LABELS.iter().any(|label| series.label(label) == Some(value));
        let is_of_service = !self.service.is_empty() && self.service.iter().all(|(_, value)| has(value));
        let is_near = likeness >= if is_of_service { 0.5 } else { 0.7 };
        if !is_near || (!is_of_service && !self.service.is_empty()) || series.stem() == name::stem(self.wanted).0 {
            return;
        }
        let message = format!(
            "the {} `{}` {}is arriving, but `{}` is not; `homeostat series --match {}` shows its labels",
            series.kind.name(),
            series.name,
            if is_of_service { "of the same service " } else { "" },
            self.wanted,
            series.name
        );
        self.found.insert(series.name.clone(), (likeness, text::printable(&message)));
    }

    pub fn nearest(self) -> impl Iterator<Item = NearMiss> {
        let mut found: Vec<_> = self.found.into_values().collect();
        found.sort_by(|a, b| b.0.total_cmp(&a.0));
        found.into_iter().take(MAX_SHOWN).map(|(_, message)| NearMiss { reason: NearMissReason::SimilarName, message })
    }
}
