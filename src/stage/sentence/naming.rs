//! What a sentence measures, and the metric's name for it.

use super::limit::{StatedLimit, is_capacity};
use super::qualifiers::Qualifiers;
use super::words::is_among;
use crate::objective::{Operator, ParseError};
use crate::telemetry::unit::Dimension;

const FILLERS: &str = "the a an its their all any every each to of for in on at by with from into is are be been being that which \
    have has stay stays remain remains keep kept grow rise rising go get drop fall take takes and total overall level times it \
    them no not never none always use";
/// They say nothing of which system or which work is meant.
const GENERAL: &str = "system service application app platform server software request requests call calls user users incoming time results";
const TIMES: &str = "latency latencies time duration";
/// A time that stands still between events, and so is a gauge.
const AGES: &str = "lag delay age staleness freshness uptime drift skew retention";
const RATES: &str = "throughput rate traffic bandwidth";
const SUCCESSES: &str = "availability success successful successfully succeed succeeds";
const FAILURES: &str = "error errors fail fails failed failure failures unsuccessful unavailability";
const OF_OUTCOMES: &str = "available uptime up rate ratio percentage share complete completes result return";
/// Verbs that leave it to their object to say what is measured.
const KEEPING: &str = "keep maintain have be stay remain hold achieve provide ensure guarantee limit cap allow let permit exceed \
    sustain prevent avoid";
const USING: &str = "use consume occupy";

#[derive(Clone, Debug, Default)]
pub struct Subject {
    words: Vec<String>,
    ending: Option<String>,
    pub by: Option<String>,
    /// A lower limit on what the system can do, and not on what it does.
    pub is_capacity: bool,
    pub is_outcome: bool,
    pub is_uptime: bool,
    /// A time with no percentile.
    pub is_for_every_one: bool,
}

fn has(words: &[String], list: &str) -> bool {
    words.iter().any(|word| is_among(word, list))
}

fn without(words: &[String], list: &str) -> Vec<String> {
    words.iter().filter(|word| !is_among(word, list)).cloned().collect()
}

fn and(words: &[String], more: &str) -> Vec<String> {
    words.iter().map(String::as_str).chain(more.split_whitespace()).map(str::to_owned).collect()
}

/// `the latency of checkout` becomes `checkout latency`.
fn nouns(text: &str) -> Vec<String> {
    let padded = format!(" {text} ").replace(" response times ", " response time ");
    let turned =
        padded.split_once(" of ").or(padded.split_once(" for ")).map(|(what, whose)| format!("{whose} {what}"));
    without(&and(&[], &turned.unwrap_or(padded).replace(|c: char| !c.is_alphanumeric(), " ")), FILLERS)
}

impl Subject {
    /// `earlier` is that of the limit before it in the sentence.
    pub fn of(
        limit: &StatedLimit,
        qualifiers: &Qualifiers,
        earlier: Option<(&Self, &StatedLimit)>,
    ) -> Result<Self, ParseError> {
        let phrase = Phrase::of(limit, earlier.is_none());
        let dimension = limit.unit.unit.dimension;
        let is_same_as_earlier = phrase.objects.is_empty() && phrase.verb == "keep" && qualifiers.aggregate.is_some();
        let mut subject = match (
            earlier.filter(|(_, other)| is_same_as_earlier && other.unit.unit.dimension == dimension),
            dimension,
        ) {
            (Some((earlier, _)), _) => earlier.clone(),
            (None, Dimension::Time) => phrase.time(),
            (None, Dimension::Fraction) => phrase.share(),
            (None, _) => Self { words: phrase.amount(), ..Self::default() },
        };
        subject.is_for_every_one &= qualifiers.aggregate.is_none();
        // A rate, or a share of events, is a mean already.
        let aggregate = qualifiers
            .aggregate
            .clone()
            .filter(|it| it != "mean" || !(subject.is_outcome || limit.unit.unit.per.is_some()));
        subject.ending = aggregate.or(subject.is_for_every_one.then(|| "max".to_owned()));
        subject.is_capacity = is_capacity(&limit.before)
            && matches!(dimension, Dimension::Plain | Dimension::Bytes)
            && limit.operator.is_above();
        match qualifiers
            .label
            .clone()
            .filter(|label| !is_among(label, "request call query transaction operation message page"))
        {
            Some(label) if dimension == Dimension::Plain && subject.ending.is_none() => {
                subject.ending = Some(format!("per_{label}"))
            }
            label => subject.by = label,
        }
        if subject.words.first().is_some_and(|first| first.starts_with(char::is_numeric)) {
            subject.words.insert(0, if subject.words[0].ends_with("xx") { "http" } else { "the" }.to_owned());
        }
        subject.check(limit, &phrase).map(|()| subject)
    }

