//! A clause, cut around its limit. What is not taken for the limit or its qualifiers goes through `leftovers.rs`.

use super::amount::{self, Amount, first_number, is_number};
use super::nouns::{nouns, split_noun, time_of};
use super::qualifiers::Qualifiers;
use super::words::*;
use super::{SHALL, refusal};
use crate::objective::{Operator, ParseError};
use crate::telemetry::unit::Dimension;

/// Who shall do what. It holds one limit.
#[derive(Clone, Debug, Default)]
pub struct Clause {
    pub subject: String,
    pub action: String,
    pub is_negated: bool,
    /// The verb of the clause before, if this one may be without its own.
    pub shared_verb: Option<String>,
    /// What the sentence's condition is about. It names the metric if nothing else does.
    pub topic: String,
    /// What the opening of the sentence has said.
    pub qualifiers: Qualifiers,
}

/// As in `the shop | shall | keep | memory usage | below 80% | … | of the heap | under load`.
#[derive(Clone, Debug)]
pub struct Parts {
    pub subject: String,
    pub verb: String,
    pub object: String,
    pub limit: Amount,
    /// The words that come right after the limit: `uptime`, or `concurrent users`.
    pub noun: String,
    /// What the limit is an amount or a share of.
    pub whole: String,
    pub topic: String,
    pub is_negated: bool,
    pub is_concurrent: bool,
    /// It says that performance shall not suffer, so its number is a load and no ceiling.
    pub is_strained: bool,
    /// It says `be able to`.
    pub is_ability: bool,
    /// `maximum` or `minimum`, where it is said of the quantity.
    pub extreme: Option<Operator>,
    pub qualifiers: Qualifiers,
    pub conditions: Vec<String>,
}

impl Parts {
    pub fn of(clause: &Clause) -> Result<Self, ParseError> {
        let mut text = format!(" {} {SHALL} {} ", clause.subject.trim(), clause.action.trim()).replace("  ", " ");
        let statistic = r"(?:average|mean|median|p\d\d|peak|max|maximum|worst-case)";
        if let Some(both) = phrase!(r" {statistic}(?: and | or | , |/){statistic} [a-z]").find(&text) {
            return Err(refusal::two_quantities(&both.as_str()[..both.len() - 1]));
        }
        let mut qualifiers = clause.qualifiers.clone();
        qualifiers.take(&mut text)?;
        qualifiers.take_share(&mut text)?;
        let text = with_limit_in_action(&text);
        let limit = choose_limit(&text, clause)?;
        let (subject, head) = text[..limit.span.start].split_once(SHALL).ok_or_else(refusal::no_limit)?;
        let mut tail = text[limit.span.end..].to_owned();
        if last_word(head) == "between" || phrase!(r"^ (?:to|-|–) \d").is_match(&tail) {
            return Err(refusal::range());
        }
        let mut parts = Self {
            subject: String::new(),
            verb: String::new(),
            object: String::new(),
            noun: String::new(),
            whole: String::new(),
            topic: clause.topic.clone(),
            is_negated: clause.is_negated,
            is_concurrent: has(
                &format!("{subject} {head} {}", split_before(&tail, is_number).0),
                "concurrent concurrently concurrency",
            ),
            is_strained: phrase!(
                r" (?:without|with no) (?:\w+ ){{0,3}}(?:degrad|slow|performance)| efficiently (?:support|handle) "
            )
            .is_match(&text),
            is_ability: first_word(head) == "can",
            extreme: None,
            limit,
            qualifiers,
            conditions: Vec::new(),
        };
        parts.refuse_change(&text, head)?;
        // As in `except at night the shop shall …`, which lacks a comma.
        let subject = phrase!(r"^([^,]* (?:if|when|excluding|except) [^,]*) the ").replace(subject, "$1 , the ");
        parts.subject = parts.name_from(&subject)?;
        let head = parts.take_negation(head)?;
        let head = parts.name_from(&head)?;
        parts.split_verb(&head, clause.shared_verb.as_deref());
        parts.qualifiers.take_lasting(&mut tail, parts.is_negated)?;
        parts.read_tail(tail)?;
        parts.refuse_second_quantity(&text)?;
        Ok(parts)
    }

    /// All the words that say what is measured.
    pub fn words(&self) -> String {
        [&self.subject, &self.verb, &self.object, &self.noun].map(String::as_str).join(" ")
    }

    pub fn is_frame_rate(&self) -> bool {
        has(first_word(&self.noun), "fps")
    }

