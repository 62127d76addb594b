//! Asking the other replicas what people have told them, and what they have open.

use std::sync::Arc;
use std::time::Duration;

use reqwest::{Method, Url};
use tokio::task::JoinSet;
use tokio::time::{Instant, MissedTickBehavior, timeout};

use crate::config::Peers;
use crate::http_client::redacted;
use crate::notify::Http;
use crate::server::shared::replica::{PeerReport, ReplicaState};
use crate::server::shared::{EvaluatorCommand, Monitor};

const ASK_EVERY: Duration = Duration::from_secs(1);
const TIMEOUT: Duration = Duration::from_secs(3);
/// A peer's last answer stands for this long, so that a restart or a lost packet changes nothing.
const TRUSTED_FOR: Duration = Duration::from_secs(10);

pub async fn run(peers: Peers, monitor: Arc<Monitor>) {
    let http = Arc::new(Http::direct(peers.connection));
    let mut last_answers = vec![None::<(ReplicaState, Instant)>; peers.urls.len()];
    let mut ticks = tokio::time::interval(ASK_EVERY);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        ticks.tick().await;
        let asked = peers.urls.iter().cloned().enumerate().map(|(index, url)| {
            let http = Arc::clone(&http);
            async move { (index, ask(&http, url).await) }
        });
        let mut answers = asked.collect::<JoinSet<_>>().join_all().await;
        answers.sort_by_key(|(index, _)| *index);
        let mut reports = Vec::new();
        for (((_, answer), last), url) in answers.into_iter().zip(&mut last_answers).zip(&peers.urls) {
            if let Ok(state) = &answer {
                *last = Some((state.clone(), Instant::now()));
            }
            if last.as_ref().is_none_or(|(state, _)| state.process != monitor.process) {
                let recent = last.as_ref().filter(|(_, at)| at.elapsed() < TRUSTED_FOR);
                let state = answer.or_else(|why| recent.map(|(state, _)| state.clone()).ok_or(why));
                reports.push(PeerReport { name: redacted(url), state });
            }
        }
        monitor.command(EvaluatorCommand::Peers(reports));
    }
}

async fn ask(http: &Http, mut url: Url) -> Result<ReplicaState, String> {
    url.set_path(&format!("{}/api/v1/replica", url.path().trim_end_matches('/')));
    let reply = timeout(TIMEOUT, http.send(Method::GET, url, &[], None)).await.map_err(|_| "it does not answer")?;
    let body = reply.and_then(|reply| reply.accepted()).map_err(|why| why.to_string())?;
    serde_json::from_value(body).map_err(|_| "the reply is not a monitor's".to_owned())
}
