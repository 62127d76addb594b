use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use crate::cli::client::Address;
use crate::cli::output;
use crate::cli::testimony::{self, Testimony};
use crate::cli::workspace::{self, Flags, Signing, WorkspaceFormat};
use crate::markdown;
use crate::requirement::{Artifact, Index};
use crate::stage::trace::{Figure, Live, Matrix, MatrixRow};
use crate::text::{plural, printable};

const FIGURES: [(&str, &str); 4] = [
    ("testable_criteria", "Requirements with testable criteria"),
    ("nfrs_with_homeostasis", "NFRs with a homeostasis model"),
    ("linked_to_code", "Requirements linked to code"),
    ("validated_in_production", "Requirements validated in production"),
];

#[derive(clap::Args)]
pub struct Arguments {
    /// A folder to search for tags; may be repeated [default: the project that the requirements are in]
    #[arg(long, value_name = "DIR")]
    code: Vec<PathBuf>,
    /// Record the links in the requirements, and what the monitor proves in validated_by.production
    #[arg(long)]
    write: bool,
    /// Ask no monitor
    #[arg(long)]
    offline: bool,
    #[command(flatten)]
    signing: Signing,
    #[command(flatten)]
    monitor: Address,
}

pub fn run(arguments: &Arguments, flags: &Flags) -> Result<()> {
    let workspace = flags.workspace()?;
    let catalog = workspace.catalog()?;
    let scan = workspace.scan(&arguments.code)?;
    let live = ask_monitor(arguments, flags)?;
    let (matrix, written) = if arguments.write {
        let (outcome, warnings) =
            workspace.change(&arguments.signing.signature(), |change| change.record_trace(&scan, live.as_ref()))?;
        workspace::warn_of(&warnings);
        outcome
    } else {
        let index = Index::read(&workspace.requirements);
        (Matrix::of(&catalog, &index, &workspace.read_intents(), &scan, live.as_ref()), Vec::new())
    };
    let mut report = json!(matrix);
    report["has_monitor"] = live.is_some().into();
    report["written"] = json!(written);
    let remarks = [
        (live.is_none() && !arguments.offline).then(|| "No monitor answers, so there are no live verdicts.".to_owned()),
        arguments.write.then(|| format!("Updated {}.", plural(written.len(), "requirement"))),
    ];
    flags.report(&report, || {
        sections(&matrix, flags.format)
            .into_iter()
            .chain(remarks.into_iter().flatten())
            .collect::<Vec<_>>()
            .join("\n\n")
    })
}

/// A monitor that was named must answer.
fn ask_monitor(Arguments { monitor, offline, .. }: &Arguments, flags: &Flags) -> Result<Option<Live>> {
    let verdicts = match (!offline).then(|| testimony::verdicts(monitor)) {
        Some(Err(error)) if monitor.is_named() => return Err(error),
        asked => asked.and_then(Result::ok),
    };
    let Some(verdicts) = verdicts else { return Ok(None) };
    let workspace = flags.workspace()?;
    let (testimony, intents) = (Testimony::of(&workspace, Some(verdicts)), workspace.read_intents());
    Ok(Some(Live {
        awaiting_fix: testimony.witnesses().awaiting_fix(&intents),
        requirements: testimony.verdicts.unwrap_or_default(),
        quiet_environments: flags.settings()?.engine.quiet_environments,
    }))
}

fn sections(matrix: &Matrix, format: WorkspaceFormat) -> Vec<String> {
    fn section<const N: usize>(
        format: WorkspaceFormat,
        title: &str,
        header: [&str; N],
        rows: Vec<[String; N]>,
    ) -> Option<String> {
        (!rows.is_empty()).then(|| match format {
            WorkspaceFormat::Markdown => format!("## {title}\n\n{}", markdown::table(header, rows)),
            _ => {
                let header = header.map(str::to_uppercase);
                output::table(
                    header.each_ref().map(String::as_str),
                    rows.into_iter().map(|row| row.map(|it| printable(&it))).collect(),
                )
            }
        })
    }
    let rows = matrix.requirements.iter().flat_map(|row| lines(row, format)).collect();
    let gaps = matrix
        .gaps
        .chunk_by(|a, b| a.id == b.id)
        .map(|same| [same[0].id.clone(), same.iter().map(|gap| gap.message.as_str()).collect::<Vec<_>>().join(", ")]);
    let orphans = matrix.orphans.iter().map(|it| [it.tag.link(), format!("{} {}", it.tag.key, it.message)]);
    let figures = FIGURES.iter().filter_map(|(name, title)| {
        let Figure { count, total, percent, target } = matrix.quality.get(name)?;
        Some([
            (*title).to_owned(),
            format!("{count} of {total}"),
            percent.map_or("-".into(), |it| format!("{it}%")),
            format!("{target}%"),
        ])
    });
    let header = ["Intents", "Requirement", "Status", "Design", "Tasks", "Code", "Tests", "Verdict"];
    let all = [
        section(format, "Traceability", header, rows),
        section(format, "Gaps", ["Gap in", "It has"], gaps.collect()),
        section(format, "Orphan tags", ["Orphan tag", "Why"], orphans.collect()),
        section(format, "Quality", ["Quality", "Count", "Share", "Target"], figures.collect()),
    ];
    all.into_iter().flatten().collect()
}

/// A terminal gets one link a line, and Markdown, which wraps by itself, one row.
fn lines(row: &MatrixRow, format: WorkspaceFormat) -> Vec<[String; 8]> {
    let verdict = row
        .verdict
        .as_ref()
        .map(|it| it.through.as_ref().map_or(it.state.name().to_owned(), |key| format!("{} ({key})", it.state.name())));
    let columns = [
        row.intents.iter().map(String::as_str).collect(),
        vec![row.id.as_str()],
        vec![row.status.as_str()],
        row.links_to(&[Artifact::Design]),
        row.links_to(&[Artifact::Tasks]),
        row.links_to(&[Artifact::Code]),
        row.links_to(&Artifact::TESTS),
        verdict.as_deref().into_iter().collect(),
    ];
    let columns = columns.map(|column| if column.is_empty() { vec!["-"] } else { column });
    if format == WorkspaceFormat::Markdown {
        return vec![columns.map(|column| column.join(", "))];
    }
    let height = columns.iter().map(Vec::len).max().unwrap_or_default();
    (0..height)
        .map(|line| columns.each_ref().map(|column| column.get(line).copied().unwrap_or_default().to_owned()))
        .collect()
}
