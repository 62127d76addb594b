//! What several commands print: tables, findings and JSON.

use std::io::{self, Write};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use anstyle::{AnsiColor, Style};
use anyhow::{Context, Result};
use serde::Serialize;

use crate::engine::{BudgetStatus, MetricStatus, SampleCounts, State};
use crate::objective::Matchers;
use crate::requirement::Finding;
use crate::server::Status;
use crate::text::{self, printable};

/// Colours reach a terminal only.
pub fn say(text: &str) -> Result<()> {
    write_line(anstream::stdout(), text)
}

pub fn say_json(value: &impl Serialize) -> Result<()> {
    write_line(io::stdout(), &text::printable_json(&serde_json::to_string_pretty(value)?))
}

/// A reader that stops early, such as `head`, is no error.
fn write_line(mut output: impl Write, text: &str) -> Result<()> {
    match writeln!(output, "{text}") {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("can't write the output"),
    }
}

pub fn complain(text: &str) {
    let lines: Vec<_> = text.lines().map(printable).collect();
    // With standard error gone, there is nowhere left to say so.
    let _ = writeln!(io::stderr(), "{}", lines.join("\n"));
}

/// An empty list must not pass for good news.
pub fn warn_if_none(requirements: &serde_json::Value, matchers: Option<&Matchers>) {
    if let Some(matchers) = matchers.filter(|_| requirements.get(0).is_none()) {
        complain(&format!("warning: nothing matches {matchers}"));
    }
}

/// A YAML file as it is, under a comment that says where.
pub fn file(path: &std::path::Path, text: &str) -> String {
    let heading = format!("# {}", path.display());
    heading.lines().chain(text.lines()).map(printable).collect::<Vec<_>>().join("\n")
}

/// Colours the name of a state or of a change of alert. Padding around it is kept.
pub fn paint(word: &str) -> String {
    let style = match word.trim() {
        "ok" | "resolved" => AnsiColor::Green.on_default(),
        "warning" => AnsiColor::Yellow.on_default(),
        "critical" => AnsiColor::Red.on_default().bold(),
        "no_data" | "insufficient_data" => AnsiColor::Magenta.on_default(),
        _ => Style::new(),
    };
    format!("{style}{word}{style:#}")
}

pub fn finding(finding: &Finding, renderer: &Renderer) -> String {
    let level = if finding.is_error() { Level::ERROR } else { Level::WARNING };
    let path = finding.file.to_string_lossy();
    let snippet = Snippet::source(finding.source_line.as_str()).line_start(finding.line).path(path.as_ref());
    let title = level.primary_title(printable(&finding.message)).id(finding.code.as_str());
    let group = title.element(snippet.annotation(AnnotationKind::Primary.span(finding.marked.clone())));
    renderer.render(&[group.element(Level::HELP.message(printable(&finding.remedy)))]) + "\n"
}

pub fn table<const COLUMNS: usize>(header: [&str; COLUMNS], rows: Vec<[String; COLUMNS]>) -> String {
    let all: Vec<_> = std::iter::once(header.map(str::to_owned)).chain(rows).collect();
    let widths: [usize; COLUMNS] =
        std::array::from_fn(|column| all.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(200));
    let line = |row: &[String; COLUMNS]| {
        let filled = row.iter().rposition(|cell| !cell.is_empty()).unwrap_or_default();
        let cells = row.iter().zip(widths).enumerate().take(filled + 1);
        let cells = cells.map(|(column, (cell, width))| {
            paint(&if column == filled { cell.clone() } else { format!("{cell:width$}") })
        });
        cells.collect::<Vec<_>>().join("  ")
    };
    all.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// The verdicts, worst first, and then whatever needs explaining.
pub fn status(status: &Status) -> String {
    let mut requirements: Vec<_> = status.requirements.iter().collect();
    requirements.sort_by_key(|requirement| std::cmp::Reverse(requirement.state));
    let mut rows = Vec::new();
    let mut remarks = Vec::new();
    let mut periods = std::collections::BTreeSet::new();
    for requirement in requirements {
        for metric in &requirement.metrics {
            rows.push([
                requirement.id.to_string(),
                text::metric_label(&metric.name, &metric.group),
                metric.state.name().to_owned(),
                format!(
                    "{}{}{}",
                    metric.alert.map_or("-", |alert| alert.name()),
                    metric.acknowledged.as_ref().map_or(String::new(), |it| format!(" ({} has it)", printable(&it.by))),
                    if metric.silenced { " (silenced)" } else { "" }
                ),
                value(metric),
                printable(&metric.threshold.to_string()),
                metric.samples.to_string(),
                printable(requirement.intent.as_deref().unwrap_or_default()),
            ]);
            let needs_words = !metric.certain || matches!(metric.state, State::NoData | State::InsufficientData);
            let gone = metric.senders.gone_names().map(|names| format!("senders that have gone: {names}"));
            let is_off_time = metric.senders.late + metric.senders.offset + metric.senders.gone > 0;
            let data_time = metric
                .data_time
                .filter(|_| is_off_time)
                .map(|time| format!("the window of {} ends at {}", metric.name, time.timestamp().strftime("%FT%TZ")));
            for remark in
                needs_words.then_some(&metric.message).into_iter().chain(&metric.notes).chain(&gone).chain(&data_time)
            {
                let remark = format!("{}: {remark}", requirement.id);
                if !remarks.contains(&remark) {
                    remarks.push(remark);
                }
            }
            periods.extend(metric.budget.as_ref().and_then(BudgetStatus::period_in_words));
        }
    }
    remarks.extend(periods.into_iter().chain(status.problems.iter().cloned()).chain(samples(&status.samples)));
    let remarks: Vec<_> = remarks.iter().map(|remark| printable(remark)).collect();
    let header = ["REQUIREMENT", "METRIC", "STATE", "ALERT", "VALUE", "TARGET", "SAMPLES", "INTENT"];
    format!("{}\n\n{}", table(header, rows), remarks.join("\n"))
}

fn value(metric: &MetricStatus) -> String {
    let show = |number| text::number(number, &[metric.threshold.value]);
    let bound = |bound: Option<f64>| bound.map(show).unwrap_or_default();
    match metric.value {
        None => "-".to_owned(),
        Some(value) if bound(metric.low) == bound(metric.high) => show(value),
        Some(value) => format!("{} ({}..{})", show(value), bound(metric.low), bound(metric.high)),
    }
}

fn samples(counts: &SampleCounts) -> Option<String> {
    if counts.used + counts.unmatched == 0 && counts.dropped.is_empty() {
        return None;
    }
    let dropped = counts.dropped.iter().map(|(reason, count)| format!(", {count} dropped as {}", reason.name()));
    Some(format!("Samples: {} used, {} unmatched{}.", counts.used, counts.unmatched, dropped.collect::<String>()))
}
