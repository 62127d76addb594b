//! Recorded telemetry, judged on a virtual clock.

mod ci;
mod driver;
mod merge;
mod recording;
mod report;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use annotate_snippets::Renderer;
use anyhow::{Result, bail, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::output;
use crate::config::{Config, Overrides};
use crate::engine::{AlertTransitions, Engine, EngineSettings};
use crate::intent::{OpenIntents, Recorder, RecorderReport, Shareable};
use crate::objective::{self, Model};
use crate::requirement::Catalog;
use crate::server::Status;
use crate::telemetry::exposition::Timing;
use crate::telemetry::{Sample, Time};
pub use driver::Driver;
use merge::Merged;
pub use recording::Recording;
pub use report::{Replay, TimelineEvent, events, failure};

/// Smaller recordings are over before a bar could be read.
const PROGRESS_FROM_BYTES: u64 = 4 << 20;

#[derive(clap::Args)]
#[command(after_help = "Exit code: 0 if every target was met, 1 if one was provably missed, 2 on unreadable input, \
                        3 if a metric got no verdict or an undecided one.")]
pub struct Arguments {
    /// OTLP JSON, k6's JSON or CSV, or OpenMetrics or Prometheus text with timestamps; gzipped or not
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The requirements folder [default: .ai-workspace/requirements, or else nfr]
    #[arg(long, env = "HOMEOSTAT_REQUIREMENTS", value_name = "DIR")]
    requirements: Option<PathBuf>,
    /// Write intents to this folder; without this flag, none are written
    #[arg(long, value_name = "DIR")]
    intents: Option<PathBuf>,
    /// Run the clock to this time, such as 2026-03-02T10:30:00Z [default: the last sample]
    #[arg(long, value_name = "TIME")]
    until: Option<Time>,
    /// The settings file [default: homeostat.yml]
    #[arg(long, env = "HOMEOSTAT_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    #[arg(long, value_enum, default_value_t)]
    format: ReplayFormat,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum ReplayFormat {
    #[default]
    Text,
    Json,
    Junit,
    Markdown,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let Arguments { files, requirements, intents, until, config, format } = arguments;
    let config = Config::load(Overrides { config, requirements, ..Overrides::default() })?;
    let folder = config.requirements()?;
    let models = models(&super::load(&folder)?, &folder)?;
    let (engine, transitions, start) = judge(&files, models, config.engine, until)?;

    // Intents wait for the end, so that a file that turns out to be broken leaves none behind.
    let whole = || Vec::from_iter(transitions.iter().cloned().chain(still_open(&engine)));
    let recorded = intents.map(|folder| record(&whole(), folder, config.shareable, start)).transpose()?;
    let (open, written) = recorded.unwrap_or_default();
    let replay = Replay::new(
        Status::of(engine.status(), engine.counts().clone(), &open, Vec::new()),
        &transitions,
        engine.gates(),
        written,
    );
    output::say(&replay.in_format(format)).map(|()| replay.exit_code().into())
}

/// The breaches that outlast the recording, so that their intents say what they have cost by its end.
fn still_open(engine: &Engine) -> impl Iterator<Item = AlertTransitions> {
    engine.models().iter().filter_map(|model| {
        let breaches = engine.breaches(&model.key);
        let time = breaches.iter().filter_map(|it| it.data_time.max(it.alert_since)).max()?;
        Some(AlertTransitions { time, model: model.clone(), events: Vec::new(), breaches, is_past: false })
    })
}

/// Returns the engine at the end, what it has said, and when it began.
pub fn judge(
    files: &[PathBuf],
    models: Vec<Model>,
    settings: EngineSettings,
    until: Option<Time>,
) -> Result<(Engine, Vec<AlertTransitions>, Time)> {
    let progress = progress_bar(files);
    let recordings = files.iter().map(|path| Recording::open(path, &progress)).collect::<Result<_>>()?;
    let mut driver = Driver::new(recordings, models, settings, until)?;
    driver.finish(until)?;
    progress.finish_and_clear();
    Ok((driver.engine, driver.transitions, driver.start))
}

/// Hands on the samples of each second that has any, in order. A saved scrape without timestamps is of the present.
pub fn each_second(files: &[PathBuf], mut take: impl FnMut(Vec<Sample<'_>>, Time)) -> Result<()> {
    let progress = progress_bar(files);
    let open = |path: &PathBuf| Recording::open_timed(path, &progress, Timing::Scraped(crate::clock::now()));
    let mut samples = Merged::new(files.iter().map(open).collect::<Result<_>>()?)?;
    while let Some(tick) = samples.next_time().map(|next| next.ceil(Duration::from_secs(1))) {
        take(samples.take_until(tick)?.samples().collect(), tick);
    }
    Ok(())
}

/// Returns the intents that are open, and the files that were written.
pub fn record(
    transitions: &[AlertTransitions],
    folder: PathBuf,
    shareable: Shareable,
    start: Time,
) -> Result<(OpenIntents, Vec<PathBuf>)> {
    let mut recorder = Recorder::new(folder, shareable);
    let mut written = Vec::new();
    for report in recorder.record(transitions.iter().cloned(), start) {
        match report {
            RecorderReport::Opened { path, .. } | RecorderReport::Updated { path, .. } if !written.contains(&path) => {
                written.push(path)
            }
            RecorderReport::Opened { .. } | RecorderReport::Updated { .. } => {}
            RecorderReport::Unreadable { .. } | RecorderReport::Skipped { .. } => {
                output::complain(&format!("warning: {report}"))
            }
            RecorderReport::Delayed { .. } => bail!("{report}"),
        }
    }
    Ok((recorder.open_intents(), written))
}

/// Unlike `run`, a gate must not pass with a requirement left out.
pub fn models(catalog: &Catalog, folder: &Path) -> Result<Vec<Model>> {
    let compiled = objective::compile(catalog);
    let errors: Vec<_> = compiled.errors().map(|finding| output::finding(finding, &Renderer::plain())).collect();
    if !errors.is_empty() {
        output::complain(&errors.join("\n"));
        bail!("the requirements in {} can't all be read", folder.display());
    }
    ensure!(!compiled.models.is_empty(), "{} holds nothing to monitor", folder.display());
    Ok(compiled.models)
}

fn progress_bar(files: &[PathBuf]) -> ProgressBar {
    let bytes = files.iter().filter_map(|path| path.metadata().ok()).map(|metadata| metadata.len()).sum();
    let style = ProgressStyle::with_template("replaying {wide_bar} {bytes}/{total_bytes}, {eta} left");
    match style {
        Ok(style) if bytes >= PROGRESS_FROM_BYTES => {
            ProgressBar::new(bytes).with_style(style).with_finish(ProgressFinish::AndClear)
        }
        _ => ProgressBar::hidden(),
    }
}
