//! Format 4 named an objective in Rust's `Debug` text. This reads it back.

use std::sync::LazyLock;
use std::time::Duration;

use regex::{Captures, Regex};

use super::types::Purpose;
use crate::engine::snapshot::{Aggregation, Combine, Dimension, EventSource, Fingerprint, ObjectiveId, Unit};
use crate::pattern;
use crate::requirement::Key;

const STRING: &str = r#""(?:[^"\\]|\\.)*""#;

/// As in `REQ-NFR-PERF-001 latency_p95 ["route"]`.
static SUBJECT: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"(?s)^(\S+) (.*) \[((?:{STRING}(?:, )?)*)\]$")));

/// As in `p95 (300s, None, true, (["latency"], None, None, false), (Unit { … }, None, false))`.
static MEASUREMENT: LazyLock<Regex> = LazyLock::new(|| {
    let selection = format!(
        r"\[(?<names>(?:{STRING}(?:, )?)*)\], (?:None|Some\((?<select>{STRING})\)), (?:None|Some\((?<marker>{STRING})\)), (?<good>\w+)"
    );
    let units = r"Unit \{(?<unit>[^}]*)\}, (?:None|Some\(Unit \{(?<assumed>[^}]*)\}\)), (?<bad_share>\w+)";
    let start = r"(?<aggregate>[^(]+) \((?<window>[^,]+), (?:None|Some\((?<combine>\w+)\)), (?<upper>\w+)";
    pattern(&format!(r"(?s)^{start}, \({selection}\), \({units}\)\)(?: from the backend (?<query>.*))?$"))
});

pub fn read(purpose: Purpose) -> Option<(ObjectiveId, Fingerprint)> {
    let subject = SUBJECT.captures(&purpose.subject)?;
    let id = ObjectiveId {
        requirement: Key::parse(&subject[1])?,
        metric: subject[2].to_owned(),
        by: strings(&subject[3]).collect(),
    };
    let found = MEASUREMENT.captures(&purpose.measurement)?;
    let part = |name| found.name(name).map(|it| it.as_str());
    let events = EventSource {
        names: strings(&found["names"]).collect(),
        select: part("select").map(unquote),
        good_or_bad: part("marker").map(unquote),
        marks_good: &found["good"] == "true",
        shows_bad_share: &found["bad_share"] == "true",
        is_upper_limit: &found["upper"] == "true",
        combine: part("combine").and_then(variant::<Combine>),
        unit: unit(&found["unit"])?,
        assumed_unit: part("assumed").and_then(unit),
        is_from_backend: part("query").is_some(),
        query: part("query").filter(|query| !query.is_empty()).map(str::to_owned),
        derivation: None,
    };
    let tags = purpose.tags.iter().map(ToString::to_string).collect();
    Some((
        id,
        Fingerprint { aggregate: aggregation(&found["aggregate"])?, window: duration(&found["window"])?, events, tags },
    ))
}

fn aggregation(word: &str) -> Option<Aggregation> {
    Some(match word {
        "mean" => Aggregation::Mean,
        "max" => Aggregation::Max,
        "min" => Aggregation::Min,
        "count" => Aggregation::Count,
        "rate" => Aggregation::Rate,
        "last" => Aggregation::Last,
        "ratio" => Aggregation::Ratio,
        "last or count" => Aggregation::ByKind,
        _ => Aggregation::percentile(word.strip_prefix('p')?.parse::<f64>().ok()? / 100.0),
    })
}

fn unit(fields: &str) -> Option<Unit> {
    static FIELDS: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"dimension: (\w+), size: (\d+), per: (?:None|Some\((.*)\))"));
    let found = FIELDS.captures(fields)?;
    let per = found.get(3).and_then(|per| duration(per.as_str()));
    Some(Unit { dimension: variant::<Dimension>(&found[1])?, size: found[2].parse().ok()?, per })
}

fn variant<T: serde::de::DeserializeOwned>(name: &str) -> Option<T> {
    serde_json::from_value(name.into()).ok()
}

fn duration(text: &str) -> Option<Duration> {
    text.parse::<jiff::SignedDuration>().ok()?.try_into().ok()
}

fn strings(list: &str) -> impl Iterator<Item = String> {
    static EACH: LazyLock<Regex> = LazyLock::new(|| pattern(STRING));
    EACH.find_iter(list).map(|it| unquote(it.as_str()))
}

fn unquote(string: &str) -> String {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\\u\{(\w+)\}|\\(.)"));
    let character = |escape: &Captures<'_>| match (escape.get(1), escape.get(2).map_or("", |it| it.as_str())) {
        (Some(hex), _) => u32::from_str_radix(hex.as_str(), 16).ok().and_then(char::from_u32).into_iter().collect(),
        (_, "n") => "\n".to_owned(),
        (_, "r") => "\r".to_owned(),
        (_, "t") => "\t".to_owned(),
        (_, "0") => "\0".to_owned(),
        (_, itself) => itself.to_owned(),
    };
    ESCAPE.replace_all(&string[1..string.len() - 1], character).into_owned()
}
