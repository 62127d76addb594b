//! The histograms that are sent, the requirements that they feed, and the right verdicts.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use homeostat::telemetry::Time;
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64_with_seed;

pub const NAME: &str = "http_server_request_duration_seconds";
/// The edges in milliseconds, but for the last bucket's.
pub const EDGES: [u64; 11] = [5, 10, 25, 50, 100, 250, 400, 500, 1000, 2500, 5000];
pub const BUCKETS: usize = EDGES.len() + 1;
pub const SERIES_IN_A_HISTOGRAM: usize = BUCKETS + 2;
pub const HISTOGRAMS_OF_AN_INSTANCE: usize = 200;
pub const WINDOW: &str = "20m";

#[derive(Clone, Copy)]
pub struct Workload {
    pub requirements: usize,
    pub instances: usize,
    /// How many labels each instance has: up to ten.
    pub labels: usize,
    pub rounds: usize,
    pub interval: Duration,
    /// The time of the last round.
    pub end: Time,
}

/// What a histogram has counted so far.
#[derive(Clone, Copy, Default)]
pub struct Totals {
    pub buckets: [u64; BUCKETS],
    pub sum_millis: u64,
}

impl Workload {
    /// 100,800 series. The rounds end now, and leave five minutes of the window for sending them.
    pub fn usual() -> Self {
        let end = homeostat::clock::now().floor(Duration::from_secs(1));
        Self { requirements: 200, instances: 36, labels: 4, rounds: 60, interval: Duration::from_secs(15), end }
    }

    pub fn histograms(self) -> usize {
        self.instances * HISTOGRAMS_OF_AN_INSTANCE
    }

    pub fn series(self) -> usize {
        self.histograms() * SERIES_IN_A_HISTOGRAM
    }

    pub fn samples(self) -> usize {
        self.series() * self.rounds
    }

    pub fn time(self, round: usize) -> Time {
        self.end - self.interval * (self.rounds - 1 - round) as u32
    }

    pub fn key_of(self, histogram: usize) -> String {
        key(histogram % self.requirements)
    }

    pub fn labels_of(self, instance: usize) -> Vec<(&'static str, String)> {
        target(instance).into_iter().chain(operator_labels(instance)).take(self.labels).collect()
    }

    pub fn files(self) -> impl Iterator<Item = (String, String)> {
        (0..self.requirements).map(|number| file(number, "http_server_request_duration_p95", ""))
    }

    /// Adds one round's requests. Of 50 requirements, one is critical and one is a warning.
    pub fn advance(self, histogram: usize, round: usize, totals: &mut Totals) {
        let mut weights = [2, 6, 20, 30, 20, 10, 1, 0, 0, 0, 0, 0];
        match histogram % self.requirements % 50 {
            7 => weights[7] = 12,
            8 => weights[8] = 12,
            _ => {}
        }
        let mut noise = xxh3_64_with_seed(&histogram.to_le_bytes(), round as u64);
        for (bucket, weight) in weights.into_iter().enumerate() {
            let count = weight * (2 + noise % 4) / 2 + u64::from(noise.is_multiple_of(32));
            totals.buckets[bucket] += count;
            totals.sum_millis += count * EDGES.get(bucket).map_or(6000, |edge| edge * 9 / 10);
            noise /= 32;
        }
    }

    /// For each requirement, what its histograms counted after their first round, which is a baseline.
    pub fn increases(self) -> Vec<[u64; BUCKETS]> {
        let mut totals = vec![Totals::default(); self.requirements];
        for histogram in 0..self.histograms() {
            for round in 1..self.rounds {
                self.advance(histogram, round, &mut totals[histogram % self.requirements]);
            }
        }
        totals.into_iter().map(|totals| totals.buckets).collect()
    }

    /// For each requirement: its number of requests, and the edges of the bucket that holds their p95.
    pub fn truth(self) -> impl Iterator<Item = (u64, u64, u64)> {
        self.increases().into_iter().map(|buckets| {
            let count: u64 = buckets.iter().sum();
            let rank = (count * 95).div_ceil(100);
            let bucket = (1..EDGES.len()).find(|&last| buckets[..=last].iter().sum::<u64>() >= rank).unwrap_or(1);
            (count, EDGES[bucket - 1], EDGES[bucket])
        })
    }

    pub fn verify(self, status: &Value) -> Result<()> {
        for (number, (count, low, high)) in self.truth().enumerate() {
            let metric = metric(status, number)?;
            let found = (metric["samples"].as_u64(), metric["low"].as_f64(), metric["high"].as_f64());
            let is_right =
                found == (Some(count), Some(low as f64), Some(high as f64)) && metric["state"] == state(high as f64);
            let alert = Some(state(high as f64)).filter(|state| *state != "ok");
            let has_intent = !status["requirements"][number]["intent"].is_null();
            ensure!(
                metric["alert"].as_str() == alert && (alert == Some("critical") || !has_intent),
                "a false alarm: {metric}"
            );
            ensure!(is_right, "{} has {count} requests and a p95 in ({low}, {high}], not {metric}", key(number));
        }
        Ok(())
    }
}

