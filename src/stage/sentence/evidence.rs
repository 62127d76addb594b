//! Whether a limit is on something that the telemetry of a running system measures. Numbers are said of anything, so a
//! limit is refused unless its words show a known kind of quantity.

use super::amount::Amount;
use super::clauses::StatedMetric;
use super::nouns::time_of;
use super::parts::Parts;
use super::refusal;
use super::spelling::normalise;
use super::words::*;
use crate::objective::{Operator, ParseError};
use crate::telemetry::unit::{Dimension, Unit};

/// With one of these, `within 5 s` says which events count, or how long there is to act.
const WINDOWING: &str = "allow permit accept let enable enter entered submit undo ignore group batch merge combine coalesce \
    deduplicate treat consider count suppress block ban lock suspend flag reject refuse deny require tolerate simulate used fail last dismiss disappear fade animate";
const OF_WINDOWS: &str = "duplicate duplicates repeated consecutive rapid same unanswered inactive valid accurate \
    accuracy precise precision tolerance window delay";
/// What a system may take more than a moment for, whatever it is called.
const WORKING: &str = "complete finish take run execute process generate deliver send sent arrive propagate replicate sync \
    synchronize synchronise update refresh reflect index ingest import export upload download convert transcode detect alert \
    notify available visible ready interactive";
/// With one of these, a load says how a test is run, and nothing says what must hold under it.
const TESTING: &str = "measure test benchmark profile simulate evaluate";
const STALLING: &str = "freeze block stall hang stutter unresponsive";
/// Work that no person does, and that may take hours.
const JOBS: &str = "job batch etl backup replication ingestion indexing sync synchronization data";
/// Other work that no person does.
const TASKS: &str = "report export import upload download file video image email notification message alert event webhook \
    query index processing generation propagate replicate synchronize transcode detect";
const TRAFFIC: &str = "request call query queries transaction operation message event order payment job email notification \
    record packet write read upload webhook";
/// What a system holds many of.
const HELD: &str =
    "user customer visitor tenant account client device connection session subscriber record row document message";
const RESOURCES: &str =
    "cpu gpu memory ram sram vram dram psram heap rss footprint disk storage bandwidth utilization utilisation";
/// What the size of an input or a layout is given in.
const SIZES: &str = "characters chars tokens words px pixels digits";
/// Each is given a size.
const CONTAINERS: &str = "cache pool buffer";
/// Most of the time that one takes is a person's.
const FLOWS: &str = "registration register signup sign-up booking form workflow process procedure";
/// Their errors are counted on a data set or in a study.
const EVALUATED: &str = "task model word recognition prediction classification ocr";
const MISHAPS: &str = "error errors failed failures declined dropped lost timeouts crashes restart restarts outages";
const DATA_QUALITIES: &str = "complete accurate accuracy valid consistent consistency unique";

/// Each has a time that is chosen: `retry delay`, `session duration`.
const TIMED: &str = "retry cache session token password lock lockout polling display wait";
const PEOPLE: &str = "user customer visitor person people admin administrator operator staff team engineer developer \
    moderator reviewer author member employee clerk cashier student teacher participant respondent buyer seller owner \
    caller supervisor analyst technician personnel vendor nurse doctor pharmacist receptionist librarian patient guest human support desk";
const OF_PEOPLE: &str =
    "learn training untrained usability intuitive novice first-time onboarding survey satisfaction manual";
const SETTING: &str = "limit cap restrict throttle enforce retry retried expire retain paginate configure set \
    wait delay pause poll schedule debounce";
/// Each sets an amount, and takes a time that can be measured.
const SIZING: &str = "scale allocate reserve";
const OF_SETTINGS: &str = "timeout ttl expiry expiration lifetime retention quota limit limits limiter limiting cap \
    configurable interval backoff debounce debounced cooldown attempts inactivity idle tier";
