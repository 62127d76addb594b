//! `telemetry.overrides`: another target for the groups that match.

use super::keys::{self, read};
use super::metric::{self, FileDefaults};
use crate::objective::{Aggregate, Objective, Override, ParseError, Selector};
use crate::requirement::Problems;
use crate::requirement::yaml::Field;
use crate::text::tidy;

/// A group remembers its override in a byte.
const MAX_OVERRIDES: usize = 200;

/// `objective` must have its levels, since they move with the target.
pub fn attach(objective: &mut Objective, entry: &Field<'_>, defaults: &FileDefaults<'_>, problems: &mut Problems) {
    let list = entry.get("telemetry.overrides");
    let items = list.items();
    if items.len() > MAX_OVERRIDES {
        let message = format!("a metric can have {MAX_OVERRIDES} overrides");
        return problems.error("telemetry", list.name_span(), message, "match several groups at once, with `=~`");
    }
    let mut overrides = Vec::<Override>::new();
    for item in items {
        keys::check_closed(&item, &["match", "value"], problems);
        if !item.get("match").is_given() {
            let remedy = "write it like `{match: '{service=\"search\"}', value: 200}`";
            problems.error("telemetry", item.span(), "an override needs a `match` and a `value`", remedy);
            continue;
        }
        let groups = read(&item.get("match"), "selector", problems, |text| groups(text, objective, &overrides));
        let limit = metric::limit(&item.get("value"), Some(&objective.unit), problems);
        let Some((groups, limit)) = groups.zip(limit) else { continue };
        let mut own = with_target(objective, limit);
        if own.aggregate == Aggregate::Ratio {
            metric::check_share(&own, &item.get("value"), problems);
        }
        // Whatever else is wrong has been reported for the metric itself.
        metric::complete(&mut own, entry, defaults, &mut Problems::default());
        overrides.push(Override { groups, objective: own });
    }
    objective.overrides = overrides;
}

fn groups(text: &str, objective: &Objective, earlier: &[Override]) -> Result<Selector, ParseError> {
    let selector = Selector::parse(&if text.contains('{') { text.to_owned() } else { format!("{{{text}}}") })?;
    if selector.name.is_some() || selector.up_to.is_some() || selector.labels().next().is_none() {
        return Err(ParseError::new("`match` takes the labels of groups", "write it like '{service=\"search\"}'"));
    }
    if let Some(label) = selector.labels().find(|label| !objective.groups_by(label)) {
        return Err(ParseError::new(format!("no group has the label `{label}`"), format!("add `{label}` to `by`")));
    }
    if earlier.iter().any(|it| it.groups.canonical() == selector.canonical()) {
        return Err(ParseError::new("an earlier override has the same `match`", "keep one of them"));
    }
    Ok(selector)
}

/// Each level keeps its proportion to the target. Above a share's target, that is of what is left to the whole.
fn with_target(objective: &Objective, new: f64) -> Objective {
    let old = objective.target.limit;
    let whole = objective.whole_share().filter(|whole| objective.is_share() && old < *whole && new < *whole);
    let moved = |level: f64| match whole {
        Some(whole) if old < level && level <= whole => whole - (whole - level) * (whole - new) / (whole - old),
        _ if old * new > 0.0 => level * new / old,
        _ => level + new - old,
    };
    let mut own = objective.clone();
    own.target.limit = new;
    for condition in own.warning.conditions.iter_mut().chain(&mut own.critical.conditions) {
        condition.limit = if condition.limit == old { new } else { tidy(moved(condition.limit), &[]) };
    }
    own
}
