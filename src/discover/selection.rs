//! The readings that a selector picks, narrowed step by step. Label values enter a selector only here.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::Survey;
use crate::engine::{ELIDED, Reading};
use crate::objective::Selector;
use crate::objective::parse::duration::short_duration;
use crate::objective::parse::query;
use crate::telemetry::{Kind, Time, environment_in, name};
use crate::text::printable;

const MAX_VALUE_BYTES: usize = 256;
const MAX_SHOWN_CHARS: usize = 80;
/// A backend's day is short by a step or two.
const A_DAY: Duration = Duration::from_hours(23);
/// About when a monitor forgets a series.
const GONE_AFTER: Duration = Duration::from_hours(1);

#[derive(Clone)]
pub struct Selection<'a> {
    name: String,
    matchers: Vec<String>,
    /// Never empty.
    pub readings: Vec<&'a Reading>,
}

/// A service, as one convention names it.
#[derive(Clone)]
pub struct Service {
    /// Empty where its series have no label that names it.
    pub name: String,
    /// Its name, as other conventions would spell it too.
    key: String,
    label: Option<String>,
    /// With the names that its other labels give it.
    aliases: BTreeSet<String>,
}

/// OpenTelemetry's `job` has the namespace in front.
fn comparable(name: &str) -> String {
    name.rsplit('/').next().unwrap_or(name).to_lowercase().replace('_', "-")
}

impl Service {
    /// Many services can share a `job`, so two aliases that agree prove nothing.
    pub fn is(&self, other: &Self) -> bool {
        self.aliases.contains(&other.key) || other.aliases.contains(&self.key)
    }

    /// In one convention, `a/shop` is not `b/shop`.
    pub fn is_sibling_of(&self, other: &Self) -> bool {
        self.label == other.label && self.name != other.name
    }

    pub fn shown(&self) -> String {
        if self.name.is_empty() { "the service".into() } else { shown(&self.name) }
    }
}

/// An untyped one is known by its name.
pub fn is_counter(reading: &Reading) -> bool {
    matches!(reading.kind, Kind::Counter | Kind::DeltaCounter) || reading.name.ends_with("_total")
}

/// As in PromQL, a missing label is an empty one.
pub fn values_of<'a>(reading: &'a Reading, labels: &[String]) -> Vec<&'a str> {
    labels.iter().map(|label| reading.labels.get(label).map_or("", String::as_str)).collect()
}

/// A label's value, for prose.
pub fn shown(value: &str) -> String {
    printable(value).chars().take(MAX_SHOWN_CHARS).collect()
}

fn rounded(length: Duration) -> String {
    let seconds = length.as_secs();
    let step = [3600, 60].into_iter().find(|step| seconds >= 2 * step).unwrap_or(1);
    short_duration(Duration::from_secs((seconds + step / 2) / step * step))
}

impl<'a> Selection<'a> {
    /// Under any spelling of its unit.
    pub fn of(selector: &Selector, survey: &'a Survey) -> Option<Self> {
        let stem = name::stem(selector.name.as_ref()?).0;
        let is_picked =
            |it: &&Reading| it.kind != Kind::Quantile && name::stem(&it.name).0 == stem && selector.matches(&it.labels);
        let readings = survey.readings.iter().filter(is_picked).collect();
        Self::new(selector.written_name.as_ref()?, selector.written_matchers(), readings)
    }

    pub fn parse(text: &str, survey: &'a Survey) -> Option<Self> {
        Self::of(&Selector::parse(text).ok()?, survey)
    }

    /// A backend minds the letter case of `written_name`, and the engine minds the unit in the name that arrives.
    fn new(written_name: &str, matchers: Vec<String>, readings: Vec<&'a Reading>) -> Option<Self> {
        let arriving = &readings.first()?.name;
        let name = if name::normalize(written_name) == *arriving { written_name } else { arriving };
        Some(Self { name: name.to_owned(), matchers, readings })
    }

    pub fn text(&self) -> String {
        let name = &self.name;
        if self.matchers.is_empty() { name.clone() } else { format!("{name}{{{}}}", self.matchers.join(", ")) }
    }

    /// `None` if nothing is left.
    pub fn narrowed(&self, label: &str, operator: &str, value: &str) -> Option<Self> {
        let matcher = query::matcher(label, operator, value);
        let selector = Selector::parse(&format!("{{{matcher}}}")).ok()?;
        self.keeping(Some(matcher), |it| selector.matches(&it.labels))
    }

