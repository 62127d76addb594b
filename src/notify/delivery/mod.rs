//! Getting messages out: an outbox and a worker for each destination.

pub mod heartbeat;
pub mod outbox;
mod pacing;
pub mod progress;
pub mod test_message;
pub mod worker;

use super::address::{Address, Channel};
use super::channels::http::Http;
use super::channels::reply::DeliveryError;
use super::channels::{alertmanager, slack, webhook};
use super::message::{IncidentUpdate, Ticket};

/// An address that is ready for requests.
pub struct Route {
    pub address: Address,
    /// Whether it has left the settings. Then it only hears the end of what it was told.
    pub is_retired: bool,
    pub monitor_url: String,
    http: Http,
}

/// What one attempt delivers.
pub enum Delivery {
    Incident(IncidentUpdate),
    Ticket(Ticket),
    Pushed,
}

impl Route {
    pub fn new(address: Address, is_retired: bool, monitor_url: &str) -> Self {
        Self { http: Http::new(address.connection.clone()), address, is_retired, monitor_url: monitor_url.to_owned() }
    }

    async fn deliver(&self, delivery: &Delivery) -> Result<(), DeliveryError> {
        let http = &self.http;
        match (&self.address.channel, delivery) {
            (Channel::Alertmanager { url, .. }, Delivery::Incident(update)) => {
                alertmanager::send(url, &[&update.open[..], &update.ended].concat(), http).await
            }
            (_, Delivery::Incident(update)) if !update.is_news() => Ok(()),
            (Channel::Webhook(url), Delivery::Incident(update)) => {
                webhook::send(url, &self.address.name, update, http, &self.monitor_url).await
            }
            (Channel::Slack(url), Delivery::Incident(update)) => slack::send(url, update, http).await,
            (Channel::PagerDuty(pagerduty), Delivery::Incident(update)) => pagerduty.send(update, http).await,
            (Channel::Jira(jira), Delivery::Ticket(ticket)) => jira.file(ticket, http).await,
            (Channel::GitHubIssues(github), Delivery::Ticket(ticket)) => github.file(ticket, http).await,
            (Channel::PullRequest { github, branch, base }, Delivery::Pushed) => {
                github.propose(branch, base.as_deref(), http).await
            }
            _ => Err(DeliveryError::Refused("it was queued for a receiver of another kind".into())),
        }
    }
}
