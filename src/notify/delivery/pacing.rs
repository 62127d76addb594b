//! Which incident's messages go next, and when. Pages go first, and more of the same can wait.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::Instant;

use super::outbox::Waiting;
use crate::engine::Alert;
use crate::notify::address::Channel;
use crate::notify::message::IncidentUpdate;

/// Groups that breach together may fall on both sides of an evaluation.
const GROUP_WAIT: Duration = Duration::from_millis(1200);
/// Pods report one by one, so after the first message the rest are given this long to come.
const GROUP_INTERVAL: Duration = Duration::from_secs(30);

/// For each incident that is open: when its last message went, and the highest severity announced.
#[derive(Default)]
pub struct Pacing(BTreeMap<String, (Instant, Option<Alert>)>);

impl Pacing {
    /// The least goes next. A page that is not due yet holds the rest back, or it would have to wait its turn.
    pub fn rank(&self, channel: &Channel, waiting: &Waiting<'_>) -> (bool, Instant) {
        let is_chat = matches!(channel, Channel::Slack(_));
        let is_batched = is_chat || (waiting.is_outage && matches!(channel, Channel::Webhook(_)));
        let known =
            self.0.get(waiting.thread).filter(|(_, announced)| waiting.is_open && waiting.highest <= *announced);
        let due = match known {
            Some((sent_at, _)) if is_batched && waiting.has_changes => *sent_at + GROUP_INTERVAL,
            _ => waiting.since + GROUP_WAIT * u32::from(is_chat),
        };
        let is_new_page = waiting.is_open && waiting.highest == Some(Alert::Critical) && known.is_none();
        (!is_new_page, due)
    }

    pub fn note_sent(&mut self, update: &IncidentUpdate, now: Instant) {
        let thread = update.incident.to_string();
        self.0.remove(&thread);
        if !update.open.is_empty() {
            self.0.insert(thread, (now, update.open.iter().map(|payload| payload.severity).max()));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::notify::incident::Incident;
    use crate::notify::payload::AlertPayload;
    use crate::secret::Secret;
    use crate::telemetry::Time;

    #[test]
    fn more_of_the_same_waits_but_no_other_incident_rise_or_all_clear() {
        let (mut pacing, since) = (Pacing::default(), Instant::now());
        let open = vec![Arc::new(AlertPayload::about_monitor("a", Alert::Warning, "", Time::MIN, ""))];
        let incident = Incident { topic: "a".into(), ..Incident::default() };
        pacing.note_sent(&IncidentUpdate { incident, open, ..IncidentUpdate::default() }, since);
        let rank = |thread, highest, is_open| {
            let waiting = Waiting { thread, since, highest, is_open, is_outage: false, has_changes: true };
            let (yields, due) = pacing.rank(&Channel::Slack(Secret::Given(String::new())), &waiting);
            (yields, due - since)
        };
        assert_eq!(rank("a", Some(Alert::Warning), true), (true, GROUP_INTERVAL));
        assert_eq!(rank("b", Some(Alert::Warning), true), (true, GROUP_WAIT));
        assert_eq!(rank("a", Some(Alert::Critical), true), (false, GROUP_WAIT));
        assert_eq!(rank("a", None, false), (true, GROUP_WAIT));
    }
}
