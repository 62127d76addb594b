//! Objectives as PromQL: which of a backend's metrics feed one, and what to ask of them.
//!
//! `query` serves backend mode and `rules` the exports. Both build an `Expr` from the same selections.

mod expr;
mod input;
mod parts;
mod query;
mod rules;
mod schema;
mod selection;
mod times;

pub use expr::Expr;
pub use input::{Input, Shape};
pub use query::{BackendQuery, QueryPart, Request};
pub use rules::RuleBuilder;
pub use schema::{Schema, TARGET_INFO};
pub use selection::{LOOKBACK, PART_LABEL, Selection};