    /// Whether a lower limit would be one on what the system can do. Quiet hours would breach it.
    pub fn is_capacity(&self) -> bool {
        let is_floor = has(&format!("{} {}", self.verb, self.object), "keep stay remain drop fall receive");
        let is_rate = self.qualifiers.period.is_some() && !is_floor;
        let is_borne =
            has_form_of(&format!("{} {}", self.verb, self.object), BEARING) || has(&self.subject, "capacity");
        let is_held = is_form_of(&self.verb, "store hold")
            || (is_form_of(&self.verb, ALLOWING) && self.limit.comparison.is_some());
        matches!(self.limit.dimension, Dimension::Plain | Dimension::Bytes)
            && !self.is_frame_rate()
            && !is_form_of(&self.verb, USING)
            && (is_rate || is_held || (!is_floor && (is_borne || self.is_concurrent)))
    }

    /// The words that say what kind of share a limit is on: the nearest that say anything.
    pub fn kind_of_share(&self) -> String {
        let done =
            format!("{} {} {}", self.verb, self.object, first_among(&self.whole, "successfully").unwrap_or_default());
        let says_kind = |text: &str| {
            [SUCCESSES, FAILURES, QUALITIES, MEASURES, OUTAGES, UP, "uptime"].iter().any(|list| has(text, list))
        };
        let is_state = nouns(&self.object).is_empty() && (self.verb.is_empty() || is_form_of(&self.verb, KEEPING));
        if !nouns(&self.noun).is_empty() && (says_kind(&self.noun) || !says_kind(&done)) {
            format!(
                "{} {}",
                if has(&self.noun, "rate") && nouns(&self.noun).len() == 1 { &done } else { "" },
                self.noun
            )
        } else if is_state {
            format!("{} {done}", self.subject)
        } else {
            // `complete` is a quality only where it is no verb.
            done.strip_prefix("complete ").unwrap_or(&done).to_owned()
        }
    }

    /// A negation turns the limit round if it stands at the verb or at the comparison. Any other is left over.
    fn take_negation(&mut self, head: &str) -> Result<String, ParseError> {
        let regex = phrase!(
            r"^(?<verb> (?:always |also )?(?:ensure |guarantee )?)(?<not>no|not|never|at no time|prevent|avoid) |(?: do| does| is| are)? (?<late>not|never|from)(?<last>(?: (?:take|takes|go|going|drop|drops|dropping|fall|falls|falling|rising|growing|use|uses))? )$"
        );
        let mut head = format!("{head} ");
        let mut is_prevented = false;
        while let Some(parts) = regex.captures(&head) {
            let word = parts.name("not").or(parts.name("late")).map_or("", |it| it.as_str());
            let turns = word != "from" || (!is_prevented && has(&head, "keep stop"));
            if turns && std::mem::replace(&mut self.is_negated, true) {
                return Err(refusal::unclear(word));
            }
            is_prevented |= is_among(word, "prevent avoid");
            head = regex
                .replace(&head, if is_among(word, "prevent avoid") { " keep " } else { "$verb$last" })
                .into_owned();
        }
        Ok(head)
    }

    /// The words of what comes before the limit, once all that weighs has been taken out of it.
    fn name_from(&mut self, text: &str) -> Result<String, ParseError> {
        let mut name = String::new();
        let text = self.take_workloads(&format!("{text} "))?;
        let phrases = phrases(&text);
        for (index, phrase) in phrases.iter().enumerate() {
            let opener = first_word(phrase);
            let is_last = index + 1 == phrases.len();
            let is_closed = phrases[index..].iter().any(|it| it.starts_with([',', ')']));
            if is_among(opener, SUBORDINATORS) && !is_closed {
                return Err(refusal::reaction(opener));
            }
            let is_aside = is_among(opener, CIRCUMSTANCES) || is_among(opener, SUBORDINATORS);
            if is_aside && !(is_last && (phrase == opener || is_among(opener, "( using via"))) {
                self.note(phrase)?;
            } else {
                name = format!("{name} {phrase}");
            }
        }
        name.push(' ');
        self.qualifiers.take_pers(&mut name)?;
        let name = self.take_extreme(&name);
        self.refuse_leftover(&name)?;
        Ok(name.trim().to_owned())
    }

