//! How long people and pipelines wait for a command, on a small input and on a large one.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::Value;
use tempfile::TempDir;

use crate::files::run;
use crate::formats::Stream;
use crate::report;
use crate::servers::{self, Endpoint, Server};
use crate::workload::{self, EDGES, NAME, Workload};

pub fn small_and_large() -> Result<()> {
    for instances in [2, 36] {
        of_a_monitor(Workload { instances, ..Workload::usual() })?;
    }
    for services in [2, 500] {
        discover_in_a_scrape(services)?;
    }
    for requirements in [1, 200] {
        test(requirements)?;
    }
    Ok(())
}

fn timed(folder: &Path, arguments: &[&str], input: &str) -> Result<Value> {
    let (_, took, answer) = run(folder, arguments)?;
    report::figure(&format!("`{}`, {input}", arguments[0]), format!("{took:.0?}"));
    Ok(answer)
}

/// Without a requirements folder of its own, a command would take that of the project above.
fn empty_project() -> Result<TempDir> {
    let folder = servers::folder()?;
    servers::write_requirements(folder.path(), [])?;
    Ok(folder)
}

fn count(list: &Value) -> usize {
    list.as_array().map_or(0, Vec::len)
}

fn of_a_monitor(workload: Workload) -> Result<()> {
    let folder = empty_project()?;
    let ask = |server: &Server, arguments: &[&str]| {
        timed(folder.path(), &[arguments, &["--url", &server.url]].concat(), &format!("{} series", workload.series()))
    };
    let requests = [Stream::whole(workload).requests()];
    let bare = Server::homeostat([], "")?;
    bare.load(Endpoint::RemoteWrite, &requests)?;
    ensure!(ask(&bare, &["series"])?.to_string().contains(NAME), "the histogram is not listed");
    ensure!(count(&ask(&bare, &["discover"])?["proposals"]) > 0, "nothing is proposed");
    drop(bare);

    let server = Server::homeostat(workload.files(), "")?;
    server.load(Endpoint::RemoteWrite, &requests)?;
    server.settled_usage()?;
    let [_, _, _, (_, pod)] = workload::target(0);
    let [canary, baseline] = ["=", "!="].map(|operator| format!("{{pod{operator}\"{pod}\"}}"));
    ensure!(
        ask(&server, &["gate", &workload::key(0), "--canary", &canary, "--baseline", &baseline])?["outcome"]
            == "passed"
    );
    ensure!(count(&ask(&server, &["report"])?["requirements"]) == workload.requirements);
    Ok(())
}

fn discover_in_a_scrape(services: usize) -> Result<()> {
    const ROUTES: usize = 20;
    let mut text = String::new();
    for (service, route) in (0..services).flat_map(|service| (0..ROUTES).map(move |route| (service, route))) {
        let labels = format!(r#"job="shop-{service}",http_route="/items/{route}",http_response_status_code="200""#);
        for edge in EDGES {
            writeln!(text, r#"{NAME}_bucket{{{labels},le="{}"}} {}"#, edge as f64 / 1000.0, edge.min(100) * 100)?;
        }
        writeln!(text, r#"{NAME}_bucket{{{labels},le="+Inf"}} 10000"#)?;
        writeln!(text, "{NAME}_sum{{{labels}}} 500\n{NAME}_count{{{labels}}} 10000")?;
    }
    let folder = empty_project()?;
    fs::write(folder.path().join("scrape.txt"), text)?;
    let input = format!("writing for a scrape of {services} services with {ROUTES} routes");
    ensure!(count(&timed(folder.path(), &["discover", "scrape.txt", "--write"], &input)?["proposals"]) == services * 2);
    Ok(())
}

/// It exits with 1 unless every test passes.
fn test(requirements: usize) -> Result<()> {
    let folder = servers::folder()?;
    servers::write_requirements(folder.path(), Workload { requirements, ..Workload::usual() }.files())?;
    for key in (0..requirements).map(workload::key) {
        let mut text = "- name: a slowdown pages\n  interval: 15s\n  series:\n".to_owned();
        for (edge, values) in
            [("0.25", "0+100x120 12000x119"), ("0.5", "0+100x120 12000x119"), ("1", "0+100x240"), ("+Inf", "0+100x240")]
        {
            writeln!(text, r#"    '{NAME}_bucket{{requirement="{key}",le="{edge}"}}': {values}"#)?;
        }
        text += "  expect: [{at: 29m, state: ok}, {at: 1h, alert: critical}]\n";
        fs::write(folder.path().join(format!("nfr/{key}.test.yml")), text)?;
    }
    timed(folder.path(), &["test"], &format!("{requirements} files with an hour of a histogram each")).map(drop)
}
