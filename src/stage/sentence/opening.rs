//! What stands before the system: conditions, and sometimes a window or a share.

use super::amount::Amount;
use super::qualifiers::Qualifiers;
use super::refusal;
use super::spelling::normalise;
use super::words::*;
use crate::objective::ParseError;
use crate::requirement::ears::Statement;

const MEASURING: &str = "measure calculate evaluate";

/// Also takes `must`, `should` and `will` for SHALL.
pub fn statement(sentence: &str) -> Result<Statement, &'static str> {
    // A tick or a bullet would hide the WHEN after it.
    let sentence =
        phrase!(r"^[^\w<>≤≥.\[(\x22“`$€£~]+ ").find(sentence).map_or(sentence, |mark| &sentence[mark.end()..]);
    let sentence = phrase!(r"(?i)^(\S*\d: )?(shall|must|should) ").replace(sentence, "${1}The system $2 ");
    let sentence = sentence.as_ref();
    let modals = [
        phrase!(r"(?i)\s(?:shall)\b"),
        phrase!(r"(?i)\s(?:must|should)(?<not>n['’]t)?\b"),
        phrase!(r"(?i)\s(?:will|(?<not>won['’]t))\b"),
    ];
    // A condition may have a modal of its own, as in `WHEN a job must wait`.
    let has_condition = is_among(&first_word(sentence).to_lowercase(), "when whenever while where if");
    let found = modals.iter().filter_map(|modal| modal.captures(sentence));
    let found = found.min_by_key(|it| if has_condition { 0 } else { it.get_match().start() });
    let modal = found.ok_or("it has no SHALL, must, should or will, as in \"The checkout shall …\"")?;
    let span = modal.get_match().range();
    let not = if modal.name("not").is_some() { " not" } else { "" };
    let sentence = format!("{} shall{not}{}", &sentence[..span.start], &sentence[span.end..]);
    let mut statement = Statement::parse(&sentence).unwrap_or(Err("its SHALL is inside a piece of code"))?;
    // In `CPU, memory and disk usage shall …`, the first of the list would pass for a condition or an aside.
    let mut before = sentence[..span.start].trim_end().strip_suffix(&statement.system).unwrap_or_default();
    while let Some(listed) =
        phrase!(r"(?i)^(?:.*(?:[,:]|\bthen\b))? *([^,]+), *$").captures(before).and_then(|it| it.get(1))
        && let words = normalise(listed.as_str())
        && is_quantity(last_word(&words))
        && !has(&words, OPENERS)
    {
        statement.system = format!("{}, {}", listed.as_str(), statement.system);
        let preamble = statement.preamble.strip_suffix(listed.as_str()).unwrap_or(&statement.preamble);
        statement.preamble = preamble.trim_end_matches([' ', ',']).to_owned();
        before = &before[..listed.start()];
    }
    // A label or an aside is left out of a statement, but `(p95):` must not be lost.
    let rest = sentence[..span.start].replacen(&statement.preamble, "", 1).replacen(&statement.system, "", 1);
    let words = normalise(&rest);
    if has(&words, HEDGES) || has(&words, PERIODS) || phrase!(r" p\d\d").is_match(&words) {
        let rest = phrase!(r"(?i)\b(?:then|the|no)\s*(?:,|$)").replace_all(&rest, ",");
        statement.preamble = format!("{}, {}", rest.trim_matches([' ', ',', ':']), statement.preamble)
            .trim_end_matches([' ', ','])
            .to_owned();
    }
    Ok(statement)
}

#[derive(Debug, Default)]
pub struct Opening {
    pub qualifiers: Qualifiers,
    /// As it was written.
    pub condition: Option<String>,
}

impl Opening {
    pub fn of(preamble: &str) -> Result<Self, ParseError> {
        let mut qualifiers = Qualifiers::default();
        let mut conditions = Vec::new();
        let mut is_trigger = false;
        for written in preamble.split(", ").filter(|it| !it.is_empty()) {
            let mut text = normalise(written);
            let is_of_measuring = has_form_of(&text, MEASURING);
            is_trigger |= is_among(first_word(&text), "when whenever while where if after once upon given");
            // The numbers of a trigger are its own: `IF p95 is above 1 s over 5 minutes`.
            if !is_trigger || is_of_measuring {
                text = phrase!(r"^ (?:when|while|if)(?: it is| being)? ").replace(&text, " ").into_owned();
                qualifiers.take(&mut text)?;
                take_share(&mut qualifiers, &mut text);
                if is_among(first_word(&text), "per each every") {
                    qualifiers.take_pers(&mut text)?;
                }
                let is_load = has(&text, "load capacity");
                let stray = first_among(&text, HEDGES).filter(|_| !is_load).map(str::to_owned);
                let time = Amount::all(&text).into_iter().find(|it| it.is_time() && !is_load).map(|it| it.written());
                if let Some(part) = time.or(stray) {
                    return Err(refusal::unclear(&part));
                }
            }
            if text.ends_with("% of ") || (has(&text, "%") && last_word(&text) == "all") {
                return Err(ParseError::new(
                    "it is not clear where its condition ends",
                    "put a comma after the condition",
                ));
            }
            if text.split_whitespace().any(|word| !is_among(word, OPENERS) && !has_form_of(word, MEASURING)) {
                conditions.push(written);
            }
        }
        Ok(Self { qualifiers, condition: Some(conditions.join(", ")).filter(|it| !it.is_empty()) })
    }
}

/// `For 95% of requests, …`
fn take_share(qualifiers: &mut Qualifiers, text: &mut String) {
    let is_share = |it: &Amount| {
        it.is_share()
            && text[it.span.end..].strip_prefix(" of ").is_some_and(|things| {
                things.split_whitespace().all(|word| has(word, EVENTS) || is_among(word, "the all api user"))
            })
    };
    if let Some(share) = Amount::all(text).into_iter().find(is_share) {
        text.truncate(share.span.start);
        qualifiers.share = Some(share);
    }
}

/// What `it` stands for, after `WHEN a refund is issued` or `WHEN measuring memory usage`.
pub fn topic(preamble: &str) -> Option<String> {
    let text = normalise(preamble);
    let doing = phrase!(r"^ (?:when|while|if) [a-z]+ing (?<it>.+?) (?:$|,|with |for |on |in |over |under )");
    let done = phrase!(r"^ (?:when|while|if) (?<it>.+?) (?:is|are|occurs?|arrives?|runs?|starts?|fails?|[a-z]+e?s $)");
    let plural = phrase!(r"^ (?:when|while|if) (?<it>.*s) [a-z]+ $");
    [doing, done, plural].iter().find_map(|regex| regex.captures(&text)).map(|parts| parts["it"].to_owned())
}
