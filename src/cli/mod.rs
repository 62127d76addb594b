//! The command line: one file a command.

mod authoring;
mod backtest;
mod backup;
mod client;
mod demo;
mod discover;
mod junit;
mod mcp;
mod monitor;
mod notify;
mod output;
mod refusal;
mod replay;
mod report;
mod run;
mod signals;
mod test;
mod testimony;
mod workflow;
mod workspace;

use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser, Subcommand, ValueEnum};

use crate::stage::load;
use authoring::{check, ears, export, import, init, intent, req};
use monitor::{alert, draft, explain, gate, history, series, silence, status};

/// Makes a requirement file the monitor.
#[derive(Parser)]
#[command(name = "homeostat", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Monitor the requirements: take telemetry in, alert, and write intents
    Run(run::Arguments),
    /// Check requirement files, and report every problem in them
    Check(check::Arguments),
    /// Show a running monitor's verdicts
    Status(status::Arguments),
    /// Say how a requirement was understood, what feeds it, and why it has no data
    Explain(explain::Arguments),
    /// Show a requirement's past values and alerts, from a running monitor
    History(history::Arguments),
    /// List the telemetry that is arriving, and what it feeds
    Series(series::Arguments),
    /// Propose requirements for the telemetry that is arriving
    Discover(discover::Arguments),
    /// Check a draft requirement, and say what it would match and how it judges a recording
    Try(draft::Arguments),
    /// Run the tests beside the requirements
    Test(test::Arguments),
    /// Ask a running monitor whether a release may go on; the exit code is the answer
    Gate(gate::Arguments),
    /// Hold back notifications and intents
    #[command(subcommand)]
    Silence(silence::Command),
    /// Act on open alerts
    #[command(subcommand)]
    Alert(alert::Command),
    /// Try a receiver
    #[command(subcommand)]
    Notify(notify::Command),
    /// Judge recorded telemetry on a virtual clock; the exit code is a release gate
    Replay(replay::Arguments),
    /// Say which alerts and intents these files would have raised, on a backend's history
    Backtest(backtest::Arguments),
    /// Watch a built-in service degrade and recover, in under a minute
    Demo(demo::Arguments),
    /// Write a compliance report in Markdown, from a running monitor's history
    Report(report::Arguments),
    /// Copy the data folder to a tar file, also while the monitor runs
    Backup(backup::Arguments),
    /// Make a workspace here: its folders, the settings and an example
    Init(init::Arguments),
    /// Write, refine, trace and hand on requirements
    Req(req::Arguments),
    /// Decide on intents, and turn them into work
    Intent(intent::Arguments),
    /// Carry an intent through gates to a verified fix
    Workflow(workflow::Arguments),
    /// Serve a coding agent by the Model Context Protocol, on standard input and output
    Mcp(mcp::Arguments),
    /// Review specifications that are written in EARS
    Ears(ears::Arguments),
    /// Write requirements from Markdown, Sloth, OpenSLO or Pyrra files
    Import(import::Arguments),
    /// Write requirements, rules and schemas for other tools
    Export(export::Arguments),
    /// Print a shell's completions, as in `source <(homeostat completions bash)`
    Completions { shell: clap_complete::Shell },
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
enum OutputFormat {
    #[default]
    Text,
    Json,
}

pub fn main() -> ExitCode {
    let arguments = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(error) => return refusal::of_usage(&error),
    };
    let outcome = match arguments.command {
        Command::Run(arguments) => run::run(arguments),
        Command::Check(arguments) => check::run(arguments),
        Command::Status(arguments) => status::run(arguments),
        Command::Explain(arguments) => explain::run(arguments),
        Command::History(arguments) => history::run(arguments),
        Command::Series(arguments) => series::run(arguments),
        Command::Discover(arguments) => discover::run(arguments),
        Command::Try(arguments) => draft::run(arguments),
        Command::Test(arguments) => test::run(arguments),
        Command::Gate(arguments) => gate::run(arguments),
        Command::Replay(arguments) => replay::run(arguments),
        Command::Silence(command) => silence::run(command),
        Command::Alert(command) => alert::run(command),
        Command::Notify(command) => notify::run(command),
        Command::Demo(arguments) => demo::run(arguments),
        Command::Report(arguments) => report::run(arguments),
        Command::Backup(arguments) => backup::run(arguments),
        Command::Init(arguments) => init::run(arguments),
        Command::Req(arguments) => req::run(arguments),
        Command::Intent(arguments) => intent::run(arguments),
        Command::Workflow(arguments) => workflow::run(arguments),
        Command::Mcp(arguments) => mcp::run(arguments),
        Command::Ears(arguments) => ears::run(arguments),
        Command::Backtest(arguments) => backtest::run(arguments),
        Command::Import(arguments) => import::run(arguments),
        Command::Export(arguments) => export::run(arguments),
        Command::Completions { shell } => completions(shell),
    };
    outcome.unwrap_or_else(|error| refusal::of_command(&error))
}

fn completions(shell: clap_complete::Shell) -> Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "homeostat", &mut script);
    output::say(&String::from_utf8(script)?).map(|()| ExitCode::SUCCESS)
}

fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Runtime::new().context("can't start the runtime")?;
    let outcome = runtime.block_on(work);
    // Dropping the runtime would wait for a write to a disk that hangs.
    runtime.shutdown_background();
    outcome
}
