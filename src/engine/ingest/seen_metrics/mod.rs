//! What is arriving, whether or not it feeds anything: for `series`, `discover` and the near misses of `explain`.
//!
//! Each metric of each service keeps its series of the lowest ranks, and a rank is a hash. So what is kept of a
//! large metric is a fair sample, and one comparison turns the rest away.

mod labels;
pub mod reading;
mod tally;

use std::sync::Arc;
use std::time::Duration;

use hashbrown::{HashMap, HashSet};
use smallvec::SmallVec;

use crate::telemetry::{
    Family, MetadataCache, Protocol, SERVICE_LABELS, Sample, SenderId, Series, SeriesId, SharedKey, Time, name,
};
use labels::PackedLabels;
use tally::Tally;

const MAX_BYTES: usize = 8 << 20;
/// A series that feeds something is known already, so it gets little room.
const MAX_BYTES_FOR_FED: usize = MAX_BYTES / 64;
/// A metric with a tag or a wanted name is a likely near miss, so it finds room when others don't.
const MAX_BYTES_FOR_WANTED: usize = MAX_BYTES + MAX_BYTES / 4;
const MAX_SERIES_OF_A_METRIC: usize = 2048;
const MAX_EXAMPLE_BYTES: usize = 8 << 10;
const MAX_DECLARATIONS: usize = 8192;
/// Totals lose nothing when they are read seldom. So series that feed something are looked at in one turn of so many.
const TURNS: u64 = 8;
const LOOK_AT_FED_FOR: Duration = Duration::from_secs(40);
const KEPT_FOR: Duration = Duration::from_hours(1);
/// A weekly job pushes once a week.
const PUSHES_KEPT_FOR: Duration = Duration::from_hours(8 * 24);

/// The sender first, so that a sample holds whole senders.
type Rank = [u64; 2];

/// A sample, and what the registry knows of it.
#[derive(Clone, Copy)]
pub struct Sighting<'a> {
    pub sample: Sample<'a>,
    /// The buckets of a histogram share one.
    pub id: SeriesId,
    pub sender: (usize, SenderId),
    pub now: Time,
}

/// The series of one name, with the same tags, from one service.
#[derive(Clone, Debug)]
pub struct SeenMetric {
    /// Without labels.
    template: Series,
    /// By rank.
    series: Vec<SeenSeries>,
    /// Series from this rank on are left out.
    cutoff: Rank,
    is_sampled: bool,
    /// The objectives' indexes in the plan.
    pub feeds: SmallVec<[usize; 2]>,
    /// Why its last point was refused outright, if it was.
    pub fault: Option<&'static str>,
}

#[derive(Clone, Debug)]
struct SeenSeries {
    rank: Rank,
    labels: PackedLabels,
    tally: Tally,
    /// Whether it fed something when it was first seen.
    was_fed: bool,
    seen_at: Time,
}

#[derive(Clone, Debug)]
struct Source {
    id: SenderId,
    service: SeriesId,
    /// The labels of its first series that was kept. The others hold only how they differ.
    base: Option<Arc<str>>,
}

#[derive(Clone, Debug, Default)]
pub struct SeenMetrics {
    metrics: HashMap<SeriesId, SeenMetric>,
    /// By the senders' slots.
    sources: Vec<Option<Source>>,
    /// What remote write has declared, also of names that no objective wants.
    declarations: MetadataCache,
    declared: usize,
    shared_key: SharedKey,
    bytes: usize,
    /// The part of them for series that were fed. It may be too high until the next count.
    fed_bytes: usize,
    /// How often the most series that a metric may keep has been halved.
    halvings: u32,
    /// Whether a metric has been left out since the last review.
    pub is_full: bool,
}

impl SeenMetrics {
    /// Whether a sample of a known series that feeds something is worth noting. The senders take turns, by their slots.
    #[inline]
    pub fn is_due(sample: Sample<'_>, interval: Option<Duration>, slot: usize, now: Time) -> bool {
        let turn = (now.nanos().cast_unsigned() / LOOK_AT_FED_FOR.as_nanos() as u64).wrapping_add(slot as u64);
        turn.is_multiple_of(TURNS)
            || interval.is_none_or(|it| it >= LOOK_AT_FED_FOR)
            || sample.kind().is_delta()
            || sample.is_stale()
    }