    /// The other numbers before a limit say how much work it is for, as in `load 2000 rows within 5 s`.
    fn take_workloads(&mut self, text: &str) -> Result<String, ParseError> {
        let is_period = |amount: &Amount| last_word(&text[..amount.span.start]) == "per";
        let Some(amount) = Amount::all(text).into_iter().find(|it| !is_period(it)) else { return Ok(text.to_owned()) };
        let (before, after) = (&text[..amount.span.start], &text[amount.span.end..]);
        let (things, rest) =
            split_before(after, |word| word == "the" || is_among(word, OPENERS) && !is_among(word, "of per"));
        let opening =
            phrase!(r"(?: (?:with|for|of|on|at|under|during|containing|across|\()(?: an?| the)?(?: load of)?)?$");
        let (kept, opening) = before.split_at(opening.find(before).map_or(before.len(), |it| it.start()));
        let is_a_length = first_word(after) == "of" || is_among(last_word(before), "a an last past previous");
        let is_work = !amount.is_share()
            && (!amount.is_time() || is_a_length)
            && (self.limit.is_time() || !opening.is_empty() || !amount.wording.is_empty() && !has(text, KEEPING))
            && !has(things, "times attempts retries failures")
            && !has(before, "after that which who")
            && !has(rest, "and but then");
        let written = format!("{opening} {} {things}", amount.written());
        if !is_work {
            return Err(refusal::unclear(&written));
        }
        self.conditions.push(readable(&written));
        let named =
            if opening.is_empty() { split_before(things, |word| word == "per" || is_number(word)).0 } else { "" };
        self.take_workloads(&format!("{kept} {} {rest}", named.trim()))
    }

    fn take_extreme(&mut self, name: &str) -> String {
        let extreme = |word: &str| match word {
            "maximum" | "max" | "peak" | "worst-case" => Some(Operator::AtMost),
            "minimum" | "min" => Some(Operator::AtLeast),
            _ => None,
        };
        self.extreme = self.extreme.or(name.split_whitespace().find_map(extreme));
        name.split_whitespace().filter(|word| extreme(word).is_none()).collect::<Vec<_>>().join(" ")
    }

    fn split_verb(&mut self, head: &str, shared_verb: Option<&str>) {
        let is_adverb = |word: &str| {
            is_among(word, "can always also still , )")
                || (word.ends_with("ly") && !is_among(word, "reply apply supply"))
        };
        // In `check the form and send it within 1 s`, the limit is nearest to the sending.
        let later = head.rsplit_once(" and ").filter(|(_, later)| {
            let has_object = !nouns(later.split_once(' ').map_or("", |(_, object)| object)).is_empty();
            self.limit.is_time()
                && has_object
                && is_form_of(first_word(later), "return deliver send display apply save update notify complete")
        });
        let mut head = split_before(later.map_or(head, |(_, later)| later), |word| !is_adverb(word)).1;
        // In `allow queries to return within 3 s`, it is the queries that are timed.
        if let Some((doer, deed)) = phrase!(r"^(?:allow|enable) (.+?s) to (.+)")
            .captures(head)
            .and_then(|it| it.get(1).zip(it.get(2)))
            .filter(|(doer, deed)| {
                self.limit.is_time_to_act()
                    && is_among(last_word(doer.as_str()), "queries requests searches pages calls operations")
                    && time_of(first_word(deed.as_str())).is_some()
            })
        {
            (self.subject, head) = (doer.as_str().to_owned(), deed.as_str());
        }
        let (first, rest) = head.split_once(' ').unwrap_or((head, ""));
        let participle = first_word(split_before(rest, |word| !is_adverb(word)).1);
        let is_known = [KEEPING, USING, BEARING, REACTING].iter().any(|verbs| is_form_of(first, verbs))
            || time_of(first).is_some();
        let (verb, object) = match shared_verb {
            Some(verb) if !is_known => (verb, head),
            _ if is_among(first, "be get")
                && (participle.ends_with("ed") || is_among(participle, "sent kept shown done made built written")) =>
            {
                (participle, rest.split_once(participle).map_or("", |(_, object)| object))
            }
            _ => (first, rest),
        };
        (self.verb, self.object) = (verb.to_owned(), object.trim().to_owned());
    }