pub fn key(number: usize) -> String {
    format!("REQ-NFR-API{:02}-{:03}", number / 500, number % 500 + 1)
}

/// The labels of an instance's series.
pub fn target(instance: usize) -> [(&'static str, String); 4] {
    [
        ("instance", format!("10.42.{}.{}:8080", instance / 200, instance % 200 + 10)),
        ("job", "storefront".to_owned()),
        ("namespace", "production".to_owned()),
        ("pod", format!("storefront-7d9f8b6c5-{:05x}", instance * 7919)),
    ]
}

/// What the Prometheus Operator adds to them.
fn operator_labels(instance: usize) -> [(&'static str, String); 6] {
    [
        ("cluster", "shop-eu-west-1".to_owned()),
        ("container", "storefront".to_owned()),
        ("endpoint", "http-metrics".to_owned()),
        ("node", format!("ip-10-0-{}-{}.eu-west-1.compute.internal", instance % 3, instance % 12 + 101)),
        ("prometheus", "monitoring/kube-prometheus-stack".to_owned()),
        ("service", "storefront".to_owned()),
    ]
}

/// The state of a p95 that is at most `millis`, and above every lower limit.
pub fn state(millis: f64) -> &'static str {
    if millis > 500.0 {
        "critical"
    } else if millis > 400.0 {
        "warning"
    } else {
        "ok"
    }
}

pub fn metric(status: &Value, number: usize) -> Result<&Value> {
    let requirement = status["requirements"].get(number).filter(|it| it["id"] == key(number));
    Ok(&requirement.with_context(|| format!("the status lacks {}", key(number)))?["metrics"][0])
}

pub fn verify_counts(status: &Value, used: usize, unmatched: usize) -> Result<()> {
    let found = &status["samples"];
    let wanted = serde_json::json!({"used": used, "unmatched": unmatched, "dropped": {}});
    ensure!(*found == wanted, "the samples should be {wanted}, not {found}");
    Ok(())
}

/// Checks that each requirement has counted so many seconds of `busy_time`.
pub fn verify_busy_time(status: &Value, requirements: usize, seconds: usize) -> Result<()> {
    let millis = seconds as f64 * 1000.0;
    for number in 0..requirements {
        let metric = metric(status, number)?;
        ensure!(metric["value"] == millis && metric["state"] == "critical", "the count is {millis}, not {metric}");
    }
    Ok(())
}

#[derive(Clone, Copy)]
pub struct Limits<'a> {
    pub operator: &'a str,
    pub value: f64,
    pub unit: &'a str,
    pub warning: &'a str,
    pub critical: &'a str,
    pub window: &'a str,
}

pub const HALF_A_SECOND: Limits<'_> = Limits {
    operator: "<",
    value: 500.0,
    unit: "milliseconds",
    warning: "> 400ms",
    critical: "> 500ms",
    window: WINDOW,
};

/// A complete requirement, with its key. `telemetry` is the inside of its metric's block of that name.
pub fn file(number: usize, metric: &str, telemetry: &str) -> (String, String) {
    file_with(number, metric, telemetry, HALF_A_SECOND)
}

pub fn file_with(number: usize, metric: &str, telemetry: &str, limits: Limits<'_>) -> (String, String) {
    let Limits { operator, value, unit, warning, critical, window } = limits;
    let key = key(number);
    let domain = &key["REQ-NFR-".len()..key.len() - "-001".len()];
    let text = format!(
        r#"id: {key}
type: NFR
domain: {domain}
version: 1
title: Endpoint {number} answers within half a second
priority: high
status: approved
description: Shoppers leave a page that hesitates, so nearly all of them must get a quick answer.
acceptance_criteria:
  - criterion: WHILE the shop is open, the endpoint SHALL answer 95% of requests in under 500 ms.
    testable: true
    test_scenario: Given ordinary traffic, when requests are timed, then their p95 is below 500 ms
implemented_by:
  design: ["Component: Storefront"]
non_functional:
  category: performance
  homeostasis:
    target_state:
      metrics:
        - name: {metric}
          description: The time from a request to its last byte
          threshold: {{operator: "{operator}", value: {value}, unit: {unit}}}
          measurement:
            method: Timed in the handler
            sample_size: minimum 100 requests
            conditions: All production traffic
          telemetry: {{{telemetry}}}
      acceptable_range:
        warning: {metric} {warning}
        critical: {metric} {critical}
      measurement_window: {window}
    deviation_response:
      on_warning: [Tell the storefront team]
      on_critical: [Page the on-call engineer, Roll back the last release if it is under an hour old]
    validation:
      production_validation:
        method: Monitored continuously
"#
    );
    (key, text)
}
