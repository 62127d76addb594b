//! Requirements on gauges: disks, memory, containers, probes, certificates and batch jobs.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::conventions::{Exemption, Level, LevelMetric, Limits};
use super::coverage::Coverage;
use super::proposal::{Proposal, ProposedMetric, tidy_title};
use super::runs::Runs;
use super::selection::{Selection, Service, is_counter, shown, values_of};
use super::{Discovery, Survey};
use crate::engine::Reading;
use crate::objective::EXPORTER_LABELS;
use crate::objective::parse::query;
use crate::telemetry::name;
use crate::telemetry::unit::Unit;
use crate::text::number;

const DAY_SECONDS: f64 = 86_400.0;
const MAX_OVERRIDES: usize = 100;
/// From 2001 on, and in seconds. A job that has never succeeded says 0.
const UNIX_TIMES: std::ops::Range<f64> = 1e9..1e10;

/// One metric of a convention, with the series that it would read.
struct Found<'a> {
    metric: &'a LevelMetric,
    selection: Selection<'a>,
    divisor: Option<Selection<'a>>,
    by: Vec<String>,
    /// For a job whose runs each have a series: the most seconds between two.
    run_gap: Option<f64>,
    /// The seconds from each job's last start to its next, where a scheduler says so.
    planned_gaps: Vec<(&'a Reading, f64)>,
}

