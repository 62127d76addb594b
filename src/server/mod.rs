//! The running monitor: listeners, scrapers and the evaluation loop, wired to the engine.

pub mod api;
pub mod http;
pub mod ingest;
mod monitor;
mod routes;
mod self_metrics;
mod tasks;
mod ui;

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::sync::{Notify, mpsc};
use tokio::task::{JoinHandle, JoinSet};

pub use crate::config::Config;
pub use api::explain::{Explanation, MetricExplanation};
pub use monitor::{Monitor, Status};

use crate::clock;
use crate::engine::{BackendUse, Engine, EngineSettings, Memory};
use crate::intent::Pending;
use crate::notify::{self, Notifier};
use crate::objective::Model;
use crate::store::{RecordKind, Records, Store};
use http::auth::Guard;
use http::listener::Listener;
use tasks::evaluator::{Command, Evaluator};
use tasks::intent_writer::Recording;
use tasks::reloader::{LastGood, Watcher};

pub struct Server {
    pub monitor: Arc<Monitor>,
    pub http_address: SocketAddr,
    pub grpc_address: SocketAddr,
    inputs: JoinSet<()>,
    reread: Arc<Notify>,
    evaluation: JoinHandle<()>,
    _exporter: Option<self_metrics::Exporter>,
}

/// What the last run left in the data folder.
struct Saved {
    memory: Option<Memory>,
    requirements: LastGood,
    notifier: notify::Saved,
    intent_updates: Vec<Pending>,
    reported: ingest::alertmanager::Reported,
}

impl Saved {
    fn read(records: &Records) -> Result<Self> {
        let mut intent_updates: Vec<Pending> = records.all(RecordKind::IntentUpdate)?.into_values().collect();
        intent_updates.sort_by_key(|pending| pending.id);
        Ok(Self {
            memory: records.only(RecordKind::Engine)?,
            requirements: records.only(RecordKind::Requirements)?.unwrap_or_default(),
            notifier: notify::Saved::read(records)?,
            intent_updates,
            reported: records.only(RecordKind::Reported)?.unwrap_or_default(),
        })
    }
}

impl Server {
    /// What can be wrong in the settings is tried first, so that a failure leaves nothing behind.
    /// `adjust` is applied to every model that is loaded.
    pub async fn start(config: Config, adjust: fn(&mut Model)) -> Result<Self> {
        if !config.data.exists() {
            tasks::reloader::check_readable(&config.requirements()?)?;
        }
        let http = Listener::bind(&config.listen, "--listen", config.tls.as_ref()).await?;
        let grpc = Listener::bind(&config.grpc_listen, "--grpc-listen", config.tls.as_ref()).await?;
        let (http_address, grpc_address) = (http.address, grpc.address);
        let (http_guard, grpc_guard) =
            (Guard::new(&config.access, http_address)?, Guard::new(&config.access, grpc_address)?);
        config.receivers.iter().try_for_each(notify::Receiver::check)?;
        if let Some(heartbeat) = &config.heartbeat {
            crate::http_client::reveal_url(&heartbeat.url).context("heartbeat")?;
        }

        let client = config.backend.clone().map(ingest::backend::Client::new).transpose().context("backend")?;
        let backend = config.backend.as_ref().map_or(BackendUse::Missing, |it| {
            if it.is_default { BackendUse::ByDefault } else { BackendUse::OnRequest }
        });

        let (store, saved) = Store::open(&config.data, config.history, Saved::read)?;
        let (folder, now) = (config.requirements_after(saved.requirements.folder())?, clock::now());
        let mut engine = Engine::new(
            saved.requirements.models(adjust),
            EngineSettings { is_live: true, backend, ..config.engine.clone() },
            now,
        );
        saved.memory.into_iter().for_each(|memory| engine.restore(memory, now));
        let (watcher, loaded) = Watcher::start(&folder, saved.requirements, adjust)?;
        let (commands, received) = mpsc::unbounded_channel();
        let monitor = Arc::new(Monitor::new(engine, config.shareable.clone(), store.history.clone(), commands));
        let scrapers = ingest::scrape::Scraper::for_each(&config.scrape, &monitor).context("scrape")?;
        let exporter = self_metrics::Exporter::from_environment(&monitor)?;
        let recording = Recording::start(&config, saved.intent_updates, Arc::clone(&monitor))?;
        let monitor_url = config.monitor_url(&http_address.to_string());
        let notifier = Notifier::start(
            config.receivers.clone(),
            config.heartbeat,
            monitor_url,
            saved.notifier,
            store.clone(),
            now,
        )?;
        let mut evaluator =
            Evaluator::new(Arc::clone(&monitor), store, notifier, recording, saved.reported, config.receivers);
        evaluator.begin(loaded).await;

        let (mut inputs, reread) = (JoinSet::new(), Arc::new(Notify::new()));
        scrapers.into_iter().for_each(|scraper| drop(inputs.spawn(scraper.run())));
        inputs.spawn(http.serve(routes::routes(&monitor, &http_guard), Arc::clone(&monitor)));
        inputs.spawn(grpc.serve(ingest::otlp_grpc::routes(&monitor, &grpc_guard), Arc::clone(&monitor)));
        inputs.spawn(watcher.run(Arc::clone(&monitor), Arc::clone(&reread)));
        client
            .into_iter()
            .for_each(|client| drop(inputs.spawn(ingest::backend::keep_asking(client, Arc::clone(&monitor)))));
        inputs.spawn(tasks::early_evaluation::keep_glancing(Arc::clone(&monitor)));
        let evaluation = tokio::spawn(evaluator.run(received));
        Ok(Self { monitor, http_address, grpc_address, inputs, reread, evaluation, _exporter: exporter })
    }

    /// Has the requirement files read again now, whether or not they look changed.
    pub fn reload(&self) {
        self.reread.notify_one();
    }

    /// Returns only if evaluation has crashed. A monitor that answers but judges nothing must not stay up.
    pub async fn crash(&mut self) -> anyhow::Error {
        anyhow::anyhow!("evaluation has stopped: {:?}", (&mut self.evaluation).await)
    }

    /// Stops taking data in, saves, and gives what is already decided a moment to get out.
    pub async fn stop(mut self) {
        self.inputs.shutdown().await;
        self.monitor.command(Command::Stop);
        if let Err(error) = self.evaluation.await {
            tracing::error!(%error, "the last state may not be saved");
        }
    }
}
