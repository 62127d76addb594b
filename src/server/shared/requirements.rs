//! What the reloader hands to the evaluator, and what is kept of it across restarts.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::notify::Fault;
use crate::objective::{self, Compiled, Model};
use crate::requirement::{Catalog, Key, RequirementFile};

/// The file that each monitored requirement was last read from, and its text.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct LastGood {
    pub folder: String,
    /// Paths are relative to the folder.
    pub files: BTreeMap<Key, (String, Arc<str>)>,
}

impl LastGood {
    pub fn folder(&self) -> Option<&Path> {
        (!self.files.is_empty()).then(|| Path::new(&self.folder))
    }

    pub fn models(&self, adjust: fn(&mut Model)) -> Vec<Model> {
        self.files.values().filter_map(|(path, text)| model_in(path, text, adjust)).collect()
    }
}

/// Compiles one file by itself.
pub fn model_in(path: &str, text: &str, adjust: fn(&mut Model)) -> Option<Model> {
    let files = vec![RequirementFile::parse(path.into(), text.to_owned())];
    let mut model = objective::compile(&Catalog { files, archived: Vec::new() }).models.pop()?;
    adjust(&mut model);
    Some(model)
}

pub struct Loaded {
    pub compiled: Compiled,
    pub last_good: LastGood,
    pub faults: Vec<Fault>,
}