    /// `feeds` are the objectives that took it, and `fault` is why it was refused outright.
    #[inline]
    pub fn note(
        &mut self,
        sighting: Sighting<'_>,
        feeds: &[usize],
        fault: Option<&'static str>,
        is_wanted: impl FnOnce() -> bool,
    ) {
        let Sighting { sample, id, sender: (_, sender), now } = sighting;
        let key = sample.family_id().and(self.source(sighting).service);
        let id = if labels::has_free_attributes(sample) { labels::event_id(sample, &mut self.shared_key) } else { id };
        let rank = [sender.digest().halves()[0], id.halves()[0]];
        let Some(metric) = self.metrics.get_mut(&key) else {
            let has_room = self.bytes < MAX_BYTES
                || (self.bytes < MAX_BYTES_FOR_WANTED && (is_wanted() || sample.tags().next().is_some()));
            self.is_full |= !has_room;
            if has_room {
                self.add(key, rank, sighting, feeds, fault);
            }
            return;
        };
        metric.note_outcome(feeds, fault);
        if rank >= metric.cutoff {
            return;
        }
        match metric.series.binary_search_by_key(&rank, |series| series.rank) {
            Ok(index) if sample.is_stale() => self.bytes -= metric.series.remove(index).bytes(),
            Ok(index) => {
                let series = &mut metric.series[index];
                series.seen_at = now;
                if fault.is_none() {
                    self.bytes += series.tally.take(sample);
                }
                self.make_room();
            }
            Err(_) if !feeds.is_empty() && self.fed_bytes > MAX_BYTES_FOR_FED && !metric.series.is_empty() => {
                metric.is_sampled = true;
            }
            Err(_) => self.add(key, rank, sighting, feeds, fault),
        }
    }

    #[inline]
    fn source(&mut self, Sighting { sample, sender: (slot, id), .. }: Sighting<'_>) -> &mut Source {
        if self.sources.len() <= slot {
            self.sources.resize(slot + 1, None);
        }
        let source = &mut self.sources[slot];
        source.take_if(|source| source.id != id);
        source.get_or_insert_with(|| {
            let series = sample.describe(&self.declarations);
            let values = SERVICE_LABELS.iter().map(|label| (*label, series.label(label)));
            let named = values.chain([("environment", series.environment())]);
            let service = named.fold(SeriesId::default(), |id, (label, value)| id.with(label, value.unwrap_or("")));
            Source { id, service, base: None }
        })
    }

    #[cold]
    fn add(&mut self, key: SeriesId, rank: Rank, sighting: Sighting<'_>, feeds: &[usize], fault: Option<&'static str>) {
        let sample = sighting.sample;
        if sample.is_stale() || sample.spelled_bytes() > MAX_EXAMPLE_BYTES {
            return;
        }
        let mut template = sample.describe(&MetadataCache::default());
        let labels = labels::worth_keeping(std::mem::take(&mut template.labels), sample);
        let source = self.source(sighting);
        let has_base = source.base.is_some();
        let labels = PackedLabels::new(&labels, &mut source.base);
        let was_fed = !feeds.is_empty();
        let mut series = SeenSeries { rank, labels, was_fed, tally: Tally::default(), seen_at: sighting.now };
        if fault.is_none() {
            series.tally.take(sample);
        }
        self.bytes += series.bytes() + if has_base { 0 } else { series.labels.base().len() };
        self.fed_bytes += series.bytes() * usize::from(was_fed);
        let most = self.most_series();
        let metric = self.metrics.entry(key).or_insert_with(|| {
            let cutoff = [u64::MAX; 2];
            let series = Vec::with_capacity(1);
            let metric = SeenMetric { template, series, cutoff, is_sampled: false, feeds: SmallVec::new(), fault };
            self.bytes += metric.own_bytes();
            metric
        });
        metric.note_outcome(feeds, fault);
        metric.series.insert(metric.series.partition_point(|other| other.rank < rank), series);
        self.bytes -= metric.keep_lowest(most);
        self.make_room();
    }

    fn most_series(&self) -> usize {
        MAX_SERIES_OF_A_METRIC >> self.halvings
    }

