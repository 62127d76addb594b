//! Warning and critical conditions, from `acceptable_range` and `alert_conditions`.

use std::ops::Range;
use std::time::Duration;

use super::keys;
use crate::objective::{Aggregate, Condition, Objective, ParseError, Sentence, Trigger};
use crate::requirement::Problems;
use crate::requirement::yaml::Field;
use crate::telemetry::name;

/// More than this in one level is a mistake, and raw values keep a cell for each limit.
const MAX_CONDITIONS: usize = 16;

type Apply = fn(&mut Objective, Condition, Option<Duration>) -> Result<(), ParseError>;

/// Where conditions stand, and what each place does with one.
fn places<'a>(model: &Field<'a>, problems: &mut Problems) -> [(Field<'a>, Apply); 3] {
    let range = model.get("target_state.acceptable_range");
    keys::check_closed(&range, &["warning", "critical"], problems);
    [
        (range.get("warning"), |objective, condition, hold| add(&mut objective.warning, condition, hold)),
        (range.get("critical"), |objective, condition, hold| add(&mut objective.critical, condition, hold)),
        (model.get("validation.production_validation.alert_conditions"), add_alert_condition),
    ]
}

/// Checks only the conditions' form, for when a metric that they may name is itself broken.
pub fn check_form(model: &Field<'_>, source: &str, problems: &mut Problems) {
    for (field, _) in places(model, problems) {
        for (line, span) in lines(&field, source, problems) {
            if let Err(why) = Sentence::parse(line) {
                problems.error("condition", span, why.message, why.remedy);
            }
        }
    }
}

/// Gives each objective the conditions that name it. `source` is the file's text.
pub fn attach(model: &Field<'_>, source: &str, objectives: &mut [Objective], problems: &mut Problems) {
    // `telemetry.for` overrides whatever hold the prose gives.
    let metrics = model.get("target_state.metrics").items();
    let overrides: Vec<_> =
        objectives.iter_mut().map(|objective| std::mem::take(&mut objective.critical.hold)).collect();
    for (field, apply) in places(model, problems) {
        for (line, span) in lines(&field, source, problems) {
            let applied = Sentence::parse(line).and_then(|sentence| {
                let objective = &mut objectives[named(sentence.name, objectives)?];
                let limit = objective.unit.convert(sentence.number, sentence.unit)?;
                let condition = Condition { operator: sentence.operator, limit };
                refuse_reversed(objective, condition)?;
                apply(objective, condition, sentence.hold)
            });
            if let Err(why) = applied {
                problems.error("condition", span, why.message, why.remedy);
            }
        }
    }
    for ((objective, hold), metric) in objectives.iter_mut().zip(overrides).zip(metrics) {
        let target = objective.target;
        let mut warn = |message, remedy| problems.warning("condition", metric.get("name").span(), message, remedy);
        if [&objective.warning, &objective.critical]
            .iter()
            .any(|it| !it.conditions.is_empty() && it.conditions.iter().all(|it| it.same_direction(target)))
        {
            let message =
                format!("a level of `{}` alerts only on values that meet its target `{target}`", objective.name);
            warn(message, "a condition says when to alert, not what is acceptable");
        }
        let is_inside =
            |it: &&Condition| !it.same_direction(target) && it.limit != target.limit && target.holds(it.limit);
        if let Some(inside) = objective.critical.conditions.iter().find(is_inside) {
            let message =
                format!("`{}` is critical at `{inside}`, where it still meets its target `{target}`", objective.name);
            warn(message, "move the critical level with the target");
        }
        if metric.get("telemetry.for").is_given() {
            objective.critical.hold = hold;
        }
    }
}

/// Each condition in a text, a block of lines or a list, with its place in the file.
fn lines<'a>(field: &Field<'a>, source: &str, problems: &mut Problems) -> Vec<(&'a str, Range<usize>)> {
    let mut found = Vec::new();
    for item in field.items() {
        let text = keys::read(&item, "condition", problems, Ok).unwrap_or_default();
        let whole = item.span();
        for line in text.lines().map(|line| line.trim().trim_start_matches("- ").trim()).filter(|line| !line.is_empty())
        {
            let offset = source.get(whole.clone()).and_then(|written| written.find(line));
            found.push((
                line,
                offset.map_or(whole.clone(), |offset| whole.start + offset..whole.start + offset + line.len()),
            ));
        }
    }
    found
}

