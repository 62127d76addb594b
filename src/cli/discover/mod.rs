//! Requirements for the telemetry that a monitor, a backend or a recording holds.

mod backend;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde_json::json;

use super::client::{Address, with_match};
use super::workspace::{self, Flags, Signing};
use super::{output, replay};
use crate::config::{Config, Overrides};
use crate::discover::{self, Conventions, ProposedMetric, Skipped, Survey};
use crate::engine::{Engine, Readings, SeriesList};
use crate::objective::parse::duration;
use crate::objective::{Matchers, Selector};
use crate::requirement::{Key, yaml};
use crate::server::ingest::backend::Client;
use crate::stage::{self, ChangeSet};
use crate::telemetry::name;
use crate::text::{plural, printable};

#[derive(clap::Args)]
pub struct Arguments {
    /// Look at these recordings, in any format that `replay` reads [default: look at the running monitor]
    #[arg(value_name = "FILE", conflicts_with_all = ["url", "backend"])]
    files: Vec<PathBuf>,
    /// The `job` of the files' series that have none, as those of a saved scrape don't
    #[arg(long, value_name = "NAME", requires = "files", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    job: Option<String>,
    /// The monitor's URL [default: HOMEOSTAT_URL, or else where `run` would listen]
    #[arg(long)]
    url: Option<String>,
    /// Look at this server with the Prometheus API
    #[arg(long, value_name = "URL", conflicts_with = "url")]
    backend: Option<String>,
    /// How far back to look in the backend
    #[arg(long, default_value = "1d", value_name = "LENGTH", value_parser = duration::duration, requires = "backend")]
    since: Duration,
    /// More metrics to recognise, in the form of the built-in conventions
    #[arg(long, env = "HOMEOSTAT_CONVENTIONS", value_name = "FILE")]
    conventions: Option<PathBuf>,
    /// Save the proposals as drafts
    #[arg(long)]
    write: bool,
    /// Print each proposal's whole file
    #[arg(long)]
    print: bool,
    #[command(flatten)]
    signing: Signing,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Serialize)]
struct Draft {
    key: Key,
    title: String,
    targets: Vec<String>,
    evidence: Vec<String>,
    is_missed: bool,
    path: PathBuf,
    text: String,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let signature = arguments.signing.signature();
    ensure!(arguments.write || !signature.commits, "--commit needs --write");
    let conventions = match &arguments.conventions {
        Some(path) => {
            let read = || Conventions::with(Some(&yaml::read_text(path)?));
            read().with_context(|| format!("can't read {}", path.display()))?
        }
        None => Conventions::with(None)?,
    };
    let (config, workspace) = arguments.flags.located()?;
    let survey = survey(&arguments, &conventions, config)?;
    let work = |change: &mut ChangeSet<'_>| {
        let found = discover::discover(&survey, &conventions, &change.catalog);
        let mut drafts = Vec::new();
        for proposal in found.proposals {
            let key = change.add(&proposal.draft(&survey))?;
            let file = stage::find(&change.catalog, &key)?;
            let (path, text) = (file.path.clone(), file.text.to_string());
            let targets = proposal.metrics.iter().map(ProposedMetric::target).collect();
            let discover::Proposal { title, evidence, is_missed, .. } = proposal;
            drafts.push(Draft { key, title, targets, evidence, is_missed, path, text });
        }
        change.describe_as_one("Proposed by discover", drafts.iter().map(|draft| &draft.key));
        Ok((drafts, found.skipped))
    };
    // Drafting and checking cost far more than discovering, so they are done once, and only for something.
    let found = discover::discover(&survey, &conventions, &workspace.catalog_so_far()?);
    let ((drafts, skipped), warnings) = match arguments.write {
        _ if found.proposals.is_empty() => ((Vec::new(), found.skipped), Vec::new()),
        true => workspace.change(&signature, work)?,
        false => workspace.preview(&signature, work)?,
    };
    let is_written = arguments.write && !drafts.is_empty();
    let report = json!({"proposals": drafts, "skipped": skipped, "written": is_written, "warnings": warnings});
    arguments.flags.report(&report, || text(&drafts, &skipped, arguments.print))?;
    workspace::warn_of(&warnings);
    let count = plural(drafts.len(), "draft");
    output::complain(&match drafts.is_empty() {
        true if skipped.is_empty() => {
            "Nothing was recognised. `homeostat series` lists what a monitor receives.".into()
        }
        true => "There is nothing new to propose.".into(),
        false if is_written => format!(
            "Wrote {count} to {}. A draft gets verdicts, but alerts only once its `status` is `approved`.",
            workspace.requirements.display()
        ),
        false => format!("Nothing was written. Add --write to save {count}, or --print to read them."),
    });
    Ok(ExitCode::SUCCESS)
}

