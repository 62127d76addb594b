//! A series with its name and labels normalized, for matching against objectives.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

use super::otlp::LOG_RECORDS;
use super::unit::Unit;
use super::{Bucket, Kind, Protocol, SeriesId, k6, name, statsd};

pub type Labels = BTreeMap<String, String>;

/// The last is a pod's uid, which DogStatsD's clients add by themselves.
const POD_LABELS: [&str; 3] = ["pod", "pod_name", "dd_internal_entity_id"];

pub const REPLICA_LABELS: [&str; 2] = ["prometheus_replica", "__replica__"];
/// What tells one scrape target from another. Two clusters can each have the same `job` and `instance`.
pub(super) const TARGET_LABELS: [&str; 7] =
    ["job", "instance", "cluster", "prometheus", "region", "environment", "env"];
/// With the environment, these say which service a sender is a process of.
pub const SERVICE_LABELS: [&str; 6] = ["job", "service", "service_name", "app", "namespace", "cluster"];
pub const OVERFLOW_LABELS: [&str; 2] = ["otel_metric_overflow", "otel.metric.overflow"];
/// VictoriaMetrics' name for a bucket's two edges. Such a bucket counts only what lies between them.
pub const RANGE_LABEL: &str = "vmrange";
pub const TAG_LABELS: [&str; 2] = ["requirement", "req"];
pub const ENVIRONMENT_LABELS: [&str; 4] =
    ["deployment_environment_name", "deployment_environment", "environment", "env"];

/// Of a group, which has it under one name however its series spell it. Empty if they name none.
pub fn environment_of(group: &Labels) -> &str {
    group.get("environment").map_or("", String::as_str)
}

pub fn environment_in(labels: &Labels) -> Option<&String> {
    ENVIRONMENT_LABELS.iter().find_map(|label| labels.get(*label))
}

#[derive(Clone, Debug, PartialEq)]
pub struct Series {
    /// In Prometheus spelling and lower case.
    pub name: String,
    /// The unit that the sender declares, as written. Often empty.
    pub declared_unit: String,
    pub kind: Kind,
    pub protocol: Protocol,
    pub labels: Labels,
    /// The requirement keys that it is tagged with, at any level, in upper case.
    pub tags: Vec<String>,
    /// Whether it is put together from `_bucket`, `_sum` and `_count` series.
    pub assembled: bool,
    /// The time unit that its sender uses without saying so.
    pub usual_time_unit: Option<Unit>,
    /// What it says about a k6 Rate.
    pub rate_part: Option<k6::RatePart>,
}

/// What one Prometheus series contributes to its histogram or summary.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum HistogramPart {
    /// The running count of observations up to this edge.
    Bucket(f64),
    Sum,
    Count,
}

impl Series {
    /// `levels` are the labels of the resource or target, of the scope, and of the point.
    pub(super) fn new(
        name: &str,
        (kind, unit): (Kind, &str),
        protocol: Protocol,
        levels: [Vec<(&str, &str)>; 3],
    ) -> Self {
        let mut labels = Labels::new();
        let mut tags = Vec::new();
        let is_log = Self::is_log_record(name, kind, protocol);
        for (depth, level) in levels.into_iter().enumerate() {
            let has_environment = environment_in(&labels).is_some();
            for (label, value) in normalize_labels(level) {
                if TAG_LABELS.contains(&label.as_str()) {
                    tags.extend(Self::keys_in(&value));
                }
                // A record may speak of any service or environment, and its resource says which one it is from.
                let renames_its_sender = is_log
                    && depth == 2
                    && (has_environment && ENVIRONMENT_LABELS.contains(&label.as_str())
                        || label.starts_with("service_") && labels.contains_key(&label));
                // A target's or push path's labels win, as in Prometheus; otherwise the innermost level does.
                match (protocol, labels.contains_key(&label)) {
                    _ if renames_its_sender => labels.insert(format!("exported_{label}"), value),
                    (Protocol::Scrape, true) => labels.insert(format!("exported_{label}"), value),
                    (Protocol::Push, true) => None,
                    _ => labels.insert(label, value),
                };
            }
        }
        if protocol == Protocol::Otlp {
            add_job_and_instance(&mut labels);
        }
        tags.retain(|key| !key.is_empty());
        tags.sort();
        tags.dedup();
        let has_range = labels.get(RANGE_LABEL).is_some_and(|range| Bucket::of_range(range).is_some());
        let is_range = has_range && name.ends_with("_bucket") && matches!(kind, Kind::Part | Kind::Untyped);
        let whole = name.strip_suffix("_bucket").filter(|_| kind == Kind::GaugeHistogram || is_range);
        let sent_name = name;
        let name = name::normalize(whole.unwrap_or(name));
        let kind = match kind {
            _ if is_range => Kind::Histogram,
            Kind::Untyped if labels.contains_key("quantile") => Kind::Quantile,
            Kind::Untyped if name.ends_with("_total") => Kind::Counter,
            declared => declared,
        };
        let mut series = Self {
            name,
            declared_unit: unit.to_owned(),
            kind,
            protocol,
            labels,
            tags,
            assembled: is_range,
            usual_time_unit: None,
            rate_part: None,
        };
        k6::recognise(&mut series, sent_name);
        statsd::recognise(&mut series);
        series
    }

