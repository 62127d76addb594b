//! One series that feeds objectives: what it last said, and what each new point adds.

use std::collections::VecDeque;
use std::time::Duration;

use hashbrown::HashSet;

use super::appender::{Appender, Connection, GroupBindings};
use super::classic_histogram::ClassicHistogram;
use super::cumulative_to_delta::{CumulativePoint, CumulativeState};
use super::dedup::ReplicaSlot;
use crate::engine::senders::Sender;
use crate::engine::senders::interval::IntervalEstimator;
use crate::engine::snapshot::{saved_enum, saved_struct};
use crate::engine::types::DropReason;
use crate::engine::window::gauges::LastValue;
use crate::engine::window::increase::Increase;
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
#[derive(Clone, Debug)]
pub struct SeriesState {
    pub kind: Kind,
    pub meta: SeriesMeta,
    pub sender: usize,
    pub replica_slots: [Option<ReplicaSlot>; 2],
    pub bindings: GroupBindings,
    pub histogram: Option<ClassicHistogram>,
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
    is_standby: bool,
    has_increased: bool,
    newest: Option<Time>,
    intervals: IntervalEstimator,
    baselines: CumulativeState,
    /// The timestamps in the window, ascending, of points that may come in any order.
    taken: VecDeque<Time>,
    events: HashSet<(Time, u64)>,
}

/// A series as `explain` shows it.
#[derive(Clone, Debug)]
pub struct SeriesMeta {
    /// `name{label="value"}`
    pub label: Box<str>,
    pub unit: Option<Box<str>>,
    pub usual_time_unit: Option<Box<Unit>>,
    pub protocol: Protocol,
    /// The labels that may be named as suspects, and their values, each ended by a zero byte. Its next sample restores them.
    shareable: Box<str>,
    pub first_seen: Time,
}

