//! JSON Schemas for the files that people edit. They are kept as YAML, which is easier to read.

use std::io;

use serde_json::Value;

use crate::requirement::yaml;

pub fn requirement() -> io::Result<Value> {
    yaml::from_text(include_str!("requirement.schema.yml"))
}

pub fn intent() -> io::Result<Value> {
    yaml::from_text(include_str!("intent.schema.yml"))
}
