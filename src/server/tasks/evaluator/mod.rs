//! The loop that decides. In each round, the alerts that have changed are committed with their
//! notifications, and only then does anybody hear of them.

mod announcing;
mod faults;

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::task::block_in_place;
use tokio::time::{Instant, MissedTickBehavior};

use super::intent_writer::IntentWriter;
use crate::engine::{Acknowledgement, AlertScope, AlertTransitions, Engine, EngineSettings, RequirementStatus};
use crate::notify::{self, Fault, FaultKind, Notifier, NotifierSettings, Receiver, Statuses};
use crate::objective::Model;
use crate::server::ingest::alertmanager::ExternalAlerts;
use crate::server::self_metrics;
use crate::server::shared::replica::PeerReport;
use crate::server::shared::requirements::Loaded;
use crate::server::shared::{EvaluatorCommand, Monitor};
use crate::store::{Changes, RecordKind, Store};
use crate::telemetry::Time;
use crate::{clock, text};
use announcing::announce;
use faults::Faults;

const EVALUATE_EVERY: Duration = Duration::from_secs(1);
/// For a round this short, handing the thread's other tasks over would be much of its cost.
const BRIEF_ROUND: Duration = Duration::from_millis(10);
const FEED_ITSELF_EVERY: Duration = Duration::from_secs(5);
const HISTORY_GRACE: Duration = Duration::from_secs(1);
const SHUTDOWN_GRACE: Duration = Duration::from_secs(3);

pub struct Evaluator {
    monitor: Arc<Monitor>,
    store: Store,
    notifier: Notifier,
    intent_writer: IntentWriter,
    external_alerts: ExternalAlerts,
    receivers: Vec<Receiver>,
    faults: Faults,
    advice: Vec<String>,
    fed_at: Option<Instant>,
    is_first_round: bool,
    was_brief: bool,
    has_new_external_alerts: bool,
    /// The step of the history that was last noted.
    noted_step: Time,
}

impl Evaluator {
    pub fn new(
        monitor: Arc<Monitor>,
        store: Store,
        notifier: Notifier,
        intent_writer: IntentWriter,
        external_alerts: ExternalAlerts,
        receivers: Vec<Receiver>,
    ) -> Self {
        Self {
            monitor,
            store,
            notifier,
            intent_writer,
            external_alerts,
            receivers,
            faults: Faults::default(),
            advice: Vec::new(),
            fed_at: None,
            is_first_round: true,
            was_brief: false,
            has_new_external_alerts: false,
            noted_step: Time::MIN,
        }
    }

    pub async fn begin(&mut self, loaded: Loaded) {
        self.round(Some(loaded), false).await;
    }

    pub async fn run(mut self, mut commands: mpsc::UnboundedReceiver<EvaluatorCommand>) {
        let mut ticks = tokio::time::interval_at(Instant::now() + EVALUATE_EVERY, EVALUATE_EVERY);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
        loop {
            let command = tokio::select! {
                _ = ticks.tick() => None,
                command = commands.recv() => Some(command.unwrap_or(EvaluatorCommand::Stop)),
            };
            match command {
                None => self.round(None, false).await,
                Some(EvaluatorCommand::Reload(loaded)) => self.round(Some(*loaded), false).await,
                Some(EvaluatorCommand::Settings(settings)) => {
                    block_in_place(|| self.configure(*settings));
                    self.round(None, false).await;
                }
                Some(EvaluatorCommand::WrongSettings(fault)) => self.faults.of_settings = Some(fault),
                Some(EvaluatorCommand::Round { saves_silences, done }) => {
                    self.round(None, saves_silences).await;
                    let _asker_has_left = done.send(());
                }
                Some(EvaluatorCommand::ExternalAlerts(alerts, done)) => {
                    let compiled = self.monitor.compiled();
                    let response = self.external_alerts.apply(alerts, &self.monitor.engine(), &compiled, clock::now());
                    self.has_new_external_alerts = true;
                    self.round(None, false).await;
                    let _asker_has_left = done.send(response);
                }
                Some(EvaluatorCommand::Acknowledge(scope, by, done)) => {
                    let count = self.acknowledge(&scope, &by);
                    self.round(None, false).await;
                    let _asker_has_left = done.send(count);
                }
                Some(EvaluatorCommand::Peers(reports)) => {
                    if self.take_peers(reports) {
                        self.round(None, true).await;
                    }
                }
                Some(EvaluatorCommand::Stop) => return self.finish().await,
            }
        }
    }

