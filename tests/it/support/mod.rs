mod disk;
pub mod fleet;
mod http;
mod link;
mod pager;
mod points;
mod sim;
pub mod wire;
mod workspace;

pub use disk::Disk;
pub use http::{MockServer, Seen};
pub use link::Link;
pub use pager::Pager;
pub use points::{Pt, batch, counter, delta, gauge, histogram, request};
pub use sim::{Sim, scraped};
pub use workspace::{Finished, Running, Workspace, eventually};

use homeostat::objective::{self, Compiled};
use homeostat::requirement::{Catalog, RequirementFile};
use homeostat::telemetry::Time;

pub const KEY: &str = "REQ-NFR-PERF-001";
/// 2026-03-02T10:00:00Z, where every virtual clock starts.
pub const EPOCH: i64 = 1_772_445_600;

pub fn at(seconds: f64) -> Time {
    Time::from_nanos(EPOCH * 1_000_000_000 + (seconds * 1e9).round() as i64)
}

/// An entry of `metrics`, from a line such as `load < 100 jobs`. `more` adds keys to it.
pub fn metric(line: &str, more: &str) -> String {
    let [name, operator, value, unit] = line.splitn(4, ' ').collect::<Vec<_>>()[..] else {
        panic!("not a metric: {line}")
    };
    format!("{{name: {name}, threshold: {{operator: \"{operator}\", value: {value}, unit: \"{unit}\"}}, {more}}}")
}

/// A requirement file. `more` adds keys to `target_state`, and after ` | `, to `homeostasis`.
pub fn file(metrics: &[String], more: &str) -> String {
    let (state, model) = more.split_once(" | ").unwrap_or((more, ""));
    let metrics = metrics.join(", ");
    format!(
        "id: {KEY}\nstatus: approved\npriority: high\nnon_functional:\n  homeostasis: {{target_state: {{metrics: [{metrics}], {state}}}, {model}}}\n"
    )
}

pub fn compile(text: &str) -> Compiled {
    let files = vec![RequirementFile::parse(format!("{KEY}.yml").into(), text.to_owned())];
    objective::compile(&Catalog { files, archived: Vec::new() })
}

#[track_caller]
pub fn assert_near(actual: Option<f64>, expected: f64, tolerance: f64) {
    assert!(
        actual.is_some_and(|actual| (actual - expected).abs() <= tolerance),
        "{actual:?} is not {expected} ± {tolerance}"
    );
}

/// Asserts that a metric with this `telemetry` is an error, whose message or remedy has `words`.
#[track_caller]
pub fn assert_refused(line: &str, telemetry: &str, words: &str) {
    let compiled = compile(&file(&[metric(line, &format!("telemetry: {{{telemetry}}}"))], ""));
    let errors = format!("{:?}", Vec::from_iter(compiled.errors()));
    assert!(errors.contains(words), "{telemetry}: {errors}");
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut encoder, bytes).unwrap();
    encoder.finish().unwrap()
}
