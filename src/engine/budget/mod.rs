//! Error budgets: the bad events of a long period, and how fast they come.

pub mod burn_rate;
pub mod compliance;
pub mod join;

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::engine::clock::EngineClock;
use crate::engine::snapshot::saved_struct;
use crate::engine::window::event_counts::EventCounts;
use crate::objective::BudgetPolicy;
use crate::telemetry::{Labels, Time};
use crate::text::tidy;
use burn_rate::{Burn, burns};
use join::GoodTotalJoin;

const HOUR: Duration = Duration::from_secs(3600);
const HISTORY_STEP: Duration = Duration::from_secs(10);
/// In every time zone, days begin on a multiple of this.
pub const QUARTER_HOUR: Duration = Duration::from_secs(900);
/// Past this many, what waits for the history is kept by the quarter hour, for a day.
const MAX_FINE_UNRECORDED: usize = 32;
const MAX_UNRECORDED: usize = MAX_FINE_UNRECORDED + 96;
const BINS_OF_THE_PERIOD: u32 = 120;
const BINS_OF_A_WINDOW: u32 = 30;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BudgetStatus {
    /// A length such as `30d`, or `calendar_week`, `calendar_month` or `calendar_quarter`.
    pub period: String,
    /// When the present calendar period began. A rolling period has neither this nor the next two.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub period_start: Option<Time>,
    /// When the budget starts afresh.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub period_end: Option<Time>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timezone: Option<String>,
    /// 1 when untouched, and negative when overspent. Null for a ready-made value, which has no events.
    pub remaining: Option<f64>,
    /// The bounds of `remaining` that the data proves.
    pub remaining_low: Option<f64>,
    pub remaining_high: Option<f64>,
    /// Over the last hour. At 1, the budget lasts just the period. Null without events.
    pub burn_rate: Option<f64>,
    /// The share of the period in which events were being counted. Of a calendar period, only the part that has passed counts.
    pub coverage: f64,
    pub total_events: f64,
    pub bad_events: f64,
}

impl BudgetStatus {
    /// When a calendar period began and ends.
    pub fn period_in_words(&self) -> Option<String> {
        let (period, zone) = (&self.period, self.timezone.as_ref()?);
        Some(format!(
            "The {period} budgets in {zone} began at {}, and end at {}.",
            self.period_start?, self.period_end?
        ))
    }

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
    /// `until` is where the bin of `time` ends.
    fn add(&mut self, time: Time, until: Time, events: EventCounts, seconds: f64) {
        if events.is_empty() && seconds == 0.0 {
            return;
        }
        let index = self.bins.partition_point(|bin| bin.until < time);
        match self.bins.get_mut(index).filter(|bin| bin.until <= until) {
            Some(bin) => {
                bin.events += events;
                bin.seconds += seconds;
            }
            None => self.bins.insert(index, Bin { until, events, seconds }),
        }
    }

    /// The events and the seconds of the bins that end after `start`.
    fn after(&self, start: Time) -> (EventCounts, f64) {
        let mut events = EventCounts::default();
        let mut seconds = 0.0;
        for bin in self.bins.iter().filter(|bin| bin.until > start) {
            events += bin.events;
            seconds += bin.seconds;
        }
        (events, seconds)
    }
}

fn share_spent(policy: &BudgetPolicy, bad: f64, total: f64) -> Option<f64> {
    (total > 0.0).then(|| bad.clamp(0.0, total) / total / policy.allowed)
}

