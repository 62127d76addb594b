//! What a group keeps of the samples that are sent to it, and the value that they give.

use std::time::Duration;

use hashbrown::HashSet;

use crate::engine::aggregate::estimate::Estimate;
use crate::engine::aggregate::{
    self, Aggregated, AggregationBuffers, Aggregator, InsufficientReason, Measurement, NoValueReason, ValueKind,
};
use crate::engine::plan::CompiledObjective;
use crate::engine::senders::Senders;
use crate::engine::snapshot::saved_struct;
use crate::engine::window::gauges::{Gauges, Staleness};
use crate::engine::window::{Slice, Window};
use crate::objective::{Aggregate, Combine, CrossSeries, GoodOrBad, Objective, SeriesRole};
use crate::telemetry::{SenderId, Time};

#[derive(Clone, Debug)]
pub struct SampleData {
    pub gauges: Gauges,
    window: Window,
    /// What the window gave when it last changed.
    cached: Option<Aggregated>,
    pub series: usize,
    pub cross_series: CrossSeries,
    has_observed_series: bool,
    has_marked_series: bool,
    /// Those that have sent it events. While one of them reports, no events means none happened.
    senders: HashSet<SenderId>,
    /// Since when nothing can have gone uncounted.
    counting_since: Option<Time>,
    pub last_data: Option<Time>,
}

impl SampleData {
    pub fn new(window: Duration) -> Self {
        Self {
            gauges: Gauges::default(),
            window: Window::new(window),
            cached: None,
            series: 0,
            cross_series: CrossSeries::default(),
            has_observed_series: false,
            has_marked_series: false,
            senders: HashSet::new(),
            counting_since: None,
            last_data: None,
        }
    }

    pub fn take_limits(&mut self, limits: &[f64]) {
        self.cached = None;
        self.window.take_limits(limits);
    }

    pub fn connect(&mut self, role: SeriesRole, sender: SenderId) {
        self.series += 1;
        self.note_sender(role, sender);
        match role {
            SeriesRole::Latest(cross_series) => self.cross_series = cross_series,
            SeriesRole::Events(contribution) => self.has_marked_series |= contribution.marked.is_some(),
            SeriesRole::Observations => self.has_observed_series = true,
        }
    }

    pub fn note_sender(&mut self, role: SeriesRole, sender: SenderId) {
        if matches!(role, SeriesRole::Events(_)) {
            self.senders.insert(sender);
        }
    }

    pub fn forget_senders(&mut self, known: &Senders) {
        self.senders.retain(|sender| known.get(*sender).is_some());
    }

    pub fn slice(&mut self, time: Time) -> &mut Slice {
        self.cached = None;
        self.counting_since.get_or_insert(time);
        self.last_data = self.last_data.max(Some(time));
        self.window.slice(time)
    }

    /// A series has come back with a total that says nothing of when its events happened.
    pub fn note_baseline(&mut self, time: Time) {
        if self.window.is_empty() {
            self.counting_since = Some(time);
        }
    }

    pub fn aggregate_newest(&mut self, compiled: &CompiledObjective, buffers: &mut AggregationBuffers) -> Aggregated {
        Aggregator { compiled, min_samples: 0.0, series: self.series, buffers }.read(self.window.newest())
    }

    pub fn aggregate_last_slice(
        &mut self,
        compiled: &CompiledObjective,
        buffers: &mut AggregationBuffers,
    ) -> Aggregated {
        let slices = self.window.all();
        Aggregator { compiled, min_samples: 0.0, series: self.series, buffers }
            .read(&slices[slices.len().saturating_sub(1)..])
    }

    pub fn aggregate(
        &mut self,
        compiled: &CompiledObjective,
        staleness: &Staleness<'_>,
        buffers: &mut AggregationBuffers,
    ) -> Aggregated {
        if self.window.expire(staleness.window_start) {
            self.cached = None;
        }
        let latest = (!self.gauges.is_empty())
            .then(|| {
                aggregate::combine(
                    compiled,
                    self.gauges.live(staleness, self.is_combined(compiled.objective())),
                    self.cross_series,
                )
            })
            .flatten();
        let objective = compiled.objective();
        let series = self.series;
        let from_slices = match self.has_observed_series || !self.senders.is_empty() {
            true => *self.cached.get_or_insert_with(|| {
                Aggregator { compiled, min_samples: objective.min_samples, series, buffers }.read(self.window.all())
            }),
            false => Aggregated::Missing,
        };
        match (latest, from_slices) {
            (Some(latest), _) => Aggregated::Measured(self.with_latest(objective, latest, from_slices)),
            (None, Aggregated::Measured(_)) if self.lacks_good_metric(objective) => {
                Aggregated::NoValue(NoValueReason::GoodNeverSeen)
            }
            (None, Aggregated::Measured(measured)) if objective.is_count_or_rate() && objective.can_be_too_low() => {
                let is_partial = self.counting_since.max(Some(staleness.running_since)) > Some(staleness.window_start);
                Aggregated::Measured(Measurement {
                    insufficient: is_partial.then_some(InsufficientReason::Time),
                    ..measured
                })
            }
            (None, Aggregated::Missing)
                if objective.is_count_or_rate() && !objective.can_be_too_low() && self.has_live_sender(staleness) =>
            {
                Aggregated::Measured(Measurement {
                    estimate: Estimate::exact(0.0),
                    samples: 0.0,
                    kind: ValueKind::Events,
                    insufficient: None,
                })
            }
            (None, aggregated) => aggregated,
        }
    }

    /// Ready-made values stand in for events, and join observations as more of the same.
    fn with_latest(&mut self, objective: &Objective, latest: Estimate, from_slices: Aggregated) -> Measurement {
        let points = self.window.all().iter().map(|slice| slice.points + slice.unbucketed).sum();
        let mut measured =
            Measurement { estimate: latest, samples: points, kind: ValueKind::Latest, insufficient: None };
        if let Aggregated::Measured(Measurement {
            estimate,
            samples,
            kind: ValueKind::Observations,
            insufficient: None,
        }) = from_slices
        {
            measured.samples += samples;
            measured.estimate = match objective.aggregate {
                Aggregate::Max if latest.value >= estimate.high.at => latest,
                Aggregate::Max if latest.value <= estimate.low.at => estimate,
                Aggregate::Min if latest.value <= estimate.low.at => latest,
                Aggregate::Min if latest.value >= estimate.high.at => estimate,
                _ => latest.hull(estimate, aggregate::worse(objective, latest.value, estimate.value)),
            };
        }
        measured
    }

    /// Whether its gauges make one value together, as opposed to one of them being chosen.
    pub fn is_combined(&self, objective: &Objective) -> bool {
        objective.combine.map_or(self.cross_series == CrossSeries::Sum, |it| matches!(it, Combine::Sum | Combine::Mean))
    }

    /// A misspelled `good` metric must not look like a total outage.
    fn lacks_good_metric(&self, objective: &Objective) -> bool {
        !self.has_marked_series
            && matches!(objective.source.good_or_bad, Some(GoodOrBad::Good(_)))
            && objective.source.marks_another_metric()
    }

    fn has_live_sender(&self, staleness: &Staleness<'_>) -> bool {
        self.senders
            .iter()
            .filter_map(|sender| staleness.senders.get(*sender))
            .any(|sender| sender.heard_at > staleness.window_start)
    }
}

saved_struct!(SampleData: gauges, window, series, cross_series, has_observed_series, has_marked_series, senders, counting_since, last_data; cached);
