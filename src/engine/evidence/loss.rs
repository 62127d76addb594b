//! Samples that would have counted in a group, and never will.

use std::time::Duration;

use crate::engine::plan::limits::{LONGEST_DOUBT, Limit};
use crate::engine::snapshot::{saved_enum, saved_struct};
use crate::telemetry::Time;

#[derive(Clone, Copy, Debug)]
pub struct Loss {
    pub cause: LossCause,
    /// Until when it is doubt.
    pub until: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LossCause {
    Limit(Limit),
    Refused,
    /// A power cut may have taken the journal's last second.
    Crash,
    /// After a crash, a running total has come back too late to count what it had missed.
    MissedTotals,
    Datagrams,
}

/// How often the journal hears of a loss that goes on.
pub fn news_interval(window: Duration) -> Duration {
    window.min(LONGEST_DOUBT) / 10
}

pub fn is_news(before: Option<Time>, time: Time, window: Duration) -> bool {
    before.is_none_or(|before| before < time.floor(news_interval(window)))
}

impl LossCause {
    pub fn sentence(self) -> String {
        match self {
            Self::Limit(limit) => limit.sentence(),
            Self::Refused => "incomplete: samples were refused as invalid, or as far in the future".to_owned(),
            Self::Datagrams => "incomplete: StatsD datagrams came faster than the monitor could take them".to_owned(),
            Self::Crash | Self::MissedTotals => {
                "incomplete: the monitor crashed, and may have lost some of its data".to_owned()
            }
        }
    }
}

saved_struct!(Loss: cause, until);
saved_enum!(LossCause: Limit(limit), Refused, Crash, MissedTotals, Datagrams);
