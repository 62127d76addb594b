//! Fetching what the next samples will touch. It changes nothing but the time that they take.

use super::appender::Appender;
use super::registry::Registry;
use super::series_index::SeriesRef;
use crate::engine::prefetch::prefetch;

/// How many samples or histograms are fetched for at a time.
pub const READ_AHEAD: usize = 64;

impl Registry {
    /// For samples of these series.
    #[inline]
    pub(super) fn prefetch_series(&self, refs: impl Iterator<Item = SeriesRef> + Clone, appender: &Appender<'_>) {
        for index in refs.clone().flat_map(SeriesRef::ends) {
            prefetch(&self.series[index as usize]);
        }
        let parts = refs.clone().filter_map(|it| self.series[it.part?.0 as usize].histogram.as_deref());
        parts.clone().for_each(prefetch);
        parts.for_each(|histogram| histogram.prefetch_pending());
        self.prefetch_groups(refs.filter_map(|it| it.series), appender);
    }

    /// For whole points of these series.
    #[inline]
    pub(super) fn prefetch_groups(&self, indexes: impl Iterator<Item = u32> + Clone, appender: &Appender<'_>) {
        let all = || indexes.clone().map(|index| &self.series[index as usize]);
        let bindings = || all().flat_map(|series| &series.bindings);
        let group = |objective: usize, group| appender.objectives[objective].group_at(group);
        for binding in bindings() {
            prefetch(group(binding.objective, binding.group));
            prefetch(appender.compiled(binding));
        }
        for is_deep in [false, true] {
            all().for_each(|series| series.baselines.prefetch(is_deep));
            for binding in bindings() {
                if let Some(samples) = group(binding.objective, binding.group).data.sampled() {
                    samples.timeline.prefetch_for(binding.slot, is_deep);
                }
            }
        }
    }
}
