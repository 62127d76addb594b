//! What others can ask of the evaluation loop.

use tokio::sync::oneshot;

use super::requirements::Loaded;
use super::webhook::{WebhookAlert, WebhookResponse};

pub enum EvaluatorCommand {
    Reload(Box<Loaded>),
    /// Evaluate now, and then answer.
    Round {
        saves_silences: bool,
        done: oneshot::Sender<()>,
    },
    /// Is answered once the alerts are saved.
    ExternalAlerts(Vec<WebhookAlert>, oneshot::Sender<WebhookResponse>),
    Stop,
}
