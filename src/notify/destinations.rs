//! The addresses that messages go to: those in the settings, and those that are still owed the end of an alert.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::task::JoinSet;

use super::address::{Address, Channel, DestinationId};
use super::delivery::Route;
use super::delivery::outbox::Outbox;
use super::delivery::worker::{self, WorkerContext};
use super::fault::{Fault, FaultKind};
use super::payload::AlertPayload;
use super::receiver::Receiver;
use crate::store::{Changes, RecordKind};
use crate::telemetry::Time;

/// It holds secrets, so it is no part of the database or of a backup.
const FILE_NAME: &str = "destinations.json";
/// An address that has left the settings may be dead for good.
const RETIRED_TRIED_FOR: Duration = Duration::from_secs(86_400);

pub struct Destination {
    pub id: DestinationId,
    pub address: Address,
    /// Those that deliver here. There are none once it is retired.
    pub receivers: Vec<Receiver>,
    pub outbox: Arc<Outbox>,
    _worker: JoinSet<()>,
}

impl Destination {
    pub fn is_retired(&self) -> bool {
        self.receivers.is_empty()
    }

    pub fn wants(&self, payload: &AlertPayload) -> bool {
        self.receivers.iter().any(|receiver| receiver.wants(payload))
    }

    /// Alertmanager has repeats of its own.
    pub fn repeat_of(&self, page: &AlertPayload) -> Option<Duration> {
        let repeats = self.receivers.iter().filter(|receiver| receiver.wants(page)).filter_map(|it| it.repeat);
        repeats.min().filter(|_| !matches!(self.address.channel, Channel::Alertmanager { .. }))
    }
}

#[derive(PartialEq, Serialize, Deserialize)]
struct SavedDestination {
    address: Address,
    is_retired: bool,
}

#[derive(Default)]
pub struct Rearrangement {
    /// Each that has been retired, with the one that has its name now.
    pub successions: Vec<(DestinationId, DestinationId)>,
    /// Those that are retired no more.
    pub returned: Vec<DestinationId>,
}

pub struct Destinations {
    all: BTreeMap<DestinationId, Destination>,
    receivers: Vec<Receiver>,
    /// Each receiver's address by its name, as its files last were when they could be read.
    pinned: BTreeMap<String, Address>,
    unreadable: Vec<Fault>,
    file: PathBuf,
    saved: BTreeMap<DestinationId, SavedDestination>,
    monitor_url: String,
    context: WorkerContext,
}

impl Destinations {
    /// With those that had something open when the last run ended. They are retired unless the settings have them.
    pub fn open(data: &Path, context: WorkerContext) -> Self {
        let file = data.join(FILE_NAME);
        let saved = std::fs::read(&file).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default();
        let mut destinations = Self {
            all: BTreeMap::new(),
            receivers: Vec::new(),
            pinned: BTreeMap::new(),
            unreadable: Vec::new(),
            file,
            saved,
            monitor_url: String::new(),
            context,
        };
        for (id, address) in Vec::from_iter(destinations.saved.iter().map(|(id, it)| (id.clone(), it.address.clone())))
        {
            destinations.put(id, address, Vec::new());
        }
        destinations
    }

    pub fn all(&self) -> impl Iterator<Item = &Destination> {
        self.all.values()
    }

    pub fn get(&self, id: &DestinationId) -> Option<&Destination> {
        self.all.get(id)
    }

    pub fn configure(&mut self, receivers: Vec<Receiver>, monitor_url: &str) -> Rearrangement {
        self.receivers = receivers;
        monitor_url.clone_into(&mut self.monitor_url);
        self.pin();
        self.arrange()
    }

    /// The same, if a file now holds another key or URL.
    pub fn follow_files(&mut self) -> Option<Rearrangement> {
        self.pin().then(|| self.arrange())
    }

    fn pin(&mut self) -> bool {
        self.unreadable.clear();
        let mut pinned = BTreeMap::new();
        for Receiver { address, .. } in &self.receivers {
            let name = &address.name;
            let read = address.pinned().map_err(|error| {
                let message = format!("the receiver {name:?} keeps its last address: {error:#}");
                self.unreadable.push(Fault::new(FaultKind::ReceiverFailing, name, message));
            });
            pinned.extend(read.ok().or_else(|| self.pinned.get(name).cloned()).map(|it| (name.clone(), it)));
        }
        std::mem::replace(&mut self.pinned, pinned) != self.pinned
    }

