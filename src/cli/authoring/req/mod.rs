//! `homeostat req`: the life of a requirement.

mod handoff;
mod list;
mod new;
mod refine;
mod trace;

use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;

use crate::cli::workspace::{Flags, Signing};
use crate::requirement::Index;

pub use new::kind;
pub use refine::Revised;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    flags: Flags,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Write a draft, from a template or from an EARS sentence, and print its key
    New(new::Arguments),
    /// Record a new version: of the values that are set here, or of what was edited by hand
    Refine(refine::Arguments),
    /// Deprecate a requirement and move it to _archive/
    Archive(refine::Archive),
    /// List the requirements
    List(list::Arguments),
    /// Print one requirement
    Show {
        /// Its key, or an alias
        key: String,
    },
    /// Write requirements_index.yml
    Index {
        /// Write nothing, and exit with 1 if it is out of date
        #[arg(long, conflicts_with = "commit")]
        check: bool,
        #[command(flatten)]
        signing: Signing,
    },
    /// Follow each requirement from its intents to its design, tasks, code, tests and live verdict
    Trace(trace::Arguments),
    /// Gather what a designer needs: the requirements, what they depend on, and what applies to them
    Context {
        #[arg(required = true, value_name = "KEY")]
        keys: Vec<String>,
    },
    /// Break requirements down into tasks
    Tasks {
        #[arg(required = true, value_name = "KEY")]
        keys: Vec<String>,
        /// A component of the design; may be repeated [default: those in implemented_by.design]
        #[arg(long, value_name = "NAME")]
        component: Vec<String>,
    },
}

pub fn run(Arguments { command, flags }: Arguments) -> Result<ExitCode> {
    match command {
        Command::New(arguments) => new::run(arguments, &flags),
        Command::Refine(arguments) => refine::run(arguments, &flags),
        Command::Archive(arguments) => refine::archive(&arguments, &flags),
        Command::List(arguments) => list::run(&arguments, &flags),
        Command::Show { key } => list::show(&key, &flags),
        Command::Index { check, signing } => return index(check, &signing, &flags),
        Command::Trace(arguments) => trace::run(&arguments, &flags),
        Command::Context { keys } => handoff::context(&keys, &flags),
        Command::Tasks { keys, component } => handoff::tasks(&keys, &component, &flags),
    }
    .map(|()| ExitCode::SUCCESS)
}

fn index(only_checks: bool, signing: &Signing, flags: &Flags) -> Result<ExitCode> {
    let workspace = flags.workspace()?;
    let index = Index::read(&workspace.requirements);
    let was_current = index.update(&workspace.catalog()?, "")?.is_none();
    if !only_checks {
        workspace.change(&signing.signature(), |_| Ok(()))?;
    }
    let state = match (was_current, only_checks) {
        (true, _) => "is up to date",
        (false, true) => "is missing or out of date; run `homeostat req index`",
        (false, false) => "is written",
    };
    let is_current = was_current || !only_checks;
    flags.report(&json!({"file": index.path, "current": is_current, "changed": is_current != was_current}), || {
        format!("{} {state}", index.path.display())
    })?;
    Ok(if is_current { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
