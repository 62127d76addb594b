//! Rules about what has changed since a commit: content needs a new version, and keys are for ever.

use std::path::Path;

use anyhow::Result;
use serde_json::Value;

use crate::requirement::catalog::is_requirement_path;
use crate::requirement::{Catalog, Finding, Key, Problems, RequirementFile, files, git};

/// These record what has become of a requirement, and not what it asks for.
const BOOKKEEPING: [&str; 6] =
    ["version", "updated_at", "version_history", "implemented_by", "validated_by", "imported"];

pub fn changes_since(reference: &str, path: &Path, catalog: &Catalog) -> Result<Vec<Finding>> {
    let (folder, within) = match path.file_name().filter(|_| path.is_file()) {
        Some(name) => (files::folder_of(path), name.to_string_lossy()),
        None => (path, ".".into()),
    };
    let commit = git::commit_of(reference, folder)?;
    let diff = ["diff", "--name-only", "-z", "--relative", "--no-renames", "--diff-filter=a", &commit, "--", &within];
    let mut findings = Vec::new();
    for name in git::text(folder, &diff)?.split('\0').filter(|name| is_requirement_path(Path::new(name))) {
        let old = RequirementFile::at(&commit, folder, name)?;
        findings.extend(old.key().map(|key| compare(&key, &old, catalog, reference)).into_iter().flatten());
    }
    Ok(findings)
}

fn compare(key: &Key, old: &RequirementFile, catalog: &Catalog, reference: &str) -> Vec<Finding> {
    let mut problems = Problems::default();
    let span = |file: &RequirementFile, path| file.root().map_or(0..0, |root| root.get(path).span());
    let is_broken_now = || catalog.all().any(|file| file.root().is_none() && file.stem() == key.as_str());
    let Some(new) = catalog.find(key) else {
        let remedy = format!("bring it back, and retire it with `homeostat req archive {key}`");
        problems.error("key-vanished", span(old, "id"), format!("{key} was here at {reference}, and is gone"), remedy);
        return if is_broken_now() { Vec::new() } else { old.findings(&problems) };
    };
    let was = old.version();
    let is = new.version();
    let changed = match (old.value(), new.value()) {
        (Ok(Value::Object(old)), Ok(Value::Object(new))) => {
            let names = new.keys().chain(old.keys().filter(|name| !new.contains_key(*name)));
            let differs = |name: &&String| old.get(*name) != new.get(*name) && !BOOKKEEPING.contains(&name.as_str());
            names.filter(differs).map(|name| format!("`{name}`")).collect()
        }
        _ => Vec::new(),
    };
    if is < was {
        let message = format!("the version of {key} was {was} at {reference}, and has fallen");
        problems.error("unversioned-change", span(new, "version"), message, format!("raise it above {was}"));
    } else if is == was && !changed.is_empty() {
        let message =
            format!("{key} is still at version {is}, but since {reference} it has changed in {}", changed.join(", "));
        let remedy = format!("record the change with `homeostat req refine {key} --comment …`");
        problems.error("unversioned-change", span(new, "version"), message, remedy);
    }
    new.findings(&problems)
}
