//! How open alerts stand now. The engine is asked at most once for each requirement.

use std::collections::BTreeMap;

use crate::engine::{MetricStatus, RequirementStatus};
use crate::notify::keys::AlertKey;
use crate::requirement::Key;

pub struct Statuses<'a> {
    ask: &'a dyn Fn(&Key) -> Option<RequirementStatus>,
    known: BTreeMap<Key, BTreeMap<AlertKey, MetricStatus>>,
}

impl<'a> Statuses<'a> {
    pub fn new(ask: &'a dyn Fn(&Key) -> Option<RequirementStatus>) -> Self {
        Self { ask, known: BTreeMap::new() }
    }

    /// A fault has none.
    pub(super) fn get(&mut self, alert: &AlertKey) -> Option<&MetricStatus> {
        let (requirement, ..) = alert.metric()?;
        let metrics = self.known.entry(requirement).or_insert_with_key(|requirement| {
            let metrics = (self.ask)(requirement).into_iter().flat_map(|status| status.metrics);
            metrics.filter(|it| it.alert.is_some()).map(|it| (AlertKey::of_metric(requirement, &it), it)).collect()
        });
        metrics.get(alert)
    }

    pub(super) fn is_clearing(&mut self, alert: &AlertKey) -> bool {
        self.get(alert).is_some_and(MetricStatus::is_clearing)
    }
}
