//! Writing an intent, and deciding on one.

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::change_set::unwritable;
use super::{Signature, Workspace};
use crate::intent::{IntentDecision, Stored};
use crate::requirement::edit::layout::in_blocks;
use crate::requirement::files::{self, Draft};
use crate::requirement::{Key, single_spaced};

const MAX_TITLE_CHARS: usize = 200;

pub struct NewIntent {
    pub title: String,
    pub description: Option<String>,
    pub domain: Option<String>,
    pub priority: String,
    pub criteria: Vec<String>,
}

impl Workspace {
    /// Gives an intent a new status. Returns the intent as it was, the decision, and whether that changed anything.
    pub fn decide(
        &self,
        id: &str,
        decide: impl FnOnce(&Stored) -> Result<IntentDecision>,
        comment: Option<&str>,
        by: &Signature,
    ) -> Result<(Stored, IntentDecision, bool)> {
        let _turn = files::take_turn(&self.intents);
        let intents = self.read_intents();
        let intent = intents.find(id)?;
        let (mut file, decision) = (intent.open()?, decide(intent)?);
        decision
            .record((intent, &intents), &mut file, &by.author, comment, by.time)
            .with_context(|| file.path.display().to_string())?;
        if file.has_changed() {
            by.check_can_commit(&self.intents)?;
            file.draft().and_then(Draft::put_in_place).with_context(|| unwritable(&file.path))?;
            let heading = format!("intent: Mark {} as {}", intent.id(), decision.status());
            by.commit(&self.intents, &[&file.path], &format!("{heading}\n\n{}", comment.unwrap_or_default()))?;
        }
        Ok((intent.clone(), decision, file.has_changed()))
    }

    /// Writes a person's intent, as a draft.
    pub fn add_intent(&self, new: &NewIntent, by: &Signature) -> Result<Stored> {
        let title = single_spaced(&new.title);
        ensure!(
            (1..=MAX_TITLE_CHARS).contains(&title.chars().count()),
            "a title has 1 to {MAX_TITLE_CHARS} characters"
        );
        let domain = new.domain.as_ref().map(|it| it.trim().to_uppercase());
        ensure!(domain.as_deref().is_none_or(Key::is_domain), "a domain is a word in capitals, such as PAY");
        by.check_can_commit(&self.intents)?;
        std::fs::create_dir_all(&self.intents).with_context(|| unwritable(&self.intents))?;
        let _turn = files::take_turn(&self.intents);
        let prefix = format!("INT-{}-", by.time.timestamp().strftime("%Y%m%d"));
        let number = |it: &Stored| it.id().to_uppercase().strip_prefix(&prefix)?.parse::<u32>().ok();
        let highest = self.read_intents().all().filter_map(number).max().unwrap_or_default();
        let id = format!("{prefix}{:03}", highest.saturating_add(1));
        let criteria = new.criteria.iter().map(|it| json!({"criterion": it, "testable": true}));
        let mut intent = json!({
            "id": id,
            "title": title,
            "description": new.description,
            "domain": domain,
            "classification": {"priority": new.priority},
            "source": {"type": "human", "author": by.author, "timestamp": by.time},
            "status": "draft",
            "status_history": [{"status": "draft", "timestamp": by.time, "author": by.author}],
            "acceptance_criteria": Vec::from_iter(criteria),
            "derived_requirements": [],
            "version": 1,
            "created_at": by.time,
            "updated_at": by.time,
        });
        intent.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, it| !it.is_null()));
        let path = self.intents.join("human").join(format!("{id}.yml"));
        Draft::new_file(&path, &in_blocks(&intent)?)
            .and_then(Draft::put_in_place)
            .with_context(|| unwritable(&path))?;
        by.commit(&self.intents, &[&path], &format!("intent: Add {id}\n\n{title}"))?;
        Ok(Stored::read(&path, None))
    }
}
