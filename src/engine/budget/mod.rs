//! Error budgets: the bad events of a long period, and how fast they come.

pub mod burn_rate;
pub mod join;

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::engine::snapshot::saved_struct;
use crate::engine::window::event_counts::EventCounts;
use crate::objective::BudgetPolicy;
use crate::objective::parse::duration;
use crate::telemetry::{Labels, Time};
use crate::text::tidy;
use burn_rate::{Burn, burns};
use join::GoodTotalJoin;

const HOUR: Duration = Duration::from_secs(3600);
const HISTORY_STEP: Duration = Duration::from_secs(10);
const MAX_UNRECORDED: usize = 64;
const BINS_OF_THE_PERIOD: u32 = 120;
const BINS_OF_A_WINDOW: u32 = 30;
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BudgetStatus {
    pub period: String,
    /// 1 when untouched, and negative when overspent. Null for a ready-made value, which has no events.
    pub remaining: Option<f64>,
    /// The bounds of `remaining` that the data proves.
    pub remaining_low: Option<f64>,
    pub remaining_high: Option<f64>,
    /// Over the last hour. At 1, the budget lasts just the period. Null without events.
    pub burn_rate: Option<f64>,
    /// The share of the period in which events were being counted.
    pub coverage: f64,
    pub total_events: f64,
    pub bad_events: f64,
}

impl BudgetStatus {
    /// Of those that have had events.
    pub fn least<'a>(all: impl Iterator<Item = &'a Self>) -> Option<&'a Self> {
        all.filter(|it| it.total_events > 0.0).reduce(|a, b| if b.remaining < a.remaining { b } else { a })
    }
}

#[derive(Clone, Debug, Default)]
pub struct Budget {
    /// Where `good` is another metric, the events that wait for the other side.
    pub pending: EventCounts,
    /// What the history has not been given yet, each with its time.
    pub unrecorded: Vec<(Time, EventCounts)>,
    /// The limit that told good from bad, for a percentile.
    limit: Option<f64>,
    /// The period, and then each window that is looked at.
    rings: Vec<Ring>,
    pub join: GoodTotalJoin,
    /// The newest sample that has been booked.
    reached: Option<Time>,
    /// As of the last evaluation.
    pub burn: Option<Burn>,
}

/// What one evaluation adds.
#[derive(Clone, Copy, Default)]
pub struct BudgetIncrement {
    pub events: EventCounts,
    /// The time that its reports account for.
    pub observed: Duration,
    /// The time that has been judged.
    pub watched: Duration,
}

/// The events of a stretch of time that ends now.
#[derive(Clone, Debug)]
struct Ring {
    length: Duration,
    bins: VecDeque<Bin>,
}

#[derive(Clone, Debug)]
struct Bin {
    until: Time,
    events: EventCounts,
    /// Those observed for the period, and those watched for a window.
    seconds: f64,
}

impl Ring {
    fn add(&mut self, bins: u32, time: Time, events: EventCounts, seconds: f64) {
        if events.is_empty() && seconds == 0.0 {
            return;
        }
        let until = time.ceil(self.length / bins);
        let index = self.bins.partition_point(|bin| bin.until < time);
        match self.bins.get_mut(index).filter(|bin| bin.until <= until) {
            Some(bin) => {
                bin.events += events;
                bin.seconds += seconds;
            }
            None => self.bins.insert(index, Bin { until, events, seconds }),
        }
    }

    fn events(&self) -> EventCounts {
        let mut sum = EventCounts::default();
        for bin in &self.bins {
            sum += bin.events;
        }
        sum
    }

    /// How much of its length has such seconds.
    fn share(&self) -> f64 {
        (self.bins.iter().fold(0.0, |sum, bin| sum + bin.seconds) / self.length.as_secs_f64()).min(1.0)
    }
}

impl Budget {
    /// Takes up the rule that holds now. What was bad by another limit says nothing about this one.
    pub fn conform(&mut self, policy: Option<&BudgetPolicy>) {
        let limit = policy.and_then(|policy| policy.limit);
        if policy.is_none() || std::mem::replace(&mut self.limit, limit) != limit {
            self.rings.clear();
        }
        if let (Some(policy), false) = (policy, self.rings.is_empty()) {
            self.make_rings(policy);
        }
    }

    fn make_rings(&mut self, policy: &BudgetPolicy) {
        let mut old = std::mem::take(&mut self.rings).into_iter();
        let period = old.next().map(|ring| ring.bins).unwrap_or_default();
        let mut windows = old.collect::<Vec<_>>();
        let mut lengths: Vec<_> = burns(policy).flat_map(|(_, windows, _)| windows).chain([HOUR]).collect();
        lengths.sort();
        lengths.dedup();
        let ring = |length| {
            windows
                .extract_if(.., |ring| ring.length == length)
                .next()
                .unwrap_or(Ring { length, bins: VecDeque::new() })
        };
        self.rings =
            [Ring { length: policy.period, bins: period }].into_iter().chain(lengths.into_iter().map(ring)).collect();
        self.limit = policy.limit;
    }

