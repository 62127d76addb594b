//! A series to and from its saved form, which shares nothing.

use super::SeriesState;
use super::meta::SeriesMeta;
use crate::engine::pages::Paged;
use crate::engine::snapshot::{self, Save, saved_enum};
use crate::telemetry::{Kind, Protocol};

impl Paged for SeriesState {
    const NAME: &str = snapshot::SERIES;
    const PER_PAGE: usize = 128;
}

impl Save for SeriesState {
    type Saved = snapshot::SeriesState;

    fn save(&self) -> Self::Saved {
        Self::Saved {
            id: self.id,
            kind: self.kind.save(),
            meta: snapshot::SeriesMeta {
                label: self.meta.label().into(),
                unit: self.meta.unit.clone(),
                protocol: self.protocol.save(),
                first_seen: self.meta.first_seen,
            },
            sender: self.sender,
            replica_slots: self.replica_slots.save(),
            bindings: self.bindings.save(),
            histogram: self.histogram.save(),
            seen_at: self.seen_at,
            window: self.meta.window,
            is_returning: self.is_returning,
            is_standby: self.is_standby,
            has_increased: self.has_increased,
            is_left_out: self.is_left_out,
            sequence: self.sequence.save(),
            intervals: self.intervals.save(),
            baselines: self.baselines.save(),
            taken: self.taken.as_ref().map(|taken| taken.0.save()).unwrap_or_default(),
            family: self.family,
        }
    }

    fn restore(saved: Self::Saved) -> Self {
        let snapshot::SeriesMeta { label, unit, protocol, first_seen } = saved.meta;
        Self {
            id: saved.id,
            kind: Save::restore(saved.kind),
            protocol: Save::restore(protocol),
            meta: SeriesMeta::restore(&label, unit, saved.window, first_seen),
            sender: saved.sender,
            replica_slots: Save::restore(saved.replica_slots),
            bindings: Save::restore(saved.bindings),
            histogram: Save::restore(saved.histogram),
            seen_at: saved.seen_at,
            is_outdated: false,
            is_partial: false,
            is_returning: saved.is_returning,
            is_standby: saved.is_standby,
            has_increased: saved.has_increased,
            is_left_out: saved.is_left_out,
            sequence: Save::restore(saved.sequence),
            intervals: Save::restore(saved.intervals),
            baselines: Save::restore(saved.baselines),
            taken: (!saved.taken.is_empty()).then(|| Box::new(super::Taken(saved.taken.into()))),
            family: saved.family,
        }
    }
}

saved_enum!(Kind: Gauge, UpDown, DeltaUpDown, Counter, DeltaCounter, Histogram, DeltaHistogram, Quantile, Part, Untyped,
    GaugeHistogram, Measurements, Increments, Flags, UntypedEvents);
saved_enum!(Protocol: Otlp, Scrape, RemoteWrite, K6RemoteWrite, Push, Recording, Statsd);
