//! The `*.test.yml` files beside the requirements, run on a virtual clock.

mod expectation;
mod input;
mod parse;
mod report;
mod runner;
mod vacuity;
mod values;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use indexmap::IndexSet;

use super::output;
use crate::config::{Config, Overrides};
use crate::requirement::{is_test_file, test_files, test_paths};
use report::Report;

#[derive(clap::Args)]
#[command(after_help = "Exit code: 0 if every test passed, 1 if one failed or has a mistake, 2 if there are no tests.")]
pub struct Arguments {
    /// Folders, test files, or requirement files whose tests to run [default: the requirements folder]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The requirements folder [default: .ai-workspace/requirements, or else nfr]
    #[arg(long, env = "HOMEOSTAT_REQUIREMENTS", value_name = "DIR")]
    requirements: Option<PathBuf>,
    /// The settings file [default: homeostat.yml]
    #[arg(long, env = "HOMEOSTAT_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    #[arg(long, value_enum, default_value_t)]
    format: TestFormat,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum TestFormat {
    #[default]
    Text,
    Json,
    Junit,
}

pub fn run(Arguments { mut paths, requirements, config, format }: Arguments) -> Result<ExitCode> {
    let config = Config::load(Overrides { config, requirements, ..Overrides::default() })?;
    if paths.is_empty() {
        paths.push(config.requirements()?);
    }
    let mut files = IndexSet::new();
    for path in &paths {
        files.extend(files_at(path)?);
    }
    let report = Report::new(files.iter().map(|file| runner::run_file(file, &config.engine)).collect::<Result<_>>()?);
    match format {
        TestFormat::Text => output::say(&report.text())?,
        TestFormat::Json => output::say_json(&report)?,
        TestFormat::Junit => output::say(&report.junit())?,
    }
    Ok(if report.is_success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// A path without tests is an error, so that a misspelled name can't pass.
fn files_at(path: &Path) -> Result<Vec<PathBuf>> {
    let unreadable = || format!("can't read {}", path.display());
    let files: Vec<_> = if path.metadata().with_context(unreadable)?.is_dir() {
        test_files(path).collect::<Result<_, _>>().with_context(unreadable)?
    } else if is_test_file(path) {
        vec![path.to_owned()]
    } else {
        test_paths(path).into_iter().filter(|it| it.is_file()).collect()
    };
    ensure!(
        !files.is_empty(),
        "{} has no tests; those of REQ-NFR-API-001.yml go in REQ-NFR-API-001.test.yml beside it",
        path.display()
    );
    Ok(files)
}
