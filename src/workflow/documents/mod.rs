//! What the artifacts say, each thing with its line.

mod design;
mod filler;
mod journeys;
mod markdown;
mod spec;
mod tasks;

use std::collections::BTreeSet;
use std::path::Path;

pub use design::{Component, Property};
pub use journeys::{Journey, Step};
pub use spec::SpecRequirement;
pub use tasks::{Colour, PlannedTask, with_results, without_results};

use super::{ArtifactLine, DECISIONS, DESIGN, GateFinding, JOURNEYS, Mode, Phase, SPEC, TASKS, TESTS};
use crate::requirement::yaml;
use markdown::MarkdownPage;

/// What each artifact starts as. Each `$name` is filled in.
pub const SCAFFOLDS: [(&str, &str); 6] = [
    (SPEC, include_str!("scaffolds/01-ears-spec.md")),
    (JOURNEYS, include_str!("scaffolds/02-customer-journey.md")),
    (DESIGN, include_str!("scaffolds/03-design-doc.md")),
    (DECISIONS, include_str!("scaffolds/03-decision-records.md")),
    (TESTS, include_str!("scaffolds/04-tests.md")),
    (TASKS, include_str!("scaffolds/05-tasks.md")),
];
/// The parts of the lines that are filled in, as far as they ask for words.
const SCAFFOLD_LINES: [&str; 6] = [TEST_CELL, STEP_CELLS, PROPERTY_CELL, STRATEGY_CELL, FIRST_TASK, TASK_FILES];
pub const STEP_CELLS: &str = "TODO: an action | TODO: where";
pub const PROPERTY_CELL: &str = "TODO: what always holds";
pub const STRATEGY_CELL: &str = "TODO: how to test it";
pub const TEST_CELL: &str = "TODO: `file::name`";
pub const FIRST_TASK: &str = "\n- [R] TASK-001: TODO: what is changed\n  - Files: TODO: where";
pub const TASK_FILES: &str = "TODO: what it may change";

/// An id such as `EARS-001`, and where it stands.
#[derive(Clone, Debug)]
pub struct Mention {
    pub id: String,
    pub place: ArtifactLine,
}

pub struct PlannedTest {
    /// `file::name`
    pub id: Mention,
    pub refs: Vec<Mention>,
}

#[derive(Default)]
pub struct Documents {
    pub requirements: Vec<SpecRequirement>,
    pub journeys: Vec<Journey>,
    pub components: Vec<Component>,
    pub decisions: Vec<Mention>,
    pub tests: Vec<PlannedTest>,
    pub tasks: Vec<PlannedTask>,
    /// Every id that stands anywhere.
    pub mentions: Vec<Mention>,
    /// What is wrong within one file.
    pub findings: Vec<GateFinding>,
}

pub fn names(mentions: &[Mention], id: &str) -> bool {
    mentions.iter().any(|mention| mention.id == id)
}

impl Documents {
    /// Those of `last` and the phases before it.
    pub fn read(folder: &Path, mode: Mode, last: Phase) -> Self {
        let mut all = Self::default();
        for name in mode.artifacts_up_to(last) {
            let text = match yaml::read_text(&folder.join(name)) {
                Ok(text) => text,
                Err(error) => {
                    all.findings.push(GateFinding::error(
                        (name, 1),
                        "unreadable",
                        format!("this can't be read: {error}"),
                    ));
                    continue;
                }
            };
            let page = MarkdownPage::of(name, &text);
            let findings = &mut all.findings;
            findings.extend(filler::find(&page));
            all.mentions.extend(page.lines.iter().flat_map(|line| line.mentions()));
            let (count, wanted) = match name {
                SPEC => {
                    all.requirements = spec::read(&page, &text, findings);
                    (all.requirements.len(), "requirement, such as `### EARS-001 [MUST]`")
                }
                JOURNEYS => {
                    all.journeys = journeys::read(&page, findings);
                    (all.journeys.len(), "journey, such as `### Journey 1: Paying`")
                }
                DESIGN => {
                    all.components = design::read(&page, findings);
                    (all.components.len(), "component: a `###` heading with `**Responsibility:**`")
                }
                DECISIONS => {
                    all.decisions = design::read_decisions(&page, findings);
                    (all.decisions.len(), "decision, such as `### ADR-001: Cache prices`")
                }
                TESTS => {
                    all.tests = read_tests(&page);
                    (all.tests.len(), "test, in a table with the columns Test and Properties")
                }
                _ => {
                    all.tasks = tasks::read(&page);
                    (all.tasks.len(), "task, such as `- [R] TASK-001: Cache prices`")
                }
            };
            if count == 0 {
                all.findings.push(GateFinding::error((name, 1), "empty", format!("this holds no {wanted}")));
            }
        }
        all
    }

    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.journeys.iter().flat_map(|journey| &journey.steps)
    }

    pub fn properties(&self) -> impl Iterator<Item = &Property> {
        self.components.iter().flat_map(|component| &component.properties)
    }

    pub fn test_files(&self) -> impl Iterator<Item = &str> {
        BTreeSet::from_iter(self.tests.iter().filter_map(|test| Some(test.id.id.split_once("::")?.0))).into_iter()
    }

    /// The tasks that one waits for, directly or not.
    pub fn upstream<'a>(&'a self, task: &'a PlannedTask) -> Vec<&'a PlannedTask> {
        let mut found = Vec::<&PlannedTask>::new();
        let mut next = vec![task];
        while let Some(task) = next.pop() {
            for other in self.tasks.iter().filter(|it| names(&task.refs, &it.id.id)) {
                if !found.iter().any(|known| known.id.id == other.id.id) {
                    found.push(other);
                    next.push(other);
                }
            }
        }
        found
    }

    /// By naming the step, or by a property for one of its requirements.
    pub fn components_of<'a>(&'a self, step: &'a Step) -> impl Iterator<Item = &'a Component> {
        let serves = |component: &&Component| {
            names(&component.refs, &step.id.id) || step.refs.iter().any(|it| names(&component.refs, &it.id))
        };
        self.components.iter().filter(serves)
    }
}

/// A test may have several rows.
fn read_tests(page: &MarkdownPage<'_>) -> Vec<PlannedTest> {
    let mut all = Vec::<PlannedTest>::new();
    for row in markdown::rows(&page.lines) {
        let refs: Vec<_> = row.line.mentions().filter(|it| !row.cell("test").contains(&it.id)).collect();
        for id in tasks::test_ids(row.cell("test"), row.line.place) {
            match all.iter_mut().find(|it| it.id.id == id.id) {
                Some(known) => known.refs.extend(refs.clone()),
                None => all.push(PlannedTest { id, refs: refs.clone() }),
            }
        }
    }
    all
}