const OF_RECOVERY: &str = "failover rollback rto rpo mttr mtbf disaster incident breach vulnerability vulnerabilities";
/// A system does so by itself in a moment, and with people's help in longer.
const RESTORING: &str = "recover recovery restore restoration";
const OF_DEVELOPMENT: &str = "test suite coverage build built rebuild compile compilation bundle lint ci ci/cd deploy deployment \
    install installation setup provision lighthouse sprint cyclomatic duplication";

/// The longest deadlines, in seconds, that are taken for the time of a response, of any work of a system, of a task and
/// of a job. The longer one is, the more likely it binds people.
const MOMENT: f64 = 60.0;
const MINUTES: f64 = 600.0;
const HOUR: f64 = 3600.0;
const NIGHT: f64 = 12.0 * HOUR;

/// Refuses what its words show to be another matter, whatever its number.
pub fn refuse_other_matters(parts: &Parts) -> Result<(), ParseError> {
    let Parts { verb, limit, .. } = parts;
    let words = format!("{} {}", parts.words(), parts.whole);
    let conditions = normalise(&parts.conditions.join(" , "));
    // An animation's frame rate is measured, and its length is set.
    let setting = first_among(&words, OF_SETTINGS)
        .or(first_form_of(&words, "animation transition").filter(|_| limit.is_time()))
        .or(first_among(&conditions, "default configurable"))
        .or(first_among(&words, "default configured").filter(|_| !limit.is_time_to_act()))
        .or(first_form_of(verb, SIZING).filter(|_| !limit.is_deadline()));
    if let Some(word) = first_form_of(verb, SETTING).or(setting) {
        return Err(refusal::setting(word));
    }
    if limit.is_time() && is_among(last_word(&parts.object), "after every") {
        return Err(refusal::setting(&format!("{} {}", last_word(&parts.object), limit.written())));
    }
    if !limit.is_time() && !parts.is_frame_rate() && is_form_of(verb, REACTING) {
        return Err(refusal::reaction(verb));
    }
    refuse_topics(&words)?;
    let is_prompt = limit.is_time_to_act() && is_a_moment(limit);
    let recovery = first_form_of(&words, OF_RECOVERY).or(first_form_of(&words, RESTORING).filter(|_| !is_prompt));
    if let Some(word) = recovery.or(first_among(&words, "loss").filter(|_| limit.is_time())) {
        return Err(refusal::of_process(word));
    }
    let doer = doer(parts);
    let is_served = is_form_of(verb, "see receive get experience notify notified redirect");
    let person = first_form_of(doer, PEOPLE).filter(|_| !is_served);
    let text = format!("{words} {conditions}");
    let person = match limit.dimension {
        // As in `take a clerk 20 s to …`. Whoever is `able to` do something, and is no system, is a person.
        Dimension::Time => person
            .or(phrase!(r"\b(?:for|take|allow|let|enable) (?:\w+ ){{0,2}}?(\w+) +to\b")
                .captures(&text)
                .and_then(|it| first_form_of(it.get(1)?.as_str(), PEOPLE)))
            .or(Some(doer).filter(|_| parts.is_ability && !has(doer, SYSTEMS))),
        Dimension::Fraction => first_form_of(last_word(&parts.whole), PEOPLE).or(person.filter(|_| !has(&words, UP))),
        _ => None,
    };
    person.map_or(Ok(()), |word| Err(refusal::of_people(word)))
}

fn doer(parts: &Parts) -> &str {
    last_word(split_before(parts.subject.trim_start_matches([' ', ':', ',', '.']), |it| is_among(it, OPENERS)).0)
}

fn refuse_topics(text: &str) -> Result<(), ParseError> {
    let text = phrase!(r"\b(?:(?:load|stress|performance|leak|soak) test\w*|training (?:samples|data\w*|set|job\w*))")
        .replace_all(text, "");
    let of_people = first_form_of(&text, OF_PEOPLE).map(refusal::of_people);
    of_people.or(first_form_of(&text, OF_DEVELOPMENT).map(refusal::of_development)).map_or(Ok(()), Err)
}

