//! Every sample is used, unmatched, or dropped for a named reason.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::engine::snapshot::saved_struct;
use crate::engine::types::DropReason;
use crate::telemetry::{Sample, Value};

pub const FROM_THE_FUTURE: &str = "its timestamp is more than a day ahead of the monitor's clock";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SampleOutcome {
    Used,
    Unmatched,
    Dropped(DropReason),
}

impl SampleOutcome {
    /// A sample with two uses is used if either takes it.
    pub fn or(self, other: Self) -> Self {
        if self == Self::Used || other == Self::Unmatched { self } else { other }
    }
}

impl From<Result<(), DropReason>> for SampleOutcome {
    fn from(result: Result<(), DropReason>) -> Self {
        result.map_or_else(Self::Dropped, |()| Self::Used)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct SampleCounts {
    pub used: u64,
    pub unmatched: u64,
    pub dropped: BTreeMap<DropReason, u64>,
}

impl SampleCounts {
    pub fn add(&mut self, other: &Self) {
        self.used += other.used;
        self.unmatched += other.unmatched;
        for (reason, count) in &other.dropped {
            *self.dropped.entry(*reason).or_default() += count;
        }
    }

    pub fn dropped(&self, reason: DropReason) -> u64 {
        self.dropped.get(&reason).copied().unwrap_or_default()
    }
}

/// What became of one request's samples.
#[derive(Clone, Debug, Default)]
pub struct IngestStats {
    pub counts: SampleCounts,
    /// How many of the refused samples are histogram points.
    pub refused_histograms: u64,
    first_refusal: Option<String>,
}

impl IngestStats {
    /// `count` samples like this one have met `outcome`.
    #[inline(always)]
    pub(in crate::engine) fn record(&mut self, sample: Sample<'_>, outcome: SampleOutcome, count: usize) {
        match outcome {
            SampleOutcome::Used => self.counts.used += count as u64,
            SampleOutcome::Unmatched => self.counts.unmatched += count as u64,
            SampleOutcome::Dropped(reason) => self.record_drop(sample, reason, count),
        }
    }

    fn record_drop(&mut self, sample: Sample<'_>, reason: DropReason, count: usize) {
        *self.counts.dropped.entry(reason).or_default() += count as u64;
        let why = match (reason, sample.point().value) {
            (DropReason::Invalid, Value::Invalid(why)) => why,
            (DropReason::Invalid, _) => "a count can be neither negative nor infinite",
            (DropReason::Future, _) => FROM_THE_FUTURE,
            (DropReason::Limit, _) => "its series is past one of the monitor's limits, which its status names",
            _ => return,
        };
        self.refused_histograms += u64::from(sample.kind().is_histogram());
        self.first_refusal.get_or_insert_with(|| format!("a point of {:?} was refused: {why}", sample.name()));
    }

    /// How many samples the sender got wrong, and what was wrong with the first.
    pub fn refusal(&self) -> Option<(u64, &str)> {
        let count = [DropReason::Invalid, DropReason::Future, DropReason::Limit]
            .map(|reason| self.counts.dropped(reason))
            .iter()
            .sum();
        self.first_refusal.as_deref().map(|why| (count, why))
    }
}

saved_struct!(SampleCounts: used, unmatched, dropped);
