//! Errors in the settings file. They name the setting, and quote no stray word, which may be a secret.

use serde::de::DeserializeOwned;
use serde_path_to_error::Segment;

use crate::requirement::{nearest, yaml};

pub fn parse<T: DeserializeOwned>(text: &str) -> anyhow::Result<T> {
    yaml::from_text(text).map_err(|error| {
        let message = without_values(&error.to_string(), text);
        match setting(&yaml::path_of_error::<T>(text), text) {
            setting if setting.is_empty() => anyhow::anyhow!("{message}"),
            setting => anyhow::anyhow!("{setting}: {message}"),
        }
    })
}

/// Such as `receivers[0].slack.url`.
fn setting(path: &serde_path_to_error::Path, text: &str) -> String {
    let parts = path.iter().map_while(|segment| match segment {
        Segment::Seq { index } => Some(format!("[{index}]")),
        Segment::Map { key } if is_key(key, text) => Some(format!(".{key}")),
        _ => None,
    });
    parts.collect::<String>().trim_start_matches('.').to_owned()
}

/// Whether it is made of plain words, and stands before a colon.
fn is_key(word: &str, text: &str) -> bool {
    let words = crate::pattern(r"^[A-Za-z][a-z]{0,15}[0-9]?(?:[_.-][a-z]{1,16}[0-9]?|[A-Z][a-z]{2,15}){0,5}$");
    let is_before_a_colon = |(at, _)| text[at + word.len()..].trim_start_matches(['"', '\'', ' ']).starts_with(':');
    words.is_match(word) && text.match_indices(word).any(is_before_a_colon)
}

/// An unknown word is quoted only if it is a key, or a slip for a word that is expected.
fn without_values(message: &str, text: &str) -> String {
    let unknown = crate::pattern(r"(?s)unknown (field|variant) `(.*)`(, expected .*)");
    let redacted = unknown.replace(message, |parts: &regex::Captures<'_>| {
        let is_slip = nearest(&parts[2], parts[3].split('`').skip(1).step_by(2)).is_some_and(|(_, edits)| edits <= 2);
        let is_quoted = is_slip || (&parts[1] == "field" && is_key(&parts[2], text));
        if is_quoted { parts[0].to_owned() } else { format!("unknown {}{}", &parts[1], &parts[3]) }
    });
    redacted.into_owned()
}
