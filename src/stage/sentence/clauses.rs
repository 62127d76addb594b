//! A sentence's limits, one for each of its clauses.

use regex::Match;

use super::amount::{Amount, first_number, is_number};
use super::leftovers::is_former;
use super::limit::StatedLimit;
use super::naming::Subject;
use super::nouns::nouns;
use super::parts::{Clause, Parts};
use super::words::*;
use super::{SHALL, evidence, refusal};
use crate::objective::ParseError;

#[derive(Debug)]
pub struct StatedMetric {
    pub parts: Parts,
    pub limit: StatedLimit,
    pub subject: Subject,
}

#[derive(Debug, Default)]
pub struct Reading {
    pub metrics: Vec<StatedMetric>,
    /// What the sentence also asks for, without a number.
    pub unmeasured: Vec<String>,
}

impl Reading {
    /// `first` holds all that follows the first SHALL.
    pub fn of(first: Clause) -> Result<Self, ParseError> {
        let mut reading = Self::default();
        for statement in statements(first).into_iter().flat_map(for_each_resource) {
            if first_number(&format!("{} {}", statement.subject, statement.action)).is_some() {
                reading.read(&statement)?;
            } else {
                let not = if statement.is_negated { "not " } else { "" };
                reading.unmeasured.push(readable(&format!("{} shall {not}{}", statement.subject, statement.action)));
            }
        }
        if reading.metrics.is_empty() {
            return Err(refusal::no_limit());
        }
        reading.tell_apart()?;
        reading.share_window();
        // What follows `and` after a limit is one more thing to do, and no condition.
        for conditions in reading.metrics.iter_mut().map(|it| &mut it.parts.conditions) {
            let more = conditions.extract_if(.., |it| it.starts_with("and ") && !it.contains(char::is_numeric));
            reading.unmeasured.extend(more.map(|it| it.replacen("and ", "", 1)));
        }
        Ok(reading)
    }

    /// A joint starts a new clause where there is a limit on each side of it.
    fn read(&mut self, statement: &Clause) -> Result<(), ParseError> {
        let joint = phrase!(r" (?:(?:[,;] )?(?:and|but|with|while(?: still)?)|[,;(]) ");
        let joints = joint.find_iter(&statement.action).map(|it| it.as_str());
        let mut pieces = joint.split(&statement.action);
        let mut clause = Clause { action: pieces.next().unwrap_or_default().to_owned(), ..statement.clone() };
        let start = self.metrics.len();
        for (joint, piece) in joints.zip(pieces) {
            // In `span zones and provide 99.9% uptime`, the limit has a verb of its own.
            let starts_anew = has(joint, "and but while")
                && is_form_of(first_word(piece), "maintain keep provide achieve ensure use consume support handle");
            if starts_anew
                && !clause.is_negated
                && first_number(&clause.action).is_none()
                && !has(&clause.action, SUBORDINATORS)
            {
                self.unmeasured.push(readable(&std::mem::replace(&mut clause.action, piece.to_owned())));
                continue;
            }
            let so_far = first_number(piece).and_then(|_| metric(&clause, self.metrics[start..].last()).ok());
            match so_far.and_then(|so_far| Some((next_clause(statement, &so_far, joint, piece)?, so_far))) {
                Some((next, so_far)) => {
                    self.metrics.push(so_far);
                    clause = next;
                }
                None => clause.action = format!("{}{joint}{piece}", clause.action),
            }
        }
        self.metrics.push(metric(&clause, self.metrics[start..].last())?);
        // In `keep p95 read time below 1 s and write time below 2 s`, nothing says whether writes have a p95. Nor in
        // `1 s for reads and 2 s for writes at p95`, whether reads have.
        let times = || self.metrics[start..].iter().filter(|it| it.parts.limit.is_time()).enumerate();
        let is_doubtful = |(index, it): &(usize, &StatedMetric)| {
            times().any(|(place, other)| {
                other.subject.is_for_every_one
                    && !other.parts.is_negated
                    && other.parts.extreme.is_none()
                    && (other.subject.words != it.subject.words || place < *index && !other.parts.conditions.is_empty())
            })
        };
        times()
            .filter(is_doubtful)
            .find_map(|(_, it)| it.limit.statistic.as_deref())
            .map_or(Ok(()), |it| Err(refusal::unclear(it)))
    }

