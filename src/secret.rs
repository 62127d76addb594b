//! A value that no log, error or reply may show.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Secret {
    Given(String),
    /// Read for each use, because secrets are rotated.
    File {
        setting: String,
        path: PathBuf,
    },
}

impl Secret {
    /// As it is now, whatever becomes of its file.
    pub fn pinned(&self) -> Result<Self> {
        self.reveal().map(Self::Given)
    }

    pub fn reveal(&self) -> Result<String> {
        match self {
            Self::Given(secret) => Ok(secret.clone()),
            Self::File { setting, path } => {
                let text = crate::requirement::yaml::read_text(path)
                    .with_context(|| format!("can't read {}", file_in(setting, path)))?;
                ensure!(!text.trim().is_empty(), "{} is empty", file_in(setting, path));
                Ok(text.trim().to_owned())
            }
        }
    }
}

/// How an error names the file of a `_file` setting. A name that no file has may be the secret itself.
pub fn file_in(setting: &str, path: &Path) -> String {
    match path.symlink_metadata() {
        Ok(_) => format!("{} (`{setting}`)", path.display()),
        Err(_) => format!("the file in `{setting}` (its name is not shown, in case it is a secret)"),
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(secret)")
    }
}
