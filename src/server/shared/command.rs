//! What others can ask of the evaluation loop.

use tokio::sync::oneshot;

use super::replica::PeerReport;
use super::requirements::Loaded;
use super::webhook::{WebhookAlert, WebhookResponse};
use crate::engine::{Acknowledgement, AlertScope, EngineSettings};
use crate::notify::{Fault, NotifierSettings};

pub enum EvaluatorCommand {
    Reload(Box<Loaded>),
    Settings(Box<(NotifierSettings, EngineSettings)>),
    /// Stands until the next `Settings`.
    WrongSettings(Fault),
    /// Evaluate now, and then answer.
    Round {
        saves_silences: bool,
        done: oneshot::Sender<()>,
    },
    /// Is answered once the alerts are saved.
    ExternalAlerts(Vec<WebhookAlert>, oneshot::Sender<WebhookResponse>),
    /// Is answered with the number of alerts, once that is saved.
    Acknowledge(AlertScope, Acknowledgement, oneshot::Sender<usize>),
    Peers(Vec<PeerReport>),
    Stop,
}