    /// `50 ms for reads and 200 ms for writes` are named after their conditions.
    fn tell_apart(&mut self) -> Result<(), ParseError> {
        let names = |metrics: &[StatedMetric]| metrics.iter().map(|it| it.subject.name()).collect::<Vec<_>>();
        let is_shared = |name: &String, all: &[String]| all.iter().filter(|it| *it == name).count() > 1;
        let before = names(&self.metrics);
        for metric in self.metrics.iter_mut().filter(|it| is_shared(&it.subject.name(), &before)) {
            let period =
                metric.limit.unit.text.split_once(" per ").map(|(_, period)| period).or(metric.limit.window.as_deref());
            let own = metric
                .parts
                .conditions
                .last()
                .and_then(|it| Some(nouns(phrases(&it.replace('(', "( ")).first()?)))
                .or(period.map(|it| nouns(&format!("span {it}"))));
            metric.subject.words.splice(..0, own.unwrap_or_default());
        }
        let after = names(&self.metrics);
        match after.iter().find(|name| is_shared(name, &after) || !name.starts_with(char::is_alphabetic)) {
            None => Ok(()),
            Some(_)
                if self.metrics.iter().any(|it| it.limit.operator.is_above())
                    && self.metrics.iter().any(|it| it.limit.operator.is_below()) =>
            {
                Err(refusal::range())
            }
            Some(name) => Err(ParseError::new(format!("it has two limits on {name}"), "name what each one is for")),
        }
    }

    /// A window at the end of the sentence is also that of the earlier limits, but for a month's uptime and the like.
    fn share_window(&mut self) {
        let Some((last, earlier)) = self.metrics.split_last_mut() else { return };
        let is_alike = |it: &&mut StatedMetric| {
            it.limit.unit.unit.per.is_none() && (!last.subject.is_outcome || it.subject.is_outcome)
        };
        for metric in earlier.iter_mut().filter(is_alike).filter(|it| it.limit.window.is_none()) {
            metric.limit.window.clone_from(&last.limit.window);
        }
    }
}

/// Cuts at each further SHALL, and at the end of each sentence.
fn statements(first: Clause) -> Vec<Clause> {
    let again = phrase!(r" (?:and|but|while|[,;.:])((?: (?:[^ ,;.]|[^ ]{{2,}}))*?) shall( not| never)? | \. ");
    let mut statements = Vec::new();
    let mut current = first;
    while let Some(parts) = again.captures(&current.action) {
        let subject = parts.get(1).map_or("", |it| it.as_str());
        // The subject starts at the last joint.
        let start = phrase!(r"^.* (?:and|but|while)\b")
            .find(subject)
            .filter(|_| !has(first_word(&parts[0]), ". ;"))
            .map_or(0, |it| it.end());
        let end = parts.get(1).filter(|_| start > 0).map_or(parts.get_match().start(), |it| it.start() + start);
        let is_same = parts.get(1).is_some()
            && (subject[start..].trim().is_empty() || is_among(subject[start..].trim(), "it they"));
        let nobody = subject[start..].strip_prefix(" no ").filter(|it| !is_among(first_word(it), "more less fewer"));
        let next = Clause {
            subject: if is_same { &current.subject } else { nobody.unwrap_or(&subject[start..]) }.to_owned(),
            action: format!(" {}", &current.action[parts.get_match().end()..]),
            is_negated: parts.get(2).is_some() != nobody.is_some(),
            ..current.clone()
        };
        current.action = format!("{} ", &current.action[..end]);
        statements.push(std::mem::replace(&mut current, next));
    }
    statements.push(current);
    statements
}

/// `70% of its CPU and memory` is a limit on each.
fn for_each_resource(statement: Clause) -> Vec<Clause> {
    let one = r"(?:cpu|gpu|memory|ram|disk)";
    let list = phrase!(r"\b{one}(?:(?: usage| utili[sz]ation)?(?:(?: ,)? and | or | , | ?/ ?){one})+\b");
    let text = format!("{}{SHALL}{}", statement.subject, statement.action);
    let amounts = Amount::all(&text);
    // Not in `70% CPU and memory below 2 GB`, nor in a condition.
    let is_shared = |list: &Match<'_>| {
        amounts.split_first().is_some_and(|(limit, others)| {
            let between = text.get(limit.span.end..list.start()).unwrap_or_default();
            limit.is_share()
                && between.split_whitespace().all(|word| word == "of" || !is_among(word, OPENERS))
                && others.iter().all(|it| it.comparison.is_none() || it.unit.is_empty())
        })
    };
    let Some(found) = list.find(&text).filter(is_shared) else { return vec![statement] };
    let with = |resource: Match<'_>| {
        let text = [&text[..found.start()], resource.as_str(), &text[found.end()..]].concat();
        let (subject, action) = text.split_once(SHALL)?;
        Some(Clause { subject: subject.to_owned(), action: action.to_owned(), ..statement.clone() })
    };
    phrase!("{one}").find_iter(found.as_str()).filter_map(with).collect()
}

