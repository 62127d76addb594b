//! What the lists of requirements and of groups share: finding, counting and paging.

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::filter::Filter;
use super::search::Search;
use crate::engine::{GroupAddress, GroupSummary, Severity};
use crate::objective::Model;
use crate::requirement::Key;
use crate::server::shared::Monitor;

#[derive(Deserialize, JsonSchema)]
pub struct ListQuery {
    /// Words and pairs such as `team=amber`, all of which a group must have.
    #[serde(default)]
    #[schemars(with = "String")]
    q: Search,
    /// Only the rows of this severity. The counts are still of all.
    state: Option<Severity>,
    /// How many rows to skip.
    #[serde(default)]
    offset: usize,
    /// How many rows to give at most.
    pub limit: Option<usize>,
}

/// How many there are of each severity.
#[derive(Default, Serialize, JsonSchema)]
pub struct Counts(BTreeMap<&'static str, usize>);

impl<'a> FromIterator<&'a GroupSummary> for Counts {
    fn from_iter<I: IntoIterator<Item = &'a GroupSummary>>(groups: I) -> Self {
        let mut counts = Self::default();
        for group in groups {
            *counts.0.entry(group.severity.name()).or_default() += 1;
        }
        counts
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Paging {
    /// How many rows there are on all pages.
    total: usize,
    /// How many were skipped. Past the end, the last page is given.
    offset: usize,
    /// Why `q` can't be read, and so finds nothing.
    search_problem: Option<String>,
}

/// A requirement, and some of its groups.
pub struct Found {
    pub model: Arc<Model>,
    pub groups: Vec<GroupSummary>,
}

impl Found {
    /// All of them. The engine is locked for one requirement at a time, so that readers hold up no request.
    pub fn of(monitor: &Monitor, key: &Key) -> Option<Self> {
        let engine = monitor.engine_when_free();
        Some(Self { model: engine.model(key)?, groups: engine.summaries(key) })
    }
}

/// Of those that are alike, the first.
pub fn most_urgent<'a>(groups: impl Iterator<Item = &'a GroupSummary>) -> Option<&'a GroupSummary> {
    groups.min_by(|a, b| b.cmp_urgency(a))
}

pub fn address<'a>(model: &'a Model, summary: &'a GroupSummary) -> GroupAddress<'a> {
    GroupAddress { requirement: &model.key, metric: &model.objectives[summary.objective].name, group: &summary.group }
}

impl ListQuery {
    pub fn find(&self, monitor: &Monitor, filter: Filter, only: Option<&Key>) -> Vec<Found> {
        let (models, intents, scope) = (monitor.engine().models().to_vec(), monitor.open_intents(), filter.scope());
        let keys = models.iter().map(|model| &model.key).filter(|key| only.is_none_or(|only| only == *key));
        let narrowed = keys.filter_map(|key| {
            let Found { model, mut groups } = Found::of(monitor, key)?;
            if let Some(scope) = &scope {
                groups.retain(|it| scope.covers(&model, address(&model, it).metric, &it.group));
            }
            self.q.narrow(&model, &Vec::from_iter(intents.of(key)), &mut groups);
            Some(Found { model, groups })
        });
        narrowed.filter(|found| !found.groups.is_empty()).collect()
    }

    /// Leaves in `rows` those that were asked for.
    pub fn page<T>(&self, rows: &mut Vec<T>, limit: usize, severity: impl Fn(&T) -> Severity) -> Paging {
        rows.retain(|row| self.state.is_none_or(|state| severity(row) == state));
        let total = rows.len();
        let offset = if self.offset < total { self.offset } else { total.saturating_sub(1) / limit.max(1) * limit };
        rows.drain(..offset);
        rows.truncate(limit);
        Paging { total, offset, search_problem: self.q.problem.clone() }
    }
}
