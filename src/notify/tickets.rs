//! Which tracker has been asked for which intent's ticket, and what it has been told since.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::address::DestinationId;
use super::channels::reply::OFFER_AGAIN_AFTER;
use super::message::Ticket;
use crate::intent::Progress;
use crate::store::{Changes, RecordKind};
use crate::telemetry::Time;

const REMEMBERED_FOR: Duration = Duration::from_secs(400 * 86_400);
/// After so many, a breach that comes and goes gets no more comments.
const MAX_RECURRENCES: u64 = 10;

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(from = "SavedRecord")]
pub struct TicketRecord {
    asked_at: Time,
    /// Otherwise it only follows a ticket that a replica should have filed.
    is_filed: bool,
    /// `None` after a refusal.
    told: Option<Progress>,
}

/// Times are numbers here, because an untagged enum passes for a text format.
#[derive(Deserialize)]
#[serde(untagged)]
enum SavedRecord {
    Format4(i64),
    Followed { asked_at: i64, is_filed: bool, told: Option<Progress> },
}

impl From<SavedRecord> for TicketRecord {
    fn from(saved: SavedRecord) -> Self {
        let (asked_at, is_filed, told) = match saved {
            SavedRecord::Format4(asked_at) => (asked_at, true, Some(Progress::default())),
            SavedRecord::Followed { asked_at, is_filed, told } => (asked_at, is_filed, told),
        };
        Self { asked_at: Time::from_nanos(asked_at), is_filed, told }
    }
}

pub struct Tickets {
    /// By the ticket's marker and its destination.
    asked: BTreeMap<String, TicketRecord>,
    /// When each was refused.
    refused: BTreeMap<String, Time>,
}

impl Tickets {
    pub fn new(mut asked: BTreeMap<String, TicketRecord>, now: Time, changes: &mut Changes) -> Self {
        for (key, _) in asked.extract_if(.., |_, it| now.since(it.asked_at) > REMEMBERED_FOR) {
            changes.delete(RecordKind::Ticket, key);
        }
        Self { asked, refused: BTreeMap::new() }
    }

    /// Returns whether it is to be sent: a new ticket if the tracker has none, and a follow-up if it is news there.
    pub fn ask(&mut self, ticket: &Ticket, to: &DestinationId, now: Time, changes: &mut Changes) -> bool {
        let key = key(ticket, to);
        if self.refused.get(&key).is_some_and(|refused_at| now.since(*refused_at) < OFFER_AGAIN_AFTER) {
            return false;
        }
        self.refused.remove(&key);
        let unasked = TicketRecord { asked_at: now, is_filed: false, told: Some(Progress::default()) };
        let known = self.asked.get(&key).unwrap_or(&unasked);
        let record = match &ticket.follow_up {
            None if !known.is_filed => TicketRecord { is_filed: true, ..unasked },
            Some(it) if known.told != Some(it.progress) => TicketRecord { told: Some(it.progress), ..*known },
            _ => return false,
        };
        changes.put(RecordKind::Ticket, &key, &record);
        self.asked.insert(key, record);
        true
    }

    pub fn has_asked(&self, ticket: &Ticket, to: &DestinationId) -> bool {
        self.asked.contains_key(&key(ticket, to))
    }

    pub fn note_refused(&mut self, ticket: &Ticket, by: &DestinationId, now: Time, changes: &mut Changes) {
        let key = key(ticket, by);
        if ticket.follow_up.is_none() {
            changes.delete(RecordKind::Ticket, &key);
            self.asked.remove(&key);
        } else if let Some(record) = self.asked.get_mut(&key) {
            record.told = None;
            changes.put(RecordKind::Ticket, &key, record);
        }
        self.refused.insert(key, now);
    }

    /// The settings have changed, so what was refused may be taken now.
    pub fn forget_refusals(&mut self) {
        self.refused.clear();
    }

    /// The intent and the tracker of each ticket that has not been closed.
    pub fn unclosed(&self) -> impl Iterator<Item = (&str, DestinationId)> {
        let unclosed = self.asked.iter().filter(|(_, it)| it.told.is_none_or(|told| told.outcome.is_none()));
        unclosed.filter_map(|(key, _)| {
            let (marker, destination) = key.split_once(' ')?;
            Some((marker.rsplit_once('-')?.0, DestinationId(destination.to_owned())))
        })
    }
}

fn key(ticket: &Ticket, destination: &DestinationId) -> String {
    format!("{} {destination}", ticket.marker())
}

/// How an intent stands. The tracker is asked what its ticket says already, so sending it twice changes nothing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FollowUp {
    pub progress: Progress,
    resolved_at: Option<Time>,
}

pub struct Comment {
    /// What it is known by among the ticket's comments. No mark is a part of another.
    pub mark: String,
    pub text: String,
}

impl FollowUp {
    pub fn new(mut progress: Progress, resolved_at: Option<Time>) -> Self {
        if progress.recurrences >= MAX_RECURRENCES {
            (progress.recurrences, progress.is_resolved) = (MAX_RECURRENCES, false);
        }
        Self { progress, resolved_at }
    }

    /// Those that the ticket of an open intent should have.
    pub fn comments(&self) -> Vec<Comment> {
        let Progress { has_escalated, recurrences, is_resolved, .. } = self.progress;
        let comment = |mark: String, text: String| Comment { mark: format!("[homeostat {mark}]"), text };
        let escalation = has_escalated.then(|| comment("escalated".into(), "The breach has become critical.".into()));
        let recurrence = |text: &str| Some(comment(format!("recurred {recurrences}"), text.to_owned()));
        let latest = match (self.resolved_at.filter(|_| is_resolved), recurrences) {
            (Some(time), _) => Some(comment(
                format!("recovered {}", recurrences + 1),
                format!("The breach ended at {time}. This ticket is closed when its intent is completed or rejected."),
            )),
            (None, 0) => None,
            (None, MAX_RECURRENCES) => {
                recurrence("The breach keeps coming back. From now on, only the intent records that.")
            }
            (None, _) => recurrence("The breach is back."),
        };
        escalation.into_iter().chain(latest).collect()
    }
}

/// A reply that is cut short must not pass for "there is none", so this is tried again.
pub fn unreadable() -> anyhow::Error {
    anyhow::anyhow!("the tracker's reply is cut short, or is not what was asked for")
}
