//! What is known of a series besides its points.
//!
//! A sender's series repeat its labels, and the senders of a service repeat each other's series. So the text is
//! kept in those two halves, and each is shared.

use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use crate::engine::plan::Plan;
use crate::telemetry::unit::Unit;
use crate::telemetry::{Series, Time};
use crate::text;

const MAX_SHOWN_BYTES: usize = 512;
/// How the labels that tell senders apart usually begin. A wrong guess costs only memory.
const SENDER_PREFIXES: [&str; 13] = [
    "instance",
    "job",
    "pod",
    "namespace",
    "container",
    "node",
    "host",
    "cluster",
    "prometheus",
    "service",
    "k8s_",
    "kubernetes_",
    "process_",
];

#[derive(Clone, Debug)]
pub struct SeriesMeta {
    pub(super) description: Arc<Description>,
    pub(super) sender_text: Arc<Text>,
    pub first_seen: Time,
}

/// What a series has in common with its like at other senders.
#[derive(Debug, PartialEq)]
pub struct Description {
    text: Text,
    pub unit: Option<Box<str>>,
    pub usual_time_unit: Option<Box<Unit>>,
    /// The longest window that it feeds.
    pub window: Duration,
}

#[derive(Debug, PartialEq, Hash)]
pub(super) struct Text {
    /// Pieces of `name{label="value"}`. A zero byte stands where the other half goes on.
    label: Box<str>,
    /// The labels that may be named as suspects, and their values, each ended by a zero byte. Its next sample restores them.
    shareable: Box<str>,
}

fn is_of_sender(label: &str) -> bool {
    SENDER_PREFIXES.iter().any(|prefix| label.starts_with(prefix))
}

/// Returns the series' own half, and its sender's.
fn halves<'a>(label: &str, shareable: impl Iterator<Item = (&'a String, &'a String)>) -> [Text; 2] {
    let mut labels = [String::new(), String::new()];
    let mut half = 0;
    for (index, piece) in label.split_inclusive(['{', ',']).enumerate() {
        if half != usize::from(index > 0 && is_of_sender(piece)) {
            labels[half].push('\0');
            half = 1 - half;
        }
        labels[half].push_str(piece);
    }
    let mut suspects = [String::new(), String::new()];
    for (label, value) in shareable.filter(|(_, value)| !value.contains('\0')) {
        suspects[usize::from(is_of_sender(label))].extend([label, "\0", value, "\0"]);
    }
    [0, 1].map(|half| Text { label: labels[half].as_str().into(), shareable: suspects[half].as_str().into() })
}

impl SeriesMeta {
    pub fn new(series: &Series, window: Duration, plan: &Plan, now: Time) -> Self {
        let label = text::metric_label(&series.name, &series.labels);
        Self::labelled(&label[..label.floor_char_boundary(MAX_SHOWN_BYTES)], series, window, plan, now)
    }

    /// The label stays, because a series of events stands for many, and shows its first.
    pub fn update(&mut self, series: &Series, window: Duration, plan: &Plan) {
        *self = Self::labelled(&self.label(), series, window, plan, self.first_seen);
    }

    fn labelled(label: &str, series: &Series, window: Duration, plan: &Plan, first_seen: Time) -> Self {
        let [text, sender_text] = halves(label, plan.shareable(series));
        let unit = series.unit_name().map(Box::from);
        let description = Description { text, unit, usual_time_unit: series.usual_time_unit.map(Box::new), window };
        Self { description: description.into(), sender_text: sender_text.into(), first_seen }
    }

    pub fn restore(label: &str, unit: Option<Box<str>>, window: Duration, first_seen: Time) -> Self {
        let [text, sender_text] = halves(label, std::iter::empty());
        let description = Description { text, unit, usual_time_unit: None, window };
        Self { description: description.into(), sender_text: sender_text.into(), first_seen }
    }

    /// `name{label="value"}`, as `explain` shows it.
    pub fn label(&self) -> String {
        let mut of_sender = self.sender_text.label.split('\0');
        let mut label = String::with_capacity(self.text.label.len() + self.sender_text.label.len());
        label.extend(self.text.label.split('\0').flat_map(|own| [own, of_sender.next().unwrap_or_default()]));
        label
    }

    pub fn shareable(&self) -> impl Iterator<Item = (&str, &str)> {
        let mut parts = [&self.text, &*self.sender_text].into_iter().flat_map(|it| it.shareable.split_terminator('\0'));
        std::iter::from_fn(move || parts.next().zip(parts.next()))
    }

    pub fn name(&self) -> &str {
        self.text.label.split(['{', '\0']).next().unwrap_or_default()
    }
}

impl Deref for SeriesMeta {
    type Target = Description;

    fn deref(&self) -> &Description {
        &self.description
    }
}

impl Hash for Description {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.text, &self.unit).hash(state);
    }
}