/// `opening` is what stands before the system.
pub fn require(metric: &StatedMetric, opening: &str, is_of_data: bool) -> Result<(), ParseError> {
    let StatedMetric { parts, limit, subject } = metric;
    if !subject.is_uptime && !has(&parts.words(), "availability") && !limit.is_capacity && !limit.is_sum {
        let context = normalise(&format!("{opening} , {}", parts.conditions.join(" , ")));
        // `WHEN the tests run, it shall finish within 10 s` is about them. A latency is the system's, whoever tests it.
        let is_tested = has(&subject.words.join(" "), "response latency frame");
        refuse_topics(&phrase!(r"\btest\w*").replace_all(&context, if is_tested { "" } else { "$0" }))?;
        let is_long = parts.limit.is_time() && !is_a_moment(&parts.limit);
        if let Some(word) =
            first_form_of(&context, &format!("{OF_RECOVERY} {RESTORING} failure outage")).filter(|_| is_long)
        {
            return Err(refusal::of_process(word));
        }
    }
    let words = format!("{} {} {}", parts.words(), parts.whole, if is_of_data { "data" } else { "" });
    // Whoever writes `keep open carts below 500` has named the quantity.
    let is_named = parts.verb == "keep"
        && !parts.object.is_empty()
        && is_among(&parts.limit.wording, "below above")
        && !has(&parts.noun, &format!("{SIZES} lines"));
    let is_measured = match parts.limit.dimension {
        Dimension::Time if !is_named || !limit.operator.is_below() => is_measured_time(metric, &words)?,
        _ if is_named => true,
        Dimension::Fraction => is_measured_share(metric, &words),
        _ if parts.is_frame_rate() => {
            let is_chosen = is_form_of(&parts.verb, "record capture encode sample export stream use send broadcast")
                || last_word(&parts.object) == "to"
                || last_word(&parts.object) == "at" && is_among(&parts.verb, "reduce lower disable");
            limit.operator.is_above() && !is_chosen
        }
        _ if parts.qualifiers.period.is_none()
            && has(&format!("{words} {}", parts.conditions.join(" ")), CONTAINERS) =>
        {
            false
        }
        _ if limit.is_capacity => is_borne(metric, &words),
        _ => is_measured_amount(metric, &words),
    };
    is_measured.then_some(()).ok_or_else(|| refusal::no_quantity(&format!("{} {}", parts.limit.written(), parts.noun)))
}

/// Whether the verb only keeps its object, or is one of `verbs`.
fn is_done_by(parts: &Parts, verbs: &str) -> bool {
    parts.verb.is_empty() || [KEEPING, "kept", verbs].iter().any(|list| is_form_of(&parts.verb, list))
}

/// With a limit for each user, it is a quota.
fn is_quota(StatedMetric { parts, limit, .. }: &StatedMetric) -> bool {
    limit.by.iter().chain(&parts.qualifiers.each).any(|it| has(&it.replace('_', " "), ACTORS))
}

/// A time that is short, or is counted in seconds, as nobody counts the work of people.
fn is_a_moment(time: &Amount) -> bool {
    let is_in_seconds = Unit::named(&time.unit).and_then(Unit::name) == Some("seconds");
    time.value_in("seconds").is_some_and(|it| it <= if is_in_seconds { MINUTES } else { MOMENT })
}

