//! Prometheus rules with the limits, holds and labels of the requirements.

use std::time::Duration;

use serde_json::{Value, json};

use crate::engine::{Alert, Level, Threshold, burns};
use crate::notify::alert_labels;
use crate::objective::parse::query::{duration, quoted};
use crate::objective::{Aggregate, Condition, Model, NoData, Objective};
use crate::promql::rules::Expressions;

/// An environment that has reported within this time is missed when it stops.
const REMEMBERED: &str = "1d";

/// Also returns what the rules do otherwise than the monitor.
pub fn groups(models: &[Model], quiet_environments: &[String]) -> (Value, Vec<String>) {
    let quiet: Vec<_> = quiet_environments.iter().map(|name| regex::escape(name)).collect();
    let loud = if quiet.is_empty() {
        String::new()
    } else {
        format!(", environment!~{}", quoted(&format!("(?i){}", quiet.join("|"))))
    };
    let (mut groups, mut remarks) = (Vec::new(), Vec::new());
    for model in models {
        let mut rules = Vec::new();
        for objective in &model.objectives {
            let of = Rules { model, objective, loud: &loud };
            let (records, remark) = (of.records(), |what: &str| format!("{} {}: {what}", model.key, objective.name));
            remarks.extend(
                records.is_empty().then(|| remark("no rule can be written; give it a `telemetry.select` or `query`")),
            );
            remarks.extend(objective.period.map(|_| remark("the rules judge it all the time, not hourly or daily")));
            let alerts = objective.alerts && !model.is_draft && !records.is_empty();
            rules.extend(records.into_iter().chain(alerts.then(|| of.alerts()).into_iter().flatten()));
        }
        remarks.extend(model.is_draft.then(|| format!("{} is a draft, so it is recorded but has no alert", model.key)));
        groups.extend((!rules.is_empty()).then(|| json!({"name": model.key, "rules": rules})));
    }
    (json!({"groups": groups}), remarks)
}

/// Prometheus reads an alert's labels and annotations as templates.
fn literal(text: &str) -> String {
    text.replace("{{", "{{ \"{{\" }}")
}

struct Rules<'a> {
    model: &'a Model,
    objective: &'a Objective,
    /// The matcher that leaves quiet environments out.
    loud: &'a str,
}

