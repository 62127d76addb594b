//! What a point of a counter or histogram adds.

use std::time::Duration;

use super::order::Order;
use super::taken::Writers;
use super::{Incoming, SeriesState, any_use};
use crate::engine::ingest::appender::Appender;
use crate::engine::ingest::binding::GroupBinding;
use crate::engine::ingest::cumulative_to_delta::{CumulativePoint, QUICK_PUSH};
use crate::engine::senders::Sender;
use crate::engine::senders::interval::overdue_after;
use crate::engine::types::DropReason;
use crate::engine::watermark::ONE_REPORT;
use crate::engine::window::guess::Guessed;
use crate::engine::window::increase::Increase;
use crate::objective::SeriesRole;
use crate::telemetry::{Bucket, Handover, Histogram, Point, Protocol, Time};

/// How often k6 pushes, by default.
const K6_INTERVAL: Duration = Duration::from_secs(5);

impl SeriesState {
    pub(super) fn count(
        &mut self,
        incoming @ Incoming { point, arrival, .. }: Incoming<'_>,
        data: Histogram<'_>,
        sender: &mut Sender,
        appender: &mut Appender<'_>,
        spare: &mut Vec<Bucket>,
    ) -> Result<(), DropReason> {
        if !(data.count.is_finite() && data.count >= 0.0) {
            return Err(DropReason::Invalid);
        }
        let is_cumulative = !self.kind.is_delta();
        let mut guessed = None;
        let increase = if is_cumulative {
            self.increase_of_total(incoming, data, sender, appender, (spare, &mut guessed))?
        } else {
            if self.taken.get_or_insert_default().take_delta(point, &data)? == Writers::Several {
                self.note_shared_identity(appender);
            }
            Some(Increase::whole(point.start.unwrap_or(point.time).min(point.time), data, Duration::ZERO))
        };
        self.has_increased |= increase.is_some_and(|increase| increase.data.count > 0.0);
        let increase = increase.map(|most| guessed.as_ref().map_or(most, |it| it.proven(most)));
        let [writer_interval, lag] = self.other_writers(incoming, increase.as_ref());
        let add = |binding: &mut GroupBinding| {
            let added = appender.add(binding, point.time, arrival, increase.as_ref(), is_cumulative);
            appender.note_count(binding, self.family, !data.buckets.is_empty());
            if writer_interval.or(lag).is_some() {
                appender.note_writers(binding, writer_interval, lag);
            }
            added
        };
        let is_histogram = self.kind.is_histogram();
        let bindings = self.bindings.iter_mut().filter(|it| is_histogram || matches!(it.role, SeriesRole::Events(_)));
        any_use(bindings.map(add)).unwrap_or(Ok(()))
    }

    #[inline]
    fn increase_of_total<'a>(
        &mut self,
        Incoming { point, order, arrival }: Incoming<'_>,
        total: Histogram<'a>,
        sender: &mut Sender,
        appender: &Appender<'_>,
        (spare, guessed): (&'a mut Vec<Bucket>, &mut Option<Box<Guessed>>),
    ) -> Result<Option<Increase<'a>>, DropReason> {
        let Point { time, start, start_is_of_process, .. } = point;
        let usual_interval = arrival.interval.unwrap_or_default();
        // A lower total with an older timestamp may be an old point, so it is never taken for a restart.
        let is_lower =
            matches!(order, Order::AfterStray | Order::AfterStepBack) && self.baselines.has_fallen(start, total.count);
        match order {
            // The next total holds this one's events too.
            Order::Leap => return Err(DropReason::OutOfOrder),
            Order::AfterStray if is_lower => return Err(DropReason::OutOfOrder),
            Order::AfterStray | Order::AfterStepBack => {
                self.baselines.rewind(time - usual_interval.max(Duration::from_millis(1)))
            }
            _ => {}
        }
        sender.steady_at.take_if(|_| self.baselines.has_fallen(start, total.count));
        let point = CumulativePoint {
            time,
            start,
            start_is_of_process,
            is_pushed: self.protocol == Protocol::Push,
            sender_is_steady: sender.steady_at.is_some_and(|it| time.since(it) <= QUICK_PUSH),
            was_away: self.is_left_out && sender.failed_at >= self.newest(),
            has_room: !appender.room.is_full(),
            total,
            usual_interval,
            absent_at: self.last_absent_at(time, sender, appender),
        };
        let is_counted_elsewhere = self.is_standby || appender.handover == Some(Handover::First);
        let increase = self.baselines.advance(&point, spare, guessed)?.filter(|_| !is_counted_elsewhere && !is_lower);
        if point.is_pushed && self.baselines.is_pushed_steadily() {
            sender.steady_at = Some(time);
        }
        // A writer that began while the monitor watched has had nothing booked, however late it is first seen.
        let is_young =
            || !self.is_returning && start > Some(appender.clock.to_wall(appender.loaded_at(&self.bindings)));
        Ok(increase
            .map(|it| Increase { is_continuation: it.is_continuation || (start <= Some(it.from) && is_young()), ..it }))
    }

    /// Where several send as one: the interval of this point's writer, and how far the others are behind.
    #[inline]
    fn other_writers(
        &self,
        Incoming { point, order, .. }: Incoming<'_>,
        increase: Option<&Increase<'_>>,
    ) -> [Option<Duration>; 2] {
        let overlaps = |it: &&Increase<'_>| {
            self.newest() > Some(it.from + ONE_REPORT)
                && (it.is_continuation || self.kind.is_delta())
                && order != Order::Older
        };
        let interval = increase.filter(overlaps).map(|it| point.time.since(it.from));
        // A scrape reaches just one of them, by chance. Otherwise each reports at its interval.
        let telling = || match (self.protocol, interval.unwrap_or_default()) {
            (Protocol::Scrape | Protocol::Recording, _) => Duration::ZERO..self.meta.window * 2,
            (_, interval) => interval / 2..overdue_after(interval),
        };
        let lag =
            self.baselines.has_several().then(|| self.baselines.lag_of_others(point, telling(), self.meta.window));
        [interval, lag]
    }

    /// For a series' first point: a time at which it is known not to have existed.
    fn last_absent_at(&self, time: Time, sender: &Sender, appender: &Appender<'_>) -> Option<Time> {
        match self.protocol {
            _ if self.newest().is_some() => None,
            // A test that was under way before the monitor would have pushed within one interval.
            Protocol::K6RemoteWrite => (appender.clock.waited_since(appender.loaded_at(&self.bindings)) >= K6_INTERVAL)
                .then(|| time - K6_INTERVAL.min(self.meta.window)),
            _ if self.is_returning => None,
            _ => sender.report_that_lacked(time, appender.loaded_at(&self.bindings)),
        }
    }

    /// Tells its objectives that several writers send it.
    #[cold]
    fn note_shared_identity(&self, appender: &mut Appender<'_>) {
        let note = format!(
            "several writers may send `{}` as one, since deltas for one time differ; they are added up, but give each writer a `service.instance.id`",
            self.meta.name()
        );
        for binding in &self.bindings {
            appender.objectives[binding.objective].warnings.note_duplicate_source(note.clone(), appender.now);
        }
    }
}
