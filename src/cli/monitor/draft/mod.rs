//! `homeostat try`: what a requirement would do, before it is in the project.

mod arriving;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use annotate_snippets::Renderer;
use anyhow::{Context, Result};
use serde::Serialize;

use super::explain;
use crate::cli::client::Address;
use crate::cli::output;
use crate::cli::replay::{self, Replay, ReplayFormat};
use crate::cli::workspace::Flags;
use crate::engine::EngineSettings;
use crate::intent::OpenIntents;
use crate::objective::Model;
use crate::requirement::{Finding, KnownIntents, RequirementFile, yaml};
use crate::server::{Explanation, Status};
use crate::stage::{self, Workspace};
use crate::text::printable;
use arriving::Matches;

#[derive(clap::Args)]
#[command(
    after_help = "Exit code: 1 if the file has errors, 2 on unreadable input, and otherwise that of `replay`, or 0."
)]
pub struct Arguments {
    /// A requirement file. It may be anywhere and have any name
    file: PathBuf,
    /// A recording to judge it on, as if it were approved; may be repeated
    #[arg(long, value_name = "FILE")]
    replay: Vec<PathBuf>,
    /// The monitor whose series it is tried on [default: where `run` would listen]
    #[arg(long, env = "HOMEOSTAT_URL", hide_env_values = true)]
    url: Option<String>,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Default, Serialize)]
struct Trial {
    problems: Vec<Finding>,
    /// The project's file that has the same key.
    replaces: Option<PathBuf>,
    can_be_monitored: bool,
    /// With a recording, it also says what in that feeds each metric.
    explanation: Option<Explanation>,
    arriving: Option<Vec<Matches>>,
    /// Why it was not tried on the series that arrive.
    arriving_error: Option<String>,
    replay: Option<Replay>,
}

pub fn run(Arguments { file, replay: recordings, url, flags }: Arguments) -> Result<ExitCode> {
    let (config, workspace) = flags.located()?;
    let (mut trial, model) = check(&file, &workspace)?;
    if let Some(model) = model {
        match arriving::matches(&model, config.live_engine().backend, &Address::at(url, config.file)) {
            Ok(matches) => trial.arriving = Some(matches),
            Err(error) => trial.arriving_error = Some(format!("{error:#}")),
        }
        trial.explanation = Some(Explanation::of(&model, Vec::new(), Vec::new()));
        if !recordings.is_empty() {
            trial.judge(&model, &recordings, config.engine)?;
        }
    }
    flags.report(&trial, || trial.text())?;
    let has_failed = trial.problems.iter().any(Finding::is_error) || (!recordings.is_empty() && trial.replay.is_none());
    Ok(if has_failed { ExitCode::FAILURE } else { trial.replay.as_ref().map_or(0, Replay::exit_code).into() })
}

/// It is checked in the place that it would have, so that what it says of other requirements and intents is checked too.
fn check(path: &Path, workspace: &Workspace) -> Result<(Trial, Option<Model>)> {
    let text = yaml::read_text(path).with_context(|| format!("can't read {}", path.display()))?;
    let mut draft = RequirementFile::parse(path.to_owned(), text);
    let mut catalog = workspace.catalog_so_far()?;
    let key = draft.key();
    let replaces = key.as_ref().and_then(|key| catalog.files.iter().find(|file| file.key().as_ref() == Some(key)));
    let replaces = replaces.map(|file| file.path.clone());
    if let Some(key) = &key {
        draft.path = workspace.requirements.join(format!("{key}.yml"));
    }
    let place = draft.path.clone();
    catalog.files.retain(|file| Some(&file.path) != replaces.as_ref());
    catalog.put(&workspace.requirements, draft);
    let mut model = None;
    let findings = stage::findings(&catalog, &KnownIntents::load(&workspace.intents), |compiled| {
        model = compiled.models.iter().find(|model| Some(&model.key) == key.as_ref()).cloned();
        Vec::new()
    });
    let own = findings.into_iter().filter(|finding| finding.file == place);
    let problems = own.map(|finding| Finding { file: path.to_owned(), ..finding }).collect();
    Ok((Trial { problems, replaces, can_be_monitored: model.is_some(), ..Trial::default() }, model))
}

impl Trial {
    fn judge(&mut self, model: &Model, recordings: &[PathBuf], settings: EngineSettings) -> Result<()> {
        let approved = Model { is_draft: false, ..model.clone() };
        let (engine, transitions, _) = replay::judge(recordings, vec![approved], settings, None)?;
        let diagnoses = engine.diagnose(&model.key, &|_| true).map(|(_, diagnoses)| diagnoses);
        self.explanation = Some(Explanation::of(model, diagnoses.unwrap_or_default(), Vec::new()));
        let status = Status::of(engine.status(), engine.counts().clone(), &OpenIntents::default(), Vec::new());
        self.replay = Some(Replay::new(status, &transitions, engine.gates(), Vec::new()));
        Ok(())
    }

    fn text(&self) -> String {
        let problems = self.problems.iter().map(|it| output::finding(it, &Renderer::styled()).trim_end().to_owned());
        let remarks = [
            self.replaces.as_ref().map(|path| printable(&format!("It would replace {}.", path.display()))),
            (!self.can_be_monitored).then(|| "It gives the monitor nothing to judge.".to_owned()),
            self.explanation.as_ref().map(explain::text),
            self.arriving.as_deref().map(arriving::text),
            self.arriving_error.as_ref().map(|why| printable(&format!("It was not tried on what arrives: {why}."))),
            self.replay.as_ref().map(|replay| replay.in_format(ReplayFormat::Text)),
        ];
        problems.chain(remarks.into_iter().flatten()).collect::<Vec<_>>().join("\n\n")
    }
}
