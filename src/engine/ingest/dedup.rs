//! Series that are copies of each other: from replicas of Prometheus, or from one process by two
//! protocols. One replica is elected, and the others stand by.

use std::num::NonZeroU32;
use std::time::Duration;

use hashbrown::HashMap;
use smallvec::{SmallVec, smallvec};

use crate::engine::pages::{Paged, Pages};
use crate::engine::snapshot::{self, PartReader, Save, saved_struct};
use crate::telemetry::{Kind, Protocol, REPLICA_LABELS, Series, SeriesId, Time};

/// What is assumed of a replica whose interval is not known yet. It is the OpenTelemetry default.
const USUAL_INTERVAL: Duration = Duration::from_secs(60);

/// A series' place in one set of copies.
#[derive(Clone, Copy, Debug)]
pub struct ReplicaSlot {
    set: u32,
    /// Counted from 1, so that an `Option` of a slot is no larger.
    replica: NonZeroU32,
}

impl ReplicaSlot {
    /// There are fewer of either than of series, whose indexes have 32 bits.
    fn new(set: usize, replica: usize) -> Self {
        Self { set: set as u32, replica: NonZeroU32::MIN.saturating_add(replica as u32) }
    }

    fn set(self) -> usize {
        self.set as usize
    }

    fn replica(self) -> usize {
        self.replica.get() as usize - 1
    }
}

#[derive(Clone, Debug)]
pub struct ReplicaSet {
    id: SeriesId,
    /// For one process that arrives by several protocols: its `job` and `instance`. Empty until a second one does.
    process: Option<Box<str>>,
    replicas: SmallVec<[Replica; 1]>,
    elected: usize,
    heard_at: Option<Time>,
    usual_interval: Option<Duration>,
}

impl ReplicaSet {
    /// Whether the elected replica has, by `time`. `own_interval` is that of another replica.
    fn has_missed_two(&self, time: Time, own_interval: Option<Duration>) -> bool {
        // Replicas scrape at the same interval. Two protocols need not.
        let interval =
            self.usual_interval.or(own_interval.filter(|_| self.process.is_none())).unwrap_or(USUAL_INTERVAL);
        self.heard_at.is_none_or(|heard_at| time.since(heard_at) > interval * 21 / 10)
    }
}

#[derive(Clone, Debug)]
struct Replica {
    name: Box<str>,
    series: SmallVec<[u32; 4]>,
}

pub enum Election<'a> {
    Elected,
    Standby,
    /// It is elected from now on, in place of these series.
    FailoverFrom(&'a [u32]),
}

#[derive(Clone, Debug, Default)]
pub struct Dedup {
    pub(in crate::engine) sets: Pages<ReplicaSet>,
    by_id: HashMap<SeriesId, usize>,
    /// For each scrape target, a set whose replica its new series follow too. A ratio would be
    /// skewed if its failures came from one replica and its successes from another.
    pub(super) elected_by_target: HashMap<SeriesId, usize>,
}

impl Dedup {
    pub fn restore(parts: &mut PartReader, elected_by_target: HashMap<SeriesId, usize>) -> Self {
        let sets = Pages::<ReplicaSet>::restore(parts);
        Self { by_id: sets.iter().map(|(index, set)| (set.id, index)).collect(), sets, elected_by_target }
    }

    pub fn contains(&self, replica_slot: ReplicaSlot) -> bool {
        self.sets.get(replica_slot.set()).is_some_and(|set| replica_slot.replica() < set.replicas.len())
    }

    /// Seats a new series among its replicas, and among the protocols of its process.
    pub fn replica_slot(&mut self, index: u32, series: &Series, time: Time) -> [Option<ReplicaSlot>; 2] {
        let replica_label = REPLICA_LABELS.iter().find_map(|label| series.label(label)).map(|replica_label| {
            let id = series.digest(|label| !REPLICA_LABELS.contains(&label)).with_code(series.assembled.into());
            if !self.by_id.contains_key(&id) {
                self.inherit_election(id, series.target_digest(), time);
            }
            let replica_slot = self.join(id, None, replica_label.to_owned().into(), index);
            self.elected_by_target.entry(series.target_digest()).or_insert(replica_slot.set());
            replica_slot
        });
        let whole = series.whole().map(|(whole, _)| whole);
        let whole = whole.as_ref().unwrap_or(series);
        // Prometheus can send a histogram as native and as classic at once.
        let may_have_two_forms = series.protocol == Protocol::RemoteWrite && whole.kind.is_histogram();
        let process = match series.label("job").zip(series.label("instance")) {
            Some((job, instance)) if !series.kind.is_events() => {
                let id = SeriesId::default().with("job", job).with("instance", instance);
                let id = id.with("environment", series.environment().unwrap_or_default()).with("stem", whole.stem());
                // `x_total` is no copy of the histogram `x_seconds`.
                let id = if whole.kind.is_histogram() || whole.kind == Kind::Quantile { id.with_code(1) } else { id };
                Some((id, format!("job {job:?}, instance {instance:?}")))
            }
            _ => may_have_two_forms.then(|| (whole.digest(|_| true).with_code(2), format!("`{}`", whole.name))),
        };
        let process = process.map(|(id, name)| {
            let is_native = may_have_two_forms && !whole.assembled;
            let replica = if is_native { "remote write's native histograms" } else { series.protocol.name() };
            self.join(id, Some(name.into()), replica.into(), index)
        });
        [replica_label, process]
    }