/// One series' values, in the limit's unit.
struct Observed<'a> {
    reading: &'a Reading,
    now: f64,
    earlier: Vec<f64>,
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
            if found.proposals.iter().any(|it| it.title == title) || found.skipped.iter().any(|it| it.title == title) {
                continue;
            }
            let exempt =
                level.exempt.as_ref().and_then(|exemption| first.exempt(exemption, survey)).unwrap_or_default();
            let Some(first) = first.without(&exempt) else { continue };
            if let Some(reason) = first.covered_by(coverage).or_else(|| coverage.by_title(&title)) {
                found.skip(title, reason);
                continue;
            }
            let mut proposal = Proposal::new(title, level.domain.clone());
            proposal.description.clone_from(&level.description);
            for metric in std::iter::once(first).chain(metrics.flatten().filter_map(|it| it.without(&exempt))) {
                metric.add_to(&mut proposal, survey);
            }
            if let Some(Exemption { flag, .. }) = &level.exempt {
                let left_out =
                    |(label, value): &(_, &str)| format!("Left out for `{flag}`: the {label} {}.", shown(value));
                proposal.evidence.extend(exempt.iter().map(left_out));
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
        let mut found = Self { by: by.collect(), metric, selection, divisor, run_gap: None, planned_gaps: Vec::new() };
        found.planned_gaps = level.schedule.as_ref().and_then(|it| found.gaps_in(it, survey)).unwrap_or_default();
        let is_age = metric.setting("aggregate") == Some("age");
        if let Some(runs) = is_age.then(|| Runs::of(&found.selection, |it| found.unix_time(it))).flatten() {
            found.by.retain(|label| !runs.by.contains(label));
            found.by.extend(runs.by);
            (found.selection.readings, found.run_gap) = (runs.latest, Some(runs.longest_gap));
        }
        Some(found)
    }

    fn gaps_in(&self, schedule: &[String; 2], survey: &Survey) -> Option<Vec<(&'a Reading, f64)>> {
        let [last, next] = schedule.each_ref().map(|text| Selection::parse(text, survey));
        let (last, next) = (last?, next?);
        let gap = |job: &&'a Reading| {
            let time = |of: &Selection<'_>| self.unix_time(of.readings.iter().find(|it| it.labels == job.labels)?);
            Some((*job, time(&next)? - time(&last)?))
        };
        Some(self.selection.readings.iter().filter_map(gap).collect())
    }

    /// Another gauge over the same divisor says nothing of this one.
    fn covered_by(&self, coverage: &Coverage) -> Option<String> {
        coverage.of_groups(self.selection.groups(&self.by).into_values(), Reading::series, |_, how| how.sides[0])
    }

    /// The label values that leave out the flagged series which would warn, and none that is not flagged.
    fn exempt<'e>(&self, exemption: &'e Exemption, survey: &'a Survey) -> Option<BTreeSet<(&'e str, &'a str)>> {
        let flags = Selection::parse(&exemption.flag, survey)?.readings;
        let flagged: BTreeSet<_> = flags.iter().filter(|flag| flag.value != 0.0).map(|flag| &flag.labels).collect();
        let others: Vec<_> = self.selection.readings.iter().filter(|it| !flagged.contains(&it.labels)).collect();
        let own_value = |reading: &'a Reading| {
            let mut values = exemption.by.iter().filter_map(|label| Some((label, reading.labels.get(label)?)));
            let own = values.find(|(label, value)| others.iter().all(|other| other.labels.get(*label) != Some(value)));
            own.map(|(label, value)| (label.as_str(), value.as_str()))
        };
        let warning = self.values(survey).into_iter().filter(|it| !self.is_quiet(it.now, &self.metric.limits[0]));
        Some(warning.filter(|it| flagged.contains(&it.reading.labels)).filter_map(|it| own_value(it.reading)).collect())
    }

    fn without(mut self, exempt: &BTreeSet<(&str, &str)>) -> Option<Self> {
        for (label, value) in exempt {
            self.selection = self.selection.narrowed(label, "!=", value)?;
        }
        Some(self)
    }

    fn is_within(&self, value: f64, limit: f64) -> bool {
        if self.metric.operator.starts_with('<') { value <= limit } else { value >= limit }
    }

    fn is_quiet(&self, value: f64, limits: &Limits) -> bool {
        self.is_within(value, limits.warning.unwrap_or(limits.target))
    }

    fn worst(&self, values: impl Iterator<Item = f64>) -> Option<f64> {
        values.reduce(|a, b| if self.is_within(a, b) { b } else { a })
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

    fn unix_time(&self, reading: &Reading) -> Option<f64> {
        self.seconds(reading.value, reading).filter(|time| UNIX_TIMES.contains(time))
    }

    /// The labels that tell the dividends apart, and those of them that lead to a divisor, as the engine pairs them.
    /// Counters are summed over a whole group.
    fn pairing(&self, divisor: &Reading) -> [Vec<String>; 2] {
        let dividend = self.selection.readings[0];
        if is_counter(dividend) {
            return [self.by.clone(), self.by.clone()];
        }
        let selectors = self.metric.selector("select", "metric").zip(self.metric.selector("divide_by", "metric"));
        let selectors = selectors.filter(|_| dividend.name == divisor.name);
        let is_own = |label: &&String| selectors.as_ref().is_none_or(|(a, b)| a.agrees_on(label, b));
        let own: Vec<_> = dividend.labels.keys().filter(is_own).cloned().collect();
        let has_two_exporters = dividend.labels.get("job") != divisor.labels.get("job");
        let is_shared = |label: &&String| {
            divisor.labels.contains_key(*label) && !(has_two_exporters && EXPORTER_LABELS.contains(&label.as_str()))
        };
        let shared = own.iter().filter(is_shared).cloned().collect();
        [own, shared]
    }

    /// A forecast has none.
    fn values(&self, survey: &Survey) -> Vec<Observed<'a>> {
        let now = survey.now.timestamp().as_duration().as_secs_f64();
        let sum = |readings: &[&Reading]| readings.iter().map(|reading| reading.value).sum::<f64>();
        let quotients: Vec<_> = match &self.divisor {
            Some(divisor) => {
                let [own, shared] = self.pairing(divisor.readings[0]);
                let divisors = divisor.groups(&shared);
                let pair =
                    |all: Vec<&'a Reading>| Some((all[0], sum(&all), sum(divisors.get(&values_of(all[0], &shared))?)));
                self.selection.groups(&own).into_values().filter_map(pair).filter(|it| it.2 != 0.0).collect()
            }
            None => self.selection.readings.iter().map(|reading| (*reading, reading.value, 1.0)).collect(),
        };
        let observe = |(reading, value, divisor): (&'a Reading, f64, f64)| match self.metric.setting("aggregate") {
            Some(aggregate @ ("age" | "time_left")) => {
                let time = self.unix_time(reading)?;
                let now =
                    self.in_own_unit(if aggregate == "age" { now - time } else { time - now }, Some(Unit::SECONDS))?;
                Some(Observed { reading, now, earlier: Vec::new() })
            }
            Some("time_to_zero") => None,
            _ => {
                let convert = |value: &f64| self.in_own_unit(value / divisor, self.source_unit(reading));
                let extremes = survey.extremes.get(&(reading.name.clone(), reading.labels.clone()));
                let earlier = extremes.into_iter().flatten().filter_map(convert).collect();
                Some(Observed { reading, now: convert(&value)?, earlier })
            }
        };
        quotients.into_iter().filter_map(observe).collect()
    }

    /// How old a job's last success gets while all is well. Its present age may be that of a job that is broken.
    fn usual_age(&self) -> Option<(f64, String)> {
        let rises = self.selection.readings.iter().filter_map(|reading| self.seconds(reading.largest_rise, reading));
        let gap = rises.chain(self.run_gap).fold(0.0, f64::max);
        let is_known = gap >= DAY_SECONDS || self.run_gap.is_some() || (gap > 0.0 && self.selection.covers_a_day());
        // A short gap to the next start says nothing of the night.
        let planned = self
            .planned_gaps
            .iter()
            .map(|(_, it)| *it)
            .reduce(f64::max)
            .filter(|planned| *planned >= gap.max(DAY_SECONDS));
        let age = self.in_own_unit(planned.unwrap_or(if is_known { gap } else { DAY_SECONDS }), Some(Unit::SECONDS))?;
        let length = format!("{} {}", number(age, &[]), self.metric.unit);
        let why = match (planned, self.run_gap) {
            (Some(_), _) => format!("Its next start is planned for {length} after its last."),
            (_, Some(_)) => format!("Its successes were up to {length} apart so far."),
            _ if is_known => format!("Its successes were up to {length} apart {}.", self.selection.extent()),
            _ => "A whole day of its runs has not been seen, so it is taken to run daily.".into(),
        };
        Some((age, why))
    }

    /// Overrides for the groups whose jobs run more often than `target` expects.
    fn stricter_schedules(&self, target: f64, survey: &Survey) -> Vec<Value> {
        let own_target = |(values, jobs): (Vec<&str>, Vec<&Reading>)| {
            let planned = |job: &&Reading| Some(self.planned_gaps.iter().find(|(it, _)| it.labels == job.labels)?.1);
            let rises = jobs.iter().filter_map(|job| self.seconds(job.largest_rise, job));
            let gaps = jobs.iter().map(planned).collect::<Option<Vec<_>>>()?.into_iter().chain(rises);
            let age = self.in_own_unit(gaps.fold(DAY_SECONDS, f64::max), Some(Unit::SECONDS))?;
            let limits = self.metric.limits.iter().find(|it| self.is_quiet(age, it)).filter(|it| it.target < target)?;
            let matchers = Vec::from_iter(self.by.iter().zip(values).map(|(label, it)| query::matcher(label, "=", it)));
            Some(json!({"match": format!("{{{}}}", matchers.join(", ")), "value": limits.target}))
        };
        let may_name = !self.by.is_empty() && self.by.iter().all(|label| survey.shareable.contains(label));
        self.selection
            .groups(&self.by)
            .into_iter()
            .filter(|_| may_name)
            .filter_map(own_target)
            .take(MAX_OVERRIDES)
            .collect()
    }

    fn add_to(self, proposal: &mut Proposal, survey: &Survey) {
        let LevelMetric { name, description, operator, unit, limits, sample_size, telemetry } = self.metric;
        let values = self.values(survey);
        let worst = self.worst(values.iter().map(|it| it.now));
        let earlier = || values.iter().flat_map(|it| it.earlier.iter().copied());
        let loosest = &limits[limits.len() - 1];
        // What misses every step is broken, and loosens no limit for the others.
        let sound = values.iter().map(|it| it.now).chain(earlier()).filter(|it| self.is_within(*it, loosest.target));
        let usual_age = self.usual_age().filter(|_| self.metric.setting("aggregate") == Some("age"));
        let usual = usual_age.as_ref().map(|(age, _)| *age).or(self.worst(sound)).or(worst);
        let limits = *limits.iter().find(|it| usual.is_none_or(|usual| self.is_quiet(usual, it))).unwrap_or(loosest);

        if let Some(worst) = worst {
            let among =
                if values.len() > 1 { format!(", in the worst of {} series", values.len()) } else { String::new() };
            proposal.evidence.push(format!("{name} was {} {unit}{among}.", number(worst, &[limits.target])));
            proposal.evidence.extend(usual_age.map(|(_, why)| why));
            let ever = self.worst(earlier().chain([worst])).unwrap_or(worst);
            if number(ever, &[limits.target]) != number(worst, &[limits.target]) {
                let (ever, extent) = (number(ever, &[limits.target]), self.selection.extent());
                proposal.evidence.push(format!("The worst that it held for some minutes was {ever} {unit} {extent}."));
            }
            if !self.is_within(ever, limits.target) {
                proposal.is_missed = true;
                proposal.evidence.push(format!("That misses {} {unit} already.", limits.target));
            }
        }
        let mut telemetry = telemetry.clone();
        telemetry["select"] = self.selection.text().into();
        if let Some(divisor) = &self.divisor {
            telemetry["divide_by"] = divisor.text().into();
        }
        if self.run_gap.is_some() {
            telemetry.insert("combine".into(), "min".into());
            proposal.evidence.push(
                "Each run seems to have its own series, so the latest counts. If they are hosts, remove `combine`."
                    .into(),
            );
        }
        telemetry.insert("by".into(), json!(self.by));
        let overrides = self.stricter_schedules(limits.target, survey);
        telemetry.extend((!overrides.is_empty()).then(|| ("overrides".into(), overrides.into())));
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
