//! The one place that tells a group's two sources apart.

use std::time::Duration;

use super::context::{EvalContext, Step};
use super::samples::SampleData;
use crate::engine::aggregate::{Aggregated, AggregationBuffers, NoValueReason};
use crate::engine::backend::GroupResult;
use crate::engine::plan::CompiledObjective;
use crate::engine::plan::settings::Source;
use crate::engine::snapshot::{saved_enum, saved_struct};
use crate::engine::watermark::doubt::Absence;
use crate::engine::window::event_counts::EventCounts;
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
    /// Whether the backend had stopped getting samples from its services, when it last had any of it.
    pub is_stalled: bool,
    /// Whether it has had a value outside 0 to 1.
    pub is_no_fraction: bool,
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

    pub fn sampled(&self) -> Option<&SampleData> {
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
            Self::Samples(samples) => samples.timeline.last_data,
            Self::Backend(backend) => backend.last_data,
        }
    }

    /// Where its window ends.
    pub fn data_time(&self) -> Option<Time> {
        match self {
            Self::Samples(samples) => samples.timeline.data_time(),
            Self::Backend(backend) => backend.last_data,
        }
    }

    /// Moves its window's end on. `is_first` begins an evaluation, which is over with the step that `is_last`.
    pub fn next_step(&mut self, compiled: &CompiledObjective, context: &EvalContext<'_>, is_first: bool) -> Step {
        match self {
            Self::Samples(samples) => samples.next_step(compiled, context, is_first),
            Self::Backend(_) => Step { time: context.now, elapsed: context.elapsed, is_last: true },
        }
    }

    pub fn aggregate(
        &mut self,
        compiled: &CompiledObjective,
        step: Step,
        context: &EvalContext<'_>,
        buffers: &mut AggregationBuffers,
    ) -> Aggregated {
        match self {
            Self::Samples(samples) => samples.aggregate(compiled, step, context, buffers),
            Self::Backend(BackendData { failure: Some(reason), .. }) => Aggregated::NoValue(*reason),
            Self::Backend(backend) => backend.result.as_ref().map_or(Aggregated::Missing, |it| it.aggregated),
        }
    }

    /// Of the newest part of the window alone.
    pub fn aggregate_newest(
        &mut self,
        compiled: &CompiledObjective,
        step: Step,
        buffers: &mut AggregationBuffers,
    ) -> Aggregated {
        match self {
            Self::Samples(samples) => samples.aggregate_newest(compiled, step, buffers),
            Self::Backend(backend) => {
                backend.result.as_ref().map_or(Aggregated::Missing, |it| it.newest.unwrap_or(it.aggregated))
            }
        }
    }

    /// Takes the events that the budget has not been given yet, each with their time.
    pub fn take_unbooked(&mut self, step: Step, window: Duration) -> Vec<(Time, EventCounts)> {
        match self {
            Self::Samples(samples) => {
                let unbooked = samples.timeline.take_unbooked();
                samples.timeline.expire(window);
                unbooked
            }
            // A result has the events of a whole window, of which this much is new.
            Self::Backend(BackendData { result: Some(result), is_stalled: false, .. }) => {
                vec![(step.time, result.events.times(step.elapsed.div_duration_f64(window)))]
            }
            Self::Backend(_) => Vec::new(),
        }
    }

    /// Why it has no data. `None` where that can no longer be told.
    pub fn absence(&self, compiled: &CompiledObjective, context: &EvalContext<'_>) -> Option<Absence> {
        match self {
            Self::Samples(samples) => samples.absence(compiled, context),
            Self::Backend(backend) => Some(if backend.is_stalled { Absence::Dead } else { Absence::Idle }),
        }
    }

    /// Lets go of what made it dead.
    pub fn bury(&mut self) {
        match self {
            Self::Samples(samples) => samples.timeline.window.clear(),
            Self::Backend(backend) => backend.is_stalled = false,
        }
    }

    /// Whether it lacks data because nothing has come for a whole window already.
    pub fn has_fallen_silent(&self, compiled: &CompiledObjective, context: &EvalContext<'_>) -> bool {
        match self {
            Self::Samples(samples) => samples.timeline.end().is_some() && samples.is_silent(compiled, context),
            Self::Backend(backend) => backend.is_stalled && backend.result.is_none(),
        }
    }

    /// Whether its backend has stopped getting samples from its services.
    pub fn is_stalled(&self) -> bool {
        matches!(self, Self::Backend(backend) if backend.is_stalled)
    }

    /// The events of the window, where a backend has counted them.
    pub fn queried_events(&self) -> Option<EventCounts> {
        let Self::Backend(BackendData { result, failure: None, .. }) = self else { return None };
        result.as_ref().map(|it| it.events)
    }

    /// Whether a limit is undecided only because increases are extrapolated.
    pub fn is_too_rough(&self) -> bool {
        matches!(self, Self::Backend(BackendData { result: Some(result), .. }) if result.is_too_rough)
    }
}

saved_enum!(GroupData: Samples(samples), Backend(backend));
saved_struct!(BackendData: last_data, is_stalled, is_no_fraction; result, failure);
