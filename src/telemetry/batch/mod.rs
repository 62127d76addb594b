//! The decoded samples of one request, in a few flat buffers.

mod labels;
mod view;

use std::ops::Range;

pub use labels::{Label, LabelSet};
pub use view::{Sample, SharedKey};

use super::{Bucket, Event, Family, Histogram, Kind, Malformed, Point, Protocol, SenderId, SeriesId, Time, Value};
use labels::InternedLabel;

/// A small body can name one large label many times, so its decoded size has a limit of its own.
const MAX_DECODED_BYTES: usize = 160 << 20;

/// A whole request is decoded before any of it is used, so a malformed one changes nothing and no
/// lock is held while decoding.
#[derive(Debug)]
pub struct Batch {
    protocol: Protocol,
    text: String,
    /// A decoder interns a label once, and attaches it to many series.
    interned_labels: Vec<InternedLabel>,
    attached: Vec<Label>,
    /// The labels of the next resource, scope or series.
    pending: LabelSet,
    headers: Vec<MetricHeader>,
    rows: Vec<StoredSample>,
    /// Each without its buckets, and where those are.
    histograms: Vec<(Histogram<'static>, Extent)>,
    buckets: Vec<Bucket>,
    /// Edges and running counts.
    later_buckets: Vec<(f64, f64)>,
    /// Each with the index of its row, ascending.
    exemplars: Vec<(usize, Exemplar)>,
    /// What all this takes, if each series' labels are copied into a `Series`.
    bytes: usize,
    /// Types and units that hold for later requests too.
    pub declarations: Vec<(String, Family)>,
    /// The sender whose earlier gauges this batch replaces.
    pub replaces: Option<(SenderId, Replaced)>,
    /// How many more samples were sent, and left unread because no objective wants them.
    pub unread: u64,
    /// Whether the receiver has dropped some of this protocol's input since the batch before.
    pub follows_loss: bool,
    pub handover: Option<Handover>,
    /// When the process whose totals it holds began, if a page has said so.
    pub process_start: Option<Time>,
}

/// When a target's labels change, one scrape is taken under both, so that no event is lost or counted twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Handover {
    /// The old labels take only its totals.
    Last,
    /// For the new labels, its totals are baselines.
    First,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Replaced {
    All,
    /// Those with a name that the batch has.
    SameNames,
}

#[derive(Clone, Copy, Debug, Default)]
struct Extent(usize, usize);

impl Extent {
    fn range(self) -> Range<usize> {
        self.0..self.1
    }
}

/// The labels that many series share: a resource and scope, a scrape target, or a push's path.
#[derive(Clone, Copy, Debug, Default)]
pub struct ResourceScope {
    digest: SeriesId,
    tags: SeriesId,
    /// `None` where each series names its own sender, by `job` and `instance`.
    sender: Option<SenderId>,
    labels: [Extent; 2],
    has_edge: bool,
}

/// One event behind a sample, and its trace.
#[derive(Clone, Copy, Debug)]
pub struct Exemplar {
    pub value: f64,
    pub trace_id: [u8; 16],
}

/// A name, unit and kind from one resource and scope.
#[derive(Clone, Copy, Debug)]
pub struct MetricRef(usize);

#[derive(Debug)]
struct MetricHeader {
    resource_scope: ResourceScope,
    /// Of the name, and in OTLP and StatsD of the unit and kind.
    digest: SeriesId,
    name: Extent,
    unit: Extent,
    kind: Kind,
    /// Whether its series are the `_bucket` lines of histograms.
    is_buckets: bool,
    /// A scraper writes `up` and `scrape_*` for a failed scrape too.
    is_up: bool,
    is_scrapers: bool,
    has_start_of_process: bool,
}

impl MetricHeader {
    #[inline]
    fn series_id(&self, labels: LabelSet) -> SeriesId {
        self.resource_scope.digest.and(self.digest).and(labels.digest)
    }
}

#[derive(Debug)]
struct StoredSample {
    metric: MetricRef,
    labels: LabelSet,
    time: Time,
    start: Option<Time>,
    value: StoredValue,
    later_buckets: Extent,
}

/// A `Value` in less room.
#[derive(Clone, Copy, Debug)]
enum StoredValue {
    Number(f64),
    Histogram(usize),
    Event(Event),
    Stale,
    Invalid(&'static str),
}

impl Batch {
    pub fn new(protocol: Protocol) -> Self {
        Self {
            protocol,
            text: String::new(),
            interned_labels: Vec::new(),
            attached: Vec::new(),
            pending: LabelSet::default(),
            headers: Vec::new(),
            rows: Vec::new(),
            histograms: Vec::new(),
            buckets: Vec::new(),
            later_buckets: Vec::new(),
            exemplars: Vec::new(),
            bytes: 0,
            declarations: Vec::new(),
            replaces: None,
            unread: 0,
            follows_loss: false,
            handover: None,
            process_start: None,
        }
    }

