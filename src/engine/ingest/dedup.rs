//! Series that are copies of each other: from replicas of Prometheus, or from one process by two
//! protocols. One channel is followed, and the others stand by.

use std::borrow::Cow;
use std::time::Duration;

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};
use slab::Slab;
use smallvec::{SmallVec, smallvec};

use crate::telemetry::{Protocol, REPLICA_LABELS, Series, SeriesId, Time};

/// What is assumed of a channel whose interval is not known yet. It is the OpenTelemetry default.
const USUAL_INTERVAL: Duration = Duration::from_secs(60);

/// A series' place in one set of copies.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Seat {
    set: usize,
    channel: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Set {
    /// For one process that arrives by several protocols: its `job` and `instance`.
    process: Option<Box<str>>,
    channels: SmallVec<[Channel; 1]>,
    followed: usize,
    heard_at: Option<Time>,
    usual_interval: Option<Duration>,
}

impl Set {
    /// Whether the channel that is followed has, by `time`. `own_interval` is that of another channel.
    fn has_missed_two(&self, time: Time, own_interval: Option<Duration>) -> bool {
        // Replicas scrape at the same interval. Two protocols need not.
        let interval =
            self.usual_interval.or(own_interval.filter(|_| self.process.is_none())).unwrap_or(USUAL_INTERVAL);
        self.heard_at.is_none_or(|heard_at| time.since(heard_at) > interval * 21 / 10)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Channel {
    name: Cow<'static, str>,
    series: SmallVec<[u32; 4]>,
}

pub enum Turn<'a> {
    Followed,
    StandingBy,
    /// It is followed from now on, in place of these series.
    TakesOverFrom(&'a [u32]),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Copies {
    sets: Slab<Set>,
    by_id: HashMap<SeriesId, usize>,
    /// For each scrape target, a set whose replica its new series follow too. A ratio would be
    /// skewed if its failures came from one replica and its successes from another.
    precedents: HashMap<SeriesId, usize>,
}

impl Copies {
    /// Seats a new series among its replicas, and among the protocols of its process.
    pub fn seat(&mut self, index: u32, series: &Series, time: Time) -> [Option<Seat>; 2] {
        let replica = REPLICA_LABELS.iter().find_map(|label| series.label(label)).map(|replica| {
            let id = series.digest(|label| !REPLICA_LABELS.contains(&label)).with_code(series.assembled.into());
            if !self.by_id.contains_key(&id) {
                self.follow_precedent(id, series.target_digest(), time);
            }
            let seat = self.join(id, None, replica.to_owned().into(), index);
            self.precedents.entry(series.target_digest()).or_insert(seat.set);
            seat
        });
        let process = series.label("job").zip(series.label("instance")).filter(|_| !series.kind.is_events()).map(
            |(job, instance)| {
                let whole = series.whole().map(|(whole, _)| whole);
                let id = SeriesId::default()
                    .with("job", job)
                    .with("instance", instance)
                    .with("environment", series.environment().unwrap_or_default());
                // Prometheus can send a histogram as native and as classic at once.
                let is_native =
                    series.protocol == Protocol::RemoteWrite && series.kind.is_histogram() && !series.assembled;
                let channel = if is_native { "remote write's native histograms" } else { series.protocol.name() };
                let process = format!("job {job:?}, instance {instance:?}");
                self.join(
                    id.with("stem", whole.as_ref().unwrap_or(series).stem()),
                    Some(process.into()),
                    channel.into(),
                    index,
                )
            },
        );
        [replica, process]
    }

    fn follow_precedent(&mut self, id: SeriesId, target: SeriesId, time: Time) {
        let Some(precedent) = self.precedents.get(&target).map(|&set| &self.sets[set]) else { return };
        if precedent.has_missed_two(time, None) {
            self.precedents.remove(&target);
            return;
        }
        let channels =
            smallvec![Channel { name: precedent.channels[precedent.followed].name.clone(), series: SmallVec::new() }];
        let set = Set { process: None, channels, followed: 0, ..*precedent };
        self.by_id.insert(id, self.sets.insert(set));
    }

    fn join(&mut self, id: SeriesId, process: Option<Box<str>>, channel: Cow<'static, str>, index: u32) -> Seat {
        let new = || {
            self.sets.insert(Set {
                process,
                channels: SmallVec::new(),
                followed: 0,
                heard_at: None,
                usual_interval: None,
            })
        };
        let set = *self.by_id.entry(id).or_insert_with(new);
        let channels = &mut self.sets[set].channels;
        let channel = channels.iter().position(|known| known.name == channel).unwrap_or_else(|| {
            channels.push(Channel { name: channel, series: SmallVec::new() });
            channels.len() - 1
        });
        channels[channel].series.push(index);
        Seat { set, channel }
    }

    /// Whether a sample at `time` is to be used. `usual_interval` is that of its own sender.
    pub fn turn(&mut self, seat: Seat, time: Time, usual_interval: Option<Duration>) -> Turn<'_> {
        let set = &mut self.sets[seat.set];
        if seat.channel != set.followed && !set.has_missed_two(time, usual_interval) {
            return Turn::StandingBy;
        }
        (set.heard_at, set.usual_interval) = (set.heard_at.max(Some(time)), usual_interval);
        match std::mem::replace(&mut set.followed, seat.channel) {
            before if before == seat.channel => Turn::Followed,
            before => Turn::TakesOverFrom(&set.channels[before].series),
        }
    }

    pub fn is_followed(&self, seat: Seat) -> bool {
        self.sets[seat.set].followed == seat.channel
    }

    /// If this seat's process arrives by another protocol too, a sentence that says so.
    pub fn doubling(&self, seat: Seat) -> Option<String> {
        let set = &self.sets[seat.set];
        let (process, followed, own) =
            (set.process.as_ref()?, &set.channels[set.followed].name, &set.channels[seat.channel].name);
        (own != followed).then(|| format!("{process} arrives both by {followed} and by {own}; only the first is used"))
    }

    pub fn retain_series(&mut self, is_live: impl Fn(u32) -> bool) {
        self.sets.retain(|_, set| {
            set.channels.iter_mut().for_each(|channel| channel.series.retain(|index| is_live(*index)));
            set.channels.iter().any(|channel| !channel.series.is_empty())
        });
        for index in [&mut self.by_id, &mut self.precedents] {
            index.retain(|_, set| self.sets.contains(*set));
        }
    }
}
