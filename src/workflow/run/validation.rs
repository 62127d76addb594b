//! What the last gate asks besides green tests: tags, wiring checks, and production's verdict.

use anyhow::ensure;

use super::WorkflowRun;
use crate::intent::Stored;
use crate::requirement::{Artifact, Catalog, tags};
use crate::workflow::{GateFinding, Mode, Phase, Project, process};

impl WorkflowRun<'_> {
    pub(super) fn validate(&mut self) -> Vec<GateFinding> {
        [self.untagged(), self.wiring(), self.production()].concat()
    }

    /// Those of the workflow's requirements.
    pub(super) fn tags(&self) -> Vec<tags::Tag> {
        let Project { root, workflows, requirements, intents, .. } = self.project;
        let keys = &self.state.requirements;
        if keys.is_empty() {
            return Vec::new();
        }
        let found = tags::scan(root, root, [workflows, requirements, intents].map(Clone::clone).into());
        let found = tags::resolve(found.unwrap_or_default(), &Catalog::load(requirements).unwrap_or_default());
        found.into_iter().filter(|tag| keys.iter().any(|key| key.as_str() == tag.key)).collect()
    }

    fn untagged(&self) -> Vec<GateFinding> {
        // There, a tag that is added this late would reopen the gates.
        if self.state.mode == Mode::Fix {
            return Vec::new();
        }
        let found = self.tags();
        let keys = self.state.requirements.iter();
        let wanted = keys.flat_map(|key| [(key, Artifact::Code, "Implements"), (key, Artifact::Tests, "Validates")]);
        let lacking =
            wanted.filter(|(key, kind, _)| !found.iter().any(|tag| tag.key == key.as_str() && tag.kind == *kind));
        let words =
            |(key, _, tag)| format!("no source file has the tag {tag} for {key}, so `req trace` won't find this work");
        lacking.map(|it| GateFinding::general("untagged", words(it)).into_warning()).collect()
    }

    fn wiring(&mut self) -> Vec<GateFinding> {
        let project = self.project;
        let mut findings = Vec::new();
        for (number, words) in (1..).zip(&project.checks) {
            // Its arguments may hold a token.
            let name = format!("check {number} ({})", words.first().map_or("", String::as_str));
            self.verifier.show_progress(&format!("Running {name}."));
            let mut run = || {
                let log = self.log(&format!("check-{number}"))?;
                ensure!(
                    self.execute_in_project(&mut process::prepare(words, &project.root, &log)?)?,
                    "see logs/check-{number}.log"
                );
                Ok(())
            };
            match run() {
                Ok(()) => self.state.work.evidence.push(format!("The wiring {name} passes.")),
                Err(error) => findings.push(GateFinding::general("wiring", format!("{name} fails: {error:#}"))),
            }
        }
        findings
    }

    fn production(&mut self) -> Vec<GateFinding> {
        let intent = self.stored_intent().filter(Stored::is_open);
        if self.state.requirements.is_empty() && intent.as_ref().is_none_or(|it| it.requirement.is_none()) {
            self.state.work.evidence.push("It names no monitored requirement, so production was not consulted.".into());
            return Vec::new();
        }
        let since = self.state.passed_at(Phase::Code).unwrap_or(self.state.started_at);
        match self.verifier.verify(&self.state, intent.as_ref(), since) {
            Ok(evidence) => {
                self.state.work.evidence.extend(evidence);
                Vec::new()
            }
            Err(why) => vec![GateFinding::general("production", format!("{why:#}"))],
        }
    }
}
