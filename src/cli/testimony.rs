//! What the files here and a running monitor say of the requirements now.

use std::error::Error;
use std::io;

use anyhow::{Context, Result};

use super::client::Address;
use crate::engine::RequirementStatus;
use crate::intent::{Completion, Stored, Witnesses};
use crate::objective::{self, Compiled};
use crate::requirement::Catalog;
use crate::server::Status;
use crate::stage::Workspace;

pub struct Testimony {
    catalog: Catalog,
    compiled: Compiled,
    pub verdicts: Option<Vec<RequirementStatus>>,
}

/// With the terms of each verdict.
pub fn verdicts(monitor: &Address) -> Result<Vec<RequirementStatus>> {
    let status = serde_json::from_value::<Status>(monitor.get("/api/v1/status?terms=true")?);
    Ok(status.context("the reply is not a monitor's status")?.requirements)
}

fn is_refused(cause: &(dyn Error + 'static)) -> bool {
    cause.downcast_ref::<io::Error>().is_some_and(|it| it.kind() == io::ErrorKind::ConnectionRefused)
}

impl Testimony {
    /// A monitor that was named must answer. So must one that is there, since it might object.
    pub fn gather(workspace: &Workspace, monitor: &Address) -> Result<Self> {
        let verdicts = match verdicts(monitor) {
            Err(error) if !monitor.is_named() && error.chain().any(is_refused) => None,
            answer => Some(answer?),
        };
        Ok(Self::of(workspace, verdicts))
    }

    pub fn of(workspace: &Workspace, verdicts: Option<Vec<RequirementStatus>>) -> Self {
        let catalog = workspace.catalog().unwrap_or_default();
        Self { compiled: objective::compile(&catalog), catalog, verdicts }
    }

    pub fn witnesses(&self) -> Witnesses<'_> {
        Witnesses {
            catalog: &self.catalog,
            compiled: &self.compiled,
            monitor: self.verdicts.as_deref(),
            now: crate::clock::now(),
        }
    }

    pub fn judge(&self, intent: &Stored) -> Result<Option<Completion>> {
        self.witnesses().judge(intent).with_context(|| format!("{} can't be completed", intent.id()))
    }
}
