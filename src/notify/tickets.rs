//! Which tracker has been asked for which intent's ticket.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::time::Duration;

use super::address::DestinationId;
use super::message::Ticket;
use crate::store::{Changes, RecordKind};
use crate::telemetry::Time;

const REMEMBERED_FOR: Duration = Duration::from_secs(400 * 86_400);
/// A refusal may be for a permission or a key that somebody then mends.
const OFFER_AGAIN_AFTER: Duration = Duration::from_secs(600);

pub struct Tickets {
    /// When each was asked for, by its marker and its destination.
    asked: BTreeMap<String, Time>,
    /// When each was refused.
    refused: BTreeMap<String, Time>,
}

impl Tickets {
    pub fn new(mut asked: BTreeMap<String, Time>, now: Time, changes: &mut Changes) -> Self {
        for (key, _) in asked.extract_if(.., |_, asked_at| now.since(*asked_at) > REMEMBERED_FOR) {
            changes.delete(RecordKind::Ticket, key);
        }
        Self { asked, refused: BTreeMap::new() }
    }

    /// Returns whether it is to be sent.
    pub fn ask(&mut self, ticket: &Ticket, to: &DestinationId, now: Time, changes: &mut Changes) -> bool {
        self.refused.retain(|_, refused_at| now.since(*refused_at) < OFFER_AGAIN_AFTER);
        match self.asked.entry(key(ticket, to)) {
            Entry::Vacant(unasked) if !self.refused.contains_key(unasked.key()) => {
                changes.put(RecordKind::Ticket, unasked.key(), &now);
                unasked.insert(now);
                true
            }
            _ => false,
        }
    }

    pub fn note_refused(&mut self, ticket: &Ticket, by: &DestinationId, now: Time, changes: &mut Changes) {
        let key = key(ticket, by);
        changes.delete(RecordKind::Ticket, &key);
        self.asked.remove(&key);
        self.refused.insert(key, now);
    }

    /// The settings have changed, so what was refused may be taken now.
    pub fn forget_refusals(&mut self) {
        self.refused.clear();
    }
}

fn key(ticket: &Ticket, destination: &DestinationId) -> String {
    format!("{} {destination}", ticket.marker())
}
