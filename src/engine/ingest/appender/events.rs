//! Adding single events: spans, and k6's points.

use std::time::Duration;

use super::{Appender, add_increase};
use crate::engine::ingest::binding::GroupBinding;
use crate::engine::types::DropReason;
use crate::engine::watermark::append::Arrival;
use crate::engine::watermark::last_seen::LastSeen;
use crate::engine::watermark::sampling::HeavySpan;
use crate::engine::window::Slice;
use crate::engine::window::event_counts::EventCounts;
use crate::engine::window::increase::Increase;
use crate::objective::{Aggregate, SeriesRole};
use crate::telemetry::{Bucket, Histogram, Time};

#[derive(Clone, Copy)]
pub struct Counted {
    pub value: f64,
    /// How many it stands for.
    pub weight: f64,
    pub trace: u32,
    /// Whether its value is a number of events itself.
    pub is_amount: bool,
}

impl Counted {
    #[inline]
    fn as_increase<T>(self, time: Time, take: impl FnOnce(&Increase<'_>) -> T) -> T {
        let Self { value, weight, is_amount, .. } = self;
        let count = if is_amount { value } else { weight };
        let buckets = [Bucket { lower: value, upper: value, count }];
        let data = Histogram { count, sum: Some(value * weight), buckets: &buckets, ..Histogram::default() };
        take(&Increase::whole(time, data, Duration::ZERO))
    }
}

impl Appender<'_> {
    #[inline]
    pub fn add_event(
        &mut self,
        binding: &mut GroupBinding,
        stamped: Time,
        arrival: Arrival,
        event: Counted,
    ) -> Result<(), DropReason> {
        if event.weight > 1.0 {
            return self.add_sampled(binding, stamped, arrival, event);
        }
        self.add_in_full(binding, stamped, arrival, event)
    }

    #[inline]
    fn add_in_full(
        &mut self,
        binding: &mut GroupBinding,
        stamped: Time,
        arrival: Arrival,
        event: Counted,
    ) -> Result<(), DropReason> {
        match binding.role {
            SeriesRole::Observations => self.observe(binding, arrival, event.value, event.weight),
            SeriesRole::Latest(_) => self.set_latest(binding, arrival, event.value),
            SeriesRole::Events(_) => {
                event.as_increase(stamped, |it| self.add(binding, stamped, arrival, Some(it), false))
            }
        }
    }

    /// The heaviest span counts as one for certain, and as the others that it stands for only on a guess.
    fn add_sampled(
        &mut self,
        binding: &mut GroupBinding,
        stamped: Time,
        arrival: Arrival,
        event: Counted,
    ) -> Result<(), DropReason> {
        let (compiled, converter, role) = (self.compiled(binding), self.converter(binding), binding.role);
        let Counted { value, weight, .. } = event;
        let add_others = |slice: &mut Slice, limits| match role {
            SeriesRole::Observations => {
                let value = converter.value(value);
                slice.observe(value, weight - 1.0, limits);
                (
                    EventCounts::of_value(value, weight - 1.0, compiled.target),
                    LastSeen::of_value(value, weight - 1.0, compiled),
                )
            }
            _ => Counted { weight: weight - 1.0, ..event }
                .as_increase(stamped, |it| add_increase(slice, it, role, converter, compiled)),
        };
        let (events, seen) = add_others(&mut Slice::default(), None);
        let span = HeavySpan { weight, trace: event.trace, time: arrival.now };
        let is_bad = (events.most_bad > 0.0 && compiled.aggregate != Aggregate::Quotient) || compiled.is_count_or_rate;
        let samples = self.objectives[binding.objective]
            .samples(binding.group)
            .filter(|_| !matches!(role, SeriesRole::Latest(_)));
        let hold = samples.and_then(|it| it.timeline.weigh(span, is_bad));
        let certain = if hold.is_some() { Counted { weight: 1.0, ..event } } else { event };
        let added = self.add_in_full(binding, stamped, arrival, certain);
        if added.is_ok() {
            binding.recent.note_weight(weight, self.placed.0, compiled.window);
        }
        let Some(hold) = hold else { return added };
        let limits = self.keeps_shape(binding).then_some(&*compiled.limits);
        if let Some(samples) = self.objectives[binding.objective].samples(binding.group) {
            add_others(samples.timeline.hold(hold, (binding.slot, self.placed.0), (events, seen)), limits);
        }
        if hold.is_usual {
            self.note_events(binding, events, added.is_err());
        }
        added
    }
}
