//! The running monitor: listeners, scrapers and the evaluation loop, wired to the engine.
//!
//! Imports run one way: `http`, `shared`, then `ingest`, `api`, `self_metrics` and `ui`, then `tasks`,
//! `routes` and this file. Each uses only those before it.

pub mod api;
mod http;
pub mod ingest;
mod routes;
mod self_metrics;
mod shared;
mod tasks;
mod ui;

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::sync::{mpsc, oneshot};
use tokio::task::{JoinHandle, JoinSet};

pub use api::gate::GateAnswer;
pub use shared::{Explanation, MetricExplanation, Monitor, Status};
pub use tasks::settings::SettingsWatcher;

use crate::clock;
use crate::config::Config;
use crate::engine::Engine;
use crate::intent::Pending;
use crate::notify::{Notifier, NotifierSnapshot};
use crate::objective::Model;
use crate::store::{Checkpoints, RecordKind, Store};
use http::auth::Authenticator;
use http::listener::Listener;
use ingest::statsd::StatsdListener;
use shared::EvaluatorCommand;
use shared::requirements::LastGood;
use tasks::checkpointer::Checkpointer;
use tasks::evaluator::Evaluator;
use tasks::intent_writer::IntentWriter;
use tasks::reloader::Watcher;
use tasks::settings::{LiveSettings, Sources};
use tasks::supervisor::{self, Supervisor};

pub struct Server {
    pub monitor: Arc<Monitor>,
    pub http_address: SocketAddr,
    pub grpc_address: SocketAddr,
    inputs: JoinSet<()>,
    reread: [std::sync::mpsc::Sender<()>; 2],
    evaluation: JoinHandle<()>,
    checkpointing: (JoinHandle<()>, oneshot::Sender<()>),
    _exporter: Option<self_metrics::Exporter>,
    _supervisor: Supervisor,
}

impl Server {
    /// With settings that never change. `adjust` is applied to every model that is loaded.
    pub async fn start(config: Config, adjust: fn(&mut Model)) -> Result<Self> {
        Self::start_watching(config, None, adjust).await
    }

