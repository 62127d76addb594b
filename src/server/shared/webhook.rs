//! The body that Alertmanager's webhook posts, and the reply to it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::telemetry::{Labels, Time};

#[derive(Deserialize, JsonSchema)]
pub struct WebhookRequest {
    pub alerts: Vec<WebhookAlert>,
}

#[derive(Deserialize, JsonSchema)]
pub struct WebhookAlert {
    pub status: WebhookAlertStatus,
    pub labels: Labels,
    /// Only `value` is read. The rest may hold what an intent must not.
    #[serde(default)]
    pub annotations: BTreeMap<String, String>,
    #[serde(rename = "startsAt")]
    pub starts_at: Time,
    #[serde(default, rename = "generatorURL")]
    pub generator_url: String,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum WebhookAlertStatus {
    Firing,
    Resolved,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct WebhookResponse {
    pub taken: usize,
    /// How many were passed over, by the reason.
    pub ignored: BTreeMap<&'static str, usize>,
}
