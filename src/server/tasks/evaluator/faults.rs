//! Gathering what is wrong with the monitor itself.

use std::time::Duration;

use tokio::time::Instant;

use crate::engine::{Engine, Stall};
use crate::notify::{Fault, FaultKind, Notifier};
use crate::objective::parse::duration::short_duration;
use crate::store::Store;
use crate::telemetry::Time;

const LOOK_FOR_DAMAGE_EVERY: Duration = Duration::from_secs(8);

/// Those that other tasks have reported stand until their next report.
#[derive(Default)]
pub struct Faults {
    pub of_files: Vec<Fault>,
    pub of_peers: Vec<Fault>,
    pub of_settings: Option<Fault>,
    of_database: Vec<Fault>,
    looked_for_damage_at: Option<Instant>,
}

impl Faults {
    pub fn reported(&mut self, store: &Store) -> Vec<Fault> {
        if self.looked_for_damage_at.is_none_or(|time| time.elapsed() >= LOOK_FOR_DAMAGE_EVERY) {
            self.looked_for_damage_at = Some(Instant::now());
            self.of_database = store.set_aside().iter().map(|path| damage(path)).collect();
        }
        let mut faults = [&self.of_files[..], &self.of_database, &self.of_peers, self.of_settings.as_slice()].concat();
        if let Some(why) = store.trouble() {
            let message = format!("the state can't be saved, so a restart would lose it: {why}");
            faults.push(Fault::new(FaultKind::StateNotSaved, "data", message));
        }
        faults
    }
}

pub fn of_engine(engine: &Engine, notifier: &Notifier, now: Time) -> Vec<Fault> {
    let mut faults = Vec::new();
    faults.extend(engine.incomplete().map(|(model, metric, why)| {
        let subject = format!("{} {metric}", model.key);
        Fault::new(FaultKind::ObjectiveIncomplete, &subject, format!("{subject} is {why}")).about(model)
    }));
    if let Some((objectives, why)) = engine.outage(now) {
        let message = format!("the backend fails, and {objectives} of its objectives have no verdict: {why}");
        faults.push(Fault::new(FaultKind::BackendFailing, "backend", message));
    }
    for Stall { pipeline, senders, behind_by, is_proven } in engine.stalls() {
        let behind_by = short_duration(Duration::from_secs(behind_by.as_secs()));
        let message = format!(
            "{pipeline} has stalled, and is {behind_by} behind: nothing comes from any of its senders ({senders})"
        );
        let fault = Fault::new(FaultKind::TelemetryStalled, pipeline, message);
        faults.extend((is_proven || notifier.has_raised(&fault)).then_some(fault));
    }
    faults
}

fn damage(path: &std::path::Path) -> Fault {
    let message = format!(
        "the database was damaged, so what could not be read has started over; it is kept as {}, and this alert ends when that is moved away",
        path.display()
    );
    Fault::new(FaultKind::DatabaseDamaged, path.file_name().unwrap_or_default().display(), message)
}
