//! A group as the status and the history show it.

use super::Group;
use crate::engine::aggregate::{self, InsufficientReason};
use crate::engine::budget::QUARTER_HOUR;
use crate::engine::clock::EngineClock;
use crate::engine::evidence::loss::LossCause;
use crate::engine::plan::CompiledObjective;
use crate::engine::senders::Senders;
use crate::engine::status::history::{HistoryKey, HistoryPoint};
use crate::engine::status::senders::SenderReport;
use crate::engine::status::{MetricStatus, Threshold, message};
use crate::engine::types::State;
use crate::engine::window::event_counts::EventCounts;
use crate::objective::parse::duration;
use crate::telemetry::unit::Scale;
use crate::text::tidy;

/// Events that are older than this go into the history at their own time, and not with the present value.
const LATE_FOR_HISTORY: std::time::Duration = std::time::Duration::from_secs(30);

impl Group {
    pub fn status(
        &self,
        compiled: &CompiledObjective,
        senders: &Senders,
        clock: EngineClock,
        bucket_unit: Option<(&str, Scale)>,
        mut notes: Vec<String>,
    ) -> MetricStatus {
        let objective = compiled.objective();
        let verdict = &self.verdict;
        let estimate = verdict.measured().map(|measured| measured.estimate);
        let shown = |number: f64| number.is_finite().then(|| tidy(number, &compiled.limits));
        let is_too_rough = self.data.is_too_rough();
        let missing_edges =
            if is_too_rough { Vec::new() } else { message::missing_edges(objective, verdict, bucket_unit) };
        let is_estimate = estimate.is_some() && objective.is_estimate();
        let mut report = SenderReport::default();
        if let Some(samples) = self.data.sampled() {
            for (name, trouble) in samples.timeline.troubles(senders, compiled.window, clock, verdict.is_disputed) {
                report.add(name, trouble);
            }
        }
        notes.extend(self.loss_cause().map(LossCause::sentence).into_iter().chain(report.notes()));
        notes.extend(self.note_on_lost_datagrams());
        let shareable_message = message::verdict(compiled, verdict, &missing_edges, is_too_rough)
            + &self.budget.burn.map(|burn| format!("; {}", burn.in_words())).unwrap_or_default()
            + message::doubt(verdict, self.may_lack_datagrams);
        let late = report
            .late_names()
            .filter(|_| verdict.is_disputed && !self.may_lack_datagrams)
            .map(|names| format!(", from {names}"));
        MetricStatus {
            name: objective.name.clone(),
            group: self.labels.clone(),
            state: verdict.state,
            alert: self.alert.open(),
            value: estimate.and_then(|estimate| shown(estimate.value)),
            low: estimate.and_then(|estimate| shown(estimate.low.at)),
            high: estimate.and_then(|estimate| shown(estimate.high.at)),
            certain: verdict.is_certain() && !is_estimate,
            unit: objective.unit.text.clone(),
            samples: verdict.measured().map_or(0, |measured| measured.samples.round() as u64),
            threshold: Threshold::of(objective),
            window: duration::short_duration(objective.window),
            alert_since: self.alert.since,
            acknowledged: None,
            silenced: self.alert.is_silenced,
            quiet: self.is_quiet,
            message: shareable_message.clone() + &late.unwrap_or_default(),
            shareable_message,
            last_data: self.data.last_data().map(|time| clock.to_wall(time)),
            data_time: self.data.data_time().map(|time| clock.to_wall(time)),
            senders: report,
            impact: self.impact(compiled),
            terms: None,
            is_external: false,
            budget: self.budget_status(objective, clock),
            evidence: self.evidence.found.as_deref().cloned().unwrap_or_default(),
            missing_edges,
            notes,
            level: self.alert.notified_level(),
            is_proven: verdict.effective.is_proven,
        }
    }

    /// Merges it into its environment's point among those of its objective.
    pub fn add_to_history(&mut self, compiled: &CompiledObjective, clock: EngineClock, points: &mut Vec<HistoryPoint>) {
        let objective = compiled.objective();
        let state = self.verdict.state;
        let environment = self.labels.get("environment").map_or("", String::as_str);
        let key = || HistoryKey {
            requirement: compiled.model.key.to_string(),
            metric: objective.name.clone(),
            environment: environment.to_owned(),
            unit: objective.unit.text.clone(),
        };
        let mut events = EventCounts::default();
        for (time, booked) in std::mem::take(&mut self.budget.unrecorded) {
            // As in the budget, what is reported at midnight belongs to the day before.
            let happened = clock.to_wall(time).shifted(-1);
            let is_present = happened.floor(QUARTER_HOUR) == clock.wall().floor(QUARTER_HOUR);
            if is_present && clock.now().since(time) < LATE_FOR_HISTORY {
                events += booked;
            } else {
                points.push(HistoryPoint {
                    key: key(),
                    time: Some(happened),
                    state: State::NoData,
                    value: None,
                    events: booked,
                    budget: None,
                });
            }
        }
        if events.is_empty() && (!self.presence.is_shown || state == State::NoData) {
            return;
        }
        let value = self.verdict.measured().map(|it| [it.estimate.value, it.estimate.low.at, it.estimate.high.at]);
        let budget =
            self.budget_status(objective, clock).filter(|it| it.total_events > 0.0).and_then(|it| it.remaining);
        // The history pools the groups' events, so a busy group would hide a thin one that keeps failing.
        let is_failing = self.parent.is_some()
            && self
                .verdict
                .measured()
                .is_some_and(|it| matches!(it.insufficient, Some(InsufficientReason::Samples(_))))
            && self.verdict.observed.misses_target == Some(true)
            && budget.is_none_or(|left| left < 0.0);
        let state = if is_failing { state.max(State::Warning) } else { state };
        let Some(point) = points.iter_mut().find(|point| point.time.is_none() && point.key.environment == environment)
        else {
            points.push(HistoryPoint { key: key(), time: None, state, value, events, budget });
            return;
        };
        let is_worse =
            |[new, ..]: [f64; 3]| point.value.is_none_or(|[old, ..]| aggregate::worse(objective, old, new) != old);
        point.value = value.filter(|value| is_worse(*value)).or(point.value);
        point.budget = budget.into_iter().chain(point.budget).reduce(f64::min);
        let has_verdict = |state| !matches!(state, State::InsufficientData | State::NoData);
        point.state = std::cmp::max_by_key(point.state, state, |it| (has_verdict(*it), *it));
        point.events += events;
    }
}
