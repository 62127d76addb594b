//! One series that feeds objectives: what it last said, and what each new point adds.

use std::collections::VecDeque;
use std::time::Duration;

use hashbrown::HashSet;
use serde::{Deserialize, Serialize};

use super::appender::{Connection, Feeding, Feeds};
use super::classic_histogram::Assembly;
use super::cumulative_to_delta::{Baselines, Increase, Reading};
use super::dedup::Seat;
use crate::engine::DropReason;
use crate::engine::senders::Sender;
use crate::engine::senders::interval::Pace;
use crate::engine::window::gauges::Latest;
use crate::objective::SeriesRole;
use crate::telemetry::unit::Unit;
use crate::telemetry::{Bucket, Event, Histogram, Kind, Point, Protocol, Series, Time, Value};
use crate::text;

/// A series is kept for two windows and at least this long after its last point.
pub const IDLE_GRACE: Duration = Duration::from_secs(900);
/// A total that has been reported only once may be an hourly one.
const FIRST_INTERVAL: Duration = Duration::from_secs(3600);
/// How many span ids one series remembers, to know a retry by.
const MAX_EVENT_IDS: usize = 200_000;
const MAX_SHOWN_BYTES: usize = 512;
/// How often k6 pushes, by default.
const K6_INTERVAL: Duration = Duration::from_secs(5);

/// What a point needs lies inline, where it can be. Series are visited in order, so the processor
/// fetches this ahead, but has to wait for whatever is behind a pointer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tracked {
    pub kind: Kind,
    pub about: About,
    pub sender: usize,
    pub seats: [Option<Seat>; 2],
    pub feeds: Feeds,
    pub assembly: Option<Assembly>,
    pub seen_at: Time,
    /// How old its last point was when it came.
    pub delay: Duration,
    /// The longest window that it feeds.
    pub window: Duration,
    /// Whether it must be matched again: the objectives have changed, or may now have room.
    pub is_outdated: bool,
    /// Whether a limit keeps it from one of its objectives.
    pub is_partial: bool,
    /// Whether it was known before and forgotten, so that its absence says nothing of its age.
    is_returning: bool,
    /// Whether a copy has counted in its place since its last point.
    is_standing_by: bool,
    has_increased: bool,
    newest: Option<Time>,
    pace: Pace,
    baselines: Baselines,
    /// The timestamps in the window, ascending, of points that may come in any order.
    taken: VecDeque<Time>,
    events: HashSet<(Time, u64)>,
}

/// A series as `explain` shows it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct About {
    /// `name{label="value"}`
    pub label: Box<str>,
    pub unit: Option<Box<str>>,
    pub usual_time_unit: Option<Box<Unit>>,
    pub protocol: Protocol,
    /// The labels that may be named as suspects, and their values, each ended by a zero byte. Its next sample restores them.
    #[serde(skip)]
    shareable: Box<str>,
    #[serde(default)]
    pub first_seen: Time,
}

impl About {
    fn of(series: &Series, now: Time) -> Self {
        let label = text::metric_label(&series.name, &series.labels);
        Self {
            label: label[..label.floor_char_boundary(MAX_SHOWN_BYTES)].into(),
            unit: series.unit_name().map(Box::from),
            usual_time_unit: series.usual_time_unit.map(Box::new),
            protocol: series.protocol,
            shareable: Box::default(),
            first_seen: now,
        }
    }

    pub fn shareable(&self) -> impl Iterator<Item = (&str, &str)> {
        let mut parts = self.shareable.split_terminator('\0');
        std::iter::from_fn(move || parts.next().zip(parts.next()))
    }

    pub fn name(&self) -> &str {
        self.label.split('{').next().unwrap_or_default()
    }
}

impl Tracked {
    pub fn new(series: &Series, sender: usize, seats: [Option<Seat>; 2], is_returning: bool, now: Time) -> Self {
        Self {
            kind: series.kind,
            about: About::of(series, now),
            sender,
            seats,
            feeds: Feeds::new(),
            assembly: None,
            seen_at: now,
            delay: Duration::ZERO,
            window: Duration::ZERO,
            is_outdated: false,
            is_partial: false,
            is_returning,
            is_standing_by: false,
            has_increased: false,
            newest: None,
            pace: Pace::default(),
            baselines: Baselines::default(),
            taken: VecDeque::new(),
            events: HashSet::new(),
        }
    }

    pub fn set_feeds(&mut self, Connection { feeds, is_partial }: Connection, series: &Series, feeding: &Feeding<'_>) {
        (self.is_outdated, self.is_partial) = (false, is_partial);
        let shareable = feeding.plan.shareable(series).filter(|(_, value)| !value.contains('\0'));
        self.about.shareable =
            shareable.flat_map(|(label, value)| [label, "\0", value, "\0"]).collect::<String>().into();
        self.window = feeds.iter().map(|feed| feeding.window_of(feed)).max().unwrap_or_default();
        (self.feeds, self.kind, self.about.unit) = (feeds, series.kind, series.unit_name().map(Box::from));
    }

