//! Pods that are scraped every two seconds, judged over forty, and sent by remote write.

use std::ops::Range;

use super::wire::{Msg, millis, series};
use super::{Sim, file, metric};

pub const SHARE: (&str, &str) = ("success >= 95 percent", "select: requests_total, bad: '{code=\"500\"}'");
pub const FLOOR: (&str, &str) = ("traffic >= 300 per second", "select: requests_total");

pub fn requirement((line, telemetry): (&str, &str)) -> String {
    file(&[metric(line, &format!("telemetry: {{window: 40s, {telemetry}}}"))], "")
}

pub fn watching(objective: (&str, &str)) -> Sim {
    Sim::load(&requirement(objective), Default::default())
}

pub fn point(line: &str, stamp: i64, value: i64) -> Msg {
    series(line).bytes(2, Msg::new().double(1, value as f64).int(2, millis(stamp)))
}

/// A pod's scrape at `second`. It has 100 requests a second, which all fail in `outage`. Its clock is `skew` ahead.
pub fn requests(pod: usize, second: i64, outage: &Range<i64>, skew: i64) -> Vec<Msg> {
    let failed = second.clamp(outage.start, outage.end) - outage.start;
    let of = |code, seconds: i64| {
        point(&format!("requests_total instance=pod-{pod} code={code}"), second + skew, seconds * 100)
    };
    vec![of(200, second - failed), of(500, failed)]
}

/// A scrape that is made in `stall` comes at its end.
pub fn held(stall: Range<i64>) -> impl Fn(usize, i64) -> Option<i64> {
    move |_, second| Some(if stall.contains(&second) { stall.end } else { second })
}

pub fn punctual(_: usize, second: i64) -> Option<i64> {
    Some(second)
}

/// Runs through `seconds`. `arrival` says when a pod's scrape of some second comes, if ever.
pub fn run(
    sim: &mut Sim,
    pods: usize,
    seconds: Range<i64>,
    scrape: impl Fn(usize, i64) -> Vec<Msg>,
    arrival: impl Fn(usize, i64) -> Option<i64>,
) -> &mut Sim {
    for now in seconds.clone() {
        let made = (0..=now).step_by(2).flat_map(|second| (0..pods).map(move |pod| (pod, second)));
        let due = made.filter(|(pod, second)| arrival(*pod, *second) == Some(now));
        sim.write(now as u32, due.flat_map(|(pod, second)| scrape(pod, second)));
    }
    sim
}