    /// Makes it a new batch that keeps its room.
    pub fn renew(&mut self, protocol: Protocol) {
        self.protocol = protocol;
        self.exemplars.clear();
        let Self {
            text,
            interned_labels,
            attached,
            headers,
            rows,
            histograms,
            buckets,
            later_buckets,
            declarations,
            ..
        } = self;
        text.clear();
        interned_labels.clear();
        attached.clear();
        headers.clear();
        rows.clear();
        histograms.clear();
        buckets.clear();
        later_buckets.clear();
        declarations.clear();
        self.pending = LabelSet::default();
        self.bytes = 0;
        self.replaces = None;
        self.unread = 0;
        self.follows_loss = false;
        self.handover = None;
        self.process_start = None;
    }

    /// No less than what it holds.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn protocol(&self) -> Protocol {
        self.protocol
    }

    /// How many samples were sent. Some may be the `later_buckets` of others.
    pub fn len(&self) -> usize {
        self.rows.len() + self.later_buckets.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// How many of its points are whole histograms.
    pub fn histograms(&self) -> usize {
        let has_any = self.headers.iter().any(|header| header.kind.is_histogram());
        if has_any { self.samples().filter(|sample| sample.kind().is_histogram()).count() } else { 0 }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.headers.iter().map(|header| &self.text[header.name.range()])
    }

    pub fn samples(&self) -> impl Iterator<Item = Sample<'_>> {
        self.rows.iter().map(|row| Sample::new(self, row))
    }

    pub fn sample(&self, index: usize) -> Option<Sample<'_>> {
        self.rows.get(index).map(|row| Sample::new(self, row))
    }

    /// Makes a sender of the labels added so far. `channel` tells apart senders with equal labels.
    pub fn sender(&mut self, channel: &str) -> ResourceScope {
        let resource_scope = self.scope(ResourceScope::default());
        let digest = resource_scope.digest.with("", channel);
        ResourceScope {
            digest,
            sender: Some(SenderId(digest)),
            labels: [resource_scope.labels[1], Extent::default()],
            ..resource_scope
        }
    }

    /// Says that this batch replaces what the sender of `resource_scope` sent before.
    pub fn replace(&mut self, resource_scope: ResourceScope, replaced: Replaced) {
        self.replaces = resource_scope.sender.map(|sender| (sender, replaced));
    }

    /// Narrows `resource_scope` by the labels added so far.
    pub fn scope(&mut self, resource_scope: ResourceScope) -> ResourceScope {
        let labels = self.take_labels();
        ResourceScope {
            digest: resource_scope.digest.and(labels.digest),
            tags: resource_scope.tags.and(self.tags_digest(labels)),
            sender: resource_scope.sender,
            labels: [resource_scope.labels[0], labels.attached],
            has_edge: resource_scope.has_edge || self.pairs(labels.attached).any(|(name, _)| name == "le"),
        }
    }

    pub fn metric(&mut self, resource_scope: ResourceScope, name: &str, unit: &str, kind: Kind) -> MetricRef {
        let (name, unit) = if self.is_overfull() { ("", "") } else { (name, unit) };
        let mut digest = SeriesId::default().with("__name__", name).with_code(self.protocol as u8);
        if matches!(self.protocol, Protocol::Otlp | Protocol::Statsd) {
            // These let instruments of another type or unit share a name.
            digest = digest.with("__unit__", unit).with_code(0x40 + kind as u8);
        }
        let header = MetricHeader {
            resource_scope,
            digest,
            name: self.store(name),
            unit: self.store(unit),
            kind,
            is_buckets: name.ends_with("_bucket")
                && matches!(kind, Kind::Part | Kind::Untyped)
                && !resource_scope.has_edge,
            is_up: name == "up" && self.protocol != Protocol::Statsd,
            has_start_of_process: false,
            is_scrapers: name.starts_with("scrape_"),
        };
        self.bytes += size_of::<MetricHeader>();
        self.headers.push(header);
        MetricRef(self.headers.len() - 1)
    }

    /// What `Sample::id` gives for its points.
    #[inline]
    pub(super) fn series_id(&self, metric: MetricRef, labels: LabelSet) -> SeriesId {
        self.headers[metric.0].series_id(labels)
    }

