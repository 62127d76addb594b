//! Alerts on how fast a budget is spent, over a long and a short window.

use std::time::Duration;

use super::{Budget, HOUR};
use crate::engine::types::Level;
use crate::engine::window::event_counts::EventCounts;
use crate::objective::BudgetPolicy;
use crate::objective::parse::duration;

/// The level, the long window in hours, and the share of the budget that it takes. The most urgent first.
const BURNS: [(Level, u32, f64); 4] =
    [(Level::Critical, 1, 0.02), (Level::Critical, 6, 0.05), (Level::Warning, 24, 0.1), (Level::Warning, 72, 0.1)];
/// The short window, which shows that the burn goes on, is this part of the long one.
const SHORT_PART: u32 = 12;

/// Both windows of one alert are past its factor.
#[derive(Clone, Copy, Debug)]
pub struct Burn {
    pub level: Level,
    pub is_proven: bool,
    pub window: Duration,
    rate: f64,
}

impl Burn {
    pub fn in_words(&self) -> String {
        let verb = if self.is_proven { "has" } else { "may have" };
        let window = duration::short_duration(self.window);
        format!("its error budget {verb} burned {:.1} times as fast as it may over the last {window}", self.rate)
    }
}

/// Each alert's level, windows and factor. Below 1 the budget outlasts the period, which is no news.
pub fn burns(policy: &BudgetPolicy) -> impl Iterator<Item = (Level, [Duration; 2], f64)> {
    let alerts = BURNS.into_iter().map(|(level, hours, share)| (level, HOUR * hours, share));
    let period = policy.period.usual_length();
    let fitting = alerts.filter(move |(_, long, _)| policy.alerts && *long <= period);
    fitting.map(move |(level, long, share)| {
        (level, [long, long / SHORT_PART], (share * period.div_duration_f64(long)).max(1.0))
    })
}

impl Budget {
    /// The events of the present burn's long window, and the lowest share of bad ones that any burn pages at.
    pub fn burning_events(&self, policy: &BudgetPolicy) -> Option<(EventCounts, f64)> {
        let window = self.burn?.window;
        let factor = burns(policy).filter(|it| it.0 == Level::Critical).map(|(.., factor)| factor).reduce(f64::min)?;
        Some((self.over(window).0, factor * policy.allowed))
    }

    /// Events that a window lacks for `min_samples`, and time that was not watched, are assumed to be good.
    /// `unreported` are added to each window.
    pub fn find_burn(
        &self,
        policy: &BudgetPolicy,
        unreported: EventCounts,
        min_samples: f64,
        trusts_estimates: bool,
    ) -> Option<Burn> {
        let burning = burns(policy).filter_map(|(level, windows, factor)| {
            let events = windows.map(|window| {
                let (mut events, watched) = self.over(window);
                events += unreported;
                (events, watched)
            });
            let rates = |bad: fn(&EventCounts) -> f64| {
                events.map(|(it, watched)| {
                    bad(&it).min(it.total) / (it.total / watched).max(min_samples).max(1.0) / policy.allowed
                })
            };
            let is_past = |bad| rates(bad).iter().all(|rate| *rate > factor * (1.0 + 1e-9));
            let is_proven = is_past(|it| it.least_bad);
            let level = if is_proven || trusts_estimates { level } else { Level::Warning };
            is_past(|it| it.bad).then(|| Burn { level, is_proven, window: windows[0], rate: rates(|it| it.bad)[0] })
        });
        burning.min_by_key(|burn| std::cmp::Reverse((burn.level, burn.is_proven)))
    }
}
