//! One series that feeds objectives: what it last said, and what each new point adds.

mod attributes;
mod counting;
mod meta;
pub mod order;
mod saving;
pub mod sharing;
mod taken;

use std::time::Duration;

use super::appender::Appender;
use super::appender::events::Counted;
use super::binding::{Connection, GroupBinding, GroupBindings};
use super::classic_histogram::ClassicHistogram;
use super::cumulative_to_delta::CumulativeState;
use super::dedup::ReplicaSlot;
use crate::engine::clock::EngineClock;
use crate::engine::evidence::loss::LossCause;
use crate::engine::journal;
use crate::engine::senders::Sender;
use crate::engine::senders::interval::IntervalEstimator;
use crate::engine::types::DropReason;
use crate::engine::watermark::append::Arrival;
use crate::objective::SeriesRole;
use crate::telemetry::{Bucket, Event, Handover, Histogram, Kind, Point, Protocol, Series, SeriesId, Time, Value};
use meta::SeriesMeta;
use order::{Order, Sequence};
use taken::Taken;

/// A series is kept for two windows and at least this long after its last point.
pub const IDLE_GRACE: Duration = Duration::from_secs(900);
/// A total that has been reported only once may be an hourly one.
const FIRST_INTERVAL: Duration = Duration::from_secs(3600);
/// A total that is reported more seldom than this is not left to catch up after a crash.
const LONGEST_CATCH_UP: Duration = Duration::from_secs(90);

/// What a counter's point needs lies inline. Series are visited in order, so the processor fetches this ahead.
/// What only other kinds need is behind a pointer, so that a million counters don't pay for it.
#[derive(Clone, Debug)]
pub struct SeriesState {
    pub id: SeriesId,
    pub kind: Kind,
    pub protocol: Protocol,
    pub meta: SeriesMeta,
    pub sender: usize,
    pub replica_slots: [Option<ReplicaSlot>; 2],
    pub bindings: GroupBindings,
    pub histogram: Option<Box<ClassicHistogram>>,
    pub seen_at: Time,
    /// Whether it must be matched again: the objectives have changed, or may now have room.
    pub is_outdated: bool,
    /// Whether a limit keeps it from one of its objectives.
    pub is_partial: bool,
    /// Whether it was known before and forgotten, so that its absence says nothing of its age.
    is_returning: bool,
    /// Whether a copy has counted in its place since its last point.
    is_standby: bool,
    has_increased: bool,
    /// Whether a scrape or push has left it out, or a stale marker has come, since its last point.
    pub is_left_out: bool,
    sequence: Sequence,
    intervals: IntervalEstimator,
    pub(super) baselines: CumulativeState,
    /// Most series have none.
    taken: Option<Box<Taken>>,
    /// The same for a summary's totals and its quantiles.
    family: u64,
}

impl SeriesState {
    pub fn new(
        id: SeriesId,
        series: &Series,
        sender: usize,
        replica_slots: [Option<ReplicaSlot>; 2],
        is_returning: bool,
        connection: Connection,
        appender: &Appender<'_>,
    ) -> Self {
        Self {
            id,
            kind: series.kind,
            protocol: series.protocol,
            meta: SeriesMeta::new(series, connection.longest_window(appender), appender.plan, appender.now),
            sender,
            replica_slots,
            bindings: connection.bindings,
            histogram: None,
            seen_at: appender.now,
            is_outdated: false,
            is_partial: connection.is_partial,
            is_returning,
            is_standby: false,
            has_increased: false,
            is_left_out: false,
            sequence: Sequence::default(),
            intervals: IntervalEstimator::default(),
            baselines: CumulativeState::default(),
            taken: None,
            family: 0,
        }
    }

    pub fn set_bindings(&mut self, connection: Connection, series: &Series, appender: &Appender<'_>) {
        self.meta.update(series, connection.longest_window(appender), appender.plan);
        self.is_outdated = false;
        self.is_partial = connection.is_partial;
        self.bindings = connection.bindings;
        self.kind = series.kind;
    }

    /// Ties a summary's totals and its quantiles together.
    pub fn note_family(&mut self, series: &Series, appender: &mut Appender<'_>) {
        if matches!(series.kind, Kind::Quantile | Kind::Histogram) {
            [self.family, _] = series.digest(|label| label != "quantile").halves();
        }
        // Its first point waits for its parts, and meanwhile its quantiles must not stand alone.
        if series.assembled && self.protocol == Protocol::RemoteWrite && self.newest().is_none() {
            appender.placed = (appender.now, 0.0);
            self.bindings.iter().for_each(|binding| appender.note_count(binding, self.family, false));
        }
        for (binding, quantile) in self.bindings.iter().filter_map(|it| Some((it, series.quantile()?))) {
            appender.note_quantile(binding, self.family, quantile);
        }
    }

    /// Whether its bindings still hold for what is now known of it.
    pub fn is_matched_as(&self, series: &Series) -> bool {
        let is_counter = |kind| matches!(kind, Kind::Counter | Kind::Part);
        let is_same_kind = self.kind == series.kind || (is_counter(self.kind) && is_counter(series.kind));
        !self.bindings.is_empty() && is_same_kind && self.meta.unit.as_deref() == series.unit_name()
    }

