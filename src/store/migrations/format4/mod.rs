//! From data format 4 to the present one. Only the engine's record differs.

mod identity;
mod objectives;
mod series;
mod timeline;
mod types;

use std::time::Duration;

use anyhow::{Context, Result};

pub use types::Memory;

use crate::engine::snapshot::*;

pub fn upgrade(old: Memory) -> Result<Snapshot> {
    let now = old.evaluated_at.unwrap_or(old.registry.swept_at);
    let mut timelines = timeline::Timelines::of(&old.registry, &old.watches);
    let (registry, mut parts) = series::registry(old.registry, &timelines);
    let orphaned = old.departed.into_values().map(|(purpose, budgets)| {
        let (id, fingerprint) = identify(purpose)?;
        Ok((id, (fingerprint, objectives::idle_budgets(budgets))))
    });
    parts.push(Part::new(ORPHANED_BUDGETS, 0, &orphaned.collect::<Result<OrphanedBudgets>>()?));
    for (index, watch) in old.watches.into_iter().enumerate() {
        parts.push(Part::new(OBJECTIVES, index, &vec![(index, objectives::objective(watch, index, &mut timelines)?)]));
    }
    let types::Counts { used, unmatched, dropped } = old.counts;
    let head = Head {
        is_last: true,
        clock: EngineClock { now, stepped_back: Duration::ZERO },
        evaluated_at: old.evaluated_at,
        counts: SampleCounts { used, unmatched, dropped: list(dropped) },
        registry,
    };
    parts.push(Part::new(HEAD, 0, &head));
    let silences =
        Silences { list: each(old.silences.list, silence), last_id: old.silences.last_id, ..Silences::default() };
    Ok(Snapshot { parts, silences, ..Snapshot::default() })
}

fn identify(purpose: types::Purpose) -> Result<(ObjectiveId, Fingerprint)> {
    let subject = purpose.subject.clone();
    identity::read(purpose).with_context(|| format!("what {subject} measures can't be read"))
}

fn silence(old: types::Silence) -> Silence {
    let types::Silence { id, requirement, metric, group, reason, starts_at, ends_at, maintenance } = old;
    Silence {
        id,
        scope: AlertScope { requirement: Some(requirement), matchers: None, metric, group: list(group) },
        reason,
        author: String::new(),
        created_at: starts_at,
        starts_at,
        ends_at,
        maintenance,
    }
}

fn list<T>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    items.into_iter().collect()
}

fn each<T, U>(items: impl IntoIterator<Item = T>, upgrade: impl FnMut(T) -> U) -> Vec<U> {
    items.into_iter().map(upgrade).collect()
}
