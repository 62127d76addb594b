//! Where a workflow stands, and what to do next.

use serde_json::{Value, json};

use crate::cli::output;
use crate::text::printable;
use crate::workflow::{GateStatus, Mode, Phase, Project, WorkflowState, WorkflowStatus, instruction, word};

fn artifacts(project: &Project, state: &WorkflowState) -> Vec<String> {
    let here = std::env::current_dir().and_then(|here| here.canonicalize()).unwrap_or_default();
    let folder = state.folder(project);
    let folder = folder.strip_prefix(&here).unwrap_or(&folder);
    state.to_read().map(|name| folder.join(name).display().to_string()).collect()
}

fn next_step(state: &WorkflowState) -> String {
    let id = &state.workflow_id;
    match (state.status, state.gate()) {
        (WorkflowStatus::Completed, _) => "It is complete.".to_owned(),
        (WorkflowStatus::Aborted, _) => format!("It is aborted. `homeostat workflow resume {id}` takes it up again."),
        (_, GateStatus::Waiting) => {
            format!("Decide with `homeostat workflow approve {id}`, `changes {id} --feedback TEXT` or `abort {id}`.")
        }
        (_, GateStatus::Blocked) if state.current_phase == Phase::Validation && state.mode != Mode::Vibe => {
            format!("Once the fix is deployed, and the errors are mended: `homeostat workflow approve {id}`.")
        }
        (_, GateStatus::Blocked) => format!("Once the errors are mended: `homeostat workflow submit {id}`."),
        _ if state.mode == Mode::Fix && state.current_phase != Phase::Validation => {
            format!("{} Then: `homeostat workflow submit {id}`.", instruction(state.mode, state.current_phase))
        }
        _ => format!("Once it is written: `homeostat workflow submit {id}`."),
    }
}

pub fn as_json(project: &Project, state: &WorkflowState) -> Value {
    json!({
        "id": state.workflow_id,
        "mode": state.mode,
        "status": state.status,
        "phase": state.current_phase,
        "gate": state.gate(),
        "title": state.title(),
        "intent": state.intent,
        "requirements": state.requirements,
        "phases": state.phase_statuses,
        "artifacts": artifacts(project, state),
        "next": next_step(state),
        "findings": state.work.findings,
        "feedback": state.work.feedback,
        "gate_decisions": state.gate_decisions,
    })
}

pub fn as_text(project: &Project, state: &WorkflowState) -> String {
    let id = &state.workflow_id;
    let row = |phase: &Phase| [word(phase), state.phase_statuses.get(phase).map_or("-".into(), word)];
    let reopening =
        state.gate_decisions.last().filter(|_| state.gate() == GateStatus::Reopened).and_then(|it| it.feedback.clone());
    let feedback = state.work.feedback.iter().map(|feedback| format!("Asked for: {feedback}"));
    let evidence = state
        .work
        .evidence
        .iter()
        .filter(|_| state.current_phase == Phase::Validation && state.gate() != GateStatus::Blocked)
        .cloned();
    let findings = state.work.findings.iter().map(ToString::to_string);
    let lines = artifacts(project, state)
        .into_iter()
        .chain(reopening)
        .chain(feedback)
        .chain(evidence)
        .chain(findings)
        .chain([next_step(state)]);
    let phases = output::table(["PHASE", "GATE"], state.mode.phases().iter().map(row).collect());
    format!(
        "{id}  {}\n\n{phases}\n\n{}",
        printable(&state.title()),
        lines.map(|line| printable(&line)).collect::<Vec<_>>().join("\n")
    )
}

pub fn list(all: &[WorkflowState]) -> String {
    let row = |it: &WorkflowState| {
        [it.workflow_id.clone(), word(it.status), word(it.current_phase), word(it.gate()), printable(&it.title())]
    };
    output::table(["WORKFLOW", "STATUS", "PHASE", "GATE", "TITLE"], all.iter().map(row).collect())
}