    fn read_tail(&mut self, mut tail: String) -> Result<(), ParseError> {
        // With a count, `in 10 minutes` can only be its window.
        let later =
            Amount::all(&tail).into_iter().next().filter(|it| it.is_time() && is_among(&it.wording, "in within"));
        let is_upper = self.limit.comparison.is_some_and(|it| it.is_below() != self.is_negated);
        if let Some(later) = later
            .filter(|it| is_upper && !has(&tail[..it.span.start], SUBORDINATORS) && self.qualifiers.window.is_none())
            && (!self.limit.is_time() || has(&format!("{} {tail}", self.words()), OUTAGES))
        {
            self.qualifiers.window = Some(amount::length(Some(&later.number), &later.unit)?);
            tail.replace_range(later.span, "");
        }
        self.qualifiers.take_pers(&mut tail)?;
        let tail = tail.replace(" concurrently ", " ").replace(" always ", " ");
        let (noun, rest) = split_noun(&tail);
        let quantities = [TIMES, AGES, OUTAGES, "old stale behind loss response responses delivery"].join(" ");
        let names = |words: &str| !self.limit.is_time() || has(words, &quantities);
        // As in `achieve <100 ms queries`.
        let is_adjective = !self.limit.wording.contains("in")
            && is_form_of(&self.verb, KEEPING)
            && self.verb != "be"
            && self.object.is_empty();
        let (noun, rest) = if names(noun) || is_adjective { (noun, rest) } else { ("", tail.as_str()) };
        let whole = rest.trim_start().strip_prefix("of ").map(|it| match it.strip_prefix("the time ") {
            Some(rest) => ("the time", rest),
            None => split_before(it, |word| is_among(word, OPENERS) || is_number(word)),
        });
        let is_whole = |(whole, _): &(&str, &str)| names(whole) && !(self.limit.is_time() && has(whole, "the a an"));
        let (whole, rest) = whole.filter(is_whole).unwrap_or(("", rest));
        self.noun = self.take_extreme(noun);
        self.whole = whole.trim().to_owned();
        let opening_hours = if self.limit.is_share() { self.whole.replace("hours", "") } else { self.whole.clone() };
        self.refuse_leftover(&format!("{} {opening_hours}", self.noun))?;
        if let Some(word) =
            first_among(first_word(rest.trim_start_matches([' ', ','])), "or otherwise before prior ago earlier ahead")
        {
            return Err(refusal::unclear(&format!("{word}{}", rest.split_once(word).map_or("", |(_, it)| it))));
        }
        self.note(rest)
    }
}

/// `99% of payments shall succeed` is read as `shall succeed 99% of payments`.
fn with_limit_in_action(text: &str) -> String {
    let amounts = Amount::all(text);
    let (subject, action) = text.split_once(SHALL).unwrap_or(("", text));
    let opens = amounts.first().is_some_and(|it| it.span.start == 0 && !it.is_time());
    if !opens
        || amounts
            .iter()
            .any(|it| it.is_deadline() && it.span.start > subject.len() && !has(&text[..it.span.start], SUBORDINATORS))
    {
        return text.to_owned();
    }
    let ends = |word: &str| {
        is_number(word)
            || [CIRCUMSTANCES, SUBORDINATORS, "per each every and with , at"].iter().any(|list| is_among(word, list))
    };
    let (verb, rest) = split_before(action, ends);
    format!(" {SHALL} {} {} , {rest}", verb.trim(), subject.trim())
}

/// The first amount after SHALL, unless it is the work that a later deadline is for.
fn choose_limit(text: &str, clause: &Clause) -> Result<Amount, ParseError> {
    let shall = text.find(SHALL).unwrap_or_default();
    let is_period = |amount: &Amount| last_word(&text[..amount.span.start]) == "per";
    let amounts: Vec<_> = Amount::all(text).into_iter().filter(|it| it.span.start > shall && !is_period(it)).collect();
    let Some(first) = amounts.first() else {
        return Err(first_number(text).map_or_else(refusal::no_limit, refusal::unclear));
    };
    let head = &text[shall + SHALL.len()..first.span.start];
    let is_negated = clause.is_negated || has(head, NEGATIONS);
    let is_upper = first.comparison.is_some_and(|it| it.is_below() != is_negated)
        && (!first.is_up_to() || has(head, "allow permit"));
    let is_kept =
        head.split_whitespace().count() < 2 || (has(first_word(head), KEEPING) && !has(head, "with of for containing"));
    let is_a_limit = first.is_share() || first.is_deadline() || (is_upper && is_kept);
    let deadline = amounts.iter().find(|it| {
        it.is_deadline()
            && !is_a_limit
            && !it.is_in_months()
            && !has(&text[first.span.end..it.span.start], SUBORDINATORS)
    });
    Ok(deadline.unwrap_or(first).clone())
}
