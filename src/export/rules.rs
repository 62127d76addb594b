//! Prometheus rules with the limits, holds and labels of the requirements.

use std::time::Duration;

use indexmap::IndexSet;
use serde_json::{Value, json};

use crate::engine::{Alert, Level, Threshold, burns};
use crate::notify::alert_labels;
use crate::objective::parse::duration::short_duration;
use crate::objective::parse::query::matcher;
use crate::objective::{Aggregate, Combine, Condition, Model, NoData, Objective, Override};
use crate::promql::{Expr, RuleBuilder, Shape};
use crate::telemetry::Labels;
use crate::text::visible;

/// An environment that has reported within this time is missed when it stops.
const REMEMBERED: Duration = Duration::from_hours(24);

/// Also returns what the rules do otherwise than the monitor.
pub fn groups(models: &[Model], quiet_environments: &[String]) -> (Value, Vec<String>) {
    let quiet: Vec<_> = quiet_environments.iter().map(|name| regex::escape(name)).collect();
    let loud = (!quiet.is_empty()).then(|| matcher("environment", "!~", &format!("(?i){}", quiet.join("|"))));
    let mut groups = Vec::new();
    let mut remarks = Vec::new();
    for model in models {
        let mut rules = Vec::new();
        for objective in &model.objectives {
            let of = Rules { model, objective, builder: RuleBuilder::new(objective, model), loud: loud.as_slice() };
            let mut remark = |what: &str| remarks.push(format!("{} {}: {what}", model.key, objective.name));
            if let Some(records) = of.records() {
                rules.extend(records);
                if objective.alerts && !model.is_draft {
                    rules.extend(of.alerts());
                }
            } else if objective.source.attribute.is_some() {
                remark("no rule can be written, because Prometheus has no spans or log records");
            } else {
                remark("no rule can be written; give it a `telemetry.select` or `query`");
            }
            for label in objective.by.iter().filter(|by| model.own_labels().any(|(own, _)| own == *by)) {
                remark(&format!("its alerts have the group's `{label}`, and not the requirement's"));
            }
            let has_gauges = of.builder.inputs.iter().any(|it| matches!(it.shape, Shape::Operand(_)));
            if objective.source.divisor.is_some() && has_gauges && objective.combine != Some(Combine::Sum) {
                remark("the rules divide only gauges whose labels all agree; for others, write a `query`");
            } else if objective.source.divisor.is_some() && !objective.by.is_empty() {
                remark("the rules need the `by` labels on both sides of `divide_by`");
            }
            if objective.aggregate.reads_unix_time() {
                remark("the rules lose a time once its sender stops repeating it");
            }
            if !objective.overrides.is_empty() && objective.alerts_on_burn() && objective.aggregate != Aggregate::Ratio
            {
                remark("the rules burn every group's budget by the one target, and not by its override");
            }
            if let Some(period) = objective.budget.as_ref().map(|it| &it.period).filter(|it| it.calendar().is_some()) {
                let length = short_duration(period.usual_length());
                remark(&format!("no rule keeps the budget of {period}; as in the monitor, burn alerts go by {length}"));
            }
            if objective.period.is_some() {
                remark("the rules judge it all the time, not hourly or daily");
            }
        }
        if model.is_draft {
            remarks.push(format!("{} is a draft, so it is recorded but has no alert", model.key));
        }
        if !rules.is_empty() {
            groups.push(json!({"name": model.key, "rules": rules}));
        }
    }
    (json!({"groups": groups}), remarks)
}

/// Prometheus reads an alert's labels and annotations as templates.
fn literal(text: &str) -> String {
    text.replace("{{", "{{ \"{{\" }}")
}

/// A rule gives these labels to its record, so its expression must not have them.
fn unlabelled(record: &Expr) -> Expr {
    record.without("sum", &["requirement", "metric"])
}

struct Rules<'a> {
    model: &'a Model,
    objective: &'a Objective,
    builder: RuleBuilder<'a>,
    /// The matchers that leave quiet environments out.
    loud: &'a [String],
}

