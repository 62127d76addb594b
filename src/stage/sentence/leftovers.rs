//! Each number, period, "per", negation and comparison of a clause must find a place: in its limit, in its qualifiers,
//! or in a condition that is written to the file. One that finds none is refused here.

use super::amount::{Amount, first_number, is_number};
use super::nouns::split_noun;
use super::parts::Parts;
use super::refusal;
use super::words::*;
use crate::objective::ParseError;
use crate::telemetry::unit::Dimension;

impl Parts {
    pub(super) fn refuse_change(&self, text: &str, head: &str) -> Result<(), ParseError> {
        let after = &text[self.limit.span.end..];
        let of_what = after.strip_prefix(" of ").map_or("", |it| split_before(it, |word| is_among(word, OPENERS)).0);
        let own_words = without_amounts(split_before(text, |it| is_among(it, "without when while if")).0);
        // `access by 20 users` says who, and `5% memory growth` is a quantity of its own.
        let says_who = self.limit.dimension == Dimension::Plain && has_form_of(head, "access usage use");
        let is_leak = self.limit.comparison.is_some_and(|it| it.is_below() != self.is_negated);
        let own_words =
            if is_leak { phrase!(r"(memory|heap) growth").replace(&own_words, "$1") } else { own_words.into() };
        let word = first_among(last_word(head), "by")
            .filter(|_| !says_who || has(head, CHANGES))
            .or(first_among(of_what, "baseline"))
            .or(first_among(of_what, REFERENCES)
                .filter(|_| self.limit.wording == "within" && of_what.split_whitespace().count() < 3))
            .or(first_among(first_word(after), CHANGES))
            .or(first_among(&own_words, CHANGES).filter(|_| self.limit.is_share()))
            .or(first_among(&self.limit.wording, "within").filter(|_| self.limit.is_share()));
        word.map_or(Ok(()), |word| Err(refusal::relative(word)))
    }

