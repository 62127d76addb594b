use std::process::ExitCode;

use anyhow::{Context, Result};

use crate::cli::client::{self, Address};
use crate::cli::{OutputFormat, output};
use crate::engine::Conclusion;
use crate::requirement::Key;
use crate::server::GateAnswer;
use crate::text::printable;

#[derive(clap::Args)]
#[command(after_help = "Exit code: 0 if the gate is passed, 1 if it has provably failed, 2 on a wrong question or \
                        without a monitor, 3 if the data is stale, in doubt or too little.")]
pub struct Arguments {
    /// The requirements that must be met, by key or alias
    #[arg(required = true, value_name = "KEY", value_parser = super::name)]
    keys: Vec<String>,
    /// For how long every metric must have been ok without a break, such as 10m
    #[arg(long = "for", value_name = "DURATION")]
    ok_for: Option<String>,
    /// How much of each error budget must be left, such as 10%
    #[arg(long, value_name = "PERCENT")]
    budget_above: Option<String>,
    /// The series of the new release, such as '{version="v2"}'
    #[arg(long, value_name = "MATCHERS", requires = "baseline")]
    canary: Option<String>,
    /// The series to compare it with, such as '{version="v1"}'
    #[arg(long, value_name = "MATCHERS", requires = "canary")]
    baseline: Option<String>,
    #[command(flatten)]
    monitor: Address,
    #[arg(long, value_enum, default_value_t)]
    format: OutputFormat,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let Arguments { keys, ok_for, budget_above, canary, baseline, monitor, format } = arguments;
    let keys: Vec<_> = keys.iter().map(|name| super::key_named(name, &monitor, None)).collect::<Result<_>>()?;
    let keys = Some(Vec::from_iter(keys.iter().map(Key::as_str)).join(","));
    let query = client::query([
        ("requirements", keys),
        ("for", ok_for),
        ("budget_above", budget_above),
        ("canary", canary),
        ("baseline", baseline),
    ]);
    let answer: GateAnswer =
        serde_json::from_value(monitor.get(&format!("/api/v1/gate?{query}"))?).context("the reply is not a gate's")?;
    match format {
        OutputFormat::Json => output::say_json(&answer)?,
        OutputFormat::Text => output::say(&text(&answer))?,
    }
    Ok(answer.outcome.exit_code().into())
}

fn text(answer: &GateAnswer) -> String {
    let rows = answer.checks.iter().map(|it| {
        let outcome = if it.is_left_out() { "-" } else { it.outcome.name() };
        [it.requirement.as_str(), &it.metric, it.check.name(), outcome, &it.message].map(printable)
    });
    let conclusion = match answer.outcome {
        Conclusion::Passed => "Passed: the release may go on.",
        Conclusion::Failed => "Failed: the release should stop.",
        Conclusion::Inconclusive => "Inconclusive: the data does not show that the release may go on.",
    };
    format!("{}\n\n{conclusion}", output::table(["REQUIREMENT", "METRIC", "CHECK", "OUTCOME", "WHY"], rows.collect()))
}
