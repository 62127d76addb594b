//! One series' events in about the last window, for suspects and canaries.

use std::num::NonZeroI64;
use std::time::Duration;

use crate::engine::window::event_counts::EventCounts;
use crate::telemetry::Time;

/// Most series never have a doubt, and take no room for one.
#[derive(Clone, Debug)]
pub enum Recent {
    Exact(Thirds),
    Doubtful(Box<(Thirds, [Doubt; 4])>),
}

/// By thirds of the window, the newest first. The newest is still filling, so there are four.
#[derive(Clone, Copy, Debug)]
pub struct Thirds {
    /// The first nanosecond after the newest third. `Recent` uses its zero as a tag.
    next: NonZeroI64,
    /// Events, and bad events.
    counts: [[f32; 2]; 4],
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Doubt {
    /// How many fewer and how many more events may have been bad.
    fewer: f32,
    more: f32,
    /// The most events that one sampled span stood for.
    weight: f32,
}

impl Default for Recent {
    fn default() -> Self {
        Self::Exact(Thirds { next: NonZeroI64::MIN, counts: Default::default() })
    }
}

impl Recent {
    #[inline]
    pub fn add(&mut self, events: EventCounts, time: Time, window: Duration) {
        let Some(third) = self.third_of(time, window) else { return };
        let counts = &mut self.parts().0.counts[third];
        counts[0] += events.total as f32;
        counts[1] += events.bad as f32;
        if events.least_bad < events.most_bad {
            let doubt = self.doubt(third);
            doubt.fewer += (events.bad - events.least_bad) as f32;
            doubt.more += (events.most_bad - events.bad) as f32;
        }
    }

    pub fn note_weight(&mut self, weight: f64, time: Time, window: Duration) {
        let Some(third) = self.third_of(time, window) else { return };
        let doubt = self.doubt(third);
        doubt.weight = doubt.weight.max(weight as f32);
    }

    /// `None` if it is no longer kept.
    #[inline]
    fn third_of(&mut self, time: Time, window: Duration) -> Option<usize> {
        let (thirds, doubts) = self.parts();
        if time.nanos() >= thirds.next.get() {
            thirds.move_on(doubts, time, window);
        }
        let age = thirds.next.get().abs_diff(time.nanos()).saturating_sub(1);
        let third = (window.as_nanos() as u64 / 3).max(1);
        if age < third { Some(0) } else { Some((age / third) as usize).filter(|it| *it < thirds.counts.len()) }
    }

    /// Their sum, and the most that one of them stands for.
    pub fn events(&self, now: Time, window: Duration) -> (EventCounts, f64) {
        let mut current = self.clone();
        current.add(EventCounts::default(), now, window);
        let (thirds, doubts) = current.parts();
        let [total, bad] = [0, 1].map(|part| thirds.counts.iter().map(|third| f64::from(third[part])).sum());
        let mut events = EventCounts { total, bad, least_bad: bad, most_bad: bad };
        let mut weight = 1.0_f64;
        for doubt in doubts {
            events.least_bad -= f64::from(doubt.fewer);
            events.most_bad += f64::from(doubt.more);
            weight = weight.max(doubt.weight.into());
        }
        (events, weight)
    }

    #[inline]
    fn parts(&mut self) -> (&mut Thirds, &mut [Doubt]) {
        match self {
            Self::Exact(thirds) => (thirds, &mut []),
            Self::Doubtful(both) => (&mut both.0, &mut both.1),
        }
    }

    fn doubt(&mut self, third: usize) -> &mut Doubt {
        if let Self::Exact(thirds) = *self {
            *self = Self::Doubtful(Box::new((thirds, Default::default())));
        }
        &mut self.parts().1[third]
    }
}

impl Thirds {
    fn move_on(&mut self, doubts: &mut [Doubt], now: Time, window: Duration) {
        let third = window / 3;
        let next = now.ceil(third).shifted(1);
        let passed = next.since(Time::from_nanos(self.next.get())).div_duration_f64(third).round() as usize;
        shift(&mut self.counts, passed);
        shift(doubts, passed);
        self.next = NonZeroI64::new(next.nanos()).unwrap_or(self.next);
    }
}

fn shift<T: Copy + Default>(thirds: &mut [T], passed: usize) {
    let passed = passed.min(thirds.len());
    thirds.rotate_right(passed);
    thirds[..passed].fill(T::default());
}
