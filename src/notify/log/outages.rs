//! Telling when many requirements have lost their data for one cause: it stopped at about one time.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::notify::payload::AlertPayload;
use crate::telemetry::{Labels, Time};

const LEAST_REQUIREMENTS: usize = 3;
/// Senders report in turn, some only once a minute.
const TOGETHER: Duration = Duration::from_secs(90);
/// Alerts that don't page are held until no more have come for this long, or for `LONGEST_GATHERING`.
const LULL: Duration = Duration::from_secs(2);
const LONGEST_GATHERING: Duration = Duration::from_secs(30);

/// When the first and the last of the alerts that are held were raised.
#[derive(Default)]
pub struct Gathering(Option<(Time, Time)>);

impl Gathering {
    pub fn note(&mut self, payload: &AlertPayload, now: Time) {
        if Self::is_for(payload) {
            self.0 = Some((self.0.map_or(now, |(first, _)| first), now));
        }
    }

    pub fn is_for(payload: &AlertPayload) -> bool {
        payload.is_no_data && !payload.is_page()
    }

    pub fn goes_on(&mut self, now: Time) -> bool {
        self.0 = self.0.filter(|(first, last)| now.distance_to(*last) < LULL && now.since(*first) < LONGEST_GATHERING);
        self.0.is_some()
    }
}

/// For each place, when each requirement without data last had some, if ever.
pub struct Silent(BTreeMap<Labels, BTreeSet<(Option<Time>, String)>>);

impl Silent {
    pub fn among<'a>(alerts: impl Iterator<Item = &'a AlertPayload>) -> Self {
        let mut places = BTreeMap::<_, BTreeSet<_>>::new();
        for alert in alerts.filter(|it| it.is_no_data) {
            let second = alert.last_data.map(|time| time.floor(Duration::from_secs(1)));
            places.entry(alert.place()).or_default().insert((second, alert.topic.clone()));
        }
        Self(places)
    }

    /// If the alert is one of many: when the first of them last had data.
    pub fn outage_of(&self, payload: &AlertPayload) -> Option<Option<Time>> {
        let [from, to] = [payload.last_data.map(|it| it - TOGETHER), payload.last_data.map(|it| it + TOGETHER)];
        let silent = self.0.get(&payload.place())?;
        let mut together = silent.range((from, String::new())..).take_while(|(time, _)| *time <= to).peekable();
        let since = together.peek().filter(|_| payload.is_no_data)?.0;
        let mut requirements = BTreeSet::new();
        let are_many =
            together.any(|(_, topic)| requirements.insert(topic) && requirements.len() >= LEAST_REQUIREMENTS);
        are_many.then_some(since)
    }
}
