//! Everything that a phase must satisfy before its gate.

use std::fs;

use anyhow::Result;

use super::WorkflowRun;
use crate::workflow::documents::Documents;
use crate::workflow::files::digest;
use crate::workflow::{GateFinding, MATRIX, Mode, Phase, UAT, alignment, matrix, reports};

impl WorkflowRun<'_> {
    /// Also brings the matrix, the UAT script and the tasks up to date.
    pub(super) fn inspect(&mut self) -> Result<Vec<GateFinding>> {
        let mode = self.state.mode;
        let phase = self.state.current_phase;
        let all = Documents::read(&self.folder(), mode, phase);
        let mut findings = [all.findings.clone(), alignment::check(&all, mode, phase)].concat();
        self.state.work.evidence.clear();
        if phase >= Phase::TestFirst {
            findings.extend(self.test(&all));
        }
        if phase >= Phase::Code {
            findings.extend(self.check_files(&all));
        }
        let mut of_validation = if phase == Phase::Validation { self.validate() } else { Vec::new() };
        // This comes after the commands, since what they write is nobody's change.
        findings.extend(self.forbidden_changes());
        if phase >= Phase::Code {
            self.mark_tasks(&all, !findings.iter().any(GateFinding::is_error))?;
        }
        findings.append(&mut of_validation);
        if let Some(intent) = self.stored_intent().filter(|it| it.has_status("rejected")) {
            findings.push(GateFinding::general(
                "intent",
                format!("{} has been rejected; abort this workflow", intent.id()),
            ));
        }
        findings.sort();
        findings.dedup();
        if mode == Mode::Sdlc && phase == Phase::TestFirst {
            self.write_uat(&all)?;
        }
        if mode != Mode::Fix {
            self.state.write(self.project, MATRIX, &matrix::render(&self.state, &all, &findings))?;
        }
        Ok(findings)
    }

    /// A tester's marks stay for as long as the script would be the same, and after that in a copy.
    fn write_uat(&mut self, all: &Documents) -> Result<()> {
        let new = reports::uat(&self.state, all);
        let path = self.folder().join(UAT);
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
