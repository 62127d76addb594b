use std::fmt;
use std::time::Duration;

use super::calendar::{Calendar, CalendarUnit};
use crate::objective::parse::duration::short_duration;

const DAY: Duration = Duration::from_secs(86_400);

/// The error budget that a ratio or percentile target implies.
#[derive(Clone, Debug)]
pub struct BudgetPolicy {
    pub period: BudgetPeriod,
    /// The share of events that may be bad.
    pub allowed: f64,
    /// For a percentile, the limit that tells good events from bad.
    pub limit: Option<f64>,
    /// Whether its burn alerts, in place of each window that misses the target.
    pub alerts: bool,
}

#[derive(Clone, Debug)]
pub enum BudgetPeriod {
    /// It ends now.
    Rolling(Duration),
    Calendar(Calendar),
}

impl Default for BudgetPeriod {
    fn default() -> Self {
        Self::Rolling(DAY * 30)
    }
}

impl BudgetPeriod {
    /// As a requirement file has it.
    pub fn name(&self) -> String {
        match self {
            Self::Rolling(length) => short_duration(*length),
            Self::Calendar(calendar) => calendar.unit.name().to_owned(),
        }
    }

    pub fn calendar(&self) -> Option<&Calendar> {
        if let Self::Calendar(calendar) = self { Some(calendar) } else { None }
    }

    /// What burn alerts go by. It is the same in every month, so that no alert moves when one ends.
    pub fn usual_length(&self) -> Duration {
        match self {
            Self::Rolling(length) => *length,
            Self::Calendar(Calendar { unit: CalendarUnit::Week, .. }) => DAY * 7,
            Self::Calendar(Calendar { unit: CalendarUnit::Month, .. }) => DAY * 30,
            Self::Calendar(Calendar { unit: CalendarUnit::Quarter, .. }) => DAY * 90,
        }
    }

    /// No period lasts longer, even with a change of the clocks in it.
    pub fn greatest_length(&self) -> Duration {
        match self {
            Self::Rolling(length) => *length,
            Self::Calendar(Calendar { unit: CalendarUnit::Week, .. }) => DAY * 8,
            Self::Calendar(Calendar { unit: CalendarUnit::Month, .. }) => DAY * 32,
            Self::Calendar(Calendar { unit: CalendarUnit::Quarter, .. }) => DAY * 93,
        }
    }
}

/// `30d`, or `each calendar month in UTC`.
impl fmt::Display for BudgetPeriod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rolling(length) => f.write_str(&short_duration(*length)),
            Self::Calendar(calendar) => calendar.fmt(f),
        }
    }
}
