//! What can be wrong with the monitor itself. Each is a warning alert for as long as it lasts.

use std::time::Duration;

use super::payload::AlertPayload;
use crate::engine::Alert;
use crate::objective::Model;
use crate::requirement::Key;
use crate::telemetry::{Labels, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FaultKind {
    FileInvalid,
    FolderMissing,
    ObjectiveIncomplete,
    StateNotSaved,
    DatabaseDamaged,
    IntentsDelayed,
    ReceiverFailing,
    BackendFailing,
    TelemetryStalled,
    PeerUnreachable,
    SettingsInvalid,
}

impl FaultKind {
    pub const ALL: [Self; 11] = [
        Self::FileInvalid,
        Self::FolderMissing,
        Self::ObjectiveIncomplete,
        Self::StateNotSaved,
        Self::DatabaseDamaged,
        Self::IntentsDelayed,
        Self::ReceiverFailing,
        Self::BackendFailing,
        Self::TelemetryStalled,
        Self::PeerUnreachable,
        Self::SettingsInvalid,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::FileInvalid => "HomeostatFileInvalid",
            Self::FolderMissing => "HomeostatFolderMissing",
            Self::ObjectiveIncomplete => "HomeostatObjectiveIncomplete",
            Self::StateNotSaved => "HomeostatStateNotSaved",
            Self::DatabaseDamaged => "HomeostatDatabaseDamaged",
            Self::IntentsDelayed => "HomeostatIntentsDelayed",
            Self::ReceiverFailing => "HomeostatReceiverFailing",
            Self::BackendFailing => "HomeostatBackendFailing",
            Self::TelemetryStalled => "HomeostatTelemetryStalled",
            Self::PeerUnreachable => "HomeostatPeerUnreachable",
            Self::SettingsInvalid => "HomeostatSettingsInvalid",
        }
    }

    /// How long it must last to be an alert. A retry often mends these.
    pub(super) fn hold(self) -> Duration {
        Duration::from_secs(match self {
            Self::IntentsDelayed | Self::ReceiverFailing | Self::PeerUnreachable => 60,
            Self::BackendFailing => 20,
            Self::TelemetryStalled => 3,
            _ => 0,
        })
    }
}

#[derive(Clone, Debug)]
pub struct Fault {
    pub kind: FaultKind,
    /// The file, objective or receiver.
    pub subject: String,
    pub message: String,
    labels: Labels,
}

impl Fault {
    pub fn new(kind: FaultKind, subject: impl ToString, message: String) -> Self {
        Self { kind, subject: subject.to_string(), message, labels: Labels::new() }
    }

    /// Has it routed like the alerts of a requirement.
    pub fn about(self, model: &Model) -> Self {
        self.labelled(model.labels.clone())
    }

    /// The same for a file that has no model.
    pub fn labelled(self, labels: Labels) -> Self {
        Self { labels, ..self }
    }

    /// Whether it bears on that requirement's verdicts.
    pub fn concerns(&self, requirement: &Key) -> bool {
        self.kind == FaultKind::FolderMissing
            || self.labels.get("requirement").is_some_and(|it| it == requirement.as_str())
    }

    pub(super) fn payload(&self, now: Time, monitor_url: &str) -> AlertPayload {
        let mut payload =
            AlertPayload::about_monitor(self.kind.name(), Alert::Warning, &self.message, now, monitor_url);
        payload.labels.extend(self.labels.clone());
        payload.labels.insert("subject".to_owned(), self.subject.clone());
        payload
    }
}