    /// The largest metrics give way.
    #[inline]
    fn make_room(&mut self) {
        while self.bytes > MAX_BYTES && self.most_series() > 1 {
            self.halvings += 1;
            let most = self.most_series();
            for metric in self.metrics.values_mut() {
                metric.keep_lowest(most);
            }
            self.recount();
        }
    }

    fn recount(&mut self) {
        for source in self.sources.iter_mut().flatten() {
            source.base.take_if(|base| Arc::strong_count(base) == 1);
        }
        let mut bases = HashSet::new();
        (self.bytes, self.fed_bytes) = (0, 0);
        for metric in self.metrics.values_mut() {
            metric.series.shrink_to_fit();
            self.bytes += metric.own_bytes();
            for series in &metric.series {
                self.fed_bytes += series.bytes() * usize::from(series.was_fed);
                let base = series.labels.base();
                self.bytes += series.bytes() + if bases.insert(base.as_ptr()) { base.len() } else { 0 };
            }
        }
    }

    pub fn declare(&mut self, sent_name: &str, family: &Family) {
        let name = name::normalize(sent_name);
        let is_known = self.declarations.get(&name).is_some();
        if is_known || (self.declared < MAX_DECLARATIONS && name.len() + family.unit.len() <= 128) {
            self.declared += usize::from(!is_known);
            self.declarations.family(&name).declared_type = family.declared_type;
            if family.unit.len() <= 32 {
                self.declarations.family(&name).unit.clone_from(&family.unit);
            }
        }
    }

    /// `places` says where each objective has moved.
    pub fn move_objectives(&mut self, places: &HashMap<usize, usize>) {
        for metric in self.metrics.values_mut() {
            metric.feeds = metric.feeds.iter().filter_map(|index| places.get(index).copied()).collect();
        }
    }

    pub fn forget_sender(&mut self, sender: SenderId) {
        self.retain(|_, series| series.rank[0] != sender.digest().halves()[0]);
    }

    pub fn forget_idle(&mut self, now: Time) {
        self.retain(|protocol, series| {
            now.since(series.seen_at) <= if protocol == Protocol::Push { PUSHES_KEPT_FOR } else { KEPT_FOR }
        });
        self.recount();
        self.is_full = false;
        if self.bytes < MAX_BYTES / 3 {
            self.halvings = self.halvings.saturating_sub(1);
        }
        let most = self.most_series();
        for metric in self.metrics.values_mut().filter(|metric| metric.series.len() < most) {
            // The next series that is left out says so again.
            metric.cutoff = [u64::MAX; 2];
            metric.is_sampled = false;
        }
    }

    fn retain(&mut self, keep: impl Fn(Protocol, &SeenSeries) -> bool) {
        self.metrics.retain(|_, metric| {
            let gone = metric.series.extract_if(.., |series| !keep(metric.template.protocol, series));
            self.bytes -= gone.map(|series| series.bytes()).sum::<usize>();
            if metric.series.is_empty() {
                self.bytes -= metric.own_bytes();
            }
            !metric.series.is_empty()
        });
    }

    pub fn all(&self) -> impl Iterator<Item = &SeenMetric> {
        self.metrics.values()
    }
}

impl SeenMetric {
    #[inline]
    fn note_outcome(&mut self, feeds: &[usize], fault: Option<&'static str>) {
        self.fault = fault;
        for objective in feeds {
            if let Err(place) = self.feeds.binary_search(objective) {
                self.feeds.insert(place, *objective);
            }
        }
    }

    /// Returns the bytes that this frees.
    fn keep_lowest(&mut self, most: usize) -> usize {
        let Some(first_left_out) = self.series.get(most) else { return 0 };
        self.cutoff = first_left_out.rank;
        self.is_sampled = true;
        self.series.drain(most..).map(|series| series.bytes()).sum()
    }

    /// With its share of the table's empty slots.
    fn own_bytes(&self) -> usize {
        let Series { name, declared_unit, tags, .. } = &self.template;
        let tags = tags.iter().map(|tag| tag.len() + size_of::<String>());
        2 * size_of::<(SeriesId, Self)>() + name.len() + declared_unit.len() + tags.sum::<usize>()
    }
}

impl SeenSeries {
    fn bytes(&self) -> usize {
        size_of::<Self>() + self.labels.own_bytes() + self.tally.bytes()
    }
}
