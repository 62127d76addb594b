use std::process::ExitCode;

use anyhow::{Result, ensure};
use reqwest::Method;
use serde_json::{Value, json};

use crate::cli::OutputFormat;
use crate::cli::client::Address;
use crate::cli::output;
use crate::cli::workspace::person;
use crate::objective::Matchers;
use crate::requirement::Key;
use crate::telemetry::Labels;
use crate::text::plural;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Say that you have these alerts, which stops their repeats until they end or rise
    Ack {
        #[command(flatten)]
        scope: ScopeArguments,
        #[command(flatten)]
        common: Common,
    },
    /// Retire alerts that no data will ever clear; one that is still in breach opens again
    Close {
        #[command(flatten)]
        scope: ScopeArguments,
        /// Why, for the log
        #[arg(long, default_value = "", hide_default_value = true)]
        reason: String,
        #[command(flatten)]
        common: Common,
    },
}

#[derive(clap::Args)]
pub struct Common {
    #[command(flatten)]
    pub monitor: Address,
    #[arg(long, value_enum, default_value_t)]
    pub format: OutputFormat,
}

#[derive(clap::Args)]
pub struct ScopeArguments {
    /// The requirement's key, such as REQ-NFR-PERF-001
    #[arg(value_parser = crate::cli::workspace::key, required_unless_present = "matchers")]
    key: Option<Key>,
    /// Only requirements and groups with these labels, such as '{owner="payments"}'
    #[arg(long = "match", value_name = "MATCHERS")]
    matchers: Option<Matchers>,
    /// Only this metric
    #[arg(long, value_name = "NAME")]
    metric: Option<String>,
    /// Only groups with this label; may be repeated
    #[arg(long, value_name = "LABEL=VALUE", value_parser = pair)]
    group: Vec<(String, String)>,
    /// Who is recorded as doing it [default: git's user.name, or else the login]
    #[arg(long, env = "HOMEOSTAT_AUTHOR", value_name = "NAME")]
    author: Option<String>,
}

impl ScopeArguments {
    pub fn into_json(self) -> Result<Value> {
        let Self { key, matchers, metric, group: pairs, author } = self;
        let group: Labels = pairs.iter().cloned().collect();
        ensure!(group.len() == pairs.len(), "--group names one label twice; run the command once for each value");
        Ok(json!({"requirement": key, "match": matchers, "metric": metric, "group": group, "author": person(author)}))
    }
}

/// `status` shows a value in quotes, and people paste it so.
fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (label, value) = text.split_once('=').ok_or("write it like pod=checkout-1")?;
    Ok((label.trim().to_owned(), serde_json::from_str(value).unwrap_or_else(|_| value.to_owned())))
}

pub fn run(command: Command) -> Result<ExitCode> {
    let (path, request, (done, field), Common { monitor, format }) = match command {
        Command::Ack { scope, common } => ("ack", scope.into_json()?, ("Acknowledged", "acknowledged"), common),
        Command::Close { scope, reason, common } => {
            let mut request = scope.into_json()?;
            request["reason"] = reason.into();
            ("close", request, ("Closed", "closed"), common)
        }
    };
    let reply = monitor.call(Method::POST, &format!("/api/v1/alerts/{path}"), Some(request))?;
    let count = reply[field].as_u64().unwrap_or_default() as usize;
    match format {
        OutputFormat::Json => output::say_json(&reply)?,
        OutputFormat::Text => output::say(&format!("{done} {}.", plural(count, "alert")))?,
    }
    Ok(ExitCode::SUCCESS)
}
