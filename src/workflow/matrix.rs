//! The traceability matrix, forwards and backwards.

use indexmap::IndexSet;

use super::documents::{Documents, Mention, PlannedTask, PlannedTest, Property, SpecRequirement, names};
use super::{GateFinding, Phase, WorkflowState, word};
use crate::markdown::{plain, table};

fn cell<'a>(ids: impl IntoIterator<Item = &'a str>) -> String {
    let ids = Vec::from_iter(IndexSet::<_>::from_iter(ids));
    if ids.is_empty() { "—".to_owned() } else { ids.join(", ") }
}

/// What follows from some requirements.
struct TraceChain<'a> {
    steps: String,
    components: String,
    properties: Vec<&'a Property>,
}

impl<'a> TraceChain<'a> {
    fn of(all: &'a Documents, requirements: &[&str]) -> Self {
        let is_linked = |refs: &[Mention]| requirements.iter().any(|id| names(refs, id));
        Self {
            steps: cell(all.steps().filter(|it| is_linked(&it.refs)).map(|it| it.id.id.as_str())),
            components: cell(all.components.iter().filter(|it| is_linked(&it.refs)).map(|it| it.name.as_str())),
            properties: all.properties().filter(|it| is_linked(&it.refs)).collect(),
        }
    }
}

fn forward(all: &Documents, requirement: &SpecRequirement, phase: Phase) -> [String; 7] {
    let TraceChain { steps, components, properties } = TraceChain::of(all, &[&requirement.id.id]);
    let tests: Vec<&PlannedTest> =
        all.tests.iter().filter(|test| properties.iter().any(|it| names(&test.refs, &it.id.id))).collect();
    let tasks = cell(
        all.tasks
            .iter()
            .filter(|task| tests.iter().any(|it| names(&task.tests, &it.id.id)))
            .map(|it| it.id.id.as_str()),
    );
    let properties = cell(properties.iter().map(|it| it.id.id.as_str()));
    let tests = cell(tests.iter().map(|it| it.id.id.as_str()));
    let links = [
        (Phase::CustomerJourney, &steps, "journey"),
        (Phase::DesignDoc, &properties, "property"),
        (Phase::TestFirst, &tests, "test"),
        (Phase::Code, &tasks, "task"),
    ];
    let status = match links.into_iter().find(|(_, ids, _)| *ids == "—") {
        _ if !requirement.is_wanted => "Not wanted".to_owned(),
        Some((due, _, what)) if due <= phase => format!("Missing {what}"),
        Some(_) => "Full so far".to_owned(),
        None => "Full".to_owned(),
    };
    [requirement.id.id.clone(), steps, components, properties, tests, tasks, status]
}

fn backward(all: &Documents, task: &PlannedTask) -> [String; 8] {
    let is_tested =
        |it: &&Property| all.tests.iter().any(|test| names(&task.tests, &test.id.id) && names(&test.refs, &it.id.id));
    let properties: Vec<_> = all.properties().filter(is_tested).collect();
    let named = properties.iter().flat_map(|it| &it.refs).chain(&task.refs).map(|it| it.id.as_str());
    let requirements: Vec<_> = named.filter(|id| all.requirements.iter().any(|it| it.id.id == *id)).collect();
    let TraceChain { steps, components, .. } = TraceChain::of(all, &requirements);
    let status = if requirements.is_empty() {
        "Orphan"
    } else if properties.is_empty() {
        "Partial"
    } else {
        "Full"
    };
    [
        task.id.id.clone(),
        cell(task.files.iter().map(String::as_str)),
        cell(task.tests.iter().map(|it| it.id.as_str())),
        cell(properties.iter().map(|it| it.id.id.as_str())),
        components,
        steps,
        cell(requirements),
        status.to_owned(),
    ]
}

pub fn render(state: &WorkflowState, all: &Documents, findings: &[GateFinding]) -> String {
    let phase = state.current_phase;
    let gaps: Vec<_> = findings.iter().map(|finding| format!("- {}", plain(&finding.to_string()))).collect();
    let parts = [
        format!("# Traceability Matrix\n\n## Workflow: {}\n## Generated after: {}", state.workflow_id, word(phase)),
        "### Forward Traceability".to_owned(),
        table(
            ["EARS ID", "Journey Steps", "Design Components", "Correctness Props", "Tests", "Tasks", "Status"],
            all.requirements.iter().map(|it| forward(all, it, phase)).collect(),
        ),
        "### Backward Traceability".to_owned(),
        table(
            ["Task", "Code", "Tests", "Properties", "Design", "Journey", "EARS", "Status"],
            all.tasks.iter().filter(|_| !all.requirements.is_empty()).map(|it| backward(all, it)).collect(),
        ),
        "### Coverage Gaps".to_owned(),
        if gaps.is_empty() { "None.".to_owned() } else { gaps.join("\n") },
    ];
    parts.join("\n\n") + "\n"
}
