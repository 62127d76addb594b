//! A batch's labels. Each is copied and hashed once, however many series have it.

use super::{Batch, Extent};
use crate::telemetry::series::{TAG_LABELS, TARGET_LABELS};
use crate::telemetry::{Bucket, NameId, OVERFLOW_LABELS, RANGE_LABEL, REPLICA_LABELS, SenderId, SeriesId};

/// A name and a value, in the batch that interned them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label(u32);

impl Label {
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Debug)]
pub(super) struct InternedLabel {
    pub digest: SeriesId,
    pub name_id: NameId,
    pub kind: LabelKind,
    name: Extent,
    value: Extent,
    /// What it takes in a `Series`.
    bytes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum LabelKind {
    Plain,
    /// As in Prometheus, an empty label is absent.
    Empty,
    MetricName,
    /// A tag, or the mark of an overflow, which may stand for any.
    Tag,
    Sender,
    /// `le`, with a number.
    Edge(f64),
    /// `vmrange`, with two.
    Range,
}

/// The labels of one resource, scope or point.
#[derive(Clone, Copy, Debug, Default)]
pub struct LabelSet {
    pub(super) digest: SeriesId,
    pub(super) attached: Extent,
    pub(super) edge: Option<Label>,
}

impl Batch {
    /// Adds a label to the next sender, scope or point.
    pub fn label(&mut self, name: &str, value: &str) {
        if !value.is_empty() && !self.is_overfull() {
            let label = self.intern(name, value);
            self.attach(label);
        }
    }

    pub(in crate::telemetry) fn intern(&mut self, name: &str, value: &str) -> Label {
        let (name, value) = if self.is_overfull() { ("", "") } else { (name, value) };
        let kind = match name {
            _ if value.is_empty() => LabelKind::Empty,
            "__name__" => LabelKind::MetricName,
            "le" => value.parse().ok().filter(|edge: &f64| !edge.is_nan()).map_or(LabelKind::Plain, LabelKind::Edge),
            RANGE_LABEL if Bucket::of_range(value).is_some() => LabelKind::Range,
            _ if TAG_LABELS.contains(&name) || OVERFLOW_LABELS.contains(&name) => LabelKind::Tag,
            _ if TARGET_LABELS.contains(&name) || REPLICA_LABELS.contains(&name) => LabelKind::Sender,
            _ => LabelKind::Plain,
        };
        let name_id = NameId::of(name);
        let bytes = name.len() + value.len() + size_of::<Label>();
        let interned = InternedLabel {
            digest: name_id.with(value),
            name_id,
            kind,
            name: self.store(name),
            value: self.store(value),
            bytes,
        };
        self.bytes += size_of::<InternedLabel>();
        self.interned_labels.push(interned);
        // So many labels would take hundreds of gigabytes.
        Label((self.interned_labels.len() - 1) as u32)
    }

    #[inline(always)]
    pub(in crate::telemetry) fn attach(&mut self, label: Label) {
        let interned = &self.interned_labels[label.index()];
        match interned.kind {
            LabelKind::Empty => return,
            LabelKind::Edge(_) | LabelKind::Range => self.pending.edge = Some(label),
            _ => {}
        }
        self.pending.digest = self.pending.digest.and(interned.digest);
        self.bytes += interned.bytes;
        self.attached.push(label);
    }

    /// Counts a label toward the batch's size, without attaching it.
    #[inline]
    pub(in crate::telemetry) fn count(&mut self, label: Label) {
        self.bytes += self.interned(label).bytes;
    }

    /// Adds labels that were taken to the next point too.
    pub(in crate::telemetry) fn attach_again(&mut self, labels: LabelSet) {
        for index in labels.attached.range() {
            self.attach(self.attached[index]);
        }
    }

    #[inline]
    pub(in crate::telemetry) fn take_labels(&mut self) -> LabelSet {
        let end = self.attached.len();
        let taken =
            std::mem::replace(&mut self.pending, LabelSet { attached: Extent(end, end), ..LabelSet::default() });
        LabelSet { attached: Extent(taken.attached.0, end), ..taken }
    }

    #[inline]
    pub(in crate::telemetry) fn is_metric_name(&self, label: Label) -> bool {
        matches!(self.interned(label).kind, LabelKind::MetricName)
    }

    /// The bucket that a label `vmrange` names.
    #[inline]
    pub(super) fn range(&self, label: Label) -> Option<Bucket> {
        (self.interned(label).kind == LabelKind::Range).then(|| Bucket::of_range(self.pair(label).1))?
    }

    /// The number in a label `le`.
    #[inline]
    pub(in crate::telemetry) fn edge(&self, label: Label) -> Option<f64> {
        if let LabelKind::Edge(edge) = self.interned(label).kind { Some(edge) } else { None }
    }

    #[inline]
    pub(in crate::telemetry) fn name_id(&self, label: Label) -> NameId {
        self.interned(label).name_id
    }

    pub(in crate::telemetry) fn pair(&self, label: Label) -> (&str, &str) {
        let InternedLabel { name, value, .. } = self.interned(label);
        (&self.text[name.range()], &self.text[value.range()])
    }

    #[inline]
    pub(super) fn interned(&self, label: Label) -> &InternedLabel {
        &self.interned_labels[label.index()]
    }

    #[inline]
    pub(super) fn each(&self, attached: Extent) -> impl Iterator<Item = Label> {
        self.attached[attached.range()].iter().copied()
    }

    pub(super) fn pairs(&self, attached: Extent) -> impl Iterator<Item = (&str, &str)> {
        self.each(attached).map(|label| self.pair(label))
    }

    #[inline]
    pub(super) fn tags_digest(&self, labels: LabelSet) -> SeriesId {
        self.digest_of(labels, |kind| matches!(kind, LabelKind::Tag))
    }

    #[inline]
    pub(super) fn sender_named_by(&self, labels: LabelSet) -> SenderId {
        SenderId(self.digest_of(labels, |kind| matches!(kind, LabelKind::Sender)))
    }

    #[inline]
    fn digest_of(&self, labels: LabelSet, counts: impl Fn(LabelKind) -> bool) -> SeriesId {
        let interned_labels = self.each(labels.attached).map(|label| self.interned(label));
        interned_labels.filter(|it| counts(it.kind)).fold(SeriesId::default(), |digest, it| digest.and(it.digest))
    }
}
