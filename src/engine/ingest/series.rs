//! One series that feeds objectives: what it last said, and what each new point adds.

use std::collections::VecDeque;
use std::time::Duration;

use super::appender::Appender;
use super::binding::{Connection, GroupBinding, GroupBindings};
use super::classic_histogram::ClassicHistogram;
use super::cumulative_to_delta::{CumulativePoint, CumulativeState};
use super::dedup::ReplicaSlot;
use super::event_ids::RETRY_MEMORY;
use super::order::{Order, Sequence};
use crate::engine::clock::EngineClock;
use crate::engine::journal;
use crate::engine::pages::Paged;
use crate::engine::senders::Sender;
use crate::engine::senders::interval::IntervalEstimator;
use crate::engine::snapshot::{self, saved_enum, saved_struct};
use crate::engine::types::DropReason;
use crate::engine::watermark::append::Arrival;
use crate::engine::window::increase::Increase;
use crate::objective::SeriesRole;
use crate::telemetry::unit::Unit;
use crate::telemetry::{Bucket, Event, Histogram, Kind, Point, Protocol, Series, SeriesId, Time, Value};
use crate::text;

/// A series is kept for two windows and at least this long after its last point.
pub const IDLE_GRACE: Duration = Duration::from_secs(900);
/// A total that has been reported only once may be an hourly one.
const FIRST_INTERVAL: Duration = Duration::from_secs(3600);
/// A total that is reported more seldom than this is not left to catch up after a crash.
const LONGEST_CATCH_UP: Duration = Duration::from_secs(90);
/// How many timestamps a series remembers at the least, to know a retry by.
const FEWEST_TAKEN: usize = 16;
const MAX_SHOWN_BYTES: usize = 512;
/// How often k6 pushes, by default.
const K6_INTERVAL: Duration = Duration::from_secs(5);

