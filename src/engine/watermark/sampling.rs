//! A sampled span is one observation, however many it stands for.
//!
//! So all but one of those are held on a guess for the heaviest bad span, and for a good one that is heavier than any
//! other. They count for certain once a span of that kind in another trace is as heavy.

use std::ops::Range;

use super::last_seen::LastSeen;
use super::progress::LastReport;
use super::{StreamSlot, Timeline};
use crate::engine::snapshot::saved_struct;
use crate::engine::window::Slice;
use crate::engine::window::event_counts::EventCounts;
use crate::engine::window::guess::Guess;
use crate::telemetry::Time;

#[derive(Clone, Debug, Default)]
pub struct Sampling {
    /// Of the spans that have come within about a window.
    heaviest: Option<HeavySpan>,
    /// The good and the bad span that are held.
    held: [Option<HeavySpan>; 2],
    /// By slice: the variance that StatsD's sample rates give to the marked events, and to the others.
    variances: Vec<(Time, [f64; 2])>,
    /// For each of the two: the greatest dispersion that a line has had in its last window with any, and when.
    heaviest_lines: [(Time, f64); 2],
}

#[derive(Clone, Copy, Debug)]
pub struct HeavySpan {
    pub weight: f64,
    pub trace: u32,
    pub time: Time,
}

#[derive(Clone, Copy)]
pub struct Hold {
    span: HeavySpan,
    is_bad: bool,
    /// Whether another trace has been as heavy, so that the budget may take it at its word.
    pub is_usual: bool,
}

fn guess(is_bad: bool) -> Guess {
    if is_bad { Guess::HeavyBadSpan } else { Guess::HeavyGoodSpan }
}

impl Timeline {
    /// Notes a line that stands for `weight` lines of this `amount`.
    pub fn note_sampled_line(&mut self, time: Time, side: usize, amount: f64, weight: f64) {
        let Sampling { variances: all, heaviest_lines, .. } = &mut **self.sampling.get_or_insert_default();
        let dispersion = (amount * (weight - 1.0)).min(f32::MAX.into());
        let (then, heaviest) = heaviest_lines[side];
        if dispersion >= heaviest || time.since(then) > self.window.length() {
            heaviest_lines[side] = (time, dispersion);
        }
        let mut more = [0.0; 2];
        more[side] = (dispersion * amount * weight).min(f32::MAX.into());
        match all.last_mut().filter(|(last, _)| time < *last + self.window.slice_length()) {
            Some((last, sums)) if time.distance_to(*last) <= self.window.length() => {
                *sums = [sums[0] + more[0], sums[1] + more[1]];
            }
            Some(_) => {}
            None => {
                all.retain(|(then, _)| time.since(*then) <= self.window.length() * 2);
                all.push((time, more));
            }
        }
    }

    /// The variance that sample rates give to each unit of these `sums`. The longer a side has had no line, the more that says.
    pub fn dispersions(&self, span: &Range<Time>, sums: [f64; 2]) -> [f64; 2] {
        let Some(Sampling { variances, heaviest_lines, .. }) = self.sampling.as_deref() else { return [0.0; 2] };
        let is_within = |time: Time| time + self.window.slice_length() > span.start && time <= span.end;
        [0, 1].map(|side| {
            let (then, heaviest) = heaviest_lines[side];
            let variance: f64 = variances.iter().filter(|(time, _)| is_within(*time)).map(|(_, it)| it[side]).sum();
            match sums[side] > 0.0 {
                true => heaviest.min(variance / sums[side]),
                false => heaviest / span.end.since(then).div_duration_f64(self.window.length()).max(1.0),
            }
        })
    }

    /// Takes note of a span that is about to be added, and says if it is to be held.
    pub fn weigh(&mut self, span: HeavySpan, is_bad: bool) -> Option<Hold> {
        let Sampling { heaviest, held, .. } = &mut **self.sampling.get_or_insert_default();
        heaviest.take_if(|it| span.time.since(it.time) > self.window.length());
        let is_usual = heaviest.is_some_and(|it| span.weight <= it.weight && span.trace != it.trace);
        if heaviest.is_none_or(|it| span.weight >= it.weight) {
            // Once two traces have had a weight, any further one may.
            *heaviest = Some(HeavySpan { trace: if is_usual { !span.trace } else { span.trace }, ..span });
        }
        let others = held[usize::from(is_bad)].filter(|it| it.trace != span.trace);
        if let Some(known) = others.filter(|it| self.window.kept(it.time).is_some()) {
            if known.weight > span.weight {
                return None;
            }
            self.window.confirm(guess(is_bad));
            held[usize::from(is_bad)] = None;
        }
        self.note_change();
        (is_bad || !is_usual).then_some(Hold { span, is_bad, is_usual })
    }

    /// Returns where to put the others that a span stands for, whose events are given.
    pub fn hold(
        &mut self,
        hold: Hold,
        (slot, time): (StreamSlot, Time),
        (events, seen): (EventCounts, LastSeen),
    ) -> &mut Slice {
        let held = &mut self.sampling.get_or_insert_default().held[usize::from(hold.is_bad)];
        let of_trace = held.filter(|it| it.trace == hold.span.trace).map_or(0.0, |it| it.weight);
        *held = Some(HeavySpan { time, weight: hold.span.weight.max(of_trace), ..hold.span });
        self.note_change();
        let mut booked = EventCounts::default();
        if hold.is_usual {
            booked = guess(hold.is_bad).booked(events);
            if let LastReport::Counted(last) = &mut self.streams[slot.stream as usize].series[slot.series as usize].last
            {
                *last = *last + seen;
            }
        }
        let slice = self.window.slice(time);
        slice.unbooked += booked;
        let held = slice.guessing(guess(hold.is_bad));
        held.unbooked += events;
        held.unbooked += booked.times(-1.0);
        held
    }
}

saved_struct!(Sampling: heaviest, held, variances, heaviest_lines);
saved_struct!(HeavySpan: weight, trace, time);