    pub(super) fn is_log_record(name: &str, kind: Kind, protocol: Protocol) -> bool {
        protocol == Protocol::Otlp && kind.is_events() && name == LOG_RECORDS
    }

    /// The requirement keys in a tag's value, which may be a JSON array, or joined from a tag that was repeated.
    pub fn keys_in(tag: &str) -> impl Iterator<Item = String> {
        tag.split([',', ';'])
            .map(|key| key.trim_matches(|c: char| c.is_whitespace() || "[]\"".contains(c)).to_uppercase())
    }

    /// The labels, normalized but otherwise as sent, that a series' `label` may come from.
    pub fn sources_of(label: &str) -> impl Iterator<Item = &str> {
        let from_otlp: &[&str] = match label {
            "job" => &["service_name", "service_namespace"],
            "instance" => &["service_instance_id"],
            _ => &[],
        };
        std::iter::once(label).chain(label.strip_prefix("exported_")).chain(from_otlp.iter().copied())
    }

    /// The labels that have a say in what a series is, whatever it is matched against.
    pub fn defining_labels() -> impl Iterator<Item = &'static str> {
        TAG_LABELS.into_iter().chain(ENVIRONMENT_LABELS).chain([
            "le",
            "quantile",
            "condition",
            "otel_scope_name",
            OVERFLOW_LABELS[0],
            RANGE_LABEL,
        ])
    }

    pub fn label(&self, name: &str) -> Option<&str> {
        self.labels.get(name).map(String::as_str)
    }

    /// Which of a summary's it is, from 0 to 1.
    pub fn quantile(&self) -> Option<f64> {
        self.label("quantile")?.parse().ok().filter(|it| self.kind == Kind::Quantile && (0.0..=1.0).contains(it))
    }

    pub fn environment(&self) -> Option<&str> {
        environment_in(&self.labels).map(String::as_str)
    }

    /// The name without its unit and `_total`.
    pub fn stem(&self) -> &str {
        // The unit is written after a gauge's `.total`, which is then part of its name.
        let keeps_total = self.protocol == Protocol::Otlp
            && matches!(self.kind, Kind::Gauge | Kind::UpDown)
            && Unit::declared(&self.declared_unit).is_some();
        if keeps_total { name::split_unit(&self.name).0 } else { name::stem(&self.name).0 }
    }

    /// The declared unit, or else the one in the name.
    pub fn unit(&self) -> Option<Unit> {
        // No client times in minutes or days, so those in a timer's name say what it is about, as in `last_7_days`.
        let is_timer = self.protocol == Protocol::Statsd && self.usual_time_unit.is_some();
        let named = || name::stem(&self.name).1.or_else(|| Some(self.maximum_of()?.1));
        Unit::declared(&self.declared_unit)
            .or_else(|| named().filter(|it| !(is_timer && it.length() > Unit::SECONDS.length())))
    }

    /// Another stem that it goes by: without a declared unit that ends its name, or `x_max` for `x_seconds_max`.
    pub fn alias(&self) -> Option<String> {
        if let Some((stem, _)) = self.maximum_of() {
            return Some(format!("{stem}_max"));
        }
        let unit = Some(&self.declared_unit).filter(|it| it.starts_with(char::is_alphabetic))?;
        Some(self.stem().strip_suffix(&format!("_{}", name::normalize(unit)))?.to_owned())
    }

    /// Micrometer writes a timer's unit before its `_max`.
    fn maximum_of(&self) -> Option<(&str, Unit)> {
        let (stem, unit) = name::split_unit(self.name.strip_suffix("_max")?);
        Some((stem, unit?))
    }

    /// Whether the next process that does the same work would have this label too. On a machine of its own, the host stays.
    pub fn outlasts_process(&self, label: &str) -> bool {
        let starts = |label: &str, starts: &[&str]| starts.iter().any(|it| label.starts_with(it));
        let is_random = |word: &str| word.bytes().all(|it| b"bcdfghjklmnpqrstvwxz2456789".contains(&it));
        // Kubernetes and Docker make up a host name for each container.
        let is_made_up = |host: &str| {
            // That of a deployment's template, or the minute of a CronJob's run.
            let is_hash = |word: &str| word.len() >= 8 && (is_random(word) || word.parse::<u64>().is_ok());
            matches!(host.rsplit('-').collect::<Vec<_>>()[..], [last, hash, _, ..] if last.len() == 5 && is_random(last) && is_hash(hash))
                || (host.len() == 12 && host.bytes().all(|it| it.is_ascii_hexdigit()))
        };
        let is_in_pod = self.labels.keys().any(|it| POD_LABELS.contains(&it.as_str()) || starts(it, &["k8s_"]));
        let is_in_container = is_in_pod
            || self.labels.keys().any(|it| starts(it, &["container_"]))
            || self.label("host_name").is_some_and(is_made_up);
        match label {
            "instance" if self.protocol == Protocol::Otlp => false,
            // A client adds its container by itself, but this tag only to tell machines apart.
            "host" if self.protocol == Protocol::Statsd => {
                let host = &self.labels[label];
                let is_of_a_task = host.starts_with("ip-")
                    || host.rsplit_once('-').is_some_and(|(_, it)| it.len() == 5 && is_random(it));
                !(is_in_pod || is_made_up(host) || (is_in_container && is_of_a_task))
            }
            "severity" if self.kind.is_events() => false,
            "instance" => !is_in_container || self.labels[label].parse::<SocketAddr>().is_err(),
            _ if label.ends_with("version")
                || starts(label, &["service_instance", "process_", "telemetry_", "os_"]) =>
            {
                false
            }
            _ if !is_in_container => true,
            "uid" | "pod_template_hash" | "dd_internal_entity_id" | "cloud_availability_zone" => false,
            _ => {
                !name::is_of_a_process(label)
                    && !starts(label, &["container_", "host_", "k8s_job_", "k8s_pod_", "k8s_replicaset_"])
            }
        }
    }

    /// Whether it holds what an SDK had no room to keep apart. Its points' own attributes are unknown.
    pub fn is_overflow(&self) -> bool {
        self.label(OVERFLOW_LABELS[0]) == Some("true")
    }

    /// The unit in a word, where it has one.
    pub fn unit_name(&self) -> Option<&str> {
        let unit = self.unit()?;
        unit.name()
            .filter(|_| unit.per.is_none())
            .or(Some(self.declared_unit.as_str()).filter(|declared| !declared.is_empty()))
    }

    /// The histogram or summary that this series is, or may be, a part of.
    pub fn whole(&self) -> Option<(Self, HistogramPart)> {
        if !matches!(self.kind, Kind::Part | Kind::Untyped) {
            return None;
        }
        let (name, suffix) = self.name.rsplit_once('_')?;
        let part = match suffix {
            "bucket" => HistogramPart::Bucket(self.label("le")?.parse().ok().filter(|edge: &f64| !edge.is_nan())?),
            "sum" => HistogramPart::Sum,
            "count" => HistogramPart::Count,
            _ => return None,
        };
        let mut whole = Self { kind: Kind::Histogram, assembled: true, ..self.clone() };
        whole.name.truncate(name.len());
        if suffix == "bucket" {
            whole.labels.remove("le");
        }
        Some((whole, part))
    }

    /// The same for all series that Prometheus scraped from one target.
    pub fn target_digest(&self) -> SeriesId {
        TARGET_LABELS
            .iter()
            .fold(SeriesId::default(), |id, label| id.with(label, self.label(label).unwrap_or_default()))
    }

    /// A digest of the name and of the labels that `keep` accepts.
    pub fn digest(&self, keep: impl Fn(&str) -> bool) -> SeriesId {
        let kept = self.labels.iter().filter(|(label, _)| keep(label));
        kept.fold(SeriesId::default().with("__series__", &self.name), |id, (label, value)| id.with(label, value))
    }
}

/// Labels that collide once normalized are joined with `;`, in the order of their original names.
fn normalize_labels(mut sent: Vec<(&str, &str)>) -> Labels {
    sent.sort_unstable();
    let mut labels = Labels::new();
    for (label, value) in sent {
        labels
            .entry(name::normalize_label(label))
            .and_modify(|joined| *joined = format!("{joined};{value}"))
            .or_insert_with(|| value.to_owned());
    }
    labels
}

fn add_job_and_instance(labels: &mut Labels) {
    let job = match (labels.get("service_namespace"), labels.get("service_name")) {
        (Some(namespace), Some(service)) => Some(format!("{namespace}/{service}")),
        (_, service) => service.cloned(),
    };
    for (label, value) in [("job", job), ("instance", labels.get("service_instance_id").cloned())] {
        if let Some(value) = value {
            labels.entry(label.to_owned()).or_insert(value);
        }
    }
}
