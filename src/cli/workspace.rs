//! The flags that all commands on requirement and intent files share.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::ValueEnum;
use serde::Serialize;

use super::output;
use crate::config::{Config, FILE_NAMES, Overrides, REQUIREMENT_FOLDERS};
use crate::requirement::{Finding, Key, git};
use crate::stage::{self, Signature, Workspace};

#[derive(clap::Args)]
#[command(next_help_heading = "Workspace")]
pub struct Flags {
    /// The requirements folder [default: .ai-workspace/requirements, or else nfr]
    #[arg(long, global = true, env = "HOMEOSTAT_REQUIREMENTS", value_name = "DIR")]
    requirements: Option<PathBuf>,
    /// The intents folder [default: that of the workspace that the requirements are in]
    #[arg(long, global = true, env = "HOMEOSTAT_INTENTS", value_name = "DIR")]
    intents: Option<PathBuf>,
    /// The settings file [default: homeostat.yml]
    #[arg(long, global = true, env = "HOMEOSTAT_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
    #[arg(long, global = true, value_enum, default_value_t)]
    pub format: WorkspaceFormat,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum WorkspaceFormat {
    #[default]
    #[value(alias = "table")]
    Text,
    Json,
    // Only `req trace` tells it from text.
    #[value(alias = "md")]
    Markdown,
}

impl Flags {
    pub fn settings(&self) -> Result<Config> {
        let config = self.config.clone();
        let requirements = self.requirements.clone();
        let intents = self.intents.clone();
        Config::load(Overrides { config, requirements, intents, ..Overrides::default() })
    }

    /// The one that is named or here, or else the nearest above.
    pub fn workspace(&self) -> Result<Workspace> {
        self.located().map(|(_, workspace)| workspace)
    }

    /// The same, with its settings.
    pub fn located(&self) -> Result<(Config, Workspace)> {
        let here = self.settings()?;
        let above = (here.requirements().is_err() && self.config.is_none()).then(project_above).flatten();
        let with_workspace = |config| {
            let workspace = workspace_of(&config);
            Ok((config, workspace))
        };
        let Some(project) = above else { return with_workspace(here) };
        let config = FILE_NAMES.iter().map(|name| project.join(name)).find(|path| path.is_file());
        let mut there = Overrides { config, intents: self.intents.clone(), ..Overrides::default() };
        if Config::load(there.clone())?.requirements().is_err() {
            there.requirements = REQUIREMENT_FOLDERS.iter().map(|name| project.join(name)).find(|path| path.is_dir());
        }
        let mut config = Config::load(there)?;
        if !config.names_intents {
            config.intents = project.join(&config.intents);
        }
        with_workspace(config)
    }

    pub fn report(&self, json: &impl Serialize, text: impl FnOnce() -> String) -> Result<()> {
        if self.format == WorkspaceFormat::Json { output::say_json(json) } else { output::say(&text()) }
    }
}

pub fn workspace_of(config: &Config) -> Workspace {
    let requirements = config.requirements().unwrap_or(REQUIREMENT_FOLDERS[0].into());
    // What is found is absolute, so it is used only where it is not the default anyway.
    let default = config.intents.canonicalize().ok();
    let near =
        stage::intents_near(&requirements).filter(|near| !config.names_intents && near.canonicalize().ok() != default);
    Workspace { intents: near.unwrap_or(config.intents.clone()), requirements }
}

/// The search ends at the top of a repository.
fn project_above() -> Option<PathBuf> {
    let here = std::env::current_dir().ok()?;
    let is_project =
        |folder: &&Path| FILE_NAMES.iter().chain(&REQUIREMENT_FOLDERS).any(|name| folder.join(name).exists());
    let project = here.ancestors().find(|folder| is_project(folder) || folder.join(".git").exists());
    project.filter(|folder| is_project(folder) && *folder != here).map(Path::to_owned)
}

#[derive(Default, clap::Args)]
pub struct Signing {
    /// Who is recorded as making the change [default: git's user.name, or else the login]
    #[arg(long, env = "HOMEOSTAT_AUTHOR", value_name = "NAME")]
    author: Option<String>,
    /// Commit the changed files to git, and nothing else
    #[arg(long)]
    commit: bool,
}

impl Signing {
    pub fn signature(&self) -> Signature {
        Signature {
            author: person(self.author.clone()),
            time: crate::clock::now().floor(std::time::Duration::from_secs(1)),
            commits: self.commit,
        }
    }
}

pub fn key(text: &str) -> Result<Key, String> {
    Key::try_from(text.to_owned())
}

pub fn warn_of(findings: &[Finding]) {
    for finding in findings {
        output::complain(&format!("{}: {finding}", if finding.is_error() { "an error remains" } else { "warning" }));
    }
}

/// Who is recorded as making a change.
pub fn person(named: Option<String>) -> String {
    let from_git = || git::text(".".as_ref(), &["config", "user.name"]).ok();
    let login = || ["USER", "USERNAME"].into_iter().find_map(|name| std::env::var(name).ok());
    named.or_else(from_git).or_else(login).unwrap_or("unknown".into())
}
