//! What the last run left the notifier to do.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::address::Channel;
use super::destinations::{Destination, Destinations};
use super::incident::Incident;
use super::keys::AlertKey;
use super::log::{ActiveAlert, Notified};
use super::message::{Content, Message};
use super::tickets::TicketRecord;
use crate::store::{Changes, RecordKind, Store};
use crate::telemetry::Time;

pub struct NotifierSnapshot {
    pub(super) active: BTreeMap<AlertKey, ActiveAlert>,
    /// Oldest first.
    pub(super) messages: Vec<Message>,
    pub(super) refused: Vec<Message>,
    pub(super) tickets: BTreeMap<String, TicketRecord>,
}

impl NotifierSnapshot {
    pub fn read(store: &Store) -> Self {
        let active = store.all(RecordKind::Alert).into_iter();
        let mut messages: Vec<Message> = store.all(RecordKind::Message).into_values().collect();
        messages.sort_by_key(|message| message.id);
        Self {
            active: active.map(|(key, alert)| (AlertKey::from_record(key), alert)).collect(),
            messages,
            refused: store.all(RecordKind::Refusal).into_values().collect(),
            tickets: store.all(RecordKind::Ticket),
        }
    }

    /// Data format 4 knew receivers by their names. Only the settings can say where those deliver.
    /// Its messages did not name their alerts' keys.
    pub(super) fn migrate_format4(&mut self, destinations: &Destinations, now: Time, changes: &mut Changes) {
        let named = |name: &str| destinations.all().find(|to| to.receivers.iter().any(|it| it.address.name == name));
        for (key, alert) in self.active.iter_mut().filter(|(_, alert)| !alert.told.is_empty()) {
            let told = std::mem::take(&mut alert.told);
            for to in destinations.all().filter(|to| format4_ids(to).iter().any(|id| told.contains(id))) {
                alert
                    .notified
                    .insert(to.id.clone(), Notified::new(Incident::of(&alert.payload, &to.address.channel), now));
            }
            changes.put(RecordKind::Alert, key, alert);
        }
        let keys = BTreeMap::from_iter(self.active.iter().map(|(key, alert)| (&alert.payload.labels, key)));
        for message in &mut self.messages {
            if let Content::Alerts(alerts) = &mut message.content {
                for payload in alerts.payloads.iter_mut().filter(|it| it.key.is_none()) {
                    Arc::make_mut(payload).key = keys.get(&payload.labels).copied().cloned();
                }
            }
            if let Some(to) = named(&message.destination.0) {
                message.destination = to.id.clone();
                changes.put(RecordKind::Message, message.id, message);
            }
        }
        for (old, record) in self.tickets.clone() {
            if let Some((marker, to)) = old.split_once(' ').and_then(|(marker, name)| Some((marker, named(name)?))) {
                let new = format!("{marker} {}", to.id);
                changes.delete(RecordKind::Ticket, &old);
                changes.put(RecordKind::Ticket, &new, &record);
                self.tickets.remove(&old);
                self.tickets.insert(new, record);
            }
        }
    }
}

fn format4_ids(destination: &Destination) -> Vec<String> {
    let Channel::PagerDuty(pagerduty) = &destination.address.channel else {
        return destination.receivers.iter().map(|it| it.address.receiver_name().to_owned()).collect();
    };
    let key = format!("{} {:?}", pagerduty.routing_key.reveal().unwrap_or_default(), pagerduty.source());
    vec![format!("#pagerduty-{:08x}", xxhash_rust::xxh3::xxh3_64(key.as_bytes()) >> 32)]
}
