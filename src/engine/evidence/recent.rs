//! One series' events in about the last window, for suspects and canaries.

use std::time::Duration;

use crate::engine::window::event_counts::EventCounts;
use crate::telemetry::Time;

/// By thirds of the window, the newest first. The newest is still filling, so there are four.
#[derive(Clone, Debug, Default)]
pub struct Recent {
    /// The end of the newest third.
    until: Time,
    /// Events, and bad events.
    thirds: [[f32; 2]; 4],
    /// Most series never have any.
    doubts: Option<Box<[Doubt; 4]>>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Doubt {
    /// How many fewer and how many more events may have been bad.
    fewer: f32,
    more: f32,
    /// The most events that one sampled span stood for.
    weight: f32,
}

impl Recent {
    #[inline]
    pub fn add(&mut self, events: EventCounts, now: Time, window: Duration) {
        if now > self.until {
            self.move_on(now, window);
        }
        self.thirds[0][0] += events.total as f32;
        self.thirds[0][1] += events.bad as f32;
        if events.least_bad < events.most_bad {
            let doubt = &mut self.doubts.get_or_insert_default()[0];
            doubt.fewer += (events.bad - events.least_bad) as f32;
            doubt.more += (events.most_bad - events.bad) as f32;
        }
    }

    pub fn note_weight(&mut self, weight: f64, now: Time, window: Duration) {
        self.add(EventCounts::default(), now, window);
        let doubt = &mut self.doubts.get_or_insert_default()[0];
        doubt.weight = doubt.weight.max(weight as f32);
    }

    fn move_on(&mut self, now: Time, window: Duration) {
        let third = window / 3;
        let until = now.ceil(third);
        let passed = (until.since(self.until).div_duration_f64(third).round() as usize).min(self.thirds.len());
        self.thirds.rotate_right(passed);
        self.thirds[..passed].fill([0.0; 2]);
        if let Some(doubts) = &mut self.doubts {
            doubts.rotate_right(passed);
            doubts[..passed].fill(Doubt::default());
        }
        self.until = until;
    }

    /// Their sum, and the most that one of them stands for.
    pub fn events(&self, now: Time, window: Duration) -> (EventCounts, f64) {
        let mut current = self.clone();
        current.add(EventCounts::default(), now, window);
        let [total, bad] = [0, 1].map(|part| current.thirds.iter().map(|third| f64::from(third[part])).sum());
        let mut events = EventCounts { total, bad, least_bad: bad, most_bad: bad };
        let mut weight = 1.0_f64;
        for doubt in current.doubts.iter().flat_map(|doubts| doubts.iter()) {
            events.least_bad -= f64::from(doubt.fewer);
            events.most_bad += f64::from(doubt.more);
            weight = weight.max(doubt.weight.into());
        }
        (events, weight)
    }
}
