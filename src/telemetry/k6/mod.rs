//! k6: its JSON and CSV files, and how it names things in OTLP and remote write.

mod csv;
mod json;

pub use self::csv::{CSV_HEADER, CsvDecoder};
pub use json::JsonDecoder;

use super::unit::Unit;
use super::{Batch, Event, Kind, Point, Protocol, ResourceScope, Series, Time, Value};

pub(super) const PREFIX: &str = "k6_";

/// A Rate is the share of points that are not zero. Each output sends it differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RatePart {
    /// The points themselves.
    Points,
    /// A counter with the label `condition`, which is `nonzero` or not.
    Nonzero,
    Zero,
    /// `X.total`, which counts all points.
    All,
    /// `X.occurred`, which counts those of `X.total` that are not zero.
    Occurred,
    /// The share so far, for one set of tags.
    Share,
}

/// Fills in what k6's outputs leave unsaid.
pub(super) fn recognise(series: &mut Series, sent_name: &str) {
    let is_k6 = sent_name.starts_with(PREFIX) || series.label("otel_scope_name") == Some("k6");
    if !is_k6 && !series.kind.is_events() && series.label("condition").is_none() {
        return;
    }
    let name = series.name.clone();
    let (stem, ending) = name.rsplit_once('_').unwrap_or_default();
    series.rate_part = rate_part(series, ending, is_k6);
    let is_statistic = matches!(ending, "avg" | "min" | "med" | "max")
        || ending.strip_prefix('p').is_some_and(|digits| digits.parse::<u32>().is_ok());
    match series.rate_part {
        Some(RatePart::Occurred) => series.name = stem.to_owned(),
        Some(RatePart::Share) => {
            series.name = stem.to_owned();
            series.kind = Kind::Gauge;
            series.declared_unit = "ratio".to_owned();
        }
        _ if series.kind == Kind::UntypedEvents => series.usual_time_unit = Unit::named("ms"),
        _ if series.kind == Kind::Untyped && is_k6 && is_statistic => {
            series.usual_time_unit = Some(Unit::SECONDS);
            series.name = format!("{stem}_{}", if ending == "med" { "median" } else { ending });
        }
        _ => {}
    }
}

fn rate_part(series: &Series, ending: &str, is_k6: bool) -> Option<RatePart> {
    match (series.kind, series.label("condition"), ending) {
        (Kind::Flags | Kind::UntypedEvents, ..) => Some(RatePart::Points),
        (Kind::Counter | Kind::DeltaCounter, Some(condition @ ("zero" | "nonzero")), _) => {
            Some(if condition == "nonzero" { RatePart::Nonzero } else { RatePart::Zero })
        }
        (Kind::Counter | Kind::DeltaCounter, _, "occurred") if is_k6 => Some(RatePart::Occurred),
        (Kind::Counter | Kind::DeltaCounter, _, "total") if is_k6 && series.protocol == Protocol::Otlp => {
            Some(RatePart::All)
        }
        (Kind::Untyped, _, "rate") if is_k6 => Some(RatePart::Share),
        _ => None,
    }
}

/// The kind and unit of a metric that k6 itself defines. Any other is unknown.
fn built_in(name: &str) -> (Kind, &'static str) {
    match name {
        "vus" | "vus_max" => (Kind::Gauge, ""),
        "checks" | "http_req_failed" | "browser_http_req_failed" => (Kind::Flags, ""),
        "data_sent" | "data_received" => (Kind::Increments, "By"),
        "http_reqs" | "iterations" | "dropped_iterations" | "ws_sessions" | "ws_msgs_sent" | "ws_msgs_received" => {
            (Kind::Increments, "")
        }
        "iteration_duration"
        | "group_duration"
        | "grpc_req_duration"
        | "ws_connecting"
        | "ws_ping"
        | "ws_session_duration"
        | "http_req_blocked"
        | "http_req_connecting"
        | "http_req_duration"
        | "http_req_receiving"
        | "http_req_sending"
        | "http_req_tls_handshaking"
        | "http_req_waiting" => (Kind::Measurements, "ms"),
        _ => (Kind::UntypedEvents, ""),
    }
}

/// Adds a point with the labels that are already in `batch`.
fn push(batch: &mut Batch, name: &str, (kind, unit): (Kind, &str), time: Time, value: f64) {
    let value = if kind.is_events() {
        Value::Event(Event { value, weight: 1.0, trace: 0, id: None, attribute: 0 })
    } else {
        Value::Number(value)
    };
    let metric = batch.metric(ResourceScope::default(), name, unit, kind);
    batch.push(metric, Point::at(time, value));
}
