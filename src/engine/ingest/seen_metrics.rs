//! An example of each metric name and tag that has been sent, to find near misses among.

use hashbrown::HashMap;

use crate::telemetry::{MetadataCache, Sample, Series, SeriesId, Time};

/// Metrics with neither a tag nor a wanted name are common and say little, so they get half the room.
const MAX_SEEN_METRICS: usize = 8192;
const MAX_EXAMPLE_BYTES: usize = 8 << 10;

#[derive(Clone, Debug)]
pub struct SeenMetric {
    pub example: Series,
    /// Why its last point was refused outright, if it was.
    pub fault: Option<&'static str>,
    /// `None` while a series of it feeds something, since such samples don't come by here.
    seen_at: Option<Time>,
}

#[derive(Clone, Debug, Default)]
pub struct SeenMetrics(HashMap<SeriesId, SeenMetric>);

impl SeenMetrics {
    #[inline]
    pub fn note(
        &mut self,
        family: SeriesId,
        sample: Sample<'_>,
        is_wanted: bool,
        fault: Option<&'static str>,
        declared: &MetadataCache,
        now: Time,
    ) {
        if let Some(seen) = self.0.get_mut(&family) {
            seen.seen_at = seen.seen_at.and(Some(now));
            seen.fault = fault;
        } else if (self.0.len() < MAX_SEEN_METRICS / 2
            || (self.0.len() < MAX_SEEN_METRICS && (is_wanted || sample.tags().next().is_some())))
            && sample.spelled_bytes() <= MAX_EXAMPLE_BYTES
        {
            // The lines of a histogram count as the histogram.
            let series = sample.describe(declared);
            let example = series.whole().map_or(series, |(whole, _)| whole);
            self.0.insert(family, SeenMetric { example, fault, seen_at: Some(now) });
        }
    }

    pub fn keep(&mut self, sample: Sample<'_>) {
        if let Some(seen) = self.0.get_mut(&sample.family_id()) {
            seen.seen_at = None;
        }
    }

    pub fn forget_before(&mut self, time: Time) {
        self.0.retain(|_, seen| seen.seen_at.is_none_or(|seen_at| seen_at >= time));
    }

    pub fn all(&self) -> impl Iterator<Item = &SeenMetric> {
        self.0.values()
    }
}
