//! Requirement files: their keys, loading, checking and editing them, EARS, and links to the work that follows.

mod catalog;
pub mod ears;
pub mod edit;
pub mod files;
pub mod git;
mod index;
mod key;
mod problem;
mod rules;
pub mod tags;
pub mod template;
pub mod yaml;

pub use catalog::{
    ARCHIVE_NAME, Artifact, Catalog, Criterion, Names, RequirementFile, alias, folders_and_yaml_files, is_test_file,
    series_of, test_files, test_paths, yaml_files,
};
pub use edit::{Assignment, layout};
pub use index::Index;
pub use key::{Key, Type};
pub use problem::{Finding, Problem, Problems, Severity, nearest};
pub use rules::{KnownIntents, changes_since, validate, validate_for_monitoring};

/// Text that a person has wrapped, on one line.
pub fn single_spaced(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
