//! The types and units that remote write 1.0 declares apart from its samples, by name alone.

use std::time::Duration;

use hashbrown::HashMap;

use super::appender::Appender;
use super::registry::Registry;
use crate::engine::snapshot::{self, Save, saved_enum, saved_struct};
use crate::telemetry::{Batch, Family, FamilyType, MetadataCache, Sample, Series, Time, name};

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
    /// The newest stands, unless two jobs keep declaring a name differently. A total that is read as a gauge
    /// can page, so that is suspected as long as a counter's declaration may still be repeated.
    fn is_contested(&mut self, name: &str, family: &Family, now: Time) -> bool {
        let all = self.0.entry_ref(name).or_default();
        all.retain(|it| now.since(it.last) < REPEATED_WITHIN);
        let first = all.iter().find(|it| it.family == *family).map_or(now, |it| it.first);
        let other = all.drain(..).rfind(|it| it.family != *family);
        let is_contested =
            other.as_ref().is_some_and(|it| it.last >= first || it.family.declared_type == FamilyType::Counter);
        all.extend(other.into_iter().chain([Declaration { family: family.clone(), first, last: now }]));
        is_contested
    }
}

impl Registry {
    /// In a request with the samples of one sender, they are that sender's alone.
    pub fn take_declarations(&mut self, batch: &Batch, appender: &mut Appender<'_>) {
        let first = batch.samples().next().map(Sample::sender);
        let only_sender = first.filter(|first| batch.samples().all(|sample| sample.sender() == *first));
        let plan = appender.plan;
        for (name, family) in &batch.declarations {
            self.seen_metrics.declare(name, family);
        }
        for (name, family) in batch.declarations.iter().filter(|(name, _)| plan.may_want(name)) {
            let (known, family) = match only_sender.filter(|_| batch.names().any(|sent| sent.starts_with(name))) {
                Some(sender) => {
                    let slot = self.senders.slot(sender, appender.now);
                    (self.senders.at_mut(slot).declarations.family(name), family.clone())
                }
                None if self.declared_lately.is_contested(name, family, appender.now) => {
                    let spelled = name::normalize(name);
                    let wants = |index: &usize| {
                        plan.objectives()[*index].objective().source.stems().any(|it| it == name::stem(&spelled).0)
                    };
                    for index in (0..plan.objectives().len()).filter(wants) {
                        appender.objectives[index].note_contested_type(appender.now);
                    }
                    (self.declarations.family(name), Family::default())
                }
                None => {
                    let differs = |own: &MetadataCache| own.get(name).is_some_and(|own| own != family);
                    for slot in self.senders.slots.indexes_of(|_, sender| differs(&sender.declarations)) {
                        *self.senders.at_mut(slot).declarations.family(name) = family.clone();
                        self.declarations_version = self.declarations_version.wrapping_add(1);
                    }
                    (self.declarations.family(name), family.clone())
                }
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