fn is_measured_time(metric: &StatedMetric, words: &str) -> Result<bool, ParseError> {
    let StatedMetric { parts, limit, subject } = metric;
    let Parts { verb, object, limit: amount, .. } = parts;
    let is_kept = is_done_by(parts, "add introduce incur deliver respond use support lag")
        && (parts.is_negated && !amount.wording.contains("older") || !is_form_of(verb, ALLOWING));
    let name = subject.words.join(" ");
    if !limit.operator.is_below() {
        let is_backwards = limit.operator.is_above() && has(&name, "latency response");
        return Err(if is_backwards { refusal::backwards } else { refusal::setting }(&amount.written()));
    }
    if subject.is_named && subject.words.iter().nth_back(1).is_some_and(|it| is_among(it, TIMED)) {
        return Err(refusal::setting(&name));
    }
    let is_outage = last_word(&name) == "downtime" && amount.wording != "within";
    if limit.is_sum || is_kept && (is_outage || is_among(last_word(&name), AGES) || last_word(&name) == "latency") {
        return Ok(true);
    }
    let seconds = amount.value_in("seconds").unwrap_or(f64::INFINITY);
    let does = |verbs: &str| is_form_of(verb, verbs) || is_kept && has_form_of(object, verbs);
    // `for 5 s` is a length, which is measured only of a stall.
    if last_word(object) == "for" || parts.is_negated && does(STALLING) {
        return Ok(parts.is_negated && does(STALLING) && seconds <= 5.0);
    }
    let is_trigger = parts.conditions.iter().any(|it| it.starts_with("more than"));
    let is_from = !parts.whole.is_empty() || parts.conditions.iter().any(|it| it.starts_with("of "));
    let is_tolerance = is_from && is_among(verb, "be stay remain") && object.is_empty() && amount.wording == "within"
        || parts.conditions.iter().any(|it| has(it, "tolerance"));
    let is_length =
        !amount.is_time_to_act() && !subject.is_named && is_form_of(last_word(object), "of video clip recording");
    // As in `more than 3 clicks within 1 s`, `be within 1 s of UTC` and `play clips of at most 5 s`.
    if is_trigger || is_tolerance || is_length {
        return Ok(false);
    }
    let is_of_work = subject.is_named
        && has(&name, "response latency load loading processing execution startup query render")
        && !has_form_of(object, "network connection link");
    // `clips shall not exceed 20 s` is about their length, and `queries shall not exceed 20 s` is not.
    let is_timed = is_of_work && !is_form_of(verb, WINDOWING)
        || is_kept
            && (subject.is_named && last_word(&name) != "duration"
                || limit.statistic.as_deref().is_some_and(|it| it != "max")
                || (subject.is_named || object.is_empty())
                    && (seconds <= 1.0
                        || subject.words.iter().nth_back(1).is_some_and(|word| {
                            time_of(word).is_some() || is_form_of(word, &format!("{WORKING} {TRAFFIC} search"))
                        })));
    let is_window = is_form_of(verb, WINDOWING) || has(&format!("{object} {}", parts.noun), OF_WINDOWS);
    // `close in 5 s` may say when, and `play clips under 5 s` which.
    let is_of_verb = amount.is_time_to_act() && amount.wording != "in"
        || seconds <= 1.0 && !is_form_of(verb, &format!("{USING} {REACTING}")) && !has(object, "with of for");
    let is_deadline = is_of_verb && !is_window && !parts.conditions.iter().any(|it| it.starts_with("at least"));
    let is_work = is_timed || does(WORKING);
    let is_by_system = has(doer(parts), SYSTEMS) && verb != "take";
    Ok(match () {
        () if !is_work && !is_deadline && time_of(verb).is_none_or(|_| verb == "last") => false,
        () if is_work && has_form_of(words, JOBS) => seconds <= NIGHT,
        () if is_work && has_form_of(words, TASKS) => seconds < HOUR,
        () if has(&format!("{} {object}", parts.subject), FLOWS) && amount.wording != "within" => seconds <= 15.0,
        () if is_by_system || is_of_work || has_form_of(words, "report export") => seconds <= MINUTES,
        () => is_a_moment(amount),
    })
}

fn is_measured_share(StatedMetric { parts, limit, subject }: &StatedMetric, words: &str) -> bool {
    let is_of_traffic = is_form_of(last_word(&parts.whole), TRAFFIC);
    if subject.is_outcome {
        let says_outcome = has(words, SUCCESSES) || has(words, FAILURES);
        // A task is what a usability study gives people.
        let is_of_time = !parts.whole.is_empty() || has(words, "uptime downtime available up operational online");
        return subject.is_uptime && is_of_time || (says_outcome || is_of_traffic) && !has_form_of(words, EVALUATED);
    }
    let name = subject.words.join(" ");
    let is_quality = has(&name, "completeness validity uniqueness freshness hit goodput")
        || has(words, "data") && has(words, DATA_QUALITIES) && limit.value < 100.0;
    let is_waste = has(&name, "overhead loss duplicate crash miss") || is_of_traffic && parts.verb == "be";
    let is_good_way = if limit.operator.is_above() { is_quality } else { is_waste };
    is_done_by(parts, &format!("{USING} operate run")) && has(&name, RESOURCES)
        || (is_done_by(parts, "add") || last_word(&parts.object) == "with") && is_good_way
}

