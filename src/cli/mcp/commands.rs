//! Running this program's own commands as children, and reading their JSON.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Output;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use crate::cli::refusal::{Refusal, UNUSABLE_INPUT};
use crate::objective::parse::duration::short_duration;

const MAX_AT_ONCE: usize = 8;

/// A command line. An agent's text can only be a flag's value or an operand, and never a command or a flag.
pub struct Line {
    words: Vec<OsString>,
    operand: Option<OsString>,
}

impl Line {
    pub fn new(fixed: &'static str) -> Self {
        Self { words: fixed.split(' ').chain(["--format=json"]).map(OsString::from).collect(), operand: None }
    }

    /// The flag is given once for each value.
    pub fn flag(mut self, name: &'static str, values: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.words
            .extend(values.into_iter().map(|value| OsString::from_iter([format!("--{name}=").into(), value.into()])));
        self
    }

    pub fn operand(self, operand: impl Into<OsString>) -> Self {
        Self { operand: Some(operand.into()), ..self }
    }
}

pub struct Commands {
    program: PathBuf,
    variables: Vec<(&'static str, OsString)>,
    timeout: Duration,
    turns: Semaphore,
}

impl Commands {
    pub fn new(variables: Vec<(&'static str, OsString)>, timeout: Duration) -> Result<Self> {
        let program = std::env::current_exe().context("can't find this program's own file")?;
        Ok(Self { program, variables, timeout, turns: Semaphore::new(MAX_AT_ONCE) })
    }

    pub async fn run(&self, line: Line) -> Result<Value> {
        let limited = tokio::time::timeout(self.timeout, self.run_to_its_end(line)).await;
        limited.map_err(|_| {
            anyhow!("it was stopped after {}, which is the server's --timeout", short_duration(self.timeout))
        })?
    }

    /// Exit codes 1 and 3 are verdicts, which the JSON holds too. What was said on standard error becomes `notes`.
    pub async fn run_to_its_end(&self, line: Line) -> Result<Value> {
        let Output { status, stdout, stderr } = self.output(line).await?;
        let said = String::from_utf8_lossy(&stderr);
        let failure = || format!("the command ended with {status}, and gave no answer: {}", said.trim());
        if status.code() == Some(UNUSABLE_INPUT.into()) {
            return Err(serde_json::from_slice::<Refusal>(&stdout).with_context(failure)?.into());
        }
        let mut answer = match serde_json::from_slice(&stdout).with_context(failure)? {
            Value::Object(fields) => fields,
            items => [("items".to_owned(), items)].into_iter().collect(),
        };
        if !said.trim().is_empty() {
            answer.entry("notes").or_insert(json!(Vec::from_iter(said.lines())));
        }
        Ok(answer.into())
    }

    async fn output(&self, Line { words, operand }: Line) -> Result<Output> {
        let _turn = self.turns.acquire().await?;
        let mut command = tokio::process::Command::new(&self.program);
        command.args(words).arg("--").args(operand).envs(self.variables.iter().cloned());
        crate::child::output(command).await.context("can't run the command")
    }
}
