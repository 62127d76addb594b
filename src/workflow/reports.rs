//! The UAT script and the completion report.

use super::documents::{Documents, Journey, Step, names};
use super::junit::TestResult;
use super::state::GateDecision;
use super::{Mode, Phase, WorkflowState, some_of, word};
use crate::markdown::{plain, table};

pub fn uat(state: &WorkflowState, all: &Documents) -> String {
    let row = |(number, step): (usize, &&Step)| {
        let requirements = all.requirements.iter().filter(|it| names(&step.refs, &it.id.id));
        let criteria = requirements.clone().flat_map(|it| &it.criteria).map(|(id, text)| format!("{}: {text}", id.id));
        let expected: Vec<_> = std::iter::once(step.outcome.clone()).chain(criteria).collect();
        [
            (number + 1).to_string(),
            step.action.clone(),
            expected.join("; "),
            requirements.map(|it| it.id.id.as_str()).collect::<Vec<_>>().join(", "),
            "☐".to_owned(),
        ]
    };
    let paths = all.journeys.iter().flat_map(|journey| [(journey, false), (journey, true)]);
    let paths = paths.map(|(journey, is_error_path)| {
        (
            journey,
            is_error_path,
            journey.steps.iter().filter(|it| it.is_error_path == is_error_path).collect::<Vec<_>>(),
        )
    });
    let scenario = |(number, (journey, is_error_path, steps)): (u32, (&Journey, bool, Vec<&Step>))| {
        let heading = format!(
            "### Scenario {number}: {} ({}{})",
            plain(&journey.title),
            journey.id.id,
            if is_error_path { ", Error Paths" } else { "" }
        );
        let steps = table(
            ["Step", "Action", "Expected Result", "EARS Ref", "Pass/Fail"],
            steps.iter().enumerate().map(row).collect(),
        );
        format!("{heading}\n\n**Persona:** {}\n\n{steps}\n\n", plain(&journey.persona))
    };
    let scenarios: String = (1..).zip(paths.filter(|(.., steps)| !steps.is_empty())).map(scenario).collect();
    format!("# UAT Script\n\n## Feature: {}\n## Tester:\n## Date:\n\n{}\n", plain(&state.title()), scenarios.trim_end())
}

pub fn completion(state: &WorkflowState, all: &Documents) -> String {
    let row = |(index, phase): (usize, &Phase)| {
        let holds = match phase {
            Phase::EarsSpec => format!("Requirements: {}", all.requirements.len()),
            Phase::CustomerJourney => format!("Journeys: {}, steps: {}", all.journeys.len(), all.steps().count()),
            Phase::DesignDoc => {
                format!("Components: {}, properties: {}", all.components.len(), all.properties().count())
            }
            Phase::TestFirst if state.mode == Mode::Fix => {
                format!("Failed first: {}", some_of(&state.work.seen_red).unwrap_or_default())
            }
            Phase::Code if state.mode == Mode::Fix => {
                format!("Files: {}", some_of(&state.work.code).unwrap_or_default())
            }
            Phase::TestFirst => format!("Tests: {}, and a UAT script", all.tests.len()),
            Phase::Code => format!("Tasks: {}", all.tasks.len()),
            Phase::Validation => "See below".to_owned(),
        };
        let decisions = || state.gate_decisions.iter().filter(|it| it.phase == *phase);
        let last =
            decisions().next_back().map(|it| format!("{} by {}", word(it.decision), it.author)).unwrap_or_default();
        let began = index
            .checked_sub(1)
            .and_then(|before| state.passed_at(state.mode.phases()[before]))
            .unwrap_or(state.started_at);
        let minutes = state.passed_at(*phase).map_or(0, |end| end.since(began).as_secs() / 60);
        [
            word(phase),
            last,
            holds,
            decisions().filter(|it| it.decision == GateDecision::ChangesRequested).count().to_string(),
            format!("{minutes} min"),
        ]
    };
    let mut parts = vec![
        format!(
            "# Workflow Completion Report\n\n## Feature: {}\n## Workflow ID: {}",
            plain(&state.title()),
            state.workflow_id
        ),
        "### Phase Summary".to_owned(),
        table(
            ["Phase", "Status", "Artifacts", "Changes requested", "Duration"],
            state.mode.phases().iter().enumerate().map(row).collect(),
        ),
    ];
    if state.mode == Mode::Sdlc {
        let wanted = all.requirements.iter().filter(|it| it.is_wanted).count();
        let passing = state.work.results.values().filter(|it| **it == TestResult::Passed).count();
        let steps = all.steps().count();
        let properties = all.properties().count();
        let tests = all.tests.len();
        parts.push(format!(
            "### Traceability Summary\n\n- Requirements, all traced to tasks: {wanted}\n- Journey steps, all with a component: {steps}\n\
             - Correctness properties, all tested: {properties}\n- Tests that failed first and pass now: {passing} of {tests}\n- The UAT script is for people to run, and no gate reads it"
        ));
    }
    let waivers = state.gate_decisions.iter().filter(|it| it.decision == GateDecision::Waived);
    let waivers = waivers.map(|it| format!("{} has waived {}", it.author, it.feedback.as_deref().unwrap_or_default()));
    let lines =
        state.work.evidence.iter().cloned().chain(waivers).chain(state.work.findings.iter().map(ToString::to_string));
    let lines: Vec<_> = lines.map(|line| format!("- {}", plain(&line))).collect();
    if !lines.is_empty() {
        parts.push(format!("### Final Validation\n\n{}", lines.join("\n")));
    }
    parts.join("\n\n") + "\n"
}
