use std::time::Duration;

pub const USUAL_PERIOD: Duration = Duration::from_secs(30 * 86_400);

/// The error budget that a ratio or percentile target implies.
#[derive(Clone, Copy, Debug)]
pub struct BudgetPolicy {
    pub period: Duration,
    /// The share of events that may be bad.
    pub allowed: f64,
    /// For a percentile, the limit that tells good events from bad.
    pub limit: Option<f64>,
    /// Whether its burn alerts, in place of each window that misses the target.
    pub alerts: bool,
}
