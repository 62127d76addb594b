//! What each self-metric says now.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::engine::{Alert, BudgetStatus, DropReason, MetricStatus, RequirementStatus, State};
use crate::intent::Shareable;
use crate::notify::{FaultKind, label_for_group};
use crate::objective::Model;
use crate::server::shared::{Monitor, RuntimeStatus};
use crate::telemetry::Labels;
use crate::telemetry::statsd::LineOutcome;

pub const FAMILIES: [(&str, &str); 28] = [
    ("homeostat_state", "How many groups of a metric are in each state."),
    ("homeostat_alerts", "How many groups of a metric have an alert of each severity."),
    ("homeostat_value", "The value of a metric, in its threshold's unit."),
    ("homeostat_value_low", "The lowest that the value can be."),
    ("homeostat_value_high", "The highest that the value can be."),
    ("homeostat_window_samples", "The observations or events in the window."),
    ("homeostat_data_timestamp_seconds", "Where a metric's window ends. It stands still while no sender reports."),
    ("homeostat_senders", "How many senders of a metric are late, on an offset clock, or gone."),
    ("homeostat_budget_remaining", "The share of the error budget that is left; negative when overspent."),
    ("homeostat_budget_burn_rate", "How many times as fast as it may the budget has burned over the last hour."),
    ("homeostat_budget_coverage", "The share of the budget's period that was observed."),
    ("homeostat_limit", "A metric's target, and its warning and critical limits."),
    ("homeostat_samples_total", "Samples received, by whether they were used or unmatched."),
    ("homeostat_dropped_samples_total", "Samples dropped, by reason."),
    ("homeostat_refused_requests_total", "Requests and connections refused, by reason."),
    ("homeostat_statsd_lines_total", "StatsD lines received, by whether they were read, malformed or ignored."),
    ("homeostat_statsd_dropped_datagrams_total", "StatsD datagrams that came faster than they could be taken."),
    ("homeostat_series", "The series that feed objectives."),
    ("homeostat_outbox_depth", "Messages that wait for a receiver."),
    ("homeostat_messages_total", "Messages for a receiver, by outcome."),
    ("homeostat_open_intents", "Intents that are open."),
    ("homeostat_intent_backlog", "Updates that wait to be written to an intent."),
    ("homeostat_silences", "Silences that are in force or still to come."),
    ("homeostat_faults", "The monitor's own faults, by the name of their alert."),
    ("homeostat_failing_targets", "Scrape targets and discoveries that can't be read."),
    ("homeostat_evaluation_duration_seconds", "How long the last evaluation took, with its commit."),
    ("homeostat_evaluation_timestamp_seconds", "When the last evaluation ended."),
    ("homeostat_build_info", "The version that is running."),
];

/// The labels that a group's must not take the place of.
const RESERVED: [&str; 5] = ["requirement", "metric", "state", "severity", "unit"];

/// A requirement's `owner` and `labels`. One whose name the series or their target use gets `label_` in front.
fn labels_of(model: &Model) -> Labels {
    let is_taken = |label: &str| RESERVED.contains(&label) || ["level", "operator", "job", "instance"].contains(&label);
    let name = |label: &String| if is_taken(label) { format!("label_{label}") } else { label.clone() };
    model.own_labels().map(|(label, value)| (name(label), value.clone())).collect()
}

