//! Noticing that an intent says that a breach is over while this monitor still sees it.
//!
//! A replica that has lost sight of a breach ends it. It does so only when its own alert ends, and
//! never because of what a file says, so two replicas can't take turns at ending and reopening.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::deviation::{Deviation, MAX_LISTED};
use super::pending::Purpose;
use super::{Pending, Shareable, Subject, Summary};
use crate::engine::{AlertTransitions, MetricStatus, State};
use crate::objective::Model;
use crate::requirement::Key;
use crate::telemetry::{Labels, Time};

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
            } else if intent.was_closed
                || intent.resolved_at.is_some()
                || intent.spans.iter().any(|it| it.resolved_at.is_some())
            {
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
    ) -> Vec<(Subject, Pending)> {
        let (mut by_requirement, mut due) = (BTreeMap::new(), Vec::new());
        self.suspects.retain(|id, (intent, wrong_since)| {
            let lasting = by_requirement
                .entry(intent.requirement.clone())
                .or_insert_with_key(|key| lasting(breaches_of(key)?, shareable, now));
            let Some(Lasting { update, last_data }) = lasting else { return false };
            // Resolutions are written to the second.
            let ended_by = revision(intent).1 + Duration::from_secs(1);
            let is_newer = |it: &&Deviation| last_data.get(&(it.metric.clone(), it.group.clone())) >= Some(&ended_by);
            let denied: Vec<_> = update.open.iter().filter(|it| denies(intent, it)).filter(is_newer).cloned().collect();
            if denied.is_empty() {
                return false;
            }
            if now.since(*wrong_since.get_or_insert(now)) < PATIENCE {
                return true;
            }
            self.disputed.insert(id.clone(), revision(intent));
            let reopening = update.narrowed_to(&intent.subject(), Purpose::Reopening);
            due.extend(reopening.map(|it| (intent.subject(), Pending { open: denied, ..it })));
            false
        });
        due
    }
}

/// The breaches that go on here.
struct Lasting {
    update: Pending,
    /// By metric and shareable group. Only with data from after an end does this monitor know better.
    last_data: BTreeMap<(String, Labels), Time>,
}

fn lasting(
    (model, mut breaches): (Arc<Model>, Vec<MetricStatus>),
    shareable: &Shareable,
    time: Time,
) -> Option<Lasting> {
    breaches.retain(|it| !it.is_clearing() && it.state != State::NoData);
    breaches.sort_by_key(|it| it.last_data);
    let last_data =
        breaches.iter().filter_map(|it| Some(((it.name.clone(), shareable.keep(&it.group)), it.last_data?)));
    let last_data = last_data.collect();
    let transitions = AlertTransitions { time, model, events: Vec::new(), breaches, is_past: false };
    (!transitions.breaches.is_empty()).then(|| Lasting { update: Pending::of(&transitions, shareable), last_data })
}

fn denies(intent: &Summary, breach: &Deviation) -> bool {
    let is_cut_short = intent.spans.iter().any(|it| it.has_cut_short(breach));
    let mut ongoing = intent.spans.iter().filter(|it| it.resolved_at.is_none());
    let is_ongoing = ongoing.any(|it| it.is_about(&breach.metric, &breach.group) && it.level >= breach.level);
    breach.scope.is_same(&intent.scope)
        && (intent.resolved_at >= Some(breach.started_at)
            || (intent.was_closed && !is_ongoing && (intent.resolved_at.is_some() || intent.spans.len() < MAX_LISTED))
            || (is_cut_short && !is_ongoing))
}
