//! What a clause asks for: which way its limit goes, in what unit, and for each what.

use serde_json::Value;

use super::amount::complement;
use super::parts::Parts;
use super::qualifiers::is_a_group;
use super::refusal;
use super::words::*;
use crate::objective::{Condition, Operator, ParseError, ThresholdUnit};
use crate::telemetry::unit::{Dimension, Unit};

#[derive(Clone, Debug)]
pub struct StatedLimit {
    pub operator: Operator,
    pub value: f64,
    pub unit: ThresholdUnit,
    /// The ending of the metric's name, such as `p95`.
    pub statistic: Option<String>,
    pub window: Option<String>,
    pub by: Option<String>,
    /// A lower limit on what the system can do, and not on what it does.
    pub is_capacity: bool,
    /// Time spent down, added up over a period.
    pub is_sum: bool,
}

impl StatedLimit {
    pub fn of(parts: &Parts) -> Result<Self, ParseError> {
        let value = parts.limit.value()?;
        let (operator, statistic) = direction(parts, value)?;
        let is_capacity = operator.is_above() && parts.is_capacity();
        let is_counted = parts.limit.dimension == Dimension::Plain && !parts.is_frame_rate();
        if let Some(share) = parts.qualifiers.share.as_ref().filter(|_| is_counted || is_capacity) {
            return Err(refusal::unclear(&share.written()));
        }
        let mut limit = Self {
            operator,
            value,
            unit: ThresholdUnit::parse(&amount_unit(parts)?)?,
            statistic: statistic.or_else(|| extreme(parts, operator).filter(|_| !is_capacity)),
            window: parts.qualifiers.window.clone(),
            by: None,
            is_capacity,
            is_sum: false,
        };
        limit.place_period(parts)?;
        limit.place_each(parts)?;
        Ok(limit)
    }

    /// `per hour` makes a rate of a count or a size, a sum of downtime, and a window for a share or a statistic.
    fn place_period(&mut self, parts: &Parts) -> Result<(), ParseError> {
        let is_outage = parts.limit.is_time() && has(&format!("{} {}", parts.words(), parts.whole), OUTAGES);
        let is_outage = is_outage || (parts.limit.is_time() && last_word(&parts.subject) == "maintenance");
        let is_summed = is_outage && self.statistic.as_deref().is_none_or(|it| it == "max");
        let Some(period) = parts.qualifiers.period.clone().or_else(|| self.window.take_if(|_| is_summed)) else {
            return Ok(());
        };
        let per = format!("per {}", period.strip_prefix("1 ").unwrap_or(&period));
        if is_summed || matches!(parts.limit.dimension, Dimension::Plain | Dimension::Bytes) && !parts.is_frame_rate() {
            self.unit = ThresholdUnit::parse(&format!("{} {per}", self.unit.text))?;
            self.is_sum = is_summed;
            // A rate is a mean already, and its limit is its extreme.
            self.statistic.take_if(|it| is_among(it, "mean max min"));
            return self.statistic.as_deref().map_or(Ok(()), |it| Err(refusal::unclear(it)));
        }
        let is_window = parts.limit.is_share() || self.statistic.is_some();
        if !is_window || *self.window.get_or_insert_with(|| period.clone()) != period {
            return Err(refusal::unclear(&per));
        }
        Ok(())
    }

    /// `per tenant` gives each its own verdict, and `per request` belongs to the unit.
    fn place_each(&mut self, parts: &Parts) -> Result<(), ParseError> {
        let is_each_anyway = parts.limit.is_time() && self.statistic.is_none() && !self.is_sum;
        let named = each_named(parts, self.operator).filter(|_| !is_each_anyway);
        match &parts.qualifiers.each {
            Some(thing) if named.as_ref().is_some_and(|it| !has(thing, it)) => {
                return Err(refusal::unclear(&format!("per {thing}")));
            }
            Some(thing) if is_a_group(last_word(thing)) || self.unit.unit.per.is_some() || parts.limit.is_share() => {
                self.by = Some(thing.replace(' ', "_"))
            }
            Some(thing) => self.unit = ThresholdUnit::parse(&format!("{} per {thing}", self.unit.text))?,
            None => self.by = named,
        }
        Ok(())
    }

