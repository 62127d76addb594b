//! The grammar of one line: `name:value[:value…]|type[|@rate][|#tag:value,…][|c:container][|Tseconds]`.

use crate::telemetry::Time;

const MAX_TAGS: usize = 128;
/// Below this, one line would outweigh all others.
const LOWEST_RATE: f64 = 1e-9;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MetricType {
    Counter,
    Gauge,
    Timer,
    /// A histogram or a distribution. They differ only in where Datadog aggregates them.
    Histogram,
    Set,
}

/// What follows the values.
#[derive(Clone, Copy, Debug)]
pub struct Fields<'a> {
    pub metric_type: MetricType,
    /// How many events each value stands for.
    pub weight: f64,
    pub time: Option<Time>,
    pub container: &'a str,
    tags: &'a str,
    /// Why its values can't be used, although its series is known.
    pub fault: Option<&'static str>,
}

impl<'a> Fields<'a> {
    pub fn parse(text: &'a str) -> Result<Self, &'static str> {
        let mut fields = text.split('|');
        let metric_type = match fields.next() {
            Some("c") => MetricType::Counter,
            Some("g") => MetricType::Gauge,
            Some("ms") => MetricType::Timer,
            Some("h" | "d") => MetricType::Histogram,
            Some("s") => MetricType::Set,
            _ => return Err("its type is none of c, g, ms, h, d and s"),
        };
        let mut parsed = Self { metric_type, weight: 1.0, time: None, container: "", tags: "", fault: None };
        for field in fields {
            match field.split_at_checked(1) {
                Some(("@", rate)) => match rate.parse::<f64>() {
                    Ok(rate @ LOWEST_RATE..=1.0) => parsed.weight = 1.0 / rate,
                    _ => parsed.fault = Some("a sample rate must be above 0, and at most 1"),
                },
                Some(("T", seconds)) => match seconds.parse::<u32>() {
                    Ok(seconds @ 1..) => parsed.time = Some(Time::from_secs(seconds.into())),
                    _ => parsed.fault = Some("a timestamp must be whole seconds since 1970"),
                },
                Some(("#", tags)) => parsed.tags = tags,
                Some(("c", rest)) if let Some(id) = rest.strip_prefix(':') => {
                    parsed.container = id.strip_prefix("ci-").unwrap_or(id);
                }
                // DogStatsD keeps gaining fields, which older servers pass over.
                _ => {}
            }
        }
        if parsed.tags().nth(MAX_TAGS).is_some() { Err("it has over 128 tags") } else { Ok(parsed) }
    }

    /// A tag without a value is `true`, since an empty label would be absent.
    pub fn tags(&self) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
        let pairs = self.tags.split(',').map(|tag| tag.split_once(':').unwrap_or((tag, "true")));
        pairs.map(|(name, value)| (name.trim_ascii(), value.trim_ascii())).filter(|(name, _)| !name.is_empty())
    }

    pub fn is_dogstatsd(&self) -> bool {
        !self.tags.is_empty() || !self.container.is_empty() || self.time.is_some()
    }
}

/// Cuts what follows a name into parts that each have one type. The first StatsD server reads `1|c:20|ms` as two.
pub fn parts(rest: &str) -> impl Iterator<Item = &str> {
    let after_values = rest.split_once('|').map_or("", |(_, fields)| fields);
    let mut leading = after_values.split('|').enumerate().take_while(|(at, it)| *at == 0 || it.starts_with('@'));
    let has_several = leading.any(|(_, field)| field.contains(':'));
    rest.splitn(if has_several { usize::MAX } else { 1 }, ':')
}

pub fn number(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|number: &f64| number.is_finite()).ok_or("a value must be a finite number")
}
