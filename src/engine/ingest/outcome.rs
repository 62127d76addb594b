//! Every sample is used, unmatched, or dropped for a named reason.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::engine::Dropped;
use crate::telemetry::{Sample, Value};

pub const FROM_THE_FUTURE: &str = "its timestamp is more than 5 minutes ahead of the monitor's clock";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fate {
    Used,
    Unmatched,
    Dropped(Dropped),
}

impl Fate {
    /// A sample with two uses is used if either takes it.
    pub fn or(self, other: Self) -> Self {
        if self == Self::Used || other == Self::Unmatched { self } else { other }
    }
}

impl From<Result<(), Dropped>> for Fate {
    fn from(result: Result<(), Dropped>) -> Self {
        result.map_or_else(Self::Dropped, |()| Self::Used)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Counts {
    pub used: u64,
    pub unmatched: u64,
    pub dropped: BTreeMap<Dropped, u64>,
}

impl Counts {
    pub fn add(&mut self, other: &Self) {
        self.used += other.used;
        self.unmatched += other.unmatched;
        for (reason, count) in &other.dropped {
            *self.dropped.entry(*reason).or_default() += count;
        }
    }

    pub fn dropped(&self, reason: Dropped) -> u64 {
        self.dropped.get(&reason).copied().unwrap_or_default()
    }
}

/// What became of one request's samples.
#[derive(Clone, Debug, Default)]
pub struct Receipt {
    pub counts: Counts,
    /// How many of the refused samples are histogram points.
    pub refused_histograms: u64,
    first_refusal: Option<String>,
}

impl Receipt {
    /// `count` samples like this one have met `fate`.
    #[inline(always)]
    pub(in crate::engine) fn record(&mut self, sample: Sample<'_>, fate: Fate, count: usize) {
        match fate {
            Fate::Used => self.counts.used += count as u64,
            Fate::Unmatched => self.counts.unmatched += count as u64,
            Fate::Dropped(reason) => self.record_drop(sample, reason, count),
        }
    }

    fn record_drop(&mut self, sample: Sample<'_>, reason: Dropped, count: usize) {
        *self.counts.dropped.entry(reason).or_default() += count as u64;
        let why = match (reason, sample.point().value) {
            (Dropped::Invalid, Value::Invalid(why)) => why,
            (Dropped::Invalid, _) => "a count can be neither negative nor infinite",
            (Dropped::Future, _) => FROM_THE_FUTURE,
            (Dropped::Limit, _) => "its series is past one of the monitor's limits, which its status names",
            _ => return,
        };
        self.refused_histograms += u64::from(sample.kind().is_histogram());
        self.first_refusal.get_or_insert_with(|| format!("a point of {:?} was refused: {why}", sample.name()));
    }

    /// How many samples the sender got wrong, and what was wrong with the first.
    pub fn refusal(&self) -> Option<(u64, &str)> {
        let count =
            [Dropped::Invalid, Dropped::Future, Dropped::Limit].map(|reason| self.counts.dropped(reason)).iter().sum();
        self.first_refusal.as_deref().map(|why| (count, why))
    }
}
