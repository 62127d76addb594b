use std::process::ExitCode;

use anyhow::{Context, Result};

use crate::cli::client::{Address, with_match};
use crate::cli::{OutputFormat, output};
use crate::objective::Matchers;

#[derive(clap::Args)]
pub struct Arguments {
    /// Only what these matchers pick, such as '{owner="payments"}'
    #[arg(long = "match", value_name = "MATCHERS")]
    matchers: Option<Matchers>,
    #[command(flatten)]
    monitor: Address,
    #[arg(long, value_enum, default_value_t)]
    format: OutputFormat,
}

pub fn run(Arguments { matchers, monitor, format }: Arguments) -> Result<ExitCode> {
    let reply = monitor.get(&with_match("/api/v1/status", matchers.as_ref()))?;
    output::warn_if_none(&reply["requirements"], matchers.as_ref());
    if matchers.is_none() && reply["requirements"].get(0).is_none() {
        output::complain("No requirement is monitored. `homeostat discover` proposes some for what is arriving.");
    }
    match format {
        OutputFormat::Json => output::say_json(&reply)?,
        OutputFormat::Text => output::say(&output::status(
            &serde_json::from_value(reply).context("the reply is not a monitor's status")?,
        ))?,
    }
    Ok(ExitCode::SUCCESS)
}
