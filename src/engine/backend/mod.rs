//! Objectives that a backend feeds. Each answer stands for a whole window, until the next.

mod extrapolation;
mod rows;

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Engine;
use super::aggregate::{Fault, Reading};
use super::window::event_counts::Events;
use crate::objective::{Model, Objective};
use crate::promql::BackendQuery;
use crate::telemetry::{Bucket, Labels, Time};

/// Which objectives are fed by a backend, besides those that have a query.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum BackendUse {
    /// A recording feeds all others.
    #[default]
    Ignored,
    /// Those that ask for one get no data.
    Missing,
    OnRequest,
    ByDefault,
    Always,
}

impl BackendUse {
    pub fn feeds(self, objective: &Objective) -> bool {
        objective.query.is_some()
            || match self {
                Self::Ignored => false,
                Self::Missing | Self::OnRequest => objective.asks_for_backend == Some(true),
                Self::ByDefault => objective.asks_for_backend.unwrap_or(!objective.is_about_the_monitor()),
                Self::Always => true,
            }
    }

    pub fn fault_before_an_answer(self) -> Fault {
        if matches!(self, Self::Ignored | Self::Missing) { Fault::NoBackend } else { Fault::NotAnsweredYet }
    }
}

/// One series of an answer, at one time.
#[derive(Clone, Debug)]
pub struct ResultRow {
    pub labels: Arc<Labels>,
    pub value: f64,
    /// Of a native histogram, whose sum is `value`.
    pub buckets: Option<Vec<Bucket>>,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum QueryError {
    /// The query is at fault, and so only its objective.
    #[error("the backend refuses the query: {0}")]
    Refused(String),
    #[error("the backend fails: {0}")]
    Outage(String),
}

/// What an answer says of one group.
#[derive(Clone, Copy, Debug)]
pub struct Answered {
    pub reading: Reading,
    /// Of the newest data alone, where a hold needs that.
    pub newest: Option<Reading>,
    /// Those of the whole window.
    pub events: Events,
    /// Whether a limit is undecided only because increases are stretched.
    pub is_blurred: bool,
}

impl From<Reading> for Answered {
    fn from(reading: Reading) -> Self {
        Self { reading, newest: None, events: Events::default(), is_blurred: false }
    }
}

/// An objective's last answer.
#[derive(Clone, Debug, Default)]
pub struct Answer {
    pub groups: BTreeMap<Labels, Answered>,
    pub failure: Option<QueryError>,
    pub remarks: Vec<String>,
    pub query: String,
    pub time: Time,
    /// After this, the backend is taken to have failed.
    pub good_until: Time,
}

impl Answer {
    pub fn failure_at(&self, now: Time) -> Option<QueryError> {
        self.failure
            .clone()
            .or((now > self.good_until).then(|| QueryError::Outage("its answers come too slowly".into())))
    }
}

impl Engine {
    /// Each as its model, and its index there.
    pub fn queried(&self) -> Vec<(Arc<Model>, usize)> {
        self.plan
            .entries()
            .iter()
            .filter(|entry| entry.is_queried)
            .map(|entry| (Arc::clone(&entry.model), entry.index))
            .collect()
    }

    /// `valid` starts at the time that was asked about. An answer for a model that has been reloaded since is dropped.
    pub fn take_query_result(
        &mut self,
        (model, index): (&Arc<Model>, usize),
        question: &BackendQuery,
        rows: Result<&[ResultRow], QueryError>,
        valid: std::ops::Range<Time>,
    ) {
        let first = self.plan.entries().partition_point(|entry| entry.model.key < model.key);
        let Some(entry) = self.plan.entries().get(first + index).filter(|entry| Arc::ptr_eq(&entry.model, model))
        else {
            return;
        };
        let (groups, mut remarks) =
            rows.as_ref().map(|rows| rows::read(entry, question, rows, &mut self.scratch)).unwrap_or_default();
        let watch = &mut self.memory.watches[first + index];
        if groups.is_empty() {
            question.refusals.iter().for_each(|why| watch.notes.refuse(why.clone(), valid.start));
        }
        remarks.extend(rows.as_ref().err().map(QueryError::to_string));
        let answer = Answer {
            groups,
            failure: rows.err(),
            remarks,
            query: question.text.clone(),
            time: valid.start,
            good_until: valid.end,
        };
        watch.take_query_result(entry, &self.plan, question, answer);
    }

    /// How many objectives the backend has failed, and why it failed the first.
    pub fn outage(&self, now: Time) -> Option<(usize, String)> {
        let failures = self.memory.watches.iter().filter_map(|watch| watch.answer.as_ref()?.failure_at(now));
        let mut reasons =
            failures.filter_map(|failure| if let QueryError::Outage(why) = failure { Some(why) } else { None });
        reasons.next().map(|first| (reasons.count() + 1, first))
    }
}
