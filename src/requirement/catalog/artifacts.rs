//! The work that follows from a requirement, and where its file lists it.

use serde::Serialize;

use super::RequirementFile;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Artifact {
    Design,
    Tasks,
    Code,
    Tests,
    SystemTests,
    UatTests,
}

impl Artifact {
    pub const ALL: [Self; 6] = [Self::Design, Self::Tasks, Self::Code, Self::Tests, Self::SystemTests, Self::UatTests];
    pub const TESTS: [Self; 3] = [Self::Tests, Self::SystemTests, Self::UatTests];

    pub fn path(self) -> &'static str {
        match self {
            Self::Design => "implemented_by.design",
            Self::Tasks => "implemented_by.tasks",
            Self::Code => "implemented_by.code",
            Self::Tests => "implemented_by.tests",
            Self::SystemTests => "validated_by.system_tests",
            Self::UatTests => "validated_by.uat_tests",
        }
    }

    pub fn name(self) -> &'static str {
        self.path().rsplit('.').next().unwrap_or_default()
    }
}

impl RequirementFile {
    pub fn artifacts(&self, kinds: &[Artifact]) -> Vec<String> {
        kinds.iter().flat_map(|kind| self.lines_at(kind.path())).collect()
    }
}