fn survey(arguments: &Arguments, conventions: &Conventions, config: Config) -> Result<Survey> {
    let mut survey = Survey {
        now: crate::clock::now().floor(Duration::from_secs(1)),
        quiet_environments: config.engine.quiet_environments.clone(),
        shareable: config.shareable.labels().to_vec(),
        ..Survey::default()
    };
    let is_incomplete;
    if let Some(url) = &arguments.backend {
        ensure!(arguments.since >= Duration::from_secs(60), "--since takes a minute or more");
        let named =
            Overrides { config: arguments.flags.config.clone(), backend: Some(url.clone()), ..Overrides::default() };
        let client = Client::new(Config::load(named)?.backend.context("there is no backend")?)?;
        if config.backend.is_none() {
            output::complain(
                "warning: these proposals get data only once `backend.url` in the settings names the backend",
            );
        }
        survey.now = survey.now - client.settings.delay;
        super::block_on(backend::read(&client, conventions, arguments.since, &mut survey))?;
        survey.is_of_backend = true;
        is_incomplete = false;
    } else if arguments.files.is_empty() {
        let url = arguments.url.clone().or_else(|| std::env::var("HOMEOSTAT_URL").ok());
        let monitor = Address::at(url, arguments.flags.config.clone());
        let unreadable = "the reply is not a monitor's list of series";
        let list: SeriesList = serde_json::from_value(monitor.get("/api/v1/series")?).context(unreadable)?;
        let wanted = list.metrics.iter().filter(|metric| conventions.use_of(&metric.name).is_some());
        for stem in wanted.map(|metric| name::stem(&metric.name).0).collect::<BTreeSet<_>>() {
            let path = with_match("/api/v1/series/readings", Some(&Matchers(Selector::parse(stem)?)));
            survey
                .readings
                .extend(serde_json::from_value::<Readings>(monitor.get(&path)?).context(unreadable)?.readings);
        }
        is_incomplete = list.is_incomplete;
    } else {
        let mut engine = None;
        replay::each_second(&arguments.files, |samples, now| {
            let engine = engine.get_or_insert_with(|| Engine::new(Vec::new(), config.engine.clone(), now));
            engine.ingest_samples(samples, now);
            survey.now = now;
        })?;
        let inventory = engine.map(|engine| engine.inventory(None));
        is_incomplete = inventory.as_ref().is_some_and(|inventory| inventory.is_incomplete);
        survey.readings = inventory.map(|inventory| inventory.readings().readings).unwrap_or_default();
        if let Some(job) = &arguments.job {
            for reading in &mut survey.readings {
                reading.labels.entry("job".into()).or_insert_with(|| job.clone());
            }
        }
    }
    if is_incomplete {
        output::complain("warning: there are more metrics than there is room to remember; --backend has no such limit");
    }
    Ok(survey)
}

fn text(drafts: &[Draft], skipped: &[Skipped], is_whole: bool) -> String {
    let in_brief = |Draft { key, title, targets, evidence, is_missed, .. }: &Draft| {
        let heading = format!("{key}  {title}{}", if *is_missed { " (missed already)" } else { "" });
        let details = targets.iter().chain(evidence).map(|line| format!("  {line}"));
        std::iter::once(heading).chain(details).map(|line| printable(&line)).collect::<Vec<_>>().join("\n")
    };
    let shown =
        drafts.iter().map(|draft| if is_whole { output::file(&draft.path, &draft.text) } else { in_brief(draft) });
    let lead = if is_whole { "# " } else { "" };
    let skips =
        skipped.iter().map(|Skipped { title, reason }| printable(&format!("{lead}Skipped: {title}: {reason}.")));
    let skips = Some(skips.collect::<Vec<_>>().join("\n")).filter(|lines| !lines.is_empty());
    shown.chain(skips).collect::<Vec<_>>().join(if is_whole { "\n---\n" } else { "\n\n" })
}
