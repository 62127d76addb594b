//! One objective at run time: its groups, which of them are shown, and what changed.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};
use slab::Slab;

use super::gate::Record;
use super::group::Group;
use crate::engine::aggregate::{Fault, Measured, Reading, Scratch, Shortfall};
use crate::engine::backend::Answer;
use crate::engine::budget::Resting;
use crate::engine::evidence::warnings::Notes;
use crate::engine::plan::limits::{Limit, Limits};
use crate::engine::plan::{Entry, Plan};
use crate::engine::reload::Purpose;
use crate::engine::senders::Senders;
use crate::engine::watermark::cohort::Cohort;
use crate::engine::window::Slice;
use crate::engine::window::event_counts::Events;
use crate::engine::window::gauges::Liveness;
use crate::engine::{Alert, AlertChange, AlertEvent, AlertScope, EngineSettings, Gate, HistoryPoint, MetricStatus};
use crate::objective::{Binding, Mismatch, Objective, SeriesRole};
use crate::telemetry::unit::Scale;
use crate::telemetry::{Labels, SenderId, Series, SeriesId, Time};

/// The group without labels. It stands for the objective until a series names an environment.
const ROOT: usize = 0;
/// As many budgets rest as groups were ever live at once, or this many. Pods that come and go must not fill the memory.
const LEAST_RESTING: usize = 100;

pub struct Moment<'a> {
    pub now: Time,
    pub previous: Option<Time>,
    /// The time since the previous evaluation that timers may count.
    pub elapsed: Duration,
    pub running_since: Time,
    pub is_final: bool,
    pub is_live: bool,
    pub senders: &'a Senders,
    pub silenced: Vec<&'a AlertScope>,
    pub maintained: Vec<&'a AlertScope>,
}

impl Moment<'_> {
    fn is_due(&self, period: Duration) -> bool {
        let boundary = self.now.floor(period);
        self.is_final || self.previous.map_or(boundary == self.now, |previous| previous < boundary)
    }
}

/// Which groups have something to say, at one evaluation.
#[derive(Default)]
struct Census {
    /// The parents of `by` groups that are shown.
    represented: BTreeSet<usize>,
    /// The parents of `by` groups that have data, each with one such reading.
    reporting: BTreeMap<usize, Reading>,
    has_environments: bool,
    /// Quiet ones do not count.
    an_environment_reports: bool,
}

