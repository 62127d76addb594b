//! The tasks that fetch from what the settings name: targets, the backend and the peers.

use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::config::{Config, Peers};
use crate::server::ingest::backend::{self, Client};
use crate::server::ingest::scrape::{self, Scraper};
use crate::server::shared::{EvaluatorCommand, Monitor};
use crate::server::tasks::peers;
use crate::store::Store;

pub struct Sources {
    monitor: Arc<Monitor>,
    scrapers: watch::Sender<Vec<Arc<Scraper>>>,
    backend: watch::Sender<Option<Arc<Client>>>,
    peers: watch::Sender<Option<Peers>>,
}

impl Sources {
    pub fn new(config: &Config, monitor: &Arc<Monitor>) -> Result<Self> {
        let sources = Self {
            monitor: Arc::clone(monitor),
            scrapers: watch::Sender::default(),
            backend: watch::Sender::default(),
            peers: watch::Sender::default(),
        };
        sources.configure(config).map(|()| sources)
    }

    /// After a failure, nothing has changed. What is as it was is not disturbed.
    pub fn configure(&self, config: &Config) -> Result<()> {
        let scrapers = Scraper::for_jobs(&config.scrape, &self.scrapers.borrow(), &self.monitor).context("scrape")?;
        if self.backend.borrow().as_ref().map(|client| &client.settings) != config.backend.as_ref() {
            let client = config.backend.clone().map(Client::new).transpose().context("backend")?;
            self.backend.send_replace(client.map(Arc::new));
        }
        self.scrapers.send_replace(scrapers);
        if *self.peers.borrow() != config.peers {
            self.peers.send_replace(config.peers.clone());
        }
        Ok(())
    }

    /// None of the tasks ends while this exists, whatever the settings become.
    pub fn spawn(&self, tasks: &mut JoinSet<()>, store: Store) {
        tasks.spawn(scrape::run(self.scrapers.subscribe(), Arc::clone(&self.monitor), store));
        let monitor = Arc::clone(&self.monitor);
        tasks.spawn(follow(self.backend.subscribe(), move |client| Some(backend::run(client?, Arc::clone(&monitor)))));
        let monitor = Arc::clone(&self.monitor);
        tasks.spawn(follow(self.peers.subscribe(), move |peers| {
            if peers.is_none() {
                monitor.command(EvaluatorCommand::Peers(Vec::new()));
            }
            Some(peers::run(peers?, Arc::clone(&monitor)))
        }));
    }
}

/// Does the endless work that a setting calls for, if any, and begins again when it changes.
async fn follow<T: Clone, W: Future<Output = ()>>(mut setting: watch::Receiver<T>, work_for: impl Fn(T) -> Option<W>) {
    loop {
        let work = work_for(setting.borrow_and_update().clone());
        let change = match work {
            Some(work) => tokio::select! {
                () = work => return,
                change = setting.changed() => change,
            },
            None => setting.changed().await,
        };
        if change.is_err() {
            return;
        }
    }
}
