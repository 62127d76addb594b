//! The updates that wait. Each subject's wait apart, so that one intent holds up no other.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::intent::deviation::Deviation;
use crate::intent::subject::Scope;
use crate::intent::{Pending, Subject};

/// How many updates of one subject may wait for a file that can't be written.
const MAX_WAITING: usize = 100;

/// Oldest first.
#[derive(Clone, Default)]
pub struct Backlog(pub(super) Vec<Waiting>);

/// What a transition means for one subject.
#[derive(Clone)]
pub(super) struct Waiting {
    pub pending: Arc<Pending>,
    pub scope: Scope,
    /// Whether it was found to belong in an intent that exists.
    pub is_for_existing: bool,
}

impl Waiting {
    pub fn subject(&self) -> Subject {
        self.scope.subject(&self.pending.brief.key)
    }

    pub fn breaches(&self) -> impl Iterator<Item = &Deviation> {
        self.pending.open.iter().filter(|it| it.scope.is_same(&self.scope))
    }
}

impl Backlog {
    pub fn extend(&mut self, all: impl IntoIterator<Item = Pending>) {
        for pending in all.into_iter().map(Arc::new) {
            let part =
                |scope: &Scope| Waiting { pending: Arc::clone(&pending), scope: scope.clone(), is_for_existing: false };
            self.0.extend(pending.scopes.iter().map(part));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Those of which a part still waits.
    pub fn ids(&self) -> BTreeSet<u64> {
        self.0.iter().map(|it| it.pending.id).collect()
    }

    /// Keeps each subject's first update that calls for an intent, and its latest ones.
    pub fn thin(&mut self) {
        let mut left = BTreeMap::<Subject, (usize, bool)>::new();
        for waiting in &self.0 {
            left.entry(waiting.subject()).or_default().0 += 1;
        }
        self.0.retain(|waiting| {
            let Some((count, has_lead)) = left.get_mut(&waiting.subject()) else { return true };
            *count -= 1;
            let is_lead = waiting.breaches().any(|it| it.calls_for_intent) && !std::mem::replace(has_lead, true);
            is_lead || *count < MAX_WAITING
        });
    }
}
