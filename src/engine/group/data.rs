//! The one place that tells a group's two sources apart.

use std::time::Duration;

use super::samples::SampleData;
use crate::engine::aggregate::{Aggregated, AggregationBuffers, NoValueReason};
use crate::engine::backend::GroupResult;
use crate::engine::plan::CompiledObjective;
use crate::engine::plan::settings::Source;
use crate::engine::snapshot::{saved_enum, saved_struct};
use crate::engine::window::event_counts::EventCounts;
use crate::engine::window::gauges::Staleness;
use crate::telemetry::Time;

#[derive(Clone, Debug)]
#[expect(
    clippy::large_enum_variant,
    reason = "every sample reaches the large one, and a box would be a wait for memory"
)]
pub enum GroupData {
    Samples(SampleData),
    Backend(BackendData),
}

#[derive(Clone, Debug, Default)]
pub struct BackendData {
    /// Its part of the last result.
    pub result: Option<Box<GroupResult>>,
    /// Why no result stands now.
    pub failure: Option<NoValueReason>,
    pub last_data: Option<Time>,
}

impl GroupData {
    pub fn new(compiled: &CompiledObjective) -> Self {
        match compiled.source {
            Source::Samples => Self::Samples(SampleData::new(compiled.window)),
            Source::Backend => Self::Backend(BackendData::default()),
        }
    }

    #[inline]
    pub fn samples(&mut self) -> Option<&mut SampleData> {
        if let Self::Samples(samples) = self { Some(samples) } else { None }
    }

    pub fn backend(&mut self) -> Option<&mut BackendData> {
        if let Self::Backend(backend) = self { Some(backend) } else { None }
    }

    pub fn has_series(&self) -> bool {
        match self {
            Self::Samples(samples) => samples.series > 0,
            Self::Backend(backend) => backend.result.is_some(),
        }
    }

    /// The time of its newest sample, however old.
    pub fn last_data(&self) -> Option<Time> {
        match self {
            Self::Samples(samples) => samples.last_data,
            Self::Backend(backend) => backend.last_data,
        }
    }

    pub fn aggregate(
        &mut self,
        compiled: &CompiledObjective,
        staleness: &Staleness<'_>,
        buffers: &mut AggregationBuffers,
    ) -> Aggregated {
        match self {
            Self::Samples(samples) => samples.aggregate(compiled, staleness, buffers),
            Self::Backend(BackendData { failure: Some(reason), .. }) => Aggregated::NoValue(*reason),
            Self::Backend(backend) => backend.result.as_ref().map_or(Aggregated::Missing, |it| it.aggregated),
        }
    }

    /// Of the newest part of the window alone.
    pub fn aggregate_newest(&mut self, compiled: &CompiledObjective, buffers: &mut AggregationBuffers) -> Aggregated {
        match self {
            Self::Samples(samples) => samples.aggregate_newest(compiled, buffers),
            Self::Backend(backend) => {
                backend.result.as_ref().map_or(Aggregated::Missing, |it| it.newest.unwrap_or(it.aggregated))
            }
        }
    }

    /// The events of the last `elapsed` that the budget has not been given as they came.
    pub fn unbooked_events(&self, elapsed: Duration, window: Duration) -> EventCounts {
        match self {
            Self::Backend(BackendData { result: Some(result), .. }) => {
                result.events.times(elapsed.div_duration_f64(window))
            }
            _ => EventCounts::default(),
        }
    }

    /// Whether a limit is undecided only because increases are extrapolated.
    pub fn is_too_rough(&self) -> bool {
        matches!(self, Self::Backend(BackendData { result: Some(result), .. }) if result.is_too_rough)
    }
}

saved_enum!(GroupData: Samples(samples), Backend(backend));
saved_struct!(BackendData: last_data; result, failure);
