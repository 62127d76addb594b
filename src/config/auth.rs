use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use super::values::secret;
use crate::secret::Secret;
use crate::server::http::auth::Role;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Auth")]
pub struct Entry {
    ingest_token_file: Option<PathBuf>,
    read_token_file: Option<PathBuf>,
    admin_token_file: Option<PathBuf>,
    pub allow_anonymous: bool,
}

impl Entry {
    /// No flag takes a token, because every user of the machine can read a command line.
    pub fn tokens(&self, base: &Path) -> Result<Vec<(Role, Secret)>> {
        let mut tokens = Vec::new();
        for (role, file) in [
            (Role::Ingest, &self.ingest_token_file),
            (Role::Read, &self.read_token_file),
            (Role::Admin, &self.admin_token_file),
        ] {
            let name = format!("HOMEOSTAT_{}_TOKEN", role.name().to_uppercase());
            let (given, named) =
                (std::env::var(&name).ok(), std::env::var_os(format!("{name}_FILE")).map(PathBuf::from));
            let from_environment = secret("token", given, named, Path::new("")).context(name)?;
            tokens.extend(
                from_environment.or(file.as_ref().map(|path| Secret::File(base.join(path)))).map(|it| (role, it)),
            );
        }
        Ok(tokens)
    }
}
