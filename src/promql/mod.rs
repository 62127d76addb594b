//! Objectives as PromQL: which of a backend's metrics feed one, and what to ask of them.

mod query;
pub mod rules;
mod select;

pub use query::{BackendQuery, QueryPart};
pub use select::{Input, Shape};
