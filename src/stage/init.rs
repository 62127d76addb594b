//! A new workspace.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::json;

use super::change_set::unwritable;
use super::{NewRequirement, Signature, Workspace};
use crate::requirement::files::Draft;
use crate::requirement::{ARCHIVE_NAME, Index, Type, layout};

const EXAMPLE: &str = "The checkout service shall keep p95 checkout latency below 300 ms over 5 minutes.";

impl Workspace {
    /// Makes what is missing of the folders, an example, and the settings file `settings`. Returns what it made.
    pub fn init(&self, settings: Option<&std::path::Path>, by: &Signature) -> Result<Vec<PathBuf>> {
        let mut example = NewRequirement {
            kind: Type::NonFunctional,
            domain: "EXAMPLE".into(),
            title: String::new(),
            intent: None,
            known: json!({}),
        };
        example.state(EXAMPLE)?;
        let index = Some(Index::read(&self.requirements).path).filter(|path| !path.exists());
        let (first, _) = self.change(by, |change| {
            let is_new = change.index.last_keys(&change.catalog).is_empty() && change.catalog.files.is_empty();
            let key = is_new.then(|| change.add(&example)).transpose()?;
            Ok(key.and_then(|key| Some(change.catalog.find(&key)?.path.clone())))
        })?;
        let of_requirements =
            Type::ALL.map(Type::folder).into_iter().chain([ARCHIVE_NAME]).map(|it| self.requirements.join(it));
        let folders = of_requirements.chain(["human", "eco", "runtime"].map(|name| self.intents.join(name)));
        // Git keeps no folder that is empty.
        let keepers = folders.filter(|folder| !folder.exists()).map(|folder| (folder.join(".gitkeep"), String::new()));
        let text = layout::fill(
            include_str!("homeostat.yml"),
            &json!({"requirements": self.requirements.to_string_lossy(), "intents": self.intents.to_string_lossy()}),
        )?;
        let mut made: Vec<_> = first.into_iter().chain(index).collect();
        for (path, text) in keepers.chain(settings.map(|path| (path.to_owned(), text))) {
            Draft::new_file(&path, &text).and_then(Draft::put_in_place).with_context(|| unwritable(&path))?;
            made.push(path);
        }
        Ok(made)
    }
}
