//! One command's edits. They are all checked and drafted before any file is touched.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::Workspace;
use crate::intent;
use crate::requirement::edit::OpenFile;
use crate::requirement::files::{self, Draft};
use crate::requirement::{Catalog, Finding, Index, Key, KnownIntents, RequirementFile, git, single_spaced, test_paths};
use crate::telemetry::Time;

/// Who makes a change and when, and whether they want it committed.
#[derive(Clone, Debug)]
pub struct Signature {
    pub author: String,
    pub time: Time,
    pub commits: bool,
}

impl Signature {
    pub(super) fn check_can_commit(&self, folder: &Path) -> Result<()> {
        if !self.commits {
            return Ok(());
        }
        let nearest = folder.ancestors().find(|it| it.is_dir()).unwrap_or(Path::new("."));
        for arguments in [["rev-parse", "--show-toplevel"], ["var", "GIT_COMMITTER_IDENT"]] {
            git::run(nearest, &arguments).context("--commit can't work here")?;
        }
        let inner = Path::new(".").join(folder.strip_prefix(nearest).unwrap_or(folder)).join("any.yml");
        ensure!(!git::is_ignored(nearest, &inner), "--commit can't work here: git ignores {}", folder.display());
        Ok(())
    }

    pub(super) fn commit(&self, folder: &Path, files: &[&Path], message: &str) -> Result<()> {
        if self.commits {
            git::commit(folder, files, message).context("the files are changed, but not committed")
        } else {
            Ok(())
        }
    }
}

enum FileWrite {
    New(PathBuf, String),
    Edit(OpenFile),
    /// From where, to where, and with which text.
    Move(PathBuf, PathBuf, String),
}

impl FileWrite {
    fn paths(&self) -> Vec<&Path> {
        match self {
            Self::New(path, _) | Self::Edit(OpenFile { path, .. }) => vec![path],
            Self::Move(from, to, _) => vec![from, to],
        }
    }
}

pub struct ChangeSet<'a> {
    pub(super) workspace: &'a Workspace,
    pub(super) by: &'a Signature,
    /// As it will be.
    pub catalog: Catalog,
    pub(super) index: Index,
    pub(super) intents: intent::Folder,
    writes: Vec<FileWrite>,
    intent_edits: Vec<OpenFile>,
    /// What the author should look at next, though no rule is broken.
    pub remarks: Vec<String>,
    /// For the commit of the requirements.
    pub(super) message: String,
}

