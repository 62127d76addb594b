//! The objectives that want one metric name. Thousands may, so a series is tried only on those
//! whose tag or label it has.

use hashbrown::HashMap;

use crate::objective::{Model, Objective};
use crate::telemetry::{Series, SeriesId};

/// Lists of indexes into the plan, each ascending.
#[derive(Default)]
pub struct Postings {
    by_tag: HashMap<String, Vec<usize>>,
    /// Under the digest of one label that their selector insists on.
    by_label: HashMap<SeriesId, Vec<usize>>,
    /// All of `by_label`.
    selective: Vec<usize>,
    /// Those that must see every series.
    others: Vec<usize>,
}

impl Postings {
    pub fn add(&mut self, index: usize, model: &Model, objective: &Objective) {
        let source = &objective.source;
        let required = source.selector.iter().flat_map(|selector| selector.required_labels());
        let digests = required.map(|(label, value)| SeriesId::default().with(label, value));
        let rarest = digests.min_by_key(|digest| self.by_label.get(digest).map_or(0, Vec::len));
        match (rarest, &source.selector) {
            _ if source.reaches_past_select() => self.others.push(index),
            (Some(digest), _) => {
                self.by_label.entry(digest).or_default().push(index);
                self.selective.push(index);
            }
            (None, Some(_)) => self.others.push(index),
            (None, None) => model.tags().for_each(|tag| self.by_tag.entry_ref(tag).or_default().push(index)),
        }
    }

    /// Whether one of them might take a series with these tags, in upper case.
    pub fn may_take(&self, tags: &[String]) -> bool {
        !self.selective.is_empty() || !self.others.is_empty() || tags.iter().any(|tag| self.by_tag.contains_key(tag))
    }

    /// Those that might take this series, in no order and with repeats.
    pub fn candidates(&self, series: &Series) -> Vec<usize> {
        if series.is_overflow() {
            return self.by_tag.values().flatten().chain(&self.selective).chain(&self.others).copied().collect();
        }
        let tagged = series.tags.iter().filter_map(|tag| self.by_tag.get(tag));
        let labels = series.labels.iter().filter(|_| !self.by_label.is_empty());
        let labelled = labels.filter_map(|(label, value)| self.by_label.get(&SeriesId::default().with(label, value)));
        tagged.chain(labelled).flatten().chain(&self.others).copied().collect()
    }

    /// Those that a series may fail by one label without being a candidate.
    pub fn selective(&self) -> &[usize] {
        &self.selective
    }
}
