//! New versions of a requirement, down to its last.

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde_json::{Value, json};

use super::change_set::{ChangeSet, message};
use crate::intent::{in_a_line, items};
use crate::requirement::edit::OpenFile;
use crate::requirement::{ARCHIVE_NAME, Assignment, Key};

const HISTORY: [&str; 4] = ["version", "version_history", "created_at", "updated_at"];

#[derive(Clone, Debug, Default)]
pub struct Revision {
    pub comment: String,
    pub assignments: Vec<Assignment>,
    pub feedback: Option<Feedback>,
    /// The intent that it comes of.
    pub intent: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Feedback {
    pub stage: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    pub issue: String,
}

impl ChangeSet<'_> {
    /// Returns the new version.
    pub fn refine(&mut self, key: &Key, revision: &Revision) -> Result<u32> {
        let mut file = self.open(key)?;
        let before = file.editor.value().clone();
        for assignment in &revision.assignments {
            let section = assignment.section();
            ensure!(!HISTORY.contains(&section), "`{section}` is the record of changes, and can't be set");
            assignment.apply(&mut file.editor).with_context(|| format!("can't edit {}", file.path.display()))?;
            // The rules hold `type`, `domain` and `sequence` to the id.
            let is_kept = section != "id" || file.editor.value()["id"] == key.as_str();
            ensure!(is_kept, "the id of {key} never changes; archive it, and make a new requirement");
        }
        let is_deprecated =
            |file: &Value| file["status"].as_str().is_some_and(|it| it.eq_ignore_ascii_case("deprecated"));
        let change_type =
            if is_deprecated(file.editor.value()) && !is_deprecated(&before) { "deprecated" } else { "refined" };
        self.follow_limits(&before, &mut file)?;
        let version = self.raise(key, &mut file, revision, change_type, "refine: Update")?;
        self.update(file);
        Ok(version)
    }

    /// Deprecates a requirement and moves it to the archive. Returns its last version.
    pub fn archive(&mut self, key: &Key, comment: &str) -> Result<u32> {
        let mut file = self.open(key)?;
        if let Some(twin) = self.catalog.archived.iter().find(|file| file.key().as_ref() == Some(key)) {
            anyhow::bail!("{key} is also in the archive, as {}; keep one of the two", twin.path.display());
        }
        file.editor.put("/status", "deprecated".into())?;
        let revision = Revision { comment: comment.to_owned(), ..Revision::default() };
        let version = self.raise(key, &mut file, &revision, "deprecated", "archive: Retire")?;
        let place = self.workspace.requirements.join(ARCHIVE_NAME).join(format!("{key}.yml"));
        self.move_tests(&file.path, &place)?;
        self.move_to(file, place);
        Ok(version)
    }

    /// What production proved was about the old limits, and the prose may still give them.
    pub(super) fn follow_limits(&mut self, before: &Value, file: &mut OpenFile) -> Result<()> {
        let metrics = |file: &Value| items(&file["non_functional"]["homeostasis"]["target_state"]["metrics"]).to_vec();
        let old = metrics(before);
        let new = metrics(file.editor.value());
        let stays =
            |old: &&Value| new.iter().any(|new| (&new["name"], &new["threshold"]) == (&old["name"], &old["threshold"]));
        let changed: Vec<_> = old.iter().filter(|old| !stays(old)).collect();
        for limit in changed.iter().map(|metric| in_a_line(&metric["threshold"]["value"])) {
            let gives_it = |text: &str| {
                text.split(|c: char| !c.is_ascii_digit() && c != '.').any(|it| it.trim_matches('.') == limit)
            };
            let value = file.editor.value();
            let range = &value["non_functional"]["homeostasis"]["target_state"]["acceptable_range"];
            let places = ["title", "description", "acceptance_criteria"].map(|name| (name, &value[name]));
            let stale = places.into_iter().filter(|(_, it)| gives_it(&in_a_line(it)));
            self.remarks.extend(stale.map(|(name, _)| format!("`{name}` still says {limit}")));
            if gives_it(&in_a_line(range)) {
                self.remarks.push(format!("it still alerts at {limit}, as `acceptable_range` says"));
            }
        }
        let has_other_limits = !changed.is_empty() || new.len() > old.len();
        if has_other_limits && before["validated_by"]["production"] == true {
            file.editor.put("/validated_by/production", false.into())?;
        }
        Ok(())
    }

    pub(super) fn raise(
        &mut self,
        key: &Key,
        file: &mut OpenFile,
        revision: &Revision,
        change_type: &str,
        verb: &str,
    ) -> Result<u32> {
        ensure!(!revision.comment.trim().is_empty(), "a new version needs a comment that says why");
        let was = super::find(&self.catalog, key)?.version();
        let version = was.checked_add(1).context("its version can't be raised any further")?;
        let mut entry = self.history_entry(version, change_type, revision.comment.trim());
        let intent = revision.intent.as_ref().map(|intent| self.link_from(intent, key)).transpose()?;
        if let Some(feedback) = &revision.feedback {
            entry["feedback_source"] = json!(feedback);
        }
        if let Some(intent) = &intent {
            entry["intent"] = json!(intent);
        }
        let editor = &mut file.editor;
        let edit = || {
            editor.put("/version", version.into())?;
            editor.put("/updated_at", json!(self.by.time))?;
            editor.add("/version_history", entry)?;
            if let Some(intent) = &intent {
                editor.include("/derived_from", intent)?;
            }
            anyhow::Ok(())
        };
        edit().with_context(|| format!("can't edit {}", file.path.display()))?;

        let source = revision.feedback.iter().map(|it| ("Feedback-Source", it.agent.as_deref().unwrap_or(&it.stage)));
        let origin = source.chain(intent.iter().map(|intent| ("Intent", intent.as_str())));
        let trailers: Vec<_> = origin.chain([("Change-Type", change_type), ("Requirement", key.as_str())]).collect();
        let issue = revision.feedback.as_ref().map_or("", |feedback| &feedback.issue);
        self.message =
            message(&format!("{verb} {key} v{was}→v{version}"), &format!("{}\n\n{issue}", revision.comment), &trailers);
        Ok(version)
    }
}
