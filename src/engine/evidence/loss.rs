//! Samples that would have counted in a group, and never will.

use crate::engine::plan::limits::Limit;
use crate::engine::snapshot::{saved_enum, saved_struct};
use crate::telemetry::Time;

#[derive(Clone, Copy, Debug)]
pub struct Loss {
    pub cause: LossCause,
    /// Until when it is doubt.
    pub until: Time,
    /// What `until` was when the journal last heard of it.
    pub journaled_until: Time,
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

saved_struct!(Loss: cause, until; journaled_until);
saved_enum!(LossCause: Limit(limit), Refused, Crash, MissedTotals, Datagrams);