    /// Without a decimal point, where it needs none.
    pub fn number(&self) -> Value {
        serde_json::from_str(&self.value.to_string()).unwrap_or_else(|_| self.value.into())
    }
}

/// `each node shall …` and `no customer shall place …`.
fn each_named(parts: &Parts, operator: Operator) -> Option<String> {
    let words = format!("{} , {} ,", parts.subject, parts.object);
    let each = phrase!(r"\b(?:each|every|any|a single) (?:\w+ )?(\w+)(?: address)? (?:,|to\b)");
    let each = each.captures(&words).and_then(|it| it.get(1)).map(|it| it.as_str()).filter(|it| is_a_group(it));
    let counts_deeds = parts.limit.dimension != Dimension::Fraction && operator.is_below() && !parts.limit.is_time();
    let actor = Some(last_word(&parts.subject)).filter(|it| {
        counts_deeds
            && !parts.noun.is_empty()
            && *it != last_word(&parts.noun)
            && is_among(it.trim_end_matches('s'), ACTORS)
    });
    each.or(actor.map(|it| it.trim_end_matches('s'))).map(str::to_owned)
}

fn amount_unit(parts: &Parts) -> Result<String, ParseError> {
    if parts.limit.dimension != Dimension::Plain {
        let unit = Unit::named(&parts.limit.unit).and_then(Unit::name).map(str::to_owned);
        let months = || ParseError::new("months and years differ in length", "give the limit in days");
        return unit.ok_or_else(months);
    }
    // It would name a misspelled unit.
    ThresholdUnit::parse(first_word(&parts.noun))?;
    let things = if parts.is_frame_rate() { "fps" } else { last_word(&parts.noun) };
    let is_word = things.contains(char::is_alphabetic) && Unit::named(things).is_none();
    Ok(if is_word { things } else { "count" }.to_owned())
}

fn turned(operator: Operator) -> Operator {
    Condition { operator, limit: 0.0 }.negated().operator
}

/// Which way the limit goes, and the percentile that a share makes of it.
fn direction(parts: &Parts, value: f64) -> Result<(Operator, Option<String>), ParseError> {
    let statistic = parts.qualifiers.statistic.clone();
    let said = said(parts, value).ok_or_else(|| no_direction(parts))?;
    // `not above` is `at most`, but what is `not within 2 s`, or `not 99%`?
    let turn = |operator| match parts.limit.comparison {
        Some(Operator::Less | Operator::Greater) => Ok(turned(operator)),
        _ => Err(refusal::unclear(&format!("not … {}", parts.limit.written()))),
    };
    let Some(share) = &parts.qualifiers.share else {
        return Ok((if parts.is_negated { turn(said)? } else { said }, statistic));
    };
    if statistic.is_some() {
        return Err(ParseError::new("it has both a share and a percentile or mean", "keep one of them"));
    }
    // However it is put, `at most 1% take longer than 2 s` is about the few that may.
    let is_few = (share.wording == "only" && !parts.is_negated)
        || share.comparison.is_some_and(|it| it.is_below() != parts.is_negated) && share.value()? < 50.0;
    let operator = if is_few || parts.is_negated { turn(said)? } else { said };
    let meeting = if is_few { complement(share.value()?) } else { share.value()? };
    if !(50.0..=100.0).contains(&meeting) || (!is_few && share.comparison.is_some_and(Operator::is_below)) {
        return Err(refusal::unclear(&share.written()));
    }
    let name = match if operator.is_above() { complement(meeting) } else { meeting } {
        100.0 => "max".to_owned(),
        0.0 => "min".to_owned(),
        rank => format!("p{rank}").replace('.', "_"),
    };
    Ok((operator, Some(name)))
}

