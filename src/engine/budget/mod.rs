//! Error budgets: the bad events of a long period, and how fast they come.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Level;
use super::watermark::pairing::Pairing;
use super::window::event_counts::Events;
use crate::objective::BudgetPolicy;
use crate::objective::parse::duration;
use crate::telemetry::{Labels, Time};
use crate::text::tidy;

const HOUR: Duration = Duration::from_secs(3600);
const BINS_OF_THE_PERIOD: u32 = 120;
const BINS_OF_A_WINDOW: u32 = 30;
/// The level, the long window in hours, and the share of the budget that it takes. The most urgent first.
const BURNS: [(Level, u32, f64); 4] =
    [(Level::Critical, 1, 0.02), (Level::Critical, 6, 0.05), (Level::Warning, 24, 0.1), (Level::Warning, 72, 0.1)];
/// The short window, which shows that the burn goes on, is this part of the long one.
const SHORT_PART: u32 = 12;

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

/// Both windows of one alert are past its factor.
#[derive(Clone, Copy, Debug)]
pub struct Burn {
    pub level: Level,
    pub is_proven: bool,
    window: Duration,
    rate: f64,
}

impl Burn {
    pub fn in_words(&self) -> String {
        let (verb, window) = (if self.is_proven { "has" } else { "may have" }, duration::short_duration(self.window));
        format!("its error budget {verb} burned {:.1} times as fast as it may over the last {window}", self.rate)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Budget {
    /// What has come since the last evaluation.
    pub pending: Events,
    /// What the history has not been given yet.
    pub unrecorded: Events,
    /// The limit that told good from bad, for a percentile.
    limit: Option<f64>,
    /// The period, and then each window that is looked at.
    rings: Vec<Ring>,
    #[serde(default)]
    pub pairing: Pairing,
    /// The newest sample that has been booked.
    #[serde(default)]
    reached: Option<Time>,
}

/// What one evaluation adds.
#[derive(Clone, Copy, Default)]
pub struct Booking {
    pub events: Events,
    /// The time that its reports account for.
    pub observed: Duration,
    /// The time that the monitor has run, with or without reports.
    pub watched: Duration,
}

/// The events of a stretch of time that ends now.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Ring {
    length: Duration,
    /// Each with its end, and its seconds: those observed for the period, and those watched for a window.
    bins: VecDeque<(Time, Events, f64)>,
}

impl Ring {
    fn add(&mut self, bins: u32, now: Time, events: Events, observed: f64) {
        while self.bins.pop_front_if(|(until, ..)| *until <= now - self.length).is_some() {}
        match self.bins.back_mut() {
            Some((until, so_far, seconds)) if now <= *until => (*so_far += events, *seconds += observed).0,
            _ if events.is_empty() && observed == 0.0 => {}
            _ => self.bins.push_back((now.ceil(self.length / bins), events, observed)),
        }
    }

    fn events(&self) -> Events {
        let mut sum = Events::default();
        self.bins.iter().for_each(|(_, events, _)| sum += *events);
        sum
    }

    /// How much of its length has such seconds.
    fn share(&self) -> f64 {
        (self.bins.iter().fold(0.0, |sum, (.., seconds)| sum + seconds) / self.length.as_secs_f64()).min(1.0)
    }
}

/// Each alert's level, windows and factor. Below 1 the budget outlasts the period, which is no news.
pub fn burns(rule: &BudgetPolicy) -> impl Iterator<Item = (Level, [Duration; 2], f64)> {
    let alerts = BURNS.into_iter().map(|(level, hours, share)| (level, HOUR * hours, share));
    let fitting = alerts.filter(|(_, long, _)| rule.alerts && *long <= rule.period);
    fitting.map(|(level, long, share)| {
        (level, [long, long / SHORT_PART], (share * rule.period.div_duration_f64(long)).max(1.0))
    })
}

impl Budget {
    /// Takes up the rule that holds now. What was bad by another limit says nothing about this one.
    pub fn conform(&mut self, rule: Option<&BudgetPolicy>) {
        let limit = rule.and_then(|rule| rule.limit);
        if rule.is_none() || std::mem::replace(&mut self.limit, limit) != limit {
            self.rings.clear();
        }
        if let (Some(rule), false) = (rule, self.rings.is_empty()) {
            self.make_rings(rule);
        }
    }

