//! Getting messages out: an outbox and a worker for each address.

mod batching;
pub mod heartbeat;
pub mod outbox;
pub mod test_message;
pub mod worker;

use reqwest::Client;

use super::channels::reply::DeliveryError;
use super::channels::{alertmanager, slack, webhook};
use super::message::Content;
use super::receiver::{Channel, Receiver};

/// One attempt. `address` counts for a receiver with several.
pub async fn deliver(
    receiver: &Receiver,
    address: usize,
    content: &Content,
    client: &Client,
    monitor_url: &str,
) -> Result<(), DeliveryError> {
    match (&receiver.channel, content) {
        (Channel::Webhook(url), Content::Alerts(alerts)) => {
            webhook::send(url, &receiver.name, alerts, client, monitor_url).await
        }
        (Channel::Alertmanager { urls, .. }, Content::Alerts(alerts)) => {
            alertmanager::send(&urls[address], &alerts.payloads, client).await
        }
        (Channel::Slack(url), Content::Alerts(alerts)) => slack::send(url, alerts, client).await,
        (Channel::PagerDuty(pagerduty), Content::Alerts(alerts)) => pagerduty.send(alerts, client).await,
        (Channel::Jira(jira), Content::Ticket(ticket)) => jira.file(ticket, client).await,
        (Channel::GitHubIssues(github), Content::Ticket(ticket)) => github.file(ticket, client).await,
        (Channel::PullRequest { github, branch, base }, Content::Pushed) => {
            github.propose(branch, base.as_deref(), client).await
        }
        _ => Err(DeliveryError::Refused("it was queued for a receiver of another kind that had this name".into())),
    }
}
