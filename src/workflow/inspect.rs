//! Everything that a phase must satisfy before its gate.

use std::fs;

use anyhow::Result;

use super::documents::Documents;
use super::state::digest;
use super::{Finding, MATRIX, Phase, Run, UAT, alignment, matrix, reports, some_of};

impl Run<'_> {
    /// Also brings the matrix, the UAT script and the tasks up to date.
    pub(super) fn inspect(&mut self) -> Result<Vec<Finding>> {
        let (mode, phase) = (self.state.mode, self.state.current_phase);
        let all = Documents::read(&self.folder(), mode, phase);
        let mut findings = [all.findings.clone(), alignment::check(&all, mode, phase)].concat();
        self.state.work.evidence.clear();
        if phase >= Phase::TestFirst {
            findings.extend(self.test(&all));
        }
        if phase >= Phase::Code {
            findings.extend(self.check_files(&all));
            self.mark_tasks(&all, !findings.iter().any(Finding::is_error))?;
        }
        if phase == Phase::Validation {
            findings.extend(self.validate());
        }
        findings.extend(self.stored_intent().filter(|it| it.has_status("rejected")).map(|intent| {
            Finding::general("intent", format!("{} has been rejected; abort this workflow", intent.id()))
        }));
        findings.extend(some_of(&self.state.work.strays).map(|files| {
            Finding::general("stray-write", format!("the author has changed what this phase may not: {files}"))
                .into_warning()
        }));
        findings.sort();
        findings.dedup();
        if phase == Phase::TestFirst {
            self.write_uat(&all)?;
        }
        self.state.write(self.project, MATRIX, &matrix::render(&self.state, &all, &findings))?;
        Ok(findings)
    }

    /// A tester's marks stay for as long as the script would be the same, and after that in a copy.
    fn write_uat(&mut self, all: &Documents) -> Result<()> {
        let (new, path) = (reports::uat(&self.state, all), self.folder().join(UAT));
        let generated = std::mem::replace(&mut self.state.work.uat_digest, digest(&new));
        if let Ok(old) = fs::read(&path).map(|bytes| digest(&String::from_utf8_lossy(&bytes))) {
            if generated == digest(&new) {
                return Ok(());
            }
            if old != generated {
                fs::rename(&path, path.with_extension(format!("{old:.8}.md")))?;
            }
        }
        self.state.write(self.project, UAT, &new)
    }
}
