use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};

use super::client::{Address, with_match};
use super::output::{self, plural};
use crate::engine::BudgetStatus;
use crate::markdown::table;
use crate::objective::Matchers;
use crate::objective::parse::duration;
use crate::requirement::files::Draft;
use crate::server::api::history::{Compliance, ComplianceReport, MetricCompliance};
use crate::text::printable_json;

#[derive(clap::Args)]
pub struct Arguments {
    /// How far back it goes
    #[arg(long, default_value = "30d", value_name = "LENGTH", value_parser = duration::duration)]
    since: Duration,
    /// Only what these matchers pick, such as '{owner="payments"}'
    #[arg(long = "match", value_name = "MATCHERS")]
    matchers: Option<Matchers>,
    /// Write it to this file
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[arg(long, value_enum, default_value = "markdown")]
    format: ReportFormat,
    #[command(flatten)]
    monitor: Address,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ReportFormat {
    Markdown,
    Json,
}

pub fn run(Arguments { since, matchers, out, format, monitor }: Arguments) -> Result<ExitCode> {
    let path = format!("/api/v1/report?since={}", duration::short_duration(since));
    let reply = monitor.get(&with_match(&path, matchers.as_ref()))?;
    output::warn_if_none(&reply["requirements"], matchers.as_ref());
    let text = match format {
        ReportFormat::Json => printable_json(&format!("{reply:#}")),
        ReportFormat::Markdown => {
            markdown(&serde_json::from_value(reply).context("the reply is not a monitor's report")?)
        }
    };
    match out {
        Some(path) => Draft::over(&path, &(text + "\n"))
            .and_then(Draft::put_in_place)
            .with_context(|| format!("can't write {}", path.display()))?,
        None => output::say(&text)?,
    }
    Ok(ExitCode::SUCCESS)
}

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum ComplianceOutcome {
    Met,
    Unobserved,
    Warned,
    Breached,
}

fn outcome(MetricCompliance { summary, .. }: &MetricCompliance) -> ComplianceOutcome {
    let times = [
        (summary.critical_seconds, ComplianceOutcome::Breached),
        (summary.warning_seconds, ComplianceOutcome::Warned),
        (summary.ok_seconds, ComplianceOutcome::Met),
    ];
    times.into_iter().find(|(seconds, _)| *seconds > 0.0).map_or(ComplianceOutcome::Unobserved, |(_, outcome)| outcome)
}

/// Only all is 100%, and only nothing is 0%.
fn percent(part: f64, whole: f64) -> String {
    let share = (part / whole).min(1.0);
    match (share * 1e5).round() / 1e3 {
        _ if whole <= 0.0 => "-".to_owned(),
        100.0 if share < 1.0 => "over 99.999%".to_owned(),
        0.0 if share > 0.0 => "under 0.001%".to_owned(),
        rounded => format!("{rounded}%"),
    }
}

fn markdown(ComplianceReport { from, to, requirements }: &ComplianceReport) -> String {
    let worst = |it: &Compliance| {
        it.metrics.iter().filter(|metric| !metric.quiet).map(outcome).max().unwrap_or(ComplianceOutcome::Unobserved)
    };
    let words = |outcome| ["met whenever judged", "never judged", "had warnings", "breached"][outcome as usize];
    let mut sorted: Vec<_> = requirements.iter().collect();
    sorted.sort_by_key(|it| std::cmp::Reverse(worst(it)));
    let counts =
        sorted.chunk_by(|a, b| worst(a) == worst(b)).map(|same| format!("{} {}", same.len(), words(worst(same[0]))));
    let of_requirements = sorted.iter().map(|it| {
        [
            it.id.to_string(),
            it.title.clone(),
            words(worst(it)).to_owned(),
            it.critical_alerts.to_string(),
            it.intent.clone().unwrap_or("-".into()),
        ]
    });
    let of_metrics =
        sorted.iter().flat_map(|it| it.metrics.iter().map(move |metric| (it, metric))).map(|(it, metric)| {
            let summary = &metric.summary;
            let judged = summary.ok_seconds + summary.warning_seconds + summary.critical_seconds;
            let place =
                if summary.environment.is_empty() { String::new() } else { format!(" in {}", summary.environment) };
            let left = |budget: &BudgetStatus| {
                let about = if budget.remaining_low == budget.remaining_high { "" } else { "about " };
                Some(format!("{about}{:.1}% of {}", budget.remaining? * 100.0, budget.period))
            };
            [
                it.id.to_string(),
                format!("{}{place}{}", metric.name, if metric.quiet { " (quiet)" } else { "" }),
                metric.threshold.to_string(),
                percent(judged, to.since(*from).as_secs_f64()),
                percent(summary.ok_seconds, judged),
                percent(summary.critical_seconds, judged),
                percent(summary.good_events, summary.total_events),
                metric.budget.as_ref().and_then(left).unwrap_or("-".into()),
            ]
        });
    let [from, to] = [from, to].map(|time| time.timestamp().strftime("%Y-%m-%d %H:%M UTC"));
    [
        "# Compliance report".to_owned(),
        format!("From {from} to {to}. Of {}: {}.", plural(sorted.len(), "requirement"), counts.collect::<Vec<_>>().join(", ")),
        table(["Requirement", "Title", "Outcome", "Critical alerts", "Open intent"], of_requirements.collect()),
        "## Metrics".to_owned(),
        table(["Requirement", "Metric", "Target", "Judged", "Ok", "Critical", "Good events", "Budget left now"], of_metrics.collect()),
        "Judged is the share of the time that had a verdict; nothing is known of the rest. Ok and Critical are shares of that. Events leave out maintenance, and outcomes quiet environments.".to_owned(),
    ]
    .join("\n\n")
}