    /// Adds a point to the series that `metric` and the labels added so far describe.
    #[inline]
    pub fn push(&mut self, metric: MetricRef, point: Point<'_>) {
        let labels = self.take_labels();
        self.push_to(metric, labels, point);
    }

    #[inline(always)]
    pub(super) fn push_to(&mut self, metric: MetricRef, labels: LabelSet, Point { time, start, value, .. }: Point<'_>) {
        if self.is_overfull() {
            return;
        }
        let range = labels.edge.and_then(|label| self.range(label)).filter(|_| self.headers[metric.0].is_buckets);
        let value = match value {
            Value::Number(count) if let Some(bucket) = range => self.store_histogram(&Histogram {
                count,
                buckets: &[Bucket { count, ..bucket }],
                ..Histogram::default()
            }),
            Value::Number(number) => StoredValue::Number(number),
            Value::Histogram(histogram) => self.store_histogram(&histogram),
            Value::Event(event) => StoredValue::Event(event),
            Value::Stale => StoredValue::Stale,
            Value::Invalid(why) => StoredValue::Invalid(why),
        };
        self.bytes += size_of::<StoredSample>();
        let later_buckets = Extent(self.later_buckets.len(), self.later_buckets.len());
        self.rows.push(StoredSample { metric, labels, time, start, value, later_buckets });
    }

    /// For the sample that is pushed next.
    pub(super) fn add_exemplar(&mut self, exemplar: Exemplar) {
        self.exemplars.push((self.rows.len(), exemplar));
        self.bytes += size_of::<(usize, Exemplar)>();
    }

    /// Adds a sample that differs from the last one only in its `le` and its value, if both are
    /// sound buckets. Returns whether it did.
    #[inline(always)]
    pub(super) fn add_bucket(&mut self, le: Label, count: f64) -> bool {
        let (Some(edge), Some(row)) = (self.edge(le), self.rows.last_mut()) else { return false };
        let is_sound = self.headers[row.metric.0].is_buckets
            && matches!(row.value, StoredValue::Number(_))
            && (0.0..f64::INFINITY).contains(&count);
        if is_sound {
            self.later_buckets.push((edge, count));
            row.later_buckets.1 += 1;
            self.bytes += size_of::<(f64, f64)>();
        }
        is_sound
    }

    fn store_histogram(&mut self, histogram: &Histogram<'_>) -> StoredValue {
        let buckets = Extent(self.buckets.len(), self.buckets.len() + histogram.buckets.len());
        self.buckets.extend_from_slice(histogram.buckets);
        self.histograms.push((Histogram { buckets: &[], ..*histogram }, buckets));
        self.bytes += size_of_val(histogram.buckets) + size_of::<(Histogram<'_>, Extent)>();
        StoredValue::Histogram(self.histograms.len() - 1)
    }

    pub(super) fn declare(&mut self, name: String, family: Family) {
        self.bytes += name.len() + family.unit.len() + size_of::<(String, Family)>();
        self.declarations.push((name, family));
    }

    /// An overfull batch takes nothing more. A recording is its user's own file, and has no limit.
    #[inline]
    fn is_overfull(&self) -> bool {
        self.bytes > MAX_DECODED_BYTES && self.protocol != Protocol::Recording
    }

    #[inline]
    pub(super) fn check_size(&self) -> Result<(), Malformed> {
        if self.is_overfull() { Err(Malformed::too_much(MAX_DECODED_BYTES)) } else { Ok(()) }
    }

    pub(super) fn set_start(&mut self, index: usize, start: Time) {
        if let Some(row) = self.rows.get_mut(index) {
            row.start = Some(start);
        }
    }

    /// Gives the totals that have no start time that of their process.
    pub(super) fn set_process_starts(&mut self, start_of: impl Fn(Sample<'_>) -> Option<Time>) {
        for index in 0..self.rows.len() {
            let row = &self.rows[index];
            let header = &self.headers[row.metric.0];
            // A histogram has the start of its `_count`.
            let is_total = !header.is_buckets && !matches!(header.kind, Kind::Gauge | Kind::Quantile);
            if is_total
                && row.start.is_none()
                && let Some(start) = start_of(Sample::new(self, row))
            {
                self.headers[row.metric.0].has_start_of_process = true;
                self.rows[index].start = Some(start);
            }
        }
    }

    fn store(&mut self, text: &str) -> Extent {
        let start = self.text.len();
        self.text.push_str(text);
        self.bytes += text.len();
        Extent(start, self.text.len())
    }
}
