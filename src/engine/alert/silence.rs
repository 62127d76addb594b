//! What people have asked not to be told: silences, and the alerts that they have closed.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::scope::AlertScope;
use crate::engine::snapshot::saved_struct;
use crate::objective::Model;
use crate::telemetry::{Labels, Time};

/// How long a replica may be down, and still learn of a closing.
const CLOSINGS_KEPT_FOR: Duration = Duration::from_secs(7 * 86_400);
const MAX_CLOSINGS: usize = 1000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Silence {
    pub id: u64,
    #[serde(flatten)]
    pub scope: AlertScope,
    pub reason: String,
    #[serde(default)]
    pub author: String,
    #[serde(default)]
    pub created_at: Time,
    pub starts_at: Time,
    pub ends_at: Time,
    /// Whether its events are left out of error budgets.
    #[serde(default)]
    pub maintenance: bool,
}

impl Silence {
    /// Replicas may have given it different ids.
    fn is_copy_of(&self, other: &Self) -> bool {
        (self.created_at, self.ends_at, &self.scope) == (other.created_at, other.ends_at, &other.scope)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Closing {
    pub scope: AlertScope,
    pub at: Time,
    /// For one that came from a peer: the groups that it has closed here. What opens again after that stays open.
    #[serde(skip)]
    pub followed: Option<BTreeSet<String>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Silences {
    /// In force, or still to come.
    list: Vec<Silence>,
    last_id: u64,
    /// Those that people have ended early, so that a replica's copy ends too.
    expired: Vec<Silence>,
    closings: Vec<Closing>,
}

impl Silences {
    /// It keeps its id if that has never been used here.
    pub fn add(&mut self, silence: Silence) -> Silence {
        self.last_id = silence.id.max(self.last_id.saturating_add(1));
        let silence = Silence { id: self.last_id, ..silence };
        self.list.push(silence.clone());
        silence
    }

    pub fn expire(&mut self, id: u64) -> Option<Silence> {
        let silence = self.list.extract_if(.., |silence| silence.id == id).next()?;
        self.expired.push(silence.clone());
        Some(silence)
    }

    pub fn all(&self) -> &[Silence] {
        &self.list
    }

    pub fn note_closing(&mut self, scope: AlertScope, at: Time) {
        self.closings.push(Closing { scope, at, followed: None });
    }

    pub(in crate::engine) fn closings(&mut self) -> &mut [Closing] {
        &mut self.closings
    }

    /// Takes in what people have told a replica. Returns whether any of it was news.
    pub fn merge(&mut self, replica: &Self, now: Time) -> bool {
        let known = |it: &Self| (it.last_id, it.expired.len(), it.closings.len());
        let before = known(self);
        for ended in replica.expired.iter().filter(|it| it.ends_at > now) {
            if !self.expired.iter().any(|own| own.is_copy_of(ended)) {
                self.list.retain(|own| !own.is_copy_of(ended));
                self.expired.push(ended.clone());
            }
        }
        for silence in replica.list.iter().filter(|it| it.ends_at > now) {
            if !self.list.iter().chain(&self.expired).any(|own| own.is_copy_of(silence)) {
                self.add(silence.clone());
            }
        }
        for closing in replica.closings.iter().filter(|it| now.since(it.at) < CLOSINGS_KEPT_FOR) {
            if !self.closings.iter().any(|own| (own.at, &own.scope) == (closing.at, &closing.scope)) {
                self.closings.push(Closing { followed: Some(BTreeSet::new()), ..closing.clone() });
            }
        }
        known(self) != before
    }

    pub(in crate::engine) fn forget_ended(&mut self, now: Time) {
        self.list.retain(|silence| silence.ends_at > now);
        self.expired.retain(|silence| silence.ends_at > now);
        self.closings.retain(|closing| now.since(closing.at) < CLOSINGS_KEPT_FOR);
        self.closings.sort_by_key(|closing| std::cmp::Reverse(closing.at));
        self.closings.truncate(MAX_CLOSINGS);
    }

    /// For an alert that is not the engine's.
    pub fn cover(&self, model: &Model, metric: &str, group: &Labels, now: Time) -> bool {
        self.in_force(now).any(|silence| silence.scope.covers(model, metric, group))
    }

    pub fn in_force(&self, now: Time) -> impl Iterator<Item = &Silence> {
        self.list.iter().filter(move |silence| silence.starts_at <= now)
    }
}

saved_struct!(Silence: id, scope, reason, author, created_at, starts_at, ends_at, maintenance);
saved_struct!(Closing: scope, at, followed);
saved_struct!(Silences: list, last_id, expired, closings);
