//! The phrases that say how a limit is judged: by which statistic, over what time, for each what.

use regex::{Captures, Regex};

use super::amount::{self, Amount, NUMBER, TIME, first_number};
use super::words::*;
use super::{SHALL, refusal};
use crate::objective::ParseError;
use crate::telemetry::unit::Dimension;

const MEASURED: &str = r"(?: (?:as |when )?(?:measured|evaluated|calculated|assessed|computed))?";

#[derive(Clone, Debug, Default)]
pub struct Qualifiers {
    /// The ending of the metric's name, such as `p95`.
    pub statistic: Option<String>,
    /// The percentage in `95% of requests … within 1 s`.
    pub share: Option<Amount>,
    pub window: Option<String>,
    /// The time after `per`. For a count it belongs to the unit, and otherwise it is the window.
    pub period: Option<String>,
    pub hold: Option<String>,
    /// The thing after `per`.
    pub each: Option<String>,
}

/// Fills `slot` from the matches that `read` accepts, and takes them out of `text`. They must all agree.
/// `read` is also given the text on each side.
fn take(
    text: &mut String,
    slot: &mut Option<String>,
    regex: &Regex,
    read: impl Fn(&Captures<'_>, &str, &str) -> Option<Result<String, ParseError>>,
) -> Result<(), ParseError> {
    let mut from = 0;
    while let Some(parts) = regex.captures_at(text, from) {
        let span = parts.get_match().range();
        let Some(found) = read(&parts, &text[..span.start], &text[span.end..]).transpose()? else {
            from = span.start + 1;
            continue;
        };
        if *slot.get_or_insert_with(|| found.clone()) != found {
            return Err(refusal::unclear(&parts[0]));
        }
        from = span.start;
        text.replace_range(span, "");
    }
    Ok(())
}

fn length(parts: &Captures<'_>) -> Result<String, ParseError> {
    amount::length(parts.name("count").map(|count| count.as_str()), &parts["time"])
}

/// In `show the average price within 2 s`, the statistic is what the work is done on.
fn is_worked_on(before: &str, statistic: &str, after: &str) -> bool {
    let starts_limit = Amount::all(after).first().is_some_and(|it| it.span.start == 0);
    let is_apart = starts_limit
        || after.trim().is_empty()
        || is_among(first_word(after), OPENERS)
        || first_word(statistic) == "on";
    match before.split_once(SHALL) {
        Some((_, head)) => {
            let is_kept = head.trim().is_empty()
                || has_form_of(head, KEEPING)
                || has_form_of(head, "deliver support include")
                || has(head, "with");
            let is_timed = has(split_before(after, |it| is_among(it, OPENERS)).0, "latency")
                && !has_form_of(head, &format!("{REACTING} calculate compute"));
            !is_apart && !is_kept && !is_timed && first_number(head).is_none()
        }
        None => after.split_once(SHALL).is_some_and(|(_, action)| {
            phrase!(r"^ be (?:re)?(?:updated|calculated|computed|displayed|shown|refreshed|reported) ").is_match(action)
        }),
    }
}

pub fn is_a_group(word: &str) -> bool {
    is_among(word, ACTORS) || is_among(word, PLACES)
}

impl Qualifiers {
    /// Takes out of `text` what can be told wherever it stands.
    pub fn take(&mut self, text: &mut String) -> Result<(), ParseError> {
        self.take_statistic(text)?;
        self.take_window(text)
    }

    fn take_statistic(&mut self, text: &mut String) -> Result<(), ParseError> {
        let regex = phrase!(
            r"{MEASURED}(?: (?:at|for|on|in))?(?: the| an?)? (?<name>p\d{{2,3}}(?:\.\d+)?|median|average|mean|avg)\b(?<of> of\b)?"
        );
        take(text, &mut self.statistic, regex, |parts, before, after| {
            let name = if is_among(&parts["name"], "average avg") { "mean" } else { &parts["name"] };
            // In `for files of average size`, it belongs to the circumstances.
            let describes_more = name == "mean"
                && has(before, SHALL)
                && before.rsplit(SHALL).next().and_then(first_number).is_some()
                && !parts[0].ends_with("on average")
                && !after.trim().is_empty()
                && !is_among(first_word(after), OPENERS)
                && !has(
                    split_before(after, |it| is_among(it, OPENERS)).0,
                    &format!("{TIMES} {MEASURES} uptime availability"),
                );
            (after.starts_with(' ') && !describes_more && !is_worked_on(before, &parts[0], after))
                .then(|| Ok(name.replace('.', "_")))
        })
    }

    fn take_window(&mut self, text: &mut String) -> Result<(), ParseError> {
        let counted = phrase!(
            r"{MEASURED} (?<opening>over|during|across|throughout|in|within|on|for|per|\()(?<words>(?: (?:any|an?|the|each|every|last|past|rolling|sliding|trailing|given|calendar|single|consecutive|continuous))*)(?: (?:window|period) of)?(?: (?<count>{NUMBER}))?(?: (?:rolling|sliding|consecutive|calendar))? (?<time>{TIME})(?: rolling| sliding| measurement)?(?<noun> windows?| periods?| intervals?| basis)?"
        );
        take(text, &mut self.window, counted, |parts, before, after| {
            let words = &parts["words"];
            let is_counted = parts.name("count").is_some();
            let is_marked = parts.name("noun").is_some() || has(words, "any rolling sliding trailing calendar given");
            let is_window = match &parts["opening"] {
                "over" | "across" | "throughout" => is_counted || !words.is_empty(),
                "during" => is_marked || is_counted,
                "in" | "within" => is_marked || has(words, "each every"),
                _ => is_marked && &parts["opening"] != "per",
            };
            // Not so in `over 30 days of history`, nor in `when traffic doubles over an hour`.
            let is_of_another = first_word(after) == "of"
                || (has(open_clause(before), "when whenever if unless") && !parts[0].contains("measured"));
            (is_window && !is_of_another).then(|| length(parts))
        })?;
        let named = phrase!(
            r"{MEASURED}(?: (?:on|over|in) an?)?(?: rolling)? (?<every>hour|dai|week|month|quarter|year)ly\b(?: rolling| sliding)?(?<noun> windows?| periods?| basis)?"
        );
        take(text, &mut self.window, named, |parts, before, after| {
            let next = first_word(after);
            // In `the daily report` and in `shall run daily`, it is no window.
            let follows_limit = first_number(before).is_some() && (next.is_empty() || is_among(next, OPENERS));
            let is_window = parts.name("noun").is_some()
                || follows_limit
                || parts[0].contains("ed ")
                || has(
                    split_before(after, |it| is_among(it, OPENERS) || it == SHALL).0,
                    "uptime availability downtime error success",
                );
            (is_window && !has(open_clause(before), "excluding except") || parts[0].contains("measured"))
                .then(|| amount::length(None, &parts["every"].replace("dai", "day")))
        })
    }

    /// Takes out the percentage that says how many must meet another limit. The things stay, to name the metric.
    pub fn take_share(&mut self, text: &mut String) -> Result<(), ParseError> {
        let amounts = Amount::all(text);
        let is_share = |(index, amount): &(usize, &Amount)| {
            let (before, after) = (&text[..amount.span.start], &text[amount.span.end..]);
            let things = after.strip_prefix(" of ").map(|it| split_before(it, |word| is_among(word, OPENERS)).0);
            let is_of_time = things.is_some_and(|it| it.starts_with("the time"));
            let follows_limit = *index > 0
                && has(before, SHALL)
                && (is_among(last_word(before), "for in on")
                    || amount.wording.starts_with("in")
                    || things.is_some_and(|it| has(it, EVENTS) && (is_of_time || !has(before, SUBORDINATORS))));
            let precedes_limit = amounts[index + 1..].iter().any(|later| {
                let is_measured = later.is_deadline()
                    || (later.dimension == Dimension::Bytes && later.comparison.is_some() && !has(before, SHALL));
                is_measured && !has(&text[amount.span.end..later.span.start], SUBORDINATORS)
            });
            amount.is_share() && things.is_some() && (follows_limit || (precedes_limit && !is_of_time))
        };
        let Some((_, share)) = amounts.iter().enumerate().rfind(is_share) else { return Ok(()) };
        let (before, after) = (&text[..share.span.start], &text[share.span.end + " of".len()..]);
        let mut share = share.clone();
        let before = before.strip_suffix(" only").inspect(|_| share.wording = "only".into()).unwrap_or(before);
        // What comes after the limit names nothing, and `for requests` would be noted as a condition.
        let general = phrase!(r"^(?: the| all)*(?: time| cases| requests| calls| operations| responses)\b");
        let rest = match general.find(after).filter(|_| amounts[0].span.start < share.span.start) {
            Some(things) => format!("{}{}", phrase!(r" (?:for|in|on)$").replace(before, ""), &after[things.end()..]),
            None => format!("{before}{after}"),
        };
        if let Some(other) = self.share.replace(share) {
            return Err(refusal::unclear(&other.written()));
        }
        *text = rest;
        Ok(())
    }

    /// From what follows the limit. `not exceed 80% for 5 minutes` gives a hold, and `99.9% uptime for 30 days` a window.
    pub fn take_lasting(&mut self, tail: &mut String, is_negated: bool) -> Result<(), ParseError> {
        let regex = phrase!(
            r" for (?<more>more than |longer than )?(?:at least |up to )?(?<count>{NUMBER}) (?:consecutive )?(?<time>{TIME})(?: in a row| concurrently)?"
        );
        let slot = if is_negated { &mut self.hold } else { &mut self.window };
        take(tail, slot, regex, |parts, before, after| {
            let stands_alone =
                after.trim().is_empty() || (is_among(first_word(after), OPENERS) && first_word(after) != "of");
            (stands_alone && !has(before, SUBORDINATORS) && (is_negated || parts.name("more").is_none()))
                .then(|| length(parts))
        })
    }

    /// Takes out each `per …` that comes before any other number. A later one belongs to that number.
    pub fn take_pers(&mut self, text: &mut String) -> Result<(), ParseError> {
        let is_own = |before: &str| first_number(before).is_none() && !has(open_clause(before), SUBORDINATORS);
        let period = phrase!(
            r"{MEASURED} (?:per|(?:for )?(?:each|every))(?: calendar| rolling)?(?: (?<count>{NUMBER}))? (?<time>{TIME})(?: window| period)?"
        );
        take(text, &mut self.period, period, |parts, before, _| is_own(before).then(|| length(parts)))?;
        // As in `per user session`.
        let is_noun = |word: &str| {
            ![OPENERS, NEGATIONS, PERIODS, "id address single individual active"]
                .iter()
                .any(|list| is_among(word, list))
                && !word.ends_with("ly")
                && !word.ends_with("ed")
        };
        take(
            text,
            &mut self.each,
            phrase!(r" per (?:standard |typical )?(?<first>[a-z]+) (?<thing>[a-z]+)\b"),
            |parts, before, after| {
                let ends = after.trim().is_empty() || (after.starts_with(' ') && is_among(first_word(after), OPENERS));
                (ends && is_own(before) && is_noun(&parts["first"]) && is_noun(&parts["thing"]))
                    .then(|| Ok(format!("{} {}", &parts["first"], &parts["thing"])))
            },
        )?;
        let thing = phrase!(
            r" (?<opening>per|(?:for|on|from|to|by) (?:each|every|any|a single))(?: single| individual| authenticated| active)? (?<thing>[a-z_]+)(?: id| address)?\b"
        );
        take(text, &mut self.each, thing, |parts, before, after| {
            let is_whole =
                after.trim().is_empty() || is_among(first_word(after), OPENERS) || has(first_word(after), SHALL);
            let is_each = (&parts["opening"] == "per" && !is_among(&parts["thing"], NEGATIONS))
                || (is_a_group(&parts["thing"]) && is_whole);
            (is_each && is_own(before) && after.starts_with(' ')).then(|| Ok(parts["thing"].to_owned()))
        })
    }
}
