//! The matrix from intent to requirement to design, tasks, code and tests, and on to the live verdict.

mod gaps;
mod live;
mod record;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Serialize;

pub use gaps::{Figure, Gap, Orphan};
pub use live::{Live, LiveVerdict};

use super::Workspace;
use crate::requirement::tags::{self, Tag};
use crate::requirement::{Artifact, Catalog, Index, Key, RequirementFile};
use crate::{intent, objective};

/// The tags that were found in source files.
pub struct Scan {
    tags: Vec<Tag>,
    /// What links start from: the project, and each folder that was searched outside it.
    roots: Vec<PathBuf>,
    searched: Vec<PathBuf>,
}

#[derive(Debug, Serialize)]
pub struct MatrixRow {
    pub id: Key,
    pub title: String,
    pub status: String,
    pub intents: BTreeSet<String>,
    #[serde(flatten)]
    pub links: BTreeMap<Artifact, Vec<String>>,
    pub verdict: Option<LiveVerdict>,
    pub production: bool,
}

impl MatrixRow {
    pub fn links_to(&self, kinds: &[Artifact]) -> Vec<&str> {
        let mut seen = BTreeSet::new();
        kinds
            .iter()
            .filter_map(|kind| self.links.get(kind))
            .flatten()
            .map(String::as_str)
            .filter(|it| seen.insert(*it))
            .collect()
    }
}

#[derive(Debug, Serialize)]
pub struct Matrix {
    pub requirements: Vec<MatrixRow>,
    pub gaps: Vec<Gap>,
    pub orphans: Vec<Orphan>,
    pub quality: BTreeMap<&'static str, Figure>,
}

impl Workspace {
    /// Searches `folders`, or else the whole project.
    pub fn scan(&self, folders: &[PathBuf]) -> Result<Scan> {
        let project = self.project();
        let mut scan = Scan { tags: Vec::new(), roots: vec![project.clone()], searched: Vec::new() };
        let skipped: Vec<_> =
            [&self.requirements, &self.intents].iter().filter_map(|it| it.canonicalize().ok()).collect();
        for named in folders.iter().chain(folders.is_empty().then_some(&project)) {
            let unreadable = || format!("can't search {}", named.display());
            let folder = named.canonicalize().with_context(unreadable)?;
            ensure!(folder.is_dir(), "{} is not a folder", named.display());
            let root = if folder.starts_with(&project) { &project } else { &folder };
            scan.tags.extend(tags::scan(&folder, root, skipped.clone()).with_context(unreadable)?);
            scan.roots.push(root.clone());
            scan.searched.push(folder);
        }
        scan.tags = tags::resolve(scan.tags, &self.catalog_so_far()?);
        scan.tags.sort_by(|a, b| (&a.key, &a.file, a.line, a.kind).cmp(&(&b.key, &b.file, b.line, b.kind)));
        scan.tags.dedup_by(|a, b| (&a.key, &a.file, a.line, a.kind) == (&b.key, &b.file, b.line, b.kind));
        Ok(scan)
    }
}

impl Scan {
    /// A feature file is a test too.
    fn links(&self, key: &Key, kind: Artifact) -> Vec<String> {
        let from_key = &self.tags[self.tags.partition_point(|tag| tag.key.as_str() < key.as_str())..];
        let own = from_key.iter().take_while(|tag| tag.key == key.as_str());
        own.filter(|tag| tag.kind == kind || (tag.kind, kind) == (Artifact::SystemTests, Artifact::Tests))
            .map(Tag::link)
            .collect()
    }

    fn locate(&self, file: &Path) -> Option<PathBuf> {
        self.roots.iter().map(|root| root.join(file)).find(|path| path.exists())
    }

    /// Whether a tag at this link would have been found.
    fn covers(&self, link: &str) -> bool {
        let file = Path::new(link.rsplit_once(':').map_or(link, |(file, _)| file));
        let places = self
            .locate(file)
            .map_or_else(|| self.roots.iter().map(|root| root.join(file)).collect(), |path| vec![path]);
        places.iter().any(|path| self.searched.iter().any(|folder| path.starts_with(folder)))
    }

    /// What a file's list should hold: people's entries, and the tags as they are now.
    fn merged(&self, key: &Key, file: &RequirementFile, kind: Artifact, index: &Index) -> Vec<String> {
        let mut links = file.artifacts(&[kind]);
        let found = self.links(key, kind);
        let was_copied = |link: &String| index.traced.get(key).is_some_and(|copied| copied.contains(link));
        links.retain(|link| found.contains(link) || !was_copied(link) || !self.covers(link));
        let new: Vec<_> = found.into_iter().filter(|link| !links.contains(link)).collect();
        [links, new].concat()
    }
}

impl Matrix {
    pub fn of(catalog: &Catalog, index: &Index, intents: &intent::Folder, scan: &Scan, live: Option<&Live>) -> Self {
        let compiled = objective::compile(catalog);
        let mut naming = BTreeMap::<Key, BTreeSet<String>>::new();
        for intent in intents.all() {
            for key in intent.requirements() {
                naming.entry(key).or_default().insert(intent.id().to_owned());
            }
        }
        let mut verdicts = live.map(|live| live.verdicts(&compiled.models)).unwrap_or_default();
        let current: Vec<_> = catalog.requirements().filter(|(_, file)| !file.has_status("deprecated")).collect();
        let rows = current.iter().map(|(key, file)| {
            let verdict = verdicts.remove(key);
            let origins = file.texts("derived_from").into_iter().map(str::to_owned);
            MatrixRow {
                id: key.clone(),
                title: file.title().to_owned(),
                status: file.text_at("status").unwrap_or_default().to_lowercase(),
                intents: origins.chain(naming.remove(key).unwrap_or_default()).collect(),
                links: Artifact::ALL.map(|kind| (kind, scan.merged(key, file, kind, index))).into(),
                production: verdict.as_ref().and_then(|it| it.is_met).unwrap_or(file.is_validated_in_production()),
                verdict,
            }
        });
        let requirements: Vec<_> = rows.collect();
        let has_model = |key: &Key| compiled.origins.contains_key(key);
        let paired: Vec<_> =
            requirements.iter().zip(current).map(|(row, (key, file))| (row, file, has_model(&key))).collect();
        Self {
            gaps: gaps::find(&paired, catalog, intents, scan),
            orphans: gaps::orphans(catalog, &scan.tags),
            quality: gaps::quality(&paired),
            requirements,
        }
    }
}