    fn arrange(&mut self) -> Rearrangement {
        let mut wanted = BTreeMap::<_, (Address, Vec<_>)>::new();
        for receiver in &self.receivers {
            let Some(address) = self.pinned.get(&receiver.address.name) else { continue };
            let mut id = address.id();
            if wanted.get(&id).is_some_and(|(first, _)| !first.can_stand_for(address)) {
                id.0 += &address.name;
            }
            wanted.entry(id).or_insert_with(|| (address.clone(), Vec::new())).1.push(receiver.clone());
        }
        let mut changes = Rearrangement::default();
        for old in self.all.values_mut() {
            // At start-up, only the file knows how it stood.
            let was_retired = old.is_retired() && self.saved.get(&old.id).is_none_or(|it| it.is_retired);
            if wanted.contains_key(&old.id) {
                changes.returned.extend(was_retired.then(|| old.id.clone()));
                continue;
            }
            let namesake = wanted.iter().find(|(_, (address, _))| !was_retired && address.name == old.address.name);
            changes.successions.extend(namesake.map(|(new, _)| (old.id.clone(), new.clone())));
            old.receivers.clear();
            old.outbox.reroute(Route::new(old.address.clone(), true, &self.monitor_url));
        }
        for (id, (address, receivers)) in wanted {
            self.put(id, address, receivers);
        }
        changes
    }

    fn put(&mut self, id: DestinationId, address: Address, receivers: Vec<Receiver>) {
        let route = Route::new(address.clone(), receivers.is_empty(), &self.monitor_url);
        if let Some(known) = self.all.get_mut(&id) {
            known.outbox.reroute(route);
            (known.address, known.receivers) = (address, receivers);
            return;
        }
        let (outbox, mut worker) = (Arc::new(Outbox::new(route)), JoinSet::new());
        worker.spawn(worker::run(Arc::clone(&outbox), self.context.clone()));
        self.all.insert(id.clone(), Destination { id, address, receivers, outbox, _worker: worker });
    }

    /// Lets go of the retired ones that are owed nothing, or have long been dead. Returns whether there were any.
    pub fn prune(&mut self, now: Time, changes: &mut Changes) -> bool {
        let is_dead = |it: &Destination| it.outbox.messages().iter().any(|old| now.since(old.time) > RETIRED_TRIED_FOR);
        let is_over = |it: &Destination| it.outbox.is_done() || !it.address.channel.takes_alerts() || is_dead(it);
        let over: Vec<_> = self.all.extract_if(.., |_, it| it.is_retired() && is_over(it)).collect();
        for message in over.iter().flat_map(|(_, it)| it.outbox.messages()) {
            changes.delete(RecordKind::Message, message.id);
        }
        !over.is_empty()
    }

    /// Keeps the addresses where something is open or waits, or is about to for those in `staged`.
    pub fn save(&mut self, staged: &BTreeSet<&DestinationId>) {
        let is_owed = |it: &&Destination| staged.contains(&it.id) || !it.outbox.is_done();
        let owed = self.all().filter(|it| it.address.channel.takes_alerts()).filter(is_owed);
        let saved = |it: &Destination| SavedDestination { address: it.address.clone(), is_retired: it.is_retired() };
        let owed: BTreeMap<_, _> = owed.map(|it| (it.id.clone(), saved(it))).collect();
        // A disk that is full is reported by the database.
        if owed != self.saved && write_for_owner(&self.file, &owed).is_ok() {
            self.saved = owed;
        }
    }

    pub fn faults(&self, now: Time) -> impl Iterator<Item = Fault> {
        let failing = self.all().filter(|it| !it.is_retired()).filter_map(move |it| it.outbox.fault(now));
        failing.chain(self.unreadable.iter().cloned())
    }
}

/// A temporary file is one that only its owner can read.
fn write_for_owner(path: &Path, contents: &impl Serialize) -> anyhow::Result<()> {
    let mut draft = tempfile::NamedTempFile::new_in(path.with_file_name(""))?;
    draft.write_all(&serde_json::to_vec(contents)?)?;
    Ok(draft.persist(path).map(drop)?)
}
