//! How long each view of the web page takes during a large outage, and what its readers cost the senders.

use std::fmt::Write;
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::report;
use crate::servers::{Endpoint, Server};
use crate::workload::{self, Limits};

const REQUIREMENTS: usize = 500;
/// So many of them have `GROUPS` groups, and the others one.
const LARGE: usize = 20;
const GROUPS: usize = 1000;
const REPORT_EVERY: Duration = Duration::from_secs(5);
const REFRESH_EVERY: Duration = Duration::from_secs(2);
const ROUNDS: usize = 12;
const LIMITS: Limits<'_> =
    Limits { operator: "<", value: 1.0, unit: "percent", warning: "> 0.5%", critical: "> 1%", window: "5m" };

/// What each asks for at a refresh.
fn views() -> [(&'static str, Vec<String>); 8] {
    let key = workload::key(0);
    let group = "metric=login_error_rate&group.route=r990";
    let of_requirement = [format!("requirements/{key}?brief=true"), format!("groups?limit=10&requirement={key}")];
    [
        ("requirements", vec!["overview?limit=50".into()]),
        ("requirements, searched", vec!["overview?limit=50&q=r99".into()]),
        ("alerts", vec!["groups?limit=25&alerting=true".into()]),
        ("groups, sorted and far down", vec!["groups?limit=50&sort=name&offset=15000".into()]),
        ("a requirement with 1,000 groups", [&of_requirement[..], &[format!("history/{key}?limit=25")]].concat()),
        ("a group", vec![format!("groups/{key}?{group}"), format!("history/{key}?limit=25&{group}")]),
        ("intents", vec!["intents".into()]),
        ("arriving", vec!["series".into()]),
    ]
}

/// Every tenth group fails half of its logins.
fn report_of(requirement: usize, round: usize) -> Result<String> {
    let mut text = "# TYPE login_total counter\n".to_owned();
    for group in 0..if requirement < LARGE { GROUPS } else { 1 } {
        let labels = format!(r#"requirement="{}",route="r{group}""#, workload::key(requirement));
        let failures = if requirement < LARGE && group % 10 == 0 { 200 * round } else { 0 };
        writeln!(text, r#"login_total{{{labels},outcome="success"}} {}"#, 200 * round)?;
        writeln!(text, r#"login_total{{{labels},outcome="failure"}} {failures}"#)?;
    }
    Ok(text)
}

/// Returns how long each request took.
fn send(server: &Server, rounds: std::ops::Range<usize>) -> Result<Vec<Duration>> {
    let mut times = Vec::new();
    for round in rounds {
        let began = Instant::now();
        for requirement in 0..REQUIREMENTS {
            sleep((began + REPORT_EVERY * requirement as u32 / REQUIREMENTS as u32).duration_since(Instant::now()));
            let (body, sent_at) = (report_of(requirement, round)?, Instant::now());
            server.post_on(1, Endpoint::Push(requirement), body.into())?;
            times.push(sent_at.elapsed());
        }
    }
    times.sort();
    Ok(times)
}

pub fn during_an_outage() -> Result<()> {
    let files = (0..REQUIREMENTS).map(|number| workload::file_with(number, "login_error_rate", "by: [route]", LIMITS));
    let server = Server::homeostat(files, "")?;
    send(&server, 0..ROUNDS)?;
    let alone = send(&server, ROUNDS..2 * ROUNDS)?;
    let mut times = views().map(|_| Vec::new());
    let watched = scope(|scope| {
        let sender = scope.spawn(|| send(&server, 2 * ROUNDS..3 * ROUNDS));
        while !sender.is_finished() {
            for ((_, paths), times) in views().iter().zip(&mut times) {
                let began = Instant::now();
                paths.iter().try_for_each(|path| server.get_text(&format!("/api/v1/{path}")).map(drop))?;
                times.push(began.elapsed());
                sleep((REFRESH_EVERY / 8).saturating_sub(began.elapsed()));
            }
        }
        sender.join().expect("a sender does not panic")
    })?;
    let overview = server.get("/api/v1/overview")?;
    ensure!(overview["open_alerts"] == LARGE * GROUPS / 10, "{} alerts are open", overview["open_alerts"]);
    ensure!(overview["group_counts"]["ok"] == LARGE * GROUPS / 10 * 9 + REQUIREMENTS - LARGE);
    for ((view, _), times) in views().iter().zip(times) {
        let longest = times.iter().max().copied().unwrap_or_default();
        report::figure(view, format!("{:.0?}, at most {longest:.0?}", report::median(times)));
    }
    for (readers, times) in [("no reader", alone), ("a reader on each view", watched)] {
        let [p50, p99] = [50, 99].map(|percent| times[times.len() * percent / 100]);
        report::figure(&format!("a push, with {readers}"), format!("p50 {p50:.1?}, p99 {p99:.1?}"));
    }
    Ok(())
}
