//! What a sentence measures, and the metric's name for it.

use super::limit::Limit;
use super::qualifiers::Qualifiers;
use crate::objective::Unreadable;
use crate::telemetry::unit::Dimension;

const FILLERS: &str = "the a an its their all any every each to of for in on at by with from into is are be been being that which \
    have has stay stays remain remains keep kept grow rise go get drop fall take takes and total overall level times it them no";
/// They say nothing of which system or which work is meant.
const GENERAL: &str =
    "system service application app platform server software request requests call calls user users incoming time";
const TIMES: &str = "latency time duration";
/// A time that stands still between events, and so is a gauge.
const AGES: &str = "lag delay age staleness freshness uptime downtime drift skew retention";
const RATES: &str = "throughput rate traffic bandwidth";
const OUTCOMES: &str = "availability available success successful successfully succeed succeeds error errors fail fails failed failure \
    failures uptime up rate ratio percentage share complete completes result return";
const KEEPING: &str =
    "keep maintain have be stay remain hold achieve provide ensure guarantee limit cap allow let permit exceed sustain";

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

fn is_among(word: &str, list: &str) -> bool {
    list.split_whitespace().any(|it| it == word)
}

fn without(words: &[String], list: &str) -> Vec<String> {
    words.iter().filter(|word| !is_among(word, list)).cloned().collect()
}

/// `the latency of checkout` becomes `checkout latency`.
fn nouns(text: &str) -> Vec<String> {
    let padded = format!(" {text} ");
    let text = padded
        .split_once(" of ")
        .or(padded.split_once(" for "))
        .map_or(text.to_owned(), |(what, whose)| format!("{whose} {what}"));
    let words: Vec<_> =
        text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_owned).collect();
    without(&words, FILLERS)
}

pub fn is_capacity(action: &str) -> bool {
    action.split_whitespace().next().is_some_and(|verb| is_among(verb, "support handle sustain accommodate withstand"))
}

impl Subject {
    /// `earlier` is that of the limit before it in the sentence.
    pub fn of(limit: &Limit, qualifiers: &Qualifiers, earlier: Option<&Self>) -> Result<Self, Unreadable> {
        let (first, others) = limit.before.split_once(' ').unwrap_or((&limit.before, ""));
        // A later clause shares the verb of the first, unless it has one that is known.
        let has_verb = earlier.is_none() || is_among(first, KEEPING) || is_capacity(first) || time_of(first).is_some();
        let (verb, objects) = if has_verb { (first, nouns(others)) } else { ("keep", nouns(&limit.before)) };
        let phrase = Phrase { limit, verb, objects, system: nouns(&limit.system) };
        let mut subject = match (earlier, limit.unit.unit.dimension) {
            (Some(earlier), _) if phrase.objects.is_empty() && qualifiers.aggregate.is_some() => earlier.clone(),
            (_, Dimension::Time) => phrase.time(),
            (_, Dimension::Fraction) => phrase.share(),
            _ => phrase.amount()?,
        };
        subject.is_for_every_one &= qualifiers.aggregate.is_none();
        subject.ending = qualifiers.aggregate.clone().or(subject.is_for_every_one.then(|| "max".to_owned()));
        subject.is_capacity = is_capacity(verb)
            && limit.unit.unit.dimension != Dimension::Time
            && !subject.is_outcome
            && limit.operator.is_above();
        match qualifiers
            .label
            .clone()
            .filter(|label| !is_among(label, "request call query transaction operation message page"))
        {
            Some(label) if limit.unit.unit.dimension == Dimension::Plain && subject.ending.is_none() => {
                subject.ending = Some(format!("per_{label}"))
            }
            label => subject.by = label,
        }
        if subject.words.is_empty() {
            return Err(Unreadable::new(
                "it does not say what is measured",
                "name the quantity, as in \"keep queue depth below 100 jobs\"",
            ));
        }
        Ok(subject)
    }

    pub fn name(&self) -> String {
        let mut words: Vec<_> = self.words.iter().chain(&self.ending).map(String::as_str).collect();
        words.dedup();
        words.join("_")
    }
}

struct Phrase<'a> {
    limit: &'a Limit,
    verb: &'a str,
    /// The nouns between the verb and the limit.
    objects: Vec<String>,
    system: Vec<String>,
}

