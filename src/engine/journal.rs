//! What requests have done to series since the last checkpoint, as bytes for the store to append.

use std::time::Duration;

use bytemuck::{cast_slice, pod_collect_to_vec};
use serde_bytes::ByteBuf;

use crate::engine::clock::EngineClock;
use crate::engine::snapshot::{self, JournalEntry, LossCause, ObjectiveId, Save, saved_enum};
use crate::telemetry::k6::RatePart;
use crate::telemetry::unit::Unit;
use crate::telemetry::{Bucket, Event, Histogram, Labels, Point, SenderId, Series, SeriesId, Time, Value};

#[derive(Debug, Default)]
pub struct Journal {
    /// `None` for an engine that is never saved.
    bytes: Option<Vec<u8>>,
    /// What entries are relative to.
    now: Option<(Time, Time)>,
    series: Option<SeriesId>,
    time: Time,
    /// The shortest window that has taken something which the journal lacks.
    pub shortest_left_out: Option<Duration>,
}

impl Journal {
    pub fn start(&mut self) {
        self.bytes.get_or_insert_default();
    }

    /// The entries since the last call, which can be read without those before.
    pub fn take(&mut self) -> Vec<u8> {
        (self.now, self.series) = (None, None);
        self.bytes.as_mut().map(std::mem::take).unwrap_or_default()
    }

    #[inline]
    pub fn leave_out(&mut self, window: Duration) {
        self.shortest_left_out = Some(self.shortest_left_out.map_or(window, |shortest| shortest.min(window)));
    }

    pub fn note_binding(&mut self, id: SeriesId, series: &Series, sender: SenderId, time: Time, clock: EngineClock) {
        self.series = None;
        self.append(None, clock, |_| JournalEntry::Bound(id, sender, time, Box::new(series.save())));
    }

    /// With the request that brought it, so that no restart takes back what people have been told of it.
    pub fn note_loss(
        &mut self,
        objective: &ObjectiveId,
        group: &Labels,
        cause: LossCause,
        known_for: Duration,
        clock: EngineClock,
    ) {
        let lost = snapshot::Lost { objective: objective.clone(), group: group.save(), cause, known_for };
        self.append(None, clock, |_| JournalEntry::Lost(Box::new(lost)));
    }

    pub fn note_left_out(&mut self, id: SeriesId, clock: EngineClock) {
        self.append(Some(id), clock, |_| JournalEntry::LeftOut);
    }

    pub fn note_takeover(&mut self, id: SeriesId, clock: EngineClock) {
        self.append(Some(id), clock, |_| JournalEntry::Takeover);
    }

    pub fn note_point(&mut self, id: SeriesId, point: Point<'_>, clock: EngineClock) {
        let Point { time, start, start_is_of_process, value } = point;
        if start_is_of_process {
            self.append(Some(id), clock, |_| JournalEntry::StartOfProcess);
        }
        self.append(Some(id), clock, |last| {
            let value = match value {
                Value::Number(number) => snapshot::Value::Number(number),
                Value::Event(event) => saved_event(event),
                Value::Histogram(Histogram { count, sum, min, max, buckets, exponential }) => {
                    let buckets: Vec<_> = buckets.iter().map(|it| [it.lower, it.upper, it.count]).collect();
                    let buckets = ByteBuf::from(cast_slice(&buckets));
                    snapshot::Value::Histogram(snapshot::Histogram { count, sum, min, max, buckets, exponential })
                }
                Value::Stale | Value::Invalid(_) => snapshot::Value::Stale,
            };
            let after = |time: Time, other: Time| time.nanos().wrapping_sub(other.nanos());
            JournalEntry::Point(after(time, std::mem::replace(last, time)), start.map(|it| after(it, time)), value)
        });
    }

    #[inline]
    pub fn note_time(&mut self, clock: EngineClock) {
        let Some(bytes) = &mut self.bytes else { return };
        let now = Some((clock.now(), clock.wall()));
        if std::mem::replace(&mut self.now, now) != now {
            self.time = clock.wall();
            snapshot::append(bytes, &JournalEntry::Clock(clock.save()));
        }
    }

