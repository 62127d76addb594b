//! Homeostat and its peers on the same bytes. Each part fails unless the answers are right.

mod alerting;
mod backend;
mod evaluation;
mod files;
mod formats;
mod otlp;
mod process;
mod remote_write;
mod report;
mod scraping;
mod servers;
mod workload;

use std::process::Command;

use anyhow::{Context, Result, ensure};

type Part = fn() -> Result<()>;

const PARTS: [(&str, Part); 15] = [
    ("peers", remote_write::beside_peers),
    ("paced", remote_write::at_a_real_pace),
    ("connections", remote_write::two_connections),
    ("shards", remote_write::sharded),
    ("unmatched", remote_write::mostly_unmatched),
    ("scale", remote_write::ten_times),
    ("scrape", scraping::beside_prometheus),
    ("otlp", otlp::beside_decoding),
    ("values", otlp::raw_values),
    ("spans", otlp::spans),
    ("webhook", alerting::under_load),
    ("backend", backend::querying),
    ("replay", files::replay),
    ("check", files::check),
    ("idle", files::idle),
];

fn main() -> Result<()> {
    let (flags, asked): (Vec<_>, Vec<_>) = std::env::args().skip(1).partition(|word| word.starts_with('-'));
    // `cargo test --all-targets` runs this too, in a debug build.
    if !flags.iter().any(|flag| flag == "--bench") {
        return Ok(());
    }
    let names = PARTS.map(|(name, _)| name);
    ensure!(asked.iter().all(|word| names.contains(&word.as_str())), "the parts are {}", names.join(", "));
    for peer in ["prometheus", "victoria-metrics"] {
        let package = Command::new("dpkg-query").args(["--show", peer]).output()?.stdout;
        print!("{}", String::from_utf8_lossy(&package));
    }
    println!("These releases are old, and both store every sample, which Homeostat does not.");
    for (name, part) in PARTS.into_iter().filter(|(name, _)| asked.is_empty() || asked.iter().any(|it| it == name)) {
        println!("\n{name}");
        part().context(name)?;
    }
    Ok(())
}
