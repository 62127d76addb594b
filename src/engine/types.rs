//! The words that every stage uses.

use serde::{Deserialize, Serialize};

use crate::engine::snapshot::saved_enum;
use crate::objective::{NoData, Objective};

/// What the window says now. Ordered from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Ok,
    InsufficientData,
    NoData,
    Warning,
    Critical,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Warning,
    Critical,
}

/// What people are told.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Alert {
    NoData,
    Warning,
    Critical,
}

impl State {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::InsufficientData => "insufficient_data",
            Self::NoData => "no_data",
            Self::Warning => "warning",
            Self::Critical => "critical",
        }
    }
}

impl Level {
    pub fn name(self) -> &'static str {
        State::from(self).name()
    }
}

impl Alert {
    pub fn name(self) -> &'static str {
        State::from(self).name()
    }

    /// A lack of data pages where the objective says so.
    pub fn severity(self, objective: &Objective) -> Self {
        if self == Self::NoData && objective.no_data == NoData::Critical { Self::Critical } else { self }
    }
}

impl From<Level> for Alert {
    fn from(level: Level) -> Self {
        match level {
            Level::Warning => Self::Warning,
            Level::Critical => Self::Critical,
        }
    }
}

impl From<Alert> for State {
    fn from(alert: Alert) -> Self {
        match alert {
            Alert::NoData => Self::NoData,
            Alert::Warning => Self::Warning,
            Alert::Critical => Self::Critical,
        }
    }
}

impl From<Level> for State {
    fn from(level: Level) -> Self {
        Alert::from(level).into()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AlertChange {
    /// The alert opened, or moved up or down to this.
    Raised(Alert),
    /// Data has cleared it.
    Resolved(EndReason),
    /// It has ended without that.
    Retired(EndReason),
    /// A warning has lasted long enough for an intent. The alert itself is unchanged.
    WarningLasted,
}

/// Why an alert has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum EndReason {
    Recovered,
    /// It is within the present limits, but not within those that it breached.
    LimitChanged,
    MeasurementChanged,
    GroupGone,
    NotMonitored,
    /// By a person.
    Closed,
}

impl EndReason {
    pub fn name(self) -> &'static str {
        match self {
            Self::Recovered => "recovered",
            Self::LimitChanged => "limit_changed",
            Self::MeasurementChanged => "measurement_changed",
            Self::GroupGone => "group_gone",
            Self::NotMonitored => "not_monitored",
            Self::Closed => "closed",
        }
    }
}

impl AlertChange {
    pub fn reason(self) -> Option<EndReason> {
        if let Self::Resolved(reason) | Self::Retired(reason) = self { Some(reason) } else { None }
    }

    /// The word for a change of alert.
    pub fn name(self) -> Option<&'static str> {
        match self {
            Self::Raised(alert) => Some(alert.name()),
            Self::Resolved(_) => Some("resolved"),
            Self::Retired(_) => Some("retired"),
            Self::WarningLasted => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DropReason {
    /// It breaks its protocol's rules.
    Invalid,
    /// More than a day ahead of the clock.
    Future,
    /// Older than every window that it would feed. Its events still reach the budget.
    Late,
    /// Older than the newest point of its cumulative series or gauge.
    OutOfOrder,
    Duplicate,
    NotANumber,
    /// It is meant for an objective that can't use it, for instance in another kind of unit.
    Unusable,
    /// A copy of its series is used instead: another replica's, or that of another protocol.
    Copy,
    /// Its series is past one of the limits.
    Limit,
}

impl DropReason {
    pub const ALL: [Self; 9] = [
        Self::Invalid,
        Self::Future,
        Self::Late,
        Self::OutOfOrder,
        Self::Duplicate,
        Self::NotANumber,
        Self::Unusable,
        Self::Copy,
        Self::Limit,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Invalid => "invalid",
            Self::Future => "future",
            Self::Late => "late",
            Self::OutOfOrder => "out_of_order",
            Self::Duplicate => "duplicate",
            Self::NotANumber => "not_a_number",
            Self::Unusable => "unusable",
            Self::Copy => "copy",
            Self::Limit => "limit",
        }
    }
}

saved_enum!(Level: Warning, Critical);
saved_enum!(Alert: NoData, Warning, Critical);
saved_enum!(DropReason: Invalid, Future, Late, OutOfOrder, Duplicate, NotANumber, Unusable, Copy, Limit);
