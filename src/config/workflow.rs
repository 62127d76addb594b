//! The settings of `homeostat workflow`. They share the file, and the monitor reads none of them.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use super::values::Interval;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Workflow")]
pub struct WorkflowSection {
    /// The command that writes each phase. Without one, a person does.
    pub author: CommandLine,
    /// How often the author may try again before a person must look.
    pub max_revisions: Option<u8>,
    /// `{junit}` in it is where to write JUnit XML.
    pub test_command: CommandLine,
    /// Where the test command writes JUnit XML, if it can't be told.
    pub junit: Option<PathBuf>,
    /// Patterns of the files that hold tests.
    pub test_paths: Option<Vec<String>>,
    /// Commands that must succeed in the end, such as a linter.
    pub checks: Vec<CommandLine>,
    /// For each command.
    pub timeout: Option<Interval>,
    /// How long the breached requirement must have been ok.
    pub ok_for: Option<Interval>,
}

/// A program and its arguments, as a list or on one line. No shell reads it.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(try_from = "serde_json::Value")]
#[schemars(with = "serde_json::Value", extend("type" = ["array", "string"]))]
#[schemars(rename = "Words")]
pub struct CommandLine(pub Vec<String>);

impl TryFrom<serde_json::Value> for CommandLine {
    type Error = &'static str;

    fn try_from(value: serde_json::Value) -> Result<Self, Self::Error> {
        let text = |it: &serde_json::Value| it.as_str().map_or_else(|| it.to_string(), str::to_owned);
        match &value {
            serde_json::Value::Array(words) if words.iter().all(|it| !it.is_object() && !it.is_array()) => {
                Ok(Self(words.iter().map(text).collect()))
            }
            serde_json::Value::Array(_) | serde_json::Value::Object(_) => {
                Err("a command is a list of words; put quotes around one that has braces")
            }
            line => match shlex::split(&text(line)).ok_or("this command has a quote that is not closed")? {
                words if words.iter().any(|it| ["|", "||", "&&", ";", ">", "<", ">>"].contains(&it.as_str())) => {
                    Err("no shell reads this command; put it in a script")
                }
                words => Ok(Self(words)),
            },
        }
    }
}
