use anyhow::Result;
use indexmap::IndexMap;
use serde::Serialize;

use crate::cli::workspace::{self, Flags, Signing};
use crate::requirement::{Artifact, Assignment, Key};
use crate::stage::{self, ChangeSet, Feedback, Revision, handoff};
use crate::text::printable;

#[derive(clap::Args)]
pub struct Arguments {
    /// Its key, or an alias
    key: String,
    /// What has changed, and why
    #[arg(long, allow_hyphen_values = true)]
    comment: String,
    /// A value to change, as in priority=high or acceptance_criteria[0].testable=true. LIST+=VALUE adds an item. May be repeated
    #[arg(long, value_name = "PATH=VALUE")]
    set: Vec<Assignment>,
    /// The stage whose feedback this answers, such as design, code or runtime
    #[arg(long, requires = "issue")]
    stage: Option<String>,
    /// What that stage found
    #[arg(long, requires = "stage", value_name = "TEXT", allow_hyphen_values = true)]
    issue: Option<String>,
    /// Who at that stage found it
    #[arg(long, requires = "stage", value_name = "NAME")]
    agent: Option<String>,
    /// The intent that this version comes of
    #[arg(long, value_name = "INTENT")]
    from: Option<String>,
    #[command(flatten)]
    signing: Signing,
}

#[derive(clap::Args)]
pub struct Archive {
    /// Its key, or an alias
    key: String,
    /// Why it is no longer needed
    #[arg(long, allow_hyphen_values = true)]
    comment: String,
    #[command(flatten)]
    signing: Signing,
}

/// A new version, and what was built on the old one.
#[derive(Serialize)]
pub struct Revised {
    key: Key,
    version: u32,
    file: std::path::PathBuf,
    review: IndexMap<&'static str, Vec<String>>,
}

impl Revised {
    pub fn of(key: &Key, change: &ChangeSet<'_>) -> Result<Self> {
        let file = stage::find(&change.catalog, key)?;
        let dependents = handoff::dependents(&change.catalog, key).iter().map(Key::to_string).collect();
        let artifacts = Artifact::ALL.map(|kind| (kind.name(), file.artifacts(&[kind])));
        let review = artifacts
            .into_iter()
            .chain([("requirements", dependents), ("wording", change.remarks.clone())])
            .filter(|(_, list)| !list.is_empty());
        Ok(Self { key: key.clone(), version: file.version(), file: file.path.clone(), review: review.collect() })
    }

    pub fn text(&self) -> String {
        let heading = format!("{} is at version {}, in {}.", self.key, self.version, self.file.display());
        let to_review = self
            .review
            .iter()
            .flat_map(|(kind, list)| list.iter().map(move |it| format!("  {kind}: {}", printable(it))));
        let lead = if self.review.is_empty() {
            "It lists nothing downstream to review."
        } else {
            "Review what was built on it:"
        };
        [heading, lead.to_owned()].into_iter().chain(to_review).collect::<Vec<_>>().join("\n")
    }
}

pub fn run(
    Arguments { key, comment, set, stage, issue, agent, from, signing }: Arguments,
    flags: &Flags,
) -> Result<()> {
    let feedback = stage.zip(issue).map(|(stage, issue)| Feedback { stage, agent, issue });
    let revision = Revision { comment, assignments: set, feedback, intent: from };
    revise(&key, &signing, flags, |change, key| change.refine(key, &revision))
}

pub fn archive(Archive { key, comment, signing }: &Archive, flags: &Flags) -> Result<()> {
    revise(key, signing, flags, |change, key| change.archive(key, comment))
}

fn revise(
    name: &str,
    signing: &Signing,
    flags: &Flags,
    edit: impl Fn(&mut ChangeSet<'_>, &Key) -> Result<u32>,
) -> Result<()> {
    let (revised, warnings) = flags.workspace()?.change(&signing.signature(), |change| {
        let key = change.catalog.key_named(name)?;
        edit(change, &key).and_then(|_| Revised::of(&key, change))
    })?;
    workspace::warn_of(&warnings);
    flags.report(&revised, || revised.text())
}
