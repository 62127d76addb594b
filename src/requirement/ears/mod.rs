//! EARS, the Easy Approach to Requirements Syntax: finding its sentences in a text, and reviewing them.

mod criteria;
pub mod prose;
mod review;
pub mod sentences;
mod statement;
mod wording;

pub use criteria::{CriteriaRole, is_criterion_id};
pub use review::{Issue, Located, Review, ReviewDecision};
pub use statement::{Pattern, Statement};

/// The syntax guide, and a specification to fill in.
pub const TEMPLATE: &str = include_str!("template.md");
