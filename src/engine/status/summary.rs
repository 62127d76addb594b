//! As much of a group as it takes to find, count and rank it among thousands.

use std::cmp::Ordering;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::engine::types::{Alert, State};
use crate::telemetry::{Labels, Time};

/// The worse of a group's state and its open alert. From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Ok,
    /// Its state is ok, but its window stands still because all its senders are late or gone.
    WasOk,
    InsufficientData,
    NoData,
    Warning,
    Critical,
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::WasOk => "was_ok",
            Self::InsufficientData => "insufficient_data",
            Self::NoData => "no_data",
            Self::Warning => "warning",
            Self::Critical => "critical",
        }
    }
}

impl From<State> for Severity {
    fn from(state: State) -> Self {
        match state {
            State::Ok => Self::Ok,
            State::InsufficientData => Self::InsufficientData,
            State::NoData => Self::NoData,
            State::Warning => Self::Warning,
            State::Critical => Self::Critical,
        }
    }
}

#[derive(Clone, Debug)]
pub struct GroupSummary {
    /// The index of its metric in the model.
    pub objective: usize,
    pub group: Labels,
    pub state: State,
    pub severity: Severity,
    /// Of the open alert, if there is one.
    pub alert_since: Option<Time>,
    /// The alert that people have been told of, and since when it is open.
    pub notified: Option<(Alert, Time)>,
    pub may_alert: bool,
    pub is_silenced: bool,
    pub value: Option<f64>,
    /// How far the value lies on the wrong side of the target, as a share of it.
    pub excess: Option<f64>,
    pub budget_left: Option<f64>,
    pub last_data: Option<Time>,
}

impl GroupSummary {
    pub fn is_in_breach(&self) -> bool {
        self.severity >= Severity::Warning
    }

    /// How much it needs a person. Trouble that can wake somebody goes before trouble that can't, and among those that are well,
    /// the budget decides.
    pub fn urgency(&self) -> impl Ord + use<> {
        let has_alert = self.alert_since.is_some();
        let loudness = if self.may_alert { self.severity } else { Severity::Ok };
        let spent = 1.0 - self.budget_left.filter(|_| !self.is_in_breach()).unwrap_or(1.0);
        (loudness, has_alert, has_alert && !self.is_silenced, self.severity, self.may_alert, (spent * 1e3) as i64)
    }

    /// The same, and then by how far the value is from its target.
    pub fn cmp_urgency(&self, other: &Self) -> Ordering {
        let excess = |it: &Self| it.excess.unwrap_or(f64::MIN);
        self.urgency().cmp(&other.urgency()).then_with(|| excess(self).total_cmp(&excess(other)))
    }
}
