//! An objective's recent events, in the smallest parts that labels tell apart.

use std::time::Duration;

use crate::engine::evaluate::ObjectiveState;
use crate::engine::group::Group;
use crate::engine::ingest::registry::Registry;
use crate::engine::ingest::series::SeriesState;
use crate::engine::plan::CompiledObjective;
use crate::engine::plan::settings::Source;
use crate::engine::senders::interval::{DEADLINE, overdue_after};
use crate::engine::window::event_counts::EventCounts;
use crate::telemetry::Time;
use crate::text::metric_label;

/// A series, or else a whole group.
pub struct Part<'a> {
    pub group: &'a Group,
    series: Option<&'a SeriesState>,
    /// Who sends the series.
    pub sender: Option<&'a str>,
    /// A series may count only the bad events, or only all of them.
    pub events: EventCounts,
    /// The most events that one sampled span stood for.
    pub weight: f64,
    pub is_reporting: bool,
}

impl<'a> Part<'a> {
    /// Only these labels are known in full. A series of spans stands for many that differ in the others.
    pub fn label(&self, label: &str) -> Option<&'a str> {
        let of_series = || self.series?.meta.shareable().find(|(own, _)| *own == label).map(|(_, value)| value);
        self.group.labels.get(label).map(String::as_str).or_else(of_series)
    }

    pub fn name(&self) -> String {
        self.series.map_or_else(|| metric_label("the group ", &self.group.labels), |series| series.meta.label())
    }
}

/// A backend gives only sums. Where `good` is another metric, only a group waits until both have reported.
pub fn counts_by_series(compiled: &CompiledObjective) -> bool {
    compiled.source == Source::Samples && !compiled.has_two_sides
}

/// Those outside quiet environments. `index` is the objective's.
pub fn of<'a>(
    (index, compiled, state): (usize, &CompiledObjective, &'a ObjectiveState),
    registry: &'a Registry,
    now: Time,
) -> Vec<Part<'a>> {
    let mut parts = if counts_by_series(compiled) {
        Vec::from_iter(registry.feeding(index).map(|(series, binding)| {
            let sender = registry.senders.at(series.sender);
            let interval = series.usual_interval(sender);
            let patience: Duration = interval.map_or(compiled.window / 3, overdue_after) + DEADLINE;
            let (events, weight) = binding.recent.events(now, compiled.window);
            let is_reporting = !series.is_left_out && now.since(series.seen_at) <= patience;
            Part {
                group: state.group_at(binding.group),
                series: Some(series),
                sender: Some(sender.name()),
                events,
                weight,
                is_reporting,
            }
        }))
    } else {
        Vec::from_iter(state.loud_groups().map(|(_, group)| {
            let events = group.data.queried_events().or_else(|| judged_events(compiled, group)).unwrap_or_default();
            let is_reporting = !group.data.is_stalled() && group.data.sampled().is_none_or(|it| !it.is_overdue(now));
            Part { group, series: None, sender: None, events, weight: 1.0, is_reporting }
        }))
    };
    parts.retain(|part| !part.group.is_quiet);
    parts
}

/// From the verdict on a ratio.
fn judged_events(compiled: &CompiledObjective, group: &Group) -> Option<EventCounts> {
    let objective = compiled.objective();
    let measured = group.verdict.measured().filter(|it| it.is_whole_or_thin())?;
    let whole = objective.whole_share()?;
    let [bad, low, high] =
        [measured.estimate.value, measured.estimate.low.at, measured.estimate.high.at].map(|value| {
            measured.samples * if objective.source.shows_bad_share { value / whole } else { 1.0 - value / whole }
        });
    Some(EventCounts { total: measured.samples, bad, least_bad: low.min(high), most_bad: low.max(high) })
}