/// What a point needs lies inline, where it can be. Series are visited in order, so the processor
/// fetches this ahead, but has to wait for whatever is behind a pointer.
#[derive(Clone, Debug)]
pub struct SeriesState {
    pub id: SeriesId,
    pub kind: Kind,
    pub meta: SeriesMeta,
    pub sender: usize,
    pub replica_slots: [Option<ReplicaSlot>; 2],
    pub bindings: GroupBindings,
    pub histogram: Option<ClassicHistogram>,
    pub seen_at: Time,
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
    /// Whether a scrape or push has left it out since its last point.
    pub is_left_out: bool,
    sequence: Sequence,
    intervals: IntervalEstimator,
    baselines: CumulativeState,
    /// The recent timestamps, ascending, of points that may come in any order.
    taken: VecDeque<Time>,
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
        id: SeriesId,
        series: &Series,
        sender: usize,
        replica_slots: [Option<ReplicaSlot>; 2],
        is_returning: bool,
        now: Time,
    ) -> Self {
        Self {
            id,
            kind: series.kind,
            meta: SeriesMeta::of(series, now),
            sender,
            replica_slots,
            bindings: GroupBindings::new(),
            histogram: None,
            seen_at: now,
            window: Duration::ZERO,
            is_outdated: false,
            is_partial: false,
            is_returning,
            is_standby: false,
            has_increased: false,
            is_left_out: false,
            sequence: Sequence::default(),
            intervals: IntervalEstimator::default(),
            baselines: CumulativeState::default(),
            taken: VecDeque::new(),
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
        self.sequence.newest
    }

    /// Events come when they happen, and have no interval.
    pub fn usual_interval(&self, sender: &Sender) -> Option<Duration> {
        self.intervals.usual().or(sender.intervals.usual()).filter(|_| !self.kind.is_events())
    }

    /// Whether all that it has counted was in the first total that was seen.
    pub fn is_only_a_baseline(&self) -> bool {
        !self.has_increased && self.baselines.has_counted()
    }

    pub fn is_idle(&self, clock: EngineClock) -> bool {
        let unknown = if self.baselines.is_empty() { Duration::ZERO } else { FIRST_INTERVAL };
        clock.waited_since(self.seen_at)
            > self.window * 2 + IDLE_GRACE.max(self.intervals.usual().unwrap_or(unknown) * 2)
    }

    pub fn is_standby(&self) -> bool {
        self.is_standby
    }

    pub fn stand_by(&mut self, appender: &mut Appender<'_>) {
        if !std::mem::replace(&mut self.is_standby, true) {
            for binding in &self.bindings {
                appender.hand_over(binding);
            }
        }
    }

    pub fn leave_out(&mut self, appender: &mut Appender<'_>) {
        if !std::mem::replace(&mut self.is_left_out, true) {
            appender.journal.note_left_out(self.id, appender.clock);
            for binding in &self.bindings {
                appender.end(binding);
            }
        }
    }

    pub fn accept(
        &mut self,
        point: Point<'_>,
        sender: &Sender,
        appender: &mut Appender<'_>,
        spare: &mut Vec<Bucket>,
    ) -> Result<(), DropReason> {
        let interval = self.usual_interval(sender);
        let order = match self.kind.is_events() {
            true => Order::Newer,
            false => self.sequence.order_of(point.time, interval, appender.clock, || match point.value {
                Value::Number(count) | Value::Histogram(Histogram { count, .. }) => {
                    self.baselines.has_fallen(point.start, count)
                }
                _ => false,
            }),
        };
        let arrival = Arrival {
            stamped: appender.clock.to_engine(point.time),
            interval,
            has_stepped_back: order == Order::AfterStepBack,
            now: appender.now,
        };
        let sample = Incoming { point, order, arrival };
        let has_restarted = order == Order::Newer && self.journal_before_restart(point, appender, spare);
        let accepted = match point.value {
            Value::Invalid(_) => Err(DropReason::Invalid),
            Value::Stale => self.end(sample, appender),
            Value::Number(value) | Value::Event(Event { value, .. }) if value.is_nan() => Err(DropReason::NotANumber),
            Value::Number(value) => self.number(sample, value, sender, appender, spare),
            Value::Event(event) => self.event(sample, event, appender),
            Value::Histogram(histogram) => {
                let [sum, min, max] =
                    [histogram.sum, histogram.min, histogram.max].map(|it| it.filter(|it| it.is_finite()));
                self.count(sample, Histogram { sum, min, max, ..histogram }, sender, appender, spare)
            }
        };
        if let Ok(()) | Err(DropReason::Late) = accepted {
            self.journal(point, has_restarted, appender);
        }
        match accepted {
            _ if matches!(point.value, Value::Stale) => {}
            Ok(()) | Err(DropReason::Late) if !matches!(order, Order::Older | Order::Leap) => {
                let before = self.sequence.move_to(point.time, appender.now);
                if let Some(before) = before.filter(|_| order == Order::Newer && !self.is_standby) {
                    self.intervals.record(point.time.since(before));
                }
                self.is_standby = false;
                self.is_left_out = false;
            }
            Err(DropReason::OutOfOrder) if self.newest() >= Some(point.time + self.window) => {
                return Err(DropReason::Late);
            }
            Err(DropReason::Invalid) => {
                for binding in &self.bindings {
                    appender.note_loss(binding);
                }
            }
            _ => {}
        }
        accepted
    }

    /// No later total makes up for the last one before a restart. Returns whether `point` follows one.
    #[inline]
    fn journal_before_restart(&self, point: Point<'_>, appender: &mut Appender<'_>, spare: &mut Vec<Bucket>) -> bool {
        let (Value::Number(count) | Value::Histogram(Histogram { count, .. })) = point.value else { return false };
        let Some(mut last) = self.baselines.before_restart(point.start, count, spare) else { return false };
        last.value = match (last.value, point.value) {
            (Value::Histogram(total), Value::Histogram(new)) => {
                Value::Histogram(Histogram { exponential: new.exponential, ..total })
            }
            (Value::Histogram(total), _) => Value::Number(total.count),
            (value, _) => value,
        };
        appender.journal.note_point(self.id, last, appender.clock);
        true
    }

    /// A total is left out, because the next one makes up for it. In a breach the next one may never come.
    #[inline]
    fn journal(&self, point: Point<'_>, has_restarted: bool, appender: &mut Appender<'_>) {
        let is_total =
            |binding: &GroupBinding| self.kind.is_histogram() || matches!(binding.role, SeriesRole::Events(_));
        let is_made_up_for = !self.baselines.is_empty()
            && !has_restarted
            && !matches!(point.value, Value::Stale)
            && self.meta.protocol != Protocol::Push
            && self.newest().is_some_and(|newest| point.time.distance_to(newest) <= LONGEST_CATCH_UP)
            && self.bindings.iter().all(|binding| is_total(binding) && !appender.is_in_breach(binding));
        if !is_made_up_for {
            return appender.journal.note_point(self.id, point, appender.clock);
        }
        for binding in &self.bindings {
            appender.journal.leave_out(appender.window_of(binding));
        }
    }

    fn end(&mut self, sample: Incoming<'_>, appender: &mut Appender<'_>) -> Result<(), DropReason> {
        if sample.order == Order::Older {
            return Err(DropReason::OutOfOrder);
        }
        self.sequence.move_to(sample.point.time, appender.now);
        for binding in &self.bindings {
            appender.end(binding);
        }
        Ok(())
    }

    /// An untyped series can be a gauge to one objective and a counter to another.
    fn number(
        &mut self,
        sample: Incoming<'_>,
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
            is_latest.then(|| match sample.order {
                Order::Older => Err(DropReason::OutOfOrder),
                // A target that stamps its own samples repeats them, also after a scrape that failed.
                Order::Same if !self.is_left_out => Err(DropReason::Duplicate),
                _ => self.set_latest(sample.arrival, value, appender).unwrap_or(Ok(())),
            }),
            is_observed.then(|| {
                self.take_once(sample.point.time)?;
                self.observe(sample.arrival, value, 1.0, appender).unwrap_or(Ok(()))
            }),
            is_counted.then(|| self.count(sample, total, sender, appender, spare)),
        ];
        any_use(results.into_iter().flatten()).unwrap_or(Err(DropReason::Unusable))
    }

    fn event(
        &mut self,
        Incoming { point, arrival, .. }: Incoming<'_>,
        event @ Event { value, weight, .. }: Event,
        appender: &mut Appender<'_>,
    ) -> Result<(), DropReason> {
        if journal::short_id(event).is_some_and(|id| !appender.event_ids.insert(self.id, point.time, id)) {
            return Err(DropReason::Duplicate);
        }
        let value = value.clamp(f64::MIN, f64::MAX);
        let count = if self.kind == Kind::Increments { value } else { weight };
        let buckets = [Bucket { lower: value, upper: value, count }];
        let data = Histogram { count, sum: Some(value * weight), buckets: &buckets, ..Histogram::default() };
        let increase = Increase::whole(point.time, data, Duration::ZERO);
        let others = [self.observe(arrival, value, weight, appender), self.set_latest(arrival, value, appender)];
        let counted = self.bindings.iter_mut().filter(|binding| matches!(binding.role, SeriesRole::Events(_)));
        let counted = counted.map(|binding| appender.add(binding, point.time, arrival, Some(&increase), false));
        any_use(counted.chain(others.into_iter().flatten())).unwrap_or(Ok(()))
    }

    fn set_latest(
        &mut self,
        arrival: Arrival,
        value: f64,
        appender: &mut Appender<'_>,
    ) -> Option<Result<(), DropReason>> {
        let bindings = self.bindings.iter_mut().filter(|binding| matches!(binding.role, SeriesRole::Latest(_)));
        any_use(bindings.map(|binding| appender.set_latest(binding, arrival, value)))
    }

    fn observe(
        &mut self,
        arrival: Arrival,
        value: f64,
        weight: f64,
        appender: &mut Appender<'_>,
    ) -> Option<Result<(), DropReason>> {
        let bindings = self.bindings.iter_mut().filter(|binding| binding.role == SeriesRole::Observations);
        any_use(bindings.map(|binding| appender.observe(binding, arrival, value, weight)))
    }

    fn count(
        &mut self,
        Incoming { point, order, arrival }: Incoming<'_>,
        data: Histogram<'_>,
        sender: &Sender,
        appender: &mut Appender<'_>,
        spare: &mut Vec<Bucket>,
    ) -> Result<(), DropReason> {
        if !(data.count.is_finite() && data.count >= 0.0) {
            return Err(DropReason::Invalid);
        }
        let increase = if self.kind.is_delta() {
            self.take_once(point.time)?;
            Some(Increase::whole(point.start.unwrap_or(point.time).min(point.time), data, Duration::ZERO))
        } else {
            let usual_interval = arrival.interval.unwrap_or_default();
            // A lower total with an older timestamp may be an old point, so it is never taken for a restart.
            let is_lower = matches!(order, Order::AfterStray | Order::AfterStepBack)
                && self.baselines.has_fallen(point.start, data.count);
            match order {
                // The next total holds this one's events too.
                Order::Leap => return Err(DropReason::OutOfOrder),
                Order::AfterStray if is_lower => return Err(DropReason::OutOfOrder),
                Order::AfterStray | Order::AfterStepBack => {
                    self.baselines.rewind(point.time - usual_interval.max(Duration::from_millis(1)))
                }
                _ => {}
            }
            let absent_at = self.last_absent_at(point.time, sender, appender);
            let total =
                CumulativePoint { time: point.time, start: point.start, total: data, usual_interval, absent_at };
            // A series that began while the monitor watched has had nothing booked, however late it is first seen.
            let is_new = self.newest().is_none()
                && !self.is_returning
                && point.start > Some(appender.clock.to_wall(appender.loaded_at(&self.bindings)));
            let increase = self.baselines.advance(&total, spare)?.filter(|_| !self.is_standby && !is_lower);
            increase.map(|it| Increase { is_continuation: it.is_continuation || is_new, ..it })
        };
        self.has_increased |= increase.is_some_and(|increase| increase.data.count > 0.0);
        let is_histogram = self.kind.is_histogram();
        let is_cumulative = !self.kind.is_delta();
        let bindings =
            self.bindings.iter_mut().filter(|binding| is_histogram || matches!(binding.role, SeriesRole::Events(_)));
        any_use(bindings.map(|binding| appender.add(binding, point.time, arrival, increase.as_ref(), is_cumulative)))
            .unwrap_or(Ok(()))
    }

    /// For a series' first point: a time at which it is known not to have existed.
    fn last_absent_at(&self, time: Time, sender: &Sender, appender: &Appender<'_>) -> Option<Time> {
        match self.meta.protocol {
            _ if self.newest().is_some() => None,
            // A test that was under way before the monitor would have pushed within one interval.
            Protocol::K6RemoteWrite => (appender.clock.waited_since(appender.loaded_at(&self.bindings)) >= K6_INTERVAL)
                .then(|| time - K6_INTERVAL.min(self.window)),
            _ if self.is_returning => None,
            _ => sender.report_that_lacked(time, appender.loaded_at(&self.bindings)),
        }
    }

    fn take_once(&mut self, time: Time) -> Result<(), DropReason> {
        match self.taken.back() {
            Some(newest) if *newest >= time => {
                let index = self.taken.binary_search(&time).err().ok_or(DropReason::Duplicate)?;
                self.taken.insert(index, time);
            }
            _ => self.taken.push_back(time),
        }
        // Few go at a time, so that a clock which leaps ahead does not make all look old.
        for _ in 0..self.taken.len().saturating_sub(FEWEST_TAKEN).min(2) {
            self.taken.pop_front_if(|oldest| *oldest + RETRY_MEMORY <= time);
        }
        Ok(())
    }
}

/// A point, with what its series has made of its time.
#[derive(Clone, Copy)]
struct Incoming<'a> {
    point: Point<'a>,
    order: Order,
    arrival: Arrival,
}

/// A point is used if one of its uses takes it. All are tried.
#[inline]
fn any_use(results: impl Iterator<Item = Result<(), DropReason>>) -> Option<Result<(), DropReason>> {
    results.reduce(Result::or)
}

impl Paged for SeriesState {
    const NAME: &str = snapshot::SERIES;
    const PER_PAGE: usize = 128;
}

saved_struct!(SeriesState: id, kind, meta, sender, replica_slots, bindings, histogram, seen_at, window, is_returning, is_standby,
    has_increased, is_left_out, sequence, intervals, baselines, taken; is_outdated, is_partial);
saved_struct!(SeriesMeta: label, unit, protocol, first_seen; usual_time_unit, shareable);
saved_enum!(Kind: Gauge, UpDown, DeltaUpDown, Counter, DeltaCounter, Histogram, DeltaHistogram, Quantile, Part, Untyped,
    GaugeHistogram, Measurements, Increments, Flags, UntypedEvents);
saved_enum!(Protocol: Otlp, Scrape, RemoteWrite, K6RemoteWrite, Push, Recording);
