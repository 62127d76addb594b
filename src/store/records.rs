//! What is saved: records, each under a kind and a key.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, BufReader, BufWriter, Write};
use std::sync::Arc;

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

#[derive(Clone, Copy, Debug)]
pub enum RecordKind {
    /// The engine's snapshot: windows, baselines, timers, alerts and silences.
    Engine,
    /// The last good text of each requirement.
    Requirements,
    /// An open alert, as receivers were told it.
    Alert,
    /// A message that waits for a receiver.
    Message,
    /// News that waits to be written to an intent.
    IntentUpdate,
    /// An intent for which a receiver has been asked to make a ticket.
    Ticket,
    /// The alerts that Alertmanager has reported.
    Reported,
}

impl RecordKind {
    fn name(self) -> &'static str {
        match self {
            Self::Engine => "engine",
            Self::Requirements => "requirements",
            Self::Alert => "alert",
            Self::Message => "message",
            Self::IntentUpdate => "intent_update",
            Self::Ticket => "ticket",
            Self::Reported => "reported",
        }
    }
}

/// The name of a kind, and a key.
pub(super) type RecordAddress = (String, String);

/// A record's bytes, as they were written. One buffer that grew to hold them would take twice their room.
#[derive(Default)]
pub(super) struct Pieces(pub Vec<Vec<u8>>);

impl Write for Pieces {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.push(bytes.to_vec());
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[derive(Default)]
pub struct Records(BTreeMap<RecordAddress, Arc<Pieces>>);

impl Records {
    pub fn all<T: DeserializeOwned>(&self, kind: RecordKind) -> Result<BTreeMap<String, T>> {
        let of_kind = self.0.iter().filter(|((name, _), _)| name == kind.name());
        let decoded = of_kind.map(|((_, key), bytes)| {
            let value = rmp_serde::from_read(BufReader::new(snap::read::FrameDecoder::new(&bytes.0.concat()[..])));
            Ok((key.clone(), value.with_context(|| format!("a record of the kind `{}` can't be read", kind.name()))?))
        });
        decoded.collect()
    }

    pub fn only<T: DeserializeOwned>(&self, kind: RecordKind) -> Result<Option<T>> {
        Ok(self.all(kind)?.into_values().next())
    }

    pub(super) fn set(&mut self, address: RecordAddress, value: Option<Arc<Pieces>>) {
        match value {
            Some(value) => self.0.insert(address, value),
            None => self.0.remove(&address),
        };
    }

    /// The engine's snapshot is large and is saved anew within seconds, so no copy is kept once it is on disk.
    pub(super) fn release_written(&mut self, unwritten: &BTreeSet<RecordAddress>) {
        self.0.retain(|address, _| address.0 != RecordKind::Engine.name() || unwritten.contains(address));
    }

    pub(super) fn addresses(&self) -> impl Iterator<Item = RecordAddress> {
        self.0.keys().cloned()
    }

    pub(super) fn changes_at(&self, addresses: impl IntoIterator<Item = RecordAddress>) -> Changes {
        Changes(addresses.into_iter().map(|address| (address.clone(), self.0.get(&address).cloned())).collect())
    }
}

/// Records to write, and to delete.
#[derive(Default)]
pub struct Changes(pub(super) Vec<(RecordAddress, Option<Arc<Pieces>>)>);

impl Changes {
    pub fn put(&mut self, kind: RecordKind, key: impl ToString, value: &impl Serialize) {
        match encode(kind, value) {
            Ok(bytes) => self.0.push(((kind.name().to_owned(), key.to_string()), Some(bytes.into()))),
            Err(error) => tracing::error!(kind = kind.name(), "a record can't be saved: {error:#}"),
        }
    }

    pub fn delete(&mut self, kind: RecordKind, key: impl ToString) {
        self.0.push(((kind.name().to_owned(), key.to_string()), None));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// Unlike JSON, MessagePack holds infinite floats. Snappy's frames add a checksum, which SQLite lacks.
/// Fields go by name, but in the engine's snapshot, which is large and saved often, they go by order.
fn encode(kind: RecordKind, value: &impl Serialize) -> Result<Pieces> {
    let mut bytes = Pieces::default();
    let mut writer = BufWriter::new(snap::write::FrameEncoder::new(&mut bytes));
    match kind {
        RecordKind::Engine => rmp_serde::encode::write(&mut writer, value)?,
        _ => rmp_serde::encode::write_named(&mut writer, value)?,
    }
    writer.flush()?;
    drop(writer);
    Ok(bytes)
}
