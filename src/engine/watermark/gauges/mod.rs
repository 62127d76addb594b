//! The values of gauges, as of the window's end.

pub mod members;

use std::ops::Range;
use std::time::Duration;

use super::offset::ONE_REPORT;
use super::progress::{Cadence, LastReport};
use super::{StreamSlot, Timeline};
use crate::engine::senders::Senders;
use crate::engine::senders::interval::overdue_after;
use crate::engine::snapshot::saved_struct;
use crate::telemetry::Time;

#[derive(Clone, Copy, Debug)]
pub struct GaugeUpdate {
    pub time: Time,
    slot: StreamSlot,
    /// `None` ends the series.
    value: Option<f64>,
}

impl Timeline {
    pub fn queue_gauge(&mut self, slot: StreamSlot, time: Time, value: Option<f64>) {
        self.updates.push(GaugeUpdate { time, slot, value });
    }

    /// The values that have come since the last evaluation.
    pub fn queued_gauges(&self) -> impl Iterator<Item = f64> {
        self.updates.iter().filter_map(|update| update.value)
    }

    /// Applies the updates up to `end` whose reports are whole. They must be in the order of their times.
    pub(super) fn apply_updates(&mut self, end: Time, is_caught_up: bool) {
        self.updates.retain(|update| {
            let Some(stream) = self.streams.get_mut(update.slot.stream as usize) else { return false };
            let series = &stream.series[update.slot.series as usize];
            let is_due = match update.value {
                Some(_) => update.time <= end.min(stream.watermark) + ONE_REPORT,
                // An end has no report of its own that the window could reach. It is known when the next was due.
                None if is_caught_up && !stream.has_pending_reports() => update.time <= end + ONE_REPORT,
                None => {
                    update.time + series.interval().unwrap_or_default() <= end + ONE_REPORT
                        && (!is_caught_up || update.time < stream.watermark)
                }
            };
            if is_due
                && let LastReport::Gauge(value, time) = &mut stream.series[update.slot.series as usize].last
                && *time <= update.time + Duration::from_nanos(1)
            {
                *value = update.value;
                *time = update.time;
                if let Some((members, value)) = self.members.as_mut().zip(update.value) {
                    members.note(update.slot, (update.time, value), [self.window.slice_length(), self.window.length()]);
                }
            }
            !is_due
        });
    }

    /// The values that count in `span`, each with whether it is as seen. The others are of series that
    /// have missed two reports while others reported, and count in the second reading until they are gone.
    pub fn gauges(&self, span: Range<Time>, senders: &Senders) -> impl Iterator<Item = ((StreamSlot, f64), bool)> {
        let window = span.end.since(span.start);
        let end = self.end.unwrap_or(span.end);
        self.streams.with_slots().filter(|(_, it)| !it.is_superseded(senders)).flat_map(move |(index, stream)| {
            let is_gone = self.is_gone(stream, senders, window);
            stream.series.iter().zip(0..).filter_map(move |(series, place)| {
                let LastReport::Gauge(Some(value), time) = series.last else { return None };
                let value = (StreamSlot { stream: index as u32, series: place }, value);
                let interval = series.interval().or(stream.usual_silence()).or(self.usual_silence);
                let overdue = interval
                    .filter(|_| matches!(series.cadence, Cadence::Periodic | Cadence::Delta))
                    .map(overdue_after);
                // A series that always comes late has missed nothing.
                let is_lapsed =
                    overdue.is_some_and(|it| end.since(time) > it && self.heard_at.since(series.heard_at) > it);
                if time > span.start && !is_lapsed {
                    return Some((value, true));
                }
                let is_left_out = stream.watermark.since(series.reached) >= stream.gone_after(window);
                (overdue.is_some() && span.end == end && !is_gone && !is_left_out).then_some((value, false))
            })
        })
    }
}

saved_struct!(GaugeUpdate: time, slot, value);
