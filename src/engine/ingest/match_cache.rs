//! Telling cheaply what becomes of a sample that is not in the index. Most of a Prometheus's stream is of
//! no interest, and no two spans are alike, so neither can be remembered series by series.

use std::hash::Hash;

use hashbrown::HashMap;

use super::appender::Appender;
use super::outcome::SampleOutcome;
use super::registry::Registry;
use super::series_index::{Generation, SeriesRef};
use crate::engine::plan::{Plan, Prefilter};
use crate::engine::types::DropReason;
use crate::telemetry::{NameId, Sample, Series, SeriesId, SharedKey};

/// The size of each cache.
const REMEMBERED: usize = 1 << 16;
/// Between two evaluations.
const MAX_RETRIED: usize = 256;

#[derive(Clone, Debug, Default)]
pub struct MatchCache {
    /// By name and tags.
    prefilters: HashMap<SeriesId, Prefilter>,
    /// Whether any objective looks at a label.
    labels: HashMap<NameId, [bool; 2]>,
    shared_key: SharedKey,
    /// By cache key: what was found for unmatched series, and for events.
    findings: HashMap<SeriesId, (Generation, Result<SeriesRef, SampleOutcome>)>,
    /// The keys of those that an objective has refused.
    refused: Vec<SeriesId>,
}

impl MatchCache {
    #[inline]
    pub fn prefilter(&mut self, family: SeriesId, sample: Sample<'_>, plan: &Plan) -> Prefilter {
        cached(&mut self.prefilters, family, || plan.prefilter(sample))
    }

    /// The same for all samples that no objective can tell apart.
    pub fn cache_key(&mut self, sample: Sample<'_>, plan: &Plan) -> SeriesId {
        let cache_key = sample.cache_key(&mut self.shared_key, |id, name| {
            let [decides, may_be_suspected] = cached(&mut self.labels, id, || plan.looks_at(name()));
            decides || (may_be_suspected && sample.kind().is_events())
        });
        if sample.kind().is_events() { cache_key.and(sample.sender().digest()) } else { cache_key }
    }

    pub fn finding(&self, cache_key: SeriesId, generation: Generation) -> Option<Result<SeriesRef, SampleOutcome>> {
        self.findings.get(&cache_key).filter(|(known, _)| *known == generation).map(|(_, found)| *found)
    }

    pub fn remember(&mut self, cache_key: SeriesId, generation: Generation, found: Result<SeriesRef, SampleOutcome>) {
        make_room(&mut self.findings);
        self.findings.insert(cache_key, (generation, found));
        if matches!(found, Err(SampleOutcome::Dropped(DropReason::Unusable))) && self.refused.len() < MAX_RETRIED {
            self.refused.push(cache_key);
        }
    }

    /// Has some of them offered again, so that a refusal that lasts can be told from one that is cured.
    pub fn forget_refusals(&mut self) {
        for cache_key in self.refused.drain(..) {
            self.findings.remove(&cache_key);
        }
    }

    pub fn forget_series_refs(&mut self) {
        self.findings.retain(|_, (_, found)| found.is_err());
    }
}

impl Registry {
    /// Leaves out those of an event's own labels that must not be kept.
    ///
    /// A log record's are its content, and those of an event that gives a time would tell one run of a job from the next.
    /// So these keep only the labels that decide something or may be named as suspects. One of the latter may have no
    /// end of values, so once an objective has a tenth of its series, any new event keeps only the former.
    pub(super) fn fold_if_crowded(&mut self, series: Series, sample: Sample<'_>, appender: &Appender<'_>) -> Series {
        if !series.kind.is_events() {
            return series;
        }
        let plan = appender.plan;
        let most = plan.settings().limits.series_per_objective / 10;
        let fed = Vec::from_iter(plan.bind(&series).filter(|(_, bound)| bound.is_ok()).map(|(index, _)| index));
        let is_crowded = fed.iter().any(|index| appender.objectives[*index].series >= most)
            && self.find(appender.digest_of_bindings(&series).and(sample.sender().digest())).is_none();
        let keeps_others =
            !sample.is_log_record() && !fed.iter().any(|index| plan.objectives()[*index].aggregate.reads_unix_time());
        if keeps_others && !is_crowded {
            return series;
        }
        sample.describe_with(&self.declarations, |label, value| {
            let [decides, may_be_suspected] = plan.looks_at(label);
            (decides || if may_be_suspected { !is_crowded } else { keeps_others }).then_some(value)
        })
    }
}

#[inline]
fn cached<K: Eq + Hash, V: Copy>(cache: &mut HashMap<K, V>, key: K, find: impl FnOnce() -> V) -> V {
    cache.get(&key).copied().unwrap_or_else(|| {
        make_room(cache);
        *cache.entry(key).or_insert_with(find)
    })
}

fn make_room<K, V>(cache: &mut HashMap<K, V>) {
    if cache.len() >= REMEMBERED {
        cache.clear();
    }
}
