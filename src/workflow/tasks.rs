//! How far each task is, and whether its files are there.

use std::fs;

use anyhow::{Context, Result};

use super::documents::{self, Colour, Documents, Task};
use super::junit::Case;
use super::{Finding, Mode, Run, State, TASKS, some_of};
use crate::requirement::files::Draft;
use crate::requirement::yaml;

impl Run<'_> {
    pub(super) fn check_files(&self, all: &Documents) -> Vec<Finding> {
        let is_outside =
            |file: &&String| file.split('/').any(|part| part == "..") || file.starts_with('/') || file.contains('*');
        let holds_tests = |file: &&String| {
            self.state.mode == Mode::Sdlc
                && [(*file).clone(), format!("{file}/any")].iter().any(|it| self.project.is_test_path(it))
        };
        let findings = |task: &Task| {
            let about = |words: &str| Finding::error(task.id.place, "task-files", format!("{} {words}", task.id.id));
            let listing = |words, is_meant: &dyn Fn(&&String) -> bool| {
                some_of(task.files.iter().filter(is_meant)).map(|files| about(&format!("{words}: {files}")))
            };
            let warnings = [
                listing("lists what is not there, unless it deletes it", &|it| {
                    !is_outside(it) && !self.project.root.join(it).exists()
                }),
                listing("changes tests", &holds_tests),
                task.files.is_empty().then(|| about("lists no `Files:`, so it is not traced to code")),
            ];
            let error = listing("lists what is no file or folder of the project", &is_outside);
            warnings.into_iter().flatten().map(Finding::into_warning).chain(error).collect::<Vec<_>>()
        };
        all.tasks.iter().flat_map(findings).collect()
    }

    pub(super) fn mark_tasks(&self, all: &Documents, is_verified: bool) -> Result<()> {
        let path = self.folder().join(TASKS);
        let (Ok(bytes), Ok(old)) = (fs::read(&path), yaml::read_text(&path)) else { return Ok(()) };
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

impl State {
    /// By the last run of the tests. A missing or skipped test has not passed.
    pub(super) fn result_of(&self, all: &Documents, task: &Task) -> (Colour, String) {
        let passing =
            |task: &Task| task.tests.iter().filter(|it| self.work.results.get(&it.id) == Some(&Case::Passed)).count();
        let unfinished = all.upstream(task).into_iter().filter(|it| passing(it) < it.tests.len());
        if let Some(ids) = some_of(unfinished.map(|it| &it.id.id)) {
            return (Colour::Blocked, format!("waits for {ids}"));
        }
        let colour = match passing(task) {
            0 => Colour::Red,
            count if count < task.tests.len() => Colour::Yellow,
            _ => Colour::Green,
        };
        (colour, format!("{}/{} tests pass", passing(task), task.tests.len()))
    }
}