impl Census {
    /// Whether the group's silence may only mean that its series are gone, or have gained a label.
    fn others_report(&self, index: usize, group: &Group) -> bool {
        self.reporting.contains_key(&group.parent.unwrap_or(index)) || (index == ROOT && self.an_environment_reports)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Watch {
    pub purpose: Purpose,
    /// Since when it has taken every series that is meant for it.
    pub loaded_at: Time,
    /// How many series feed it.
    pub series: usize,
    pub(super) groups: Slab<Group>,
    by_labels: BTreeMap<Labels, usize>,
    /// The newest sample of any of its series.
    newest: Time,
    /// How often its gauges report.
    pub usual_interval: Option<Duration>,
    record: Record,
    pub notes: Notes,
    pub cohorts: HashMap<SeriesId, Cohort>,
    /// The unit that its buckets are in, and the scale from that to the threshold's.
    pub(super) bucket_unit: Option<(String, Scale)>,
    #[serde(default)]
    resting: Resting,
    /// Whether it is on the list of those that have had samples since they were last looked at.
    #[serde(skip)]
    pub is_touched: bool,
    #[serde(skip)]
    pub answer: Option<Box<Answer>>,
    #[serde(skip)]
    pub(super) wellness: super::ok_streak::Wellness,
}

impl Watch {
    pub fn new(entry: &Entry, now: Time) -> Self {
        let (by_labels, record, notes, cohorts, resting) = Default::default();
        let mut watch = Self {
            purpose: Purpose::of(entry),
            loaded_at: now,
            series: 0,
            groups: Slab::with_capacity(1),
            by_labels,
            is_touched: false,
            answer: None,
            wellness: Default::default(),
            newest: Time::MIN,
            usual_interval: None,
            record,
            notes,
            cohorts,
            resting,
            bucket_unit: None,
        };
        watch.open_group(entry.objective(), Labels::new(), None, false);
        watch
    }

    /// For an objective that is now measured in another way.
    pub fn with_alerts_only(mut self, entry: &Entry, now: Time) -> Self {
        let blank = Self::new(entry, now);
        let keeps_budgets = self.purpose.has_same_events(&blank.purpose);
        for (_, group) in &mut self.groups {
            let budget = std::mem::take(&mut group.budget);
            group.forget_data(entry.objective(), now);
            if keeps_budgets {
                group.budget = budget;
            }
        }
        let resting = if keeps_budgets { self.resting } else { Resting::default() };
        Self { groups: self.groups, by_labels: self.by_labels, resting, ..blank }
    }

    pub fn into_budgets(mut self) -> (Purpose, Resting) {
        self.groups.drain().for_each(|group| self.resting.put(&group.labels, group.budget));
        (self.purpose, self.resting)
    }

    pub fn with_budgets(mut self, resting: Resting) -> Self {
        self.resting = resting;
        self.groups[ROOT].budget = self.resting.remove(&Labels::new());
        self
    }

    /// Takes up the limits and settings that hold now.
    pub fn conform(&mut self, entry: &Entry, plan: &Plan) {
        for (_, group) in &mut self.groups {
            group.is_quiet = plan.is_quiet(&group.labels);
            group.take_limits(&entry.limits);
            group.budget.conform(entry.objective().budget.as_ref());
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

    /// Returns the series' group.
    pub fn connect(&mut self, objective: &Objective, binding: &Binding, is_quiet: bool, sender: SenderId) -> usize {
        let parent = self.open_environment(objective, &binding.group, is_quiet);
        self.groups[parent].note_sender(binding.role, sender);
        let group = self.open_group(objective, binding.group.clone(), Some(parent), is_quiet);
        binding.note.iter().for_each(|note| self.notes.unclear(note.clone()));
        if let (SeriesRole::Observations, Some(name)) = (binding.role, binding.unit.and_then(|unit| unit.name())) {
            self.bucket_unit = Some((name.to_owned(), binding.scale));
        }
        self.groups[group].connect(binding.role, sender);
        self.series += 1;
        group
    }

    pub fn note_mismatch(&mut self, objective: &Objective, series: &Series, mismatch: Mismatch) {
        if let (Mismatch::Matcher { label, matcher }, false) = (mismatch, self.is_fed()) {
            let distance = objective.source.selector.as_ref().map(|selector| selector.distance(&series.labels));
            let has = series.label(&label).map_or(format!("no label `{label}`"), |value| format!("{label}={value:?}"));
            let how = format!("`{}` has the right name, but has {has} where {matcher} is asked for", series.name);
            self.notes.missed_by(distance.unwrap_or_default(), how);
        }
    }

    pub(super) fn open_environment(&mut self, objective: &Objective, group: &Labels, is_quiet: bool) -> usize {
        let environment = group.iter().filter(|(label, _)| *label == "environment");
        self.open_group(
            objective,
            environment.map(|(label, value)| (label.clone(), value.clone())).collect(),
            None,
            is_quiet,
        )
    }

    pub(super) fn open_group(
        &mut self,
        objective: &Objective,
        labels: Labels,
        parent: Option<usize>,
        is_quiet: bool,
    ) -> usize {
        let entry = self.by_labels.entry(labels);
        *entry.or_insert_with_key(|labels| {
            let mut group = Group::new(objective, labels.clone(), parent, is_quiet);
            group.budget = self.resting.remove(labels);
            group.budget.conform(objective.budget.as_ref());
            self.groups.insert(group)
        })
    }

    pub fn group(&mut self, index: usize) -> &mut Group {
        &mut self.groups[index]
    }

    pub fn slice(&mut self, group: usize, time: Time) -> &mut Slice {
        self.newest = self.newest.max(time);
        self.groups[group].slice(time)
    }

    pub fn forget_senders(&mut self, known: &Senders) {
        self.groups.iter_mut().for_each(|(_, group)| group.forget_senders(known));
    }

    /// Returns the groups whose breach has become news.
    pub fn evaluate(
        &mut self,
        entry: &Entry,
        settings: &EngineSettings,
        moment: &Moment<'_>,
        scratch: &mut Scratch,
        events: &mut Vec<AlertEvent>,
    ) -> Vec<usize> {
        let mut raised = Vec::new();
        if self.is_dormant(entry) {
            return raised;
        }
        self.notes.expire(entry.objective().window, moment.now);
        self.record.was_incomplete |= self.notes.overflow.is_some();
        self.release_cohorts(entry, moment.now);
        self.update_verdicts(entry, self.backend_fault(entry, settings, moment.now), moment, scratch);
        let census = self.census();
        self.choose_shown(&census);
        self.let_parents_stand_in(entry, &census, moment.now);
        let warning_after = settings.warning_after_for(&entry.model);
        for index in 0..self.groups.capacity() {
            let Some(group) = self.groups.get_mut(index) else { continue };
            if group.is_shown {
                self.record.note(entry.objective(), group, moment.now);
            }
            let others_report = census.others_report(index, group);
            let previous = group.told;
            group.is_silenced = moment.silenced.iter().any(|scope| scope.covers(entry, &group.labels));
            let change = group.advance(entry, moment, others_report, scratch);
            let has_lasted = !group.is_silenced
                && warning_after.is_some_and(|length| group.alarm.has_just_lasted(length, &group.verdict));
            let has_risen = matches!(change, Some(AlertChange::Raised(alert)) if alert > previous.map_or(Alert::NoData, |(it, _)| it));
            raised.extend((has_risen || has_lasted).then_some(index));
            for change in change.into_iter().chain(has_lasted.then_some(AlertChange::WarningLasted)) {
                events.push(AlertEvent { change, previous, metric: self.status_of(entry, &self.groups[index]) });
            }
        }
        self.note_wellness(entry, moment);
        self.drop_unused_groups(moment.now);
        raised
    }

    fn release_cohorts(&mut self, entry: &Entry, now: Time) {
        self.cohorts.retain(|_, cohort| !cohort.is_empty());
        for waiting in self.cohorts.values_mut().flat_map(|cohort| cohort.release(entry.window, now)) {
            if let Some(group) = self.groups.get_mut(waiting.group) {
                group.slice(waiting.time.min(now)).add_tallied(&waiting.slice);
                group.budget.pending += Events::of_tallied(&waiting.slice, entry.marks_good);
            }
        }
    }

    pub fn is_debouncing(&self) -> bool {
        self.groups.iter().any(|(_, group)| group.settling.ends_soon())
    }

    pub fn is_fed(&self) -> bool {
        self.groups.len() > 1 || self.groups[ROOT].has_ever_been_fed
    }

    pub(super) fn is_dormant(&self, entry: &Entry) -> bool {
        entry.objective().is_optional && !self.is_fed() && !self.notes.is_refusing()
    }

    fn liveness<'a>(
        &self,
        objective: &Objective,
        now: Time,
        running_since: Time,
        senders: &'a Senders,
    ) -> Liveness<'a> {
        let Self { newest, usual_interval, .. } = *self;
        Liveness { window_start: now - objective.window, newest, running_since, usual_interval, senders }
    }

    /// Whether some group has risen above its last verdict. No verdict changes.
    pub fn has_worsened(
        &mut self,
        entry: &Entry,
        now: Time,
        running_since: Time,
        senders: &Senders,
        scratch: &mut Scratch,
    ) -> bool {
        let objective = entry.objective();
        let liveness = self.liveness(objective, now, running_since, senders);
        objective.period.is_none()
            && self.notes.overflow.is_none()
            && self.groups.iter_mut().any(|(_, group)| group.has_worsened(entry, &liveness, scratch))
    }

    fn update_verdicts(&mut self, entry: &Entry, fault: Option<Fault>, moment: &Moment<'_>, scratch: &mut Scratch) {
        let objective = entry.objective();
        let is_due = objective.period.is_none_or(|period| moment.is_due(period));
        let liveness = self.liveness(objective, moment.now, moment.running_since, moment.senders);
        let is_alone = self.groups.len() == 1;
        for (_, group) in &mut self.groups {
            let is_judged =
                group.verdict.measured().is_some_and(|measured| measured.shortfall != Some(Shortfall::Schedule));
            if !is_due && is_judged {
                group.judge(objective, group.verdict.reading, &self.notes, moment.now);
                group.weigh(entry, moment);
                continue;
            }
            let reading = match fault.filter(|_| is_alone || group.has_ever_been_fed) {
                Some(fault) => Reading::Faulty(fault),
                None if entry.is_queried => group.answered.as_ref().map_or(Reading::Missing, |it| it.reading),
                None => group.read(entry, &liveness, scratch),
            };
            let reading = match reading {
                Reading::Measured(measured) if !is_due => {
                    Reading::Measured(Measured { shortfall: Some(Shortfall::Schedule), ..measured })
                }
                reading => reading,
            };
            group.judge(objective, reading, &self.notes, moment.now);
            group.weigh(entry, moment);
            if moment.is_live && !entry.is_queried {
                group.settle(objective, &liveness, moment.elapsed);
            }
        }
    }

    fn census(&self) -> Census {
        let mut census = Census::default();
        for (index, group) in &self.groups {
            let has_data = group.verdict.reading != Reading::Missing;
            census.has_environments |= index != ROOT && group.parent.is_none() && group.has_ever_been_fed;
            census.an_environment_reports |= has_data && !group.is_quiet && group.labels.contains_key("environment");
            if let Some(parent) = group.parent {
                census.represented.extend(group.is_newsworthy().then_some(parent));
                census.reporting.extend(has_data.then_some((parent, group.verdict.reading)));
            }
        }
        census
    }

    /// A `by` group is shown while it has events or an alert. Its parent is shown when no such group
    /// is, or for series of its own.
    fn choose_shown(&mut self, census: &Census) {
        for (index, group) in &mut self.groups {
            let is_spoken_for = census.represented.contains(&index)
                || ((census.has_environments || index != ROOT) && !group.has_ever_been_fed);
            group.is_shown = match group.parent {
                Some(_) => group.is_newsworthy(),
                None => !is_spoken_for || group.has_events() || (group.has_had_series && group.alarm.level().is_some()),
            };
        }
    }

    /// Where all `by` groups report that nothing has happened, that is their parent's reading.
    fn let_parents_stand_in(&mut self, entry: &Entry, census: &Census, now: Time) {
        for (index, idle) in census.reporting.iter().filter(|(index, _)| !census.represented.contains(index)) {
            let parent = &mut self.groups[*index];
            if parent.verdict.reading == Reading::Missing {
                parent.judge(entry.objective(), *idle, &self.notes, now);
            }
        }
    }

    /// An environment that pages is dropped only once its alert is closed: its silence is news.
    fn drop_unused_groups(&mut self, now: Time) {
        let is_unused = |group: &Group| {
            let is_closed = !group.has_ever_been_fed && !group.labels.is_empty();
            !group.has_series()
                && group.alarm.alert().is_none()
                && (group.parent.is_some() || group.is_quiet || is_closed)
        };
        if !self.groups.iter().any(|(_, group)| is_unused(group)) {
            return;
        }
        let parents: BTreeSet<_> = self.groups.iter().filter_map(|(_, group)| group.parent).collect();
        self.groups.retain(|index, group| {
            let stays = parents.contains(&index) || !is_unused(group);
            if !stays {
                self.resting.put(&group.labels, std::mem::take(&mut group.budget));
            }
            stays
        });
        self.resting.trim(self.groups.capacity().max(LEAST_RESTING), now);
        self.by_labels.retain(|_, index| self.groups.contains(*index));
    }

    pub fn statuses<'a>(&'a self, entry: &'a Entry) -> impl Iterator<Item = MetricStatus> + 'a {
        let groups = self.by_labels.values().map(|&index| &self.groups[index]);
        groups.filter(|group| group.is_shown && !self.is_dormant(entry)).map(|group| self.status_of(entry, group))
    }

    /// The open breaches that people have been told of.
    pub fn breaches<'a>(&'a self, entry: &'a Entry) -> impl Iterator<Item = MetricStatus> + 'a {
        let groups = self.by_labels.values().map(|&index| &self.groups[index]);
        groups.filter(|group| group.told_level().is_some()).map(|group| self.status_of(entry, group))
    }

    pub fn retirements<'a>(&'a self, entry: &'a Entry) -> impl Iterator<Item = AlertEvent> + 'a {
        let told = self.groups.iter().filter(|(_, group)| group.told.is_some());
        told.map(|(_, group)| AlertEvent {
            change: AlertChange::Retired,
            previous: group.told,
            metric: self.status_of(entry, group),
        })
    }

    pub fn close(&mut self, entry: &Entry, scope: &AlertScope) -> usize {
        let open =
            self.groups.iter_mut().filter(|(_, it)| it.alarm.alert().is_some() && scope.covers(entry, &it.labels));
        open.map(|(_, group)| group.is_closing = true).count()
    }

    fn status_of(&self, entry: &Entry, group: &Group) -> MetricStatus {
        let has_spread =
            group.verdict.measured().is_some_and(|measured| measured.estimate.low.at < measured.estimate.high.at);
        let mut notes = self.notes.list(has_spread);
        notes.extend(self.answer.iter().flat_map(|answer| answer.remarks.clone()));
        let bucket_unit = self.bucket_unit.as_ref().map(|(name, scale)| (name.as_str(), *scale));
        MetricStatus::of(entry, group, bucket_unit, notes)
    }

    pub fn take_history_points(&mut self, entry: &Entry) -> Vec<HistoryPoint> {
        let mut pulses = Vec::new();
        self.groups.iter_mut().for_each(|(_, group)| HistoryPoint::add(&mut pulses, entry, group));
        pulses
    }

    pub fn gate(&self, entry: &Entry) -> Option<Gate> {
        (!self.is_dormant(entry)).then(|| self.record.gate(entry, self.notes.is_refusing()))
    }
}
