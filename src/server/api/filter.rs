//! `?match=`, which narrows a reply to one team, metric or group.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::engine::AlertScope;
use crate::objective::Matchers;
use crate::server::shared::{Monitor, Status};

#[derive(Deserialize, JsonSchema)]
pub struct Filter {
    /// Matchers such as `{owner="payments"}`, on the labels of a requirement or a group, and on `metric`.
    #[serde(rename = "match")]
    matchers: Option<Matchers>,
}

impl Filter {
    pub fn scope(self) -> Option<AlertScope> {
        self.matchers.map(|matchers| AlertScope { matchers: Some(matchers), ..AlertScope::default() })
    }

    /// The groups that match. Each requirement has the worst state among those.
    pub fn status(self, monitor: &Monitor) -> Status {
        let mut status = monitor.status();
        if let Some(scope) = self.scope() {
            status.requirements.retain_mut(|requirement| {
                let Some(model) = monitor.engine().model(&requirement.id) else { return false };
                requirement.metrics.retain(|metric| scope.covers(&model, &metric.name, &metric.group));
                let worst = requirement.metrics.iter().map(|metric| metric.state).max();
                worst.map(|state| requirement.state = state).is_some()
            });
        }
        status
    }
}
