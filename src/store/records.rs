//! What is saved: records, each under a kind and a key.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::engine::snapshot::{compress, decode};

#[derive(Clone, Copy, Debug)]
pub enum RecordKind {
    /// A part of a checkpoint of the engine.
    Engine,
    /// A group's alert in the engine, if it is open or newer than the checkpoint.
    AlertState,
    Silences,
    /// The last good text of each requirement.
    Requirements,
    /// An open alert, as receivers were told it.
    Alert,
    /// A message that waits for a receiver.
    Message,
    /// A message that its receiver has refused, until its alerts or its ticket are marked to be offered again.
    Refusal,
    /// News that waits to be written to an intent.
    IntentUpdate,
    /// An intent for which a receiver has been asked to make a ticket.
    Ticket,
    /// The alerts that Alertmanager has reported.
    Reported,
    /// The labels under which the engine knows a scrape target.
    Target,
}

impl RecordKind {
    fn name(self) -> &'static str {
        match self {
            Self::Engine => "engine",
            Self::AlertState => "alert_state",
            Self::Silences => "silences",
            Self::Requirements => "requirements",
            Self::Alert => "alert",
            Self::Message => "message",
            Self::Refusal => "refusal",
            Self::IntentUpdate => "intent_update",
            Self::Ticket => "ticket",
            Self::Reported => "reported",
            Self::Target => "target",
        }
    }

    pub(super) fn holds(self, (name, _): &RecordAddress) -> bool {
        name == self.name()
    }
}

/// The name of a kind, and a key.
pub(super) type RecordAddress = (String, String);

/// What the database should hold. A write that fails leaves it to the next.
#[derive(Default)]
pub(super) struct Records {
    /// Parts of checkpoints are large, so they are here only until they are written.
    all: BTreeMap<RecordAddress, Arc<Vec<u8>>>,
    unwritten: BTreeSet<RecordAddress>,
    /// Those that have been dropped because they could not be read.
    pub unreadable: Vec<String>,
}

impl Records {
    pub fn load(&mut self, address: RecordAddress, value: Vec<u8>) {
        self.all.insert(address, value.into());
    }

    pub fn apply(&mut self, changes: Changes) {
        for (address, value) in changes.0 {
            match value {
                Some(value) => self.all.insert(address.clone(), value),
                None => self.all.remove(&address),
            };
            self.unwritten.insert(address);
        }
    }

    pub fn all<T: DeserializeOwned>(&mut self, kind: RecordKind) -> BTreeMap<String, T> {
        let (mut read, mut dropped) = (BTreeMap::new(), Changes::default());
        for ((name, key), bytes) in self.all.iter().filter(|(address, _)| kind.holds(address)) {
            match decode(bytes) {
                Some(value) => drop(read.insert(key.clone(), value)),
                None => {
                    self.unreadable.push(format!("{name} {key}"));
                    dropped.delete(kind, key);
                }
            }
        }
        self.apply(dropped);
        read
    }

    /// The keys and bytes of the parts of checkpoints.
    pub fn take_parts(&mut self) -> Vec<(String, Vec<u8>)> {
        let parts = self.all.iter().filter(|(address, _)| RecordKind::Engine.holds(address));
        let parts: Vec<_> = parts.map(|((_, key), bytes)| (key.clone(), Arc::clone(bytes))).collect();
        self.release_written_parts();
        parts.into_iter().map(|(key, bytes)| (key, Arc::unwrap_or_clone(bytes))).collect()
    }

    pub fn release_written_parts(&mut self) {
        self.all.retain(|address, _| !RecordKind::Engine.holds(address) || self.unwritten.contains(address));
    }

    pub fn take_unwritten(&mut self) -> Changes {
        let unwritten = std::mem::take(&mut self.unwritten).into_iter();
        Changes(unwritten.map(|address| (address.clone(), self.all.get(&address).cloned())).collect())
    }

    pub fn note_unwritten(&mut self, changes: Changes) {
        self.unwritten.extend(changes.0.into_iter().map(|(address, _)| address));
    }

    /// For a database that has started over.
    pub fn note_all_unwritten(&mut self) {
        self.unwritten.extend(self.all.keys().cloned());
    }
}

/// Records to write, and to delete.
#[derive(Default)]
pub struct Changes(pub(super) Vec<(RecordAddress, Option<Arc<Vec<u8>>>)>);

impl Changes {
    /// Fields go by name, so a record's type may gain optional ones.
    pub fn put(&mut self, kind: RecordKind, key: impl ToString, value: &impl Serialize) {
        match rmp_serde::to_vec_named(value) {
            Ok(bytes) => self.put_bytes(kind, key, compress(&bytes)),
            Err(error) => tracing::error!(kind = kind.name(), "a record can't be saved: {error:#}"),
        }
    }

    pub(super) fn put_bytes(&mut self, kind: RecordKind, key: impl ToString, bytes: Vec<u8>) {
        self.0.push(((kind.name().to_owned(), key.to_string()), Some(bytes.into())));
    }

    pub fn delete(&mut self, kind: RecordKind, key: impl ToString) {
        self.0.push(((kind.name().to_owned(), key.to_string()), None));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
