use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::cli::output;
use crate::cli::workspace::{self, Flags, Signing};
use crate::requirement::yaml;
use crate::stage::import::{Found, Imported, openslo, pyrra, sloth};
use crate::text::printable;

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(value_enum, value_name = "FORMAT")]
    kind: SloFormat,
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The domain of the new keys [default: each SLO's service]
    #[arg(long)]
    domain: Option<String>,
    #[command(flatten)]
    signing: Signing,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum SloFormat {
    Sloth,
    Openslo,
    Pyrra,
}

pub fn run(Arguments { kind, files, domain, signing, flags }: Arguments) -> Result<ExitCode> {
    let mut documents = Vec::new();
    for path in &files {
        let read = || anyhow::Ok(serde_saphyr::from_multiple::<Value>(&yaml::read_text(path)?)?);
        let own = read().with_context(|| format!("can't read {}", path.display()))?;
        documents.extend(own.into_iter().flat_map(unlisted).filter(|it| !it.is_null()));
    }
    let Found { slos, skipped } = match kind {
        SloFormat::Sloth => sloth::read(&documents),
        SloFormat::Openslo => openslo::read(&documents),
        SloFormat::Pyrra => pyrra::read(&documents),
    };
    let skips = || skipped.iter().map(|why| format!("Skipped: {}", printable(why)));
    ensure!(!slos.is_empty(), "there is no SLO to import\n{}", skips().collect::<Vec<_>>().join("\n"));
    let (imported, warnings) = flags.workspace()?.change(&signing.signature(), |change| {
        slos.iter().map(|slo| change.import(slo, domain.as_deref())).collect::<Result<Vec<_>>>()
    })?;
    let lines = |Imported { key, title, is_new, not_carried_over }: &Imported| {
        let heading = format!("{key}  {title}{}", if *is_new { "" } else { " (there already, and left as it is)" });
        std::iter::once(heading)
            .chain(not_carried_over.iter().map(|what| format!("  {what}")))
            .map(|line| printable(&line))
            .collect::<Vec<_>>()
    };
    flags.report(&json!({"imported": imported, "skipped": skipped, "warnings": warnings}), || {
        imported.iter().flat_map(lines).chain(skips()).collect::<Vec<_>>().join("\n")
    })?;
    workspace::warn_of(&warnings);
    output::complain("They are fed by the backend that `backend.url` names.");
    Ok(ExitCode::SUCCESS)
}

/// OpenSLO allows a list of documents, and `kubectl get` prints a `List`.
fn unlisted(mut document: Value) -> Vec<Value> {
    if document["kind"] == "List" {
        document = document["items"].take();
    }
    if let Value::Array(all) = document { all } else { vec![document] }
}
