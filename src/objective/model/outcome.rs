//! The labels that tell good events from bad where the file has no `good` or `bad`.

use crate::telemetry::Labels;

/// The first of them that has a known word decides.
pub const OUTCOME_LABELS: [&str; 3] = ["outcome", "result", "status"];
/// The words that `outcome_is_bad` knows, as patterns for PromQL.
pub const GOOD_OUTCOMES: &str = "(?i)success|succeeded|ok|[1-4](xx|[0-9][0-9])";
pub const BAD_OUTCOMES: &str = "(?i)failure|failed|error|5(xx|[0-9][0-9])";

pub fn outcome_is_bad(labels: &Labels) -> Result<bool, String> {
    let mut present = OUTCOME_LABELS.iter().filter_map(|label| Some((*label, labels.get(*label)?))).peekable();
    let why = match present.peek() {
        Some((label, value)) => format!("has {label}={value:?}, which is known neither as good nor as bad"),
        None => "has series with no label `outcome`, `result` or `status`".to_owned(),
    };
    let read = |value: &str| match value.to_ascii_lowercase().as_bytes() {
        b"success" | b"succeeded" | b"ok" => Some(false),
        b"failure" | b"failed" | b"error" => Some(true),
        [class @ b'1'..=b'5', b'x', b'x'] | [class @ b'1'..=b'5', b'0'..=b'9', b'0'..=b'9'] => Some(*class == b'5'),
        _ => None,
    };
    present.find_map(|(_, value)| read(value)).ok_or(why)
}
