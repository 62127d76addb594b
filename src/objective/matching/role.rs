//! What a series of each kind contributes to an objective with each aggregate.

use serde::{Deserialize, Serialize};

use super::{Candidate, Mismatch, has_observations};
use crate::objective::model::{Aggregate, outcome_is_bad};
use crate::telemetry::Kind;
use crate::telemetry::k6::RatePart;
use crate::telemetry::otlp::LOG_RECORDS;

const MICROMETER_TIMERS: [&str; 2] = ["http_server_requests", "http_client_requests"];
pub const NOT_A_SHARE: &str = "counts events, not a percentage; say which are `good` or `bad` under `telemetry`";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum SeriesRole {
    /// Its latest value is used.
    Latest(CrossSeries),
    /// Its points, or the observations in its buckets, join a distribution.
    Observations,
    Events(Contribution),
}

impl SeriesRole {
    pub fn has_labels(self) -> Option<bool> {
        if let Self::Events(contribution) = self { contribution.has_labels } else { None }
    }
}

/// How the latest values of several series make one, unless `combine` says otherwise.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum CrossSeries {
    #[default]
    Worst,
    Sum,
    /// Each is an aggregate of a part, so that of the whole lies somewhere between them.
    Between,
}

/// What a series' increases add to a count, rate or ratio.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Contribution {
    pub total: Option<Measure>,
    /// The good or bad events.
    pub marked: Option<Measure>,
    /// Whether nothing says if its events are good or bad, or outside a ratio if they are selected.
    pub is_unclear: bool,
    /// Whether it has the labels that `good` or `bad` asks about. `None` where that says nothing of the file.
    pub has_labels: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Measure {
    /// A counter's increase, or a histogram's sum.
    Amount,
    /// The same, taken away from what another series marks.
    MinusAmount,
    /// The number of observations.
    Count,
    /// The number of observations up to a bucket edge.
    UpTo(f64),
    /// The same for one `vmrange` bucket, whose `_count` has left its observations unclear.
    RangeUpTo(f64),
    /// Of observations that are 0 or 1, the number that are 0.
    Zeros,
    /// Points that may be amounts or observations. The two agree only while all are 0 or 1.
    Ones,
    /// The observations up to an edge, and half of the others up to four times that.
    Apdex(f64),
    /// The same for one `vmrange` bucket.
    RangeApdex(f64),
}

