//! Self-metrics: at `/metrics`, over OTLP, and for requirements that watch it.

mod export;
mod snapshot;

use std::fmt::Write;

pub use export::Exporter;

use super::shared::Monitor;
use crate::clock;
use crate::telemetry::{Batch, Kind, Point, Protocol, Replaced, Value};
use snapshot::{FAMILIES, MetricsSnapshot};

pub fn exposition(monitor: &Monitor) -> String {
    let snapshot = MetricsSnapshot::of(monitor);
    let mut text = String::new();
    for (name, help) in FAMILIES {
        // Writing to a string cannot fail.
        let _ = writeln!(
            text,
            "# HELP {name} {help}\n# TYPE {name} {}",
            if is_counter(name) { "counter" } else { "gauge" }
        );
        for line in snapshot.get(name) {
            let escaped = |value: &str| value.replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n");
            let pairs: Vec<_> =
                line.labels().into_iter().map(|(label, value)| format!("{label}=\"{}\"", escaped(value))).collect();
            let braces = if pairs.is_empty() { String::new() } else { format!("{{{}}}", pairs.join(",")) };
            let _ = writeln!(text, "{name}{braces} {}", line.value);
        }
    }
    text
}

/// Hands the engine those of the monitor's metrics that some objective asks for.
pub fn feed(monitor: &Monitor) {
    let wanted: Vec<_> = {
        let engine = monitor.engine();
        FAMILIES.into_iter().map(|(name, _)| name).filter(|name| engine.may_want(name)).collect()
    };
    if wanted.is_empty() {
        return;
    }
    let snapshot = MetricsSnapshot::of(monitor);
    let now = clock::now();
    let mut batch = Batch::new(Protocol::Scrape);
    batch.label("job", "homeostat");
    batch.label("instance", "self");
    let scope = batch.sender("self");
    batch.replace(scope, Replaced::All);
    for name in wanted {
        let metric = batch.metric(scope, name, "", if is_counter(name) { Kind::Counter } else { Kind::Gauge });
        for line in snapshot.get(name) {
            for (label, value) in line.labels() {
                batch.label(label, value);
            }
            batch.push(metric, Point::at(now, Value::Number(line.value)));
        }
    }
    monitor.ingest(&batch);
}

fn is_counter(name: &str) -> bool {
    name.ends_with("_total")
}