fn no_direction(parts: &Parts) -> ParseError {
    let lead = last_word(&parts.object);
    if parts.limit.is_time() && lead == "for" {
        refusal::setting(&format!("{lead} {}", parts.limit.written()))
    } else {
        refusal::no_direction(&format!("{} {}", parts.limit.written(), parts.noun))
    }
}

/// The comparison, or else the only one that the words allow: `99.9% uptime`, `support 500 users`, `zero errors`.
fn said(parts: &Parts, value: f64) -> Option<Operator> {
    let Parts { limit, verb, object, .. } = parts;
    let words = parts.words();
    let is_counted = matches!(limit.dimension, Dimension::Plain | Dimension::Bytes);
    let is_allowance = is_form_of(verb, ALLOWING) && !(parts.is_concurrent && parts.qualifiers.each.is_none());
    if limit.is_up_to() && !is_form_of(verb, USING) && !has(verb, "take") {
        // To `support up to 500 users` is to manage that many.
        let allowance = (is_allowance && parts.qualifiers.period.is_some()).then_some(Operator::AtMost);
        return allowance.or((is_counted && !is_allowance && parts.is_capacity()).then_some(Operator::AtLeast));
    }
    // `support a maximum of 500 users` is written for both.
    let says_maximum =
        limit.wording.contains("max") || parts.extreme == Some(Operator::AtMost) && limit.comparison.is_none();
    if says_maximum && is_counted && is_form_of(verb, BEARING) {
        return parts.is_strained.then_some(Operator::AtLeast);
    }
    let follows_its_noun = object.is_empty() || is_among(last_word(object), "of a an with : (");
    let implied = || match limit.dimension {
        Dimension::Time => {
            let is_kept = is_form_of(verb, KEEPING) && has(&words, "latency response downtime");
            (follows_its_noun && (is_kept || parts.noun.contains("response time"))).then_some(Operator::AtMost)
        }
        Dimension::Fraction => implied_share(parts, value),
        _ if parts.is_frame_rate() => Some(Operator::AtLeast),
        _ if value == 0.0 => Some(Operator::AtMost),
        _ if is_allowance => None,
        // Not `support Android 12 devices`, nor `support 2 themes`.
        _ => {
            let stands_alone = follows_its_noun
                || is_among(last_word(object), "for to at by the least existing")
                || is_form_of(last_word(object), BEARING);
            let is_a_load = value >= 10.0
                || parts.is_concurrent
                || parts.qualifiers.period.is_some()
                || limit.dimension == Dimension::Bytes;
            (stands_alone && is_a_load && parts.is_capacity()).then_some(Operator::AtLeast)
        }
    };
    limit.comparison.or(parts.extreme).or_else(implied)
}

fn implied_share(parts: &Parts, value: f64) -> Option<Operator> {
    let said = parts.kind_of_share();
    if [SUCCESSES, QUALITIES, UP, "uptime"].iter().any(|list| has(&said, list)) {
        Some(Operator::AtLeast).filter(|_| value >= 50.0)
    } else if has(&said, FAILURES) || has(&said, "downtime") {
        Some(Operator::AtMost).filter(|_| value < 50.0)
    } else {
        (is_plural(last_word(&parts.whole)) && (50.0..100.0).contains(&value) && !is_form_of(&parts.verb, USING))
            .then_some(Operator::AtLeast)
    }
}

/// `peak memory below 1 GB` is about the highest value. `maximum utilization above 85%` only asks for much of it.
fn extreme(parts: &Parts, operator: Operator) -> Option<String> {
    let is_judged = parts.limit.dimension != Dimension::Plain || parts.limit.comparison.is_some();
    let is_outcome = parts.limit.is_share() && !has(&parts.words(), "usage utilization utilisation cpu memory");
    let extreme = parts.extreme.filter(|it| it.is_below() == operator.is_below() && is_judged && !is_outcome)?;
    Some(if extreme.is_below() { "max" } else { "min" }.to_owned())
}