impl Rules<'_> {
    fn select(&self, name: &str, more: &[String]) -> Expr {
        let own = [matcher("requirement", "=", self.model.key.as_str()), matcher("metric", "=", &self.objective.name)];
        Expr::selector(name, &[&own, more].concat())
    }

    fn recorded(&self, what: &str) -> Expr {
        self.select(&format!("homeostat:{what}"), &[])
    }

    /// A ratio's value, among so many events.
    fn share(&self, events: &Expr) -> Expr {
        let bad = self.recorded("bad_events");
        let part = if self.objective.source.shows_bad_share { bad } else { events.clone() - bad };
        self.builder.rounded(part * self.objective.whole_share().unwrap_or(1.0) / events.clone())
    }

    fn records(&self) -> Option<Vec<Value>> {
        let objective = self.objective;
        let is_ratio = objective.aggregate == Aggregate::Ratio;
        let events = self.recorded("events");
        let all = self.builder.events();
        let bad = self.builder.bad_events(&unlabelled(&events)).filter(|_| is_ratio || objective.alerts_on_burn());
        let share = (is_ratio && all.is_some() && bad.is_some()).then(|| unlabelled(&self.share(&events)));
        let value = Expr::any(self.builder.value().into_iter().chain(share))?;
        let labels = json!({"requirement": self.model.key, "metric": objective.name});
        let record = |(what, expression): (&str, Option<Expr>)| {
            Some(json!({"record": format!("homeostat:{what}"), "expr": format!("{}\n", expression?), "labels": labels}))
        };
        let (own, value) = match objective.relative_to {
            Some(ago) => (Some(value), self.against_the_past(ago)),
            None => (None, value),
        };
        let all = [("events", all), ("bad_events", bad), ("measured", own), ("value", Some(value))];
        Some(all.into_iter().filter_map(record).collect())
    }

    /// The first window that was recorded was not a whole one.
    fn against_the_past(&self, ago: Duration) -> Expr {
        let own = self.recorded("measured");
        let then = own.offset(ago).compare(">", 0.0).and(&own.offset(ago + self.objective.window));
        unlabelled(&self.builder.rounded(own * self.objective.whole_share().unwrap_or(1.0) / then))
    }

    /// As in the monitor, a ratio's missing events are taken for good. Other values wait for their samples.
    fn holds(&self, condition: Condition) -> Expr {
        let objective = self.objective;
        let value = self.recorded("value");
        let events = self.recorded("events");
        let mut past = value.filter(condition);
        if condition.operator.is_below() {
            past = self.builder.after_a_whole_window(past, &value);
        }
        match objective.aggregate {
            _ if objective.query.is_some() || !objective.aggregate.has_minimum_samples() => past,
            Aggregate::Ratio if !condition.same_direction(objective.target) && objective.relative_to.is_none() => {
                self.share(&events.clamp_min(objective.min_samples)).filter(condition).or(&past.unless(&events))
            }
            _ => past.unless(&events.compare("<", objective.min_samples)),
        }
    }

    /// The share of bad events in a window of a burn alert.
    fn bad_share(&self, window: Duration) -> Expr {
        let objective = self.objective;
        let mean = |what| self.recorded(what).range(window).apply("avg_over_time");
        if objective.query.is_none() {
            // The means are of counts in the same windows, so this is all bad events over all events.
            let least = objective.min_samples * objective.window.div_duration_f64(window);
            return mean("bad_events") / mean("events").clamp_min(least);
        }
        let share = mean("value") / objective.whole_share().unwrap_or(1.0);
        if objective.source.shows_bad_share { share } else { Expr::from(1.0) - share }
    }

    /// What puts a group at `level` or above. The first override that it matches gives its limits.
    fn breach(&self, level: Level) -> Option<Expr> {
        let mut each = Vec::new();
        let mut earlier = Vec::new();
        let unless_earlier = |breach: Expr, earlier: &[Expr]| earlier.iter().fold(breach, |rest, it| rest.unless(it));
        for Override { groups, objective } in &self.objective.overrides {
            let matching = self.select("homeostat:value", &groups.written_matchers());
            let own = Rules { objective, builder: RuleBuilder::new(objective, self.model), ..*self }
                .breach_of_own_limits(level);
            each.extend(own.map(|it| unless_earlier(it.and(&matching), &earlier)));
            earlier.push(matching);
        }
        each.extend(self.breach_of_own_limits(level).map(|it| unless_earlier(it, &earlier)));
        Expr::any(each)
    }

    fn breach_of_own_limits(&self, level: Level) -> Option<Expr> {
        let objective = self.objective;
        if level == Level::Critical && objective.aggregate == Aggregate::TimeToZero && !objective.trust_estimates {
            return Some(self.recorded("value").compare("<=", 0.0));
        }
        let (all, own): (Vec<_>, Vec<_>) = match level {
            Level::Critical => (objective.critical_conditions().collect(), objective.critical.conditions.clone()),
            Level::Warning => (objective.breach_conditions().collect(), objective.own_conditions().collect()),
        };
        let mut causes = IndexSet::new();
        for condition in all {
            if !objective.alerts_on_burn() || objective.counts_flags() || own.contains(&condition) {
                causes.insert(self.holds(condition));
            } else if objective.query.is_none() {
                // The burn takes the target's place, but a gauge or a summary has no events to burn.
                causes.insert(self.recorded("value").filter(condition).unless(&self.recorded("events")));
            }
        }
        if let Some(policy) = objective.budget.as_ref().filter(|_| !objective.counts_flags()) {
            for (_, windows, factor) in burns(policy).filter(|(own, ..)| *own >= level) {
                let most = Expr::from((factor * 1e6).round() / 1e6) * policy.allowed;
                let [long, short] = windows.map(|window| self.bad_share(window).compare(">", most.clone()));
                causes.insert(long.and(&short));
            }
        }
        Expr::any(causes)
    }

    fn alerts(&self) -> Vec<Value> {
        let objective = self.objective;
        let value = self.select("homeostat:value", self.loud);
        let [critical, warning] = [Level::Critical, Level::Warning].map(|level| self.breach(level));
        let mut alerts = Vec::new();
        if let Some(critical) = &critical {
            alerts.push(self.alert(Alert::Critical, &value.and(critical), objective.critical.hold));
        }
        if (warning != critical || !objective.critical.hold.is_zero())
            && let Some(warning) = warning
        {
            let paging =
                self.select("ALERTS", &[matcher("severity", "=", "critical"), matcher("alertstate", "=", "firing")]);
            let own = self.own_labels();
            let mut ignored = vec!["alertname", "alertstate", "severity", "domain", "priority"];
            ignored.extend(own.keys().map(String::as_str));
            let warning = value.and(&warning).matching("unless ignoring", &ignored, &paging);
            alerts.push(self.alert(Alert::Warning, &warning, objective.warning.hold));
        }
        if objective.no_data != NoData::Ok && !objective.is_optional {
            let name = if objective.relative_to.is_some() { "homeostat:measured" } else { "homeostat:value" };
            let value = self.select(name, self.loud);
            let now = value.by("count", &["environment"]);
            let before = value.range(REMEMBERED).apply("last_over_time").by("count", &["environment"]);
            let never = self.select(name, &[]).apply("absent").apply("count").matching("unless on", &[], &before);
            alerts.push(self.alert(Alert::NoData, &before.unless(&now).or(&never), objective.window));
        }
        alerts
    }

    /// A rule's label would replace a group's, and Prometheus fails a rule whose alerts are alike.
    fn own_labels(&self) -> Labels {
        let own = self.model.own_labels().filter(|(label, _)| !self.objective.groups_by(label));
        own.map(|(label, value)| (label.clone(), value.clone())).collect()
    }

    fn alert(&self, alert: Alert, expression: &Expr, hold: Duration) -> Value {
        let Self { model, objective, .. } = *self;
        let is_no_data = alert == Alert::NoData;
        let severity = if is_no_data && objective.no_data == NoData::Critical { Alert::Critical } else { alert };
        let mut labels = alert_labels(model, &objective.name, is_no_data, severity);
        for (label, _) in model.own_labels() {
            labels.remove(label);
        }
        labels.extend(self.own_labels());
        let summary = format!("{} {}: {} ({})", model.key, alert.name(), objective.name, model.title);
        let mut rule = json!({"alert": labels.remove("alertname"), "expr": format!("{expression}\n")});
        for (key, length) in [("for", hold), ("keep_firing_for", objective.clear_after * u32::from(!is_no_data))] {
            if !length.is_zero() {
                rule[key] = short_duration(length).into();
            }
        }
        rule["labels"] = labels.into_iter().map(|(label, value)| (label, literal(&value))).collect();
        let others =
            objective.overrides.iter().map(|it| format!("; {} for {}", Threshold::of(&it.objective), it.groups.text));
        let target = Threshold::of(objective).to_string() + &others.collect::<String>();
        rule["annotations"] = json!({"summary": literal(&visible(&summary)), "target": literal(&target)});
        for (name, url) in &model.urls {
            rule["annotations"][format!("{name}_url")] = literal(url).into();
        }
        if !is_no_data {
            rule["annotations"]["value"] = "{{ $value }}".into();
        }
        let response = if severity == Alert::Critical { &model.on_critical } else { &model.on_warning };
        if severity != Alert::NoData && !response.is_empty() {
            rule["annotations"]["deviation_response"] = literal(&response.join("\n")).into();
        }
        rule
    }
}
