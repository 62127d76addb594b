//! Telling cheaply what becomes of a sample that has no route. Most of a Prometheus's stream is of
//! no interest, and no two spans are alike, so neither can be remembered series by series.

use std::hash::Hash;

use hashbrown::HashMap;

use super::outcome::Fate;
use super::series_index::{Basis, Route};
use crate::engine::plan::{Interest, Plan};
use crate::telemetry::{NameId, Sample, SeriesId};

/// The size of each cache.
const REMEMBERED: usize = 1 << 16;

#[derive(Clone, Debug, Default)]
pub struct Screen {
    /// By name and tags.
    interests: HashMap<SeriesId, Interest>,
    /// Whether any objective looks at a label.
    labels: HashMap<NameId, [bool; 2]>,
    /// By gist: what was found for unmatched series, and for events.
    findings: HashMap<SeriesId, (Basis, Result<Route, Fate>)>,
}

impl Screen {
    #[inline]
    pub fn interest(&mut self, family: SeriesId, sample: Sample<'_>, plan: &Plan) -> Interest {
        cached(&mut self.interests, family, || plan.interest_in(sample))
    }

    /// The same for all samples that no objective can tell apart.
    pub fn cache_key(&mut self, sample: Sample<'_>, plan: &Plan) -> SeriesId {
        let cache_key = sample.cache_key(|id, name| {
            let [decides, may_be_suspected] = cached(&mut self.labels, id, || plan.looks_at(name()));
            decides || (may_be_suspected && sample.kind().is_events())
        });
        if sample.kind().is_events() { cache_key.and(sample.sender().digest()) } else { cache_key }
    }

    pub fn finding(&self, cache_key: SeriesId, basis: Basis) -> Option<Result<Route, Fate>> {
        self.findings.get(&cache_key).filter(|(known, _)| *known == basis).map(|(_, found)| *found)
    }

    pub fn remember(&mut self, cache_key: SeriesId, basis: Basis, found: Result<Route, Fate>) {
        make_room(&mut self.findings);
        self.findings.insert(cache_key, (basis, found));
    }

    pub fn forget_routes(&mut self) {
        self.findings.retain(|_, (_, found)| found.is_err());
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
