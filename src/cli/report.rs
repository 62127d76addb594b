use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};

use super::client::{Address, with_match};
use super::output;
use crate::engine::{BudgetStatus, PeriodVerdict, WholePeriod};
use crate::markdown::{self, table};
use crate::objective::{Matchers, Zone};
use crate::requirement::files::Draft;
use crate::server::api::history::{ComplianceOutcome, ComplianceReport};
use crate::text::{plural, printable_json};

const METRIC_COLUMNS: [&str; 11] = [
    "Requirement",
    "Metric",
    "Target",
    "Had data",
    "Judged",
    "Ok",
    "Critical",
    "Good events",
    "Budget left now",
    "Events",
    "Whole period",
];
const LEGEND: &str = "Had data and Judged are the shares of the time with data, and with enough of it in one window for a verdict. \
    Ok and Critical are shares of the judged time. Whole period judges the target on all events together, of all groups. \
    An outcome is the worst of both. Events leave out maintenance, and outcomes quiet environments.";

#[derive(clap::Args)]
pub struct Arguments {
    /// A calendar month, such as 2026-12
    #[arg(long, conflicts_with_all = ["since", "until"])]
    month: Option<String>,
    /// How far back from its end it goes, or the date or time at which it starts [default: 30d]
    #[arg(long, value_name = "LENGTH|TIME")]
    since: Option<String>,
    /// How long ago it ends, or the date or time at which it does. A date is not included [default: now]
    #[arg(long, value_name = "LENGTH|TIME")]
    until: Option<String>,
    /// The zone of the month, and of dates and times, such as Europe/Berlin [default: UTC]
    #[arg(long, value_name = "ZONE")]
    timezone: Option<String>,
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

pub fn run(Arguments { month, since, until, timezone, matchers, out, format, monitor }: Arguments) -> Result<ExitCode> {
    let since = since.or(month.is_none().then(|| "30d".to_owned()));
    let given = [("month", month), ("since", since), ("until", until), ("timezone", timezone)];
    let query = url::form_urlencoded::Serializer::new(String::new())
        .extend_pairs(given.into_iter().filter_map(|(name, value)| Some((name, value?))))
        .finish();
    let reply = monitor.get(&with_match(&format!("/api/v1/report?{query}"), matchers.as_ref()))?;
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

/// The verdict on all events together, and what that leaves of the period's own budget.
fn whole_period(whole: WholePeriod) -> String {
    let verdict = match whole.verdict {
        PeriodVerdict::Met => "met",
        PeriodVerdict::Missed => "missed",
        PeriodVerdict::Undecided => "undecided",
        PeriodVerdict::TooFewEvents => return "too few events".to_owned(),
    };
    let [low, high] = [whole.remaining_low, whole.remaining_high].map(|left| format!("{:.1}%", left * 100.0));
    format!("{verdict}, {} of the budget left", if low == high { low } else { format!("{low} to {high}") })
}

fn markdown(
    ComplianceReport { from, to, timezone, elapsed_seconds, notes, requirements, .. }: &ComplianceReport,
) -> String {
    let words = |outcome: ComplianceOutcome| {
        ["met whenever judged", "never judged", "had warnings", "breached"][outcome as usize]
    };
    let mut sorted: Vec<_> = requirements.iter().collect();
    sorted.sort_by_key(|it| std::cmp::Reverse(it.outcome));
    let counts =
        sorted.chunk_by(|a, b| a.outcome == b.outcome).map(|same| format!("{} {}", same.len(), words(same[0].outcome)));
    let of_requirements = sorted.iter().map(|it| {
        [
            it.id.to_string(),
            it.title.clone(),
            words(it.outcome).to_owned(),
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
                percent(summary.recorded_seconds, *elapsed_seconds),
                percent(judged, *elapsed_seconds),
                percent(summary.ok_seconds, judged),
                percent(summary.critical_seconds, judged),
                percent(summary.good_events, summary.total_events),
                metric.budget.as_ref().and_then(left).unwrap_or("-".into()),
                format!("{:.0}", summary.total_events),
                metric.whole_period.map_or("-".into(), whole_period),
            ]
        });
    let zone = Zone::named(timezone).unwrap_or_default();
    let [from, to] = [from, to].map(|time| format!("{} {}", zone.shown(*time), zone.name()));
    let headline = match sorted.len() {
        0 => "There is no requirement to report on.".to_owned(),
        all => format!("Of {}: {}.", plural(all, "requirement"), Vec::from_iter(counts).join(", ")),
    };
    let mut parts = vec!["# Compliance report".to_owned(), format!("From {from} to {to}. {headline}")];
    parts.extend(notes.iter().map(|note| format!("**{}**", markdown::plain(note))));
    parts.extend([
        table(["Requirement", "Title", "Outcome", "Critical alerts", "Open intent"], of_requirements.collect()),
        "## Metrics".to_owned(),
        table(METRIC_COLUMNS, of_metrics.collect()),
        LEGEND.to_owned(),
    ]);
    parts.join("\n\n")
}
