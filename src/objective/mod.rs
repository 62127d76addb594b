//! A requirement's prose and blocks, compiled to typed objectives, and which series feed each.
//!
//! Each folder uses only those before it: `parse`, `model`, `matching`, `compile`.

mod compile;
mod matching;
mod model;
pub mod parse;

pub use compile::{Compiled, Ownership, compile, compile_folder, keys};
pub(crate) use matching::Candidate;
pub use matching::{Binding, Contribution, CrossSeries, EXPORTER_LABELS, Measure, Mismatch, SeriesRole, Side};
pub use model::{
    Aggregate, BAD_OUTCOMES, BudgetPeriod, BudgetPolicy, Calendar, CalendarUnit, Combine, Divisor, FEWEST_TREND_POINTS,
    GOOD_OUTCOMES, GoodOrBad, LimitLevel, Model, NoData, OUTCOME_LABELS, Objective, Override, Quantile,
    TelemetrySource, Terms, TraceLinks, Trigger, UNIX_SECONDS, Zone, outcome_is_bad,
};
pub use parse::ParseError;
pub use parse::condition::{Condition, Operator, Sentence};
pub use parse::matchers::Matchers;
pub use parse::query::Query;
pub use parse::selector::Selector;
pub use parse::unit::ThresholdUnit;