impl SeriesMeta {
    fn of(series: &Series, now: Time) -> Self {
        let label = text::metric_label(&series.name, &series.labels);
        Self {
            label: label[..label.floor_char_boundary(MAX_SHOWN_BYTES)].into(),
            unit: series.unit_name().map(Box::from),
            usual_time_unit: None,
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

impl SeriesState {
    pub fn new(
        series: &Series,
        sender: usize,
        replica_slots: [Option<ReplicaSlot>; 2],
        is_returning: bool,
        now: Time,
    ) -> Self {
        Self {
            kind: series.kind,
            meta: SeriesMeta::of(series, now),
            sender,
            replica_slots,
            bindings: GroupBindings::new(),
            histogram: None,
            seen_at: now,
            delay: Duration::ZERO,
            window: Duration::ZERO,
            is_outdated: false,
            is_partial: false,
            is_returning,
            is_standby: false,
            has_increased: false,
            newest: None,
            intervals: IntervalEstimator::default(),
            baselines: CumulativeState::default(),
            taken: VecDeque::new(),
            events: HashSet::new(),
        }
    }

    pub fn set_bindings(
        &mut self,
        Connection { bindings, is_partial }: Connection,
        series: &Series,
        appender: &Appender<'_>,
    ) {
        self.is_outdated = false;
        self.is_partial = is_partial;
        let shareable = appender.plan.shareable(series).filter(|(_, value)| !value.contains('\0'));
        self.meta.shareable =
            shareable.flat_map(|(label, value)| [label, "\0", value, "\0"]).collect::<String>().into();
        self.meta.usual_time_unit = series.usual_time_unit.map(Box::new);
        self.window = bindings.iter().map(|binding| appender.window_of(binding)).max().unwrap_or_default();
        self.bindings = bindings;
        self.kind = series.kind;
        self.meta.unit = series.unit_name().map(Box::from);
    }

    /// Whether its bindings still hold for what is now known of it.
    pub fn is_matched_as(&self, series: &Series) -> bool {
        let is_counter = |kind| matches!(kind, Kind::Counter | Kind::Part);
        let is_same_kind = self.kind == series.kind || (is_counter(self.kind) && is_counter(series.kind));
        !self.bindings.is_empty() && is_same_kind && self.meta.unit.as_deref() == series.unit_name()
    }

    pub fn newest(&self) -> Option<Time> {
        self.newest
    }

    /// Events come when they happen, and have no interval.
    pub fn usual_interval(&self, sender: &Sender) -> Option<Duration> {
        self.intervals.usual().or(sender.intervals.usual()).filter(|_| !self.kind.is_events())
    }

    /// Whether all that it has counted was in the first total that was seen.
    pub fn is_only_a_baseline(&self) -> bool {
        !self.has_increased && self.baselines.has_counted()
    }

    pub fn is_idle(&self, now: Time) -> bool {
        let unknown = if self.baselines.is_empty() { Duration::ZERO } else { FIRST_INTERVAL };
        now.since(self.seen_at) > self.window * 2 + IDLE_GRACE.max(self.intervals.usual().unwrap_or(unknown) * 2)
    }

    pub fn is_standby(&self) -> bool {
        self.is_standby
    }

    pub fn stand_by(&mut self, appender: &mut Appender<'_>) {
        if !std::mem::replace(&mut self.is_standby, true) {
            for binding in &self.bindings {
                appender.end(binding, None);
            }
        }
    }

    pub fn forget_old_events(&mut self, now: Time) {
        self.events.retain(|(time, _)| *time > now - self.window);
    }

    pub fn accept(
        &mut self,
        point: Point<'_>,
        sender: &Sender,
        appender: &mut Appender<'_>,
        spare: &mut Vec<Bucket>,
    ) -> Result<(), DropReason> {
        let accepted = match point.value {
            Value::Invalid(_) => Err(DropReason::Invalid),
            Value::Stale => return self.end(point.time, appender),
            Value::Number(value) | Value::Event(Event { value, .. }) if value.is_nan() => Err(DropReason::NotANumber),
            Value::Number(value) => self.number(point, value, sender, appender, spare),
            Value::Event(event) => self.event(point.time, event, appender),
            Value::Histogram(histogram) => {
                let finite = |number: Option<f64>| number.filter(|number| number.is_finite());
                let sum = finite(histogram.sum);
                let min = finite(histogram.min);
                let max = finite(histogram.max);
                self.count(point, Histogram { sum, min, max, ..histogram }, sender, appender, spare)
            }
        };
        if matches!(accepted, Ok(()) | Err(DropReason::Late)) && self.newest < Some(point.time) {
            if let Some(previous) = self.newest.replace(point.time).filter(|_| !self.is_standby) {
                self.intervals.record(point.time.since(previous));
            }
            self.is_standby = false;
            let gauges = self.bindings.iter().filter(|binding| matches!(binding.role, SeriesRole::Latest(_)));
            for binding in gauges {
                appender.set_interval(binding, self.intervals.usual());
            }
        }
        accepted
    }

    fn end(&mut self, time: Time, appender: &mut Appender<'_>) -> Result<(), DropReason> {
        if self.newest > Some(time) {
            return Err(DropReason::OutOfOrder);
        }
        for binding in &self.bindings {
            appender.end(binding, Some(time));
        }
        Ok(())
    }

    /// An untyped series can be a gauge to one objective and a counter to another.
    fn number(
        &mut self,
        point: Point<'_>,
        value: f64,
        sender: &Sender,
        appender: &mut Appender<'_>,
        spare: &mut Vec<Bucket>,
    ) -> Result<(), DropReason> {
        let has = |wanted: fn(&SeriesRole) -> bool| self.bindings.iter().any(|binding| wanted(&binding.role));
        let is_latest = has(|role| matches!(role, SeriesRole::Latest(_)));
        let is_observed = has(|role| matches!(role, SeriesRole::Observations));
        let is_counted = has(|role| matches!(role, SeriesRole::Events(_)));
        let total = Histogram { count: value, sum: Some(value), ..Histogram::default() };
        let value = value.clamp(f64::MIN, f64::MAX);
        let results = [
            is_latest.then(|| self.set_latest(point.time, value, appender)),
            is_observed
                .then(|| self.take_once(point.time, appender).map(|()| self.observe(point.time, value, 1.0, appender))),
            is_counted.then(|| self.count(point, total, sender, appender, spare)),
        ];
        results.into_iter().flatten().reduce(Result::or).unwrap_or(Err(DropReason::Unusable))
    }

    fn event(
        &mut self,
        time: Time,
        Event { value, weight, id }: Event,
        appender: &mut Appender<'_>,
    ) -> Result<(), DropReason> {
        self.refuse_late(time, appender)?;
        if id.is_some_and(|id| !self.events.insert((time, id))) {
            return Err(DropReason::Duplicate);
        }
        if self.events.len() > MAX_EVENT_IDS {
            let mut ids: Vec<_> = self.events.drain().collect();
            self.events.extend(&*ids.select_nth_unstable(MAX_EVENT_IDS / 2).2);
        }
        let value = value.clamp(f64::MIN, f64::MAX);
        self.observe(time, value, weight, appender);
        // Of events that share a timestamp, the first is as much the latest as any.
        let _ = self.set_latest(time, value, appender);
        let count = if self.kind == Kind::Increments { value } else { weight };
        let buckets = [Bucket { lower: value, upper: value, count }];
        let increase = Increase::whole(
            time,
            Histogram { count, sum: Some(value * weight), buckets: &buckets, ..Histogram::default() },
            Duration::ZERO,
        );
        for binding in self.bindings.iter_mut().filter(|binding| matches!(binding.role, SeriesRole::Events(_))) {
            appender.add(binding, time, Some(&increase), None, false);
        }
        Ok(())
    }

    fn set_latest(&self, time: Time, value: f64, appender: &mut Appender<'_>) -> Result<(), DropReason> {
        self.refuse_late(time, appender)?;
        let mut latest = LastValue::new(value, time, self.sender, appender.now);
        latest.is_pushed = self.meta.protocol == Protocol::Push;
        let bindings = self.bindings.iter().filter(|binding| matches!(binding.role, SeriesRole::Latest(_)));
        bindings.map(|binding| appender.set_latest(binding, latest)).reduce(Result::or).unwrap_or(Ok(()))
    }

    fn observe(&mut self, time: Time, value: f64, weight: f64, appender: &mut Appender<'_>) {
        for binding in self.bindings.iter_mut().filter(|binding| binding.role == SeriesRole::Observations) {
            appender.observe(binding, time, value, weight);
        }
    }

    fn count(
        &mut self,
        point: Point<'_>,
        data: Histogram<'_>,
        sender: &Sender,
        appender: &mut Appender<'_>,
        spare: &mut Vec<Bucket>,
    ) -> Result<(), DropReason> {
        if !(data.count.is_finite() && data.count >= 0.0) {
            return Err(DropReason::Invalid);
        }
        // A delta's interval is its own, so that the order in which deltas come changes no rate.
        let usual_interval = self.usual_interval(sender).filter(|_| !self.kind.is_delta());
        let increase = if self.kind.is_delta() {
            self.take_once(point.time, appender)?;
            Some(Increase::whole(point.start.unwrap_or(point.time).min(point.time), data, Duration::ZERO))
        } else {
            let total_so_far = CumulativePoint {
                time: point.time,
                start: point.start,
                total: data,
                now: appender.now,
                usual_interval: usual_interval.unwrap_or_default(),
                absent_at: self.last_absent_at(point.time, sender, appender),
            };
            self.baselines.advance(&total_so_far, spare)?.filter(|_| !self.is_standby)
        };
        self.refuse_late(point.time, appender)?;
        self.has_increased |= increase.is_some_and(|increase| increase.data.count > 0.0);
        let is_histogram = self.kind.is_histogram();
        let is_cumulative = !matches!(self.kind, Kind::DeltaCounter | Kind::DeltaHistogram | Kind::DeltaUpDown);
        for binding in
            self.bindings.iter_mut().filter(|binding| is_histogram || matches!(binding.role, SeriesRole::Events(_)))
        {
            appender.add(binding, point.time, increase.as_ref(), usual_interval, is_cumulative);
        }
        Ok(())
    }

    /// For a series' first point: a time at which it is known not to have existed.
    fn last_absent_at(&self, time: Time, sender: &Sender, appender: &Appender<'_>) -> Option<Time> {
        match self.meta.protocol {
            _ if self.newest.is_some() => None,
            // A test that was under way before the monitor would have pushed within one interval.
            Protocol::K6RemoteWrite => {
                (appender.now.since(appender.running_since.max(appender.loaded_at(&self.bindings))) >= K6_INTERVAL)
                    .then(|| time - K6_INTERVAL.min(self.window))
            }
            _ if self.is_returning => None,
            _ => sender.report_that_lacked(time, appender.loaded_at(&self.bindings)),
        }
    }

    fn refuse_late(&self, time: Time, appender: &Appender<'_>) -> Result<(), DropReason> {
        if time > appender.now - self.window { Ok(()) } else { Err(DropReason::Late) }
    }

    fn take_once(&mut self, time: Time, appender: &Appender<'_>) -> Result<(), DropReason> {
        self.refuse_late(time, appender)?;
        while self.taken.pop_front_if(|oldest| *oldest <= appender.now - self.window).is_some() {}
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

saved_struct!(SeriesState: kind, meta, sender, replica_slots, bindings, histogram, seen_at, delay, window, is_returning, is_standby,
    has_increased, newest, intervals, baselines, taken, events; is_outdated, is_partial);
saved_struct!(SeriesMeta: label, unit, protocol, first_seen; usual_time_unit, shareable);
saved_enum!(Kind: Gauge, UpDown, DeltaUpDown, Counter, DeltaCounter, Histogram, DeltaHistogram, Quantile, Part, Untyped,
    GaugeHistogram, Measurements, Increments, Flags, UntypedEvents);
saved_enum!(Protocol: Otlp, Scrape, RemoteWrite, K6RemoteWrite, Push, Recording);
