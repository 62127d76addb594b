//! The commands that ask a running monitor, or act on it.

pub mod alert;
pub mod draft;
pub mod explain;
pub mod gate;
pub mod history;
pub mod series;
pub mod silence;
pub mod status;

use std::path::PathBuf;

use anyhow::Result;

use super::client::Address;
use crate::requirement::{Key, alias};

/// An argument in the form of a key or an alias.
fn name(text: &str) -> Result<String, String> {
    alias(text).map_or_else(|| Key::try_from(text.to_owned()).map(|key| key.to_string()), Ok)
}

/// The key that a person means. The requirement files here say which one an alias stands for.
fn key_named(name: &str, monitor: &Address, requirements: Option<PathBuf>) -> Result<Key> {
    if let Some(key) = Key::parse(name) {
        return Ok(key);
    }
    let folder = monitor.config(requirements)?.requirements().ok();
    folder.map(|folder| super::load(&folder)).transpose()?.unwrap_or_default().key_named(name)
}
