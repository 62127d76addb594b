//! A backend's history, judged on a virtual clock.

mod compare;
mod runner;
mod suggest;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::json;

use super::replay::{self, Replay, ReplayFormat};
use super::{output, workspace};
use crate::config::{Config, Overrides};
use crate::engine::{BackendUse, EngineSettings};
use crate::markdown;
use crate::objective::Model;
use crate::objective::parse::duration;
use crate::requirement::{Catalog, Key};
use crate::server::Status;
use crate::server::ingest::backend::Client;
use crate::telemetry::Time;
use runner::{Backtest, BacktestResult};

#[derive(clap::Args)]
#[command(after_help = "The exit code is that of `replay`. With --compare it is 0, unless something can't be read.")]
pub struct Arguments {
    /// [default: all]
    #[arg(value_name = "KEY", value_parser = workspace::key)]
    keys: Vec<Key>,
    /// A server with the Prometheus API [default: `backend.url` of the settings]
    #[arg(long, value_name = "URL")]
    backend: Option<String>,
    /// How far back it goes
    #[arg(long, default_value = "30d", value_name = "LENGTH", value_parser = duration::duration)]
    since: Duration,
    /// Where it ends, such as 2026-03-02T10:30:00Z [default: now]
    #[arg(long, value_name = "TIME")]
    until: Option<Time>,
    /// The time between queries [default: 15s, or 1m for over two days]
    #[arg(long, value_name = "LENGTH", value_parser = duration::duration)]
    step: Option<Duration>,
    /// Show how the edits since this commit change the alerts, in Markdown
    #[arg(long, value_name = "GIT_REF", conflicts_with = "intents")]
    compare: Option<String>,
    /// The requirements folder [default: .ai-workspace/requirements, or else nfr]
    #[arg(long, env = "HOMEOSTAT_REQUIREMENTS", value_name = "DIR")]
    requirements: Option<PathBuf>,
    /// Write the intents to this folder; without this flag, they are only named
    #[arg(long, value_name = "DIR")]
    intents: Option<PathBuf>,
    /// The settings file [default: homeostat.yml]
    #[arg(long, env = "HOMEOSTAT_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    #[arg(long, value_enum, default_value_t)]
    format: ReplayFormat,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let Arguments { keys, backend, since, until, step, compare, requirements, intents, config, format } = arguments;
    let config = Config::load(Overrides { config, requirements, backend, ..Overrides::default() })?;
    let client = Client::new(
        config.backend.clone().context("name the backend with --backend, or with `backend.url` in the settings")?,
    )?;
    let step = step.unwrap_or(Duration::from_secs(if since.as_secs() > 2 * 86_400 { 60 } else { 15 }));
    ensure!(
        step.as_secs() >= 1 && step.subsec_nanos() == 0 && step <= since,
        "--step takes whole seconds, and no more than --since"
    );
    let end = until.unwrap_or(crate::clock::now() - client.settings.delay).floor(step);

    let folder = config.requirements()?;
    let is_chosen = |model: &Model| keys.is_empty() || keys.contains(&model.key);
    let models: Vec<_> = replay::models(&super::load(&folder)?, &folder)?.into_iter().filter(is_chosen).collect();
    let earlier = compare.as_ref().map(|reference| Catalog::at(reference, &folder)).transpose()?;
    let earlier: Option<Vec<_>> =
        earlier.map(|catalog| crate::objective::compile(&catalog).models.into_iter().filter(is_chosen).collect());
    for key in &keys {
        ensure!(models.iter().chain(earlier.iter().flatten()).any(|model| model.key == *key), "{key} is not monitored");
    }

    let style = ProgressStyle::with_template("{msg} {wide_bar} {percent}%, {eta} left")?;
    let backtest = Backtest {
        settings: EngineSettings { backend: BackendUse::Always, ..config.engine.clone() },
        progress: ProgressBar::new(0).with_style(style).with_finish(ProgressFinish::AndClear),
        times: (end - since).ceil(step)..=end,
        shareable: config.shareable,
        client,
        step,
    };
    if let (Some(earlier), Some(reference)) = (earlier, compare) {
        let comparison = super::block_on(compare::EditComparison::of(&backtest, &reference, earlier, models))?;
        if matches!(format, ReplayFormat::Json) {
            output::say_json(&comparison)
        } else {
            output::say(&comparison.markdown())
        }?;
        return Ok(ExitCode::SUCCESS);
    }
    let results = super::block_on(backtest.all(models))?;
    let mut transitions: Vec<_> = results.iter().flat_map(|it| it.transitions.iter().cloned()).collect();
    transitions.sort_by_key(|transitions| transitions.time);
    let (open, written) = backtest.record(&transitions, intents)?;
    let mut requirements: Vec<_> = results.iter().flat_map(|it| it.status.clone()).collect();
    for requirement in &mut requirements {
        requirement.intent = open.of(&requirement.id).next().map(str::to_owned);
    }
    let status = Status { requirements, problems: Vec::new(), samples: Default::default() };
    let replay = Replay::new(status, &transitions, results.iter().flat_map(|it| it.gates.clone()).collect(), written);
    let suggestions: Vec<_> = results.into_iter().flat_map(|BacktestResult { suggestions, .. }| suggestions).collect();
    let rows = || suggestions.iter().map(suggest::Suggestion::row).collect();
    let text = match format {
        ReplayFormat::Json => {
            let mut all = json!(replay);
            all["suggestions"] = json!(suggestions);
            format!("{all:#}")
        }
        _ if suggestions.is_empty() => replay.in_format(format),
        ReplayFormat::Junit => replay.in_format(format),
        ReplayFormat::Markdown => format!(
            "{}\n\n{}\n\n{}",
            replay.in_format(format),
            suggest::CAPTION,
            markdown::table(suggest::HEADER, rows())
        ),
        ReplayFormat::Text => format!(
            "{}\n{}\n\n{}",
            suggest::CAPTION,
            output::table(suggest::HEADER.map(str::to_uppercase).each_ref().map(String::as_str), rows()),
            replay.in_format(format)
        ),
    };
    output::say(&text).map(|()| replay.exit_code().into())
}
