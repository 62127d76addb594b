//! What each artifact starts as: all that is known, and a `TODO:` for the rest.

use anyhow::Result;
use indexmap::IndexSet;
use serde_json::Value;

use super::WorkflowRun;
use crate::intent::{Folder, Stored, items};
use crate::markdown::{fenced, plain};
use crate::requirement::Catalog;
use crate::workflow::documents::{
    self, Component, Documents, FIRST_TASK, PROPERTY_CELL, SCAFFOLDS, STEP_CELLS, STRATEGY_CELL, TASK_FILES, TEST_CELL,
    names,
};
use crate::workflow::{Mode, SPEC, TASKS};

impl WorkflowRun<'_> {
    /// Those that exist are left as they are.
    pub(super) fn scaffold(&self) -> Result<()> {
        let mode = self.state.mode;
        let phase = self.state.current_phase;
        for name in mode.artifacts(phase).iter().filter(|name| !self.folder().join(name).exists()) {
            let mut text = self.filled(name, &Documents::read(&self.folder(), mode, phase));
            if *name == TASKS {
                text = documents::with_results(&text, |task| self.state.result_of(&Documents::default(), task));
            }
            self.state.write(self.project, name, &text)?;
        }
        Ok(())
    }

    pub(super) fn stored_intent(&self) -> Option<Stored> {
        let id = self.state.intent.as_ref()?;
        Folder::read(self.project.intents.clone()).find(id).ok().cloned()
    }

    /// The request, the intent's evidence, and the requirements with the work that they have.
    pub(super) fn brief(&self) -> String {
        let mut lines = vec![self.state.feature_description.trim().to_owned()];
        if let Some(intent) = self.stored_intent() {
            lines.extend(intent.evidence().into_iter().map(|line| format!("Evidence in {}: {line}", intent.id())));
        }
        let catalog = Catalog::load(&self.project.requirements).unwrap_or_default();
        for (key, file) in self.state.requirements.iter().filter_map(|key| Some((key, catalog.find(key)?))) {
            lines.push(format!("{key} must hold: {}", file.title()));
            lines.extend(file.criteria().iter().map(|criterion| format!("  {}", criterion.text.trim())));
        }
        lines.extend(self.tags().iter().take(50).map(|tag| format!("Its {} so far: {}", tag.kind.name(), tag.link())));
        fenced("text", &lines.join("\n"))
    }

    fn filled(&self, name: &str, all: &Documents) -> String {
        let template = SCAFFOLDS.iter().find(|(own, _)| *own == name).map_or("", |(_, text)| text);
        let criteria: Vec<_> =
            self.stored_intent().iter().flat_map(|it| items(&it.value()["acceptance_criteria"]).to_vec()).collect();
        let wanted = || (1..).zip(all.requirements.iter().filter(|it| it.is_wanted));
        let lines = |lines: Vec<String>| lines.join("\n");
        let value = |found: &regex::Captures<'_>| match &found[1] {
            "feature" => plain(&self.state.title()),
            "id" => self.state.workflow_id.clone(),
            "date" => self.state.started_at.timestamp().strftime("%F").to_string(),
            "brief" if self.state.mode == Mode::Sdlc && name != SPEC => format!("It follows from {SPEC}."),
            "brief" => self.brief(),
            "requirements" => (1..).zip(&criteria).map(|(number, it)| requirement(number, it)).collect(),
            "next" => format!("{:03}", criteria.len() + 1),
            "first" => wanted().next().map(|(_, it)| it.id.id.clone()).unwrap_or_default(),
            "steps" => lines(
                wanted()
                    .map(|(number, it)| format!("| {number} | {STEP_CELLS} | {} | {} |", plain(&it.sentence), it.id.id))
                    .collect(),
            ),
            "properties" if all.requirements.is_empty() => {
                format!("| CP-001 | INVARIANT | {PROPERTY_CELL} | {STRATEGY_CELL} | |")
            }
            "properties" => lines(
                wanted()
                    .map(|(number, it)| {
                        format!(
                            "| CP-{number:03} | POSTCONDITION | {} | {STRATEGY_CELL} | {} |",
                            plain(&it.sentence),
                            it.id.id
                        )
                    })
                    .collect(),
            ),
            "tests" => lines(
                all.properties().map(|it| format!("| {TEST_CELL} | {} | {} |", it.id.id, plain(&it.text))).collect(),
            ),
            _ if all.components.is_empty() => FIRST_TASK.to_owned(),
            _ => lines((1..).zip(&all.components).map(|(number, it)| task(number, it, all)).collect()),
        };
        crate::pattern(r"\$([a-z]+)").replace_all(template, value).into_owned()
    }
}

/// From one of the intent's acceptance criteria.
fn requirement(number: usize, criterion: &Value) -> String {
    let sentence = criterion["criterion"].as_str().or(criterion.as_str()).unwrap_or_default();
    let [sentence, test] = [sentence, criterion["test_scenario"].as_str().unwrap_or(sentence)]
        .map(|text| plain(&text.split_whitespace().collect::<Vec<_>>().join(" ")));
    format!(
        "\n### EARS-{number:03} [MUST]\n\n> {sentence}\n\n**Acceptance Criteria:**\n- [ ] AC-{number:03}.1: {test}\n\n**Rationale:** The intent asks for it.\n"
    )
}

fn task(number: usize, component: &Component, all: &Documents) -> String {
    let properties = || component.properties.iter();
    let list = |ids: Vec<String>| Vec::from_iter(IndexSet::<_>::from_iter(ids)).join(", ");
    let tests = all.tests.iter().filter(|test| properties().any(|it| names(&test.refs, &it.id.id)));
    let tests = list(tests.map(|it| format!("`{}`", it.id.id)).collect());
    let requirements = list(properties().flat_map(|it| &it.refs).map(|it| it.id.clone()).collect());
    let properties = list(properties().map(|it| it.id.id.clone()).collect());
    let name = &component.name;
    format!(
        "\n### Component: {name}\n\n- [R] TASK-{number:03}: Implement {name}\n  - Tests: {tests}\n  - Reqs: {requirements}\n  - Properties: {properties}\n  - Files: {TASK_FILES}"
    )
}
