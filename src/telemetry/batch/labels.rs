//! A batch's labels. Each is copied and hashed once, however many series have it.

use super::{Batch, Slice};
use crate::telemetry::series::{TAG_LABELS, TARGET_LABELS};
use crate::telemetry::{NameId, REPLICA_LABELS, SenderId, SeriesId};

/// A name and a value, in the batch that spelled them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label(u32);

impl Label {
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Debug)]
pub(super) struct Spelling {
    pub digest: SeriesId,
    pub name_id: NameId,
    pub meaning: Meaning,
    name: Slice,
    value: Slice,
    /// What it takes in a series that is spelled out.
    bytes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Meaning {
    Plain,
    /// As in Prometheus, an empty label is absent.
    Empty,
    MetricName,
    Tag,
    Sender,
    /// `le`, with a number.
    Edge(f64),
}

/// The labels of one resource, scope or point.
#[derive(Clone, Copy, Debug, Default)]
pub struct LabelSet {
    pub(super) digest: SeriesId,
    pub(super) attached: Slice,
    pub(super) edge: Option<Label>,
}

impl Batch {
    /// Adds a label to the next sender, scope or point.
    pub fn label(&mut self, name: &str, value: &str) {
        if !value.is_empty() && !self.is_overfull() {
            let label = self.normalize(name, value);
            self.attach(label);
        }
    }

    pub(in crate::telemetry) fn normalize(&mut self, name: &str, value: &str) -> Label {
        let (name, value) = if self.is_overfull() { ("", "") } else { (name, value) };
        let meaning = match name {
            _ if value.is_empty() => Meaning::Empty,
            "__name__" => Meaning::MetricName,
            "le" => value.parse().ok().filter(|edge: &f64| !edge.is_nan()).map_or(Meaning::Plain, Meaning::Edge),
            _ if TAG_LABELS.contains(&name) => Meaning::Tag,
            _ if TARGET_LABELS.contains(&name) || REPLICA_LABELS.contains(&name) => Meaning::Sender,
            _ => Meaning::Plain,
        };
        let name_id = NameId::of(name);
        let bytes = name.len() + value.len() + size_of::<Label>();
        let spelling = Spelling {
            digest: name_id.with(value),
            name_id,
            meaning,
            name: self.keep(name),
            value: self.keep(value),
            bytes,
        };
        self.bytes += size_of::<Spelling>();
        self.spellings.push(spelling);
        // So many spellings would take hundreds of gigabytes.
        Label((self.spellings.len() - 1) as u32)
    }

    #[inline(always)]
    pub(in crate::telemetry) fn attach(&mut self, label: Label) {
        let spelling = &self.spellings[label.index()];
        match spelling.meaning {
            Meaning::Empty => return,
            Meaning::Edge(_) => self.pending.edge = Some(label),
            _ => {}
        }
        self.pending.digest = self.pending.digest.and(spelling.digest);
        self.bytes += spelling.bytes;
        self.attached.push(label);
    }

    /// Counts a label toward the batch's size, without attaching it.
    #[inline]
    pub(in crate::telemetry) fn count(&mut self, label: Label) {
        self.bytes += self.spelling(label).bytes;
    }

    /// Adds labels that were taken to the next point too.
    pub(in crate::telemetry) fn attach_again(&mut self, labels: LabelSet) {
        labels.attached.range().for_each(|index| self.attach(self.attached[index]));
    }

    #[inline]
    pub(in crate::telemetry) fn take_labels(&mut self) -> LabelSet {
        let end = self.attached.len();
        let taken = std::mem::replace(&mut self.pending, LabelSet { attached: Slice(end, end), ..LabelSet::default() });
        LabelSet { attached: Slice(taken.attached.0, end), ..taken }
    }

    #[inline]
    pub(in crate::telemetry) fn is_metric_name(&self, label: Label) -> bool {
        matches!(self.spelling(label).meaning, Meaning::MetricName)
    }

    /// The number in a label `le`.
    #[inline]
    pub(in crate::telemetry) fn edge(&self, label: Label) -> Option<f64> {
        if let Meaning::Edge(edge) = self.spelling(label).meaning { Some(edge) } else { None }
    }

    #[inline]
    pub(in crate::telemetry) fn name_id(&self, label: Label) -> NameId {
        self.spelling(label).name_id
    }

    pub(in crate::telemetry) fn pair(&self, label: Label) -> (&str, &str) {
        let Spelling { name, value, .. } = self.spelling(label);
        (&self.text[name.range()], &self.text[value.range()])
    }

    #[inline]
    pub(super) fn spelling(&self, label: Label) -> &Spelling {
        &self.spellings[label.index()]
    }

    #[inline]
    pub(super) fn each(&self, attached: Slice) -> impl Iterator<Item = Label> {
        self.attached[attached.range()].iter().copied()
    }

    pub(super) fn pairs(&self, attached: Slice) -> impl Iterator<Item = (&str, &str)> {
        self.each(attached).map(|label| self.pair(label))
    }

    #[inline]
    pub(super) fn tags_digest(&self, labels: LabelSet) -> SeriesId {
        self.digest_of(labels, |meaning| matches!(meaning, Meaning::Tag))
    }

    #[inline]
    pub(super) fn sender_named_by(&self, labels: LabelSet) -> SenderId {
        SenderId(self.digest_of(labels, |meaning| matches!(meaning, Meaning::Sender)))
    }

    #[inline]
    fn digest_of(&self, labels: LabelSet, counts: impl Fn(Meaning) -> bool) -> SeriesId {
        let spellings = self.each(labels.attached).map(|label| self.spelling(label));
        spellings.filter(|it| counts(it.meaning)).fold(SeriesId::default(), |digest, it| digest.and(it.digest))
    }
}