    /// Refuses what has more likely been misread than meant.
    fn check(&self, limit: &StatedLimit, phrase: &Phrase<'_>) -> Result<(), ParseError> {
        let name = self.name();
        let dimension = limit.unit.unit.dimension;
        let is_time = has(&self.words, "latency time duration lag delay");
        let is_backwards = match dimension {
            Dimension::Time => limit.operator == Operator::Greater && is_time,
            _ if self.is_outcome => limit.operator.is_above() == has(&self.words, "error"),
            _ => false,
        };
        let (message, remedy) = if self.words.is_empty() {
            (
                "it does not say what is measured".to_owned(),
                "name the quantity, as in \"keep queue depth below 100 jobs\"",
            )
        } else if is_backwards {
            let message = format!(
                "it reads as keeping {name} {} {}, which is the wrong way round",
                limit.operator.in_words(),
                limit.value
            );
            (message, "say what is to be kept, as in \"keep latency below 300 ms\"")
        } else if is_time && dimension == Dimension::Plain && limit.things.is_empty() && limit.unit.unit.per.is_none() {
            (format!("{} has no unit of time", limit.value), "add one, such as ms or seconds")
        } else if dimension == Dimension::Time
            && has(&[&self.words[..], &phrase.after].concat(), "down downtime unavailable outage outages offline")
        {
            (
                "time spent down is not added up".to_owned(),
                "give it as a share, as in \"be available 99.9% of the time each month\"",
            )
        } else {
            return Ok(());
        };
        Err(ParseError::new(message, remedy))
    }

    pub fn name(&self) -> String {
        let mut words: Vec<_> = self.words.iter().chain(&self.ending).map(String::as_str).collect();
        words.dedup();
        words.join("_")
    }
}

/// The nouns of a clause, by where they stand.
struct Phrase<'a> {
    limit: &'a StatedLimit,
    system: Vec<String>,
    verb: &'a str,
    objects: Vec<String>,
    after: Vec<String>,
}

impl<'a> Phrase<'a> {
    fn of(limit: &'a StatedLimit, is_first: bool) -> Self {
        let openings = ["can ", "always ", "never ", "not ", "at no time "];
        let before =
            openings.iter().fold(limit.before.as_str(), |text, opening| text.strip_prefix(opening).unwrap_or(text));
        let (first, others) = before.split_once(' ').unwrap_or((before, ""));
        // A later clause shares the verb of the first, unless it has one that is known.
        let has_verb = is_first
            || is_among(first, KEEPING)
            || is_among(first, USING)
            || is_capacity(first)
            || time_of(first).is_some();
        let (verb, mut objects) = if has_verb { (first, nouns(others)) } else { ("keep", nouns(before)) };
        // In `the report shall be generated`, it is the report that is meant.
        objects.retain(|word| verb != "be" || !word.ends_with("ed"));
        Self { limit, system: nouns(&limit.system), verb, objects, after: nouns(&limit.after) }
    }

    /// `words`, after the system's name if they are too general without it.
    fn placed(&self, words: Vec<String>, general: &str) -> Vec<String> {
        let particular = |words: &[String]| without(&without(words, general), GENERAL);
        if particular(&words).is_empty() { [particular(&self.system), words].concat() } else { words }
    }

    fn time(&self) -> Subject {
        let quantities = format!("{TIMES} {AGES}");
        let named = |owner: &[String], quantity: &[String]| {
            self.placed([&without(owner, GENERAL), quantity].concat(), &format!("{quantities} response"))
        };
        let words = if has(&self.objects, &quantities) {
            named(&self.after, &self.objects)
        } else if has(&self.system, &quantities) {
            self.system.clone()
        } else if has(&self.after, &quantities) {
            named(&self.objects, &self.after)
        } else {
            self.time_taken()
        };
        Subject { is_for_every_one: self.limit.operator.is_below() && !has(&words, AGES), words, ..Subject::default() }
    }

