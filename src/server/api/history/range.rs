//! The stretch of time that a question to the history is about.

use std::ops::Range;
use std::time::Duration;

use jiff::civil::{Date, DateTime};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::objective::parse::duration::duration;
use crate::objective::{Calendar, CalendarUnit, Matchers, Zone};
use crate::telemetry::{Malformed, Time};

const LONGEST: Duration = Duration::from_secs(400 * 86_400);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TimeRange {
    /// How far back from the end, such as `30d`, or a date or a time. An hour by default.
    since: Option<String>,
    /// How far back from now it ends, or a date or a time. A date stands for the midnight that begins it. Now by default.
    until: Option<String>,
    /// In place of `since`.
    from: Option<Time>,
    /// In place of `until`.
    to: Option<Time>,
    /// A calendar month such as `2026-12`, in place of all the above.
    month: Option<String>,
    /// The zone of `month`, and of a date or time without an offset. UTC by default.
    timezone: Option<String>,
    /// It is here because `serde(flatten)` would let unknown keys through.
    #[serde(rename = "match")]
    #[schemars(skip)]
    pub matchers: Option<Matchers>,
}

impl TimeRange {
    pub fn zone(&self) -> Result<Zone, Malformed> {
        self.timezone.as_deref().map_or(Ok(Zone::default()), Zone::named).map_err(|why| Malformed(why.to_string()))
    }

    pub fn range(&self, now: Time) -> Result<Range<Time>, Malformed> {
        let zone = self.zone()?;
        let range = match self {
            Self { month: Some(month), since: None, until: None, from: None, to: None, .. } => {
                let first = Date::strptime("%Y-%m-%d", format!("{month}-01")).ok().filter(|it| it.year() >= 1970);
                let first = first.ok_or_else(|| Malformed(format!("`{month}` is not a month such as 2026-12")))?;
                Calendar { unit: CalendarUnit::Month, zone }.period_of(first)
            }
            Self { month: Some(_), .. } => return Err(Malformed("a `month` has its own start and end".into())),
            Self { until: Some(_), to: Some(_), .. } => return Err(Malformed("give `until` or `to`, not both".into())),
            Self { since, until, from, to, .. } => {
                let read = |text, reference| if text == "now" { Ok(now) } else { instant(text, reference, &zone) };
                let end = until.as_deref().map_or(Ok(to.unwrap_or(now)), |until| read(until, now))?;
                from.unwrap_or(read(since.as_deref().unwrap_or("1h"), end)?)..end
            }
        };
        if range.is_empty() || range.end.since(range.start) > LONGEST {
            return Err(Malformed("a range ends after it starts, and within 400 days".into()));
        }
        Ok(range)
    }
}

/// A length counts back from `reference`.
fn instant(text: &str, reference: Time, zone: &Zone) -> Result<Time, Malformed> {
    let local = || text.parse::<DateTime>().ok().map(|local| zone.instant(local));
    text.parse().ok().or_else(local).or_else(|| Some(reference - duration(text).ok()?)).ok_or_else(|| {
        Malformed(format!("`{text}` is neither a length of up to a year, such as 30d, nor a date or a time, such as 2026-12-24 or 2026-12-24T18:00"))
    })
}
