//! From what has arrived to proposed requirements. It does no I/O: a monitor, a backend and a recording each give it
//! a `Survey`.

mod availability;
mod conventions;
mod coverage;
mod failures;
mod latency;
mod levels;
mod proposal;
mod runs;
mod selection;
mod servers;

use std::collections::BTreeMap;

use serde::Serialize;

pub use conventions::{Conventions, Use};
pub use proposal::{Proposal, ProposedMetric};

use crate::engine::Reading;
use crate::requirement::Catalog;
use crate::telemetry::{Labels, Time};
use coverage::Coverage;

/// What was observed, and what the settings say about it.
#[derive(Default)]
pub struct Survey {
    pub readings: Vec<Reading>,
    /// The low and high values that gauges have held for some minutes, by name and labels. Only a backend knows them.
    pub extremes: BTreeMap<(String, Labels), Vec<f64>>,
    pub now: Time,
    pub is_of_backend: bool,
    pub quiet_environments: Vec<String>,
    /// The labels whose values a file may hold. The name of a service is always written.
    pub shareable: Vec<String>,
}

#[derive(Default)]
pub struct Discovery {
    pub proposals: Vec<Proposal>,
    pub skipped: Vec<Skipped>,
}

/// Something that was recognised, but gets no proposal.
#[derive(Serialize)]
pub struct Skipped {
    pub title: String,
    pub reason: String,
}

/// `catalog` holds the requirements that there are already.
pub fn discover(survey: &Survey, conventions: &Conventions, catalog: &Catalog) -> Discovery {
    let coverage = Coverage::of(catalog);
    let mut found = Discovery::default();
    servers::propose(survey, conventions, &coverage, &mut found);
    for level in &conventions.levels {
        levels::propose(level, survey, &coverage, &mut found);
    }
    found
}

impl Discovery {
    fn skip(&mut self, title: String, reason: String) {
        self.skipped.push(Skipped { title, reason });
    }
}
