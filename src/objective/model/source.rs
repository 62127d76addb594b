use std::time::Duration;

use crate::objective::parse::selector::Selector;
use crate::telemetry::name;
use crate::telemetry::unit::Unit;

/// Which telemetry an objective is about.
#[derive(Clone, Debug)]
pub struct TelemetrySource {
    /// The metrics to aggregate, in Prometheus spelling.
    pub names: Vec<String>,
    /// The name of a gauge that already holds the aggregate.
    pub pre_aggregated: Option<String>,
    /// With a selector, no requirement tag is needed.
    pub selector: Option<Selector>,
    /// For a ratio, how good and bad events are told apart.
    pub good_or_bad: Option<GoodOrBad>,
    /// For a ratio, whether the value is the share of bad events.
    pub shows_bad_share: bool,
    /// The unit of a source that declares none.
    pub assumed_unit: Option<Unit>,
    /// Whether its name says that it is 1 for good and 0 for bad.
    pub is_flag: bool,
    /// The `X` of a name that ends with `_per_X`. A series without that label can't be judged.
    pub per_label: Option<String>,
    pub divisor: Option<Divisor>,
    /// For an Apdex score, which is a ratio: the longest time that satisfies.
    pub satisfied: Option<Duration>,
    /// The label of a span or log record that holds its value.
    pub attribute: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Divisor {
    pub selector: Selector,
    /// Whether both sides are running totals, where the file says.
    pub of_totals: Option<bool>,
}

#[derive(Clone, Debug)]
pub enum GoodOrBad {
    /// By the label `outcome`, `result` or `status`.
    Outcome,
    Good(Selector),
    Bad(Selector),
}

impl TelemetrySource {
    /// The selector of good or bad events.
    pub fn marker(&self) -> Option<&Selector> {
        match &self.good_or_bad {
            Some(GoodOrBad::Good(selector) | GoodOrBad::Bad(selector)) => Some(selector),
            Some(GoodOrBad::Outcome) | None => None,
        }
    }

    /// Whether `good` or `bad` selects from another metric, and does not just narrow this one.
    pub fn marks_another_metric(&self) -> bool {
        let marked = self.marker().and_then(|marker| marker.name.as_deref());
        marked.is_some_and(|marked| self.names.iter().all(|name| !Self::is_one_family(name, marked)))
    }

    /// Whether `divide_by` selects from the dividend's own metric.
    pub fn divides_by_itself(&self) -> bool {
        self.divisor.as_ref().is_some_and(|it| it.selector.name.as_ref().is_none_or(|name| self.names.contains(name)))
    }

    /// The selector beside `select`, if there is one.
    pub fn second_selector(&self) -> Option<&Selector> {
        self.marker().or(self.divisor.as_ref().map(|divisor| &divisor.selector))
    }

    /// Whether that one can take series which `select` does not.
    pub fn reaches_past_select(&self) -> bool {
        self.marks_another_metric() || self.divisor.is_some()
    }

    /// Whether `select` picks one of a summary's series, which is then read like a gauge.
    pub fn selects_quantile(&self) -> bool {
        self.selector.as_ref().is_some_and(|selector| selector.mentions("quantile"))
    }

    /// Whether two names are parts or spellings of one metric.
    pub fn is_one_family(a: &str, b: &str) -> bool {
        let family = |name| name::stem(Self::whole_of(name).unwrap_or(name)).0;
        family(a) == family(b)
    }

    /// Every stem that a feeding series can have, for an index.
    pub fn stems(&self) -> impl Iterator<Item = &str> {
        let names =
            self.names.iter().chain(&self.pre_aggregated).chain(self.second_selector().and_then(|it| it.name.as_ref()));
        names.flat_map(|name| {
            [name::stem(name).0, name::split_unit(name).0]
                .into_iter()
                .chain(Self::whole_of(name).map(|whole| name::stem(whole).0))
        })
    }

    /// The histogram that a name is a part of.
    pub fn whole_of(name: &str) -> Option<&str> {
        ["_bucket", "_count", "_sum"].iter().find_map(|part| name.strip_suffix(part))
    }
}
