//! What the data folder would hold, kept in memory by the rules that the server follows.

use std::collections::BTreeMap;

use homeostat::engine::snapshot::{self, AlertRecord, Part, Snapshot};
use homeostat::engine::{AlertTransitions, Checkpoint, Engine, Recovery};
use homeostat::telemetry::Time;

#[derive(Default)]
pub struct Disk {
    pub parts: BTreeMap<String, Part>,
    pub journal: Vec<Vec<u8>>,
    alerts: BTreeMap<String, AlertRecord>,
    /// With how much of the journal it replaces.
    under_way: Option<(Checkpoint, usize)>,
    began_at: Option<Time>,
}

impl Disk {
    /// To be called after each request and evaluation.
    pub fn note(&mut self, engine: &mut Engine, transitions: &[AlertTransitions]) {
        let entries = engine.take_journal();
        self.journal.extend((!entries.is_empty()).then(|| snapshot::compress(&entries)));
        self.alerts.extend(transitions.iter().flat_map(|it| engine.save_alerts(it)).map(|it| (it.key(), it)));
    }

    /// Begins a checkpoint if one is due, or else saves one more part of it.
    pub fn work(&mut self, engine: &mut Engine, now: Time) {
        if self.under_way.is_some() {
            self.save_part(engine);
        } else if engine
            .checkpoint_interval()
            .is_some_and(|it| self.began_at.is_none_or(|at| now.distance_to(at) >= it))
        {
            self.began_at = Some(now);
            self.under_way = Some((engine.begin_checkpoint(false), self.journal.len()));
        }
    }

    /// Returns the keys of the parts that it held.
    pub fn checkpoint(&mut self, engine: &mut Engine, is_last: bool) -> Vec<String> {
        while self.save_part(engine).is_none() {}
        self.under_way = Some((engine.begin_checkpoint(is_last), self.journal.len()));
        std::iter::repeat_with(|| self.save_part(engine)).flatten().next().unwrap()
    }

    /// Once none is left, gives the keys of all.
    fn save_part(&mut self, engine: &mut Engine) -> Option<Vec<String>> {
        let Some((checkpoint, _)) = &mut self.under_way else { return Some(Vec::new()) };
        if let Some(part) = engine.next_part() {
            checkpoint.parts.push(part);
            return None;
        }
        let (Checkpoint { is_full, parts, head, began_at }, replaced) = self.under_way.take()?;
        let keys = parts.iter().map(|part| part.key.clone()).collect();
        self.parts.retain(|_, _| !is_full);
        self.parts.extend(parts.into_iter().chain([head]).map(|part| (part.key.clone(), part)));
        self.journal.drain(..replaced);
        self.alerts.retain(|_, alert| alert.is_open() || alert.at >= began_at);
        Some(keys)
    }

    /// Replaces the engine with one that knows only what is here.
    pub fn restart(&mut self, engine: &mut Engine, now: Time) -> Recovery {
        self.under_way = None;
        let snapshot = Snapshot {
            parts: self.parts.values().cloned().collect(),
            journal: self.journal.clone(),
            alerts: self.alerts.values().cloned().collect(),
            silences: engine.save_silences(),
            is_damaged: false,
        };
        let models = engine.models().iter().map(|model| (**model).clone()).collect();
        *engine = Engine::new(models, Default::default(), now);
        let recovery = engine.restore(snapshot, now);
        engine.start_journal();
        recovery
    }
}
