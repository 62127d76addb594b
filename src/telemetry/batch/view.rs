//! What the engine asks of a sample.

use super::{Batch, Exemplar, Extent, Label, MetricHeader, StoredSample, StoredValue};
use crate::telemetry::series::TAG_LABELS;
use crate::telemetry::{
    Histogram, Kind, MetadataCache, NameId, OVERFLOW_LABELS, Point, Protocol, SenderId, Series, SeriesId, Time, Value,
};

/// One point of one series, borrowed from its batch.
#[derive(Clone, Copy)]
pub struct Sample<'a> {
    batch: &'a Batch,
    header: &'a MetricHeader,
    row: &'a StoredSample,
}

/// What the last sample's resource and scope gave to its cache key. Most of a span's labels are theirs.
#[derive(Clone, Debug, Default)]
pub struct SharedKey {
    /// The sender, the digest of both, and whether it was an event, which has other labels that matter.
    origin: Option<(Option<SenderId>, SeriesId, bool)>,
    key: SeriesId,
}

impl<'a> Sample<'a> {
    #[inline]
    pub(super) fn new(batch: &'a Batch, row: &'a StoredSample) -> Self {
        Self { batch, header: &batch.headers[row.metric.0], row }
    }

    #[inline]
    pub fn id(self) -> SeriesId {
        self.header.series_id(self.row.labels)
    }

    /// For a `_bucket` line: an id that all buckets of its histogram share, and its own edge.
    #[inline]
    pub fn bucket(self) -> Option<(SeriesId, f64)> {
        let le = self.edge_label()?;
        Some((self.id().without(self.batch.interned(le).digest).and(SeriesId::ANY_EDGE), self.batch.edge(le)?))
    }

