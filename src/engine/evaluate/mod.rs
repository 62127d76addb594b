//! One objective at run time: its groups, and what an evaluation changes.

pub mod gate;
mod judging;
mod ok_streak;
mod query_results;
pub mod round;
mod saving;
mod size;
pub mod standing;
mod visibility;

use std::collections::BTreeMap;
use std::time::Duration;

use slab::Slab;

use crate::engine::alert::scope::AlertScope;
use crate::engine::backend::QueryResult;
use crate::engine::budget::{Budget, BudgetStatus, IdleBudgets};
use crate::engine::clock::EngineClock;
use crate::engine::evidence::loss::{self, LossCause};
use crate::engine::evidence::warnings::Warnings;
use crate::engine::group::Group;
use crate::engine::group::samples::SampleData;
use crate::engine::group::untyped::Untyped;
use crate::engine::plan::limits::{Limit, Limits, Overflow};
use crate::engine::plan::{CompiledObjective, Plan};
use crate::engine::senders::Senders;
use crate::engine::snapshot::{Fingerprint, ObjectiveId};
use crate::engine::status::history::HistoryPoint;
use crate::engine::status::{AlertEvent, MetricStatus};
use crate::engine::types::{AlertChange, EndReason, State};
use crate::engine::watermark::progress::Progress;
use crate::engine::watermark::{StreamKey, StreamSlot};
use crate::objective::{Binding, Mismatch, Objective, SeriesRole};
use crate::telemetry::unit::Scale;
use crate::telemetry::{Labels, Series, Time};
use gate::{Gate, GateRecord};
use ok_streak::OkTracker;

/// The group without labels. It stands for the objective until a series names an environment.
const ROOT: usize = 0;

/// What a status needs besides its group.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub senders: &'a Senders,
    pub clock: EngineClock,
}

#[derive(Clone, Debug)]
pub struct ObjectiveState {
    pub id: ObjectiveId,
    pub fingerprint: Fingerprint,
    /// Since when it has taken every series that is meant for it.
    pub loaded_at: Time,
    /// How many series feed it.
    pub series: usize,
    groups: Slab<Group>,
    by_labels: BTreeMap<Labels, usize>,
    pub warnings: Warnings,
    /// The unit that its buckets are in, and the scale from that to the threshold's.
    bucket_unit: Option<(String, Scale)>,
    /// When its first series came whose type may yet be declared.
    untyped_since: Option<Time>,
    idle_budgets: IdleBudgets,
    /// Whether it is on the list of those that have had bad events since they were last looked at.
    pub is_touched: bool,
    /// The backend's last, where one feeds it.
    result: Option<Box<QueryResult>>,
    gate_record: GateRecord,
    ok_tracker: OkTracker,
}

impl ObjectiveState {
    pub fn new(compiled: &CompiledObjective, idle_budgets: IdleBudgets, now: Time) -> Self {
        let mut state = Self {
            id: compiled.id.clone(),
            fingerprint: Fingerprint::of(compiled),
            loaded_at: now,
            series: 0,
            groups: Slab::with_capacity(1),
            by_labels: BTreeMap::new(),
            warnings: Warnings::default(),
            bucket_unit: None,
            untyped_since: None,
            idle_budgets,
            is_touched: false,
            result: None,
            gate_record: GateRecord::default(),
            ok_tracker: OkTracker::default(),
        };
        state.open_group(compiled, Labels::new(), None, false);
        state
    }

    /// For an objective that is now measured in another way.
    pub fn with_alerts_only(mut self, compiled: &CompiledObjective, now: Time) -> Self {
        let blank = Self::new(compiled, IdleBudgets::default(), now);
        let keeps_budgets = self.fingerprint.has_events_of(&blank.fingerprint);
        for (_, group) in &mut self.groups {
            group.forget_data(compiled, now);
            if !keeps_budgets {
                group.budget = Budget::default();
            }
        }
        let idle_budgets = if keeps_budgets { self.idle_budgets } else { IdleBudgets::default() };
        Self { groups: self.groups, by_labels: self.by_labels, idle_budgets, ..blank }
    }

    pub fn into_budgets(mut self) -> (Fingerprint, IdleBudgets) {
        for group in self.groups.drain() {
            self.idle_budgets.put(&group.labels, group.budget);
        }
        (self.fingerprint, self.idle_budgets)
    }

