//! A group as the status shows it.

use super::Group;
use super::samples::SampleData;
use crate::engine::clock::EngineClock;
use crate::engine::evidence::loss::LossCause;
use crate::engine::plan::CompiledObjective;
use crate::engine::senders::Senders;
use crate::engine::status::senders::SenderReport;
use crate::engine::status::summary::{GroupSummary, Severity};
use crate::engine::status::{MetricStatus, Threshold, message};
use crate::engine::types::State;
use crate::engine::watermark::doubt::Trouble;
use crate::objective::parse::duration;
use crate::telemetry::unit::Scale;
use crate::text::tidy;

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
            for (name, heard_at, trouble) in
                samples.timeline.troubles(senders, compiled.window, clock, verdict.is_disputed)
            {
                report.add(name, clock.to_wall(heard_at), trouble);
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
            samples: verdict.samples(),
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

    /// Whether it is ok only by a window that stands still.
    pub(super) fn was_ok(&self, compiled: &CompiledObjective, senders: &Senders, clock: EngineClock) -> bool {
        let is_judged_by_data = |it: &&SampleData| !it.follows_clock(compiled.objective());
        let Some(samples) = self.data.sampled().filter(is_judged_by_data) else { return false };
        let mut troubles = samples.timeline.troubles(senders, compiled.window, clock, false).peekable();
        self.verdict.state == State::Ok
            && troubles.peek().is_some()
            && troubles.all(|(.., trouble)| matches!(trouble, Some(Trouble::Late(_) | Trouble::Gone(_))))
    }

    pub fn summary(&self, compiled: &CompiledObjective, senders: &Senders, clock: EngineClock) -> GroupSummary {
        let objective = compiled.objective();
        let alert = self.alert.open();
        let value = self.verdict.measured().map(|it| it.estimate.value).filter(|it| it.is_finite());
        let by_state = if self.was_ok(compiled, senders, clock) { Severity::WasOk } else { self.verdict.state.into() };
        GroupSummary {
            objective: compiled.index,
            group: self.labels.clone(),
            state: self.verdict.state,
            severity: alert.map_or(by_state, |it| by_state.max(State::from(it.severity(objective)).into())),
            alert_since: self.alert.since.filter(|_| alert.is_some()),
            notified: self.alert.notified,
            may_alert: self.may_alert(compiled),
            is_silenced: self.alert.is_silenced,
            value,
            excess: value.map(|it| objective.target.relative_excess(it)),
            budget_left: self.budget_left(objective, clock),
            last_data: self.data.last_data().map(|time| clock.to_wall(time)),
        }
    }
}
