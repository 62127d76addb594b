//! Binding a series to the groups that it feeds.

use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use smallvec::SmallVec;

use super::appender::Appender;
use super::appender::events::Counted;
use super::outcome::SampleOutcome;
use crate::engine::evidence::loss::LossCause;
use crate::engine::evidence::recent::Recent;
use crate::engine::group::samples::SampleData;
use crate::engine::plan::limits::{Limit, MAX_GROUP_VALUE_BYTES, MAX_LABELS, SWEEP_EVERY};
use crate::engine::plan::room;
use crate::engine::senders::Senders;
use crate::engine::snapshot::{self, Save, saved_enum, saved_struct};
use crate::engine::types::DropReason;
use crate::engine::watermark::progress::{Cadence, Progress};
use crate::engine::watermark::stream::Framing;
use crate::engine::watermark::{StreamKey, StreamSlot};
use crate::objective::{Contribution, CrossSeries, Measure, Mismatch, NoData, SeriesRole};
use crate::telemetry::unit::Scale;
use crate::telemetry::{Labels, Protocol, REPLICA_LABELS, Series, SeriesId};

#[derive(Clone, Debug)]
pub struct GroupBinding {
    pub(super) feed: Arc<Feed>,
    pub slot: StreamSlot,
    pub recent: Recent,
}

/// Which group a series feeds, and how. Most series of a group share one.
#[derive(Clone, Debug, PartialEq)]
pub struct Feed {
    pub role: SeriesRole,
    pub objective: usize,
    pub group: usize,
    pub(super) scale: Scale,
}

impl GroupBinding {
    fn new(feed: Feed, slot: StreamSlot) -> Self {
        Self { feed: feed.into(), slot, recent: Recent::default() }
    }

    pub fn move_to(&mut self, objective: usize) {
        if self.objective != objective {
            Arc::make_mut(&mut self.feed).objective = objective;
        }
    }
}

impl Deref for GroupBinding {
    type Target = Feed;

    fn deref(&self) -> &Feed {
        &self.feed
    }
}

impl Hash for Feed {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.objective, self.group).hash(state);
    }
}

pub type GroupBindings = SmallVec<[GroupBinding; 1]>;

pub struct Connection {
    pub bindings: GroupBindings,
    /// Whether a limit has kept the series from some other objective.
    pub is_partial: bool,
}

impl Connection {
    pub fn longest_window(&self, appender: &Appender<'_>) -> Duration {
        self.bindings.iter().map(|binding| appender.window_of(binding)).max().unwrap_or_default()
    }
}

fn cadence(series: &Series, role: SeriesRole) -> Cadence {
    match series.kind {
        kind if kind.is_events() => Cadence::Events,
        kind if kind.is_delta() => Cadence::Delta,
        _ if series.protocol == Protocol::Statsd => Cadence::Pushed,
        kind if series.protocol == Protocol::Push && !kind.is_histogram() && !matches!(role, SeriesRole::Events(_)) => {
            Cadence::Pushed
        }
        _ => Cadence::Periodic,
    }
}

