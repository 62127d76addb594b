use std::process::ExitCode;

use anyhow::{Context, Result};

use crate::cli::client::{Address, with_match};
use crate::cli::{OutputFormat, output};
use crate::engine::{ArrivingMetric, LabelValues, SeriesList};
use crate::objective::{Matchers, Selector};
use crate::text::{plural, printable};

/// Up to so many metrics, each label gets a line of its own.
pub const DETAILED_UP_TO: usize = 5;

#[derive(clap::Args)]
pub struct Arguments {
    /// Only what this selector picks, such as http_server_duration or '{job="shop"}'
    #[arg(long = "match", value_name = "SELECTOR", value_parser = Selector::parse)]
    selector: Option<Selector>,
    #[command(flatten)]
    monitor: Address,
    #[arg(long, value_enum, default_value_t)]
    format: OutputFormat,
}

pub fn run(Arguments { selector, monitor, format }: Arguments) -> Result<ExitCode> {
    let selector = selector.map(Matchers);
    let reply = monitor.get(&with_match("/api/v1/series", selector.as_ref()))?;
    let list: SeriesList = serde_json::from_value(reply).context("the reply is not a monitor's list of series")?;
    match format {
        OutputFormat::Json => output::say_json(&list)?,
        OutputFormat::Text if list.metrics.is_empty() => {}
        OutputFormat::Text => output::say(&text(&list.metrics))?,
    }
    if list.metrics.is_empty() {
        let what = selector.map(|selector| format!(" that matches {selector}")).unwrap_or_default();
        output::complain(&format!("warning: nothing{what} has arrived in the last hour"));
    }
    if list.is_incomplete {
        output::complain("warning: more metrics arrive than the monitor has room to list");
    }
    Ok(ExitCode::SUCCESS)
}

fn text(metrics: &[ArrivingMetric]) -> String {
    let is_detailed = metrics.len() <= DETAILED_UP_TO;
    let mut rows = Vec::new();
    for metric in metrics {
        let at_least = |count: usize| format!("{count}{}", if metric.is_sampled { "+" } else { "" });
        let feeds: Vec<_> = metric.feeds.iter().map(|it| format!("{} {}", it.requirement, it.metric)).collect();
        let feeds = match feeds.len() {
            0 => "-".to_owned(),
            1 | 2 => feeds.join(", "),
            count => format!("{} and {} more", feeds[0], count - 1),
        };
        let labels = match is_detailed {
            true => metric.labels.iter().map(|(label, values)| in_detail(label, values)).collect(),
            false => vec![metric.labels.keys().map(String::as_str).collect::<Vec<_>>().join(" ")],
        };
        let mut cells = [
            metric.name.clone(),
            metric.kind.clone(),
            metric.unit.clone().unwrap_or("-".into()),
            at_least(metric.series),
            at_least(metric.senders),
            feeds,
            String::new(),
        ];
        let mut labels = labels.into_iter();
        for line in [labels.next().unwrap_or_default()].into_iter().chain(labels) {
            cells[6] = line;
            rows.push(std::mem::take(&mut cells).map(|cell| printable(&cell)));
        }
    }
    output::table(["NAME", "TYPE", "UNIT", "SERIES", "SENDERS", "FEEDS", "LABELS"], rows)
}

fn in_detail(label: &str, LabelValues { count, values }: &LabelValues) -> String {
    match *count {
        None => label.to_owned(),
        Some(count) if values.is_empty() => format!("{label} ({})", plural(count, "value")),
        Some(count) if count > values.len() => {
            format!("{label}: {} and {} more", values.join(", "), count - values.len())
        }
        Some(_) => format!("{label}: {}", values.join(", ")),
    }
}
