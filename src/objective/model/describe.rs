//! How a file was understood, in plain sentences.

use std::time::Duration;

use super::{Aggregate, Combine, GoodOrBad, Model, NoData, Objective, Override};
use crate::objective::parse::condition::Condition;
use crate::objective::parse::duration::short_duration;
use crate::requirement::single_spaced;
use crate::telemetry::unit::{Dimension, Unit};

impl Model {
    /// The key, and the title if there is one.
    pub fn heading(&self) -> String {
        if self.title == self.key.as_str() { self.title.clone() } else { format!("{} ({})", self.key, self.title) }
    }

    pub fn describe(&self) -> Vec<String> {
        let mut sentences =
            vec![format!("{} is at version {}, with {} priority.", self.heading(), self.version, self.priority())];
        let labels: Vec<_> = self.own_labels().map(|(label, value)| format!("{label}={value:?}")).collect();
        if !labels.is_empty() {
            sentences.push(format!("Its alerts are labelled {}.", labels.join(", ")));
        }
        sentences.extend(self.urls.iter().map(|(name, url)| format!("Its link `{name}` is <{url}>.")));
        if self.is_draft {
            sentences.push("It is a draft, so it is measured and shown but raises no alert or intent.".to_owned());
        } else if self.intent_on_warning {
            sentences.push("Its `on_warning` asks for an intent, so a warning writes one at once.".to_owned());
        }
        sentences
    }
}

impl Objective {
    pub fn describe(&self, model: &Model) -> Vec<String> {
        let each = match self.period {
            None => "each second".to_owned(),
            Some(period) => format!("every {}, on the UTC boundary", short_duration(period)),
        };
        let groups = if self.by.is_empty() { String::new() } else { format!(", for each {}", self.by.join(" and ")) };
        let sentences = [
            Some(format!("The target is to keep {} {}{groups}.", self.value_in_words(), self.in_words(self.target))),
            self.relative_to.map(|ago| {
                format!(
                    "That is as a share of its own value {} earlier, so its first verdict takes that long.",
                    short_duration(ago)
                )
            }),
            self.overrides_in_words(),
            Some(format!("It is judged {each}, over the last {}.", short_duration(self.window))),
            Some(self.source_in_words(model)),
            self.unit_in_words(),
            self.minimum_in_words(),
            self.budget.as_ref().map(|it| {
                format!("Its error budget is {}% of the events of {}.", (it.allowed * 1e10).round() / 1e8, it.period)
            }),
            self.trust_estimates.then(|| "An estimate is trusted, so it can be critical without proof.".to_owned()),
        ];
        sentences.into_iter().flatten().chain(self.alerts_in_words()).collect()
    }

    /// The simplest telemetry that would feed it.
    pub fn what_to_send(&self, model: &Model) -> String {
        if self.query.is_some() {
            return "Name a backend in the settings, with data for its `query`.".to_owned();
        }
        let source = &self.source;
        let name = source.names.first().map_or("", String::as_str);
        let unit = self.assumed_unit(None);
        let labels: String = self.by.iter().map(|label| format!(" and the label `{label}`")).collect();
        let known_by = match &source.selector {
            Some(selector) => format!("that matches `{}`", selector.text),
            None => format!("named `{name}`, with requirement=\"{}\"{labels}", model.key),
        };
        let in_unit = unit.map(|unit| format!(", in {unit}")).unwrap_or_default();
        match self.aggregate {
            _ if let Some(attribute) = &source.attribute => {
                format!("Send spans or log records {known_by}, with a number in `{attribute}`.")
            }
            _ if let Some(satisfied) = source.satisfied => {
                let [first, second] = [satisfied, satisfied * 4].map(short_duration);
                format!("Send a histogram {known_by}, with a bucket edge at {first} and at {second}.")
            }
            Aggregate::Quotient => {
                let divisor = source.second_selector().map_or("", |it| &it.text);
                format!("Send a metric {known_by}, and one that matches `{divisor}`: two gauges, or two counters.")
            }
            Aggregate::Age | Aggregate::TimeLeft => format!("Send a gauge {known_by}, with a Unix time as its value."),
            Aggregate::TimeToZero => format!("Send a gauge {known_by}, with what is left as its value."),
            Aggregate::Sum => format!("Send a histogram, a counter or each value, {known_by}{in_unit}."),
            Aggregate::Ratio if source.marker().is_none() => {
                format!("Send a counter {known_by}, and outcome=\"success\" or outcome=\"failure\".")
            }
            Aggregate::Rate if self.is_share() => format!("Send a counter of seconds {known_by}."),
            Aggregate::ByKind | Aggregate::Count if self.is_share() => format!(
                "Send a gauge {known_by}{in_unit}. For a counter, first say under `telemetry` which events are `good` or `bad`."
            ),
            Aggregate::Ratio | Aggregate::Count | Aggregate::Rate => format!("Send a counter {known_by}."),
            Aggregate::Last => format!("Send a gauge {known_by}{in_unit}."),
            Aggregate::ByKind => format!("Send a gauge, or for events a counter, {known_by}{in_unit}."),
            Aggregate::Mean if self.whole_share().is_some() => format!("Send a gauge {known_by}{in_unit}."),
            Aggregate::Mean => format!("Send a histogram or each value, {known_by}{in_unit}."),
            Aggregate::Percentile(_) | Aggregate::Max | Aggregate::Min => {
                let edges: Vec<_> = self.limits().iter().map(|limit| format!("{limit} {}", self.unit.text)).collect();
                format!("Send a histogram {known_by}{in_unit}, with a bucket edge at {}.", edges.join(" and at "))
            }
        }
    }