    /// The samples after this `_bucket` line that differ from it only in their edges and counts.
    #[inline]
    pub fn later_buckets(self) -> &'a [(f64, f64)] {
        &self.batch.later_buckets[self.row.later_buckets.range()]
    }

    #[inline]
    fn edge_label(self) -> Option<Label> {
        self.row.labels.edge.filter(|_| self.header.is_buckets)
    }

    /// The same for all series with this name and these requirement tags.
    #[inline]
    pub fn family_id(self) -> SeriesId {
        self.header.resource_scope.tags.and(self.header.digest).and(self.batch.tags_digest(self.row.labels))
    }

    /// A digest of its name, its unit and the labels that `matters` picks, by a name's id or its text.
    /// The buckets of one histogram have the same. `shared` is kept from one sample to the next.
    pub fn cache_key(
        self,
        shared: &mut SharedKey,
        mut matters: impl FnMut(NameId, &dyn Fn() -> &'a str) -> bool,
    ) -> SeriesId {
        let batch = self.batch;
        let edge = self.edge_label();
        let mut of_level = |outer: SeriesId, level| {
            let picked = batch.each(level).filter(|label| Some(*label) != edge);
            let picked = picked.filter(|label| matters(batch.name_id(*label), &|| batch.pair(*label).0));
            picked.fold(outer.nested(), |digest, label| digest.and(batch.interned(label).digest))
        };
        let [resource, scope, own] = self.levels();
        let origin = (self.header.resource_scope.sender, self.header.resource_scope.digest, self.kind().is_events());
        if shared.origin != Some(origin) {
            *shared = SharedKey {
                origin: Some(origin),
                key: [resource, scope].into_iter().fold(SeriesId::default(), &mut of_level),
            };
        }
        let name = edge.map_or(self.header.digest, |_| self.header.digest.and(SeriesId::ANY_EDGE));
        let cache_key = of_level(shared.key.and(name), own);
        if self.batch.protocol == Protocol::Otlp || self.unit().is_empty() {
            cache_key
        } else {
            cache_key.with("__unit__", self.unit())
        }
    }

    /// Of the resource, the scope and the point.
    fn levels(self) -> [Extent; 3] {
        let [resource, scope] = self.header.resource_scope.labels;
        [resource, scope, self.row.labels.attached]
    }

    fn all_labels(self) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.levels().into_iter().flat_map(|level| self.batch.pairs(level))
    }

    /// About what `describe` would take.
    pub fn spelled_bytes(self) -> usize {
        let labels = self.all_labels().map(|(name, value)| name.len() + value.len() + size_of::<[String; 2]>());
        labels.sum::<usize>() + self.name().len() + self.unit().len()
    }

    /// The values of its `requirement` and `req` labels.
    pub fn tags(self) -> impl Iterator<Item = &'a str> {
        self.all_labels().filter(|(label, _)| TAG_LABELS.contains(label)).map(|(_, value)| value)
    }

    #[inline]
    pub fn sender(self) -> SenderId {
        self.header.resource_scope.sender.unwrap_or_else(|| self.batch.sender_named_by(self.row.labels))
    }

    /// Tells apart the processes whose series one sender passes on.
    pub(in crate::telemetry) fn process(self) -> (SenderId, SenderId) {
        (self.sender(), self.batch.sender_named_by(self.row.labels))
    }

    pub fn name(self) -> &'a str {
        &self.batch.text[self.header.name.range()]
    }

    fn unit(self) -> &'a str {
        &self.batch.text[self.header.unit.range()]
    }

    #[inline]
    pub fn kind(self) -> Kind {
        self.header.kind
    }

    #[inline]
    pub fn time(self) -> Time {
        self.row.time
    }

    #[inline]
    pub fn is_stale(self) -> bool {
        matches!(self.row.value, StoredValue::Stale)
    }

    /// Which of its protocol's rules it breaks.
    #[inline]
    pub fn fault(self) -> Option<&'static str> {
        if let StoredValue::Invalid(why) = self.row.value { Some(why) } else { None }
    }

    #[inline(always)]
    pub fn point(self) -> Point<'a> {
        let value = match self.row.value {
            StoredValue::Number(number) => Value::Number(number),
            StoredValue::Histogram(index) => {
                let (histogram, buckets) = &self.batch.histograms[index];
                Value::Histogram(Histogram { buckets: &self.batch.buckets[buckets.range()], ..*histogram })
            }
            StoredValue::Event(event) => Value::Event(event),
            StoredValue::Stale => Value::Stale,
            StoredValue::Invalid(why) => Value::Invalid(why),
        };
        Point {
            time: self.row.time,
            start: self.row.start,
            start_is_of_process: self.header.has_start_of_process,
            value,
        }
    }

    pub fn exemplars(self) -> impl Iterator<Item = Exemplar> {
        let all = &self.batch.exemplars;
        let own = self.batch.rows.element_offset(self.row);
        let from_own = &all[all.partition_point(|(row, _)| Some(*row) < own)..];
        from_own.iter().take_while(move |(row, _)| Some(*row) == own).map(|(_, exemplar)| *exemplar)
    }

    /// The point's own labels, as sent.
    pub fn labels(self) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.batch.pairs(self.row.labels.attached)
    }

    pub fn is_overflow(self) -> bool {
        self.labels().any(|(label, _)| OVERFLOW_LABELS.contains(&label))
    }

    /// Whether it is the `up` that a scraper writes for each target.
    #[inline]
    pub fn is_up(self) -> bool {
        self.header.is_up
    }

    /// Whether this sample shows that its sender was heard.
    #[inline]
    pub fn is_report(self) -> bool {
        match self.row.value {
            StoredValue::Stale | StoredValue::Invalid(_) => false,
            StoredValue::Number(up) if self.header.is_up => up != 0.0,
            _ => !self.header.is_scrapers,
        }
    }

    /// Builds its `Series`. This allocates, so it is for a series' first sample only.
    /// `declared` is what remote write has said of types and units in other requests.
    pub fn describe(self, declared: &MetadataCache) -> Series {
        self.describe_with(declared, |_, value| Some(value))
    }

    pub fn is_log_record(self) -> bool {
        Series::is_log_record(self.name(), self.kind(), self.batch.protocol)
    }

    /// `own` says what becomes of the value of each of the point's own labels.
    pub fn describe_with(self, declared: &MetadataCache, own: impl Fn(&str, &'a str) -> Option<&'a str>) -> Series {
        let protocol = self.batch.protocol;
        let kind_and_unit = match (self.kind(), self.unit()) {
            (Kind::Untyped, "") if protocol == Protocol::RemoteWrite => declared.kind_and_unit(self.name()),
            (kind, "") if protocol == Protocol::RemoteWrite => (kind, declared.kind_and_unit(self.name()).1),
            own => own,
        };
        let [resource, scope] = self.header.resource_scope.labels.map(|level| self.batch.pairs(level).collect());
        let own = self.labels().filter_map(|(label, value)| Some((label, own(label, value)?))).collect();
        Series::new(self.name(), kind_and_unit, protocol, [resource, scope, own])
    }
}