impl Workspace {
    /// Makes the edits of `work` and brings the index up to date, or else changes nothing. Returns
    /// what `work` does, and the findings to tell the author of.
    pub fn change<T>(
        &self,
        by: &Signature,
        work: impl Fn(&mut ChangeSet<'_>) -> Result<T>,
    ) -> Result<(T, Vec<Finding>)> {
        by.check_can_commit(&self.requirements)?;
        if !self.requirements.exists() {
            // Only a folder can be locked, and one that is refused must leave none behind.
            let (has_writes, _) = self.preview(by, |change| work(change).map(|_| !change.writes.is_empty()))?;
            ensure!(has_writes, "there is no requirements folder {}", self.requirements.display());
            fs::create_dir_all(&self.requirements).with_context(|| unwritable(&self.requirements))?;
        }
        ensure!(self.requirements.is_dir(), "{} is not a folder", self.requirements.display());
        let is_one_folder = self.intents.canonicalize().ok() == self.requirements.canonicalize().ok();
        let _turns = (files::take_turn(&self.requirements), (!is_one_folder).then(|| files::take_turn(&self.intents)));
        let mut change = ChangeSet::new(self, by, self.catalog()?);
        let before = change.findings();
        let outcome = work(&mut change)?;
        let warnings = change.new_findings(before)?;
        change.save().map(|()| (outcome, warnings))
    }

    /// Empty where there is no folder yet.
    pub fn catalog_so_far(&self) -> Result<Catalog> {
        if self.requirements.exists() { self.catalog() } else { Ok(Catalog::default()) }
    }

    /// What `change` would return. It changes nothing.
    pub fn preview<T>(
        &self,
        by: &Signature,
        work: impl Fn(&mut ChangeSet<'_>) -> Result<T>,
    ) -> Result<(T, Vec<Finding>)> {
        let mut change = ChangeSet::new(self, by, self.catalog_so_far()?);
        let before = change.findings();
        Ok((work(&mut change)?, change.new_findings(before)?))
    }
}

impl<'a> ChangeSet<'a> {
    /// Has the commit name all the new requirements, and not only the last.
    pub fn describe_as_one<'k>(&mut self, what: &str, keys: impl Iterator<Item = &'k Key>) {
        let trailers: Vec<_> = keys.map(|key| ("Requirement", key.as_str())).collect();
        let heading = format!("create: Add {} drafts", trailers.len());
        self.message = message(&heading, what, &[&[("Change-Type", "created")], &trailers[..]].concat());
    }

    fn new(workspace: &'a Workspace, by: &'a Signature, catalog: Catalog) -> Self {
        let index = Index::read(&workspace.requirements);
        let intents = workspace.read_intents();
        Self {
            workspace,
            by,
            catalog,
            index,
            intents,
            writes: Vec::new(),
            intent_edits: Vec::new(),
            remarks: Vec::new(),
            message: String::new(),
        }
    }

    pub(super) fn open(&self, key: &Key) -> Result<OpenFile> {
        let path = &super::find(&self.catalog, key)?.path;
        ensure!(self.catalog.files.iter().any(|file| file.path == *path), "{key} is archived, and changes no more");
        let copy = self.catalog.files.iter().find(|file| file.key().as_ref() == Some(key) && file.path != *path);
        if let Some(copy) = copy {
            bail!("both {} and {} have the id {key}; keep one", path.display(), copy.path.display());
        }
        let named = path.file_stem().and_then(|stem| Key::parse(stem.to_str()?)).filter(|named| named != key);
        if let Some(named) = named {
            bail!("{} holds {key}, but an id never changes; make it {named} again", path.display());
        }
        OpenFile::read(path).with_context(|| format!("can't edit {}", path.display()))
    }

    pub(super) fn create(&mut self, path: PathBuf, text: String) {
        self.catalog.files.push(RequirementFile::parse(path.clone(), text.clone()));
        self.writes.push(FileWrite::New(path, text));
    }

    pub(super) fn update(&mut self, file: OpenFile) {
        if file.has_changed() {
            self.note(&file, file.path.clone());
            self.writes.push(FileWrite::Edit(file));
        }
    }

    pub(super) fn move_to(&mut self, file: OpenFile, path: PathBuf) {
        self.catalog.files.retain(|known| known.path != file.path);
        self.note(&file, path.clone());
        self.writes.push(FileWrite::Move(file.path, path, file.editor.text().to_owned()));
    }

    /// Moves a requirement's tests to beside its new place.
    pub(super) fn move_tests(&mut self, from: &Path, to: &Path) -> Result<()> {
        for (tests, place) in test_paths(from).into_iter().zip(test_paths(to)).filter(|(it, _)| it.is_file()) {
            let text = fs::read_to_string(&tests).with_context(|| format!("can't read {}", tests.display()))?;
            self.writes.push(FileWrite::Move(tests, place, text));
        }
        Ok(())
    }

    fn note(&mut self, file: &OpenFile, path: PathBuf) {
        let text = file.editor.text().trim_start_matches('\u{feff}').to_owned();
        self.catalog.put(&self.workspace.requirements, RequirementFile::parse(path, text));
    }

    /// Lists a requirement in an intent. Returns the intent's id as it is spelled there.
    pub(super) fn link_from(&mut self, intent: &str, key: &Key) -> Result<String> {
        let intent = self.intents.find(intent)?;
        ensure!(!intent.has_status("rejected"), "{} is rejected, so no work comes of it", intent.id());
        let mut file = intent.open()?;
        intent::link(&mut file, key, self.by.time).with_context(|| format!("can't edit {}", file.path.display()))?;
        if file.has_changed() {
            self.intent_edits.push(file);
        }
        Ok(intent.id().to_owned())
    }

    fn findings(&self) -> Vec<Finding> {
        super::findings(&self.catalog, &KnownIntents::load(&self.workspace.intents), |_| Vec::new())
    }

    /// Refuses errors that were not there before. Lines move, so a finding is known by its words.
    /// Returns the new warnings, and the errors that remain in the files that are written.
    fn new_findings(&self, before: Vec<Finding>) -> Result<Vec<Finding>> {
        let all = if self.writes.is_empty() { Vec::new() } else { self.findings() };
        let words = |it: &Finding| (it.file.clone().into_os_string(), it.code.clone(), it.message.clone());
        let mut counts = BTreeMap::<_, usize>::new();
        before.iter().for_each(|old| *counts.entry(words(old)).or_default() += 1);
        let (found, mut old): (Vec<_>, Vec<_>) = all.into_iter().partition(|new| {
            counts.get_mut(&words(new)).filter(|count| **count > 0).map(|count| *count -= 1).is_none()
        });
        old.retain(|it| it.is_error() && self.writes.iter().any(|write| write.paths().contains(&it.file.as_path())));
        let errors: Vec<_> = found.iter().filter(|finding| finding.is_error()).map(ToString::to_string).collect();
        ensure!(
            errors.is_empty(),
            "nothing was changed, because the result would have new errors:\n{}",
            errors.join("\n")
        );
        Ok([found, old].concat())
    }

    /// Requirements go first. After a crash, running the command again adds the links that are missing.
    fn save(self) -> Result<()> {
        let index = self.index.update(&self.catalog, &self.by.time.to_string())?;
        let of_requirements = self.writes.iter().map(|write| match write {
            FileWrite::New(path, text) => (path, Draft::new_file(path, text)),
            FileWrite::Edit(file) => (&file.path, file.draft()),
            FileWrite::Move(from, to, text) => (to, Draft::moving(from, to, text)),
        });
        let of_intents = self.intent_edits.iter().map(|file| (&file.path, file.draft()));
        let of_index = index.iter().map(|text| (&self.index.path, Draft::over(&self.index.path, text)));
        let drafts = of_requirements.chain(of_intents).chain(of_index).map(|(path, draft)| {
            draft.and_then(|draft| draft.check().map(|()| (path, draft))).with_context(|| unwritable(path))
        });
        let drafts: Vec<_> = drafts.collect::<Result<_>>()?;
        if !self.intent_edits.is_empty() {
            self.by.check_can_commit(&self.workspace.intents)?;
        }
        for (path, draft) in drafts {
            draft.put_in_place().with_context(|| unwritable(path))?;
        }
        for write in &self.writes {
            let FileWrite::Move(path, ..) = write else { continue };
            fs::remove_file(path).with_context(|| format!("can't remove {}", path.display()))?;
        }

        let Workspace { requirements, intents } = self.workspace;
        self.by.commit(
            requirements,
            &self.writes.iter().flat_map(FileWrite::paths).collect::<Vec<_>>(),
            &self.message,
        )?;
        for file in &self.intent_edits {
            let name = file.path.file_stem().unwrap_or_default().display();
            self.by.commit(intents, &[&file.path], &format!("intent: Link {name} to its requirements"))?;
        }
        self.by.commit(requirements, &[&self.index.path], "chore: Regenerate requirements index")
    }
}

pub fn unwritable(path: &Path) -> String {
    format!("can't write {}", path.display())
}

/// A commit message: `refine: Update KEY v1→v2 - what`, the rest of the comment, and trailers.
pub fn message(heading: &str, comment: &str, trailers: &[(&str, &str)]) -> String {
    let (first, rest) = comment.trim().split_once('\n').unwrap_or((comment.trim(), ""));
    let trailers: Vec<_> = trailers.iter().map(|(name, value)| format!("{name}: {}", single_spaced(value))).collect();
    format!("{heading} - {first}\n\n{}\n\n{}", rest.trim(), trailers.join("\n"))
}
