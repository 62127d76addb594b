//! Requirements on gauges: disks, memory, containers, probes, certificates and batch jobs.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::conventions::{Level, LevelMetric};
use super::coverage::Coverage;
use super::proposal::{Proposal, ProposedMetric, tidy_title};
use super::selection::{Selection, Service};
use super::{Discovery, Survey};
use crate::engine::Reading;
use crate::telemetry::unit::Unit;
use crate::telemetry::{Labels, name};
use crate::text::number;

const DAY_SECONDS: f64 = 86_400.0;
/// From 2001 on, and in seconds. A job that has never succeeded says 0.
const UNIX_TIMES: std::ops::Range<f64> = 1e9..1e10;

/// One metric of a convention, with the series that it would read.
struct Found<'a> {
    metric: &'a LevelMetric,
    selection: Selection<'a>,
    divisor: Option<Selection<'a>>,
    by: Vec<String>,
}

pub fn propose(level: &Level, survey: &Survey, coverage: &Coverage, found: &mut Discovery) {
    let names: BTreeSet<_> = match &level.names_pattern {
        Some(pattern) => survey.readings.iter().map(|it| it.name.as_str()).filter(|it| pattern.is_match(it)).collect(),
        None => [""].into(),
    };
    for name in names {
        let services = level.metrics[0].selector("select", name).and_then(|it| Selection::of(&it, survey));
        for (service, _) in services.iter().flat_map(|selection| selection.by_service(&level.service)) {
            let mut metrics = level.metrics.iter().map(|metric| Found::of(metric, level, (name, &service), survey));
            let Some(first) = metrics.next().flatten().filter(|first| !first.values(survey).is_empty()) else {
                continue;
            };
            let title = level.title.replace("$metric", name).replace("$service", &service.shown());
            let title = tidy_title(&title);
            if found.proposals.iter().any(|proposal| proposal.title == title) {
                continue;
            }
            if let Some(reason) = first.covered_by(coverage).or_else(|| coverage.by_title(&title)) {
                found.skip(title, reason);
                continue;
            }
            let mut proposal = Proposal {
                title,
                domain: level.domain.clone(),
                category: "reliability",
                description: level.description.clone(),
                metrics: Vec::new(),
                evidence: Vec::new(),
                is_missed: false,
            };
            for metric in std::iter::once(first).chain(metrics.flatten()) {
                metric.add_to(&mut proposal, survey);
            }
            found.proposals.push(proposal);
        }
    }
}

impl<'a> Found<'a> {
    fn of(
        metric: &'a LevelMetric,
        level: &Level,
        (name, service): (&str, &Service),
        survey: &'a Survey,
    ) -> Option<Self> {
        let select = |key| {
            let services = Selection::of(&metric.selector(key, name)?, survey)?.by_service(&level.service);
            let (_, selection) = services.into_iter().find(|(other, _)| other.name == service.name)?;
            Some(selection.without_quiet(survey))
        };
        let selection = select("select")?;
        let divisor = if metric.setting("divide_by").is_some() { Some(select("divide_by")?) } else { None };
        let wanted = metric.telemetry.get("by").and_then(Value::as_array).into_iter().flatten();
        let by = wanted.filter_map(|labels| selection.first_present(labels.as_str()?.split('|'))).map(str::to_owned);
        Some(Self { by: by.collect(), metric, selection, divisor })
    }

    /// A file may divide another gauge by the same divisor, such as the used bytes and not the free ones.
    fn covered_by(&self, coverage: &Coverage) -> Option<String> {
        let covers = |selection: &Selection<'_>| coverage.of_groups(selection.groups(&self.by).into_values(), |_| true);
        covers(&self.selection).or_else(|| covers(self.divisor.as_ref()?))
    }

    fn source_unit(&self, reading: &Reading) -> Option<Unit> {
        let is_share = self.divisor.is_some() || name::is_flag(&reading.name);
        let assumed = self.metric.setting("unit").and_then(Unit::named);
        is_share.then_some(Unit::RATIO).or_else(|| reading.series().unit()).or(assumed)
    }

    fn in_own_unit(&self, value: f64, unit: Option<Unit>) -> Option<f64> {
        match unit.zip(Unit::named(&self.metric.unit)) {
            Some((from, to)) => Some(from.scale_to(to)?.roughly(value)),
            None => Some(value),
        }
    }

    fn seconds(&self, value: f64, reading: &Reading) -> Option<f64> {
        Some(self.source_unit(reading).unwrap_or(Unit::SECONDS).scale_to(Unit::SECONDS)?.roughly(value))
    }

