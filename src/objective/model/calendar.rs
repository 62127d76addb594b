//! Weeks, months and quarters as a time zone has them.

use std::fmt;
use std::ops::Range;

use jiff::civil::Date;
use jiff::tz::{TimeZone, TimeZoneDatabase};
use jiff::{Span, ToSpan};

use crate::objective::parse::ParseError;
use crate::requirement::nearest;
use crate::telemetry::Time;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CalendarUnit {
    /// From Monday, as in ISO 8601.
    Week,
    Month,
    Quarter,
}

impl CalendarUnit {
    pub const ALL: [Self; 3] = [Self::Week, Self::Month, Self::Quarter];

    /// As a requirement file has it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Week => "calendar_week",
            Self::Month => "calendar_month",
            Self::Quarter => "calendar_quarter",
        }
    }

    /// Of the one that holds `day`.
    pub fn first_day(self, day: Date) -> Date {
        match self {
            Self::Week => day.saturating_sub(day.weekday().to_monday_zero_offset().days()),
            Self::Month => day.first_of_month(),
            Self::Quarter => day.first_of_month().saturating_sub(((day.month() - 1) % 3).months()),
        }
    }

    fn span(self) -> Span {
        match self {
            Self::Week => 1.week(),
            Self::Month => 1.month(),
            Self::Quarter => 3.months(),
        }
    }
}

/// A zone of the IANA database. UTC by default.
#[derive(Clone, Debug)]
pub struct Zone(TimeZone);

impl Default for Zone {
    fn default() -> Self {
        Self(TimeZone::UTC)
    }
}

impl Zone {
    /// The names are those of the built-in database, so a file that passes `check` in CI also loads in a container.
    /// The host's rules come first, because they are updated without us.
    pub fn named(name: &str) -> Result<Self, ParseError> {
        let built_in = TimeZoneDatabase::bundled();
        match built_in.get(name.trim()) {
            Ok(zone) if !zone.is_unknown() => Ok(Self(TimeZone::get(name.trim()).unwrap_or(zone))),
            _ => {
                let names: Vec<_> = built_in.available().map(|it| it.as_str().to_owned()).collect();
                let lower: Vec<_> = names.iter().map(|it| it.to_lowercase()).collect();
                let city = format!("/{}", name.trim().to_lowercase().replace(' ', "_"));
                let misspelled = nearest(name, lower.iter().map(String::as_str)).filter(|(_, edits)| *edits <= 2);
                let is_meant = |it: &String| {
                    it.ends_with(&city) || (name.contains('/') && misspelled.is_some_and(|(near, _)| near == it))
                };
                let remedy = match lower.iter().position(is_meant) {
                    Some(index) => format!("did you mean `{}`?", names[index]),
                    None => "name one such as `Europe/Berlin` or `UTC`".to_owned(),
                };
                Err(ParseError::new(format!("`{name}` is not a time zone"), remedy))
            }
        }
    }

    pub fn name(&self) -> &str {
        self.0.iana_name().unwrap_or("UTC")
    }

    /// A time that the clocks skip is moved on by the gap. Of one that they show twice, it is the first.
    pub fn instant(&self, local: impl Into<jiff::civil::DateTime>) -> Time {
        let local = local.into();
        self.0.to_timestamp(local).map_or(if local.year() < 0 { Time::MIN } else { Time::MAX }, Time::from)
    }

    /// `2026-12-01 00:00`, on its clocks.
    pub fn shown(&self, time: Time) -> String {
        self.0.to_datetime(time.timestamp()).strftime("%Y-%m-%d %H:%M").to_string()
    }
}

#[derive(Clone, Debug)]
pub struct Calendar {
    pub unit: CalendarUnit,
    pub zone: Zone,
}

impl Calendar {
    /// The week, month or quarter that holds `day`.
    pub fn period_of(&self, day: Date) -> Range<Time> {
        let first = self.unit.first_day(day);
        self.zone.instant(first)..self.zone.instant(first.saturating_add(self.unit.span()))
    }

    /// The one that holds `time`.
    pub fn period_at(&self, time: Time) -> Range<Time> {
        let day = self.zone.0.to_datetime(time.timestamp()).date();
        let period = self.period_of(day);
        // Clocks that go back over midnight show the old day once more.
        if time < period.end { period } else { self.period_of(day.saturating_add(1.day())) }
    }
}

impl fmt::Display for Calendar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "each {} in {}", self.unit.name().replace('_', " "), self.zone.name())
    }
}
