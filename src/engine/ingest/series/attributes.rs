//! Events whose value, for some objective, is one of their attributes.

use smallvec::SmallVec;

use super::SeriesState;
use crate::engine::evidence::loss::LossCause;
use crate::engine::ingest::appender::Appender;
use crate::telemetry::{Event, Point, Sample, Value, name};

impl SeriesState {
    #[inline]
    pub fn reads_attributes(&self, appender: &Appender<'_>) -> bool {
        self.kind.is_events() && self.bindings.iter().any(|binding| appender.attribute_of(binding) != 0)
    }

    /// The event once for each value that is read of it. One that is no number puts its groups in doubt.
    pub fn as_each_is_read<'a>(&self, sample: Sample<'a>, appender: &mut Appender<'_>) -> SmallVec<[Point<'a>; 2]> {
        let point = sample.point();
        let Value::Event(own) = point.value else { return SmallVec::from_iter([point]) };
        let mut events = SmallVec::<[Event; 2]>::new();
        for binding in &self.bindings {
            let attribute = appender.attribute_of(binding);
            if events.iter().any(|it| it.attribute == attribute) {
                continue;
            }
            let Some(wanted) = &appender.compiled(binding).objective().source.attribute else {
                events.push(own);
                continue;
            };
            // Web servers log a dash for a time that they don't have.
            let found =
                sample.labels().find(|(label, text)| name::is_label(label, wanted) && !["", "-"].contains(text));
            match found.map(|(_, text)| text.trim().parse().ok().filter(|it: &f64| it.is_finite())) {
                Some(Some(value)) => {
                    events.push(Event { value, attribute, id: own.id.map(|id| id ^ u64::from(attribute)), ..own })
                }
                Some(None) => appender.note_loss(binding, LossCause::Refused),
                None => {}
            }
        }
        events.into_iter().map(|event| Point { value: Value::Event(event), ..point }).collect()
    }
}