    /// Takes up the limits and settings that hold now.
    pub fn conform(&mut self, compiled: &CompiledObjective, plan: &Plan) {
        self.is_touched = false;
        // The last answer of a backend that was removed would grow old, and look like an outage.
        self.result.take_if(|_| !plan.settings().backend.exists());
        for (_, group) in &mut self.groups {
            group.judged_at = None;
            group.is_quiet = plan.is_quiet(&group.labels);
            group.of_override = compiled.override_for(&group.labels);
            let compiled = group.limits(compiled);
            if let Some(samples) = group.data.samples() {
                samples.take_limits(&compiled.limits);
            }
            group.budget.conform(compiled.objective().budget.as_ref());
        }
    }

    /// The limit that one more series in `group` would pass.
    pub fn limit_for(&self, group: &Labels, limits: &Limits) -> Option<Limit> {
        if self.series >= limits.series_per_objective {
            return Some(Limit::SeriesPerObjective);
        }
        let is_full = self.groups.len() > limits.groups_per_objective && !self.by_labels.contains_key(group);
        is_full.then_some(Limit::GroupsPerObjective)
    }

    /// Returns the series' group, and its place there.
    pub fn connect(
        &mut self,
        compiled: &CompiledObjective,
        binding: &Binding,
        is_quiet: bool,
        key: StreamKey,
        progress: Progress,
        now: Time,
    ) -> Option<(usize, StreamSlot)> {
        let (parent, group) = self.open_fed_group(compiled, binding.group.clone(), is_quiet);
        self.groups[group].presence.has_had_series = true;
        // Once all `by` groups of a count are forgotten, their parent says that nothing happens.
        if compiled.is_count_or_rate
            && !compiled.objective().can_be_too_low()
            && matches!(binding.role, SeriesRole::Events(_))
            && parent != group
        {
            let samples = self.samples(parent)?;
            samples.has_counted_series = true;
            samples.timeline.add_stream(key, now);
        }
        self.untyped_since = binding.may_be_counter.then(|| self.untyped_since.unwrap_or(now));
        let untyped_since = self.untyped_since;
        let samples = self.samples(group)?;
        // A group whose gauges have been judged as such goes on that way.
        if untyped_since.is_none() || samples.series == 0 && samples.untyped.is_none() || samples.has_counted_series {
            samples.untyped = untyped_since.map(|since| Untyped::new(since).into());
        }
        samples.connect(binding);
        let slot = samples.timeline.add_series(key, progress, now);
        if let SeriesRole::Events(contribution) = binding.role {
            samples.timeline.note_side(slot, contribution.total.is_some());
        }
        if let Some(note) = &binding.note {
            self.warnings.unclear(note.clone());
        }
        if let (SeriesRole::Observations, Some(name)) = (binding.role, binding.unit.and_then(|unit| unit.name())) {
            self.bucket_unit = Some((name.to_owned(), binding.scale));
        }
        self.series += 1;
        self.warnings.fed_at = now;
        self.warnings.count_labelled(binding.role, 1);
        Some((group, slot))
    }

    /// Its untyped series go on waiting for a type.
    pub fn note_contested_type(&mut self, now: Time) {
        self.untyped_since = self.untyped_since.and(Some(now));
        for untyped in self.groups.iter_mut().filter_map(|(_, group)| group.data.samples()?.untyped.as_mut()) {
            untyped.since = now;
        }
    }

    pub fn disconnect(&mut self, group: usize, slot: StreamSlot) {
        if let Some(samples) = self.samples(group) {
            samples.series -= 1;
            samples.timeline.remove_series(slot);
        }
        self.series -= 1;
    }

    /// Puts in doubt the group that lost data would have belonged to. Where there is none yet, the row that would stand in for it.
    /// Returns whether it is news to the journal.
    pub fn note_loss(
        &mut self,
        labels: &Labels,
        cause: LossCause,
        window: Duration,
        known_for: Duration,
        now: Time,
    ) -> bool {
        let mut is_news = false;
        if let LossCause::Limit(limit) = cause {
            let before = self.warnings.overflow.replace(Overflow { limit, at: now });
            is_news = loss::is_news(before.map(|it| it.at), now, window);
        }
        let mut environment = labels.clone();
        environment.retain(|label, _| label == "environment");
        let stand_in = || {
            self.by_labels.get(&environment).copied().or(Some(ROOT)).filter(|it| !self.groups[*it].data.has_series())
        };
        if let Some(index) = self.by_labels.get(labels).copied().or_else(stand_in) {
            is_news |= self.groups[index].note_loss(cause, window, known_for, now);
        }
        is_news
    }

