//! Keeping up with the settings file. A wrong one changes nothing.
//!
//! It is polled, as the requirements are. All that can fail is tried before anything is handed on.

mod file;
mod sources;

use std::net::SocketAddr;
use std::sync::{Arc, mpsc};
use std::time::Instant;

use anyhow::{Context, Result};

pub use file::SettingsWatcher;
pub use sources::Sources;

use crate::config::Config;
use crate::notify::{Fault, FaultKind};
use crate::server::http::auth::Authenticator;
use crate::server::shared::{EvaluatorCommand, Monitor};
use crate::text::printable;

/// The settings in force, and the parts that go by them.
pub struct LiveSettings {
    pub config: Config,
    pub http_address: SocketAddr,
    pub authenticators: [Arc<Authenticator>; 2],
    pub sources: Sources,
    pub monitor: Arc<Monitor>,
}

impl LiveSettings {
    /// Polls on a thread of its own, until the result is dropped. A message has the file read at once.
    pub fn spawn(mut self, watcher: Option<SettingsWatcher>) -> Result<mpsc::Sender<()>> {
        let (reread, asked) = mpsc::channel();
        let run = move || {
            // Without a file to watch, it only keeps the sources going.
            let Some(mut watcher) = watcher else { return asked.iter().for_each(drop) };
            loop {
                match asked.recv_timeout(watcher.pause(Instant::now())) {
                    Err(mpsc::RecvTimeoutError::Disconnected) => return,
                    answer => self.poll(&mut watcher, answer.is_ok()),
                }
            }
        };
        std::thread::Builder::new().name("settings".into()).spawn(run).context("can't start watching the settings")?;
        Ok(reread)
    }

    fn poll(&mut self, watcher: &mut SettingsWatcher, is_asked: bool) {
        let Some(config) = watcher.poll(is_asked, Instant::now()) else { return };
        match config.and_then(|config| self.take(config).with_context(|| watcher.name())) {
            Ok(()) => watcher.note_taken(),
            Err(error) => {
                let message = printable(&format!("the last good settings stay in force: {error:#}"));
                let fault = Fault::new(FaultKind::SettingsInvalid, watcher.name(), message);
                self.monitor.command(EvaluatorCommand::WrongSettings(fault));
            }
        }
    }

    fn take(&mut self, mut config: Config) -> Result<()> {
        let fixed = config.keep_fixed(&self.config);
        config.check_secrets()?;
        self.sources.configure(&config)?;

        for authenticator in &self.authenticators {
            authenticator.allow_hosts(&config.access.allowed_hosts);
        }
        if config.memory_limit != self.config.memory_limit {
            self.monitor.limit_memory(config.memory_limit);
        }
        let notice = (!fixed.is_empty()).then(|| format!("a restart is needed for the new `{}`", fixed.join("`, `")));
        if let Some(notice) = &notice {
            tracing::warn!("{notice}");
        }
        self.monitor.note_restart_needed(notice);
        let notifier = config.notifier(&self.http_address.to_string());
        self.monitor.command(EvaluatorCommand::Settings(Box::new((notifier, config.live_engine()))));
        self.config = config;
        Ok(())
    }
}
