use std::process::ExitCode;

use anyhow::{Result, ensure};
use reqwest::Method;
use serde_json::{Value, json};

use crate::cli::client::Address;
use crate::cli::output::{self, plural};
use crate::requirement::Key;
use crate::telemetry::Labels;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Retire alerts that no data will ever clear; one that is still in breach opens again
    Close {
        #[command(flatten)]
        scope: ScopeArguments,
        /// Why, for the log
        #[arg(long, default_value = "", hide_default_value = true)]
        reason: String,
        #[command(flatten)]
        monitor: Address,
    },
}

#[derive(clap::Args)]
pub struct ScopeArguments {
    /// The requirement's key, such as REQ-NFR-PERF-001
    #[arg(value_parser = crate::cli::workspace::key)]
    key: Key,
    /// Only this metric
    #[arg(long, value_name = "NAME")]
    metric: Option<String>,
    /// Only groups with this label; may be repeated
    #[arg(long, value_name = "LABEL=VALUE", value_parser = pair)]
    group: Vec<(String, String)>,
}

impl ScopeArguments {
    pub fn to_json(&self) -> Result<Value> {
        let group: Labels = self.group.iter().cloned().collect();
        ensure!(group.len() == self.group.len(), "--group names one label twice; run the command once for each value");
        Ok(json!({"requirement": self.key, "metric": self.metric, "group": group}))
    }
}

/// `status` shows a value in quotes, and people paste it so.
fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (label, value) = text.split_once('=').ok_or("write it like pod=checkout-1")?;
    Ok((label.trim().to_owned(), serde_json::from_str(value).unwrap_or_else(|_| value.to_owned())))
}

pub fn run(Command::Close { scope, reason, monitor }: Command) -> Result<ExitCode> {
    let mut request = scope.to_json()?;
    request["reason"] = reason.into();
    let closed =
        monitor.call(Method::POST, "/api/v1/alerts/close", Some(request))?["closed"].as_u64().unwrap_or_default();
    output::say(&format!("Closed {}.", plural(closed as usize, "alert")))?;
    Ok(ExitCode::SUCCESS)
}
