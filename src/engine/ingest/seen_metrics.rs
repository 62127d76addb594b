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
            self.0.insert(family, SeenMetric { example: sample.describe(declared), fault, seen_at: Some(now) });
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

    /// The lines of a histogram count as the histogram.
    pub fn all(&self) -> Vec<SeenMetric> {
        let whole = |it: &SeenMetric| SeenMetric {
            example: it.example.whole().map_or_else(|| it.example.clone(), |(whole, _)| whole),
            ..*it
        };
        let mut all: Vec<_> = self.0.values().map(whole).collect();
        all.sort_by_cached_key(|SeenMetric { example, .. }| {
            (example.name.clone(), example.tags.clone(), example.labels.clone())
        });
        all.dedup_by(|a, b| (&a.example.name, &a.example.tags) == (&b.example.name, &b.example.tags));
        all
    }
}
