use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, anyhow};

use crate::cli::OutputFormat;
use crate::cli::client::Address;
use crate::cli::output::{self, paint};
use crate::engine::{Diagnosis, MatchedSeries};
use crate::objective;
use crate::requirement::Key;
use crate::server::Explanation;
use crate::text::{self, plural, printable};

#[derive(clap::Args)]
pub struct Arguments {
    /// The requirement's key, such as REQ-NFR-PERF-001, or an alias
    #[arg(value_parser = super::name)]
    key: String,
    /// The requirements folder [default: .ai-workspace/requirements, or else nfr]
    #[arg(long, env = "HOMEOSTAT_REQUIREMENTS", value_name = "DIR")]
    requirements: Option<PathBuf>,
    /// Only read the file; ask no monitor
    #[arg(long)]
    offline: bool,
    #[command(flatten)]
    monitor: Address,
    #[arg(long, value_enum, default_value_t)]
    format: OutputFormat,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let key = super::key_named(&arguments.key, &arguments.monitor, arguments.requirements.clone())?;
    let from_file = from_file(&key, &arguments);
    let explanation = match (arguments.offline, from_file) {
        (true, from_file) => from_file?,
        (false, from_file) => with_monitor(&key, from_file, &arguments)?,
    };
    match arguments.format {
        OutputFormat::Json => output::say_json(&explanation)?,
        OutputFormat::Text => output::say(&text(&explanation))?,
    }
    Ok(ExitCode::SUCCESS)
}

fn from_file(key: &Key, arguments: &Arguments) -> Result<Explanation> {
    let folder = arguments.monitor.config(arguments.requirements.clone())?.requirements()?;
    let compiled = objective::compile(&crate::cli::load(&folder)?);
    let model = compiled.models.iter().find(|model| model.key == *key);
    let model = model.ok_or_else(|| anyhow!(compiled.why_not_monitored(key)))?;
    Ok(Explanation::of(model, Vec::new(), Vec::new()))
}

/// The monitor's word comes first, since it is the one that judges. Without one, the file's will do.
fn with_monitor(key: &Key, from_file: Result<Explanation>, arguments: &Arguments) -> Result<Explanation> {
    let live = arguments
        .monitor
        .get(&format!("/api/v1/explain/{key}"))
        .and_then(|reply| Ok(serde_json::from_value::<Explanation>(reply)?));
    let understanding = |it: &Explanation| {
        (it.understood.clone(), it.metrics.iter().map(|metric| metric.understood.clone()).collect::<Vec<_>>())
    };
    match (live, from_file) {
        (Ok(mut live), from_file) => {
            if from_file.is_ok_and(|from_file| understanding(&from_file) != understanding(&live)) {
                live.problems.push("The file here is not the one that the monitor loaded. This is the monitor's, which takes up a valid change to its own files within 5 seconds.".to_owned());
            }
            Ok(live)
        }
        (Err(error), _) if arguments.monitor.is_named() => Err(error),
        (Err(error), Ok(mut from_file)) => {
            from_file.problems.push(format!("This is from the file alone: {error}."));
            Ok(from_file)
        }
        (Err(from_monitor), Err(from_file)) => Err(anyhow!("{from_file:#}\n(and {from_monitor})")),
    }
}

pub(super) fn text(explanation: &Explanation) -> String {
    let mut lines: Vec<_> = explanation.understood.iter().map(|sentence| printable(sentence)).collect();
    for metric in &explanation.metrics {
        lines.push(format!("\n{}", printable(&metric.name)));
        lines.extend(metric.understood.iter().map(|sentence| format!("  {}", printable(sentence))));
        lines.extend(metric.live.iter().flat_map(live_lines));
    }
    if !explanation.problems.is_empty() {
        lines.push(String::new());
    }
    lines.extend(explanation.problems.iter().map(|problem| printable(problem)));
    lines.join("\n")
}

fn live_lines(live: &Diagnosis) -> Vec<String> {
    let mut lines = vec![String::new()];
    for verdict in &live.verdicts {
        let place = if verdict.group.is_empty() {
            String::new()
        } else {
            format!(" for {}", text::metric_label("", &verdict.group))
        };
        lines.push(format!("  Now {}{place}: {}.", paint(verdict.state.name()), printable(&verdict.message)));
        if let Some(time) = verdict.data_time {
            lines.push(format!("    Its window ends at {}.", time.timestamp().strftime("%FT%TZ")));
        }
        if let Some(names) = verdict.senders.gone_names() {
            lines.push(format!("    Senders that have gone: {}.", printable(&names)));
        }
    }
    lines.push(match live.series_count {
        _ if live.query.as_ref().is_some_and(String::is_empty) => {
            "  No metric of the backend has been found to fit it.".to_owned()
        }
        _ if live.query.is_some() => "  The backend is asked:".to_owned(),
        0 => "  No series feeds it.".to_owned(),
        count => format!("  It is fed by {count} series:"),
    });
    lines.extend(live.query.iter().flat_map(|query| query.lines()).map(|line| format!("    {}", printable(line))));
    lines.extend(
        live.series
            .iter()
            .flat_map(|matched| [matched.series.clone(), format!("  {}", series_in_words(matched))])
            .map(|line| format!("    {}", printable(&line))),
    );
    if live.series_count > live.series.len() {
        lines.push(format!("    and {} more", live.series_count - live.series.len()));
    }

    let mut findings: Vec<_> = live.near_misses.iter().map(|miss| &miss.message).collect();
    for note in live.verdicts.iter().flat_map(|verdict| &verdict.notes) {
        if !findings.contains(&note) {
            findings.push(note);
        }
    }
    if !findings.is_empty() {
        lines.push(format!("  {} to look at:", plural(findings.len(), "thing")));
    } else if live.series_count == 0 {
        lines.push("  Nothing with its name or its tag has arrived. `homeostat series` lists what has.".to_owned());
    }
    lines.extend(findings.iter().map(|finding| format!("    - {}.", printable(finding))));
    lines
}

fn series_in_words(matched: &MatchedSeries) -> String {
    let unit = match (&matched.unit, &matched.assumed_unit) {
        (Some(unit), _) => format!("in {unit}"),
        (None, Some(assumed)) => format!("with no unit, taken to be in {assumed}"),
        (None, None) => "with no unit".to_owned(),
    };
    let parts = [
        Some(format!("{} by {}", matched.kind, matched.protocol)),
        Some(unit),
        matched.report_interval.as_ref().map(|interval| format!("every {interval}")),
        matched.newest.map(|newest| format!("last at {}", newest.timestamp().strftime("%FT%TZ"))),
        matched.standing_by.then(|| "standing by for a copy".to_owned()),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}
