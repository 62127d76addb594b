use std::process::ExitCode;

use anyhow::Result;

use crate::cli::client::Address;
use crate::cli::{OutputFormat, output};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    monitor: Address,
    #[arg(long, value_enum, default_value_t)]
    format: OutputFormat,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    match arguments.format {
        OutputFormat::Json => output::say_json(&arguments.monitor.get("/api/v1/status")?)?,
        OutputFormat::Text => output::say(&output::status(&arguments.monitor.status()?))?,
    }
    Ok(ExitCode::SUCCESS)
}