fn add(trigger: &mut Trigger, condition: Condition, hold: Option<Duration>) -> Result<(), ParseError> {
    let hold = hold.unwrap_or_default();
    if !trigger.conditions.is_empty() && trigger.hold != hold {
        return Err(conflicting_holds());
    }
    if trigger.conditions.len() == MAX_CONDITIONS {
        return Err(ParseError::new("this level has too many conditions", "keep the strictest in each direction"));
    }
    trigger.conditions.push(condition);
    trigger.hold = hold;
    Ok(())
}

fn add_alert_condition(
    objective: &mut Objective,
    condition: Condition,
    hold: Option<Duration>,
) -> Result<(), ParseError> {
    let Objective { warning, critical, .. } = objective;
    let has_it = |trigger: &Trigger| {
        trigger.conditions.iter().any(|other| other.limit == condition.limit && other.same_direction(condition))
    };
    let level = match critical.conditions.first() {
        _ if has_it(critical) => critical,
        _ if has_it(warning) => warning,
        None => return add(critical, condition, hold),
        Some(existing) => {
            let message = format!("this is a second critical condition for `{}`, beside `{existing}`", objective.name);
            return Err(ParseError::new(message, "use the limit of the warning or of the critical condition"));
        }
    };
    match hold {
        Some(hold) if !level.hold.is_zero() && level.hold != hold => return Err(conflicting_holds()),
        Some(hold) => level.hold = hold,
        None => {}
    }
    Ok(())
}

fn conflicting_holds() -> ParseError {
    ParseError::new("this level of the metric already has another hold", "give all its conditions the same `for …`")
}

/// `acceptable_range` invites writing what is acceptable, which would alert on every healthy value.
fn refuse_reversed(objective: &Objective, condition: Condition) -> Result<(), ParseError> {
    let target = objective.target;
    let covers_the_target = condition.limit == target.limit || !target.holds(condition.limit);
    if condition.same_direction(target)
        && covers_the_target
        && (target.operator.is_below() || target.operator.is_above())
    {
        let message = format!("`{condition}` holds whenever the target `{target}` is met");
        return Err(ParseError::new(
            message,
            format!("say when to alert, as in `{} {}`", objective.name, condition.negated()),
        ));
    }
    Ok(())
}

/// The one objective whose name is `wanted`, or has its words in a row.
fn named(wanted: &str, objectives: &[Objective]) -> Result<usize, ParseError> {
    if let Some(index) =
        objectives.iter().position(|objective| name::normalize(&objective.name) == name::normalize(wanted))
    {
        return Ok(index);
    }
    let run = words(wanted, None);
    let fits = |objective: &Objective| {
        !run.is_empty() && words(&objective.name, Some(objective.aggregate)).windows(run.len()).any(|part| part == run)
    };
    let fitting: Vec<_> = (0..objectives.len()).filter(|&index| fits(&objectives[index])).collect();
    let (message, listed) = match fitting[..] {
        [only] => return Ok(only),
        [] => (format!("`{wanted}` is not a metric of this requirement"), (0..objectives.len()).collect()),
        _ => (format!("`{wanted}` fits several metrics"), fitting),
    };
    let names: Vec<_> = listed.into_iter().map(|index| objectives[index].name.as_str()).collect();
    Err(ParseError::new(message, format!("name one of: {}", names.join(", "))))
}

/// A name's words. Its aggregate is one word, written one way, so `p99` is no part of `p99_9`.
fn words(written: &str, aggregate: Option<Aggregate>) -> Vec<String> {
    let normalized = format!("__{}", name::normalize(written));
    let (base, suffix) = Aggregate::split_name(&normalized);
    let mut words: Vec<_> = base.split('_').filter(|word| !word.is_empty()).map(str::to_owned).collect();
    let last = suffix.or(aggregate.filter(|aggregate| aggregate.is_distribution()));
    words.extend(last.map(|aggregate| aggregate.to_string()));
    words
}
