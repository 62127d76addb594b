//! Requirement files: their keys, loading, checking and editing them, EARS, and links to the work that follows.

mod artifacts;
mod catalog;
pub mod ears;
pub mod edit;
mod fields;
pub mod files;
pub mod git;
mod index;
mod key;
pub mod layout;
mod path;
mod problem;
mod rules;
pub mod tags;
pub mod template;
pub mod yaml;

pub use artifacts::Artifact;
pub use catalog::{ARCHIVE_NAME, Catalog, RequirementFile, yaml_files};
pub use fields::Criterion;
pub use index::Index;
pub use key::{Key, Type};
pub use path::Assignment;
pub use problem::{Finding, Problem, Problems, Severity, nearest};
pub use rules::{KnownIntents, changes_since, validate};