#[derive(Default)]
pub struct MetricsSnapshot(BTreeMap<&'static str, Vec<Line>>);

/// A group has some twenty, so they share its labels.
pub struct Line {
    common: Arc<Labels>,
    own: Box<[(&'static str, Box<str>)]>,
    pub value: f64,
}

impl Line {
    /// In the order of their names.
    pub fn labels(&self) -> BTreeMap<&str, &str> {
        let common = self.common.iter().map(|(label, value)| (label.as_str(), value.as_str()));
        common.chain(self.own.iter().map(|(label, value)| (*label, &**value))).collect()
    }
}

impl MetricsSnapshot {
    pub fn of(monitor: &Monitor) -> Self {
        let status = monitor.verdicts();
        let mut engine = monitor.engine();
        let models = engine.models().to_vec();
        let counts = engine.counts().clone();
        let series = engine.series();
        let silences = engine.silences().all().len();
        drop(engine);

        let mut all = Self::default();
        for requirement in status {
            if let Ok(index) = models.binary_search_by(|model| model.key.cmp(&requirement.id)) {
                all.add_verdicts(&requirement, &labels_of(&models[index]), &monitor.shareable);
            }
        }
        for model in &models {
            all.add_limits(model);
        }
        all.add("homeostat_open_intents", &[], monitor.open_intents().0.len() as f64);
        all.add("homeostat_samples_total", &[("outcome", "used")], counts.used as f64);
        all.add("homeostat_samples_total", &[("outcome", "unmatched")], counts.unmatched as f64);
        for reason in DropReason::ALL {
            all.add("homeostat_dropped_samples_total", &[("reason", reason.name())], counts.dropped(reason) as f64);
        }
        for (reason, count) in monitor.rejections.totals() {
            all.add("homeostat_refused_requests_total", &[("reason", reason)], count as f64);
        }
        all.add("homeostat_series", &[], series as f64);
        all.add("homeostat_silences", &[], silences as f64);
        all.add("homeostat_build_info", &[("version", env!("CARGO_PKG_VERSION"))], 1.0);
        all.add_runtime_status(&monitor.runtime_status());
        all
    }

    pub fn get(&self, name: &str) -> &[Line] {
        self.0.get(name).map_or(&[], Vec::as_slice)
    }

    fn add(&mut self, name: &'static str, labels: &[(&'static str, &str)], value: f64) {
        self.add_to(name, &Arc::default(), labels, value);
    }

    fn add_to(&mut self, name: &'static str, common: &Arc<Labels>, more: &[(&'static str, &str)], value: f64) {
        let own = more.iter().map(|(label, value)| (*label, Box::from(*value))).collect();
        self.0.entry(name).or_default().push(Line { common: Arc::clone(common), own, value });
    }

    /// Groups that differ only in labels that may not be shared are counted together, and the worst
    /// of them gives the value.
    fn add_verdicts(&mut self, requirement: &RequirementStatus, own: &Labels, shareable: &Shareable) {
        let taken = RESERVED.map(|label| (label.to_owned(), String::new())).into_iter().chain(own.clone()).collect();
        let mut alike = BTreeMap::<Labels, Vec<&MetricStatus>>::new();
        for row in &requirement.metrics {
            let mut labels: Labels = shareable
                .keep(&row.group)
                .into_iter()
                .map(|(label, value)| (label_for_group(&label, &taken), value))
                .chain(own.clone())
                .collect();
            labels.extend([
                ("requirement".to_owned(), requirement.id.to_string()),
                ("metric".to_owned(), row.name.clone()),
            ]);
            alike.entry(labels).or_default().push(row);
        }
        for (labels, rows) in alike {
            let labels = Arc::new(labels);
            for state in [State::Ok, State::InsufficientData, State::NoData, State::Warning, State::Critical] {
                let count = rows.iter().filter(|row| row.state == state).count();
                self.add_to("homeostat_state", &labels, &[("state", state.name())], count as f64);
            }
            for alert in [Alert::NoData, Alert::Warning, Alert::Critical] {
                let count = rows.iter().filter(|row| row.alert == Some(alert)).count();
                self.add_to("homeostat_alerts", &labels, &[("severity", alert.name())], count as f64);
            }
            self.add_to("homeostat_window_samples", &labels, &[], rows.iter().map(|row| row.samples as f64).sum());
            if let Some(oldest) = rows.iter().filter_map(|row| row.data_time).min() {
                self.add_to(
                    "homeostat_data_timestamp_seconds",
                    &labels,
                    &[],
                    oldest.timestamp().as_duration().as_secs_f64(),
                );
            }
            let senders = rows.iter().map(|row| [row.senders.late, row.senders.offset, row.senders.gone]);
            for (index, condition) in ["late", "offset", "gone"].into_iter().enumerate() {
                let count: usize = senders.clone().map(|counts| counts[index]).sum();
                self.add_to("homeostat_senders", &labels, &[("state", condition)], count as f64);
            }
            if let Some(least) = BudgetStatus::least(rows.iter().filter_map(|row| row.budget.as_ref())) {
                let figures = [
                    ("homeostat_budget_remaining", least.remaining),
                    ("homeostat_budget_burn_rate", least.burn_rate),
                    ("homeostat_budget_coverage", Some(least.coverage)),
                ];
                for (name, figure) in figures {
                    if let Some(figure) = figure {
                        self.add_to(name, &labels, &[], figure);
                    }
                }
            }
            let measured = rows.into_iter().filter(|row| row.value.is_some());
            let Some(worst) = measured.max_by(|a, b| a.cmp_badness(b)) else {
                continue;
            };
            for (name, value) in [
                ("homeostat_value", worst.value),
                ("homeostat_value_low", worst.low),
                ("homeostat_value_high", worst.high),
            ] {
                if let Some(value) = value {
                    self.add_to(name, &labels, &[("unit", &worst.unit)], value);
                }
            }
        }
    }

    fn add_limits(&mut self, model: &Model) {
        let own = Arc::new(labels_of(model));
        for objective in &model.objectives {
            let conditions = objective.levels().map(|(level, it)| ((level.name(), it.operator.symbol()), it.limit));
            for ((level, operator), limit) in conditions.collect::<BTreeMap<_, _>>() {
                let labels = [
                    ("requirement", model.key.as_str()),
                    ("metric", &objective.name),
                    ("level", level),
                    ("operator", operator),
                    ("unit", &objective.unit.text),
                ];
                self.add_to("homeostat_limit", &own, &labels, limit);
            }
        }
    }

    fn add_runtime_status(&mut self, runtime: &RuntimeStatus) {
        for stats in &runtime.outboxes {
            self.add("homeostat_outbox_depth", &[("receiver", &stats.outbox)], stats.waiting as f64);
            for (outcome, count) in [
                ("delivered", stats.delivered),
                ("retried", stats.retried),
                ("refused", stats.refused),
                ("overflowed", stats.overflowed),
            ] {
                self.add(
                    "homeostat_messages_total",
                    &[("receiver", &stats.outbox), ("outcome", outcome)],
                    count as f64,
                );
            }
        }
        for kind in FaultKind::ALL {
            self.add(
                "homeostat_faults",
                &[("fault", kind.name())],
                runtime.faults.iter().filter(|fault| fault.kind == kind).count() as f64,
            );
        }
        for (outcome, name) in LineOutcome::ALL {
            self.add("homeostat_statsd_lines_total", &[("outcome", name)], runtime.statsd_lines.of(outcome) as f64);
        }
        self.add("homeostat_statsd_dropped_datagrams_total", &[], runtime.dropped_datagrams as f64);
        self.add("homeostat_intent_backlog", &[], runtime.intent_backlog as f64);
        self.add("homeostat_failing_targets", &[], runtime.scrape_problems.len() as f64);
        self.add("homeostat_evaluation_duration_seconds", &[], runtime.evaluation_took.as_secs_f64());
        self.add(
            "homeostat_evaluation_timestamp_seconds",
            &[],
            runtime.evaluated_at.timestamp().as_duration().as_secs_f64(),
        );
    }
}