    async fn round(&mut self, loaded: Option<Loaded>, saves_silences: bool) {
        let began = Instant::now();
        let mut changes = Changes::default();
        if loaded.is_none() && self.was_brief {
            self.decide(None, saves_silences, &mut changes);
        } else {
            block_in_place(|| self.decide(loaded, saves_silences, &mut changes));
        }
        self.was_brief = began.elapsed() < BRIEF_ROUND;
        if !changes.is_empty() {
            self.store.commit(changes).await;
        }
        self.notifier.release();
        self.intent_writer.release();
        self.monitor.note_round(&self.notifier, began.elapsed());
    }

    fn decide(&mut self, loaded: Option<Loaded>, saves_silences: bool, changes: &mut Changes) {
        // The journal's last second came under the limits of the last run.
        let mut transitions =
            if self.is_first_round { self.monitor.engine().evaluate(clock::now()) } else { Vec::new() };
        transitions.extend(loaded.into_iter().flat_map(|loaded| self.reload(loaded, changes)));
        if self.fed_at.is_none_or(|fed_at| fed_at.elapsed() >= FEED_ITSELF_EVERY) {
            self.fed_at = Some(Instant::now());
            self_metrics::feed(&self.monitor);
        }
        save_alerts(&self.monitor.engine(), &transitions, changes);
        let mut engine = self.monitor.engine();
        let mut now = clock::now();
        let mut round = engine.begin_round(now);
        while let Some(piece) = engine.continue_round(&mut round, now) {
            save_alerts(&engine, &piece, changes);
            transitions.extend(piece);
            self.monitor.journal(&mut engine);
            drop(engine);
            engine = self.monitor.engine_when_free();
            now = clock::now();
        }
        // What a peer has closed ends before anybody hears of it.
        let has_closed = !transitions.is_empty() && engine.follow_closings();
        if has_closed {
            let ends = engine.evaluate(now);
            save_alerts(&engine, &ends, changes);
            transitions.extend(ends);
        }
        self.monitor.read_memory(&mut engine);
        let step = now.floor(self.store.history.retention.step);
        if std::mem::replace(&mut self.noted_step, step) != step {
            self.store.history.note_points(now, engine.take_history_points());
        }
        if saves_silences || has_closed {
            changes.put(RecordKind::Silences, "all", &engine.save_silences());
        }
        // An evaluation takes the histograms that have waited for parts, and notes how far timers have run.
        self.monitor.journal(&mut engine);
        let of_engine = faults::of_engine(&engine, &self.notifier, now);
        drop(engine);
        for transitions in &transitions {
            announce(transitions, &self.store.history);
            self.notifier.take_transitions(transitions);
        }
        self.stage_for_intents(transitions, now, changes);
        if std::mem::take(&mut self.is_first_round) {
            let has_alert = |status: &RequirementStatus| status.metrics.iter().any(|metric| metric.alert.is_some());
            let alerting: Vec<_> = self.monitor.engine().statuses().filter(has_alert).collect();
            self.notifier.reconcile(&alerting, now);
        }
        self.intent_writer.follow(&mut self.notifier, &self.external_alerts, now, changes);
        let mut faults = self.faults.reported(&self.store);
        faults.extend(self.intent_writer.faults());
        faults.extend(of_engine);
        faults.extend(self.notifier.failing(now));
        self.notifier.take_faults(&faults, now);
        self.monitor.note_faults(faults);
        let status_of = |key: &_| self.monitor.engine_when_free().status_of(key);
        self.notifier.stage_alerts(&mut Statuses::new(&status_of), now, changes);
    }

    fn acknowledge(&mut self, scope: &AlertScope, by: &Acknowledgement) -> usize {
        let engine = self.monitor.engine();
        let is_meant =
            |key: &_, metric: &_, group: &_| engine.model(key).is_some_and(|it| scope.covers(&it, metric, group));
        self.notifier.acknowledge(is_meant, by)
    }

