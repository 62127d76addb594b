//! Homeostat and its peers on the same bytes. Each part fails unless the answers are right.

mod alerting;
mod backend;
mod commands;
mod evaluation;
mod events;
mod files;
mod formats;
mod options;
mod otlp;
mod page;
mod process;
mod remote_write;
mod report;
mod scraping;
mod servers;
mod size;
mod steady;
mod vmagent;
mod workload;

use anyhow::{Context, Result, ensure};

use options::OPTIONS;

type Part = fn() -> Result<()>;

const PARTS: [(&str, Part); 22] = [
    ("steady", steady::beside_peers),
    ("burst", remote_write::beside_peers),
    ("connections", remote_write::two_connections),
    ("shuffled", remote_write::shuffled),
    ("unmatched", remote_write::mostly_unmatched),
    ("scale", remote_write::ten_times),
    ("counters", size::counters),
    ("uptime", size::uptime),
    ("scrape", scraping::beside_prometheus),
    ("otlp", otlp::beside_decoding),
    ("values", otlp::raw_values),
    ("spans", otlp::spans),
    ("span-window", otlp::span_window),
    ("logs", events::logs),
    ("statsd", events::statsd),
    ("webhook", alerting::under_load),
    ("backend", backend::querying),
    ("replay", files::replay),
    ("check", files::check),
    ("commands", commands::small_and_large),
    ("page", page::during_an_outage),
    ("idle", files::idle),
];

fn main() -> Result<()> {
    // `cargo test --all-targets` runs this too, in a debug build.
    if !std::env::args().any(|word| word == "--bench") {
        return Ok(());
    }
    let asked = &OPTIONS.parts;
    let names = PARTS.map(|(name, _)| name);
    ensure!(asked.iter().all(|word| names.contains(&word.as_str())), "the parts are {}", names.join(", "));
    for peer in OPTIONS.vmagent.iter().chain([&OPTIONS.victoria_metrics, &OPTIONS.prometheus]) {
        println!("{}: {}", peer.display(), options::version(peer)?);
    }
    if OPTIONS.vmagent.is_none() {
        println!("vmagent is left out. Name one that has stream aggregation with --vmagent.");
    }
    for (name, part) in PARTS.into_iter().filter(|(name, _)| asked.is_empty() || asked.iter().any(|it| it == name)) {
        println!("\n{name}");
        part().context(name)?;
    }
    Ok(())
}