    pub fn newest(&self) -> Option<Time> {
        self.sequence.newest.get()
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
            > self.meta.window * 2 + IDLE_GRACE.max(self.intervals.usual().unwrap_or(unknown) * 2)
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
        sender: &mut Sender,
        appender: &mut Appender<'_>,
        spare: &mut Vec<Bucket>,
    ) -> Result<(), DropReason> {
        appender.had_bad_events.clear();
        appender.was_backlog = false;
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
            Err(DropReason::OutOfOrder) if self.newest() >= Some(point.time + self.meta.window) => {
                return Err(DropReason::Late);
            }
            Err(DropReason::Invalid) => {
                for binding in &self.bindings {
                    appender.note_loss(binding, LossCause::Refused);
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
        let Some(mut last) = self.baselines.before_restart(point, count, spare) else { return false };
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

    /// A total is left out, because the next one makes up for it. In a breach the next one may never come,
    /// and a backlog must not leave what is saved a window behind.
    #[inline]
    fn journal(&self, point: Point<'_>, has_restarted: bool, appender: &mut Appender<'_>) {
        let is_total =
            |binding: &GroupBinding| self.kind.is_histogram() || matches!(binding.role, SeriesRole::Events(_));
        // Silence pages only once the interval is known.
        let is_urgent = |binding: &GroupBinding| {
            let has_moved_on = || self.newest() < Some(point.time.floor(appender.window_of(binding) / 10));
            appender.is_in_breach(binding)
                || (appender.was_backlog && has_moved_on())
                || (self.intervals.usual().is_none()
                    && appender.compiled(binding).objective().pages_on_silence_after().is_some())
        };
        let is_made_up_for = !self.baselines.is_empty()
            && !has_restarted
            && appender.handover.is_none()
            && !matches!(point.value, Value::Stale)
            && self.protocol != Protocol::Push
            && self.newest().is_some_and(|newest| point.time.distance_to(newest) <= LONGEST_CATCH_UP)
            && self.bindings.iter().all(|binding| is_total(binding) && !is_urgent(binding));
        if !is_made_up_for {
            if appender.handover == Some(Handover::First) {
                appender.journal.note_takeover(self.id, appender.clock);
            }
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
        self.is_left_out = true;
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
        sender: &mut Sender,
        appender: &mut Appender<'_>,
        spare: &mut Vec<Bucket>,
    ) -> Result<(), DropReason> {
        let has = |wanted: fn(&SeriesRole) -> bool| self.bindings.iter().any(|binding| wanted(&binding.role));
        let is_latest = has(|role| matches!(role, SeriesRole::Latest(_)));
        let is_observed = has(|role| matches!(role, SeriesRole::Observations));
        let is_counted = has(|role| matches!(role, SeriesRole::Events(_)));
        let total = Histogram { count: value, sum: Some(value), ..Histogram::default() };
        if appender.handover == Some(Handover::Last) {
            return if is_counted { self.count(sample, total, sender, appender, spare) } else { Err(DropReason::Copy) };
        }
        let value = value.clamp(f64::MIN, f64::MAX);
        let results = [
            is_latest.then(|| match sample.order {
                Order::Older => Err(DropReason::OutOfOrder),
                // A target that stamps its own samples repeats them, also after a scrape that failed.
                Order::Same if !self.is_left_out => Err(DropReason::Duplicate),
                _ => self.set_latest(sample.arrival, value, appender).unwrap_or(Ok(())),
            }),
            is_observed.then(|| {
                self.taken.get_or_insert_default().take_once(sample.point.time)?;
                let observed = self.bindings.iter_mut().filter(|binding| binding.role == SeriesRole::Observations);
                any_use(observed.map(|binding| appender.observe(binding, sample.arrival, value, 1.0))).unwrap_or(Ok(()))
            }),
            is_counted.then(|| self.count(sample, total, sender, appender, spare)),
        ];
        any_use(results.into_iter().flatten()).unwrap_or(Err(DropReason::Unusable))
    }

    fn event(
        &mut self,
        Incoming { point, arrival, .. }: Incoming<'_>,
        event @ Event { value, weight, trace, attribute, .. }: Event,
        appender: &mut Appender<'_>,
    ) -> Result<(), DropReason> {
        if journal::short_id(event).is_some_and(|id| !appender.event_ids.insert(self.id, point.time, id)) {
            return Err(DropReason::Duplicate);
        }
        let value = value.clamp(f64::MIN, f64::MAX);
        let event = Counted { value, weight, trace, is_amount: self.kind == Kind::Increments && attribute == 0 };
        let add = |binding: &mut GroupBinding| {
            (appender.attribute_of(binding) == attribute).then(|| {
                appender.add_event(binding, point.time, arrival, event)?;
                if weight > 1.0 && self.protocol == Protocol::Statsd {
                    appender.note_sample_rate(binding, event);
                }
                Ok(())
            })
        };
        any_use(self.bindings.iter_mut().filter_map(add)).unwrap_or(Ok(()))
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
pub(super) fn any_use(results: impl Iterator<Item = Result<(), DropReason>>) -> Option<Result<(), DropReason>> {
    results.reduce(Result::or)
}
