//! Which label values carry a group's bad events.

use std::collections::BTreeMap;
use std::time::Duration;

use super::recent::Recent;
use super::{NewVersion, Suspect};
use crate::engine::window::event_counts::EventCounts;
use crate::objective::{Aggregate, Objective};
use crate::telemetry::Time;

const MAX_SUSPECTS: usize = 5;
/// How much more of the bad events than of the traffic a suspect carries, at the least.
const LEAST_EXCESS: f64 = 0.2;
/// How seldom chance alone may name a value of one label.
const BY_CHANCE: f64 = 0.001;
const VERSION_LABELS: [&str; 3] = ["service_version", "app_version", "version"];
const CLUSTER_LABELS: [&str; 3] = ["cluster", "cluster_name", "k8s_cluster_name"];
/// A version is new for this long, besides the time that an alert takes to open.
const NEW_FOR: Duration = Duration::from_secs(900);
/// Versions that come within this time of each other were both there when the monitor began to look.
const TOGETHER: Duration = Duration::from_secs(60);

/// The series of one group, summed by label value.
#[derive(Default)]
pub struct LabelBreakdown<'a> {
    all: [f64; 2],
    by_value: BTreeMap<(&'a str, &'a str), [f64; 2]>,
    versions: BTreeMap<&'a str, Time>,
}

impl<'a> LabelBreakdown<'a> {
    pub fn add(
        &mut self,
        labels: impl Iterator<Item = (&'a str, &'a str)>,
        first_seen: Time,
        recent: &Recent,
        now: Time,
        window: Duration,
    ) {
        let (EventCounts { total, bad, .. }, _) = recent.events(now, window);
        let add = |sum: &mut [f64; 2]| *sum = [sum[0] + total, sum[1] + bad];
        add(&mut self.all);
        for (label, value) in labels {
            add(self.by_value.entry((label, value)).or_default());
            if VERSION_LABELS.contains(&label) {
                let first = self.versions.entry(value).or_insert(first_seen);
                *first = first_seen.min(*first);
            }
        }
    }

    pub fn suspects(&self, objective: &Objective) -> Vec<Suspect> {
        // Its two sides need not be events, nor have the same labels.
        if objective.aggregate == Aggregate::Quotient {
            return Vec::new();
        }
        let [total, bad] = self.all;
        let mut found = Vec::new();
        // A label that says which events are bad explains nothing.
        let telling: Vec<_> = objective.good_or_bad_labels().collect();
        let mut by_label = BTreeMap::<_, [f64; 2]>::new();
        for ((label, _), [_, own_bad]) in &self.by_value {
            let [values, all_bad] = by_label.entry(label).or_default();
            *values += 1.0;
            *all_bad += own_bad.max(0.0);
        }
        for ((label, value), [own_total, own_bad]) in
            self.by_value.iter().filter(|((label, _), _)| !telling.contains(label))
        {
            let traffic_share = (own_total / total).clamp(0.0, 1.0);
            let bad_share = (own_bad / bad).clamp(0.0, 1.0);
            // Where `good` is another metric and lacks the label, all the events of each value look bad.
            let [values, all_bad] = by_label[label];
            let adds_up = all_bad <= bad * (1.0 + LEAST_EXCESS) && traffic_share > 0.0;
            if adds_up
                && bad_share - traffic_share >= LEAST_EXCESS
                && values * chance(bad, bad_share, traffic_share) <= BY_CHANCE
            {
                let [traffic_share, bad_share] = [traffic_share, bad_share].map(|share| (share * 1e4).round() / 1e4);
                found.push(Suspect {
                    label: (*label).to_owned(),
                    value: (*value).to_owned(),
                    traffic_share,
                    bad_share,
                });
            }
        }
        found.sort_by(|a, b| (b.bad_share - b.traffic_share).total_cmp(&(a.bad_share - a.traffic_share)));
        found.truncate(MAX_SUSPECTS);
        found
    }

    /// The cluster that is named, if only one is.
    pub fn cluster(&self) -> Option<String> {
        let mut named = self.by_value.keys().filter(|(label, _)| CLUSTER_LABELS.contains(label)).map(|(_, it)| *it);
        named.next().filter(|first| named.all(|other| other == *first)).map(str::to_owned)
    }

    pub fn new_version(&self, objective: &Objective, now: Time) -> Option<NewVersion> {
        let (version, &first_seen) = self.versions.iter().max_by_key(|(_, first_seen)| **first_seen)?;
        let follows_another =
            self.versions.values().any(|other| first_seen.since(*other) > TOGETHER.min(objective.window));
        let is_new = now.since(first_seen) <= NEW_FOR + objective.window + objective.critical.hold;
        (follows_another && is_new).then(|| NewVersion {
            version: (*version).to_owned(),
            first_seen: first_seen.floor(Duration::from_secs(1)),
        })
    }
}

/// Chernoff's bound on how likely it is that `share` of so many events fall on a part that should get `expected`.
fn chance(events: f64, share: f64, expected: f64) -> f64 {
    let surprise = |seen: f64, due: f64| if seen > 0.0 { seen * (seen / due).ln() } else { 0.0 };
    (-events * (surprise(share, expected) + surprise(1.0 - share, 1.0 - expected))).exp()
}
