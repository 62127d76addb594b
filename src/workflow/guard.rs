//! Which files a phase may write.

use std::path::{Component, Path, PathBuf};

use super::documents::{Colour, Documents};
use super::{Mode, Phase, Project, WorkflowState, word};

pub struct WriteAttempt<'a> {
    pub path: &'a Path,
    /// Narrows the code phase to one task.
    pub task: Option<&'a str>,
    /// A commit also holds what earlier phases, and Homeostat itself, have written.
    pub is_commit: bool,
}

/// Where a write would land, through links and `..`, whether or not the file exists.
fn resolved(path: &Path) -> PathBuf {
    let mut whole = PathBuf::new();
    for part in std::path::absolute(path).unwrap_or_default().components() {
        match part {
            Component::ParentDir => drop(whole.pop()),
            part => whole.push(part),
        }
        let linked = whole.read_link().map(|target| whole.with_file_name("").join(target));
        whole = whole.canonicalize().or(linked).unwrap_or(whole);
    }
    whole
}

/// Why this workflow forbids the write, if it does.
pub fn objection(project: &Project, state: &WorkflowState, write: &WriteAttempt<'_>) -> Option<String> {
    let path = resolved(write.path);
    let mode = state.mode;
    let phase = state.current_phase;
    let folder = resolved(&state.folder(project));
    let now_in = format!("{} is in {}", state.workflow_id, word(phase));
    if [&project.workflows, &project.intents].iter().any(|it| path.starts_with(resolved(it))) {
        let is_artifact = mode.artifacts(phase).iter().any(|name| path == folder.join(name));
        return (!is_artifact && !write.is_commit)
            .then(|| format!("{now_in}, and this is not an artifact of that phase"));
    }
    let parts: Vec<_> =
        path.strip_prefix(resolved(&project.root)).ok()?.iter().map(|part| part.to_string_lossy()).collect();
    let inner = parts.join("/");
    let all = Documents::read(&folder, mode, phase);
    let is_planned_test = all.test_files().any(|file| file == inner) && project.is_test_path(&inner);
    let is_test = project.is_test_path(&inner) || all.test_files().any(|file| file == inner);
    let mut covering = all
        .tasks
        .iter()
        .filter(|task| task.covers(&inner) && write.task.is_none_or(|id| id.eq_ignore_ascii_case(&task.id.id)))
        .peekable();
    let why = match phase {
        _ if mode == Mode::Vibe => return None,
        Phase::EarsSpec | Phase::CustomerJourney | Phase::DesignDoc => "which changes nothing in the project",
        Phase::TestFirst if is_test => return None,
        Phase::TestFirst => "which writes only tests; `workflow.test_paths` says which files those are",
        _ if mode == Mode::Fix && (write.is_commit || !is_test) => return None,
        _ if mode == Mode::Fix => "and its tests have been seen to fail",
        _ if write.is_commit && (is_test || covering.peek().is_some()) => return None,
        Phase::Validation => "which changes nothing; ask for changes to go back to the code",
        Phase::Code if is_planned_test => "and its tests are approved",
        Phase::Code if project.is_test_path(&inner) && !all.tasks.iter().any(|task| task.files.contains(&inner)) => {
            "and no task names this test file itself"
        }
        Phase::Code if covering.peek().is_none() => "and this is not among the `Files:` of its task",
        Phase::Code if covering.all(|task| state.result_of(&all, task).0 == Colour::Blocked) => {
            "and this file's task is blocked by another"
        }
        Phase::Code => return None,
    };
    Some(format!("{now_in}, {why}"))
}
