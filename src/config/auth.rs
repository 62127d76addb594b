//! The `auth` section: tokens, and the role that each grants.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use super::values::secret;
use crate::secret::Secret;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccessRole {
    Ingest,
    Read,
    /// It may do all that the others may.
    Admin,
}

impl AccessRole {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ingest => "ingest",
            Self::Read => "read",
            Self::Admin => "admin",
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Access {
    /// A secret may hold several tokens, one a line, so that they can be rotated.
    pub tokens: Vec<(AccessRole, Secret)>,
    pub allow_anonymous: bool,
    /// The names by which a proxy or a container reaches a monitor on loopback.
    pub allowed_hosts: Vec<String>,
}

impl Access {
    /// One token closes every role, so that forgetting another leaves nothing open by accident.
    pub fn is_open(&self, role: AccessRole) -> bool {
        let has_token = self.tokens.iter().any(|(granted, _)| *granted == role);
        self.tokens.is_empty() || (self.allow_anonymous && role != AccessRole::Admin && !has_token)
    }

    /// One that may act in `role`, for a command that talks to the monitor.
    pub fn token_for(&self, role: AccessRole) -> Option<String> {
        let mut readable = self.secrets_for(role).filter_map(|secret| secret.reveal().ok());
        readable.find_map(|tokens| Some(tokens.lines().next()?.trim().to_owned()))
    }

    pub(super) fn secrets_for(&self, role: AccessRole) -> impl Iterator<Item = &Secret> {
        let granting = move |role| self.tokens.iter().filter(move |(granted, _)| *granted == role);
        [role, AccessRole::Admin].into_iter().flat_map(granting).map(|(_, secret)| secret)
    }

    /// A file that can't be read any more grants nothing.
    pub fn read_tokens(&self) -> Vec<(AccessRole, String)> {
        let mut tokens = Vec::new();
        for (role, secret) in &self.tokens {
            let text = secret.reveal().unwrap_or_default();
            let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
            tokens.extend(lines.map(|token| (*role, token.to_owned())));
        }
        tokens
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Auth")]
pub struct AuthSection {
    ingest_token_file: Option<PathBuf>,
    read_token_file: Option<PathBuf>,
    admin_token_file: Option<PathBuf>,
    pub allow_anonymous: bool,
}

impl AuthSection {
    /// No flag takes a token, because every user of the machine can read a command line.
    pub fn tokens(&self, base: &Path) -> Result<Vec<(AccessRole, Secret)>> {
        let mut tokens = Vec::new();
        for (role, file) in [
            (AccessRole::Ingest, &self.ingest_token_file),
            (AccessRole::Read, &self.read_token_file),
            (AccessRole::Admin, &self.admin_token_file),
        ] {
            let name = format!("HOMEOSTAT_{}_TOKEN", role.name().to_uppercase());
            let given = std::env::var(&name).ok();
            let named = std::env::var_os(format!("{name}_FILE")).map(PathBuf::from);
            let from_environment = secret("token", given, named, Path::new("")).with_context(|| name.clone())?;
            let from_environment = from_environment.map(|token| match token {
                Secret::File { path, .. } => Secret::File { setting: format!("{name}_FILE"), path },
                given => given,
            });
            let from_settings = secret(&format!("{}_token", role.name()), None, file.clone(), base)?;
            if let Some(token) = from_environment.or(from_settings) {
                tokens.push((role, token));
            }
        }
        Ok(tokens)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn anonymous_use_opens_only_roles_without_a_token_and_never_admin() {
        let open = |allow_anonymous| {
            let access = Access {
                tokens: vec![(AccessRole::Read, Secret::Given("t".into()))],
                allow_anonymous,
                ..Access::default()
            };
            [AccessRole::Ingest, AccessRole::Read, AccessRole::Admin].map(|role| access.is_open(role))
        };
        assert_eq!((open(false), open(true)), ([false; 3], [true, false, false]));
    }
}