fn share(seconds: f64, length: Duration) -> f64 {
    if length.is_zero() { 0.0 } else { (seconds / length.as_secs_f64()).min(1.0) }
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
        self.rings = [Ring { length: policy.period.greatest_length(), bins: period }]
            .into_iter()
            .chain(lengths.into_iter().map(ring))
            .collect();
        self.limit = policy.limit;
    }

    /// The time between the newest sample and the one before, unless events in it may have gone uncounted.
    pub fn observed_time(&mut self, newest: Option<Time>, window: Duration) -> Duration {
        let gap = newest.zip(std::mem::replace(&mut self.reached, newest)).map(|(newest, before)| newest.since(before));
        gap.filter(|gap| *gap <= window + window / 4).unwrap_or_default()
    }

    /// `time` is that of the events, which may lie in the past. What is reported at midnight has happened before it.
    pub fn book(
        &mut self,
        policy: &BudgetPolicy,
        clock: EngineClock,
        time: Time,
        BudgetIncrement { events, observed, watched }: BudgetIncrement,
    ) {
        let events = if (events.total + events.bad).is_finite() { events } else { EventCounts::default() };
        if self.rings.is_empty() && !(events.is_empty() && observed.is_zero()) {
            self.make_rings(policy);
        }
        if !events.is_empty() {
            self.keep_for_history(time, events);
        }
        let Some((period, windows)) = self.rings.split_first_mut() else { return };
        // No bin holds events of two calendar periods, so a late one goes to its own and nothing has to be reset.
        let end = policy.period.calendar().map(|it| clock.to_engine(it.period_at(clock.to_wall(time).shifted(-1)).end));
        let until = time.ceil(period.length / BINS_OF_THE_PERIOD).min(end.unwrap_or(Time::MAX));
        period.add(time, until, events, observed.as_secs_f64());
        for window in windows {
            window.add(time, time.ceil(window.length / BINS_OF_A_WINDOW), events, watched.as_secs_f64());
        }
    }

    fn keep_for_history(&mut self, time: Time, events: EventCounts) {
        // Nobody takes them where there is no history.
        let is_full = self.unrecorded.len() >= MAX_UNRECORDED;
        let step = if self.unrecorded.len() < MAX_FINE_UNRECORDED { HISTORY_STEP } else { QUARTER_HOUR };
        match self.unrecorded.last_mut().filter(|(last, _)| is_full || last.ceil(step) == time.ceil(step)) {
            Some((_, unrecorded)) => *unrecorded += events,
            None => self.unrecorded.push((time, events)),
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

    /// The bad events of the bins that reach into `span`, and a time that none of those bins begins before.
    pub fn bad_events_in(&self, span: Range<Time>) -> (f64, Time) {
        let finest = self.rings.iter().filter(|it| it.length >= span.end.since(span.start)).min_by_key(|it| it.length);
        finest.map_or((0.0, span.start), |ring| {
            (ring.after(span.start).0.bad, span.start - ring.length / BINS_OF_A_WINDOW)
        })
    }

    /// A window's events, and how much of it was watched.
    fn over(&self, window: Duration) -> (EventCounts, f64) {
        let ring = self.rings.iter().skip(1).find(|ring| ring.length == window);
        let (events, seconds) = ring.map(|ring| ring.after(Time::MIN)).unwrap_or_default();
        (events, share(seconds, window))
    }

    /// The present period if it is a calendar's, its events, and the seconds of it that were observed.
    fn in_period(&self, policy: &BudgetPolicy, clock: EngineClock) -> (Option<Range<Time>>, EventCounts, f64) {
        let present = policy.period.calendar().map(|it| it.period_at(clock.wall()));
        let start = present.as_ref().map_or(Time::MIN, |period| clock.to_engine(period.start));
        let (events, observed) = self.rings.first().map(|ring| ring.after(start)).unwrap_or_default();
        (present, events, observed)
    }

    pub fn left(&self, policy: &BudgetPolicy, clock: EngineClock) -> Option<f64> {
        let (_, EventCounts { bad, total, .. }, _) = self.in_period(policy, clock);
        share_spent(policy, bad, total).map(|spent| 1.0 - spent)
    }

    pub fn status(&self, policy: &BudgetPolicy, clock: EngineClock, is_ready_made: bool) -> BudgetStatus {
        let calendar = policy.period.calendar();
        let (present, all, observed) = self.in_period(policy, clock);
        let length = present.as_ref().map_or(policy.period.usual_length(), |it| clock.wall().since(it.start));
        let hour = self.over(HOUR).0;
        let spent = |bad: f64, total: f64| share_spent(policy, bad, total).map(|spent| tidy(spent, &[]));
        let left = |bad: f64| {
            spent(bad, if all.total > 0.0 { all.total } else { bad })
                .or((!is_ready_made).then_some(0.0))
                .map(|spent| tidy(1.0 - spent, &[]))
        };
        BudgetStatus {
            period: policy.period.name(),
            period_start: present.as_ref().map(|it| it.start),
            period_end: present.map(|it| it.end),
            timezone: calendar.map(|it| it.zone.name().to_owned()),
            remaining: left(all.bad),
            remaining_low: left(all.most_bad),
            remaining_high: left(all.least_bad),
            burn_rate: spent(hour.bad, hour.total),
            coverage: tidy(share(observed, length), &[]),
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

    pub fn iter(&self) -> impl Iterator<Item = (&Labels, &Budget)> {
        self.by_group.iter()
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