impl Phrase<'_> {
    fn has(words: &[String], list: &str) -> bool {
        words.iter().any(|word| is_among(word, list))
    }

    /// `words`, after the system's name if they are too general without it.
    fn placed(&self, words: Vec<String>, general: &str) -> Vec<String> {
        let is_general = without(&without(&words, general), GENERAL).is_empty();
        let system = without(&without(&self.system, GENERAL), general);
        if is_general { [system, words].concat() } else { words }
    }

    fn time(&self) -> Subject {
        let (after, quantities) = (nouns(&self.limit.after), format!("{TIMES} {AGES}"));
        let general = format!("{quantities} response");
        let words = match [&self.objects, &self.system, &after].into_iter().find(|words| Self::has(words, &quantities))
        {
            Some(words) if words == &self.system => words.clone(),
            Some(words) if words == &after => {
                self.placed([without(&self.objects, GENERAL), after.clone()].concat(), &general)
            }
            Some(words) => self.placed([without(&after, GENERAL), words.clone()].concat(), &general),
            None => {
                let known = time_of(self.verb).or(is_among(self.verb, KEEPING).then_some("duration"));
                let things = without(&[self.objects.clone(), after.clone()].concat(), GENERAL);
                let things = if things.is_empty() { without(&self.system, GENERAL) } else { things };
                let verb = known.is_none().then(|| self.verb.to_owned()).filter(|verb| !verb.is_empty());
                verb.into_iter()
                    .chain(things)
                    .chain(known.unwrap_or("duration").split(' ').map(str::to_owned))
                    .collect()
            }
        };
        Subject {
            is_for_every_one: self.limit.operator.is_below() && !Self::has(&words, AGES),
            words,
            ..Subject::default()
        }
    }

    fn share(&self) -> Subject {
        let after = nouns(&self.limit.after);
        let said = [self.objects.clone(), after.clone()].concat();
        let all = [
            said.clone(),
            vec![self.verb.to_owned()],
            if self.objects.is_empty() { self.system.clone() } else { Vec::new() },
        ]
        .concat();
        let mentions = |starts: &[&str]| all.iter().any(|word| starts.iter().any(|start| word.starts_with(start)));
        let is_use = is_among(self.verb, "use consume occupy");
        let is_of_events =
            self.limit.after.starts_with("of ") && self.objects.is_empty() && !is_use && !is_among(self.verb, KEEPING);
        let is_uptime = mentions(&["uptime"])
            || (self.limit.after.starts_with("of the time") && (mentions(&["availab"]) || said.contains(&"up".into())));
        let ending: &[&str] = match () {
            () if is_uptime => &["uptime"],
            () if mentions(&["availab", "succe"]) => &["success", "rate"],
            () if mentions(&["error", "fail"]) => &["error", "rate"],
            () if is_of_events && self.limit.operator.is_above() => &["success", "rate"],
            () if is_of_events => &["error", "rate"],
            () => {
                let words = if said.is_empty() { self.system.clone() } else { said };
                return Subject {
                    words: words.into_iter().chain(is_use.then(|| "usage".into())).collect(),
                    ..Subject::default()
                };
            }
        };
        let base = [&said, &self.system]
            .map(|words| without(&without(words, OUTCOMES), GENERAL))
            .into_iter()
            .find(|it| !it.is_empty());
        let words = base.unwrap_or(vec![if is_uptime { "service" } else { "request" }.into()]).into_iter();
        Subject {
            words: words.chain(ending.iter().map(|it| (*it).to_owned())).collect(),
            is_outcome: true,
            is_uptime,
            ..Subject::default()
        }
    }

    fn amount(&self) -> Result<Subject, Unreadable> {
        let (things, after) = (nouns(&self.limit.things), nouns(&self.limit.after));
        let names_the_quantity = !self.objects.is_empty() && (is_among(self.verb, KEEPING) || things.is_empty());
        let is_about_the_system = self.objects.is_empty() && things.is_empty() && after.is_empty();
        let has_subject_as_system = self.objects.is_empty()
            && is_among(self.verb, "be stay remain exceed grow rise go drop fall ")
            || self.limit.before.is_empty();
        let usage = is_among(self.verb, "use consume occupy").then(|| "usage".to_owned());
        let words = match () {
            () if names_the_quantity => self.placed(without(&self.objects, "number count"), RATES),
            () if (is_about_the_system || has_subject_as_system)
                && !Self::has(&self.system, "system service application api")
                && !self.system.is_empty() =>
            {
                without(&self.system, "number count")
            }
            () if things.is_empty() && after.is_empty() && self.limit.unit.unit.per.is_some() => {
                self.placed(vec!["throughput".into()], RATES)
            }
            () if things.is_empty() => after.into_iter().chain(usage).collect(),
            () => self.placed(things, "errors failures req"),
        };
        if Self::has(&words, &format!("{TIMES} lag delay")) && self.limit.unit.unit.dimension == Dimension::Plain {
            return Err(Unreadable::new(
                format!("{} has no unit of time", self.limit.value),
                "add one, such as ms or seconds",
            ));
        }
        Ok(Subject { words, ..Subject::default() })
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
        ("retain", "retention"),
    ];
    names.into_iter().find(|(verbs, _)| is_among(verb, verbs)).map(|(_, name)| name)
}
