//! The requirements stage: what people and agents do to requirements and intents, on the files that
//! the monitor reads.

mod change_set;
mod create;
mod derive;
pub mod handoff;
pub mod import;
mod init;
mod intents;
mod refine;
pub mod sentence;
pub mod trace;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub use change_set::{ChangeSet, Signature};
pub use create::NewRequirement;
pub use derive::{Derivation, Derived};
pub use intents::NewIntent;
pub use refine::{Feedback, Revision};

use crate::intent;
use crate::objective;
use crate::requirement::{self, Catalog, Finding, Key, KnownIntents, RequirementFile};

/// Where a team keeps its files. Neither folder need exist yet.
#[derive(Clone, Debug)]
pub struct Workspace {
    pub requirements: PathBuf,
    pub intents: PathBuf,
}

impl Workspace {
    pub fn catalog(&self) -> Result<Catalog> {
        load(&self.requirements)
    }

    pub fn read_intents(&self) -> intent::Folder {
        intent::Folder::read(self.intents.clone())
    }

    /// The folder that links to source files start from.
    pub fn project(&self) -> PathBuf {
        let folder = self.requirements.canonicalize().unwrap_or_default();
        let above = |name: &str| folder.ancestors().find(|it| it.join(name).exists());
        above(".ai-workspace").into_iter().chain(above(".git")).max().or(folder.parent()).unwrap_or(&folder).to_owned()
    }
}

pub fn load(folder: &Path) -> Result<Catalog> {
    Catalog::load(folder).with_context(|| format!("can't read the requirements folder {}", folder.display()))
}

/// The intents folder that belongs to a requirements folder, if there is one.
pub fn intents_near(requirements: &Path) -> Option<PathBuf> {
    let requirements = requirements.canonicalize().ok()?;
    let in_workspace = requirements.ancestors().map(|folder| folder.join(".ai-workspace/intents"));
    std::iter::once(requirements.with_file_name("intents")).chain(in_workspace).find(|folder| folder.is_dir())
}

/// A requirement, archived or not.
pub fn find<'a>(catalog: &'a Catalog, key: &Key) -> Result<&'a RequirementFile> {
    catalog.find(key).with_context(|| match catalog.all().find(|file| file.stem() == key.as_str()) {
        Some(file) => {
            format!("{} does not hold {key} in a readable form; `homeostat check` says why", file.path.display())
        }
        None => format!("there is no requirement {key}; `homeostat req list` shows those that there are"),
    })
}

/// What the schema's rules and the compiler find, in file order and once each. `more` joins them.
pub fn findings(
    catalog: &Catalog,
    intents: &KnownIntents,
    more: impl FnOnce(&objective::Compiled) -> Vec<Finding>,
) -> Vec<Finding> {
    let compiled = objective::compile(catalog);
    let more = more(&compiled);
    // The schema's rules say more exactly what is wrong with an id.
    let from_models =
        compiled.findings.into_iter().chain(compiled.deprecated_findings).filter(|finding| finding.code != "no-id");
    let mut findings: Vec<_> =
        requirement::validate(catalog, intents).into_iter().chain(from_models).chain(more).collect();
    findings.sort_by_cached_key(|it| (it.file.clone(), it.line, it.column, it.severity, it.message.clone()));
    findings.dedup();
    findings
}
