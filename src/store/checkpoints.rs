//! Checkpoints in the database. Each has a generation, and its parts are saved under that, a few at a time.
//! It counts once its head is there, and the parts that it replaces go in the same transaction.

use std::fs;

use anyhow::{Context, Result};
use hashbrown::HashMap;

use super::{Changes, RecordKind, Store, journal};
use crate::engine::Checkpoint;
use crate::engine::snapshot::{AlertRecord, HEAD, Part, Snapshot};
use crate::lock;

pub struct Checkpoints {
    store: Store,
    generation: u64,
    /// The generation of each part in the database.
    parts: HashMap<String, u64>,
    /// The keys of the records that go with the next head.
    replaced: Vec<String>,
}

pub(super) fn record_key(generation: u64, part: &str) -> String {
    format!("{generation}/{part}")
}

/// A record's generation and part.
fn split(record_key: &str) -> Option<(u64, &str)> {
    let (generation, part) = record_key.split_once('/')?;
    Some((generation.parse().ok()?, part))
}

/// The generation of the last checkpoint that is whole.
fn last_whole<'a>(record_keys: impl Iterator<Item = &'a str>) -> Option<u64> {
    record_keys.filter_map(split).filter(|(_, part)| part.starts_with(HEAD)).map(|(generation, _)| generation).max()
}

impl Checkpoints {
    /// Also gives what the last run has left.
    pub fn load(store: &Store) -> Result<(Self, Snapshot)> {
        let records = lock(&store.state).records.take_parts();
        let whole = last_whole(records.iter().map(|(key, _)| key.as_str()));
        let replaced: Vec<_> = records.iter().map(|(key, _)| key.clone()).collect();
        let journals = journal::generations(&store.folder);
        let newest = replaced.iter().filter_map(|key| Some(split(key)?.0)).chain(journals.last().copied()).max();
        let generation = newest.map_or(1, |newest| newest + 1);
        store.journal.begin(generation);

        let parts = records.into_iter().filter_map(|(key, bytes)| {
            let (_, part) = split(&key).filter(|(generation, _)| Some(*generation) <= whole)?;
            Some(Part { key: part.to_owned(), bytes })
        });
        let mut snapshot = Snapshot {
            parts: parts.collect(),
            journal: Vec::new(),
            alerts: store.all(RecordKind::AlertState).into_values().collect(),
            silences: store.only(RecordKind::Silences),
            is_damaged: store.has_started_over(),
        };
        for path in journals.into_iter().filter(|it| Some(*it) >= whole).map(|it| store.folder.join(journal::name(it)))
        {
            let bytes = fs::read(&path).with_context(|| format!("can't read {}", path.display()))?;
            snapshot.journal.extend(journal::pieces(&bytes).map(<[u8]>::to_vec));
        }
        Ok((Self { store: store.clone(), generation, parts: HashMap::new(), replaced }, snapshot))
    }

    /// To be called with the engine still locked, so that the journal's new file begins where the checkpoint does.
    pub fn begin(&mut self, checkpoint: &Checkpoint) {
        self.generation += 1;
        self.store.journal.begin(self.generation);
        if checkpoint.is_full {
            self.replaced.extend(self.parts.drain().map(|(part, generation)| record_key(generation, &part)));
        }
    }

    pub async fn add(&mut self, parts: Vec<Part>) {
        let changes = self.stage(parts);
        self.store.commit(changes).await;
    }

    pub async fn finish(&mut self, Checkpoint { mut parts, head, began_at, .. }: Checkpoint) {
        parts.push(head);
        let mut changes = self.stage(parts);
        for key in self.replaced.drain(..) {
            changes.delete(RecordKind::Engine, key);
        }
        self.store.commit(changes).await;
        if !self.store.is_written() {
            return;
        }
        self.store.journal.remove_before(self.generation);
        // They go with the next commit. The lock keeps an alert from opening again in between.
        let records = &mut lock(&self.store.state).records;
        let mut ended = Changes::default();
        for (key, alert) in records.all::<AlertRecord>(RecordKind::AlertState) {
            if !alert.is_open() && alert.at < began_at {
                ended.delete(RecordKind::AlertState, key);
            }
        }
        records.apply(ended);
    }

    fn stage(&mut self, parts: Vec<Part>) -> Changes {
        let mut changes = Changes::default();
        for Part { key, bytes } in parts {
            changes.put_bytes(RecordKind::Engine, record_key(self.generation, &key), bytes);
            let before = self.parts.insert(key.clone(), self.generation);
            self.replaced.extend(before.map(|generation| record_key(generation, &key)));
        }
        changes
    }
}
