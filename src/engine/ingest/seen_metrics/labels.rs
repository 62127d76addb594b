//! The labels of a series that was seen, in little room.

use std::sync::{Arc, LazyLock};

use crate::telemetry::{Labels, NameId, Sample, SeriesId, SharedKey, name};

/// Longer values are command lines and the like, which nobody selects by.
const MAX_VALUE_BYTES: usize = 256;
/// Stands for a value that is not kept.
pub const ELIDED: &str = "…";

/// No two spans or log records are alike, so these labels alone tell their series apart.
const EVENT_LABELS: [&str; 11] = [
    "span_name",
    "span_kind",
    "span_status",
    "http.route",
    "http_route",
    "rpc.system",
    "rpc.system.name",
    "severity",
    "event_name",
    "requirement",
    "req",
];

/// The tags of StatsD's and k6's events are labels like any other.
#[inline]
pub fn has_free_attributes(sample: Sample<'_>) -> bool {
    sample.kind().is_events() && matches!(sample.name(), "span_duration" | "log_records")
}

#[inline]
pub fn event_id(sample: Sample<'_>, shared: &mut SharedKey) -> SeriesId {
    static IDS: LazyLock<[NameId; EVENT_LABELS.len()]> = LazyLock::new(|| EVENT_LABELS.map(NameId::of));
    let ids = &*IDS;
    sample.cache_key(shared, |id, _| ids.contains(&id))
}

/// An event's other attributes differ from one to the next, and may hold anything. Only their names are kept.
pub fn worth_keeping(mut labels: Labels, sample: Sample<'_>) -> Labels {
    let of_one_event =
        sample.labels().filter(|(label, _)| has_free_attributes(sample) && !EVENT_LABELS.contains(label));
    for (label, _) in of_one_event {
        labels.entry(name::normalize_label(label)).and_modify(|value| *value = ELIDED.to_owned());
    }
    for value in labels.values_mut().filter(|value| value.len() > MAX_VALUE_BYTES || value.contains('\0')) {
        *value = ELIDED.to_owned();
    }
    labels.retain(|label, _| !label.contains('\0'));
    labels
}

/// Names and values, each ended by a zero byte. An empty value takes a label of the base away.
#[derive(Clone, Debug)]
pub struct PackedLabels {
    base: Arc<str>,
    own: Box<str>,
}

fn pack<'a>(pairs: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    pairs.flat_map(|(label, value)| [label, "\0", value, "\0"]).collect()
}

fn pairs(packed: &str) -> impl Iterator<Item = (&str, &str)> + Clone {
    let parts = packed.split_terminator('\0');
    parts.clone().step_by(2).zip(parts.skip(1).step_by(2))
}

impl PackedLabels {
    /// Without a `base`, these labels become it.
    pub fn new(labels: &Labels, base: &mut Option<Arc<str>>) -> Self {
        let all = labels.iter().map(|(label, value)| (label.as_str(), value.as_str()));
        let base = Arc::clone(base.get_or_insert_with(|| pack(all.clone()).into()));
        let shared: Vec<_> = pairs(&base).collect();
        let added = all.filter(|pair| shared.binary_search(pair).is_err());
        let removed = shared.iter().filter(|(label, _)| !labels.contains_key(*label)).map(|(label, _)| (*label, ""));
        Self { own: pack(added.chain(removed)).into(), base }
    }

    pub fn unpack(&self) -> Labels {
        let mut labels = Labels::new();
        for (label, value) in pairs(&self.base).chain(pairs(&self.own)) {
            match value {
                "" => labels.remove(label),
                _ => labels.insert(label.to_owned(), value.to_owned()),
            };
        }
        labels
    }

    pub fn base(&self) -> &str {
        &self.base
    }

    pub fn own_bytes(&self) -> usize {
        self.own.len()
    }
}