    /// Whether its feeds still hold for what is now known of it.
    pub fn is_matched_as(&self, series: &Series) -> bool {
        let is_counter = |kind| matches!(kind, Kind::Counter | Kind::Part);
        let is_same_kind = self.kind == series.kind || (is_counter(self.kind) && is_counter(series.kind));
        !self.feeds.is_empty() && is_same_kind && self.about.unit.as_deref() == series.unit_name()
    }

    pub fn newest(&self) -> Option<Time> {
        self.newest
    }

    /// Events come when they happen, and have no interval.
    pub fn usual_interval(&self, sender: &Sender) -> Option<Duration> {
        self.pace.usual().or(sender.pace.usual()).filter(|_| !self.kind.is_events())
    }

    /// Whether all that it has counted was in the first total that was seen.
    pub fn is_only_a_baseline(&self) -> bool {
        !self.has_increased && self.baselines.has_counted()
    }

    pub fn is_idle(&self, now: Time) -> bool {
        let unknown = if self.baselines.is_empty() { Duration::ZERO } else { FIRST_INTERVAL };
        now.since(self.seen_at) > self.window * 2 + IDLE_GRACE.max(self.pace.usual().unwrap_or(unknown) * 2)
    }

    pub fn is_standing_by(&self) -> bool {
        self.is_standing_by
    }

    pub fn stand_by(&mut self, feeding: &mut Feeding<'_>) {
        if !std::mem::replace(&mut self.is_standing_by, true) {
            self.feeds.iter().for_each(|feed| feeding.end(feed, None));
        }
    }

    pub fn forget_old_events(&mut self, now: Time) {
        self.events.retain(|(time, _)| *time > now - self.window);
    }

    pub fn accept(
        &mut self,
        point: Point<'_>,
        sender: &Sender,
        feeding: &mut Feeding<'_>,
        spare: &mut Vec<Bucket>,
    ) -> Result<(), DropReason> {
        let accepted = match point.value {
            Value::Invalid(_) => Err(DropReason::Invalid),
            Value::Stale => return self.end(point.time, feeding),
            Value::Number(value) | Value::Event(Event { value, .. }) if value.is_nan() => Err(DropReason::NotANumber),
            Value::Number(value) => self.number(point, value, sender, feeding, spare),
            Value::Event(event) => self.event(point.time, event, feeding),
            Value::Histogram(histogram) => {
                let finite = |number: Option<f64>| number.filter(|number| number.is_finite());
                let (sum, min, max) = (finite(histogram.sum), finite(histogram.min), finite(histogram.max));
                self.count(point, Histogram { sum, min, max, ..histogram }, sender, feeding, spare)
            }
        };
        if matches!(accepted, Ok(()) | Err(DropReason::Late)) && self.newest < Some(point.time) {
            if let Some(previous) = self.newest.replace(point.time).filter(|_| !self.is_standing_by) {
                self.pace.record(point.time.since(previous));
            }
            self.is_standing_by = false;
            let gauges = self.feeds.iter().filter(|feed| matches!(feed.role, SeriesRole::Latest(_)));
            gauges.for_each(|feed| feeding.set_pace(feed, self.pace.usual()));
        }
        accepted
    }

    fn end(&mut self, time: Time, feeding: &mut Feeding<'_>) -> Result<(), DropReason> {
        if self.newest > Some(time) {
            return Err(DropReason::OutOfOrder);
        }
        self.feeds.iter().for_each(|feed| feeding.end(feed, Some(time)));
        Ok(())
    }

    /// An untyped series can be a gauge to one objective and a counter to another.
    fn number(
        &mut self,
        point: Point<'_>,
        value: f64,
        sender: &Sender,
        feeding: &mut Feeding<'_>,
        spare: &mut Vec<Bucket>,
    ) -> Result<(), DropReason> {
        let has = |wanted: fn(&SeriesRole) -> bool| self.feeds.iter().any(|feed| wanted(&feed.role));
        let is_latest = has(|role| matches!(role, SeriesRole::Latest(_)));
        let is_observed = has(|role| matches!(role, SeriesRole::Observations));
        let is_counted = has(|role| matches!(role, SeriesRole::Events(_)));
        let total = Histogram { count: value, sum: Some(value), ..Histogram::default() };
        let value = value.clamp(f64::MIN, f64::MAX);
        let results = [
            is_latest.then(|| self.set_latest(point.time, value, feeding)),
            is_observed
                .then(|| self.take_once(point.time, feeding).map(|()| self.observe(point.time, value, 1.0, feeding))),
            is_counted.then(|| self.count(point, total, sender, feeding, spare)),
        ];
        results.into_iter().flatten().reduce(Result::or).unwrap_or(Err(DropReason::Unusable))
    }

