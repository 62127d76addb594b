//! `PATH=VALUE` as it is typed on a command line.

use serde_json::Value;

use super::{Editor, Refused, place};
use crate::requirement::{nearest, yaml};

/// `a.b[0].c=value`, or `list+=item`. An item of a list may also be named by its `name`.
#[derive(Clone, Debug)]
pub struct Assignment {
    steps: Vec<String>,
    appends: bool,
    value: String,
}

impl std::str::FromStr for Assignment {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let example = "write it like priority=high, acceptance_criteria[0].testable=true or metadata.tags+=payments";
        let (path, value) = text.split_once('=').ok_or(example)?;
        let steps = path.trim_end_matches('+').split(['.', '[', ']']).map(str::trim).filter(|step| !step.is_empty());
        let steps: Vec<_> = steps.map(str::to_owned).collect();
        if steps.is_empty() || path.contains(['/', '~']) {
            return Err(example);
        }
        Ok(Self { steps, appends: path.ends_with('+'), value: value.to_owned() })
    }
}

impl Assignment {
    /// The key at the top of the file that it goes through.
    pub fn section(&self) -> &str {
        self.steps.first().map_or("", String::as_str)
    }

    /// Whether it has been made already.
    pub fn holds_in(&self, file: &Editor) -> bool {
        self.resolve(file).is_ok_and(|(pointer, value)| match file.value().pointer(&pointer) {
            Some(Value::Array(items)) if self.appends => items.contains(&value),
            present => present == Some(&value),
        })
    }

    pub fn apply(&self, file: &mut Editor) -> Result<(), Refused> {
        let (pointer, value) = self.resolve(file)?;
        if self.appends { file.add(&pointer, value) } else { file.put(&pointer, value) }
    }

    /// Its place as a JSON pointer, and its value.
    fn resolve(&self, file: &Editor) -> Result<(String, Value), Refused> {
        let mut pointer = String::new();
        let mut node = file.value();
        for step in &self.steps {
            let step = step_into(node, step).map_err(|why| Refused(format!("{} {why}", place(&pointer))))?;
            pointer = format!("{pointer}/{step}");
            node = file.value().pointer(&pointer).unwrap_or(&Value::Null);
        }
        let value = typed(&self.value, node);
        match (node, &value) {
            (Value::Array(items), Value::String(_) | Value::Number(_) | Value::Bool(_))
                if !self.appends && !items.is_empty() =>
            {
                Err(Refused(format!("{} is a list; += adds an item, and [a, b] replaces them all", place(&pointer))))
            }
            (Value::Object(entries), Value::String(_) | Value::Number(_) | Value::Bool(_)) if !entries.is_empty() => {
                Err(Refused(format!("{} is a mapping; name one of its keys", place(&pointer))))
            }
            _ => Ok((pointer, value)),
        }
    }
}

fn step_into(node: &Value, step: &str) -> Result<String, String> {
    match node {
        Value::Array(items) => {
            let by_name = || items.iter().position(|item| item["name"] == step);
            let index = step.parse().ok().filter(|index| *index < items.len()).or_else(by_name);
            let why = || format!("has no item `{step}`; it has {}, counted from 0, and += adds one", items.len());
            index.map(|index| index.to_string()).ok_or_else(why)
        }
        Value::Object(entries) if !entries.contains_key(step) => {
            match nearest(step, entries.keys().map(String::as_str)) {
                Some((key, 0..=1)) if step.len() > 3 && !step.ends_with(char::is_numeric) => {
                    Err(format!("has no `{step}`; did you mean `{key}`?"))
                }
                _ => Ok(step.to_owned()),
            }
        }
        Value::Null if step.parse::<usize>().is_ok() => Err("is empty; += adds an item".to_owned()),
        Value::Object(_) | Value::Null => Ok(step.to_owned()),
        _ => Err(format!("is a single value, so it has no `{step}`")),
    }
}

/// A value is text as it stands, unless it is a number, a flag, in quotes, or a list or mapping in brackets.
fn typed(text: &str, old: &Value) -> Value {
    let trimmed = text.trim();
    let is_between = |open, close| trimmed.len() > 1 && trimmed.starts_with(open) && trimmed.ends_with(close);
    let is_yaml = [('[', ']'), ('{', '}'), ('"', '"'), ('\'', '\'')].into_iter().any(|(a, b)| is_between(a, b));
    // A selector such as `{code="500"}` reads as a mapping with nothing in it.
    let is_meant = |value: &Value| value.as_object().is_none_or(|entries| !entries.values().any(Value::is_null));
    let parsed = match is_yaml {
        true => yaml::from_text(trimmed).ok().filter(is_meant),
        false => serde_json::from_str(trimmed)
            .ok()
            .filter(|new: &Value| !old.is_string() && (old.is_number() || format!("{new}") == trimmed)),
    };
    parsed.unwrap_or_else(|| text.into())
}
