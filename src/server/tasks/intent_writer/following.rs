//! What follows from the intents as they are: tickets, pull requests, follow-ups, and reopening what a replica has ended.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::IntentWriter;
use crate::engine::AlertTransitions;
use crate::intent::{Completed, Progress, RecorderReport, Summary};
use crate::lock;
use crate::notify::{Notifier, Ticket};
use crate::requirement::Key;
use crate::server::ingest::alertmanager::ExternalAlerts;
use crate::store::{Changes, RecordKind};
use crate::telemetry::Time;

/// How long the replica that wrote something has to tell the trackers, before the others look.
const AUTHOR_FIRST: Duration = Duration::from_secs(60);

/// What the thread last found, and what it has done since the evaluator last asked.
#[derive(Default)]
pub struct Reading {
    pub open: Vec<Arc<Summary>>,
    /// Only those whose tickets are open.
    pub closed: Vec<Summary>,
    pub completed: Arc<Completed>,
    pub reports: Vec<RecorderReport>,
    pub has_pushed: bool,
}

/// When this process may tell the trackers of each open intent. They have no way to write a thing only
/// once, so replicas must not try at the same moment. `None` until the intents have been read.
#[derive(Default)]
pub struct Authorship(Option<BTreeMap<String, Turns>>);

#[derive(Clone, Copy)]
struct Turns {
    to_file: Time,
    to_comment: Time,
    progress: Progress,
}

impl Authorship {
    fn take(&mut self, reading: &Reading, now: Time) {
        let known = self.0.take();
        let mut all = BTreeMap::new();
        for intent in &reading.open {
            // The times in a file are those of its breach, which may be long before it could be written.
            let turn = |written_at| if known.is_some() { now } else { written_at } + AUTHOR_FIRST;
            let before = known.as_ref().and_then(|known| known.get(&intent.id));
            let to_file = before.map_or(turn(intent.created_at), |it| it.to_file);
            let to_comment = before
                .filter(|it| it.progress == intent.progress)
                .map_or(turn(intent.progressed_at), |it| it.to_comment);
            all.insert(intent.id.clone(), Turns { to_file, to_comment, progress: intent.progress });
        }
        for report in &reading.reports {
            if let RecorderReport::Opened { id, .. } | RecorderReport::Updated { id, has_progressed: true, .. } = report
                && let Some(turns) = all.get_mut(id)
            {
                turns.to_comment = now;
                if matches!(report, RecorderReport::Opened { .. }) {
                    turns.to_file = now;
                }
            }
        }
        self.0 = Some(all);
    }

    fn may_file(&self, intent: &Summary, now: Time) -> bool {
        self.0.as_ref().and_then(|all| all.get(&intent.id)).is_some_and(|turns| turns.to_file <= now)
    }

    fn may_comment(&self, intent: &Summary, now: Time) -> bool {
        self.0.as_ref().and_then(|all| all.get(&intent.id)).is_some_and(|turns| turns.to_comment <= now)
    }
}

impl IntentWriter {
    /// Acts on what the thread has done and read since the last call.
    pub fn follow(&mut self, notifier: &mut Notifier, external: &ExternalAlerts, now: Time, changes: &mut Changes) {
        let mut exchange = lock(&self.exchange);
        for id in exchange.done.drain(..) {
            changes.delete(RecordKind::IntentUpdate, id);
        }
        let reading = exchange.reading.take();
        drop(exchange);
        if let Some(reading) = reading {
            if reading.has_pushed {
                notifier.take_push(now, changes);
            }
            self.offer_tickets(&reading, notifier, now, changes);
            self.disputes.take_intents(&reading.open);
            self.outlasting.take_intents(&reading.open, reading.completed, now);
        }
        if self.to_writer.is_some() {
            self.reopen(notifier, now, changes);
            self.follow_lasting_breaches(external, now, changes);
        }
    }

    fn follow_lasting_breaches(&mut self, external: &ExternalAlerts, time: Time, changes: &mut Changes) {
        let breaches_of = |key: &Key| {
            let engine = self.monitor.engine_when_free();
            let model = engine.model(key)?;
            let (breaches, warning_after) = (engine.breaches(key), engine.warning_after(&model));
            let mut transitions = AlertTransitions { time, model, events: Vec::new(), breaches, is_past: false };
            external.join(&mut transitions);
            (!transitions.breaches.is_empty()).then_some((transitions, warning_after))
        };
        for pending in self.outlasting.due(breaches_of, &self.shareable, time) {
            self.stage_pending(pending, changes);
        }
    }

    fn offer_tickets(&mut self, reading: &Reading, notifier: &mut Notifier, now: Time, changes: &mut Changes) {
        self.authorship.take(reading, now);
        let with_tickets = notifier.intents_with_tickets();
        for intent in reading.open.iter().map(Arc::as_ref).chain(&reading.closed) {
            let model = self.monitor.engine().model(&intent.requirement);
            if model.is_none() && !with_tickets.contains(&intent.id) {
                continue;
            }
            let is_closed = intent.progress.outcome.is_some();
            let ticket = Ticket::about(intent, model.as_deref());
            if model.is_some() && !is_closed && self.authorship.may_file(intent, now) {
                notifier.take_ticket(&ticket, now, changes);
            }
            if is_closed || self.authorship.may_comment(intent, now) {
                notifier.take_ticket(&ticket.following(intent), now, changes);
            }
        }
        lock(&self.exchange).with_tickets = notifier.intents_with_tickets();
    }

    fn reopen(&mut self, notifier: &mut Notifier, now: Time, changes: &mut Changes) {
        let breaches_of = |key: &Key| {
            let engine = self.monitor.engine_when_free();
            Some((engine.model(key)?, engine.breaches(key)))
        };
        for (subject, pending) in self.disputes.due(breaches_of, &self.shareable, now) {
            let requirement = &subject.requirement;
            tracing::warn!(%requirement, "an intent says that a breach is over which goes on here, so it is reopened");
            notifier.doubt(&subject, now);
            self.stage_pending(pending, changes);
        }
    }
}
