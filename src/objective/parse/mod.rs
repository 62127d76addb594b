//! The small languages inside a requirement file.

pub mod condition;
pub mod duration;
pub mod matchers;
pub mod ownership;
mod pattern;
pub mod promql;
pub mod query;
pub mod selector;
pub mod unit;

/// Why some prose can't be read, and what to write instead.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}; {remedy}")]
pub struct ParseError {
    pub message: String,
    pub remedy: String,
}

impl ParseError {
    pub(crate) fn new(message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { message: message.into(), remedy: remedy.into() }
    }
}