    /// What can be wrong in the settings is tried first, so that a failure leaves nothing behind.
    pub async fn start_watching(config: Config, file: Option<SettingsWatcher>, adjust: fn(&mut Model)) -> Result<Self> {
        let _supervisor = Supervisor::start();
        if let Some(folder) = config.requirements().ok().filter(|_| !config.data.exists()) {
            tasks::reloader::check_readable(&folder)?;
        }
        let http = Listener::bind(&config.listen, "--listen", config.tls.as_ref()).await?;
        let grpc = Listener::bind(&config.grpc_listen, "--grpc-listen", config.tls.as_ref()).await?;
        let http_address = http.address;
        let grpc_address = grpc.address;
        let http_auth = Authenticator::new(&config.access, http_address)?;
        let grpc_auth = Authenticator::new(&config.access, grpc_address)?;
        let statsd = match &config.statsd {
            Some(settings) => Some(StatsdListener::bind(settings).await?),
            None => None,
        };
        config.check_secrets()?;
        config.backend.clone().map(ingest::backend::Client::new).transpose().context("backend")?;

        let store = Store::open(&config.data, config.history)?;
        let last_good: LastGood = store.only(RecordKind::Requirements);
        let mut intent_updates: Vec<Pending> = store.all(RecordKind::IntentUpdate).into_values().collect();
        intent_updates.sort_by_key(|pending| pending.id);
        let (notifications, reported) = (NotifierSnapshot::read(&store), store.only(RecordKind::Reported));
        let (checkpoints, snapshot) = Checkpoints::load(&store)?;
        let folder = match config.requirements_after(last_good.folder()) {
            // A monitor that has had requirements must not go on without them for want of a flag.
            Err(why) if last_good.folder().is_none() => tasks::reloader::make_folder(why)?,
            folder => folder?,
        };
        let now = clock::now();
        let saved_models = last_good.models(adjust);
        let (watcher, loaded) = Watcher::start(&folder, last_good, adjust)?;
        // Where their record is lost, the files are the best guess at what the windows were for.
        let models = if saved_models.is_empty() && (snapshot.is_damaged || !snapshot.parts.is_empty()) {
            loaded.compiled.models.clone()
        } else {
            saved_models
        };
        let mut engine = Engine::new(models, config.live_engine(), now);
        let recovery = engine.restore(snapshot, now);
        engine.start_journal();
        store.note_unreadable(recovery.unreadable);
        if let Some(time) = recovery.recounts_since {
            store.history.forget_events_after(time);
        }
        let (commands, received) = mpsc::unbounded_channel();
        let monitor = Arc::new(Monitor::new(engine, config.shareable.clone(), config.memory_limit, &store, commands));
        let sources = Sources::new(&config, &monitor)?;
        let exporter = self_metrics::Exporter::from_environment(&monitor)?;
        let intent_writer = IntentWriter::start(
            &config,
            intent_updates,
            Arc::clone(&monitor),
            config.monitor_url(&http_address.to_string()),
        )?;
        let settings = config.notifier(&http_address.to_string());
        let notifier =
            Notifier::start(settings, notifications, (store.clone(), &config.data), monitor.watch_intents(), now);
        let checkpointer = Checkpointer::new(Arc::clone(&monitor), store.clone(), checkpoints);
        let mut evaluator = Evaluator::new(
            Arc::clone(&monitor),
            store.clone(),
            notifier,
            intent_writer,
            reported,
            config.receivers.clone(),
        );
        evaluator.begin(loaded).await;

        let mut inputs = JoinSet::new();
        sources.spawn(&mut inputs, store);
        inputs.spawn(http.serve(routes::routes(&monitor, &http_auth), Arc::clone(&monitor.rejections)));
        inputs.spawn(grpc.serve(ingest::otlp_grpc::routes(&monitor, &grpc_auth), Arc::clone(&monitor.rejections)));
        if let Some(statsd) = statsd {
            statsd.spawn(&monitor, &mut inputs);
        }
        inputs.spawn(tasks::early_evaluation::run(Arc::clone(&monitor)));
        let authenticators = [http_auth, grpc_auth];
        let settings = LiveSettings { config, http_address, authenticators, sources, monitor: Arc::clone(&monitor) };
        let reread = [watcher.spawn(Arc::clone(&monitor))?, settings.spawn(file)?];
        let evaluation = tokio::spawn(evaluator.run(received));
        let (stop, stopped) = oneshot::channel();
        let checkpointing = (tokio::spawn(checkpointer.run(stopped)), stop);
        Ok(Self {
            monitor,
            http_address,
            grpc_address,
            inputs,
            reread,
            evaluation,
            checkpointing,
            _exporter: exporter,
            _supervisor,
        })
    }

    /// Has the requirement files and the settings read again now, whether or not they look changed.
    pub fn reload(&self) {
        for reader in &self.reread {
            let _already_stopped = reader.send(());
        }
    }

    /// Ends the process if a task returns, as a panic does. None is meant to before `stop`.
    pub async fn supervise(&mut self) -> ! {
        tokio::select! {
            _ = &mut self.evaluation => supervisor::exit("evaluation has ended"),
            _ = &mut self.checkpointing.0 => supervisor::exit("saving has ended"),
            _ = self.inputs.join_next() => supervisor::exit("a listener, scraper or poller has ended"),
        }
    }

    /// Stops taking data in, saves, and gives what is already decided a moment to get out.
    pub async fn stop(mut self) {
        self.inputs.shutdown().await;
        self.monitor.begin_to_stop();
        let (checkpointing, stop) = self.checkpointing;
        drop(stop);
        let saved = checkpointing.await;
        self.monitor.command(EvaluatorCommand::Stop);
        if let Err(error) = saved.and(self.evaluation.await) {
            tracing::error!(%error, "the last state may not be saved");
        }
    }
}
