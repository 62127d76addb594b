//! Series that lack the labels which would say whether they are selected, or whether their events are good.

use super::{Candidate, Contribution, Mismatch, SeriesRole};
use crate::objective::model::GoodOrBad;
use crate::objective::parse::selector::{Selector, is_of_failures, lack_of_label};

pub const LOST_ATTRIBUTES: &str = "has passed its SDK's cardinality limit, and lost its attributes";

impl Candidate<'_> {
    /// Whether it is an overflow series that only its missing attributes keep from being selected.
    pub(super) fn may_be_selected(self, selected: &Result<(), Mismatch>) -> bool {
        let Self { objective, series } = self;
        series.is_overflow()
            && match selected {
                Err(Mismatch::Tag) => series.tags.is_empty(),
                Err(Mismatch::Matcher { .. }) => objective.source.selector.iter().all(|it| self.may_match(it)),
                _ => false,
            }
    }

    pub(super) fn meets_a_matcher(self) -> bool {
        let mut required = self.objective.source.selector.iter().flat_map(Selector::required_labels);
        required.any(|(label, value)| self.series.label(label) == Some(value))
    }

    fn may_match(self, selector: &Selector) -> bool {
        selector.may_match(&self.series.labels, |label| self.series.label(label).is_none())
    }

    /// `is_unsure` is whether it may not be selected at all.
    pub(super) fn allowing_for_unknown_labels(
        self,
        role: SeriesRole,
        is_unsure: bool,
        note: &mut Option<String>,
    ) -> Result<SeriesRole, Mismatch> {
        let Self { objective, series } = self;
        let marker = objective.source.marker().filter(|_| !objective.source.marks_another_metric());
        let lacks_any = |marker: &Selector| marker.labels().any(|label| series.label(label).is_none());
        if is_unsure || (series.is_overflow() && marker.is_some_and(|it| lacks_any(it) && self.may_match(it))) {
            let total = match role {
                SeriesRole::Events(contribution) => contribution.total,
                SeriesRole::Observations if series.kind.is_histogram() => None,
                _ if is_unsure && !self.meets_a_matcher() => return Err(Mismatch::Tag),
                _ => return Err(self.refusal(LOST_ATTRIBUTES)),
            };
            *note = Some(format!(
                "`{}` has passed its SDK's cardinality limit, so some of its events have no attributes",
                series.name
            ));
            return Ok(SeriesRole::Events(Contribution { total, is_unclear: true, ..Contribution::default() }));
        }
        let (SeriesRole::Events(contribution), Some(marker)) = (role, marker) else { return Ok(role) };
        let with_labels =
            |has_labels| Ok(SeriesRole::Events(Contribution { has_labels: Some(has_labels), ..contribution }));
        let Some(label) = marker.needed_labels().find(|label| series.label(label).is_none()) else {
            return with_labels(true);
        };
        // A call that could not connect has no status code.
        let is_counted_bad =
            contribution.marked.is_some() == matches!(objective.source.good_or_bad, Some(GoodOrBad::Bad(_)));
        if is_counted_bad && series.labels.keys().any(|label| is_of_failures(label)) {
            return Ok(role);
        }
        *note = Some(lack_of_label(&series.name, label, series.labels.keys()));
        with_labels(false)
    }
}
