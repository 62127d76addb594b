//! The types and units that remote write 1.0 declares apart from its samples, by name alone.

use std::time::Duration;

use hashbrown::HashMap;

use super::appender::Appender;
use super::registry::Registry;
use crate::engine::snapshot::{self, Save, saved_enum, saved_struct};
use crate::telemetry::{Batch, Family, FamilyType, MetadataCache, Sample, Series, Time};

/// Prometheus repeats each declaration once a minute.
const REPEATED_WITHIN: Duration = Duration::from_secs(150);

/// For each name, its last two declarations.
#[derive(Clone, Debug, Default)]
pub struct DeclaredLately(HashMap<String, Vec<Declaration>>);

#[derive(Clone, Debug)]
struct Declaration {
    family: Family,
    first: Time,
    last: Time,
}

impl DeclaredLately {
    /// The newest stands. But two jobs that keep declaring a name differently say nothing of any one series.
    fn settle(&mut self, name: &str, family: &Family, now: Time) -> Family {
        let all = self.0.entry_ref(name).or_default();
        all.retain(|it| now.since(it.last) < REPEATED_WITHIN);
        let first = all.iter().find(|it| it.family == *family).map_or(now, |it| it.first);
        let other = all.drain(..).rfind(|it| it.family != *family);
        let is_contested = other.as_ref().is_some_and(|it| it.last >= first);
        all.extend(other.into_iter().chain([Declaration { family: family.clone(), first, last: now }]));
        if is_contested { Family::default() } else { family.clone() }
    }
}

impl Registry {
    /// In a request with the samples of one sender, they are that sender's alone.
    pub fn take_declarations(&mut self, batch: &Batch, appender: &Appender<'_>) {
        let first = batch.samples().next().map(Sample::sender);
        let only_sender = first.filter(|first| batch.samples().all(|sample| sample.sender() == *first));
        for (name, family) in batch.declarations.iter().filter(|(name, _)| appender.plan.may_want(name)) {
            let (known, family) = match only_sender.filter(|_| batch.names().any(|sent| sent.starts_with(name))) {
                Some(sender) => {
                    let slot = self.senders.slot(sender, appender.now);
                    (self.senders.at_mut(slot).declarations.family(name), family.clone())
                }
                None => (self.declarations.family(name), self.declared_lately.settle(name, family, appender.now)),
            };
            if *known != family {
                *known = family;
                self.declarations_version = self.declarations_version.wrapping_add(1);
            }
        }
    }

    pub(super) fn describe(&self, sample: Sample<'_>) -> Series {
        let own = self.senders.get(sample.sender()).map(|sender| &sender.declarations);
        sample.describe(own.filter(|it| it.declares(sample.name())).unwrap_or(&self.declarations))
    }
}

saved_struct!(Family: declared_type, unit);
saved_enum!(FamilyType: Unknown, Counter, Gauge, Histogram, GaugeHistogram, Summary);

impl Save for MetadataCache {
    type Saved = Vec<(String, snapshot::Family)>;

    fn save(&self) -> Self::Saved {
        self.iter().map(|(name, family)| (name.clone(), family.save())).collect()
    }

    fn restore(saved: Self::Saved) -> Self {
        let mut cache = Self::default();
        for (name, family) in saved {
            *cache.family(&name) = Family::restore(family);
        }
        cache
    }
}
