//! What the last gate asks besides green tests: tags, wiring checks, and production's verdict.

use std::collections::BTreeMap;

use anyhow::ensure;

use super::WorkflowRun;
use crate::requirement::{Artifact, Catalog, Key, tags};
use crate::workflow::state::digest;
use crate::workflow::{GateFinding, Phase, Project, process};

pub fn model_digests(project: &Project, keys: &[Key]) -> BTreeMap<Key, String> {
    let catalog = Catalog::load(&project.requirements).unwrap_or_default();
    let of_key = |key: &Key| {
        let file = catalog.find(key)?.value().ok()?;
        Some((key.clone(), digest(&format!("{}{}", file["non_functional"], file["data"]))))
    };
    keys.iter().filter_map(of_key).collect()
}

impl WorkflowRun<'_> {
    pub(super) fn validate(&mut self) -> Vec<GateFinding> {
        [self.untagged(), self.edited_models(), self.wiring(), self.production()].concat()
    }

    /// Those of the workflow's requirements.
    pub(super) fn tags(&self) -> Vec<tags::Tag> {
        let Project { root, workflows, requirements, intents, .. } = self.project;
        let keys = &self.state.requirements;
        if keys.is_empty() {
            return Vec::new();
        }
        let found = tags::scan(root, root, [workflows, requirements, intents].map(Clone::clone).into());
        found.into_iter().flatten().filter(|tag| keys.iter().any(|key| key.as_str() == tag.key)).collect()
    }

    fn untagged(&self) -> Vec<GateFinding> {
        let found = self.tags();
        let keys = self.state.requirements.iter();
        let wanted = keys.flat_map(|key| [(key, Artifact::Code, "Implements"), (key, Artifact::Tests, "Validates")]);
        let lacking =
            wanted.filter(|(key, kind, _)| !found.iter().any(|tag| tag.key == key.as_str() && tag.kind == *kind));
        let words =
            |(key, _, tag)| format!("no source file has the tag {tag} for {key}, so `req trace` won't find this work");
        lacking.map(|it| GateFinding::general("untagged", words(it)).into_warning()).collect()
    }

    fn edited_models(&self) -> Vec<GateFinding> {
        let now = model_digests(self.project, &self.state.requirements);
        let edited = self.state.work.models.iter().filter(|(key, old)| now.get(*key) != Some(old));
        let words = |key| format!("{key} has been edited since this workflow began; see that it asks no less");
        edited.map(|(key, _)| GateFinding::general("requirement-edited", words(key)).into_warning()).collect()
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
                    self.execute(&mut process::prepare(words, &project.root, &log)?)?,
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
        if self.state.requirements.is_empty() {
            self.state.work.evidence.push("It names no monitored requirement, so production was not consulted.".into());
            return Vec::new();
        }
        let since = self.state.passed_at(Phase::Code).unwrap_or(self.state.started_at);
        match self.verifier.verify(&self.state, since) {
            Ok(all) => {
                self.state.work.evidence.extend(all.iter().map(|it| it.evidence.clone()));
                all.iter()
                    .flat_map(|it| &it.doubts)
                    .map(|it| GateFinding::general("production", it).into_warning())
                    .collect()
            }
            Err(why) => vec![GateFinding::general("production", why)],
        }
    }
}
