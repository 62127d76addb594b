//! Writing what a trace has found into the requirements. Links are no content, so no version is raised.

use anyhow::{Context, Result};
use serde_json::json;

use super::{Live, Matrix, MatrixRow, Scan};
use crate::intent::items;
use crate::requirement::edit::{Editor, Refused};
use crate::requirement::{Artifact, Key};
use crate::stage::{self, ChangeSet};

impl ChangeSet<'_> {
    /// Returns the matrix, and the requirements that have changed.
    pub fn record_trace(&mut self, scan: &Scan, live: Option<&Live>) -> Result<(Matrix, Vec<Key>)> {
        let matrix = Matrix::of(&self.catalog, &self.index, &self.intents, scan, live);
        let mut changed = Vec::new();
        for row in &matrix.requirements {
            let before = stage::find(&self.catalog, &row.id)?;
            let listed = Artifact::ALL.map(|kind| (kind, before.artifacts(&[kind])));
            let has_proof_changed = row.production != before.is_validated_in_production();
            if !has_proof_changed && listed.iter().all(|(kind, links)| row.links[kind] == *links) {
                continue;
            }
            let mut file = self.open(&row.id)?;
            write_row(&mut file.editor, row, &listed, has_proof_changed)
                .with_context(|| format!("can't edit {}", file.path.display()))?;
            let were = before.artifacts(&Artifact::ALL);
            let are = row.links_to(&Artifact::ALL);
            let copied = self.index.traced.entry(row.id.clone()).or_default();
            copied.retain(|link| are.contains(&link.as_str()));
            copied.extend(are.into_iter().map(str::to_owned).filter(|link| !were.contains(link)));
            if file.has_changed() {
                changed.push(row.id.clone());
            }
            self.update(file);
        }
        self.index.traced.retain(|_, copied| !copied.is_empty());
        self.message = "trace: Record the links of requirements".to_owned();
        Ok((matrix, changed))
    }
}

fn write_row(
    file: &mut Editor,
    row: &MatrixRow,
    listed: &[(Artifact, Vec<String>)],
    has_proof_changed: bool,
) -> Result<(), Refused> {
    for (kind, links) in listed {
        let pointer = format!("/{}", kind.path().replace('.', "/"));
        let wanted = &row.links[kind];
        let mut new: Vec<_> = wanted.iter().filter(|link| !links.contains(link)).collect();
        for gone in links.iter().filter(|link| !wanted.contains(link)) {
            let items = items(file.value().pointer(&pointer).unwrap_or_default());
            let count = items.len();
            let index = items.iter().position(|item| item == gone);
            let source = |link: &str| link.rsplit_once(':').map(|(file, _)| file.to_owned());
            let moved = new.iter().position(|link| source(link) == source(gone));
            match (index, moved) {
                // A tag that has moved takes the place of its old entry, and so keeps its comment.
                (Some(index), Some(moved)) => file.put(&format!("{pointer}/{index}"), json!(new.remove(moved)))?,
                // An entry that can't go without a comment stays, and is that person's from now on.
                (Some(index), None) if count > 1 => drop(file.remove(&pointer, index)),
                _ if count <= 1 => drop(file.put(&pointer, json!([]))),
                _ => {}
            }
        }
        for link in new {
            file.add(&pointer, json!(link))?;
        }
    }
    if has_proof_changed { file.put("/validated_by/production", row.production.into()) } else { Ok(()) }
}