    fn event(
        &mut self,
        time: Time,
        Event { value, weight, id }: Event,
        feeding: &mut Feeding<'_>,
    ) -> Result<(), DropReason> {
        self.refuse_late(time, feeding)?;
        if id.is_some_and(|id| !self.events.insert((time, id))) {
            return Err(DropReason::Duplicate);
        }
        if self.events.len() > MAX_EVENT_IDS {
            let mut ids: Vec<_> = self.events.drain().collect();
            self.events.extend(&*ids.select_nth_unstable(MAX_EVENT_IDS / 2).2);
        }
        let value = value.clamp(f64::MIN, f64::MAX);
        self.observe(time, value, weight, feeding);
        // Of events that share a timestamp, the first is as much the latest as any.
        let _ = self.set_latest(time, value, feeding);
        let count = if self.kind == Kind::Increments { value } else { weight };
        let buckets = [Bucket { lower: value, upper: value, count }];
        let increase = Increase::whole(
            time,
            Histogram { count, sum: Some(value * weight), buckets: &buckets, ..Histogram::default() },
            Duration::ZERO,
        );
        for feed in self.feeds.iter_mut().filter(|feed| matches!(feed.role, SeriesRole::Events(_))) {
            feeding.add(feed, time, Some(&increase), None, false);
        }
        Ok(())
    }

    fn set_latest(&self, time: Time, value: f64, feeding: &mut Feeding<'_>) -> Result<(), DropReason> {
        self.refuse_late(time, feeding)?;
        let mut latest = Latest::new(value, time, self.sender, feeding.now);
        latest.is_pushed = self.about.protocol == Protocol::Push;
        let feeds = self.feeds.iter().filter(|feed| matches!(feed.role, SeriesRole::Latest(_)));
        feeds.map(|feed| feeding.set_latest(feed, latest)).reduce(Result::or).unwrap_or(Ok(()))
    }

    fn observe(&mut self, time: Time, value: f64, weight: f64, feeding: &mut Feeding<'_>) {
        for feed in self.feeds.iter_mut().filter(|feed| feed.role == SeriesRole::Observations) {
            feeding.observe(feed, time, value, weight);
        }
    }

    fn count(
        &mut self,
        point: Point<'_>,
        data: Histogram<'_>,
        sender: &Sender,
        feeding: &mut Feeding<'_>,
        spare: &mut Vec<Bucket>,
    ) -> Result<(), DropReason> {
        if !(data.count.is_finite() && data.count >= 0.0) {
            return Err(DropReason::Invalid);
        }
        // A delta's interval is its own, so that the order in which deltas come changes no rate.
        let usual_interval = self.usual_interval(sender).filter(|_| !self.kind.is_delta());
        let increase = if self.kind.is_delta() {
            self.take_once(point.time, feeding)?;
            Some(Increase::whole(point.start.unwrap_or(point.time).min(point.time), data, Duration::ZERO))
        } else {
            let reading = Reading {
                time: point.time,
                start: point.start,
                total: data,
                now: feeding.now,
                usual_interval: usual_interval.unwrap_or_default(),
                absent_at: self.last_absent_at(point.time, sender, feeding),
            };
            self.baselines.advance(&reading, spare)?.filter(|_| !self.is_standing_by)
        };
        self.refuse_late(point.time, feeding)?;
        self.has_increased |= increase.is_some_and(|increase| increase.data.count > 0.0);
        let is_histogram = self.kind.is_histogram();
        let is_cumulative = !matches!(self.kind, Kind::DeltaCounter | Kind::DeltaHistogram | Kind::DeltaUpDown);
        for feed in self.feeds.iter_mut().filter(|feed| is_histogram || matches!(feed.role, SeriesRole::Events(_))) {
            feeding.add(feed, point.time, increase.as_ref(), usual_interval, is_cumulative);
        }
        Ok(())
    }

    /// For a series' first point: a time at which it is known not to have existed.
    fn last_absent_at(&self, time: Time, sender: &Sender, feeding: &Feeding<'_>) -> Option<Time> {
        match self.about.protocol {
            _ if self.newest.is_some() => None,
            // A test that was under way before the monitor would have pushed within one interval.
            Protocol::K6RemoteWrite => (feeding.now.since(feeding.running_since.max(feeding.loaded_at(&self.feeds)))
                >= K6_INTERVAL)
                .then(|| time - K6_INTERVAL.min(self.window)),
            _ if self.is_returning => None,
            _ => sender.report_that_lacked(time, feeding.loaded_at(&self.feeds)),
        }
    }

    fn refuse_late(&self, time: Time, feeding: &Feeding<'_>) -> Result<(), DropReason> {
        if time > feeding.now - self.window { Ok(()) } else { Err(DropReason::Late) }
    }

    fn take_once(&mut self, time: Time, feeding: &Feeding<'_>) -> Result<(), DropReason> {
        self.refuse_late(time, feeding)?;
        while self.taken.pop_front_if(|oldest| *oldest <= feeding.now - self.window).is_some() {}
        match self.taken.back() {
            Some(newest) if *newest >= time => {
                let index = self.taken.binary_search(&time).err().ok_or(DropReason::Duplicate)?;
                self.taken.insert(index, time);
            }
            _ => self.taken.push_back(time),
        }
        Ok(())
    }
}
