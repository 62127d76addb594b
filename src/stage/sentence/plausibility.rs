//! Whether a number is a limit that something measured must keep, and not a setting or a part of some behaviour.

use super::parts::Parts;
use super::refusal;
use super::words::*;
use crate::objective::{Operator, ParseError};
use crate::telemetry::unit::Dimension;

/// What is counted in a design, and not in a running system.
const OF_DESIGN: &str = "character characters chars digits letters words pixels px clicks taps steps lines columns decimal places \
    levels options fields sections languages business working calendar";

pub fn check_time(parts: &Parts, operator: Operator) -> Result<(), ParseError> {
    let Parts { limit, verb, object, .. } = parts;
    let words = parts.words();
    let lead = last_word(object);
    let written = format!("{} {}", if is_among(lead, OPENERS) { lead } else { "" }, limit.written());
    if !operator.is_below() {
        let is_kept = has(&words, LIVES) || (lead == "for" && is_form_of(verb, "retain store keep kept"));
        return match () {
            () if is_kept && operator.is_above() => Ok(()),
            () if is_form_of(verb, KEEPING) && has(&words, TIMES) && operator.is_above() => {
                Err(refusal::backwards(&written))
            }
            () if operator == Operator::Greater => Err(refusal::reaction(verb)),
            () => Err(refusal::setting(&written)),
        };
    }
    let is_timer = has(&format!("{verb} {lead} {} {}", parts.noun, last_word(&parts.subject)), TIMERS)
        || has(&format!("{} {object}", parts.subject), "retention") && !limit.wording.contains("in")
        || (has(object, TIMERS) && !limit.wording.contains("in"))
        || (limit.wording == "in" && is_form_of(verb, "retry schedule remind"));
    let is_permission = limit.wording == "within"
        && (is_form_of(verb, "allow permit") && !has(object, "to") || has(&words, "editable valid"));
    let is_permission = is_permission || (is_form_of(verb, ALLOWING) && limit.wording.contains("older"));
    if is_timer
        || is_permission
        || is_among(lead, "after every")
        || (lead == "for" && !parts.is_negated && !has(&words, OUTAGES) && !is_form_of(verb, "run last block"))
    {
        return Err(refusal::setting(&written));
    }
    // In `list the jobs that ran within 2 hours`, the time picks the jobs.
    let picks = first_among(object, "that which who whose where")
        .or(Some(lead).filter(|it| it.ends_with("ed") && !has(object, "and be is are to as")));
    if let Some(word) = picks.filter(|_| !is_form_of(verb, KEEPING) && verb != "implement" && !has(&words, "speed")) {
        return Err(refusal::unclear(&format!("{word} … {}", limit.written())));
    }
    // `handle 1000 orders in an hour` may give a rate.
    let has_workload = parts.conditions.iter().any(|it| it.starts_with(char::is_numeric) || it.starts_with("at least"));
    if limit.wording == "in" && limit.number == "1" && has_workload && is_form_of(verb, BEARING) {
        let message = format!("`{}` may give a rate or a time", limit.written());
        return Err(ParseError::new(message, "say \"per\" for a rate, or \"within\" for a time"));
    }
    // `99% shall succeed within 30 days` may give a window.
    let may_be_window =
        parts.qualifiers.share.is_some() && has(&words, SUCCESSES) && limit.unit.starts_with(['d', 'w']);
    if may_be_window { Err(refusal::unclear(&written)) } else { Ok(()) }
}

pub fn check_amount(parts: &Parts, operator: Operator) -> Result<(), ParseError> {
    let Parts { limit, verb, object, noun, .. } = parts;
    let written = format!("{} {noun}", limit.written());
    let words = parts.words();
    // In `for 95% of the cases`, the limit is missing.
    if limit.is_share() && is_among(last_word(object), "for in on from") {
        return Err(refusal::no_quantity(&written));
    }
    if parts.is_frame_rate()
        && (operator.is_above() && limit.comparison != Some(Operator::Greater) || is_form_of(verb, KEEPING))
    {
        return Ok(());
    }
    if is_form_of(verb, REACTING)
        && !(is_form_of(verb, "show display") && limit.is_share() && limit.comparison.is_some() && object.is_empty())
    {
        return Err(refusal::reaction(verb));
    }
    if let Some(word) =
        first_among(noun, OF_DESIGN).filter(|_| parts.qualifiers.period.is_none() || has(noun, "business working"))
    {
        return Err(refusal::unclear(word));
    }
    // `limit them to 5 a minute` may be for each of them.
    if first_word(object) == "them" && parts.qualifiers.each.is_none() {
        return Err(refusal::unclear("them"));
    }
    let is_timed = parts.qualifiers.period.is_some() || parts.qualifiers.window.is_some();
    if limit.dimension == Dimension::Plain {
        if noun.is_empty() && !is_timed && has(&words, "latency time duration lag delay") {
            return Err(ParseError::new(
                format!("{} has no unit of time", limit.number),
                "add one, such as ms or seconds",
            ));
        }
        if noun.is_empty() && !is_timed && is_form_of(verb, "support") {
            return Err(ParseError::new(
                format!("{} counts nothing, and reads as a version", limit.number),
                "say what it counts",
            ));
        }
        // `run it with 1000 samples or more` says how a thing is to be done.
        let is_means =
            is_among(last_word(object), "with for in on from by") || (is_form_of(verb, USING) && operator.is_above());
        if is_means && !is_timed && !parts.is_capacity() {
            return Err(refusal::no_quantity(&written));
        }
        // `stay stable under 500 users` gives a load, and `retry at most 3 times` does not say in what time.
        let is_load = limit.wording == "under"
            && !has(&format!("{} {object}", parts.subject), MEASURES)
            && (parts.is_concurrent || has(noun, "users requests load"));
        if is_load || (has(noun, "times retries") && !is_timed) {
            return Err(refusal::unclear(&written));
        }
    }
    // With any other verb, the number is more likely about what it acts on: `compress files over 1 MB`.
    let is_kept =
        verb.is_empty() || [KEEPING, USING, LIMITING, "contain kept"].iter().any(|verbs| is_form_of(verb, verbs));
    let is_measured = [MEASURES, QUALITIES, SUCCESSES, "uptime"]
        .iter()
        .any(|list| has(&format!("{} {noun}", last_word(object.trim_end_matches(" of"))), list));
    let is_done = (is_timed || parts.qualifiers.each.is_some() || limit.is_share())
        && (object.is_empty() || !parts.whole.is_empty() || is_among(last_word(object), "at of"));
    let is_measured = is_measured || (operator.is_below() && has(&parts.whole, MEASURES));
    let is_outcome = limit.is_share() && has(object, FAILURES);
    if is_kept
        || is_measured
        || is_done
        || is_outcome
        || (operator.is_above() && parts.is_capacity() && limit.comparison != Some(Operator::Greater))
        || is_form_of(verb, BEARING) && operator.is_above()
    {
        Ok(())
    } else {
        Err(refusal::no_quantity(&written))
    }
}