    fn make_rings(&mut self, rule: &BudgetPolicy) {
        let mut old = std::mem::take(&mut self.rings).into_iter();
        let (period, mut windows) = (old.next().map(|ring| ring.bins).unwrap_or_default(), old.collect::<Vec<_>>());
        let mut lengths: Vec<_> = burns(rule).flat_map(|(_, windows, _)| windows).chain([HOUR]).collect();
        lengths.sort();
        lengths.dedup();
        let ring = |length| {
            windows
                .extract_if(.., |ring| ring.length == length)
                .next()
                .unwrap_or(Ring { length, bins: VecDeque::new() })
        };
        self.rings =
            [Ring { length: rule.period, bins: period }].into_iter().chain(lengths.into_iter().map(ring)).collect();
        self.limit = rule.limit;
    }

    /// The time between the newest sample and the one before, unless events in it may have gone uncounted.
    pub fn reach(&mut self, newest: Option<Time>, window: Duration) -> Duration {
        let gap = newest.zip(std::mem::replace(&mut self.reached, newest)).map(|(newest, before)| newest.since(before));
        gap.filter(|gap| *gap <= window + window / 4).unwrap_or_default()
    }

    pub fn book(&mut self, rule: &BudgetPolicy, now: Time, Booking { events, observed, watched }: Booking) {
        let events = if (events.total + events.bad).is_finite() { events } else { Events::default() };
        if self.rings.is_empty() && !(events.is_empty() && observed.is_zero()) {
            self.make_rings(rule);
        }
        self.unrecorded += events;
        for (index, ring) in self.rings.iter_mut().enumerate() {
            let (bins, time) = if index == 0 { (BINS_OF_THE_PERIOD, observed) } else { (BINS_OF_A_WINDOW, watched) };
            ring.add(bins, now, events, time.as_secs_f64());
        }
    }

    fn matters_until(&self) -> Time {
        self.rings.first().and_then(|period| Some(period.bins.back()?.0 + period.length)).unwrap_or(Time::MIN)
    }

    /// A window's events, and how much of it was watched.
    fn over(&self, window: Duration) -> (Events, f64) {
        let ring = self.rings.iter().skip(1).find(|ring| ring.length == window);
        ring.map(|ring| (ring.events(), ring.share())).unwrap_or_default()
    }

    /// Events that a window lacks for `min_samples`, and time that was not watched, are assumed to be good.
    pub fn burn(&self, rule: &BudgetPolicy, min_samples: f64, trusts_estimates: bool) -> Option<Burn> {
        let burning = burns(rule).filter_map(|(level, windows, factor)| {
            let events = windows.map(|window| self.over(window));
            let rates = |bad: fn(&Events) -> f64| {
                events.map(|(it, watched)| {
                    bad(&it).min(it.total) / (it.total / watched).max(min_samples).max(1.0) / rule.allowed
                })
            };
            let is_past = |bad| rates(bad).iter().all(|rate| *rate > factor * (1.0 + 1e-9));
            let is_proven = is_past(|it| it.least_bad);
            let level = if is_proven || trusts_estimates { level } else { Level::Warning };
            is_past(|it| it.bad).then(|| Burn { level, is_proven, window: windows[0], rate: rates(|it| it.bad)[0] })
        });
        burning.min_by_key(|burn| std::cmp::Reverse((burn.level, burn.is_proven)))
    }

    pub fn status(&self, rule: &BudgetPolicy, is_ready_made: bool) -> BudgetStatus {
        let (all, hour) = (self.rings.first().map(Ring::events).unwrap_or_default(), self.over(HOUR).0);
        let spent =
            |bad: f64, total: f64| (total > 0.0).then(|| tidy(bad.clamp(0.0, total) / total / rule.allowed, &[]));
        let left = |bad| spent(bad, all.total).or((!is_ready_made).then_some(0.0)).map(|spent| tidy(1.0 - spent, &[]));
        BudgetStatus {
            period: duration::short_duration(rule.period),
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
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Resting(BTreeMap<Labels, Budget>);

impl Resting {
    pub fn put(&mut self, group: &Labels, budget: Budget) {
        self.0.extend((budget.matters_until() > Time::MIN).then(|| (group.clone(), budget)));
    }

    pub fn remove(&mut self, group: &Labels) -> Budget {
        self.0.remove(group).unwrap_or_default()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Forgets those whose period has passed, and the oldest beyond `most`.
    pub fn trim(&mut self, most: usize, now: Time) {
        let mut ends: Vec<_> = self.0.values().map(Budget::matters_until).collect();
        ends.sort_unstable();
        let mut surplus = ends.len().saturating_sub(most).max(ends.partition_point(|end| *end <= now));
        let Some(&last) = ends[..surplus].last() else { return };
        self.0.retain(|_, budget| {
            let goes = budget.matters_until() <= last && surplus > 0;
            surplus -= usize::from(goes);
            !goes
        });
    }
}
