//! Requirements from Markdown, which go on following it.

mod blocks;
mod entry;
mod matching;
mod merge;
mod model;
mod numbering;
mod old_key;
mod outline;
mod plan;
mod report;
mod source;

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

pub use report::{Outcome, Report, Vanished};
pub use source::Source;

use crate::intent::items;
use crate::requirement::edit::Editor;
use crate::requirement::{Key, single_spaced, template};
use crate::stage::{ChangeSet, Revision};
use entry::Entry;
use matching::{Known, Origin};
use merge::{Digests, Merge};
use numbering::Wish;
use plan::{Planner, Step};

const MAX_TITLE_CHARS: usize = 120;
/// The domain where neither a key nor a file's name gives one.
const GENERAL: &str = "GEN";

/// On one line, and cut after a word where it is long.
fn shortened(text: &str) -> String {
    let text = single_spaced(text);
    match text.char_indices().nth(MAX_TITLE_CHARS) {
        Some((end, _)) => format!("{}…", text[..end].rsplit_once(' ').map_or(&text[..end], |(start, _)| start)),
        None => text.trim_end_matches(['.', ':']).to_owned(),
    }
}

impl ChangeSet<'_> {
    pub fn import_markdown(&mut self, sources: &[Source], domain: Option<&str>) -> Result<Report> {
        // It may be one that was imported, and would be made again.
        if let Some(broken) = self.catalog.all().find(|file| file.root().is_none()) {
            bail!("{} can't be read; `homeostat check` says why", broken.path.display());
        }
        let project = self.workspace.project();
        let files: Vec<_> = sources.iter().map(|source| source.name_in(&project)).collect();
        let firsts =
            sources.iter().zip(&files).enumerate().filter(|(index, (_, file))| !files[..*index].contains(file));
        let sources: Vec<_> = firsts.map(|(_, (source, file))| (source, file.as_str())).collect();
        let placed =
            || sources.iter().flat_map(|(source, file)| source.entries.iter().map(move |it| (*source, *file, it)));
        let known = Known::all(&self.catalog);
        let entries: Vec<_> = placed().map(|(_, file, entry)| (file, entry)).collect();
        let partners = matching::partners(&entries, &files, &known, &project);

        let mut planner = Planner::new(&known);
        let mut steps = Vec::new();
        let mut wishes = Vec::new();
        for ((source, file, entry), partner) in placed().zip(&partners) {
            let step = match partner {
                None if entry.is_doubtful => Step::Skip(format!("\"{}\" has no key", entry.title())),
                _ => planner.step(file, source.prefix.as_deref(), entry, *partner),
            };
            if let Step::Create(alias) = &step {
                let fallback = source.prefix.as_deref().and_then(old_key::domain_of);
                wishes.push(Wish::of(entry, alias.as_deref(), domain, fallback.as_deref().unwrap_or(GENERAL))?);
            }
            steps.push(step);
        }
        let named = self.intents.all().flat_map(|intent| intent.requirements());
        let used = self.index.last_keys(&self.catalog).into_iter().chain(named);
        let old_keys = entries.iter().filter_map(|(_, entry)| Key::parse(entry.key.as_deref()?));
        let mut new_keys = numbering::keys(&wishes, used, old_keys)?.into_iter();

        let mut report = Report::default();
        for ((source, file, entry), step) in placed().zip(steps) {
            match step {
                Step::Skip(why) => report.skip(source, entry.line, why),
                Step::Create(alias) => {
                    let key = new_keys.next().context("a new requirement has no key")?;
                    self.create_from(&key, file, entry, alias.as_deref())?;
                    report.note(source, entry, &key, Outcome::Created, renaming(entry, alias.as_deref()));
                }
                Step::Update(index, alias) if !known[index].is_archived => {
                    let lost = planner.losses.remove(&index).unwrap_or_default();
                    let (outcome, remarks) = self.follow(&known[index], file, entry, alias.as_deref(), &lost)?;
                    report.note(source, entry, &known[index].key, outcome, remarks);
                }
                Step::Update(index, _) | Step::Leave(index) => {
                    let why = if known[index].is_archived { "it is archived" } else { "it has no `imported`" };
                    let remarks = vec![format!("{why}, so it does not follow the source")];
                    report.note(source, entry, &known[index].key, Outcome::Left, remarks);
                }
            }
        }
        for (index, lost) in planner.losses.iter().filter(|(index, _)| !known[**index].is_archived) {
            self.take_aliases(&known[*index], lost)?;
        }
        let paired: BTreeSet<_> = partners.into_iter().flatten().collect();
        for (_, it) in known.iter().enumerate().filter(|(index, it)| !paired.contains(index) && !it.is_archived) {
            if let Some(Origin { file, key, .. }) = it.origin.clone().filter(|origin| files.contains(&origin.file)) {
                report.vanished.push(Vanished { key: it.key.clone(), old_key: key, file });
            }
        }
        for (source, _) in &sources {
            source.skipped.iter().for_each(|(line, why)| report.skip(source, *line, why.clone()));
        }
        report.skipped.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
        self.message = report.commit_message();
        Ok(report)
    }

    fn create_from(&mut self, key: &Key, file: &str, entry: &Entry, alias: Option<&str>) -> Result<()> {
        let origin = Origin { file: file.to_owned(), key: entry.key.clone(), digests: Digests::of(&entry.values, key) };
        let mut values = entry.values.clone();
        if let Some(alias) = alias.filter(|alias| *alias != key.as_str()) {
            values["aliases"] = json!([alias]);
        }
        values["imported"] = origin.value();
        values["now"] = json!(self.by.time);
        values["version_history"] = json!([self.history_entry(1, "created", &format!("Imported from {file}"))]);
        let render = if entry.has_model() { template::render_with_model } else { template::render };
        let path = self.workspace.requirements.join(key.kind().folder()).join(format!("{key}.yml"));
        self.create(path, render(key, &values)?);
        Ok(())
    }

    /// Takes what has changed in the source and not here. Also returns what it could not take.
    fn follow(
        &mut self,
        known: &Known,
        source: &str,
        entry: &Entry,
        gained: Option<&str>,
        lost: &[String],
    ) -> Result<(Outcome, Vec<String>)> {
        let key = &known.key;
        let old = known.origin.as_ref().context("only what was imported follows a source")?;
        let mut new = Origin { file: source.into(), key: entry.key.clone(), digests: Digests::of(&entry.values, key) };
        if new == *old && lost.is_empty() {
            return Ok((Outcome::Unchanged, Vec::new()));
        }
        let mut file = self.open(key)?;
        let before = file.editor.value().clone();
        let Merge { digests, mut changed, mut conflicts, .. } =
            Merge::of(&mut file.editor, key, &old.digests, &entry.values);
        new.digests = digests;
        let mut edit = || {
            change_aliases(&mut file.editor, gained.filter(|alias| *alias != key.as_str()), lost)?;
            for (name, value) in new.value().as_object().into_iter().flatten() {
                file.editor.put(&format!("/imported/{name}"), value.clone())?;
            }
            anyhow::Ok(())
        };
        edit().with_context(|| format!("can't edit {}", file.path.display()))?;
        changed.extend((file.editor.value()["aliases"] != before["aliases"]).then_some("aliases"));
        conflicts.extend(renaming(entry, gained).into_iter().filter(|_| new.key != old.key));
        if new.digests.get("title") != old.digests.get("title") && !known.is_like(entry) {
            let title = before["title"].as_str().unwrap_or_default();
            conflicts.push(format!("it was \"{title}\"; if this is another requirement, review the whole file"));
        }
        let kept = metric_names(file.editor.value());
        let dropped = metric_names(&before).into_iter().filter(|name| !kept.contains(name));
        conflicts.extend(dropped.map(|name| format!("`{name}` is no longer measured")));
        if !changed.is_empty() {
            self.follow_limits(&before, &mut file)?;
            // Prose that still has the old limit is the source's, or is named above. Alert levels are a person's.
            conflicts.extend(self.remarks.drain(..).filter(|remark| remark.contains("acceptable_range")));
            let comment = format!("Imported from {source}, which has changed: {}", changed.join(", "));
            self.raise(key, &mut file, &Revision { comment, ..Revision::default() }, "refined", "refine: Update")?;
        }
        self.update(file);
        Ok((if changed.is_empty() { Outcome::Unchanged } else { Outcome::Updated }, conflicts))
    }

    /// For a requirement that its source has dropped, and whose number now belongs to another.
    fn take_aliases(&mut self, known: &Known, lost: &[String]) -> Result<()> {
        let mut file = self.open(&known.key)?;
        let edited = change_aliases(&mut file.editor, None, lost)
            .and_then(|()| Ok(file.editor.put("/imported/key", json!(null))?));
        edited.with_context(|| format!("can't edit {}", file.path.display()))?;
        let comment = format!("Its source now gives {} to another requirement", lost.join(", "));
        self.raise(&known.key, &mut file, &Revision { comment, ..Revision::default() }, "refined", "refine: Update")?;
        self.update(file);
        Ok(())
    }
}

fn metric_names(file: &Value) -> Vec<&str> {
    let metrics = items(&file["non_functional"]["homeostasis"]["target_state"]["metrics"]);
    metrics.iter().filter_map(|metric| metric["name"].as_str()).collect()
}

fn change_aliases(file: &mut Editor, gained: Option<&str>, lost: &[String]) -> Result<()> {
    if let Some(alias) = gained {
        file.include("/aliases", alias)?;
    }
    for alias in lost {
        let all = items(&file.value()["aliases"]);
        match all.iter().position(|it| it.as_str().is_some_and(|it| it.trim().to_uppercase() == *alias)) {
            Some(index) if all.len() > 1 => file.remove("/aliases", index)?,
            Some(_) => file.put("/aliases", json!([]))?,
            None => {}
        }
    }
    Ok(())
}

/// What to say where an old key could not become an alias as it is.
fn renaming(entry: &Entry, alias: Option<&str>) -> Vec<String> {
    let taken = entry.key.iter().filter(|key| alias != Some(key));
    let instead = alias.map_or("no alias".to_owned(), |alias| format!("the alias {alias}"));
    taken.map(|key| format!("{key} names another requirement, so this one has {instead}")).collect()
}
