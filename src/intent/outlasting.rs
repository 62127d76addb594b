//! What a breach that goes on calls for, although its alert does not change: newer figures in its
//! intent, or another intent if that one has been completed.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::deviation::DeviationKind;
use super::pending::Purpose;
use super::{Pending, Shareable, Subject, Summary};
use crate::engine::{AlertTransitions, Level, State};
use crate::requirement::Key;
use crate::telemetry::Time;

/// A breach must be seen at two looks, since a replica may be just behind the one that saw it end.
const LOOK_EVERY: Duration = Duration::from_secs(5);
const RETRY_FOLLOW_UP_AFTER: Duration = Duration::from_secs(60);
/// Each renewal may be a commit, so the pause between two doubles from the first to the last of these.
const RENEWAL_PAUSES: [Duration; 2] = [Duration::from_secs(10), Duration::from_hours(1)];

/// The id of each subject's last intent, where that is completed and none is open.
pub type Completed = BTreeMap<Subject, String>;

#[derive(Default)]
pub struct Outlasting {
    looked_at: Time,
    completed: Arc<Completed>,
    /// By the completed intent: when to open its follow-up.
    follow_ups: BTreeMap<String, Time>,
    /// By each intent that is unresolved: its subject, when it is next renewed, and the pause before that.
    renewals: BTreeMap<String, (Subject, Time, Duration)>,
}

/// A requirement's open breaches, and how long a warning lasts before it calls for an intent.
pub type Breaches = (AlertTransitions, Option<Duration>);

impl Outlasting {
    /// Takes the intents as they have just been read.
    pub fn take_intents(&mut self, open: &[Arc<Summary>], completed: Arc<Completed>, now: Time) {
        let mut known = std::mem::take(&mut self.renewals);
        let first = |it: &Summary| (it.subject(), now + RENEWAL_PAUSES[0], RENEWAL_PAUSES[0]);
        let unresolved = open.iter().filter(|it| it.resolved_at.is_none());
        self.renewals =
            unresolved.map(|it| (it.id.clone(), known.remove(&it.id).unwrap_or_else(|| first(it)))).collect();
        self.completed = completed;
    }

    pub fn due(
        &mut self,
        breaches_of: impl Fn(&Key) -> Option<Breaches>,
        shareable: &Shareable,
        now: Time,
    ) -> Vec<Pending> {
        if now.distance_to(self.looked_at) < LOOK_EVERY {
            return Vec::new();
        }
        self.looked_at = now;
        let mut due = Vec::new();
        let mut renewed = BTreeMap::new();
        for (subject, at, pause) in self.renewals.values_mut().filter(|(_, at, _)| *at <= now) {
            *pause = RENEWAL_PAUSES[1].min(*pause * 2);
            *at = now + *pause;
            let all = renewed
                .entry(subject.requirement.clone())
                .or_insert_with_key(|key| Some(Pending::of(&breaches_of(key)?.0, shareable)));
            due.extend(all.as_ref().and_then(|it| it.narrowed_to(subject, Purpose::Renewal)));
        }
        let (mut waiting, mut lasting) = (std::mem::take(&mut self.follow_ups), BTreeMap::new());
        for (subject, id) in self.completed.iter() {
            let all = lasting
                .entry(&subject.requirement)
                .or_insert_with(|| calling_for_intent(breaches_of(&subject.requirement)?, shareable));
            let follow_up = all.as_ref().and_then(|it| it.narrowed_to(subject, Purpose::FollowUp(id.clone())));
            let Some(follow_up) = follow_up.filter(Pending::calls_for_intent) else { continue };
            let is_due = waiting.get(id).is_some_and(|at| *at <= now);
            let next = if is_due { now + RETRY_FOLLOW_UP_AFTER } else { waiting.remove(id).unwrap_or(now) };
            self.follow_ups.insert(id.clone(), next);
            due.extend(is_due.then_some(follow_up));
        }
        due
    }
}

/// Marks the breaches that would have opened an intent by now.
fn calling_for_intent((mut transitions, warning_after): Breaches, shareable: &Shareable) -> Option<Pending> {
    transitions.breaches.retain(|it| it.state >= State::Warning && !it.is_clearing() && !it.silenced);
    let mut pending = (!transitions.breaches.is_empty()).then(|| Pending::of(&transitions, shareable))?;
    for deviation in &mut pending.open {
        let has_lasted = warning_after.is_some_and(|it| transitions.time.since(deviation.started_at) >= it);
        deviation.calls_for_intent =
            deviation.level == Level::Critical || (has_lasted && deviation.kind == DeviationKind::Breach);
    }
    Some(pending)
}
