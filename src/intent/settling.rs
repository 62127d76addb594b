//! When a closed intent keeps a breach from opening another.

use std::time::Duration;

use super::Stored;
use super::deviation::{Deviation, DeviationKind, items, level_in, time_in};
use crate::telemetry::Time;

const REJECTION_LASTS: Duration = Duration::from_secs(7 * 86_400);

/// Whether an intent that is closed has already dealt with `deviation`.
pub fn settles(stored: &Stored, changed_at: Option<Time>, deviation: &Deviation, now: Time) -> bool {
    let Ok(intent) = &stored.contents else { return false };
    let incident = &intent["incident"];
    let listed = items(&incident["deviations"]);
    let asked_for_measurement = asks_for_measurement(stored);
    if asked_for_measurement && deviation.kind == DeviationKind::Undecided {
        let is_same = |entry: &serde_json::Value| entry["requirement_version"] == deviation.requirement_version;
        if listed.iter().any(is_same) {
            return true;
        }
    }
    let mut metrics = items(&incident["metrics"]).iter().chain(listed.iter().map(|entry| &entry["metric"]));
    let was_rejected = stored.rejected_at(changed_at).is_some_and(|time| now < time + REJECTION_LASTS)
        && level_in(&incident["severity"]) >= Some(deviation.level)
        && metrics.any(|metric| *metric == deviation.metric);
    !asked_for_measurement && (was_rejected || listed.iter().any(|entry| deviation.is_recorded_as(entry)))
}

/// It settles no deviation that starts after this time, so for those its file need not be read.
pub fn settles_until(stored: &Stored, changed_at: Option<Time>) -> Time {
    if asks_for_measurement(stored) {
        return Time::MAX;
    }
    let listed = items(&stored.value()["incident"]["deviations"]).iter();
    let times = listed.flat_map(|entry| [&entry["started_at"], &entry["resolved_at"]]).filter_map(time_in);
    times.chain(stored.rejected_at(changed_at).map(|time| time + REJECTION_LASTS)).max().unwrap_or(Time::MIN)
}

fn asks_for_measurement(stored: &Stored) -> bool {
    stored.value()["incident"]["kind"] == serde_json::json!(DeviationKind::Undecided)
}