    pub fn note_mismatch(&mut self, objective: &Objective, series: &Series, mismatch: Mismatch) {
        if let (Mismatch::Matcher { label, matcher }, false) = (mismatch, self.is_fed()) {
            let distance = objective.source.selector.as_ref().map(|selector| selector.distance(&series.labels));
            let has = series.label(&label).map_or(format!("no label `{label}`"), |value| format!("{label}={value:?}"));
            let how = format!("`{}` has the right name, but has {has} where {matcher} is asked for", series.name);
            self.warnings.missed_by(distance.unwrap_or_default(), how);
        }
    }

    /// Returns the group of the environment, and the one with these labels. Without `by` they are the same.
    fn open_fed_group(&mut self, compiled: &CompiledObjective, labels: Labels, is_quiet: bool) -> (usize, usize) {
        let mut environment = labels.clone();
        environment.retain(|label, _| label == "environment");
        let parent = self.open_group(compiled, environment, None, is_quiet);
        let group = self.open_group(compiled, labels, Some(parent), is_quiet);
        for index in [parent, group] {
            self.groups[index].presence.has_ever_been_fed = true;
        }
        (parent, group)
    }

    fn open_group(
        &mut self,
        compiled: &CompiledObjective,
        labels: Labels,
        parent: Option<usize>,
        is_quiet: bool,
    ) -> usize {
        *self.by_labels.entry(labels).or_insert_with_key(|labels| {
            let mut group = Group::new(compiled, labels.clone(), parent, is_quiet);
            group.budget = self.idle_budgets.remove(labels);
            group.budget.conform(group.limits(compiled).objective().budget.as_ref());
            self.groups.insert(group)
        })
    }

    pub fn group(&mut self, index: usize) -> &mut Group {
        &mut self.groups[index]
    }

    #[inline]
    pub fn is_in_breach(&self, group: usize) -> bool {
        self.groups[group].verdict.highest.is_some() || self.groups[group].alert.notified.is_some()
    }

    #[inline]
    pub fn group_at(&self, index: usize) -> &Group {
        &self.groups[index]
    }

    pub fn group_if_kept(&mut self, index: usize) -> Option<&mut Group> {
        self.groups.get_mut(index)
    }

    #[inline]
    pub fn samples(&mut self, group: usize) -> Option<&mut SampleData> {
        self.groups[group].data.samples()
    }

    pub fn forget_senders(&mut self, known: &Senders) {
        for samples in self.groups.iter_mut().filter_map(|(_, group)| group.data.samples()) {
            samples.timeline.forget_senders(known);
        }
    }

    pub fn is_fed(&self) -> bool {
        self.groups.len() > 1 || self.groups[ROOT].presence.has_ever_been_fed
    }

    pub fn is_fed_by(&self, sender: usize) -> bool {
        let mut sampled = self.groups.iter().filter_map(|(_, group)| group.data.sampled());
        sampled.any(|samples| samples.timeline.senders().any(|it| it == sender))
    }

    pub fn is_dormant(&self, compiled: &CompiledObjective) -> bool {
        compiled.objective().is_optional && !self.is_fed() && !self.warnings.is_refusing()
    }

    fn groups_in_order(&self) -> impl Iterator<Item = &Group> {
        self.by_labels.values().map(|&index| &self.groups[index])
    }

    pub fn shown(&self, compiled: &CompiledObjective) -> impl Iterator<Item = &Group> {
        self.groups_in_order().filter(|group| group.presence.is_shown && !self.is_dormant(compiled))
    }

    pub fn find_group(&self, labels: &Labels) -> Option<usize> {
        self.by_labels.get(labels).copied()
    }

    pub fn statuses(&self, compiled: &CompiledObjective, view: View<'_>) -> impl Iterator<Item = MetricStatus> {
        self.shown(compiled).map(move |group| self.status_of(compiled, group, view))
    }

    pub fn at_zero(&self, compiled: &CompiledObjective, view: View<'_>) -> impl Iterator<Item = MetricStatus> {
        let is_at_zero = move |group: &&Group| {
            compiled.is_count_or_rate
                && !group.presence.is_shown
                && group.has_reporting_totals()
                && group.data.sampled().is_some_and(|it| !it.is_overdue(view.clock.now()))
        };
        let rows = self.groups_in_order().filter(is_at_zero).map(move |group| self.status_of(compiled, group, view));
        rows.filter(|it| it.state == State::Ok && it.certain)
    }

