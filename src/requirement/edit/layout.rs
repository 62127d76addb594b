//! How a value is laid out in YAML: on one line, or in blocks as people write them.

use serde::{Serialize, Serializer};
use serde_json::{Value, json};
use serde_saphyr::{DoubleQuoted, FlowMap, SerializeError};

/// A mapping that is written between braces.
pub struct OneLine(pub Value);

impl Serialize for OneLine {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // YAML 1.1 readers, PyYAML among them, end a plain scalar at a question mark.
        FlowMap(Quoting(&self.0, |text| text.contains('?'))).serialize(serializer)
    }
}

/// A value, and which of its texts get quotes even where they need none.
struct Quoting<'a>(&'a Value, fn(&str) -> bool);

impl Serialize for Quoting<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let inner = |value| Self(value, self.1);
        match self.0 {
            Value::String(text) if self.1(text) => DoubleQuoted(text).serialize(serializer),
            Value::Array(items) => serializer.collect_seq(items.iter().map(inner)),
            Value::Object(entries) => serializer.collect_map(entries.iter().map(|(key, value)| (key, inner(value)))),
            other => other.serialize(serializer),
        }
    }
}

/// Only words and whole paragraphs go without quotes, so that no reader takes a text for anything else.
pub fn in_blocks(value: &Value) -> Result<String, SerializeError> {
    fn is_quoted(text: &str) -> bool {
        let is_word = text.chars().all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c));
        let is_ordinary = |c: char| c == '\n' || c == ' ' || !(crate::is_unprintable(c) || c.is_whitespace());
        let is_paragraph = text.ends_with('\n') && !text.ends_with("\n\n") && text.chars().all(is_ordinary);
        !(text.starts_with(char::is_alphabetic) && (is_word || is_paragraph))
    }
    let options = serde_saphyr::ser_options! { compact_list_indent: false, folded_wrap_chars: usize::MAX };
    let text = serde_saphyr::to_string_with_options(&Quoting(value, is_quoted), options)?;
    Ok(crate::with_invisible_as(&text, |c| match u32::from(c) {
        code @ ..=0xffff => format!("\\u{code:04x}"),
        code => format!("\\U{code:08x}"),
    }))
}

/// The lines that put `value` between `head`, which ends with a key or a dash, and the rest of that line.
pub fn continue_line(head: &str, value: &Value, rest: &str) -> Result<String, SerializeError> {
    let head = head.trim_end();
    let (wrapped, opening, column) = match head.strip_suffix('-') {
        Some(before) => (json!([value]), "-", before.len()),
        None => (json!({ "it": value }), "it:", head.len() - head.trim_start_matches([' ', '-']).len()),
    };
    let text = in_blocks(&wrapped)?;
    let mut lines = text.strip_prefix(opening).unwrap_or(&text).lines();
    let first = format!("{head}{}{rest}", lines.next().unwrap_or_default());
    let indented = lines.map(|line| format!("\n{}{line}", " ".repeat(if line.is_empty() { 0 } else { column })));
    Ok(std::iter::once(first).chain(indented).collect())
}

/// Puts in `values` where lines of `template` end with `{{name}}`. A line whose value is absent is left out.
pub fn fill(template: &str, values: &Value) -> Result<String, SerializeError> {
    let line = |line: &str| match line.strip_suffix("}}").and_then(|line| line.rsplit_once("{{")) {
        Some((head, name)) => values.get(name).map(|value| continue_line(head, value, "")),
        None => Some(Ok(line.to_owned())),
    };
    template.lines().filter_map(line).map(|line| Ok(line? + "\n")).collect()
}
