//! What a running monitor can take from new settings, and what it can't.

use anyhow::{Context, Result};

use super::Config;
use crate::engine::{BackendUse, EngineSettings};
use crate::http_client::reveal_url;
use crate::notify::{Channel, Receiver};

impl Config {
    /// Fails if a secret or a certificate of a receiver, the peers or the heartbeat can't be read now.
    pub fn check_secrets(&self) -> Result<()> {
        for receiver in &self.receivers {
            receiver.address.check()?;
        }
        if let Some(peers) = &self.peers {
            peers.connection.check().context("peers")?;
        }
        if let Some(heartbeat) = &self.heartbeat {
            reveal_url(&heartbeat.url).context("heartbeat")?;
        }
        Ok(())
    }

    /// For a monitor that polls its backend.
    pub fn live_engine(&self) -> EngineSettings {
        let backend = match &self.backend {
            Some(backend) if backend.is_default => BackendUse::ByDefault,
            Some(_) => BackendUse::OnRequest,
            None => BackendUse::Missing,
        };
        EngineSettings { backend, ..self.engine.clone() }
    }

    /// Puts back each setting that only a start takes, with what follows from it. Returns the names of those that
    /// differed. The Helm chart replaces its pods for the same ones.
    pub fn keep_fixed(&mut self, running: &Self) -> Vec<&'static str> {
        let auth = put_back(&mut self.access.tokens, &running.access.tokens)
            | put_back(&mut self.access.allow_anonymous, &running.access.allow_anonymous);
        let tls = put_back(&mut self.tls, &running.tls);
        // Peers are asked with the monitor's own token and certificate.
        if let Some((new, old)) = self.peers.as_mut().zip(running.peers.as_ref()).filter(|_| auth || tls) {
            new.connection = old.connection.clone();
        }
        self.engine.suspect_labels.clone_from(&running.engine.suspect_labels);
        let settings = [
            ("requirements", put_back(&mut self.requirements, &running.requirements)),
            ("intents.dir", put_back(&mut self.intents, &running.intents)),
            ("intents.git", put_back(&mut self.git, &running.git) | self.keep_pull_request(running)),
            ("data", put_back(&mut self.data, &running.data)),
            ("listen", put_back(&mut self.listen, &running.listen)),
            ("grpc_listen", put_back(&mut self.grpc_listen, &running.grpc_listen)),
            ("statsd", put_back(&mut self.statsd, &running.statsd)),
            ("auth", auth),
            ("tls", tls),
            ("history.keep", put_back(&mut self.history.keep, &running.history.keep)),
            ("shareable_labels", put_back(&mut self.shareable, &running.shareable)),
        ];
        settings.into_iter().filter_map(|(name, differed)| differed.then_some(name)).collect()
    }

    /// It is for the branch that is being pushed to.
    fn keep_pull_request(&mut self, running: &Self) -> bool {
        let is_pull_request = |it: &Receiver| matches!(it.address.channel, Channel::PullRequest { .. });
        let new = self.receivers.extract_if(.., |it| is_pull_request(it)).next();
        let old = running.receivers.iter().find(|it| is_pull_request(it));
        self.receivers.extend(old.cloned());
        new.as_ref().map(|it| &it.address) != old.map(|it| &it.address)
    }
}

/// Returns whether they differed.
fn put_back<T: Clone + PartialEq>(new: &mut T, running: &T) -> bool {
    std::mem::replace(new, running.clone()) != *running
}
