use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::ExitCode;

use annotate_snippets::Renderer;
use anyhow::{Result, ensure};
use serde_json::json;

use crate::cli::OutputFormat;
use crate::cli::output;
use crate::config::{Config, Overrides};
use crate::notify::{self, Receiver};
use crate::objective::{Compiled, Model};
use crate::requirement::{self, Catalog, Finding, KnownIntents, Problem, Problems, Severity, yaml};
use crate::stage;
use crate::text::plural;

#[derive(clap::Args)]
pub struct Arguments {
    /// The requirements folder [default: .ai-workspace/requirements, or else nfr]
    dir: Option<PathBuf>,
    /// The same as DIR
    #[arg(long, env = "HOMEOSTAT_REQUIREMENTS", value_name = "DIR")]
    requirements: Option<PathBuf>,
    /// Where the intents in `derived_from` are [default: the workspace that DIR is in]
    #[arg(long, env = "HOMEOSTAT_INTENTS", value_name = "DIR")]
    intents: Option<PathBuf>,
    /// The settings file; naming it also checks that its receivers cover the alerts [default: homeostat.yml]
    #[arg(long, env = "HOMEOSTAT_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// Also fail where content has changed since this commit with no new version, or a key has vanished
    #[arg(long, value_name = "GIT_REF")]
    since: Option<String>,
    /// Report only one kind of problem
    #[arg(long, value_enum, value_name = "KIND")]
    only: Option<ProblemKind>,
    #[arg(long, value_enum, default_value_t)]
    format: OutputFormat,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ProblemKind {
    /// What stops or changes monitoring
    Model,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let Arguments { dir, requirements, intents, config, since, only, format } = arguments;
    let checks_receivers = config.is_some();
    let config =
        Config::load(Overrides { config, requirements: dir.or(requirements), intents, ..Overrides::default() })?;
    let folder = config.requirements()?;
    let catalog = crate::cli::load(&folder)?;
    let changes =
        since.map(|since| requirement::changes_since(&since, &folder, &catalog)).transpose()?.unwrap_or_default();
    ensure!(catalog.all().next().is_some() || !changes.is_empty(), "{} holds no .yml or .yaml file", folder.display());
    let intents = if config.names_intents { Some(config.intents.clone()) } else { stage::intents_near(&folder) };
    let known = intents.map(|folder| KnownIntents::load(&folder)).unwrap_or_default();
    let mut monitored = Vec::new();
    let mut findings = stage::findings(&catalog, &known, |compiled| {
        let routing =
            checks_receivers.then(|| [unheard(&catalog, compiled, &config.receivers), unmet(compiled, &config)]);
        let more = [changes, routing.unwrap_or_default().concat()].concat();
        monitored.extend(compiled.findings.iter().chain(&more).filter(|it| it.code != "unversioned-change").cloned());
        more
    });
    if let Some(ProblemKind::Model) = only {
        monitored.extend(requirement::validate_for_monitoring(&catalog));
        let place = |it: &Finding| (it.file.clone(), it.line, it.column, it.message.clone());
        let monitored: BTreeSet<_> = monitored.iter().map(place).collect();
        findings.retain(|it| monitored.contains(&place(it)));
    }

    let errors = findings.iter().filter(|finding| finding.is_error()).count();
    let files = catalog.files.len();
    let warnings = findings.len() - errors;
    match format {
        OutputFormat::Json => {
            output::say_json(&json!({"files": files, "errors": errors, "warnings": warnings, "problems": findings}))?
        }
        OutputFormat::Text => {
            for finding in &findings {
                output::say(&output::finding(finding, &Renderer::styled()))?;
            }
            output::say(&format!(
                "{}: {}, {}",
                plural(files, "file"),
                plural(errors, "error"),
                plural(warnings, "warning")
            ))?;
        }
    }
    Ok(if errors == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// The critical alerts that would reach nobody.
fn unheard(catalog: &Catalog, compiled: &Compiled, receivers: &[Receiver]) -> Vec<Finding> {
    let of_model = |model: &Model| {
        let file = &catalog.files[compiled.origins[&model.key]];
        let mut problems = Problems::default();
        for advice in notify::advice(receivers, model) {
            let remedy = "add a receiver to the settings, or widen the `levels` or `match` of one";
            problems.warning("receiver", file.root().map_or(0..0, |root| root.get("id").span()), advice, remedy);
        }
        file.findings(&problems)
    };
    compiled.models.iter().flat_map(of_model).collect()
}

/// The receivers whose `match` nothing can meet.
fn unmet(compiled: &Compiled, config: &Config) -> Vec<Finding> {
    let path = config.file.clone().unwrap_or_default();
    let text = yaml::read_text(&path).unwrap_or_default();
    let of_receiver = |receiver: &Receiver| {
        let message = receiver.advice_on_match(&Vec::from_iter(&compiled.models))?;
        let written = receiver.matcher.as_ref()?.text.trim();
        let start = text.find(written).unwrap_or_default();
        let remedy = "correct it, or give a requirement that `owner` or those `labels`".to_owned();
        let problem = Problem { severity: Severity::Warning, code: "receiver", span: start..start, message, remedy };
        // The rest of the line may hold a secret.
        let source_line = requirement::single_spaced(written);
        Some(Finding { marked: 0..source_line.len(), source_line, ..Finding::locate(&problem, path.clone(), &text) })
    };
    config.receivers.iter().filter_map(of_receiver).collect()
}