    /// The time between the newest sample and the one before, unless events in it may have gone uncounted.
    pub fn observed_time(&mut self, newest: Option<Time>, window: Duration) -> Duration {
        let gap = newest.zip(std::mem::replace(&mut self.reached, newest)).map(|(newest, before)| newest.since(before));
        gap.filter(|gap| *gap <= window + window / 4).unwrap_or_default()
    }

    /// `time` is that of the events, which may lie in the past.
    pub fn book(
        &mut self,
        policy: &BudgetPolicy,
        time: Time,
        BudgetIncrement { events, observed, watched }: BudgetIncrement,
    ) {
        let events = if (events.total + events.bad).is_finite() { events } else { EventCounts::default() };
        if self.rings.is_empty() && !(events.is_empty() && observed.is_zero()) {
            self.make_rings(policy);
        }
        if !events.is_empty() {
            // Nobody takes them where there is no history.
            let is_full = self.unrecorded.len() >= MAX_UNRECORDED;
            match self.unrecorded.last_mut().filter(|(last, _)| is_full || last.distance_to(time) < HISTORY_STEP) {
                Some((_, unrecorded)) => *unrecorded += events,
                None => self.unrecorded.push((time, events)),
            }
        }
        for (index, ring) in self.rings.iter_mut().enumerate() {
            let (bins, length) = if index == 0 { (BINS_OF_THE_PERIOD, observed) } else { (BINS_OF_A_WINDOW, watched) };
            ring.add(bins, time, events, length.as_secs_f64());
        }
    }

    /// Has the period and the burn's windows end at `end`.
    pub fn expire(&mut self, end: Time) {
        for ring in &mut self.rings {
            while ring.bins.pop_front_if(|bin| bin.until <= end - ring.length).is_some() {}
        }
    }

    fn matters_until(&self) -> Time {
        self.rings.first().and_then(|period| Some(period.bins.back()?.until + period.length)).unwrap_or(Time::MIN)
    }

    /// A window's events, and how much of it was watched.
    fn over(&self, window: Duration) -> (EventCounts, f64) {
        let ring = self.rings.iter().skip(1).find(|ring| ring.length == window);
        ring.map(|ring| (ring.events(), ring.share())).unwrap_or_default()
    }

    pub fn status(&self, policy: &BudgetPolicy, is_ready_made: bool) -> BudgetStatus {
        let all = self.rings.first().map(Ring::events).unwrap_or_default();
        let hour = self.over(HOUR).0;
        let spent =
            |bad: f64, total: f64| (total > 0.0).then(|| tidy(bad.clamp(0.0, total) / total / policy.allowed, &[]));
        let left = |bad: f64| {
            spent(bad, if all.total > 0.0 { all.total } else { bad })
                .or((!is_ready_made).then_some(0.0))
                .map(|spent| tidy(1.0 - spent, &[]))
        };
        BudgetStatus {
            period: duration::short_duration(policy.period),
            remaining: left(all.bad),
            remaining_low: left(all.most_bad),
            remaining_high: left(all.least_bad),
            burn_rate: spent(hour.bad, hour.total),
            coverage: tidy(self.rings.first().map_or(0.0, Ring::share), &[]),
            total_events: all.total,
            bad_events: all.bad.min(all.total).max(0.0),
        }
    }
}

/// The budgets of groups that have gone quiet. A route that rests overnight does not start afresh.
#[derive(Clone, Debug, Default)]
pub struct IdleBudgets {
    by_group: BTreeMap<Labels, Budget>,
}

impl IdleBudgets {
    pub fn put(&mut self, group: &Labels, budget: Budget) {
        if budget.matters_until() > Time::MIN {
            self.by_group.insert(group.clone(), budget);
        }
    }

    pub fn remove(&mut self, group: &Labels) -> Budget {
        self.by_group.remove(group).unwrap_or_default()
    }

    pub fn is_empty(&self) -> bool {
        self.by_group.is_empty()
    }

    /// Forgets those whose period has passed, and the oldest beyond `most`.
    pub fn trim(&mut self, most: usize, now: Time) {
        let mut ends: Vec<_> = self.by_group.values().map(Budget::matters_until).collect();
        ends.sort_unstable();
        let mut surplus = ends.len().saturating_sub(most).max(ends.partition_point(|end| *end <= now));
        let Some(&last) = ends[..surplus].last() else { return };
        self.by_group.retain(|_, budget| {
            let goes = budget.matters_until() <= last && surplus > 0;
            surplus -= usize::from(goes);
            !goes
        });
    }
}

saved_struct!(Budget: pending, unrecorded, limit, rings, join, reached; burn);
saved_struct!(Ring: length, bins);
saved_struct!(Bin: until, events, seconds);
saved_struct!(IdleBudgets: by_group);