/// The clause that `piece` starts, if it has a limit of its own and does not only say more about the one before.
fn next_clause(statement: &Clause, earlier: &StatedMetric, joint: &str, piece: &str) -> Option<Clause> {
    // The latency of `on a network with 100 ms latency` is not the system's.
    if has(joint, "with")
        && earlier.parts.conditions.last().is_some_and(|it| has(it, "network networks connection connections link"))
    {
        return None;
    }
    if is_former(split_before(piece, is_number).0) {
        return None;
    }
    let comparison = Amount::all(&format!(" {piece} ")).first()?.comparison;
    let is_under_not = statement.is_negated && has(joint, "and") && !has(piece, "not never no");
    // `shall not use more than 1 GB and take less than 1 s` can be read both ways.
    if is_under_not && comparison.is_some_and(|it| Some(it) != earlier.parts.limit.comparison) {
        return None;
    }
    // In `90% of pages shall load in 1 s and 99% in 3 s`, it has a share of its own.
    let has_own_share = phrase!(r"^(?:at least )?[\d.]+ % (?:of |in |within |under )").is_match(piece)
        && earlier.parts.qualifiers.share.is_some();
    let has_statistic = phrase!(r" (?:%|p\d\d|average|mean|median|maximum)").is_match(&statement.subject);
    let subject = if has_statistic { &earlier.parts.subject } else { &statement.subject };
    let piece = &*phrase!(r"^((?:at least )?[\d.]+ %) (in|within|under) ")
        .replace(piece, if has_own_share { "$1 of them $2 " } else { "$0" });
    let verb = if has(joint, "and but") { &earlier.parts.verb } else { "keep" };
    let clause = Clause {
        subject: subject.clone(),
        action: piece.to_owned(),
        is_negated: is_under_not,
        shared_verb: Some(verb.to_owned()),
        ..statement.clone()
    };

    let next = metric(&clause, Some(earlier)).ok()?;
    let is_like_earlier = next.limit.unit.text == earlier.limit.unit.text;
    // `with 500 users` gives a load, and `with an error rate below 1%` a limit.
    let is_no_load = next.parts.limit.is_time()
        || next.parts.limit.is_share()
        || next.parts.is_frame_rate()
        || has(piece, "memory ram") && next.limit.operator.is_below();
    let is_no_load = is_no_load
        || (next.parts.limit.comparison.is_some()
            && (next.parts.noun.is_empty() && next.parts.limit.unit.is_empty() || has(&next.parts.noun, FAILURES)));
    let is_a_load = next.limit.is_capacity
        && !earlier.limit.is_capacity
        && next.parts.verb == earlier.parts.verb
        && !earlier.parts.conditions.is_empty();
    let is_kept = has(joint, "and but ;") || is_among(first_word(piece), "keeping maintaining using");
    (is_no_load || is_like_earlier || (is_kept && !is_a_load)).then_some(clause)
}

fn metric(clause: &Clause, earlier: Option<&StatedMetric>) -> Result<StatedMetric, ParseError> {
    let mut parts = Parts::of(clause)?;
    if let Some(earlier) = earlier {
        fill_in(&mut parts, &earlier.parts);
    }
    evidence::refuse_other_matters(&parts)?;
    parts.refuse_ambiguity()?;
    let mut limit = StatedLimit::of(&parts)?;
    let subject = Subject::of(&parts, &mut limit)?;
    // Hours of service say when the time counts.
    if subject.is_uptime && !parts.whole.is_empty() && parts.whole != "the time" {
        parts.conditions.insert(0, format!("of {}", parts.whole));
    }
    Ok(StatedMetric { parts, limit, subject })
}

/// `… and p99 below 1 s` and `… and 200 ms for writes` leave out what has been said.
fn fill_in(parts: &mut Parts, earlier: &Parts) {
    // In `99.9% uptime a month (43 minutes of downtime)`, both are of the month.
    let own = &mut parts.qualifiers;
    let is_outage = has(&format!("{} {} {}", parts.object, parts.noun, parts.whole), OUTAGES);
    if is_outage && earlier.limit.is_share() && own.period.is_none() && own.window.is_none() && own.each.is_none() {
        own.window = earlier.qualifiers.window.clone().or(earlier.qualifiers.period.clone());
    }
    let is_bare = nouns(&parts.object).is_empty()
        && [(&parts.noun, &earlier.noun), (&parts.whole, &earlier.whole)]
            .iter()
            .all(|(own, said)| own.is_empty() || own == said);
    let has_no_verb = parts.verb == earlier.verb || is_among(&parts.verb, "keep be");
    if !is_bare || !has_no_verb || parts.limit.dimension != earlier.limit.dimension {
        return;
    }
    for (own, said) in [
        (&mut parts.subject, &earlier.subject),
        (&mut parts.verb, &earlier.verb),
        (&mut parts.object, &earlier.object),
        (&mut parts.noun, &earlier.noun),
        (&mut parts.whole, &earlier.whole),
    ] {
        own.clone_from(said);
    }
    let is_for_all = parts.extreme.is_some()
        || (parts.is_negated && !earlier.is_negated)
        || parts.limit.wording.contains("max")
        || parts.conditions.iter().any(|it| has(it, "remaining rest all"));
    if parts.qualifiers.statistic.is_none() && parts.qualifiers.share.is_none() && !is_for_all {
        parts.qualifiers.statistic.clone_from(&earlier.qualifiers.statistic);
        parts.qualifiers.share.clone_from(&earlier.qualifiers.share);
    }
    if parts.limit.comparison.is_none() {
        parts.limit.comparison = earlier.limit.comparison;
        parts.limit.wording.clone_from(&earlier.limit.wording);
    }
}