    fn in_words(&self, condition: Condition) -> String {
        format!("{} {} {}", condition.operator.in_words(), condition.limit, self.unit.text)
    }

    fn overrides_in_words(&self) -> Option<String> {
        let each = self.overrides.iter().map(|Override { groups, objective }| {
            let levels = [("a warning", &objective.warning), ("critical", &objective.critical)].map(|(name, level)| {
                level.conditions.iter().map(|it| format!(", {name} {}", self.in_words(*it))).collect::<String>()
            });
            format!("For `{}` the target is {}{}.", groups.text, self.in_words(objective.target), levels.concat())
        });
        each.reduce(|all, next| format!("{all} {next}"))
    }

    fn value_in_words(&self) -> String {
        let each = match self.aggregate {
            Aggregate::Age => "age",
            Aggregate::TimeLeft => "time left",
            Aggregate::TimeToZero => "time until its trend reaches zero",
            Aggregate::Quotient => "quotient",
            _ => "latest value",
        };
        let of_gauges = match self.combine {
            Some(Combine::Sum) if self.source.divisor.is_some() => "the quotient of the sums".to_owned(),
            Some(Combine::Sum) => "the sum of the latest values".to_owned(),
            Some(Combine::Mean) => format!("the mean of each series' {each}"),
            Some(Combine::Min) => format!("the lowest {each}"),
            Some(Combine::Max) => format!("the highest {each}"),
            None => format!("the worst series' {each}"),
        };
        match self.aggregate {
            _ if self.source.satisfied.is_some() => "the Apdex score".to_owned(),
            Aggregate::Quotient => format!("{of_gauges}, or that of two counters' increases,"),
            aggregate if aggregate.gives_time() => of_gauges,
            Aggregate::Ratio => {
                format!("the share of {} events", if self.source.shows_bad_share { "bad" } else { "good" })
            }
            Aggregate::Last => of_gauges,
            Aggregate::ByKind if self.is_ratio() => format!("{of_gauges}, or a k6 rate,"),
            Aggregate::ByKind => format!("{of_gauges}, or a counter's increase,"),
            aggregate => format!("the {aggregate}"),
        }
    }

