//! What a clause measures, and the metric's name for it.

use super::amount::complement;
use super::limit::StatedLimit;
use super::nouns::{GENERAL, and, any, listed_nouns, nouns, time_of, without};
use super::parts::Parts;
use super::refusal;
use super::words::*;
use crate::objective::{Operator, ParseError};
use crate::telemetry::unit::Dimension;

/// Verbs by which a system's events can be counted as good or bad.
const OUTCOMES: &str = "deliver process complete serve handle answer persist acknowledge arrive lose drop";
const OF_OUTCOMES: &str = "uptime downtime down rate rates ratio percentage share complete completes result return";

#[derive(Clone, Debug, Default)]
pub struct Subject {
    pub words: Vec<String>,
    pub ending: Option<String>,
    pub is_outcome: bool,
    pub is_uptime: bool,
    /// A time that a noun of the sentence names, such as `latency`.
    pub is_named: bool,
    /// A time with no percentile.
    pub is_for_every_one: bool,
}

/// Without the general words, but for the `users` of `matching users`.
fn particular(words: &[String]) -> Vec<String> {
    let own = without(words, GENERAL);
    let noun = words.last().filter(|it| !own.is_empty() && is_among(it, "user users"));
    own.iter().chain(noun).cloned().collect()
}

impl Subject {
    /// A limit on downtime becomes one on uptime.
    pub fn of(parts: &Parts, limit: &mut StatedLimit) -> Result<Self, ParseError> {
        let nouns = Nouns::of(parts);
        let mut subject = match parts.limit.dimension {
            Dimension::Time => nouns.time(limit),
            Dimension::Fraction => nouns.share(limit)?,
            _ => Self { words: nouns.amount(limit), ..Self::default() },
        };
        if subject.words.is_empty() {
            return Err(refusal::no_quantity(&parts.limit.written()));
        }
        if subject.is_outcome {
            // A share of events is a mean already.
            if let Some(statistic) = limit.statistic.take().filter(|it| it != "mean") {
                return Err(refusal::unclear(&statistic));
            }
            if limit.operator.is_above() == subject.words.ends_with(&and(&[], "error rate"))
                && limit.operator != Operator::Equal
            {
                return Err(refusal::backwards(&format!(
                    "{} {} {}%",
                    subject.words.join(" "),
                    limit.operator.in_words(),
                    limit.value
                )));
            }
        }
        subject.is_for_every_one &= limit.statistic.is_none();
        subject.ending = limit.statistic.clone().or(subject.is_for_every_one.then(|| "max".to_owned()));
        if parts.limit.dimension == Dimension::Plain && subject.ending.is_none() && !limit.is_capacity {
            subject.ending = limit.by.take().map(|label| format!("per_{label}"));
        }
        if subject.words[0].starts_with(char::is_numeric) {
            subject.words.insert(0, if subject.words[0].ends_with("xx") { "http" } else { "the" }.to_owned());
        }
        Ok(subject)
    }

    pub fn name(&self) -> String {
        let mut words: Vec<_> = self.words.iter().chain(&self.ending).map(String::as_str).collect();
        words.dedup();
        words.join("_")
    }
}

/// The nouns of a clause, by where they stand.
struct Nouns<'a> {
    parts: &'a Parts,
    subject: Vec<String>,
    object: Vec<String>,
    noun: Vec<String>,
    whole: Vec<String>,
}

impl<'a> Nouns<'a> {
    fn of(parts: &'a Parts) -> Self {
        Self {
            parts,
            subject: listed_nouns(&parts.subject),
            object: nouns(&parts.object),
            noun: nouns(&parts.noun),
            whole: nouns(&parts.whole),
        }
    }

    fn is_kept(&self) -> bool {
        self.parts.verb.is_empty() || is_form_of(&self.parts.verb, KEEPING) || self.parts.verb == "kept"
    }

    /// `words`, after the system's name if they are too general without it.
    fn placed(&self, words: Vec<String>, general: &str) -> Vec<String> {
        let own = |words: &[String]| without(&without(words, general), GENERAL);
        if own(&words).is_empty() { [own(&self.subject), words].concat() } else { words }
    }

