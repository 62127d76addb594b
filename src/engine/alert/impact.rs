//! What a breach has cost so far.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::engine::snapshot::saved_struct;
use crate::telemetry::Time;

/// Of one breach of one group, through all its levels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Impact {
    /// When the value first breached, which may be before the alert opened.
    pub since: Time,
    pub worst: Option<f64>,
    /// With those of the window that began it. Null where there is no budget.
    pub bad_events: Option<f64>,
    /// Those events, as a share of the period's error budget.
    pub budget_spent: Option<f64>,
}

#[derive(Clone, Debug)]
pub struct Tally {
    /// By the wall clock.
    pub since: Time,
    pub worst: Option<f64>,
    /// After its end, those that no alert has accounted for.
    pub bad_events: f64,
    /// The most bad events that the budget has allowed meanwhile. A calendar period may start afresh during a breach.
    pub allowed: f64,
    pub has_alerted: bool,
    /// It is kept for a while after its end, so that the next breach counts none of its events again.
    pub ended_at: Option<Time>,
}

saved_struct!(Tally: since, worst, bad_events, allowed, has_alerted, ended_at);