    /// Returns whether people have told a peer something that is news here.
    fn take_peers(&mut self, reports: Vec<PeerReport>) -> bool {
        let (now, mut engine) = (clock::now(), self.monitor.engine());
        let (mut pages, mut has_news) = (Vec::new(), false);
        self.faults.of_peers.clear();
        for PeerReport { name, state } in reports {
            match &state {
                Ok(state) => has_news |= engine.silences().merge(&state.silences, now),
                Err(why) => {
                    let message = format!("the peer {name} can't be reached, so silences may differ: {why}");
                    self.faults.of_peers.push(Fault::new(FaultKind::PeerUnreachable, name, message));
                }
            }
            pages.push(state.ok().map(|state| state.pages));
        }
        has_news |= engine.follow_closings();
        drop(engine);
        self.notifier.take_replicas(pages, now);
        has_news
    }

    fn stage_for_intents(&mut self, from_engine: Vec<AlertTransitions>, now: Time, changes: &mut Changes) {
        let compiled = self.monitor.compiled();
        let external = self.external_alerts.transitions(&mut self.monitor.engine(), &compiled, now);
        if std::mem::take(&mut self.has_new_external_alerts) || !external.is_empty() {
            changes.put(RecordKind::Reported, "all", &self.external_alerts);
        }
        for mut transitions in external.into_iter().chain(from_engine) {
            self.external_alerts.join(&mut transitions);
            self.intent_writer.stage(&transitions, changes);
        }
    }

    fn configure(&mut self, (notifier, engine): (NotifierSettings, EngineSettings)) {
        self.faults.of_settings = None;
        self.receivers.clone_from(&notifier.receivers);
        self.notifier.configure(notifier);
        self.monitor.engine().configure(engine, clock::now());
        let models = self.monitor.engine().models().to_vec();
        self.advise(&Vec::from_iter(models.iter().map(Arc::as_ref)));
        tracing::info!(receivers = self.receivers.len(), "took the settings");
    }

    fn advise(&mut self, models: &[&Model]) {
        let advice: Vec<_> = models
            .iter()
            .flat_map(|model| notify::advice(&self.receivers, model))
            .chain(self.receivers.iter().filter_map(|receiver| receiver.advice_on_match(models)))
            .chain(notify::advice_on_faults(&self.receivers).map(str::to_owned))
            .collect();
        for new in advice.iter().filter(|it| !self.advice.contains(it)) {
            tracing::warn!("{}", text::printable(new));
        }
        self.advice = advice;
    }

    fn reload(&mut self, loaded: Loaded, changes: &mut Changes) -> Vec<AlertTransitions> {
        let Loaded { mut compiled, last_good, faults } = loaded;
        let models = compiled.take_models();
        self.advise(&Vec::from_iter(&models));
        if !self.is_first_round {
            tracing::info!(requirements = models.len(), "reloaded");
        }
        self.notifier.follow_labels(&models);
        self.faults.of_files = faults;
        changes.put(RecordKind::Requirements, "last_good", &last_good);
        self.monitor.note_compiled(compiled);
        self.monitor.engine().reload(models, clock::now())
    }

    /// What does not get out in time is on disk, and goes out after the next start.
    async fn finish(mut self) {
        self.round(None, false).await;
        let deadline = Instant::now() + SHUTDOWN_GRACE;
        drop(tokio::time::timeout_at(deadline, self.intent_writer.stop()).await);
        let mut changes = Changes::default();
        self.intent_writer.follow(&mut self.notifier, &self.external_alerts, clock::now(), &mut changes);
        self.store.commit(changes).await;
        self.notifier.release();
        drop(tokio::time::timeout_at(deadline, self.notifier.drain()).await);
        block_in_place(|| self.store.history.flush(HISTORY_GRACE));
        let waiting: usize = self.notifier.outboxes().iter().map(|stats| stats.waiting).sum();
        if waiting > 0 {
            tracing::warn!(waiting, "stopping with messages undelivered; they are sent after the next start");
        }
    }
}

/// Before the engine moves on, since a record says how an alert stood at its time.
fn save_alerts(engine: &Engine, transitions: &[AlertTransitions], changes: &mut Changes) {
    for alert in transitions.iter().flat_map(|it| engine.save_alerts(it)) {
        changes.put(RecordKind::AlertState, alert.key(), &alert);
    }
}
