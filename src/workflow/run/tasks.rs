//! How far each task is, and whether its files are there.

use std::fs;

use anyhow::{Context, Result};

use super::WorkflowRun;
use crate::requirement::files::Draft;
use crate::requirement::yaml;
use crate::workflow::documents::{self, Colour, Documents, PlannedTask};
use crate::workflow::{GateFinding, TASKS, some_of};

impl WorkflowRun<'_> {
    pub(super) fn check_files(&self, all: &Documents) -> Vec<GateFinding> {
        let is_outside =
            |file: &&String| file.split('/').any(|part| part == "..") || file.starts_with('/') || file.contains('*');
        let findings = |task: &PlannedTask| {
            let about =
                |words: &str| GateFinding::error(task.id.place, "task-files", format!("{} {words}", task.id.id));
            let listing = |words, is_meant: &dyn Fn(&&String) -> bool| {
                some_of(task.files.iter().filter(is_meant)).map(|files| about(&format!("{words}: {files}")))
            };
            let warnings = [
                listing("lists what is not there, unless it deletes it", &|it| {
                    !is_outside(it) && !self.project.root.join(it).exists()
                }),
                task.files.is_empty().then(|| about("lists no `Files:`, so it is not traced to code")),
            ];
            let error = listing("lists what is no file or folder of the project", &is_outside);
            warnings.into_iter().flatten().map(GateFinding::into_warning).chain(error).collect::<Vec<_>>()
        };
        all.tasks.iter().flat_map(findings).collect()
    }

    pub(super) fn mark_tasks(&self, all: &Documents, is_verified: bool) -> Result<()> {
        let path = self.folder().join(TASKS);
        let Ok(bytes) = fs::read(&path) else { return Ok(()) };
        let Ok(old) = yaml::read_text(&path) else { return Ok(()) };
        let new = documents::with_results(&old, |task| match self.state.result_of(all, task) {
            (Colour::Green, words) if is_verified => (Colour::Done, words),
            (Colour::Red, _) if is_verified => (Colour::Done, "the project's tests pass".to_owned()),
            result => result,
        });
        if new == old {
            return Ok(());
        }
        Draft::replacing(&path, &bytes, &new)
            .and_then(Draft::put_in_place)
            .with_context(|| format!("can't write {}", path.display()))
    }
}