impl Candidate<'_> {
    /// The role of a series that has the metric's whole name, if that makes it the value itself.
    pub fn role_under_whole_name(self) -> Option<SeriesRole> {
        let (series, aggregate) = (self.series, self.objective.aggregate);
        self.measure_named(self.objective.source.pre_aggregated.as_deref()?)?;
        let cross_series = match (series.rate_part, series.kind) {
            (Some(RatePart::Share), _) => CrossSeries::Between,
            (Some(part), _) if self.objective.is_ratio() => {
                return Some(SeriesRole::Events(self.contribution_of_rate(part)));
            }
            (_, Kind::Untyped) if self.counts() && series.unit().is_none_or(|unit| unit.per.is_none()) => return None,
            (_, Kind::UpDown) if !aggregate.is_distribution() && !aggregate.is_derived() => CrossSeries::Sum,
            (_, Kind::Gauge | Kind::UpDown | Kind::Untyped) => self.cross_series(),
            _ => return None,
        };
        Some(SeriesRole::Latest(cross_series))
    }

    fn cross_series(self) -> CrossSeries {
        if matches!(self.objective.aggregate, Aggregate::Percentile(_) | Aggregate::Mean) {
            CrossSeries::Between
        } else {
            CrossSeries::Worst
        }
    }

    /// The value of a k6 Rate is its points that are not zero, so the limit says if those are the bad ones.
    fn contribution_of_rate(self, part: RatePart) -> Contribution {
        use Measure::{Amount, Count, MinusAmount, Zeros};
        let nonzero_is_bad = self.objective.source.shows_bad_share;
        let (total, marked) = match part {
            RatePart::Points => (Some(Count), Some(if nonzero_is_bad { Amount } else { Zeros })),
            RatePart::Nonzero => (Some(Amount), nonzero_is_bad.then_some(Amount)),
            RatePart::Zero => (Some(Amount), (!nonzero_is_bad).then_some(Amount)),
            RatePart::All => (Some(Amount), (!nonzero_is_bad).then_some(Amount)),
            RatePart::Occurred => (None, Some(if nonzero_is_bad { Amount } else { MinusAmount })),
            RatePart::Share => (None, None),
        };
        Contribution { total, marked, ..Contribution::default() }
    }

    pub fn role(
        self,
        measure: Measure,
        marked: Option<Measure>,
        note: &mut Option<String>,
    ) -> Result<SeriesRole, Mismatch> {
        let series = self.series;
        let selector = self.objective.source.selector.as_ref();
        let kind = series.kind;
        let total = Some(selector.and_then(|selector| selector.up_to).map_or(measure, Measure::UpTo));
        let is_level = matches!(kind, Kind::Gauge | Kind::UpDown | Kind::Untyped | Kind::Quantile);
        let is_raw = matches!(kind, Kind::Measurements | Kind::Flags | Kind::UntypedEvents);
        let is_summed = kind == Kind::UpDown && !self.objective.aggregate.is_derived();
        let latest = SeriesRole::Latest(if is_summed { CrossSeries::Sum } else { self.cross_series() });
        let refuse = |why: &str| Err(self.refusal(why));
        let cannot = |advice: &str| {
            refuse(&format!("can't give the {} that this metric asks for; {advice}", self.objective.aggregate))
        };
        match self.objective.aggregate {
            _ if kind == Kind::GaugeHistogram => {
                refuse("describes a moment and not events, so it can't be judged over a window")
            }
            _ if kind == Kind::Quantile && !self.objective.source.selects_quantile() => self.quantile_role(),
            _ if series.rate_part == Some(RatePart::Occurred) => {
                refuse("is part of a k6 rate, which is a share; use `percent`, without `good` or `bad`")
            }
            Aggregate::Percentile(_) if kind == Kind::Quantile => Ok(latest),
            aggregate if aggregate.is_distribution() && (is_level || is_raw || kind.is_histogram()) => {
                Ok(SeriesRole::Observations)
            }
            aggregate if aggregate.is_distribution() && series.name == LOG_RECORDS => {
                cannot("say under `attribute` which number of each record is meant")
            }
            aggregate if aggregate.is_distribution() => cannot("send a histogram or a gauge"),
            // Some clients declare the time at which a process began as a counter.
            Aggregate::Age | Aggregate::TimeLeft if kind == Kind::Counter => Ok(latest),
            aggregate if aggregate.gives_time() && (is_level || is_raw) => Ok(latest),
            aggregate if aggregate.gives_time() => cannot("send a gauge"),
            Aggregate::Sum if is_level && kind != Kind::Untyped => {
                cannot("to add up gauges, use `combine: sum` in place of `aggregate`")
            }
            Aggregate::Last | Aggregate::ByKind if is_level => Ok(latest),
            Aggregate::Last if is_raw => Ok(latest),
            Aggregate::Last => cannot("send a gauge, or set `telemetry.aggregate`"),
            Aggregate::Ratio if self.objective.goes_by_outcome() => {
                // A timer or gauge that shares the counter's name would count its events again.
                // But Micrometer has only a timer for `http_server_requests`.
                let is_timer = kind.is_histogram()
                    && MICROMETER_TIMERS.contains(&series.stem())
                    && series.label("outcome").is_some();
                let is_named_as_counter = (kind == Kind::UntypedEvents || is_timer)
                    && self.objective.source.names.iter().skip(1).any(|name| name == series.stem());
                if selector.is_none() && (has_observations(series) || kind == Kind::Gauge) && !is_named_as_counter {
                    return Err(Mismatch::Name);
                }
                let is_bad =
                    outcome_is_bad(&series.labels).inspect_err(|why| *note = Some(format!("`{}` {why}", series.name)));
                self.events(Contribution {
                    total,
                    marked: total.filter(|_| is_bad == Ok(true)),
                    is_unclear: is_bad.is_err(),
                    has_labels: None,
                })
            }
            Aggregate::Ratio => self.events(Contribution { total, marked, ..Contribution::default() }),
            _ if kind == Kind::Flags => refuse("is a share; use `percent` or `ratio`"),
            Aggregate::ByKind if kind == Kind::DeltaUpDown => refuse(
                "sends changes to a level and not the level; send it cumulative, or set `telemetry.aggregate` to `count`",
            ),
            Aggregate::ByKind if kind == Kind::UntypedEvents => {
                refuse("could be of any type; set `telemetry.aggregate`")
            }
            Aggregate::ByKind
                if measure == Measure::Count
                    && !self.objective.source.names.iter().any(|name| name.ends_with("_count")) =>
            {
                refuse("needs an aggregate; end the metric's name with one, such as `_p95`")
            }
            Aggregate::ByKind if self.objective.is_ratio() => refuse(NOT_A_SHARE),
            _ => self.events(Contribution { total, ..Contribution::default() }),
        }
    }

    fn counts(self) -> bool {
        self.objective.aggregate.is_total()
    }

    fn quantile_role(self) -> Result<SeriesRole, Mismatch> {
        let wanted = self.objective.aggregate.quantile().ok_or(Mismatch::Name)?;
        // The other quantiles bound a percentile.
        let is_percentile = matches!(self.objective.aggregate, Aggregate::Percentile(_));
        if self.series.quantile().is_some_and(|given| is_percentile || self.objective.aggregate.is_quantile(given)) {
            Ok(SeriesRole::Latest(self.cross_series()))
        } else {
            Err(Mismatch::Matcher { label: "quantile".to_owned(), matcher: format!("quantile=\"{wanted}\"") })
        }
    }

    pub(super) fn events(self, contribution: Contribution) -> Result<SeriesRole, Mismatch> {
        let why = match self.series.kind {
            Kind::Gauge | Kind::UpDown | Kind::Quantile | Kind::GaugeHistogram => {
                format!("counts no events, so it gives no {}; send a counter", self.objective.aggregate)
            }
            // A gauge of that name would be the value itself, and a wrong guess would page someone.
            Kind::Untyped
                if self.counts() && self.objective.source.pre_aggregated.is_some() && self.series.whole().is_none() =>
            {
                "could be a counter or a gauge; set `telemetry.aggregate` to `count`, `rate` or `last`".to_owned()
            }
            _ => return Ok(SeriesRole::Events(contribution)),
        };
        Err(self.refusal(&why))
    }
}