    fn inherit_election(&mut self, id: SeriesId, target: SeriesId, time: Time) {
        let Some(elected_set) = self.elected_by_target.get(&target).map(|&set| &self.sets[set]) else { return };
        if elected_set.has_missed_two(time, None) {
            self.elected_by_target.remove(&target);
            return;
        }
        let replicas = smallvec![Replica {
            name: elected_set.replicas[elected_set.elected].name.clone(),
            series: SmallVec::new()
        }];
        let set = ReplicaSet { id, process: None, replicas, elected: 0, ..*elected_set };
        self.by_id.insert(id, self.sets.insert(set));
    }

    fn join(&mut self, id: SeriesId, process: Option<Box<str>>, replica: Box<str>, index: u32) -> ReplicaSlot {
        let new = || {
            self.sets.insert(ReplicaSet {
                id,
                process: process.is_some().then(Box::default),
                replicas: SmallVec::new(),
                elected: 0,
                heard_at: None,
                usual_interval: None,
            })
        };
        let set = *self.by_id.entry(id).or_insert_with(new);
        let ReplicaSet { replicas, process: named, .. } = &mut self.sets[set];
        let replica = replicas.iter().position(|known| known.name == replica).unwrap_or_else(|| {
            if !replicas.is_empty() {
                *named = process;
            }
            replicas.push(Replica { name: replica, series: SmallVec::new() });
            replicas.len() - 1
        });
        replicas[replica].series.push(index);
        ReplicaSlot::new(set, replica)
    }

    /// Whether a sample at `time` is to be used. `usual_interval` is that of its own sender.
    pub fn elect(&mut self, replica_slot: ReplicaSlot, time: Time, usual_interval: Option<Duration>) -> Election<'_> {
        let set = &mut self.sets[replica_slot.set()];
        if replica_slot.replica() != set.elected && !set.has_missed_two(time, usual_interval) {
            return Election::Standby;
        }
        set.heard_at = set.heard_at.max(Some(time));
        set.usual_interval = usual_interval;
        match std::mem::replace(&mut set.elected, replica_slot.replica()) {
            before if before == replica_slot.replica() => Election::Elected,
            before => Election::FailoverFrom(&set.replicas[before].series),
        }
    }

    /// There are none where the election was inherited from another set.
    pub fn elected_series(&self, replica_slot: ReplicaSlot) -> &[u32] {
        let set = &self.sets[replica_slot.set()];
        &set.replicas[set.elected].series
    }

    /// The next replica to report is elected.
    pub fn vacate(&mut self, replica_slot: ReplicaSlot) {
        self.sets[replica_slot.set()].heard_at = None;
    }

    pub fn is_elected(&self, replica_slot: ReplicaSlot) -> bool {
        self.sets[replica_slot.set()].elected == replica_slot.replica()
    }

    /// If this slot's process arrives by another protocol too, a sentence that says so.
    pub fn duplicate_source(&self, replica_slot: ReplicaSlot) -> Option<String> {
        let set = &self.sets[replica_slot.set()];
        let process = set.process.as_ref()?;
        let elected = &set.replicas[set.elected].name;
        let own = &set.replicas[replica_slot.replica()].name;
        (own != elected).then(|| format!("{process} arrives both by {elected} and by {own}; only the first is used"))
    }

    pub fn retain_series(&mut self, is_live: impl Fn(u32) -> bool) {
        let is_whole = |set: &ReplicaSet| set.replicas.iter().flat_map(|it| &it.series).all(|index| is_live(*index));
        for index in self.sets.indexes_of(|_, set| !is_whole(set)) {
            let replicas = &mut self.sets[index].replicas;
            for replica in replicas.iter_mut() {
                replica.series.retain(|index| is_live(*index));
            }
            if replicas.iter().all(|replica| replica.series.is_empty()) {
                self.by_id.remove(&self.sets.remove(index).id);
            }
        }
        self.elected_by_target.retain(|_, set| self.sets.contains(*set));
    }
}

impl Paged for ReplicaSet {
    const NAME: &str = snapshot::REPLICA_SETS;
    const PER_PAGE: usize = 512;
}

saved_struct!(ReplicaSet: id, process, replicas, elected, heard_at, usual_interval);
saved_struct!(Replica: name, series);

impl Save for ReplicaSlot {
    type Saved = snapshot::ReplicaSlot;

    fn save(&self) -> Self::Saved {
        Self::Saved { set: self.set(), replica: self.replica() }
    }

    fn restore(saved: Self::Saved) -> Self {
        Self::new(saved.set, saved.replica)
    }
}