impl Appender<'_> {
    /// Binds a series to every objective that takes it and is not in `bindings` yet. `others` is how
    /// many more series are kept.
    pub fn connect(
        &mut self,
        series: &Series,
        sender: usize,
        senders: &mut Senders,
        mut bindings: GroupBindings,
        others: usize,
    ) -> Result<Connection, SampleOutcome> {
        let limits = &self.plan.settings().limits;
        let (mut turned_away, mut refusing) = (Vec::new(), Vec::new());
        let mut outcome = SampleOutcome::Unmatched;
        for (index, bound) in self.plan.bind(series) {
            let compiled = &self.plan.objectives()[index];
            let objective = compiled.objective();
            let state = &mut self.objectives[index];
            let matched = match bound {
                _ if bindings.iter().any(|binding| binding.objective == index) => continue,
                Ok(matched) if matched.is_guessed && !state.is_fed_by(sender) => continue,
                Ok(matched) => matched,
                Err(Mismatch::Refused(why)) => {
                    state.warnings.refuse(why, self.now);
                    refusing.push(index);
                    outcome = SampleOutcome::Dropped(DropReason::Unusable);
                    continue;
                }
                Err(mismatch) => {
                    state.note_mismatch(objective, series, mismatch);
                    continue;
                }
            };
            let naming =
                ["job", "instance"].iter().chain(&REPLICA_LABELS).filter_map(|label| series.labels.get(*label));
            let is_oversized = series.labels.len() > MAX_LABELS
                || matched.group.values().chain(naming).any(|value| value.len() > MAX_GROUP_VALUE_BYTES);
            let limit = is_oversized.then_some(Limit::Labels).or((others >= limits.series).then_some(Limit::Series));
            let limit = limit.or_else(|| state.limit_for(&matched.group, limits));
            if let Some(limit) = limit.or(self.room.is_full().then_some(Limit::Memory)) {
                turned_away.push((index, matched.group, limit));
                continue;
            }
            let key = StreamKey {
                sender,
                framing: Framing::of(series.protocol),
                is_of_events: series.kind.is_events(),
                lane: 0,
            };
            let progress = Progress::new(cadence(series, matched.role), matches!(matched.role, SeriesRole::Latest(_)));
            let is_quiet = self.plan.is_quiet(&matched.group);
            let weight = state.weight();
            let Some((group, slot)) = state.connect(compiled, &matched, is_quiet, key, progress, self.now) else {
                continue;
            };
            let may_double = |it: &SampleData| series.protocol == Protocol::Statsd && it.is_combined(objective);
            if let Some(samples) = state.samples(group).filter(|it| objective.aggregate.is_derived() || may_double(it))
            {
                samples.timeline.enrol(slot, objective, (series, &matched), self.now);
            }
            self.room.take(state.weight() - weight);
            let feed = Feed { role: matched.role, objective: index, group, scale: matched.scale };
            bindings.push(GroupBinding::new(feed, slot));
        }
        for index in refusing {
            self.objectives[index].warnings.has_unretried |= !bindings.is_empty();
        }
        for binding in &bindings {
            let compiled = self.compiled(binding);
            let is_awaited = self.objectives[binding.objective].group(binding.group).may_alert(compiled)
                && compiled.objective().no_data != NoData::Ok;
            senders.at_mut(sender).join(series, is_awaited, self.now);
        }
        // A series that another objective takes is offered again only at each sweep.
        let known_for = SWEEP_EVERY * 2 * u32::from(!bindings.is_empty());
        for (index, group, limit) in &turned_away {
            self.note_loss_for(*index, group, LossCause::Limit(*limit), known_for);
            // It may find room later, and its total must not count as new then.
            if *limit != Limit::Labels {
                self.objectives[*index].loaded_at = self.now;
            }
        }
        match (bindings.is_empty(), turned_away.is_empty()) {
            (true, false) => Err(SampleOutcome::Dropped(DropReason::Limit)),
            (true, true) => Err(outcome),
            (false, is_whole) => Ok(Connection { bindings, is_partial: !is_whole }),
        }
    }

    /// Puts in doubt the groups that a refused sample would have counted in.
    pub fn note_refusal(&mut self, series: &Series) {
        for series in series.whole().map(|(whole, _)| whole).iter().chain([series]) {
            for (index, matched) in self.plan.bind(series).filter_map(|(index, bound)| Some((index, bound.ok()?))) {
                self.note_loss_for(index, &matched.group, LossCause::Refused, Duration::ZERO);
            }
        }
    }

    /// Follows a sampled line. One that is marked or not by its value is a fair sample, as in a percentile.
    pub fn note_sample_rate(&mut self, binding: &GroupBinding, Counted { value, weight, is_amount, .. }: Counted) {
        let SeriesRole::Events(Contribution { marked, total, .. }) = binding.role else { return };
        if let Some(measure) = marked.or(total).filter(|it| total.is_none_or(|total| total == *it))
            && let Some(samples) = self.objectives[binding.objective].samples(binding.group)
        {
            let amount = if is_amount || measure == Measure::Amount { binding.scale.roughly(value).abs() } else { 1.0 };
            samples.timeline.note_sampled_line(self.placed.0, usize::from(marked.is_none()), amount, weight);
        }
    }

    pub fn note_loss(&mut self, binding: &GroupBinding, cause: LossCause) {
        let compiled = self.compiled(binding);
        let group = self.objectives[binding.objective].group(binding.group);
        if group.note_loss(cause, compiled.window, Duration::ZERO, self.now) {
            self.journal.note_loss(&compiled.id, &group.labels, cause.save(), Duration::ZERO, self.clock);
        }
    }

    /// The same for a series that is not bound, and whose group may not exist.
    fn note_loss_for(&mut self, objective: usize, group: &Labels, cause: LossCause, known_for: Duration) {
        let compiled = &self.plan.objectives()[objective];
        if self.objectives[objective].note_loss(group, cause, compiled.window, known_for, self.now) {
            self.journal.note_loss(&compiled.id, group, cause.save(), known_for, self.clock);
        }
    }

    /// Lets objectives that nothing feeds note how near a series comes to their selectors. That only
    /// serves `explain`, so it tries no more than `allowance` of them. Returns how many it tried.
    pub fn note_near_misses(&mut self, series: &Series, allowance: usize) -> usize {
        let selective = self.plan.selective(series);
        for &index in selective.iter().take(allowance) {
            let compiled = &self.plan.objectives()[index];
            let state = self.objectives.untracked(index);
            if let Some(Err(mismatch)) = (!state.is_fed()).then(|| compiled.bind(series)) {
                state.note_mismatch(compiled.objective(), series, mismatch);
            }
        }
        selective.len().min(allowance)
    }

    /// The same for all series that would be connected, and suspected, in the same way.
    pub fn digest_of_bindings(&self, series: &Series) -> SeriesId {
        let bindings = self.plan.bind(series).filter_map(|(index, bound)| Some((index, bound.ok()?)));
        let start = self.plan.shareable(series).fold(SeriesId::default(), |id, (label, value)| id.with(label, value));
        bindings.fold(start.with("__name__", &series.name), |id, (index, matched)| {
            // In their saved forms, because the digest is saved too.
            let how = json!([matched.role.save(), matched.scale.save(), matched.group, matched.note]);
            id.with(&json!(self.objectives[index].id).to_string(), &how.to_string())
        })
    }

    pub fn disconnect(&mut self, binding: &GroupBinding) {
        self.objectives[binding.objective].disconnect(binding.group, binding.slot);
        self.objectives[binding.objective].warnings.count_labelled(binding.role, -1);
        self.room.give_back(room::weight(1, 0));
    }
}

impl Save for GroupBinding {
    type Saved = snapshot::GroupBinding;

    fn save(&self) -> Self::Saved {
        let Feed { role, objective, group, scale } = *self.feed;
        Self::Saved { role: role.save(), objective, group, slot: self.slot.save(), scale: scale.save() }
    }

    fn restore(snapshot::GroupBinding { role, objective, group, slot, scale }: Self::Saved) -> Self {
        Self::new(
            Feed { role: Save::restore(role), objective, group, scale: Save::restore(scale) },
            Save::restore(slot),
        )
    }
}

saved_enum!(SeriesRole: Latest(cross_series), Observations, Events(contribution));
saved_enum!(CrossSeries: Worst, Sum, Between);
saved_struct!(Contribution: total, marked, is_unclear, has_labels);
saved_enum!(Measure: Amount, MinusAmount, Count, UpTo(edge), RangeUpTo(edge), Zeros, Ones, Apdex(edge), RangeApdex(edge));
