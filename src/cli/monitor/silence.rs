use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use reqwest::Method;
use serde_json::{Value, json};

use super::alert::{Common, ScopeArguments};
use crate::cli::client;
use crate::cli::{OutputFormat, output};
use crate::clock;
use crate::engine::Silence;
use crate::objective::Matchers;
use crate::objective::parse::duration;
use crate::telemetry::Time;
use crate::text::printable;

const PATH: &str = "/api/v1/silences";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Hold back notifications and intents for a while; a breach that outlasts it is announced then
    #[command(group = clap::ArgGroup::new("end").required(true))]
    Add {
        #[command(flatten)]
        scope: ScopeArguments,
        /// Why, for whoever wonders later
        #[arg(long)]
        reason: String,
        /// How long it lasts, such as 2h
        #[arg(long = "for", group = "end", value_name = "LENGTH", value_parser = duration::duration)]
        length: Option<Duration>,
        /// When it ends, in RFC 3339
        #[arg(long, group = "end", value_name = "TIME")]
        until: Option<Time>,
        /// When it starts, in RFC 3339 [default: now]
        #[arg(long, value_name = "TIME")]
        start: Option<Time>,
        /// Leave its events out of error budgets
        #[arg(long)]
        maintenance: bool,
        #[command(flatten)]
        common: Common,
    },
    /// Show the silences that are in force or still to come
    List {
        /// Only those for requirements with these labels, such as '{owner="payments"}'
        #[arg(long = "match", value_name = "MATCHERS")]
        matchers: Option<Matchers>,
        #[command(flatten)]
        common: Common,
    },
    /// End a silence now
    Expire {
        id: u64,
        #[command(flatten)]
        common: Common,
    },
}

pub fn run(command: Command) -> Result<ExitCode> {
    let (reply, text, format) = match command {
        Command::Add { scope, reason, length, until, start, maintenance, common } => {
            let mut request = scope.into_json()?;
            request["ends_at"] = json!(until.or(length.map(|length| start.unwrap_or_else(clock::now) + length)));
            request["reason"] = reason.into();
            request["starts_at"] = json!(start);
            request["maintenance"] = maintenance.into();
            let reply = common.monitor.call(Method::POST, PATH, Some(request))?;
            if let Some(warning) = reply["warning"].as_str() {
                output::complain(&format!("warning: {}", printable(warning)));
            }
            (reply.clone(), table(json!([reply]))?, common.format)
        }
        Command::List { matchers, common } => {
            let reply = common.monitor.get(&client::with_match(PATH, matchers.as_ref()))?;
            (reply.clone(), table(reply["silences"].clone())?, common.format)
        }
        Command::Expire { id, common } => (
            common.monitor.call(Method::DELETE, &format!("{PATH}/{id}"), None)?,
            format!("Silence {id} has ended."),
            common.format,
        ),
    };
    match format {
        OutputFormat::Json => output::say_json(&reply)?,
        OutputFormat::Text => output::say(&text)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn table(silences: Value) -> Result<String> {
    let silences: Vec<Silence> = serde_json::from_value(silences).context("the reply is not a monitor's")?;
    let second = |time: Time| time.floor(Duration::from_secs(1)).to_string();
    let row = |it: &Silence| {
        let reason = format!("{}{}", printable(&it.reason), if it.maintenance { " (maintenance)" } else { "" });
        [
            it.id.to_string(),
            it.scope.to_string(),
            second(it.starts_at),
            second(it.ends_at),
            printable(&it.author),
            reason,
        ]
    };
    Ok(match silences.is_empty() {
        true => "There are no silences.".to_owned(),
        false => {
            output::table(["ID", "COVERS", "FROM", "UNTIL", "AUTHOR", "REASON"], silences.iter().map(row).collect())
        }
    })
}
