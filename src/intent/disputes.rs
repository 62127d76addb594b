//! Noticing that an intent says that a breach is over while this monitor still sees it.
//!
//! A replica that has lost sight of a breach ends it. It does so only when its own alert ends, and
//! never because of what a file says, so two replicas can't take turns at ending and reopening.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::deviation::Deviation;
use super::{Pending, Shareable, Summary};
use crate::engine::{AlertTransitions, MetricStatus, State};
use crate::objective::Model;
use crate::requirement::Key;
use crate::telemetry::Time;

/// Replicas see a true recovery a second or so apart.
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Disputes {
    /// The intents to look at, by id, and since when each has been wrong.
    suspects: BTreeMap<String, (Arc<Summary>, Option<Time>)>,
    /// Each revision is disputed once, since a person may have made it so that it can't be mended.
    disputed: BTreeMap<String, Revision>,
}

type Revision = (Option<u64>, Time);

fn revision(intent: &Summary) -> Revision {
    (
        intent.version,
        intent.spans.iter().filter_map(|it| it.resolved_at).chain(intent.resolved_at).max().unwrap_or_default(),
    )
}

impl Disputes {
    /// Takes the open intents as they have just been read.
    pub fn take_intents(&mut self, open: &[Arc<Summary>]) {
        let (suspects, disputed) = (std::mem::take(&mut self.suspects), std::mem::take(&mut self.disputed));
        for intent in open {
            if disputed.get(&intent.id) == Some(&revision(intent)) {
                self.disputed.insert(intent.id.clone(), revision(intent));
            } else if intent.resolved_at.is_some() || intent.spans.iter().any(|it| it.resolved_at.is_some()) {
                let wrong_since = suspects.get(&intent.id).and_then(|(_, since)| *since);
                self.suspects.insert(intent.id.clone(), (Arc::clone(intent), wrong_since));
            }
        }
    }

    /// The updates that reopen what has been wrong for long enough. `breaches_of` gives those that are open here.
    pub fn due(
        &mut self,
        breaches_of: impl Fn(&Key) -> Option<(Arc<Model>, Vec<MetricStatus>)>,
        shareable: &Shareable,
        now: Time,
    ) -> Vec<Pending> {
        let (mut by_requirement, mut due) = (BTreeMap::new(), Vec::new());
        self.suspects.retain(|id, (intent, wrong_since)| {
            let lasting = by_requirement
                .entry(intent.requirement.clone())
                .or_insert_with_key(|key| lasting(breaches_of(key)?, shareable, now));
            let Some(lasting) = lasting else { return false };
            let denied: Vec<_> = lasting.open.iter().filter(|it| denies(intent, it)).cloned().collect();
            if denied.is_empty() {
                return false;
            }
            if now.since(*wrong_since.get_or_insert(now)) < PATIENCE {
                return true;
            }
            self.disputed.insert(id.clone(), revision(intent));
            due.push(lasting.reopening(intent.scope.clone(), denied));
            false
        });
        due
    }
}

/// Without data, this monitor knows no better than the one that ended the breach.
fn lasting(
    (model, mut breaches): (Arc<Model>, Vec<MetricStatus>),
    shareable: &Shareable,
    time: Time,
) -> Option<Pending> {
    breaches.retain(|it| !it.is_clearing() && it.state != State::NoData);
    let transitions = AlertTransitions { time, model, events: Vec::new(), breaches, is_past: false };
    (!transitions.breaches.is_empty()).then(|| Pending::of(&transitions, shareable))
}

fn denies(intent: &Summary, breach: &Deviation) -> bool {
    let is_cut_short = intent.spans.iter().any(|it| it.has_cut_short(breach));
    let mut ongoing = intent.spans.iter().filter(|it| it.resolved_at.is_none());
    let is_ongoing = ongoing.any(|it| it.is_about(&breach.metric, &breach.group) && it.level >= breach.level);
    breach.scope.is_same(&intent.scope)
        && (intent.resolved_at >= Some(breach.started_at) || (is_cut_short && !is_ongoing))
}