    /// The open breaches that people have been told of.
    pub fn breaches(&self, compiled: &CompiledObjective, view: View<'_>) -> impl Iterator<Item = MetricStatus> {
        let breached = self.groups_in_order().filter(|group| group.alert.notified_level().is_some());
        breached.map(move |group| self.status_of(compiled, group, view))
    }

    pub fn retirements(
        &self,
        compiled: &CompiledObjective,
        reason: EndReason,
        view: View<'_>,
    ) -> impl Iterator<Item = AlertEvent> {
        let notified = self.groups.iter().filter(|(_, group)| group.alert.notified.is_some());
        notified.map(move |(_, group)| AlertEvent {
            change: AlertChange::Retired(reason),
            previous: group.alert.notified,
            metric: self.status_of(compiled, group, view),
        })
    }

    pub fn covered<'a>(
        &'a self,
        compiled: &'a CompiledObjective,
        scope: &'a AlertScope,
    ) -> impl Iterator<Item = (usize, &'a Group)> {
        let (model, metric) = (&compiled.model, &compiled.objective().name);
        let groups = scope.names(model, metric).then(|| self.groups.iter()).into_iter().flatten();
        groups.filter(|(_, group)| scope.covers(model, metric, &group.labels))
    }

    /// Has the next evaluation retire the alert of a group.
    pub fn close(&mut self, group: usize) {
        self.groups[group].alert.is_closing = true;
    }

    pub fn status_of(&self, compiled: &CompiledObjective, group: &Group, view: View<'_>) -> MetricStatus {
        let has_spread = group.verdict.measured().is_some_and(|it| it.estimate.low.at < it.estimate.high.at);
        let mut notes = self.warnings.list(has_spread, group.verdict.state == State::NoData);
        notes.extend_from_slice(self.remarks());
        group.status(
            group.limits(compiled),
            view.senders,
            view.clock,
            self.bucket_unit.as_ref().map(|(name, scale)| (name.as_str(), *scale)),
            notes,
        )
    }

    /// A route that rests has still spent what it has. A pod or a version that is gone will spend no more.
    pub fn budgets(&self, compiled: &CompiledObjective, clock: EngineClock) -> Vec<(Labels, BudgetStatus)> {
        let keeps_idle = !compiled.objective().is_by_process();
        // To a web server, a `host` is a site, which may rest.
        let may_be_site = compiled.objective().groups_by("host");
        let counts = |group: &&Group| keeps_idle || group.has_events() || (may_be_site && group.has_reporting_totals());
        let live = self.groups_in_order().filter(counts).filter_map(|group| {
            Some((group.labels.clone(), group.budget_status(group.limits(compiled).objective(), clock)?))
        });
        let idle = self.idle_budgets.iter().filter(|_| keeps_idle).filter_map(|(group, budget)| {
            let policy = compiled.objective().for_group(group).budget.as_ref()?;
            // Nothing has kept it up to date.
            let mut budget = budget.clone();
            budget.conform(Some(policy));
            budget.expire(clock.now());
            Some((group.clone(), budget.status(policy, clock, false)))
        });
        live.chain(idle).collect()
    }

    pub fn has_unrecorded_events(&self) -> bool {
        self.groups.iter().any(|(_, group)| !group.budget.unrecorded.is_empty())
    }

    pub fn own_curves(&self, compiled: &CompiledObjective, now: Time) -> usize {
        self.groups.iter().filter(|(_, group)| group.has_own_curve(compiled, now)).count()
    }

    pub fn take_history_points(
        &mut self,
        compiled: &CompiledObjective,
        View { senders, clock }: View<'_>,
        stride: usize,
        points: &mut Vec<HistoryPoint>,
    ) {
        let mut pooled = Vec::new();
        for (_, group) in &mut self.groups {
            group.add_to_history(group.limits(compiled), (senders, clock), stride, &mut pooled, points);
        }
        points.extend(pooled.into_iter().map(|it| it.0));
    }

    pub fn gate(&self, compiled: &CompiledObjective) -> Option<Gate> {
        (!self.is_dormant(compiled)).then(|| self.gate_record.gate(compiled, self.warnings.is_refusing()))
    }
}