    #[inline]
    fn append(&mut self, series: Option<SeriesId>, clock: EngineClock, entry: impl FnOnce(&mut Time) -> JournalEntry) {
        self.note_time(clock);
        let Some(bytes) = &mut self.bytes else { return };
        if let Some(id) = series.filter(|id| self.series.replace(*id) != Some(*id)) {
            snapshot::append(bytes, &JournalEntry::Series(id));
        }
        snapshot::append(bytes, &entry(&mut self.time));
    }
}

/// Enough to tell apart the events of one series at one time.
pub fn short_id(event: Event) -> Option<u32> {
    event.id.map(|id| (id ^ (id >> 32)) as u32)
}

fn saved_event(event: Event) -> snapshot::Value {
    let nanos = (event.value * 1e9 + 0.5) as u64;
    match short_id(event) {
        id if event.attribute != 0 => {
            snapshot::Value::Attribute(event.attribute, id, event.value, event.weight, event.trace)
        }
        Some(id) if event.weight == 1.0 && nanos as f64 / 1e9 == event.value => snapshot::Value::Span(id, nanos),
        id => snapshot::Value::Event(id, event.value, event.weight, event.trace),
    }
}

/// The point of an entry. `last` is the time of the one before, and `buckets` holds its buckets.
pub fn point<'a>(
    (after_last, start, value): (i64, Option<i64>, snapshot::Value),
    last: Time,
    buckets: &'a mut Vec<Bucket>,
) -> Point<'a> {
    let shifted = |time: Time, nanos| Time::from_nanos(time.nanos().wrapping_add(nanos));
    let value = match value {
        snapshot::Value::Number(number) => Value::Number(number),
        snapshot::Value::Event(id, value, weight, trace) => {
            Value::Event(Event { value, weight, trace, id: id.map(u64::from), attribute: 0 })
        }
        snapshot::Value::Attribute(attribute, id, value, weight, trace) => {
            Value::Event(Event { value, weight, trace, id: id.map(u64::from), attribute })
        }
        snapshot::Value::Span(id, nanos) => {
            Value::Event(Event { value: nanos as f64 / 1e9, weight: 1.0, trace: 0, id: Some(id.into()), attribute: 0 })
        }
        snapshot::Value::Histogram(snapshot::Histogram { count, sum, min, max, buckets: bytes, exponential }) => {
            let numbers = pod_collect_to_vec::<_, [f64; 3]>(&bytes).into_iter();
            *buckets = numbers.map(|[lower, upper, count]| Bucket { lower, upper, count }).collect();
            Value::Histogram(Histogram { count, sum, min, max, buckets, exponential })
        }
        snapshot::Value::Stale => Value::Stale,
    };
    let time = shifted(last, after_last);
    Point::since(start.map(|start| shifted(time, start)), time, value)
}

impl Save for Series {
    type Saved = snapshot::Series;

    fn save(&self) -> Self::Saved {
        snapshot::Series {
            name: self.name.clone(),
            declared_unit: self.declared_unit.clone(),
            kind: self.kind.save(),
            protocol: self.protocol.save(),
            labels: self.labels.save(),
            tags: self.tags.clone(),
            assembled: self.assembled,
            usual_time_unit: self.usual_time_unit.and_then(Unit::name).map(str::to_owned),
            rate_part: self.rate_part.save(),
        }
    }

    fn restore(saved: Self::Saved) -> Self {
        Self {
            name: saved.name,
            declared_unit: saved.declared_unit,
            kind: Save::restore(saved.kind),
            protocol: Save::restore(saved.protocol),
            labels: Save::restore(saved.labels),
            tags: saved.tags,
            assembled: saved.assembled,
            usual_time_unit: saved.usual_time_unit.as_deref().and_then(Unit::named),
            rate_part: Save::restore(saved.rate_part),
        }
    }
}

saved_enum!(RatePart: Points, Zero, Nonzero, All, Occurred, Share);