    /// One limit on `latency and jitter` would give a metric for only one of them.
    pub(super) fn refuse_second_quantity(&self, text: &str) -> Result<(), ParseError> {
        // What is done within a time may be done to anything, as in `show the count and size within 1 s`.
        let is_named = !self.limit.is_time_to_act() || is_form_of(&self.verb, KEEPING);
        let pair = phrase!(r"(\S+)(?: ,)?(?: (?:and|or|and/or|,) | ?/ ?)((?:[a-z/]+ ){{1,3}})");
        let named = format!("{} | {} | {} {} ", self.subject, self.object, self.noun, self.whole);
        let after = &text[self.limit.span.end..];
        let own = format!("{} {}", self.noun, self.whole);
        // After the limit, only a pair that starts at its own noun shares it.
        let later = pair.captures(after).filter(|it| {
            has(&own, &it[1])
                && !has_form_of(first_word(&it[2]), &format!("{KEEPING} {USING} {OPENERS} low high minimal zero"))
                && first_number(&after[it.get_match().end()..]).is_none()
        });
        let shares = |it: &regex::Captures<'_>| {
            let second = split_before(&it[2], |word| is_among(word, OPENERS)).0.trim();
            let are_counted = self.qualifiers.period.is_some() && has(&own, &it[1]) && !second.contains(' ');
            is_quantity(&it[1]) && second.split_whitespace().any(is_quantity) || are_counted && is_plural(second)
        };
        let found = pair.captures_iter(&named).chain(later).find(shares).filter(|_| is_named);
        found.map_or(Ok(()), |it| Err(refusal::two_quantities(it[0].trim_end().trim_end_matches(" per"))))
    }

    /// Refuses a number that may play another role than that of the limit.
    pub(super) fn refuse_ambiguity(&self) -> Result<(), ParseError> {
        let Self { limit, verb, object, noun, .. } = self;
        let words = self.words();
        if !limit.is_time() {
            let is_bare = limit.dimension == Dimension::Plain && self.qualifiers.period.is_none() && noun.is_empty();
            if is_bare && has(&words, "latency time duration lag delay") {
                let message = format!("{} has no unit of time", limit.number);
                return Err(ParseError::new(message, "add one, such as ms or seconds"));
            }
            return Ok(());
        }
        // In `list the jobs that ran within 2 seconds`, the time picks the jobs.
        let picks = first_among(object, "that which who whose where").or(Some(last_word(object)).filter(|it| {
            (it.ends_with("ed") || is_form_of(it, "occurring arriving")) && !has(object, "and be is are to as")
        }));
        if let Some(word) = picks.filter(|_| !is_form_of(verb, KEEPING)) {
            return Err(refusal::unclear(&format!("{word} … {}", limit.written())));
        }
        // `handle 1000 orders in an hour` may give a rate.
        let has_workload =
            self.conditions.iter().any(|it| it.starts_with(char::is_numeric) || it.starts_with("at least"));
        if limit.wording == "in" && limit.number == "1" && has_workload && is_form_of(verb, BEARING) {
            let message = format!("`{}` may give a rate or a time", limit.written());
            return Err(ParseError::new(message, "say \"per\" for a rate, or \"within\" for a time"));
        }
        Ok(())
    }

    /// A word that is left over would go into the metric's name, and its meaning would be lost.
    pub(super) fn refuse_leftover(&self, name: &str) -> Result<(), ParseError> {
        let is_named_so = self.limit.is_time() || has(name, "active");
        let weighs = |word: &&str| {
            is_number(word)
                || is_percentile(word)
                || [NEGATIONS, COMPARING, HEDGES, PERIODS, "per shall only remaining m"]
                    .iter()
                    .any(|list| is_among(word, list))
                || (is_among(word, RECURRING) && !is_named_so)
        };
        let name = name.replace(" between ", " ").replace(" within the ", " ").replace(" within a ", " ");
        name.split_whitespace().find(weighs).map_or(Ok(()), |word| Err(refusal::unclear(word)))
    }

    /// Keeps `text` as a condition, unless some of it may be about the limit.
    pub(super) fn note(&mut self, text: &str) -> Result<(), ParseError> {
        let text = format!(" {} ", text.trim());
        for amount in Amount::all(&text) {
            let (before, after) = (&text[..amount.span.start], &text[amount.span.end..]);
            let things = split_noun(after).0;
            let is_another_matter = has(open_clause(before), SUBORDINATORS)
                && amount.dimension != self.limit.dimension
                && !has(before, "and")
                && amount.wording != "over";
            // `support 500 concurrent users within 2 years` gives a date.
            let is_a_date = amount.is_in_months()
                && self.limit.dimension == Dimension::Plain
                && (self.is_concurrent
                    || self.qualifiers.period.is_some()
                    || first_word(after) == "of"
                    || is_among(last_word(before), "first next"));
            let is_a_load = match amount.dimension {
                Dimension::Time => {
                    is_among(last_word(before), "a an last past")
                        || (first_word(after) == "of" && (amount.comparison.is_none() || amount.is_up_to()))
                }
                Dimension::Fraction => {
                    has(&after.split_whitespace().take(3).collect::<Vec<_>>().join(" "), "load capacity")
                }
                _ => {
                    let is_like_limit =
                        amount.dimension == self.limit.dimension && last_word(things) == last_word(&self.noun);
                    let is_joined = has(before, "and but ; .") && first_number(before).is_none();
                    let counts_nothing = amount.unit.is_empty() && things.trim().is_empty();
                    let is_a_limit = amount.comparison.is_some()
                        && (counts_nothing || has(things, FAILURES) || has(things, "retries"));
                    !is_like_limit && !is_joined && !is_a_limit && !has(things, "fps")
                }
            };
            // `(currently 5 s)` is what is to be bettered, and `16 ms for 60 fps` gives the reason.
            let is_an_aside = is_former(before)
                || has(things, "fps")
                    && self.limit.is_time()
                    && self
                        .limit
                        .value_in("ms")
                        .zip(amount.value().ok())
                        .is_some_and(|(ms, fps)| (ms * fps - 1000.0).abs() < 100.0);
            if !is_a_load && !is_another_matter && !is_a_date && !is_an_aside {
                return Err(refusal::unclear(&format!("{} {things}", amount.written())));
            }
        }
        let words = without_amounts(&text);
        let words = phrase!(r" average ([a-z])").replace_all(&words, " $1");
        let (own, _) = split_before(&text, |word| is_number(word) || is_among(word, SUBORDINATORS));
        let is_odd = |word: &&str| is_percentile(word) || (is_number(word) && word.ends_with(char::is_alphabetic));
        let stray = first_among(&words, HEDGES)
            .or(first_among(&words, "shall"))
            .or(words.split_whitespace().find(is_odd))
            .or(phrase!(r"^\D*( per .*)|[,)]( per .*)")
                .captures(&text)
                .and_then(|it| it.get(1).or(it.get(2)))
                .map(|it| it.as_str()))
            .or(first_among(own, RECURRING).filter(|_| !self.limit.is_time()))
            .or(first_among(own, "week month quarter year").filter(|_| !self.limit.is_time()));
        if let Some(word) = stray {
            return Err(refusal::unclear(word));
        }
        let text = readable(&text);
        if text.split_whitespace().any(|word| !is_among(word, OPENERS)) {
            self.conditions.push(text);
        }
        Ok(())
    }
}

/// Whether the number after `text` is how things stand today.
pub fn is_former(text: &str) -> bool {
    phrase!(r"(?:^|\()\s*(?:currently|down from|up from)(?: [a-z]+)?\s*$").is_match(text)
}

fn is_percentile(word: &str) -> bool {
    phrase!(r"^p\d\d|^\d\dth$").is_match(word)
}

fn without_amounts(text: &str) -> String {
    let mut text = text.to_owned();
    for amount in Amount::all(&text).into_iter().rev() {
        text.replace_range(amount.span, "");
    }
    text
}
