//! When the settings file can be taken for whole.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::config::{Config, FILE_NAMES, Overrides};
use crate::requirement::yaml;

const POLL_EVERY: Duration = Duration::from_secs(3);
const SETTLE_FOR: Duration = Duration::from_millis(250);
/// Half of a file is often valid, so a change that takes something away must stand still for this long.
const REMOVALS_WAIT_FOR: Duration = Duration::from_secs(10);

/// A file's text, or why it can't be read.
type Contents = Result<String, String>;

pub struct SettingsWatcher {
    overrides: Overrides,
    /// `None` until there is a file.
    path: Option<PathBuf>,
    /// What is in force.
    taken: Value,
    seen: Option<Contents>,
    /// When what was last seen is to be tried. What is wrong stays due, since a secret's file may yet appear.
    due: Option<Instant>,
}

impl SettingsWatcher {
    /// With the settings to start from.
    pub fn open(overrides: Overrides) -> Result<(Self, Config)> {
        let mut watcher = Self { path: overrides.config.clone(), overrides, taken: Value::Null, seen: None, due: None };
        // It is read first, so that a change in between is seen as one.
        watcher.seen = watcher.read();
        watcher.taken = watcher.tree();
        let config = Config::load(watcher.overrides.clone())?;
        Ok((watcher, config))
    }

    pub(super) fn name(&self) -> String {
        self.path.as_ref().map(|path| path.display().to_string()).unwrap_or_default()
    }

    /// Until the next poll.
    pub(super) fn pause(&self, now: Instant) -> Duration {
        self.due.and_then(|due| due.checked_duration_since(now)).map_or(POLL_EVERY, |left| left.min(POLL_EVERY))
    }

    /// The settings, if they are to be tried now. Whoever asks says that the file is whole.
    pub(super) fn poll(&mut self, is_asked: bool, now: Instant) -> Option<Result<Config>> {
        let contents = self.read();
        if contents != self.seen {
            self.seen = contents;
            self.due =
                Some(now + if lacks_some_of(&self.tree(), &self.taken) { REMOVALS_WAIT_FOR } else { SETTLE_FOR });
        }
        if self.seen.is_none() || !(is_asked || self.due.is_some_and(|due| due <= now)) {
            return None;
        }
        self.due = Some(now);
        let config = self.load();
        (self.read() == self.seen).then_some(config)
    }

    /// What the last poll gave is in force.
    pub(super) fn note_taken(&mut self) {
        self.taken = self.tree();
        self.due = None;
    }

    fn read(&mut self) -> Option<Contents> {
        self.path = self.path.take().or_else(|| FILE_NAMES.map(PathBuf::from).into_iter().find(|path| path.exists()));
        // A pipe can be read only once, and that is for the settings themselves.
        let path = self.path.as_ref().filter(|path| path.is_file() || !path.exists())?;
        Some(yaml::read_text(path).map_err(|error| error.to_string()))
    }

    fn text(&self) -> Option<&str> {
        self.seen.as_ref()?.as_deref().ok()
    }

    /// Null where it is empty, or no YAML.
    fn tree(&self) -> Value {
        self.text().and_then(|text| yaml::from_text(text).ok()).unwrap_or_default()
    }

    fn load(&self) -> Result<Config> {
        let config = Config::load(Overrides { config: self.path.clone(), ..self.overrides.clone() })?;
        let is_emptied = self.tree().is_null() && !self.taken.is_null();
        ensure!(!is_emptied, "{} is empty; write `{{}}` for no settings", self.name());
        Ok(config)
    }
}

/// Whether a key, an entry or the end of a word or number is missing.
fn lacks_some_of(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => {
            old.iter().any(|(key, old)| lacks_some_of(new.get(key).unwrap_or(&Value::Null), old))
        }
        (Value::Array(new), Value::Array(old)) => {
            new.len() < old.len() || new.iter().zip(old).any(|(new, old)| lacks_some_of(new, old))
        }
        (Value::String(new), Value::String(old)) => new != old && old.starts_with(new.as_str()),
        (Value::Number(new), Value::Number(old)) => new != old && old.to_string().starts_with(&new.to_string()),
        _ => std::mem::discriminant(new) != std::mem::discriminant(old) && !old.is_null(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_beginning_of_a_file_is_taken_for_the_whole() {
        let whole = "receivers:\n  - name: a\n    webhook:\n      url: http://127.0.0.1:9000/a\n  - name: b\n    slack: {url_file: b}";
        let tree = |text| yaml::from_text::<Value>(text).unwrap_or_default();
        let is_held = |length| lacks_some_of(&tree(&whole[..length]), &tree(whole));
        assert_eq!(Vec::from_iter((0..=whole.len()).filter(|length| !is_held(*length))), [whole.len()]);
    }
}
