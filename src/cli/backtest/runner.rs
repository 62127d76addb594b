//! One requirement at a time, a page of history at a time.

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use indicatif::ProgressBar;

use super::suggest::{ObservedValues, Suggestion};
use crate::cli::{output, replay};
use crate::engine::{
    AlertTransitions, Engine, EngineSettings, Gate, LONGEST_TICK, QueryError, RequirementStatus, ResultRow,
};
use crate::intent::OpenIntents;
use crate::intent::Shareable;
use crate::objective::Model;
use crate::promql::BackendQuery;
use crate::requirement::Key;
use crate::server::ingest::backend::Client;
use crate::telemetry::Time;

/// Well within the 11,000 points that Prometheus allows. A page that is too much for a backend is halved.
const PAGE_STEPS: u32 = 2000;
const LEAST_PAGE_STEPS: u32 = 30;
const MOST_OBSERVED: u32 = 50_000;

pub struct Backtest {
    pub client: Client,
    pub settings: EngineSettings,
    pub shareable: Shareable,
    pub times: RangeInclusive<Time>,
    pub step: Duration,
    pub progress: ProgressBar,
}

pub struct BacktestResult {
    pub key: Key,
    pub transitions: Vec<AlertTransitions>,
    pub status: Vec<RequirementStatus>,
    pub gates: Vec<Gate>,
    pub suggestions: Vec<Suggestion>,
}

impl Backtest {
    fn steps(&self) -> u32 {
        self.times.end().since(*self.times.start()).div_duration_f64(self.step).round() as u32 + 1
    }

    pub async fn all(&self, models: Vec<Model>) -> Result<Vec<BacktestResult>> {
        self.progress.set_length(u64::from(self.steps()) * models.len() as u64);
        let mut all = Vec::new();
        let count = models.len();
        for model in models {
            let key = model.key.clone();
            self.progress.set_message(key.to_string());
            if self.progress.is_hidden() {
                output::complain(&format!("{key} ({} of {count})", all.len() + 1));
            }
            all.push(self.one(model).await.with_context(|| format!("{key} can't be tried"))?);
        }
        self.progress.finish_and_clear();
        Ok(all)
    }

    async fn one(&self, model: Model) -> Result<BacktestResult> {
        let key = model.key.clone();
        let start = *self.times.start();
        let steps = self.steps();
        let mut engine = Engine::new(vec![model], self.settings.clone(), start);
        let mut queries = Vec::new();
        for (model, index) in engine.queried() {
            queries.push((
                self.client.question(&model, &model.objectives[index], self.times.clone()).await?,
                model,
                index,
            ));
        }
        let mut transitions = Vec::new();
        let mut observed = ObservedValues::default();
        let mut first = 0;
        let mut page_steps = PAGE_STEPS;
        while first < steps {
            let count = page_steps.min(steps - first);
            let pages =
                match self.pages(queries.iter().map(|(query, ..)| query), start + self.step * first, count).await {
                    Err(_) if page_steps > LEAST_PAGE_STEPS => {
                        page_steps /= 2;
                        continue;
                    }
                    pages => pages?,
                };
            for offset in 0..count {
                let now = start + self.step * (first + offset);
                for ((query, model, index), page) in queries.iter().zip(&pages) {
                    engine.take_query_result((model, *index), query, Ok(&page[offset as usize]), now..now + self.step);
                }
                let ticks = std::iter::successors(Some(now), |tick| {
                    Some(*tick + LONGEST_TICK).filter(|next| *next < now + self.step)
                });
                for tick in ticks.take_while(|tick| tick <= self.times.end()) {
                    transitions.extend(if tick == *self.times.end() {
                        engine.conclude(tick)
                    } else {
                        engine.evaluate(tick)
                    });
                }
                if (first + offset).is_multiple_of(steps.div_ceil(MOST_OBSERVED)) {
                    observed.note(&engine);
                }
            }
            first += count;
            self.progress.inc(count.into());
        }
        Ok(BacktestResult {
            key,
            transitions,
            status: engine.status(),
            gates: engine.gates(),
            suggestions: observed.suggestions(&engine),
        })
    }

    /// For each query, the rows of each step.
    async fn pages(
        &self,
        queries: impl Iterator<Item = &BackendQuery>,
        from: Time,
        count: u32,
    ) -> Result<Vec<Vec<Vec<ResultRow>>>, QueryError> {
        let mut pages = Vec::new();
        for query in queries {
            let mut page = vec![Vec::new(); count as usize];
            for (time, row) in self.client.ask_over(query, from..=from + self.step * (count - 1), self.step).await? {
                let index = time.since(from).div_duration_f64(self.step).round() as usize;
                if let Some(rows) = page.get_mut(index)
                    && time + self.step / 2 > from
                {
                    rows.push(row);
                }
            }
            pages.push(page);
        }
        Ok(pages)
    }

    /// The open intents, and their files. Without a folder, only their names are kept.
    pub fn record(
        &self,
        transitions: &[AlertTransitions],
        folder: Option<PathBuf>,
    ) -> Result<(OpenIntents, Vec<PathBuf>)> {
        let temporary = tempfile::tempdir()?;
        let (open, written) = replay::record(
            transitions,
            folder.clone().unwrap_or(temporary.path().into()),
            self.shareable.clone(),
            *self.times.start(),
        )?;
        Ok((
            open,
            written
                .into_iter()
                .map(|path| if folder.is_some() { path } else { path.file_stem().unwrap_or_default().into() })
                .collect(),
        ))
    }
}