    /// Each series' value now, in the limit's unit. A forecast has none.
    fn values(&self, survey: &Survey) -> Vec<f64> {
        let now = survey.now.timestamp().as_duration().as_secs_f64();
        let divisors = self.divisor.as_ref().map(|divisor| {
            let shared = |label: &&String| divisor.readings[0].labels.contains_key(*label);
            let on: Vec<_> = self.selection.readings[0].labels.keys().filter(shared).cloned().collect();
            (divisor.groups(&on), on)
        });
        let divisor_of = |labels: &Labels| match &divisors {
            Some((groups, on)) => {
                let values: Vec<_> = on.iter().map(|label| labels.get(label).map_or("", String::as_str)).collect();
                Some(groups.get(&values)?[0].value).filter(|divisor| *divisor != 0.0)
            }
            None => Some(1.0),
        };
        let value = |reading: &&Reading| match self.metric.setting("aggregate") {
            Some(aggregate @ ("age" | "time_left")) => {
                let time = self.seconds(reading.value, reading).filter(|time| UNIX_TIMES.contains(time))?;
                self.in_own_unit(if aggregate == "age" { now - time } else { time - now }, Some(Unit::SECONDS))
            }
            Some("time_to_zero") => None,
            _ => self.in_own_unit(reading.value / divisor_of(&reading.labels)?, self.source_unit(reading)),
        };
        self.selection.readings.iter().filter_map(value).collect()
    }

    /// How old a job's last success gets while all is well. Its present age may be that of a job that is broken.
    fn usual_age(&self) -> Option<(f64, String)> {
        let rises = self.selection.readings.iter().filter_map(|reading| self.seconds(reading.largest_rise, reading));
        let gap = rises.fold(0.0, f64::max);
        let in_own_unit = |seconds| self.in_own_unit(seconds, Some(Unit::SECONDS));
        if gap >= DAY_SECONDS || (gap > 0.0 && self.selection.covers_a_day()) {
            let (gap, extent) = (in_own_unit(gap)?, self.selection.extent());
            Some((gap, format!("Its successes were up to {} {} apart {extent}.", number(gap, &[]), self.metric.unit)))
        } else {
            Some((
                in_own_unit(DAY_SECONDS)?,
                "A whole day of its runs has not been seen, so it is taken to run daily.".into(),
            ))
        }
    }

    fn add_to(self, proposal: &mut Proposal, survey: &Survey) {
        let LevelMetric { name, description, operator, unit, limits, sample_size, telemetry } = self.metric;
        let is_upper_limit = operator.starts_with('<');
        let is_within = |value: f64, limit: f64| if is_upper_limit { value <= limit } else { value >= limit };
        let values = self.values(survey);
        let worst = values.iter().copied().reduce(if is_upper_limit { f64::max } else { f64::min });
        let usual_age = self.usual_age().filter(|_| self.metric.setting("aggregate") == Some("age"));
        let usual = usual_age.as_ref().map(|(age, _)| *age).or(worst);
        let quiet =
            limits.iter().find(|it| usual.is_none_or(|usual| is_within(usual, it.warning.unwrap_or(it.target))));
        let limits = *quiet.unwrap_or(&limits[limits.len() - 1]);

        if let Some(worst) = worst {
            let among =
                if values.len() > 1 { format!(", in the worst of {} series", values.len()) } else { String::new() };
            proposal.evidence.push(format!("{name} was {} {unit}{among}.", number(worst, &[limits.target])));
            proposal.evidence.extend(usual_age.map(|(_, why)| why));
            if !is_within(worst, limits.target) {
                proposal.is_missed = true;
                proposal.evidence.push(format!("That misses {} {unit} already.", limits.target));
            }
        }
        let mut telemetry = telemetry.clone();
        telemetry["select"] = self.selection.text().into();
        if let Some(divisor) = &self.divisor {
            telemetry["divide_by"] = divisor.text().into();
        }
        telemetry.insert("by".into(), json!(self.by));
        let has_unit = self.selection.readings[0].series().unit().is_some();
        telemetry.retain(|key, _| !((key == "by" && self.by.is_empty()) || (key == "unit" && has_unit)));
        proposal.metrics.push(ProposedMetric {
            name: name.clone(),
            description: description.clone(),
            source: format!("From {}", self.selection.readings[0].name),
            operator: operator.clone(),
            unit: unit.clone(),
            limits,
            sample_size: *sample_size,
            telemetry,
        });
    }
}
