//! The command line: which parts to run, and on which programs.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use clap::Parser;

pub static OPTIONS: LazyLock<Options> = LazyLock::new(Options::parse);

/// Measures Homeostat beside its peers, on loopback.
#[derive(Parser)]
#[command(bin_name = "benches/run")]
pub struct Options {
    /// The parts to run [default: all]
    pub parts: Vec<String>,
    /// Another build of Homeostat to measure instead of this one
    #[arg(long, env = "HOMEOSTAT_BIN", value_name = "FILE", value_parser = program)]
    #[arg(default_value = env!("CARGO_BIN_EXE_homeostat"), hide_default_value = true)]
    pub homeostat: PathBuf,
    /// Another build of Homeostat to measure at the same time, in `steady`. May be repeated
    #[arg(long, value_name = "FILE", value_parser = program)]
    pub baseline: Vec<PathBuf>,
    /// A vmagent that has stream aggregation. Without it, `steady` leaves vmagent out
    #[arg(long, value_name = "FILE", value_parser = program)]
    pub vmagent: Option<PathBuf>,
    /// The single-node VictoriaMetrics
    #[arg(long, value_name = "FILE", value_parser = program, default_value = "victoria-metrics")]
    pub victoria_metrics: PathBuf,
    /// Prometheus
    #[arg(long, value_name = "FILE", value_parser = program, default_value = "prometheus")]
    pub prometheus: PathBuf,
    /// Cargo passes it.
    #[arg(long, hide = true)]
    bench: bool,
}

/// Each server runs in a folder of its own, where a relative path would lead nowhere.
fn program(text: &str) -> std::io::Result<PathBuf> {
    if text.contains('/') { Path::new(text).canonicalize() } else { Ok(text.into()) }
}

pub fn version(program: &Path) -> Result<String> {
    let said = first_line(Command::new(program).arg("--version"))?;
    // Debian builds VictoriaMetrics without one.
    let packaged = || first_line(Command::new("dpkg-query").arg("--show").arg(program)).ok().flatten();
    Ok(said.or_else(packaged).unwrap_or_else(|| "an unknown version".to_owned()))
}

fn first_line(command: &mut Command) -> Result<Option<String>> {
    let said = command.output().with_context(|| format!("can't start {:?}", command.get_program()))?;
    let text = String::from_utf8([said.stdout, said.stderr].concat())?;
    Ok(text.lines().find(|line| said.status.success() && !line.is_empty()).map(str::to_owned))
}