    /// The same, for a caller that can tell which readings stay.
    pub fn keeping(&self, matcher: Option<String>, stays: impl Fn(&Reading) -> bool) -> Option<Self> {
        let readings = self.readings.iter().copied().filter(|it| stays(it)).collect();
        Self::new(&self.name, self.matchers.iter().cloned().chain(matcher).collect(), readings)
    }

    /// A service is named by the first of `labels` that a series has.
    pub fn by_service(&self, labels: &[String]) -> Vec<(Service, Self)> {
        let mut services = BTreeMap::<_, Vec<_>>::new();
        for reading in &self.readings {
            let named = labels.iter().find_map(|label| reading.labels.get_key_value(label));
            services.entry(named).or_default().push(*reading);
        }
        let used: BTreeSet<_> = services.keys().flatten().map(|(label, _)| *label).collect();
        let is_whole = |value: &str| value != ELIDED && value.len() <= MAX_VALUE_BYTES;
        let whole = services.into_iter().filter(|(named, _)| named.is_none_or(|(_, value)| is_whole(value)));
        let select = |(named, readings): (Option<(&String, &String)>, Vec<&'a Reading>)| {
            // The series of the services that an earlier label names are not this one's.
            let earlier = labels.iter().take_while(|label| named.is_none_or(|(own, _)| own != *label));
            let lacking = earlier.filter(|label| used.contains(label)).map(|label| query::matcher(label, "=", ""));
            let own = named.map(|(label, value)| query::matcher(label, "=", value));
            let matchers = own.into_iter().chain(lacking).chain(self.matchers.clone()).collect();
            let name = named.map(|(_, value)| value.clone()).unwrap_or_default();
            let others = labels.iter().filter_map(|label| readings[0].labels.get(label));
            let aliases = others.chain([&name]).map(|alias| comparable(alias)).collect();
            let service = Service { key: comparable(&name), name, label: named.map(|(it, _)| it.clone()), aliases };
            Some((service, Self::new(&self.name, matchers, readings)?))
        };
        whole.filter_map(select).collect()
    }

    pub fn values(&self, label: &str) -> BTreeSet<&'a str> {
        self.readings.iter().filter_map(|reading| reading.labels.get(label)).map(String::as_str).collect()
    }

    /// The first of `labels` that some series has.
    pub fn first_present<'l>(&self, labels: impl IntoIterator<Item = &'l str>) -> Option<&'l str> {
        labels.into_iter().find(|label| self.readings.iter().any(|reading| reading.labels.contains_key(*label)))
    }

    pub fn groups(&self, by: &[String]) -> BTreeMap<Vec<&'a str>, Vec<&'a Reading>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for reading in &self.readings {
            groups.entry(values_of(reading, by)).or_default().push(*reading);
        }
        groups
    }

    /// What goes on in a quiet environment says nothing of the others.
    pub fn without_quiet(mut self, survey: &Survey) -> Self {
        let is_loud = |reading: &&Reading| {
            let environment = environment_in(&reading.labels);
            environment.is_none_or(|it| !survey.quiet_environments.iter().any(|quiet| quiet.eq_ignore_ascii_case(it)))
        };
        if self.readings.iter().any(is_loud) {
            self.readings.retain(is_loud);
        }
        self
    }

    fn length(&self) -> Duration {
        let since = self.readings.iter().map(|reading| reading.since).min().unwrap_or_default();
        self.until().since(since)
    }

    fn until(&self) -> Time {
        self.readings.iter().map(|reading| reading.until).max().unwrap_or_default()
    }

    /// How long it has been gone, in words. Only a backend still has such series.
    pub fn silence(&self, survey: &Survey) -> Option<String> {
        let length = survey.now.since(self.until());
        (survey.is_of_backend && length > GONE_AFTER).then(|| rounded(length))
    }

    fn is_sampled(&self) -> bool {
        self.readings.iter().any(|reading| reading.is_sampled)
    }

    /// Whether the day's busiest hour has been seen.
    pub fn covers_a_day(&self) -> bool {
        self.length() >= A_DAY && !self.is_sampled()
    }

    /// Such as `in 3h, in a sample of its series`.
    pub fn extent(&self) -> String {
        let length = match self.length() {
            length if length.as_secs() == 0 => "so far".to_owned(),
            length => format!("in {}", rounded(length)),
        };
        length + if self.is_sampled() { ", in a sample of its series" } else { "" }
    }
}
