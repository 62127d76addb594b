//! When a requirement's changes go to a chat, so that one incident is one or two messages.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use crate::engine::Alert;
use crate::notify::message::{AlertBatch, Content, Message};
use crate::telemetry::Time;

/// Groups that breach together may fall on both sides of an evaluation.
pub const GROUP_WAIT: Duration = Duration::from_millis(1500);
/// Pods report one by one, so after the first message the rest are given this long to come.
const GROUP_INTERVAL: Duration = Duration::from_secs(30);

/// For each topic that is open: when its last message went, and the highest severity announced.
#[derive(Default)]
pub struct GroupWait(BTreeMap<String, (Time, Option<Alert>)>);

impl GroupWait {
    /// The oldest message of the first topic that is due, and up to when later ones may join it.
    pub fn due<'a>(&self, waiting: &'a [Arc<Message>], now: Time) -> Option<(&'a Arc<Message>, Time)> {
        let topic = |message: &'a Message| message.alerts().map_or("", |alerts| alerts.topic.as_str());
        let has_waited = |since: Time, length| now < since || now.since(since) >= length;
        let is_due = |message: &&'a Arc<Message>| match (&message.content, self.0.get(topic(message))) {
            (Content::Alerts(alerts), Some((sent_at, announced)))
                if alerts.open > 0 && severity(alerts) <= *announced =>
            {
                has_waited(*sent_at, GROUP_INTERVAL)
            }
            _ => has_waited(message.time, GROUP_WAIT),
        };
        let due = topic(waiting.iter().find(is_due)?);
        waiting.iter().find(|message| topic(message) == due).map(|first| (first, now.max(first.time)))
    }

    pub fn note_sent(&mut self, alerts: &AlertBatch, now: Time) {
        let before = self.0.remove(&alerts.topic).and_then(|(_, announced)| announced);
        if alerts.open > 0 {
            self.0.insert(alerts.topic.clone(), (now, severity(alerts).or(before)));
        }
    }
}

fn severity(alerts: &AlertBatch) -> Option<Alert> {
    alerts.firing().iter().map(|payload| payload.severity).max()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::notify::payload::AlertPayload;

    fn alerts(topic: &str, severity: Alert, open: usize) -> AlertBatch {
        AlertBatch {
            topic: topic.into(),
            payloads: vec![Arc::new(AlertPayload::about_monitor(topic, severity, "", Time::MIN, ""))],
            open,
        }
    }

    #[test]
    fn more_of_the_same_waits_but_holds_up_no_other_topic_rise_or_all_clear() {
        let mut group_wait = GroupWait::default();
        group_wait.note_sent(&alerts("a", Alert::Warning, 1), Time::from_secs(0));
        let due = |later: Option<AlertBatch>, second| {
            let contents = [alerts("a", Alert::Warning, 2)].into_iter().chain(later).map(Content::Alerts);
            let waiting: Vec<_> = (1..)
                .zip(contents)
                .map(|(id, content)| Arc::new(Message { id, outbox: String::new(), time: Time::from_secs(1), content }))
                .collect();
            group_wait.due(&waiting, Time::from_secs(second)).map(|(message, _)| message.id)
        };
        assert_eq!([due(None, 29), due(None, 30)], [None, Some(1)]);
        let later = [alerts("b", Alert::Warning, 1), alerts("a", Alert::Critical, 2), alerts("a", Alert::Warning, 0)];
        assert_eq!(later.map(|later| due(Some(later), 3)), [Some(2), Some(1), Some(1)]);
    }
}
