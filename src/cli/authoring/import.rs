use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::cli::output;
use crate::cli::workspace::{self, Flags, Signing};
use crate::requirement::{Finding, Key, yaml};
use crate::stage::ChangeSet;
use crate::stage::import::markdown::{Outcome, Report, Source, Vanished};
use crate::stage::import::{Found, Imported, openslo, pyrra, sloth};
use crate::text::{plural, printable};

const MAX_MARKDOWN_BYTES: usize = 16 << 20;

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(value_enum, value_name = "FORMAT")]
    kind: SourceFormat,
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The domain of the new keys [default: each SLO's service, or what an old key or its file's name gives]
    #[arg(long)]
    domain: Option<String>,
    /// Say what would be written, and write nothing
    #[arg(long, conflicts_with = "commit")]
    dry_run: bool,
    #[command(flatten)]
    signing: Signing,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum SourceFormat {
    /// REQUIREMENTS.md, a Kiro specification and the like
    Markdown,
    Sloth,
    Openslo,
    Pyrra,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    match arguments.kind {
        SourceFormat::Markdown => from_markdown(&arguments),
        SourceFormat::Sloth => from_slos(&arguments, sloth::read),
        SourceFormat::Openslo => from_slos(&arguments, openslo::read),
        SourceFormat::Pyrra => from_slos(&arguments, pyrra::read),
    }?;
    if arguments.dry_run {
        output::complain("This was a dry run, so nothing is written.");
    }
    Ok(ExitCode::SUCCESS)
}

impl Arguments {
    fn change<T>(&self, work: impl Fn(&mut ChangeSet<'_>) -> Result<T>) -> Result<(T, Vec<Finding>)> {
        let (workspace, by) = (self.flags.workspace()?, self.signing.signature());
        if self.dry_run { workspace.preview(&by, work) } else { workspace.change(&by, work) }
    }
}

fn from_markdown(arguments: &Arguments) -> Result<()> {
    let read = |path: &PathBuf| {
        let text = yaml::read_text_within(path, MAX_MARKDOWN_BYTES);
        text.map(|text| Source::read(path, &text)).with_context(|| format!("can't read {}", path.display()))
    };
    let sources: Vec<_> = arguments.files.iter().map(read).collect::<Result<_>>()?;
    let (report, warnings) = arguments.change(|change| {
        let report = change.import_markdown(&sources, arguments.domain.as_deref())?;
        let is_empty = report.imported.is_empty() && report.vanished.is_empty();
        ensure!(!is_empty, "there is no requirement to import\n{}", skips(&report).collect::<Vec<_>>().join("\n"));
        Ok(report)
    })?;
    let mut json = json!(report);
    json["warnings"] = json!(warnings);
    arguments.flags.report(&json, || in_words(&report))?;
    // A document seldom has all that a complete requirement does, so there are many.
    let (errors, warnings): (Vec<_>, Vec<_>) = warnings.into_iter().partition(Finding::is_error);
    workspace::warn_of(&errors);
    if !warnings.is_empty() {
        output::complain(&format!("`homeostat check` has {} about them.", plural(warnings.len(), "new warning")));
    }
    if report.imported.iter().any(|it| it.is_new && !it.metrics.is_empty()) {
        output::complain(
            "New requirements are drafts. Check each model with `homeostat explain KEY`. To have it alert, approve it:\n  \
             homeostat req refine KEY --set status=approved --comment Approved",
        );
    }
    Ok(())
}

fn skips(report: &Report) -> impl Iterator<Item = String> {
    report.skipped.iter().map(|it| format!("Skipped: {}:{}: {}", it.file.display(), it.line, it.reason))
}

fn in_words(report: &Report) -> String {
    let formerly = |old_key: Option<&String>, key: &Key| {
        old_key.filter(|old| *old != key.as_str()).map(|old| format!(" ({old})")).unwrap_or_default()
    };
    let mut lines = Vec::new();
    for it in report.imported.iter().filter(|it| it.outcome != Outcome::Unchanged || !it.not_carried_over.is_empty()) {
        lines.push(format!(
            "{:9} {}{}  {}",
            it.outcome.name(),
            it.key,
            formerly(it.old_key.as_ref(), &it.key),
            it.title
        ));
        let measures = (it.is_new && !it.metrics.is_empty()).then(|| format!("measures {}", it.metrics.join(", ")));
        lines.extend(measures.iter().chain(&it.not_carried_over).map(|remark| format!("  {remark}")));
    }
    lines.extend(skips(report));
    lines.extend(report.vanished.iter().map(|Vanished { key, old_key, file }| {
        let old = formerly(old_key.as_ref(), key);
        format!("Vanished: {key}{old} is no longer in {file}; `homeostat req archive {key}` retires it")
    }));
    let counts =
        Outcome::ALL.map(|outcome| (report.imported.iter().filter(|it| it.outcome == outcome).count(), outcome.name()));
    let counts = counts.into_iter().chain([(report.vanished.len(), "vanished"), (report.skipped.len(), "skipped")]);
    let counts: Vec<_> =
        counts.filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}")).collect();
    lines.push(format!("{}.", counts.join(", ")));
    lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n")
}

fn from_slos(arguments: &Arguments, read: fn(&[Value]) -> Found) -> Result<()> {
    let Arguments { files, domain, flags, .. } = arguments;
    let mut documents = Vec::new();
    for path in files {
        let read = || anyhow::Ok(serde_saphyr::from_multiple::<Value>(&yaml::read_text(path)?)?);
        let own = read().with_context(|| format!("can't read {}", path.display()))?;
        documents.extend(own.into_iter().flat_map(unlisted).filter(|it| !it.is_null()));
    }
    let Found { slos, skipped } = read(&documents);
    let skips = || skipped.iter().map(|why| format!("Skipped: {}", printable(why)));
    ensure!(!slos.is_empty(), "there is no SLO to import\n{}", skips().collect::<Vec<_>>().join("\n"));
    let (imported, warnings) = arguments
        .change(|change| slos.iter().map(|slo| change.import(slo, domain.as_deref())).collect::<Result<Vec<_>>>())?;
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
    Ok(())
}

/// OpenSLO allows a list of documents, and `kubectl get` prints a `List`.
fn unlisted(mut document: Value) -> Vec<Value> {
    if document["kind"] == "List" {
        document = document["items"].take();
    }
    if let Value::Array(all) = document { all } else { vec![document] }
}
