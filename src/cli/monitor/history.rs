//! A requirement's past, in few enough steps to read.

use std::ops::Range;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::cli::client::{self, Address};
use crate::cli::{OutputFormat, output};
use crate::objective::Matchers;
use crate::store::history::HistoryEvent;
use crate::telemetry::Time;
use crate::text::{self, printable};

#[derive(clap::Args)]
pub struct Arguments {
    /// The requirement's key, such as REQ-NFR-PERF-001, or an alias
    #[arg(value_parser = super::name)]
    key: String,
    /// How far back from its end it goes, or the date or time at which it starts [default: 1h]
    #[arg(long, value_name = "LENGTH|TIME")]
    since: Option<String>,
    /// How long ago it ends, or the date or time at which it does [default: now]
    #[arg(long, value_name = "LENGTH|TIME")]
    until: Option<String>,
    /// Only what these matchers pick, such as '{metric="latency_p95"}'
    #[arg(long = "match", value_name = "MATCHERS")]
    matchers: Option<Matchers>,
    /// Into how many steps the time is cut, at most
    #[arg(long, default_value_t = 30, value_name = "COUNT", value_parser = clap::value_parser!(u16).range(1..))]
    steps: u16,
    #[command(flatten)]
    monitor: Address,
    #[arg(long, value_enum, default_value_t)]
    format: OutputFormat,
}

/// The body of `GET /api/v1/history/KEY`.
#[derive(Deserialize)]
struct Reply {
    from: Time,
    to: Time,
    step_seconds: u64,
    times: Vec<i64>,
    curves: Vec<Columns>,
    happenings: Vec<HistoryEvent>,
}

#[derive(Deserialize)]
struct Columns {
    metric: String,
    environment: String,
    unit: String,
    value: Vec<Option<f64>>,
    low: Vec<Option<f64>>,
    high: Vec<Option<f64>>,
    good_events: Vec<Option<f64>>,
    total_events: Vec<Option<f64>>,
    budget_remaining: Vec<Option<f64>>,
}

#[derive(Serialize)]
struct Curve<'a> {
    metric: &'a str,
    environment: &'a str,
    unit: &'a str,
    /// The newest first.
    steps: Vec<Step>,
}

#[derive(Serialize)]
struct Step {
    time: Time,
    /// Null in a gap.
    value: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    low: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    high: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    good_events: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    total_events: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    budget_remaining: Option<f64>,
}

impl Columns {
    /// One step for several. The extremes are kept, so that a short breach is not averaged away.
    fn joined(&self, time: Time, range: Range<usize>) -> Step {
        let known =
            |column: &[Option<f64>]| Vec::from_iter(column.iter().take(range.end).skip(range.start).flatten().copied());
        let sum = |column| known(column).into_iter().reduce(|a, b| a + b);
        let total_events = sum(&self.total_events).filter(|total| *total > 0.0);
        Step {
            time,
            value: sum(&self.value).map(|sum| text::tidy(sum / known(&self.value).len() as f64, &[])),
            low: known(&self.low).into_iter().reduce(f64::min),
            high: known(&self.high).into_iter().reduce(f64::max),
            good_events: total_events.and(sum(&self.good_events)),
            total_events,
            budget_remaining: known(&self.budget_remaining).pop(),
        }
    }

    fn curve(&self, times: &[i64], width: usize) -> Curve<'_> {
        let starts = times.iter().enumerate().step_by(width).rev();
        let steps = starts.map(|(start, time)| self.joined(Time::from_secs(*time), start..start + width));
        Curve { metric: &self.metric, environment: &self.environment, unit: &self.unit, steps: steps.collect() }
    }
}

pub fn run(Arguments { key, since, until, matchers, steps, monitor, format }: Arguments) -> Result<ExitCode> {
    let key = super::key_named(&key, &monitor, None)?;
    let path = format!("/api/v1/history/{key}?{}", client::query([("since", since), ("until", until)]));
    let reply = monitor.get(&client::with_match(&path, matchers.as_ref()))?;
    let Reply { from, to, step_seconds, times, curves, happenings } =
        serde_json::from_value(reply).context("the reply is not a monitor's history")?;
    let width = times.len().div_ceil(steps.into()).max(1);
    let curves: Vec<_> = curves.iter().map(|columns| columns.curve(&times, width)).collect();
    if curves.iter().flat_map(|curve| &curve.steps).all(|step| step.value.is_none()) {
        output::complain(&format!("warning: the monitor has no value of {key} in this time; `explain` may say why"));
    }
    match format {
        OutputFormat::Json => output::say_json(&json!({
            "id": key,
            "from": from,
            "to": to,
            "step_seconds": step_seconds.saturating_mul(width as u64),
            "curves": curves,
            "events": happenings,
        }))?,
        OutputFormat::Text => output::say(&text(&curves, &happenings))?,
    }
    Ok(ExitCode::SUCCESS)
}

/// In a terminal the newest comes last.
fn text(curves: &[Curve<'_>], events: &[HistoryEvent]) -> String {
    let second = |time: Time| time.floor(Duration::from_secs(1)).to_string();
    let number = |value: Option<f64>| value.map_or("-".to_owned(), |value| text::number(value, &[]));
    let of_step = |step: &Step| {
        let bad = step.total_events.zip(step.good_events).map(|(total, good)| total - good);
        let budget = step.budget_remaining.map_or("-".to_owned(), |left| format!("{:.1}%", left * 100.0));
        let [value, low, high, total, bad] = [step.value, step.low, step.high, step.total_events, bad].map(number);
        [second(step.time), value, low, high, total, bad, budget]
    };
    let of_curve = |Curve { metric, environment, unit, steps }: &Curve<'_>| {
        let place = if environment.is_empty() { String::new() } else { format!(" in {environment}") };
        let header = ["TIME", "VALUE", "LOW", "HIGH", "EVENTS", "BAD", "BUDGET"];
        let table = output::table(header, steps.iter().rev().map(of_step).collect());
        format!("{}\n{table}", printable(&format!("{metric}{place} ({unit})")))
    };
    let of_event = |event: &HistoryEvent| {
        let what = json!(event.what).as_str().unwrap_or_default().to_owned();
        let about = event.receiver.as_deref().map_or(text::metric_label(&event.metric, &event.group), printable);
        [second(event.time), what, about, printable(&event.message)]
    };
    let timeline = match events.is_empty() {
        true => "No alerts.".to_owned(),
        false => output::table(["TIME", "WHAT", "ABOUT", "MESSAGE"], events.iter().rev().map(of_event).collect()),
    };
    curves.iter().map(of_curve).chain([timeline]).collect::<Vec<_>>().join("\n\n")
}