    fn time(&self, limit: &StatedLimit) -> Subject {
        let quantities = format!("{TIMES} {AGES}");
        let after = [&self.noun[..], &self.whole].concat();
        // Not so in `the latency monitor shall respond`.
        let is_subject = any(&self.subject, &quantities)
            && (self.is_kept() || self.subject.last().is_some_and(|it| is_among(it, &quantities)));
        let named = |owner: &[String], quantity: &[String]| {
            self.placed([&without(owner, GENERAL), quantity].concat(), &format!("{quantities} response"))
        };
        let is_outage = has(&format!("{} {}", self.parts.words(), self.parts.whole), OUTAGES);
        let words = if limit.is_sum || is_outage && (self.is_kept() || self.parts.is_negated) {
            let whose = without(
                &[&self.subject[..], &self.object, &after].concat(),
                &format!("{OUTAGES} {GENERAL} {UP} uptime availability time"),
            );
            and(&whose, "downtime")
        } else if any(&after, &quantities) && !is_subject {
            named(&self.object, &after)
        } else if any(&self.object, &quantities)
            && (self.is_kept() || has(&self.parts.object, "with at of latency maintain keep achieve"))
        {
            named(&after, &self.object)
        } else if is_subject {
            self.subject.clone()
        } else {
            Vec::new()
        };
        let is_named = !words.is_empty();
        let words = if is_named { words } else { self.time_taken() };
        let is_gauge = words.last().is_some_and(|it| is_among(it, AGES));
        Subject {
            is_for_every_one: limit.operator.is_below() && !limit.is_sum && !is_gauge,
            words,
            is_named,
            ..Subject::default()
        }
    }

    /// For a time that no noun names.
    fn time_taken(&self) -> Vec<String> {
        let Parts { verb, conditions, .. } = self.parts;
        let is_passive = verb.ends_with("ed") || is_among(verb, "sent kept shown done made built written");
        // As in `it shall take at most 2 minutes to register`.
        let purpose = conditions
            .iter()
            .filter(|_| verb == "take")
            .flat_map(|it| nouns(split_before(it, |word| word == "to").1))
            .collect();
        let near =
            if is_passive || verb == "be" { [&self.subject, &self.object] } else { [&self.object, &self.subject] };
        let topic = if time_of(verb).is_some() || self.is_kept() || has(&self.parts.object, "it them") {
            nouns(&self.parts.topic)
        } else {
            Vec::new()
        };
        let candidates = [&self.noun, &self.whole, near[0], near[1], &purpose, &topic]
            .map(|words| without(&particular(words), "completing completed performance old stale behind"));
        let general = || match time_of(verb) {
            None if !self.is_kept() => self.object.clone(),
            Some("startup time") => and(&[], "service"),
            Some("duration" | "load time") if any(&self.object, "application app service") => self.object.clone(),
            _ => and(&[], "request"),
        };
        let things = candidates.into_iter().find(|words| !words.is_empty()).unwrap_or_else(general);
        let is_age = has(&self.parts.noun, "old stale behind")
            || self.parts.limit.wording.contains("older")
            || (verb == "be" && self.object.is_empty() && any(&self.subject, "data"));
        match time_of(verb) {
            _ if things.last().is_some_and(|it| is_among(it, TIMES)) => things,
            _ if is_age => and(&things, "age"),
            Some(noun) => and(&things, noun),
            None if self.is_kept() => and(&things, "duration"),
            None if is_passive => and(&[things, nouns(verb)].concat(), "duration"),
            None => and(&[nouns(verb), things].concat(), "duration"),
        }
    }

    fn share(&self, limit: &mut StatedLimit) -> Result<Subject, ParseError> {
        let Parts { verb, whole, .. } = self.parts;
        let said = self.parts.kind_of_share();
        let is_of_time = is_among(last_word(whole), "time hours");
        let fails_as_a_whole = whole != "the time" || !is_plural(last_word(&self.parts.subject));
        let is_down =
            has(&said, "downtime") || (is_of_time && (has(&said, OUTAGES) || (has(&said, "fail") && fails_as_a_whole)));
        let is_up = has(&said, "uptime")
            || (is_of_time && (has(&said, UP) || has(&said, "availability")))
            || (whole.is_empty() && is_among(verb, "be remain stay") && has(&said, UP) && !has(&said, MEASURES));
        let is_use = is_form_of(verb, USING);
        let is_of_events = is_plural(last_word(whole)) && !is_use && (!self.is_kept() || self.subject.is_empty());
        let is_quality = has(&said, QUALITIES) && !is_of_events;
        let is_counted = is_form_of(verb, OUTCOMES) || has(&self.parts.object, &format!("lost {QUALITIES}"));
        let ending = if is_down || is_up {
            "uptime"
        } else if has(&said, SUCCESSES) && !is_quality {
            "success rate"
        } else if has(&said, FAILURES) && !is_quality {
            "error rate"
        } else if whole == "the time" || (is_of_events && !is_counted) {
            return Err(refusal::no_quantity(&format!("{} of {whole}", self.parts.limit.written())));
        } else if is_of_events {
            if limit.operator.is_above() { "success rate" } else { "error rate" }
        } else {
            let words = self.gauge_share(is_use);
            // `5% of the battery per hour` is a speed.
            if let Some(period) = self.parts.qualifiers.period.as_ref().filter(|_| limit.statistic.is_none()) {
                return Err(refusal::unclear(&format!("per {period}")));
            }
            return Ok(Subject { words, ..Subject::default() });
        };
        if is_down {
            limit.value = complement(limit.value);
            limit.operator = match limit.operator {
                Operator::Less => Operator::Greater,
                Operator::AtMost => Operator::AtLeast,
                _ => return Err(refusal::backwards(&format!("downtime {}", self.parts.limit.written()))),
            };
        }
        let is_uptime = is_down || is_up;
        let unspecific = format!("{SUCCESSES} {FAILURES} {OF_OUTCOMES} {GENERAL} {UP} {OUTAGES} time");
        let events = if is_of_time { Vec::new() } else { self.whole.clone() };
        let said = if is_uptime { self.noun.clone() } else { [&events[..], &self.object, &self.noun].concat() };
        let base =
            [&said, &self.subject].map(|words| without(words, &unspecific)).into_iter().find(|it| !it.is_empty());
        let base = base.unwrap_or(vec![if is_uptime { "service" } else { "request" }.into()]);
        Ok(Subject { words: and(&base, ending), is_outcome: true, is_uptime, ..Subject::default() })
    }