/// A load that the system shall bear. A few of something, or `up to` some, is the ceiling of a feature.
fn is_borne(metric: &StatedMetric, words: &str) -> bool {
    let StatedMetric { parts, limit, .. } = metric;
    let least = if parts.limit.is_up_to() { 10.0 } else { 1.0 };
    let things = last_word(&parts.noun);
    let is_load = if parts.is_strained {
        limit.value >= 10.0 || parts.is_concurrent || parts.limit.dimension == Dimension::Bytes
    } else if parts.qualifiers.period.is_some() {
        let is_traffic = is_form_of(things, TRAFFIC) || is_form_of(&parts.verb, "retrieve read write index import");
        let is_work = is_form_of(&parts.verb, BEARING) || has(words, "throughput bandwidth");
        is_work && limit.value >= 2.0 * least || is_traffic && limit.value >= 100.0 && !parts.limit.is_up_to()
    } else if parts.limit.dimension == Dimension::Bytes {
        parts.limit.value_in("gb") >= Some(1.0)
            && (has(words, "data") || parts.verb == "store")
            && !has_form_of(words, "file upload")
    } else if parts.is_concurrent {
        // `process 100 rows at a time` gives the size of a batch.
        let is_load = parts.limit.comparison.is_some_and(Operator::is_above)
            || is_done_by(parts, "support handle serve accommodate carry");
        is_load && limit.value >= (2.0 * least).max(5.0)
    } else {
        let is_any_load = is_plural(things) && !is_among(things, SIZES) && is_form_of(&parts.verb, BEARING);
        (is_form_of(things, HELD) && limit.value >= 100.0 * least || is_any_load && limit.value >= 1000.0 * least)
            && (parts.qualifiers.each.is_none() || limit.by.is_some())
    };
    is_load
        && !is_form_of(&parts.verb, TESTING)
        && !is_form_of(things, "instance replica node pod worker thread")
        && !is_quota(metric)
}

fn is_measured_amount(metric: &StatedMetric, words: &str) -> bool {
    let StatedMetric { parts, limit, subject } = metric;
    let name = subject.words.join(" ");
    let is_allowed = is_form_of(&parts.verb, ALLOWING) && !parts.is_negated;
    let is_kept = is_done_by(parts, &format!("{USING} operate run")) && !is_allowed && !is_quota(metric);
    if parts.limit.dimension == Dimension::Bytes {
        // `have at least 8 GB` and `run on phones with 2 GB` describe a machine.
        let is_use = (limit.operator.is_below() || has(&name, "free")) && !has(&parts.object, "on");
        return is_kept && is_use && has(&name, RESOURCES);
    }
    let is_timed = parts.qualifiers.period.is_some() || limit.window.is_some();
    let level = phrase!(
        r"\b(?:queue (?:depth|length)|backlog|lag|open (?:connections|files)|throughput|temperature|cls|layout shift)\b"
    );
    match limit.operator {
        Operator::Equal => false,
        _ if is_kept && level.is_match(&name) => true,
        operator if operator.is_above() => is_kept && is_timed && has_form_of(words, TRAFFIC),
        // `no customer shall place more than …` is about what customers do, and not what they are refused.
        _ => {
            let is_conduct = parts.is_negated && is_among(&parts.subject, "customer tenant") && !parts.is_ability;
            let is_lockout = is_allowed && has_form_of(words, "login password");
            is_timed
                && !is_lockout
                && (is_conduct || has(words, MISHAPS) && is_done_by(parts, "log produce experience restart"))
        }
    }
}
