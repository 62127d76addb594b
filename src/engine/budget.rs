//! Error budgets: the bad events of a long period, and how fast they come.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Level;
use super::events::Events;
use super::report::tidy;
use crate::objective::{Budgeting, prose};
use crate::telemetry::{Labels, Time};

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
        let (verb, window) = (if self.is_proven { "has" } else { "may have" }, prose::short_duration(self.window));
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
}

/// The events of a stretch of time that ends now.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Ring {
    length: Duration,
    /// Each with its end, and the seconds of it that were observed.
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
}

/// Each alert's level, windows and factor. Below 1 the budget outlasts the period, which is no news.
fn burns(rule: &Budgeting) -> impl Iterator<Item = (Level, [Duration; 2], f64)> {
    let alerts = BURNS.into_iter().map(|(level, hours, share)| (level, HOUR * hours, share));
    let fitting = alerts.filter(|(_, long, _)| rule.alerts && *long <= rule.period);
    fitting.map(|(level, long, share)| {
        (level, [long, long / SHORT_PART], (share * rule.period.div_duration_f64(long)).max(1.0))
    })
}

impl Budget {
    /// Takes up the rule that holds now. What was bad by another limit says nothing about this one.
    pub fn conform(&mut self, rule: Option<&Budgeting>) {
        let limit = rule.and_then(|rule| rule.limit);
        if rule.is_none() || std::mem::replace(&mut self.limit, limit) != limit {
            self.rings.clear();
        }
        if let (Some(rule), false) = (rule, self.rings.is_empty()) {
            self.make_rings(rule);
        }
    }

    fn make_rings(&mut self, rule: &Budgeting) {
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

    /// Books what has come since the last evaluation, unless it came during maintenance.
    pub fn book(&mut self, rule: &Budgeting, now: Time, observed: Duration, is_maintenance: bool) {
        let pending = std::mem::take(&mut self.pending);
        let (events, observed) = if is_maintenance || !(pending.total + pending.bad).is_finite() {
            Default::default()
        } else {
            (pending, observed)
        };
        if self.rings.is_empty() && !(events.is_empty() && observed.is_zero()) {
            self.make_rings(rule);
        }
        self.unrecorded += events;
        for (index, ring) in self.rings.iter_mut().enumerate() {
            ring.add(
                if index == 0 { BINS_OF_THE_PERIOD } else { BINS_OF_A_WINDOW },
                now,
                events,
                observed.as_secs_f64(),
            );
        }
    }

    fn matters_until(&self) -> Time {
        self.rings.first().and_then(|period| Some(period.bins.back()?.0 + period.length)).unwrap_or(Time::MIN)
    }

    fn over(&self, window: Duration) -> Events {
        self.rings.iter().skip(1).find(|ring| ring.length == window).map(Ring::events).unwrap_or_default()
    }

    /// With fewer than `min_samples` events in a window, the missing ones are assumed to be good.
    pub fn burn(&self, rule: &Budgeting, min_samples: f64, trusts_estimates: bool) -> Option<Burn> {
        let burning = burns(rule).filter_map(|(level, windows, factor)| {
            let events = windows.map(|window| self.over(window));
            let rates = |bad: fn(&Events) -> f64| {
                events.map(|it| bad(&it).min(it.total) / it.total.max(min_samples).max(1.0) / rule.allowed)
            };
            let is_past = |bad| rates(bad).iter().all(|rate| *rate > factor * (1.0 + 1e-9));
            let is_proven = is_past(|it| it.least_bad);
            let level = if is_proven || trusts_estimates { level } else { Level::Warning };
            is_past(|it| it.bad).then(|| Burn { level, is_proven, window: windows[0], rate: rates(|it| it.bad)[0] })
        });
        burning.min_by_key(|burn| std::cmp::Reverse((burn.level, burn.is_proven)))
    }

    pub fn status(&self, rule: &Budgeting, is_ready_made: bool) -> BudgetStatus {
        let (all, hour) = (self.rings.first().map(Ring::events).unwrap_or_default(), self.over(HOUR));
        let spent =
            |bad: f64, total: f64| (total > 0.0).then(|| tidy(bad.clamp(0.0, total) / total / rule.allowed, &[]));
        let left = |bad| spent(bad, all.total).or((!is_ready_made).then_some(0.0)).map(|spent| tidy(1.0 - spent, &[]));
        let observed: f64 =
            self.rings.iter().take(1).flat_map(|ring| &ring.bins).fold(0.0, |sum, (.., seconds)| sum + seconds);
        BudgetStatus {
            period: prose::short_duration(rule.period),
            remaining: left(all.bad),
            remaining_low: left(all.most_bad),
            remaining_high: left(all.least_bad),
            burn_rate: spent(hour.bad, hour.total),
            coverage: tidy((observed / rule.period.as_secs_f64()).min(1.0), &[]),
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

    pub fn take(&mut self, group: &Labels, rule: Option<&Budgeting>) -> Budget {
        let mut budget = self.0.remove(group).unwrap_or_default();
        budget.conform(rule);
        budget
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