    /// For a time that no noun names.
    fn time_taken(&self) -> Vec<String> {
        let candidates =
            [[&self.objects[..], &self.after].concat(), self.system.clone()].map(|words| without(&words, GENERAL));
        let things = candidates.into_iter().find(|words| !words.is_empty()).unwrap_or(vec!["request".to_owned()]);
        let is_age = self.verb == "be" && self.objects.is_empty() && has(&self.system, "data");
        match time_of(self.verb) {
            Some(noun) => and(&things, noun),
            None if is_age => and(&things, "age"),
            None if is_among(self.verb, KEEPING) => and(&things, "duration"),
            None => and(&[and(&[], self.verb), things].concat(), "duration"),
        }
    }

    fn share(&self) -> Subject {
        let said = [&self.objects[..], &self.after].concat();
        let all =
            and(&if self.objects.is_empty() { [&self.system[..], &said].concat() } else { said.clone() }, self.verb);
        let is_up = said.last().is_some_and(|word| is_among(word, "available up"))
            || self.objects.last().is_some_and(|word| is_among(word, "available up"));
        let is_use = is_among(self.verb, USING);
        let is_of_events =
            self.limit.after.starts_with("of ") && self.objects.is_empty() && !is_use && !is_among(self.verb, KEEPING);
        let is_uptime = has(&all, "uptime") || (is_up && self.limit.after.starts_with("of the time"));
        let ending = if is_uptime {
            "uptime"
        } else if has(&all, SUCCESSES) || (is_up && self.verb == "be") {
            "success rate"
        } else if has(&all, FAILURES) {
            "error rate"
        } else if is_of_events {
            if self.limit.operator.is_above() { "success rate" } else { "error rate" }
        } else {
            let words = if said.is_empty() { &self.system } else { &said };
            return Subject { words: and(words, if is_use { "usage" } else { "" }), ..Subject::default() };
        };
        let unspecific = format!("{SUCCESSES} {FAILURES} {OF_OUTCOMES} {GENERAL}");
        let base = [&said, &self.system].map(|words| without(words, &unspecific)).into_iter().find(|it| !it.is_empty());
        let base = base.unwrap_or(vec![if is_uptime { "service" } else { "request" }.into()]);
        Subject { words: and(&base, ending), is_outcome: true, is_uptime, ..Subject::default() }
    }

    fn amount(&self) -> Vec<String> {
        let things = nouns(&self.limit.things);
        let has_no_noun = things.is_empty() && self.after.is_empty();
        let is_a_state = self.objects.is_empty()
            && (has_no_noun || is_among(self.verb, "be stay remain grow rise go drop fall") || self.verb.is_empty());
        if self.limit.things == "times" && self.objects.is_empty() {
            self.placed(vec![format!("{}s", self.verb)], &format!("{}s", self.verb))
        } else if !self.objects.is_empty() && (is_among(self.verb, KEEPING) || things.is_empty()) {
            self.placed(without(&self.objects, "number count"), RATES)
        } else if is_a_state && !self.system.is_empty() && !has(&self.system, "system service application api") {
            without(&self.system, "number count")
        } else if has_no_noun && self.limit.unit.unit.per.is_some() {
            self.placed(vec!["throughput".into()], RATES)
        } else if things.is_empty() {
            and(&self.after, if is_among(self.verb, USING) { "usage" } else { "" })
        } else {
            self.placed(things, "errors failures messages req")
        }
    }
}
/// What the time that a verb takes is called.
fn time_of(verb: &str) -> Option<&'static str> {
    let names = [
        ("respond answer reply return serve handle", "response time"),
        ("load render open display", "load time"),
        ("process", "processing time"),
        ("start boot", "startup time"),
        ("recover", "recovery time"),
        ("deliver send", "delivery time"),
        ("complete finish take run last", "duration"),
        ("retain store", "retention"),
    ];
    names.into_iter().find(|(verbs, _)| is_among(verb, verbs)).map(|(_, name)| name)
}
