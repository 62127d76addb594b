//! A value that no log, error or reply may show.

use std::fmt;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Secret {
    Given(String),
    /// Read for each use, because secrets are rotated.
    File(PathBuf),
}

impl Secret {
    /// As it is now, whatever becomes of its file.
    pub fn pinned(&self) -> Result<Self> {
        self.reveal().map(Self::Given)
    }

    pub fn reveal(&self) -> Result<String> {
        match self {
            Self::Given(secret) => Ok(secret.clone()),
            Self::File(path) => {
                ensure!(!path.to_string_lossy().contains("://"), "a `_file` setting holds a URL, not a file's name");
                let text = crate::requirement::yaml::read_text(path)
                    .with_context(|| format!("can't read {}", path.display()))?;
                ensure!(!text.trim().is_empty(), "{} is empty", path.display());
                Ok(text.trim().to_owned())
            }
        }
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(secret)")
    }
}
