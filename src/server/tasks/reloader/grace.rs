//! The grace period. A file that is being written or replaced looks like one from which something was
//! taken, so what is taken away must stay away for a while before it counts.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::requirement::{Catalog, Key, RequirementFile};

const GRACE: Duration = Duration::from_secs(30);

/// For each requirement that has lost something: what is left of its text, and when that counts.
/// This is not saved. After a restart the folder may still be filling, so the period starts again.
#[derive(Default)]
pub struct Grace(BTreeMap<Key, (Option<Arc<str>>, Instant)>);

impl Grace {
    /// Which of the `monitored` requirements must stay at their present text.
    pub fn hold<'a>(
        &mut self,
        monitored: impl Iterator<Item = (&'a Key, &'a Arc<str>)>,
        catalog: &Catalog,
        now: Instant,
    ) -> Vec<Key> {
        let mut before = std::mem::take(&mut self.0);
        let archived: Vec<_> = catalog.archived.iter().filter_map(RequirementFile::key).collect();
        let texts: BTreeMap<_, _> = catalog.requirements().map(|(key, file)| (key, &file.text)).collect();
        for (key, old) in monitored {
            let left = texts.get(key).copied().cloned();
            if left.as_ref().map_or(archived.contains(key), |new| is_whole(new, old)) {
                continue;
            }
            let due = before.remove(key).filter(|(same, _)| *same == left).map(|(_, due)| due).unwrap_or_else(|| {
                tracing::info!(requirement = %key, "all or part of its file is gone; it is monitored as it was for {GRACE:?}");
                now + GRACE
            });
            if now < due {
                self.0.insert(key.clone(), (left, due));
            }
        }
        self.0.keys().cloned().collect()
    }

    pub fn is_due(&self, now: Instant) -> bool {
        self.0.values().any(|(_, due)| *due <= now)
    }
}

/// Whether `new` has all the fields of `old`, or says that it is deprecated.
fn is_whole(new: &str, old: &str) -> bool {
    if new.trim_end() == old.trim_end() {
        return true;
    }
    let is_cut_short = old.starts_with(new);
    let [new, old] = [new, old].map(|text| RequirementFile::parse(Default::default(), text.to_owned()));
    let has_all = new.root().zip(old.root()).is_some_and(|(new, old)| new.has_all_of(&old));
    new.has_status("deprecated") || (has_all && !is_cut_short)
}
