//! What an agent gets: JSON that holds no token, and is small enough to read.

use std::cmp::Reverse;

use anyhow::Result;
use rmcp::model::{CallToolResult, ContentBlock};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::cli::refusal::Refusal;
use crate::engine::State;
use crate::text::printable_json;

const MAX_BYTES: usize = 24_000;
/// However far lists are cut, a text keeps so many characters and a record so many fields.
const MIN_CHARS: usize = 1000;
const MIN_FIELDS: usize = 50;
const MAX_CUTS_NAMED: usize = 20;

pub fn of(outcome: Result<Value>, tokens: &[String]) -> CallToolResult {
    let is_error = outcome.is_err();
    let mut value = outcome.unwrap_or_else(|error| json!(Refusal::of(&error)));
    let mut tokens: Vec<_> = tokens.iter().map(|token| token.trim()).filter(|token| !token.is_empty()).collect();
    // One may be a part of another.
    tokens.sort_by_key(|token| Reverse(token.len()));
    hide(&mut value, &tokens);
    let too_large = || json!({"error": "the answer is too large; ask for less", "kind": "refused"}).to_string();
    match fitted(&value) {
        Some(text) if !is_error => CallToolResult::success(vec![ContentBlock::text(text)]),
        text => CallToolResult::error(vec![ContentBlock::text(text.unwrap_or_else(too_large))]),
    }
}

/// No command prints a token, but a label, a test's name or a quoted line of a file may hold one.
fn hide(value: &mut Value, tokens: &[&str]) {
    let hidden = |text: &str| tokens.iter().fold(text.to_owned(), |text, token| text.replace(token, "(secret)"));
    match value {
        _ if tokens.is_empty() => {}
        Value::String(text) => *text = hidden(text),
        Value::Array(items) => items.iter_mut().for_each(|item| hide(item, tokens)),
        Value::Object(fields) => {
            fields.values_mut().for_each(|field| hide(field, tokens));
            *fields = std::mem::take(fields).into_iter().map(|(name, field)| (hidden(&name), field)).collect();
        }
        _ => {}
    }
}

/// Greater for the verdicts, findings and tests that an agent must not miss.
pub fn severity(item: &Value) -> (bool, Option<State>, bool) {
    let has_failed = item["severity"] == "error" || item["passed"] == false;
    (has_failed, State::deserialize(&item["state"]).ok(), item["alert"].is_string())
}

/// The whole if it fits, and otherwise with all lists cut to the greatest length that does.
fn fitted(value: &Value) -> Option<String> {
    let within = |limit| {
        let mut cuts = Vec::new();
        let mut kept = cut(value, limit, "", &mut cuts);
        if let Some(fields) = kept.as_object_mut().filter(|_| !cuts.is_empty()) {
            let more = cuts.drain(cuts.len().min(MAX_CUTS_NAMED)..).count();
            cuts.extend((more > 0).then(|| format!("and {more} more places")));
            let why = format!("A result has at most {MAX_BYTES} bytes. Lists keep their worst items. Ask for less.");
            fields.insert("truncated".to_owned(), json!({"why": why, "kept": cuts}));
        }
        Some(printable_json(&kept.to_string())).filter(|text| text.len() <= MAX_BYTES)
    };
    within(usize::MAX).or_else(|| {
        let limits: Vec<_> = (1..=MAX_BYTES / 2).collect();
        within(*limits[..limits.partition_point(|limit| within(*limit).is_some())].last()?)
    })
}

/// `cuts` gets a line for each place where something is left out.
fn cut(value: &Value, limit: usize, place: &str, cuts: &mut Vec<String>) -> Value {
    let mut keep = |count: usize, most: usize, what: &str| {
        cuts.extend((count > most).then(|| format!("{place}: {most} of {count} {what}")));
        most
    };
    match value {
        Value::String(text) => {
            let most = keep(text.chars().count(), limit.saturating_mul(100).max(MIN_CHARS), "characters");
            String::from_iter(text.chars().take(most)).into()
        }
        Value::Array(items) => {
            let most = keep(items.len(), limit, "items");
            let mut items: Vec<_> = items.iter().collect();
            if items.len() > most {
                items.sort_by_cached_key(|item| Reverse(severity(item)));
            }
            let kept = items.into_iter().take(most).enumerate();
            kept.map(|(index, item)| cut(item, limit, &format!("{place}/{index}"), cuts)).collect()
        }
        Value::Object(fields) => {
            let kept = fields.iter().take(keep(fields.len(), limit.max(MIN_FIELDS), "fields"));
            kept.map(|(name, field)| (name.clone(), cut(field, limit, &format!("{place}/{name}"), cuts))).collect()
        }
        other => other.clone(),
    }
}