impl Rules<'_> {
    fn recorded(&self, what: &str, more: &str) -> String {
        format!("homeostat:{what}{{requirement=\"{}\", metric={}{more}}}", self.model.key, quoted(&self.objective.name))
    }

    /// A ratio's value, among so many events.
    fn share(&self, events: &str) -> String {
        let (bad, whole) = (self.recorded("bad_events", ""), self.objective.whole_share().unwrap_or(1.0));
        // Rounded, so that exactly on a limit is not past it.
        let part = if self.objective.source.shows_bad_share { bad } else { format!("({events} - {bad})") };
        format!("round({whole} * {part} / {events} * 1e9) / 1e9")
    }

    fn records(&self) -> Vec<Value> {
        let (objective, events) = (self.objective, self.recorded("events", ""));
        let expressions = Expressions::of(objective, self.model);
        let (all, bad) = (expressions.events(), expressions.bad_events(&events));
        let of_events = (objective.aggregate == Aggregate::Ratio && all.is_some() && bad.is_some())
            .then(|| format!("sum without (requirement, metric) ({})", self.share(&events)));
        let Some(value) = expressions.value().into_iter().chain(of_events).reduce(|a, b| format!("{a}\nor {b}")) else {
            return Vec::new();
        };
        let bad = bad.filter(|_| objective.aggregate == Aggregate::Ratio || objective.alerts_on_burn());
        let labels = json!({"requirement": self.model.key, "metric": objective.name});
        let record = |(what, expression): (&str, Option<String>)| {
            Some(json!({"record": format!("homeostat:{what}"), "expr": expression? + "\n", "labels": labels}))
        };
        [("events", all), ("bad_events", bad), ("value", Some(value))].into_iter().filter_map(record).collect()
    }

    /// As in the monitor, a ratio's missing events are taken for good. Other values wait for their samples.
    fn holds(&self, condition: Condition) -> String {
        let (objective, value, events) = (self.objective, self.recorded("value", ""), self.recorded("events", ""));
        let (past, least) = (format!("{} {}", condition.operator.symbol(), condition.limit), objective.min_samples);
        match objective.aggregate {
            _ if condition.operator.is_below() && Expressions::of(objective, self.model).may_count() => {
                format!("({value} {past} and {value} offset {})", duration(objective.window))
            }
            _ if objective.query.is_some() || !objective.aggregate.has_minimum_samples() => format!("{value} {past}"),
            Aggregate::Ratio if !condition.same_direction(objective.target) => {
                format!(
                    "({} {past} or ({value} {past} unless {events}))",
                    self.share(&format!("clamp_min({events}, {least})"))
                )
            }
            _ => format!("({value} {past} unless {events} < {least})"),
        }
    }

    fn burning(&self, level: Level) -> Vec<String> {
        let Some(rule) = &self.objective.budget else { return Vec::new() };
        let bad_share = |window: Duration| {
            let mean = |what| format!("avg_over_time({}[{}])", self.recorded(what, ""), duration(window));
            let (whole, least) = (
                self.objective.whole_share().unwrap_or(1.0),
                self.objective.min_samples * self.objective.window.div_duration_f64(window),
            );
            match (&self.objective.query, self.objective.source.shows_bad_share) {
                (Some(_), true) => format!("{} / {whole}", mean("value")),
                (Some(_), false) => format!("1 - {} / {whole}", mean("value")),
                (None, _) => format!("{} / clamp_min({}, {least})", mean("bad_events"), mean("events")),
            }
        };
        let both = |(_, windows, factor): (Level, [Duration; 2], f64)| {
            let factor = (factor * 1e6).round() / 1e6;
            format!(
                "({})",
                windows.map(|window| format!("{} > {factor} * {}", bad_share(window), rule.allowed)).join(" and ")
            )
        };
        burns(rule).filter(|(own, ..)| *own >= level).map(both).collect()
    }

    fn alerts(&self) -> Vec<Value> {
        let (objective, value) = (self.objective, self.recorded("value", self.loud));
        let (critical, warning): (Vec<_>, Vec<_>) = match objective.alerts_on_burn() {
            true => (objective.critical.conditions.clone(), objective.own_conditions().collect()),
            false => (objective.critical_conditions().collect(), objective.breach_conditions().collect()),
        };
        let breach = |level, conditions: Vec<Condition>| {
            let causes = conditions.into_iter().map(|it| self.holds(it)).chain(self.burning(level));
            Vec::from_iter(indexmap::IndexSet::<_>::from_iter(causes)).join("\n  or ")
        };
        let (critical, warning) = (breach(Level::Critical, critical), breach(Level::Warning, warning));
        let mut alerts =
            vec![self.alert(Alert::Critical, format!("{value} and (\n  {critical}\n)"), objective.critical.hold)];
        if warning != critical || !objective.critical.hold.is_zero() {
            let paging =
                self.recorded("", ", severity=\"critical\", alertstate=\"firing\"").replacen("homeostat:", "ALERTS", 1);
            let ignored = "alertname, alertstate, severity, domain, priority";
            alerts.push(self.alert(
                Alert::Warning,
                format!("{value} and (\n  {warning}\n)\nunless ignoring ({ignored}) {paging}"),
                objective.warning.hold,
            ));
        }
        if objective.no_data != NoData::Ok && !objective.is_optional {
            let places = |series: String| format!("count by (environment) ({series})");
            let (now, before) = (places(value.clone()), places(format!("last_over_time({value}[{REMEMBERED}])")));
            let absent = format!(
                "({before} unless {now})\nor (count(absent({})) unless on () {before})",
                self.recorded("value", "")
            );
            alerts.push(self.alert(Alert::NoData, absent, objective.window));
        }
        alerts
    }

    fn alert(&self, alert: Alert, expression: String, hold: Duration) -> Value {
        let (model, objective, is_silence) = (self.model, self.objective, alert == Alert::NoData);
        let severity = if is_silence && objective.no_data == NoData::Critical { Alert::Critical } else { alert };
        let mut labels = alert_labels(model, &literal(&objective.name), is_silence, severity);
        let summary = format!("{} {}: {} ({})", model.key, alert.name(), objective.name, model.title);
        let mut rule = json!({"alert": labels.remove("alertname"), "expr": expression + "\n"});
        for (key, length) in [("for", hold), ("keep_firing_for", objective.clear_after * u32::from(!is_silence))] {
            if !length.is_zero() {
                rule[key] = duration(length).into();
            }
        }
        labels.entry("priority".into()).and_modify(|priority| *priority = literal(priority));
        rule["labels"] = json!(labels);
        rule["annotations"] =
            json!({"summary": literal(&summary), "target": literal(&Threshold::of(objective).to_string())});
        if !is_silence {
            rule["annotations"]["value"] = "{{ $value }}".into();
        }
        let response = if severity == Alert::Critical { &model.on_critical } else { &model.on_warning };
        if severity != Alert::NoData && !response.is_empty() {
            rule["annotations"]["deviation_response"] = literal(&response.join("\n")).into();
        }
        rule
    }
}