    fn source_in_words(&self, model: &Model) -> String {
        if let Some(query) = &self.query {
            return format!("It is fed by the backend's answer to `{}`.", single_spaced(&query.text));
        }
        let source = &self.source;
        let quoted = |names: &[String]| names.iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(" or ");
        let keys: Vec<_> = model.tags().collect();
        let mut sentence = match &source.selector {
            Some(selector) if selector.name.is_some() => {
                format!("It is fed by series that match `{}`, with or without a tag.", selector.text)
            }
            Some(selector) => {
                format!("It is fed by series named {} that match `{}`.", quoted(&source.names), selector.text)
            }
            None => format!("It is fed by series named {} and tagged {}.", quoted(&source.names), keys.join(" or ")),
        };
        sentence += &match &source.good_or_bad {
            Some(GoodOrBad::Outcome) => {
                " Their label `outcome`, `result` or `status` says which events are good.".to_owned()
            }
            Some(GoodOrBad::Good(good)) if let Some(satisfied) = source.satisfied => {
                let [whole, half] = [satisfied, satisfied * 4].map(short_duration);
                let which = if good.labels().next().is_some() { format!(" of `{}`", good.text) } else { String::new() };
                format!(" An event{which} scores 1 up to {whole}, and a half up to {half}.")
            }
            Some(GoodOrBad::Good(good)) => format!(" Good events are those of `{}`.", good.text),
            Some(GoodOrBad::Bad(bad)) => format!(" Bad events are those of `{}`.", bad.text),
            None => String::new(),
        };
        if let Some(divisor) = &source.divisor {
            sentence += &format!(" They are divided by those of `{}`.", divisor.selector.text);
        }
        if let Some(attribute) = &source.attribute {
            sentence += &format!(" The value of each span or log record is its `{attribute}`.");
        }
        if self.aggregate.reads_unix_time() {
            sentence += " Each holds a Unix time, which stands until it is replaced or its series ends.";
        }
        if self.aggregate == Aggregate::TimeToZero && !self.trust_estimates {
            sentence += " A forecast only warns, until the gauge is at zero.";
        }
        if let Some(gauge) = source.pre_aggregated.as_ref().filter(|gauge| !source.names.contains(gauge)) {
            sentence += &format!(" A gauge named `{gauge}` is taken as the value itself.");
        }
        if self.asks_for_backend == Some(true) {
            sentence += " The backend is asked for them.";
        }
        if self.is_optional {
            sentence += " Until there is such a series, it is not monitored.";
        }
        sentence
    }

    /// The unit that a source without one is taken to be in. A plain number and a ratio of events have none.
    pub fn assumed_unit(&self, usual_time_unit: Option<Unit>) -> Option<&str> {
        let converts = self.takes_the_limits_unit() && self.unit.unit.dimension != Dimension::Plain;
        converts.then(|| self.fallback_unit(usual_time_unit).and_then(|unit| unit.name()).unwrap_or(&self.unit.text))
    }

    fn takes_the_limits_unit(&self) -> bool {
        let is_own = self.aggregate == Aggregate::Ratio || self.aggregate.gives_time();
        !is_own && self.relative_to.is_none() && !(self.aggregate == Aggregate::Quotient && self.is_share())
    }

    fn unit_in_words(&self) -> Option<String> {
        match self.assumed_unit(None) {
            Some(unit) => Some(format!("A source with no unit is taken to be in {unit}.")),
            None if !self.takes_the_limits_unit() => None,
            None => Some("That is a plain number, so a source in any unit is taken as it is.".to_owned()),
        }
    }

    fn minimum_in_words(&self) -> Option<String> {
        let with_fewer = if self.aggregate == Aggregate::Mean {
            ""
        } else {
            "; with fewer, the missing ones are assumed to be good"
        };
        let verdict = if self.aggregate == Aggregate::Quotient { "Of counters, a verdict" } else { "A verdict" };
        (self.min_samples > 1.0 && self.aggregate != Aggregate::ByKind)
            .then(|| format!("{verdict} needs {} samples{with_fewer}.", self.min_samples))
    }

    fn alerts_in_words(&self) -> Vec<String> {
        if !self.alerts {
            return vec!["It raises no alert, but `replay` judges it.".to_owned()];
        }
        let level = |name: &str, conditions: Vec<Condition>, hold: Duration| {
            let when: Vec<_> = conditions.into_iter().map(|condition| self.in_words(condition)).collect();
            let alert = if hold.is_zero() {
                "at once".to_owned()
            } else {
                format!("once that has lasted {}", short_duration(hold))
            };
            (!when.is_empty()).then(|| format!("It is {name} {}, and alerts {alert}.", when.join(" or ")))
        };
        let window = short_duration(self.window);
        let burns = self.alerts_on_burn();
        let silence = match self.no_data {
            NoData::Alert => format!("{window} in no_data raises a no_data alert"),
            NoData::Critical => format!("{window} in no_data raises a no_data alert of critical severity"),
            NoData::Ok => "no data means that all is well".to_owned(),
        };
        let burning = "A fast burn of its budget is critical and a slow one a warning; a window that misses the target alerts no further.";
        let critical = if burns { self.critical.conditions.clone() } else { self.critical_conditions().collect() };
        let sentences = [
            level("a warning", self.warning.conditions.clone(), self.warning.hold),
            level("critical", critical, self.critical.hold),
            burns.then(|| burning.to_owned()),
            (!self.incident_per.is_empty())
                .then(|| format!("Each {} has its own incident and intent.", self.incident_per.join(" and "))),
            Some(format!("An alert falls after {} at a lower level, and {silence}.", short_duration(self.clear_after))),
        ];
        sentences.into_iter().flatten().collect()
    }
}
