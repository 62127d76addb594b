use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;
use serde_json::{Map, Value, json};

use crate::cli::output;
use crate::cli::workspace::Flags;
use crate::config::Config;
use crate::export::{gherkin, openslo, rules, schema};
use crate::objective::Model;
use crate::requirement::files::Draft;
use crate::requirement::layout;
use crate::stage;
use crate::text::printable;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    flags: Flags,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print acceptance criteria as Gherkin
    Gherkin {
        /// [default: all that are not deprecated]
        #[arg(value_name = "KEY")]
        keys: Vec<String>,
        /// Write KEY.feature for each into this folder
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
        /// Overwrite feature files that differ
        #[arg(long, requires = "out")]
        force: bool,
    },
    /// Print recording and alert rules with the same limits, holds and labels
    PrometheusRules {
        /// As a PrometheusRule, for the Prometheus Operator
        #[arg(long)]
        crd: bool,
    },
    /// Print the targets that have an error budget as OpenSLO v1
    Openslo,
    /// Print JSON Schemas for editors
    ///
    /// An editor with the YAML language server uses one for a file that starts with
    /// `# yaml-language-server: $schema=PATH`.
    Schema {
        /// [default: all three, in one object]
        #[arg(value_enum)]
        of: Option<SchemaName>,
        /// Write NAME.schema.json into this folder
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum SchemaName {
    #[value(alias = "requirements")]
    Requirement,
    #[value(alias = "intents")]
    Intent,
    Config,
}

pub fn run(Arguments { command, flags }: Arguments) -> Result<ExitCode> {
    match command {
        Command::Gherkin { keys, out, force } => features(&keys, out.as_deref(), force, &flags),
        Command::PrometheusRules { crd } => prometheus_rules(crd, &flags),
        Command::Openslo => slos(&flags),
        Command::Schema { of, out } => schemas(of, out.as_deref(), &flags),
    }
    .map(|()| ExitCode::SUCCESS)
}

fn features(names: &[String], out: Option<&Path>, overwrites: bool, flags: &Flags) -> Result<()> {
    let catalog = flags.workspace()?.catalog()?;
    let keys = catalog.keys_named(names)?;
    let mut chosen: Vec<_> =
        keys.iter().map(|key| Ok((key.clone(), stage::find(&catalog, key)?))).collect::<Result<_>>()?;
    if keys.is_empty() {
        if let Some(broken) = catalog.files.iter().find(|file| file.root().is_none()) {
            bail!("{} can't be read; `homeostat check` says why", broken.path.display());
        }
        chosen.extend(catalog.requirements().filter(|(_, file)| !file.has_status("deprecated")));
    }
    chosen.sort_by(|a, b| a.0.cmp(&b.0));
    chosen.dedup_by(|a, b| a.0 == b.0);
    let each = chosen.chunks(1).map(|one| (format!("{}.feature", one[0].0), gherkin::feature(one)));
    match out {
        Some(folder) => write(folder, each.collect(), overwrites, flags),
        None => flags.report(&Map::from_iter(each.map(|(name, text)| (name, text.into()))), || {
            gherkin::feature(&chosen).trim_end().to_owned()
        }),
    }
}

fn models(flags: &Flags) -> Result<Vec<Model>> {
    let workspace = flags.workspace()?;
    crate::cli::replay::models(&workspace.catalog()?, &workspace.requirements)
}

fn prometheus_rules(is_resource: bool, flags: &Flags) -> Result<()> {
    let (mut groups, remarks) = rules::groups(&models(flags)?, &flags.settings()?.engine.quiet_environments);
    if is_resource {
        groups = json!({"apiVersion": "monitoring.coreos.com/v1", "kind": "PrometheusRule", "metadata": {"name": "homeostat"}, "spec": groups});
    }
    for remark in &remarks {
        output::complain(&printable(remark));
    }
    let text = layout::in_blocks(&groups)?;
    flags.report(&groups, || text.trim_end().to_owned())
}

fn slos(flags: &Flags) -> Result<()> {
    let (documents, remarks) = openslo::documents(&models(flags)?);
    for remark in &remarks {
        output::complain(&printable(remark));
    }
    ensure!(!documents.is_empty(), "no target can be written as an SLO");
    let text = documents.iter().map(layout::in_blocks).collect::<Result<Vec<_>, _>>()?.join("---\n");
    flags.report(&documents, || text.trim_end().to_owned())
}

fn schemas(wanted: Option<SchemaName>, out: Option<&Path>, flags: &Flags) -> Result<()> {
    let all = [
        (SchemaName::Requirement, "requirement", schema::requirement()?),
        (SchemaName::Intent, "intent", schema::intent()?),
        (SchemaName::Config, "config", Config::schema()),
    ];
    let chosen = all.into_iter().filter(|(subject, ..)| wanted.is_none_or(|it| it == *subject));
    let chosen: Map<String, Value> = chosen.map(|(_, name, schema)| (name.to_owned(), schema)).collect();
    match (out, chosen.values().next().filter(|_| wanted.is_some())) {
        (Some(folder), _) => write(
            folder,
            chosen.iter().map(|(name, it)| (format!("{name}.schema.json"), format!("{it:#}\n"))).collect(),
            true,
            flags,
        ),
        (None, Some(only)) => output::say_json(only),
        (None, None) => output::say_json(&chosen),
    }
}

fn write(folder: &Path, files: Vec<(String, String)>, overwrites: bool, flags: &Flags) -> Result<()> {
    let files: Vec<_> = files.into_iter().map(|(name, text)| (folder.join(name), text)).collect();
    for (path, text) in files.iter().filter(|(path, _)| !overwrites && path.exists()) {
        ensure!(
            fs::read(path)? == text.as_bytes(),
            "{} differs, and may have been edited; --force overwrites it",
            path.display()
        );
    }
    for (path, text) in &files {
        Draft::over(path, text)
            .and_then(Draft::put_in_place)
            .with_context(|| format!("can't write {}", path.display()))?;
    }
    let paths: Vec<_> = files.iter().map(|(path, _)| path.display().to_string()).collect();
    flags.report(&json!({"files": paths}), || paths.join("\n"))
}