    /// What follows `of` is what the quantity is a share of, unless the verb uses it up or nothing else names it.
    fn gauge_share(&self, is_use: bool) -> Vec<String> {
        let as_noun = |word: &String| match word.as_str() {
            "complete" => "completeness".to_owned(),
            "accurate" => "accuracy".to_owned(),
            "valid" => "validity".to_owned(),
            "unique" => "uniqueness".to_owned(),
            _ => word.clone(),
        };
        let has_own_name = self.noun.len() > 1 && !self.is_kept();
        let said: Vec<_> = self.object.iter().filter(|_| !has_own_name).chain(&self.noun).map(as_noun).collect();
        let is_named = |words: &[String]| any(words, MEASURES) || any(words, QUALITIES);
        let words = match () {
            () if !said.is_empty() => self.placed(said, &format!("{QUALITIES} rate ratio usage utilization overhead")),
            () if is_use || (any(&self.whole, MEASURES) && !is_named(&self.subject)) => self.whole.clone(),
            () => without(&self.subject, "system service application"),
        };
        let is_usage = is_use && !any(&words, "usage utilization utilisation occupancy");
        and(
            &words,
            if words.is_empty() {
                ""
            } else if is_usage {
                "usage"
            } else if is_named(&words) || self.whole.is_empty() {
                ""
            } else {
                "share"
            },
        )
    }

    fn amount(&self, limit: &StatedLimit) -> Vec<String> {
        let Parts { verb, .. } = self.parts;
        let things = [&self.noun[..], &self.whole].concat();
        let object: Vec<_> =
            without(&self.object, "number count").into_iter().filter(|it| !is_form_of(it, "support handle")).collect();
        let is_each =
            |words: &[String]| words.last().is_some_and(|it| limit.by.as_deref() == Some(it.trim_end_matches('s')));
        let is_state = self.is_kept()
            && object.is_empty()
            && (things.is_empty() || verb.is_empty() || is_among(verb, "be stay remain grow rise go drop fall"));
        let own = without(&self.subject, "number count");
        if self.parts.is_frame_rate() {
            self.placed(and(&[], "frame rate"), "frame rate")
        } else if self.parts.noun == "times" {
            self.placed([&object[..], &nouns(&format!("{verb}s"))].concat(), &format!("{verb}s"))
        } else if limit.is_capacity && !things.is_empty() && self.parts.is_concurrent && limit.unit.unit.per.is_none() {
            [and(&[], "concurrent"), without(&things, "concurrent")].concat()
        } else if !object.is_empty()
            && !is_each(&object)
            && (things.is_empty() || (self.is_kept() && object != ["rate"] && !limit.is_capacity))
        {
            self.placed(object, "throughput rate traffic bandwidth")
        } else if is_state
            && !without(&own, GENERAL).is_empty()
            && !is_each(&own)
            && (things.is_empty() || !any(&own, "system service application api"))
        {
            [own, if self.parts.limit.dimension == Dimension::Bytes { things } else { Vec::new() }].concat()
        } else if things.is_empty() && limit.unit.unit.per.is_some() {
            self.placed(and(&[], "throughput"), "throughput")
        } else if is_form_of(verb, USING) && self.parts.limit.dimension == Dimension::Bytes {
            self.placed(and(&things, "usage"), "usage")
        } else if things.is_empty() {
            things
        } else {
            self.placed(things, "errors failures messages req")
        }
    }
}
